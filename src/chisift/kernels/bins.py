"""Loops that find where bins end."""

import math
from typing import TypeAlias

from chisift.arrays import Bytes, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import weight_of
from chisift.kernels.runtime.jit import inlined, kernel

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
