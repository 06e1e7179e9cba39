"""The tails of a score statistic whose rows are independent Bernoulli trials."""

import math
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.runtime.jit import inlined, kernel

#: The chi-squared tail stands where the next terms of its series change it by less than this.
CLOSE_ENOUGH = 0.05

_Known: TypeAlias = tuple[Offsets, Floats, Floats, Floats, Floats, Floats]


@kernel
def saddlepoint_tails(
    indptr: Offsets,
    rows: Array,
    x: Floats,
    projections: Floats,
    score_vector: Floats,
    variance: Floats,
    steps: Floats,
    strata: Offsets,
    starts: Offsets,
    members: Codes,
    basis: Floats,
    trials: Floats,
    scratch: Floats,
    means: Floats,
    stamps: Codes,
    logs: Floats,
) -> None:
    """Correct ``logs``, the log p-values of some sparse columns, for the skew of Σ g (y - mean).

    Column j's g is its x less its stratum's mean and ``basis @ projections[j]``. The rows that hold
    it are summed one by one; then the rest of their strata, and then all rows, for as long as those
    left hold much of its ``variance``. What is left adds a normal term. ``steps`` is the gap
    between the values that its score can take. ``trials`` is `Model.trials`. ``means``, by stratum,
    and ``stamps``, by row and then by stratum, start as zeros.
    """
    for j in range(len(logs)):
        held, values = rows[indptr[j] : indptr[j + 1]], x[indptr[j] : indptr[j + 1]]
        known = strata, means, basis, projections[j], trials, scratch
        n, rest, stamp = len(held), variance[j], np.uint32(j + 1)
        for k in range(n):
            means[strata[held[k]]] += trials[3, held[k]] * values[k]
            stamps[held[k]] = stamp
        for k in range(n):
            rest -= _put_term(known, held[k], values[k], k)
        if rest > variance[j] / 10:
            for i in held:
                s = strata[i]
                if stamps[len(strata) + s] != stamp:
                    stamps[len(strata) + s] = stamp
                    n, rest = _put_zeros(
                        known, members[starts[s] : starts[s + 1]], stamps, stamp, n, rest
                    )
        if rest > variance[j] / 10:
            n, rest = _put_zeros(known, members, stamps, stamp, n, rest)
        for i in held:
            means[strata[i]] = 0.0
        terms, u = scratch[:, :n], abs(score_vector[j])
        if _is_nearly_normal(terms, u / variance[j]):
            continue
        u, rest = u - steps[j] / 2, max(rest, 0.0)
        if u * u < variance[j] / 100:
            logs[j] = 0.0
            continue
        above = _log_tail(terms, rest, u, u / variance[j], steps[j])
        below = _log_tail(terms, rest, -u, -u / variance[j], steps[j])
        logs[j] = min(max(above, below) + math.log1p(math.exp(-abs(above - below))), 0.0)


@inlined
def _put_term(known: _Known, i: int, x: float, at: int) -> float:
    """Write row i's g, mean and number of trials in a column of scratch; return its variance."""
    strata, means, basis, projections, trials, terms = known
    g, mean, count = x - means[strata[i]], trials[0, i], trials[1, i]
    for t in range(len(basis)):
        g -= basis[t, i] * projections[t]
    g *= trials[2, i]
    terms[0, at], terms[1, at], terms[2, at] = g, mean, count
    return float(count * mean * (1 - mean) * g * g)


@inlined
def _put_zeros(
    known: _Known, rows: Codes, stamps: Codes, stamp: np.uint32, n: int, rest: float
) -> tuple[int, float]:
    """Append the terms of those rows that have none yet."""
    for i in rows:
        if stamps[i] != stamp:
            stamps[i] = stamp
            rest -= _put_term(known, i, 0.0, n)
            n += 1
    return n, rest


@inlined
def _is_nearly_normal(terms: Floats, t: float) -> bool:
    third = fourth = 0.0
    for k in range(terms.shape[1]):
        s, mu = terms[0, k] * t, terms[1, k]
        part = terms[2, k] * mu * (1 - mu) * s * s * s
        third += part * (1 - 2 * mu)
        fourth += part * s * (1 - 6 * mu * (1 - mu))
    return third * third / 72 + abs(fourth) / 24 < CLOSE_ENOUGH


@inlined
def _log_tail(terms: Floats, rest: float, u: float, t: float, step: float) -> float:
    """Return the log chance of a sum beyond u, by Barndorff-Nielsen's formula.

    Newton's method solves K′(t) = u, for the cumulant generating function K, within a bracket.
    """
    sign, low, high, bound = math.copysign(1.0, u), 0.0, np.inf, 0.0
    t, u, curvature = abs(t), abs(u), 0.0
    for _ in range(100):
        level, slope, curvature = rest * t * t / 2, rest * t, rest
        for k in range(terms.shape[1]):
            g, mu, w = sign * terms[0, k], terms[1, k], terms[2, k]
            if g < 0:  # the same term, seen from the other class, cannot overflow
                g, mu = -g, 1 - mu
            if 0 < mu < 1:
                total = mu + (1 - mu) * math.exp(-g * t)
                level += w * (math.log(total) + g * t * (1 - mu))
                slope += w * g * (mu / total - mu)
                curvature += w * g * g * (mu / total) * (1 - mu / total)
        bound = min(bound, level - t * u)  # Chernoff's, which holds at any t
        if (slope - u) ** 2 <= 1e-8 * curvature:
            break
        low, high = (t, high) if slope < u else (low, t)
        if high == np.inf and curvature * t < 1e-6 * (u - slope):
            return bound  # no sum gets as far
        t = min(t + (u - slope) / curvature, 4 * t)
        t = t if low < t < high else (low + high) / 2
    root = math.sqrt(-2 * bound)
    scale = math.sqrt(curvature) * (2 * math.sinh(min(t * step / 2, 300)) / step if step else t)
    z = root + math.log(scale / root) / root
    if z < 30:
        return min(bound, math.log(math.erfc(z / math.sqrt(2)) / 2))
    return min(bound, -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)))
