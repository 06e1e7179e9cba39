"""Forward selection, and its models of the classes."""

import heapq

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets
from chisift.data.matrices import Compressed
from chisift.errors import Message
from chisift.kernels.forward import constant_step, restate
from chisift.kernels.runtime.lanes import in_lanes
from chisift.kernels.runtime.resources import budget, run, shares, thread_count
from chisift.selection.predictors import (
    ClassState,
    MatrixPredictors,
    Predictors,
    Residuals,
    TablePredictors,
)
from chisift.stats.measures.conditional import NullModels
from chisift.stats.measures.features import FeatureMatrix
from chisift.stats.measures.logistic import Model
from chisift.stats.ranking import Ranking, best_first
from chisift.stats.task import Task

# The logistic models that `forward` adds features to.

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


# Choosing features one after another, each tested given those before it.

#: After so many terms, or other features, the rest follow by their last scores.
_MOST_TERMS, _MOST_FEATURES = 5000, 200
#: Up to so many entries × classes, a round adds half as many features again, which did as well
#: in cross-validation as a tenth. Past it, a round doubles them, and adds at least this many.
_SMALL_JOB, _SHORTEST = 2_000_000, 16
#: A term enters the model of each class whose statistic is at least this share of the best.
_ALSO_ENTERS = 0.1
#: A merit that is only rounding.
_NOTHING = 1e-12


def forward_ranking(task: Task) -> Ranking:
    """Take up to k features, and rank the rest by their last scores."""
    nulls, n_features = NullModels(task), task.table.n_features
    _check_memory(task, nulls)
    if not nulls.modelled:
        return Ranking(np.zeros(n_features), tested=np.zeros(n_features, np.bool_))
    search = _Search(task, nulls)
    predictors = search.predictors
    alone = predictors.score.copy()
    search.take(task.k)
    order, merit = search.order(task.n_ranked), predictors.merit if task.table.levels else None
    return Ranking(predictors.score, order=order, alone=alone, tested=alone > 0, merit=merit)


def _check_memory(task: Task, nulls: NullModels) -> None:
    """Refuse a job that will not fit, before any of it is done."""
    values, n_rows = task.data.values, len(nulls.weights)
    if isinstance(values, Compressed):
        needed = 36 * len(values.indices)
    else:
        needed = 4 * values.size if task.table.levels else 12 * int(np.count_nonzero(values))
    per_row = 8 * (len(nulls.terms.measurements) + 4) * len(nulls.modelled) + 160
    needed += per_row * n_rows + 120 * task.table.n_columns
    if needed > (limit := budget(task.memory_limit)):
        raise MemoryError(
            Message(
                "{combine:forward} needs about {needed:,.1f} MB, and {memory_limit} allows "
                "{limit:,.1f} MB. Raise that, or give it a sample of the rows.",
                needed=needed / 1e6,
                limit=limit / 1e6,
            )
        )


class _Search:
    """The features taken, and the last score of each.

    Every feature is tested between rounds. Within one, only the leader is tested again, until it
    keeps its lead.
    """

    def __init__(self, task: Task, nulls: NullModels) -> None:
        table, self._n_threads = task.table, task.method.n_threads
        # Against the ridge, weights that sum to 1 would be no evidence at all.
        weights = nulls.weights
        if (mean := weights[weights > 0].mean()) < 1:
            weights = weights / mean
        kind = TablePredictors if table.levels else MatrixPredictors
        self.predictors = predictors = kind(FeatureMatrix(task), nulls.terms, weights)
        self._models = ClassModels(predictors, nulls, weights, self._n_threads)
        eligible = task.eligible
        self._open = np.ones(table.n_features, np.bool_) if eligible is None else eligible.copy()
        self._candidates, self._most = self._open.copy(), _MOST_FEATURES
        if isinstance(predictors, MatrixPredictors) and predictors.are_terms:
            self._candidates &= predictors.fill * weights.sum() > 1.5  # in two rows
            self._most = _MOST_TERMS
        self._work = predictors.n_entries * len(nulls.modelled)
        self._taken: list[int] = []
        self._test_all(self._open)

    def take(self, k: int) -> None:
        """Take features until there are k, or none adds anything; k has no say in the order."""
        k = min(k, self._most)
        while (before := len(self._taken)) < k:
            is_small = self._work <= _SMALL_JOB
            length = max(1, before // 2) if is_small else max(_SHORTEST, before)
            self._round(1000 + 10 * length, min(before + length, k))
            if not self._open.any():
                return
            self.predictors.end_round()
            self._models.refit()
            if len(self._taken) in (before, k):
                self._test_all(self._open)
                return
            self._test_all(self._candidates)

    def _round(self, n_queued: int, k: int) -> None:
        predictors, residuals = self.predictors, self._models.residuals
        merits, merit_of = predictors.merit, predictors.merit.item
        hopeful, one = np.flatnonzero(self._candidates & (merits > 0)), np.zeros(1, np.int64)
        best = hopeful.take(best_first(merits.take(hopeful), n_queued))
        queue = list(zip((-merits[best]).tolist(), best.tolist(), strict=True))
        heapq.heappush(queue, end := (-_NOTHING, -1))
        test = predictors.tester(one, residuals)
        while queue[0] != end and len(self._taken) < k:
            one[0] = feature = heapq.heappop(queue)[1]
            by_class = test()
            if (entry := (-merit_of(feature), feature)) < queue[0] and predictors.compare(feature):
                by_class, entry = test(), (-merit_of(feature), feature)
            if entry < queue[0]:
                self._add(feature, by_class)
            else:
                heapq.heappush(queue, entry)

    def order(self, n: int | None) -> Array:
        """Return the features taken, and then the rest by their last scores: at least n in all."""
        merit = self.predictors.merit
        leaders = best_first(np.where(self._open, merit, 0), 100)
        leaders = leaders[self._open[leaders]]
        for feature in leaders.tolist():
            self.predictors.compare(feature)
        if len(leaders):
            self.predictors.test(leaders, self._models.residuals)
        rest = np.flatnonzero(self._open)
        rest = rest[best_first(merit[rest], n and max(n - len(self._taken), 1))]
        return np.concatenate([np.array(self._taken, np.int64), rest])

    def _add(self, feature: int, by_class: Floats) -> None:
        least = _ALSO_ENTERS * by_class.max() if self.predictors.are_terms else 0
        self._models.add(feature, (by_class >= least).nonzero()[0])
        self.predictors.take(feature)
        self._open[feature] = self._candidates[feature] = False
        self._taken.append(feature)

    def _test_all(self, which: Flags) -> None:
        features, residuals = np.flatnonzero(which), self._models.residuals
        threads = thread_count(self._n_threads, self._work // 4)
        # Features differ in their entries, so equal shares would be unequal work.
        parts = [
            features[part] for part in shares(len(features), 1 if threads == 1 else 4 * threads)
        ]
        run(lambda part: self.predictors.test(part, residuals).size, parts, threads)
