"""Turning documents into the numbers of their terms, on several threads at once."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from chisift.arrays import Codes, Offsets
from chisift.errors import warn
from chisift.kernels.hashing import ABSENT
from chisift.kernels.text import bound_ngrams
from chisift.runtime.threads import run, thread_count
from chisift.strings.packed import Spans, Strings
from chisift.strings.vocabulary import Vocabulary
from chisift.text import chunks
from chisift.text.analysis import LONGEST_WORD, Analysis
from chisift.text.documents import PIECE, Piece
from chisift.text.memo import Memo
from chisift.text.rows import Rows

#: Gives each string a number, or `ABSENT` to leave it out.
Numbering: TypeAlias = Callable[[Spans], Codes]
Rule: TypeAlias = Callable[[Strings, Analysis], chunks.Split]

#: What is remembered of chunks is dropped past this many bytes: in some scripts each is a clause.
_MOST_REMEMBERED = 1 << 26


class Encoder:
    """Finds the terms of documents, and has ``numbering`` number them."""

    def __init__(self, analysis: Analysis, numbering: Numbering, n_threads: int | None) -> None:
        self._analysis, self._numbering, self._n_threads = analysis, numbering, n_threads
        self._stop_words = Vocabulary.of(Strings.of(analysis.stop_words))
        self._lock, self._has_warned = threading.Lock(), False
        self._forget()

    def encode(self, pieces: Sequence[Piece]) -> list[Rows]:
        """Return the rows of each piece. A user's tokenizer is called from one thread only."""
        if self._words.nbytes + sum(m.nbytes for m in self._memos.values()) > _MOST_REMEMBERED:
            self._forget()
        threads = thread_count(self._n_threads, PIECE * (len(pieces) - 1))
        rows = run(self._encode, pieces, 1 if self._analysis.split else threads)
        if self._met_long_word and not self._has_warned:
            self._has_warned = True
            warn(f"Words of more than {LONGEST_WORD:,} bytes, which is the limit, were left out.")
        return rows

    def _forget(self) -> None:
        self._words, self._met_long_word = Vocabulary(), False
        self._memos: dict[Rule, Memo] = {}

    def _encode(self, piece: Piece) -> Rows:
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

    def _number_words(self, indptr: Offsets, words: Spans) -> Rows:
        lengths = words.lengths
        kept = (lengths > 0) & (lengths <= LONGEST_WORD)
        if lengths.max(initial=0) > LONGEST_WORD:
            self._met_long_word = True
        if len(self._stop_words):
            kept &= self._stop_words.find(words) == ABSENT
        numbering = self._words.number if self._analysis.joins_words else self._numbering
        numbers = np.full(len(words), ABSENT, np.uint32)
        numbers[kept] = numbering(words.keeping(kept))
        return Rows(indptr, numbers).keeping(numbers != ABSENT)

    def _ngrams(self, words: Rows) -> Rows:
        """Write the words out with spaces, so that every n-gram is a stretch of that text."""
        (shortest, longest), lengths = self._analysis.ngram_range, np.diff(words.indptr)
        longest = min(longest, int(lengths.max()))
        total = sum(np.maximum(lengths - n + 1, 0).sum() for n in range(shortest, longest + 1))
        text = self._words.strings().take(words.numbers, end=b" ")
        indptr, bounds = np.zeros_like(words.indptr), np.empty((total, 2), np.int64)
        bound_ngrams(words.indptr, text.offsets, shortest, longest, indptr[1:], bounds)
        numbers = self._numbering(Spans(text.data, bounds))
        return Rows(indptr, numbers).keeping(numbers != ABSENT)
