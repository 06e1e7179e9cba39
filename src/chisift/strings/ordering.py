"""Sorting strings by code point, which in UTF-8 is by byte."""

import numpy as np

from chisift.arrays import Array, Codes, read_only
from chisift.kernels.hashing import ABSENT
from chisift.kernels.sorting import sort_strings
from chisift.runtime.threads import run
from chisift.strings.packed import Strings


def in_order(strings: Strings, which: Array, threads: int = 1) -> tuple[Strings, Codes]:
    """Sort some of many distinct strings; also return each one's new place, or `ABSENT`."""
    source, n = strings.padded(), len(which)
    order, keys = np.empty((2, n), np.uint32), np.empty((2, n), np.uint64)
    order[0] = which

    def sort(runs: Array, most_steps: int = -1) -> Array:
        stack = np.empty((len(runs) + (runs[:, 1] - runs[:, 0]).sum() // 2, 3), np.int64)
        stack[: len(runs)] = runs
        text, counts = (read_only(source.data), source.offsets), np.empty(256, np.int64)
        return stack[: sort_strings(*text, order, keys, counts, stack, len(runs), most_steps)]

    by_first_byte = sort(np.array([[0, n, 0]]), most_steps=1)
    run(sort, [by_first_byte[share :: 4 * threads] for share in range(4 * threads)], threads)
    places = np.full(len(strings), ABSENT, np.uint32)
    places[order[0]] = np.arange(n, dtype=np.uint32)
    return source.take(order[0]), places
