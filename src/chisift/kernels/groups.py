"""The sums behind the test of `chisift.stats.significance.groups`, one feature at a time.

A *pool* is the rows of one group in one stratum, and a *unit* those of them that are in one class.
Units are numbered in order of stratum and then of pool. A feature visits only the pools that have
it, so thousands of small groups cost little more than their cells.
"""

import math
from typing import NamedTuple

import numpy as np

from chisift.arrays import Codes, Floats, Offsets
from chisift.kernels.moments import central
from chisift.kernels.permutation import FACTORS, NULL_FIELDS, add_null
from chisift.kernels.runtime.instructions import prefetch
from chisift.kernels.runtime.jit import inlined, kernel

#: What a class has in a pool, after its `FACTORS`: its size and the rest's; the pool's weight for
#: each row; the pool's score, which is its weight times how far the class's share is above the
#: usual; the balance, which is its weight times share · (1 - share); the class's size if groups had
#: 1 on average; and the factor on how much more its rows vary than all of the pool's do.
_SIZE, _REST, _SCALE, _SCORE, _BALANCE, _MASS, _UNEVEN = range(FACTORS, FACTORS + 7)
#: What it has in a stratum, after the factors of the pools and those of the rows: its usual share,
#: Σ score · balance, Σ balance · weight for each row, Σ mass, and how many pools have a score above
#: 0 and below.
_SHARE, _TILT, _NOISE, _MASSES, _N_ABOVE, _N_BELOW = range(2 * FACTORS, 2 * FACTORS + 6)
#: What it has in all: Σ a and Σ a² of the balances; the factor that corrects a sum of squared
#: residuals for their fitted mean; the degrees of freedom of its contrasts; for the pools with a
#: score above 0, and again for those below, their number and Σ score²; and the share of the chance
#: of error that goes to the whole of U, if its part within groups is tested too.
_A, _AA, _UNBIASED, _DF, _ABOVE, _BELOW, _OF_WHOLE = 0, 1, 2, 3, 4, 6, 8
#: What a feature has in a pool: the sums of x to x⁴; their mean; and the sums of x and x² in the
#: class that is being tested.
_MEAN, _OWN, IN_POOL = 4, 5, 7
#: What it has in a stratum: for the pools' means and again for the rows, the mean, the central sums
#: and how far the values reach below and above; and the weighted sum of the pools' means.
_OF_ROWS, _WEIGHTED, IN_STRATUM = 6, 12, 13
#: What it gathers for a class. First come the nulls of shuffled pools, of shuffled rows between
#: pools, and of shuffled rows within them.
_POOLS, _ROWS, _WITHIN = range(0, 3 * NULL_FIELDS, NULL_FIELDS)
#: Then both sides' sums; the part of U between pools, if every row weighed the same; and of the
#: pools' contrasts w, balances a and parts b between pools: Σ w, Σ w², Σ a w, Σ b w and Σ b a.
_INSIDE, _OUTSIDE, _PLAIN, _W, _WW, _AW, _BW, _BA = range(18, 26)
#: Then how much more the rows of the smaller side vary than those of both; how much those vary; the
#: class's side of Σ w; the squares inside the pools, and how much of them lies between their sides.
_UNEQUAL, _POOLED, _W_INSIDE, _SQUARES, _APART = range(26, 31)
#: Last, the sum of the pools' means; and for the pools with a score above 0, and again for those
#: below, the sums of their deviations from their strata's means, and of the squares of those.
_MEANS, _UP, _DOWN, GATHERED = 31, 32, 34, 36
#: What a feature is given beside the nulls of U and of its form for independent rows: both sides'
#: sums; that form; the design effect; the degrees of freedom; the slot of the class; whether U is
#: only the part within groups; the test's share of the chance of error; Welch's test as a squared
#: normal deviate; and `_APART` over `_SQUARES`.
RESULTS = 10
#: A test's U² / V, which is negative if V is 0; the design effect in V; and its degrees of freedom.
_Test = tuple[float, float, float]
#: The columns of a dense table that are turned at a time, so that they stay in the cache; and how
#: many units or pools ahead their data is fetched.
STRIP, _AHEAD = 16, 6


