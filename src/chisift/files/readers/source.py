"""What every format with rows and columns provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True)
class Style:
    """How a file was saved, so that a reduced copy can be saved alike.

    ``typed`` is false where every cell is read as text. ``declared`` holds ARFF's attributes.
    """

    format: str
    typed: bool = True
    header: bool = True
    delimiter: str | None = None
    relation: str = "data"
    declared: Mapping[str, str | list[str]] = field(default_factory=dict)


class Source(ABC):
    """One file or folder as a stream of tables."""

    columns: list[str]
    style: Style
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: dict[str, str] = {}

    @abstractmethod
    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Read those columns from the start, a batch at a time."""

    def note(self, topic: str, sentence: str) -> None:
        """Record something that the user should know; reading again replaces it."""
        self.notes[topic] = f"{self.name}: {sentence}"
