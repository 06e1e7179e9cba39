"""Sums over some rows of a sparse table, such as the groups of one class."""

import numpy as np

from chisift.arrays import Array, Floats
from chisift.runtime.jit import kernel


@kernel
def add_weighted_rows(
    starts: Array, columns: Array, values: Floats, weights: Floats, sums: Floats
) -> None:
    """Do ``sums += weights @ table``, without reading the rows that have no weight."""
    for row in range(len(weights)):
        weight = weights[row]
        if weight != 0:
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint64(columns[k])] += weight * values[k]


@kernel
def add_powers_of_means(
    starts: Array, columns: Array, values: Floats, sizes: Floats, sums: Floats
) -> None:
    """Add each cell over its row's size to ``sums``, laid out as in `chisift.kernels.moments`."""
    for row in range(len(sizes)):
        size = sizes[row]
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            j, x = np.uint64(columns[k]), values[k] / size
            square = x * x
            sums[j, 0] += 1.0
            sums[j, 1] += x
            sums[j, 2] += square
            sums[j, 3] += square * x
            sums[j, 4] += square * square
            sums[j, 5] = x if x < sums[j, 5] else sums[j, 5]
            sums[j, 6] = x if x > sums[j, 6] else sums[j, 6]
