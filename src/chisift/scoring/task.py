"""What a combiner is handed: a table, and a request that it can answer."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from chisift.arrays import Flags
from chisift.counting.plan import MDL
from chisift.counting.table import Table
from chisift.errors import UsageError
from chisift.inputs.rows import HeldRows
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.method import Method
from chisift.scoring.ranking import Combined, Ranking
from chisift.scoring.registry import Counted, Measure


@dataclass(frozen=True)
class Task:
    """``held`` is there if the request needs the rows; at most ``k`` features will be kept."""

    table: Table
    method: Method
    held: HeldRows | None = None
    k: int = 0
    #: Whether nobody will look past the best ``k``, so that an order may end there.
    only_k: bool = False

    @property
    def measure(self) -> Measure:
        return self.method.measure

    @property
    def memory_limit(self) -> int | str | None:
        return self.method.memory_limit

    @property
    def data(self) -> HeldRows:
        assert self.held is not None, "the measure or the combiner must declare that it needs them"
        return self.held

    @cached_property
    def crosstab(self) -> Crosstab:
        """The quantity that the measure reads."""
        request = self.method
        return Crosstab.of(self.table, self.measure.counts, request.yates, request.n_threads)

    @property
    def missing(self) -> str:
        """The rule for missing categories: the request's, or what the table was counted with."""
        return self.method.missing or str(self.table.settings["missing"])

    @property
    def n_tests(self) -> int:
        """How many tests the best class is chosen from; two classes make one test."""
        n_classes = max(len(self.crosstab.classes), 1)
        return 1 if n_classes == 2 and not self.table.multilabel else n_classes

    @cached_property
    def eligible(self) -> Flags | None:
        """Which features pass ``min_df`` and ``max_df``; ``None`` if all are let through."""
        table, request = self.table, self.method
        low = table.settings.get("min_df") if request.min_df is None else request.min_df
        high = table.settings.get("max_df") if request.max_df is None else request.max_df
        if low is None and high is None:
            return None
        if table.levels is not None:
            raise UsageError(
                "{min_df} and {max_df} have no meaning for categories. Leave them out."
            )

        def rows(limit: float) -> float:
            return limit if isinstance(limit, Integral) else limit * table.weight

        frequency = Crosstab.of(table, Counted.DOC_FREQ).totals
        passing: Flags = frequency >= rows(low or 0) * (1 - 1e-14)
        passing &= frequency <= (np.inf if high is None else rows(high)) * (1 + 1e-14)
        if table.kind == "text" and not passing.any():
            raise UsageError("After pruning, no terms remain. Lower {min_df} or raise {max_df}.")
        return passing

    def ranking(self) -> Ranking:
        """Score every feature."""
        measure, eligible = self.measure, self.eligible
        combiner = self.method.combiner_for(self.table)
        found = combiner.function(self) if combiner else Combined(measure.formula(self))
        has_test = measure.is_test and combiner is not None and combiner.gives_pvalues
        test, levels = found.test if has_test else None, self.table.levels
        if test and self.method.exact is False and not test.calibrated:
            test = replace(test, log10_valid=None, is_chosen=True)
        if test and self.table.settings.get("bins") == MDL:
            test = replace(test, is_fitted=True)
        return Ranking(
            measure.name,
            combiner.name if combiner else None,
            found.score if eligible is None else np.where(eligible, found.score, 0.0),
            self.table.names,
            self.crosstab.totals > 0 if found.tested is None else found.tested,
            np.ones(len(found.score), np.bool_) if eligible is None else eligible,
            test,
            found.order,
            found.alone,
            self.method.n_threads,
            levels.readings if levels else None,
            forms=self.table.forms,
            taken_by=found.taken_by,
        )
