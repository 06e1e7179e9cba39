"""The test of a class against the rest in which groups, and not rows, are the replicates.

Every group weighs the same. U is then the covariance of the feature with the class, the score of
cluster-weighted estimating equations, and it has two parts:

- *Between* groups, their means are compared with their shares of the class. This part is tested by
  shuffling the groups. It is the whole of U if every group has one class.
- *Within* a group, the class's mean is compared with the rest's. This part is tested by shuffling
  the rows, and widened by as much as the groups' contrasts differ beyond that (a design effect).
  As far as the variance is thus estimated, the tail is Student's. It is the whole of U, and the
  paired t-test, if every group has the same share of the class.

No p-value is smaller than the rows would give if they were independent and weighed the same. With
strata, groups are compared within each, and a group that spans several divides its weight.

References
----------
Williamson, Datta and Satten (2003), Marginal analyses of clustered data when cluster size is
informative, Biometrics 59, 36–42.

Rao and Scott (1992), A simple method for the analysis of clustered binary data, Biometrics 48,
577–585.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from chisift.arrays import Array, Floats, divide, one_of_each, own, ranks_of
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
from chisift.stats.significance.comparison import Comparison, UnitTable, adding
from chisift.stats.significance.levels import Covariance, is_common, jointly_and_singly
from chisift.stats.significance.permutation import (
    column_sums,
    in_doubt,
    log10_student,
    log10_tails,
    sharpened,
)
from chisift.stats.significance.pools import Pools, Sides
from chisift.stats.significance.transposing import ByFeature, Run

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64]"
#: Beyond so many groups, a closer approximation to their tail takes longer than all the rest.
_FEW_GROUPS = 300
#: The pairs of a pool and a class that are held at a time, in about 200 MB.
_MOST_SIDES = 1 << 20


class Groups:
    """A table whose units have groups."""

    def __init__(self, table: UnitTable) -> None:
        assert table.groups is not None
        self._table, groups = table, ranks_of(table.groups)
        strata = np.zeros_like(groups) if table.strata is None else ranks_of(table.strata)
        self._pool_of = pool_of = ranks_of(strata * (int(groups.max()) + 1) + groups)
        self._order, examples = np.argsort(pool_of, kind="stable"), one_of_each(pool_of)
        self._by_feature = ByFeature(table, self._order)
        sizes, groups = np.bincount(pool_of, table.sizes * table.is_whole), groups[examples]
        weights = sizes / np.bincount(groups, sizes)[groups]
        self._pools = Pools(strata[examples], groups, sizes.astype(np.float64), weights)
        self._spans_strata = len(groups) > groups.max() + 1
        is_alone = self._spans_strata or table.features is not None
        #: How many classes `compare` takes at once.
        self.most_classes = 1 if is_alone else max(_MOST_SIDES // len(sizes), 1)

    def compare(self, *classes: int) -> Comparison:
        """Compare a class with the rest, or each column's best of several."""
        table, sides = self._table, list(map(self._sides, classes))
        nulls, of_rows, results = self._results(classes, sides)
        inside, outside, plain, effect, df, chosen = results.T
        variance, chosen = nulls[:, 0], chosen.astype(np.intp)
        excess = (inside - outside) * (variance > 0)
        floors = np.array([each.least_shuffled for each in sides])

        def log10_p(at: Array) -> Floats:
            reach = np.abs(excess[at]) + _slack(nulls[at], effect[at])
            logs = log10_tails(reach, nulls[at], table.n_threads)
            if len(self._pools.sizes) <= _FEW_GROUPS and table.strata is None:
                for i, each in enumerate(sides):
                    some = in_doubt(logs * (chosen[at] == i), nulls[at])
                    logs[some] = self._sharpened(each, logs[some], excess[at[some]], at[some])
            some = np.flatnonzero((df[at] < np.inf) & (logs < 0))
            statistic = divide(excess[at[some]] ** 2, variance[at[some]])
            logs[some] = log10_student(statistic, df[at[some]], logs[some], table.n_threads)
            independent = log10_tails(plain[at], of_rows[at], table.n_threads)
            return np.asarray(np.max([logs, independent, floors[chosen[at]]], axis=0))

        joint = None
        if table.features is not None:
            singly = log10_p(np.arange(table.n_columns))
            joint = self._together(classes[0], sides[0], excess, nulls, of_rows, singly)
        weights = np.array([each.weight for each in sides])[chosen]
        least = min(each.least_log10_p for each in sides)
        return Comparison(inside, outside, variance, weights, log10_p, least, joint, df)

    def _sides(self, c: int) -> Sides:
        sizes = self._table.sizes * (self._table.classes == c)
        inside = np.bincount(self._pool_of, sizes, len(self._pools.sizes))
        return Sides(self._pools, inside.astype(np.float64))

    @cached_property
    def n_groups(self) -> Array:
        """The number of groups in which each column's sum is not 0."""
        sums = self._to_groups @ abs(self._means)
        return np.bincount(sums.indices, minlength=sums.shape[1])

    def _design(self, classes: Sequence[int], sides: list[Sides]) -> Design:
        table, pools, order = self._table, self._pools, self._order
        slots = np.full(max(*classes, table.classes.max()) + 2, len(classes), np.uint32)
        slots[list(classes)] = np.arange(len(classes))  # the last place is that of `TOTAL`
        in_pools = np.array([each.of_pools() for each in sides])
        spreads = in_pools[:, :, 0].T
        return Design(
            self._pool_of[order].astype(np.uint32),
            slots[table.classes[order]],
            table.is_whole[order].astype(np.float64),
            (pools.weights / pools.sizes)[self._pool_of[order]],
            np.column_stack([pools.sizes, pools.weights]),
            pools.strata.astype(np.uint32),
            np.column_stack([np.bincount(pools.strata), pools.by_stratum(pools.sizes)]),
            in_pools,
            np.array([each.of_strata() for each in sides]),
            spreads[: len(spreads) * spreads.any()].copy(),
            np.array([each.of_contrasts for each in sides]),
        )

    def _results(self, classes: Sequence[int], sides: list[Sides]) -> tuple[Floats, Floats, Floats]:
        table, design = self._table, self._design(classes, sides)
        shared = np.zeros(table.n_columns)
        if self._spans_strata:
            shared = self._shared(classes[0], sides[0])
        rows, n_pools, n_strata = own(table.rows.T), len(design.pools), len(design.strata)
        out = [np.zeros((table.n_columns, n)) for n in (NULL_FIELDS, NULL_FIELDS, RESULTS)]

        def compare(runs: Iterator[Run]) -> None:
            scratch = Scratch(
                np.empty(len(design.pool_of), np.uint32),
                *(np.empty(n_pools, np.uint32), np.empty((n_pools + 1, IN_POOL))),
                *(np.empty(n_strata, np.uint32), np.empty(n_strata, np.uint32)),
                *(
                    np.empty((n_strata, IN_STRATUM)),
                    np.empty((2, len(sides) + 1)),
                    np.empty(GATHERED),
                ),
            )
            for at, *cells in runs:
                compare_groups(*cells, rows[at], shared[at], design, scratch, *(o[at] for o in out))

        self._by_feature.visit(compare)
        return out[0], out[1], out[2]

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
        strata = self._pools.strata
        return adding(strata, 1 / np.bincount(strata)[strata], int(strata[-1]) + 1) @ self._means

    def _contrasts(self, c: int, sides: Sides) -> Sparse:
        """Return each pool's term of the part within groups."""
        table, pools, at = self._table, self._pools, self._pool_of
        scales = pools.weights / pools.sizes * (sides.balances > 0)
        factors = scales[at] * ((table.classes == c) - table.is_whole * sides.shares[at])
        return adding(at, factors, len(scales)) @ self._sums

    def _shared(self, c: int, sides: Sides) -> Floats:
        """Return the variance that U gains because the pools of one group are alike."""
        from scipy.sparse import csr_array, diags_array, hstack, vstack

        pools, (total, _, unbiased, _) = self._pools, sides.of_contrasts
        contrasts, n_groups = self._contrasts(c, sides), int(pools.groups.max()) + 1
        slopes = column_sums(contrasts, np.full(len(pools.sizes), (unbiased > 1) / (total or 1)))
        # A pool's residual is its row of `terms - loadings @ fitted`, which would not be sparse.
        terms = contrasts + diags_array(sides.scores) @ self._means
        fitted = vstack([self._centres, csr_array(slopes[None])])
        of_strata = adding(pools.strata, sides.scores, len(sides.usual)).T
        loadings = hstack([of_strata, csr_array(sides.balances[:, None])], format="csr")

        def squares(terms: Sparse, loadings: Sparse) -> Floats:
            across = fitted * (loadings.T @ loadings @ fitted - 2 * loadings.T @ terms)
            return np.asarray((terms * terms).sum(axis=0) + across.sum(axis=0))

        to_groups = self._to_groups
        gain = squares(to_groups @ terms, to_groups @ loadings) - squares(terms, loadings)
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
        self, c: int, sides: Sides, excess: Floats, nulls: Floats, of_rows: Floats, singly: Floats
    ) -> tuple[Floats, Array, Floats]:
        """Test each feature's levels together, with the groups' own contrasts for their spread."""
        features, pools, variance = self._table.features, self._pools, nulls[:, 0]
        assert features is not None
        n_groups, factors = int(pools.groups.max()) + 1, sides.between[:, 0]
        contrasts = self._to_groups @ self._contrasts(c, sides)
        parts = [
            (self._means, factors[pools.strata]),
            (self._centres, -factors * np.bincount(pools.strata)),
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
        np.maximum.at(best, features, divide(excess**2, variance))
        scaled = covariance.scaled(scale[features])
        is_single = (variance > 0) & (~is_joint | sides.balances.any())
        statistic, df, logs = jointly_and_singly(
            scaled, excess, found * scale[features], nulls, singly, is_joint, is_single
        )
        statistic = np.where(df > 1, np.maximum(statistic, best), best)
        return statistic, np.maximum(df, best > 0), np.maximum(logs, sides.least_shuffled)


def _slack(nulls: Floats, effect: Floats) -> Floats:
    """Return what a tail's correction for the steps of U takes off it without need.

    A design effect makes the steps into bursts. Many bursts of unequal size make no lattice.
    """
    variance = nulls[:, 0]
    gap, of_bursts = divide(nulls[:, 5], variance), 1 - divide(np.ones(len(effect)), effect)
    return gap / 2 * of_bursts * np.maximum(1 - divide(gap * gap, variance), 0)
