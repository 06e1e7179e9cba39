"""The tails of the chi-squared distribution, and of the hypergeometric one for Fisher's test."""

import math

import numpy as np

from chisift.arrays import Codes, Floats, Offsets
from chisift.kernels.arithmetic import cross_difference
from chisift.kernels.runtime.jit import inlined, kernel

#: erfcx(z) · (1 + 2z) is nearly a polynomial in (z - PIVOT) / (z + PIVOT).
PIVOT = 3.75
#: A y beyond which the tail is zero for every df that has a finite series.
FAR = 1400.0


@inlined
def _horner(coefficients: Floats, x: Floats, out: Floats) -> None:
    out[:] = 0.0
    for coefficient in coefficients[::-1]:
        for i in range(len(out)):
            out[i] = out[i] * x[i] + coefficient


@kernel
def finite_tail(
    statistic: Floats, series: Floats, erfcx: Floats, scratch: Floats, tail: Floats
) -> None:
    """Turn ``tail`` from exp(-y / 2) into Q, by polynomials that vectorise.

    For even df, Q = exp(-y) · series(y), and ``erfcx`` is empty. For odd df,
    Q = exp(-y) · (erfcx(√y) + √y · series(y)). The exponential comes as two factors because Q
    is still a normal number where exp(-y) is not.
    """
    for first in range(0, len(statistic), scratch.shape[1]):
        x, out = statistic[first : first + scratch.shape[1]], tail[first:]
        argument, scaled, rest = scratch[0, : len(x)], scratch[1, : len(x)], scratch[2, : len(x)]
        for i in range(len(x)):
            argument[i] = min(x[i] / 2, FAR)
        _horner(series, argument, scaled)
        if len(erfcx):
            for i in range(len(x)):
                z = math.sqrt(argument[i])
                scaled[i] *= z
                argument[i] = (z - PIVOT) / (z + PIVOT)
            _horner(erfcx, argument, rest)
            for i in range(len(x)):
                scaled[i] += rest[i] / (1 + 2 * math.sqrt(min(x[i] / 2, FAR)))
        for i in range(len(x)):
            out[i] = min(out[i] * scaled[i] * out[i], 1.0) if x[i] > 0 else 1.0


@kernel
def log_tail(statistic: Floats, df: Floats, out: Floats) -> None:
    """Do ``out[:] = scipy.stats.chi2.logsf(statistic, df)``, without its underflow."""
    for i in range(len(statistic)):
        a, y = df[i] / 2, statistic[i] / 2
        if a <= 0 or y <= 0:
            out[i] = 0.0
        elif y < a + 1:
            out[i] = math.log1p(-math.exp(_log_factor(a, y)) * _lower_series(a, y))
        else:
            out[i] = _log_factor(a, y) - math.log(_upper_fraction(a, y))


@inlined
def _log_factor(a: float, y: float) -> float:
    """Return log(yᵃ e⁻ʸ / Γ(a)); by Stirling's series where its three terms would cancel."""
    if a < 100 or y < a / 2:
        return a * math.log(y) - y - math.lgamma(a)
    excess = (y - a) / a
    correction = (1 / 12 - (1 / 360 - 1 / (1260 * a * a)) / (a * a)) / a
    return a * (math.log1p(excess) - excess) + math.log(a / (2 * math.pi)) / 2 - correction


@inlined
def _lower_series(a: float, y: float) -> float:
    """Return Σ yⁿ / (a (a + 1) ... (a + n))."""
    total = term = 1 / a
    while term > 1e-17 * total:
        a += 1
        term *= y / a
        total += term
    return total


@inlined
def _upper_fraction(a: float, y: float) -> float:
    """Return Legendre's continued fraction for yᵃ e⁻ʸ / Γ(a, y), by Lentz's method."""
    b = y + 1 - a
    value, above, below, n, change = b, b, 0.0, 0, 0.0
    while abs(change - 1) > 1e-15:
        n += 1
        b += 2
        above = b + n * (a - n) / above
        below = 1 / (b + n * (a - n) * below)
        change = above * below
        value *= change
    return value


# Fisher's test of 2×2 tables of whole counts, in logarithms.
#
# A table is given by its margins, which are a feature's ``total``, a class's ``size`` and ``n``,
# and by the count ``a`` of rows that are in both.

#: What Stirling's formula lacks of log(n!), for the n that its series does not serve.
_SMALL = np.array(
    [
        0,
        *(
            math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - math.log(math.tau) / 2
            for n in range(1, 32)
        ),
    ]
)


@inlined
def _stirling_error(n: float) -> float:
    if n < len(_SMALL):
        return float(_SMALL[int(n)])
    square = 1 / (n * n)
    return (1 / 12 - (1 / 360 - square / 1260) * square) / n


