"""The sparse matrices of counts that the selectors give."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from chisift.arrays import Array
from chisift.data.matrices import Compressed
from chisift.errors import Option, UsageError


def matrix_of_counts(rows: Iterable[Mapping[int, int]], n_columns: int) -> Compressed:
    """Return the CSR matrix of a few rows, each of which has its counts in order of column."""
    indptr: list[int] = [0]
    indices: list[int] = []
    data: list[int] = []
    for counts in rows:
        indices += counts
        data += counts.values()
        indptr.append(len(indices))
    shape = len(indptr) - 1, n_columns
    return Compressed(np.array(indptr), np.array(indices, np.uint32), np.array(data, int), shape)


def as_csr(matrix: Compressed, kind: Callable[..., Any], dtype: np.dtype[Any]) -> Any:
    """Return a SciPy matrix of counts. Its constructor would take longer than one row does."""
    assert matrix.data is not None
    indptr = matrix.indptr.astype(np.int32) if len(matrix.indices) < 2**31 else matrix.indptr
    data = matrix.data if matrix.data.dtype is dtype else _as_type(matrix.data, dtype)
    indices = matrix.indices.view(np.int32)
    if matrix.shape[0] != 1:
        return kind((data, indices, indptr), matrix.shape)
    empty = _empty_row(kind, matrix.shape[1])
    row = object.__new__(type(empty))
    row.__dict__ = {**vars(empty), "data": data, "indices": indices, "indptr": indptr}
    return row


@lru_cache(64)
def _empty_row(kind: Callable[..., Any], n_columns: int) -> Any:
    return kind((1, n_columns))


def _as_type(counts: Array, dtype: np.dtype[Any]) -> Array:
    is_narrow = dtype.kind in "iu" and dtype.itemsize < 8
    if is_narrow and counts.max(initial=0) > np.iinfo(dtype).max:
        raise UsageError(
            "A term occurs {n:,} times in one row, which {it} cannot hold. Choose a wider type, or "
            "{binary:True}.",
            n=counts.max(),
            it=Option("dtype", dtype.name),
        )
    return counts.astype(dtype, copy=False)
