"""Which classes each row is in, and how much it weighs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, offsets_of
from chisift.kernels.arithmetic import add_at
from chisift.kernels.codes import group_by_code


@dataclass(frozen=True)
class EncodedLabels:
    """Each row's class, as an index into ``classes``.

    With several labels a row, row i has ``codes[indptr[i] : indptr[i + 1]]``. The classes then do
    not add up to the whole, so all the rows are counted once more, as a last subset.
    """

    classes: Array
    codes: Codes
    indptr: Offsets | None = None
    weights: Floats | None = None

    @property
    def multilabel(self) -> bool:
        return self.indptr is not None

    @property
    def n_rows(self) -> int:
        return len(self.codes) if self.indptr is None else len(self.indptr) - 1

    @property
    def n_subsets(self) -> int:
        return len(self.classes) + self.multilabel

    @cached_property
    def memberships(self) -> tuple[Codes, Codes | None]:
        """Every pair of a subset and a row in it; the rows are ``None`` if they just count up."""
        if self.indptr is None:
            return self.codes, None
        every_row = np.arange(self.n_rows, dtype=np.uint32)
        subsets = np.concatenate([self.codes, np.full(self.n_rows, len(self.classes), np.uint32)])
        return subsets, np.concatenate([np.repeat(every_row, np.diff(self.indptr)), every_row])

    @cached_property
    def grouped(self) -> tuple[Offsets, Codes]:
        """``starts, rows`` such that subset g has ``rows[starts[g] : starts[g + 1]]``."""
        subsets, rows = self.memberships
        starts, order = group(subsets, self.n_subsets)
        return starts, order if rows is None else rows[order]

    @cached_property
    def sizes(self) -> Floats:
        """The weight of each subset."""
        (subsets, rows), sizes = self.memberships, np.zeros(self.n_subsets)
        if self.weights is None:
            add_at(sizes, None, subsets, None)
        else:
            weights = self.weights if rows is None else self.weights[rows]
            add_at(sizes, np.zeros_like(sizes), subsets, weights)
        return sizes

    def keeping(self, kept: Flags) -> "EncodedLabels":
        """Return the labels of some rows, with all the classes."""
        weights = None if self.weights is None else self.weights[kept]
        if self.indptr is None:
            return replace(self, codes=self.codes[kept], weights=weights)
        lengths = np.diff(self.indptr)
        codes = self.codes[np.repeat(kept, lengths)]
        return EncodedLabels(self.classes, codes, offsets_of(lengths[kept]), weights)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice) -> "EncodedLabels":
        """Return the labels of a run of rows, with all the classes."""
        weights = None if self.weights is None else self.weights[rows]
        if self.indptr is None:
            return replace(self, codes=self.codes[rows], weights=weights)
        indptr = self.indptr[rows.start : rows.stop + 1]
        codes = self.codes[indptr[0] : indptr[-1]]
        return EncodedLabels(self.classes, codes, indptr - indptr[0], weights)


class Factor(NamedTuple):
    """Row i has the level ``names[codes[i]]``. No name is empty."""

    codes: Array
    names: Sequence[str]


def group(codes: Codes, n_codes: int) -> tuple[Offsets, Codes]:
    """Return ``starts, order``: code c stands at ``order[starts[c] : starts[c + 1]]``."""
    starts, order = np.zeros(n_codes + 2, np.int64), np.empty(len(codes), np.uint32)
    group_by_code(codes, starts, order)
    return starts[:-1], order
