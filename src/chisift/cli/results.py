"""Where a result goes, and in what format."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from chisift.atomic import check_writable, replacing
from chisift.cli import messages
from chisift.cli.flags import Flags
from chisift.display import UNPRINTABLE, printable
from chisift.writers import check_output, spreadsheet_text


def check_outputs(flags: Flags, *paths: str | Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    others = (flags.get(name) for name in ("apply_to", "test", "stop_words"))
    inputs, seen = [*flags["files"], *filter(None, others)], set()
    for path in filter(None, paths):
        check_output(path, inputs)
        if (target := check_writable(path)) in seen:
            raise ValueError(f"Two outputs would both be {path}. Give them different names.")
        seen.add(target)


def deliver(
    flags: Flags,
    summary: Sequence[str],
    page: Iterable[RenderableType],
    rows: list[dict[str, Any]],
    columns: list[str],
) -> None:
    """Write the ``page`` for people, or the ``rows`` for programs with the summary beside them."""
    output = flags["output"]
    format = flags["format"] or {".csv": "csv", ".json": "json"}.get(
        Path(output or "").suffix.lower()
    )
    if format in ("csv", "json"):
        for line in summary:
            messages.note(line)
        text = _as_csv(rows, columns) if format == "csv" else _as_json(rows)
    else:
        wide = output or not sys.stdout.isatty()
        console = Console(file=io.StringIO() if output else None, width=120 if wide else None)
        with console.capture() as capture:
            for line in summary:
                console.print(Text(printable(line)), soft_wrap=True)
            for part in page:
                console.print(part)
        text = re.sub(" +$", "", capture.get(), flags=re.MULTILINE)
    if output:
        with replacing(output) as scratch:
            scratch.write_bytes(text.encode())
    elif format in ("csv", "json"):
        sys.stdout.buffer.write(text.encode())
    else:
        sys.stdout.write(text)


def _plain(value: Any) -> Any:
    """Return a value as CSV and JSON can hold it."""
    if isinstance(value, float):
        return None if math.isnan(value) else value
    return value if isinstance(value, int) else str(value)


def _as_csv(rows: list[dict[str, Any]], columns: list[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        cells = map(_plain, row.values())
        writer.writerow(spreadsheet_text(printable(c)) if isinstance(c, str) else c for c in cells)
    return text.getvalue()


def _as_json(rows: list[dict[str, Any]]) -> str:
    lines = (json.dumps({k: _plain(v) for k, v in row.items()}, ensure_ascii=False) for row in rows)
    escaped = (UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines)
    return "[\n" + ",\n".join(escaped) + "\n]\n"
