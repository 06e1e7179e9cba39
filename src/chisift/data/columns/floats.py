"""Giving each float of some columns a code. Those of a tall column are rounded as they are read."""

import itertools

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets, offsets_of, read_only
from chisift.data.columns.values import MOST_ROUNDED, MOST_VALUES, bits_to_drop
from chisift.kernels.codes import number_floats, place_floats
from chisift.kernels.runtime.resources import steps

#: Rounded numbers lie close together, so 2⁶ neighbours share an entry of the hash table.
_PAGE_BITS = 6
#: The room that is tried first. A column that needs more shows it within its first rows.
_FEW_VALUES = 1 << 11
#: The most places on a grid, and the bits of infinity, past which none lies.
_MOST_PLACES, _INFINITY = 1 << 17, 0x7FF << 52
#: The numbers that are copied together, and the rows that are placed together.
_COPIED, _TILE = 1 << 15, 256


def code_floats(
    numbers: Floats, may_round: Flags, codes: Codes, dropped_bits: Bytes
) -> tuple[Floats, Offsets]:
    """Fill the last two arguments; return what the codes stand for, and where each column's begin.

    ``numbers`` has a row for each column, and any strides.
    """
    n_rows, head = numbers.shape[1], numbers[:, : 2 * _FEW_VALUES]
    # Most columns have few values, and need neither a large hash table nor rounding.
    if n_rows <= MOST_VALUES or _hashed(head, 0, _FEW_VALUES, np.empty(head.shape, np.uint32)):
        numbers = in_rows(numbers)
        if found := _hashed(numbers, 0, min(n_rows, _FEW_VALUES), codes):
            return found
    if n_rows <= MOST_VALUES:
        return code_exactly(numbers, codes)
    # A sample never asks for more bits than its column, so it is a safe first guess.
    (samples := in_rows(numbers[:, :: n_rows // (4 * MOST_ROUNDED)], copy=True)).sort()
    dropped_bits[:] = [may and bits_to_drop(s) for s, may in zip(samples, may_round, strict=True)]
    placed, parts = _placed(numbers, samples, dropped_bits, codes), list[Floats]()
    for j, n_bits in enumerate(dropped_bits.tolist()):
        if j not in placed:
            column, own = in_rows(numbers[j : j + 1]), codes[j : j + 1]
            if not (found := _hashed(column, n_bits, _room(n_bits, n_rows, may_round[j]), own)):
                dropped_bits[j] = n_bits = bits_to_drop(np.sort(column[0]))
                found = _hashed(column, n_bits, _room(n_bits, n_rows, may_round[j]), own)
            assert found, "there is room for every number that is left, NaN and -0"
            placed[j] = found[0]
        parts.append(placed[j])
    return np.concatenate(parts), offsets_of(np.array(list(map(len, parts))))


def _room(n_bits: int, n_rows: int, may_round: bool) -> int:
    return MOST_ROUNDED + 2 if n_bits else MOST_VALUES + 1 if may_round else n_rows


def in_rows(numbers: Array, copy: bool = False) -> Floats:
    """Return floats whose rows are contiguous, copied a few cache lines at a time if need be."""
    if numbers.flags.c_contiguous and not copy:
        return np.require(numbers, np.float64, ["A"])
    rows = np.empty(numbers.shape)
    for some in steps(numbers.shape[1], max(_COPIED // len(numbers), 64)):
        rows[:, some] = numbers[:, some]
    return rows


def _placed(
    numbers: Floats, samples: Floats, dropped_bits: Bytes, codes: Codes
) -> dict[int, Floats]:
    """Code the rounded columns that stay on a grid a little wider than their sorted samples.

    That needs no hashing, and leaves the values in order. Return those of each such column.
    """
    grids = []
    for j in np.flatnonzero(dropped_bits).tolist():
        known, n_bits = samples[j, : np.searchsorted(samples[j], np.nan)], int(dropped_bits[j])
        sizes = np.abs(known).view(np.int64) >> n_bits
        least, most = int(sizes.min(where=sizes > 0, initial=sizes.max())), int(sizes.max())
        floor = max(least - (most - least) // 2 - 1, 0)
        width = min(most + (most - least) // 8, _INFINITY >> n_bits) - floor
        if width * (int(known[0] < 0) + int(known[-1] > 0)) <= _MOST_PLACES:
            grids.append((j, n_bits, floor, width * int(known[0] < 0), width * int(known[-1] > 0)))
    misses, found = np.zeros(len(grids), np.int64), {}
    if grids:
        tile = np.empty(_TILE, np.uint64)
        place_floats(read_only(numbers.view(np.uint64)), np.array(grids), tile, codes, misses)
    for j, n_bits, floor, n_below, n_above in itertools.compress(grids, misses == 0):
        sizes = (np.arange(floor + 1, floor + 1 + max(n_below, n_above)) << n_bits).view(np.float64)
        found[j] = np.concatenate([-sizes[:n_below][::-1], [0], sizes[:n_above], [np.nan]])
    return found


def code_exactly(numbers: Floats, codes: Codes) -> tuple[Floats, Offsets]:
    """Do `code_floats` with no rounding."""
    found = _hashed(numbers, 0, numbers.shape[1], codes)
    assert found, "there is room for every row"
    return found


def _hashed(numbers: Floats, n_bits: int, room: int, codes: Codes) -> tuple[Floats, Offsets] | None:
    """Do `code_floats` without the lowest ``n_bits``, unless a column needs more than ``room``."""
    page_bits = _PAGE_BITS if n_bits else 0
    pages, starts = np.empty(room * len(numbers), np.uint64), np.empty(len(numbers) + 1, np.int64)
    keys = read_only(in_rows(numbers).view(np.uint64))
    slots = np.zeros(4 << room.bit_length(), np.uint32)
    if not number_floats(keys, n_bits, page_bits, room, slots, codes, starts, pages):
        return None
    members = pages[: starts[-1], None] << page_bits | np.arange(1 << page_bits, dtype=np.uint64)
    return (members.ravel() << n_bits).view(np.float64), starts << page_bits
