"""What the user asked to have scored, checked before any counting begins."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from chisift.arrays import Flags
from chisift.checks import number_between, one_of, whole_number
from chisift.counting.cells import Wanted
from chisift.counting.table import Table
from chisift.scoring.categorical import MISSING_RULES
from chisift.scoring.registry import COMBINES, MEASURES, Counted, Measure
from chisift.scoring.tally import Tally

#: The method of counts that are scored without naming one.
DEFAULT_METHODS = {"matrix": "chi2", "text": "chi2_docs", "categories": "chi2_categorical"}


@dataclass(frozen=True)
class Request:
    """A method and its options. An option left as ``None`` comes from the table's settings."""

    method: str
    combine: str | None = None
    yates: bool = False
    min_df: float | None = None
    max_df: float | None = None
    missing: str | None = None
    #: How many features ``cover`` chooses.
    k: int = 1000
    related: float = 10
    random_state: int = 0
    n_threads: int | None = None

    def __post_init__(self) -> None:
        one_of("method", self.method, MEASURES)
        if self.combine is not None:
            one_of("combine", self.combine, COMBINES)
            if self.combine not in self.measure.combines:
                raise self._no_meaning(f"combine={self.combine!r}", self.measure.combines)
        if self.yates and not self.measure.has_yates:
            raise ValueError(
                f"yates=True has no meaning for {self.method!r}. It corrects "
                f"{methods_where(lambda each: each.has_yates)}."
            )
        if self.missing is not None:
            one_of("missing", self.missing, MISSING_RULES)
        check_frequencies(self.min_df, self.max_df)
        whole_number("k", self.k, least=0)
        whole_number("random_state", self.random_state, least=0)
        number_between("related", self.related, 0, 1000)

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Request":
        """Make a request from the options that have its fields' names."""
        return cls(
            **{each.name: options[each.name] for each in fields(cls) if each.name in options}
        )

    def keeping(self, k: int) -> "Request":
        """Return the request of someone who will keep ``k`` features."""
        return replace(self, k=k)

    @property
    def measure(self) -> Measure:
        return MEASURES[self.method]

    @property
    def categorical(self) -> bool:
        return self.measure.counts is Counted.LEVELS

    @property
    def wanted(self) -> Wanted:
        """What must be counted to answer."""
        filters = self.min_df is not None or self.max_df is not None
        wanted = self.measure.counts.wanted
        return Wanted(wanted.sums, wanted.presence or filters)

    @property
    def needs_rows(self) -> bool:
        return self.measure.counts is Counted.ROWS or self.combine == "cover"

    def refuse_if_rows_needed(self, where: str) -> None:
        """Raise if a table of counts is not enough."""
        if self.needs_rows:
            what = "combine='cover'" if self.combine == "cover" else f"method={self.method!r}"
            other = "combine='round_robin'" if self.combine == "cover" else "method='doc_freq'"
            raise ValueError(
                f"{what} needs all the rows at once, which {where} does not have. Use {other}, "
                "or give the rows in memory to chisift.score or a selector's fit."
            )

    def require_labels(self, labelled: bool) -> None:
        """Raise if the method needs labels and there are none."""
        if self.measure.needs_labels and not labelled:
            raise ValueError(
                f"{self.method!r} requires y to be passed, but the target y is None. Give labels, "
                f"or use a method that needs none: {methods_where(lambda m: not m.needs_labels)}."
            )

    def check_against(self, table: Table) -> None:
        """Raise if the table cannot answer."""
        self.require_labels(table.labelled)
        if table.weight == 0:
            raise ValueError("Every sample_weight is zero. Give some row a positive weight.")
        if self.categorical != (table.levels is not None):
            possible = methods_where(lambda m: (m.counts is Counted.LEVELS) != self.categorical)
            remedy = "with" if self.categorical else "without"
            raise ValueError(
                f"{self.method!r} cannot be computed from counts of {table.kind}. Use one of "
                f"{possible}; or count a matrix or table {remedy} categorical=True."
            )

    def combine_for(self, table: Table) -> str | None:
        """Return the way to combine this table's classes."""
        combine = self.combine or self.measure.combine
        if combine == "joint" and table.multilabel:
            if self.combine is None:
                return "max"
            raise self._no_meaning(
                "combine='joint' with several labels a row", self.measure.combines[1:]
            )
        if combine == "joint" and self.yates:
            if np.count_nonzero(table.sizes) <= 2:
                return "max"  # the same test
            raise self._no_meaning("combine='joint' with yates=True", self.measure.combines[1:])
        return combine

    def setting(self, name: str, table: Table) -> Any:
        """Return an option, or else what the table was counted with."""
        value = getattr(self, name)
        return table.settings.get(name) if value is None else value

    def eligible(self, table: Table) -> Flags | None:
        """Return which columns pass ``min_df`` and ``max_df``; ``None`` if all are let through."""
        low, high = self.setting("min_df", table), self.setting("max_df", table)
        if low is None and high is None:
            return None
        if table.levels is not None:
            raise ValueError("min_df and max_df have no meaning for categories. Leave them out.")
        frequency = Tally.of(table, Counted.PRESENCE).totals
        low, high = (
            default
            if limit is None
            else limit * (1 if isinstance(limit, Integral) else table.weight)
            for limit, default in ((low, 0), (high, np.inf))
        )
        passing: Flags = (frequency >= low * (1 - 1e-14)) & (frequency <= high * (1 + 1e-14))
        if table.kind == "text" and not passing.any():
            raise ValueError("After pruning, no terms remain. Lower min_df or raise max_df.")
        return passing

    def _no_meaning(self, what: str, possible: tuple[str, ...]) -> ValueError:
        choice = (
            f"Choose from: {', '.join(possible)}" if possible else "It has no classes to combine"
        )
        return ValueError(f"{what} has no meaning for {self.method!r}. {choice}.")


def check_frequencies(min_df: float | None, max_df: float | None) -> None:
    """Require each to be a whole number of documents or, as a float, a share of them."""
    for name, limit in (("min_df", min_df), ("max_df", max_df)):
        if isinstance(limit, Integral):
            whole_number(name, limit, least=0)
        elif limit is not None:
            number_between(f"{name}, unless it is an int,", limit, 0, 1)


def methods_where(test: Any) -> str:
    """List the methods whose measures pass a test, for a message."""
    return ", ".join(name for name, each in MEASURES.items() if test(each))
