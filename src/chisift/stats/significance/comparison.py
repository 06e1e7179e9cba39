"""What the tests within strata and between groups take, and what they give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide
from chisift.counting.cells import Sums
from chisift.stats.significance.intervals import Interval, difference, log2_ratio

#: The class of a unit that holds all its stratum's or group's rows.
TOTAL = -1


@dataclass(frozen=True)
class UnitTable:
    """Sums with a row for each class, stratum and group that occurs.

    Weights must be frequencies, and no value may be missing. To compare a class with one other,
    leave out the remaining classes' units.
    """

    #: For 0/1 features and levels, one table of document frequencies. For values, four tables with
    #: the same cells, of the sums of x, x², x³ and x⁴.
    powers: Sequence[Sums]
    #: For values, each column's least and greatest, as two rows; for others, no row. If every group
    #: has one class, the sums of x will do, with four more rows: the mean and the central sums.
    rows: Floats
    #: Each unit's class and number of rows. Where a row may have several labels, each stratum or
    #: group also has a unit of class `TOTAL`.
    classes: Array
    sizes: Floats
    #: Each unit's stratum and group, as whole numbers from 0.
    strata: Array | None = None
    groups: Array | None = None
    #: For levels, each column's feature. Every level's cells must be stored.
    features: Array | None = None
    #: Whether the values are taken about typical ones, so that 0 is nothing special.
    has_origins: bool = False
    n_threads: int | None = None

    @property
    def n_columns(self) -> int:
        return int(self.rows.shape[1])

    @cached_property
    def is_whole(self) -> Flags:
        """Which units add up to all the rows."""
        is_total: Flags = self.classes == TOTAL
        return is_total | ~is_total.any()

    def of_tokens(self) -> "UnitTable":
        """Return the table in which each token is a row, which has one feature and no other."""
        sums = self.powers[0]
        return replace(self, powers=[sums], rows=self.rows[:0], sizes=sums.by_row())


@dataclass(frozen=True)
class Comparison:
    """One class against the rest. Arrays have a place for each column: a feature, or a level."""

    #: Σ (the class's sum × the rest's share) over strata, and the same with the sides swapped.
    inside: Floats
    outside: Floats
    #: The variance of their difference.
    variance: Floats
    #: What they are over, to be means: Σ n₁ n₀ / m over strata.
    weights: Floats
    #: Gives log₁₀ p of some columns.
    log10_p: Callable[[Array], Floats]
    #: No feature could have a smaller p-value. Above log₁₀ 0.05, the groups or strata are too few
    #: to show anything; at 0, they fix the class.
    least_log10_p: float
    #: For levels: each feature's statistic, degrees of freedom and log₁₀ p, with them together.
    together: tuple[Floats, Array, Floats] | None = None
    #: The degrees of freedom of each variance, if it is estimated.
    df: Floats | None = None

    @cached_property
    def excess(self) -> Floats:
        """O - E, which is positive where a column marks the class. Both effects have its sign."""
        return (self.inside - self.outside) * (self.variance > 0)

    @property
    def statistic(self) -> Floats:
        return divide(self.excess**2, self.variance)

    def means(self, at: Array) -> Floats:
        """Return some columns' means in the class and outside it, over the same strata."""
        weights = np.where(self.weights[at] > 0, self.weights[at], np.nan)
        return np.array([self.inside[at] / weights, self.outside[at] / weights])

    def log2_ratio(self, at: Array) -> Interval:
        """Return the ratio of those means, which within strata is Mantel and Haenszel's."""
        df = None if self.df is None else self.df[at]
        return log2_ratio(self.inside[at], self.outside[at], self.variance[at], df)

    def difference(self, at: Array) -> Interval:
        """Return the class's mean less the rest's."""
        df = None if self.df is None else self.df[at]
        return difference(self.excess[at], self.weights[at], self.variance[at], df)


def least_log10_p(members: Array, chosen: Array) -> float:
    """Return the chance of one way of choosing, doubled if its mirror image is a way too."""
    from scipy.special import betaln

    ways = -(np.log1p(members) + betaln(chosen + 1, members - chosen + 1)).sum()
    is_even = np.isclose(2 * chosen, members) | (chosen == 0) | (chosen == members)
    return min(float(is_even.all() * math.log(2) - ways) / math.log(10), 0.0)
