"""A table, in the format that its name or its input calls for."""

from __future__ import annotations

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.errors import UsageError
from chisift.files.readers import Dataset
from chisift.files.readers.dataset import Style, format_of
from chisift.files.writers.outputs import Outputs, spreadsheet_text

if TYPE_CHECKING:
    import pyarrow as pa


def table_paths(path: str | os.PathLike[str]) -> list[Path]:
    """The one file that ``write_table`` writes, if a table can have that name."""
    path, unwritable = Path(path), (".npz", ".xls", ".xlsb", ".xlsm", ".ods")
    if format_of(path.name) == "svmlight" or path.suffix.lower() in unwritable:
        raise UsageError(
            "Cannot write a table to {path}. End {output} in .csv, .tsv, .jsonl, "
            ".parquet, .xlsx or .arff.",
            path=path,
        )
    return [path]


def write_table(
    outputs: Outputs, path: str | os.PathLike[str], table: pa.Table, like: Dataset
) -> None:
    """Write ``table`` by the extension or else in the format of ``like``.

    Delimited text keeps the input's delimiter and ARFF its declared levels. Cells that were read
    as text become numbers in formats that have types.
    """
    import pyarrow as pa

    from chisift.files.readers.cells import typed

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
        table = pa.table(
            {
                name: typed(column)
                if name != like.roles.label and column.type == pa.string()
                else column
                for name, column in zip(table.column_names, table.columns, strict=True)
            }
        )
    if format == "arff":
        _write_arff(outputs, path, table, style)
    elif format == "excel":
        header = [table.column_names] if style.header else []
        _write_excel(outputs, path, chain(header, _rows(_spelt_out(table))))
    elif format == "jsonl":
        _write_jsonl(outputs, path, table)
    else:
        _write_parquet(outputs, path, table)


def write_rows(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write a workbook of records, with an empty cell for None, NaN and infinity."""
    cells = ([_finite(row.get(name)) for name in columns] for row in rows)
    with Outputs() as outputs:
        _write_excel(outputs, Path(path), chain([columns], cells))


def _finite(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _write_delimited(
    outputs: Outputs, path: Path, table: pa.Table, delimiter: str, header: bool
) -> None:
    """Write CSV or TSV in which no cell is a formula."""
    rows = _rows(_spelt_out(table, keep_numbers=False))
    with outputs.text(path) as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [spreadsheet_text(str(cell or "")) for cell in row]
            for row in chain([table.column_names] if header else [], rows)
        )


def _write_jsonl(outputs: Outputs, path: Path, table: pa.Table) -> None:
    """Write one JSON object a row."""
    names = table.column_names
    with outputs.text(path) as file:
        for row in _rows(table):
            record = dict(zip(names, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def _write_parquet(outputs: Outputs, path: Path, table: pa.Table) -> None:
    """Write Parquet."""
    import pyarrow.parquet as pq

    with outputs.binary(path) as stream:
        pq.write_table(table, stream)


def _write_excel(outputs: Outputs, path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write one sheet, in which text is never a formula or a link."""
    import xlsxwriter

    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options) as book:
        sheet = book.add_worksheet()
        # Without this, text of the form {=...} is still taken for an array formula.
        sheet.add_write_handler(str, type(sheet).write_string)
        for number, row in enumerate(rows):
            if sheet.write_row(number, 0, row):
                raise UsageError(
                    "Cannot write {path}: the table has more rows or columns, or longer cells, "
                    "than Excel allows. End {output} in .csv or .parquet.",
                    path=path,
                )
    with outputs.binary(path) as stream:
        stream.write(content.getvalue())


def _write_arff(outputs: Outputs, path: Path, table: pa.Table, style: Style) -> None:
    """Write ARFF with the input's declarations, or else the levels that occur."""
    import arff

    table = _spelt_out(table)
    attributes = [
        (name, style.declared.get(name) or _declaration(table[name])) for name in table.column_names
    ]
    content = {"relation": style.relation, "attributes": attributes, "data": list(_rows(table))}
    with outputs.text(path) as file:
        arff.dump(content, file)


def _declaration(column: pa.ChunkedArray) -> str | list[str]:
    if _is_numeric(column):
        return "NUMERIC"
    return sorted(filter(None, column.unique().to_pylist())) or "STRING"


def _is_numeric(column: pa.ChunkedArray) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _spelt_out(table: pa.Table, keep_numbers: bool = True) -> pa.Table:
    import pyarrow as pa

    from chisift.files.readers.cells import as_strings

    columns = [c if keep_numbers and _is_numeric(c) else as_strings(c) for c in table.columns]
    return pa.table(columns, names=table.column_names)


def _rows(table: pa.Table) -> Iterator[list[object]]:
    """The rows as Python values, with None for NaN and infinity, which JSON and Excel lack."""
    for batch in table.to_batches(max_chunksize=10_000):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield [_finite(cell) for cell in row]
