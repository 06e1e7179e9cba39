"""The tests of one class that allow for covariates or groups, and the test for a trend.

Strata and groups are tested from counts. A covariate that is a measurement needs a model of the
rows, which `conditional` fits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import VALUE_POWERS, Cells, Plane, Sums
from chisift.counting.moments import Moments
from chisift.counting.powers import LARGEST, OF_VALUES, moments_of_cells
from chisift.counting.table import CountTable, names_at, with_bounds
from chisift.counting.units import Units
from chisift.errors import DataError, UsageError
from chisift.kernels.runtime.resources import steps
from chisift.stats.crosstab import quantity
from chisift.stats.measures import conditional
from chisift.stats.measures.pvalues import best_class_test, why_no_pvalues
from chisift.stats.ranking import Ranking, Test
from chisift.stats.registry import Counted, combiner, measure
from chisift.stats.significance.comparison import TOTAL, Comparison, UnitTable
from chisift.stats.significance.groups import Groups
from chisift.stats.significance.intervals import Z95
from chisift.stats.significance.permutation import column_sums, log10_tails, nulls_of
from chisift.stats.significance.strata import Strata
from chisift.stats.significance.tails import log10_pvalues
from chisift.stats.significance.tokens import TokenStrata
from chisift.stats.task import Task

# The powers of a table's values, from which trends and the means of groups are tested.


def powers_of_levels(table: CountTable) -> CountTable:
    """Return the table that a matrix of the numbers that some levels stand for would give."""
    from scipy.sparse import csr_array

    from chisift.data.columns.conversion import unordered

    table = table.in_full()
    assert table.levels is not None
    levels, weights = table.levels, table.doc_freq()
    features, scores = levels.feature_indices, levels.scores
    n_levels = levels.keys.count(~levels.is_missing, table.n_features)
    if len(wrong := np.flatnonzero(~levels.is_ordered & (n_levels > 2))):  # two have but one trend
        raise unordered(names_at(table.names, wrong[:1]).tolist()[0])
    if len(infinite := features[np.isinf(scores)]):
        name = names_at(table.names, infinite[:1]).tolist()[0]
        raise DataError("holds infinity", "Replace it with a finite number.", None, name)
    scores = np.where(weights > 0, scores, np.nan)  # or a row without weight would set a bound
    origins, bounds = _central_values(table, scores, weights), np.zeros((2, table.n_features))
    x, rows = scores - origins[features], table.cells.plane(Plane.PRESENCE).to_scipy(len(scores))
    np.fmin.at(bounds[0], features, x)
    np.fmax.at(bounds[1], features, x)

    def summed(power: int) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            terms = np.where(np.isnan(x), float(power == 0), x**power * (power > 0))
        entries = terms, features.astype(np.int64), np.arange(len(x) + 1)
        return np.asarray((rows @ csr_array(entries, (len(x), table.n_features))).toarray())

    cells = Cells.from_dense({plane: summed(power) for power, plane in enumerate(OF_VALUES)})
    return with_bounds(replace(table, cells=cells, levels=None, origins=origins), bounds)


def _central_values(table: CountTable, scores: Floats, weights: Floats) -> Floats:
    """Return each feature's level that is nearest its mean. Whole numbers stay whole about it."""
    assert table.levels is not None
    features, known = table.levels.feature_indices, np.where(np.isnan(scores), 0.0, weights)
    sums, totals = (
        np.bincount(features, each, table.n_features)
        for each in (known * np.nan_to_num(scores), known)
    )
    gaps, least = np.abs(scores - divide(sums, totals)[features]), np.full(len(sums), np.inf)
    np.fmin.at(least, features, gaps)
    central, nearest = np.zeros(len(sums)), np.flatnonzero(gaps == least[features])
    central[features[nearest]] = scores[nearest]
    return central


