"""Summing up an array's columns in one pass, to tell counts from codes and measurements."""

import numpy as np

from chisift.arrays import Floats
from chisift.runtime.jit import kernel

#: The rows of a profile: each column's values, those other than 0, their sum and that of their
#: squares, those that are fractions, and those that no count can be.
N_FIELDS = 6
ROWS, NONZERO, SUM, SQUARES, FRACTIONS, FAULTS = range(N_FIELDS)


@kernel
def add_profiles(block: Floats, profiles: Floats) -> None:
    """Add the rows of a block to the profiles of its columns."""
    for j in range(block.shape[1]):
        profiles[ROWS, j] += block.shape[0]
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            value = block[i, j]
            profiles[NONZERO, j] += value != 0
            profiles[SUM, j] += value
            profiles[SQUARES, j] += value * value
            profiles[FRACTIONS, j] += value != np.floor(value)
            profiles[FAULTS, j] += not ((value >= 0) & (value < np.inf))
