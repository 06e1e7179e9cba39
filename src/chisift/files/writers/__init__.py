"""Reduced data to files. Each format's library is loaded only when that format is written."""

from chisift.files.writers.matrices import matrix_paths, write_matrix
from chisift.files.writers.outputs import Outputs, check_output, spreadsheet_text
from chisift.files.writers.tables import table_paths, write_rows, write_table

__all__ = [
    "Outputs",
    "check_output",
    "matrix_paths",
    "spreadsheet_text",
    "table_paths",
    "write_matrix",
    "write_rows",
    "write_table",
]
