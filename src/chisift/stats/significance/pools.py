"""What the test between groups knows of the design, before it reads any feature.

A *pool* is the rows of one group in one stratum. U and its two parts are described in
`chisift.stats.significance.groups`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Floats, divide, one_of_each, ranks_of
from chisift.stats.significance.comparison import least_log10_p
from chisift.stats.significance.permutation import factors_of, log10_student


class Pools(NamedTuple):
    """The rows of each group in each stratum, in order of stratum."""

    strata: Array
    groups: Array
    sizes: Floats
    #: Each pool's share of its group.
    weights: Floats

    @classmethod
    def of(cls, strata: Array | None, groups: Array, sizes: Floats) -> tuple["Pools", Array]:
        """Return the pools of some units that have these sizes, and each unit's pool."""
        groups = ranks_of(groups)
        strata = np.zeros_like(groups) if strata is None else ranks_of(strata)
        pool_of = ranks_of(strata * (int(groups.max()) + 1) + groups)
        examples, sizes = one_of_each(pool_of), np.bincount(pool_of, sizes).astype(np.float64)
        weights = sizes / np.bincount(groups[examples], sizes)[groups[examples]]
        return cls(strata[examples], groups[examples], sizes, weights), pool_of

    @property
    def mean_size(self) -> float:
        """The mean size of a group."""
        return float(self.sizes.sum() / self.weights.sum())

    @property
    def members(self) -> Array:
        """The number of pools in each stratum."""
        return np.bincount(self.strata)

    def by_stratum(self, values: Floats, how: np.ufunc = np.add) -> Floats:
        return np.asarray(how.reduceat(values, np.flatnonzero(np.diff(self.strata, prepend=-1))))

    def inflation(self, scores: Floats, noise: Floats) -> Floats:
        """Return each stratum's factor on the cumulants, if its noisy pools have large scores."""
        squares = scores**2
        pooled = self.by_stratum(squares) * self.by_stratum(noise) / self.members
        return np.maximum(divide(self.by_stratum(squares * noise), pooled), 1.0)

    def of_contrasts(self, balances: Floats) -> tuple[float, float, float, float]:
        """Return Σ a and Σ a² of some `Sides.balances`, n / (n - 1), and the degrees of freedom."""
        by_group = np.bincount(self.groups, balances)
        total, n = float(balances.sum()), int(np.count_nonzero(by_group))
        if n < 2:
            return total, 0.0, 1.0, math.inf
        # With one row on each side, shuffling the rows is shuffling the sides: nothing is unknown.
        unknown = float(balances @ np.maximum(1 - 2 / self.sizes, 0)) / total
        df = max(total**2 / float(by_group @ by_group) - 1, 1) / unknown**2 if unknown else math.inf
        return total, float(np.square(balances).sum()), n / (n - 1), df


def share_of_error(between: float) -> float:
    """Give each of the two tests its part's share of what the design can tell, or at least 0.1."""
    return min(max(between, 0.1), 0.9)


