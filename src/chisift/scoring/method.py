"""What the user asked to have scored, checked before any counting begins."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from chisift.checks import number_between, one_of, whole_number
from chisift.counting.cells import Wanted
from chisift.counting.table import Table
from chisift.errors import Message, Option, UsageError
from chisift.scoring.registry import COMBINERS, MEASURES, Combiner, Counted, Measure

MISSING_RULES = ("level", "drop", "spread")


@dataclass(frozen=True)
class Method:
    """A method and its options.

    `pipeline.settle` fills in the method. Any other ``None`` comes from the table's settings.
    """

    method: str | None = None
    combine: str | None = None
    yates: bool = False
    min_df: float | None = None
    max_df: float | None = None
    missing: str | None = None
    related: float = 10
    random_state: int = 0
    memory_limit: int | str | None = None
    n_threads: int | None = None
    exact: bool | None = None
    #: Whether the rows come with covariates.
    conditional: bool = False

    def __post_init__(self) -> None:
        if self.missing is not None:
            one_of("missing", self.missing, MISSING_RULES)
        check_frequencies(self.min_df, self.max_df)
        whole_number("random_state", self.random_state, least=0)
        number_between("related", self.related, 0, 1000)
        if self.combine is not None:
            one_of("combine", self.combine, dict.fromkeys(each.name for each in COMBINERS))
        if self.method is None:
            return
        one_of("method", self.method, MEASURES)
        if self.combine is not None and self.combine not in self.measure.combines:
            raise self._no_meaning(Option("combine", self.combine), self.measure.combines)
        if self.yates and not self.measure.has_yates:
            raise UsageError(
                "{yates:True} has no meaning for {it!r}. It corrects {others}.",
                it=self.method,
                others=methods_where(lambda each: each.has_yates),
            )
        one_of("exact", self.exact, (None, True, False))
        if self.conditional:
            self._check_given()
        if self.exact and not self.measure.has_exact_test:
            raise UsageError(
                "{exact:True} has no meaning for {it!r}. It is for {others}.",
                it=self.method,
                others=methods_where(lambda each: each.has_exact_test),
            )

    def _check_given(self) -> None:
        combiner = self._combiner(self.combine or "max")
        if not (
            self.measure.takes_given or (combiner and combiner.gives_order and combiner.takes_given)
        ):
            raise UsageError(
                "{given} has no meaning for {it!r}. Choose a {method} from: {others}.",
                it=self.method,
                others=methods_where(lambda each: each.takes_given),
            )
        if not (combiner and combiner.takes_given):
            ways = {
                each.name for each in COMBINERS if each.takes_given and each.serves(self.measure)
            }
            what = Message("{how} with {given}", how=Option("combine", self.combine))
            raise self._no_meaning(what, tuple(sorted(ways)))
        if self.yates or self.exact:
            raise UsageError(
                "{it} is for a plain 2×2 table, and {given} has its own calibration. Leave it out.",
                it=Option("yates" if self.yates else "exact", True),
            )

    @property
    def measure(self) -> Measure:
        assert self.method is not None, "the request has been settled"
        return MEASURES[self.method]

    @property
    def categorical(self) -> bool:
        return self.measure.counts is Counted.LEVELS

    @property
    def wanted(self) -> Wanted:
        """What must be counted to answer."""
        filters = self.min_df is not None or self.max_df is not None
        wanted = self.measure.counts.wanted
        return Wanted(wanted.sums, wanted.doc_freq or filters)

    @property
    def tests_rows(self) -> bool:
        """Whether even the test of one feature and one class reads the rows."""
        return self.conditional or self.measure.counts is Counted.VALUES

    @property
    def needs_rows(self) -> bool:
        combiner = self._combiner(self.combine or self.measure.combine)
        return self._reads_rows or bool(combiner and combiner.needs_rows)

    @property
    def _reads_rows(self) -> bool:
        return self.tests_rows or self.measure.counts is Counted.ROWS

    def refuse_if_rows_needed(self, where: str, can_sample: bool = False) -> None:
        """Raise if a table of counts is not enough, nor for a combiner a sample of the rows."""
        if not (self._reads_rows if can_sample else self.needs_rows):
            return
        what, remedy = Option("combine", self.combine), Message("Use {combine:round_robin}")
        if self.conditional:
            what, remedy = Option("given"), Message("Leave it out")
        elif self.measure.counts in (Counted.ROWS, Counted.VALUES):
            other = "chi2_categorical" if self.measure.needs_labels else "doc_freq"
            what, remedy = (
                Option("method", self.method),
                Message("Use {it}", it=Option("method", other)),
            )
        raise UsageError(
            "{what} needs all the rows at once, which {where} does not have. {remedy}, "
            "or give the rows themselves, all together.",
            what=what,
            where=where,
            remedy=remedy,
        )

    def require_labels(self, labelled: bool) -> None:
        """Raise if the method needs labels and there are none."""
        if self.measure.needs_labels and not labelled:
            raise ValueError(
                f"{self.method!r} requires y to be passed, but the target y is None. Give labels, "
                f"or use a method that needs none: {methods_where(lambda m: not m.needs_labels)}."
            )

    def check_kind(self, kind: str) -> None:
        """Raise if the method cannot be worked out from counts of this kind."""
        has_levels = kind == "categories"
        if self.categorical == has_levels:
            return
        possible = methods_where(lambda each: (each.counts is Counted.LEVELS) == has_levels)
        remedy = Message(
            "Use one of {possible}; or count a matrix or table {how} {categorical:True}",
            possible=possible,
            how="with" if self.categorical else "without",
        )
        raise UsageError(
            "{it} cannot be computed from counts of {kind}. {remedy}.",
            it=Option("method", self.method),
            kind=kind,
            remedy=f"Choose from: {possible}" if kind == "text" else remedy,
        )

    def check_against(self, table: Table) -> None:
        """Raise if the table cannot answer."""
        self.require_labels(table.labelled)
        if table.weight == 0:
            raise UsageError("Every {sample_weight} is zero. Give some row a positive weight.")
        self.check_kind(table.kind)

    def combiner_for(self, table: Table) -> Combiner | None:
        """Return the way to combine this table's classes."""
        name = self.combine or ("max" if self.conditional else self.measure.combine)
        others = tuple(each for each in self.measure.combines if each != "joint")
        if name == "joint" and table.multilabel:
            if self.combine is not None:
                raise self._no_meaning(Message("{combine:joint} with several labels a row"), others)
            name = "max"
        if name == "joint" and (self.yates or self.exact):
            if np.count_nonzero(table.sizes) > 2:
                only_2x2 = Option("yates" if self.yates else "exact", True)
                raise self._no_meaning(Message("{combine:joint} with {it}", it=only_2x2), others)
            name = "max"  # the same test
        return self._combiner(name)

    def _combiner(self, name: str | None) -> Combiner | None:
        fitting = [each for each in COMBINERS if each.name == name and each.serves(self.measure)]
        return min(fitting, key=lambda each: each.takes_given != self.conditional, default=None)

    def _no_meaning(self, what: Option | Message, possible: tuple[str, ...]) -> UsageError:
        choice = (
            f"Choose from: {', '.join(possible)}" if possible else "It has no classes to combine"
        )
        template = "{what} has no meaning for {it!r}. {choice}."
        return UsageError(template, what=what, it=self.method, choice=choice)


def check_frequencies(min_df: float | None, max_df: float | None) -> None:
    """Require each to be a whole number of documents or, as a float, a share of them."""
    for name, limit in (("min_df", min_df), ("max_df", max_df)):
        if isinstance(limit, Integral):
            whole_number(name, limit, least=0)
        elif limit is not None:
            number_between(Message("{it}, unless it is an int,", it=Option(name)), limit, 0, 1)


def methods_where(test: Callable[[Measure], object]) -> str:
    """List the methods whose measures pass a test, for a message."""
    return ", ".join(name for name, each in MEASURES.items() if test(each))
