"""An open-addressed table from strings to their numbers.

A slot is a key and a tag. A string of up to eight bytes is its own key; a longer one has a hash,
and its bytes are compared as well. The tag holds the length and one more than the number, or is 0
in an empty slot. A slot whose number is not below ``size`` counts as empty too: another thread is
filling it, and its two halves may not both have arrived.
"""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets
from chisift.kernels.strings import WORD, copy, first_bytes
from chisift.runtime.instructions import folded_product, load_word, prefetch, trailing_zeros
from chisift.runtime.jit import inlined, kernel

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
