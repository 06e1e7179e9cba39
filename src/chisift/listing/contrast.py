"""One class against the rest, or against one other class, for each column of a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.listing.effects import effects
from chisift.measures.conditional import ClassTest
from chisift.scoring.crosstab import Crosstab, TwoByTwo
from chisift.scoring.ranking import best_first, by_p, has_low_expected
from chisift.scoring.registry import Counted, Measure
from chisift.significance.chi_squared import log10_pvalues, statistic_of
from chisift.significance.fisher import log10_adjusted, log10_fisher

#: How far a score may fall short of what its p bears out. For a count it is about 2, at O = 0.
_MOST_UNDERSTATED = 5


class Basis(NamedTuple):
    """What all the classes' contrasts share."""

    measure: Measure
    #: The columns that may be listed, and that count as tests.
    allowed: Flags
    #: Whether the p-values shown are exact; and whether those that are adjusted are.
    exact: bool
    is_whole: bool
    #: If missing values are left out: for each level, the column of its feature's missing value.
    holes: Array | None = None


class Contrast:
    """Row ``c`` of two tallies: the one that is scored, and the one shown beside the score.

    A column past the table's last never occurs.
    """

    def __init__(self, basis: Basis, crosstabs: tuple[Crosstab, Crosstab], c: int) -> None:
        self._measure, self.allowed, self._exact, self._is_whole, self._holes = basis
        (self._scored, self._shown), self._c = crosstabs, c

    @property
    def margins(self) -> tuple[float, float]:
        """What the counts in the class and outside it are out of."""
        size = float(self._shown.sizes[self._c])
        return size, self._shown.n - size

    def candidates(self, direction: str, n: int | None) -> tuple[Array, Floats]:
        """Return columns that point in a direction, the best ``n`` among them, and their merit."""
        crosstab, cells = self._scored, self._scored.cells_of(self._c)
        if direction == "present" and self._holes is None:
            columns, tables = crosstab.features[cells].astype(np.int64), crosstab.tables_of(cells)
        else:
            columns = np.arange(len(crosstab.totals))
            tables = self._tables(crosstab, columns)
        merit = tables.evaluate(self._measure.formula)
        listed = tables.flipped.marks if direction == "absent" else tables.marks
        if direction == "both":
            listed |= tables.flipped.marks
        listed &= (tables.m > 0) & (merit > -np.inf) & self.allowed[columns]
        if self._measure.is_signed:
            merit = np.where(tables.delta < 0, -merit, merit)
        return columns[listed], merit[listed]

    def pull(self, columns: Array) -> Floats:
        """Return how far each column's count is above the expected, in standard deviations."""
        tables = self._tables(self._scored, columns)
        return tables.evaluate(lambda each: each.delta / np.sqrt(each.m)) * tables.marks

    def shown(self, columns: Array) -> TwoByTwo:
        """Return the tables of rows or, for a token measure, of tokens."""
        return self._tables(self._shown, columns)

    def lines(self, columns: Array, details: bool) -> dict[str, Array]:
        """Return the numbers of some columns, whether each is ``absent``, and its p ``rough``."""
        shown = self.shown(columns)
        lines = self._tested(columns) | {"in_class": shown.a, "outside": shown.b}
        if details:
            direction = np.where(lines["absent"], "absent", "present").astype(object)
            direction[shown.a + shown.b == 0] = None
            lines |= {"direction": direction} | effects(shown)
            lines["log10_q"] = np.append(log10_adjusted(*self._all_tests()), np.nan)[columns]
        return lines

    def _tested(self, columns: Array) -> dict[str, Array]:
        tables, is_exact = self._tables(self._scored, columns), self._exact
        if self._scored.counts is Counted.SUMS:
            least = (tables.a + tables.b) * np.minimum(tables.c, tables.d) / tables.n
        else:
            holding = np.minimum(tables.a + tables.b, tables.c + tables.d)
            least = holding * np.minimum(tables.a + tables.c, tables.b + tables.d) / tables.n
        return {
            "score": tables.evaluate(self._measure.formula),
            "log10_p": self._log10_p(tables, is_exact),
            "absent": tables.flipped.marks,
            "rough": has_low_expected(least)
            & (tables.m > 0)
            & (self._measure.is_test and not is_exact),
        }

    def _all_tests(self) -> tuple[Floats, Flags]:
        """Return the p-values that ``alpha`` would go by, and which of them are tests."""
        tables = self._tables(self._scored, np.arange(len(self.allowed)))
        tested = self.allowed & (self._scored.totals > 0) & self._measure.is_test
        return self._log10_p(tables, self._is_whole), tested

    def _log10_p(self, tables: TwoByTwo, is_exact: bool) -> Floats:
        if not self._measure.is_test:
            return np.full(len(tables.a), np.nan)
        if is_exact:
            return log10_fisher(tables.a, tables.b, tables.c, tables.d, n_threads=1)
        return log10_pvalues(tables.evaluate(self._measure.formula), 1, n_threads=1)

    def _tables(self, crosstab: Crosstab, columns: Array) -> TwoByTwo:
        values, occurrences, totals = self._counts(crosstab, columns)
        sizes = np.full(len(columns), crosstab.sizes[self._c])
        if self._holes is None:
            return crosstab.tables(values, totals, sizes, occurrences, crosstab.n)
        ours, _, everyone = self._counts(crosstab, self._holes[columns])
        return crosstab.tables(values, totals, sizes - ours, occurrences, crosstab.n - everyone)

    def _counts(self, crosstab: Crosstab, columns: Array) -> tuple[Floats, Floats, Floats]:
        """Return the columns' values and occurrences in the class, and their totals."""
        cells, (values, occurrences) = crosstab.cells_of(self._c), np.zeros((2, len(columns)))
        place = np.zeros(len(crosstab.totals) + 1, np.int32)
        place[crosstab.features[cells]] = np.arange(1, cells.stop - cells.start + 1)
        stored, occurs = np.flatnonzero(place[columns]), columns < len(crosstab.totals)
        at = cells.start - 1 + place[columns[stored]].astype(np.int64)
        values[stored], occurrences[stored] = crosstab.values[at], crosstab.occurrences[at]
        return values, occurrences, crosstab.totals[columns * occurs] * occurs


