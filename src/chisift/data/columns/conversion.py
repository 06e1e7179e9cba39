"""A table as the matrix of numbers that the methods for counts and for values read."""

from typing import Any

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Flags, Floats
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import arrow_columns
from chisift.data.columns.options import ColumnOptions, Declared
from chisift.data.columns.reading import Column, EncodedTable
from chisift.data.columns.unranked import has_identifier_name
from chisift.data.frames import (
    is_a,
    not_numbers,
)
from chisift.data.matrices import Matrix, as_matrix, take_columns, take_rows
from chisift.errors import DataError, Message

#: The first rows, in which row numbers are all different and counts seldom are.
_HEAD = 20


def numeric_matrix(
    X: Any, names: list[str] | None, options: ColumnOptions, any_order: bool
) -> tuple[Matrix, dict[int, str], dict[int, int]]:
    """Return a frame as numbers, the columns that are not to be ranked, and those that were times.

    With ``any_order``, dates, ordered levels and two levels are numbers too, as for a trend.
    """
    at = _columns_to_read(X, names)
    if not len(at):
        return as_matrix(X).named(names), {}, {}
    own = options.for_part(names, X.shape[1], at)
    part = EncodedTable.of(take_columns(X, at), names and [names[j] for j in at], own)
    types, columns = part.types(), arrow_columns(X)
    for i, (j, column) in enumerate(zip(at.tolist(), part.columns(types), strict=True)):
        numbers = np.zeros(X.shape[0])
        if i not in types.excluded:
            order = None
            if part.declared.types[i] == Declared.ORDERED:
                order = types.declared_places(column.values, {i: part.declared.categories[i]})
            numbers = _numbers(column, order, any_order, names[j] if names else j)
        columns[j] = pa.chunked_array([numbers])
    matrix = as_matrix(pa.table(columns, list(map(str, range(len(columns))))))
    excluded = {int(at[i]): why for i, why in types.excluded.items()}
    return Matrix(matrix.values, names), excluded, {int(at[i]): k for i, k in types.times.items()}


def are_plain_numbers(frame: Any) -> Flags:
    """Return which of a table's columns are typed as integers, floats or Booleans."""
    if is_a(frame, "pandas", "DataFrame"):
        return np.array([dtype.kind in "biuf" for dtype in frame.dtypes], np.bool_)
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    return np.array([any(test(c.type) for test in tests) for c in arrow_columns(frame)], np.bool_)


def _columns_to_read(X: Any, names: list[str] | None) -> Array:
    """Return the columns that are not plain numbers, or that may be identifiers."""
    is_number = are_plain_numbers(X)
    is_doubtful = ~is_number
    if X.shape[0] >= _HEAD and is_number.any():
        head = as_matrix(take_columns(take_rows(X, np.arange(_HEAD)), np.flatnonzero(is_number)))
        if hasattr(head.values, "dtype"):  # a sparse frame holds counts
            values = np.sort(np.asarray(head.values[:, :], np.float64), axis=0)
            with np.errstate(invalid="ignore"):
                is_doubtful[is_number] = np.diff(values, axis=0).all(axis=0) & ~(values % 1).any(
                    axis=0
                )
    for j, name in enumerate(names or ()):
        is_doubtful[j] |= has_identifier_name(name)
    return np.flatnonzero(is_doubtful)


def _numbers(column: Column, order: Array | None, any_order: bool, name: str | int) -> Floats:
    """Return a column as numbers. An ordered categorical comes with the ``order`` of its values."""
    values = column.values
    if column.quantity == Kind.NUMBER and not values.is_text.any():
        return column.numbers
    levels = values.spelt().to_pylist()
    known = [level for level in levels if level is not None]
    if column.quantity == Kind.TEXT and set(known) <= {"false", "true"}:
        known = ["false", "true"]
    elif not any_order and _are_numbers(values.cells.kinds):  # a categorical of counts
        return np.where(values.is_text, values.cells.numbers, np.nan)[column.codes]
    elif not any_order:
        raise not_numbers(name, "text" if values.is_text.any() else "dates or times")
    elif column.quantity != Kind.TEXT:
        return column.numbers
    elif order is not None:
        return np.where(values.is_a(Kind.MISSING), np.nan, order)[column.codes]
    elif len(known) > 2:  # two levels have but one trend
        raise unordered(name)
    places = [np.nan if level is None else known.index(level) for level in levels]
    return np.array(places, np.float64)[column.codes]


def _are_numbers(kinds: Array) -> bool:
    return bool(((kinds < Kind.BOOLEAN) | (kinds == Kind.MISSING)).all())


def unordered(column: str | int) -> DataError:
    """Return the error for a test of trend on levels that have no order."""
    remedy = Message(
        "Give it as numbers or as an ordered categorical, or use {method:chi2_categorical}."
    )
    return DataError("holds levels that have no order", remedy, None, column)
