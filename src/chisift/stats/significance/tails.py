"""P-values from the chi-squared distribution and from Fisher's test, and their adjustment."""

import functools
import math

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.cells import Sums
from chisift.kernels.runtime.resources import run, shares, thread_count
from chisift.kernels.scoring import maximum_at
from chisift.kernels.tails import PIVOT, finite_tail, log_chances, log_fisher, log_tail

# P-values of the chi-squared distribution, and their logarithms far past underflow.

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


# P-values that hold however small the counts, and their adjustment for many tests.

#: Tables that a thread remembers, and factorials that are looked up and not worked out.
_REMEMBERED, _FACTORIALS = 1 << 13, 1 << 20


def log10_fisher(a: Array, b: Array, c: Array, d: Array, n_threads: int | None = None) -> Floats:
    """Return log₁₀ of Fisher's two-sided p-value for each table of whole counts.

    >>> 10 ** log10_fisher(*np.array([[3, 1, 1, 3], [3, 0, 7, 90]]).T)
    array([0.48571429, 0.00074212])
    """
    return _log_p(a, a + b, a + c, a + b + c + d, n_threads) / math.log(10)


def log10_least_fisher(
    table: Sums, totals: Floats, sizes: Floats, n: float, n_threads: int | None
) -> Floats:
    """Return, for each feature, log₁₀ of the least p-value of any class against the rest.

    A p-value is at least its table's own probability, which is quick to find. So the least likely
    table is tested first, and then only those that could still beat it.
    """
    if not sizes.any():
        return np.zeros(len(totals))
    known = np.log(np.arange(min(n + 1, _FACTORIALS)).clip(1)).cumsum(dtype=np.longdouble)
    chances, threads = (
        np.empty(len(table.values)),
        thread_count(n_threads, len(table.values)),
    )

    def of_classes(classes: slice) -> Floats:
        """Return minus the least log p among some classes that have a cell for the feature."""
        starts, (least, best) = (
            table.starts[classes.start : classes.stop + 1],
            np.zeros((2, len(totals))),
        )
        cells = (starts, table.columns, table.values, totals, sizes[classes], n)
        log_chances(*cells, known.astype(np.float64), chances, least)
        mine = slice(starts[0], starts[-1])
        features, values, own = (
            table.columns[mine].astype(np.intp),
            table.values[mine],
            chances[mine],
        )
        size_at = np.repeat(sizes[classes], np.diff(starts))
        for bound in (least, None):
            at = np.flatnonzero(own <= (-best if bound is None else bound)[features])
            logs = _log_p(values[at], totals[features[at]], size_at[at], n, n_threads=1)
            maximum_at(best, table.columns[mine][at], -logs)
            own[at] = np.inf
        return best

    best: Floats = np.max(run(of_classes, shares(len(sizes), threads), threads), axis=0)
    _allow_for_absence(table, totals, sizes, n, n_threads, best)
    return 0.0 - best / math.log(10)


def _allow_for_absence(
    table: Sums, totals: Floats, sizes: Floats, n: float, n_threads: int | None, best: Floats
) -> None:
    """Raise ``best``, which is minus log p, where a class that lacks the feature does better.

    A class lacks it with a chance of at least (1 - size / (n - total + 1)) ^ total.
    """
    with np.errstate(divide="ignore"):
        is_doubtful = totals * np.log1p(-np.minimum(sizes.max() / (n - totals + 1), 1)) < -best
    doubtful, cells = (
        np.flatnonzero(is_doubtful),
        np.flatnonzero(is_doubtful.take(table.columns)),
    )
    places, starts = (
        np.searchsorted(doubtful, table.columns[cells]),
        np.searchsorted(cells, table.starts),
    )
    for c in np.flatnonzero(sizes).tolist():
        if len(absent := np.delete(doubtful, places[starts[c] : starts[c + 1]])):
            logs = _log_p(np.zeros(len(absent)), totals[absent], sizes[c], n, n_threads)
            best[absent] = np.maximum(best[absent], -logs)


def log10_qvalues(log10_p: Floats, n_tests: int) -> Floats:
    """Adjust the smallest p-values of ``n_tests``, which come in ascending order."""
    scaled = log10_p + np.log10(n_tests / np.arange(1, len(log10_p) + 1))
    return np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 0.0)


def log10_adjusted(log10_p: Floats, tested: Flags) -> Floats:
    """Return Benjamini and Hochberg's adjusted values; NaN for what is not a test."""
    adjusted, at = np.where(tested, 0.0, np.nan), np.flatnonzero(tested & (log10_p != 0))
    rising = at[np.argsort(log10_p[at])]
    adjusted[rising] = log10_qvalues(log10_p[rising], int(np.count_nonzero(tested)))
    return adjusted


def _log_p(
    a: Array, totals: Array, sizes: Array | float, n: Array | float, n_threads: int | None
) -> Floats:
    given = [
        np.asarray(x, np.float64) if np.ndim(x) else np.full(len(a), x)
        for x in (a, totals, sizes, n)
    ]
    tables = [np.require(part, np.float64, ["C", "A", "W"]) for part in given]
    logs, threads = np.empty(len(a)), thread_count(n_threads, 10 * len(a))

    def test(part: slice) -> None:
        memo = np.zeros((min(_REMEMBERED, 1 << len(a).bit_length()), 5))
        log_fisher(*(each[part] for each in tables), memo, logs[part])

    run(test, shares(len(a), threads), threads)
    return logs
