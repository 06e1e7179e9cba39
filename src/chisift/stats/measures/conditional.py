"""Each feature against each class, given covariates, by the score test of a logistic model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats, Offsets
from chisift.data.classes import design
from chisift.errors import Message, UsageError, warn
from chisift.kernels.runtime.resources import budget, run, thread_count
from chisift.kernels.saddlepoint import CLOSE_ENOUGH, saddlepoint_tails
from chisift.stats.measures.features import BLOCK, FeatureMatrix
from chisift.stats.measures.logistic import Model, ModelSums
from chisift.stats.measures.one_class import ODDS_RATIO, RATIO
from chisift.stats.registry import Counted
from chisift.stats.significance.intervals import difference, log2_ratio
from chisift.stats.significance.levels import in_either_way
from chisift.stats.significance.tails import log10_pvalues
from chisift.stats.task import Task

#: Below this statistic p is over 0.05, and the chi-squared approximation is left as it is.
_NOTABLE = 3.84
#: The most that a fit may leave for its own terms to explain, for rows of weight 1.
_FINISHED = 1e-6
#: The least V at which a level is tested together with the others of its column.
_COMMON = 10
FIXES_THE_CLASS = Message(
    "{given} alone tells the classes apart, so no feature can add to it. If it names a speaker, "
    "a patient or another source of several rows, pass it as {groups}; otherwise leave it out."
)


def class_tests(
    task: Task, classes: Sequence[int], against: int | None = None
) -> Iterator["ClassTest"]:
    """Test the table's columns for each of some classes, against the rest or one other class."""
    is_of_tokens = task.measure.counts is Counted.TOKENS
    columns = FeatureMatrix.of_shares(task) if is_of_tokens else FeatureMatrix(task)
    models = NullModels(task, columns.lengths).models(classes, against)
    return (ClassTest(columns, model) for model in models)


class NullModels:
    """The model of each class under the null hypothesis, in which only the covariates count.

    With ``lengths`` it is a model of the tokens, of which each row is a cluster.
    """

    def __init__(self, task: Task, lengths: Floats | None = None) -> None:
        self._labels = labels = task.data.labels
        self._lengths = lengths
        n_rows, sizes = labels.n_rows, task.table.class_sizes
        self.weights = np.ones(n_rows) if labels.weights is None else labels.weights
        self.multilabel = labels.multilabel
        self.is_sampled = task.has_sampling_weights
        self.terms = design(task.data.given, n_rows)
        per_term = 8 * (6 * n_rows + 2 * max(n_rows, task.table.n_columns))
        if per_term * len(self.terms.measurements) > budget(task.memory_limit):
            raise MemoryError(
                Message(
                    "{given} needs more memory than {memory_limit} allows. Raise that, or give "
                    "fewer measurements."
                )
            )
        classes = np.flatnonzero((sizes > 0) & (sizes < task.table.weight * (1 - 1e-14)))
        #: The classes that need a model: of two, one stands for both.
        self.modelled: list[int] = classes.tolist()
        if len(classes) == 2 and not labels.multilabel:
            del self.modelled[0]

    def members(self, c: int) -> Flags:
        """Return which rows are in a class."""
        (starts, rows), y = self._labels.grouped, np.zeros(len(self.weights), np.bool_)
        y[rows[starts[c] : starts[c + 1]]] = True
        return y

    def models(self, classes: Sequence[int], against: int | None = None) -> Iterator[Model]:
        """Yield the model that each class's columns are tested under."""
        return (fitted.conditioned() for fitted in self.fits(classes, against))

    def fits(self, classes: Sequence[int], against: int | None = None) -> Iterator[Model]:
        """Fit each class to the covariates, and object if they leave nothing to explain."""
        separated = []
        for c in classes:
            y = self.members(c)
            weights = self.weights * (True if against is None else y | self.members(against))
            if self.is_sampled:  # scaling a class's weights moves nothing but the constant
                for side in (y & (weights > 0), ~y & (weights > 0)):
                    weights[side] /= weights[side].mean() if side.any() else 1
            repeats, is_sampled = 1.0 if self.is_sampled else weights, self.is_sampled
            if self._lengths is not None:
                weights, is_sampled = weights * self._lengths, True
            fitted = Model.fit(self.terms, y / 1, weights, is_sampled, repeats=repeats)
            model = fitted.settled()
            if not model.shortfall <= _FINISHED * weights.max():
                raise UsageError(
                    "{given} cannot be allowed for, as some of its values lie too far from the "
                    "rest. Replace any placeholder, such as 999999999, or give logarithms or ranks."
                )
            if not model.variances.any() and weights[y].any() and weights[~y].any():
                separated.append(self._labels.classes.tolist()[c])
            yield fitted
        if separated and len(separated) == len(classes):
            raise UsageError(FIXES_THE_CLASS)
        if separated:
            warn(
                "{given} alone tells {names!r:.200} from the other classes, so no feature is "
                "tested there.",
                names=separated,
            )


