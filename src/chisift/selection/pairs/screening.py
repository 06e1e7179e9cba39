"""Screening all the pairs, by population counts."""

import functools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Floats, Offsets, offsets_of
from chisift.kernels import pairs as kernels
from chisift.kernels.pairs import MOST_LEVELS, score_tiles
from chisift.kernels.runtime.resources import run, steps
from chisift.stats.significance.tails import log10_pvalues

# Columns as a bitset for each level, so that a pair's table is ANDs and population counts.

#: The most columns in a tile, and about the most cells in their tables with one other column.
_WIDEST, _CACHED_CELLS = 128, 2**15


@dataclass(frozen=True)
class Tile:
    """Columns that have equally many levels. Level j of column c is at ``j * width + c``."""

    columns: Offsets
    n_levels: int
    #: For each word of 64 rows, the bits of every level but the last, which follows from them.
    bits: Array
    #: For each class, the rows in every level; and those as shares of the class.
    margins: Offsets
    shares: Floats


@dataclass(frozen=True)
class Bitsets:
    """Tiles of columns, whose rows are sorted into blocks of one class and one weight."""

    tiles: list[Tile]
    #: The class of each block.
    classes: Offsets
    #: The rows of a block each weigh 2 to this power.
    shifts: Offsets

    @cached_property
    def n_pairs(self) -> int:
        """The number of pairs of the columns."""
        return math.comb(sum(len(tile.columns) for tile in self.tiles), 2)

    def table(self, first: int, second: int) -> Offsets:
        """Count two columns' rows by class, level of the first and level of the second."""
        (tile, at), (other, other_at) = self._places[first], self._places[second]
        column = np.s_[:, other_at :: len(other.columns)]
        alone = other.bits[column].copy(), other.margins[column].copy()
        table = np.empty((len(tile.margins), tile.n_levels, other.n_levels), np.int64)
        kernels.tabulate(tile.bits, tile.margins, at, *alone, self.classes, self.shifts, table)
        return table

    @cached_property
    def _places(self) -> dict[int, tuple[Tile, int]]:
        return {c: (tile, at) for tile in self.tiles for at, c in enumerate(tile.columns.tolist())}


