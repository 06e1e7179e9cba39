"""The tails of a score statistic whose rows are independent Bernoulli trials."""

import math
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import (
    exp_of_negative,
    log_normal_tail,
    log_sum,
    logarithm,
    saddlepoint_deviate,
)
from chisift.kernels.runtime.instructions import plus_in_any_order
from chisift.kernels.runtime.jit import inlined, kernel

#: The chi-squared tail stands where the next terms of its series change it by less than this.
CLOSE_ENOUGH = 0.05
#: A tail whose logarithm is so far below the other's adds nothing to it.
_NEGLIGIBLE = 25
#: A column that is in more than this share of the rows has all their terms written out at once.
_COMMON = 1 / 8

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

    Column j's g is its x less its stratum's mean and ``basis @ projections[j]``. If it is rare, the
    rows that hold it are summed one by one; then the rest of their strata, and then all rows, for
    as long as those left hold much of its ``variance``. What is left adds a normal term. ``steps``
    is the gap between the values that its score can take. ``trials`` is `Model.trials`. ``means``,
    by stratum, and ``stamps``, by row and then by stratum, start as zeros.
    """
    for j in range(len(logs)):
        held, values = rows[indptr[j] : indptr[j + 1]], x[indptr[j] : indptr[j + 1]]
        known = strata, means, basis, projections[j], trials, scratch
        n, rest, stamp = len(held), variance[j], np.uint32(j + 1)
        for k in range(np.uint64(n)):
            means[np.uint64(strata[held[k]])] += trials[3, held[k]] * values[k]
        if n <= _COMMON * len(strata):
            for k in range(n):
                rest -= _put_term(known, held[k], values[k], k)
                stamps[held[k]] = stamp
            for i in held[: n * (rest > variance[j] / 10)]:
                s = strata[i]
                if stamps[len(strata) + s] != stamp:
                    stamps[len(strata) + s] = stamp
                    others = members[starts[s] : starts[s + 1]]
                    n, rest = _put_zeros(known, others, stamps, stamp, n, rest)
        if rest > variance[j] / 10:
            n, rest = len(strata), variance[j] - _put_all(known, held, values)
        if len(held) < len(means):
            for i in held:
                means[strata[i]] = 0.0
        else:
            means[:] = 0.0
        u = abs(score_vector[j])
        skew, kurtosis = _departures(scratch, n, u / variance[j])
        if skew * skew / 72 + abs(kurtosis) / 24 < CLOSE_ENOUGH:
            continue
        u, rest = u - steps[j] / 2, max(rest, 0.0)
        if u * u < variance[j] / 100:
            logs[j] = 0.0
            continue
        u, both = math.copysign(u, skew), -np.inf
        for side in (u, -u):  # the heavier first, beside which the other is often negligible
            one = _log_tail(scratch, n, rest, side, side / variance[j], steps[j], both)
            both = log_sum(one, both)
        logs[j] = min(both, 0.0)


@inlined
def _put_term(known: _Known, i: int, x: float, at: int) -> float:
    """Write row i's g, mean and number of trials in a column of scratch; return its variance."""
    strata, means, basis, projections, trials, terms = known
    g, mean, count = x - means[np.uint64(strata[i])], trials[0, i], trials[1, i]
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
            rest -= _put_term(known, i, 0.0, n)
            n += 1
    return n, rest


@inlined
def _put_all(known: _Known, held: Codes, values: Floats) -> float:
    """Do `_put_term` for every row, in loops that vectorise."""
    strata, means, basis, projections, trials, terms = known
    g, n, variance = terms[0], np.uint64(len(strata)), 0.0
    for i in range(n):
        g[i] = -means[np.uint64(strata[i])]
    for k in range(np.uint64(len(held))):
        g[held[k]] += values[k]
    for t in range(len(basis)):
        row, projection = basis[t], projections[t]
        for i in range(n):
            g[i] -= row[i] * projection
    for i in range(n):
        g[i], mean, count = g[i] * trials[2, i], trials[0, i], trials[1, i]
        terms[1, i], terms[2, i] = mean, count
        variance = plus_in_any_order(variance, count * mean * (1 - mean) * g[i] * g[i])
    return variance


