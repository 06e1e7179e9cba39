"""From documents to the numbers of their terms: words, n-grams and stems."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets, offsets_of, read_only
from chisift.data.documents import Piece, Tokens
from chisift.data.strings import Spans, Strings, Vocabulary
from chisift.errors import Message, warn
from chisift.kernels.runtime.resources import budget, steps, stop_if_needless, thread_count
from chisift.kernels.strings import ABSENT, SPARE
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


class Stemmer:
    """Stems each distinct word once, whichever threads meet it. They take turns at it."""

    def __init__(self, language: str) -> None:
        self._language, self._lock = language, threading.Lock()
        self._words, self._stems = Vocabulary(), Vocabulary()
        self._stem_numbers: Codes = np.empty(0, np.uint32)

    def stems(self, words: Spans) -> Strings:
        """Return each word's stem, followed by a space."""
        with self._lock:
            done, numbers = len(self._words), self._words.number(words)
            if new := self._words.strings()[done : len(self._words)]:
                apart = new.take(np.arange(len(new)), _END).content.tobytes().split(_END)[:-1]
                joined = _END.join([*stemmed(apart, self._language), bytes(SPARE)])
                found = self._stems.number(Spans.ended_by(joined, _END))
                self._stem_numbers = extended(self._stem_numbers, done, found)
            stems, which = self._stems.strings(), self._stem_numbers.take(numbers)
        return stems.take(which, b" ")


class Stems:
    """The forms that one thread has met, each with the number that ``numbering`` gave its stem."""

    def __init__(
        self, stemmer: Stemmer, numbering: Numbering, guard: Callable[[int, int], None] | None
    ) -> None:
        self.forms, self._stemmer, self._numbering = Vocabulary(guard), stemmer, numbering
        self._stem_numbers: Codes = np.empty(0, np.uint32)
        self._counts: Floats = np.empty(0)
        self._n_stemmed = 0

    def applied(self, rows: EncodedTexts, weights: Floats | None = None) -> EncodedTexts:
        """Count the forms in some rows, and overwrite them with their stems."""
        if new := self.forms.strings()[self._n_stemmed : len(self.forms)]:
            stems = self._numbering(self._stemmed(new))
            self._stem_numbers = extended(self._stem_numbers, self._n_stemmed, stems)
            self._counts = extended(self._counts, self._n_stemmed, np.zeros(len(new)))
            self._n_stemmed = len(self.forms)
        weights = np.ones(len(rows.indptr) - 1) if weights is None else np.array(weights)
        tally_forms(rows.indptr, rows.numbers, read_only(weights), self._stem_numbers, self._counts)
        return rows.known()

    def counted(self) -> Forms:
        """Return the forms, with the numbers of their stems for features."""
        known = slice(self._n_stemmed)
        return Forms(self.forms.strings(), self._stem_numbers[known], self._counts[known])

    def _stemmed(self, phrases: Strings) -> Spans:
        """Return some words, or phrases of them, with each word stemmed."""
        text = phrases.take(np.arange(len(phrases)), b" ")
        words = Spans.ended_by(text.data.data, b" ")
        stems = self._stemmer.stems(words)
        edges = stems.offsets
        if len(words) > len(phrases):
            edges = edges[np.searchsorted(words.bounds[:, 0], text.offsets)]
        return Spans(stems.data, np.column_stack([edges[:-1], edges[1:] - 1]))


# Turning documents into the numbers of their terms. Each thread has an encoder of its own.

#: An encoder's caches are cleared past this size. Without spaces a chunk is a clause, and seldom
#: recurs.
_CACHE_BYTES = 1 << 26
#: Pieces whose new chunks go through the rules together, since those hold the GIL.
_PIECES_AT_ONCE = 8
#: The work that another thread saves on a piece, given that each must learn the common words.
_STEPS_A_PIECE = 50_000


