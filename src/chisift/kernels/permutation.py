"""The distribution of a class's sum of values when the labels are shuffled.

A *null* is an array of `NULL_FIELDS` numbers for U, the class's sum less its expectation: the
second to fourth cumulants, how far U can rise, how far it can fall, and the variance times the
gap between U's possible values. Each field adds over independent strata.
"""

import math

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.moments import central
from chisift.runtime.instructions import prefetch
from chisift.runtime.jit import inlined, kernel

NULL_FIELDS = 6
#: The variance, in squared steps, past which a binomial is taken as normal.
_NORMAL = 1e7
#: How far ahead of their use the cells have their features fetched.
_AHEAD = 12


@inlined
def _add_null(
    null: Floats,
    n: float,
    size: float,
    m2: float,
    m3: float,
    m4: float,
    below: float,
    above: float,
    inflation: float,
) -> None:
    """Add the null of ``size`` rows drawn from ``n``, whose values lie within ``below`` and
    ``above`` of their mean. The cumulants are exact (Pitman, 1937) but for the ``inflation``.
    """
    if m2 <= 0 or below <= 0 or above <= 0 or n <= 1 or not 0 < size < n:
        return
    rest = n - size
    y2 = size * rest / n
    variance = m2 * y2 / (n - 1)
    fourth = -6 * variance * variance / (n + 1)
    if n > 2:
        null[1] += inflation * m3 * y2 * (rest - size) / ((n - 1) * (n - 2))
    if n > 3:
        of_x = (n + 1) * m4 - 3 * (n - 1) / n * m2 * m2
        of_y = y2 * (n + 1 - 6 * y2)
        fourth += of_x * of_y * n / ((n + 1) * (n - 1) * (n - 2) * (n - 3))
    elif n > 2:  # of three rows, one stands alone
        fourth = m4 / n - 3 * variance * variance
    null[0] += inflation * variance
    null[2] += inflation * fourth
    null[3] += inflation * min(rest * below, size * above)
    null[4] += inflation * min(size * below, rest * above)
    # This gap is exact for a feature with two values, and shrinks as values fill the range.
    null[5] += inflation * variance * m2 / n * (1 / below + 1 / above)


@kernel
def add_nulls(moments: Floats, sizes: Floats, inflation: Floats, nulls: Floats) -> None:
    """Add to each feature's null that of a class of its own size, from `Moments.fields`."""
    for j in range(len(nulls)):
        m = moments[:, j]
        below, above = m[1] - m[5], m[6] - m[1]
        _add_null(nulls[j], m[0], sizes[j], m[2], m[3], m[4], below, above, inflation[j])


@kernel
def add_strata(
    starts: Offsets,
    columns: Codes,
    powers: Floats,
    totals: Floats,
    sizes: Floats,
    inflation: Floats,
    low: Floats,
    high: Floats,
    nulls: Floats,
) -> None:
    """Add each stratum's nulls, for a class with ``sizes`` of the strata's ``totals`` rows.

    A cell has four sums of ``powers``, or one if every value is 0 or 1.
    """
    last = len(powers) - 1
    for s in range(len(totals)):
        n = totals[s]
        if 0 < sizes[s] < n:
            for k in range(starts[s], starts[s + 1]):
                j, p = columns[k], powers[:, k]
                m2, m3, m4 = central(n, p[0], p[min(1, last)], p[min(2, last)], p[last])
                below, above = p[0] / n - low[j], high[j] - p[0] / n
                _add_null(nulls[j], n, sizes[s], m2, m3, m4, below, above, inflation[s])


@inlined
def _consider(best: Floats, c: int, total: float, size: float, n: float) -> None:
    """Keep the class if it is the most surprising so far, by Bennett's bound on its tail."""
    mean, precision, heavy = best[5], best[6], best[7]
    if not 0 < size < n:
        return
    excess = total - size * mean
    tilt = excess * precision / (size * (n - size))
    surprise = excess * tilt * n
    best[0] = max(best[0], surprise)
    if surprise > best[1]:
        jump = abs(tilt * (n - 2 * size)) * heavy
        if jump > 1e-3:
            surprise *= 2 * ((1 + jump) * math.log1p(jump) - jump) / (jump * jump)
        if surprise > best[1]:
            best[1], best[2], best[3], best[4] = surprise, excess, size, c