class Design(NamedTuple):
    """What is known before any feature is read. Each class that is tested has a *slot*."""

    #: Each unit's pool and slot; 1 if it is among those that add up to all the rows; and its pool's
    #: weight for each row. A unit that is in no slot has one past the last.
    pool_of: Codes
    slot_of: Codes
    is_whole: Floats
    scales: Floats
    #: Each pool's size and weight, and its stratum; and each stratum's numbers of pools and rows.
    pools: Floats
    stratum_of: Codes
    strata: Floats
    #: What each class has in each pool and in each stratum.
    in_pools: Floats
    in_strata: Floats
    #: For each pool, a row of the classes' first `FACTORS`, and one of their weighted shares. There
    #: are none if no pool has both sides of any class.
    of_mixed: Floats
    #: What each class has in all.
    classes: Floats
    #: Whether the part within groups is also tested alone.
    tries_within: bool


class Scratch(NamedTuple):
    """What one feature has in the pools and strata where it is found."""

    #: For each cell, its pool's place among those found.
    places: Codes
    #: Each pool's number and `IN_POOL` sums, with one spare row.
    pools: Codes
    in_pools: Floats
    #: Each stratum's number, the place after its last pool, and `IN_STRATUM` sums.
    strata: Codes
    ends: Codes
    in_strata: Floats
    #: Three rows with a place for each slot and one to spare; and `GATHERED` sums.
    bounds: Floats
    sums: Floats


@kernel
def count_cells(spans: Offsets, columns: Codes, marks: Floats, counts: Offsets) -> None:
    """Count each column's cells in some spans, but for those whose ``marks`` are 0."""
    for span in spans:
        for k in range(np.uint64(span[0]), np.uint64(span[1])):
            counts[columns[k]] += marks[k] != 0


@kernel
def transpose_cells(
    spans: Offsets,
    number: int,
    columns: Codes,
    planes: tuple[Floats, Floats, Floats, Floats],
    places: Offsets,
    owners: Codes,
    cells: Floats,
) -> None:
    """Append those cells to their columns, at ``places``, with their units from ``number`` on."""
    first, second, third, fourth = planes
    for i in range(len(spans)):
        coming = spans[min(i + _AHEAD, len(spans) - 1)]
        for k in range(coming[0], min(coming[0] + STRIP + 8, coming[1] + 7), 8):
            prefetch(columns, k)
            for plane in planes:
                prefetch(plane, k)
        for k in range(np.uint64(spans[i, 0]), np.uint64(spans[i, 1])):
            if second[k] != 0:
                at = np.uint64(places[columns[k]])
                places[columns[k]] += 1
                owners[at], cells[at, 0] = number + i, first[k]
                if cells.shape[1] > 1:
                    cells[at, 1], cells[at, 2], cells[at, 3] = second[k], third[k], fourth[k]


