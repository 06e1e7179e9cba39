"""The features as terms of logistic models: a matrix's columns, or a table's levels.

The score test allows exactly for the constant and the covariates. To allow for the features taken
would cost the cube of their number, so a column's statistic is multiplied by its *novelty*: 1 - r²
with the most alike of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets, offsets_of, ranges_of
from chisift.data.classes import DesignMatrix
from chisift.data.matrices import Compressed
from chisift.kernels.arithmetic import add_at
from chisift.kernels.conditional import ROUNDING
from chisift.kernels.forward import (
    append_column,
    column_means,
    compare_by_columns,
    compare_by_rows,
    compare_levels,
    descend_columns,
    descend_levels,
    score_columns,
    standardise,
    sum_levels,
)
from chisift.kernels.runtime.jit import bound
from chisift.kernels.runtime.lanes import in_lanes
from chisift.kernels.runtime.resources import steps
from chisift.stats.measures.features import BLOCK, FeatureMatrix, one_hot
from chisift.stats.measures.logistic import ModelSums, column_products
from chisift.stats.registry import Counted
from chisift.stats.significance.tails import log10_pvalues

#: A class's labels, weights and log odds, and scratch as long as they are.
ClassState: TypeAlias = tuple[Bytes, Floats, Floats, Floats]

#: The penalty on a slope's square, for a column of values near 1. For a term it adds to V too.
_RIDGE, _RIDGE_FOR_TERMS = 0.3, 8.0
#: Once this many terms are taken, each row that holds another adds 1 to its V; before, the square
#: of the share. A frequent term that says little thins out all the others in a document.
_CROWDED = 700
#: Rows that hold less than this share of the features are treated as documents.
_SPARSE = 0.1
#: A column in more than this share of the rows is fitted about its mean, which is slower but surer.
_COMMON, _COMMON_FOR_TERMS = 1 / 7, 0.51
#: Pairs of a level and a class that are tested at a time.
_PAIRS = 1 << 15


class Residuals(NamedTuple):
    """What the classes' models leave unexplained, as the test reads it."""

    #: For each row: every class's variance W, then every class's residual, and then the same for W
    #: times each row of `Model.basis`.
    vectors: Floats
    #: For each class: its total residual over its total W, and then 1 / ΣW in each stratum.
    totals: Floats
    #: With these factors, the classes' statistics add up to Pearson's.
    parts: Floats


class Predictors(ABC):
    """Features that can be tested, fitted, and compared with those taken."""

    #: Whether the rows are like documents, and the columns like their terms.
    are_terms = False

    def __init__(self, n_features: int, n_entries: int, means: Floats, squares: Floats) -> None:
        #: Each feature's last score, and the merit by which it is taken.
        self.score, self.merit = np.zeros((2, n_features))
        self.n_entries, self.n_taken = n_entries, 0
        self._taken, self._n_compared = np.zeros((2, n_features), np.int64)
        spreads = squares - means**2
        scales = np.where(spreads > ROUNDING * squares, spreads, np.inf) ** -0.5
        self._moments, self._novelty = np.column_stack([means, scales]), np.ones(len(means))

    def take(self, feature: int) -> None:
        """Count a feature among those taken."""
        self._taken[self.n_taken] = feature
        self.n_taken += 1

    def compare(self, feature: int) -> bool:
        """Bring a feature's novelty up to date; return whether it may have changed."""
        if (since := self._n_compared[feature]) == self.n_taken:
            return False
        self._compare(feature, self._taken[since : self.n_taken])
        self._n_compared[feature] = self.n_taken
        return True

    @abstractmethod
    def _compare(self, feature: int, newly_taken: Offsets) -> None: ...

    @abstractmethod
    def test(self, features: Offsets, residuals: Residuals) -> Floats:
        """Score some features afresh, and return the last one's statistic in each class."""

    def tester(self, features: Offsets, residuals: Residuals) -> Callable[[], Floats]:
        """Return what does `test` for whichever features the array then holds, within one round."""
        return partial(self.test, features, residuals)

    @abstractmethod
    def descend(self, features: Offsets, slopes: Floats, sweeps: int, state: ClassState) -> None:
        """Improve some features' slopes in one class's model, and move its log odds with them."""

    @abstractmethod
    def n_slopes(self, feature: int) -> int: ...

    def rows_moved(self, feature: int) -> Codes | None:
        """Return the rows whose log odds a feature moves, or ``None`` for all."""
        return None

    def end_round(self) -> None:  # noqa: B027 - most features need nothing
        """Prepare for every feature to be tested again."""


