"""The upper tail of the chi-squared distribution, Q(df / 2, y) for y = statistic / 2."""

import math

from chisift.arrays import Floats
from chisift.runtime.jit import inlined, kernel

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
