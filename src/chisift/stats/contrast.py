"""One class's tests and effects, as lists show them."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide
from chisift.counting.assumptions import ANNOTATED
from chisift.counting.cells import Plane
from chisift.counting.table import CountTable
from chisift.stats.clusters import Clusters
from chisift.stats.crosstab import Crosstab, TwoByTwo
from chisift.stats.measures.one_class import EFFECT_SIZES, RATIO, AdjustedTest
from chisift.stats.measures.pvalues import (
    best_class_test,
    fisher,
    procedure,
    rao_scott,
    shuffled_sums,
    why_no_pvalues,
)
from chisift.stats.method import Method
from chisift.stats.ranking import best_first, by_p
from chisift.stats.registry import MEASURES, Counted, Measure
from chisift.stats.significance.intervals import Interval, log2_ratio, log2_risk_ratio, share
from chisift.stats.significance.permutation import BestClass
from chisift.stats.significance.tails import (
    log10_adjusted,
    log10_fisher,
    log10_pvalues,
    statistic_of,
)
from chisift.stats.task import Task

# Which way a feature points, and how strongly.

EFFECTS = ("in_rate", "out_rate", "log_ratio", "log_ratio_low", "log_ratio_high")
CLASS_RATE = ("class_rate", "class_rate_low", "class_rate_high")


def effects(tables: TwoByTwo) -> dict[str, Array]:
    """Return the columns of ``details`` that each table gives by itself."""
    a, b, c, d = tables.a, tables.b, tables.c, tables.d
    with np.errstate(invalid="ignore"):
        rates = (a / (a + c), b / (b + d))
    return dict(zip(EFFECTS, (*rates, *log2_risk_ratio(a, b, c, d)), strict=True))


def segments(tables: TwoByTwo) -> dict[str, Array]:
    """Return what an analyst reads of a level: its rows, rates, lift and weight of evidence.

    ``rest_rate`` is the class's rate in the other levels. Where a level lacks the class or the
    rest, a half is added to both of its counts for the weight of evidence.
    """
    a, b, size, rest = tables.a, tables.b, tables.a + tables.c, tables.b + tables.d
    half = 0.5 * ((a == 0) | (b == 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        rate, woe = a / (a + b), np.log((a + half) * rest / ((b + half) * size))
        rates = {"class_rate": rate, "rest_rate": tables.c / (tables.c + tables.d)}
        return {"rows": a + b, **rates, "lift": rate * (size + rest) / size, "woe": woe}


# One class against the rest, or against one other class, for each column of a table.

#: For one level against all the others, each categorical measure is one of these.
FOR_LEVELS = {
    "chi2_categorical": "chi2_docs",
    "info_gain_categorical": "info_gain",
    "information_value": "chi2_docs",
}
#: How far a score may fall short of what its p bears out. For a count it is about 2, at O = 0.
_MOST_UNDERSTATED = 5


class Contrasts:
    """What the contrasts of all the classes share."""

    def __init__(self, task: Task, rival: int | None) -> None:
        table, levels = task.table, task.table.levels
        self.task, self.rival, self.clusters = task, rival, Clusters(task.by_unit, rival)
        self.measure: Measure = MEASURES[FOR_LEVELS.get(task.measure.name, task.measure.name)]
        self.has_levels = levels is not None and task.method.categorical
        eligible = np.ones(table.n_features, np.bool_) if task.eligible is None else task.eligible
        #: The columns that may be listed, and that count as tests.
        self.allowed: Flags = eligible
        #: If missing values are left out: each level's feature's column for them.
        self.holes: Array | None = None
        if levels is not None and self.has_levels:
            self.allowed = eligible[levels.feature_indices] & ~levels.is_absent_term
            if task.missing != "level":
                self.allowed &= ~levels.is_missing
                of_feature = np.full(table.n_features, table.n_columns)
                of_feature[levels.feature_indices[levels.is_missing]] = np.flatnonzero(
                    levels.is_missing
                )
                self.holes = of_feature[levels.feature_indices]
        #: The task as one class is tested in it, where each level is a feature of its own.
        self.tested = replace(
            task, method=replace(task.method, name=self.measure.name, merge=False)
        )
        if not self.measure.is_test:  # its effects are those of the rows that have a feature
            self.tested = replace(task, method=Method("chi2_docs", exact=task.method.exact))
        #: If the test cannot be had, neither can the variance that an interval needs.
        self.why_no_intervals = why_no_pvalues(self.tested, rival)
        self.why_no_pvalues = self.why_no_intervals if self.measure.is_test else None
        self.whole = None if task.method.reads_values else self._crosstabs(table)

    def crosstabs(self, c: int) -> tuple[Crosstab, Crosstab, int]:
        """Return what is scored, what is shown beside the score, and the class's row in both."""
        if self.whole is not None and self.rival is None:
            return *self.whole, c
        return *self._crosstabs(self.task.table.one_against(c, self.rival)), 0

    def expressing(self, c: int) -> Floats | None:
        """Return the share of a class's cells that express each gene, and that of the others."""
        table = self.task.table
        if ANNOTATED not in table.assumptions or table.cells.doc_freq is None:
            return None
        pair = table.one_against(c, self.rival)
        counts = pair.cells.plane(Plane.PRESENCE).to_scipy(table.n_columns).toarray()
        with np.errstate(invalid="ignore"):
            return np.asarray(counts / pair.sizes[:, None])

    def _crosstabs(self, table: CountTable) -> tuple[Crosstab, Crosstab]:
        scored = Crosstab.of(table, self.measure.counts, self.task.method.yates)
        beside = Counted.TOKENS if table.cells.doc_freq is None else Counted.DOC_FREQ
        return scored, Crosstab.of(table, beside) if scored.counts is Counted.SUMS else scored


