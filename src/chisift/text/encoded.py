"""Rows of numbered terms, and a cache of the chunks that they came from."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Flags, Offsets, offsets_of, read_only, with_room
from chisift.data.matrices import Compressed
from chisift.data.strings import Spans, Strings, Vocabulary
from chisift.kernels.strings import ABSENT
from chisift.kernels.text import expand, store_words

#: Gives each string a number, or `ABSENT` to leave it out.
Numbering: TypeAlias = Callable[[Spans], Codes]

#: The most entries that a `Stack` reserves ahead of need.
_MOST_SPARE = 1 << 24


@dataclass(frozen=True)
class EncodedTexts:
    """Row r holds ``numbers[indptr[r] : indptr[r + 1]]``, repeats included."""

    indptr: Offsets
    numbers: Codes

    def known(self) -> "EncodedTexts":
        """Return the rows without their entries that are `ABSENT`."""
        kept: Flags = self.numbers != ABSENT
        return (
            self if kept.all() else EncodedTexts(offsets_of(kept)[self.indptr], self.numbers[kept])
        )

    def as_matrix(self, n_columns: int) -> Compressed:
        """View the rows as a matrix with a 1 for each entry."""
        shape = (len(self.indptr) - 1, n_columns)
        return Compressed(self.indptr, read_only(self.numbers), None, shape)


class Stack:
    """Runs of rows put one after another as they come, so that none is held twice."""

    def __init__(self) -> None:
        self._indptrs: list[Offsets] = []
        self._numbers: Codes = np.empty(0, np.uint32)
        self._used = 0

    @property
    def nbytes(self) -> int:
        return 4 * self._used

    def add(self, rows: EncodedTexts, n_to_come: int) -> None:
        """Append some rows. Room is made for so many more runs, as unused pages cost nothing."""
        needed = self._used + len(rows.numbers)
        if needed > len(self._numbers):
            spare = min(len(rows.numbers) * n_to_come * 3 // 2, _MOST_SPARE)
            self._numbers = with_room(self._numbers[: self._used], needed + spare)
        self._numbers[self._used : needed], self._used = rows.numbers, needed
        self._indptrs.append(rows.indptr)

    def whole(self) -> EncodedTexts:
        """Return a view of all the rows."""
        return EncodedTexts(stacked_offsets(self._indptrs), self._numbers[: self._used])

    def parts(self) -> list[EncodedTexts]:
        """Return a view of each run."""
        runs = np.split(self._numbers, np.cumsum([indptr[-1] for indptr in self._indptrs]))
        return list(map(EncodedTexts, self._indptrs, runs))


def stacked_offsets(parts: Sequence[Offsets]) -> Offsets:
    """Return where each row starts, once runs of rows are put one after another."""
    return offsets_of(np.concatenate([np.empty(0, np.int64), *map(np.diff, parts)]))


def extended(values: Array, used: int, more: Array) -> Array:
    """Return the array, or a longer copy, with more values after those in use."""
    values = with_room(values, used + len(more))
    values[used : used + len(more)] = more
    return values


class ChunkCache:
    """The chunks met so far, each with its head and pooled words as `expand` reads them."""

    def __init__(self) -> None:
        self._chunks, self._lock = Vocabulary(), threading.Lock()
        self._heads: Codes = np.empty(0, np.uint32)
        self._pool: Codes = np.empty(0, np.uint32)
        self._n_heads = self._n_pooled = 0
        self._words_a_chunk = 1.0

    @property
    def nbytes(self) -> int:
        return self._chunks.nbytes + self._heads.nbytes + self._pool.nbytes

    def words(
        self, indptr: Offsets, chunks: Spans, words_of: Callable[[Strings], EncodedTexts]
    ) -> EncodedTexts:
        """Turn rows of chunks into rows of words, asking ``words_of`` about new chunks only."""
        numbers = self._chunks.number(chunks)
        if len(numbers) and numbers.max() >= self._n_heads:
            with self._lock:
                known = self._chunks.strings()
                if len(known) > self._n_heads:
                    self._store(words_of(known[self._n_heads : len(known)]))
        # Guessing the size from the last piece saves a pass; a wrong guess costs one.
        ends, room = np.zeros_like(indptr), int(len(numbers) * self._words_a_chunk * 1.125)
        while True:
            out = np.empty(room + 1, np.uint32)
            expand(indptr, numbers, self._heads, self._pool, ends[1:], out)
            if ends[-1] <= room:
                self._words_a_chunk = ends[-1] / max(len(numbers), 1)
                return EncodedTexts(ends, out[: ends[-1]])
            room = ends[-1]

    def _store(self, rows: EncodedTexts) -> None:
        n_rows, used = len(rows.indptr) - 1, self._n_pooled
        heads = with_room(self._heads, self._n_heads + n_rows)
        pool = with_room(self._pool, used + len(rows.numbers) + n_rows)
        self._n_pooled = store_words(rows.indptr, rows.numbers, heads[self._n_heads :], pool, used)
        # Other threads read without the lock, so the pool must be there before the heads into it.
        self._pool, self._heads = pool, heads
        self._n_heads += n_rows
