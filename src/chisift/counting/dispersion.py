"""How features vary from row to row, which the p-values of their sums need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Floats
from chisift.inputs.matrices import Compressed
from chisift.significance.moments import Moments, moments_of


@dataclass(frozen=True)
class Dispersion:
    """Each feature's moments and, for the token measures, how it goes with the rows' lengths."""

    moments: Moments
    #: The moments of the rows' totals, and each feature's Σ x · total.
    lengths: Moments | None = None
    products: Floats | None = None

    @classmethod
    def of(
        cls,
        values: Array | Compressed,
        weights: Floats | None,
        with_lengths: bool,
        n_threads: int | None,
    ) -> "Dispersion":
        """Read a matrix of counts."""
        moments = moments_of(values, weights, n_threads)
        if not with_lengths:
            return cls(moments)
        lengths = row_totals(values)
        weighted = lengths if weights is None else lengths * weights
        matrix = values.to_scipy() if isinstance(values, Compressed) else values
        return cls(moments, moments_of(lengths[:, None], weights), weighted @ matrix)

    def known(self) -> "Dispersion":
        """Return itself. As a table's ``dispersion``, this says that nothing is left to do."""
        return self


def row_totals(values: Array | Compressed) -> Floats:
    """Return the sum of each row of a matrix."""
    matrix = values.to_scipy() if isinstance(values, Compressed) else values
    return np.asarray(matrix @ np.ones(matrix.shape[1]), np.float64)


def added_dispersion(
    parts: Sequence[Dispersion], moves: Sequence[Array | None], n_features: int, weight: float
) -> Dispersion:
    """Add the dispersion of batches whose feature j has gone to ``move[j]``, or stayed.

    A feature that a batch lacks is 0 in all its rows.
    """
    moments, lengths = Moments.empty(n_features), Moments.empty(1)
    products, has_lengths = np.zeros(n_features), all(part.lengths for part in parts)
    for part, move in zip(parts, moves, strict=True):
        at = np.arange(len(part.moments.n)) if move is None else move.astype(np.intp)
        both = Moments(moments.fields.take(at, axis=1)) + part.moments
        for whole, found in zip(moments.fields, both.fields, strict=True):
            whole[at] = found
        if has_lengths and part.lengths is not None and part.products is not None:
            lengths += part.lengths
            products[at] += part.products
    moments = moments.with_zeros(weight)
    return Dispersion(moments, lengths, products) if has_lengths else Dispersion(moments)
