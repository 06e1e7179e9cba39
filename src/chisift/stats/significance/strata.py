"""Tests of each class against the rest inside strata, or with groups as the units, from counts.

Build a `Design` from a table with a row for each (stratum, group, class) that occurs, and
call `Design.compare` for each class. To compare a class with one other, leave the remaining
classes' rows out of the table.

Inside strata the test is Cochran, Mantel and Haenszel's. A group whose rows are all in the class,
or all outside it, counts once, with its mean, and is compared with the other such groups of its
stratum. Any other group is a stratum of its own. The two parts are independent, so they add.

The statistic is U² / V, without a correction for continuity. Weights must be frequencies, and no
value may be missing.

References
----------
Mantel and Haenszel (1959), Statistical aspects of the analysis of data from retrospective studies
of disease, Journal of the National Cancer Institute 22, 719–748.

Landis, Heyman and Koch (1978), Average partial association in three-way contingency tables,
International Statistical Review 46, 237–254.

Clayton and Hills (1993), Statistical Models in Epidemiology, chapter 15, for the ratio's interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide, own
from chisift.counting.cells import Sums
from chisift.kernels.permutation import NULL_FIELDS, add_strata
from chisift.stats.significance.groups import FEW_GROUPS, in_doubt, least_log10_p, sharpened
from chisift.stats.significance.levels import Covariance, together
from chisift.stats.significance.permutation import column_sums, log10_tails, unequal_variances

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64]"
#: The class of a row of the table that holds all its stratum's or group's rows.
TOTAL = -1
_Z95 = 1.959963984540054


class Tests(NamedTuple):
    """A test of each feature. One that varies in no stratum with both sides has ``df`` 0."""

    statistic: Floats
    df: Array
    log10_p: Floats
    #: No feature could have a smaller p-value, as there are only so many ways to shuffle. Above
    #: log₁₀ 0.05, the groups or strata are too few to show anything; at 0, they fix the class.
    least_log10_p: float


class Interval(NamedTuple):
    """Estimates with their 95% limits; NaN where there is nothing to compare."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class StratifiedTest:
    """One class against the rest. Arrays have a place for each column: a feature, or a level."""

    #: Σ (the class's sum × the rest's share) over strata, and the same with the sides swapped.
    inside: Floats
    outside: Floats
    variance: Floats
    #: Σ n₁ n₀ / m over strata.
    weight: float
    log10_p: Floats
    #: By feature, with a feature's levels together.
    tests: Tests

    @property
    def excess(self) -> Floats:
        """O - E, which is positive where a column marks the class. Both effects have its sign."""
        return (self.inside - self.outside) * (self.variance > 0)

    def log2_ratio(self) -> Interval:
        """Return Mantel and Haenszel's ratio of the class's mean to the rest's.

        It suits values that are never negative. Where one side has none, both get about half a row.
        """
        sides = np.maximum([self.inside, self.outside], 0.0)
        half = divide(self.variance, 2 * sides.sum(axis=0))
        sides += half * (sides.min(axis=0) <= 1e-12 * sides.max(axis=0))
        inside, outside = np.where(self.variance > 0, sides, np.nan)
        margin = _Z95 * np.sqrt(self.variance / (inside * outside)) / math.log(2)
        estimate = np.log2(inside / outside)
        return Interval(estimate, estimate - margin, estimate + margin)

    def difference(self) -> Interval:
        """Return the class's mean less the rest's, adjusted for the strata."""
        weight = np.where(self.variance > 0, self.weight, np.nan)
        estimate, margin = self.excess / weight, _Z95 * np.sqrt(self.variance) / weight
        return Interval(estimate, estimate - margin, estimate + margin)


@dataclass(frozen=True)
class _Strata:
    """Sums of powers in strata whose members, rows or groups, are shuffled."""

    first_power: Sparse
    cells: Sums
    totals: Floats
    bounds: Floats

    @classmethod
    def of(cls, powers: Sequence[Sparse], totals: Floats, bounds: Floats) -> "_Strata":
        # Odd powers can cancel, so the squares say which cells there are.
        pattern = powers[min(1, len(powers) - 1)]
        values = [pattern.data]
        if len(powers) > 1 and pattern.nnz:
            rows = np.repeat(np.arange(len(totals)), np.diff(pattern.indptr))
            values = [np.asarray(each.sorted_indices()[rows, pattern.indices]) for each in powers]
        stacked = np.array(values) if len(values) > 1 else values[0][None]
        return cls(powers[0], Sums.of(pattern)._replace(values=stacked), totals, own(bounds))

    def add_nulls(self, sizes: Floats, inflation: Floats, nulls: Floats) -> None:
        add_strata(*self.cells, self.totals, sizes, inflation, *self.bounds, nulls)


