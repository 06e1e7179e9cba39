"""Effect sizes with 95% intervals, from the variance that their test uses.

References
----------
Katz, Baptista, Azen and Pike (1978), Obtaining confidence intervals for the risk ratio in cohort
studies, Biometrics 34, 469–474.

Sato (1990), Confidence limits for the common odds ratio based on the asymptotic distribution of the
Mantel-Haenszel estimator, Biometrics 46, 71–80.

Miettinen (1976), Estimability and estimation in case-referent studies, American Journal of
Epidemiology 103, 226–235.

Newcombe (1998), Two-sided confidence intervals for the single proportion: comparison of seven
methods, Statistics in Medicine 17, 857–872.

Korn and Graubard (1998), Confidence intervals for proportions with small expected number of
positive counts estimated from survey data, Survey Methodology 24, 193–201.
"""

import math
from typing import NamedTuple

import numpy as np

from chisift.arrays import Floats, divide
from chisift.stats.significance.tails import statistic_of

#: The normal quantile of a 95% interval.
Z95 = 1.959963984540054


class Interval(NamedTuple):
    """Estimates with their 95% limits; NaN where there is nothing to compare."""

    estimate: Floats
    low: Floats
    high: Floats

    @classmethod
    def about(cls, estimate: Floats, margin: Floats) -> "Interval":
        return cls(estimate, estimate - margin, estimate + margin)

    def agreeing(self, log10_p: Floats) -> "Interval":
        """Return intervals that leave out 0 just where p is under 0.05.

        The limits rest on a normal tail, and p on a closer one. Where the two disagree, the limit
        that is nearer to 0 is the one that p implies (Miettinen).
        """
        is_clear, low, high = log10_p < math.log10(0.05), self.low.copy(), self.high.copy()
        at = np.flatnonzero((is_clear != (low * high > 0)) & (log10_p <= 0))
        if not len(at):  # which spares a short run the import of SciPy
            return self
        estimate, z = self.estimate[at], np.sqrt(np.maximum(statistic_of(log10_p[at]), 1))
        nearer = estimate * (1 - Z95 / z)
        low[at] = np.where(estimate > 0, nearer, low[at])
        high[at] = np.where(estimate < 0, nearer, high[at])
        return Interval(self.estimate, low, high)


def log2_risk_ratio(a: Floats, b: Floats, c: Floats, d: Floats) -> Interval:
    """Return the rate in the class over that outside it, for independent rows (Katz).

    If ``a`` or ``b`` is 0, every cell gets a half. Where that would turn the ratio round, as it can
    in a small class, the two halves of a row are divided as the sides' sizes are.

    >>> np.round(log2_risk_ratio(*np.array([[60.0], [10], [140], [790]])), 7).ravel()
    array([4.5849625, 3.6453691, 5.5245559])
    """
    inside, outside, has_zero = a + c, b + d, (a == 0) | (b == 0)
    is_turned = ((a + 0.5) * (outside + 1) - (b + 0.5) * (inside + 1)) * (a - b) <= 0
    ours = np.where(is_turned, divide(inside, inside + outside), 0.5) * has_zero
    a, b, c, d = a + ours, b + has_zero - ours, c + ours, d + has_zero - ours
    is_defined = (a + b > has_zero) & (inside > 0) & (outside > 0)
    a, b = (np.where(is_defined, each, np.nan) for each in (a, b))
    margin = Z95 * np.sqrt(c / (a * (a + c)) + d / (b * (b + d))) / math.log(2)
    return Interval.about(np.log2(a / (a + c) * (b + d) / b), margin)


def log2_ratio(
    inside: Floats, outside: Floats, variance: Floats, df: Floats | None = None
) -> Interval:
    """Return the ratio of two sums that are never negative, given the variance of their difference.

    The limits are the ratios that the test would just reject. Where one side has none, both get
    about half a row.
    """
    sides = np.maximum([inside, outside], 0.0)
    half = divide(variance, 2 * sides.sum(axis=0))
    sides += half * (sides.min(axis=0) <= 1e-12 * sides.max(axis=0))
    inside, outside = np.where(variance > 0, sides, np.nan)
    margin = 2 * np.arcsinh(_quantiles(df) * np.sqrt(variance / (4 * inside * outside)))
    return Interval.about(np.log2(inside / outside), margin / math.log(2))


def difference(
    excess: Floats, weight: Floats, variance: Floats, df: Floats | None = None
) -> Interval:
    """Return U over what makes it a difference, given the variance of U."""
    weight = np.where(variance > 0, weight, np.nan)
    return Interval.about(excess / weight, _quantiles(df) * np.sqrt(variance) / weight)


def _quantiles(df: Floats | None) -> Floats | float:
    if df is None:
        return Z95
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.minimum(df, 1e12), 0.975), np.float64)


def share(rate: Floats, n: Floats) -> Interval:
    """Return Wilson's limits for a share of ``n`` independent rows, corrected for continuity.

    >>> np.round(share(np.array([81 / 263]), np.array([263.0])), 4).ravel()
    array([0.308 , 0.2535, 0.3682])
    """

    def lower(rate: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            count = np.maximum(rate * n - 0.5, 0)
            margin = Z95 * np.sqrt(count * (1 - count / n) + Z95**2 / 4)
        return np.asarray(((count + Z95**2 / 2 - margin) / (n + Z95**2)).clip(0, rate))

    return Interval(rate, lower(rate), np.maximum(1 - lower(1 - rate), rate))


def effective_rows(a: Floats, b: Floats, products: Floats, df: Floats | None = None) -> Floats:
    """Return how many independent rows would give the share a / (a + b) as surely (Korn, Graubard).

    ``products`` has Σ a², Σ ab and Σ b² over the independent sources of the rows. If those sources
    show no spread, the rows of each are taken to be all alike.
    """
    (aa, ab, bb), n = products, a + b
    rate = divide(a, n)
    squares = aa * (1 - rate) ** 2 - 2 * ab * rate * (1 - rate) + bb * rate**2
    at_worst = aa + 2 * ab + bb
    has_spread = squares > 1e-12 * at_worst
    if df is not None:
        squares = squares * (1 + 1 / df) * (_quantiles(df) / Z95) ** 2
    return np.where(has_spread, divide(a * b, squares), divide(n**2, at_worst))
