"""Pooling a column's rare levels, so that the table of a pair has few small counts.

Only the sizes of the levels and of the classes are used. Neither says how a column is linked to
the class, so pooling cannot chase noise.
"""

import math

import numpy as np

from chisift.arrays import Offsets
from chisift.kernels.pairs import MOST_LEVELS

#: Cochran's least expected count, here of a typical class in a level or in an average cell.
_LEAST_EXPECTED = 5
#: A column keeps two levels, however rare, if each has this many rows. Words need that.
_LEAST_ROWS = 5


def level_limits(class_sizes: Offsets) -> tuple[float, int]:
    """Return the fewest rows that a level should have, and the most levels that a column may.

    They go by the lower median of the class sizes: the smaller of two classes, but not a stray
    label among many.
    """
    typical = int(np.sort(class_sizes)[(len(class_sizes) - 1) // 2])
    most = min(max(math.isqrt(typical // _LEAST_EXPECTED), 2), MOST_LEVELS)
    return _LEAST_EXPECTED * int(class_sizes.sum()) / typical, most


def pool_levels(
    sizes: Offsets, least: float, most: int, *, ordered: bool, missing_last: bool
) -> Offsets:
    """Return each level's pooled level, numbered from 0; or -1 for a level that has no rows.

    Parameters
    ----------
    sizes
        The rows in each level.
    least, most
        The limits from `level_limits`.
    ordered
        Whether only neighbours may be pooled.
    missing_last
        Whether the last of the ordered levels is the missing value, which has no neighbours.
    """
    pooled, seen = np.full(len(sizes), -1), sizes > 0
    has_missing, sizes = missing_last and seen[-1], sizes[seen]
    if len(sizes) == 1 or (len(sizes) <= most and sizes.min() >= least):
        pooled[seen] = np.arange(len(sizes))
        return pooled
    if not ordered:
        groups = _pool_rarest(sizes, least, most)
    elif has_missing:
        groups = _pool_beside_missing(sizes, least, most)
    else:
        groups = _pool_neighbours(sizes, least, most)
    pooled[seen] = groups if np.bincount(groups, sizes).min() >= _LEAST_ROWS else 0
    return pooled


def _pool_rarest(sizes: Offsets, least: float, most: int) -> Offsets:
    """Keep the commonest levels in their order, and make one last level of the rest."""
    order = np.argsort(-sizes, kind="stable")
    n_kept = min(max(int((sizes >= least).sum()), 1), most - 1)
    if n_kept > 1 and sizes[order[n_kept:]].sum() < least:
        n_kept -= 1
    groups = np.full(len(sizes), n_kept)
    groups[np.sort(order[:n_kept])] = np.arange(n_kept)
    return groups


def _pool_neighbours(sizes: Offsets, least: float, most: int) -> Offsets:
    """Join the smallest level to its smaller neighbour, again and again."""
    sizes, starts = sizes.copy(), np.arange(len(sizes))
    levels = starts
    while len(sizes) > most or (len(sizes) > 2 and sizes.min() < least):
        left = int(sizes.argmin())
        if left == len(sizes) - 1 or (left > 0 and sizes[left - 1] <= sizes[left + 1]):
            left -= 1
        sizes[left] += sizes[left + 1]
        sizes, starts = np.delete(sizes, left + 1), np.delete(starts, left + 1)
    return np.searchsorted(starts, levels, side="right") - 1


def _pool_beside_missing(sizes: Offsets, least: float, most: int) -> Offsets:
    """Keep the missing value apart or, if it is rare, put it where it changes least."""
    known, stays_apart = sizes[:-1], sizes[-1] >= least
    groups = _pool_neighbours(known, least, max(most - stays_apart, 2))
    totals = np.bincount(groups, known)
    if totals.min() < _LEAST_ROWS or len(totals) == 1:
        return np.append(np.zeros_like(groups), 1)
    return np.append(groups, len(totals) if stays_apart else totals.argmax())
