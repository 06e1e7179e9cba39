"""Each feature's moments: what a test of sums needs to know of it, beside its sum in each class.

`moments_of` reads a batch of rows, and `added_moments` adds the results of batches.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Floats, divide, own, read_only, written_zeros
from chisift.data.classes import as_one_class
from chisift.data.devices import DeviceArray
from chisift.data.matrices import Compressed, without_bool
from chisift.errors import ChangedError
from chisift.kernels.moments import (
    FIELDS,
    SCRATCH,
    add_powers,
    merge_moments,
    merge_powers,
    merge_zeros,
    sparse_powers,
)
from chisift.kernels.runtime.lanes import in_lanes
from chisift.kernels.runtime.resources import even_shares, run, shares, steps, thread_count

#: Columns whose moments stay in the cache while the threads' sums are joined.
_JOINED = 1 << 13


@dataclass(frozen=True)
class Moments:
    """Seven numbers for each feature, over the rows where it is not missing.

    The rows of ``fields`` are the number of values, their mean, the sums of the second, third and
    fourth powers about the mean, the least value and the greatest. A feature with no values has
    zeros, so that is how to pad for features that a batch lacks.

    References
    ----------
    Pébay (2008), Formulas for robust, one-pass parallel computation of covariances and
    arbitrary-order statistical moments, Sandia report 2008-6212.
    """

    fields: Floats
    #: For the token measures: the moments of the rows' totals, and each feature's Σ x · total.
    lengths: "Moments | None" = None
    products: Floats | None = None

    @classmethod
    def empty(cls, n_features: int) -> "Moments":
        """Return the moments of no rows."""
        return cls(np.zeros((7, n_features)))

    def __add__(self, other: "Moments") -> "Moments":
        if self.fields.shape != other.fields.shape:
            raise ValueError("Moments add only if they describe the same features.")
        fields = self.fields.copy()
        merge_moments(own(other.fields), fields)
        return Moments(fields)

    def at(self, features: Array) -> "Moments":
        """Return the moments of some features."""
        products = None if self.products is None else self.products[features]
        return Moments(self.fields.take(features, axis=1), self.lengths, products)

    def weighted(self, factor: float) -> "Moments":
        """Return the moments once every row's weight is multiplied by a factor."""
        fields = self.fields * np.array([factor, 1, factor, factor, factor, 1, 1])[:, None]
        products = None if self.products is None else self.products * factor
        return Moments(fields, self.lengths and self.lengths.weighted(factor), products)

    def with_zeros(self, n_rows: float) -> "Moments":
        """Return the moments once each feature is filled up to ``n_rows`` values with zeros.

        Batches of text need this, as a term is 0 in the batches whose vocabulary lacks it.
        """
        fields = self.fields.copy()
        merge_zeros(float(n_rows), np.zeros(fields.shape[1]), 0, fields)
        return Moments(fields)

    def without(self, n_rows: float, values: Floats) -> "Moments":
        """Return the moments less ``n_rows`` rows that have these values. The extremes stay."""
        n, gap = self.n - n_rows, values - self.mean
        second, third, fourth = (self.fields[p] - n_rows * gap**p for p in (2, 3, 4))
        shift = -n_rows * gap / n
        about_the_new_mean = [
            np.maximum(second - n * shift**2, 0),
            third - 3 * shift * second + 2 * n * shift**3,
            np.maximum(fourth - 4 * shift * third + 6 * shift**2 * second - 3 * n * shift**4, 0),
        ]
        return Moments(np.array([n, self.mean + shift, *about_the_new_mean, *self.fields[5:]]))

    @property
    def n(self) -> Floats:
        return self.fields[0, :]

    @property
    def mean(self) -> Floats:
        return self.fields[1, :]

    @property
    def bounds(self) -> Floats:
        """The least values and the greatest, as two rows."""
        return self.fields[5:]


