"""Counting small integer codes by class."""

import numpy as np

from chisift.arrays import Array, Codes, Floats
from chisift.kernels.arithmetic import weight_of
from chisift.runtime.jit import kernel


@kernel
def count_codes(
    matrix: Array, lowest: int, classes: Codes, weights: Floats | None, table: Floats
) -> None:
    """Do ``table[classes[i], j, matrix[i, j] - lowest] += weights[i]`` for every i and j.

    A code that has no place in the table adds 1 to the last place instead.
    """
    spill = np.uint64(table.shape[2] - 1)
    for i in range(matrix.shape[0]):
        row, counts, weight = matrix[i], table[classes[i]], weight_of(weights, i)
        for j in range(len(row)):
            level = min(np.uint64(np.int64(row[j]) - lowest), spill)
            counts[j, level] += 1 if level == spill else weight
