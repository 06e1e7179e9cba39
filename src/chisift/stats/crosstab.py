"""One counted quantity with its margins, and the 2×2 tables made from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets
from chisift.counting.cells import Cells, Sums
from chisift.counting.table import CountTable
from chisift.kernels.arithmetic import add_at
from chisift.kernels.runtime.resources import run, steps, thread_count
from chisift.kernels.scoring import margins_of_cells, two_by_two
from chisift.stats.registry import Counted

#: Tables handed to a formula at a time, so that its temporaries stay in the cache.
_BLOCK = 1 << 15
#: Beyond these totals, the products in a formula overflow.
_LARGEST_TOTAL = {Counted.SUMS: 1e150, Counted.TOKENS: 1e60}
#: A Δ below this share of AD is the rounding error of weighted sums.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class TwoByTwo:
    """Many tables of a term and a class, a table at each index.

    ::

                          in the class   outside it
        has the term           a             b
        lacks the term         c             d

    ``delta`` is ad - bc, correctly rounded or nearly; ``m`` is the product of the four margins.
    For `Counted.SUMS`, c and d are the rows in and outside the class, and ``m`` is (a + b)cd.
    """

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    delta: Floats
    m: Floats
    n: float | Floats
    #: The term's occurrences in the class.
    occurrences: Floats
    yates: bool

    @property
    def flipped(self) -> "TwoByTwo":
        """The tables of the rest against the class."""
        return replace(self, a=self.b, b=self.a, c=self.d, d=self.c, delta=-self.delta)

    @property
    def marks(self) -> Flags:
        """Where the term's presence marks the class: Δ > 0, by more than rounding."""
        return self.delta > _ROUNDING * self.a * self.d

    def evaluate(self, formula: "Formula") -> Floats:
        """Apply a formula; a table with an empty margin scores 0."""
        with np.errstate(all="ignore"):
            values = formula(self)
        np.copyto(values, 0.0, where=self.m == 0)
        return values

    def marking(self, formula: "Formula") -> Floats:
        """Return a formula's values where the term marks the class, and -∞ elsewhere."""
        return np.where(self.marks, self.evaluate(formula), -np.inf)


Formula = Callable[[TwoByTwo], Floats]


@dataclass(frozen=True)
class Crosstab:
    """The cells of each class, for one quantity."""

    counts: Counted
    starts: Offsets
    features: Codes
    values: Floats
    occurrences: Floats
    #: Each feature's total, over all rows.
    totals: Floats
    #: Each class's margin (its rows, or its tokens) and the grand total.
    sizes: Floats
    n: float
    #: Each class's rows.
    rows: Floats
    yates: bool = False
    n_threads: int | None = None

    @classmethod
    def of(
        cls, table: CountTable, counts: Counted, yates: bool = False, n_threads: int | None = None
    ) -> "Crosstab":
        """Take from a table what a measure reads."""
        cells, whole = table.cells.rows(0, len(table.classes)), table.whole
        values, totals = quantity(cells, counts), np.zeros(table.n_columns)
        add_at(totals, None, whole.columns, quantity(whole, counts))
        occurrences = values if cells.sums is None else cells.sums
        overflows = counts is Counted.DOC_AND_TERM_FREQ and not np.isfinite(
            occurrences.max(initial=0)
        )
        if overflows or not totals.max(initial=0) <= _LARGEST_TOTAL.get(counts, np.inf):
            raise ValueError("The values in X are too large to be scored. Scale them down.")
        sizes, n = table.class_sizes, table.weight
        if counts is Counted.TOKENS:
            sizes = Sums(cells.starts, cells.columns, values).by_row()
            n = float(totals.sum() if table.multilabel else sizes.sum())
        parts = (cells.starts, cells.columns, values, occurrences, totals, sizes, n)
        return cls(counts, *parts, table.class_sizes, yates, n_threads)

    @cached_property
    def classes(self) -> Array:
        """The classes that hold anything."""
        return np.flatnonzero(self.sizes)

    @property
    def sums(self) -> Sums:
        """The cells, as the tests take them."""
        return Sums(self.starts, self.features, self.values)

    def cells_of(self, c: int) -> slice:
        """Return where a class's cells stand."""
        return slice(self.starts[c], self.starts[c + 1])

    def tables(
        self, values: Floats, totals: Floats, sizes: Floats, occurrences: Floats, n: float | Floats
    ) -> TwoByTwo:
        """Return the tables that have these values of A, feature totals and class sizes."""
        tables, ns = np.empty((6, len(values))), np.full(len(values), n, np.float64)
        two_by_two(values, totals, sizes, ns, self.counts is not Counted.SUMS, tables)
        a, b, c, d, delta, m = tables
        return TwoByTwo(a, b, c, d, delta, m, n, occurrences, self.yates)

    def tables_of(self, cells: slice) -> TwoByTwo:
        """Return the tables of a run of cells."""
        margins = np.empty((2, cells.stop - cells.start))
        margins_of_cells(self.starts, self.features, self.totals, self.sizes, cells.start, margins)
        totals, sizes = margins
        return self.tables(self.values[cells], totals, sizes, self.occurrences[cells], self.n)

    def on_cells(self, formula: Formula) -> Floats:
        """Return a formula's value for every stored cell."""
        return self._blockwise(formula, self.tables_of, len(self.values))

    def on_absent(self, formula: Formula, totals: Floats, sizes: Floats) -> Floats:
        """Return a formula's value for features that classes of these sizes lack."""

        def tables(part: slice) -> TwoByTwo:
            none = np.zeros(part.stop - part.start)
            return self.tables(none, totals[part], sizes[part], none, self.n)

        return self._blockwise(formula, tables, len(totals))

    def _blockwise(self, formula: Formula, tables: Callable[[slice], TwoByTwo], n: int) -> Floats:
        values = np.empty(n)

        def fill(part: slice) -> None:
            values[part] = tables(part).evaluate(formula)

        run(fill, steps(n, _BLOCK), thread_count(self.n_threads, 2 * n))
        return values


def quantity(cells: Cells, counts: Counted) -> Floats:
    """Return the values of the cells that a measure reads."""
    values = cells.sums if counts in (Counted.SUMS, Counted.TOKENS) else cells.doc_freq
    if values is None:
        raise ValueError(
            "Earlier batches were counted for another method. Fit again with this one."
        )
    return values
