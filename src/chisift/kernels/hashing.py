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
def _fetch(slots: Array, text: Bytes, bounds: Offsets, keys: Array) -> None:
    """Work out some strings' keys, and start fetching their slots."""
    for i in range(len(bounds)):
        keys[i] = _key(text, bounds[i, 0], bounds[i, 1] - bounds[i, 0])
        prefetch(slots, 2 * np.int64(_home(slots, keys[i])))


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
    for first in range(0, len(bounds), len(keys)):
        some, found = bounds[first : first + len(keys)], numbers[first:]
        _fetch(slots, text, some, keys)
        for i in range(len(some)):
            start, length = some[i, 0], some[i, 1] - some[i, 0]
            found[i], _ = _probe(slots, data, offsets, size, text, start, length, keys[i])
            missed[np.uint64(n_missed)] = first + i
            n_missed += found[i] == ABSENT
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
    places: Codes,
    keys: Array,
) -> int:
    """Put each string's number, new if need be, at ``numbers[places[i]]``; return the new size."""
    for first in range(0, len(bounds), len(keys)):
        some = bounds[first : first + len(keys)]
        _fetch(slots, text, some, keys)
        for i in range(len(some)):
            start, length = some[i, 0], some[i, 1] - some[i, 0]
            number, slot = _probe(slots, data, offsets, size, text, start, length, keys[i])
            if number == ABSENT:
                copy(text, start, length, data, offsets[size])
                offsets[size + 1] = offsets[size] + length
                number = np.uint32(size)
                size += 1
                slots[slot, 0] = keys[i]
                slots[slot, 1] = (np.uint64(length) << _HALF) | np.uint64(size)
            numbers[places[first + i]] = number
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
