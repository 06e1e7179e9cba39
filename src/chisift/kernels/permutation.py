"""The distribution of a sum when rows or groups are shuffled, and its tails.

A *null* is an array of `NULL_FIELDS` numbers for U, the class's sum less its expectation: the
second to fourth cumulants, how far U can rise, how far it can fall, and the variance times the
gap between U's possible values. Each field adds over independent strata.
"""

import math

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import log_normal_tail, log_sum, saddlepoint_deviate
from chisift.kernels.moments import central
from chisift.kernels.runtime.instructions import prefetch
from chisift.kernels.runtime.jit import inlined, kernel

NULL_FIELDS, FACTORS = 6, 7
_Factors = tuple[float, float, float, float, float, float, float]
#: The variance, in squared steps, past which a binomial is taken as normal.
_NORMAL = 1e7
#: How far ahead of their use the cells have their features fetched.
_AHEAD = 12


@inlined
def factors_of(n: float, y2: float, y3: float, y4: float, low: float, high: float) -> _Factors:
    """Return what the null of Σ y · x needs of ``n`` scores y, whatever the values x.

    The scores have the mean 0, these sums of powers and these bounds. The cumulants are exact
    (Pitman, 1937).
    """
    if n <= 1 or not low < 0 < high:
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    second = y2 / (n - 1)
    third = y3 * n / ((n - 1) * (n - 2)) if n > 2 else 0.0
    of_y = (n + 1) * y4 - 3 * (n - 1) / n * y2 * y2
    fourth = of_y * n / ((n - 1) * (n - 2) * (n - 3)) if n > 3 else 0.0
    of_square = (6 * second * second + 3 * (n - 1) / n * fourth) / (n + 1)
    gap = y2 / n * (1 / high - 1 / low)
    return second, third, fourth, of_square, -n * low, n * high, second * gap / n


@inlined
def add_null(
    null: Floats,
    factors: _Factors | Floats,
    m2: float,
    m3: float,
    m4: float,
    below: float,
    above: float,
    inflation: float,
) -> None:
    """Add the null of values that lie within ``below`` and ``above`` of their mean."""
    if m2 <= 0 or below <= 0 or above <= 0:
        return
    null[0] += inflation * factors[0] * m2
    null[1] += inflation * factors[1] * m3
    null[2] += inflation * (factors[2] * m4 - factors[3] * m2 * m2)
    null[3] += inflation * min(factors[5] * below, factors[4] * above)
    null[4] += inflation * min(factors[4] * below, factors[5] * above)
    # This gap is exact for a feature with two values, and shrinks as values fill the range.
    null[5] += inflation * factors[6] * m2 * m2 * (below + above) / (below * above)


@inlined
def _of_sample(n: float, size: float) -> _Factors:
    """Return the `factors_of` scores that are 1 for ``size`` rows and 0 for the rest."""
    y2 = size * (n - size) / n
    y3, y4 = y2 * (n - 2 * size) / n, y2 * (1 - 3 * y2 / n)
    return factors_of(n, y2, y3, y4, -size / n, (n - size) / n)


@kernel
def fill_factors(scores: Floats, out: Floats) -> None:
    """Set each row of ``out`` to the `factors_of` a column of ``scores``."""
    for i in range(len(out)):
        s = scores[:, i]
        factors = factors_of(s[0], s[1], s[2], s[3], s[4], s[5])
        for field in range(FACTORS):
            out[i, field] = factors[field]


@kernel
def fill_nulls(
    moments: Floats, first: int, sizes: Floats, inflation: Floats, nulls: Floats
) -> None:
    """Give the features from ``first`` on the null of a class of their own size."""
    for j in range(len(nulls)):
        m, nulls[j] = moments[:, first + j], 0.0
        below, above = m[1] - m[5], m[6] - m[1]
        add_null(nulls[j], _of_sample(m[0], sizes[j]), m[2], m[3], m[4], below, above, inflation[j])


