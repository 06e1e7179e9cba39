"""From terms as they are written to their stems. The stemmer sees each distinct word once."""

import threading
from collections.abc import Callable

import numpy as np

from chisift.arrays import Codes, Floats, read_only
from chisift.counting.forms import Forms
from chisift.kernels.hashing import ABSENT
from chisift.kernels.strings import WORD
from chisift.kernels.text import tally_forms
from chisift.strings import Spans, Strings, Vocabulary
from chisift.text.encoded import Encoded, Numbering, extended
from chisift.text.languages import stemmed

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

    def applied(self, rows: Encoded, weights: Floats | None = None) -> Encoded:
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
        numbers = inner.applied(Encoded(indptr, inner.forms.number(words))).numbers
        text = stems.strings().take(numbers, b" ")
        edges = text.offsets[indptr]
        return Spans(text.data, np.column_stack([edges[:-1], edges[1:] - 1]))
