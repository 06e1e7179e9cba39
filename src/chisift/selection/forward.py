"""Choosing features one after another, each tested given those before it."""

import heapq

import numpy as np

from chisift.arrays import Array, Floats, offsets_of
from chisift.measures.conditional import Labels
from chisift.runtime.resources import run, steps, thread_count
from chisift.scoring.ranking import Ranking, best_first
from chisift.scoring.registry import TWO_BY_TWO, Counted, combiner
from chisift.scoring.task import Task
from chisift.selection.predictors import Models, Predictors, check_memory
from chisift.significance.chi_squared import log10_pvalues

#: After so many terms, or other features, the rest follow by their last scores.
_MOST_TERMS, _MOST_FEATURES = 5000, 200
#: Up to so many entries × classes, a round adds a tenth more features. Past it, a round
#: doubles them, and adds at least this many.
_SMALL_JOB, _SHORTEST = 2_000_000, 16
#: A term enters the model of each class whose statistic is at least this share of the best.
_ALSO_ENTERS = 0.1
#: A merit that is only rounding.
_NOTHING = 1e-12
#: Pairs of a feature and a class that are tested at a time.
_BLOCK = 1 << 15


@combiner(
    "forward",
    reads=(*TWO_BY_TWO, Counted.LEVELS, Counted.VALUES),
    needs_rows=True,
    gives_order=True,
    takes_given=True,
)
def forward(task: Task) -> Ranking:
    """Each feature is tested given those already chosen."""
    labels, n_features = Labels(task), task.table.n_features
    check_memory(task, labels)
    if not labels.modelled:
        return Ranking(np.zeros(n_features), tested=np.zeros(n_features, np.bool_))
    search = _Search(task, labels)
    alone = search.score.copy()
    search.take(task.k)
    order, taken_by = search.order(), search.merit if task.table.levels else None
    return Ranking(search.score, None, order, alone, alone > 0, taken_by)


class _Search:
    """The features taken, and the last score of each.

    Every feature is tested between rounds. Within one, only the leader is tested again, until it
    keeps its lead.
    """

    def __init__(self, task: Task, labels: Labels) -> None:
        table, self._n_threads = task.table, task.method.n_threads
        # Against the ridge, weights that sum to 1 would be no evidence at all.
        weights = labels.weights / min(labels.weights[labels.weights > 0].mean(), 1)
        self._predictors = predictors = Predictors(task, weights)
        self._models = Models(predictors, labels, weights)
        shares = self._models.shares
        #: With these, the classes' statistics add up to Pearson's.
        self._parts = np.ones(len(shares)) if table.multilabel or len(shares) == 1 else 1 - shares
        #: For a table, where each feature's levels begin among the columns.
        self._starts: Array | None = None
        if table.levels:
            self._starts = offsets_of(
                np.bincount(table.levels.feature_indices, None, table.n_features)
            )
        eligible = task.eligible
        self._open = np.ones(table.n_features, np.bool_) if eligible is None else eligible.copy()
        self._candidates, self._most = self._open.copy(), _MOST_FEATURES
        if predictors.are_terms:
            self._candidates &= predictors.fill * weights.sum() > 1.5  # in two rows
            self._most = _MOST_TERMS
        self._work = len(predictors.x) * len(shares)
        self._taken: list[int] = []
        self.score, self.merit = np.zeros((2, table.n_features))
        self._test_all(self._open)

    def take(self, k: int) -> None:
        """Take features until there are k, or none adds anything; k has no say in the order."""
        k = min(k, self._most)
        while (before := len(self._taken)) < k:
            is_small = self._work <= _SMALL_JOB
            length = max(1, before // 10) if is_small else max(_SHORTEST, before)
            self._round(1000 + 10 * length, min(before + length, k))
            self._models.refit()
            if len(self._taken) in (before, k):
                self._test_all(self._open)
                return
            self._test_all(self._candidates)

    def _round(self, n_queued: int, k: int) -> None:
        merits = np.where(self._candidates, self.merit, 0)
        best = best_first(merits, n_queued)
        queue = list(zip((-merits[best]).tolist(), best.tolist(), strict=True))
        while queue and -queue[0][0] > _NOTHING and len(self._taken) < k:
            feature = heapq.heappop(queue)[1]
            lead, one = min([*queue[:1], (-_NOTHING, 0)]), np.array([feature])
            by_class = self._test(one)
            if (-self.merit[feature], feature) < lead:
                self._predictors.compare(self._columns(one))
                by_class = self._test(one)
            if (entry := (-float(self.merit[feature]), feature)) < lead:
                self._add(feature, by_class[0])
            else:
                heapq.heappush(queue, entry)

    def order(self) -> Array:
        """Return the features taken, and then the rest by their last scores."""
        leaders = best_first(np.where(self._open, self.merit, 0), 100)
        leaders = leaders[self._open[leaders]]
        if len(leaders):
            self._predictors.compare(self._columns(leaders))
            self._test(leaders)
        rest = np.flatnonzero(self._open)
        return np.concatenate([np.array(self._taken, np.int64), rest[best_first(self.merit[rest])]])

    def _add(self, feature: int, by_class: Floats) -> None:
        columns = self._columns(np.array([feature]))
        least = _ALSO_ENTERS * by_class.max() if self._predictors.are_terms else 0
        self._models.add(columns, np.flatnonzero(by_class >= least))
        self._predictors.take(columns)
        self._open[feature] = self._candidates[feature] = False
        self._taken.append(feature)

    def _columns(self, features: Array) -> Array:
        if (starts := self._starts) is None:
            return features
        return np.concatenate([np.arange(starts[j], starts[j + 1]) for j in features.tolist()])

    def _test_all(self, which: Array) -> None:
        features = np.flatnonzero(which)
        blocks = steps(len(features), max(_BLOCK // len(self._parts), 1))
        threads = thread_count(self._n_threads, self._work)
        run(lambda block: self._test(features[block]).size, blocks, threads)

    def _test(self, features: Array) -> Floats:
        """Score some features afresh, and return their statistics by class."""
        df = None
        if self._starts is not None:
            lengths = self._starts[features + 1] - self._starts[features]
            feature_indices = np.repeat(np.arange(len(features)), lengths)
            by_class, df = self._models.test_levels(self._columns(features), feature_indices)
        elif self._predictors.are_terms and len(self._parts) > 1:
            by_class = np.maximum(self._models.test(features)[0], 0)
        else:
            by_class = np.abs(self._models.test(features)[0])
        if self._predictors.are_terms:  # between the best class's statistic and the sum of all
            score = np.sqrt(np.add.reduce(by_class * by_class, axis=1))
        else:
            score = np.add.reduce(by_class * self._parts, axis=1)
        self.score[features] = self.merit[features] = score
        if df is not None:
            self.merit[features] = -log10_pvalues(score, (df * self._parts).sum(axis=1), 1)
        return by_class
