"""The test of one class against all the levels of a categorical feature together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide
from chisift.counting.cells import Sums
from chisift.kernels.permutation import connect_columns
from chisift.stats.significance.sparse_sums import column_sums
from chisift.stats.significance.tails import log10_pvalues

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The least variance, in squared steps, at which a level is tested together with the others. It is
#: what an expected count of 5 gives in a small class; even classes have half of it, and no skew.
_COMMON = 5
#: Stopping conjugate gradients early can only understate a statistic.
_MOST_ITERATIONS = 300


@dataclass(frozen=True)
class Covariance:
    """The covariance of each feature's levels: ``diag(diagonal) + Σ factor · outer(term, term)``.

    It is never formed, so that a feature costs what its cells cost, however many levels it has.
    """

    #: Each level's feature.
    features: Array
    diagonal: Floats
    #: Each row lies within one feature.
    terms: "csr_array[np.float64]"
    factors: Floats

    @classmethod
    def of(
        cls,
        features: Array,
        diagonal: Floats,
        parts: Sequence[tuple["csr_array[np.float64]", Floats]],
    ) -> "Covariance":
        """Take tables of terms that span all the features, each with its rows' factors."""
        from scipy.sparse import csr_array, vstack

        terms = vstack([table for table, _ in parts], format="csr")
        factors = np.concatenate([each for _, each in parts])
        (terms := terms[factors != 0]).sort_indices()
        # A feature's levels stand together, so cutting a row by features only adds to the starts.
        owners, is_start = features.take(terms.indices), np.zeros(terms.nnz + 1, np.bool_)
        is_start[1:-1], is_start[terms.indptr] = owners[1:] != owners[:-1], True
        starts = np.flatnonzero(is_start).astype(terms.indptr.dtype)
        cut = csr_array((terms.data, terms.indices, starts), shape=(len(starts) - 1, len(features)))
        n_cuts = np.diff(starts.searchsorted(terms.indptr))
        return cls(features, diagonal, cut, np.repeat(factors[factors != 0], n_cuts))

    def scaled(self, scale: Floats) -> "Covariance":
        """Multiply by a factor for each level, which is the same throughout a feature."""
        of_terms = scale[self.terms.indices[self.terms.indptr[:-1]]]
        return Covariance(self.features, self.diagonal * scale, self.terms, self.factors * of_terms)

    def times(self, vector: Floats) -> Floats:
        product = column_sums(self.terms, self.factors * np.asarray(self.terms @ vector))
        return product + self.diagonal * vector

    def by_feature(self, values: Array) -> Floats:
        return np.bincount(self.features, values).astype(np.float64)

    def statistic(self, excess: Floats, variance: Floats, used: Flags) -> Floats:
        """Return Uᵀ V⁻ U over the levels ``used``, by preconditioned conjugate gradients."""
        scale, residual = divide(used.astype(np.float64), variance), excess * used
        direction = residual * scale
        norm = self.by_feature(residual * direction)
        statistic, small = np.zeros(len(norm)), 1e-16 * norm + 1e-20
        for _ in range(_MOST_ITERATIONS):
            if not (norm > small).any():
                break
            image = self.times(direction)
            step = divide(norm * (norm > small), self.by_feature(direction * image))
            statistic += step * norm
            residual = residual - step[self.features] * image
            before, norm = norm, self.by_feature(residual * residual * scale) * (step > 0)
            direction = residual * scale + divide(norm, before)[self.features] * direction
        return statistic

    def df(self, variance: Floats, used: Flags) -> Array:
        """Count the levels ``used``, less one for each connected set whose sum cannot vary."""
        at, leaders = np.flatnonzero(used), np.where(used, np.arange(len(used)), -1)
        connect_columns(*Sums.of(self.terms).owned()[:2], leaders)
        of_sum, of_levels = (
            np.bincount(leaders[at], each[at], len(used))
            for each in (self.times(used.astype(np.float64)), variance)
        )
        counted = used & ~((leaders == np.arange(len(used))) & (of_sum <= 1e-9 * of_levels))
        return self.by_feature(counted).astype(np.int64)


def is_common(nulls: Floats) -> Flags:
    """Return which levels have sums that are near enough to normal to be tested together."""
    variance = nulls[:, 0]
    skew, kurtosis, gap = (divide(nulls[:, field], variance) for field in (1, 2, 5))
    return variance > _COMMON * np.maximum(np.maximum(skew**2, gap**2 / 2), kurtosis)


def together(
    covariance: Covariance, excess: Floats, nulls: Floats, log10_p: Floats
) -> tuple[Floats, Array, Floats]:
    """Return each feature's statistic, degrees of freedom and valid log₁₀ p, from its levels'.

    The chi-squared approximation fails for rare levels. So the common levels are tested together
    and the rare ones singly.
    """
    variance, is_joint = nulls[:, 0], is_common(nulls)
    is_single = (variance > 0) & ~is_joint
    return jointly_and_singly(covariance, excess, variance, nulls, log10_p, is_joint, is_single)


def jointly_and_singly(
    covariance: Covariance,
    excess: Floats,
    variance: Floats,
    nulls: Floats,
    log10_p: Floats,
    is_joint: Flags,
    is_single: Flags,
) -> tuple[Floats, Array, Floats]:
    """Do `together`, with half the chance of error for each way (Bonferroni).

    ``variance`` is the diagonal of the covariance.
    """
    features, varies = covariance.features, variance > 0
    statistic, df = covariance.statistic(excess, variance, varies), covariance.df(variance, varies)
    is_pair = covariance.by_feature(is_joint | is_single) <= 2  # whose levels make one test
    is_single = is_single | (is_joint & ((df <= 1) | is_pair)[features])
    is_joint = is_joint & (df > 1)[features]
    common, common_df = statistic, df
    if (is_joint != varies).any():
        common = covariance.statistic(excess, variance, is_joint)
        common_df = covariance.df(variance, is_joint)

    # Skewed counts reach large squares too often, so shrink the sum as G² would shrink it.
    squares = divide(excess**2, variance) * is_joint
    jump = np.maximum(divide(excess * nulls[:, 1], nulls[:, 0] ** 2), -0.999)
    deviance = divide(2 * ((1 + jump) * np.log1p(jump) - jump), jump**2)
    deviances = squares * np.where(np.abs(jump) > 1e-4, deviance, 1.0)
    shrinkage = divide(covariance.by_feature(deviances), covariance.by_feature(squares))
    jointly = log10_pvalues(common * np.minimum(shrinkage, 1.0), common_df)

    either = in_either_way(jointly, common_df, features[is_single], log10_p[is_single], is_pair)
    return statistic, df, np.minimum(either, 0.0)


def in_either_way(
    jointly: Floats, df: Array, features: Array, of_levels: Floats, is_pair: Flags
) -> Floats:
    """Return each feature's log₁₀ p from its joint test and those of some single levels.

    Each way has half the chance of error. The levels of a feature that ``is_pair`` make one test.
    """
    singly, n_single = np.zeros(len(df)), np.bincount(features, minlength=len(df))
    np.minimum.at(singly, features, of_levels)
    singly += np.log10(np.where(is_pair, 1, np.maximum(n_single, 1)))
    return np.asarray(np.minimum(jointly, singly) + math.log10(2) * ((df > 0) & (n_single > 0)))
