"""The lists of measures and combiners, from which every front end and the tests learn of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from chisift.arrays import Floats
from chisift.counting.cells import Plane, Planes
from chisift.stats.ranking import Ranking

Formula = TypeVar("Formula", bound=Callable[..., Floats])
Combining = TypeVar("Combining", bound=Callable[..., Ranking])


class Counted(Enum):
    """What a measure reads, which also settles the argument of its formula."""

    # The formula gets a `TwoByTwo`.
    SUMS = "each class's sum of values"
    DOC_FREQ = "the rows with and without the feature"
    DOC_AND_TERM_FREQ = "those rows and the feature's occurrences"
    TOKENS = "the occurrences of this term and of all others"
    # It gets a `Contingency`.
    LEVELS = "the rows at each level"
    # It gets the `Task`.
    VALUES = "each row's own value, which may be any real number"
    TOTALS = "presence alone, without labels"
    ROWS = "pairs of rows, without labels"

    @property
    def planes(self) -> Planes:
        """The sums that its score is worked out from."""
        if self in (Counted.SUMS, Counted.TOKENS):
            return frozenset([Plane.SUMS])
        both = self is Counted.DOC_AND_TERM_FREQ
        return frozenset([Plane.PRESENCE, Plane.SUMS] if both else [Plane.PRESENCE])


TWO_BY_TWO = (Counted.SUMS, Counted.DOC_FREQ, Counted.DOC_AND_TERM_FREQ, Counted.TOKENS)


@dataclass(frozen=True)
class Measure:
    """A way of scoring features. See `measure`."""

    name: str
    formula: Callable[..., Floats]
    counts: Counted
    combine: str | None = None
    joint: Callable[..., Floats] | None = None
    is_test: bool = False
    has_yates: bool = False
    is_signed: bool = False
    corrected: Callable[..., tuple[Floats, Floats]] | None = None

    @property
    def summary(self) -> str:
        """The first line of the formula's docstring, and what it is worked out from."""
        line = (self.formula.__doc__ or "").partition("\n")[0].replace("``", "")
        return f"{line} From {self.counts.value}."

    @property
    def needs_labels(self) -> bool:
        return self.counts not in (Counted.TOTALS, Counted.ROWS)

    @property
    def combines(self) -> tuple[str, ...]:
        """The values of ``combine`` that mean something for this measure."""
        simplest_first = sorted(
            COMBINERS, key=lambda each: (each.gives_order, each.needs_rows, each.takes_given)
        )
        return tuple(dict.fromkeys(each.name for each in simplest_first if each.serves(self)))


@dataclass(frozen=True)
class Combiner:
    """A way from classes to one ranking. See `combiner`."""

    name: str
    function: Callable[..., Ranking]
    reads: tuple[Counted, ...] = TWO_BY_TWO
    needs_rows: bool = False
    takes_given: bool = False
    gives_order: bool = False
    is_own_test: bool = False

    def serves(self, measure: Measure) -> bool:
        """Return whether it can combine a measure."""
        if self.name == "joint" and measure.combine != "joint":
            return measure.counts in self.reads and measure.joint is not None
        return measure.counts in self.reads and (measure.is_test or not self.is_own_test)


MEASURES: dict[str, Measure] = {}
COMBINERS: list[Combiner] = []


def measure(name: str, **traits: Any) -> Callable[[Formula], Formula]:
    """Register a formula.

    Args:
        name: Its name as a ``method``.
        counts: What it reads.
        combine: The default way from classes to one ranking.
        joint: Its form for all classes at once, from a `Crosstab`, if it has one.
        is_test: Whether it follows the chi-squared distribution, and so has p-values, and a form
            that allows for covariates and groups.
        has_yates: Whether it heeds `TwoByTwo.yates`.
        is_signed: Whether it is negative, not large, for a feature that avoids the class.
        corrected: For a measure of levels that grows with their number by chance alone: from the
            tables, its corrected value, and what the order is to follow.

    Where A = 0 a formula must rise or fall steadily with the class's size, so that the best class
    that lacks a feature is the largest or the smallest. Where a term marks the class, the formula
    must not fall as A or the occurrences rise, nor rise with B, so that `cover` can skip tables.
    """

    def register(formula: Formula) -> Formula:
        MEASURES[name] = Measure(name, formula, **traits)
        return formula

    return register


def combiner(name: str, **traits: Any) -> Callable[[Combining], Combining]:
    """Register a function from `Task` to `Ranking`.

    Several may share a name, each for the measures that it ``reads``.

    Args:
        name: Its name as a ``combine``.
        reads: What its measures read; by default, any 2×2 table.
        needs_rows: Whether it reads `Task.rows`, and not only the table.
        takes_given: Whether it allows for covariates.
        gives_order: Whether it takes features in turn, so that only the first k need care.
        is_own_test: Whether its test takes the place of the formula, so that it serves only tests.
    """

    def register(function: Combining) -> Combining:
        COMBINERS.append(Combiner(name, function, **traits))
        return function

    return register
