"""The logistic models that `forward` adds features to."""

import numpy as np

from chisift.arrays import Codes, Floats, Offsets
from chisift.kernels.forward import constant_step, restate
from chisift.measures.conditional import NullModels
from chisift.measures.features import in_lanes
from chisift.measures.logistic import Model
from chisift.runtime.resources import run, thread_count
from chisift.selection.predictors import ClassState, Predictors, Residuals

#: Sweeps of coordinate descent over all of a model's slopes, and over those of a new feature.
_SWEEPS, _FIRST_SWEEPS = 2, 4
#: After a Newton step this short, the constant or the covariates count as fitted.
_CLOSE_FOR_CONSTANT, _CLOSE_FOR_COVARIATES = 0.1, 1e-3
#: Rows whose vectors stay in the cache together.
_TILE = 256


class ClassModels:
    """A ridge-penalised logistic model of each class against the rest."""

    def __init__(
        self, predictors: Predictors, nulls: NullModels, weights: Floats, n_threads: int | None
    ) -> None:
        self._predictors, self._terms, self._n_threads = predictors, nulls.terms, n_threads
        self._is_sampled, n_classes = nulls.is_sampled, len(nulls.modelled)
        self._y = np.array([nulls.members(c) for c in nulls.modelled], np.uint8)
        self._log_odds = np.empty(self._y.shape)
        sizes = np.array([(weights * y).sum() for y in self._y])
        if self._terms.is_constant:
            self._log_odds[:] = np.log(sizes / (weights.sum() - sizes))[:, None]
        else:
            for c, fitted in enumerate(nulls.fits(nulls.modelled)):
                self._log_odds[c] = fitted.log_odds
        self._weights = self._balanced(weights, sizes) if predictors.are_terms else weights
        self._features = [np.empty(0, np.int64) for _ in range(n_classes)]
        self._slopes = [np.empty(0) for _ in range(n_classes)]
        self._every_row = np.arange(len(weights), dtype=np.uint32)
        self._sums = np.zeros((2, n_classes))
        is_pearson = n_classes > 1 and not nulls.multilabel
        self.residuals = Residuals(
            in_lanes(len(weights), (2 + len(self._terms.measurements)) * n_classes),
            np.zeros((1 + self._terms.n_strata, n_classes)),
            1 - sizes / weights.sum() * is_pearson,
        )
        self.refit()

    def _balanced(self, weights: Floats, sizes: Floats) -> Floats:
        """Weigh a row by its classes' sizes to the power -½, so that small classes get terms."""
        n_labels = self._y.sum(axis=0)
        summed = sum(y * size**-0.5 for y, size in zip(self._y, sizes, strict=True))
        others = (weights * (n_labels == 0)).sum() or weights.sum()
        balanced = weights * np.where(n_labels > 0, summed / np.maximum(n_labels, 1), others**-0.5)
        return np.asarray(balanced * (weights.sum() / balanced.sum()))

    def refit(self) -> None:
        """Improve every slope, the constant and the covariates."""

        def improve(c: int) -> None:
            self._predictors.descend(self._features[c], self._slopes[c], _SWEEPS, self._state(c))
            self._settle(c)

        work = self._y.size * (1 + self._predictors.n_taken // len(self._y))
        run(improve, range(len(self._y)), thread_count(self._n_threads, work))
        self._restate(self._every_row, np.arange(len(self._y)))

    def add(self, feature: int, classes: Offsets) -> None:
        """Put a feature in some classes' models."""
        features, rows = np.array([feature]), self._predictors.rows_moved(feature)
        rows = self._every_row if rows is None else rows

        def enter(c: int) -> None:
            slopes = np.zeros(self._predictors.n_slopes(feature))
            self._predictors.descend(features, slopes, _FIRST_SWEEPS, self._state(c))
            self._features[c] = np.concatenate([self._features[c], features])
            self._slopes[c] = np.concatenate([self._slopes[c], slopes])
            if not self._terms.is_constant:
                self._settle(c)

        work = len(rows) * len(classes) * _FIRST_SWEEPS
        run(enter, classes.tolist(), thread_count(self._n_threads, work))
        self._restate(rows, classes)

    def _state(self, c: int) -> ClassState:
        return self._y[c], self._weights, self._log_odds[c], np.empty(len(self._weights))

    def _settle(self, c: int) -> None:
        """Refit the constant and the covariates."""
        terms, log_odds = self._terms, self._log_odds[c]
        while terms.is_constant and abs(step := constant_step(*self._state(c))) <= 1:
            log_odds += step  # a short step needs no search, and so none of a `Model`'s arrays
            if abs(step) < _CLOSE_FOR_CONSTANT:
                return
        close = _CLOSE_FOR_CONSTANT if terms.is_constant else _CLOSE_FOR_COVARIATES
        y = self._y[c].astype(np.float64)
        model = Model.fit(terms, y, self._weights, self._is_sampled, log_odds, close)
        log_odds[:], model = model.log_odds, model.settled()
        if terms.is_constant:
            return
        vectors, totals = model.vectors, terms.totals(model.variances)
        places = self.residuals.vectors[:, c :: len(self._y)][:, : 2 + len(terms.measurements)]
        places[:, : len(vectors)], places[:, len(vectors) :] = vectors.T, 0
        self.residuals.totals[1:, c] = 1 / np.where(totals > 0, totals, np.inf)

    def _restate(self, rows: Codes, classes: Offsets) -> None:
        if self._terms.is_constant:  # or else `_settle` has done it
            state, (vectors, totals, _) = (self._y, self._weights, self._log_odds), self.residuals
            restate(rows, classes, *state, np.empty(_TILE), vectors, self._sums, totals)
