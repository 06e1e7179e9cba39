"""The sums behind the test of `chisift.stats.significance.groups`, one feature at a time.

A *pool* is the rows of one group in one stratum, and a *unit* those of them that are in one class.
Units are numbered in order of stratum and then of pool. A feature visits only the pools that have
it, so thousands of small groups cost little more than their cells.
"""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.moments import central
from chisift.kernels.permutation import FACTORS, NULL_FIELDS, add_null
from chisift.kernels.runtime.jit import inlined, kernel

#: What a unit has after its `FACTORS`: its size; its pool's weight for each row; the class's usual
#: share; the pool's score, which is its weight times how far its share is above that; its balance,
#: which is its weight times share · (1 - share); and its size if the groups had 1 on average.
_SIZE, _SCALE, _USUAL, _SCORE, _BALANCE, _MASS, OF_UNITS = range(FACTORS, FACTORS + 7)
#: What a class has in a stratum, after the factors of its pools and those of its rows: its usual
#: share, Σ score · balance, Σ balance · weight for each row, and Σ mass.
_SHARE, _TILT, _NOISE, _MASSES = range(2 * FACTORS, 2 * FACTORS + 4)
#: What a feature gathers for a class. First come the nulls of shuffled pools, of shuffled rows
#: between pools, and of shuffled rows within them.
_POOLS, _ROWS, _WITHIN = range(0, 3 * NULL_FIELDS, NULL_FIELDS)
#: Then both sides' sums; the part of U between pools, if every row weighed the same; and of the
#: pools' contrasts w, balances a and parts b between pools: Σ w, Σ w², Σ a w, Σ b w and Σ b a.
_INSIDE, _OUTSIDE, _PLAIN, _W, _WW, _AW, _BW, _BA = range(18, 26)
#: Last, how much more the rows of the smaller side vary than those of both; how much those vary;
#: and, for flags, how much they vary within each side.
_UNEQUAL, _POOLED, _ERROR, GATHERED = range(26, 30)
#: What a feature is given: the nulls of U and of its form for independent rows; both sides' sums;
#: that form; the design effect; the degrees of freedom; and the slot of the class.
RESULTS = 2 * NULL_FIELDS + 6


@kernel
def count_cells(
    starts: Offsets, columns: Codes, marks: Floats, units: Array, counts: Offsets
) -> None:
    """Count each column's cells in some units, but for those whose ``marks`` are 0."""
    for unit in units:
        for k in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
            counts[columns[k]] += marks[k] != 0


@kernel
def transpose_cells(
    starts: Offsets,
    columns: Codes,
    first: Floats,
    second: Floats,
    third: Floats,
    fourth: Floats,
    units: Array,
    number: int,
    places: Offsets,
    owners: Codes,
    cells: Floats,
) -> None:
    """Append those cells to their columns, at ``places``, with their units from ``number`` on."""
    for i in range(len(units)):
        for k in range(np.uint64(starts[units[i]]), np.uint64(starts[units[i] + 1])):
            if second[k] != 0:
                at = np.uint64(places[columns[k]])
                places[columns[k]] += 1
                owners[at], cells[at, 0] = number + i, first[k]
                if cells.shape[1] > 1:
                    cells[at, 1], cells[at, 2], cells[at, 3] = second[k], third[k], fourth[k]


