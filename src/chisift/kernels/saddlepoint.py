"""The tail of a sample's sum, drawn without replacement from values that are all at hand.

It uses the double saddlepoint approximation of Skovgaard (1987), Saddlepoint expansions for
conditional distributions, Journal of Applied Probability 24, 875–887.
"""

import math

from chisift.arrays import Floats, Offsets
from chisift.runtime.jit import inlined, kernel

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
        logs[j] = min(max(above, below) + math.log1p(math.exp(-abs(above - below))), logs[j])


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
    root = math.sqrt(-2 * exponent)
    scale = inflation * math.sqrt(determinant / spread)
    scale *= 2 * math.sinh(min(t * step / 2, 300)) / step if step else t
    z = min(root + math.log(scale / root) / root, 30.0)
    return min(bound, math.log(math.erfc(z / math.sqrt(2)) / 2))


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