@inlined
def _log_chance(a: float, total: float, size: float, n: float) -> float:
    """Return the hypergeometric log-probability, from deviances in which nothing large cancels."""
    b, c = total - a, size - a
    d = n - size - b
    excess = cross_difference(a, b, c, d) / n
    log, root = -_stirling_error(n), 1 / n
    for margin in (total, n - total, size, n - size):
        log += _stirling_error(margin)
        root *= margin
    for observed, expected, difference in (
        (a, total * size / n, excess),
        (b, total * (n - size) / n, -excess),
        (c, (n - total) * size / n, -excess),
        (d, (n - total) * (n - size) / n, excess),
    ):
        log += difference
        if observed > 0:
            near = abs(difference) < expected / 2
            ratio = math.log1p(difference / expected) if near else math.log(observed / expected)
            log -= observed * ratio + _stirling_error(observed)
            root /= math.tau * observed
    return log + math.log(root * (math.tau * math.tau * math.tau)) / 2


@inlined
def _upper_tail(a: float, total: float, size: float, n: float) -> float:
    """Return the probability of ``a`` or more, over that of ``a``."""
    term = tail = 1.0
    while term > 1e-17 * tail:
        term *= (total - a) * (size - a) / ((a + 1) * (n - size - total + a + 1))
        tail += term
        a += 1
    return tail


@inlined
def _log_p(a: float, total: float, size: float, n: float) -> float:
    if min(total, size, n - total, n - size) <= 0:
        return 0.0
    if a * n < total * size:  # count the rest in place of the class, so that the excess is upward
        a, size = total - a, n - size
    # Find the last count below the expected one that is no likelier than ``a``, ties included.
    low, high = max(0.0, total + size - n) - 1, min(a, np.floor(total * size / n) + 1)
    observed = mirrored = 0.0
    probe = a
    while True:
        chance = _log_chance(probe, total, size, n)
        if probe == a:
            observed = chance
        elif chance <= observed + 1e-11 - 1e-14 * observed:
            low, mirrored = probe, chance
        else:
            high = probe
        if high - low <= 1:
            break
        probe = low + 1 if mirrored == 0 else np.floor((low + high) / 2)
    tails = _upper_tail(a, total, size, n)
    if mirrored:
        tails += math.exp(mirrored - observed) * _upper_tail(total - low, total, n - size, n)
    return min(observed + math.log(tails), 0.0)


@kernel
def log_fisher(
    a: Floats, totals: Floats, sizes: Floats, n: Floats, memo: Floats, out: Floats
) -> None:
    """Do ``out[i] = log(scipy.stats.fisher_exact(table i).pvalue)``, without its underflow.

    Rare features share few tables, so ``memo`` has the latest for each hash, and its result.
    """
    for i in range(len(a)):
        key = np.uint64(a[i] * 40_503 + totals[i] * 1_021 + sizes[i] * 2_654_435 + n[i])
        slot = memo[key & np.uint64(len(memo) - 1)]
        if slot[0] != a[i] or slot[1] != totals[i] or slot[2] != sizes[i] or slot[3] != n[i]:
            slot[0], slot[1], slot[2], slot[3] = a[i], totals[i], sizes[i], n[i]
            slot[4] = _log_p(a[i], totals[i], sizes[i], n[i])
        out[i] = slot[4]


@inlined
def _log_factorial(known: Floats, n: float) -> float:
    at = np.uint64(np.int64(n))
    return float(known[at]) if at < np.uint64(len(known)) else math.lgamma(n + 1)


@kernel
def log_chances(
    starts: Offsets,
    features: Codes,
    values: Floats,
    totals: Floats,
    sizes: Floats,
    n: float,
    known: Floats,
    chances: Floats,
    least: Floats,
) -> None:
    """Put each cell's log-probability in ``chances``, and each feature's least in ``least``.

    They are quick, and lowered by their rounding so that none is above its log p. ``known`` holds
    the logarithms of the first factorials, and ``least`` begins as zeros.
    """
    for c in range(len(sizes)):
        size = sizes[c]
        margins = _log_factorial(known, size) + _log_factorial(known, n - size)
        margins -= _log_factorial(known, n) * (1 + 1e-12)
        for k in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
            a, total = values[k], totals[features[k]]
            chance = margins + _log_factorial(known, total) + _log_factorial(known, n - total)
            chance -= _log_factorial(known, a) + _log_factorial(known, total - a)
            chance -= _log_factorial(known, size - a) + _log_factorial(known, n - size - total + a)
            chances[k] = chance
            least[features[k]] = min(least[features[k]], chance)
