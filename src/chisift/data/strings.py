"""Many short strings without a Python object for each: packed as in Arrow, numbered, and sorted."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import (
    Array,
    Bytes,
    Codes,
    Flags,
    Offsets,
    Plain,
    offsets_of,
    own,
    read_only,
    with_room,
)
from chisift.kernels.runtime.resources import run, steps
from chisift.kernels.strings import ABSENT, WORD, find, gather, insert, rehash, sort_strings

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Spans:
    """Strings that lie anywhere in ``text``. Kernels read up to `WORD` bytes past each end."""

    text: Bytes
    #: A row of start and end for each string.
    bounds: Offsets

    @classmethod
    def ended_by(cls, data: bytes | memoryview, end: bytes) -> "Spans":
        """Return the strings that each end in one byte, in data that has `WORD` bytes to spare."""
        text = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(text[:-WORD] == end[0])
        return cls(text, np.column_stack([np.append(0, ends + 1)[:-1], ends]))

    def __len__(self) -> int:
        return len(self.bounds)

    def keeping(self, kept: Flags) -> "Spans":
        """Return some of the strings."""
        return self if kept.all() else Spans(self.text, self.bounds.compress(kept, axis=0))

    @property
    def lengths(self) -> Offsets:
        return self.bounds[:, 1] - self.bounds[:, 0]


@dataclass(frozen=True, eq=False)
class Strings:
    """The strings ``data[offsets[i] : offsets[i + 1]]``."""

    data: Bytes
    offsets: Offsets

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Strings":
        """Encode Python strings. A lone surrogate, which UTF-8 cannot hold, becomes ``?``."""
        try:  # `encode` is quicker without arguments
            encoded = list(map(str.encode, strings))
        except UnicodeEncodeError:
            encoded = [string.encode("utf-8", "replace") for string in strings]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    @classmethod
    def of_arrow(cls, array: "pa.Array") -> "Strings":
        """View an Arrow array of ``string`` or ``large_string`` that has no nulls."""
        _, offsets, data = array.buffers()
        width = np.int64 if str(array.type) == "large_string" else np.int32
        bounds = np.frombuffer(offsets, width, array.offset + len(array) + 1)[array.offset :]
        return cls(np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64))

    @classmethod
    def of_lines(cls, text: str) -> "Strings":
        """Return the lines of a text whose every line ends in a line feed, which they keep."""
        data = np.frombuffer(text.encode(), np.uint8)
        return cls(data, np.append(0, np.flatnonzero(data == ord("\n")) + 1))

    @classmethod
    def of_plain(cls, plain: Plain) -> "Strings":
        """Undo `as_plain`."""
        return cls(own(plain["data"]), own(plain["offsets"]))

    def as_plain(self) -> Plain:
        """Return the strings as two arrays."""
        return {"data": self.content, "offsets": self.offsets - self.offsets[0]}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Strings":
        """Return a view of a run of the strings."""
        return Strings(self.data, self.offsets[rows.start : rows.stop + 1])

    def __add__(self, other: "Strings") -> "Strings":
        lengths = np.concatenate([self.lengths, other.lengths])
        return Strings(np.concatenate([self.content, other.content]), offsets_of(lengths))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Strings)
            and np.array_equal(self.lengths, other.lengths)
            and np.array_equal(self.content, other.content)
        )

    @property
    def lengths(self) -> Offsets:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def content(self) -> Bytes:
        """The bytes of all the strings, and no others."""
        return self.data[self.offsets[0] : self.offsets[-1]]

    def padded(self) -> "Strings":
        """Return the strings with `WORD` bytes after the last, copying them if need be."""
        if len(self.data) >= self.offsets[-1] + WORD:
            return self
        data = np.concatenate([self.content, np.zeros(WORD, np.uint8)])
        return Strings(data, self.offsets - self.offsets[0])

    def spans(self) -> Spans:
        """Return the same strings in the form that a vocabulary reads."""
        padded = self.padded()
        return Spans(padded.data, np.column_stack([padded.offsets[:-1], padded.offsets[1:]]))

    def take(self, which: Array, end: bytes = b"") -> "Strings":
        """Return a copy of some of the strings, each followed by the byte ``end`` if given."""
        source, which = self.padded(), which.astype(np.uint32, copy=False)
        offsets = np.zeros(len(which) + 1, np.int64)
        arguments = (read_only(source.data), source.offsets, which, end[0] if end else -1, offsets)
        gather(*arguments, np.empty(0, np.uint8))
        data = np.zeros(offsets[-1] + WORD, np.uint8)
        gather(*arguments, data)
        return Strings(data, offsets)

    def to_list(self, which: Array | slice = slice(None)) -> list[str]:
        """Decode all the strings, or some."""
        data, starts, ends = self.data.data, self.offsets[:-1][which], self.offsets[1:][which]
        bounds = zip(starts.tolist(), ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in bounds]


#: Strings inserted at a time. Room is made as if all were new, though most may be repeats.
_STEP, _STEP_BYTES = 1 << 14, 1 << 20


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

    def __reduce__(self) -> tuple[object, ...]:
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
        if not state.size:
            return np.full(len(spans), ABSENT, np.uint32), np.arange(len(spans), dtype=np.uint32)
        known = (state.slots, state.data, state.offsets, state.size)
        n_missed = find(*known, read_only(spans.text), spans.bounds, numbers, missed, _scratch())
        return numbers, missed[:n_missed]

    def _insert(self, spans: Spans, missed: Codes, numbers: Codes) -> None:
        state, bounds = self._state, spans.bounds
        starts, ends = bounds.take(missed, axis=0).T
        n_bytes = ends.sum() - starts.sum()
        if n_bytes > _STEP_BYTES and len(missed) > 1:  # so that the guard is not told too late
            for half in np.array_split(missed, 2):
                self._insert(spans, half, numbers)
            return
        most, slots = state.size + len(missed), state.slots
        if 2 * most > len(slots):
            slots = np.zeros((1 << (2 * most).bit_length(), 2), np.uint64)
            if state.size:
                rehash(state.slots, slots)
        most_bytes = state.offsets[state.size] + n_bytes
        data, offsets = with_room(state.data, most_bytes + WORD), with_room(state.offsets, most + 1)
        text = read_only(spans.text)
        size = insert(slots, data, offsets, state.size, text, bounds, numbers, missed, _scratch())
        self._state = _State(slots, data, offsets, size)
        if self._guard is not None:
            self._guard(size, int(offsets[size]))


def _scratch() -> Array:
    """Return room for the keys whose slots are fetched ahead of their use."""
    return np.empty((2, 256), np.uint64)


#: Python sorts fewer strings in under a millisecond, which spares a first run the compiling.
_WORTH_A_KERNEL = 2000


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

    if len(strings) < _WORTH_A_KERNEL:
        text, starts = source.data.tobytes(), source.offsets.tolist()
        order[0] = sorted(which.tolist(), key=lambda i: text[starts[i] : starts[i + 1]])
    else:
        by_first_byte = sort(np.array([[0, n, 0]]), most_steps=1)
        run(sort, [by_first_byte[share :: 4 * threads] for share in range(4 * threads)], threads)
    places = np.full(len(strings), ABSENT, np.uint32)
    places[order[0]] = np.arange(n, dtype=np.uint32)
    return source.take(order[0]), places
