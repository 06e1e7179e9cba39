"""Each class against the rest, allowing for covariates or groups; and the test for a trend.

Strata and groups are tested from counts. A covariate that is a measurement needs a model of the
rows, which `conditional` fits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.table import CountTable
from chisift.counting.units import UNITS, Units
from chisift.errors import Option, UsageError
from chisift.measures import conditional
from chisift.measures.powers import PowerSums, powers_of_levels, powers_of_rows
from chisift.measures.pvalues import doc_freq_of, log10_of_rows, log10_of_scored_levels
from chisift.scoring.crosstab import quantity
from chisift.scoring.ranking import Ranking, Test
from chisift.scoring.registry import Counted, combiner, measure
from chisift.scoring.task import Task
from chisift.significance.chi_squared import log10_pvalues
from chisift.significance.groups import BetweenGroups
from chisift.significance.moments import Moments
from chisift.significance.permutation import Sums, divide, log10_tails, nulls_of
from chisift.significance.strata import TOTAL, Design

_Z95 = 1.959963984540054
#: The decimal places of log₁₀ p that are not rounding error.
_DIGITS = 11
RATIO = ("log_ratio", "log_ratio_low", "log_ratio_high")
DIFFERENCE = ("difference", "difference_low", "difference_high")


@dataclass(frozen=True)
class AdjustedTest:
    """One class against the rest, for each column: a feature, or a level of one."""

    #: U², over its variance V, and U itself, which is positive where a column marks the class.
    statistic: Floats
    score_vector: Floats
    #: Each feature's statistic and degrees of freedom, with all its levels together.
    by_feature: tuple[Floats, Array]
    #: Gives log₁₀ p of some columns; and lowers each feature's least log₁₀ p to this class's.
    log10_p: Callable[[Array], Floats]
    lower: Callable[[Floats], None]
    #: Gives some columns' effect sizes, which have the sign of U.
    effects: Callable[[Array], dict[str, Array]]
    #: No p-value can be smaller, as there are only so many ways to shuffle the labels.
    least_log10_p: float = -math.inf


@measure("chi2_trend", counts=Counted.VALUES, combine="max", is_test=True, takes_given=True)
def chi2_trend(score_vector: Floats, variance: Floats) -> Floats:
    """Cochran and Armitage's test for a trend: N r²."""
    return divide(score_vector**2, variance)


@combiner(
    "max", reads=(Counted.DOC_FREQ, Counted.SUMS, Counted.LEVELS, Counted.VALUES), takes_given=True
)
def best_class(task: Task) -> Ranking:
    """The score of the best class against the rest."""
    table, method = task.table, task.method
    sizes = table.class_sizes
    classes = np.flatnonzero((sizes > 0) & (sizes < table.weight * (1 - 1e-14)))[
        -task.n_tests :
    ].tolist()
    by_units = _UnitTables.of(task) if classes and _is_from_units(task) else None
    least_logs: Callable[[], Floats]
    if by_units and by_units.has_only_pure_groups:
        between = by_units.between_groups(classes)
        score, df, least = between.statistic, between.varies.astype(np.int64), between.least_log10_p
        least_logs = partial(between.log10_p, method.n_threads)
    else:
        tests = partial(by_units.tests if by_units else partial(adjusted_tests, task), classes)
        score, df, least, least_logs = _best_of(tests, len(classes), table.n_features)
    has_levels = method.categorical and table.levels is not None
    n_tests = max(len(classes), 1) * (table.levels.n_tests if has_levels and table.levels else 1)

    def exact() -> Floats:
        # Equal tables tie, in whatever order their groups or strata were summed.
        return np.minimum((least_logs() + np.log10(n_tests)).round(_DIGITS), 0.0)

    expected = np.full(table.n_features, np.inf)
    test_of_all = Test(df if has_levels else 1, expected, n_tests, exact, method.is_adjusted)
    notes = too_few(task, least + math.log10(task.n_tests)) if classes else []
    return Ranking(score, test_of_all, tested=df > 0, notes=notes)


def _best_of(
    tests: Callable[[], Iterator[AdjustedTest]], n_classes: int, n_features: int
) -> tuple[Floats, Array, float, Callable[[], Floats]]:
    """Return the best statistic, its degrees of freedom, the limit on p, and the least log₁₀ p."""
    # One class's tests are kept for the p-values. Many would take too much memory, and are redone.
    kept = list(tests()) if n_classes == 1 else None
    score, df, least = np.zeros(n_features), np.zeros(n_features, np.int64), 0.0
    for test in kept or tests():
        new, new_df = test.by_feature
        is_better = (new > score) | (df == 0)
        if (differ := np.flatnonzero((df != new_df) & (df > 0))).size:
            so_far = log10_pvalues(score[differ], df[differ])
            is_better[differ] = log10_pvalues(new[differ], new_df[differ]) < so_far
        score, df = np.where(is_better, new, score), np.where(is_better, new_df, df)
        least = min(least, test.least_log10_p)

    def least_logs() -> Floats:
        logs = np.zeros(n_features)
        for test in kept or tests():
            test.lower(logs)
        return logs

    return score, df, least, least_logs