@kernel
def add_strata(
    starts: Offsets,
    columns: Codes,
    powers: Floats,
    totals: Floats,
    sizes: Floats,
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
            factors = _of_sample(n, sizes[s])
            for k in range(starts[s], starts[s + 1]):
                j, p = columns[k], powers[:, k]
                m2, m3, m4 = central(n, p[0], p[min(1, last)], p[min(2, last)], p[last])
                below, above = p[0] / n - low[j], high[j] - p[0] / n
                add_null(nulls[j], factors, m2, m3, m4, below, above, 1.0)


@kernel
def add_covariances(
    pools: Codes,
    columns: Codes,
    x: Floats,
    y: Floats,
    scales: Floats,
    inflation: Floats,
    nulls: Floats,
) -> None:
    """Add to its column the null of Σ y · x in each cell, given the moments of both there.

    Each pool has a factor on y, and one on the cumulants.
    """
    for k in range(len(pools)):
        s, a, b = scales[pools[k]], x[:, k], y[:, k]
        ends = s * (b[5] - b[1]), s * (b[6] - b[1])
        factors = factors_of(b[0], s**2 * b[2], s**3 * b[3], s**4 * b[4], ends[0], ends[1])
        below, above = a[1] - a[5], a[6] - a[1]
        add_null(nulls[columns[k]], factors, a[2], a[3], a[4], below, above, inflation[pools[k]])


@inlined
def _consider(best: Floats, c: int, total: float, size: float) -> None:
    """Keep the class if it is the most surprising so far, by Bennett's bound on its tail."""
    mean, precision, heavy, n = best[4], best[5], best[6], best[7]
    if not 0 < size < n:
        return
    excess = total - size * mean
    tilt = excess * precision / (size * (n - size))
    surprise = excess * tilt * n
    if surprise > best[0]:
        jump = abs(tilt * (n - 2 * size)) * heavy
        if jump > 1e-3:
            surprise *= 2 * ((1 + jump) * math.log1p(jump) - jump) / (jump * jump)
        if surprise > best[0]:
            best[0], best[1], best[2], best[3] = surprise, excess, size, c


@kernel
def best_classes(
    starts: Offsets,
    columns: Codes,
    sums: Floats,
    sizes: Floats,
    largest_first: Array,
    moments: Floats,
    first: int,
    streaks: Codes,
    best: Floats,
) -> None:
    """Fill a feature's row of ``best`` with the surprise, U, size and number of its best class.

    The rows are those of the features from ``first`` on, and the rest of each is scratch. Of the
    classes that have no cell for a feature, only the largest can be the best.
    """
    n, means, second, fourth = moments[0, first:], moments[1, first:], moments[2], moments[4]
    for j in range(len(best)):  # what a cell needs of its feature lies in one row, for the cache
        m2 = second[first + j]
        best[j, :7], best[j, 7], streaks[j] = 0.0, n[j], 0
        if m2 > 0:
            best[j, 4], best[j, 5] = means[j], n[j] / m2
            best[j, 6] = math.sqrt(fourth[first + j] / m2)
    for turn in range(len(largest_first)):
        c = largest_first[turn]
        for k in range(starts[c], starts[c + 1]):
            at = np.uint64(columns[k] - first)
            if at < np.uint64(len(best)):
                prefetch(best[columns[min(k + _AHEAD, len(columns) - 1)] - first], 3)
                streaks[at] += streaks[at] == turn
                _consider(best[at], c, sums[k], sizes[c])
    for j in range(len(best)):
        if streaks[j] < len(largest_first):
            c = largest_first[streaks[j]]
            _consider(best[j], c, 0.0, sizes[c])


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
    return min(log_sum(above, below), 0.0)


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
        return log_normal_tail((u - step / 2) / math.sqrt(variance))
    successes = (u + reach * loss / gain) / step
    if successes <= 0:
        return 0.0
    return _log_beta(successes, (reach - u) / step + 1, loss / step)


@kernel
def log_student(statistic: Floats, df: Floats, out: Floats) -> None:
    """Fill ``out`` with the log chance that the square of Student's t passes ``statistic``."""
    for j in range(len(out)):
        x = df[j] / (df[j] + statistic[j])
        out[j] = _log_beta(df[j] / 2, 0.5, x) if x < 1 else 0.0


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


# Sums over some rows of a sparse table, such as the groups of one class.


@kernel
def add_weighted_rows(
    starts: Array, columns: Array, values: Floats, weights: Floats, sums: Floats
) -> None:
    """Do ``sums += weights @ table``, without reading the rows that have no weight."""
    for row in range(len(weights)):
        weight = weights[row]
        if weight != 0:
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint64(columns[k])] += weight * values[k]


@inlined
def _leader(leaders: Offsets, j: int) -> int:
    while leaders[j] != j:
        leaders[j] = leaders[leaders[j]]
        j = leaders[j]
    return j


@kernel
def connect_columns(starts: Array, columns: Array, leaders: Offsets) -> None:
    """Give each column the first of those that a chain of shared rows joins it to.

    ``leaders`` begins as each column's own number, or as -1 for one that is to be left out.
    """
    for row in range(len(starts) - 1):
        last = -1
        for column in columns[starts[row] : starts[row + 1]]:
            if leaders[column] >= 0:
                leader = _leader(leaders, leaders[column])
                if last >= 0:
                    leaders[max(leader, last)] = leader = min(leader, last)
                last = leader
    for j in range(len(leaders)):
        if leaders[j] >= 0:
            leaders[j] = leaders[leaders[j]]