@kernel
def compare_groups(
    starts: Offsets,
    stops: Offsets,
    owners: Codes,
    cells: Floats,
    rows: Floats,
    shared: Floats,
    design: Design,
    scratch: Scratch,
    nulls: Floats,
    of_rows: Floats,
    results: Floats,
) -> None:
    """Test each feature in the class that has the greatest U² / V.

    A feature's ``cells`` have four sums of powers, or one. Its ``rows`` are its least value, its
    greatest and, if the cells lack them, its mean and central sums; its values are 0 and 1 if it
    has no ``rows``. ``shared`` is the variance that U, and its part within groups, owe to groups
    that span strata.
    """
    bounds, sums = scratch.bounds[0, :-1], scratch.sums
    for j in range(len(results)):
        if starts[j] == stops[j]:
            continue
        units, own = owners[starts[j] : stops[j]], cells[starts[j] : stops[j]]
        limits = (rows[j, 0], rows[j, 1]) if rows.shape[1] else (0.0, 1.0)
        n_pools = _sum_by_pool(units, own, design, scratch)
        n_strata = _sum_by_stratum(n_pools, rows[j], limits, design, scratch)
        bounds[0], best, chosen = 0.0, -1.0, 0
        if len(bounds) > 1:
            _bound_statistics(units, own, n_pools, n_strata, design, scratch)
        # Classes are tested until none could do better, which is seldom more than twice.
        for _ in range(len(bounds)):
            c = _greatest(bounds)
            if bounds[c] < best * (1 - 1e-9) or (best >= 0 and bounds[c] <= 0):
                break
            bounds[c] = -np.inf
            _gather(c, units, own, n_strata, limits, design, scratch)
            of_class = design.classes[c]
            test = _allow_for_habits(sums, of_class, shared[j, 0], 1.0)
            ceiling = _allow_for_unequal_sides(sums, of_class, test[1], len(design.pools), limits)
            has_parts = sums[_POOLS] > 0 and sums[_WITHIN] > 0 and of_class[_UNBIASED] > 1
            share, is_within = 1.0, False
            if design.tries_within and has_parts:
                alone = _allow_for_habits(sums, of_class, shared[j, 1], 0.0)
                share = of_class[_OF_WHOLE]
                to_beat = min(_as_normal(test[0], test[2]), ceiling)
                if _as_normal(alone[0], alone[2]) > to_beat + 2 * math.log(share / (1 - share)):
                    test, ceiling, share, is_within = alone, np.inf, 1 - share, True
            if test[0] > best * (1 + (1e-10 if c > chosen else -1e-10)):
                best, chosen, out = test[0], c, results[j]
                _put_sums(sums, test[1], is_within, nulls[j], of_rows[j], out)
                out[3], out[4], out[5], out[6], out[7] = test[1], test[2], c, is_within, share
                out[8], out[9] = ceiling, sums[_APART] / sums[_SQUARES] if sums[_SQUARES] else 0.0


@inlined
def _sum_by_pool(units: Codes, cells: Floats, design: Design, scratch: Scratch) -> int:
    """Add up each pool's cells, and return how many pools there are."""
    at, last, s1, s2, s3, s4 = -1, -1, 0.0, 0.0, 0.0, 0.0
    for k in range(np.uint64(len(units))):
        p, once = int(design.pool_of[units[k]]), design.is_whole[units[k]]
        carried = 0.0 if p != last else 1.0  # a branch here would often be mispredicted
        at, last, s1 = at + (p != last), p, s1 * carried + once * cells[k, 0]
        if cells.shape[1] > 1:
            s2, s3 = s2 * carried + once * cells[k, 1], s3 * carried + once * cells[k, 2]
            s4 = s4 * carried + once * cells[k, 3]
        else:
            s2 = s3 = s4 = s1
        out = scratch.in_pools[np.uint64(at)]
        out[0], out[1], out[2], out[3] = s1, s2, s3, s4
        scratch.places[k], scratch.pools[np.uint64(at)] = at, p
    return at + 1