@kernel
def compare_groups(
    starts: Offsets,
    owners: Codes,
    cells: Floats,
    rows: Floats,
    is_whole: Floats,
    pool_of: Codes,
    pool_starts: Offsets,
    pools: Floats,
    stratum_of: Codes,
    strata: Floats,
    unit_slots: Array,
    units: Floats,
    share_starts: Offsets,
    share_slots: Array,
    shares: Floats,
    classes: Floats,
    shared: Floats,
    found: Floats,
    gathered: Floats,
    results: Floats,
) -> None:
    """Fill each feature's ``results`` with the test of the best of some classes.

    A feature's ``cells`` have four sums of powers, or one. Its ``rows`` are its least value, its
    greatest and, if the cells lack them, its mean and central sums; its values are 0 and 1 if it
    has no ``rows``. ``shared`` is the variance that it owes to groups that span strata.

    ``pools`` has sizes and weights, and ``strata`` numbers of pools and of rows. ``units`` and
    ``shares`` describe the classes in those, each beside its slot among ``classes``, or -1.
    ``found`` has a row for each pool and ``gathered`` for each class; both are scratch.
    """
    are_flags, last = rows.shape[1] == 0, cells.shape[1] - 1
    for j in range(len(results)):
        k, stop = starts[j], starts[j + 1]
        if k == stop:
            continue
        gathered[:] = 0.0
        low, high = (0.0, 1.0) if are_flags else (rows[j, 0], rows[j, 1])
        while k < stop:
            s, first, n_found = stratum_of[pool_of[owners[k]]], k, 0
            r1 = r2 = r3 = r4 = m1 = m2 = m3 = m4 = weighted = 0.0
            least, most = np.inf, -np.inf
            while k < stop and stratum_of[pool_of[owners[k]]] == s:
                p, s1, s2, s3, s4 = pool_of[owners[k]], 0.0, 0.0, 0.0, 0.0
                while k < stop and pool_of[owners[k]] == p:
                    once, cell = is_whole[owners[k]], cells[k]
                    s1, s2 = s1 + once * cell[0], s2 + once * cell[min(1, last)]
                    s3, s4 = s3 + once * cell[min(2, last)], s4 + once * cell[last]
                    k += 1
                out, mean = found[n_found], s1 / pools[p, 0]
                out[0], out[1], out[2], out[3], n_found = s1, s2, s3, s4, n_found + 1
                r1, r2, r3, r4, square = r1 + s1, r2 + s2, r3 + s3, r4 + s4, mean * mean
                m1, m2, m3, m4 = m1 + mean, m2 + square, m3 + square * mean, m4 + square * square
                least, most = min(least, mean), max(most, mean)
                weighted += pools[p, 1] * mean

            n_pools, n_rows = strata[s, 0], strata[s, 1]
            if n_found < n_pools:
                least, most = min(least, 0.0), max(most, 0.0)
            centre, usual = m1 / n_pools, r1 / n_rows
            m2, m3, m4 = central(n_pools, m1, m2, m3, m4)
            r2, r3, r4 = central(n_rows, r1, r2, r3, r4)
            if rows.shape[1] > 2:
                r2, r3, r4 = rows[j, 3], rows[j, 4], rows[j, 5]
            for e in range(share_starts[s], share_starts[s + 1]):
                sums, of = gathered[share_slots[e]], shares[e]
                add_null(sums[_POOLS:], of, m2, m3, m4, centre - least, most - centre, 1.0)
                add_null(sums[_ROWS:], of[FACTORS:], r2, r3, r4, usual - low, high - usual, 1.0)
                sums[_OUTSIDE] += of[_SHARE] * weighted
                sums[_PLAIN] -= of[_MASSES] * usual
                sums[_BA] -= of[_TILT] * centre
                sums[_POOLED] += of[_NOISE] * usual * usual

            for i in range(n_found):
                p, whole = pool_of[owners[first]], found[i]
                size = pools[p, 0]
                mean = whole[0] / size
                w2, w3, w4 = central(size, whole[0], whole[1], whole[2], whole[3])
                for u in range(pool_starts[p], pool_starts[p + 1]):
                    has_cell, at = (first < k) & (owners[min(first, k - 1)] == u), min(first, k - 1)
                    first += has_cell
                    if unit_slots[u] < 0:
                        continue
                    sums, of = gathered[unit_slots[u]], units[u]
                    own, squares = cells[at, 0] * has_cell, cells[at, min(1, last)] * has_cell
                    sums[_INSIDE] += of[_SCALE] * own * (1 - of[_USUAL])
                    sums[_OUTSIDE] -= of[_SCALE] * own * of[_USUAL]
                    sums[_PLAIN] += of[_MASS] * mean
                    if of[_BALANCE] > 0:
                        add_null(sums[_WITHIN:], of, w2, w3, w4, mean - low, high - mean, 1.0)
                        _add_contrast(sums, of, size, whole, own, squares, w2 > 0, centre, usual)
        _take_best(gathered, classes, are_flags, shared[j], results[j])