class Contrast:
    """One class's tables. A column past the table's last never occurs."""

    def __init__(self, shared: Contrasts, c: int) -> None:
        self._shared, self._class, self._formula = shared, c, shared.measure.formula

    @cached_property
    def _crosstabs(self) -> tuple[Crosstab, Crosstab, int]:
        return self._shared.crosstabs(self._class)

    @property
    def margins(self) -> tuple[float, float]:
        """What the counts in the class and outside it are out of."""
        _, shown, row = self._crosstabs
        return float(shown.sizes[row]), shown.n - float(shown.sizes[row])

    @property
    def least_log10_p(self) -> float:
        """The limit that strata or groups put on the p-values."""
        return -math.inf

    def candidates(self, direction: str, n: int | None) -> tuple[Array, Floats]:
        """Return columns that point in a direction, the best ``n`` among them, and their merit."""
        crosstab, _, row = self._crosstabs
        if direction == "present" and self._shared.holes is None:
            cells = crosstab.cells_of(row)
            columns, tables = crosstab.features[cells].astype(np.int64), crosstab.tables_of(cells)
        else:
            columns = np.arange(len(crosstab.totals))
            tables = self._tables(crosstab, columns)
        merit = tables.evaluate(self._formula)
        listed = tables.flipped.marks if direction == "absent" else tables.marks
        if direction == "both":
            listed |= tables.flipped.marks
        listed &= (tables.m > 0) & (merit > -np.inf) & self._shared.allowed.take(columns)
        if self._shared.measure.is_signed:
            merit = np.where(tables.delta < 0, -merit, merit)
        at = np.flatnonzero(listed)  # which is much quicker than indexing by flags
        return columns.take(at), merit.take(at)

    def residuals(self, columns: Array) -> Floats:
        """Return how far each column's count is above the expected, in standard deviations."""
        tables = self._tables(self._crosstabs[0], columns)
        return tables.evaluate(lambda each: each.delta / np.sqrt(each.m)) * tables.marks

    def shown(self, columns: Array) -> TwoByTwo:
        """Return the tables of rows or, for a token measure, of tokens."""
        return self._tables(self._crosstabs[1], columns)

    def effects(self, columns: Array) -> dict[str, Array]:
        """Return how strongly some columns point to the class, as its test has it."""
        found, log10_p = self._effects(columns), self._log10_p(columns)
        for names in (each for each in EFFECT_SIZES if each[0] in found):
            interval = Interval(*(found[name] for name in names)).agreeing(log10_p)
            if self._shared.why_no_intervals:
                interval = Interval.about(interval.estimate, np.full(len(columns), np.nan))
            found |= zip(names, interval, strict=True)
        return found

    def _effects(self, columns: Array) -> dict[str, Array]:
        shared, shown = self._shared, self.shown(columns)
        found, task = effects(shown), shared.tested
        has_variance = task.method.exact and not shared.why_no_intervals
        means = found["in_rate"], found["out_rate"]
        if task.measure.counts is Counted.SUMS:
            sums = self._tables(self._crosstabs[0], columns)
            means = divide(sums.a, sums.c), divide(sums.b, sums.d)
            found |= {"mean_in": means[0], "mean_out": means[1]}
            variance = divide(sums.a + sums.b, sums.c * sums.d)  # the textbook's, of Poisson counts
        elif not has_variance or procedure(task.method, task.has_sampling_weights).test is fisher:
            return found
        if has_variance:
            variance = self._test(columns).variance
        return found | dict(zip(RATIO, log2_ratio(*means, variance), strict=True))

    def lines(self, columns: Array, details: bool) -> dict[str, Array]:
        """Return the numbers of some columns, and whether each is ``absent``."""
        (score, absent), log10_p = self._scores(columns), self._log10_p(columns)
        lines = {"score": score, "log10_p": log10_p, "absent": absent}
        lines |= self._counted(columns) | self.shares(columns)
        if details:
            direction = np.where(absent, "absent", "present").astype(object)
            direction[np.add(lines["in_class"], lines["outside"]) == 0] = None
            lines |= {"direction": direction} | self.effects(columns)
            lines["log10_q"] = self._log10_q(columns, log10_p)
        segments = self.segments(columns) if self._shared.has_levels else {}
        return lines | {name: segments[name] for name in segments if details or name != "rest_rate"}

    def _log10_q(self, columns: Array, log10_p: Floats) -> Floats:
        """A column's q is at most its p times the number of tests. No greater p bears on it."""
        if not self._shared.measure.is_test or self._shared.why_no_pvalues or not len(columns):
            return np.full(len(columns), np.nan)
        tested = self._tested()
        most = log10_p.max() + math.log10(max(tested.sum(), 1))
        near, logs = np.flatnonzero(tested & self._may_reach(most)), np.zeros(len(tested) + 1)
        logs[near], logs[columns] = self._log10_p(near), log10_p
        return np.append(log10_adjusted(logs[:-1], tested), np.nan).take(columns)

    def _may_reach(self, log10_p: float) -> Flags | bool:
        """Return which columns may have so small a p.

        Fisher's is at least the chance of any one way to choose the rows that have the column.
        """
        task, crosstab = self._shared.tested, self._crosstabs[0]
        test = procedure(task.method, task.has_sampling_weights).test if task.method.exact else None
        return test is not fisher or -crosstab.totals * math.log10(max(crosstab.n, 1)) <= log10_p

    def _counted(self, columns: Array) -> dict[str, Array]:
        shown = self.shown(columns)
        return {"in_class": shown.a, "outside": shown.b}

    def shares(self, columns: Array) -> dict[str, Array]:
        """Return the plain shares of an AnnData object's cells that express some genes."""
        if (sides := self._shared.expressing(self._class)) is None:
            return {}
        inside, outside = np.pad(sides, ((0, 0), (0, 1)))[:, columns]
        return {"in_share": inside, "out_share": outside}

    def segments(self, columns: Array) -> dict[str, Array]:
        """Return some levels' rows, and the class's rate in them with its limits and its lift."""
        shared, tables = self._shared, self.shown(columns)
        found, n = segments(tables), np.full(len(columns), np.nan)
        if not shared.why_no_intervals:
            n = shared.clusters.effective_rows(self._class, columns, tables.a, tables.b)
        return found | dict(zip(CLASS_RATE, share(found["class_rate"], n), strict=True))

    def _scores(self, columns: Array) -> tuple[Floats, Flags]:
        tables = self._tables(self._crosstabs[0], columns)
        return tables.evaluate(self._formula), tables.flipped.marks

    def _tested(self) -> Flags:
        return self._shared.allowed & (self._crosstabs[0].totals > 0)

    def _log10_p(self, columns: Array) -> Floats:
        shared, task = self._shared, self._shared.task
        if not shared.measure.is_test or shared.why_no_pvalues:
            return np.full(len(columns), np.nan)
        if not task.method.exact:
            return log10_pvalues(self._scores(columns)[0], 1, 1)
        logs, levels = self._exact(columns), task.table.levels
        if levels is None or not shared.has_levels:
            return logs
        # A column that was read in the better of two ways pays for both in each of its levels.
        n_readings = 1 + levels.was_tried_twice[levels.feature_indices[columns]]
        paid: Floats = np.minimum(logs + np.log10(n_readings), 0.0)
        return paid

    def _exact(self, columns: Array) -> Floats:
        task = self._shared.tested
        if procedure(task.method, task.has_sampling_weights).test is fisher:
            tables = self._tables(self._crosstabs[0], columns)  # which may leave rows out
            return log10_fisher(tables.a, tables.b, tables.c, tables.d, n_threads=1)
        return self._test(columns).log10_p

    def _test(self, columns: Array) -> BestClass:
        task, at = self._shared.tested, columns
        is_apart = procedure(task.method, task.has_sampling_weights).test in (
            rao_scott,
            shuffled_sums,
        )
        if is_apart and 0 < len(columns) < task.table.n_columns:  # these need no other column
            distinct, at = np.unique(columns, return_inverse=True)
            few = replace(task, by_unit=task.table.in_full().only(distinct))
            found = best_class_test(few.one_against(self._class, self._shared.rival))
        else:
            found = self._test_of_all
        return BestClass(found.log10_p[at], found.variance[at])

    @cached_property
    def _test_of_all(self) -> BestClass:
        found = best_class_test(self._shared.tested.one_against(self._class, self._shared.rival))
        return BestClass(*(np.append(each, 0.0) for each in found))

    def _tables(self, crosstab: Crosstab, columns: Array) -> TwoByTwo:
        values, occurrences, totals = self._counts(crosstab, columns)
        sizes, holes = np.full(len(columns), crosstab.sizes[self._crosstabs[2]]), self._shared.holes
        if holes is None:
            return crosstab.tables(values, totals, sizes, occurrences, crosstab.n)
        ours, _, everyone = self._counts(crosstab, holes[columns])
        return crosstab.tables(values, totals, sizes - ours, occurrences, crosstab.n - everyone)

    def _counts(self, crosstab: Crosstab, columns: Array) -> tuple[Floats, Floats, Floats]:
        """Return the columns' values and occurrences in the class, and their totals."""
        at, occurs = self._places.take(columns), columns < len(crosstab.totals)
        (values, occurrences), stored = np.zeros((2, len(columns))), np.flatnonzero(at)
        at = crosstab.starts[self._crosstabs[2]] - 1 + at.take(stored)
        values[stored], occurrences[stored] = crosstab.values[at], crosstab.occurrences[at]
        return values, occurrences, crosstab.totals[columns * occurs] * occurs

    @cached_property
    def _places(self) -> Array:
        """Each column's place among the class's cells, from 1; or 0 if it has none."""
        crosstab, _, row = self._crosstabs
        features = crosstab.features[crosstab.cells_of(row)].astype(np.intp)
        places = np.zeros(len(crosstab.totals) + 1, np.uint32)
        places[features] = np.arange(1, len(features) + 1, dtype=np.uint32)
        return places


