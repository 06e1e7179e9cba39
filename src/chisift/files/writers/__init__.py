"""Reduced data to files. Each format's library is loaded only when that format is written."""

from chisift.files.writers.matrices import (
    is_unsigned_set,
    matrix_paths,
    names_a_matrix,
    write_matrix,
)
from chisift.files.writers.outputs import check_output
from chisift.files.writers.tables import (
    check_rows,
    table_format,
    table_paths,
    write_rows,
    write_table,
)

__all__ = [
    "check_output",
    "check_rows",
    "is_unsigned_set",
    "matrix_paths",
    "names_a_matrix",
    "table_format",
    "table_paths",
    "write_matrix",
    "write_rows",
    "write_table",
]
