"""The error for a fault at a known place in the data, and a warning aimed at the user's line."""

import sys
import warnings
from typing import Any


class DataError(ValueError):
    """A bad value. Whoever counted only a block of the data moves the place with `shifted`."""

    def __init__(self, problem: str, remedy: str, row: int, column: int | str | None = None):
        super().__init__(problem, remedy, row, column)
        self.problem, self.remedy, self.row, self.column = problem, remedy, row, column

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return f"{self.problem} at row {self.row}{column}. {self.remedy}"

    def shifted(self, rows: int, columns: int = 0) -> "DataError":
        """Return the same fault, seen from that many rows and columns before the block."""
        column = self.column + columns if isinstance(self.column, int) else self.column
        return DataError(self.problem, self.remedy, self.row + rows, column)


def warn(message: str) -> None:
    """Issue a `UserWarning` at the first caller outside chisift."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("chisift."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
