"""Documents as a matrix of the counts of their terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array, Codes, Offsets, Plain
from chisift.inputs.documents import as_documents, batches
from chisift.inputs.matrices import Compressed
from chisift.kernels.text import tally_rows
from chisift.runtime.resources import run, thread_count
from chisift.strings import Strings, Vocabulary
from chisift.text.encoder import Encoded, Encoder, stacked_offsets
from chisift.text.options import TermOptions


def count_matrix(
    parts: Sequence[Encoded], column_of: Codes, n_columns: int, binary: bool, threads: int
) -> Compressed:
    """Return the canonical CSR matrix in which term t is counted in ``column_of[t]``, if any."""

    def tally(rows: Encoded) -> tuple[Offsets, Codes, Codes]:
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


@dataclass(frozen=True)
class Terms:
    """Terms numbered as columns, and the rules that find them."""

    vocabulary: Vocabulary
    analysis: TermOptions

    @classmethod
    def of(cls, terms: Strings, options: TermOptions) -> "Terms":
        """Number distinct terms in their order."""
        return cls(Vocabulary.of(terms), options)

    @classmethod
    def of_plain(cls, plain: Plain) -> "Terms":
        """Undo `as_plain`."""
        return cls.of(
            Strings.of_plain(plain["vocabulary"]), TermOptions.of_plain(plain["analysis"])
        )

    def as_plain(self) -> Plain:
        """Return the terms and their options in built-in and NumPy types."""
        terms = self.vocabulary.strings()
        return {"vocabulary": terms.as_plain(), "analysis": self.analysis.as_plain()}

    def matrix(self, texts: Any, n_threads: int | None) -> Compressed:
        """Return how often each term occurs in each text."""
        encoder, parts = Encoder(self.analysis, self.vocabulary.find, n_threads), list[Encoded]()
        for pieces in batches(as_documents(texts)):
            parts += encoder.encode(pieces)
        columns = np.arange(len(self.vocabulary), dtype=np.uint32)
        threads = thread_count(n_threads, sum(len(part.numbers) for part in parts))
        return count_matrix(parts, columns, len(columns), self.analysis.binary, threads)
