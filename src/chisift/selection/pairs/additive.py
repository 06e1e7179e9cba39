"""The additive model: what the columns' separate effects predict for each row, and for each cell.

Two columns that stand in for a third interact when they are seen alone, since each says less once
the other is known. This model has the third column, so it expects their table to be as it is.
"""

import functools
import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from chisift.arrays import Array, Bytes, Floats, Offsets, divide, ranks_of
from chisift.kernels.additive import sum_cells, sum_levels
from chisift.kernels.bins import mark_mdl_cuts
from chisift.kernels.runtime.resources import run, steps, thread_count
from chisift.selection.pairs.regression import Term, fitted_chances
from chisift.stats.significance.tails import log10_pvalues

#: The most columns that the model has.
_MOST_MODELLED = 100
#: The rows of a class that each level needs, for a column to enter by its effect alone.
_ROWS_PER_LEVEL = 10
#: The level of the test that a column must pass to enter, before Bonferroni's correction.
_ALPHA = 0.05
#: Chances are rounded up to a multiple of this. Then none is 0, and their sums are exact.
_GRAIN = 2.0**-32
#: The columns that are summed at a time, and those whose pooled levels are kept at hand.
_STRIP, _CACHED = 64, 1024


@dataclass(frozen=True)
class Sample:
    """The rows that have any weight, and their columns before pooling."""

    #: The codes of all rows, and which of those rows these are.
    codes: Array
    rows: Offsets
    #: Each of these rows' class, among the classes that have rows; and its weight.
    labels: Offsets
    weights: Floats
    #: Where each column's levels start in ``counts``, which has each level's weight by class.
    starts: Offsets
    counts: Offsets
    #: From a column that is in bins, to the order of all rows' values in it; from another, to None.
    ranks: Callable[[int], Array | None]

    def levels(self, column: int) -> Array:
        """Return each row's level of a column."""
        return self.codes[:, column][self.rows].astype(np.intp)

    def term(self, column: int) -> Term:
        """Return a column as a term of the model."""
        levels, ranks = self.levels(column), self.ranks(column)
        if ranks is None:
            return Term.of(levels, self.weights, None)
        ranks = ranks_of(ranks[self.rows].astype(np.int64))
        # The classes' shares may jump inside a bin, where other columns would tell the two sides.
        return Term.of(levels + (levels.max() + 1) * self._mdl_bins(ranks), self.weights, ranks)

    def _mdl_bins(self, ranks: Array) -> Array:
        """Return each row's bin among those that Fayyad and Irani's rule fits to the labels."""
        n_values, n_classes = int(ranks.max()) + 1, self.counts.shape[1]
        cells, of_rows = np.unique(ranks * n_classes + self.labels, return_inverse=True)
        firsts = cells.searchsorted(np.arange(n_values + 1) * n_classes)
        counts = (cells % n_classes).astype(np.uint32), np.bincount(of_rows, self.weights)
        is_top = np.zeros(n_values, np.bool_)
        mark_mdl_cuts(np.array([0, n_values]), firsts, *counts, np.empty((2, n_classes)), is_top)
        return np.flatnonzero(is_top).searchsorted(ranks)

    def sums(self, values: Floats, first: int, stop: int) -> Floats:
        """Return the sums of the rows' values in each level of a range of columns."""
        starts = self.starts[first : stop + 1] - self.starts[first]
        sums = np.zeros((starts[-1], values.shape[1]))
        sum_levels(self.codes, self.rows, first, starts[:-1], values, sums)
        return sums