class ContrastGiven(Contrast):
    """The same by the score test: given covariates, or of a trend, which has no counts to show."""

    def __init__(
        self, basis: Basis, crosstabs: tuple[Crosstab, Crosstab], c: int, test: ClassTest
    ) -> None:
        super().__init__(basis, crosstabs, c)
        self._test, self._is_given = test, test.columns.task.method.conditional
        self._root = np.append(np.sign(test.excess) * np.sqrt(test.statistic), 0.0)

    def candidates(self, direction: str, n: int | None) -> tuple[Array, Floats]:
        root = self._root[:-1]
        merit = np.abs(root) if direction == "both" else root if direction == "present" else -root
        columns = np.flatnonzero((merit > 0) & self.allowed)
        if not self._is_given:
            return columns, merit[columns]
        if n and n < len(columns):  # spare the saddlepoint those that are far behind
            leaders = columns[best_first(merit[columns], n)]
            least = statistic_of(self._calibrated(leaders)).min() / _MOST_UNDERSTATED
            columns = np.union1d(leaders, columns[merit[columns] ** 2 >= least])
        return columns, by_p(self._calibrated(columns), merit[columns])

    def pull(self, columns: Array) -> Floats:
        return self._root[columns]

    def shown(self, columns: Array) -> TwoByTwo:
        tables, unknown = super().shown(columns), np.full(len(columns), np.nan)
        return (
            replace(tables, a=unknown, b=unknown)
            if self._shown.counts is Counted.VALUES
            else tables
        )

    def _tested(self, columns: Array) -> dict[str, Array]:
        root, score = self._root[columns], np.append(self._test.statistic, 0.0)[columns]
        if self._is_given:
            log10_p, rough = self._calibrated(columns), np.zeros(len(root), np.bool_)
        else:
            least = np.append(self._test.columns.fill, 0.0)[columns] * min(self.margins)
            log10_p, rough = log10_pvalues(score, 1), has_low_expected(least)
        return {"score": score, "log10_p": log10_p, "absent": root < 0, "rough": rough}

    def _all_tests(self) -> tuple[Floats, Flags]:
        varies = self._test.sums.variance > 0
        return self._calibrated(np.arange(len(varies))), self.allowed & varies

    def _calibrated(self, columns: Array) -> Floats:
        log10_p, varies = np.zeros(len(columns)), self._root[columns] != 0
        log10_p[varies] = self._test.log10_p(columns[varies])
        return log10_p
