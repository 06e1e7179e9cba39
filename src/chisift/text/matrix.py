"""Documents as a matrix of the counts of their terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from chisift.arrays import Codes, Plain, offsets_of, read_only
from chisift.data.documents import Piece, as_documents, batches
from chisift.data.matrices import Compressed
from chisift.data.outputs import matrix_of_counts
from chisift.data.strings import Strings, Vocabulary
from chisift.kernels.runtime.resources import run, shares
from chisift.kernels.text import expand, tally_rows
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import EncodedTexts, stacked_offsets
from chisift.text.encoder import Encoder, Rules
from chisift.text.families import FamilyMatcher
from chisift.text.languages import check_unrecorded_stemmer
from chisift.text.reading import TermReader

#: Setting up the kernels costs more than reading this many characters in Python, which is done
#: if the terms are few enough for a dictionary.
_SHORT, _FEW = 5000, 200_000


def count_matrix(
    parts: Sequence[tuple[EncodedTexts, Codes]], n_columns: int, binary: bool, threads: int
) -> Compressed:
    """Return the canonical CSR matrix of runs of rows, each with its terms' columns or `ABSENT`."""
    return _joined(
        run(lambda part: _tallied(*part, n_columns), parts, threads), n_columns, binary, threads
    )


def unsorted_matrix(
    parts: Sequence[tuple[EncodedTexts, Codes]], n_columns: int, threads: int
) -> Compressed:
    """Return a matrix with an entry for each word, which is quicker. Every term needs a column."""
    indptr = stacked_offsets([rows.indptr for rows, _ in parts])
    firsts = offsets_of(np.array([len(rows.numbers) for rows, _ in parts], np.int64))
    indices = np.empty(indptr[-1] + 1, np.uint32)

    def put(p: int) -> None:
        (rows, columns), out = parts[p], indices[firsts[p] :]
        expand(rows.indptr, rows.numbers, columns, columns[:0], rows.indptr[1:].copy(), out)

    run(put, range(len(parts)), threads)
    return Compressed(indptr, read_only(indices[:-1]), None, (len(indptr) - 1, n_columns))


def _tallied(rows: EncodedTexts, column_of: Codes, n_columns: int) -> Compressed:
    counts, indptr = np.zeros(n_columns, np.uint32), np.zeros_like(rows.indptr)
    marks, summary = (np.zeros((n_columns >> bits) + 1, np.uint64) for bits in (6, 12))
    indices, data = (np.empty(len(rows.numbers) + 1, np.uint32) for _ in range(2))
    tally_rows(
        rows.indptr, rows.numbers, column_of, counts, marks, summary, indptr[1:], indices, data
    )
    for array in (indices, data):
        array.resize(indptr[-1], refcheck=False)
    return Compressed(indptr, indices, data, (len(indptr) - 1, n_columns))


def _joined(parts: Sequence[Compressed], n_columns: int, binary: bool, threads: int) -> Compressed:
    """Put the rows of some matrices one after another."""
    indptr = stacked_offsets([part.indptr for part in parts])
    firsts = offsets_of(np.array([len(part.indices) for part in parts], np.int64))
    indices, data = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.int64)

    def put(p: int) -> None:
        own = slice(firsts[p], firsts[p + 1])
        indices[own], data[own] = parts[p].indices, 1 if binary else parts[p].data

    run(put, range(len(parts)), threads)
    return Compressed(indptr, indices, data, (len(indptr) - 1, n_columns))


def _looked_up(terms: Iterable[str], column_of: Mapping[str, int]) -> Iterable[int]:
    return [column_of[term] for term in terms if term in column_of]