class AdditiveModel:
    """A logistic regression on the columns that matter, with no interaction.

    Those that matter most alone enter first, as far as the rows allow. The rest enter by forward
    selection, so that a crowd of stand-ins for one column leaves room for the others.
    """

    def __init__(self, sample: Sample, n_threads: int | None) -> None:
        self.sample, self._n_threads = sample, n_threads
        self._log10_alpha = math.log10(_ALPHA / (len(sample.starts) - 1))
        self._terms: dict[int, Term] = {}
        #: Whether more columns matter than the model has room for.
        self.is_full = False
        sizes = np.bincount(sample.labels, sample.weights)
        #: For each row, the expected count of each class, and then the variances of those counts.
        self.moments = np.empty((len(sample.rows), 2 * len(sizes)))
        self._set_chances(sizes / sizes.sum())
        self._add(self._leading(int(sizes.sum() - sizes.max()) // (len(sizes) - 1)))
        while entering := self._significant():
            self._add(entering)

    @property
    def columns(self) -> list[int]:
        """The columns that the model has."""
        return sorted(self._terms)

    def _add(self, columns: list[int]) -> None:
        """Fit the model again with further columns."""
        if columns:
            sample = self.sample
            self._terms |= {column: sample.term(column) for column in columns}
            terms = [self._terms[column] for column in self.columns]
            self._set_chances(fitted_chances(terms, sample.labels, sample.weights, self._n_threads))

    def _set_chances(self, chances: Floats) -> None:
        expected, variances = np.hsplit(self.moments, 2)
        expected[:] = np.maximum(np.rint(chances / _GRAIN), 1) * _GRAIN
        variances[:] = np.rint(expected * (1 - expected) / _GRAIN) * _GRAIN
        self.moments *= self.sample.weights[:, None]

    def _leading(self, class_size: int) -> list[int]:
        """Return the columns that matter most alone, for up to half of the model.

        Forward selection could miss a cause here, once its near copies had entered.
        """
        sample, columns, spare = self.sample, list[int](), class_size // _ROWS_PER_LEVEL
        n_effects = np.add.reduceat(sample.counts.any(axis=1), sample.starts[:-1], dtype=int) - 1
        for _, j in self._candidates()[0][: _MOST_MODELLED // 2]:
            if n_effects[j] <= spare:
                columns.append(j)
                spare -= n_effects[j]
        return columns

    def _significant(self) -> list[int]:
        """Return further columns that say more than the model does, as many as it has room for."""
        if self.is_full:
            return []
        room = _MOST_MODELLED - len(self._terms)
        columns = list(islice(self._forward(), room + 1))
        self.is_full = len(columns) > room
        return columns[:room]

    def _forward(self) -> Iterator[int]:
        """Yield the column with the best score test, take it from the residuals, and so on.

        Only the leader is tested again after each, since a column seldom gains by another's entry.
        """
        sample, starts = self.sample, self.sample.starts
        queue, variances = self._candidates()
        row_expected, row_variances = np.hsplit(self.moments, 2)
        residuals = -row_expected
        residuals[np.arange(len(residuals)), sample.labels] += sample.weights
        while queue:
            j = heapq.heappop(queue)[1]
            excess = sample.sums(residuals, j, j + 1)
            variance = variances[starts[j] : starts[j + 1]]
            own = _score_tests(excess, variance, np.zeros(1, np.int64))[0]
            if own >= self._log10_alpha:
                continue
            if queue and own > queue[0][0]:
                heapq.heappush(queue, (own, j))
                continue
            yield j
            residuals -= row_variances * divide(excess, variance)[sample.levels(j)]

    def _candidates(self) -> tuple[list[tuple[float, int]], Floats]:
        """Return the columns that may enter, each after its log₁₀ p; and all levels' variances."""
        expected, variances = np.hsplit(self._level_moments(), 2)
        log10_p = _score_tests(self.sample.counts - expected, variances, self.sample.starts[:-1])
        log10_p[self.columns] = 0.0
        passing = np.flatnonzero(log10_p < self._log10_alpha).tolist()
        return sorted((log10_p[j], j) for j in passing), variances

    def _level_moments(self) -> Floats:
        """Return the sums of `moments` in every level of every column."""
        sample, n_columns = self.sample, len(self.sample.starts) - 1
        if not self._terms:  # the rows' chances are all the same
            return np.outer(sample.counts.sum(axis=1), self.moments[0] / sample.weights[0])
        parts = run(
            lambda strip: sample.sums(self.moments, strip.start, strip.stop),
            steps(n_columns, _STRIP),
            thread_count(self._n_threads, self.moments.size * n_columns),
        )
        return np.concatenate(parts)


def _score_tests(excess: Floats, variances: Floats, starts: Offsets) -> Floats:
    """Return log₁₀ p for each column, from its levels' O - E and V by class.

    This only chooses columns, so it is rough. Adding 1 to V keeps a few rows from deciding.
    """
    free = 1 - 1 / excess.shape[1]  # the classes' residuals add up to 0
    statistics = np.add.reduceat(excess**2 / (variances + 1), starts).sum(axis=1)
    means = variances / (variances + 1)
    df = (np.add.reduceat(means, starts) - np.maximum.reduceat(means, starts)).sum(axis=1)
    return log10_pvalues(free * statistics, np.maximum(free * df, 1), n_threads=1)


class Expectations:
    """What an additive model expects of the tables of pairs, whose levels have been pooled."""

    def __init__(self, model: AdditiveModel, pooled: list[Offsets]) -> None:
        sample, moments = model.sample, model.moments
        self._moments = moments

        @functools.lru_cache(_CACHED)
        def margin(column: int) -> tuple[Bytes, int, Floats]:
            """Return each row's pooled level, the commonest level, and each level's moments."""
            levels = pooled[column][sample.levels(column)].astype(np.uint8)
            sums = np.zeros((pooled[column].max() + 1, 1, moments.shape[1]))
            sum_cells(levels, np.zeros_like(levels), (-1, -1), moments, sums)
            return levels, int(np.bincount(levels).argmax()), sums[:, 0]

        self._margin = margin

    def of(self, first: int, second: int) -> Floats:
        """Return the expected counts and their variances, each by class and the two levels."""
        (down, i, down_sums), (across, j, across_sums) = self._margin(first), self._margin(second)
        sums = np.zeros((len(down_sums), *across_sums.shape))
        # Few rows have both of two terms, so the commonest levels are left to subtraction.
        sum_cells(down, across, (i, j), self._moments, sums)
        sums[:, j] = down_sums - sums.sum(axis=1)
        sums[i] = 0
        sums[i] = across_sums - sums.sum(axis=0)
        return np.maximum(sums, _GRAIN).transpose(2, 0, 1).reshape(2, -1, *sums.shape[:2])