@kernel
def best_classes(
    starts: Offsets,
    columns: Codes,
    sums: Floats,
    missing: Floats | None,
    sizes: Floats,
    largest_first: Array,
    moments: Floats,
    streaks: Codes,
    best: Floats,
) -> None:
    """Fill each feature's row of ``best`` with the greatest N r² of any class, and then the
    surprise, U, size and number of the class to test. Three more places are scratch.

    Of the classes that have no cell for a feature, only the largest can be the best.
    """
    for j in range(len(best)):  # what a cell needs of its feature lies in one row, for the cache
        m2 = moments[2, j]
        if m2 > 0:
            best[j, 5], best[j, 6] = moments[1, j], moments[0, j] / m2
            best[j, 7] = math.sqrt(moments[4, j] / m2)
    for turn in range(len(largest_first)):
        c = largest_first[turn]
        for k in range(starts[c], starts[c + 1]):
            j = columns[k]
            prefetch(best[columns[min(k + _AHEAD, len(columns) - 1)]], 3)
            streaks[j] += streaks[j] == turn
            size = sizes[c] if missing is None else sizes[c] - missing[k]
            _consider(best[j], c, sums[k], size, moments[0, j])
    for j in range(len(best)):
        if streaks[j] < len(largest_first):
            c = largest_first[streaks[j]]
            _consider(best[j], c, 0.0, sizes[c], moments[0, j])


@kernel
def log_tails(excess: Floats, nulls: Floats, memo: Floats, out: Floats) -> None:
    """Fill ``out`` with the log chance that U is at least as far from 0 as ``excess``.

    Most rare terms pose one of a few problems, so a row of ``memo`` keeps a null, a U and its tail.
    """
    for j in range(len(out)):
        null, u = nulls[j], abs(excess[j])
        out[j] = 0.0
        if 0 < null[0] < np.inf and 0 < u < np.inf:
            known = memo[int(min(u * 1e6 + null[0] * 1e7, 1e18)) % len(memo)]
            is_known = known[NULL_FIELDS] == u
            for field in range(NULL_FIELDS):
                is_known &= known[field] == null[field]
                known[field] = null[field]
            if not is_known:
                known[NULL_FIELDS], known[NULL_FIELDS + 1] = u, _log_both_sides(u, null)
            out[j] = known[NULL_FIELDS + 1]


@inlined
def _log_both_sides(u: float, null: Floats) -> float:
    u = min(u, max(null[3], null[4]))
    above, below = _log_side(u, null, null[1], null[3]), _log_side(u, null, -null[1], null[4])
    return min(max(above, below) + math.log1p(math.exp(-abs(above - below))), 0.0)


@inlined
def _log_side(u: float, null: Floats, third: float, reach: float) -> float:
    """Return log P(U ≥ u) for the scaled binomial with U's variance, skew and greatest value.

    A trial adds ``gain`` or takes away ``loss``. The skew is raised where the binomial would
    otherwise have less kurtosis than U.
    """
    variance, gap = null[0], null[5] / null[0]
    if u > reach * (1 + 1e-9):
        return -np.inf
    loss, skew = variance / reach, third / variance
    needed = null[2] / variance + 2 * loss * max(skew + loss, 0.0)
    skew += math.sqrt(max(needed, skew * skew)) - abs(skew)
    gain = max(skew + loss, 1e-3 * loss)
    step = gain + loss
    # The binomial tail holds half a step of continuity correction; a wider gap needs the rest.
    u = min(u, reach) - max(gap - step, 0.0) / 2
    if variance > _NORMAL * step * step:
        z = (u - step / 2) / math.sqrt(variance)
        if z < 30:
            return math.log(math.erfc(z / math.sqrt(2)) / 2)
        return float(-z * z / 2 - math.log(z * math.sqrt(2 * math.pi)))
    successes = (u + reach * loss / gain) / step
    if successes <= 0:
        return 0.0
    return _log_beta(successes, (reach - u) / step + 1, loss / step)


@inlined
def _log_beta(a: float, b: float, x: float) -> float:
    """Return the log of the regularised incomplete beta function, by DLMF 8.17.22."""
    is_mirrored = x > (a + 1) / (a + b + 2)
    if is_mirrored:
        a, b, x = b, a, 1 - x
    value, above, below = 1.0, 1.0, 0.0
    for i in range(1, 100_000):  # Lentz's method
        m = i // 2
        term = x * (-(a + m) * (a + b + m) if i % 2 else m * (b - m)) / ((a + i - 1) * (a + i))
        above, below = 1 + term / above, 1 / (1 + term * below)
        value *= above * below
        if i % 2 and abs(above * below - 1) < 1e-9:
            break
    log = a * math.log(x) + b * math.log1p(-x) - math.log(value)
    log += math.lgamma(a + b) - math.lgamma(a + 1) - math.lgamma(b)
    return math.log1p(-min(math.exp(log), 1 - 1e-16)) if is_mirrored else log
