"""Sums of the powers of real values, by class or unit."""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import weight_of
from chisift.runtime.jit import kernel


@kernel
def add_powers(
    values: Array,
    origins: Floats,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    sums: Floats,
    bounds: Floats,
) -> None:
    """Do ``sums[s, k] += weights @ x**k`` over ``rows[starts[s] : starts[s + 1]]``, for k to 4.

    Here x is ``values - origins``. A NaN adds its weight to ``sums[s, 0]``, and nothing else.
    ``bounds`` takes in the least x and the greatest.
    """
    low, high = bounds[0], bounds[1]
    for s in range(len(starts) - 1):
        gaps, first, second, third, fourth = (
            sums[s, 0],
            sums[s, 1],
            sums[s, 2],
            sums[s, 3],
            sums[s, 4],
        )
        for i in rows[starts[s] : starts[s + 1]]:
            row, weight = values[i], np.float64(weight_of(weights, i))
            for j in range(len(row) if weight > 0 else 0):
                x = row[j] - origins[j]
                gaps[j] += weight if x != x else 0.0
                x = x if x == x else 0.0
                square = x * x
                first[j] += weight * x
                second[j] += weight * square
                third[j] += weight * square * x
                fourth[j] += weight * square * square
            for j in range(len(row) if weight > 0 else 0):
                x = row[j] - origins[j]
                low[j] = x if x < low[j] else low[j]
                high[j] = x if x > high[j] else high[j]
