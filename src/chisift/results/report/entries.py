"""What the classes' lists on a page are made of: terms, features, or the levels of columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift import pipeline
from chisift.arrays import Array
from chisift.counting.levels import Levels
from chisift.counting.table import CountTable, names_at
from chisift.data.matrices import Compressed
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.preparation import prepare, ranks_indicators
from chisift.plan import for_lists
from chisift.stats.crosstab import Crosstab
from chisift.stats.lists import Lists, has_top, in_every_class
from chisift.stats.registry import Counted
from chisift.stats.task import Task


def as_ranked(analysis: Analysis) -> Analysis:
    """Return the analysis of what was ranked: for some methods, a table's indicator features."""
    if not ranks_indicators(analysis.counts, analysis.method):
        return analysis
    task = prepare(analysis.counts, analysis.method)
    counts = replace(analysis.counts, tables=(task.by_unit,), data=task.rows)
    return replace(analysis, counts=counts, method=task.method)


@dataclass(frozen=True)
class Entries:
    """The things that an analysis scores in each class, numbered as `Lists.at` numbers them."""

    analysis: Analysis

    @classmethod
    def of(cls, analysis: Analysis) -> "Entries":
        """Take those of a ranking's method or, if it scores no single class, of the default."""
        method = analysis.method
        if method.measure.needs_labels:
            name = method.name if has_top(method.measure.name) else None
            if method.is_adjusted and not method.measure.is_test:  # as in forward selection
                name = None
            method = for_lists(analysis.counts, replace(method, name=name, combine=None))
        return cls(replace(analysis, method=method))

    def __len__(self) -> int:
        return self.table.n_features if self.levels is None else self.table.n_columns

    @cached_property
    def task(self) -> Task:
        task = prepare(self.analysis.counts, self.analysis.method)
        return replace(task, is_full=True)

    @property
    def table(self) -> CountTable:
        return self.task.table

    @property
    def has_classes(self) -> bool:
        return self.task.measure.needs_labels

    @property
    def levels(self) -> Levels | None:
        """The levels, if they and not whole features are the entries."""
        return self.table.levels if self.analysis.method.categorical else None

    @property
    def are_columns(self) -> bool:
        """Whether the entries are whole columns of a table, as in a test for a trend."""
        return self.levels is None and self.analysis.counts.table.kind == "categories"

    @property
    def noun(self) -> str:
        if self.levels is None:
            return self.table.noun
        return "feature" if self.levels.n_terms else "level"

    @property
    def values(self) -> Compressed | None:
        """The rows of a matrix that has no weights, if they are at hand."""
        data = self.task.rows
        is_plain = data is not None and self.levels is None and data.labels.weights is None
        return data.by_row if data is not None and is_plain else None

    @cached_property
    def crosstab(self) -> Crosstab | None:
        """What rates are worked out from, as in the lists; ``None`` if nothing was counted."""
        reads = self.task.measure.counts
        if reads is Counted.VALUES:
            return None
        by_token = reads is Counted.TOKENS or self.table.cells.doc_freq is None
        return Crosstab.of(self.table, Counted.TOKENS if by_token else Counted.DOC_FREQ)

    @cached_property
    def candidates(self) -> Array:
        """The entries that occur, and that may be ranked."""
        levels, eligible = self.levels, self.task.eligible
        kept = np.ones(len(self), np.bool_) if self.crosstab is None else self.crosstab.totals > 0
        if levels is not None:
            kept &= ~levels.is_absent_term & (~levels.is_missing | (self.task.missing == "level"))
        if eligible is not None:
            kept &= eligible if levels is None else eligible[levels.feature_indices]
        return np.flatnonzero(kept)

    def of_features(self, features: Array) -> Array:
        """Return the entry that each of some features is; -1 for a column that has levels."""
        if (levels := self.levels) is None:
            return features
        last = levels.starts[features + 1] - 1  # a term is absent, or else present
        return np.where(levels.is_term[last], last, -1)

    def in_classes(self, at: Array, labels: list[object]) -> Lists:
        """Score some entries, and any other levels of their columns, in each class in turn."""
        listing = replace(self.analysis.listing, classes=labels, details=True)
        if (levels := self.levels) is None:
            return in_every_class(self.task, listing, at, names_at(None, at))
        features = np.unique(levels.feature_indices[at])
        found = pipeline.lookup(replace(self.analysis, listing=listing), features.tolist())
        # A lookup merges only the columns that it is asked for, and so numbers levels otherwise.
        listed = self.candidates[np.isin(levels.feature_indices[self.candidates], features)]
        return replace(found, at=np.repeat(listed, len(labels)))

    def unmerged(self) -> "Entries":
        """Return the levels as they were before any were merged."""
        return Entries(replace(self.analysis, method=replace(self.analysis.method, merge=False)))
