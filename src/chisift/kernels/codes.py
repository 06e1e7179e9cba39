"""Numbering labels and floats, and counting codes."""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import weight_of
from chisift.kernels.runtime.jit import inlined, kernel

#: The bits of NaN, those of infinity without its sign, and the multiplier of Fibonacci hashing.
_NAN, _INFINITY = np.uint64(0x7FF8 << 48), np.uint64(0x7FF << 53)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def number_labels(labels: Array, lowest: int, numbers: Codes, codes: Codes) -> None:
    """Do ``np.unique(labels, return_inverse=True)`` for integers in a short range.

    ``numbers[label - lowest]`` ends as one more than the label's code, or 0 if it does not occur.
    """
    for i in range(len(labels)):
        codes[i] = np.int64(labels[i]) - lowest
        numbers[codes[i]] = 1
    seen = 0
    for offset in range(len(numbers)):
        if numbers[offset]:
            seen += 1
            numbers[offset] = seen
    if seen < len(numbers):
        for i in range(len(codes)):
            codes[i] = numbers[codes[i]] - 1


@kernel
def group_by_code(codes: Codes, starts: Offsets, order: Codes) -> None:
    """Do ``order[:] = np.argsort(codes, kind="stable")``, and note where each code starts.

    ``starts`` begins as zeros, two more than there are codes; its last is scratch.
    """
    for code in codes:
        starts[np.int64(code) + 2] += 1
    for code in range(2, len(starts)):
        starts[code] += starts[code - 1]
    for i in range(len(codes)):
        cursor = np.int64(codes[i]) + 1
        order[starts[cursor]] = i
        starts[cursor] += 1


@inlined
def _place(matrix: Array, mask: Flags | None, i: int, j: int, lowest: int, spill: int) -> int:
    if mask is None:
        return int(
            np.int64(min(np.uint64(np.int64(matrix[i, j]) - lowest - 1), np.uint64(spill - 1))) + 1
        )
    value = np.float64(matrix[i, j])
    code = np.int64(value if (value > lowest) & (value < lowest + spill) else lowest + spill)
    place = code - lowest if code == value else spill
    return 0 if mask[i, j] | (value != value) else int(place)


@kernel
def count_codes(
    matrix: Array,
    mask: Flags | None,
    lowest: int,
    tile: int,
    classes: Codes,
    weights: Floats | None,
    table: Floats,
) -> None:
    """Do ``table[classes[i], j, matrix[i, j] - lowest] += weights[i]``, ``tile`` columns at a time.

    The first place takes what is masked or NaN; only integers may come without a mask. A value
    that has no place adds 1 to the last.
    """
    spill = table.shape[2] - 1
    for first in range(0, matrix.shape[1], tile):
        start, stop = np.uint64(first), np.uint64(min(first + tile, matrix.shape[1]))
        for i in range(matrix.shape[0]):
            counts, weight = table[classes[i]], weight_of(weights, i)
            for j in range(start, stop):
                place = np.uint64(_place(matrix, mask, i, j, lowest, spill))
                counts[j, place] += 1 if place == spill else weight


@kernel
def number_floats(
    floats: Array,
    dropped: int,
    page_bits: int,
    room: int,
    slots: Codes,
    codes: Codes,
    firsts: Offsets,
    pages: Array,
) -> bool:
    """Number the distinct floats of each row, which come as their 64 bits, as they first appear.

    The lowest ``dropped`` bits are ignored. The next ``page_bits`` go straight into the code, and
    only the rest, the page, is hashed. Row j's pages end up from ``firsts[j]`` to
    ``firsts[j + 1]``. Return whether each row had ``room``. ``slots`` begins as zeros.
    """
    low, high = np.uint64(dropped), np.uint64(dropped + page_bits)
    in_page, last_slot, n = np.uint64((1 << page_bits) - 1), np.uint64(len(slots) - 1), 0
    for j in range(floats.shape[0]):
        first = firsts[j] = n
        row, out = floats[j], codes[j]
        for i in range(len(row)):
            size = row[i] << np.uint64(1)  # without the sign, so that -0 is 0 and NaN is one value
            key = _NAN if size > _INFINITY else row[i] if size else size
            page = key >> high
            slot = ((page ^ (page >> np.uint64(32))) * _GOLDEN >> np.uint64(32)) & last_slot
            # What earlier rows left in a slot is at most `first`, so it needs no clearing.
            while slots[slot] > first and pages[np.uint64(slots[slot] - 1)] != page:
                slot = (slot + np.uint64(1)) & last_slot
            if slots[slot] <= first:
                if n - first == room:
                    return False
                pages[n] = page
                n += 1
                slots[slot] = n
            out[i] = np.uint64(slots[slot] - 1 - first) << (high - low) | (key >> low) & in_page
    firsts[-1] = n
    return True


@kernel
def place_floats(floats: Array, grids: Array, tile: Array, codes: Codes, misses: Offsets) -> None:
    """Code floats, which come as their 64 bits, by their places on a grid of rounded numbers.

    ``grids`` has a row j of ``floats``, the bits to drop, the rounded size below the least but 0,
    and how many places lie below 0 and above it. NaN follows those. ``misses`` counts the rest.
    """
    for first in range(0, floats.shape[1], len(tile)):
        for g in range(len(grids)):
            j, dropped, floor, n_below, n_above = grids[g]
            row, out = floats[j, first : first + len(tile)], codes[j, first : first + len(tile)]
            for i in range(len(row)):  # apart, so that the next loop is in vectors for any strides
                tile[i] = row[i]
            shift, last, missed = np.uint64(dropped + 1), np.uint64(n_below + n_above), 0
            for i in range(len(row)):
                size = tile[i] << np.uint64(1)
                rounded = np.int64(size >> shift)
                steps = rounded - floor if rounded else 0
                place = np.uint64(n_below - steps if np.int64(tile[i]) < 0 else n_below + steps)
                missed += (size <= _INFINITY) & ((place > last) | ((steps < 1) & (rounded > 0)))
                out[i] = last + np.uint64(1) if size > _INFINITY else place
            misses[g] += missed


@kernel
def find_rounded(
    numbers: Floats, codes: Codes, values: Floats, is_sought: Flags, rows: Array
) -> int:
    """Put in ``rows`` those that have a sought code but not its value, and return how many."""
    n = 0
    for i in range(len(numbers)):
        rows[n] = i
        n += is_sought[codes[i]] & (numbers[i] != values[codes[i]])
    return n


@kernel
def number_levels(
    ids: Array, numbers: Offsets, codes: Codes, firsts: Offsets, found: Codes
) -> None:
    """Number each row's distinct ids as they first appear; ``numbers`` begins as -1 for each id.

    The ids of row j end up in ``found``, from ``firsts[j]`` to ``firsts[j + 1]``.
    """
    n = 0
    for j in range(ids.shape[0]):
        first = firsts[j] = n
        for i in range(ids.shape[1]):
            if numbers[ids[j, i]] < first:
                numbers[ids[j, i]], found[n] = n, ids[j, i]
                n += 1
            codes[j, i] = numbers[ids[j, i]] - first
    firsts[-1] = n


@kernel
def count_levels(
    codes: Codes, firsts: Offsets, classes: Codes, weights: Floats | None, table: Array
) -> None:
    """Do ``table[firsts[j] + codes[j, i], classes[i]] += weights[i]`` for every j and i."""
    for j in range(codes.shape[0]):
        row, counts = codes[j], table[firsts[j] :]
        for i in range(len(row)):
            counts[row[i], classes[i]] += weight_of(weights, i)