@inlined
def _sum_by_stratum(
    n_pools: int, rows: Floats, limits: tuple[float, float], design: Design, scratch: Scratch
) -> int:
    """Work out the moments of each pool and of each stratum, and return how many those are."""
    i, stop, n_strata = np.uint64(0), np.uint64(n_pools), 0
    while i < stop:
        s, first = design.stratum_of[scratch.pools[i]], i
        r1 = r2 = r3 = r4 = m1 = m2 = m3 = m4 = weighted = 0.0
        least, most = np.inf, -np.inf
        while i < stop and design.stratum_of[scratch.pools[i]] == s:
            pool, sums = design.pools[scratch.pools[i]], scratch.in_pools[i]
            mean, s1, s2, s3, s4 = sums[0] / pool[0], sums[0], sums[1], sums[2], sums[3]
            sums[_MEAN], sums[_OWN], sums[_OWN + 1] = mean, 0.0, 0.0
            r1, r2, r3, r4, square = r1 + s1, r2 + s2, r3 + s3, r4 + s4, mean * mean
            m1, m2, m3, m4 = m1 + mean, m2 + square, m3 + square * mean, m4 + square * square
            least, most, weighted = min(least, mean), max(most, mean), weighted + pool[1] * mean
            i += np.uint64(1)
        members, n_rows, out = design.strata[s, 0], design.strata[s, 1], scratch.in_strata[n_strata]
        if i - first < members:
            least, most = min(least, 0.0), max(most, 0.0)
        centre, usual = m1 / members, r1 / n_rows
        spread = (rows[3], rows[4], rows[5]) if len(rows) > 2 else central(n_rows, r1, r2, r3, r4)
        _put_moments(out, centre, central(members, m1, m2, m3, m4), (least, most))
        _put_moments(out[_OF_ROWS:], usual, spread, limits)
        out[_WEIGHTED], scratch.strata[n_strata], scratch.ends[n_strata] = weighted, s, i
        n_strata += 1
    return n_strata


@inlined
def _put_moments(
    out: Floats, mean: float, sums: tuple[float, float, float], limits: tuple[float, float]
) -> None:
    out[0], (out[1], out[2], out[3]) = mean, sums
    out[4], out[5] = mean - limits[0], limits[1] - mean


@inlined
def _bound_statistics(
    units: Codes, cells: Floats, n_pools: int, n_strata: int, design: Design, scratch: Scratch
) -> None:
    """Give each class the greatest U² / V that it could have, which is without a design effect."""
    scratch.bounds[:] = 0.0
    ours, within, expected = scratch.bounds[0], scratch.bounds[1], scratch.bounds[2]
    for k in range(np.uint64(len(units))):
        ours[design.slot_of[units[k]]] += cells[k, 0] * design.scales[units[k]]
    for i in range(np.uint64(n_pools if len(design.of_mixed) else 0)):
        factors, sums = design.of_mixed[scratch.pools[i]], scratch.in_pools[i]
        mean, squares = sums[_MEAN], max(sums[1] - sums[_MEAN] * sums[0], 0.0)
        for c in range(np.uint64(factors.shape[1])):
            within[c] += factors[0, c] * squares
            expected[c] += factors[1, c] * mean
    for c in range(len(design.classes)):
        excess, variance = ours[c], within[c]
        for t in range(n_strata):
            of, found = design.in_strata[c, scratch.strata[t]], scratch.in_strata[t]
            excess, variance = excess - of[_SHARE] * found[_WEIGHTED], variance + of[0] * found[1]
        alone = (ours[c] - expected[c]) ** 2 / within[c] if within[c] > 0 else -0.5
        ours[c] = max(excess * excess / variance, alone) if variance > 0 else -0.5


@inlined
def _greatest(values: Floats) -> int:
    at = 0
    for i in range(1, len(values)):
        at = i if values[i] > values[at] else at
    return at


