"""Columns as a bitset for each level, so that a pair's table is ANDs and population counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, Offsets, offsets_of
from chisift.kernels import pairs as kernels
from chisift.runtime.resources import run, steps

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
