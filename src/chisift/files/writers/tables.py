"""A table, in the format that its name or its input calls for."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.errors import UsageError
from chisift.files.readers.dataset import Dataset, Style, format_of
from chisift.files.writers.outputs import Outputs, spreadsheet_text

if TYPE_CHECKING:
    import pyarrow as pa

_EXCEL_DIGITS = 15
_ARFF_BARE = re.compile(r"""[^\s\0- ,'"{}%\\?@]+""")
_ARFF_ESCAPES = str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t"} | {c: f"\\{c}" for c in "\\'\"%"}
)
#: Formats of dates, each with the end of a full timestamp that it leaves unsaid.
_ARFF_DATES = {
    "yyyy-MM-dd": " 00:00:00.000",
    "yyyy-MM-dd HH:mm:ss": ".000",
    "yyyy-MM-dd HH:mm:ss.SSS": "",
}


def table_paths(path: str | os.PathLike[str]) -> list[Path]:
    """The one file that ``write_table`` writes, if a table can have that name."""
    path = Path(path)
    others = (".npz", ".xls", ".xlsb", ".xlsm", ".ods", ".zip", ".png", ".svg", ".pdf", ".html")
    if format_of(path.name) == "svmlight" or path.suffix.lower() in others:
        raise UsageError(
            "Cannot write a table to {path}. "
            "End {output} in .csv, .tsv, .jsonl, .parquet, .xlsx or .arff.",
            path=str(path),
        )
    return [path]


def write_table(
    outputs: Outputs, path: str | os.PathLike[str], table: pa.Table, like: Dataset
) -> None:
    """Write ``table`` by the extension or else in the format of ``like``.

    Delimited text keeps the input's delimiter and ARFF its declared levels. Cells that were read
    as text become numbers and dates in formats that have such types.
    """
    (path,), style = table_paths(path), like.style
    named = format_of(path.name)
    format = named or style.format
    if format in ("csv", "tsv"):
        delimiter = "\t" if format == "tsv" else style.delimiter or ","
        if named == "csv" and delimiter == "\t":
            delimiter = ","
        _write_delimited(outputs, path, table, delimiter, style.header)
        return
    if not style.typed:
        table = _with_types(table, like, dates=format != "jsonl")
    if format == "arff":
        with outputs.text(path) as file:
            file.writelines(f"{line}\n" for line in _arff_lines(table, style))
    elif format == "excel":
        header = [table.column_names] if style.header else []
        _write_excel(outputs, path, chain(header, _rows(map(_for_excel, table.columns))))
    elif format == "jsonl":
        with outputs.text(path) as file:
            names = table.column_names
            for row in _rows(table.columns):
                record = dict(zip(names, row, strict=True))
                file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")
    else:
        import pyarrow.parquet as pq

        with outputs.binary(path) as stream:
            pq.write_table(table, stream)


def write_rows(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write a workbook of records, with an empty cell for None, NaN and infinity."""
    cells = ([_finite(row.get(name)) for name in columns] for row in rows)
    with Outputs() as outputs:
        _write_excel(outputs, Path(path), chain([columns], cells))


def _with_types(table: pa.Table, like: Dataset, dates: bool) -> pa.Table:
    """Type what was read as text, but for the label, a workbook's own text, and codes."""
    from chisift.files.readers.cells import Doubts, typed_table

    doubts, stored = Doubts(), like.style.stored
    keep = [like.roles.label or "", *like.roles.nominal, *stored]
    typed = typed_table(table, doubts, keep=keep, dates=dates)
    for place, name in enumerate(table.column_names):
        if name in doubts.merged or name == like.roles.label:
            typed = typed.set_column(place, name, table[name])
        elif stored.get(name) is bool and {"true", "false", None} >= set(typed[name].to_pylist()):
            typed = typed.set_column(place, name, typed[name].cast("bool"))
    return typed


def _write_delimited(
    outputs: Outputs, path: Path, table: pa.Table, delimiter: str, header: bool
) -> None:
    """Write CSV or TSV in which no cell is a formula."""
    rows = _rows(map(_as_strings, table.columns))
    with outputs.text(path) as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [spreadsheet_text(str(cell or "")) for cell in row]
            for row in chain([table.column_names] if header else [], rows)
        )


