"""Loops for choosing features class by class, as ``round_robin`` and ``cover`` do.

A table comes as it does in `chisift.kernels.scoring`.
"""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import value_at
from chisift.kernels.runtime.instructions import prefetch
from chisift.kernels.runtime.jit import inlined, kernel

#: The place of a column that has none.
NOWHERE = 2**32 - 1
#: A cell behind another has no less B, no more occurrences, and at most this share of its A.
BEHIND = 0.9999
_STRIP = 64


@kernel
def take_turns(
    cursors: Offsets, ends: Offsets, features: Codes, taken: Flags, picks: Offsets
) -> int:
    """Let each class in turn take its next feature that is not ``taken``, until none can.

    Class c's queue is ``features[cursors[c] : ends[c]]``. The positions taken go into ``picks``,
    and their number is returned.
    """
    n_picks, waiting = 0, len(cursors)
    while waiting:
        still = 0
        for c in range(waiting):
            at = cursors[c]
            while at < ends[c] and taken[features[at]]:
                at += 1
            if at < ends[c]:
                taken[features[at]] = True
                picks[n_picks] = at
                n_picks += 1
                cursors[still], ends[still] = at + 1, ends[c]
                still += 1
        waiting = still
    return n_picks


@kernel
def find_front(
    starts: Offsets,
    classes: Offsets,
    values: Floats,
    occurrences: Floats | None,
    outside: Floats,
    features: Codes,
    closed: Flags,
    front: Offsets,
) -> int:
    """List the open cells that are not `BEHIND` the *record*: the greatest value before them.

    Each class's cells are in order of ``outside``. Of equal tables, the first feature is listed.
    A row of ``front`` gets the index in ``classes``, the cell, the record, and the first and the
    end of the run of cells that it stands for. The number of rows is returned.
    """
    n = 0
    for turn in range(len(classes)):
        end, floor, most = starts[classes[turn] + 1], 0.0, np.inf
        record = last = np.int64(-1)
        for first in range(starts[classes[turn]], end, _STRIP):
            stop = min(first + _STRIP, end)
            if not _any_ahead(values, occurrences, first, stop, floor, most):
                continue
            for at in range(np.uint64(first), np.uint64(stop)):
                k = np.int64(at)
                is_behind = values[at] <= floor and value_at(occurrences, at) <= most
                if is_behind or closed[features[at]]:
                    continue
                is_same = last >= 0 and values[k] == values[last] and outside[k] == outside[last]
                if is_same and value_at(occurrences, k) == value_at(occurrences, last):
                    if features[k] < features[last]:
                        front[n - 1, 1] = last = k
                    continue
                if record < 0 or values[k] > values[record]:
                    record, floor, most = k, BEHIND * values[k], value_at(occurrences, k)
                if last >= 0:
                    front[n - 1, 4] = k
                front[n, 0], front[n, 1], front[n, 2] = turn, k, record
                front[n, 3], front[n, 4] = k, end
                n, last = n + 1, k
    return n


@inlined
def _any_ahead(
    values: Floats, occurrences: Floats | None, start: int, stop: int, floor: float, most: float
) -> bool:
    """Return whether a strip of cells needs reading one by one, in a loop that vectorises."""
    n_ahead = 0
    for at in range(np.uint64(start), np.uint64(stop)):
        n_ahead += (values[at] > floor) | (value_at(occurrences, at) > most)
    return n_ahead > 0


@kernel
def keep_leaders(
    cells: Offsets, turns: Offsets, scores: Floats, features: Codes, leaders: Offsets, best: Floats
) -> None:
    """Put in ``leaders`` each turn's cell of the ``best`` score; ties go to the first feature."""
    for i in range(len(cells)):
        turn, score = turns[i], scores[i]
        if score > best[turn] or (
            score == best[turn] and features[cells[i]] < features[leaders[turn]]
        ):
            leaders[turn], best[turn] = cells[i], score


@kernel
def place_rows(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    rows: Codes,
    places: Codes,
    seen: Codes,
    new_indptr: Offsets,
    new_indices: Codes,
    new_data: Floats | None,
) -> None:
    """Copy the positive entries of ``X[rows]``, with column j moved to ``places[j]``.

    Without ``new_data``, a repeated entry is copied once. ``seen`` starts as zeros, and has for
    each place the last row to use it and its number of entries. One spare entry is needed.
    """
    n = np.uint64(0)
    for i in range(len(rows)):
        row, stamp = rows[i], np.uint32(i + 1)
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            place, value = places[indices[k]], value_at(data, k)
            if place != NOWHERE and value > 0:
                is_kept = np.uint64(seen[place, 0] != stamp)
                if new_data is not None:
                    new_data[n], is_kept = value, np.uint64(1)
                new_indices[n], seen[place, 0] = place, stamp
                seen[place, 1] += is_kept
                n += is_kept
        new_indptr[i + 1] = n


@kernel
def add_rows(
    indptr: Offsets, indices: Codes, data: Floats | None, rows: Codes, weights: Floats, sums: Floats
) -> float:
    """Do ``sums += weights @ X[rows]``; return the total added, or 0 if there is no ``data``."""
    total = 0.0
    for i in range(len(rows)):
        row, weight = rows[i], weights[i]
        coming = rows[min(i + 2, len(rows) - 1)]
        for k in range(indptr[coming], indptr[coming + 1], 64 // indices.itemsize):
            prefetch(indices, k)
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = weight * value_at(data, k)
            sums[indices[k]] += value
            if data is not None:
                total += value
    return total


@kernel
def add_dense_rows(values: Array, rows: Codes, weights: Floats, sums: Floats) -> None:
    """Do ``sums += weights @ values[rows]``, rounding in the same order as `add_rows`."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        for row in rows[i + 4 : i + 8]:
            for j in range(0, len(sums), 64 // values.itemsize):
                prefetch(values[row], j)
        a, b, c, d = values[rows[i]], values[rows[i + 1]], values[rows[i + 2]], values[rows[i + 3]]
        wa, wb, wc, wd = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(np.uint64(len(sums))):
            sums[j] = sums[j] + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(whole, len(rows)):
        for j in range(len(sums)):
            sums[j] += weights[i] * values[rows[i], j]
