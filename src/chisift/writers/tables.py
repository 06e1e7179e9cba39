"""A table, in the format that its name or its input calls for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.readers import Dataset
from chisift.readers.formats import format_of

if TYPE_CHECKING:
    import pyarrow as pa


def write_table(path: str | os.PathLike[str], table: pa.Table, like: Dataset) -> None:
    """Write ``table`` atomically, by the extension or else in the format of ``like``.

    Delimited text keeps the input's delimiter and ARFF its declared levels. Cells that were read
    as text become numbers in formats that have types.
    """
    import pyarrow as pa

    from chisift.readers.cells import typed
    from chisift.writers import table_formats

    path, style = Path(path), like.style
    named = format_of(path.name)
    if named == "svmlight" or path.suffix.lower() in (".npz", ".xls", ".xlsb", ".xlsm", ".ods"):
        raise ValueError(
            f"Cannot write a table to {path}. "
            "End --output in .csv, .tsv, .jsonl, .parquet, .xlsx or .arff."
        )
    format = named or style.format
    if format in ("csv", "tsv"):
        delimiter = "\t" if format == "tsv" else style.delimiter or ","
        if named == "csv" and delimiter == "\t":
            delimiter = ","
        table_formats.write_delimited(path, table, delimiter, style.header)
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
        table_formats.write_arff(path, table, style)
    elif format == "excel":
        table_formats.write_excel(path, table, style.header)
    elif format == "jsonl":
        table_formats.write_jsonl(path, table)
    else:
        table_formats.write_parquet(path, table)