def moments_of(
    values: Array | Compressed | DeviceArray,
    weights: Floats | None = None,
    n_threads: int | None = None,
) -> Moments:
    """Return the moments of each column, with frequency weights. A NaN is left out.

    >>> moments_of(np.array([[1.0], [np.nan], [3.0]])).fields.ravel()
    array([2., 2., 2., 0., 2., 1., 3.])
    """
    weights = None if weights is None else read_only(np.ascontiguousarray(weights, np.float64))
    if isinstance(values, np.ndarray):
        return _of_dense(values, weights, n_threads)
    if isinstance(values, DeviceArray):
        return _on_device(values, weights)
    return _of_sparse(values, weights, n_threads)


def _on_device(values: DeviceArray, weights: Floats | None) -> Moments:
    labels, origins = as_one_class(values.shape[0], weights), values.typical_values()
    return moments_of_powers(*values.powers(labels, origins), labels.sizes[0], origins)


def moments_of_sums(sums: Iterable[Floats], bounds: Floats, weight: float) -> Moments:
    """Return the moments of rows that have this weight, from their gaps and the sums of x to x⁴."""
    gaps, *powers = sums
    n = np.where(gaps < weight * (1 - 1e-13), weight - gaps, 0.0)
    return Moments(np.array([n, *about_mean(n, *powers), *bounds]))


def moments_of_powers(sums: Floats, bounds: Floats, weight: float, origins: Floats) -> Moments:
    """Return the moments of rows that have this weight, from what `DeviceArray.powers` gives."""
    fields = moments_of_sums(sums.sum(axis=1), bounds, weight).fields
    fields[[1, 5, 6]] += origins
    return Moments(fields)


def _of_dense(values: Array, weights: Floats | None, n_threads: int | None) -> Moments:
    values = read_only(without_bool(values))
    threads, moments = thread_count(n_threads, values.size), Moments.empty(values.shape[1])

    def read(rows: slice) -> Floats:
        some, their_weights = values[rows], None if weights is None else weights[rows]
        sums, origins = np.empty((FIELDS, 1, values.shape[1])), _origins(some, their_weights)
        as_one = np.array([0, len(some)]), np.arange(len(some), dtype=np.uint32)
        add_powers(some, 0, origins, *as_one, their_weights, np.zeros(SCRATCH), sums, sums[5:7, 0])
        weight = len(some) if their_weights is None else their_weights.sum()
        sums[0], sums[7] = np.where(sums[5] <= sums[6], weight - sums[0], 0.0), origins
        return np.ascontiguousarray(sums[:, 0].T)

    for sums in run(read, shares(len(values), threads) if len(values) else [], threads):
        merge_powers(sums, np.zeros(len(sums)), 0, moments.fields)
    return moments


def _origins(values: Array, weights: Floats | None) -> Floats:
    """Return one of each column's values that counts."""
    counts = np.ones(len(values), np.bool_) if weights is None else weights > 0
    origins: Floats = values[counts.argmax()].astype(np.float64)
    for j in np.flatnonzero(np.isnan(origins)):
        origins[j] = values[(counts & ~np.isnan(values[:, j])).argmax(), j]
    return origins


