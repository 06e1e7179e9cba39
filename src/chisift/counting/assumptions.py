"""Readings of the data that no value can settle. A result says which it took."""

from typing import Any

import numpy as np

from chisift.arrays import Floats, read_only
from chisift.counting.table import CountTable
from chisift.data.devices import DeviceArray
from chisift.data.frames import is_dask
from chisift.errors import Message
from chisift.kernels.moments import N_FIELDS, add_profiles
from chisift.kernels.runtime.resources import run, shares, steps, thread_count

#: Labels that are numbers may be a measurement if there are more of them than this.
_MANY_CLASSES = 20
#: Files store these names.
FREQUENCIES, COUNTS, CODES = "frequencies", "counts", "codes"

#: Whole numbers that seldom recur in a batch were taken for strata. The sum must bear that out.
STRATA = "strata"
#: Several covariates could be crossed into strata, and a sum must bear out that they should be.
SEVERAL_COVARIATES = "several covariates"
#: All the rows showed that their strata are small, and that no model would do better.
SMALL_STRATA = "small strata"
#: The rows are an AnnData object's cells, so lists give the shares that express each gene.
ANNOTATED = "annotated"
#: An earlier release rounded a large share of a column's rows to one number.
COARSE = "coarse"
NOTES = {
    SMALL_STRATA: Message(
        "The strata of {given} are small, so the test has few rows to compare. Fewer or coarser "
        "covariates would give it more power."
    ),
    COARSE: Message(
        "An earlier release made these counts, and rounded many of a column's rows to one number. "
        "If they are a tight cluster, its bins are too coarse: count the rows again."
    ),
    FREQUENCIES: Message(
        "The weights are whole, so each was taken for that many observed rows. If they are a "
        "survey's weights, p-values need {weight_type:sampling}."
    ),
    COUNTS: Message(
        "The array was taken for counts. If it holds codes or measurements, use "
        "{method:chi2_categorical}, or count it with {categorical:True}."
    ),
    CODES: Message(
        "The array was taken for codes or measurements. If it holds counts, use {method:chi2}, or "
        "count it with {categorical:False}."
    ),
}


def may_be_measurement(table: CountTable) -> bool:
    """Return whether the classes are so many numbers that the label may be a measurement."""
    if len(table.classes) <= _MANY_CLASSES or table.multilabel:
        return False
    try:
        table.classes.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True


# Telling an array of counts from one of codes or measurements, by all its values.

#: Fewer rows cannot show that whole numbers vary too much to be counts.
_FEWEST_ROWS = 20
#: The values of a block, and the most columns that it has, so that it stays in the cache.
_BLOCK, _BLOCK_WIDTH = 1 << 15, 512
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
        rows, n_nonzero, sums, squares, n_fractions, n_faults = _profiles(X, n_threads)
    except (TypeError, ValueError):  # an object is no number
        return None
    if n_faults.any():
        return None
    n_rows = rows.max(initial=0)
    is_mostly_zero = 2 * n_nonzero.sum() <= n_rows * X.shape[1]
    if is_mostly_zero and (X.shape[1] >= _WIDE or not n_rows):
        return COUNTS
    if n_fractions.any() and not is_mostly_zero:
        return None
    # A count that is seldom 0, yet varies far more than a Poisson count would, has a unit.
    has_unit = (squares - sums**2 / n_rows > 3 * sums) | (n_fractions > 0)
    has_unit &= n_nonzero >= (1 - _SELDOM) * n_rows
    return CODES if has_unit.any() and n_rows >= _FEWEST_ROWS else COUNTS


def _profiles(X: Any, n_threads: int | None) -> Floats:
    """Sum up each column over all the rows, a block at a time."""
    if is_dask(X):
        X = X.rechunk({1: -1})
        shapes = ((1,) * X.numblocks[0], (N_FIELDS * X.shape[1],))
        parts = X.map_blocks(
            lambda block: _profiles(block, 1).reshape(1, -1), chunks=shapes, meta=np.empty((0, 0))
        )
        return np.reshape(parts.sum(axis=0).compute(), (N_FIELDS, -1))
    if isinstance(X, DeviceArray):
        return X.totals(_profiles_on_device)
    n_rows, n_columns = X.shape
    width = max(min(n_columns, _BLOCK_WIDTH), 1)
    # An array on disk is read in larger pieces.
    height = _BLOCK // width * (1 if isinstance(X, np.ndarray) else 128)

    def of_rows(rows: slice) -> Floats:
        found = [np.zeros((N_FIELDS, 0))]
        for columns in steps(n_columns, width):
            found.append(np.zeros((N_FIELDS, len(range(n_columns)[columns]))))
            for first in range(rows.start, rows.stop, height):
                block = X[first : min(first + height, rows.stop), columns]
                add_profiles(read_only(np.ascontiguousarray(block, np.float64)), found[-1])
        return np.hstack(found)

    threads = thread_count(n_threads if isinstance(X, np.ndarray) else 1, n_rows * n_columns / 8)
    return sum(run(of_rows, shares(n_rows, threads), threads), np.zeros((N_FIELDS, n_columns)))


def _profiles_on_device(xp: Any, x: Any) -> list[Any]:
    """Return what `add_profiles` sums."""
    is_count = (x >= 0) & xp.isfinite(x)
    return [xp.ones_like(x), x != 0, x, x * x, x != xp.floor(x), ~is_count]