def pack(
    codes: Array,
    pooled: list[Offsets],
    labels: Offsets,
    weights: Offsets,
    class_sizes: Offsets,
    threads: int,
) -> Bitsets:
    """Return the bitsets of the columns that have at least two ``pooled`` levels."""
    rows, positions, classes, shifts = _place_rows(labels, weights, len(class_sizes))
    starts, mapping = offsets_of(np.array([len(each) for each in pooled])), np.concatenate(pooled)
    n_levels = np.maximum.reduceat(mapping, starts[:-1]) + 1

    def tile(columns: Offsets) -> Tile:
        levels, width = int(n_levels[columns[0]]), len(columns)
        bits = np.zeros((len(classes) * kernels.BLOCK // 64, levels * width), np.uint64)
        kernels.set_bits(codes, columns, starts, mapping, rows, positions, bits)
        margins = np.zeros((len(class_sizes), levels * width), np.int64)
        kernels.count_margins(bits, classes, shifts, margins)
        return Tile(
            columns, levels, bits[:, :-width].copy(), margins, margins / class_sizes[:, None]
        )

    groups = []
    for levels in np.unique(n_levels[n_levels > 1]).tolist():
        columns = np.flatnonzero(n_levels == levels)
        # A narrow table still needs several tiles, or threads would have nothing to share.
        width = min(_WIDEST, _CACHED_CELLS // (levels**2 * len(class_sizes)), len(pooled) // 8)
        groups += [columns[part] for part in steps(len(columns), max(width // 8 * 8, 8))]
    return Bitsets(run(tile, groups, threads), classes, shifts)


def _place_rows(
    labels: Offsets, weights: Offsets, n_classes: int
) -> tuple[Offsets, Offsets, Offsets, Offsets]:
    """Return rows and their positions in a bitset, then each block's class and shift.

    A weight is a sum of powers of two, and its row gets a position for each of them.
    """
    parts, used = [], 0
    for shift in range(int(weights.max()).bit_length()):
        rows = np.flatnonzero(weights >> shift & 1)
        keys = labels[rows].astype(np.min_scalar_type(n_classes))  # small keys sort by radix
        sizes = np.bincount(keys, minlength=n_classes)
        n_blocks = -(-sizes // kernels.BLOCK)
        padding = (used + offsets_of(n_blocks)) * kernels.BLOCK - offsets_of(sizes)
        positions = np.empty(len(rows), np.int64)
        positions[np.argsort(keys, kind="stable")] = np.arange(len(rows))
        classes = np.repeat(np.arange(n_classes), n_blocks)
        parts.append((rows, positions + padding[keys], classes, np.full(len(classes), shift)))
        used += len(classes)
    rows, positions, classes, shifts = map(np.concatenate, zip(*parts, strict=True))
    return rows, positions, classes, shifts


# Going through all pairs of columns while holding only the best so far.

#: A tested pair. Records sort by their fields in turn, so the columns' numbers break ties.
_TEST = np.dtype(
    [("log10_p", "f8"), ("first", "i8"), ("second", "i8"), ("score", "f8"), ("df", "i8")]
)
#: Beyond twice as many as are asked for, so many pairs would pass the screen by chance alone.
_BY_CHANCE = 10_000
#: The pairs that have their second test before the cutoff is read again.
_BATCH = 16
#: From two columns and their df, to another statistic for their interaction.
SecondTest: TypeAlias = Callable[[int, int, int], float]


def best_tests(
    bitsets: Bitsets,
    n: int,
    second_test: SecondTest | None,
    threads: int,
    progress: Callable[[float], None] | None,
) -> Array:
    """Return the records of the ``n`` pairs with the smallest p-values, best first.

    A pair's p-value is the larger of its own table's and that of the ``second_test``, so the
    first is a bound. A pair is passed over when a bound shows that ``n`` others are better, and
    the order in which threads reach the pairs changes the work but not the result.

    If the second test explained every pair away, all would have to take it. So a pair is also
    passed over if its first p-value is far too large to give a q under 1.
    """
    tiles, reporting = bitsets.tiles, threading.Lock()

    def best_under(cutoff: float, progress: Callable[[float], None] | None) -> Array:
        leaders = _Leaders(n, cutoff, second_test)

        def search(last: int) -> None:
            second, width = tiles[last], len(tiles[last].columns)
            for first in tiles[: last + 1]:
                leaders.offer(_test_tiles(bitsets, first, second, leaders.cutoff))
                if progress and bitsets.n_pairs:
                    twice = width * (width - 1 if first is second else 2 * len(first.columns))
                    with reporting:
                        progress(twice / (2 * bitsets.n_pairs))

        run(search, range(len(tiles))[::-1], threads)  # the longest tasks first
        return leaders.best()

    reach = min((2 * n + _BY_CHANCE) / max(bitsets.n_pairs, 1), 1)
    best = best_under(math.log10(reach), progress)
    # The list falls short only where hardly any pair can be tested.
    return best if len(best) == n or reach == 1 else best_under(0.0, None)


class _Leaders:
    """The best ``n`` tests that any thread has made, and at most as many others."""

    def __init__(self, n: int, cutoff: float, second_test: SecondTest | None) -> None:
        #: No pair whose first test has a larger log₁₀ p is among the best.
        self.cutoff = cutoff
        self._n, self._n_added, self._second_test = n, 0, second_test
        self._parts: list[Array] = [np.empty(0, _TEST)]
        self._lock = threading.Lock()

    def offer(self, tests: Array) -> None:
        """Take the pairs that may be among the best, once they have had their second test."""
        tests = tests[np.argsort(tests["log10_p"])]
        for batch in steps(len(tests), _BATCH if self._second_test else len(tests)):
            if not len(some := tests[batch][tests["log10_p"][batch] <= self.cutoff]):
                break
            if self._second_test:
                pairs = some[["first", "second", "df"]].tolist()
                statistics = np.array([self._second_test(*pair) for pair in pairs])
                second = log10_pvalues(statistics, some["df"], n_threads=1)
                some["log10_p"] = np.maximum(some["log10_p"], second)
            self._add(some)

    def _add(self, tests: Array) -> None:
        with self._lock:
            self._parts.append(tests)
            self._n_added += len(tests)
            if self._n_added >= self._n:
                self._parts, self._n_added = [self.best()], 0
                self.cutoff = min(self.cutoff, float(self._parts[0]["log10_p"][-1]))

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
