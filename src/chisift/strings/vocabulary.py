"""An exact numbering of strings, which several threads can read and extend at once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets, read_only, with_room
from chisift.kernels.hashing import find, insert, rehash
from chisift.kernels.strings import WORD, total_length
from chisift.runtime.threads import steps
from chisift.strings.packed import Spans, Strings

#: Strings inserted at a time. Room is made as if all were new, though most may be repeats.
_STEP = 1 << 14


@dataclass(frozen=True)
class _State:
    """The first ``size`` strings. Later insertions write only where these do not look."""

    slots: Array
    data: Bytes
    offsets: Offsets
    size: int


class Vocabulary:
    """Gives each distinct string the next free number.

    Threads look strings up without a lock, each in the state that it found, and take turns only
    to insert what they missed. So the numbers depend on timing; `in_order` removes that.

    Args:
        guard: Called with the number of strings and their bytes as they grow; it may raise.
    """

    def __init__(self, guard: Callable[[int, int], None] | None = None) -> None:
        slots, data = np.zeros((64, 2), np.uint64), np.zeros(WORD, np.uint8)
        self._state = _State(slots, data, np.zeros(1, np.int64), 0)
        self._guard, self._lock = guard, threading.Lock()

    @classmethod
    def of(cls, strings: Strings) -> "Vocabulary":
        """Number distinct strings in their order."""
        vocabulary = cls()
        vocabulary.number(strings.spans())
        return vocabulary

    def __len__(self) -> int:
        return self._state.size

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary.of, (self.strings().take(np.arange(len(self))),)

    @property
    def nbytes(self) -> int:
        state = self._state
        return state.slots.nbytes + state.data.nbytes + state.offsets.nbytes

    def strings(self) -> Strings:
        """Return a view of the strings so far, by number."""
        state = self._state
        return Strings(state.data, state.offsets[: state.size + 1])

    def find(self, spans: Spans) -> Codes:
        """Return each string's number, or `ABSENT`."""
        return self._find(spans)[0]

    def number(self, spans: Spans) -> Codes:
        """Return each string's number, giving one to those that are new."""
        numbers, missed = self._find(spans)
        if len(missed):
            with self._lock:
                for step in steps(len(missed), _STEP):
                    self._insert(spans, missed[step], numbers)
        return numbers

    def _find(self, spans: Spans) -> tuple[Codes, Codes]:
        state, (numbers, missed) = self._state, np.empty((2, len(spans)), np.uint32)
        known = (state.slots, state.data, state.offsets, state.size)
        n_missed = find(*known, read_only(spans.text), spans.bounds, numbers, missed, _scratch())
        return numbers, missed[:n_missed]

    def _insert(self, spans: Spans, missed: Codes, numbers: Codes) -> None:
        state, bounds = self._state, spans.bounds
        most, slots = state.size + len(missed), state.slots
        if 2 * most > len(slots):
            slots = np.zeros((1 << (2 * most).bit_length(), 2), np.uint64)
            rehash(state.slots, slots)
        most_bytes = state.offsets[state.size] + total_length(bounds, missed)
        data, offsets = with_room(state.data, most_bytes + WORD), with_room(state.offsets, most + 1)
        text = read_only(spans.text)
        size = insert(slots, data, offsets, state.size, text, bounds, numbers, missed, _scratch())
        self._state = replace(state, slots=slots, data=data, offsets=offsets, size=size)
        if self._guard is not None:
            self._guard(size, int(offsets[size]))


def _scratch() -> Array:
    """Return room for the keys whose slots are fetched ahead of their use."""
    return np.empty((2, 256), np.uint64)