def too_few(task: Task, least_log10_p: float) -> list[str]:
    """Return a note if the ways to shuffle the labels are too few for any p to reach 0.05."""
    if not task.method.is_adjusted or least_log10_p <= math.log10(0.05):
        return []
    noun = "groups" if task.method.grouped else "rows that share a stratum with another class"
    least = 10 ** min(least_log10_p, 0)
    return [f"There are too few {noun} to show anything: no p-value can be under {least:.2g}."]


def adjusted_tests(
    task: Task, classes: Sequence[int], rival: int | None = None
) -> Iterator[AdjustedTest]:
    """Test the columns for each of some classes, against the rest or against one rival."""
    if _is_from_units(task):
        return _UnitTables.of(task).tests(classes, rival)
    if task.method.is_adjusted:
        return map(_by_model, conditional.class_tests(task, classes, rival))
    return _trends(task, classes, rival)


def _is_from_units(task: Task) -> bool:
    given = task.rows and task.rows.given
    needs_model = given and (len(given.measurements) or task.has_sampling_weights)
    return task.method.is_adjusted and not (needs_model and not task.method.grouped)


def _by_model(test: conditional.ClassTest) -> AdjustedTest:
    def effects(columns: Array) -> dict[str, Array]:
        return dict(zip(RATIO, test.effect(columns), strict=True))

    return AdjustedTest(
        test.statistic, test.score_vector, test.of_features, test.log10_p, test.lower, effects
    )


def _powers(task: Task, counts: CountTable) -> PowerSums:
    """Return the sums of powers by the rows of the task's table, or of its table of units."""
    if task.table.levels is not None:
        return powers_of_levels(counts, task.table)
    if task.rows is None:
        raise UsageError(
            "{it!r} needs each row's own values here, which these counts do not keep. Score the "
            "rows themselves, or use {other}.",
            it=task.method.name,
            other=Option("categorical", True)
            if task.method.is_trend
            else Option("method", "chi2_docs"),
        )
    labels = task.data.labels if counts is task.table else task.data.units
    assert labels is not None
    is_centred = task.method.is_trend  # counts lie near 0 as they are
    return powers_of_rows(task.data.values, labels, task.table, is_centred, task.method.n_threads)


def _trends(task: Task, classes: Sequence[int], rival: int | None) -> Iterator[AdjustedTest]:
    table, powers = task.table, _powers(task, task.table)

    def moments_in(*runs: slice) -> Moments:
        return powers.moments(runs, float(sum(table.sizes[rows].sum() for rows in runs)))

    whole = moments_in(slice(len(table.classes) * table.multilabel, len(table.sizes)))
    for c in classes:
        moments = whole if rival is None else moments_in(slice(c, c + 1), slice(rival, rival + 1))
        yield _trend(task, powers, moments, c, rival)


