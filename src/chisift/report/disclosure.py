"""What a page may hold, so that it can be sent to someone who may not see the rows.

A name that few rows share can point to a person: a telephone number, a surname, a rare diagnosis.
So a page holds one only if the result itself prints it. The threshold is the minimum cell size of
statistical disclosure control (Hundepool and others, *Statistical Disclosure Control*, 2012).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags
from chisift.counting.table import Table, names_at
from chisift.display import counted
from chisift.errors import Message
from chisift.listing.lists import column_names
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.registry import Counted

#: The fewest rows that a term, a level or a class must have.
LEAST_ROWS = 5


@dataclass(frozen=True)
class Disclosure:
    """Which of a table's columns and classes a page may name."""

    table: Table
    #: The columns and the classes, by number, that the result prints.
    printed: Array
    printed_classes: Array
    #: Whether the page quotes the texts, which tells more than their rare terms would.
    is_quoting: bool = False

    @cached_property
    def columns(self) -> Flags:
        """Which terms, features or levels may be named."""
        table, levels = self.table, self.table.levels
        if self.is_quoting or (levels is None and table.names is None):
            return np.ones(table.n_columns, np.bool_)
        allowed = self._fewest_rows >= LEAST_ROWS
        allowed[self.printed] = True
        if levels is not None:
            allowed &= ~np.isin(levels.feature_indices, levels.identifiers)
        return allowed

    @cached_property
    def classes(self) -> Flags:
        """Which classes may be named."""
        mean_weight = self.table.weight / max(self.table.n_rows, 1)
        allowed = (self.table.class_sizes >= LEAST_ROWS * mean_weight) | self.is_quoting
        allowed[self.printed_classes] = True
        return allowed

    def names(self, columns: Array) -> Array:
        """Return some columns' names. A stem stands for itself where its spelling may be rare."""
        table, names = self.table, column_names(self.table, columns)
        if (forms := table.forms) is None or self.is_quoting:
            return names
        commonest = np.zeros(table.n_columns)
        np.maximum.at(commonest, forms.feature_indices, forms.counts)
        others = np.bincount(forms.feature_indices, forms.counts, table.n_columns) - commonest
        # Spellings are counted by occurrence, and each of another one accounts for a row at most.
        is_common = (self._fewest_rows - others >= LEAST_ROWS)[columns]
        is_shown = is_common | np.isin(columns, self.printed)
        return np.where(is_shown, names, names_at(table.names, columns))

    def statement(self, candidates: Array, noun: str) -> str:
        """Say what the page holds of the data, what it withholds, and how to get passages."""
        if self.is_quoting:
            return "This page quotes the data. Send it only to those who may read the texts."
        n_columns, n_classes = np.sum(~self.columns[candidates]), np.sum(~self.classes)
        withheld = [counted(n, of) for n, of in [(n_columns, noun), (n_classes, "class")] if n]
        have = "of" if self._has_rows else "that may have"
        said = [
            "This page holds counts and scores, and no row of the data.",
            withheld
            and f" It withholds {' and '.join(withheld)} {have} fewer than {LEAST_ROWS} rows.",
            self.table.levels and self.table.levels.identifiers and " It names no identifier.",
            self.table.forms and " A stem is shown as it is where its spelling may be as rare.",
            self.table.kind == "text"
            and Message(
                " For passages and rare terms, make it with --passages or, in Python, hand the "
                "texts and their labels to .report()."
            ),
        ]
        return Message.of(part for part in said if isinstance(part, str))

    @cached_property
    def _has_rows(self) -> bool:
        """Whether the table counts rows, and not weights or occurrences alone."""
        table, doc_freq = self.table, self.table.cells.doc_freq
        is_plain = table.weight == table.n_rows and not (table.sizes % 1).any()
        return is_plain and doc_freq is not None and not (doc_freq % 1).any()

    @cached_property
    def _fewest_rows(self) -> Array:
        """For each column, a number of rows that it is sure to have."""
        if self._has_rows:
            return Crosstab.of(self.table, Counted.DOC_FREQ).totals
        # One row can carry any weight or count, but it is in only one class.
        whole = self.table.whole
        values = whole.sums if whole.doc_freq is None else whole.doc_freq
        return np.bincount(whole.columns, values != 0, self.table.n_columns)
