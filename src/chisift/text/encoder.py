"""Turning documents into the numbers of their terms, on several threads at once."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from chisift.arrays import Codes, Flags, Offsets, offsets_of, read_only, with_room
from chisift.errors import warn
from chisift.inputs.documents import PIECE, Piece
from chisift.inputs.matrices import Compressed
from chisift.kernels.hashing import ABSENT
from chisift.kernels.text import SEVERAL, bound_ngrams, expand, look_up
from chisift.runtime.resources import run, thread_count
from chisift.strings import Spans, Strings, Vocabulary
from chisift.text import chunks
from chisift.text.options import LONGEST_WORD, TermOptions

#: Gives each string a number, or `ABSENT` to leave it out.
Numbering: TypeAlias = Callable[[Spans], Codes]
Rule: TypeAlias = Callable[[Strings, TermOptions], chunks.Split]

#: What is remembered of chunks is dropped past this many bytes: in some scripts each is a clause.
_MOST_REMEMBERED = 1 << 26


@dataclass(frozen=True)
class Encoded:
    """Row r holds ``numbers[indptr[r] : indptr[r + 1]]``, repeats included."""

    indptr: Offsets
    numbers: Codes

    @classmethod
    def stack(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Put several runs of rows one after another."""
        indptr = stacked_offsets([part.indptr for part in parts])
        return cls(indptr, np.concatenate([part.numbers for part in parts]))

    def keeping(self, kept: Flags) -> "Encoded":
        """Return the rows with only some of their entries."""
        return self if kept.all() else Encoded(offsets_of(kept)[self.indptr], self.numbers[kept])

    def as_matrix(self, n_columns: int) -> Compressed:
        """View the rows as a matrix with a 1 for each entry."""
        shape = (len(self.indptr) - 1, n_columns)
        return Compressed(self.indptr, read_only(self.numbers), None, shape)


def stacked_offsets(parts: Sequence[Offsets]) -> Offsets:
    """Return where each row starts, once runs of rows are put one after another."""
    return offsets_of(np.concatenate([np.empty(0, np.int64), *map(np.diff, parts)]))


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

    def words(
        self, indptr: Offsets, chunks: Spans, words_of: Callable[[Strings], Encoded]
    ) -> Encoded:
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
                return Encoded(ends, out[: ends[-1]])
            room = ends[-1]

    def _remember(self, rows: Encoded) -> None:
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


class Encoder:
    """Finds the terms of documents, and has ``numbering`` number them."""

    def __init__(self, analysis: TermOptions, numbering: Numbering, n_threads: int | None) -> None:
        self._analysis, self._numbering, self._n_threads = analysis, numbering, n_threads
        self._stop_words = Vocabulary.of(Strings.of(list(analysis.stop_words or ())))
        self._lock, self._has_warned = threading.Lock(), False
        self._forget()

    def encode(self, pieces: Sequence[Piece]) -> list[Encoded]:
        """Return the rows of each piece. A user's tokenizer is called from one thread only."""
        if self._words.nbytes + sum(m.nbytes for m in self._memos.values()) > _MOST_REMEMBERED:
            self._forget()
        threads = thread_count(self._n_threads, PIECE * (len(pieces) - 1))
        rows = run(self._encode, pieces, 1 if self._analysis.split else threads)
        if self._met_long_word and not self._has_warned:
            self._has_warned = True
            warn(
                "Words of more than {n:,} bytes, which is the limit, were left out.", n=LONGEST_WORD
            )
        return rows

    def _forget(self) -> None:
        self._words, self._met_long_word = Vocabulary(), False
        self._memos: dict[Rule, Memo] = {}

    def _encode(self, piece: Piece) -> Encoded:
        rule, (indptr, found) = self._cut(piece)
        with self._lock:
            if rule not in self._memos:
                self._memos[rule] = Memo()
        rows = self._memos[rule].words(
            indptr, found, lambda new: self._number_words(*rule(new, self._analysis))
        )
        return self._ngrams(rows) if self._analysis.joins_words else rows

    def _cut(self, piece: Piece) -> tuple[Rule, chunks.Split]:
        """Return the chunks of some documents, and the rule that turns a chunk into words."""
        analysis, split = self._analysis, self._analysis.split
        by_character = analysis.analyzer == "char_wb"
        if isinstance(piece, list) and list in map(type, piece):
            if any(text and isinstance(text, str) for text in piece):
                raise ValueError("Some documents are strings and some are lists. Make them alike.")
            rule = chunks.as_character_ngrams if by_character else chunks.as_given
            return rule, chunks.listed(piece)
        if split is not None:
            texts = piece if isinstance(piece, list) else piece.to_list()
            tokens = [chunks.split_by(split, analysis.normalised(text)) for text in texts]
            return chunks.as_given, chunks.listed(tokens)
        documents = Strings.of(piece) if isinstance(piece, list) else piece
        rule = chunks.as_character_ngrams if by_character else chunks.as_words
        return rule, chunks.scan(documents, analysis.lowercase, keep_symbols=by_character)

    def _number_words(self, indptr: Offsets, words: Spans) -> Encoded:
        lengths = words.lengths
        kept = (lengths > 0) & (lengths <= LONGEST_WORD)
        if lengths.max(initial=0) > LONGEST_WORD:
            self._met_long_word = True
        if len(self._stop_words):
            kept &= self._stop_words.find(words) == ABSENT
        numbering = self._words.number if self._analysis.joins_words else self._numbering
        numbers = np.full(len(words), ABSENT, np.uint32)
        numbers[kept] = numbering(words.keeping(kept))
        return Encoded(indptr, numbers).keeping(numbers != ABSENT)

    def _ngrams(self, words: Encoded) -> Encoded:
        """Write the words out with spaces, so that every n-gram is a stretch of that text."""
        (shortest, longest), lengths = self._analysis.ngram_range, np.diff(words.indptr)
        longest = min(longest, int(lengths.max()))
        total = sum(np.maximum(lengths - n + 1, 0).sum() for n in range(shortest, longest + 1))
        text = self._words.strings().take(words.numbers, end=b" ")
        indptr, bounds = np.zeros_like(words.indptr), np.empty((total, 2), np.int64)
        bound_ngrams(words.indptr, text.offsets, shortest, longest, indptr[1:], bounds)
        numbers = self._numbering(Spans(text.data, bounds))
        return Encoded(indptr, numbers).keeping(numbers != ABSENT)
