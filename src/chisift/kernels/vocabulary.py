"""A hash table that gives strings their numbers.

A string's *key* is sixteen bytes. A shorter string is its own key, filled up with 0xFF, which UTF-8
never uses. A longer one has a hash and its length, and its bytes are compared as well.

The keys lie in the order in which the strings were met, so the common ones share their cache lines.
Key 0 is that of no string, and string n has key n + 1. The *slots*, which are open-addressed, hold
only the numbers of keys.
"""

from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets
from chisift.kernels.runtime.instructions import (
    folded_product,
    load_word,
    prefetch,
    trailing_zeros,
)
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.strings import SPARE, WORD, copy

#: The slots, the keys, and the strings' bytes and offsets.
Table: TypeAlias = tuple[Codes, Array, Bytes, Offsets]

#: Strings whose slots and keys are fetched ahead of their use.
STEP = 256
#: The halves of key 0.
NO_KEY = 0x2020202020202020, 0xFD20202020202020
_KEY = 2 * WORD
_FILLING = np.repeat(np.array([0, 0xFF], np.uint8), _KEY)
_LONG = np.uint64(0xFE << 56)
#: Each has a byte that no text has, so that no key cancels it.
_SALTS = np.uint64(0x9E3779B97F4AFE15), np.uint64(0xD6E8FEB866FE9D93)
_ONE = np.uint64(1)


@inlined
def _mixed(low: np.uint64, high: np.uint64) -> np.uint64:
    return np.uint64(folded_product(low ^ _SALTS[0], high ^ _SALTS[1]))


