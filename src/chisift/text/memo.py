"""Remembering the words of each distinct chunk."""

import threading
from collections.abc import Callable

import numpy as np

from chisift.arrays import Codes, Offsets, with_room
from chisift.kernels.hashing import ABSENT
from chisift.kernels.text import SEVERAL, expand, look_up
from chisift.strings.packed import Spans, Strings
from chisift.strings.vocabulary import Vocabulary
from chisift.text.rows import Rows


class Memo:
    """The chunks met so far, each with its head and pooled words as `expand` reads them."""

    def __init__(self) -> None:
        self._chunks, self._lock = Vocabulary(), threading.Lock()
        self._heads: Codes = np.empty(0, np.uint32)
        self._pool: Codes = np.empty(0, np.uint32)
        self._n_heads = self._n_pooled = 0

    @property
    def nbytes(self) -> int:
        return self._chunks.nbytes + self._heads.nbytes + self._pool.nbytes

    def words(self, indptr: Offsets, chunks: Spans, words_of: Callable[[Strings], Rows]) -> Rows:
        """Turn rows of chunks into rows of words, asking ``words_of`` about new chunks only."""
        numbers = self._chunks.number(chunks)
        if len(numbers) and numbers.max() >= self._n_heads:
            with self._lock:
                known = self._chunks.strings()
                if len(known) > self._n_heads:
                    self._remember(words_of(known[self._n_heads : len(known)]))
        look_up(self._heads, numbers)
        ends, room = np.zeros_like(indptr), len(numbers) * 9 // 8
        while True:
            out = np.empty(room + 1, np.uint32)
            expand(indptr, numbers, self._pool, ends[1:], out)
            if ends[-1] <= room:
                return Rows(ends, out[: ends[-1]])
            room = ends[-1]

    def _remember(self, rows: Rows) -> None:
        lengths = np.diff(rows.indptr)
        heads = np.append(rows.numbers, np.uint32(0))[rows.indptr[:-1]]
        heads[lengths == 0] = ABSENT
        if (several := lengths > 1).any():
            words, lengths = rows.numbers[np.repeat(several, lengths)], lengths[several]
            starts = np.cumsum(lengths) - lengths
            heads[several] = SEVERAL + self._n_pooled + starts + np.arange(len(starts))
            self._pool = _extended(self._pool, self._n_pooled, np.insert(words, starts, lengths))
            self._n_pooled += len(words) + len(starts)
        self._heads = _extended(self._heads, self._n_heads, heads)
        self._n_heads += len(heads)


def _extended(array: Codes, used: int, more: Codes) -> Codes:
    array = with_room(array, used + len(more))
    array[used : used + len(more)] = more
    return array
