"""The features as terms of a logistic model, and the models that `forward` adds them to."""

import numpy as np

from chisift.arrays import Array, Floats, Offsets
from chisift.errors import Message
from chisift.inputs.matrices import Compressed
from chisift.kernels.forward import append_column, column_sums, descend, restate, row_sums
from chisift.runtime.resources import budget
from chisift.scoring.conditional import Columns, Labels
from chisift.scoring.evidence import Evidence
from chisift.scoring.logistic import ROUNDING, Model, Sums
from chisift.scoring.registry import Counted

#: The penalty on a slope's square, for a column of values near 1.
_RIDGE = 8.0
#: Rows that hold less than this share of the features are treated as documents.
_SPARSE = 0.1
#: A column in more than this share of the rows is far from independent of the constant.
_COMMON = 0.2501
_SWEEPS = 2


def check_memory(evidence: Evidence, labels: Labels) -> None:
    """Refuse a job that will not fit, before any of it is done."""
    values, n_rows = evidence.rows.values, len(labels.weights)
    n_entries = len(values.indices) if isinstance(values, Compressed) else np.count_nonzero(values)
    per_class = 8 * n_rows * (len(labels.terms) + 3)
    needed = 48 * n_entries + per_class * len(labels.modelled) + 80 * evidence.table.n_columns
    if needed > (limit := budget(evidence.memory_limit)):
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

    def __init__(self, evidence: Evidence, weights: Floats) -> None:
        columns, counts = Columns(evidence), evidence.measure.counts
        by_row = columns.by_row
        matrix, lengths = by_row.tocsc(), np.diff(by_row.indptr)
        self._starts = by_row.indptr[:-1].astype(np.int64)
        self._ends, self._values = self._starts.copy(), by_row.data
        self._numbers = np.empty(matrix.nnz, np.uint32)
        self.indptr, self.rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        self.x, self._shares = matrix.data, weights / weights.sum()
        #: The share of the rows that hold each column.
        self.fill = self._mean(np.ones(matrix.nnz) if not columns.are_flags else self.x)
        self.is_common = self.fill > _COMMON
        occurring = self.fill[self.fill > 0]
        self.are_terms = counts not in (Counted.LEVELS, Counted.VALUES) and bool(
            occurring.sum() < _SPARSE * len(occurring)
        )
        self.ridge = _RIDGE
        if not columns.are_flags:
            self._rescale(counts is Counted.VALUES)
        if self.are_terms:
            squares = (
                lengths if columns.are_flags else np.bincount(self.rows, self.x**2, len(lengths))
            )
            self.x *= (1 / np.sqrt(np.maximum(squares, 1e-300)))[self.rows]
            self.x *= self.fill.sum() / self._mean(self.x).sum()
        self._means = self._mean(self.x)
        squares = self._mean(self.x**2)
        spreads = squares - self._means**2
        self._scales = np.where(spreads > ROUNDING * squares, spreads, np.inf) ** -0.5
        #: The share of each column's variance that the most alike of those taken leaves.
        self.novelty, self._taken = np.ones(len(spreads)), np.empty(0, np.int64)

    def _mean(self, values: Floats) -> Floats:
        n_columns = len(self.indptr) - 1
        sums, shares = np.zeros((n_columns, 1)), self._shares[:, None].copy()
        nothing = np.zeros((n_columns, 0))
        column_sums(self.indptr, self.rows, values, np.arange(n_columns), shares, sums, nothing)
        return sums[:, 0]

    def _rescale(self, are_measurements: bool) -> None:
        """Damp counts, and give a column that is not a term the spread of a flag that is as full."""
        lengths, fill = np.diff(self.indptr), np.maximum(self.fill, 1e-300)
        typical = self._mean(np.abs(self.x)) / fill
        self.x /= np.repeat(np.where(typical > 0, typical, 1), lengths)
        if not are_measurements:
            self.x = np.log1p(self.x)
        if not self.are_terms:
            is_full = lengths == len(self._shares)
            self.x -= np.repeat(self._mean(self.x) * is_full, lengths)
            spreads = self._mean(self.x**2) - self._mean(self.x) ** 2
            wanted = np.minimum(fill, 0.5) * (1 - np.minimum(fill, 0.5))
            self.x *= np.repeat(
                np.sqrt(wanted / np.where(spreads > 1e-26, spreads, np.inf)), lengths
            )

    def entries(self, column: int) -> tuple[Array, Floats]:
        """Return the rows that hold a column, and its values there."""
        run = slice(self.indptr[column], self.indptr[column + 1])
        return self.rows[run], self.x[run]

    def take(self, columns: Offsets) -> None:
        """Count some columns among those taken."""
        for number, column in enumerate(columns.tolist(), len(self._taken)):
            append_column(*self.entries(column), number, self._ends, self._numbers, self._values)
        self._taken = np.append(self._taken, columns)

    def compare(self, columns: Offsets) -> None:
        """Bring the ``novelty`` of some columns up to date."""
        taken = self._starts, self._ends, self._numbers, self._values
        for column in columns.tolist():
            rows, x = self.entries(column)
            covariances = self._means[self._taken] * -self._means[column]
            row_sums(rows, x * self._shares[rows], *taken, covariances)
            nearest = np.abs(covariances * self._scales[self._taken]).max(initial=0)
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
        self._weights = weights
        if predictors.are_terms:
            self._weights = weights * self._balance(sizes, weights.sum())
            self._weights *= weights.sum() / self._weights.sum()
        n_classes = len(sizes)
        self._columns = [np.empty(0, np.int64) for _ in range(n_classes)]
        self._slopes = [np.empty(0) for _ in range(n_classes)]
        # For each row and class: W, the residual, and W times the covariates' part of the basis.
        self._vectors = np.zeros((len(weights), len(self._terms) + 1, n_classes))
        self._totals = np.zeros((2, n_classes))
        self._every_row = np.arange(len(weights), dtype=np.uint32)
        self.refit()

    def _balance(self, sizes: Floats, total: float) -> Floats:
        """Weigh a row by its classes' sizes to the power -½, so that small classes get terms too."""
        n_labels = sum(self._y, np.zeros(len(self._weights)))
        summed = sum(y * size**-0.5 for y, size in zip(self._y, sizes, strict=True))
        others = (self._weights * (n_labels == 0)).sum() or total
        balance: Floats = np.where(n_labels > 0, summed / np.maximum(n_labels, 1), others**-0.5)
        return balance

    def refit(self) -> None:
        """Improve every slope, and the constant."""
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
            if len(self._terms) > 1:
                self._settle(c)
            else:
                self._restate(c, rows)

    def _descend(self, c: int, columns: Offsets, slopes: Floats, sweeps: int) -> None:
        known = self._y[c], self._weights, self._log_odds[c]
        descend(
            *self._matrix,
            self._predictors.is_common,
            columns,
            slopes,
            self._predictors.ridge,
            sweeps,
            *known,
        )

    def _restate(self, c: int, rows: Array) -> None:
        restate(rows, self._y[c], self._weights, self._log_odds[c], c, self._vectors, self._totals)

    def _settle(self, c: int) -> None:
        """Refit the constant and the covariates."""
        close_enough = 0.1 if len(self._terms) == 1 else 1e-3
        model = Model.fit(self._terms, self._y[c], self._weights, self._log_odds[c], close_enough)
        self._log_odds[c] = model.log_odds
        self._restate(c, self._every_row)
        if len(self._terms) > 1:
            self._vectors[:, 2:, c] = 0
            self._vectors[:, 2 : len(model.basis) + 1, c] = model.vectors[2:].T

    def sums(self, columns: Offsets) -> Sums:
        """Return the sums of some columns, by column and class.

        V allows for the constant and the covariates. For the columns taken, which would cost the
        cube of their number, the statistic is cut by the column's ``novelty``.
        """
        n_rows, n_vectors, n_classes = self._vectors.shape
        sums = np.zeros((len(columns), n_vectors * n_classes))
        squares = np.zeros((len(columns), n_classes))
        column_sums(*self._matrix, columns, self._vectors.reshape(n_rows, -1), sums, squares)
        by_vector = sums.reshape(len(columns), n_vectors, n_classes).transpose(1, 0, 2)
        mass = np.maximum(self._totals[0], ROUNDING)
        excess = by_vector[1] - by_vector[0] * (self._totals[1] / mass)
        excess *= np.sqrt(self._predictors.novelty[columns, None])
        by_vector[1] = by_vector[0] / np.sqrt(mass)
        return Sums(excess, squares, by_vector[1:])
