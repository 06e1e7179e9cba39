"""What is known of each row beside its features: classes, weight, stratum, group and covariates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2s
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, offsets_of
from chisift.kernels.arithmetic import add_at
from chisift.kernels.codes import group_by_code

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The type of the digest of a name.
DIGEST = np.dtype("S12")


class Factor(NamedTuple):
    """Row i has the level ``names[codes[i]]``. The names are digests, in order.

    A stratum or a group goes by a digest, so that counts match it without holding its name.
    """

    codes: Array
    names: Array

    @classmethod
    def of(cls, codes: Array, names: Iterable[str]) -> "Factor":
        """Return the factor whose row i has the level ``names[codes[i]]``."""
        digests = (
            blake2s(n.encode(errors="surrogatepass"), digest_size=12).digest() for n in names
        )
        distinct, places = np.unique(np.array(list(digests), DIGEST), return_inverse=True)
        return cls(places[codes], distinct)

    @classmethod
    def stacked(cls, parts: Sequence["Factor"]) -> "Factor":
        """Put the rows of several factors one after another."""
        names = np.unique(np.concatenate([part.names for part in parts]))
        codes = [names.searchsorted(part.names)[part.codes] for part in parts]
        return cls(np.concatenate(codes), names)

    def at(self, rows: slice | Array) -> "Factor":
        """Return some rows, with all the levels."""
        return self._replace(codes=self.codes[rows])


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
    strata: Factor | None = None
    groups: Factor | None = None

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
        subsets, rows = self.memberships
        if self.weights is None:
            add_at(n_rows := np.zeros(self.n_subsets, np.int64), None, subsets, None)
            return n_rows / 1
        sizes = np.zeros(self.n_subsets)
        weights = self.weights if rows is None else self.weights[rows]
        add_at(sizes, np.zeros_like(sizes), subsets, weights)
        return sizes

    def keeping(self, kept: Flags) -> "EncodedLabels":
        """Return the labels of some rows, with all the classes."""
        if self.indptr is None:
            return replace(self._at(kept), codes=self.codes[kept])
        lengths = np.diff(self.indptr)
        codes = self.codes[np.repeat(kept, lengths)]
        return replace(self._at(kept), codes=codes, indptr=offsets_of(lengths[kept]))

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice) -> "EncodedLabels":
        """Return the labels of a run of rows, with all the classes."""
        if rows == slice(0, self.n_rows):  # so that what is cached is not worked out again
            return self
        if self.indptr is None:
            return replace(self._at(rows), codes=self.codes[rows])
        indptr = self.indptr[rows.start : rows.stop + 1]
        codes = self.codes[indptr[0] : indptr[-1]]
        return replace(self._at(rows), codes=codes, indptr=indptr - indptr[0])

    def _at(self, rows: slice | Flags) -> "EncodedLabels":
        """Return these classes with the weights, strata and groups of some rows."""
        weights = None if self.weights is None else self.weights[rows]
        strata, groups = (each and each.at(rows) for each in (self.strata, self.groups))
        return EncodedLabels(self.classes, self.codes, self.indptr, weights, strata, groups)


def as_one_class(n_rows: int, weights: Floats | None = None) -> EncodedLabels:
    """Return the labels of rows that have none, and so are all in one class."""
    return EncodedLabels(np.array([None]), np.zeros(n_rows, np.uint32), weights=weights)


def group(codes: Codes, n_codes: int) -> tuple[Offsets, Codes]:
    """Return ``starts, order``: code c stands at ``order[starts[c] : starts[c + 1]]``."""
    starts, order = np.zeros(n_codes + 2, np.int64), np.empty(len(codes), np.uint32)
    group_by_code(codes, starts, order)
    return starts[:-1], order


# The covariates of ``given``, and the terms that they put in a model.


class Covariates(NamedTuple):
    """The covariates of ``given``, read and checked."""

    #: Each row's code, from 0, in the cross-classification of the covariates that are strata.
    strata: Array
    #: The other terms: finite numbers, of shape ``(n_measurements, n_rows)``.
    measurements: Floats
    #: How the covariates were taken, if they were too fine to cross and so stand side by side.
    note: str | None = None


@dataclass(frozen=True)
class DesignMatrix:
    """The terms of a logistic model: a constant for each stratum, and the measurements."""

    strata: Offsets
    n_strata: int
    #: A row for each measurement, scaled to lie between -1 and 1.
    measurements: Floats

    @property
    def is_constant(self) -> bool:
        """Whether the model has no term but one constant."""
        return self.n_strata == 1 and not len(self.measurements)

    @cached_property
    def members(self) -> tuple[Offsets, Codes]:
        """``starts, rows`` such that stratum s has ``rows[starts[s] : starts[s + 1]]``."""
        return group(self.strata.astype(np.uint32), self.n_strata)

    def totals(self, values: Floats) -> Floats:
        """Return the sum of the rows' values in each stratum."""
        if self.n_strata == 1:
            return np.array([values.sum()])
        return np.asarray(np.bincount(self.strata, values), np.float64)

    def ratios(self, values: Floats, weights: Floats) -> Floats:
        """Return, for each row, its stratum's total value over its total weight, or 0."""
        totals = self.totals(weights)
        return (self.totals(values) / np.where(totals > 0, totals, np.inf)).take(self.strata)

    def summing(self, weights: Floats) -> "csr_array[np.float64]":
        """Return the matrix whose product with X holds the weighted sums of X in each stratum."""
        from scipy.sparse import csr_array

        starts, rows = self.members
        return csr_array((weights[rows], rows, starts), (self.n_strata, len(rows)))


def design(given: Covariates | None, n_rows: int) -> DesignMatrix:
    """Return the terms for some covariates, or for none."""
    if given is None:
        return DesignMatrix(np.zeros(n_rows, np.int64), 1, np.empty((0, n_rows)))
    # Halving first keeps the differences of huge values finite.
    centred = given.measurements / 2 - np.median(given.measurements / 2, axis=1, keepdims=True)
    sizes = np.abs(centred).max(axis=1, keepdims=True)
    strata = given.strata.astype(np.int64)
    return DesignMatrix(strata, int(strata.max()) + 1, centred / np.where(sizes > 0, sizes, 1))
