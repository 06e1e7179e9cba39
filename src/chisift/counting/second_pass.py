"""The features' moments over all the rows, which take a second pass and so are put off.

They would double the time of a call whose p-values nobody may read.
"""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from chisift.arrays import Array, Floats
from chisift.errors import ChangedError
from chisift.inputs.matrices import Compressed
from chisift.significance.moments import Moments, moments_of


class SecondPass:
    """Holds the rows until their moments are first asked for, by whichever thread."""

    def __init__(self, work: Callable[[], Moments] | Moments, has_lengths: bool = False) -> None:
        self._state, self._lock = work, threading.Lock()
        #: Whether the moments will serve the token measures.
        self.has_lengths = work.lengths is not None if isinstance(work, Moments) else has_lengths

    def __reduce__(self) -> tuple[object, ...]:
        return SecondPass, (self.moments(),)

    def moments(self) -> Moments:
        """Return the moments, or raise `ChangedError` if the rows are no longer as they were."""
        with self._lock:
            if not isinstance(self._state, Moments):
                self._state = self._state()
            return self._state


def require_unchanged(found: Floats, counted: Floats) -> None:
    """Raise unless sums from a second reading of ``X`` are those that were counted."""
    if found.shape != counted.shape or not np.allclose(found, counted, rtol=1e-6, atol=0):
        raise ChangedError


def moments_of_counts(
    values: Array | Compressed, weights: Floats | None, with_lengths: bool, n_threads: int | None
) -> Moments:
    """Read a matrix of counts."""
    moments = moments_of(values, weights, n_threads)
    if not with_lengths:
        return moments
    lengths = row_totals(values)
    weighted = lengths if weights is None else lengths * weights
    matrix = values.to_scipy() if isinstance(values, Compressed) else values
    return Moments(moments.fields, moments_of(lengths[:, None], weights), weighted @ matrix)


def row_totals(values: Array | Compressed) -> Floats:
    """Return the sum of each row of a matrix."""
    matrix = values.to_scipy() if isinstance(values, Compressed) else values
    return np.asarray(matrix @ np.ones(matrix.shape[1]), np.float64)


def added_moments(
    parts: Sequence[Moments], moves: Sequence[Array | None], n_features: int, weight: float
) -> Moments:
    """Add the moments of batches whose feature j has gone to ``move[j]``, or stayed.

    A feature that a batch lacks is 0 in all its rows.
    """
    moments, lengths = Moments.empty(n_features), Moments.empty(1)
    products, has_lengths = np.zeros(n_features), all(part.lengths for part in parts)
    for part, move in zip(parts, moves, strict=True):
        at = np.arange(len(part.n)) if move is None else move.astype(np.intp)
        both = Moments(moments.fields.take(at, axis=1)) + part
        for whole, found in zip(moments.fields, both.fields, strict=True):
            whole[at] = found
        if has_lengths and part.lengths is not None and part.products is not None:
            lengths += part.lengths
            products[at] += part.products
    moments = moments.with_zeros(weight)
    return Moments(moments.fields, lengths, products) if has_lengths else moments