@dataclass(frozen=True)
class Sides:
    """How the rows of each pool divide into one class and the rest."""

    pools: Pools
    inside: Floats

    @cached_property
    def shares(self) -> Floats:
        shares = self.inside / self.pools.sizes
        return np.where(shares > 1 - 1e-12, 1.0, shares)

    @cached_property
    def usual(self) -> Floats:
        """The class's share in each stratum."""
        pools = self.pools
        return pools.by_stratum(pools.weights * self.shares) / pools.by_stratum(pools.weights)

    @cached_property
    def scores(self) -> Floats:
        """What each pool's mean is multiplied by, in the part of U between groups."""
        above = self.shares - self.usual[self.pools.strata]
        return self.pools.weights * above * (np.abs(above) > 1e-12)

    @cached_property
    def balances(self) -> Floats:
        """What the difference of each pool's sides is multiplied by, in the part within groups."""
        return self.pools.weights * self.shares * (1 - self.shares)

    @property
    def weight(self) -> float:
        """What U is over, to be a difference of means."""
        return float(self.pools.by_stratum(self.pools.weights) @ (self.usual * (1 - self.usual)))

    @cached_property
    def between(self) -> Floats:
        """Each stratum's `factors_of` its shuffled pools."""
        pools, shares = self.pools, self.shares
        # A mean varies more if its rows are few, or all on one side; such pools may score the most.
        few, one_sided = 1 / pools.sizes, 1 - 2 * shares * (1 - shares)
        inflation = np.maximum(*(pools.inflation(self.scores, each) for each in (few, one_sided)))
        return self._factors(self.scores, np.ones(len(shares))) * inflation[:, None]

    def _factors(self, scores: Floats, counts: Floats) -> Floats:
        by_stratum, squares = self.pools.by_stratum, counts * scores * scores
        powers = map(by_stratum, (counts, squares, squares * scores, squares * scores * scores))
        return factors_of(*powers, by_stratum(scores, np.minimum), by_stratum(scores, np.maximum))

    def of_strata(self) -> Floats:
        """Return what `compare_groups` knows of the class in each stratum."""
        pools, balances = self.pools, self.balances
        plain = pools.by_stratum(self.inside) / pools.by_stratum(pools.sizes)
        above = self.shares - plain[pools.strata]
        of_rows = self._factors(above * (np.abs(above) > 1e-12) / pools.mean_size, pools.sizes)
        noise, masses = balances * pools.weights / pools.sizes, self.inside / pools.mean_size
        signs = (self.scores > 0) / 1, (self.scores < 0) / 1
        sums = map(pools.by_stratum, (self.scores * balances, noise, masses, *signs))
        return np.column_stack([self.between, of_rows, self.usual, *sums])

    def of_pools(self) -> Floats:
        """Return what `compare_groups` knows of the class in each pool."""
        pools, share = self.pools, self.shares
        scale = pools.weights / pools.sizes
        y2 = pools.sizes * scale**2 * share * (1 - share)
        powers = y2, y2 * scale * (1 - 2 * share), y2 * scale**2 * (1 - 3 * share * (1 - share))
        factors = factors_of(pools.sizes, *powers, -scale * share, scale * (1 - share))
        known = self.inside, pools.sizes - self.inside, scale, self.scores, self.balances
        uneven = scale**2 * (1 - 2 * share) / pools.sizes
        return np.column_stack([factors, *known, self.inside / pools.mean_size, uneven])

    def of_all(self) -> list[float]:
        """Return what `compare_groups` knows of the class in all."""
        above, below = self.scores[self.scores > 0], self.scores[self.scores < 0]
        sides = len(above), (above**2).sum(), len(below), (below**2).sum()
        between = 1 - self.of_contrasts[0] / (self.weight or 1)
        return [*self.of_contrasts, *sides, share_of_error(between)]

    @cached_property
    def n_mixed(self) -> int:
        """The number of groups that have both sides."""
        return int(np.count_nonzero(np.bincount(self.pools.groups, self.balances)))

    @cached_property
    def of_contrasts(self) -> tuple[float, float, float, float]:
        return self.pools.of_contrasts(self.balances)

    @property
    def _shuffled(self) -> Array:
        """The number of pools in each stratum where shuffling them changes U, and elsewhere 0."""
        return np.where(self.between[:, 0] > 0, self.pools.members, 0)

    @cached_property
    def least_shuffled(self) -> float:
        """log₁₀ of the least p-value that so many ways to shuffle allow."""
        pools, is_mixed = self.pools, self.balances > 0
        members = self._shuffled
        rows = np.append(members, pools.sizes[is_mixed])
        least = least_log10_p(rows, np.append(members * self.usual, self.inside[is_mixed]))
        of_groups = np.bincount(pools.groups, pools.weights * self.shares)
        if is_mixed.any() or not np.allclose(of_groups, of_groups.round()):
            return least
        as_wholes = np.array([[len(of_groups)], [of_groups.sum().round()]])
        return max(least, least_log10_p(*as_wholes))

    @property
    def least_log10_p(self) -> float:
        """About the least p-value of any feature: that of one which is nearly the class itself."""
        _, squares, _, df = self.of_contrasts
        if self.n_mixed == 1:  # whose one contrast shows nothing, however many rows it has
            return least_log10_p(self._shuffled, self._shuffled * self.usual)
        if df == math.inf:
            return self.least_shuffled
        pools, shares = self.pools, self.shares
        spread = pools.by_stratum(shares**2) - pools.by_stratum(shares) ** 2 / pools.members
        between = float(self.between[:, 0] @ spread)
        within = float((self.balances**2 / np.maximum(pools.sizes - 1, 1)).sum())
        statistic = np.array([self.weight**2 / (between + within)])
        tail = log10_student(statistic, np.array([df * (1 + between / squares) ** 2]))
        return max(self.least_shuffled, float(tail[0]))
