"""The features as terms of a logistic model, and the models that `forward` adds them to."""

import numpy as np

from chisift.arrays import Array, Floats, Offsets
from chisift.errors import Message
from chisift.inputs.matrices import Compressed
from chisift.kernels.conditional import ROUNDING
from chisift.kernels.forward import (
    append_column,
    column_means,
    descend,
    restate,
    row_sums,
    score_columns,
)
from chisift.measures.conditional import Columns, Labels
from chisift.measures.logistic import Model, Sums, in_lanes
from chisift.runtime.resources import budget
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task

#: The penalty on a slope's square, for a column of values near 1. For a term it adds to V too.
_RIDGE, _RIDGE_FOR_TERMS = 0.3, 8.0
#: Once this many terms are taken, each row that holds another adds 1 to its V; before, the square
#: of the share. A frequent term that says little thins out all the others in a document.
_CROWDED = 700
#: Rows that hold less than this share of the features are treated as documents.
_SPARSE = 0.1
#: A column in more than this share of the rows is fitted about its mean, which is slower but surer.
_COMMON, _COMMON_FOR_TERMS = 1 / 7, 0.51
_SWEEPS = 2


def check_memory(task: Task, labels: Labels) -> None:
    """Refuse a job that will not fit, before any of it is done."""
    values, n_rows = task.data.values, len(labels.weights)
    n_entries = len(values.indices) if isinstance(values, Compressed) else np.count_nonzero(values)
    per_class = 8 * n_rows * (labels.terms.n_terms + 3)
    needed = 48 * n_entries + per_class * len(labels.modelled) + 80 * task.table.n_columns
    if needed > (limit := budget(task.memory_limit)):
        raise MemoryError(
            Message(
                "{combine:forward} needs about {needed:,.1f} MB, and {memory_limit} allows "
                "{limit:,.1f} MB. Raise that, or give it a sample of the rows.",
                needed=needed / 1e6,
                limit=limit / 1e6,
            )
        )


class Predictors:
    """The table's columns in CSC form, on a common scale, and their likeness to those taken."""

    def __init__(self, task: Task, weights: Floats) -> None:
        columns, counts = Columns(task), task.measure.counts
        by_row = columns.by_row
        matrix, lengths = by_row.tocsc(), np.diff(by_row.indptr)
        self._starts = by_row.indptr[:-1].astype(np.int64)
        self._ends, self._values = self._starts.copy(), by_row.data
        self._numbers = np.empty(matrix.nnz, np.uint32)
        self.indptr, self.rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        self.x, self._shares = matrix.data, weights / weights.sum()
        #: The share of the rows that hold each column.
        self.fill = fill = self._moments()[0]
        is_sparse = bool(fill.sum() < _SPARSE * np.count_nonzero(fill))
        #: Whether the rows are like documents, and the columns like their terms.
        self.are_terms = is_sparse and counts not in (Counted.LEVELS, Counted.VALUES)
        self.is_common = fill > (_COMMON_FOR_TERMS if self.are_terms else _COMMON)
        if not columns.are_flags:
            self._rescale(are_counts=counts is not Counted.VALUES)
        if self.are_terms:
            squares = lengths if columns.are_flags else np.bincount(self.rows, self.x**2)
            self.x *= (1 / np.sqrt(np.maximum(squares, 1e-300))).take(self.rows)
            self.x *= fill.sum() / self._moments()[1].sum()
        _, self._means, squares = self._moments()
        spreads = squares - self._means**2
        self._scales = np.where(spreads > ROUNDING * squares, spreads, np.inf) ** -0.5
        #: The share of each column's variance that the most alike of those taken leaves.
        self.novelty = np.ones(len(spreads))
        self._taken = np.empty((2, 0))  # their means and scales

    def _moments(self, x: Floats | None = None) -> Floats:
        means = np.empty((3, len(self.indptr) - 1))
        column_means(self.indptr, self.rows, self.x if x is None else x, self._shares, means)
        return means

    def _rescale(self, are_counts: bool) -> None:
        """Damp counts. Give a column that is not a term the variance of a flag that is as full."""
        lengths, fill = np.diff(self.indptr), np.minimum(self.fill, 0.5)
        sizes = self._moments(np.abs(self.x))[1]
        self.x *= np.repeat(self.fill / np.where(sizes > 1e-300, sizes, np.inf), lengths)
        if are_counts:
            np.log1p(self.x, out=self.x)
        if not self.are_terms:
            self.x -= np.repeat(self._moments()[1] * (lengths == len(self._shares)), lengths)
            _, means, squares = self._moments()
            spreads = np.where(squares - means**2 > 1e-26, squares - means**2, np.inf)
            self.x *= np.repeat(np.sqrt(fill * (1 - fill) / spreads), lengths)

    def entries(self, column: int) -> tuple[Array, Floats]:
        """Return the rows that hold a column, and its values there."""
        run = slice(self.indptr[column], self.indptr[column + 1])
        return self.rows[run], self.x[run]

    def take(self, columns: Offsets) -> None:
        """Count some columns among those taken."""
        for number, column in enumerate(columns.tolist(), self.n_taken):
            append_column(*self.entries(column), number, self._ends, self._numbers, self._values)
        self._taken = np.hstack([self._taken, [self._means[columns], self._scales[columns]]])

    @property
    def n_taken(self) -> int:
        return int(self._taken.shape[1])

    def compare(self, columns: Offsets) -> None:
        """Bring the ``novelty`` of some columns up to date."""
        means, scales = self._taken
        taken = self._starts, self._ends, self._numbers, self._values
        for column in columns.tolist():
            rows, x = self.entries(column)
            covariances = means * -self._means[column]
            row_sums(rows, x * self._shares[rows], *taken, covariances)
            nearest = np.abs(covariances * scales).max(initial=0)
            left = 1 - (nearest * self._scales[column]) ** 2
            self.novelty[column] = left if left > ROUNDING else 0.0


