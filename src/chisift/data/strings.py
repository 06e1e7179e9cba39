"""Many short strings without a Python object for each: packed as in Arrow, numbered, and sorted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import (
    Array,
    Bytes,
    Codes,
    Offsets,
    Plain,
    offsets_of,
    own,
    read_only,
    with_room,
    written_zeros,
)
from chisift.kernels.runtime.resources import run
from chisift.kernels.strings import ABSENT, SPARE, WORD, gather, sort_strings
from chisift.kernels.vocabulary import NO_KEY, STEP, Table, fill_slots, number_strings

if TYPE_CHECKING:
    import pyarrow as pa

#: What a string costs beside its bytes.
OVERHEAD = 16


@dataclass(frozen=True)
class Spans:
    """Strings that lie anywhere in ``text``. Kernels read up to `SPARE` bytes past each end."""

    text: Bytes
    #: A row of start and end for each string.
    bounds: Offsets

    @classmethod
    def ended_by(cls, data: bytes | memoryview, end: bytes) -> "Spans":
        """Return the strings that each end in one byte, in data that has `SPARE` bytes to spare."""
        text = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(text[:-SPARE] == end[0])
        return cls(text, np.column_stack([np.append(0, ends + 1)[:-1], ends]))

    def __len__(self) -> int:
        return len(self.bounds)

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
        if all(map(str.isascii, strings)):  # then each has a byte for each character
            lengths = np.fromiter(map(len, strings), np.int64, len(strings))
            return cls(np.frombuffer("".join(strings).encode(), np.uint8), offsets_of(lengths))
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

    def runs(self, size: int) -> list["Strings"]:
        """Return views of about ``size`` bytes each. See `runs_of`."""
        return [self[run] for run in runs_of(self.offsets, size)]

    def padded(self) -> "Strings":
        """Return the strings with `SPARE` bytes after the last, copying them if need be."""
        if len(self.data) >= self.offsets[-1] + SPARE:
            return self
        data = np.concatenate([self.content, np.zeros(SPARE, np.uint8)])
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
        data = np.zeros(offsets[-1] + SPARE, np.uint8)
        gather(*arguments, data)
        return Strings(data, offsets)

    def to_list(self, which: Array | slice = slice(None)) -> list[str]:
        """Decode all the strings, or some."""
        data, starts, ends = self.data.data, self.offsets[:-1][which], self.offsets[1:][which]
        bounds = zip(starts.tolist(), ends.tolist(), strict=True)
        if 4 * len(starts) > len(self) and not self.offsets[0]:  # bytes are cut twice as fast
            whole = self.content.tobytes()
            return [whole[start:end].decode() for start, end in bounds]
        return [str(data[start:end], "utf-8") for start, end in bounds]


def runs_of(offsets: Offsets, size: int) -> list[slice]:
    """Cut strings into runs of about one size, in which each has its `OVERHEAD` too."""
    reached = offsets + OVERHEAD * np.arange(len(offsets))
    cuts = np.searchsorted(reached, np.arange(reached[0], reached[-1], size))
    return list(starmap(slice, pairwise(sorted({*cuts.tolist(), len(offsets) - 1}))))


#: A table of fewer strings grows fourfold, since moving them costs more than the room does.
_SMALL = 1 << 18


class Vocabulary:
    """Gives each distinct string the next free number. Only one thread at a time may add to it.

    Args:
        guard: Called with the number of strings and their bytes as they grow; it may raise.
    """

    def __init__(self, guard: Callable[[int, int], None] | None = None) -> None:
        self._slots, self._keys = np.zeros(2, np.uint32), np.array(NO_KEY, np.uint64)
        self._data, self._offsets = np.zeros(SPARE, np.uint8), np.zeros(1, np.int64)
        self._size, self._guard = 0, guard

    @classmethod
    def of(cls, strings: Strings) -> "Vocabulary":
        """Number distinct strings in their order."""
        vocabulary = cls()
        vocabulary._make_room(len(strings), len(strings.content))
        vocabulary.number(strings.spans())
        return vocabulary

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary.of, (self.strings().take(np.arange(len(self))),)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._table)

    def strings(self) -> Strings:
        """Return a view of the strings so far, by number."""
        return Strings(self._data, self._offsets[: self._size + 1])

    def find(self, spans: Spans) -> Codes:
        """Return each string's number, or `ABSENT`."""
        return self._numbers(spans, adds=False)

    def number(self, spans: Spans) -> Codes:
        """Return each string's number, giving one to those that are new."""
        return self._numbers(spans, adds=True)

    def _numbers(self, spans: Spans, adds: bool) -> Codes:
        numbers, scratch = np.empty(len(spans), np.uint32), np.empty((4, STEP), np.uint64)
        text, bounds, done = read_only(spans.text), spans.bounds.ravel(), 0
        while done < len(numbers):
            rest = text, bounds[2 * done :], numbers[done:]
            more, size = number_strings(self._table, self._size, adds, *rest, scratch)
            if adds:
                self._size = size
                if self._guard is not None:
                    self._guard(size, int(self._offsets[size]))
            if (done := done + more) < len(numbers):  # the kernel stopped for want of room
                room, is_full = len(self._offsets), size + 1 == len(self._offsets)
                wanted = max(1024, room * (4 if room < _SMALL else 2)) - 1
                self._make_room(*(wanted, WORD * wanted) if is_full else (0, len(self._data)))
        return numbers

    @property
    def _table(self) -> Table:
        return self._slots, self._keys, self._data, self._offsets

    def _make_room(self, n_strings: int, n_bytes: int) -> None:
        self._data = with_room(self._data, n_bytes + SPARE)
        if n_strings >= len(self._offsets):
            self._offsets = with_room(self._offsets, n_strings + 1)
            self._keys = with_room(self._keys, 2 * len(self._offsets))
            self._slots = written_zeros(4 << (len(self._offsets) - 1).bit_length(), np.uint32)
            if self._size:
                fill_slots(self._keys[: 2 * self._size + 2], self._slots)


def united(vocabularies: Sequence[Vocabulary]) -> list[Codes]:
    """Add the strings of the others to the first; return where each one's now stand in it.

    They are joined two by two, on a thread for each pair.
    """
    moves = [np.arange(len(each), dtype=np.uint32) for each in vocabularies]

    def join(gap: int, first: int) -> None:
        move = vocabularies[first].number(vocabularies[first + gap].strings().spans())
        others = slice(first + gap, first + 2 * gap)
        moves[others] = [move.take(each) for each in moves[others]]

    for gap in (1 << level for level in range((len(moves) - 1).bit_length())):
        run(partial(join, gap), firsts := range(0, len(moves) - gap, 2 * gap), len(firsts))
    return moves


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
