"""Reading and copying strings eight bytes at a time."""

import numpy as np

from chisift.arrays import Bytes, Codes, Offsets
from chisift.runtime.instructions import load_word, prefetch, store_word
from chisift.runtime.jit import inlined, kernel

#: Bytes read or written at a time. Every buffer of strings has this many to spare at its end.
WORD = 8


@inlined
def first_bytes(text: Bytes, start: int, length: int) -> np.uint64:
    """Return the ``min(length, 8)`` bytes at ``text[start]`` as a little-endian integer."""
    half = np.uint64(4 * min(length, WORD))  # a shift by all 64 bits would be undefined
    return np.uint64(load_word(text, start) & ~((~np.uint64(0) << half) << half))


@inlined
def copy(source: Bytes, start: int, length: int, target: Bytes, at: int) -> None:
    """Copy ``length`` bytes, and perhaps up to eight that follow them."""
    store_word(target, at, load_word(source, start))
    for done in range(WORD, length, WORD):
        store_word(target, at + done, load_word(source, start + done))


@kernel
def gather(
    data: Bytes, offsets: Offsets, which: Codes, end: int, places: Offsets, out: Bytes
) -> None:
    """Put the strings ``which`` in ``out``, each followed by the byte ``end`` unless it is -1.

    ``places`` gets their offsets, so a first call with an empty ``out`` tells how long it must be.
    """
    at = 0
    for i in range(len(which)):
        start = offsets[which[i]]
        length = offsets[np.uint64(which[i] + 1)] - start
        if len(out):
            prefetch(offsets, which[min(i + 32, len(which) - 1)])
            prefetch(data, offsets[which[min(i + 16, len(which) - 1)]])
            copy(data, start, length, out, at)
            out[np.uint64(at + length)] = end if end > 0 else 0
        at += length + (end >= 0)
        places[i + 1] = at
