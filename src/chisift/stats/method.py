"""The method that a user asks for, checked before any counting begins."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

import numpy as np

from chisift.arrays import Plain
from chisift.counting.cells import VALUE_POWERS, Plane, Planes
from chisift.counting.table import CountTable
from chisift.errors import Message, Option, UsageError, number_between, one_of, whole_number
from chisift.kernels.runtime.resources import budget
from chisift.options import MISSING_RULES, WEIGHT_TYPES, MeasureOptions, ScoringOptions
from chisift.stats.registry import COMBINERS, MEASURES, Combiner, Counted, Measure


@dataclass
class Method(MeasureOptions, ScoringOptions):
    """A measure, the way that it combines classes, and its test.

    The fields are the arguments of `chisift.score`; ``None`` leaves one as the counts were made.
    """

    name: str | None = None
    _: KW_ONLY
    missing: str | None = None
    merge: bool = False
    families: bool = False
    #: How a label that is a measurement is written.
    decimal: str | None = None
    dayfirst: bool | None = None
    #: Whether the rows come with covariates, and with groups.
    conditional: bool = False
    grouped: bool = False

    def __post_init__(self) -> None:
        one_of("exact", self.exact, (True, False, None))
        self.exact = self.exact is None or bool(self.exact)
        one_of("missing", self.missing or MISSING_RULES[0], MISSING_RULES)
        one_of("weight_type", self.weight_type or WEIGHT_TYPES[0], WEIGHT_TYPES)
        check_frequencies(self.min_df, self.max_df)
        whole_number("random_state", self.random_state, least=0)
        number_between("related", self.related, 0, 1000)
        if self.memory_limit is not None:
            budget(self.memory_limit)
        if self.combine is not None:
            one_of("combine", self.combine, dict.fromkeys(each.name for each in COMBINERS))
        if self.name is not None:
            one_of("method", self.name, MEASURES)
            self._check_options()

    def _check_options(self) -> None:
        """Refuse each option that would do nothing."""
        measure, combiner = self.measure, self._combiner(self.combine or "max")
        if self.combine is not None and self.combine not in measure.combines:
            raise self._no_meaning(Option("combine", self.combine), measure.combines)
        is_greedy = bool(combiner and combiner.gives_order and combiner.takes_given)
        served: dict[Option, Callable[[Measure], bool] | None] = {
            Option("yates", True): (lambda each: each.has_yates) if self.yates else None,
            Option("merge", True): (lambda each: each.counts is Counted.LEVELS)
            if self.merge
            else None,
            Option("given"): (lambda each: each.is_test or is_greedy) if self.conditional else None,
            Option("groups"): (lambda each: each.is_test) if self.grouped else None,
            Option("related"): (
                (lambda each: each.counts is Counted.ROWS)
                if self.related != Method.related
                else None
            ),
        }
        for option, serves in served.items():
            if serves and not serves(measure):
                raise UsageError(
                    "{option} has no meaning for {it!r}. Leave it out, or choose a {method} from: "
                    "{others}.",
                    option=option,
                    it=self.name,
                    others=methods_where(serves),
                )
        if self.is_trend and (self.yates or self.merge):
            other = Option("yates" if self.yates else "merge", True)
            raise UsageError("{it} has no meaning with {combine:trend}. Leave it out.", it=other)
        if not self.is_adjusted:
            return
        option = Option("groups" if self.grouped else "given")
        if not (combiner and combiner.takes_given) or (self.grouped and is_greedy):
            what = Message("{how} with {it}", how=Option("combine", self.combine), it=option)
            raise self._no_meaning(what, ("max",) if self.grouped else ("forward", "max"))
        if self.yates or self.merge:
            template = "{other} is for a plain table, and has no meaning with {it}. Leave it out."
            raise UsageError(
                template, other=Option("yates" if self.yates else "merge", True), it=option
            )

    @property
    def measure(self) -> Measure:
        assert self.name is not None, "the method has been resolved"
        return MEASURES[self.name]

    @property
    def categorical(self) -> bool:
        return self.measure.counts is Counted.LEVELS

    @property
    def reads_values(self) -> bool:
        """Whether the features may be any real numbers, as for ``chi2_trend``."""
        return self.measure.counts is Counted.VALUES

    @property
    def is_trend(self) -> bool:
        """Whether the label is a number, over which features may rise or fall."""
        return self.combine == "trend"

    def notation(self, settings: Plain | None = None) -> Plain:
        """Return how the label is written: as was said now, or else when a table was counted."""
        said = {"decimal": self.decimal, "dayfirst": self.dayfirst}
        return {k: (settings or {}).get(k) if v is None else v for k, v in said.items()}

    @property
    def needs_classes(self) -> bool:
        return self.measure.needs_labels and not self.is_trend

    @property
    def is_adjusted(self) -> bool:
        """Whether the tests allow for covariates or groups."""
        return self.conditional or self.grouped

    @property
    def planes(self) -> Planes:
        """What must be counted for the scores."""
        if self.reads_values:  # whose values may be negative or missing
            return frozenset([*VALUE_POWERS, Plane.GAPS])
        planes, is_filtered = self.measure.counts.planes, (self.min_df, self.max_df) != (None, None)
        if self.is_trend and Plane.SUMS in planes:  # since r has the values' variance in it
            planes |= {Plane.MOMENTS, *[Plane.LENGTHS] * (self.measure.counts is Counted.TOKENS)}
        return planes | {Plane.PRESENCE} if is_filtered or self.reads_rows else planes

    @property
    def reads_rows(self) -> bool:
        """Whether no table of counts is enough."""
        combiner = self._combiner(self.combine or self.measure.combine)
        is_greedy = bool(combiner and combiner.needs_rows)
        return is_greedy or self.families or self.measure.counts is Counted.ROWS

    def refuse_without_rows(self, where: str) -> None:
        """Raise if the method reads the rows, of which there are only counts."""
        if not self.reads_rows:
            return
        what, remedy = Option("combine", self.combine), Option("combine", "round_robin")
        if self.measure.counts is Counted.ROWS:
            what, remedy = Option("method", self.name), Option("method", "doc_freq")
        elif self.families:
            what, remedy = Option("families", True), Option("families", False)
        elif self.categorical or self.reads_values or self.conditional:
            remedy = Option("combine", "max")
        raise UsageError(
            "{what} needs all the rows at once, which {where} does not have. Use {remedy}, "
            "or give the rows themselves, all together.",
            what=what,
            where=where,
            remedy=remedy,
        )

    def require_labels(self, labelled: bool) -> None:
        """Raise if the method needs labels and there are none."""
        if self.measure.needs_labels and not labelled:
            raise ValueError(
                f"{self.name!r} requires y to be passed, but the target y is None. Give labels, "
                f"or use a method that needs none: {methods_where(lambda m: not m.needs_labels)}."
            )

    def check_kind(self, kind: str) -> None:
        """Raise if the method cannot be worked out from counts of this kind."""
        has_levels = kind == "categories"
        if self.categorical == has_levels or self.reads_values:
            return
        possible = methods_where(lambda each: (each.counts is Counted.LEVELS) == has_levels)
        remedy = Message(
            "Use one of {possible}; or count again with {it}",
            possible=possible,
            it=Option("categorical", self.categorical),
        )
        raise UsageError(
            "{it} cannot be computed from counts of {kind}. {remedy}.",
            it=Option("method", self.name),
            kind=kind,
            remedy=f"Choose from: {possible}" if kind == "text" else remedy,
        )

    def combiner_for(self, table: CountTable) -> Combiner | None:
        """Return the way to combine this table's classes."""
        name = self.combine or ("max" if self.is_adjusted else self.measure.combine)
        others = tuple(each for each in self.measure.combines if each != "joint")
        if name == "joint" and table.multilabel:
            if self.combine is not None:
                raise self._no_meaning(Message("{combine:joint} with several labels a row"), others)
            name = "max"
        if name == "joint" and self.yates:
            if np.count_nonzero(table.sizes) > 2:
                raise self._no_meaning(Message("{combine:joint} with {yates:True}"), others)
            name = "max"  # the same test
        return self._combiner(name)

    def _combiner(self, name: str | None) -> Combiner | None:
        fitting = [each for each in COMBINERS if each.name == name and each.serves(self.measure)]
        return min(fitting, key=lambda each: each.takes_given != self.is_adjusted, default=None)

    def _no_meaning(self, what: Option | Message, possible: tuple[str, ...]) -> UsageError:
        choice = (
            f"Choose from: {', '.join(possible)}" if possible else "It has no classes to combine"
        )
        template = "{what} has no meaning for {it!r}. {choice}."
        return UsageError(template, what=what, it=self.name, choice=choice)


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