class _Part(NamedTuple):
    """What the comparison of rows, or that of groups, adds to a `StratifiedTest`."""

    inside: Floats
    outside: Floats
    #: For each set that is shuffled: its members, those in the class, and a factor on cumulants.
    members: Floats
    chosen: Floats
    inflation: Floats
    #: The levels' covariance, as `Covariance.of` takes it.
    diagonal: Floats
    terms: list[tuple[Sparse, Floats]]


class Design:
    """A table of counts whose rows are split by stratum, by group, or by both.

    Parameters
    ----------
    powers
        For 0/1 features and levels, one table of document frequencies. For values, four tables,
        of the sums of x, x², x³ and x⁴; with ``groups``, one of x will do if no group has two
        classes. Subtract a typical value first from a feature that lies far from 0.
    n_columns
        The width of the tables.
    classes, sizes
        Each row's class and number of rows. Where a row of the data may have several labels, each
        stratum or group also has a row of class `TOTAL`.
    strata, groups
        Each row's stratum and group, as whole numbers from 0. A group that spans strata is
        compared with other groups only in the stratum where it has most rows.
    bounds
        For values, each feature's least and greatest: `Moments.bounds`.
    features
        For levels, each column's feature. Every level's cells must be stored.
    has_origins
        Whether the values are taken about typical ones, so that 0 is nothing special.
    """

    def __init__(
        self,
        powers: Sequence[Sums],
        n_columns: int,
        classes: Array,
        sizes: Floats,
        *,
        strata: Array | None = None,
        groups: Array | None = None,
        bounds: Floats | None = None,
        features: Array | None = None,
        has_origins: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._powers = [each.to_scipy(n_columns) for each in powers]
        self._classes, self._sizes, self._features = classes, sizes, features
        self._has_origins = has_origins
        self._n_threads, self._has_groups = n_threads, groups is not None
        self._are_flags, self._multilabel = bounds is None, bool((classes == TOTAL).any())
        self._bounds = np.outer([0.0, 1.0], np.ones(n_columns)) if bounds is None else bounds
        # A unit is a stratum, or the part of a group that lies in one.
        codes = [
            np.zeros(len(sizes), np.int64) if each is None else each for each in (strata, groups)
        ]
        keys = codes[0].astype(np.int64) * (int(codes[1].max(initial=0)) + 1) + codes[1]
        _, firsts, self._units = np.unique(keys, return_index=True, return_inverse=True)
        self._stratum, self._group = codes[0][firsts], codes[1][firsts]
        is_counted = (classes == TOTAL) | (not self._multilabel)
        self._to_units = _adding(self._units, is_counted, len(firsts))
        self._totals = np.bincount(self._units, sizes * is_counted).astype(np.float64)
        self._sums: Sparse = self._to_units @ self._powers[0]

    @property
    def depends_on_order(self) -> bool:
        """Whether some group has its most rows in two strata, of which the first is then taken."""
        if not self._has_groups:
            return False
        most = np.bincount(self._group, self._totals * self._is_main)[self._group]
        return bool(((self._totals == most) & (most > 0) & ~self._is_main).any())

    def n_groups(self) -> Array:
        """Return the number of groups in which each column's sum is not 0."""
        everything = np.ones(len(self._group), np.bool_)
        sums = _adding(self._group, everything, int(self._group.max()) + 1) @ abs(self._sums)
        return np.bincount(sums.indices, minlength=sums.shape[1])

    def compare(self, c: int) -> StratifiedTest:
        """Compare class ``c`` with the rest."""
        is_own, nulls = self._classes == c, np.zeros((self._sums.shape[1], NULL_FIELDS))
        sizes = np.bincount(self._units, self._sizes * is_own, len(self._totals)).astype(np.float64)
        is_mixed = (sizes > 0) & (sizes < self._totals)
        parts = [self._compare_rows(is_own, sizes, is_mixed, nulls)]
        if self._has_groups:
            parts.append(self._compare_groups(sizes, is_mixed, nulls))
        inside, outside = np.sum([(part.inside, part.outside) for part in parts], axis=0)
        members, chosen = np.concatenate([(part.members, part.chosen) for part in parts], axis=1)
        least, variance = least_log10_p(members, chosen), nulls[:, 0].copy()
        excess = (inside - outside) * (variance > 0)

        log10_p = log10_tails(excess, nulls, self._n_threads)
        n_groups = int(self._is_main.sum()) if self._has_groups else 0
        if 0 < n_groups <= FEW_GROUPS and len(members) == 1 and least < 0:
            at, share = in_doubt(log10_p, nulls), chosen[0] / members[0]
            means = self._means[np.flatnonzero(self._is_main)][:, at].tocsc()
            known = means, n_groups, share, parts[1].inflation[0], self._has_origins
            log10_p[at] = sharpened(log10_p[at], excess[at], *known)
        log10_p = np.maximum(log10_p, least)
        tests = Tests(divide(excess**2, variance), (variance > 0).astype(np.int64), log10_p, least)
        if self._features is not None:
            terms = [term for part in parts for term in part.terms]
            covariance = Covariance.of(
                self._features, np.sum([part.diagonal for part in parts], axis=0), terms
            )
            statistic, df, joint = together(covariance, excess, nulls, log10_p)
            tests = Tests(statistic, df, np.maximum(joint, least), least)
        weight = float(divide(chosen * (members - chosen), members).sum())
        return StratifiedTest(inside, outside, variance, weight, log10_p, tests)

    def _compare_rows(self, is_own: Flags, sizes: Floats, is_mixed: Flags, nulls: Floats) -> _Part:
        """Compare rows within the units that have both sides, and add to ``nulls``."""
        totals, inflation = self._totals, np.ones(len(sizes))
        if is_mixed.any():
            self._within.add_nulls(sizes, inflation, nulls)
        share, factors = divide(sizes, totals) * is_mixed, _factors(totals, sizes)
        inside = column_sums(self._powers[0], is_own * (is_mixed - share)[self._units])
        outside = column_sums(self._sums, share) - column_sums(
            self._powers[0], is_own * share[self._units]
        )
        covariance = column_sums(self._sums, factors), [(self._sums, -divide(factors, totals))]
        return _Part(inside, outside, totals[is_mixed], sizes[is_mixed], inflation, *covariance)

    def _compare_groups(self, sizes: Floats, is_mixed: Flags, nulls: Floats) -> _Part:
        """Compare the means of the groups that lie on one side, and add to ``nulls``."""
        is_pure = self._is_main & ~is_mixed
        between = self._between(is_pure) if is_mixed.any() else self._between_all
        is_in, is_out = is_pure & (sizes > 0), is_pure & (sizes == 0)
        n_in, n_out = self._by_stratum(is_in), self._by_stratum(is_out)
        share = divide(n_in, between.totals)
        inside = column_sums(self._means, is_in * (1 - share)[self._stratum])
        outside = column_sums(self._means, is_out * share[self._stratum])
        # The mean of a small group varies more, and a class may have mostly small groups.
        noise = divide(np.ones(len(sizes)), self._totals)
        noise_in, noise_out = self._by_stratum(noise * is_in), self._by_stratum(noise * is_out)
        inflation = unequal_variances(divide(noise_in, n_in), divide(noise_out, n_out), share)
        between.add_nulls(n_in, inflation, nulls)
        factors = _factors(between.totals, n_in) * inflation
        terms = [
            (self._means, factors[self._stratum] * is_pure),
            (between.first_power, -divide(factors, between.totals)),
        ]
        return _Part(inside, outside, between.totals, n_in, inflation, np.zeros(len(nulls)), terms)

    def _by_stratum(self, values: Array) -> Floats:
        return np.bincount(self._stratum, values).astype(np.float64)

    @cached_property
    def _within(self) -> _Strata:
        if len(self._powers) != (1 if self._are_flags else 4):
            raise ValueError("Values that are compared within strata need sums of four powers.")
        higher = [self._to_units @ each for each in self._powers[1:]]
        return _Strata.of([self._sums, *higher], self._totals, self._bounds)

    @cached_property
    def _is_main(self) -> Flags:
        """Which units are the largest of their groups."""
        order = np.argsort(-self._totals, kind="stable")
        is_main = np.zeros(len(order), np.bool_)
        is_main[order[np.unique(self._group[order], return_index=True)[1]]] = True
        return is_main & (self._totals > 0)

    @cached_property
    def _means(self) -> Sparse:
        means = self._sums.copy()
        means.data /= np.repeat(self._totals, np.diff(means.indptr))
        return means

    @cached_property
    def _between_all(self) -> _Strata:
        return self._between(self._is_main)

    def _between(self, is_pure: Flags) -> _Strata:
        totals, means = self._by_stratum(is_pure), self._means
        to_strata, power, powers = _adding(self._stratum, is_pure, len(totals)), means.copy(), []
        for _ in range(4):
            powers.append(to_strata @ power)
            power.data *= means.data
        has_zero = np.bincount(means.indices, minlength=means.shape[1]) < means.shape[0]
        low, high = np.where(has_zero, 0.0, self._bounds[::-1])
        np.minimum.at(low, means.indices, means.data)
        np.maximum.at(high, means.indices, means.data)
        return _Strata.of(powers, totals, np.array([low, high]))


def _factors(members: Floats, chosen: Floats) -> Floats:
    """Return Syy / (m - 1), which turns a stratum's Sxx into its part of the variance."""
    return divide(chosen * (members - chosen), members * (members - 1))


def _adding(targets: Array, is_used: Flags, n_targets: int) -> Sparse:
    """Return the matrix that adds each used row of a table to its target."""
    from scipy.sparse import csr_array

    at = np.flatnonzero(is_used)
    places = targets[at].astype(np.int32), at.astype(np.int32)  # or products get wide indices
    return csr_array((np.ones(len(at)), places), shape=(n_targets, len(targets)))