# The tail of a sample's sum, drawn without replacement from values that are all at hand.
#
# It uses the double saddlepoint approximation of Skovgaard (1987), Saddlepoint expansions for
# conditional distributions, Journal of Applied Probability 24, 875–887.

#: The most values that are tried as the spacing of a lattice.
_SPACINGS = 16


@kernel
def lower_tails(
    starts: Offsets,
    values: Floats,
    n: float,
    share: float,
    inflation: float,
    excess: Floats,
    logs: Floats,
) -> None:
    """Lower each of ``logs`` to the log chance of a sum as far from its mean as ``excess``.

    Column j has the rising ``values`` from ``starts[j]``, which may be shifted in place, and zeros
    up to ``n``. The sample takes ``share`` of them.
    """
    for j in range(len(logs)):
        x, u = values[starts[j] : starts[j + 1]], abs(excess[j])
        if len(x) == n:  # a lattice is measured from one of its points
            least = x[0]
            for k in range(len(x)):
                x[k] -= least
        above = _log_tail(x, n, share, inflation, u)
        below = _log_tail(x, n, 1 - share, inflation, u)  # the rest's sum rises as this one falls
        logs[j] = min(log_sum(above, below), logs[j])


@inlined
def _log_tail(x: Floats, n: float, share: float, inflation: float, u: float) -> float:
    mean, step, bound = x.sum() / n, 0.0, 0.0
    spread = inflation * n * share * (1 - share)
    for is_corrected in (False, True):
        s, t, exponent, determinant = _solve(x, n, mean, share, (u - step / 2) / inflation)
        exponent *= inflation
        # Chernoff's bound holds at any point; it is divided by the chance of the sample's size.
        bound = exponent + math.log(2 * math.pi * spread + 2) / 2
        if not is_corrected:
            step = _lattice_step(x, share, s - t * mean, t)
    if determinant <= 0 or t <= 0 or exponent > -0.5:
        return min(bound, 0.0)
    z = saddlepoint_deviate(exponent, inflation * math.sqrt(determinant / spread), t, step)
    return min(bound, log_normal_tail(min(z, 30.0)))


@inlined
def _solve(
    x: Floats, n: float, mean: float, share: float, u: float
) -> tuple[float, float, float, float]:
    """Tilt each value's log odds of being drawn by s + t · (x - mean), until the sum is u.

    Return s, t, the least exponent met, and the Hessian's determinant, which is 0 for no solution.
    """
    width, odds = max(x[-1], 0.0) - min(x[0], 0.0), math.log(share / (1 - share))
    s = t = least = 0.0
    for _ in range(30):
        exponent = n * math.log1p(-share) - s * n * share - t * u
        count, total, ss, st, tt = -n * share, -u, 0.0, 0.0, 0.0
        for k in range(len(x) + 1):
            d, times = (x[k] - mean, 1.0) if k < len(x) else (-mean, n - len(x))
            logit = odds + s + t * d
            small = math.exp(-abs(logit))
            chance, variance = (1 if logit > 0 else small) / (1 + small), small / (1 + small) ** 2
            exponent += times * (max(logit, 0.0) + math.log1p(small))
            count, total = count + times * chance, total + times * chance * d
            variance *= times
            ss, st, tt = ss + variance, st + variance * d, tt + variance * d * d
        least, determinant = min(least, exponent), ss * tt - st * st
        if determinant <= 1e-12 * ss * tt or least < -100:
            break
        ds, dt = (st * total - tt * count) / determinant, (st * count - ss * total) / determinant
        if abs(ds) + abs(dt) * width < 1e-4:
            return s, t, least, determinant
        damping = min(1.0, (2 + abs(t) * width) / (abs(ds) + abs(dt) * width))
        s, t = s + damping * ds, t + damping * dt
    return s, t, least, 0.0


@inlined
def _lattice_step(x: Floats, share: float, s: float, t: float) -> float:
    """Return the gap that needs a continuity correction.

    It is the greatest of some spacings, each weighted by how closely the tilted sum keeps to it
    (the modulus of its characteristic function) and by the share of its variance that comes from
    values of about that size or more.
    """
    step, odds = 0.0, math.log(share / (1 - share))
    for turn in range(min(_SPACINGS, len(x))):
        spacing = abs(x[turn * (len(x) - 1) // max(min(_SPACINGS, len(x)) - 1, 1)])
        if spacing > step:
            blur = coarse = whole = 0.0
            for value in x:
                small = math.exp(-min(abs(odds + s + t * value), 300))
                variance = small / (1 + small) ** 2
                blur += variance * (1 - math.cos(2 * math.pi * value / spacing))
                coarse += variance * value * value * (2 * abs(value) > spacing)
                whole += variance * value * value
            step = max(step, spacing * math.exp(-blur) * coarse / whole)
    return step
