"""From documents to the numbers of their terms: words, n-grams and stems."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets, offsets_of, read_only
from chisift.data.documents import PIECE, Piece, Tokens
from chisift.data.strings import Spans, Strings, Vocabulary
from chisift.errors import Message, warn
from chisift.kernels.runtime.resources import budget, run, steps, thread_count
from chisift.kernels.strings import ABSENT, WORD
from chisift.kernels.text import LETTERS, SIGNS, SYMBOLS, bound_ngrams, tally_forms
from chisift.text import chunks
from chisift.text.analyzer import LONGEST_WORD, Analyzer
from chisift.text.encoded import ChunkCache, EncodedTexts, Numbering, extended
from chisift.text.forms import Forms
from chisift.text.languages import stemmed
from chisift.text.markup import all_without_markup

# N-grams of words and of characters: each is a stretch of one text, and is never copied.

#: N-grams numbered at a time.
_STEP = 1 << 16


@dataclass(frozen=True)
class Ngrams:
    """Numbers the n-grams from ``shortest`` to ``longest``, in no more than ``budget`` bytes."""

    shortest: int
    longest: int
    numbering: Numbering
    budget: int

    def of_words(self, rows: EncodedTexts, words: Strings) -> EncodedTexts:
        """Return the n-grams of rows of numbered words."""
        text, sizes = words.take(rows.numbers, end=b" "), np.diff(rows.indptr)
        least = np.minimum(sizes + 1, min(self.shortest, len(rows.numbers) + 1))
        return self._numbered(text.data, text.offsets, 1, rows.indptr[:-1], sizes, least)

    def of_characters(self, words: Spans) -> EncodedTexts:
        """Return the n-grams of each word with its two spaces; one too short stands whole."""
        is_first = words.text & 0xC0 != 0x80
        starts, ends = offsets_of(is_first)[words.bounds.T]
        sizes = ends - starts + 2
        least = np.minimum(sizes, min(self.shortest, len(is_first)))
        return self._numbered(words.text, np.flatnonzero(is_first), 0, starts - 1, sizes, least)

    def _numbered(
        self, text: Bytes, places: Offsets, gap: int, firsts: Array, sizes: Array, least: Array
    ) -> EncodedTexts:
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
        return EncodedTexts(indptr, numbers).known()


# From terms as they are written to their stems. The stemmer sees each distinct word once.

#: A byte that UTF-8 never uses, so it can separate any words.
_END = b"\xff"


class Stems:
    """The forms met so far, each with the number that ``numbering`` gave its stem."""

    def __init__(
        self, language: str, numbering: Numbering, guard: Callable[[int, int], None] | None = None
    ) -> None:
        self.forms, self._lock = Vocabulary(guard), threading.Lock()
        self._language, self._numbering = language, numbering
        self._stem_numbers: Codes = np.empty(0, np.uint32)
        self._counts: Floats = np.empty(0)
        self._n_stemmed = 0
        #: For n-grams: their words, and those words' stems.
        self._parts: tuple[Stems, Vocabulary] | None = None

    def stem_new_forms(self, wait: bool = True) -> None:
        """Stem the forms that are new. Without ``wait``, leave them if another thread is at it."""
        if not self._lock.acquire(wait):
            return
        try:
            known, done = self.forms.strings(), self._n_stemmed
            if len(known) > done:
                new = known[done : len(known)]
                stems = self._of_phrases(new) if ord(" ") in new.content else self._of_words(new)
                self._stem_numbers = extended(self._stem_numbers, done, self._numbering(stems))
                self._counts = extended(self._counts, done, np.zeros(len(new)))
                self._n_stemmed = len(known)
        finally:
            self._lock.release()

    def applied(self, rows: EncodedTexts, weights: Floats | None = None) -> EncodedTexts:
        """Count the forms in some rows, and overwrite them with their stems."""
        self.stem_new_forms()
        weights = np.ones(len(rows.indptr) - 1) if weights is None else np.array(weights)
        tally_forms(rows.indptr, rows.numbers, read_only(weights), self._stem_numbers, self._counts)
        return rows.known()

    def counted(self, places: Codes) -> Forms:
        """Return the forms, once stem s has become the feature ``places[s]``, if any."""
        features = places[self._stem_numbers[: self._n_stemmed]]
        kept = np.flatnonzero(features != ABSENT)
        return Forms(self.forms.strings().take(kept), features[kept], self._counts[kept])

    def _of_words(self, words: Strings) -> Spans:
        apart = words.take(np.arange(len(words)), _END).content.tobytes().split(_END)[:-1]
        return Spans.ended_by(_END.join([*stemmed(apart, self._language), bytes(WORD)]), _END)

    def _of_phrases(self, phrases: Strings) -> Spans:
        if self._parts is None:
            stems = Vocabulary()
            self._parts = Stems(self._language, stems.number), stems
        (inner, stems), text = self._parts, phrases.take(np.arange(len(phrases)), b" ")
        words = Spans.ended_by(text.data.data, b" ")
        indptr = np.searchsorted(words.bounds[:, 0], text.offsets)
        numbers = inner.applied(EncodedTexts(indptr, inner.forms.number(words))).numbers
        text = stems.strings().take(numbers, b" ")
        edges = text.offsets[indptr]
        return Spans(text.data, np.column_stack([edges[:-1], edges[1:] - 1]))


# Turning documents into the numbers of their terms, on several threads at once.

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

    def encode(
        self, pieces: Sequence[Piece], weights: Floats | None = None
    ) -> Iterator[EncodedTexts]:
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

    def _encode(self, piece: Piece) -> EncodedTexts:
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

    def _read(self, ready_made: bool, dropped: Vocabulary, new: Strings) -> EncodedTexts:
        """Return the words, or the n-grams of characters, of chunks that were not met before."""
        analyzer = self._analyzer
        if analyzer.analyzer == "char_wb":
            return self._number_characters(*chunks.between_spaces(new, analyzer.spelling))
        if ready_made or analyzer.split is not None:
            return self._number_words(np.arange(len(new) + 1), new.spans(), dropped)
        return self._number_words(*chunks.as_words(new, analyzer.spelling), dropped)

    def _number_words(self, indptr: Offsets, words: Spans, dropped: Vocabulary) -> EncodedTexts:
        lengths = words.lengths
        kept = (lengths > 0) & (lengths <= LONGEST_WORD)
        if lengths.max(initial=0) > LONGEST_WORD:
            self._met_long_word = True
        if len(dropped):
            kept &= dropped.find(words) == ABSENT
        # A word that is no term itself may still be part of an n-gram, so it needs its own number.
        numbering = self._words.number if self._analyzer.joins_words else self._numbering
        return EncodedTexts(offsets_of(kept)[indptr], numbering(words.keeping(kept))).known()

    def _number_characters(self, indptr: Offsets, words: Spans) -> EncodedTexts:
        kept = words.lengths <= LONGEST_WORD
        for i in np.flatnonzero(~kept):  # here the limit is on characters
            kept[i] = len(str(words.text[slice(*words.bounds[i])].data, "utf-8")) <= LONGEST_WORD
            self._met_long_word |= not kept[i]
        ngrams = self._ngrams.of_characters(words.keeping(kept))
        return EncodedTexts(ngrams.indptr[offsets_of(kept)[indptr]], ngrams.numbers)