def _trend(
    task: Task, powers: PowerSums, moments: Moments, c: int, rival: int | None
) -> AdjustedTest:
    """Test N r². A row whose value is missing is left out for that feature."""
    table, own = task.table, slice(c, c + 1)
    size, spread = np.maximum(table.sizes[c] - powers.row(0, own), 0), moments.fields[2]
    balance = divide(size * np.maximum(moments.n - size, 0), moments.n)
    variance = divide(spread * balance, moments.n)
    score_vector = (powers.row(1, own) - size * moments.mean) * (variance > 0)
    statistic = chi2_trend(score_vector, variance)

    def log10_p(columns: Array) -> Floats:
        if task.has_sampling_weights and table.levels is not None:
            return log10_of_scored_levels(task, c, rival)[columns]
        if task.has_sampling_weights:
            return log10_of_rows(task, c, rival)[columns]
        nulls = nulls_of(moments, size, np.ones(len(size)))[columns]
        return log10_tails(score_vector[columns], nulls, task.method.n_threads)

    def effects(columns: Array) -> dict[str, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, gap = powers.origins + moments.mean, score_vector / balance
            margin = _Z95 * np.sqrt(variance) / balance
            means = {
                "mean_in": mean + score_vector / size,
                "mean_out": mean - score_vector / (moments.n - size),
            }
        found = means | dict(zip(DIFFERENCE, (gap, gap - margin, gap + margin), strict=True))
        return {name: values[columns] for name, values in found.items()}

    by_feature = statistic, (variance > 0).astype(np.int64)
    return AdjustedTest(
        statistic, score_vector, by_feature, log10_p, partial(_lower, log10_p), effects
    )


def _lower(log10_p: Callable[[Array], Floats], least: Floats) -> None:
    np.minimum(least, log10_p(np.arange(len(least))), out=least)


@dataclass(frozen=True)
class _UnitTables:
    """What is compared within strata and between groups: tables with a row for each unit."""

    task: Task
    units: Units
    sizes: Floats
    #: As `Design` takes them. Values are summed about their ``origins``.
    tables: list[Sums]
    bounds: Floats | None = None
    origins: Floats | None = None

    @classmethod
    def of(cls, task: Task) -> "_UnitTables":
        table = task.table.in_full()
        counts, levels = table.auxiliary[UNITS], table.levels
        units, cells = Units.of(counts, table.classes), counts.cells
        of_sums = task.measure.counts is Counted.SUMS
        if of_sums and not units.has_mixed_groups:
            # Only the groups' means are compared, which the counts of a matrix or of text give.
            sums = Sums(cells.starts, cells.columns, quantity(cells, Counted.SUMS))
            zeros = np.zeros(table.n_features)
            return cls(task, units, counts.sizes, [sums], np.array([zeros, zeros + np.inf]), zeros)
        if of_sums or task.method.is_trend:
            powers = _powers(task, counts)
            is_counted = (units.classes == TOTAL) | (not table.multilabel)
            # With several labels a row, the table has a last row for the whole.
            pools, is_counted = np.append(units.pools, 0), np.append(is_counted, False)
            n = len(counts.sizes)
            tables = powers.with_gaps_filled(pools[:n], counts.sizes, is_counted[:n])
            return cls(task, units, counts.sizes, tables, powers.bounds, powers.origins)
        if levels is not None and task.missing != "level":
            is_ranked = ~np.isin(levels.feature_indices, list(table.excluded))
            if (levels.is_missing & is_ranked).any():
                raise UsageError(
                    "With {given} or {groups}, a missing value can only be a level of its own. "
                    "Use {missing:level}, or drop those rows."
                )
        return cls(task, units, counts.sizes, [doc_freq_of(cells)])

    @property
    def has_only_pure_groups(self) -> bool:
        """Whether `BetweenGroups` serves."""
        has_more = self.task.method.categorical or self.task.table.multilabel
        return not (has_more or self.units.has_mixed_groups) and self.units.strata is None

    @property
    def _with_rows(self) -> Array:
        return np.flatnonzero(self.sizes[: len(self.units.classes)] > 0)

    def between_groups(self, classes: Sequence[int]) -> BetweenGroups:
        rows = self._with_rows
        sums, n_features = self.tables[0].take_rows(rows), self.task.table.n_features
        return BetweenGroups(sums, n_features, self.units.classes[rows], self.sizes[rows], classes)

    def tests(self, classes: Sequence[int], rival: int | None = None) -> Iterator[AdjustedTest]:
        table, method, rows = self.task.table, self.task.method, self._with_rows
        whole, n_settled = self._design(rows) if rival is None else None, 0
        own = self.units.classes[rows]
        for c in classes:
            design = whole or self._design(rows[(own == c) | (own == rival)])
            test = _of_design(design, c, self.origins, method.grouped and not method.is_trend)
            n_settled += test.least_log10_p == 0
            is_settled = n_settled == len(classes) and table.weight > table.sizes[c] > 0
            if is_settled and not method.grouped:
                raise UsageError(conditional.FIXES_THE_CLASS)
            yield test

    def _design(self, rows: Array) -> Design:
        table = self.task.table
        strata, groups = (None if each is None else each[rows] for each in self.units[1:])
        return Design(
            [each.take_rows(rows) for each in self.tables],
            table.n_columns if self.bounds is None else table.n_features,
            self.units.classes[rows],
            self.sizes[rows],
            strata=strata,
            groups=groups,
            bounds=self.bounds,
            features=table.levels.feature_indices if table.levels and self.bounds is None else None,
            n_threads=self.task.method.n_threads,
        )


def _of_design(design: Design, c: int, origins: Floats | None, counts_groups: bool) -> AdjustedTest:
    found = design.compare(c)

    def effects(columns: Array) -> dict[str, Array]:
        # Means that are standardised to the same strata, so that they agree with the direction.
        means = np.array([found.inside, found.outside]) / (found.weight or np.nan)
        if origins is None:
            named = {"in_rate": means[0], "out_rate": means[1]} | dict(
                zip(RATIO, found.log2_ratio(), strict=True)
            )
        else:
            named = {"mean_in": means[0] + origins, "mean_out": means[1] + origins}
            named |= zip(DIFFERENCE, found.difference(), strict=True)
        if counts_groups:
            named["groups"] = design.n_groups()
        return {name: values[columns] for name, values in named.items()}

    def lower(least: Floats) -> None:
        np.minimum(least, found.tests.log10_p, out=least)

    statistic, tests = divide(found.excess**2, found.variance), found.tests
    by_feature = tests.statistic, tests.df
    return AdjustedTest(
        statistic, found.excess, by_feature, found.log10_p.take, lower, effects, tests.least_log10_p
    )
