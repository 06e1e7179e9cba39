"""P-values that hold however small the counts, and their adjustment for many tests."""

import math

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.kernels.fisher import log_chances, log_fisher
from chisift.kernels.scoring import maximum_at
from chisift.runtime.resources import run, shares, thread_count
from chisift.significance.permutation import Sums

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


def log10_adjusted(log10_p: Floats, tested: Flags) -> Floats:
    """Return Benjamini and Hochberg's adjusted values; NaN for what is not a test."""
    adjusted, at = np.full(len(log10_p), np.nan), np.flatnonzero(tested)
    falling = at[np.argsort(-log10_p[at])]
    scaled = log10_p[falling] + np.log10(len(at) / np.arange(len(at), 0, -1))
    adjusted[falling] = np.minimum(np.minimum.accumulate(scaled), 0.0)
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
