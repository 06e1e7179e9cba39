"""Reduced data to files. Each format's library is loaded only when that format is written."""

from chisift.writers.matrices import matrix_paths, write_matrix
from chisift.writers.safety import check_output, spreadsheet_text
from chisift.writers.tables import write_table

__all__ = ["check_output", "matrix_paths", "spreadsheet_text", "write_matrix", "write_table"]
