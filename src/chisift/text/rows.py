"""Documents as the numbers of their terms, and the matrix that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Codes, Flags, Offsets, offsets_of, read_only
from chisift.inputs.matrices import Compressed
from chisift.kernels.text import tally_rows
from chisift.runtime.resources import run


@dataclass(frozen=True)
class Encoded:
    """Row r holds ``numbers[indptr[r] : indptr[r + 1]]``, repeats included."""

    indptr: Offsets
    numbers: Codes

    @classmethod
    def stack(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Put several runs of rows one after another."""
        indptr = _stacked_offsets([part.indptr for part in parts])
        return cls(indptr, np.concatenate([part.numbers for part in parts]))

    def keeping(self, kept: Flags) -> "Encoded":
        """Return the rows with only some of their entries."""
        return self if kept.all() else Encoded(offsets_of(kept)[self.indptr], self.numbers[kept])

    def as_matrix(self, n_columns: int) -> Compressed:
        """View the rows as a matrix with a 1 for each entry."""
        shape = (len(self.indptr) - 1, n_columns)
        return Compressed(self.indptr, read_only(self.numbers), None, shape)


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
    indptr = _stacked_offsets([part[0] for part in tallied])
    indices = np.concatenate([none, *(part[1] for part in tallied)])
    data: Array = np.concatenate([none, *(part[2] for part in tallied)], dtype=np.int64)
    if binary:
        data[:] = 1
    return Compressed(indptr, indices, data, (len(indptr) - 1, n_columns))


def _stacked_offsets(parts: Sequence[Offsets]) -> Offsets:
    return offsets_of(np.concatenate([np.empty(0, np.int64), *map(np.diff, parts)]))
