"""Merging the levels of a column that do not differ, as CHAID does."""

import numpy as np

from chisift.arrays import Array, Flags, Floats, Offsets

#: Levels stay apart once their p-value is below this.
_ALPHA = 0.05


def merge_levels(table: Array, *, ordered: bool = False, missing_last: bool = False) -> Offsets:
    """Join the two levels that differ least, again and again, until all differ at 0.05.

    Two levels are compared by Pearson's test of their two rows of the table, over the classes
    that either has, with no correction for continuity. A merged group is never split again.

    Parameters
    ----------
    table : array of shape (n_levels, n_classes)
        The rows of each level in each class.
    ordered : bool
        Whether a level may join only its neighbours.
    missing_last : bool
        Whether the last of the ordered levels is the missing value. It may join any group, once
        the others are merged, and makes no groups neighbours that were not.

    Returns
    -------
    array of shape (n_levels,)
        Each level's group. Groups are numbered from 0, in order of their first levels.

    References
    ----------
    Kass (1980). An exploratory technique for investigating large quantities of categorical data.
    Applied Statistics 29, 119-127.

    Examples
    --------
    >>> merge_levels([[90, 10], [50, 50], [88, 12]]).tolist()
    [0, 1, 0]
    >>> merge_levels([[90, 10], [50, 50], [88, 12]], ordered=True).tolist()
    [0, 1, 2]
    """
    counts = np.array(table, np.float64)
    if not ordered or len(counts) < 2:
        leaders = _merge_any(counts)
    elif missing_last:
        leaders = _merge_neighbours(counts[:-1])
        groups = np.unique(leaders)
        p = _pvalues(counts[groups], counts[-1])
        leaders = np.append(leaders, groups[p.argmax()] if p.max() >= _ALPHA else len(leaders))
    else:
        leaders = _merge_neighbours(counts)
    return np.unique(leaders, return_inverse=True)[1]


def _pvalues(first: Floats, second: Floats) -> Floats:
    """Test each row of ``first`` against its row of ``second``, or against its only one."""
    from scipy.special import chdtrc

    n_first, n_second = first.sum(axis=-1, keepdims=True), second.sum(axis=-1, keepdims=True)
    both = first + second
    variance = n_first * n_second * both
    terms = (first * n_second - second * n_first) ** 2 / np.where(variance > 0, variance, np.inf)
    p: Floats = chdtrc(np.maximum(np.count_nonzero(both, axis=-1) - 1, 1), terms.sum(axis=-1))
    return p


def _merge_neighbours(counts: Floats) -> Offsets:
    """Return the first level of each level's group, whose row of ``counts`` gets the total."""
    starts, p = np.arange(len(counts)), _pvalues(counts[:-1], counts[1:])
    while len(p) and p[at := int(p.argmax())] >= _ALPHA:
        counts[starts[at]] += counts[starts[at + 1]]
        starts, p = np.delete(starts, at + 1), np.delete(p, at)
        near = counts[starts[max(at - 1, 0) : at + 2]]
        p[max(at - 1, 0) : at + 1] = _pvalues(near[:-1], near[1:])
    return starts[np.searchsorted(starts, np.arange(len(counts)), side="right") - 1]


def _merge_any(counts: Floats) -> Offsets:
    """Return the first level of each level's group.

    Each group remembers the later group that is most like it. When that one changes, its p-value
    is still an upper bound, so the search is repeated only if the bound comes to be the largest
    (Müllner's generic clustering algorithm, 2011).
    """
    leaders = _merge_proportional(counts)
    is_leader: Flags = leaders == np.arange(len(counts))
    partners, best = np.zeros(len(counts), np.int64), np.where(is_leader, np.inf, -1.0)
    is_stale = is_leader.copy()
    while len(best) and best[level := int(best.argmax())] >= _ALPHA:
        if is_stale[level]:
            later = level + 1 + np.flatnonzero(is_leader[level + 1 :])
            p = _pvalues(counts[later], counts[level])
            best[level], is_stale[level] = p.max(initial=-1.0), False
            partners[level] = later[p.argmax()] if len(later) else level
            continue
        partner = partners[level]
        counts[level] += counts[partner]
        leaders[leaders == partner] = level
        is_leader[partner], best[partner], best[level] = False, -1.0, np.inf
        is_stale |= (partners == partner) | (partners == level)
        earlier = np.flatnonzero(is_leader[:level])
        p = _pvalues(counts[earlier], counts[level])
        is_closer = p >= best[earlier]
        best[earlier[is_closer]], is_stale[earlier[is_closer]] = p[is_closer], True
    return leaders


def _merge_proportional(counts: Floats) -> Offsets:
    """Join at once the levels that have the same class rates, as most rare ones do: p is 1."""
    sizes = counts.sum(axis=1, keepdims=True)
    rates = counts / np.where(sizes > 0, sizes, 1)
    _, firsts, groups = np.unique(rates, axis=0, return_index=True, return_inverse=True)
    leaders = firsts[groups.ravel()]
    followers = np.flatnonzero(leaders != np.arange(len(counts)))
    np.add.at(counts, leaders[followers], counts[followers])
    return leaders
