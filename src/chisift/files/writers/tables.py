"""A table, in the format that its name or its input calls for."""

from __future__ import annotations

import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.display import counted
from chisift.errors import Message, UsageError
from chisift.files.formats import format_of, names_no_data, plain_name
from chisift.files.readers.dataset import Style
from chisift.files.writers.outputs import binary_output, text_output

if TYPE_CHECKING:
    import pyarrow as pa

_EXCEL_DIGITS, _EXCEL_ROWS = 15, 1_048_576
#: Bytes in memory that make a row group of Parquet. Small groups compress badly and read slowly.
_ROW_GROUP = 32 << 20
_ARFF_BARE = re.compile(r"""[^\s\0- ,'"{}%\\?@]+""")
_ARFF_ESCAPES = str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t"} | {c: f"\\{c}" for c in "\\'\"%"}
)
_NOT_FINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}
#: Formats of dates, each with the end of a full timestamp that it leaves unsaid.
_ARFF_DATES = {
    "yyyy-MM-dd": " 00:00:00.000",
    "yyyy-MM-dd HH:mm:ss": ".000",
    "yyyy-MM-dd HH:mm:ss.SSS": "",
}


def table_paths(path: str | os.PathLike[str]) -> list[Path]:
    """The one file that ``write_table`` writes, if a table can have that name."""
    path = Path(path)
    format = format_of(path.name)
    is_older_workbook = format == "excel" and plain_name(path.name).suffix.lower() != ".xlsx"
    if format == "svmlight" or is_older_workbook or names_no_data(path.name):
        raise UsageError(
            "Cannot write a table to {path}. "
            "End {output} in .csv, .tsv, .jsonl, .parquet, .xlsx or .arff.",
            path=str(path),
        )
    return [path]


def table_format(path: Path, style: Style) -> str:
    """Return the format that a file's extension calls for, or else that of the input."""
    return format_of(path.name) or style.format


def check_rows(path: Path, style: Style, n_rows: int) -> None:
    """Refuse more rows than the format holds."""
    if table_format(path, style) == "excel" and n_rows + style.header > _EXCEL_ROWS:
        raise UsageError(
            "Cannot write {path}: the table has more rows than Excel allows, which is {most:,}. "
            "End {output} in .csv or .parquet.",
            path=str(path),
            most=_EXCEL_ROWS,
        )


def write_table(
    path: Path,
    tables: Iterable[pa.Table],
    style: Style,
    n_threads: int | None = None,
    guards: bool = True,
) -> list[str]:
    """Write batches of rows as one table, in the format that `table_format` gives.

    Only ARFF and workbooks hold more than a few batches in memory.

    Parameters
    ----------
    path : Path
        The file.
    tables : iterable of pyarrow.Table
        At least one, all with one schema. Cells are written with the types that they have.
    style : Style
        How the input was saved. Delimited text keeps its delimiter, and ARFF its declarations.
    n_threads : int, optional
        The most threads that turn cells into delimited text; by default all usable cores.
    guards : bool, default=True
        Whether delimited text gets an apostrophe before what a spreadsheet would run.

    Returns
    -------
    list of str
        Notes for the user.
    """
    format = table_format(path, style)
    if format in ("csv", "tsv"):
        return _write_delimited(path, tables, style, n_threads, guards)
    if format == "jsonl":
        _write_json_lines(path, tables)
    elif format == "arff":
        table = _gathered(path, tables, style)
        with text_output(path) as file:
            file.writelines(f"{line}\n" for line in _arff_lines(table, style))
    elif format == "excel":
        table = _gathered(path, tables, style)
        header = [table.column_names] if style.header else []
        _write_excel(path, chain(header, _rows(map(_for_excel, table.columns))))
    else:
        _write_parquet(path, tables)
    return []


