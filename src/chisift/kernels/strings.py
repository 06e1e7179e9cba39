"""Packed strings: copying them, numbering them in a hash table, and sorting them."""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets
from chisift.kernels.runtime.instructions import (
    folded_product,
    load_word,
    prefetch,
    store_word,
    swap_bytes,
    trailing_zeros,
)
from chisift.kernels.runtime.jit import inlined, kernel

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


# An open-addressed table from strings to their numbers.
#
# A slot is a key and a tag. A string of up to eight bytes is its own key; a longer one has a hash,
# and its bytes are compared as well. The tag holds the length and one more than the number, or is 0
# in an empty slot. A slot whose number is not below ``size`` counts as empty too: another thread is
# filling it, and its two halves may not both have arrived.

#: The number of a string that is not in the table.
ABSENT = 2**32 - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE, _HALF = np.uint64(1), np.uint64(32)


@inlined
def _key(text: Bytes, start: int, length: int) -> np.uint64:
    key = first_bytes(text, start, length)
    if length > WORD:
        for done in range(WORD, length - WORD, WORD):
            key = folded_product(key, _GOLDEN) ^ load_word(text, start + done)
        key = folded_product(key, _GOLDEN) ^ load_word(text, start + length - WORD)
    return key


@inlined
def _home(slots: Array, key: np.uint64) -> np.uint64:
    """Return a key's first slot, by the hash's top bits, so that growing writes in order."""
    shift = np.uint64(64 - trailing_zeros(np.uint64(len(slots))))
    return np.uint64((folded_product(key, _GOLDEN) * _GOLDEN) >> shift)


@inlined
def _same_long(data: Bytes, at: int, text: Bytes, start: int, length: int) -> bool:
    last = length - WORD
    differ = load_word(data, at + last) ^ load_word(text, start + last)
    differ |= load_word(data, at) ^ load_word(text, start)
    for done in range(WORD, last, WORD):
        differ |= load_word(data, at + done) ^ load_word(text, start + done)
    return bool(differ == 0)


@inlined
def _probe(
    slots: Array,
    data: Bytes,
    offsets: Offsets,
    size: int,
    text: Bytes,
    start: int,
    length: int,
    key: np.uint64,
) -> tuple[np.uint32, np.uint64]:
    """Return the string's number and slot, or `ABSENT` and the empty slot that ended the search."""
    slot = _home(slots, key)
    while True:
        tag = slots[slot, 1]
        number = np.uint32(tag - _ONE)
        if number >= size:
            return np.uint32(ABSENT), slot
        if ((slots[slot, 0] == key) & (tag >> _HALF == np.uint64(length))) and (
            length <= WORD or _same_long(data, offsets[number], text, start, length)
        ):
            return number, slot
        slot = (slot + _ONE) & np.uint64(len(slots) - 1)


@inlined
def _fetch(
    slots: Array,
    data: Bytes,
    offsets: Offsets,
    size: int,
    text: Bytes,
    bounds: Offsets,
    which: Codes,
    keys: Array,
) -> None:
    """Work out some strings' keys, and fetch in turn their slots, offsets and bytes."""
    for i in range(len(which)):
        start, end = bounds[which[i], 0], bounds[which[i], 1]
        keys[0, i] = _key(text, start, end - start)
        keys[1, i] = _home(slots, keys[0, i])
        prefetch(slots, 2 * np.int64(keys[1, i]))
    for i in range(len(which)):
        keys[1, i] = min(np.uint32(slots[keys[1, i], 1] - _ONE), np.uint32(size))
        prefetch(offsets, np.int64(keys[1, i]))
    for i in range(len(which)):
        prefetch(data, offsets[keys[1, i]])


@inlined
def _find_at_home(
    slots: Array,
    size: int,
    text: Bytes,
    bounds: Offsets,
    first: int,
    numbers: Codes,
    left: Codes,
    keys: Array,
) -> int:
    """Settle, without a branch, the short strings that are in their first slot: most of them."""
    some, found, n_left = bounds[first : first + keys.shape[1]], numbers[first:], 0
    for i in range(len(some)):
        length = some[i, 1] - some[i, 0]
        keys[0, i] = first_bytes(text, some[i, 0], length)
        keys[1, i] = _home(slots, keys[0, i]) * np.uint64(length <= WORD)
        prefetch(slots, 2 * np.int64(keys[1, i]))
    for i in range(len(some)):
        key, tag, length = slots[keys[1, i], 0], slots[keys[1, i], 1], some[i, 1] - some[i, 0]
        found[i] = number = np.uint32(tag - _ONE)
        differ = (key ^ keys[0, i]) | ((tag >> _HALF) ^ np.uint64(length))
        left[np.uint64(n_left)] = first + i
        n_left += (differ != 0) | (number >= size) | (length > WORD)
    return n_left


@kernel
def find(
    slots: Array,
    data: Bytes,
    offsets: Offsets,
    size: int,
    text: Bytes,
    bounds: Offsets,
    numbers: Codes,
    missed: Codes,
    keys: Array,
) -> int:
    """Look up each string; list the positions of the absent in ``missed``, and return how many."""
    n_missed = 0
    for first in range(0, len(bounds), keys.shape[1]):
        left = missed[n_missed:]
        left = left[: _find_at_home(slots, size, text, bounds, first, numbers, left, keys)]
        _fetch(slots, data, offsets, size, text, bounds, left, keys)
        for i in range(len(left)):
            at = left[i]
            start, length = bounds[at, 0], bounds[at, 1] - bounds[at, 0]
            numbers[at], _ = _probe(slots, data, offsets, size, text, start, length, keys[0, i])
            missed[np.uint64(n_missed)] = at
            n_missed += numbers[at] == ABSENT
    return n_missed


@kernel
def insert(
    slots: Array,
    data: Bytes,
    offsets: Offsets,
    size: int,
    text: Bytes,
    bounds: Offsets,
    numbers: Codes,
    missed: Codes,
    keys: Array,
) -> int:
    """Number the strings at the positions ``missed``, adding the new; return the new size."""
    for first in range(0, len(missed), keys.shape[1]):
        some = missed[first : first + keys.shape[1]]
        _fetch(slots, data, offsets, np.int64(0), text, bounds, some, keys)
        for i in range(len(some)):
            start, length = bounds[some[i], 0], bounds[some[i], 1] - bounds[some[i], 0]
            number, slot = _probe(slots, data, offsets, size, text, start, length, keys[0, i])
            if number == ABSENT:
                copy(text, start, length, data, offsets[size])
                offsets[size + 1] = offsets[size] + length
                number = np.uint32(size)
                size += 1
                slots[slot, 0] = keys[0, i]
                slots[slot, 1] = (np.uint64(length) << _HALF) | np.uint64(size)
            numbers[some[i]] = number
    return size


@kernel
def rehash(slots: Array, larger: Array) -> None:
    """Copy every entry into a larger, empty table."""
    for i in range(len(slots)):
        if slots[i, 1]:
            slot = _home(larger, slots[i, 0])
            while larger[slot, 1]:
                slot = (slot + _ONE) & np.uint64(len(larger) - 1)
            larger[slot, 0], larger[slot, 1] = slots[i, 0], slots[i, 1]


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
