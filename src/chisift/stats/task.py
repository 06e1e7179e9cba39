"""What a measure is handed: a table that is ready to score, and the method to score it by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from chisift.arrays import Flags
from chisift.counting.counts import Dataset
from chisift.counting.table import CountTable, TermTable
from chisift.data.classes import EncodedLabels
from chisift.errors import UsageError
from chisift.stats.crosstab import Crosstab
from chisift.stats.method import Method
from chisift.stats.registry import Counted, Measure
from chisift.stats.significance.permutation import count_tests

#: How many features `cover` and `forward` choose unless a rule says.
CHOSEN = 1000


@dataclass(frozen=True)
class Task:
    """``rows`` are there if the method needs them."""

    #: The table with its strata and groups, if it has any.
    by_unit: CountTable
    method: Method
    rows: Dataset | None = None
    #: How many features are chosen one at a time, and how many anyone will look at; by default all.
    k: int = CHOSEN
    n_ranked: int | None = None

    #: What a reader must be told of how the features were made.
    notes: Sequence[str] = ()
    #: Whether `table` has cells for its implied levels too, as lists need.
    is_full: bool = False

    @cached_property
    def table(self) -> CountTable:
        """The table by class, which takes a pass over any strata and groups."""
        return self.by_unit.by_class().in_full() if self.is_full else self.by_unit.by_class()

    @property
    def measure(self) -> Measure:
        return self.method.measure

    @property
    def memory_limit(self) -> int | str | None:
        return self.method.memory_limit

    @property
    def data(self) -> Dataset:
        assert self.rows is not None, "the measure or the combiner must declare that it needs them"
        return self.rows

    @cached_property
    def crosstab(self) -> Crosstab:
        """The quantity that the measure reads."""
        return Crosstab.of(
            self.table, self.measure.counts, self.method.yates, self.method.n_threads
        )

    def one_against(self, c: int, rival: int | None) -> "Task":
        """Return the task of two classes: one, and its rival or else all the other rows."""
        rows = self.rows
        if (
            rows is not None
            and self.has_sampling_weights
            and (weights := rows.labels.weights) is not None
        ):
            codes = rows.labels.codes
            weights = weights if rival is None else weights * np.isin(codes, (c, rival))
            labels = EncodedLabels(np.arange(2), (codes == c).astype(np.uint32), weights=weights)
            rows = replace(rows, labels=labels)
        return replace(self, by_unit=self.table.in_full().one_against(c, rival), rows=rows)

    @property
    def missing(self) -> str:
        """The rule for missing categories: the method's, or what the table was counted with."""
        return self.method.missing or str(self.by_unit.settings.get("missing", "level"))

    @property
    def n_tests(self) -> int:
        """How many tests the best class is chosen from."""
        table = self.by_unit
        return count_tests(int(np.count_nonzero(table.class_sizes)), table.multilabel)

    @property
    def has_sampling_weights(self) -> bool:
        return self.by_unit.has_sampling_weights

    @property
    def needs_model(self) -> bool:
        """Whether the test is a model of the rows, for measured covariates or sampling weights."""
        if self.rows is None or self.method.grouped:
            return False
        if given := self.rows.given:
            return bool(len(given.measurements)) or self.has_sampling_weights
        return self.method.is_trend and self.has_sampling_weights

    @property
    def reads_rows_for_trend(self) -> bool:
        """Whether each row is a unit of a trend, as it is for a model or a label of many values."""
        return self.rows is not None and (self.needs_model or not self.rows.planes)

    @cached_property
    def eligible(self) -> Flags | None:
        """Which features may be ranked, as they pass ``min_df`` and ``max_df``; ``None`` if all."""
        table, method = self.by_unit, self.method
        low = table.settings.get("min_df") if method.min_df is None else method.min_df
        high = table.settings.get("max_df") if method.max_df is None else method.max_df
        if low is None and high is None and not table.excluded:
            return None
        passing = np.ones(table.n_features, np.bool_)
        passing[list(table.excluded)] = False
        if low is None and high is None:
            return passing
        if table.levels is not None or method.reads_values:
            raise UsageError(
                "{min_df} and {max_df} have no meaning for {it!r}. Leave them out.", it=method.name
            )

        def rows(limit: float) -> float:
            return limit if isinstance(limit, Integral) else limit * table.weight

        doc_freq = Crosstab.of(self.table, Counted.DOC_FREQ).totals
        passing &= doc_freq >= rows(low or 0) * (1 - 1e-14)
        passing &= doc_freq <= (np.inf if high is None else rows(high)) * (1 + 1e-14)
        if isinstance(table, TermTable) and not passing.any():
            raise UsageError("After pruning, no terms remain. Lower {min_df} or raise {max_df}.")
        return passing
