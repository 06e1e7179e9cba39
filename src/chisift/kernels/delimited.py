"""Cutting lines of delimited text into cells."""

import numpy as np

from chisift.arrays import Bytes, Offsets
from chisift.kernels.runtime.instructions import STRIDE, bits_unlike, trailing_zeros
from chisift.kernels.runtime.jit import kernel

_FEED, _RETURN = ord("\n"), ord("\r")
_ONE = np.uint64(1)


@kernel
def cut_cells(
    text: Bytes, length: int, delimiter: int, quote: int, bounds: Offsets
) -> tuple[int, int]:
    """Fill ``bounds[column, row]`` with the start and end of each cell, less any quote marks.

    Every delimiter and line feed counts, quoted or not. Return how many whole rows of the first
    ``length`` bytes were done, and where they end; or zeros if a row has too few or too many cells.
    """
    last_column, column, row = np.uint64(len(bounds) - 1), np.uint64(0), np.uint64(0)
    start = done = np.int64(0)
    for block in range(0, length, STRIDE):
        ends = ~(bits_unlike(text, block, delimiter) & bits_unlike(text, block, _FEED))
        while ends:
            at, ends = block + trailing_zeros(ends), ends & (ends - _ONE)
            if at >= length:
                break
            is_last = text[np.uint64(at)] == _FEED
            if is_last != (column == last_column):
                return 0, 0
            end = at - (is_last and at > start and text[np.uint64(at - 1)] == _RETURN)
            is_quoted = text[np.uint64(start)] == quote and end - start > 1
            is_quoted = is_quoted and text[np.uint64(end - 1)] == quote
            bounds[column, row, 0], bounds[column, row, 1] = start + is_quoted, end - is_quoted
            start, column = at + 1, column + _ONE
            if is_last:
                done, column, row = start, np.uint64(0), row + _ONE
                if row == bounds.shape[1]:
                    return bounds.shape[1], int(done)
    return int(np.int64(row)), int(done)
