"""Turning a table by unit so that each feature's cells lie together."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, offsets_of, own
from chisift.kernels.groups import STRIP, count_cells, transpose_cells
from chisift.kernels.runtime.resources import even_shares, run, shares, thread_count
from chisift.stats.significance.comparison import UnitTable


class Run(NamedTuple):
    """Some features. Each has the cells from its start to its stop, but none that is all zeros."""

    features: slice
    starts: Offsets
    stops: Offsets
    #: Each cell's unit, as its place in the order that was asked for; and its sums of powers.
    owners: Codes
    cells: Floats


class ByFeature:
    """A table's cells by feature, and then by unit in some ``order``."""

    def __init__(self, table: UnitTable, order: Array) -> None:
        starts, self._columns, _ = table.powers[0].owned()
        self._spans = np.column_stack([starts[order], starts[order + 1]])
        self._width, self._n_powers = table.n_columns, len(table.powers)
        powers = (table.powers[min(k, self._n_powers - 1)] for k in range(4))
        self._planes = tuple(own(each.values) for each in powers)
        self._threads = thread_count(table.n_threads, 10 * len(self._columns))

    def visit(self, work: Callable[[Iterator[Run]], None]) -> None:
        """Have several threads work through all the features."""
        if self._is_dense:
            parts = list(map(self._strips, shares(self._width, self._threads)))
        else:
            starts, owners, cells = self._whole
            runs = even_shares(offsets_of(np.diff(starts) + 10), 4 * self._threads)
            parts = [iter([Run(at, starts[:-1][at], starts[1:][at], owners, cells)]) for at in runs]
        run(work, parts, self._threads)

    @cached_property
    def _is_dense(self) -> bool:
        """Whether every unit has every column, in order."""
        if len(self._columns) != len(self._spans) * self._width or not self._width:
            return False
        in_order = np.arange(self._width, dtype=np.uint32)
        return bool((self._columns.reshape(-1, self._width) == in_order).all())

    def _strips(self, part: slice) -> Iterator[Run]:
        # A round height would make the columns contend for the same lines of the cache.
        height, places = len(self._spans) // 16 * 16 + 24, np.empty(self._width, np.int64)
        owners, cells = self._room(STRIP * height)
        for first in range(part.start, part.stop, STRIP):
            at = slice(first, min(first + STRIP, part.stop))
            places[at] = starts = np.arange(at.stop - first) * height
            spans = self._spans[:, :1] + (first, at.stop)
            transpose_cells(spans, 0, self._columns, self._planes, places, owners, cells)
            yield Run(at, starts, places[at], owners, cells)

    @cached_property
    def _whole(self) -> tuple[Offsets, Codes, Floats]:
        spans, columns, threads = self._spans, self._columns, self._threads
        parts = even_shares(offsets_of(np.diff(spans)[:, 0]), threads)
        counts = np.zeros((len(parts), self._width), np.int64)

        def count(t: int) -> None:
            count_cells(spans[parts[t]], columns, self._planes[1], counts[t])

        run(count, range(len(parts)), threads)
        starts = offsets_of(counts.sum(axis=0))
        places, out = starts[:-1] + np.cumsum(counts, axis=0) - counts, self._room(starts[-1])

        def move(t: int) -> None:
            at = parts[t]
            transpose_cells(spans[at], at.start, columns, self._planes, places[t], *out)

        run(move, range(len(parts)), threads)
        return starts, *out

    def _room(self, n_cells: int) -> tuple[Codes, Floats]:
        return np.empty(n_cells, np.uint32), np.empty((n_cells, self._n_powers))