class MatrixPredictors(Predictors):
    """A matrix's columns in CSC form, on a common scale."""

    def __init__(self, columns: FeatureMatrix, terms: DesignMatrix, weights: Floats) -> None:
        counts, self._weight = columns.task.measure.counts, weights.sum()
        self._indptr, self._rows, self._x = columns.by_column(terms, weights)
        self._shares = weights / self._weight
        self._covariates = len(terms.measurements), terms.strata if terms.n_strata > 1 else None
        moments = self._column_means()
        #: The share of the rows that hold each column.
        self.fill = fill = moments[0]
        is_sparse = bool(fill.sum() < _SPARSE * np.count_nonzero(fill))
        self.are_terms = is_sparse and counts is not Counted.VALUES
        self._is_common = fill > (_COMMON_FOR_TERMS if self.are_terms else _COMMON)
        self._ridge = _RIDGE_FOR_TERMS if self.are_terms else _RIDGE
        self._ridges = np.full(len(fill), self._ridge if self.are_terms else 0.0)
        if self._x is not None:
            self._rescale(self._x, moments[3], are_counts=counts is not Counted.VALUES)
        if self.are_terms:
            self._x = self._of_unit_rows(self._x)
        moments = moments if self._x is None else self._column_means()
        super().__init__(len(fill), len(self._rows), moments[1], moments[2])
        self.merit, self._matrix = self.score, (self._indptr, self._rows, self._x)
        self._scratch = np.empty(max(len(weights), len(fill)))
        #: The columns taken, in CSR form with room for all, since few of them are in any one row.
        self._by_row: tuple[Offsets, Offsets, Codes, Floats] | None = None
        if is_sparse:
            starts = offsets_of(self._row_sums(None).astype(np.int64))
            room = np.empty(self.n_entries, np.uint32), np.empty(self.n_entries)
            self._by_row = starts, starts.copy(), *room

    def _column_means(self) -> Floats:
        means = np.empty((4, len(self._indptr) - 1))
        column_means(self._indptr, self._rows, self._x, self._shares, means)
        return means

    def _row_sums(self, values: Floats | None) -> Floats:
        sums = np.zeros(len(self._shares))
        add_at(sums, None, self._rows, values)
        return sums

    def _rescale(self, x: Floats, sizes: Floats, are_counts: bool) -> None:
        """Damp counts. Give a column that is not a term the variance of a flag that is as full."""
        indptr, zeros, fill = self._indptr, np.zeros(len(sizes)), np.minimum(self.fill, 0.5)
        standardise(indptr, x, zeros, self.fill / np.where(sizes > 1e-300, sizes, np.inf))
        if are_counts:
            np.log1p(x, out=x)
        if self.are_terms:
            return
        _, means, squares, _ = self._column_means()
        if (is_full := np.diff(indptr) == len(self._shares)).any():
            standardise(indptr, x, means * is_full, zeros + 1)
            _, means, squares, _ = self._column_means()
        spreads = np.where(squares - means**2 > 1e-26, squares - means**2, np.inf)
        standardise(indptr, x, zeros, np.sqrt(fill * (1 - fill) / spreads))

    def _of_unit_rows(self, x: Floats | None) -> Floats:
        """Return the entries with every row at one length, and 1 as their mean."""
        squares = self._row_sums(None if x is None else x * x)
        scales = 1 / np.sqrt(np.maximum(squares, 1e-300))
        scales *= self.fill.sum() / (self._row_sums(x) * scales * self._shares).sum()
        x = np.ones(len(self._rows)) if x is None else x
        for part in steps(len(x), BLOCK):
            x[part] *= scales.take(self._rows[part])
        return x

    def take(self, feature: int) -> None:
        if self._by_row:
            run = slice(self._indptr[feature], self._indptr[feature + 1])
            x = None if self._x is None else self._x[run]
            append_column(self._rows[run], x, self.n_taken, *self._by_row[1:])
        super().take(feature)

    def _compare(self, feature: int, newly_taken: Offsets) -> None:
        known = *self._matrix, self._shares, self._moments, feature
        if self._by_row:
            taken = self._taken[: self.n_taken]
            compare_by_rows(*known, taken, *self._by_row, self._scratch, self._novelty)
        else:
            spread = self._scratch[: len(self._shares)]
            compare_by_columns(*known, newly_taken, spread, self._novelty)

    def test(self, features: Offsets, residuals: Residuals) -> Floats:
        return self.tester(features, residuals)()

    def tester(self, features: Offsets, residuals: Residuals) -> Callable[[], Floats]:
        (vectors, totals, parts), scratch = residuals, in_lanes(5, len(residuals.parts))
        state = vectors, totals, *self._covariates, self._novelty, self._ridges
        how = None if self.are_terms else parts, scratch, self.score
        score = bound(score_columns, *self._matrix, features, *state, *how)
        by_class = scratch[0, : len(parts)]
        return lambda: score() or by_class

    def descend(self, features: Offsets, slopes: Floats, sweeps: int, state: ClassState) -> None:
        which = self._is_common, features, slopes, self._ridge, sweeps
        descend_columns(*self._matrix, *which, *state)

    def n_slopes(self, feature: int) -> int:
        return 1

    def rows_moved(self, feature: int) -> Codes | None:
        rows = self._rows[self._indptr[feature] : self._indptr[feature + 1]]
        return None if self._is_common[feature] else rows

    def end_round(self) -> None:
        """The ridge penalty on frequent terms grows as features are selected."""
        if self.are_terms:
            self._ridges = self._ridge + (self.n_taken / _CROWDED) ** 2 * self._weight * self.fill


