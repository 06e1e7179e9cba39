"""Where a result goes, settled before any work is done, and its writing for people and programs."""

from __future__ import annotations

import csv
import io
import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.atomic import check_writable, is_device, is_own, replacing, together
from chisift.cli import messages
from chisift.cli.flags import Flags
from chisift.cli.screen import Screen
from chisift.display import UNPRINTABLE, printable, records
from chisift.files.formats import (
    PAGES,
    PICTURES,
    check_page_name,
    compression_of,
    format_of,
    names_no_data,
)
from chisift.files.writers import check_output, write_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from chisift.arrays import Array

_GUARDED = (
    "An apostrophe was put before text that a spreadsheet would run as a formula. "
    "JSON and .xlsx keep it as it is, and so does --no-formula-guard."
)


@dataclass(frozen=True)
class Delivery:
    """A result as a command gives it out: its rows for programs, and the rest for people."""

    summary: list[str]
    columns: Mapping[str, Array]
    table: Callable[[Screen], Iterable[str]]
    figure: Callable[..., Figure]
    #: Writes the HTML page to a path.
    report: Callable[[str], None]
    #: What is said below the table. Beside any other form, these are messages.
    notes: Sequence[str] = ()

    @property
    def rows(self) -> list[dict[str, object]]:
        """The rows, with values as CSV, JSON and a workbook can hold them."""
        return [
            {name: _plain(value) for name, value in row.items()} for row in records(self.columns)
        ]


@dataclass(frozen=True)
class Destination:
    """A result's format, its file or None for standard output, and its report."""

    format: str
    path: str | None
    report: str | None
    guards_formulas: bool = True


def destination(flags: Flags, *other_inputs: str | None) -> Destination:
    """Return where the result of ``rank``, ``pairs`` or ``compare`` goes."""
    if flags.passages and not flags.report:
        raise ValueError("--passages are quoted in a report. Name one with --report.")
    path = None if flags.output == "-" else flags.output
    check_outputs(flags, [path, flags.report], other_inputs)
    if flags.report:
        check_page_name(flags.report)
    suffix = Path(path or "").suffix.lower()
    if suffix not in (*PICTURES, ".xlsx"):
        if path and flags.format:
            _check_not_other_data(Path(path), flags.format)
        format = flags.format or _format_named(path or "")
        return Destination(format, path, flags.report, flags.formula_guard)
    if flags.format:
        raise ValueError(f"{path} is named as {suffix}, and --format says otherwise. Leave it out.")
    if suffix in PICTURES:
        import_module("chisift.results.plots")  # says at once if Matplotlib is absent
    return Destination("picture" if suffix in PICTURES else "workbook", path, flags.report)


def check_outputs(
    flags: Flags, paths: Iterable[str | Path | None], other_inputs: Iterable[str | None] = ()
) -> None:
    """Refuse an output that cannot be written, or would replace an input or another output."""
    inputs, seen = [*flags.inputs, *filter(None, other_inputs)], set()
    for path in filter(None, paths):
        if str(path) == "-":
            raise ValueError("This cannot be written to standard output. Give a file's name.")
        target = check_writable(path)
        check_output(path, inputs)
        if target in seen and not is_device(target):
            raise ValueError(f"Two outputs would both be {path}. Give them different names.")
        seen.add(target)


def _check_not_other_data(path: Path, format: str) -> None:
    """Refuse to replace data in another text format, which only its name tells apart."""
    named = (format_of(path.name) or format).replace("jsonl", "json")
    if named != format and path.exists() and path.stat().st_size and not is_own(path):
        raise FileExistsError(
            f"Cannot write {path}: it is named as {path.suffix}, and --format {format} would "
            "replace it. Choose another name, or delete the file first."
        )


def _format_named(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".json"):
        return suffix[1:]
    if suffix in PAGES:
        raise ValueError(f"--output does not write pages. Use --report {path}.")
    if format_of(path) or compression_of(path) or names_no_data(path):
        raise ValueError(
            f"Cannot write the result as {suffix}. End --output in .csv, .json or .txt; "
            "in .xlsx; or in .png, .svg or .pdf."
        )
    return "table"


def deliver(result: Delivery, to: Destination) -> None:
    """Write a result and its report, both or neither.

    Beside CSV and JSON, which are always UTF-8, the summary is a message.
    """
    is_table, text = to.format == "table", ""
    with together():
        if to.report:
            result.report(to.report)
        if to.format == "picture":
            from chisift.results.plots.style import save_figure

            save_figure(result.figure(), str(to.path))
        elif to.format == "workbook":
            write_rows(str(to.path), list(result.columns), result.rows)
        else:
            as_table = partial(_as_table, to_file=to.path is not None)
            as_csv = partial(_as_csv, guards_formulas=to.guards_formulas)
            text = (as_table if is_table else as_csv if to.format == "csv" else _as_json)(result)
            if to.path:
                with replacing(to.path) as scratch:
                    scratch.write_bytes(text.encode())
    messages.hold([] if is_table else result.notes)
    written = [f"Wrote {path}." for path in (to.path, to.report) if path]
    messages.conclude(*([] if is_table else result.summary), *written)
    if to.path is None and is_table:
        sys.stdout.write(text)
    elif to.path is None:
        sys.stdout.buffer.write(text.encode())


def _as_table(result: Delivery, to_file: bool) -> str:
    screen = Screen() if to_file else Screen.of_stdout()
    return "\n".join([*map(printable, result.summary), *result.table(screen), ""])


def _plain(value: object) -> object:
    """Return a value as CSV and JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _as_csv(result: Delivery, guards_formulas: bool) -> str:
    import pyarrow as pa

    from chisift.files.readers.cells import guarded

    rows = [list(row.values()) for row in result.rows]
    texts = list({cell for row in rows for cell in row if isinstance(cell, str)})
    written = shown = list(map(printable, texts))
    if guards_formulas and (written := guarded(pa.array(shown, pa.string())).to_pylist()) != shown:
        messages.hold([_GUARDED])
    spelt: dict[object, str] = dict(zip(texts, written, strict=True))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([result.columns, *([spelt.get(cell, cell) for cell in row] for row in rows)])
    return text.getvalue()


def _as_json(result: Delivery) -> str:
    lines = (json.dumps(record, ensure_ascii=False) for record in result.rows)
    escaped = (UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines)
    return "[\n" + ",\n".join(escaped) + "\n]\n"