def write_rows(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write a workbook of records, with an empty cell for None, NaN and infinity."""
    cells = ([_finite(row.get(name)) for name in columns] for row in rows)
    _write_excel(Path(path), chain([columns], cells))


def _gathered(path: Path, tables: Iterable[pa.Table], style: Style) -> pa.Table:
    import pyarrow as pa

    parts, n_rows = [], 0
    for table in tables:
        parts.append(table)
        check_rows(path, style, n_rows := n_rows + len(table))
    return pa.concat_tables(parts)


def _write_delimited(
    path: Path, tables: Iterable[pa.Table], style: Style, n_threads: int | None, guards: bool
) -> list[str]:
    from chisift.files.writers.delimited import write_delimited

    delimiter = "\t" if table_format(path, style) == "tsv" else style.delimiter or ","
    if format_of(path.name) == "csv" and delimiter == "\t":
        delimiter = ","
    with binary_output(path) as stream:
        n_guarded = write_delimited(stream, tables, delimiter, style.header, n_threads, guards)
    note = Message(
        "In {path}, an apostrophe was put before {n} that a spreadsheet would run as a formula. "
        "chisift reads it off again; for other programs, pass {formula_guard:False}.",
        path=str(path),
        n=counted(n_guarded, "cell"),
    )
    return [note] if n_guarded else []


def _write_json_lines(path: Path, tables: Iterable[pa.Table]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    with text_output(path) as file:
        for table in tables:
            names = table.column_names
            for row in _rows(table.columns):
                file.write(encode(dict(zip(names, row, strict=True))) + "\n")


def _write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rest = iter(tables)
    group = [next(rest)]
    size = group[0].nbytes
    with binary_output(path) as stream, pq.ParquetWriter(stream, group[0].schema) as writer:
        for table in rest:
            if size >= _ROW_GROUP:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
            group.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(group))


class _Exact(float):
    """A number that keeps its last digit, which XlsxWriter's own format drops."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).upper()


def _write_excel(path: Path, rows: Iterable[Sequence[object]]) -> None:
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
    with binary_output(path) as stream:
        stream.write(content.getvalue())


def _for_excel(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = _is_numeric(column) or str(column.type).startswith(("bool", "date", "timestamp"))
    return column if kept else _as_strings(column)


def arff_levels(table: pa.Table, style: Style) -> dict[str, str | list[str]]:
    """Return the levels that ARFF declares for each column of text that has any."""
    texts = [name for name in table.column_names if "string" in str(table[name].type)]
    found = {name: _levels(table[name], style.declared.get(name)) for name in texts}
    return {name: levels for name, levels in found.items() if levels}


def _levels(column: pa.ChunkedArray, declared: str | list[str] | None) -> list[str]:
    found = [] if declared == "STRING" else sorted(column.unique().drop_null().to_pylist())
    return list(dict.fromkeys([*declared, *found])) if isinstance(declared, list) else found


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

    # Weka holds numbers as floats, so longer whole ones are levels.
    is_long = pa.types.is_integer(column.type) and any(
        abs(each or 0) >= 2**53 for each in pc.min_max(column).as_py().values()
    )
    if _is_numeric(column) and not is_long:
        return str(declared) if declared in ("REAL", "INTEGER") else "NUMERIC", column, 0
    if (times := _in_milliseconds(column)) is not None:
        # The shortest format that loses nothing is taken.
        for pattern, unsaid in _ARFF_DATES.items():
            if pc.all(pc.ends_with(times, unsaid), min_count=0).as_py():
                return (
                    f"DATE {_quoted(pattern)}",
                    pc.utf8_slice_codeunits(times, 0, len(pattern)),
                    math.nan,
                )
    column = _as_strings(column)
    if not (levels := _levels(column, declared)):
        return "STRING", column, math.nan
    return "{" + ", ".join(map(_quoted, levels)) + "}", column, levels[0]


def _in_milliseconds(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return dates as text, if Weka, which counts in milliseconds, can hold them."""
    import pyarrow as pa

    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.timestamp("ms")).cast(pa.string())
    return None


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
    """The rows as Python values, with None for NaN, and text for infinity, which JSON lacks."""
    columns = list(map(_for_python, columns))
    step = max(100, 1_000_000 // len(columns))
    for start in range(0, len(columns[0]), step):
        for row in zip(*(each.slice(start, step).to_pylist() for each in columns), strict=True):
            yield [_NOT_FINITE.get(c, _finite(c)) if type(c) is float else c for c in row]


def _for_python(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell out durations, and times that use their nanoseconds, which Python's types lack."""
    if str(column.type).startswith("duration"):
        return _as_strings(column)
    has_nanoseconds = getattr(column.type, "unit", None) == "ns"
    if has_nanoseconds and (column.cast("int64").drop_null().to_numpy() % 1000).any():
        return _as_strings(column)
    return column


def _finite(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
