"""Giving each float of some columns a code. Those of a tall column are rounded as they are read."""

import numpy as np

from chisift.arrays import Bytes, Codes, Flags, Floats, Offsets, offsets_of, read_only
from chisift.data.columns.values import MOST_ROUNDED, MOST_VALUES, bits_to_drop
from chisift.kernels.codes import number_floats

#: Rounded numbers lie close together, so 2⁶ neighbours share an entry of the hash table.
_PAGE_BITS = 6
#: The room that is tried first. A column that needs more shows it within its first rows.
_FEW_VALUES = 1 << 11


def code_floats(
    numbers: Floats, may_round: Flags, codes: Codes, dropped_bits: Bytes
) -> tuple[Floats, Offsets]:
    """Fill the last two arguments; return what the codes stand for, and where each column's begin.

    ``numbers`` has a row for each column.
    """
    n_rows = numbers.shape[1]
    # Most columns have few values, and need neither a large hash table nor rounding.
    if found := _hashed(numbers, 0, min(n_rows, _FEW_VALUES), codes):
        return found
    if n_rows <= MOST_VALUES:
        return code_exactly(numbers, codes)
    parts = list[Floats]()
    for j, column in enumerate(numbers):
        most = MOST_VALUES + 1 if may_round[j] else n_rows
        # A sample never asks for more bits than its column, so it is a safe first guess.
        for sample in (column[:: n_rows // (4 * MOST_ROUNDED)], column):
            dropped_bits[j] = bits_to_drop(np.sort(sample)) if may_round[j] else 0
            room = MOST_ROUNDED + 2 if dropped_bits[j] else most
            if found := _hashed(column[None], int(dropped_bits[j]), room, codes[j : j + 1]):
                break
        assert found, "there is room for every number that is left, NaN and -0"
        parts.append(found[0])
    return np.concatenate(parts), offsets_of(np.array(list(map(len, parts))))


def code_exactly(numbers: Floats, codes: Codes) -> tuple[Floats, Offsets]:
    """Do `code_floats` with no rounding."""
    found = _hashed(numbers, 0, numbers.shape[1], codes)
    assert found, "there is room for every row"
    return found


def _hashed(numbers: Floats, n_bits: int, room: int, codes: Codes) -> tuple[Floats, Offsets] | None:
    """Do `code_floats` without the lowest ``n_bits``, unless a column needs more than ``room``."""
    page_bits = _PAGE_BITS if n_bits else 0
    pages, starts = np.empty(room * len(numbers), np.uint64), np.empty(len(numbers) + 1, np.int64)
    keys, slots = read_only(numbers.view(np.uint64)), np.zeros(4 << room.bit_length(), np.uint32)
    if not number_floats(keys, n_bits, page_bits, room, slots, codes, starts, pages):
        return None
    members = pages[: starts[-1], None] << page_bits | np.arange(1 << page_bits, dtype=np.uint64)
    return (members.ravel() << n_bits).view(np.float64), starts << page_bits