@inlined
def _add_contrast(
    sums: Floats,
    unit: Floats,
    size: float,
    whole: Floats,
    own: float,
    squares: float,
    varies: bool,
    centre: float,
    usual: float,
) -> None:
    """Add the contrast of a pool that has both sides, and the spread of its rows on each."""
    inside, outside, mean = unit[_SIZE], size - unit[_SIZE], whole[0] / size
    contrast, balance = unit[_SCALE] * (own - inside * mean) * varies, unit[_BALANCE]
    sums[_W] += contrast
    sums[_WW] += contrast * contrast
    sums[_AW] += balance * contrast
    sums[_BW] += unit[_SCORE] * (mean - centre) * contrast
    sums[_BA] += unit[_SCORE] * mean * balance
    # The squares about the stratum's mean, less the square of that, which absent pools have too.
    spread, all_spread = squares - 2 * usual * own, whole[1] - 2 * usual * whole[0]
    noise, rest = balance * unit[_SCALE] / size, whole[0] - own
    apart = (spread * size - all_spread * inside) / (inside * outside)
    sums[_UNEQUAL] += noise * (outside - inside) * apart
    sums[_POOLED] += noise * all_spread
    sums[_ERROR] += own * (inside - own) + rest * (outside - rest)


@inlined
def _take_best(
    gathered: Floats, classes: Floats, are_flags: bool, shared: float, result: Floats
) -> None:
    """Fill ``result`` for the class with the greatest U² / V.

    A class has Σ a, Σ a², the factor that corrects a sum of squared residuals for their fitted
    mean, and the degrees of freedom of its contrasts.
    """
    best, best_statistic, best_effect, best_df = 0, -1.0, 1.0, np.inf
    for c in range(len(classes)):
        sums, (balance, balances, unbiased, df) = gathered[c], _four(classes[c])
        between, within = sums[_POOLS], sums[_WITHIN]
        excess, expected = shared, within
        if within > 0:
            # Rows that are all alike on each side are copies, and show nothing of the spread.
            is_fitted = unbiased > 1 and not (are_flags and sums[_ERROR] <= 0)
            slope = sums[_W] / balance * is_fitted
            residuals = sums[_WW] - slope * (2 * sums[_AW] - slope * balances)
            expected *= 1 + max(sums[_UNEQUAL], 0.0) / sums[_POOLED]
            excess += residuals * (unbiased if is_fitted else 1.0) - expected
            excess += 2 * (sums[_BW] - slope * sums[_BA])
        effect = 1 + excess / (between + expected) if excess > 0 and between + within > 0 else 1.0
        variance = effect * (between + within)
        statistic = (sums[_INSIDE] - sums[_OUTSIDE]) ** 2 / variance if variance > 0 else -0.5
        if statistic > best_statistic * (1 + 1e-10):
            best, best_statistic, best_effect, best_df = c, statistic, effect, np.inf
            if within > 0 and is_fitted:  # Satterthwaite's, for a variance that is partly known
                best_df = df * (1 + between / max(sums[_WW], within)) ** 2

    sums, effect = gathered[best], best_effect
    # The rows act as fewer, in bursts: the variance grows with the steps, and the range stays.
    scales = effect, effect**2, effect**3, 1.0, 1.0, effect**2
    for field in range(NULL_FIELDS):
        within = sums[_WITHIN + field]
        result[field] = (sums[_POOLS + field] + within) * scales[field]
        result[NULL_FIELDS + field] = sums[_ROWS + field] + within
    result[-6], result[-5], result[-4] = sums[_INSIDE], sums[_OUTSIDE], sums[_PLAIN] + sums[_W]
    result[-3], result[-2], result[-1] = effect, best_df, best


@inlined
def _four(values: Floats) -> tuple[float, float, float, float]:
    return values[0], values[1], values[2], values[3]
