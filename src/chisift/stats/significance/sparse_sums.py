"""Adding up the rows of sparse tables, as every test by unit does."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from chisift.arrays import Array, Floats, own
from chisift.counting.cells import Sums
from chisift.kernels.permutation import add_weighted_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64]"


def column_sums(table: Sparse, weights: Array) -> Floats:
    """Return the weighted sum of a table's rows."""
    sums, factors = np.zeros(table.shape[1]), np.asarray(weights, np.float64)
    add_weighted_rows(*Sums.of(table).owned(), own(factors), sums)
    return sums


def adding(targets: Array, factors: Array, n_targets: int) -> Sparse:
    """Return the matrix that adds each row of a table, times its factor, to its target."""
    from scipy.sparse import csr_array

    at = np.flatnonzero(factors)
    places = targets[at].astype(np.int32), at.astype(np.int32)  # or products get wide indices
    return csr_array((factors[at].astype(np.float64), places), shape=(n_targets, len(targets)))


def squared_residuals(terms: Sparse, loadings: Sparse, fitted: Sparse) -> Floats:
    """Return each column's sum of squares in ``terms - loadings @ fitted``, which is not sparse."""
    across = fitted * (loadings.T @ loadings @ fitted - 2 * loadings.T @ terms)
    return np.asarray((terms * terms).sum(axis=0) + across.sum(axis=0))
