"""The list of measures, from which the API, the command line and the tests learn of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from chisift.arrays import Floats
from chisift.counting.cells import Wanted

Formula = TypeVar("Formula", bound=Callable[..., Floats])

COMBINES = ("joint", "max", "avg", "round_robin", "cover")


class Counted(Enum):
    """What a measure reads, which also settles the argument of its formula."""

    # The formula gets a `TwoByTwo`.
    SUMS = "each class's sum of values"
    PRESENCE = "the rows with and without the feature"
    FREQUENCY = "those rows and the feature's occurrences"
    TOKENS = "the occurrences of this term and of all others"
    # It gets a `Contingency`, a `Tally` of presence, or the matrix itself.
    LEVELS = "the rows at each level"
    TOTALS = "presence alone, without labels"
    ROWS = "pairs of rows, without labels"

    @property
    def wanted(self) -> Wanted:
        only_sums = self in (Counted.SUMS, Counted.TOKENS)
        return Wanted(sums=only_sums or self is Counted.FREQUENCY, presence=not only_sums)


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
        if self.counts is Counted.LEVELS:
            return ("joint", "max", "avg")
        return COMBINES[self.joint is None :] if self.needs_labels else ()


MEASURES: dict[str, Measure] = {}


def measure(name: str, **traits: Any) -> Callable[[Formula], Formula]:
    """Register a formula.

    Args:
        name: Its name as a ``method``.
        counts: What it reads.
        combine: The default way from classes to one ranking.
        joint: Its form for all classes at once, from a `Tally`, if it has one.
        is_test: Whether it follows the chi-squared distribution, and so has p-values.
        has_yates: Whether it heeds `TwoByTwo.yates`.
        is_signed: Whether it is negative, not large, for a feature that avoids the class.

    Where A = 0 a formula must rise or fall steadily with the class's size, so that the best class
    that lacks a feature is the largest or the smallest.
    """

    def register(formula: Formula) -> Formula:
        MEASURES[name] = Measure(name, formula, **traits)
        return formula

    return register
