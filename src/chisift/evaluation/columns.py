"""A table's columns as a classifier takes them, read by the types of the training rows."""

from typing import Any

import numpy as np
from scipy import sparse

from chisift.arrays import Array
from chisift.columns.cells import Kind
from chisift.columns.options import ColumnOptions
from chisift.columns.reading import Column, EncodedTable
from chisift.inputs.frames import is_sparse
from chisift.inputs.matrices import Compressed, as_matrix, native_type

#: Beside levels, whole numbers with more values than this reach the classifier as a measurement.
_MOST_CODES = 10


def plain_numbers(X: object) -> Any:
    """Return a sparse matrix, or an array of numbers without gaps; ``None`` if ``X`` is neither."""
    try:
        values = as_matrix(X).values
    except ValueError:
        if is_sparse(X):
            raise
        return None
    if isinstance(values, Compressed):
        return as_csr(values.checked().to_scipy())
    numbers = np.asarray(values[:, :], native_type(values.dtype))
    return numbers if np.isfinite(numbers).all() else None


def as_csr(matrix: Any) -> sparse.csr_array:
    """Return a canonical CSR matrix that scikit-learn's linear models take: with narrow indices."""
    X: sparse.csr_array = sparse.csr_array(matrix, copy=True)
    X.sum_duplicates()
    if max(X.nnz, *X.shape) < 2**31:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def typed_arrays(train: Any, test: Any, options: ColumnOptions) -> tuple[Array, Array]:
    """Return floats if every cell is a number, and else objects.

    Among objects, a measurement is floats and NaN, and any other column is strings and ``None``.
    Infinity, which no classifier takes, counts as missing.
    """
    ours, theirs = (EncodedTable.of(X, None, options) for X in (train, test))
    types = ours.types()
    sides = ours.columns(types), theirs.columns(types)
    is_number = [column.quantity != Kind.TEXT or _is_boolean(column) for column in sides[0]]
    if all(is_number):
        first, second = (np.column_stack(list(map(_numbers, side))) for side in sides)
        if not (np.isnan(first).any() or np.isnan(second).any()):
            return first, second
    is_measured = [
        column.quantity != Kind.TEXT and not (may_be_codes and len(column.values) <= _MOST_CODES)
        for column, may_be_codes in zip(sides[0], types.may_be_codes, strict=True)
    ]
    first, second = (np.column_stack(list(map(_objects, side, is_measured))) for side in sides)
    return first, second


def _spelt(column: Column) -> list[str | None]:
    return list(column.values.spelt().to_pylist())


def _is_boolean(column: Column) -> bool:
    return set(_spelt(column)) <= {"false", "true"}


def _numbers(column: Column) -> Array:
    if column.quantity != Kind.TEXT:
        return np.where(np.isinf(numbers := column.numbers), np.nan, numbers)
    truths = [{"false": 0, "true": 1}.get(level or "", np.nan) for level in _spelt(column)]
    return np.array(truths, np.float64).take(column.codes)


def _objects(column: Column, is_measured: bool) -> Array:
    if is_measured:
        return _numbers(column).astype(object)
    return np.array(_spelt(column), object).take(column.codes)
