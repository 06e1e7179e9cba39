"""P-values of the chi-squared distribution, and their logarithms far past underflow."""

import functools
import math

import numpy as np

from chisift.arrays import Array, Floats
from chisift.kernels.tails import PIVOT, finite_tail, log_tail
from chisift.runtime.resources import run, shares, thread_count

#: Up to these degrees of freedom the finite series is quicker than SciPy's general method.
_MOST_FOR_SERIES = 200


def pvalues(statistic: Floats, df: int | Array, n_threads: int | None = None) -> Floats:
    """Return the chance of at least this statistic; 1 where there are no degrees of freedom."""
    if not isinstance(df, int):
        return np.exp(math.log(10) * log10_pvalues(statistic, df, n_threads))
    if df == 0:
        return np.ones(len(statistic))
    tail, has_series = np.empty(len(statistic)), df <= _MOST_FOR_SERIES

    def by_series(part: slice) -> None:
        out = np.multiply(statistic[part], -0.25, out=tail[part])
        np.exp(np.maximum(out, -700, out=out), out=out)
        erfcx = _erfcx_polynomial() if df % 2 else np.empty(0)
        finite_tail(statistic[part], _series(df), erfcx, np.empty((3, 256)), out)

    def in_general(part: slice) -> None:
        from scipy.special import chdtrc

        chdtrc(df, statistic[part], out=tail[part])

    threads = thread_count(n_threads, (5 if has_series else 50) * len(tail))
    run(by_series if has_series else in_general, shares(len(tail), threads), threads)
    return tail


def log10_pvalues(statistic: Floats, df: int | Array, n_threads: int | None = None) -> Floats:
    """Return log₁₀ of `pvalues`, which is finite however small they are."""
    logs, dfs = np.empty(len(statistic)), np.full(len(statistic), df, np.float64)
    threads = thread_count(n_threads, 50 * len(logs))
    run(
        lambda part: log_tail(statistic[part], dfs[part], logs[part]),
        shares(len(logs), threads),
        threads,
    )
    return logs / math.log(10) + 0.0  # no negative zero


def statistic_of(log10_p: Floats) -> Floats:
    """Return the statistics whose tails, on one degree of freedom, are these p-values."""
    from scipy.special import ndtri_exp

    statistic: Floats = ndtri_exp(log10_p * math.log(10) - math.log(2)) ** 2
    return statistic


@functools.cache
def _series(df: int) -> Floats:
    """Return the coefficients 1 / Γ(k + 1) for even df, and 1 / Γ(k + 3/2) for odd."""
    return np.array([1 / math.gamma(k + 1 + df % 2 / 2) for k in range(df // 2)])


@functools.cache
def _erfcx_polynomial() -> Floats:
    """Fit exp(z²) erfc(z) (1 + 2z) for z up to 26.5; it holds a little further, to underflow."""
    from numpy.polynomial import Chebyshev, Polynomial

    def target(t: Floats) -> Floats:
        zs = PIVOT * (1 + t) / (1 - t)
        return np.array([math.exp(z * z) * math.erfc(z) * (1 + 2 * z) for z in zs])

    fitted = Chebyshev.interpolate(target, 18, domain=[-1, (26.5 - PIVOT) / (26.5 + PIVOT)])
    return np.array(fitted.convert(kind=Polynomial).coef, np.float64)