class Models:
    """A ridge-penalised logistic model of each class against the rest."""

    def __init__(self, predictors: Predictors, labels: Labels, weights: Floats) -> None:
        self._predictors, self._terms = predictors, labels.terms
        self._matrix = predictors.indptr, predictors.rows, predictors.x
        fitted = [(model.y, model.log_odds) for model in labels.models(labels.modelled)]
        self._y, self._log_odds = ([each[i] for each in fitted] for i in (0, 1))
        sizes = np.array([(weights * y).sum() for y in self._y])
        #: Each class's share of the rows.
        self.shares = sizes / weights.sum()
        self._ridges = np.zeros(len(predictors.fill))
        self._weights, self._ridge = weights, _RIDGE_FOR_TERMS if predictors.are_terms else _RIDGE
        if predictors.are_terms:
            self._weights = weights * self._balance(sizes, weights.sum())
            self._weights *= weights.sum() / self._weights.sum()
        n_classes = len(sizes)
        self._columns = [np.empty(0, np.int64) for _ in range(n_classes)]
        self._slopes = [np.empty(0) for _ in range(n_classes)]
        self._width = (self._terms.n_terms + 1) * n_classes
        self._vectors = in_lanes(len(weights), self._width)  # as `score_columns` reads them
        self._room = self._vectors.shape[1] + in_lanes(0, n_classes).shape[1]
        self._totals = np.zeros((2, n_classes))
        self._every_row = np.arange(len(weights), dtype=np.uint32)
        self.refit()

    def _balance(self, sizes: Floats, total: float) -> Floats:
        """Weigh a row by its classes' sizes to the power -½, so that small classes get terms."""
        n_labels = sum(self._y, np.zeros(len(self._weights)))
        summed = sum(y * size**-0.5 for y, size in zip(self._y, sizes, strict=True))
        others = (self._weights * (n_labels == 0)).sum() or total
        balance: Floats = np.where(n_labels > 0, summed / np.maximum(n_labels, 1), others**-0.5)
        return balance

    def refit(self) -> None:
        """Improve every slope and the constant, and raise the price of frequent terms."""
        if (predictors := self._predictors).are_terms:
            price = (predictors.n_taken / _CROWDED) ** 2 * self._weights.sum()
            self._ridges = self._ridge + price * predictors.fill
        for c, (columns, slopes) in enumerate(zip(self._columns, self._slopes, strict=True)):
            self._descend(c, columns, slopes, _SWEEPS)
            self._settle(c)

    def add(self, columns: Offsets, classes: Array) -> None:
        """Put a feature's columns in some classes' models."""
        rows = self._predictors.entries(columns[0])[0]
        if len(columns) > 1 or self._predictors.is_common[columns[0]]:
            rows = self._every_row
        for c in classes.tolist():
            slopes = np.zeros(len(columns))
            self._descend(c, columns, slopes, 2 * _SWEEPS)
            self._columns[c] = np.concatenate([self._columns[c], columns])
            self._slopes[c] = np.concatenate([self._slopes[c], slopes])
            if self._terms.n_terms > 1:
                self._settle(c)
            else:
                self._restate(c, rows)

    def _descend(self, c: int, columns: Offsets, slopes: Floats, sweeps: int) -> None:
        which = self._predictors.is_common, columns, slopes, self._ridge, sweeps
        descend(*self._matrix, *which, self._y[c], self._weights, self._log_odds[c])

    def _restate(self, c: int, rows: Array) -> None:
        restate(rows, self._y[c], self._weights, self._log_odds[c], c, self._vectors, self._totals)

    def _settle(self, c: int) -> None:
        """Refit the constant and the covariates."""
        close_enough = 0.1 if self._terms.n_terms == 1 else 1e-3
        model = Model.fit(self._terms, self._y[c], self._weights, self._log_odds[c], close_enough)
        self._log_odds[c] = model.log_odds
        self._restate(c, self._every_row)
        if self._terms.n_terms > 1:
            projections = self._vectors[:, c : self._width : len(self._y)][:, 2:]
            projections[:, len(model.basis) - 1 :] = 0
            projections[:, : len(model.basis) - 1] = model.vectors[2:].T

    def test(self, columns: Offsets) -> tuple[Floats, Floats]:
        """Return the signed statistics of some columns by class, and the sums behind them.

        V allows for the constant and the covariates. For the columns taken, which would cost the
        cube of their number, the statistic is cut by the column's ``novelty``.
        """
        n_columns = len(columns)
        sums, statistic = np.zeros((n_columns, self._room)), np.empty((n_columns, len(self._y)))
        state = self._vectors, self._totals, self._predictors.novelty, self._ridges
        score_columns(*self._matrix, columns, *state, sums, statistic)
        return statistic, sums

    def test_levels(self, columns: Offsets, feature_indices: Array) -> tuple[Floats, Array]:
        """Return the statistics of whole features by class, and their degrees of freedom."""
        n_classes, sums = len(self._y), self.test(columns)[1]
        by_vector = np.hsplit(sums[:, : self._width], self._width // n_classes)
        constant, excess, *others = (each.ravel() for each in by_vector)
        squares = sums[:, self._vectors.shape[1] :][:, :n_classes].ravel()
        flat = Sums(excess, squares, np.stack([constant, *others]))
        pairs = (feature_indices[:, None] * n_classes + np.arange(n_classes)).ravel()
        statistic, df = flat.together(
            pairs, (feature_indices[-1] + 1) * n_classes, flat.variance > 0
        )
        return statistic.reshape(-1, n_classes), df.reshape(-1, n_classes)
