"""The covariates of ``given``, and the terms that they put in a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.inputs.classes import group

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Covariates(NamedTuple):
    """The covariates of ``given``, read and checked."""

    #: Each row's code, from 0, in the cross-classification of all the categorical covariates.
    strata: Array
    #: Finite numbers, of shape ``(n_measurements, n_rows)``.
    measurements: Floats


@dataclass(frozen=True)
class Design:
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


def design(given: Covariates | None, n_rows: int) -> Design:
    """Return the terms for some covariates, or for none."""
    if given is None:
        return Design(np.zeros(n_rows, np.int64), 1, np.empty((0, n_rows)))
    # Halving first keeps the differences of huge values finite.
    centred = given.measurements / 2 - np.median(given.measurements / 2, axis=1, keepdims=True)
    sizes = np.abs(centred).max(axis=1, keepdims=True)
    strata = given.strata.astype(np.int64)
    return Design(strata, int(strata.max()) + 1, centred / np.where(sizes > 0, sizes, 1))
