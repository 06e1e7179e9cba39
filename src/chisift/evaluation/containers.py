"""Telling texts, matrices and tables of categories apart, and bringing the last two into memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from chisift.arrays import Array
from chisift.counting.matrices import find_fault
from chisift.counting.plan import Plan
from chisift.inputs.foreign import is_a, is_frame, is_missing, is_sparse, refuse_device
from chisift.inputs.frames import columns_of, feature_names
from chisift.inputs.matrices import Compressed, as_container, as_matrix, native_type


def is_text(X: Any, categorical: bool | None) -> bool:
    """Tell texts by their shape or, for lists, by whether they hold strings."""
    refuse_device(X, "X")
    if is_a(X, "polars", "LazyFrame"):
        return False
    if is_frame(X) or len(getattr(X, "shape", ())) > 1:
        is_one_column = X.shape[1] == 1 and (is_frame(X) or isinstance(X, np.ndarray))
        return is_one_column and not categorical and _holds_strings(X)
    if isinstance(X, list | tuple):
        rows = (row for row in X if isinstance(row, list | tuple | np.ndarray) and len(row))
        first = next(rows, None)
        return first is None or (not categorical and all(isinstance(each, str) for each in first))
    return True


def matrices_of(containers: list[Any], categorical: bool | None) -> list[Any]:
    """Return each container as a SciPy or NumPy array. A bad value is placed in its own one."""
    containers = [as_container(X, objects=categorical is not False) for X in containers]
    _check_same_columns(containers[0], containers[-1])
    if categorical is None:
        categorical = _holds_strings(containers[0])
    if not categorical:
        return [_as_numbers(X, must_be_counts=True) for X in containers]
    for X in containers:
        Plan(categorical=True).count(X, None, None)  # raises for what cannot be a level
    if not any(map(_holds_strings, containers)):
        numbers = [_as_numbers(X, must_be_counts=False) for X in containers]
        if all(is_sparse(X) or not np.isnan(X).any() for X in numbers):
            return numbers
    columns = zip(*map(_cells, containers), strict=True)
    whole = np.column_stack([_as_levels(np.concatenate(parts)) for parts in columns])
    return np.split(whole, np.cumsum([X.shape[0] for X in containers])[:-1])


def _check_same_columns(X: Any, test: Any) -> None:
    if X.shape[1] != test.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} columns and the test set {test.shape[1]}. Give both the same."
        )
    names = [feature_names(each) if is_frame(each) else None for each in (X, test)]
    for ours, theirs in zip(names[0] or (), names[1] or (), strict=False):
        if ours != theirs:
            raise ValueError(
                f"X has the column {ours!r} where the test set has {theirs!r}. "
                "Give both the same, in one order."
            )


def _as_numbers(X: Any, must_be_counts: bool) -> Any:
    matrix = as_matrix(X)
    if isinstance(matrix.values, Compressed):
        matrix.values.checked()
        numbers = matrix.values.to_scipy()
    else:
        numbers = np.asarray(matrix.values[:, :], native_type(matrix.values.dtype))
    values = numbers.data if is_sparse(numbers) else numbers
    if must_be_counts and not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
        raise find_fault(matrix)
    return numbers


def _holds_strings(X: Any) -> bool:
    if not is_frame(X) and X.dtype.kind not in "OUST":
        return False
    columns = columns_of(X) if is_frame(X) else np.asarray(X).T
    others = (column for column in columns if not _is_numeric(column))
    return any(isinstance(cell, str) for column in others for cell in _listed(column))


def _is_numeric(column: Any) -> bool:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return bool(pa.types.is_primitive(column.type))
    if is_a(column, "polars", "Series"):
        return bool(column.dtype.is_numeric())
    return column.dtype.kind in "biuf"


def _cells(X: Any) -> list[Array]:
    columns = columns_of(X) if is_frame(X) else (X.toarray() if is_sparse(X) else np.asarray(X)).T
    return [np.fromiter(_listed(column), object, len(column)) for column in columns]


def _listed(column: Any) -> Any:
    return column.to_pylist() if isinstance(column, pa.Array | pa.ChunkedArray) else list(column)


def _as_levels(cells: Array) -> Array:
    """Return a column of measurements as floats and NaN, and any other as strings and None."""
    known = np.array([not is_missing(cell) for cell in cells])
    is_measured = all(isinstance(cell, float | np.floating) for cell in cells[known])
    column = np.full(len(cells), np.nan if is_measured else None, object)
    column[known] = list(map(float if is_measured else str, cells[known]))
    return column
