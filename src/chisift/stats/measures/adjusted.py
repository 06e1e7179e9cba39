"""The tests of one class that allow for covariates or groups, and the test for a trend.

Strata and groups are tested from counts, by `by_unit`. A covariate that is a measurement needs a
model of the rows, which `conditional` fits. Both are slow to import, so that waits until they are
needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import Plane
from chisift.counting.moments import Moments
from chisift.counting.powers import moments_of_cells
from chisift.counting.table import CountTable
from chisift.stats.measures.one_class import DIFFERENCE, AdjustedTest, lower_to
from chisift.stats.measures.pvalues import best_class_test, too_few, why_no_pvalues
from chisift.stats.measures.values import bounds_of, with_powers
from chisift.stats.ranking import Ranking, Test
from chisift.stats.registry import Counted, combiner, measure
from chisift.stats.significance.intervals import Z95, Interval
from chisift.stats.significance.permutation import log10_tails, nulls_of
from chisift.stats.significance.tails import log10_pvalues
from chisift.stats.task import Task

if TYPE_CHECKING:
    from chisift.stats.measures.by_unit import UnitTables
    from chisift.stats.measures.conditional import ClassTest

#: The decimal places of log₁₀ p that are not rounding error.
_DIGITS = 11


@measure("chi2_trend", counts=Counted.VALUES, combine="max", is_test=True)
def chi2_trend(score_vector: Floats, variance: Floats) -> Floats:
    """Cochran and Armitage's test for a trend: N r²."""
    return divide(score_vector**2, variance)


_TESTED = (Counted.DOC_FREQ, Counted.SUMS, Counted.TOKENS, Counted.LEVELS, Counted.VALUES)


