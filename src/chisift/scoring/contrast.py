"""One class against the rest, or against one other class, for each column of a table."""

from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.scoring.effects import effects
from chisift.scoring.evidence import Evidence
from chisift.scoring.exact import log10_adjusted, log10_fisher
from chisift.scoring.ranking import is_rough
from chisift.scoring.registry import Counted, Measure
from chisift.scoring.tails import log10_pvalues
from chisift.scoring.tally import Tally, TwoByTwo


class Contrast:
    """Row ``c`` of two tallies: the one that is scored, and the one shown beside the score.

    ``is_whole`` says that p-values can be exact. A column past the table's last never occurs.
    """

    def __init__(
        self,
        evidence: Evidence,
        measure: Measure,
        tallies: tuple[Tally, Tally],
        c: int,
        is_whole: bool,
    ) -> None:
        self._evidence, self._measure, self._c, self._is_whole = evidence, measure, c, is_whole
        self._scored, self._shown = tallies

    @property
    def margins(self) -> tuple[float, float]:
        """What the counts in the class and outside it are out of."""
        size = float(self._shown.sizes[self._c])
        return size, self._shown.n - size

    @cached_property
    def allowed(self) -> Flags:
        """The columns that may be listed, and that count as tests."""
        table, eligible = self._evidence.table, self._evidence.eligible
        if table.levels is not None and self._evidence.missing != "level":
            eligible = table.levels.values.is_valid().to_numpy(zero_copy_only=False)
        return np.ones(table.n_columns, np.bool_) if eligible is None else eligible

    def candidates(self, direction: str) -> tuple[Array, Floats]:
        """Return the columns that point in a direction, and what their order goes by."""
        tally, cells = self._scored, self._scored.cells_of(self._c)
        if direction == "present":
            columns, tables = tally.features[cells].astype(np.int64), tally.tables_of(cells)
        else:
            columns = np.arange(len(tally.totals))
            tables = self._tables(tally, columns)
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
            lines |= {"direction": direction} | effects(shown)
            lines["log10_q"] = np.append(log10_adjusted(*self._all_tests()), np.nan)[columns]
        return lines

    def _tested(self, columns: Array) -> dict[str, Array]:
        tables, is_exact = self._tables(self._scored, columns), bool(self._evidence.request.exact)
        if self._scored.counts is Counted.SUMS:
            least = (tables.a + tables.b) * np.minimum(tables.c, tables.d) / tables.n
        else:
            holding = np.minimum(tables.a + tables.b, tables.c + tables.d)
            least = holding * np.minimum(tables.a + tables.c, tables.b + tables.d) / tables.n
        return {
            "score": tables.evaluate(self._measure.formula),
            "log10_p": self._log10_p(tables, is_exact),
            "absent": tables.flipped.marks,
            "rough": is_rough(least) & (tables.m > 0) & (self._measure.is_test and not is_exact),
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

    def _tables(self, tally: Tally, columns: Array) -> TwoByTwo:
        cells, (values, occurrences) = tally.cells_of(self._c), np.zeros((2, len(columns)))
        place = np.zeros(len(tally.totals) + 1, np.int32)
        place[tally.features[cells]] = np.arange(1, cells.stop - cells.start + 1)
        stored, occurs = np.flatnonzero(place[columns]), columns < len(tally.totals)
        at = cells.start - 1 + place[columns[stored]].astype(np.int64)
        values[stored], occurrences[stored] = tally.values[at], tally.occurrences[at]
        totals, sizes = tally.totals[columns * occurs] * occurs, tally.sizes[self._c]
        return tally.tables(values, totals, np.full(len(columns), sizes), occurrences, tally.n)
