"""One function for each format that a table can be written in."""

import csv
import io
import json
import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from chisift.files.readers.cells import as_strings
from chisift.files.readers.source import Style
from chisift.files.writers.safety import spreadsheet_text
from chisift.files.writers.streams import Outputs


def write_delimited(
    outputs: Outputs, path: Path, table: pa.Table, delimiter: str, header: bool
) -> None:
    """Write CSV or TSV in which no cell is a formula."""
    rows = _rows(_spelt_out(table, keep_numbers=False))
    with outputs.text(path) as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [spreadsheet_text(cell or "") for cell in row]
            for row in chain([table.column_names] if header else [], rows)
        )


def write_jsonl(outputs: Outputs, path: Path, table: pa.Table) -> None:
    """Write one JSON object a row."""
    names = table.column_names
    with outputs.text(path) as file:
        for row in _rows(table):
            record = dict(zip(names, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")


def write_parquet(outputs: Outputs, path: Path, table: pa.Table) -> None:
    """Write Parquet."""
    import pyarrow.parquet as pq

    with outputs.binary(path) as stream:
        pq.write_table(table, stream)


def write_excel(outputs: Outputs, path: Path, table: pa.Table, header: bool) -> None:
    """Write one sheet, in which text is never a formula or a link."""
    import xlsxwriter

    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    rows = chain([table.column_names] if header else [], _rows(_spelt_out(table)))
    with xlsxwriter.Workbook(content, options) as book:
        sheet = book.add_worksheet()
        # Without this, text of the form {=...} is still taken for an array formula.
        sheet.add_write_handler(str, type(sheet).write_string)
        for number, row in enumerate(rows):
            if sheet.write_row(number, 0, row):
                raise ValueError(
                    f"Cannot write {path}: the table has more rows or columns, or longer cells, "
                    "than Excel allows. End --output in .csv or .parquet."
                )
    with outputs.binary(path) as stream:
        stream.write(content.getvalue())


def write_arff(outputs: Outputs, path: Path, table: pa.Table, style: Style) -> None:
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
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _spelt_out(table: pa.Table, keep_numbers: bool = True) -> pa.Table:
    columns = [c if keep_numbers and _is_numeric(c) else as_strings(c) for c in table.columns]
    return pa.table(columns, names=table.column_names)


def _rows(table: pa.Table) -> Iterator[list[Any]]:
    """The rows as Python values, with None for NaN and infinity, which JSON and Excel lack."""
    for batch in table.to_batches(max_chunksize=10_000):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield [None if isinstance(c, float) and not math.isfinite(c) else c for c in row]