@combiner("max", reads=_TESTED, takes_given=True)
def best_class(task: Task) -> Ranking:
    """The score of the best class against the rest."""
    table, method = task.by_unit, task.method
    sizes = table.class_sizes
    is_tested = (sizes > 0) & (sizes < table.weight * (1 - 1e-14))
    classes = np.flatnonzero(is_tested)[-task.n_tests :].tolist()
    by_units = _unit_tables(task) if classes else None
    tests = partial(by_units.best if by_units else partial(adjusted_tests, task), classes)
    n_passes = -(-len(classes) // by_units.at_once) if by_units else len(classes)
    has_levels = method.categorical and table.levels is not None
    needs_p = has_levels and method.exact  # since p then gives the order
    score, df, least, least_logs = _best_of(tests, n_passes, table.n_features, needs_p)
    n_tests = max(len(classes), 1) * (table.levels.n_tests if has_levels and table.levels else 1)

    def exact() -> Floats:
        # Equal tables tie, in whatever order their groups or strata were summed.
        return np.minimum((least_logs() + np.log10(n_tests)).round(_DIGITS), 0.0)

    expected = np.full(table.n_features, np.inf)
    least = least + math.log10(task.n_tests) if classes else -math.inf
    test_of_all = Test(df if has_levels else 1, expected, n_tests, exact, method.is_adjusted, least)
    notes = too_few(task, least, int(np.count_nonzero(df > 0)))
    return Ranking(score, test_of_all, tested=df > 0, notes=notes)


@combiner("trend", reads=_TESTED, takes_given=True, is_own_test=True)
def trend(task: Task) -> Ranking:
    """A steady rise or fall over a label that is a number, a date or ordered."""
    from chisift.stats.measures.trend.ranking import trend_ranking

    return trend_ranking(task)


def _best_of(
    tests: Callable[[], Iterator[AdjustedTest]], n_passes: int, n_features: int, needs_p: bool
) -> tuple[Floats, Array, float, Callable[[], Floats]]:
    """Return the best statistic, its degrees of freedom, the limit on p, and the least log₁₀ p."""
    # One pass's tests are kept for later p-values. Many would take too much memory, and are redone.
    kept, known = list(tests()) if n_passes == 1 else None, np.zeros(n_features)
    score, df, least = np.zeros(n_features), np.zeros(n_features, np.int64), 0.0
    for test in kept or tests():
        new, new_df = test.by_feature
        is_better = (new > score) | (df == 0)
        if (differ := np.flatnonzero((df != new_df) & (df > 0))).size:
            so_far = log10_pvalues(score[differ], df[differ])
            is_better[differ] = log10_pvalues(new[differ], new_df[differ]) < so_far
        score, df = np.where(is_better, new, score), np.where(is_better, new_df, df)
        least = min(least, test.least_log10_p)
        if needs_p:
            test.lower(known)

    def least_logs() -> Floats:
        logs = np.zeros(n_features)
        for test in kept or tests():
            test.lower(logs)
        return logs

    return score, df, least, known.copy if needs_p else least_logs


def adjusted_tests(
    task: Task, classes: Sequence[int], rival: int | None = None
) -> Iterator[AdjustedTest]:
    """Test the columns for each of some classes, against the rest or against one rival."""
    if by_units := _unit_tables(task):
        return by_units.tests(classes, rival)
    if task.method.is_adjusted:
        from chisift.stats.measures.conditional import class_tests

        return map(_by_model, class_tests(task, classes, rival))
    return _trends(task, classes, rival)


def _unit_tables(task: Task) -> UnitTables | None:
    """Return the counts by stratum and group, if the test is made from those."""
    if not task.method.is_adjusted or task.needs_model:
        return None
    from chisift.stats.measures.by_unit import UnitTables

    return UnitTables.of(task)


def _by_model(test: ClassTest) -> AdjustedTest:
    return AdjustedTest(
        test.statistic, test.score_vector, test.of_features, test.log10_p, test.lower, test.effects
    )


def _trends(task: Task, classes: Sequence[int], rival: int | None) -> Iterator[AdjustedTest]:
    table, planes = task.table, task.table.cells.planes
    has_others = rival is not None and np.count_nonzero(table.sizes) > 2
    if table.second_pass and Plane.VALUES_1 not in planes and not has_others:
        # Counts that were made for any method have each class's sums, and the moments of all.
        return (
            _trend(task, replace(table, origins=None), table.moments(), c, rival) for c in classes
        )
    table = with_powers(task, table)
    whole = moments_of_cells([table.whole], table.weight, bounds_of(table))

    def moments_in(pair: list[int]) -> Moments:
        parts = [table.cells.rows(c, c + 1) for c in pair]
        return moments_of_cells(parts, float(table.sizes[pair].sum()), bounds_of(table))

    return (
        _trend(task, table, whole if rival is None else moments_in([c, rival]), c, rival)
        for c in classes
    )


def _trend(
    task: Task, table: CountTable, moments: Moments, c: int, rival: int | None
) -> AdjustedTest:
    """Test N r². A row whose value is missing is left out for that feature."""
    own, n_features = table.cells.rows(c, c + 1), table.n_features
    sums = own.totals(Plane.VALUES_1 if Plane.VALUES_1 in own.planes else Plane.SUMS, n_features)
    gaps = own.totals(Plane.GAPS, n_features) if Plane.GAPS in own.planes else np.zeros(n_features)
    size, spread = np.maximum(table.sizes[c] - gaps, 0), moments.fields[2]
    balance = divide(size * np.maximum(moments.n - size, 0), moments.n)
    variance = divide(spread * balance, moments.n)
    score_vector = (sums - size * moments.mean) * (variance > 0)
    statistic = chi2_trend(score_vector, variance)

    has_design = task.has_sampling_weights and task.method.exact
    has_design = has_design and not why_no_pvalues(task, rival)
    sampled = cache(lambda: best_class_test(task.one_against(c, rival)))

    def log10_p(columns: Array) -> Floats:
        if task.has_sampling_weights:
            return sampled().log10_p[columns]
        nulls = nulls_of(moments, size, np.ones(len(size)), task.method.n_threads)[columns]
        return log10_tails(score_vector[columns], nulls, task.method.n_threads)

    def effects(columns: Array) -> dict[str, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, gap = (
                moments.mean + (0.0 if table.origins is None else table.origins),
                score_vector / balance,
            )
            margin = Z95 * np.sqrt(sampled().variance if has_design else variance / balance**2)
            means = {
                "mean_in": mean + score_vector / size,
                "mean_out": mean - score_vector / (moments.n - size),
            }
        found = means | dict(zip(DIFFERENCE, Interval.about(gap, margin), strict=True))
        return {name: values[columns] for name, values in found.items()}

    by_feature = statistic, (variance > 0).astype(np.int64)
    return AdjustedTest(
        statistic, score_vector, by_feature, log10_p, partial(lower_to, log10_p), effects
    )
