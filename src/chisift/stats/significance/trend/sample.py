"""What every test of a trend takes and gives, and the covariances within pools of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln, log_ndtr

from chisift.arrays import Array, Floats, divide, own
from chisift.counting.cells import VALUE_POWERS, Plane
from chisift.counting.moments import Moments, about_mean
from chisift.kernels.permutation import NULL_FIELDS, add_covariances
from chisift.stats.significance.permutation import log10_tails
from chisift.stats.significance.sparse_sums import Sparse, adding, column_sums

#: Adds some planes of the units, each times its factor, into a row for each of their pools.
Summing = Callable[[Array, Floats, Sequence[Plane]], list[Sparse]]
#: What is left of a sum of squares is rounding error if it is under this share of it.
ROUNDING = 1e-10
#: With more units than this, the ways to shuffle them are too many to limit a p-value that matters.
_MANY_UNITS = 10_000


@dataclass(frozen=True)
class Sample:
    """Units that each have one value of the label: a class in a stratum and a group, or one row."""

    label: Floats
    #: The rows that each unit stands for.
    sizes: Floats
    strata: Array
    sums: Summing
    #: Each column's least value and its greatest; ``None`` if its values are 0 and 1.
    bounds: Floats | None = None
    #: The columns' moments over all the units, if those are one stratum and have only sums of x.
    moments: Moments | None = None
    #: To test a share of the tokens: those of each unit, and the moments of all the rows' lengths.
    tokens: Floats | None = None
    lengths: Moments | None = None
    n_threads: int | None = None

    def weighted(self, factor: float) -> "Sample":
        """Return the sample with every row's weight multiplied by a factor."""
        return replace(
            self,
            sizes=self.sizes * factor,
            sums=lambda pools, factors, planes: self.sums(pools, factors * factor, planes),
            moments=self.moments and self.moments.weighted(factor),
            tokens=None if self.tokens is None else self.tokens * factor,
            lengths=self.lengths and self.lengths.weighted(factor),
        )

    def of_tokens(self) -> "Sample":
        """Return the sample in which each token is a row, which has one feature and no other."""
        assert self.tokens is not None
        return Sample(self.label, self.tokens, self.strata, self.sums, n_threads=self.n_threads)


def summing(tables: dict[Plane, Sparse]) -> Summing:
    """Return what adds the rows of some tables. A plane that they lack is 0."""

    def sums(pools: Array, factors: Floats, planes: Sequence[Plane]) -> list[Sparse]:
        n_pools = int(pools.max()) + 1

        def added(table: Sparse) -> Sparse:
            if n_pools == 1:  # which is several times as fast
                return csr_array(column_sums(table, factors)[None])
            return adding(pools, factors, n_pools) @ table

        zeros = csr_array((n_pools, tables[Plane.VALUES_1].shape[1]))
        return [added(tables[plane]) if plane in tables else zeros for plane in planes]

    return sums


class Joint(NamedTuple):
    """To test levels together: their nulls, and their `Covariance` but for a factor."""

    nulls: Floats
    diagonal: Floats
    parts: list[tuple[Sparse, Floats]]


class Trend(NamedTuple):
    """Each column's test."""

    excess: Floats
    statistic: Floats
    #: What U is over, to be a slope; and the variance that the test gives it.
    squares: Floats
    variance: Floats
    log10_p: Callable[[], Floats]
    #: No p-value can be smaller, as there are only so many ways to shuffle the labels.
    least_log10_p: float = -math.inf
    #: The degrees of freedom of each variance, if it is estimated.
    df: Floats | None = None
    joint: Joint | None = None