@dataclass(frozen=True)
class Terms:
    """Terms numbered as columns, and the rules that find them."""

    vocabulary: Vocabulary
    analyzer: Analyzer

    @classmethod
    def of(cls, terms: Strings, analyzer: Analyzer, families: Iterable[str] = ()) -> "Terms":
        """Number distinct terms in their order.

        Terms that are among ``families`` are families of words. The analyzer of the result records
        them, so that it and the names are all that needs to be stored.
        """
        if offered := set(families):
            prefixes = tuple(name[:-1] for name in terms.to_list() if name in offered)
            analyzer = replace(analyzer, prefixes=prefixes)
        return cls(Vocabulary.of(terms), analyzer)

    @classmethod
    def of_plain(cls, plain: Plain) -> "Terms":
        """Undo `as_plain`."""
        return cls.of(Strings.of_plain(plain["vocabulary"]), Analyzer.of_plain(plain["analysis"]))

    def as_plain(self) -> Plain:
        """Return the terms and their options in built-in and NumPy types."""
        terms = self.vocabulary.strings()
        return {"vocabulary": terms.as_plain(), "analysis": self.analyzer.as_plain()}

    def __reduce__(self) -> tuple[object, ...]:
        return Terms, (self.vocabulary, self.analyzer)

    @property
    def names(self) -> list[str]:
        return self.vocabulary.strings().to_list()

    def matrix(self, texts: object, n_threads: int | None) -> Compressed:
        """Return how often each term occurs in each text."""
        if isinstance(texts, list | tuple) and self._are_short(texts):
            return matrix_of_counts(map(self.counts_in, texts), len(self._lookup[1]))
        families = self._families
        numbering = families.longest_match if families else self.vocabulary.find
        rules, encoders, parts = Rules(self._checked_analyzer), list[Encoder](), list[Compressed]()
        columns = np.arange(len(self.vocabulary), dtype=np.uint32)

        def tally(task: tuple[Encoder, list[Piece]]) -> list[Compressed]:
            found = task[0].encode(task[1])
            found = map(families.expanded, found) if families else found
            return [_tallied(rows, columns, len(columns)) for rows in found]

        for pieces in batches(as_documents(texts), self.analyzer.n_grams_a_word):
            runs = [
                pieces[part] for part in shares(len(pieces), rules.threads_for(pieces, n_threads))
            ]
            encoders += (Encoder(rules, numbering) for _ in runs[len(encoders) :])
            parts += chain(*run(tally, list(zip(encoders, runs, strict=False)), len(runs)))
        rules.warn_of_long_words()
        return _joined(parts, len(columns), self.analyzer.binary, len(encoders))

    @cached_property
    def _checked_analyzer(self) -> Analyzer:
        if self.analyzer.stem == "english" and self.analyzer.stemmer is None:
            check_unrecorded_stemmer(self.vocabulary.strings().to_list())
        return self.analyzer

    @cached_property
    def _families(self) -> FamilyMatcher | None:
        prefixes = self.analyzer.prefixes
        return FamilyMatcher(self.vocabulary, prefixes) if prefixes else None

    @cached_property
    def _lookup(self) -> tuple[TermReader, dict[str, int]]:
        terms = self.vocabulary.strings().to_list()
        return TermReader(self._checked_analyzer), {term: j for j, term in enumerate(terms)}

    def counts_in(self, text: str) -> Mapping[int, int]:
        """Return how often each term that is in one text occurs there, in order of column."""
        if (of_runs := self._columns_of_runs) is not None and text.isascii():
            columns = _looked_up(self.analyzer.spelling.ascii_runs(text), of_runs)
        else:
            columns = self._columns_in(text)
        counts: dict[int, int] = {}
        for column in sorted(columns):
            counts[column] = counts[column] + 1 if column in counts else 1
        return dict.fromkeys(counts, 1) if self.analyzer.binary else counts

    def _columns_in(self, text: str) -> Iterable[int]:
        reader, column_of = self._lookup
        # A lone surrogate must become ? here too, as it does on its way to the kernels.
        terms = reader.terms(text if text.isascii() else text.encode("utf-8", "replace").decode())
        if families := self._families:
            return chain.from_iterable(map(families.columns, terms))
        return _looked_up(terms, column_of)

    @cached_property
    def _columns_of_runs(self) -> dict[str, int] | None:
        """If terms are plain words: the column of each run of ASCII letters that is a term.

        Looking a run up then does the work of the rules that drop short, long and stop words.
        """
        analyzer, (reader, column_of) = self.analyzer, self._lookup
        is_plain = analyzer.analyzer == "word" and tuple(analyzer.ngram_range) == (1, 1)
        changes = analyzer.stem, analyzer.split, analyzer.strip_markup, analyzer.prefixes
        if not is_plain or any(changes) or analyzer.spelling.dotless:
            return None
        return {t: j for t, j in column_of.items() if t.isascii() and reader.terms(t) == [t]}

    def _are_short(self, texts: Sequence[object]) -> bool:
        if len(texts) > _SHORT // 100 or len(self.vocabulary) > _FEW:
            return False
        most = _SHORT // 4 if self.analyzer.analyzer == "char_wb" else _SHORT
        for text in texts:
            if type(text) is not str:
                return False
            is_quick = text.isascii() and self._columns_of_runs is not None
            most -= len(text) // 4 if is_quick else len(text)
        return most > 0