@inlined
def _gather(
    c: int,
    units: Codes,
    cells: Floats,
    n_strata: int,
    limits: tuple[float, float],
    design: Design,
    scratch: Scratch,
) -> None:
    """Fill the `GATHERED` sums of one class."""
    sums, spare, first = scratch.sums, np.uint32(len(scratch.pools)), np.uint32(0)
    sums[:] = 0.0
    for k in range(np.uint64(len(units))):
        out = scratch.in_pools[scratch.places[k] if design.slot_of[units[k]] == c else spare]
        out[_OWN], out[_OWN + 1] = cells[k, 0], cells[k, np.uint64(cells.shape[1] > 1)]
    in_pools, is_mixed = design.in_pools[c], design.classes[c, _A] > 0
    for t in range(n_strata):
        of, m = design.in_strata[c, scratch.strata[t]], scratch.in_strata[t]
        r, centre = m[_OF_ROWS:], m[0]
        ours = plain = up = ups = down = downs = 0.0
        add_null(sums[_POOLS:], of, m[1], m[2], m[3], m[4], m[5], 1.0)
        add_null(sums[_ROWS:], of[FACTORS:], r[1], r[2], r[3], r[4], r[5], 1.0)
        for i in range(first, scratch.ends[t]):
            coming = in_pools[scratch.pools[min(i + _AHEAD, scratch.ends[t] - 1)]]
            for field in (0, _REST, _UNEVEN):
                prefetch(coming, field)
            in_pool, found = in_pools[scratch.pools[i]], scratch.in_pools[i]
            mean, score = found[_MEAN], in_pool[_SCORE]
            ours, plain = ours + in_pool[_SCALE] * found[_OWN], plain + in_pool[_MASS] * mean
            above, below = mean * (score > 0), mean * (score < 0)
            up, ups, down, downs = up + above, ups + above**2, down + below, downs + below**2
            if is_mixed and in_pool[_BALANCE] > 0:
                _add_contrast(sums, in_pool, found, limits, centre, r[0])
            found[_OWN] = found[_OWN + 1] = 0.0
        sums[_INSIDE] += ours * (1 - of[_SHARE])
        sums[_OUTSIDE] += of[_SHARE] * (m[_WEIGHTED] - ours)
        sums[_PLAIN] += plain - of[_MASSES] * r[0]
        sums[_BA] -= of[_TILT] * centre
        sums[_MEANS] += centre * design.strata[scratch.strata[t], 0]
        _add_deviations(sums[_UP:], of[_N_ABOVE], up, ups, centre)
        _add_deviations(sums[_DOWN:], of[_N_BELOW], down, downs, centre)
        sums[_POOLED] += of[_NOISE] * r[0] * r[0]
        first = scratch.ends[t]


@inlined
def _add_deviations(out: Floats, n: float, total: float, squares: float, centre: float) -> None:
    out[0] += total - n * centre
    out[1] += squares - centre * (2 * total - n * centre)


@inlined
def _add_contrast(
    sums: Floats,
    of: Floats,
    found: Floats,
    limits: tuple[float, float],
    centre: float,
    usual: float,
) -> None:
    """Add the null and the contrast of a pool that has both sides, and the spread on each."""
    inside, outside, mean, own = of[_SIZE], of[_REST], found[_MEAN], found[_OWN]
    size, balance = inside + outside, of[_BALANCE]
    m2, m3, m4 = central(size, found[0], found[1], found[2], found[3])
    add_null(sums[_WITHIN:], of, m2, m3, m4, mean - limits[0], limits[1] - mean, 1.0)
    contrast = of[_SCALE] * (own - inside * mean) * (m2 > 0)
    sums[_W] += contrast
    sums[_WW] += contrast * contrast
    sums[_AW] += balance * contrast
    sums[_BW] += of[_SCORE] * (mean - centre) * contrast
    sums[_BA] += of[_SCORE] * mean * balance
    # The squares about the stratum's mean, less the square of that, which absent pools have too.
    spread, all_spread = found[_OWN + 1] - 2 * usual * own, found[1] - 2 * usual * found[0]
    sums[_UNEQUAL] += of[_UNEVEN] * (spread * size - all_spread * inside)
    per_row = of[_SCALE] / size
    sums[_POOLED] += per_row * balance * all_spread
    sums[_W_INSIDE] += per_row * own * outside
    sums[_SQUARES] += m2
    sums[_APART] += (own - inside * mean) ** 2 * size / (inside * outside)


