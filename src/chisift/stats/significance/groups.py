"""The test of a class against the rest in which groups, and not rows, are the replicates.

Every group weighs the same. U is then the covariance of the feature with the class, the score of
cluster-weighted estimating equations, and it has two parts:

- *Between* groups, their means are compared with their shares of the class. This part is tested by
  shuffling the groups. It is the whole of U if every group has one class.
- *Within* a group, the class's mean is compared with the rest's. This part is tested by shuffling
  the rows, and widened by as much as the groups' contrasts differ beyond that (a design effect).
  As far as the variance is thus estimated, the tail is Student's. It is the whole of U, and the
  paired t-test, if every group has the same share of the class.

Where there are both parts, groups that differ widely can drown a steady contrast. So the part
within is also tested alone, and the two tests share the chance of error (Bonferroni).

No p-value is smaller than the rows would give if they were independent and weighed the same, nor
than Welch's test of the groups gives. With strata, groups are compared within each, and a group
that spans several divides its weight.

References
----------
Williamson, Datta and Satten (2003), Marginal analyses of clustered data when cluster size is
informative, Biometrics 59, 36–42.

Rao and Scott (1992), A simple method for the analysis of clustered binary data, Biometrics 48,
577–585.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Floats, divide, own
from chisift.kernels.groups import (
    GATHERED,
    IN_POOL,
    IN_STRATUM,
    RESULTS,
    Design,
    Scratch,
    compare_groups,
)
from chisift.kernels.permutation import NULL_FIELDS
from chisift.stats.significance.comparison import Comparison, UnitTable
from chisift.stats.significance.levels import Covariance, is_common, jointly_and_singly
from chisift.stats.significance.permutation import in_doubt, log10_student, log10_tails, sharpened
from chisift.stats.significance.pools import Pools, Sides
from chisift.stats.significance.sparse_sums import Sparse, adding, column_sums, squared_residuals
from chisift.stats.significance.tails import log10_pvalues
from chisift.stats.significance.transposing import ByFeature, Run

#: Beyond so many groups, a closer approximation to their tail takes longer than all the rest.
_FEW_GROUPS = 300
#: Each side's rows are all alike if this share of their variance in a group lies between the sides.
_ALIKE = 0.9
#: The pairs of a pool and a class that are held at a time, in about 200 MB.
_MOST_SIDES = 1 << 20


class _Results(NamedTuple):
    """What `compare_groups` gives each column; `RESULTS` describes the fields."""

    nulls: Floats
    of_rows: Floats
    inside: Floats
    outside: Floats
    plain: Floats
    effect: Floats
    df: Floats
    slot: Floats
    is_within: Floats
    share: Floats
    ceiling: Floats
    apart: Floats

    @property
    def variance(self) -> Floats:
        return self.nulls[:, 0]

    @property
    def excess(self) -> Floats:
        return (self.inside - self.outside) * (self.variance > 0)

    def at(self, columns: Array) -> "_Results":
        is_all = np.array_equal(columns, np.arange(len(self.df)))
        return self if is_all else _Results(*(each[columns] for each in self))


class Groups:
    """A table whose units have groups."""

    def __init__(self, table: UnitTable) -> None:
        assert table.groups is not None
        self._table, sizes = table, table.sizes * table.is_whole
        self._pools, self._pool_of = Pools.of(table.strata, table.groups, sizes)
        self._order = np.argsort(self._pool_of, kind="stable")
        self._by_feature, groups = ByFeature(table, self._order), self._pools.groups
        self._spans_strata = len(groups) > groups.max() + 1
        is_alone = self._spans_strata or table.features is not None
        #: How many classes `compare` takes at once.
        self.most_classes = 1 if is_alone else max(_MOST_SIDES // len(groups), 1)

    def compare(self, *classes: int) -> Comparison:
        """Compare a class with the rest, or each column's best of several."""
        table, sides = self._table, list(map(self._sides, classes))
        found = self._results(classes, sides, tries_within=True)
        log10_p, joint = partial(self._log10_p, found, sides), None
        if table.features is not None:
            whole = found
            if (found.share[found.variance > 0] < 1).any():
                whole = self._results(classes, sides, tries_within=False)
            singly = log10_p(np.arange(table.n_columns))
            joint = self._together(
                classes[0], sides[0], whole, divide(found.excess**2, found.variance), singly
            )
        weights = np.array([(each.weight, each.of_contrasts[0]) for each in sides])
        weights = weights[found.slot.astype(np.intp), found.is_within.astype(np.intp)]
        least = min(each.least_log10_p for each in sides)
        sums = found.inside, found.outside, found.variance
        return Comparison(*sums, weights, log10_p, least, joint, found.df)

    def _log10_p(self, of_all: "_Results", sides: list[Sides], columns: Array) -> Floats:
        table, found = self._table, of_all.at(columns)
        excess, slots, threads = found.excess, found.slot.astype(np.intp), table.n_threads
        logs = log10_tails(np.abs(excess) + _slack(found), found.nulls, threads)
        if len(self._pools.sizes) <= _FEW_GROUPS and table.strata is None:
            for i, each in enumerate(sides):
                at = in_doubt(logs * (slots == i), found.nulls)
                logs[at] = self._sharpened(each, logs[at], excess[at], columns[at])
        at = np.flatnonzero((found.df < np.inf) & (logs < 0))
        statistic = divide(excess[at] ** 2, found.variance[at])
        logs[at] = log10_student(statistic, found.df[at], logs[at], threads)
        # A feature that is all alike on each side of a group is one toss of a coin there, and the
        # tosses may agree by chance. This limit fades quickly for any other feature.
        n_mixed = np.array([each.n_mixed for each in sides])[slots[at]]
        n_pure = (self._pools.weights.sum() - n_mixed) * (1 - found.is_within[at])
        by_chance = math.log10(2) * (1 - 2 * n_mixed - n_pure)
        logs[at] = np.maximum(logs[at], by_chance / np.clip(found.apart[at] / _ALIKE, 1e-9, 1) ** 4)
        logs = np.maximum(logs, log10_pvalues(np.minimum(found.ceiling, 1e300), 1, threads))
        logs = np.minimum(logs - np.log10(np.where(found.share > 0, found.share, 1)), 0.0)
        floors = np.array([each.least_shuffled for each in sides])[slots]
        independent = log10_tails(found.plain, found.of_rows, threads)
        return np.asarray(np.max([logs, floors, independent], axis=0))

    def _sides(self, c: int) -> Sides:
        sizes = self._table.sizes * (self._table.classes == c)
        inside = np.bincount(self._pool_of, sizes, len(self._pools.sizes))
        return Sides(self._pools, inside.astype(np.float64))

    def _design(self, classes: Sequence[int], sides: list[Sides], tries_within: bool) -> Design:
        table, pools, order = self._table, self._pools, self._order
        slots = np.full(max(*classes, table.classes.max()) + 2, len(classes), np.uint32)
        slots[list(classes)] = np.arange(len(classes))  # the last place is that of `TOTAL`
        in_pools = np.array([each.of_pools() for each in sides])
        of_mixed = np.array([in_pools[:, :, 0], [pools.weights * each.shares for each in sides]])
        return Design(
            self._pool_of[order].astype(np.uint32),
            slots[table.classes[order]],
            table.is_whole[order].astype(np.float64),
            (pools.weights / pools.sizes)[self._pool_of[order]],
            np.column_stack([pools.sizes, pools.weights]),
            pools.strata.astype(np.uint32),
            np.column_stack([pools.members, pools.by_stratum(pools.sizes)]),
            in_pools,
            np.array([each.of_strata() for each in sides]),
            np.moveaxis(of_mixed, 2, 0)[: len(pools.sizes) * of_mixed[0].any()].copy(),
            np.array([each.of_all() for each in sides]),
            tries_within,
        )

    def _results(self, classes: Sequence[int], sides: list[Sides], tries_within: bool) -> _Results:
        table, design = self._table, self._design(classes, sides, tries_within)
        shared = np.zeros((table.n_columns, 2))
        if self._spans_strata:
            shared[:, 0] = self._shared(classes[0], sides[0], is_whole=1)
            if tries_within and sides[0].n_mixed > 1:
                shared[:, 1] = self._shared(classes[0], sides[0], is_whole=0)
        rows, n_pools, n_strata = own(table.rows.T), len(design.pools), len(design.strata)
        out = [np.zeros((table.n_columns, n)) for n in (NULL_FIELDS, NULL_FIELDS, RESULTS)]

        def compare(runs: Iterator[Run]) -> None:
            scratch = Scratch(
                places=np.empty(len(design.pool_of), np.uint32),
                pools=np.empty(n_pools, np.uint32),
                in_pools=np.empty((n_pools + 1, IN_POOL)),
                strata=np.empty(n_strata, np.uint32),
                ends=np.empty(n_strata, np.uint32),
                in_strata=np.empty((n_strata, IN_STRATUM)),
                bounds=np.empty((3, len(sides) + 1)),
                sums=np.empty(GATHERED),
            )
            for at, *cells in runs:
                compare_groups(*cells, rows[at], shared[at], design, scratch, *(o[at] for o in out))

        self._by_feature.visit(compare)
        return _Results(out[0], out[1], *out[2].T)

    @cached_property
    def _sums(self) -> Sparse:
        return self._table.powers[0].to_scipy(self._table.n_columns)

    @cached_property
    def _to_groups(self) -> Sparse:
        groups = self._pools.groups
        return adding(groups, np.ones(len(groups)), int(groups.max()) + 1)

    @cached_property
    def _means(self) -> Sparse:
        sizes, at = self._pools.sizes, self._pool_of
        return adding(at, self._table.is_whole / sizes[at], len(sizes)) @ self._sums

    @cached_property
    def _centres(self) -> Sparse:
        """The mean of each stratum's pools."""
        strata, members = self._pools.strata, self._pools.members
        return adding(strata, 1 / members[strata], len(members)) @ self._means

    def _contrasts(self, c: int, sides: Sides) -> Sparse:
        """Return each pool's term of the part within groups."""
        table, pools, at = self._table, self._pools, self._pool_of
        scales = pools.weights / pools.sizes * (sides.balances > 0)
        factors = scales[at] * ((table.classes == c) - table.is_whole * sides.shares[at])
        return adding(at, factors, len(scales)) @ self._sums

    def _shared(self, c: int, sides: Sides, is_whole: int) -> Floats:
        """Return the variance that U, or its part within groups, gains as a group's pools agree."""
        from scipy.sparse import csr_array, diags_array, hstack, vstack

        pools, (total, _, unbiased, _) = self._pools, sides.of_contrasts
        contrasts, n_groups = self._contrasts(c, sides), int(pools.groups.max()) + 1
        slopes = column_sums(contrasts, np.full(len(pools.sizes), (unbiased > 1) / (total or 1)))
        terms = contrasts + diags_array(is_whole * sides.scores) @ self._means
        fitted = vstack([self._centres, csr_array(slopes[None])])
        of_strata = adding(pools.strata, is_whole * sides.scores, len(sides.usual)).T
        loadings = hstack([of_strata, csr_array(sides.balances[:, None])], format="csr")
        to_groups = self._to_groups
        gain = squared_residuals(to_groups @ terms, to_groups @ loadings, fitted)
        gain -= squared_residuals(terms, loadings, fitted)
        return gain * max(unbiased, n_groups / max(n_groups - 1, 1))

    def _sharpened(self, sides: Sides, logs: Floats, excess: Floats, columns: Array) -> Floats:
        """Return closer p-values for some columns, if every group has one class."""
        if not len(columns) or sides.balances.any():
            return logs
        n, share = len(sides.shares), float(sides.usual[0])
        inflation = sides.between[0, 0] * (n - 1) / (n * share * (1 - share))
        means = self._means[:, columns].tocsc()
        return sharpened(logs, excess, means, n, share, inflation, self._table.has_origins)

    def _together(
        self, c: int, sides: Sides, whole: _Results, statistics: Floats, singly: Floats
    ) -> tuple[Floats, Array, Floats]:
        """Test each feature's levels together, with the groups' own contrasts for their spread."""
        features, pools, (nulls, of_rows, *_) = self._table.features, self._pools, whole
        excess, variance = whole.excess, whole.variance
        assert features is not None
        n_groups, factors = int(pools.groups.max()) + 1, sides.between[:, 0]
        contrasts = self._to_groups @ self._contrasts(c, sides)
        parts = [
            (self._means, factors[pools.strata]),
            (self._centres, -factors * pools.members),
            (contrasts, np.ones(n_groups)),
        ]
        covariance = Covariance.of(features, np.zeros(len(features)), parts)
        found = np.sum([column_sums(terms * terms, each) for terms, each in parts], axis=0)
        found *= found > 1e-9 * variance
        # Where levels have a greater variance alone, all of their feature get the greatest ratio.
        is_joint = is_common(nulls) & is_common(of_rows) & (found > 0)
        scale, best = np.ones(int(features.max()) + 1), np.zeros(int(features.max()) + 1)
        # The sum of the common levels is what the rare ones leave, and no nearer to normal.
        is_odd = covariance.by_feature(~is_joint & (variance > 0))[features] > 0
        by_size = np.lexsort((-of_rows[:, 0] * is_joint, features))
        largest = by_size[np.diff(features[by_size].astype(np.int64), prepend=-1) > 0]
        is_joint[largest] &= ~is_odd[largest]
        np.maximum.at(scale, features[is_joint], divide(variance, found)[is_joint])
        np.maximum.at(best, features, statistics)
        scaled = covariance.scaled(scale[features])
        is_single = (variance > 0) & (~is_joint | sides.balances.any())
        statistic, df, logs = jointly_and_singly(
            scaled, excess, found * scale[features], nulls, singly, is_joint, is_single
        )
        statistic = np.where(df > 1, np.maximum(statistic, best), best)
        return statistic, np.maximum(df, best > 0), np.maximum(logs, sides.least_shuffled)


def _slack(found: _Results) -> Floats:
    """Return what a tail's correction for the steps of U takes off it without need.

    A design effect makes the steps into bursts. Many bursts of unequal size make no lattice.
    """
    nulls, variance, effect = found.nulls, found.variance, found.effect
    gap, of_bursts = divide(nulls[:, 5], variance), 1 - divide(np.ones(len(effect)), effect)
    return gap / 2 * of_bursts * np.maximum(1 - divide(gap * gap, variance), 0)
