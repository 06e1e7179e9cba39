"""Packed strings: copying them and sorting them."""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets
from chisift.kernels.runtime.instructions import (
    load_word,
    prefetch,
    store_word,
    swap_bytes,
    trailing_zeros,
)
from chisift.kernels.runtime.jit import inlined, kernel

#: Bytes read or written at a time. Every buffer of strings has `SPARE` more than it holds.
WORD, SPARE = 8, 16
#: The number of a string that has none.
ABSENT = 2**32 - 1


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


# A radix sort of distinct strings, most significant byte first.
#
# Each string is read as a series of keys: seven of its bytes, then how many were left (at most 8).
# So a string sorts before any longer one that it begins, even one that goes on with NULs.

#: Runs up to this long are sorted by insertion.
_SHORT = 40


@kernel
def sort_strings(
    data: Bytes,
    offsets: Offsets,
    order: Codes,
    keys: Array,
    counts: Offsets,
    stack: Offsets,
    height: int,
    most_steps: int,
) -> int:
    """Sort the runs of ``order[0]`` that are on the stack, and return how many are left on it.

    A run is its start, its end, and the depth in the keys' bytes to which its strings agree.
    The second rows of ``order`` and ``keys`` are scratch.
    """
    while height and most_steps:
        height, most_steps = height - 1, most_steps - 1
        low, high, depth = stack[height, 0], stack[height, 1], stack[height, 2]
        strings, run = order[0, low:high], keys[0, low:high]
        round_start = depth - depth % WORD
        if depth == round_start:
            _load_keys(data, offsets, strings, depth // WORD * (WORD - 1), run)
        if len(run) <= _SHORT:
            _insertion_sort(strings, run)
            shift, depth = np.uint64(0), round_start + WORD
        else:
            byte = _first_difference(run)
            shift, depth = np.uint64(56 - 8 * byte), round_start + byte + 1
            _counting_sort(strings, run, shift, counts, order[1, low:high], keys[1, low:high])
        start = 0
        for end in range(1, len(run) + 1):
            if end == len(run) or run[end] >> shift != run[end - 1] >> shift:
                if end - start > 1:
                    stack[height, 0], stack[height, 1] = low + start, low + end
                    stack[height, 2] = depth
                    height += 1
                start = end
    return height


@inlined
def _load_keys(data: Bytes, offsets: Offsets, strings: Codes, skip: int, keys: Array) -> None:
    for i in range(len(strings)):
        start = offsets[strings[i]] + skip
        left = offsets[np.uint64(strings[i] + 1)] - start
        seven = first_bytes(data, start, min(left, WORD - 1))
        keys[i] = swap_bytes(seven) | np.uint64(min(left, WORD))


@inlined
def _first_difference(keys: Array) -> int:
    """Return the first byte in which the keys are not all alike, or else the last."""
    differing = np.uint64(1)
    for key in keys:
        differing |= key ^ keys[0]
    return int(trailing_zeros(swap_bytes(differing))) // 8


@inlined
def _insertion_sort(strings: Codes, keys: Array) -> None:
    one = np.uint64(1)
    for i in range(1, len(keys)):
        key, string, at = keys[i], strings[i], np.uint64(i)
        while at and keys[at - one] > key:
            keys[at], strings[at] = keys[at - one], strings[at - one]
            at -= one
        keys[at], strings[at] = key, string


@inlined
def _counting_sort(
    strings: Codes, keys: Array, shift: np.uint64, counts: Offsets, spare: Codes, spare_keys: Array
) -> None:
    counts[:] = 0
    for i in range(len(keys)):
        spare[i], spare_keys[i] = strings[i], keys[i]
        counts[np.uint8(keys[i] >> shift)] += 1
    place = 0
    for byte in range(len(counts)):
        counts[byte], place = place, place + counts[byte]
    for i in range(len(keys)):
        digit = np.uint8(spare_keys[i] >> shift)
        at = np.uint64(counts[digit])
        strings[at], keys[at] = spare[i], spare_keys[i]
        counts[digit] += 1