@inlined
def _allow_for_habits(sums: Floats, of_class: Floats, shared: float, is_whole: float) -> _Test:
    """Test the whole of U, or only its part within groups."""
    between, within, unbiased = sums[_POOLS] * is_whole, sums[_WITHIN], of_class[_UNBIASED]
    excess, expected, df = shared, within, np.inf
    if within > 0:
        slope = sums[_W] / of_class[_A] * (unbiased > 1)
        residuals = sums[_WW] - slope * (2 * sums[_AW] - slope * of_class[_AA])
        expected *= 1 + max(sums[_UNEQUAL], 0.0) / sums[_POOLED]
        excess += residuals * unbiased - expected + 2 * (sums[_BW] - slope * sums[_BA]) * is_whole
        # This is Satterthwaite's, for a variance that is partly known.
        df = of_class[_DF] * (1 + between / max(sums[_WW], within)) ** 2
    effect = 1 + excess / (between + expected) if excess > 0 and between + within > 0 else 1.0
    u, variance = sums[_INSIDE] - sums[_OUTSIDE] if is_whole else sums[_W], between + within
    return u * u / (effect * variance) if variance > 0 else -0.5, effect, df


@inlined
def _allow_for_unequal_sides(
    sums: Floats, of_class: Floats, effect: float, n_pools: int, limits: tuple[float, float]
) -> float:
    """Return Welch's test of U, as a squared normal deviate.

    A side that varies more because its mean is higher is no sign of other habits. So each side's
    variance is first taken to the common mean: down as the square of the room that a mean has to
    vary, and up, for the side that weighs more, as that room itself.
    """
    mean, variance, uncertainty = sums[_MEANS] / n_pools, effect * sums[_WITHIN], 0.0
    for side, at in ((_UP, _ABOVE), (_DOWN, _BELOW)):
        n, squares = of_class[at], of_class[at + 1]
        if n > 1:
            shift = sums[side] / n
            part = squares * max(sums[side + 1] - shift * sums[side], 0.0) / (n - 1)
            room = (mean + shift - limits[0]) * (limits[1] - mean - shift)
            ratio = max((mean - limits[0]) * (limits[1] - mean), 0.0) / room if room > 0 else 1.0
            weighs_more = squares > of_class[_ABOVE + _BELOW + 1 - at] * (1 + 1e-9)
            part *= ratio * ratio if ratio < 1 else ratio if weighs_more else 1.0
            variance, uncertainty = variance + part, uncertainty + part * part / (n - 1)
    if variance <= 1e-9 * sums[_POOLS] or uncertainty <= 0:
        return np.inf
    statistic = (sums[_INSIDE] - sums[_OUTSIDE]) ** 2 / variance
    return _as_normal(statistic, variance * variance / uncertainty)


@inlined
def _as_normal(statistic: float, df: float) -> float:
    """Return the squared normal deviate with about the tail of a squared t (Wallace, 1959)."""
    return (df - 0.5) * math.log1p(statistic / df) if df < np.inf else statistic


@inlined
def _put_sums(
    sums: Floats, effect: float, is_within: bool, null: Floats, of_rows: Floats, out: Floats
) -> None:
    """Write both nulls, both sides' sums, and the form of U for independent rows."""
    # The rows act as fewer, in bursts: the variance grows with the steps, and the range stays.
    scales, is_whole = (effect, effect**2, effect**3, 1.0, 1.0, effect**2), not is_within
    for field in range(NULL_FIELDS):
        within = sums[_WITHIN + field]
        null[field] = (sums[_POOLS + field] * is_whole + within) * scales[field]
        of_rows[field] = sums[_ROWS + field] * is_whole + within
    out[0] = sums[_INSIDE] if is_whole else sums[_W_INSIDE]
    out[1] = sums[_OUTSIDE] if is_whole else sums[_W_INSIDE] - sums[_W]
    out[2] = sums[_PLAIN] * is_whole + sums[_W]
