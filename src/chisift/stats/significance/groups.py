"""Each feature's best class, where every group has one class and there are no strata.

The test is that of `strata`. Here all the classes share the moments of the
groups' means, and only a feature's best class has its tail worked out, so that many classes cost
little more than two.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Floats, divide, own
from chisift.counting.cells import Sums
from chisift.counting.moments import Moments
from chisift.kernels.moments import FIELDS, merge_powers
from chisift.kernels.permutation import add_powers_of_means, add_weighted_rows, lower_tails
from chisift.stats.significance.permutation import log10_tails, nulls_of, unequal_variances

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: The log₁₀ p between which a closer approximation could change what is kept.
_IN_DOUBT = (-12, -2)
#: The gap between a sum's values, in standard deviations, below which it would change little.
_COARSE = 0.1
#: Beyond so many groups the closer approximation takes many times as long as all the rest.
FEW_GROUPS = 300


class BetweenGroups:
    """The test of some classes, from a table with a row for each group.

    Attributes
    ----------
    statistic
        Each column's greatest U² / V.
    varies
        Whether a column's mean differs between any groups.
    least_log10_p
        As `least_log10_p` gives it, for the class that allows the least.
    """

    def __init__(
        self, table: Sums, n_columns: int, classes: Array, sizes: Floats, tested: Sequence[int]
    ) -> None:
        self._table, self._sizes = table.owned(), sizes
        self._moments = _moments_of_means(self._table, n_columns, sizes)
        n, noise, mean = len(sizes), 1 / sizes, self._moments.mean
        members = np.array([np.count_nonzero(classes == c) for c in tested], np.float64)
        # The mean of a small group varies more, and a class may have mostly small groups.
        noise_in = np.bincount(classes, noise)[list(tested)]
        noises = noise_in / members, (noise.sum() - noise_in) / (n - members)
        self._members, self._inflation = members, unequal_variances(*noises, members / n)
        factors = self._inflation * members * (n - members) / (n * (n - 1))

        best, self._excess = np.zeros((2, n_columns))
        self._chosen = np.zeros(n_columns, np.intp)
        for i, c in enumerate(tested):
            excess = -members[i] * mean
            add_weighted_rows(*self._table, (classes == c) * noise, excess)
            merit = excess * excess / factors[i]
            wins = np.flatnonzero(merit > best)
            best[wins], self._excess[wins], self._chosen[wins] = merit[wins], excess[wins], i
        spread = self._moments.fields[2]
        self.statistic, self.varies = divide(best, spread), spread > 0
        self._least = np.array([least_log10_p(np.full(1, n), each) for each in members[:, None]])
        self.least_log10_p = float(self._least.min())

    def log10_p(self, has_origins: bool, n_threads: int | None) -> Floats:
        """Return log₁₀ p of each column's best class, with no allowance for the others."""
        chosen, n = self._chosen, len(self._sizes)
        nulls = nulls_of(self._moments, self._members[chosen], self._inflation[chosen])
        logs = log10_tails(self._excess, nulls, n_threads)
        if n <= FEW_GROUPS and len(doubtful := in_doubt(logs, nulls)):
            means = self._table.to_scipy(len(logs))[:, doubtful].tocsc()
            means.data /= self._sizes[means.indices]
            for i in np.unique(chosen[doubtful]).tolist():
                places = np.flatnonzero(chosen[doubtful] == i)
                at, known = (
                    doubtful[places],
                    (n, self._members[i] / n, self._inflation[i], has_origins),
                )
                logs[at] = sharpened(logs[at], self._excess[at], means[:, places], *known)
        np.maximum(logs, self._least[chosen], out=logs)
        return logs


def _moments_of_means(table: Sums, n_columns: int, sizes: Floats) -> Moments:
    sums, moments = np.zeros((n_columns, FIELDS)), Moments.empty(n_columns)
    sums[:, 5], sums[:, 6] = np.inf, -np.inf
    add_powers_of_means(*table, own(sizes), sums)
    has_zero = sums[:, 0] < len(sizes)
    np.minimum(sums[:, 5], 0, out=sums[:, 5], where=has_zero)
    np.maximum(sums[:, 6], 0, out=sums[:, 6], where=has_zero)
    sums[:, 0] = len(sizes)
    merge_powers(sums, moments.fields)
    return moments


def in_doubt(log10_p: Floats, nulls: Floats) -> Array:
    """Return the columns whose p-values are worth `sharpened`."""
    is_coarse = nulls[:, 5] > _COARSE * nulls[:, 0] ** 1.5
    return np.flatnonzero(is_coarse & (log10_p > _IN_DOUBT[0]) & (log10_p < _IN_DOUBT[1]))


def sharpened(
    log10_p: Floats,
    excess: Floats,
    means: "csc_array[np.float64]",
    n_groups: int,
    share: float,
    inflation: float,
    has_origins: bool,
) -> Floats:
    """Return p-values lowered by a saddlepoint approximation on the groups' own means.

    A tail from cumulants errs on the safe side, by a factor that matters when groups are few.
    If the values are taken about origins, 0 is a value like any other, and must not show.
    """
    if has_origins:
        full = means.toarray().T
        rows = np.tile(np.arange(full.shape[1]), len(full))
        means = type(means)(
            (full.ravel(), rows, np.arange(len(full) + 1) * full.shape[1]), means.shape
        )
    else:
        means.eliminate_zeros()
    order = np.lexsort((means.data, np.repeat(np.arange(len(excess)), np.diff(means.indptr))))
    logs, starts = log10_p * math.log(10), means.indptr.astype(np.int64)
    lower_tails(starts, means.data[order], float(n_groups), share, inflation, excess, logs)
    return logs / math.log(10)


def least_log10_p(members: Floats, chosen: Floats) -> float:
    """Return the chance of one way of choosing, doubled if its mirror image is a way too."""
    from scipy.special import betaln

    ways = -(np.log1p(members) + betaln(chosen + 1, members - chosen + 1)).sum()
    is_even = ((2 * chosen == members) | (chosen == 0) | (chosen == members)).all()
    return min(float(is_even * math.log(2) - ways) / math.log(10), 0.0)
