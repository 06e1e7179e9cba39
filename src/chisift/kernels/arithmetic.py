"""Sums that keep their accuracy when the totals are huge, and functions that vectorise."""

import math

import numpy as np

from chisift.arrays import Array, Codes, Floats
from chisift.kernels.runtime.instructions import multiply_add, polynomial
from chisift.kernels.runtime.jit import inlined, kernel


@inlined
def cross_difference(a: float, b: float, c: float, d: float) -> float:
    """Return ``a * d - b * c`` to within two roundings, however closely the products cancel."""
    product = b * c
    return float(multiply_add(a, d, -product) + multiply_add(-b, c, product))


@inlined
def accumulate(totals: Floats, carries: Floats | None, at: int, value: float) -> None:
    """Do ``totals[at] += value``; with ``carries``, by Kahan's compensated summation."""
    if carries is None:
        totals[at] += value
    else:
        value += carries[at]
        total = totals[at] + value
        carries[at] = value - (total - totals[at])
        totals[at] = total


@inlined
def flush(partial: Array, totals: Floats) -> None:
    """Move ``partial`` into ``totals``, leaving behind only what rounding would have lost."""
    for j in range(len(totals)):
        total = totals[j] + partial[j]
        partial[j] -= total - totals[j]
        totals[j] = total


@inlined
def weight_of(weights: Floats | None, row: int) -> float:
    """Return a row's weight. The default is an integer, so that integer sums stay integers."""
    if weights is None:
        return 1
    return weights[row]  # type: ignore[no-any-return]


@inlined
def value_at(data: Array | None, k: int) -> float:
    """Return an entry of a sparse matrix; without ``data`` every entry is 1."""
    if data is None:
        return 1.0
    return float(data[k])


@kernel
def add_at(totals: Array, carries: Floats | None, codes: Codes, values: Floats | None) -> None:
    """Do ``np.add.at(totals, codes, values)``, where the values are ones if not given."""
    for i in range(len(codes)):
        accumulate(totals, carries, codes[i], weight_of(values, i))


# A loop that calls the C library's `exp` or `log` takes one value at a time.

_LOG_2 = math.log(2)
#: Adding this rounds a float to a whole number, which its last bits then hold.
_ROUNDER = 1.5 * 2**52
#: Taylor's coefficients of eˣ, and those of 2 artanh(x) / x in x², from the highest.
_EXP = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ARTANH = tuple(2 / k for k in range(19, 0, -2))
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)


@inlined
def exp_of_negative(x: float) -> float:
    """Return eˣ for x ≤ 0, to 14 digits, but never less than e⁻⁷⁰⁸."""
    x = x if x > -708 else -708.0
    halvings = np.float64(x * (1 / _LOG_2) + _ROUNDER)
    power = np.int64((halvings.view(np.int64) + 1023) << 52).view(np.float64)
    return float(polynomial(_EXP, multiply_add(_ROUNDER - halvings, _LOG_2, x)) * power)


@inlined
def logarithm(x: float) -> float:
    """Return the natural logarithm of a positive, normal float."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _ROOT_HALF) >> 52
    near_one = np.int64(bits - (doublings << 52)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    return float(np.int32(doublings) * _LOG_2 + ratio * polynomial(_ARTANH, ratio * ratio))


@inlined
def log_sum(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b))."""
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@inlined
def log_normal_tail(z: float) -> float:
    """Return the log of the chance that a standard normal deviate exceeds ``z``."""
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))


@inlined
def saddlepoint_deviate(exponent: float, spread: float, tilt: float, step: float) -> float:
    """Return Barndorff-Nielsen's r*, for a sum that moves in steps of ``step``, or else 0."""
    root = math.sqrt(-2 * exponent)
    scale = spread * (2 * math.sinh(min(tilt * step / 2, 300)) / step if step else tilt)
    return root + math.log(scale / root) / root