class _Exact(float):
    """A number that keeps its last digit, which XlsxWriter's own format drops."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).upper()


def _write_excel(outputs: Outputs, path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write one sheet, in which text is never a formula or a link."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        day, time = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))

        def write(row: int, column: int, cell: object) -> object:
            if isinstance(cell, bool) or cell is None:
                return sheet.write(row, column, cell)
            if isinstance(cell, float):
                return sheet.write_number(row, column, _Exact(cell))
            if isinstance(cell, int) and abs(cell) < 10**_EXCEL_DIGITS:
                return sheet.write_number(row, column, cell)
            if isinstance(cell, date) and cell.year > 1900 and not getattr(cell, "tzinfo", None):
                style = time if isinstance(cell, datetime) else day
                return sheet.write_datetime(row, column, cell, style)
            return sheet.write_string(row, column, str(cell))

        for number, row in enumerate(rows):
            if any(write(number, column, cell) for column, cell in enumerate(row)):
                raise UsageError(
                    "Cannot write {path}: the table has more rows or columns, or longer cells, "
                    "than Excel allows. End {output} in .csv or .parquet.",
                    path=str(path),
                )
    with outputs.binary(path) as stream:
        stream.write(content.getvalue())


def _for_excel(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = _is_numeric(column) or str(column.type).startswith(("bool", "date", "timestamp"))
    return column if kept else _as_strings(column)


def _arff_lines(table: pa.Table, style: Style) -> Iterator[str]:
    """ARFF with the input's declarations, or else the levels that occur."""
    names = [name for name in table.column_names if name != style.weights]
    attributes = [_attribute(table[name], style.declared.get(name)) for name in names]
    yield f"@RELATION {_quoted(style.relation)}\n"
    for name, (declaration, _, _) in zip(names, attributes, strict=True):
        yield f"@ATTRIBUTE {_quoted(name)} {declaration}"
    yield "\n@DATA"
    columns = [column for _, column, _ in attributes]
    weighted = len(names) < table.num_columns
    for row in _rows([*columns, table[style.weights]] if weighted else columns):
        weight = row.pop() if weighted else 1
        if style.sparse:
            pairs = enumerate(zip(row, attributes, strict=True))
            cells = (f"{j} {_quoted(cell)}" for j, (cell, (_, _, zero)) in pairs if cell != zero)
            line = "{" + ",".join(cells) + "}"
        else:
            line = ",".join(map(_quoted, row))
        yield line if weight == 1 else f"{line},{{{weight}}}"


def _attribute(
    column: pa.ChunkedArray, declared: str | list[str] | None
) -> tuple[str, pa.ChunkedArray, object]:
    """Return a column's declaration, its cells, and the value that a sparse row leaves out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if _is_numeric(column):
        return str(declared) if declared in ("REAL", "INTEGER") else "NUMERIC", column, 0
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        # Weka counts in milliseconds. The shortest format that loses none is taken.
        times = column.cast(pa.timestamp("ms"), safe=False).cast(pa.string())
        for pattern, unsaid in _ARFF_DATES.items():
            if pc.all(pc.ends_with(times, unsaid), min_count=0).as_py():
                return (
                    f"DATE {_quoted(pattern)}",
                    pc.utf8_slice_codeunits(times, 0, len(pattern)),
                    math.nan,
                )
    column = _as_strings(column)
    found = sorted(column.unique().drop_null().to_pylist())
    levels = list(dict.fromkeys([*declared, *found])) if isinstance(declared, list) else found
    if declared == "STRING" or not levels:
        return "STRING", column, math.nan
    return "{" + ", ".join(map(_quoted, levels)) + "}", column, levels[0]


def _quoted(cell: object) -> str:
    if not isinstance(cell, str):
        return "?" if cell is None else str(cell)
    return cell if _ARFF_BARE.fullmatch(cell) else f"'{cell.translate(_ARFF_ESCAPES)}'"


def _is_numeric(column: pa.ChunkedArray) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    from chisift.files.readers.cells import as_strings

    return as_strings(column)


def _rows(columns: Iterable[pa.ChunkedArray]) -> Iterator[list[object]]:
    """The rows as Python values, with None for NaN and infinity, which JSON and Excel lack."""
    columns = list(columns)
    step = max(100, 1_000_000 // len(columns))
    for start in range(0, len(columns[0]), step):
        for row in zip(*(each.slice(start, step).to_pylist() for each in columns), strict=True):
            yield [_finite(cell) for cell in row]


def _finite(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
