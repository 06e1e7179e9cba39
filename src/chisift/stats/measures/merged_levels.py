"""CHAID's merging of a column's levels: the rule, and the table that it leaves."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Flags, Floats, Offsets
from chisift.counting.cells import Plane
from chisift.counting.levels import Levels
from chisift.counting.table import CountTable
from chisift.errors import UsageError
from chisift.kernels.scoring import compare_levels
from chisift.stats.significance import tails as chi_squared

# Merging the levels of a column that do not differ, as CHAID does.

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
    counts = np.array(table, np.float64, order="C")
    if not ordered or len(counts) < 2:
        leaders = _merge_any(counts)
    elif missing_last:
        leaders = _merge_neighbours(counts[:-1])
        nearest, p = _nearest(counts, len(leaders), np.unique(leaders))
        leaders = np.append(leaders, nearest if p >= _ALPHA else len(leaders))
    else:
        leaders = _merge_neighbours(counts)
    return np.unique(leaders, return_inverse=True)[1]


def _compared(counts: Floats, first: Offsets, second: Offsets) -> tuple[Floats, Offsets]:
    statistic, df = np.empty(len(first)), np.empty(len(first), np.int64)
    compare_levels(counts, first, second, statistic, df)
    return statistic, df


def _merge_neighbours(counts: Floats) -> Offsets:
    """Return the first level of each level's group, whose row of ``counts`` gets the total."""

    def pvalues(levels: Offsets) -> Floats:
        return chi_squared.pvalues(*_compared(counts, levels[:-1], levels[1:]), n_threads=1)

    starts = np.arange(len(counts))
    p = pvalues(starts)
    while len(p) and p[at := int(p.argmax())] >= _ALPHA:
        counts[starts[at]] += counts[starts[at + 1]]
        starts, p = np.delete(starts, at + 1), np.delete(p, at)
        p[max(at - 1, 0) : at + 1] = pvalues(starts[max(at - 1, 0) : at + 2])
    return starts[np.searchsorted(starts, np.arange(len(counts)), side="right") - 1]


def _merge_any(counts: Floats) -> Offsets:
    """Return the first level of each level's group, whose row of ``counts`` gets the total.

    Each group remembers the one that is most like it. If that one changes, the old p-value still
    bounds those of the unchanged groups, so the search waits until that bound is the largest.
    """
    leaders = _merge_proportional(counts)
    is_leader: Flags = leaders == np.arange(len(counts))
    partners, best = leaders.copy(), np.where(is_leader, np.inf, -1.0)
    is_stale = is_leader.copy()
    while is_leader.sum() > 1 and best[level := int(best.argmax())] >= _ALPHA:
        if is_stale[level]:
            others = np.flatnonzero(is_leader)
            partners[level], best[level] = _nearest(counts, level, others[others != level])
            is_stale[level] = False
            continue
        kept, gone = sorted((level, int(partners[level])))
        counts[kept] += counts[gone]
        leaders[leaders == gone] = kept
        is_stale |= (partners == kept) | (partners == gone)
        is_stale[kept], best[kept] = True, np.inf
        is_leader[gone], best[gone] = False, -1.0
    return leaders


def _nearest(counts: Floats, level: int, others: Offsets) -> tuple[int, float]:
    """Return which of the others differs least from a level, and the p-value."""
    statistic, df = _compared(counts, np.full(len(others), level), others)
    least = np.full(counts.shape[1] + 1, np.inf)  # only one p-value for each df can be the largest
    np.minimum.at(least, df, statistic)
    best = np.flatnonzero(statistic == least[df])
    p = chi_squared.pvalues(statistic[best], df[best], n_threads=1)
    return int(others[best[p.argmax()]]), float(p.max())


def _merge_proportional(counts: Floats) -> Offsets:
    """Join at once the levels that have the same class rates, as most rare ones do: p is 1."""
    sizes = counts.sum(axis=1, keepdims=True)
    rates = counts / np.where(sizes > 0, sizes, 1)
    _, firsts, groups = np.unique(rates, axis=0, return_index=True, return_inverse=True)
    leaders = firsts[groups.ravel()]
    followers = np.flatnonzero(leaders != np.arange(len(counts)))
    np.add.at(counts, leaders[followers], counts[followers])
    return leaders


# Joining the levels of a column that do not differ, as CHAID does.


def with_merged_levels(table: CountTable, features: Array, missing: str) -> CountTable:
    """Return the table with some features' levels merged. Bins join only their neighbours."""
    if table.multilabel:
        raise UsageError("{merge:True} needs one class for each row. Leave it out.")
    table = table.in_full()
    levels = table.levels
    assert levels is not None
    counts = table.by_class().cells.plane(Plane.PRESENCE).to_scipy(table.n_columns).tocsc()
    # The test is of rows, whatever the scale of sampling weights.
    scale = 1 / table.row_weight
    leaders, titles = np.arange(table.n_columns), dict[int, str]()
    has_rows = np.diff(counts.indptr) > 0
    for j in features[features < table.n_features - levels.n_terms].tolist():
        at = np.arange(*levels.starts[j : j + 2])
        is_ordered = bool(levels.is_ordered[j])
        is_stray = levels.types.is_measured[j] & levels.keys.is_text[at]
        at = at[~is_stray & ~(levels.is_missing[at] & (missing != "level")) & has_rows[at]]
        if len(at) < 2:
            continue
        table_of_j, has_missing = counts[:, at].toarray().T * scale, bool(levels.is_missing[at[-1]])
        joined = merge_levels(table_of_j, ordered=is_ordered, missing_last=has_missing)
        for group in np.flatnonzero(np.bincount(joined) > 1):
            places = np.flatnonzero(joined == group)
            leaders[at[places]] = at[places[0]]
            titles[int(at[places[0]])] = " | ".join(merged_names(levels, at[places]))
    kept, moves = np.unique(leaders, return_inverse=True)
    merged = replace(
        levels,
        keys=levels.keys[kept],
        spellings=levels.spellings[kept],
        is_single=levels.is_single[kept],
        titles=dict(enumerate(map(titles.get, kept.tolist(), levels.names(kept)))),
        merged_into=moves,
        nexts=None,
    )
    return replace(table, cells=table.cells.regrouped(moves, len(kept)), levels=merged)


def merged_names(levels: Levels, members: Array) -> list[str]:
    """Name some levels of one column, and a run of bins or of numbers by its two ends."""
    is_quantity, names = levels.keys.is_quantity[members], list[str]()
    goes_on = (np.diff(members) == 1) | levels.is_bin[members[1:]]
    for run in np.split(members, 1 + np.flatnonzero(~(goes_on & is_quantity[1:]))):
        own = levels.names(run)
        if len(run) < (2 if levels.is_bin[run].any() else 3):
            names += own
            continue
        low = own[0].partition(", ")[0] if ", " in own[0] else f"[{own[0]}"
        high = own[-1].partition(", ")[2] if ", " in own[-1] else f"{own[-1]}]"
        names.append(f"{low}, {high}")
    return names
