"""The test of a trend in which the groups are the replicates.

It has the two parts of `chisift.stats.significance.groups`, with a slope in place of each contrast.
"""

import math

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, vstack

from chisift.arrays import Array, Floats, Plain, divide
from chisift.counting.cells import VALUE_POWERS, Plane
from chisift.stats.significance.permutation import log10_student, log10_tails
from chisift.stats.significance.pools import Pools, share_of_error
from chisift.stats.significance.sparse_sums import adding, column_sums, squared_residuals
from chisift.stats.significance.trend.rows import within_strata
from chisift.stats.significance.trend.sample import (
    ROUNDING,
    Covariances,
    Sample,
    Trend,
    centred,
    least_log10_p,
    summing,
    totals,
    with_variance,
)


def between_groups(sample: Sample, groups: Array) -> Trend:
    """Test all of U and, where it has both parts, the part within groups too."""
    sample = sample if sample.tokens is None else sample.of_tokens()
    parts = _Parts(sample, *Pools.of(sample.strata, groups, sample.sizes))
    between, within = parts.spreads
    whole = parts.test(is_whole=True)
    if within and between <= ROUNDING * within:
        return whole
    logs = np.maximum(whole.log10_p(), within_strata(sample, True).log10_p())
    if not within:
        least = least_log10_p(parts.scores, np.ones(len(parts.scores)), parts.pools.strata)
        return whole._replace(log10_p=logs.copy, least_log10_p=least)
    share, alone = share_of_error(between / (between + within)), parts.test(is_whole=False)
    logs, others = logs - math.log10(share), alone.log10_p() - math.log10(1 - share)
    fields: Plain = {
        name: np.where(others < logs, getattr(alone, name), getattr(whole, name))
        for name in ("excess", "statistic", "squares", "variance", "df")
    }
    return Trend(**fields, log10_p=np.minimum(np.minimum(logs, others), 0.0).copy)


class _Parts:
    """The two parts of U: that of the pools' means, and that of the rows within the pools."""

    def __init__(self, sample: Sample, pools: Pools, pool_of: Array) -> None:
        self.pools, self._n_threads = pools, sample.n_threads
        self._rows = rows = Covariances.of(sample, pool_of)
        scales = divide(pools.weights, pools.sizes)  # the weight of a row in each pool
        self._contrasts = rows.as_table(rows.excess * scales[rows.pools])
        self._within, self._balances = rows.nulls(scales), scales * rows.squares
        label = divide(totals(pool_of, sample.sizes * sample.label), pools.sizes)
        #: What each pool's mean is multiplied by. Rounding keeps equal labels equal.
        self.scores = centred(label.round(12), pools.weights, pools.strata) * pools.weights
        #: The label's sums of squares between the groups and within them.
        self.spreads = divide(self.scores**2, pools.weights).sum(), self._balances.sum()
        self._means = rows.as_table(rows.x.mean)
        self._of_means = Covariances.of(self._pools_as_rows(), pools.strata)

    def _pools_as_rows(self) -> Sample:
        means, ones = self._means, np.ones(len(self.scores))
        tables = {plane: means.power(k) for k, plane in enumerate(VALUE_POWERS, 1)}
        gaps = csr_array(diags_array(divide(ones, self.pools.sizes)) @ self._rows.gaps)
        tables[Plane.GAPS] = (gaps > 1 - ROUNDING).astype(np.float64)
        bounds = np.array([means.min(axis=0).toarray(), means.max(axis=0).toarray()])
        return Sample(self.scores, ones, self.pools.strata, summing(tables), bounds.reshape(2, -1))

    def _between(self) -> Floats:
        """The mean of few rows varies more, which matters if such pools lie at the ends."""
        noise = divide(np.ones(len(self.scores)), self.pools.sizes)
        return self._of_means.nulls(inflation=self.pools.inflation(self.scores, noise))

    def test(self, is_whole: bool) -> Trend:
        """Test the whole of U, or only its part within groups."""
        within, ones = self._within, np.ones(len(self.scores))
        between = self._between() if is_whole else np.zeros_like(within)
        excess = column_sums(self._contrasts, ones)
        excess += is_whole * self._of_means.by_column(self._of_means.excess)
        nulls = between + within
        variance = (nulls[:, 0] + np.maximum(self._habits(is_whole), 0)) * (nulls[:, 0] > 0)
        nulls, statistic = with_variance(nulls, variance), divide(excess**2, variance)
        # This is Satterthwaite's, for a variance that is partly known.
        estimated = np.maximum(column_sums(self._contrasts.power(2), ones), within[:, 0])
        df = (
            self.pools.of_contrasts(self._balances)[3] * (1 + divide(between[:, 0], estimated)) ** 2
        )
        df[within[:, 0] == 0] = np.inf

        def log10_p() -> Floats:
            logs = log10_tails(excess, nulls, self._n_threads)
            at = np.flatnonzero((df < np.inf) & (logs < 0))
            logs[at] = log10_student(statistic[at], df[at], logs[at], self._n_threads)
            return logs

        squares = np.full(len(excess), self.spreads[0] * is_whole + self.spreads[1])
        return Trend(excess, statistic, squares, variance, log10_p, df=df)

    def _habits(self, is_whole: bool) -> Floats:
        """Return how much more the groups' terms of U differ than shuffling makes them."""
        pools, balances, ones = self.pools, self._balances, np.ones(len(self.scores))
        total, _, unbiased, _ = pools.of_contrasts(balances)
        to_groups = adding(pools.groups, ones, int(pools.groups.max()) + 1)
        slopes = column_sums(self._contrasts, ones * (unbiased > 1) / (total or 1))
        terms, fitted = self._contrasts * math.sqrt(unbiased), csr_array(slopes[None])
        loadings, known = csr_array(balances[:, None] * math.sqrt(unbiased)), self._within[:, 0]
        if is_whole and (total or to_groups.shape[0] < len(ones)):
            centres = self._of_means.as_table(self._of_means.x.mean)
            between = csr_array(diags_array(self.scores) @ self._means)
            of_strata = adding(pools.strata, self.scores, len(pools.members)).T.tocsr()
            known = known + squared_residuals(between, of_strata, centres)
            terms, fitted = terms + between, vstack([fitted, centres], format="csr")
            loadings = hstack([loadings, of_strata], format="csr")
        return squared_residuals(to_groups @ terms, to_groups @ loadings, fitted) - known