def _of_sparse(matrix: Compressed, weights: Floats | None, n_threads: int | None) -> Moments:
    (n_rows, n_columns), indptr = matrix.shape, matrix.indptr
    # Each thread has sums of its own, which must be worth their merging.
    threads = min(thread_count(n_threads, indptr[-1]), 1 + int(indptr[-1]) // (8 * n_columns + 1))

    def read(part: slice) -> tuple[Floats, Floats, Floats]:
        sums = in_lanes(n_columns, FIELDS)
        ones, unknown = written_zeros(n_columns), np.zeros(n_columns)
        entries = indptr[part.start : part.stop + 1], matrix.indices, matrix.data
        longest = np.diff(entries[0]).max(initial=0)
        pending = written_zeros(n_columns if matrix.by_row else n_rows)
        filled = np.empty(longest, np.uint32), np.empty(longest), pending, ones, unknown, sums
        sparse_powers(*entries, weights, matrix.by_row, part.start, *filled)
        return sums, ones, unknown

    parts, fields = run(read, even_shares(indptr, threads), threads), np.empty((7, n_columns))
    total = float(n_rows if weights is None else weights.sum())

    def join(some: slice) -> None:
        fields[:, some], all_unknown = 0.0, np.zeros(some.stop - some.start)
        for sums, ones, unknown in parts:
            merge_powers(sums[some], ones[some], some.start, fields)
            all_unknown += unknown[some]
        merge_zeros(total, all_unknown, some.start, fields)

    run(join, steps(n_columns, _JOINED), threads)
    return Moments(fields)


# The features' moments over all the rows, which take a second pass and so are put off.
#
# They would double the time of a call whose p-values nobody may read.


class SecondPass:
    """Holds the rows until their moments are first asked for, by whichever thread."""

    def __init__(self, work: Callable[[], Moments] | Moments, has_lengths: bool = False) -> None:
        self._state, self._lock = work, threading.Lock()
        #: Whether the moments will serve the token measures.
        self.has_lengths = work.lengths is not None if isinstance(work, Moments) else has_lengths

    def __reduce__(self) -> tuple[object, ...]:
        return SecondPass, (self.moments(),)

    def moments(self) -> Moments:
        """Return the moments, or raise `ChangedError` if the rows are no longer as they were."""
        with self._lock:
            if not isinstance(self._state, Moments):
                self._state = self._state()
            return self._state


def require_unchanged(found: Floats, counted: Floats) -> None:
    """Raise unless sums from a second reading of ``X`` are those that were counted."""
    if found.shape != counted.shape or not np.allclose(found, counted, rtol=1e-6, atol=0):
        raise ChangedError


def moments_of_counts(
    values: Array | Compressed | DeviceArray,
    weights: Floats | None,
    lengths: Floats | None,
    n_threads: int | None,
) -> Moments:
    """Read a matrix of counts. With its rows' ``lengths``, the moments serve the token measures."""
    moments = moments_of(values, weights, n_threads)
    if lengths is None:
        return moments
    weighted = lengths if weights is None else lengths * weights
    if isinstance(values, DeviceArray):
        products = values.weighted_sums(as_one_class(len(weighted), weighted))[0]
    else:
        products = weighted @ (values.to_scipy() if isinstance(values, Compressed) else values)
    return Moments(moments.fields, moments_of(lengths[:, None], weights), products)


def row_totals(values: Array | Compressed | DeviceArray) -> Floats:
    """Return the sum of each row of a matrix."""
    if isinstance(values, DeviceArray):
        return values.by_row(lambda xp, x: xp.sum(x, axis=1))
    if isinstance(values, Compressed) and values.by_row and values.data is None:
        return np.diff(values.indptr).astype(np.float64)
    matrix = values.to_scipy() if isinstance(values, Compressed) else values
    return np.asarray(matrix @ np.ones(matrix.shape[1]), np.float64)


def added_moments(
    parts: Sequence[Moments], moves: Sequence[Array | None], n_features: int, weight: float
) -> Moments:
    """Add the moments of batches whose feature j has gone to ``move[j]``, or stayed.

    A feature that a batch lacks is 0 in all its rows.
    """
    moments, lengths = Moments.empty(n_features), Moments.empty(1)
    products, has_lengths = np.zeros(n_features), all(part.lengths for part in parts)
    for part, move in zip(parts, moves, strict=True):
        at = np.arange(len(part.n)) if move is None else move.astype(np.intp)
        both = Moments(moments.fields.take(at, axis=1)) + part
        for whole, found in zip(moments.fields, both.fields, strict=True):
            whole[at] = found
        if has_lengths and part.lengths is not None and part.products is not None:
            lengths += part.lengths
            products[at] += part.products
    moments = moments.with_zeros(weight)
    return Moments(moments.fields, lengths, products) if has_lengths else moments


def about_mean(n: Floats, *sums: Floats) -> list[Floats]:
    """Return the mean and the sums of powers about it, from those of x to x⁴ over ``n`` values."""
    mean = divide(sums[0], n)
    second = sums[1] - mean * sums[0]
    second *= second > 1e-13 * sums[1]
    third = sums[2] - mean * (3 * sums[1] - 2 * mean * sums[0])
    fourth = sums[3] - mean * (4 * sums[2] - mean * (6 * sums[1] - 3 * mean * sums[0]))
    return [mean, second, third, np.maximum(fourth, 0)]