class AdjustedContrast(Contrast):
    """The same with covariates or groups; or for a trend, which has no counts to show."""

    def __init__(self, shared: Contrasts, c: int, test: AdjustedTest) -> None:
        super().__init__(shared, c)
        self._adjusted, self._reads_values = test, shared.task.method.reads_values
        self._root = np.append(np.sign(test.score_vector) * np.sqrt(test.statistic), 0.0)
        #: Each column's log₁₀ p, or NaN until it is first needed.
        self._known = np.where(self._root == 0, 0.0, np.nan)

    @property
    def margins(self) -> tuple[float, float]:
        if not self._reads_values:
            return super().margins
        table, rival = self._shared.task.table, self._shared.rival
        size = float(table.sizes[self._class])
        return size, table.weight - size if rival is None else float(table.sizes[rival])

    @property
    def least_log10_p(self) -> float:
        return self._adjusted.least_log10_p

    def candidates(self, direction: str, n: int | None) -> tuple[Array, Floats]:
        root, shared = self._root[:-1], self._shared
        merit = np.abs(root) if direction == "both" else root if direction == "present" else -root
        columns, method = np.flatnonzero((merit > 0) & shared.allowed), shared.task.method
        if not (method.is_adjusted and method.exact) or shared.why_no_pvalues:
            return columns, merit[columns]
        if n and n < len(columns):  # spare the p-values of those that are far behind
            leaders = columns[best_first(merit[columns], n)]
            is_near = self._may_reach(self._exact(leaders).max())
            columns = np.union1d(leaders, columns[is_near[columns]])
        return columns, by_p(self._exact(columns), merit[columns])

    def _may_reach(self, log10_p: float) -> Flags:
        least = statistic_of(np.array([min(log10_p, 0.0)]))
        return self._adjusted.statistic >= least / _MOST_UNDERSTATED

    def residuals(self, columns: Array) -> Floats:
        return self._root[columns]

    def _effects(self, columns: Array) -> dict[str, Array]:
        occurs = columns < len(self._root) - 1
        found = self._adjusted.effects(columns * occurs)
        found = {name: np.where(occurs, values, np.nan) for name, values in found.items()}
        if self._shared.task.method.grouped and not self._reads_values:
            found |= self._shared.clusters.groups(self._class, columns)
        return found

    def _counted(self, columns: Array) -> dict[str, Array]:
        unknown = np.full(len(columns), np.nan)
        return (
            {"in_class": unknown, "outside": unknown}
            if self._reads_values
            else super()._counted(columns)
        )

    def segments(self, columns: Array) -> dict[str, Array]:
        # The plain lift could point the other way from the adjusted test.
        plain = super().segments(columns)
        return {name: plain[name] for name in ("rows", *CLASS_RATE)}

    def _scores(self, columns: Array) -> tuple[Floats, Flags]:
        return np.append(self._adjusted.statistic, 0.0)[columns], self._root[columns] < 0

    def _tested(self) -> Flags:
        varies, levels = self._adjusted.by_feature[1] > 0, self._shared.task.table.levels
        if levels is not None and self._shared.has_levels:
            return varies[levels.feature_indices] & super()._tested()
        return self._shared.allowed & varies

    def _exact(self, columns: Array) -> Floats:
        if len(new := np.unique(columns[np.isnan(self._known[columns])])):
            self._known[new] = self._adjusted.log10_p(new)
        return self._known.take(columns)