@inlined
def _departures(terms: Floats, n: int, t: float) -> tuple[float, float]:
    """Return the third and the fourth cumulant of t times the sum of the first n terms."""
    third = fourth = 0.0
    for k in range(np.uint64(n)):
        s, mu = terms[0, k] * t, terms[1, k]
        part = terms[2, k] * mu * (1 - mu) * s * s * s
        third = plus_in_any_order(third, part * (1 - 2 * mu))
        fourth = plus_in_any_order(fourth, part * s * (1 - 6 * mu * (1 - mu)))
    return third, fourth


@inlined
def _term(terms: Floats, k: np.uint64, sign: float) -> tuple[float, float, float]:
    """Return g, mean and trials as seen from the class that has g ≥ 0, where none overflows."""
    g, mu = sign * terms[0, k], terms[1, k]
    mu = 1 - mu if g < 0 else mu
    varies = (mu > 0) & (mu < 1)
    return abs(g) if varies else 0.0, mu if varies else 0.5, terms[2, k]


@inlined
def _derivatives(terms: Floats, n: int, sign: float, t: float) -> tuple[float, float, float]:
    """Return the first three of K at t. The last row of ``terms`` gets what `_level` needs."""
    slope = curvature = third = 0.0
    for k in range(np.uint64(n)):
        g, mu, w = _term(terms, k, sign)
        terms[3, k] = total = mu + (1 - mu) * exp_of_negative(-g * t)
        tilted = mu / total
        spread = w * g * g * tilted * (1 - tilted)
        slope = plus_in_any_order(slope, w * g * (tilted - mu))
        curvature = plus_in_any_order(curvature, spread)
        third = plus_in_any_order(third, spread * g * (1 - 2 * tilted))
    return slope, curvature, third


@inlined
def _level(terms: Floats, n: int, sign: float, t: float) -> float:
    """Return K itself, at the t of the last `_derivatives`."""
    level = 0.0
    for k in range(np.uint64(n)):
        g, mu, w = _term(terms, k, sign)
        level = plus_in_any_order(level, w * (logarithm(terms[3, k]) + g * t * (1 - mu)))
    return level


@inlined
def _log_tail(
    terms: Floats, n: int, rest: float, u: float, t: float, step: float, other_tail: float
) -> float:
    """Return the log chance of a sum beyond u, by Barndorff-Nielsen's formula.

    Halley's method solves K′(t) = u, for the cumulant generating function K, within a bracket.
    """
    sign, low, high, bound = math.copysign(1.0, u), 0.0, np.inf, 0.0
    t, u, curvature = abs(t), abs(u), 0.0
    for turn in range(100):
        slope, curvature, third = _derivatives(terms, n, sign, t)
        short, curvature = u - slope - rest * t, curvature + rest
        is_found = short**2 <= 1e-8 * curvature or turn == 99
        low, high = (t, high) if short > 0 else (low, t)
        is_unreachable = high == np.inf and curvature * t < 1e-6 * short
        if is_found or is_unreachable or (turn == 0 and other_tail > -np.inf):
            # Chernoff's, which holds at any t
            bound = min(bound, _level(terms, n, sign, t) + rest * t * t / 2 - t * u)
        if is_found:
            break
        if is_unreachable or bound < other_tail - _NEGLIGIBLE:
            return bound
        t = min(t + short / max(curvature + short * third / (2 * curvature), curvature / 2), 4 * t)
        t = t if low < t < high else (low + high) / 2
    return min(bound, log_normal_tail(saddlepoint_deviate(bound, math.sqrt(curvature), t, step)))
