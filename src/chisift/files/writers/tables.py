"""A table, in the format that its name or its input calls for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.files.readers import Dataset
from chisift.files.readers.formats import format_of
from chisift.files.writers.streams import Outputs

if TYPE_CHECKING:
    import pyarrow as pa


def table_paths(path: str | os.PathLike[str]) -> list[Path]:
    """The one file that ``write_table`` writes, if a table can have that name."""
    path, unwritable = Path(path), (".npz", ".xls", ".xlsb", ".xlsm", ".ods")
    if format_of(path.name) == "svmlight" or path.suffix.lower() in unwritable:
        raise ValueError(
            f"Cannot write a table to {path}. "
            "End --output in .csv, .tsv, .jsonl, .parquet, .xlsx or .arff."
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
    from chisift.files.writers import table_formats

    (path,), style = table_paths(path), like.style
    named = format_of(path.name)
    format = named or style.format
    if format in ("csv", "tsv"):
        delimiter = "\t" if format == "tsv" else style.delimiter or ","
        if named == "csv" and delimiter == "\t":
            delimiter = ","
        table_formats.write_delimited(outputs, path, table, delimiter, style.header)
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
        table_formats.write_arff(outputs, path, table, style)
    elif format == "excel":
        table_formats.write_excel(outputs, path, table, style.header)
    elif format == "jsonl":
        table_formats.write_jsonl(outputs, path, table)
    else:
        table_formats.write_parquet(outputs, path, table)
