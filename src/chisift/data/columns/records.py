"""Rows as a service gets them: a dict, a list of dicts or a dict of lists."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from chisift.data.columns.encoding import as_arrow
from chisift.data.frames import is_a, is_column
from chisift.errors import warn

_NESTED = frozenset({list, tuple, dict, set})


def is_records(X: object) -> bool:
    """Return whether ``X`` is one row by name, several such rows, or columns by name."""
    if isinstance(X, list | tuple):
        return not X or isinstance(X[0], dict | Mapping)
    return isinstance(X, dict | Mapping) or (is_a(X, "pandas", "Series") and _has_names(X))


def _has_names(series: Any) -> bool:
    return bool(series.index.inferred_type == "string")


def columns_of_records(X: Any, names: Sequence[str]) -> tuple[list[Any], int]:
    """Return the cells of some columns, and the number of rows."""
    if isinstance(X, list | tuple):
        return _of_rows(X, names), len(X)
    try:
        values = [X[name] for name in names]
    except KeyError:
        X = _by_text(X)
        if lacking := [name for name in names if name not in X]:
            raise lacks_columns(lacking) from None
        values = [X[name] for name in names]
    if values and type(values[0]) is dict and all(type(X[key]) is dict for key in X.keys()):  # noqa: SIM118
        raise ValueError(
            "X is a dict of dicts, which may be rows or columns. Give a list of dicts, as "
            "to_dict('records') does."
        )
    if not all(map(_holds_cells, values or [X[key] for key in X.keys()] or [None])):  # noqa: SIM118
        return [[value] for value in values], 1
    if len(lengths := set(map(len, values or X.values()))) > 1:
        raise ValueError(
            f"The columns of X have from {min(lengths):,} to {max(lengths):,} cells. Give each "
            "the same number."
        )
    return values, lengths.pop()


def _by_text(row: Any) -> dict[str, Any]:
    """Columns are known by the text of their names, which may be numbers."""
    return {str(name): cell for name, cell in row.items()}


def _holds_cells(value: object) -> bool:
    if isinstance(value, str | float | int):
        return False
    is_array = isinstance(value, np.ndarray) and value.ndim == 1
    return is_array or isinstance(value, list | tuple | range) or is_column(value)


def _of_rows(rows: Sequence[Any], names: Sequence[str]) -> list[Any]:
    try:
        return [[row[name] for row in rows] for name in names]
    except (KeyError, TypeError, IndexError):
        if not all(isinstance(row, Mapping) for row in rows):
            raise ValueError(
                "Some rows of X are dicts, and some are not. Give all as dicts."
            ) from None
    rows = list(map(_by_text, rows))
    if lacking := [name for name in names if not any(name in row for row in rows)]:
        raise lacks_columns(lacking)
    for name in names:
        if n := sum(name not in row for row in rows):
            warn(
                "{n:,} of the rows lack {name!r}, which is taken as missing there.", n=n, name=name
            )
    return [[row.get(name) for row in rows] for name in names]


def table_of(columns: Sequence[Any], names: Sequence[str]) -> pa.Table:
    """Return what `columns_of_records` gave as a table."""

    def flat(cells: Any, name: str) -> pa.ChunkedArray:
        if isinstance(cells, list | tuple) and not _NESTED.isdisjoint(map(type, cells)):
            warn_of_nested(name)
            cells = [None if type(cell) in _NESTED else cell for cell in cells]
        return as_arrow(cells)

    return pa.table(list(map(flat, columns, names)), names)


def warn_of_nested(name: str | int) -> None:
    """Say that a column of new rows has a cell that is no single value."""
    warn("In column {name!r}, a cell holds lists or records, so is missing.", name=name)


def lacks_columns(names: Iterable[object]) -> ValueError:
    """Return the error for new rows without some columns that are needed."""
    lacking = list(names)
    return ValueError(
        f"X lacks {len(lacking):,} of the columns that the features use: {lacking[:10]}. Add them; "
        "their cells may be missing."
    )
