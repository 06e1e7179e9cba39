"""Documents as a matrix of the counts of their terms."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from chisift.arrays import Array, Codes, Offsets, Plain
from chisift.data.documents import as_documents, batches
from chisift.data.matrices import Compressed
from chisift.data.strings import Strings, Vocabulary
from chisift.kernels.runtime.resources import run, thread_count
from chisift.kernels.text import tally_rows
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import EncodedTexts, stacked_offsets
from chisift.text.encoder import Encoder
from chisift.text.families import FamilyMatcher
from chisift.text.languages import check_unrecorded_stemmer
from chisift.text.reading import TermReader

Sparse = TypeVar("Sparse")

#: Setting up the kernels costs more than reading this many characters in Python, which is done
#: if the terms are few enough for a dictionary.
_SHORT, _FEW = 5000, 200_000


def count_matrix(
    parts: Sequence[EncodedTexts], column_of: Codes, n_columns: int, binary: bool, threads: int
) -> Compressed:
    """Return the canonical CSR matrix in which term t is counted in ``column_of[t]``, if any."""

    def tally(rows: EncodedTexts) -> tuple[Offsets, Codes, Codes]:
        counts = np.zeros(n_columns, np.uint32)
        marks, summary = (np.zeros((n_columns >> bits) + 1, np.uint64) for bits in (6, 12))
        indptr, (indices, data) = (
            np.zeros_like(rows.indptr),
            np.empty((2, len(rows.numbers) + 1), np.uint32),
        )
        scratch = (counts, marks, summary)
        tally_rows(rows.indptr, rows.numbers, column_of, *scratch, indptr[1:], indices, data)
        return indptr, indices[: indptr[-1]].copy(), data[: indptr[-1]].copy()

    tallied, none = run(tally, parts, threads), np.empty(0, np.uint32)
    indptr = stacked_offsets([part[0] for part in tallied])
    indices = np.concatenate([none, *(part[1] for part in tallied)])
    data: Array = np.concatenate([none, *(part[2] for part in tallied)], dtype=np.int64)
    if binary:
        data[:] = 1
    return Compressed(indptr, indices, data, (len(indptr) - 1, n_columns))


def as_csr(matrix: Compressed, kind: Callable[..., Sparse]) -> Sparse:
    """Do ``kind(matrix.to_scipy())`` with one of SciPy's slow constructors, not two."""
    indptr = matrix.indptr.astype(np.int32) if len(matrix.indices) < 2**31 else matrix.indptr
    return kind((matrix.data, matrix.indices.view(np.int32), indptr), matrix.shape)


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
            return self._matrix_of_short(texts)
        families = self._families
        numbering = families.longest_match if families else self.vocabulary.find
        encoder, parts = Encoder(self._checked_analyzer, numbering, n_threads), list[EncodedTexts]()
        for pieces in batches(as_documents(texts), self.analyzer.n_grams_a_word):
            rows = encoder.encode(pieces)
            parts += map(families.expanded, rows) if families else rows
        columns = np.arange(len(self.vocabulary), dtype=np.uint32)
        threads = thread_count(n_threads, sum(len(part.numbers) for part in parts))
        return count_matrix(parts, columns, len(columns), self.analyzer.binary, threads)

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

    def _matrix_of_short(self, texts: Sequence[str]) -> Compressed:
        (reader, column_of), indptr, indices, data = self._lookup, [0], list[int](), list[int]()
        for text in texts:
            # A lone surrogate must become ? here too, as it does on its way to the kernels.
            text = text if text.isascii() else text.encode("utf-8", "replace").decode()
            terms = reader.terms(text)
            if families := self._families:
                counts = Counter(column for term in terms for column in families.columns(term))
            else:
                counts = Counter(map(column_of.__getitem__, filter(column_of.__contains__, terms)))
            columns = sorted(counts)
            indices += columns
            data += [1] * len(columns) if self.analyzer.binary else map(counts.__getitem__, columns)
            indptr.append(len(indices))
        arrays = np.array(indptr, np.int64), np.array(indices, np.uint32), np.array(data, np.int64)
        return Compressed(*arrays, (len(texts), len(column_of)))

    def _are_short(self, texts: Sequence[object]) -> bool:
        most = _SHORT // 4 if self.analyzer.analyzer == "char_wb" else _SHORT
        if len(texts) > most // 100 or len(self.vocabulary) > _FEW:
            return False
        return sum(len(text) if type(text) is str else most for text in texts) < most
