"""Loops that choose bins.

Several columns are done at once: column j has the values from ``starts[j]`` to ``starts[j + 1]``.
"""

import math

from chisift.arrays import Bytes, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import weight_of
from chisift.runtime.jit import inlined, kernel

#: Why a value ends a bin: for its own sake, or to leave the next value alone in its bin.
TOP, BELOW_A_TIE = 1, 2
#: Entropies that differ by less than this share are tied: they are summed in different orders.
_TIE = 1e-11


@inlined
def _run(values: Floats, masses: Floats | None, first: int, stop: int) -> tuple[int, float]:
    """Return the end of a run of equal values, and their mass."""
    end, mass = first, 0.0
    while end < stop and values[end] == values[first]:
        mass += weight_of(masses, end)
        end += 1
    return end, mass


@kernel
def mark_quantiles(
    starts: Offsets, values: Floats, masses: Floats | None, bins: int, marks: Bytes
) -> None:
    """Mark the top of every bin but the last, in sorted columns with over ``bins`` distinct values.

    A value that fills several quantiles, or a maximum that fills one, gets a bin of its own.
    """
    for j in range(len(starts) - 1):
        stop = starts[j + 1]
        while stop > starts[j] and values[stop - 1] != values[stop - 1]:
            stop -= 1
        at, total, n_distinct, is_whole = starts[j], 0.0, 0, True
        while at < stop:
            at, mass = _run(values, masses, at, stop)
            total += mass
            n_distinct += mass > 0
            is_whole &= mass == math.floor(mass)
        if n_distinct <= bins:
            continue
        span = total - 1 if is_whole else total
        at, below, reached, quantile, target = starts[j], -1, 0.0, 1, span / bins
        while quantile < bins and at < stop:
            at, mass = _run(values, masses, at, stop)
            if mass == 0:
                continue
            reached, n_distinct, filled = reached + mass, n_distinct - 1, 0
            while quantile < bins and target < reached:
                quantile, filled = quantile + 1, filled + 1
                target = quantile * span / bins
            if filled and n_distinct:
                marks[at - 1] = TOP
            if below >= 0 and not marks[below] and (filled > 1 or (filled and not n_distinct)):
                marks[below] = BELOW_A_TIE if n_distinct else TOP
            below = at - 1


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