def with_gaps_filled(table: CountTable) -> list[Sums]:
    """Return the sums of x to x⁴, where a missing value is the mean of its stratum or group.

    It then adds nothing to any comparison there. Where no value is known, it is the mean of all.
    """
    from scipy.sparse import csr_array

    tables = [table.cells.plane(plane) for plane in VALUE_POWERS]
    if not np.any(table.cells.planes.get(Plane.GAPS, 0)):
        return tables
    pools, sizes, weights = table.units.pools, table.sizes, np.zeros(len(table.units))
    weights[table.units.whole] = 1
    gaps, *powers = (
        each.to_scipy(table.n_features) for each in (table.cells.plane(Plane.GAPS), *tables)
    )
    cells = gaps.tocoo(copy=True)
    cells.eliminate_zeros()
    adding = csr_array((weights, (pools, np.arange(len(pools)))))
    at = pools[cells.row], cells.col
    totals = np.bincount(pools, weights * sizes)[at[0]]
    known = totals - (adding @ gaps).sorted_indices()[at]
    n_known = weights @ sizes - column_sums(gaps, weights)
    overall = divide(column_sums(powers[0], weights), n_known)[cells.col]
    own = divide((adding @ powers[0]).sorted_indices()[at], known)
    means = np.where(known > 1e-12 * totals, own, overall)
    filled: list[Floats] = [cells.data * means**k for k in range(1, 5)]
    places = np.flatnonzero(table.cells.planes[Plane.GAPS])
    sums = [each._replace(values=each.values.copy()) for each in tables]
    for each, more in zip(sums, filled, strict=True):
        each.values[places] += more
    return sums


