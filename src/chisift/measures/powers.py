"""The sums of powers of each feature's values, from which trends and group means are tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Flags, Floats, read_only
from chisift.counting.table import CountTable, names_at
from chisift.errors import DataError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed, without_bool
from chisift.kernels.powers import add_powers
from chisift.measures.pvalues import doc_freq_of
from chisift.runtime.resources import run, shares, steps, thread_count
from chisift.significance.moments import Moments
from chisift.significance.permutation import Sums, column_sums, divide

if TYPE_CHECKING:
    from chisift.significance.strata import Sparse

#: Columns whose sums stay in the cache together.
_WIDTH = 512
#: Beyond this, a sum of fourth powers would overflow.
_LARGEST = 1e70


@dataclass(frozen=True)
class PowerSums:
    """Tables with a row for each class or unit, and a column for each feature."""

    #: The weight of the missing values, and then the sums of x to x⁴, for x = value - origin.
    tables: list[Sums]
    #: A typical value of each feature. Sums about it keep the digits of values like timestamps.
    origins: Floats
    #: The least x and the greatest.
    bounds: Floats

    def row(self, power: int, rows: slice) -> Floats:
        """Return the sum of a run of rows of one table."""
        starts, columns, values = self.tables[power]
        cells = slice(starts[rows.start], starts[rows.stop])
        return np.bincount(columns[cells], values[cells], len(self.origins)).astype(np.float64)

    def with_gaps_filled(self, pools: Array, sizes: Floats, is_counted: Flags) -> list[Sums]:
        """Return the sums of x to x⁴, where a missing value is the mean of its pool of rows.

        It then adds nothing to any comparison within the pool. A pool that has no known value takes
        the mean of all. ``is_counted`` marks the rows that add up to the whole.
        """
        from scipy.sparse import csr_array

        if not self.tables[0].values.any():
            return self.tables[1:]
        gaps, *powers = (each.to_scipy(len(self.origins)) for each in self.tables)
        cells, weights = gaps.tocoo(), is_counted.astype(np.float64)
        cells.eliminate_zeros()
        adding = csr_array((weights, (pools, np.arange(len(pools)))))
        at = pools[cells.row], cells.col
        totals = np.bincount(pools, weights * sizes)[at[0]]
        known = totals - (adding @ gaps).sorted_indices()[at]
        n_known = weights @ sizes - column_sums(gaps, weights)
        overall = divide(column_sums(powers[0], weights), n_known)[cells.col]
        own = divide((adding @ powers[0]).sorted_indices()[at], known)
        means = np.where(known > 1e-12 * totals, own, overall)
        filled: list[Floats] = [cells.data * means**k for k in range(1, 5)]
        return [
            Sums.of(table + csr_array((filled[k], (cells.row, cells.col)), gaps.shape))
            for k, table in enumerate(powers)
        ]

    def moments(self, runs: Sequence[slice], weight: float) -> Moments:
        """Return the moments of x over some runs of rows, which have this weight in all."""
        gaps, *sums = (np.sum([self.row(k, rows) for rows in runs], axis=0) for k in range(5))
        n = np.where(gaps < weight * (1 - 1e-13), weight - gaps, 0.0)
        mean = divide(sums[0], n)
        second = sums[1] - mean * sums[0]
        second *= second > 1e-13 * sums[1]
        third = sums[2] - 3 * mean * sums[1] + 2 * mean**2 * sums[0]
        fourth = sums[3] - 4 * mean * sums[2] + 6 * mean**2 * sums[1] - 3 * mean**3 * sums[0]
        return Moments(np.array([n, mean, second, third, np.maximum(fourth, 0), *self.bounds]))


def powers_of_rows(
    values: Array | Compressed,
    labels: EncodedLabels,
    table: CountTable,
    is_centred: bool,
    n_threads: int | None,
) -> PowerSums:
    """Sum a matrix by the subsets of ``labels``. ``table`` names its features."""
    if isinstance(values, Compressed):
        found = _of_sparse(values, labels)
    else:
        origins = _typical(values) if is_centred else np.zeros(values.shape[1])
        found = _of_dense(without_bool(values), labels, origins, n_threads)
    if len(wrong := np.flatnonzero(~(np.abs(found.bounds).max(axis=0) < _LARGEST))):
        column = (
            values.to_scipy()[:, wrong[:1]].toarray()
            if isinstance(values, Compressed)
            else values[:, wrong[:1]]
        )
        row = int(np.nanargmax(np.abs(column)))
        problem, remedy = "X has a value too large to test", "Scale that column down."
        if np.isinf(column[row, 0]):
            problem, remedy = "X has infinity", "Replace it with a finite number, or drop the row."
        raise DataError(problem, remedy, row, names_at(table.names, wrong[:1]).tolist()[0])
    return found


def _typical(values: Array) -> Floats:
    """Return each column's median among a few rows."""
    some = np.sort(values[:: -(-len(values) // 15)].astype(np.float64), axis=0)  # NaN comes last
    middle = np.minimum(np.isfinite(some).sum(axis=0, keepdims=True) // 2, len(some) - 1)
    typical: Floats = np.take_along_axis(some, middle, 0)[0]
    return np.nan_to_num(typical, posinf=0, neginf=0)


def _of_dense(
    values: Array, labels: EncodedLabels, origins: Floats, n_threads: int | None
) -> PowerSums:
    (n_rows, n_columns), (starts, rows) = values.shape, labels.grouped
    sums, bounds = np.empty((5, labels.n_subsets, n_columns)), np.zeros((2, n_columns))

    def add(part: slice) -> None:
        own = np.zeros((labels.n_subsets, 5, part.stop - part.start))
        ends = np.zeros((2, part.stop - part.start))
        block = read_only(np.ascontiguousarray(values[:, part]))
        add_powers(block, origins[part], starts, rows, labels.weights, own, ends)
        sums[:, :, part], bounds[:, part] = own.transpose(1, 0, 2), ends

    threads = thread_count(n_threads, values.size)
    width = min(_WIDTH, shares(n_columns, threads)[0].stop, max((1 << 22) // n_rows, 16))
    run(add, steps(n_columns, width), threads)
    columns = np.tile(np.arange(n_columns, dtype=np.uint32), labels.n_subsets)
    firsts = np.arange(labels.n_subsets + 1) * n_columns
    return PowerSums([Sums(firsts, columns, each.ravel()) for each in sums], origins, bounds)


def _of_sparse(values: Compressed, labels: EncodedLabels) -> PowerSums:
    from scipy import sparse

    matrix = sparse.csr_array(values.to_scipy(), dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    starts, rows = labels.grouped
    weights = np.ones(len(rows)) if labels.weights is None else labels.weights[rows]
    adding: Sparse = sparse.csr_array(
        (weights, rows.astype(np.int64), starts), (labels.n_subsets, labels.n_rows)
    )
    return _summed(adding, matrix, np.zeros(matrix.shape[1]))


def powers_of_levels(counts: CountTable, table: CountTable) -> PowerSums:
    """Sum the numbers that the levels of ``table`` stand for, by the rows of ``counts``."""
    from scipy import sparse

    from chisift.columns.conversion import unordered

    assert table.levels is not None
    levels, weights = table.levels, table.doc_freq()
    features, scores = levels.feature_indices, levels.scores
    n_levels = levels.keys.count(~levels.is_missing, table.n_features)
    if len(wrong := np.flatnonzero(~levels.is_ordered & (n_levels > 2))):  # two have but one trend
        raise unordered(names_at(table.names, wrong[:1]).tolist()[0])
    if len(infinite := features[np.isinf(scores)]):
        name = names_at(table.names, infinite[:1]).tolist()[0]
        raise DataError("holds infinity", "Replace it with a finite number.", None, name)
    known = np.where(np.isnan(scores), 0.0, weights)
    origins = divide(
        np.bincount(features, known * np.nan_to_num(scores)), np.bincount(features, known)
    )
    entries = scores - origins[features], features.astype(np.int64), np.arange(len(scores) + 1)
    matrix: Sparse = sparse.csr_array(entries, (len(scores), table.n_features))
    return _summed(doc_freq_of(counts.cells).to_scipy(len(scores)), matrix, origins)


def _summed(adding: "Sparse", matrix: "Sparse", origins: Floats) -> PowerSums:
    """Return ``adding @ matrix**k``. Where a matrix leaves out zeros, 0 is among its values."""
    x, bounds, tables = matrix.data, np.zeros((2, matrix.shape[1])), []
    np.fmin.at(bounds[0], matrix.indices, x)
    np.fmax.at(bounds[1], matrix.indices, x)
    for k in range(5):
        with np.errstate(over="ignore", invalid="ignore"):
            matrix.data = np.where(np.isnan(x), float(k == 0), x**k * (k > 0))
        tables.append(Sums.of(adding @ matrix))
    return PowerSums(tables, origins, bounds)
