"""Loops for choosing features class by class."""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import value_at
from chisift.runtime.jit import kernel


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
def rows_holding(
    indptr: Offsets, indices: Array, data: Array | None, rows: Codes, feature: int, holds: Flags
) -> None:
    """Do ``holds[:] = X[rows, feature] > 0`` for a CSR matrix."""
    for i in range(len(rows)):
        start, found = indptr[rows[i]], False
        columns = indices[start : indptr[rows[i] + 1]]
        wanted = columns.dtype.type(feature)
        for k in range(len(columns)):
            found |= columns[k] == wanted
        if found and data is not None:
            found = False
            for k in range(len(columns)):
                found |= (columns[k] == wanted) & (data[start + k] > 0)
        holds[i] = found


@kernel
def add_placed_rows(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    rows: Codes,
    weights: Floats,
    places: Codes,
    stamps: Codes,
    sums: Floats,
    presence: Floats,
) -> float:
    """Add ``weights @ X[rows]`` to ``sums``, and likewise presence; return the sum of the former.

    Column j is counted at ``places[j]``, which it must have if any row with weight holds it.
    """
    total = 0.0
    for i in range(len(rows)):
        weight, stamp = weights[i], np.uint32(i + 1)
        for k in range(np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])):
            value = value_at(data, k)
            if value > 0 and weight != 0:
                j = places[indices[k]]
                sums[j] += weight * value
                presence[j] += weight * (stamps[j] != stamp)
                stamps[j] = stamp
                total += weight * value
    return total