@dataclass(frozen=True)
class Covariances:
    """Each column in each pool where it is not all 0, over the rows where it is not missing."""

    shape: tuple[int, int]
    pools: Array
    columns: Array
    x: Moments
    y: Moments
    excess: Floats
    #: Each pool's sum of squares of the label, over all its rows; and the weight of its gaps.
    squares: Floats
    gaps: Sparse

    @classmethod
    def of(cls, sample: Sample, pools: Array) -> "Covariances":
        ones, y = np.ones(len(pools)), centred(sample.label, sample.sizes, pools)
        planes = [Plane.GAPS, Plane.VALUES_1]
        if sample.bounds is not None and sample.moments is None:
            planes += [*VALUE_POWERS[1:], *[Plane.BY_LENGTH] * (sample.tokens is not None)]
        gaps, *tables = sample.sums(pools, ones, planes)
        if sample.moments:
            present = np.flatnonzero(sample.moments.bounds.any(axis=0))
            at: tuple[Array, Array] = np.zeros_like(present), present
        else:  # Odd powers can cancel, so the squares say which cells there are.
            pattern = tables[min(1, len(tables) - 1)].tocoo()
            at = pattern.row, pattern.col
        pick = partial(_at_cells, at)
        powers = [ones, y, y * y, y * y * y, np.square(y * y)]
        whole = [totals(pools, sample.sizes * each) for each in powers]
        if gaps.count_nonzero():
            known = [each[at[0]] for each in whole]
            for k in range(5):
                known[k] -= pick(sample.sums(pools, powers[k], [Plane.GAPS])[0] if k else gaps)
            of_y = [known[0], *about_mean(*known)]
        else:
            of_y = [each[at[0]] for each in (whole[0], *about_mean(*whole))]
        of_y += [*_extremes(y, sample.sizes, pools)[:, at[0]]]
        sums = list(map(pick, tables))
        x = sample.moments.at(at[1]) if sample.moments else _moments(sample, of_y[0], sums, at[1])
        excess = pick(sample.sums(pools, y, [Plane.VALUES_1])[0]) - of_y[1] * sums[0]
        excess *= (x.fields[2] > 0) & (of_y[2] > 0)
        return cls(gaps.shape, *at, x, Moments(np.array(of_y)), excess, whole[2], gaps)

    def by_column(self, values: Floats) -> Floats:
        return totals(self.columns, values, self.shape[1])

    def as_table(self, values: Floats) -> Sparse:
        return csr_array((values, (self.pools, self.columns)), self.shape)

    def nulls(self, scales: Floats | None = None, inflation: Floats | None = None) -> Floats:
        """Return each column's null, with factors on each pool's label and on its cumulants."""
        nulls, ones = np.zeros((self.shape[1], NULL_FIELDS)), np.ones(self.shape[0])
        factors = (ones if each is None else own(each) for each in (scales, inflation))
        at = (each.astype(np.uint32) for each in (self.pools, self.columns))
        add_covariances(*at, own(self.x.fields), own(self.y.fields), *factors, nulls)
        return nulls

    def log10_p(self, excess: Floats, nulls: Floats, n_threads: int | None) -> Floats:
        """Return the tails of some nulls of these cells, which may have been widened.

        Where both have long tails, U is often large just because the furthest value meets the
        furthest label. Four moments understate that, so its own chance is a floor.
        """
        x, y = (each.bounds - each.mean for each in (self.x, self.y))
        jumps = np.max(x * np.where(excess[self.columns] > 0, y, -y[::-1]), axis=0)
        logs, chances = log10_tails(excess, nulls, n_threads), 1 / np.maximum(self.x.n, 1)
        at = np.flatnonzero((10 ** logs[self.columns] < chances) & (jumps > 0))
        jumps, chances, columns = jumps[at], chances[at], self.columns[at]
        rest = np.maximum(nulls[columns, 0] - chances * jumps**2, ROUNDING * nulls[columns, 0])
        reached = log_ndtr((jumps - np.abs(excess[columns])) / np.sqrt(rest))
        np.maximum.at(logs, columns, (np.log(chances) + reached) / math.log(10))
        return logs


def _moments(sample: Sample, n: Floats, sums: list[Floats], columns: Array) -> Moments:
    """Return the moments of some cells, from their sums of powers and any of x · length."""
    if sample.bounds is None:  # every power of 0 and 1 is the same
        return Moments(np.array([n, *about_mean(n, *sums * 4), 0 * n, 0 * n + 1]))
    fields = np.array([n, *about_mean(n, *sums[:4]), *sample.bounds[:, columns]])
    return Moments(fields, sample.lengths, sums[4] if sums[4:] else None)


def centred(label: Floats, sizes: Floats, pools: Array) -> Floats:
    """Return the label less its pool's mean, and exactly 0 in a pool where it does not vary."""
    y: Floats = label - _extremes(label, sizes, pools)[0][pools]
    y -= divide(totals(pools, sizes * y), totals(pools, sizes))[pools]
    return np.where(sizes > 0, y, 0.0)


def totals(pools: Array, values: Floats, n_pools: int = 0) -> Floats:
    """Return the sum of the values in each pool."""
    if n_pools <= 1 and not pools.any():  # which is several times as fast
        return np.array([values.sum()])
    return np.asarray(np.bincount(pools, values, n_pools), np.float64)


def _extremes(label: Floats, sizes: Floats, pools: Array) -> Floats:
    if not pools.any() and sizes.all():
        return np.array([[label.min()], [label.max()]])
    found, at = np.full((2, pools.max() + 1), [[np.inf], [-np.inf]]), np.flatnonzero(sizes > 0)
    np.minimum.at(found[0], pools[at], label[at])
    np.maximum.at(found[1], pools[at], label[at])
    return np.where(found[0] <= found[1], found, 0.0)


def _at_cells(at: tuple[Array, Array], table: Sparse) -> Floats:
    is_full = math.prod(table.shape) <= 8 * len(at[0]) or not len(at[0])
    return np.asarray((table.toarray() if is_full else table.sorted_indices())[at], np.float64)


def with_variance(nulls: Floats, variance: Floats) -> Floats:
    """Return nulls of the same shapes that have another variance."""
    return np.asarray(nulls * np.sqrt(divide(variance, nulls[:, 0]))[:, None] ** [2, 3, 4, 1, 1, 3])


def least_log10_p(label: Floats, sizes: Floats, strata: Array) -> float:
    """Return log₁₀ of the chance of one way to shuffle the label within the strata."""
    if len(label) > _MANY_UNITS:
        return -math.inf
    order = np.lexsort((label, strata))
    label, sizes, strata = label[order], sizes[order], strata[order]
    is_new = np.append(True, (np.diff(label) != 0) | (np.diff(strata) != 0))
    ties = np.add.reduceat(sizes, np.flatnonzero(is_new))
    ways = gammaln(np.bincount(strata, sizes) + 1).sum() - gammaln(ties + 1).sum()
    return min(-float(ways) / math.log(10), 0.0)
