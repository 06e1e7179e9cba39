"""What the user says about the input: one field a flag."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """How the files are laid out. What is ``None`` is worked out from each file."""

    format: str | None = None
    header: bool = True
    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Roles:
    """What the columns are for, by name (case and outer spaces ignored) or by number from 1."""

    text: tuple[str, ...] = ()
    label: str | None = None
    weight: str | None = None
    exclude: tuple[str, ...] = ()
    label_separator: str | None = None
