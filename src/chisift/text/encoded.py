"""Rows of numbered terms, and a cache of the chunks that they came from."""

from collections.abc import Callable, Iterable, Sequence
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

#: Bytes of new chunks that go through the rules at a time.
_READ = 1 << 19


@dataclass(frozen=True)
class EncodedTexts:
    """Row r holds ``numbers[indptr[r] : indptr[r + 1]]``, repeats included."""

    indptr: Offsets
    numbers: Codes

    def __getitem__(self, rows: slice) -> "EncodedTexts":
        """Return a view of a run of the rows."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        return EncodedTexts(indptr - indptr[0], self.numbers[indptr[0] : indptr[-1]])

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
        self.n_rows = self.n_words = 0

    def add(self, rows: EncodedTexts, n_expected: int) -> None:
        """Append some rows. Room is made for so many words in all, as unused pages cost nothing."""
        used, needed = self.n_words, self.n_words + len(rows.numbers)
        if needed > len(self._numbers):
            self._numbers = with_room(self._numbers[:used], max(needed, n_expected))
        self._numbers[used:needed] = rows.numbers
        self._indptrs.append(rows.indptr)
        self.n_rows, self.n_words = self.n_rows + len(rows.indptr) - 1, needed

    def whole(self) -> EncodedTexts:
        """Return a view of all the rows."""
        return EncodedTexts(stacked_offsets(self._indptrs), self._numbers[: self.n_words])


def stacked_offsets(parts: Sequence[Offsets]) -> Offsets:
    """Return where each row starts, once runs of rows are put one after another."""
    return offsets_of(np.concatenate([np.empty(0, np.int64), *map(np.diff, parts)]))


def extended(values: Array, used: int, more: Array) -> Array:
    """Return the array, or a longer copy, with more values after those in use."""
    values = with_room(values, used + len(more))
    values[used : used + len(more)] = more
    return values


#: Finds the words of chunks, in parts: the places of some of the chunks, and a row for each.
Reader: TypeAlias = Callable[[Strings], Iterable[tuple[Offsets, EncodedTexts]]]


class ChunkCache:
    """The chunks met so far, each with its head and pooled words as `expand` reads them."""

    def __init__(self) -> None:
        self.chunks = Vocabulary()
        self._heads: Codes = np.empty(0, np.uint32)
        self._pool: Codes = np.empty(0, np.uint32)
        self._n_heads = self._n_pooled = 0
        self._words_a_chunk = 1.0

    @property
    def nbytes(self) -> int:
        return self.chunks.nbytes + self._heads.nbytes + self._pool.nbytes

    def words(self, rows: EncodedTexts, words_of: Reader) -> EncodedTexts:
        """Turn rows of chunks into rows of words, asking ``words_of`` about new chunks only."""
        if len(self.chunks) > self._n_heads:
            for some in self.chunks.strings()[self._n_heads : len(self.chunks)].runs(_READ):
                self._learn(some, words_of)
        # Guessing the size from the last piece saves a pass; a wrong guess costs one.
        ends = np.zeros_like(rows.indptr)
        room = int(len(rows.numbers) * max(self._words_a_chunk * 1.125, 1))
        while True:
            out = np.empty(room + 1, np.uint32)
            expand(rows.indptr, rows.numbers, self._heads, self._pool, ends[1:], out)
            if ends[-1] <= room:
                self._words_a_chunk = ends[-1] / max(len(rows.numbers), 1)
                return EncodedTexts(ends, out[: ends[-1]])
            room = ends[-1]

    def _learn(self, new: Strings, words_of: Reader) -> None:
        self._heads = with_room(self._heads, self._n_heads + len(new))
        for which, rows in words_of(new):
            self._pool = with_room(self._pool, self._n_pooled + len(rows.numbers) + len(which))
            stores = self._heads[self._n_heads :], self._pool, self._n_pooled
            self._n_pooled = store_words(which, rows.indptr, rows.numbers, *stores)
        self._n_heads += len(new)
