"""N-grams of words and of characters: each is a stretch of one text, and is never copied."""

from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Bytes, Offsets, offsets_of
from chisift.errors import Message
from chisift.kernels.text import bound_ngrams
from chisift.strings import Spans, Strings
from chisift.text.encoded import Encoded, Numbering

#: N-grams numbered at a time.
_STEP = 1 << 16


@dataclass(frozen=True)
class Ngrams:
    """Numbers the n-grams from ``shortest`` to ``longest``, in no more than ``budget`` bytes."""

    shortest: int
    longest: int
    numbering: Numbering
    budget: int

    def of_words(self, rows: Encoded, words: Strings) -> Encoded:
        """Return the n-grams of rows of numbered words."""
        text, sizes = words.take(rows.numbers, end=b" "), np.diff(rows.indptr)
        least = np.minimum(sizes + 1, min(self.shortest, len(rows.numbers) + 1))
        return self._numbered(text.data, text.offsets, 1, rows.indptr[:-1], sizes, least)

    def of_characters(self, words: Spans) -> Encoded:
        """Return the n-grams of each word with its two spaces; one too short stands whole."""
        is_first = words.text & 0xC0 != 0x80
        starts, ends = offsets_of(is_first)[words.bounds.T]
        sizes = ends - starts + 2
        least = np.minimum(sizes, min(self.shortest, len(is_first)))
        return self._numbered(words.text, np.flatnonzero(is_first), 0, starts - 1, sizes, least)

    def _numbered(
        self, text: Bytes, places: Offsets, gap: int, firsts: Array, sizes: Array, least: Array
    ) -> Encoded:
        most = np.minimum(sizes, min(self.longest, len(places)))
        indptr = offsets_of((most - least + 1) * (2 * sizes + 2 - least - most) // 2)
        if self.longest > self.shortest + 1 and 4 * indptr[-1] > self.budget:
            raise MemoryError(
                Message(
                    "A few texts have {n:,} n-grams, which would pass the memory budget of "
                    "{mb:,.6g} MB. Raise {memory_limit}, or narrow {ngram_range}.",
                    n=indptr[-1],
                    mb=self.budget / 1e6,
                )
            )
        runs, numbers = (
            np.column_stack([firsts, sizes, least, most]),
            np.empty(indptr[-1], np.uint32),
        )
        bounds = np.empty((max(min(_STEP, len(numbers)), sizes.max(initial=0)), 2), np.int64)
        done = row = 0
        while done < len(numbers):
            n, row = bound_ngrams(runs, row, places, gap, bounds)
            numbers[done : done + n] = self.numbering(Spans(text, bounds[:n]))
            done += n
        return Encoded(indptr, numbers).known()
