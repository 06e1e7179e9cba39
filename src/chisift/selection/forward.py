"""Choosing features one after another, each tested given those before it."""

import heapq

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.errors import Message
from chisift.inputs.matrices import Compressed
from chisift.measures.conditional import NullModels
from chisift.measures.features import FeatureMatrix
from chisift.runtime.resources import budget, run, shares, thread_count
from chisift.scoring.ranking import Ranking, best_first
from chisift.scoring.registry import TWO_BY_TWO, Counted, combiner
from chisift.scoring.task import Task
from chisift.selection.models import ClassModels
from chisift.selection.predictors import MatrixPredictors, TablePredictors

#: After so many terms, or other features, the rest follow by their last scores.
_MOST_TERMS, _MOST_FEATURES = 5000, 200
#: Up to so many entries × classes, a round adds a tenth more features. Past it, a round
#: doubles them, and adds at least this many.
_SMALL_JOB, _SHORTEST = 2_000_000, 16
#: A term enters the model of each class whose statistic is at least this share of the best.
_ALSO_ENTERS = 0.1
#: A merit that is only rounding.
_NOTHING = 1e-12


@combiner(
    "forward",
    reads=(*TWO_BY_TWO, Counted.LEVELS, Counted.VALUES),
    needs_rows=True,
    gives_order=True,
    takes_given=True,
)
def forward(task: Task) -> Ranking:
    """Each feature is tested given those already chosen."""
    nulls, n_features = NullModels(task), task.table.n_features
    _check_memory(task, nulls)
    if not nulls.modelled:
        return Ranking(np.zeros(n_features), tested=np.zeros(n_features, np.bool_))
    search = _Search(task, nulls)
    predictors = search.predictors
    alone = predictors.score.copy()
    search.take(task.k)
    order, merit = search.order(), predictors.merit if task.table.levels else None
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
            length = max(1, before // 10) if is_small else max(_SHORTEST, before)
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
        merits, merit_of = np.where(self._candidates, predictors.merit, 0), predictors.merit.item
        best, one = best_first(merits, n_queued), np.zeros(1, np.int64)
        queue = list(zip((-merits[best]).tolist(), best.tolist(), strict=True))
        heapq.heappush(queue, end := (-_NOTHING, -1))
        while queue[0] != end and len(self._taken) < k:
            one[0] = feature = heapq.heappop(queue)[1]
            by_class = predictors.test(one, residuals)
            if (-merit_of(feature), feature) < queue[0] and predictors.compare(feature):
                by_class = predictors.test(one, residuals)
            if (entry := (-merit_of(feature), feature)) < queue[0]:
                self._add(feature, by_class)
            else:
                heapq.heappush(queue, entry)

    def order(self) -> Array:
        """Return the features taken, and then the rest by their last scores."""
        merit = self.predictors.merit
        leaders = best_first(np.where(self._open, merit, 0), 100)
        leaders = leaders[self._open[leaders]]
        for feature in leaders.tolist():
            self.predictors.compare(feature)
        if len(leaders):
            self.predictors.test(leaders, self._models.residuals)
        rest = np.flatnonzero(self._open)
        return np.concatenate([np.array(self._taken, np.int64), rest[best_first(merit[rest])]])

    def _add(self, feature: int, by_class: Floats) -> None:
        least = _ALSO_ENTERS * by_class.max() if self.predictors.are_terms else 0
        self._models.add(feature, (by_class >= least).nonzero()[0])
        self.predictors.take(feature)
        self._open[feature] = self._candidates[feature] = False
        self._taken.append(feature)

    def _test_all(self, which: Flags) -> None:
        features, residuals = np.flatnonzero(which), self._models.residuals
        threads = thread_count(self._n_threads, self._work // 4)
        # The first terms of a text are its commonest, so equal shares would be unequal work.
        parts = [
            features[part] for part in shares(len(features), 1 if threads == 1 else 16 * threads)
        ]
        run(lambda part: self.predictors.test(part, residuals).size, parts, threads)
