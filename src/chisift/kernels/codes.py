"""Numbering labels, counting codes, and finding where bins end."""

import math
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets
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


# Loops that choose bins.
#
# Several columns are done at once: column j has the values from ``starts[j]`` to ``starts[j + 1]``.

#: Why a value ends a bin: for its own sake, or to leave the next value alone in its bin.
TOP, BELOW_A_TIE = 1, 2
#: Sums that differ by less than this share are equal: they are added in different orders.
_TIE = 1e-11
#: Of some values: how many different ones have mass, their mass, and the span that quantiles
#: divide, which for whole masses runs from the first row to the last.
_Survey: TypeAlias = tuple[int, float, float]


@inlined
def _run(values: Floats, masses: Floats | None, first: int, stop: int) -> tuple[int, float]:
    """Return the end of a run of equal values, and their mass."""
    end, mass = first, 0.0
    while end < stop and values[end] == values[first]:
        mass += weight_of(masses, end)
        end += 1
    return end, mass


@inlined
def _survey(values: Floats, masses: Floats | None, first: int, stop: int) -> _Survey:
    n_distinct, total, is_whole = 0, 0.0, True
    while first < stop:
        first, mass = _run(values, masses, first, stop)
        n_distinct, total = n_distinct + (mass > 0), total + mass
        is_whole &= mass == math.floor(mass)
    return n_distinct, total, total - 1 if is_whole else total


@inlined
def _stretch_end(marks: Bytes, first: int, stop: int) -> int:
    """Return the place after the next mark, or else ``stop``."""
    while first + 1 < stop and not marks[first]:
        first += 1
    return first + 1


@inlined
def _uncut(
    values: Floats, masses: Floats | None, first: int, stop: int, marks: Bytes
) -> tuple[int, float]:
    """Return how many of the stretches between marks have several values, and their mass."""
    n_stretches, total = 0, 0.0
    while first < stop:
        end = _stretch_end(marks, first, stop)
        n_distinct, mass, _ = _survey(values, masses, first, end)
        if n_distinct > 1:
            n_stretches, total = n_stretches + 1, total + mass
        first = end
    return n_stretches, total


@inlined
def _mark_stretch(
    values: Floats,
    masses: Floats | None,
    first: int,
    stop: int,
    survey: _Survey,
    bins: int,
    least: float,
    ties_alone: bool,
    marks: Bytes,
) -> int:
    """Mark both sides of each tie, and the quantiles unless ``ties_alone``; return how many marks.

    A tie is a value that fills several quantiles, or a maximum that fills one. Only a whole column
    has a ``least`` of 0; in a part of one, no mark leaves a bin with less mass than that.
    """
    n_above, total, span = survey
    at, below, quantile, target = first, first, 1, span / bins
    reached, binned, n_marks = 0.0, 0.0, 0
    while quantile < bins and at < stop:
        at, mass = _run(values, masses, at, stop)
        if mass == 0:
            continue
        before, reached, n_above, filled = reached, reached + mass, n_above - 1, 0
        while quantile < bins and target < reached:
            quantile, filled = quantile + 1, filled + 1
            target = quantile * span / bins
        is_tie = filled > (n_above > 0)
        if is_tie and before > binned and before - binned >= least:
            marks[below] = BELOW_A_TIE if n_above and not least else TOP
            binned, n_marks = before, n_marks + 1
        has_room = not least or min(reached - binned, total - reached) >= least
        if filled > ties_alone and n_above and has_room:
            marks[at - 1], binned, n_marks = TOP, reached, n_marks + 1
        below = at - 1
    return n_marks


@inlined
def _share_bins(
    values: Floats,
    masses: Floats | None,
    first: int,
    stop: int,
    spare: int,
    enough: float,
    marks: Bytes,
) -> int:
    """Share ``spare`` marks among the stretches between marks, by mass; return how many are left.

    A stretch's own ties are marked first, and the stretches between those then take their shares.
    """
    seeks_ties = True
    while spare and first < stop:
        end = _stretch_end(marks, first, stop)
        survey, n = _survey(values, masses, first, end), 0
        if survey[0] > 1 and survey[1] >= 2 * enough:
            n_stretches, uncut = _uncut(values, masses, first, stop, marks)
            due = (spare + n_stretches) * survey[1] / uncut + 0.5 + _TIE
            bins = int(max(min(due, spare + 1.0, survey[1] / enough), 1.0))
            n = _mark_stretch(
                values, masses, first, end, survey, bins, enough / 2, seeks_ties, marks
            )
        spare -= n
        first, seeks_ties = (first, n > 0) if seeks_ties else (end, True)
    return spare


