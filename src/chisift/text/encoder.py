"""Turning documents into the numbers of their terms, on several threads at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from chisift.arrays import Floats, Offsets, offsets_of
from chisift.errors import warn
from chisift.inputs.documents import PIECE, Piece, Tokens
from chisift.kernels.hashing import ABSENT
from chisift.kernels.text import LETTERS, SIGNS, SYMBOLS
from chisift.runtime.resources import budget, run, steps, thread_count
from chisift.strings import Spans, Strings, Vocabulary
from chisift.text import chunks
from chisift.text.analyzer import LONGEST_WORD, Analyzer
from chisift.text.encoded import ChunkCache, Encoded, Numbering
from chisift.text.markup import all_without_markup
from chisift.text.ngrams import Ngrams
from chisift.text.stems import Stems

#: The caches are cleared past this size. Without spaces a chunk is a clause, and seldom recurs.
_CACHE_BYTES = 1 << 26
#: Pieces whose rows a thread holds before it hands them on.
_PIECES_A_THREAD = 8


class Encoder:
    """Finds the terms of documents, and has ``numbering`` number them.

    A kernel cuts the bytes into chunks at ASCII separators. The costly rules then run once for each
    distinct chunk, and a `ChunkCache` holds their answers.

    Parameters
    ----------
    numbering
        `Vocabulary.number` to learn terms, or `Vocabulary.find` to match known ones.
    guard
        Is told the number and the bytes of the words behind stems, so that it may limit memory.
    """

    def __init__(
        self,
        analyzer: Analyzer,
        numbering: Numbering,
        n_threads: int | None,
        memory_limit: int | str | None = None,
        guard: Callable[[int, int], None] | None = None,
    ) -> None:
        analyzer.check_installed_stemmer()
        self._analyzer, self._n_threads = analyzer, n_threads
        self.stems = Stems(analyzer.stem, numbering, guard) if analyzer.stem else None
        self._numbering = self.stems.forms.number if self.stems else numbering
        self._ngrams = Ngrams(*analyzer.ngram_range, self._numbering, budget(memory_limit))
        self._lock, self._has_warned = threading.Lock(), False
        #: Whether any documents came as lists of tokens.
        self.ready_made = False
        self._clear_caches()

    def encode(self, pieces: Sequence[Piece], weights: Floats | None = None) -> Iterator[Encoded]:
        """Yield the rows of each piece. A user's tokenizer is called from one thread only."""
        if self._words.nbytes + sum(m.nbytes for m, _ in self._caches.values()) > _CACHE_BYTES:
            self._clear_caches()
        threads = thread_count(self._n_threads, PIECE * (len(pieces) - 1))
        threads, done = 1 if self._analyzer.split else threads, 0
        for some in steps(len(pieces), _PIECES_A_THREAD * threads):
            for rows in run(self._encode, pieces[some], threads):
                mine = slice(done, done := done + len(rows.indptr) - 1)
                if self.stems is not None:
                    rows = self.stems.applied(rows, None if weights is None else weights[mine])
                yield rows
        if self._met_long_word and not self._has_warned:
            self._has_warned = True
            warn(
                "Words of more than {n:,} bytes, which is the limit, were left out.", n=LONGEST_WORD
            )

    def _clear_caches(self) -> None:
        self._words, self._met_long_word = Vocabulary(), False
        #: Texts and ready-made tokens follow different rules, so each has its cache and stop words.
        self._caches: dict[bool, tuple[ChunkCache, Vocabulary]] = {}

    def _encode(self, piece: Piece) -> Encoded:
        analyzer, ready_made = self._analyzer, isinstance(piece, Tokens)
        with self._lock:
            if ready_made not in self._caches:
                dropped = analyzer.stop_words or () if ready_made else analyzer.dropped
                self._caches[ready_made] = ChunkCache(), Vocabulary.of(Strings.of(list(dropped)))
                self.ready_made |= ready_made
        cache, dropped_words = self._caches[ready_made]
        rows = cache.words(*self._cut(piece), partial(self._read, ready_made, dropped_words))
        if analyzer.joins_words:
            rows = self._ngrams.of_words(rows, self._words.strings())
        if self.stems is not None:  # stemming here overlaps with the other threads' kernels
            self.stems.stem_new_forms(wait=False)
        return rows

    def _cut(self, piece: Piece) -> chunks.Split:
        """Return the chunks of some documents."""
        analyzer = self._analyzer
        if isinstance(piece, Tokens):
            return chunks.listed(piece.rows)
        if analyzer.strip_markup:
            piece = all_without_markup(piece, analyzer.unescapes_tags)
        if analyzer.split is not None:
            texts = piece if isinstance(piece, list) else piece.to_list()
            return chunks.listed(list(map(analyzer.words_in, texts)))
        kept = SYMBOLS if analyzer.analyzer == "char_wb" else SIGNS if analyzer.emoji else LETTERS
        # The kernel would lower I to i, which is wrong in Turkish.
        lowercase = analyzer.lowercase and not analyzer.spelling.dotless
        return chunks.scan(Strings.of(piece) if isinstance(piece, list) else piece, lowercase, kept)

    def _read(self, ready_made: bool, dropped: Vocabulary, new: Strings) -> Encoded:
        """Return the words, or the n-grams of characters, of chunks that were not met before."""
        analyzer = self._analyzer
        if analyzer.analyzer == "char_wb":
            return self._number_characters(*chunks.between_spaces(new, analyzer.spelling))
        if ready_made or analyzer.split is not None:
            return self._number_words(np.arange(len(new) + 1), new.spans(), dropped)
        return self._number_words(*chunks.as_words(new, analyzer.spelling), dropped)

    def _number_words(self, indptr: Offsets, words: Spans, dropped: Vocabulary) -> Encoded:
        lengths = words.lengths
        kept = (lengths > 0) & (lengths <= LONGEST_WORD)
        if lengths.max(initial=0) > LONGEST_WORD:
            self._met_long_word = True
        if len(dropped):
            kept &= dropped.find(words) == ABSENT
        # A word that is no term itself may still be part of an n-gram, so it needs its own number.
        numbering = self._words.number if self._analyzer.joins_words else self._numbering
        return Encoded(offsets_of(kept)[indptr], numbering(words.keeping(kept))).known()

    def _number_characters(self, indptr: Offsets, words: Spans) -> Encoded:
        kept = words.lengths <= LONGEST_WORD
        for i in np.flatnonzero(~kept):  # here the limit is on characters
            kept[i] = len(str(words.text[slice(*words.bounds[i])].data, "utf-8")) <= LONGEST_WORD
            self._met_long_word |= not kept[i]
        ngrams = self._ngrams.of_characters(words.keeping(kept))
        return Encoded(ngrams.indptr[offsets_of(kept)[indptr]], ngrams.numbers)