class TablePredictors(Predictors):
    """A table's features, each of which is tested and fitted with all its levels."""

    def __init__(self, columns: FeatureMatrix, terms: DesignMatrix, weights: Floats) -> None:
        task, self._terms, self._shares = columns.task, terms, weights / weights.sum()
        assert columns.levels is not None
        assert not isinstance(task.data.values, Compressed)
        self._starts, held = columns.levels.starts, task.data.values.T
        lengths = np.diff(self._starts)
        #: A row for each feature, with its levels numbered from 0.
        self._codes = np.empty(held.shape, np.uint8 if lengths.max() <= 256 else np.uint32)
        np.subtract(held, self._starts[:-1, None], out=self._codes, casting="unsafe")
        fill: Array = np.concatenate(
            [
                np.bincount(each, self._shares, n)
                for each, n in zip(self._codes, lengths, strict=True)
            ]
        )
        self._is_common, self._table = fill > _COMMON, np.empty(max(BLOCK, lengths.max()))
        super().__init__(len(lengths), held.size, fill, fill)

    def _compare(self, feature: int, newly_taken: Offsets) -> None:
        known = self._codes, self._starts, self._shares, self._moments
        compare_levels(*known, feature, newly_taken, self._table, self._novelty)

    def test(self, features: Offsets, residuals: Residuals) -> Floats:
        for part in steps(len(features), max(_PAIRS // len(residuals.parts), 1)):
            some = features[part]
            statistic, df = self._statistics(some, residuals)
            self.score[some] = score = (statistic * residuals.parts).sum(axis=1)
            self.merit[some] = -log10_pvalues(score, (df * residuals.parts).sum(axis=1), 1)
        return np.asarray(statistic[-1])

    def _statistics(self, features: Offsets, residuals: Residuals) -> tuple[Floats, Array]:
        """Return some features' statistics by class, and their degrees of freedom."""
        (vectors, totals, _), starts, terms = residuals, self._starts, self._terms
        lengths, n_classes = starts[features + 1] - starts[features], totals.shape[1]
        owners, firsts = np.repeat(np.arange(len(features)), lengths), offsets_of(lengths)[:-1]
        novelty = self._novelty[ranges_of(starts[features], lengths)]
        sums = in_lanes(len(owners), vectors.shape[1])
        sum_levels(self._codes, starts, features, vectors, sums)
        # From here, each pair of a class and a feature is tested as a feature of its own.
        sums = sums.T[: (2 + len(terms.measurements)) * n_classes].reshape(
            -1, n_classes, len(owners)
        )
        pairs = (np.arange(n_classes)[:, None] * len(features) + owners).ravel()
        squares, projections = sums[0].ravel(), sums[2:].reshape(-1, len(pairs))
        score = sums[1] - sums[0] * totals[0, :, None]
        if terms.n_strata == 1:
            table, score = (
                (sums[0] * totals[1, :, None] ** 0.5).reshape(1, -1),
                score * novelty**0.5,
            )
        else:
            from scipy.sparse import hstack

            levels = one_hot(self._codes[features].T + firsts, len(owners))
            scaled = vectors.T[:n_classes] * totals[1:][terms.strata].T ** 0.5
            table = hstack([terms.summing(each) @ levels for each in scaled], format="csr")
        flat = ModelSums.of(
            score.ravel(), squares, projections, column_products(table, table), table
        )
        statistic, df = flat.together(pairs, len(features) * n_classes, flat.variance > 0)
        if terms.n_strata > 1:
            # Iterating needs scores that sum to 0, so the levels' novelty is averaged instead.
            each = flat.statistic()
            whole, new = (np.bincount(pairs, each * w) for w in (1, np.tile(novelty, n_classes)))
            statistic *= new / np.where(whole > 0, whole, np.inf)
        return statistic.reshape(n_classes, -1).T, df.reshape(n_classes, -1).T

    def descend(self, features: Offsets, slopes: Floats, sweeps: int, state: ClassState) -> None:
        starts = self._starts
        firsts = offsets_of(starts[features + 1] - starts[features]).tolist()
        for _ in range(sweeps):
            for at, j in enumerate(features.tolist()):
                is_common = self._is_common[starts[j] : starts[j + 1]]
                ours, scratch = slopes[firsts[at] : firsts[at + 1]], np.empty((3, len(is_common)))
                descend_levels(self._codes[j], is_common, ours, _RIDGE, *state, scratch)

    def n_slopes(self, feature: int) -> int:
        return int(self._starts[feature + 1] - self._starts[feature])
