"""Where output goes, settled before any work is done."""

from dataclasses import dataclass
from pathlib import Path

from chisift.atomic import check_writable
from chisift.cli.flags import Flags
from chisift.files.readers import compression_of, format_of
from chisift.files.writers import check_output


@dataclass(frozen=True)
class Destination:
    """A result's format, its file or None for standard output, and its report."""

    format: str
    path: str | None
    report: str | None


def destination(flags: Flags) -> Destination:
    """Return where the result of ``rank`` or ``compare`` goes."""
    path = None if flags["output"] == "-" else flags["output"]
    check_outputs(flags, path, flags["report"])
    return Destination(flags["format"] or _format_named(path or ""), path, flags["report"])


def check_outputs(flags: Flags, *paths: str | Path | None) -> None:
    """Refuse an output that cannot be written, or would replace an input or another output."""
    others = (flags.get(name) for name in ("apply_to", "test", "stop_words"))
    inputs, seen = [*flags["files"], *filter(None, others)], set()
    for path in filter(None, paths):
        if str(path) == "-":
            raise ValueError("This cannot be written to standard output. Give a file's name.")
        target = check_writable(path)
        check_output(path, inputs)
        if target in seen:
            raise ValueError(f"Two outputs would both be {path}. Give them different names.")
        seen.add(target)


def _format_named(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".json"):
        return suffix[1:]
    if suffix in (".html", ".htm"):
        raise ValueError(f"--output does not write pages. Use --report {path}.")
    if format_of(path) or compression_of(path) or suffix in (".npz", ".counts"):
        raise ValueError(
            f"Cannot write the result as {suffix}. End --output in .csv, .json or .txt."
        )
    return "table"
