"""Going through all pairs of columns while holding only the best so far."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from chisift.arrays import Array, Floats
from chisift.interactions.bitsets import Bitsets, Tile
from chisift.kernels.pairs import MOST_LEVELS, score_tiles
from chisift.runtime.resources import run
from chisift.significance.chi_squared import log10_pvalues

#: A tested pair. Records sort by their fields in turn, so the columns' numbers break ties.
_TEST = np.dtype(
    [("log10_p", "f8"), ("first", "i8"), ("second", "i8"), ("score", "f8"), ("df", "i8")]
)


def best_tests(
    bitsets: Bitsets, n: int, threads: int, progress: Callable[[float], None] | None
) -> Array:
    """Return the records of the ``n`` pairs with the smallest p-values, best first.

    A pair is passed over only when a bound shows that ``n`` others are better. So the order in
    which threads reach the pairs changes the work, but not the result.
    """
    tiles, leaders, reporting = bitsets.tiles, _Leaders(n), threading.Lock()
    n_columns = sum(len(tile.columns) for tile in tiles)

    def search(last: int) -> None:
        second, width = tiles[last], len(tiles[last].columns)
        for first in tiles[: last + 1]:
            leaders.add(_test_tiles(bitsets, first, second, leaders.cutoff))
            if progress and n_columns > 1:
                twice = width * (width - 1 if first is second else 2 * len(first.columns))
                with reporting:
                    progress(twice / (n_columns * (n_columns - 1)))

    run(search, range(len(tiles))[::-1], threads)  # the longest tasks first
    return leaders.best()


class _Leaders:
    """The best ``n`` tests that any thread has made, and at most as many others."""

    def __init__(self, n: int) -> None:
        #: No test with a larger log₁₀ p can be among the best.
        self.cutoff = 0.0
        self._n, self._n_added = n, 0
        self._parts: list[Array] = [np.empty(0, _TEST)]
        self._lock = threading.Lock()

    def add(self, tests: Array) -> None:
        if not len(tests):
            return
        with self._lock:
            self._parts.append(tests)
            self._n_added += len(tests)
            if self._n_added >= self._n:
                self._parts, self._n_added = [self.best()], 0
                self.cutoff = float(self._parts[0]["log10_p"][-1])

    def best(self) -> Array:
        tests = np.concatenate(self._parts)
        return tests[np.lexsort((tests["second"], tests["first"], tests["log10_p"]))[: self._n]]


def _test_tiles(bitsets: Bitsets, first: Tile, second: Tile, cutoff: float) -> Array:
    """Return the tests of two tiles' columns that may have a log₁₀ p of at most ``cutoff``."""
    n_classes, size = second.margins.shape
    full_df = (n_classes - 1) * (first.n_levels - 1) * (second.n_levels - 1)
    found = np.empty((len(first.columns) * len(second.columns), 5))
    n_found = score_tiles(
        first.bits,
        first.margins,
        second.bits,
        second.margins,
        second.shares,
        first is second,
        bitsets.classes,
        bitsets.shifts,
        _critical_values(cutoff, full_df),
        np.empty((n_classes, first.n_levels, size), np.int64),
        np.empty((4, size)),
        np.empty((3, n_classes, first.n_levels, second.n_levels)),
        np.empty((65 + first.n_levels * second.n_levels, 1 + MOST_LEVELS**2 // 64), np.uint64),
        found,
    )
    tests = np.empty(n_found, _TEST)
    if n_found:
        at_first, at_second, tests["score"], tests["df"], corrected = found[:n_found].T.copy()
        columns = first.columns[at_first.astype(int)], second.columns[at_second.astype(int)]
        tests["first"], tests["second"] = np.minimum(*columns), np.maximum(*columns)
        tests["log10_p"] = log10_pvalues(corrected, tests["df"], n_threads=1)
    return tests


@functools.lru_cache(maxsize=MOST_LEVELS)
def _critical_values(log10_p: float, most_df: int) -> Floats:
    """Return, by df, a statistic just below the one with this p-value, to allow for rounding."""
    from scipy.special import chdtri

    critical = np.zeros(most_df + 1)
    p = 10 ** max(log10_p, -300) * (1 + 1e-6)
    if p < 1:
        critical[1:] = chdtri(np.arange(1, most_df + 1), p)
    return critical