# Each class against the rest, allowing for covariates or groups; and the test for a trend.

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
    classes = np.flatnonzero((sizes > 0) & (sizes < table.weight * (1 - 1e-14)))[
        -task.n_tests :
    ].tolist()
    by_units = _UnitTables.of(task) if classes and _is_from_units(task) else None
    tests = partial(by_units.best if by_units else partial(adjusted_tests, task), classes)
    n_passes = -(-len(classes) // by_units.at_once) if by_units else len(classes)
    score, df, least, least_logs = _best_of(tests, n_passes, table.n_features)
    has_levels = method.categorical and table.levels is not None
    n_tests = max(len(classes), 1) * (table.levels.n_tests if has_levels and table.levels else 1)

    def exact() -> Floats:
        # Equal tables tie, in whatever order their groups or strata were summed.
        return np.minimum((least_logs() + np.log10(n_tests)).round(_DIGITS), 0.0)

    expected = np.full(table.n_features, np.inf)
    least = least + math.log10(task.n_tests) if classes else -math.inf
    test_of_all = Test(df if has_levels else 1, expected, n_tests, exact, method.is_adjusted, least)
    notes = too_few(task, least, int(np.count_nonzero(df > 0)))
    return Ranking(score, test_of_all, tested=df > 0, notes=notes)


def _best_of(
    tests: Callable[[], Iterator[AdjustedTest]], n_passes: int, n_features: int
) -> tuple[Floats, Array, float, Callable[[], Floats]]:
    """Return the best statistic, its degrees of freedom, the limit on p, and the least log₁₀ p."""
    # One pass's tests are kept for the p-values. Many would take too much memory, and are redone.
    kept = list(tests()) if n_passes == 1 else None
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


def too_few(task: Task, least_log10_p: float, n_tests: int) -> list[str]:
    """Return a note if the design keeps every p-value from the usual level, once corrected."""
    least = 10 ** min(least_log10_p, 0)
    if not (task.method.is_adjusted and task.method.exact) or least * n_tests <= 0.05:
        return []
    noun = "groups" if task.method.grouped else "rows that share a stratum with another class"
    if least > 0.05:
        return [f"There are too few {noun} to show anything: no p-value can be under {least:.2g}."]
    return [
        f"There are too few {noun} for one feature to stand out among {n_tests:,}: no p-value can "
        f"be under {least:.2g}, and a level of 0.05 would ask for {0.05 / n_tests:.2g}."
    ]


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


def _with_powers(task: Task, table: CountTable, *more: Plane) -> CountTable:
    """Return a table that has the powers of its values, or raise if they were not counted."""
    if table.levels is not None:
        return powers_of_levels(table)
    if not {Plane.VALUES_1, *more} <= table.cells.planes.keys() or table.second_pass is None:
        raise UsageError(
            "{it!r} needs more of each row's own values here than these counts keep. Score the "
            "rows themselves, or use {method:chi2_docs}.",
            it=task.method.name,
        )
    if not np.abs(_bounds(table)).max(initial=0) < LARGEST:
        raise ValueError("The values in X are too large to be tested. Scale them down.")
    return table


def _bounds(table: CountTable) -> Floats:
    """Return each feature's least and greatest value, less its origin."""
    return table.moments().bounds - (0.0 if table.origins is None else table.origins)


def _trends(task: Task, classes: Sequence[int], rival: int | None) -> Iterator[AdjustedTest]:
    table, planes = task.table, task.table.cells.planes
    has_others = rival is not None and np.count_nonzero(table.sizes) > 2
    if table.second_pass and Plane.VALUES_1 not in planes and not has_others:
        # Counts that were made for any method have each class's sums, and the moments of all.
        return (
            _trend(task, replace(table, origins=None), table.moments(), c, rival) for c in classes
        )
    table = _with_powers(task, table)
    whole = moments_of_cells([table.whole], table.weight, _bounds(table))

    def moments_in(pair: list[int]) -> Moments:
        parts = [table.cells.rows(c, c + 1) for c in pair]
        return moments_of_cells(parts, float(table.sizes[pair].sum()), _bounds(table))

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
        nulls = nulls_of(moments, size, np.ones(len(size)))[columns]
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
        found = means | dict(zip(DIFFERENCE, (gap, gap - margin, gap + margin), strict=True))
        return {name: values[columns] for name, values in found.items()}

    by_feature = statistic, (variance > 0).astype(np.int64)
    return AdjustedTest(
        statistic, score_vector, by_feature, log10_p, partial(_lower, log10_p), effects
    )


def _lower(log10_p: Callable[[Array], Floats], least: Floats) -> None:
    np.minimum(least, log10_p(np.arange(len(least))), out=least)


_Design = Strata | TokenStrata | Groups


@dataclass(frozen=True)
class _UnitTables:
    """What is compared within strata and between groups: tables with a row for each unit."""

    task: Task
    units: Units
    #: As `UnitTable` has them. Values are summed about their ``origins``.
    powers: list[Sums]
    rows: Floats
    sizes: Floats
    origins: Floats | None = None

    @classmethod
    def of(cls, task: Task) -> _UnitTables:
        table = task.by_unit.in_full()
        units, cells, levels = table.units, table.cells, table.levels
        if task.method.is_trend:
            table = _with_powers(task, table)
            origins = np.zeros(table.n_features) if table.origins is None else table.origins
            return cls(task, units, with_gaps_filled(table), _bounds(table), table.sizes, origins)
        if task.measure.counts is Counted.TOKENS:
            return cls._of_tokens(task, table)
        if task.measure.counts is Counted.SUMS:
            sums = [Sums(cells.starts, cells.columns, quantity(cells, Counted.SUMS))]
            if units.has_mixed_groups:
                table = _with_powers(task, table).about(None)
                sums, rows = sums + with_gaps_filled(table)[1:], _bounds(table)
            elif table.second_pass:  # only the groups' means are compared
                rows = table.moments().fields[[5, 6, 1, 2, 3, 4]]
            else:
                rows = np.zeros((6, table.n_features))
            return cls(task, units, sums, rows, table.sizes, np.zeros(table.n_features))
        if levels is not None and task.missing != "level":
            is_ranked = ~np.isin(levels.feature_indices, list(table.excluded))
            if (levels.is_missing & is_ranked).any():
                raise UsageError(
                    "With {given} or {groups}, a missing value can only be a level of its own. "
                    "Use {missing:level}, or drop those rows."
                )
        flags = [cells.plane(Plane.PRESENCE)], np.empty((0, table.n_columns))
        return cls(task, units, *flags, table.sizes)

    @classmethod
    def _of_tokens(cls, task: Task, table: CountTable) -> _UnitTables:
        cells, rows = table.cells, np.empty((0, table.n_columns))
        sums = [Sums(cells.starts, cells.columns, quantity(cells, Counted.SUMS))]
        if not task.method.grouped:
            table = _with_powers(task, table, Plane.BY_LENGTH).about(None)
            sums += map(table.cells.plane, (*VALUE_POWERS[1:], Plane.BY_LENGTH))
            rows = _bounds(table)
        # A group without a token has no shares. In a stratum, its rows are shuffled like any other.
        is_counted = (sums[0].by_row() > 0) | (not task.method.grouped)
        return cls(task, table.units, sums, rows, table.sizes * is_counted)

    @cached_property
    def _whole(self) -> _Design:
        return self._design(np.flatnonzero(self.sizes > 0))

    @property
    def at_once(self) -> int:
        """Among how many classes one pass finds each feature's best."""
        return self._whole.most_classes if isinstance(self._whole, Groups) else 1

    def best(self, classes: Sequence[int]) -> Iterator[AdjustedTest]:
        """Yield tests among which each feature has that of its best class."""
        if not isinstance(design := self._whole, Groups):
            return self.tests(classes)
        runs = steps(len(classes), self.at_once)
        return (self._test(design, design.compare(*classes[at])) for at in runs)

    def tests(self, classes: Sequence[int], rival: int | None = None) -> Iterator[AdjustedTest]:
        table, own, n_settled = self.task.by_unit, self.units.classes, 0
        for c in classes:
            pair = np.flatnonzero(((own == c) | (own == rival)) & (self.sizes > 0))
            design = self._whole if rival is None or not len(pair) else self._design(pair)
            test = self._test(design, design.compare(c))
            n_settled += test.least_log10_p == 0
            is_settled = n_settled == len(classes) and table.weight > table.class_sizes[c] > 0
            if is_settled and not self.task.method.grouped:
                raise UsageError(conditional.FIXES_THE_CLASS)
            yield test

    def _design(self, at: Array) -> _Design:
        table, units, method = self.task.by_unit, self.units, self.task.method
        powers, sizes, rows = (
            [each.take_rows(at) for each in self.powers],
            self.sizes[at],
            self.rows,
        )
        if table.has_sampling_weights:  # whose scale means nothing, where rows are counted
            scales = self._rows_for_each_weight()[at]
            by_cell = np.repeat(scales, np.diff(powers[0].starts))
            powers = [each._replace(values=each.values * by_cell) for each in powers]
            sizes, rows = sizes * scales, rows.copy()
            rows[3:] *= table.n_rows / table.weight
        strata, groups = (each and each.codes[at] for each in (units.strata, units.groups))
        classes = np.where(units.classes[at] < len(table.classes), units.classes[at], TOTAL)
        features = table.levels.feature_indices if table.levels and method.categorical else None
        known = powers, rows, classes, sizes, strata, groups, features
        by_unit = UnitTable(*known, method.is_trend, method.n_threads)
        if method.measure.counts is not Counted.TOKENS:
            return Groups(by_unit) if method.grouped else Strata(by_unit)
        if method.grouped:
            return Groups(by_unit.of_tokens())
        lengths = table.moments().lengths
        assert lengths is not None
        return TokenStrata(by_unit, lengths)

    def _rows_for_each_weight(self) -> Floats:
        """Return, for each unit, the rows of its stratum and group over their weight."""
        units, table = self.units, self.task.by_unit
        rows = units.sizes.get(Plane.ROWS, self.task.by_unit.sizes * table.n_rows / table.weight)
        pools, whole = units.pools, units.whole
        weights = self.task.by_unit.sizes
        sums = (
            np.bincount(pools[whole], each[whole])
            for each in (np.maximum(rows, weights > 0), weights)
        )
        return divide(*sums)[pools]

    def _test(self, design: _Design, found: Comparison) -> AdjustedTest:
        def effects(columns: Array) -> dict[str, Array]:
            means = found.means(columns)
            if self.origins is None:
                named = dict(zip(("in_rate", "out_rate"), means, strict=True))
                named |= zip(RATIO, found.log2_ratio(columns), strict=True)
            else:
                named = dict(
                    zip(("mean_in", "mean_out"), means + self.origins[columns], strict=True)
                )
                named |= zip(DIFFERENCE, found.difference(columns), strict=True)
            if isinstance(design, Groups) and not self.task.method.is_trend:
                named["groups"] = design.n_groups[columns]
            return named

        statistic, joint = found.statistic, found.together
        by_feature = joint[:2] if joint else (statistic, (found.variance > 0).astype(np.int64))
        lower = partial(_lower, joint[2].take if joint else found.log10_p)
        tails = found.log10_p, lower, effects, found.least_log10_p
        return AdjustedTest(statistic, found.excess, by_feature, *tails)
