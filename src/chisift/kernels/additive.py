"""A multinomial logistic model in which each level of each column has an effect on each class."""

import math

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets
from chisift.kernels.runtime.jit import inlined, kernel


@inlined
def _add(out: Floats, values: Floats) -> None:
    for at in range(len(out)):
        out[at] += values[at]


@kernel
def log_loss(
    starts: Offsets,
    levels: Codes,
    labels: Offsets,
    weights: Floats,
    effects: Floats,
    chances: Floats,
    gradient: Floats,
    scratch: Floats,
) -> float:
    """Return minus the log likelihood, fill in ``chances``, and add to the ``gradient`` by level.

    Row r has ``levels[starts[r] : starts[r + 1]]``, and ``effects`` has a row for each level.
    """
    loss = 0.0
    for row in range(len(labels)):
        own, weight, out = levels[starts[row] : starts[row + 1]], weights[row], chances[row]
        scratch[:] = 0.0
        for level in own:
            _add(scratch, effects[level])
        highest, total = -math.inf, 0.0
        for k in range(len(out)):
            highest = max(highest, scratch[k])
        for k in range(len(out)):
            out[k] = math.exp(scratch[k] - highest)
            total += out[k]
        loss += weight * (math.log(total) + highest - scratch[labels[row]])
        for k in range(len(out)):
            out[k] /= total
            scratch[k] = weight * out[k]
        scratch[labels[row]] -= weight
        for level in own:
            _add(gradient[level], scratch)
    return loss


@kernel
def sum_levels(
    codes: Array, rows: Offsets, first: int, starts: Offsets, values: Floats, sums: Floats
) -> None:
    """Add ``values[at]`` to ``sums[starts[c] + codes[rows[at], first + c]]``, for each at and c."""
    for at in range(len(rows)):
        row, own = codes[rows[at]], values[at]
        for c in range(len(starts)):
            _add(sums[np.uint64(starts[c]) + np.uint64(row[np.uint64(first + c)])], own)


@kernel
def sum_cells(
    first: Bytes, second: Bytes, skipped: tuple[int, int], values: Floats, sums: Floats
) -> None:
    """Add each row's values to its cell of ``sums``, unless it has a ``skipped`` level."""
    for row in range(len(first)):
        if (first[row] != skipped[0]) & (second[row] != skipped[1]):
            _add(sums[first[row], second[row]], values[row])
