"""Effect sizes with 95% intervals, from the variance that their test uses.

References
----------
Sato (1990), Confidence limits for the common odds ratio based on the asymptotic distribution of the
Mantel-Haenszel estimator, Biometrics 46, 71–80.

Miettinen (1976), Estimability and estimation in case-referent studies, American Journal of
Epidemiology 103, 226–235.
"""

import math
from typing import NamedTuple

import numpy as np

from chisift.arrays import Floats, divide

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
    from scipy.special import stdtrit

    return Z95 if df is None else np.asarray(stdtrit(np.minimum(df, 1e12), 0.975), np.float64)
