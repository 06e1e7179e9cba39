"""Ordering by score, with ties going to the earlier column."""

import numpy as np

from chisift.arrays import Array, Floats


def best_first(values: Floats, n: int | None = None, columns: Array | None = None) -> Array:
    """Return the positions of the ``n`` largest values, or of all, best first.

    ``columns`` settles ties where the positions are not themselves the columns.
    """
    candidates = np.arange(len(values))
    if n is not None and 0 < n < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -n)[-n])
    if columns is not None:
        candidates = candidates[np.argsort(columns[candidates])]
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]
