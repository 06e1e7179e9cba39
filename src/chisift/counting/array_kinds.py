"""Telling an array of counts from one of codes or measurements, by all its values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.assumptions import CODES, COUNTS
from chisift.inputs.frames import is_dask
from chisift.runtime.resources import run, shares, steps, thread_count

#: Fewer rows cannot show that whole numbers vary too much to be counts.
_FEWEST_ROWS = 20
#: The values that are read at a time.
_BLOCK = 1 << 17
#: From this width on, a matrix that is mostly zeros holds counts, whatever a few columns look like.
_WIDE = 50
#: The share of zeros that a measurement may have, where 0 stands for a missing value.
_SELDOM = 0.05


def reading_of(X: Any, n_threads: int | None) -> str | None:
    """Return `COUNTS` for an array of counts, or of weights such as TF-IDF, by all its values.

    Return `CODES` for one that only might be counts, and ``None`` for one that cannot be.
    """
    if X.dtype.kind not in "biufO":
        return None
    try:
        n_rows, n_nonzero, n_faulty = _summed(X, _zeros_and_faults, n_threads)
    except (TypeError, ValueError):  # an object is no number
        return None
    if n_faulty.any():
        return None
    is_mostly_zero = 2 * n_nonzero.sum() <= n_rows.sum()
    if is_mostly_zero and (len(n_rows) >= _WIDE or not n_rows.any()):
        return COUNTS
    sums, squares, n_fractions = _summed(X, _powers_and_fractions, n_threads)
    if n_fractions.any() and not is_mostly_zero:
        return None
    # A count that is seldom 0, yet varies far more than a Poisson count would, has a unit.
    has_unit = (squares - sums**2 / n_rows > 3 * sums) | (n_fractions > 0)
    has_unit &= n_nonzero >= (1 - _SELDOM) * n_rows
    return CODES if has_unit.any() and n_rows[0] >= _FEWEST_ROWS else COUNTS


def _zeros_and_faults(block: Array) -> Floats:
    """Return each column's rows, those that are not 0, and whether any value cannot be a count."""
    is_faulty = block.size and not 0 <= block.min() <= block.max() < np.inf
    n_nonzero = np.add.reduce((block != 0).view(np.uint8), dtype=np.uint32)
    return np.array(np.broadcast_arrays(len(block), n_nonzero, is_faulty), np.float64)


def _powers_and_fractions(block: Array) -> Floats:
    """Return each column's sum, its sum of squares, and whether it has a fraction."""
    numbers = block.astype(np.float64, copy=False)
    has_fraction = block.dtype.kind == "f" and (block != np.floor(block)).any(axis=0)
    powers = np.einsum("ij->j", numbers), np.einsum("ij,ij->j", numbers, numbers)
    return np.array(np.broadcast_arrays(*powers, has_fraction), np.float64)


def _summed(X: Any, summary: Callable[[Array], Floats], n_threads: int | None) -> Floats:
    """Add up three numbers for each column over all the rows, a block at a time."""
    if is_dask(X):
        X = X.rechunk({1: -1})
        shapes = ((1,) * X.numblocks[0], (3 * X.shape[1],))
        parts = X.map_blocks(
            lambda block: _summed(block, summary, 1).reshape(1, -1),
            chunks=shapes,
            meta=np.empty((0, 0)),
        )
        return np.reshape(parts.sum(axis=0).compute(), (3, -1))
    n_rows, n_columns = X.shape
    # A block is a run of the array's memory, and small enough for the cache.
    is_by_column = isinstance(X, np.ndarray) and X.flags.f_contiguous
    height = min(n_rows, _BLOCK) if is_by_column else max(_BLOCK // n_columns, 32)
    height = max(height if isinstance(X, np.ndarray) else 32 * height, 1)

    def of_rows(rows: slice) -> Floats:
        total = np.zeros((3, n_columns))
        for first in range(rows.start, rows.stop, height):
            for columns in steps(
                n_columns, max(_BLOCK // height, 1) if is_by_column else n_columns
            ):
                block = np.asarray(X[first : min(first + height, rows.stop), columns])
                total[:, columns] += summary(block.astype(float) if X.dtype == object else block)
        return total

    threads = thread_count(n_threads if isinstance(X, np.ndarray) else 1, n_rows * n_columns / 8)
    return sum(run(of_rows, shares(n_rows, threads), threads), np.zeros((3, n_columns)))