@dataclass(frozen=True)
class ClassTest:
    """Every column of the table against one class, each in the rows where it is not missing."""

    columns: FeatureMatrix
    model: Model

    @cached_property
    def sums(self) -> ModelSums:
        gaps = self.columns.gaps
        sums = self.columns.sums(self.model)
        for columns, missing in gaps:
            part = self._without(missing, columns).sums
            sums.score_vector[columns], sums.variance[columns] = part.score_vector, part.variance
            sums.information[columns] = part.information
        return sums

    def _without(self, missing: Offsets, columns: Offsets) -> "ClassTest":
        """Return the test of some columns, under the model of the rows that they have."""
        model, weights = self.model, self.model.weights.copy()
        weights[missing] = 0
        fitted = Model.fit(model.terms, model.y, weights, model.is_sampled)
        return ClassTest(self.columns.filled(columns, missing), fitted.conditioned())

    @property
    def score_vector(self) -> Floats:
        """U = O - E, which is positive where a column marks the class."""
        return self.sums.score_vector

    @cached_property
    def statistic(self) -> Floats:
        return self.sums.statistic()

    @cached_property
    def of_features(self) -> tuple[Floats, Array]:
        """Each feature's statistic and degrees of freedom; a table's has all its levels."""
        if self.columns.levels is None:
            return self.statistic, (self.sums.variance > 0).astype(np.int64)
        return self._together(self.sums.variance > 0)

    def _together(self, used: Array) -> tuple[Floats, Array]:
        assert self.columns.levels is not None
        n_features = self.columns.task.table.n_features
        return self.sums.together(self.columns.levels.feature_indices, n_features, used)

    def effects(self, columns: Array) -> dict[str, Array]:
        """Return a log₂ ratio with its 95% interval, which has the sign of the score.

        Rows are weighted by their chance of the other class, so that both classes have the same
        covariates. Presence then gives an odds ratio, and counts a ratio of means. For a trend it
        is the one-step estimate U / V of the odds ratio for one unit. A column that does not vary
        gives NaN.
        """
        sums, model, counts = self.sums, self.model, self.columns.task.measure.counts
        excess, variance = sums.score_vector[columns], sums.variance[columns]
        if counts is Counted.VALUES:
            scale = math.log(2) * sums.information[columns]
            return dict(zip(ODDS_RATIO, difference(excess, scale, variance), strict=True))
        weights = model.weights * model.y * (1 - model.mean)
        inside = self.columns.weighted_sums(weights)[columns]
        outside, total = inside - excess, float(weights.sum()) or 1.0
        if self.columns.are_flags:
            inside, outside = inside * (1 - outside / total), outside * (1 - inside / total)
        names = ODDS_RATIO if self.columns.are_flags else RATIO
        return dict(zip(names, log2_ratio(inside, outside, variance), strict=True))

    def log10_p(self, columns: Array) -> Floats:
        """Return log₁₀ of p-values that hold for rare columns too, by a saddlepoint."""
        statistic, variance = self.statistic[columns], self.sums.variance[columns]
        logs, in_doubt = log10_pvalues(statistic, 1), statistic > _NOTABLE
        if self.columns.are_flags and not self.model.is_sampled:
            # This is a bound on what the kernel would find.
            in_doubt &= statistic**3 / 72 + statistic**2 / 24 > CLOSE_ENOUGH * variance
        if gaps := self.columns.gaps:
            pattern = np.full(len(self.statistic), -1)
            for number, (some, _) in enumerate(gaps):
                pattern[some] = number
            pattern = np.where(in_doubt, pattern[columns], -1)
            for number in np.unique(pattern[pattern >= 0]).tolist():
                at = np.flatnonzero(pattern == number)
                logs[at] = self._without(gaps[number][1], columns[at]).log10_p(np.arange(len(at)))
            in_doubt &= pattern < 0
        logs[in_doubt] = self._saddlepoint(columns[in_doubt], logs[in_doubt])
        return logs

    def _saddlepoint(self, columns: Array, log10_p: Floats) -> Floats:
        sums, model, terms, logs = self.sums, self.model, self.model.terms, log10_p * math.log(10)
        known, n_rows = (terms.strata, *terms.members, model.basis, model.trials), len(model.y)
        lengths = self.columns.lengths

        def correct(block: slice) -> None:
            some = columns[block]
            indptr, rows, x = self.columns.entries(some)
            steps = np.ones(len(some))
            if not self.columns.are_flags:
                sizes = np.abs(x) * (1 if lengths is None else lengths[rows])
                steps = np.minimum.reduceat(np.where(x == 0, np.inf, sizes), indptr[:-1])
            tested = (
                sums.projections.T[some].copy(),
                sums.score_vector[some],
                sums.variance[some],
                steps,
            )
            stamps = np.zeros(n_rows + terms.n_strata, np.uint32)
            scratch = np.empty((4, n_rows)), np.zeros(terms.n_strata), stamps
            saddlepoint_tails(indptr, rows, x, *tested, *known, *scratch, logs[block])

        blocks = self.columns.blocks(columns)
        run(correct, blocks, thread_count(self.columns.task.method.n_threads, BLOCK * len(blocks)))
        return logs / math.log(10)

    def lower(self, least: Floats) -> None:
        """Lower each feature's ``least`` log₁₀ p to that of this class.

        A table's common levels are tested together and its rare ones singly, each way with half
        the chance of error.
        """
        levels, varies = self.columns.levels, self.sums.variance > 0
        if levels is None:
            hopeful = np.flatnonzero(log10_pvalues(self.statistic, 1) < least)
            least[hopeful] = np.minimum(least[hopeful], self.log10_p(hopeful))
            return
        is_pair = self.of_features[1] == 1  # whose levels all make the same test
        singly = varies & ((self.sums.variance < _COMMON) | is_pair[levels.feature_indices])
        statistic, df = self._together(varies & ~singly) if singly.any() else self.of_features
        rare = levels.feature_indices[singly], self.log10_p(np.flatnonzero(singly))
        np.minimum(
            least, in_either_way(log10_pvalues(statistic, df), df, *rare, is_pair), out=least
        )
