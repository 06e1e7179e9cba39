"""Testing a class within strata or between groups, from the table that has a row for each unit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import VALUE_POWERS, Plane, Sums
from chisift.counting.table import CountTable
from chisift.counting.units import Units
from chisift.errors import UsageError
from chisift.kernels.runtime.resources import steps
from chisift.stats.crosstab import quantity
from chisift.stats.measures import conditional
from chisift.stats.measures.one_class import DIFFERENCE, MEANS, RATIO, AdjustedTest, lower_to
from chisift.stats.measures.values import bounds_of, with_gaps_filled, with_powers
from chisift.stats.registry import Counted
from chisift.stats.significance.comparison import TOTAL, Comparison, UnitTable
from chisift.stats.significance.groups import Groups
from chisift.stats.significance.strata import Strata
from chisift.stats.significance.tokens import TokenStrata
from chisift.stats.task import Task

_Design = Strata | TokenStrata | Groups


@dataclass(frozen=True)
class UnitTables:
    """What is compared within strata and between groups: tables with a row for each unit."""

    task: Task
    units: Units
    #: As `UnitTable` has them. Values are summed about their ``origins``.
    powers: list[Sums]
    rows: Floats
    sizes: Floats
    origins: Floats | None = None

    @classmethod
    def of(cls, task: Task) -> UnitTables:
        table = task.by_unit.in_full()
        units, cells, levels = table.units, table.cells, table.levels
        if task.method.reads_values:
            table = with_powers(task, table)
            origins = np.zeros(table.n_features) if table.origins is None else table.origins
            return cls(task, units, with_gaps_filled(table), bounds_of(table), table.sizes, origins)
        if task.measure.counts is Counted.TOKENS:
            return cls._of_tokens(task, table)
        if task.measure.counts is Counted.SUMS:
            sums = [Sums(cells.starts, cells.columns, quantity(cells, Counted.SUMS))]
            if units.has_mixed_groups:
                table = with_powers(task, table).about(None)
                sums, rows = sums + with_gaps_filled(table)[1:], bounds_of(table)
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
    def _of_tokens(cls, task: Task, table: CountTable) -> UnitTables:
        cells, rows = table.cells, np.empty((0, table.n_columns))
        sums = [Sums(cells.starts, cells.columns, quantity(cells, Counted.SUMS))]
        if not task.method.grouped:
            table = with_powers(task, table, Plane.BY_LENGTH).about(None)
            sums += map(table.cells.plane, (*VALUE_POWERS[1:], Plane.BY_LENGTH))
            rows = bounds_of(table)
        # A group without a token has no shares. In a stratum, its rows are shuffled like any other.
        has_tokens = sums[0].by_row() > 0
        is_counted = has_tokens | (not (task.method.grouped and has_tokens.any()))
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
        return (self._test(design.compare(*classes[at])) for at in runs)

    def tests(self, classes: Sequence[int], rival: int | None = None) -> Iterator[AdjustedTest]:
        table, own, n_settled = self.task.by_unit, self.units.classes, 0
        for c in classes:
            pair = np.flatnonzero(((own == c) | (own == rival)) & (self.sizes > 0))
            design = self._whole if rival is None or not len(pair) else self._design(pair)
            test = self._test(design.compare(c))
            n_settled += test.least_log10_p == 0
            is_settled = n_settled == len(classes) and table.weight > table.class_sizes[c] > 0
            if is_settled and not self.task.method.grouped:
                raise UsageError(conditional.FIXES_THE_CLASS)
            yield test

    def _design(self, at: Array) -> _Design:
        table, units, method = self.task.by_unit, self.units, self.task.method
        powers = [each.take_rows(at) for each in self.powers]
        sizes, rows = self.sizes[at], self.rows
        if table.has_sampling_weights:  # whose scale means nothing, where rows are counted
            scales = self._rows_for_each_weight()[at]
            by_cell = np.repeat(scales, np.diff(powers[0].starts))
            powers = [each._replace(values=each.values * by_cell) for each in powers]
            sizes, rows = sizes * scales, rows.copy()
            rows[3:] /= table.row_weight
        strata, groups = (each and each.codes[at] for each in (units.strata, units.groups))
        classes = np.where(units.classes[at] < len(table.classes), units.classes[at], TOTAL)
        features = table.levels.feature_indices if table.levels and method.categorical else None
        known = powers, rows, classes, sizes, strata, groups, features
        by_unit = UnitTable(*known, method.reads_values, method.n_threads)
        if method.measure.counts is not Counted.TOKENS:
            return Groups(by_unit) if method.grouped else Strata(by_unit)
        if method.grouped:
            return Groups(by_unit.of_tokens() if powers[0].values.any() else by_unit)
        lengths = table.moments().lengths
        assert lengths is not None
        return TokenStrata(by_unit, lengths)

    def _rows_for_each_weight(self) -> Floats:
        """Return, for each unit, the rows of its stratum and group over their weight."""
        units, table = self.units, self.task.by_unit
        pools, whole, weights = units.pools, units.whole, table.sizes
        rows = units.sizes.get(Plane.ROWS, weights / table.row_weight)
        sums = (
            np.bincount(pools[whole], each[whole])
            for each in (np.maximum(rows, weights > 0), weights)
        )
        return divide(*sums)[pools]

    def _test(self, found: Comparison) -> AdjustedTest:
        def effects(columns: Array) -> dict[str, Array]:
            means = found.means(columns)
            if self.origins is None:
                named = dict(zip(("in_rate", "out_rate"), means.clip(0, 1), strict=True))
            else:
                means = means + self.origins[columns]
                named = dict(zip(MEANS, means, strict=True))
            if not self.task.method.reads_values:  # which may be negative, and so have no ratio
                named |= zip(RATIO, found.log2_ratio(columns), strict=True)
            if self.origins is not None:
                named |= zip(DIFFERENCE, found.difference(columns), strict=True)
            return named

        statistic, joint = found.statistic, found.together
        by_feature = joint[:2] if joint else (statistic, (found.variance > 0).astype(np.int64))
        lower = partial(lower_to, joint[2].take if joint else found.log10_p)
        tails = found.log10_p, lower, effects, found.least_log10_p
        return AdjustedTest(statistic, found.excess, by_feature, *tails)