class Rules:
    """An analyzer, with the little that the encoders of one call share."""

    def __init__(self, analyzer: Analyzer, memory_limit: int | str | None = None) -> None:
        analyzer.check_installed_stemmer()
        self.analyzer, self.budget = analyzer, budget(memory_limit)
        self.stemmer = Stemmer(analyzer.stem) if analyzer.stem else None
        #: Whether any documents came as lists of tokens, and whether a word was too long.
        self.met_tokens = self.met_long_word = False
        self._dropped: dict[bool, Vocabulary] = {}

    def threads_for(self, pieces: Sequence[Piece], n_threads: int | None) -> int:
        """Return the threads that some pieces are worth. A user's tokenizer is called from one."""
        threads = thread_count(n_threads, _STEPS_A_PIECE * len(pieces))
        return 1 if self.analyzer.split else threads

    def dropped(self, ready_made: bool) -> Vocabulary:
        """Return the stop words of texts, or those of ready-made tokens."""
        if ready_made not in self._dropped:
            words = self.analyzer.stop_words or () if ready_made else self.analyzer.dropped
            self._dropped[ready_made] = Vocabulary.of(Strings.of(list(words)))
        return self._dropped[ready_made]

    def warn_of_long_words(self) -> None:
        """Say so if any were left out. Only the calling thread may warn."""
        if self.met_long_word:
            warn(
                "Words of more than {n:,} bytes, which is the limit, were left out.", n=LONGEST_WORD
            )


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
        self, rules: Rules, numbering: Numbering, guard: Callable[[int, int], None] | None = None
    ) -> None:
        self._rules, self._analyzer = rules, (analyzer := rules.analyzer)
        self.stems = Stems(rules.stemmer, numbering, guard) if rules.stemmer else None
        self._numbering = self.stems.forms.number if self.stems else numbering
        self._ngrams = Ngrams(*analyzer.ngram_range, self._numbering, rules.budget)
        kept = SYMBOLS if analyzer.analyzer == "char_wb" else SIGNS if analyzer.emoji else LETTERS
        # The kernel would lower I to i, which is wrong in Turkish.
        self._scanner = chunks.Scanner(analyzer.lowercase and not analyzer.spelling.dotless, kept)
        #: The size of the caches of late, which other threads may read.
        self.nbytes = 0
        self._clear_caches()

    def encode(
        self, pieces: Sequence[Piece], weights: Floats | None = None
    ) -> Iterator[EncodedTexts]:
        """Yield the rows of each piece."""
        done = 0
        for some in steps(len(pieces), _PIECES_AT_ONCE):
            stop_if_needless()
            self.nbytes = self._words.nbytes + sum(each.nbytes for each in self._caches.values())
            if self.nbytes > _CACHE_BYTES:
                self._clear_caches()
            for ready_made, rows in list(map(self._chunks_of, pieces[some])):
                rows = self._caches[ready_made].words(rows, partial(self._read, ready_made))
                if self._analyzer.joins_words:
                    rows = self._ngrams.of_words(rows, self._words.strings())
                if self.stems is not None:
                    mine = slice(done, done := done + len(rows.indptr) - 1)
                    rows = self.stems.applied(rows, None if weights is None else weights[mine])
                yield rows

    def _clear_caches(self) -> None:
        self._words = Vocabulary()
        #: Texts and ready-made tokens follow different rules, so each has its cache.
        self._caches = defaultdict[bool, ChunkCache](ChunkCache)

    def _chunks_of(self, piece: Piece) -> tuple[bool, EncodedTexts]:
        """Return whether some documents are lists of tokens, and the numbers of their chunks."""
        ready_made = isinstance(piece, Tokens)
        indptr, found = self._cut(piece)
        return ready_made, EncodedTexts(indptr, self._caches[ready_made].chunks.number(found))

    def _cut(self, piece: Piece) -> chunks.Split:
        analyzer = self._analyzer
        if isinstance(piece, Tokens):
            self._rules.met_tokens = True
            return chunks.listed(piece.rows)
        if analyzer.strip_markup:
            piece = all_without_markup(piece, analyzer.unescapes_tags)
        if analyzer.split is not None:
            texts = piece if isinstance(piece, list) else piece.to_list()
            return chunks.listed(list(map(analyzer.words_in, texts)))
        return self._scanner.scan(Strings.of(piece) if isinstance(piece, list) else piece)

    def _read(self, ready_made: bool, new: Strings) -> Iterator[tuple[Offsets, EncodedTexts]]:
        """Yield the words, or the n-grams of characters, of chunks that were not met before."""
        analyzer, dropped = self._analyzer, self._rules.dropped(ready_made)
        if analyzer.analyzer == "char_wb":
            for which, words in chunks.between_spaces(new, analyzer.spelling):
                yield which, self._number_characters(*words)
        elif ready_made or analyzer.split is not None:
            indptr = np.arange(len(new) + 1)
            yield indptr[:-1], self._number_words(indptr, new.spans(), dropped)
        else:
            for which, words in chunks.as_words(new, analyzer.spelling):
                yield which, self._number_words(*words, dropped)

    def _number_words(self, indptr: Offsets, words: Spans, dropped: Vocabulary) -> EncodedTexts:
        lengths = words.lengths
        kept = (lengths > 0) & (lengths <= LONGEST_WORD)
        if lengths.max(initial=0) > LONGEST_WORD:
            self._rules.met_long_word = True
        if len(dropped):
            kept &= dropped.find(words) == ABSENT
        # A word that is no term itself may still be part of an n-gram, so it needs its own number.
        numbering = self._words.number if self._analyzer.joins_words else self._numbering
        indptr, words = chunks.keeping(indptr, words, kept)
        return EncodedTexts(indptr, numbering(words)).known()

    def _number_characters(self, indptr: Offsets, words: Spans) -> EncodedTexts:
        kept = words.lengths <= LONGEST_WORD
        for i in np.flatnonzero(~kept):  # here the limit is on characters
            kept[i] = len(str(words.text[slice(*words.bounds[i])].data, "utf-8")) <= LONGEST_WORD
        if not kept.all():
            self._rules.met_long_word = True
        indptr, words = chunks.keeping(indptr, words, kept)
        ngrams = self._ngrams.of_characters(words)
        return EncodedTexts(ngrams.indptr[indptr], ngrams.numbers)
