"""Loops over small integer codes: numbering labels, grouping rows, counting levels."""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import weight_of
from chisift.runtime.jit import kernel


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