@inlined
def _short_key(text: Bytes, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """Return the key of a short string. What this gives for a long one is no string's key."""
    at = _KEY - np.int64(min(np.uint64(length), np.uint64(_KEY)))
    low = load_word(text, start) | load_word(_FILLING, at)
    return low, load_word(text, start + WORD) | load_word(_FILLING, at + WORD)


@inlined
def _key(text: Bytes, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    low, high = _short_key(text, start, length)
    if length < _KEY:
        return low, high
    for done in range(_KEY, length, _KEY):
        at = start + min(done, length - _KEY)
        low, high = _mixed(low, high) ^ load_word(text, at), load_word(text, at + WORD)
    return _mixed(low, high), _LONG | np.uint64(length)


@inlined
def _shift(slots: Codes) -> np.uint64:
    """Return what leaves of a hash its top bits, which are its key's first slot."""
    return np.uint64(64 - trailing_zeros(np.uint64(len(slots))))


@inlined
def _same_bytes(data: Bytes, at: int, text: Bytes, start: int, length: int) -> bool:
    last = length - WORD
    differ = load_word(data, at + last) ^ load_word(text, start + last)
    for done in range(0, last, WORD):
        differ |= load_word(data, at + done) ^ load_word(text, start + done)
    return bool(differ == 0)


@inlined
def _find_at_home(
    slots: Codes, keys: Array, text: Bytes, bounds: Offsets, numbers: Codes, scratch: Array
) -> int:
    """Settle, without a branch, the short strings that are in their first slot: most of them.

    The places of the others go into the last row of ``scratch``, and their number is returned.
    """
    shift, n_left = _shift(slots), np.uint64(0)
    for i in range(np.uint64(len(numbers))):
        low, high = _short_key(text, bounds[i + i], bounds[i + i + _ONE] - bounds[i + i])
        scratch[0, i], scratch[1, i] = low, high
        scratch[2, i] = slot = _mixed(low, high) >> shift
        prefetch(slots, np.int64(slot))
    for i in range(np.uint64(len(numbers))):
        numbers[i] = key = slots[scratch[2, i]]
        prefetch(keys, 2 * np.int64(key))
    for i in range(np.uint64(len(numbers))):
        key = np.uint64(numbers[i])
        differ = (keys[key + key] ^ scratch[0, i]) | (keys[key + key + _ONE] ^ scratch[1, i])
        numbers[i], scratch[3, n_left] = key - _ONE, i
        n_left += np.uint64(differ != 0)
    return int(n_left)


@inlined
def _fetch_long(table: Table, text: Bytes, bounds: Offsets, scratch: Array, n_left: int) -> None:
    """Give the strings that are left their true keys, and fetch what each will be compared with."""
    slots, keys, data, offsets = table
    for i in scratch[3, :n_left]:
        low, high = _key(text, bounds[i + i], bounds[i + i + _ONE] - bounds[i + i])
        scratch[0, i], scratch[1, i] = low, high
        scratch[2, i] = slot = _mixed(low, high) >> _shift(slots)
        prefetch(slots, np.int64(slot))
    for i in scratch[3, :n_left]:
        key = np.int64(slots[scratch[2, i]])
        prefetch(keys, 2 * key)
        prefetch(offsets, key)
    for i in scratch[3, :n_left]:
        prefetch(data, offsets[slots[scratch[2, i]]] - _KEY)


@inlined
def _probe(
    table: Table,
    low: np.uint64,
    high: np.uint64,
    slot: np.uint64,
    text: Bytes,
    start: int,
    length: int,
) -> tuple[np.uint64, np.uint64]:
    """Return the number of a string's key and its slot, or 0 and the empty slot that came first."""
    slots, keys, data, offsets = table
    while slots[slot]:
        key = np.uint64(slots[slot])
        is_alike = (keys[key + key] == low) & (keys[key + key + _ONE] == high)
        if is_alike and (
            length < _KEY or _same_bytes(data, offsets[key - _ONE], text, start, length)
        ):
            return key, slot
        slot = (slot + _ONE) & np.uint64(len(slots) - 1)
    return np.uint64(0), slot


@kernel
def number_strings(
    table: Table,
    size: int,
    adds: bool,
    text: Bytes,
    bounds: Offsets,
    numbers: Codes,
    scratch: Array,
) -> tuple[int, int]:
    """Fill ``numbers`` for the strings ``text[bounds[2 * i] : bounds[2 * i + 1]]``.

    A new string is added if ``adds``, and is `ABSENT` otherwise. Return how many were done, which
    is less than all if the table is full, and its new size. ``scratch`` has four rows of `STEP`.
    """
    slots, keys, data, offsets = table
    for first in range(0, len(numbers), STEP):
        some, found = bounds[2 * first :], numbers[first : first + STEP]
        n_left = _find_at_home(slots, keys, text, some, found, scratch)
        _fetch_long(table, text, some, scratch, n_left)
        for i in scratch[3, :n_left]:
            low, high, slot = scratch[0, i], scratch[1, i], scratch[2, i]
            start, length = some[i + i], some[i + i + _ONE] - some[i + i]
            key, slot = _probe(table, low, high, slot, text, start, length)
            if adds and not key:
                end = offsets[size] + length
                if size + 1 == len(offsets) or end + SPARE > len(data):
                    return int(first + np.int64(i)), size
                copy(text, start, length, data, offsets[size])
                size += 1
                slots[slot] = key = np.uint64(size)
                keys[key + key], keys[key + key + _ONE], offsets[key] = low, high, end
            found[i] = key - _ONE  # which for key 0 wraps round to `ABSENT`
    return len(numbers), size


@kernel
def fill_slots(keys: Array, slots: Codes) -> None:
    """Put every key but the first in slots that are empty."""
    shift, last = _shift(slots), np.uint64(len(keys) // 2 - 1)
    for key in range(_ONE, last + _ONE):
        ahead = min(key + np.uint64(16), last)
        prefetch(slots, np.int64(_mixed(keys[ahead + ahead], keys[ahead + ahead + _ONE]) >> shift))
        slot = _mixed(keys[key + key], keys[key + key + _ONE]) >> shift
        while slots[slot]:
            slot = (slot + _ONE) & np.uint64(len(slots) - 1)
        slots[slot] = key