@kernel
def mark_quantiles(
    starts: Offsets, values: Floats, masses: Floats | None, bins: int, enough: float, marks: Bytes
) -> None:
    """Mark the top of every bin but the last, in sorted columns with over ``bins`` distinct values.

    Each tie gets a bin of its own. The other values share the other bins, as far as each then has
    ``enough`` mass, if that makes more bins than the whole column's quantiles do.
    """
    for j in range(len(starts) - 1):
        first, stop = starts[j], starts[j + 1]
        while stop > first and values[stop - 1] != values[stop - 1]:
            stop -= 1
        survey, plainly_spare = _survey(values, masses, first, stop), -1
        if survey[0] <= bins:
            continue
        for is_shared in (False, True, False):  # and back, if sharing gains nothing
            n_marks = _mark_stretch(
                values, masses, first, stop, survey, bins, 0.0, is_shared, marks
            )
            spare = bins - 1 - n_marks
            if is_shared:
                spare = _share_bins(values, masses, first, stop, spare, enough * (1 - _TIE), marks)
                if spare < plainly_spare:
                    break
            elif not spare or spare == plainly_spare:
                break
            else:
                plainly_spare = spare
            marks[first:stop] = 0


@kernel
def find_bins(numbers: Floats, starts: Offsets, tops: Floats, codes: Codes) -> None:
    """Do ``codes[j] = np.searchsorted(tops[starts[j] : starts[j + 1]], numbers[j])``."""
    for j in range(numbers.shape[0]):
        row, out = numbers[j], codes[j]
        out[:] = 0
        # Comparing with each top in turn has no branch, and takes many numbers at once.
        for top in tops[starts[j] : starts[j + 1]]:
            for i in range(len(row)):
                out[i] += not row[i] <= top


@inlined
def _n_log_n(n: float) -> float:
    return n * math.log2(n) if n > 0 else 0.0


@inlined
def _mix(
    classes: Codes, counts: Floats, first: int, stop: int, sizes: Floats
) -> tuple[float, int, float]:
    """Return the weight of some cells, their classes' number, and the entropy of the classes."""
    sizes[:] = 0
    for cell in range(first, stop):
        sizes[classes[cell]] += counts[cell]
    n, n_classes, terms = 0.0, 0, 0.0
    for size in sizes:
        n, n_classes, terms = n + size, n_classes + (size > 0), terms + _n_log_n(size)
    return n, n_classes, (_n_log_n(n) - terms) / n


@inlined
def _mdl_cut(cells: Offsets, classes: Codes, counts: Floats, below: Floats, above: Floats) -> int:
    """Return the last value before the cut that gains most, or -1 if that does not repay it."""
    n, k, entropy = _mix(classes, counts, cells[0], cells[-1], above)
    below[:] = 0
    best, best_gain, n_below, change = -1, 0.0, 0.0, 0.0
    for value in range(len(cells) - 2):
        for cell in range(cells[value], cells[value + 1]):
            c, count = classes[cell], counts[cell]
            change -= _n_log_n(below[c]) + _n_log_n(above[c])
            below[c], above[c], n_below = below[c] + count, above[c] - count, n_below + count
            change += _n_log_n(below[c]) + _n_log_n(above[c])
        gain = (change + _n_log_n(n) - _n_log_n(n_below) - _n_log_n(n - n_below)) / n
        if gain > best_gain + _TIE:
            best, best_gain = value, gain
    if best < 0:
        return best
    cost = math.log2(len(cells) - 2) + k * math.log2(3) + math.log2(1 - 2 / 3.0**k) - k * entropy
    for first, stop in ((cells[0], cells[best + 1]), (cells[best + 1], cells[-1])):
        _, k, entropy = _mix(classes, counts, first, stop, above)
        cost += k * entropy
    return best if best_gain > cost / n else -1


@kernel
def mark_mdl_cuts(
    starts: Offsets, cells: Offsets, classes: Codes, counts: Floats, scratch: Floats, is_top: Flags
) -> None:
    """Mark the tops of Fayyad and Irani's bins, with Weka's cost of naming a cut.

    The v-th of the sorted, distinct values has the cells from ``cells[v]`` to ``cells[v + 1]``.
    """
    for j in range(len(starts) - 1):
        first = starts[j]
        while first < starts[j + 1]:
            last = first
            while last + 1 < starts[j + 1] and not is_top[last]:
                last += 1
            cut = _mdl_cut(cells[first : last + 2], classes, counts, scratch[0], scratch[1])
            if cut < 0:
                first = last + 1
            else:
                is_top[first + cut] = True
