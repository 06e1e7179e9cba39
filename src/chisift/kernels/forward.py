"""Loops over the columns of a CSC matrix, for choosing features one after another."""

import math

import numpy as np

from chisift.arrays import Codes, Flags, Floats, Offsets
from chisift.runtime.jit import inlined, kernel


@kernel
def column_sums(
    indptr: Offsets,
    rows: Codes,
    x: Floats,
    columns: Offsets,
    vectors: Floats,
    sums: Floats,
    squares: Floats,
) -> None:
    """Add ``X.T @ vectors`` to ``sums``, and ``X.T ** 2 @`` the first of them to ``squares``."""
    for at in range(len(columns)):
        total, squared = sums[at], squares[at]
        for k in range(np.uint64(indptr[columns[at]]), np.uint64(indptr[columns[at] + 1])):
            row, value = vectors[rows[k]], x[k]
            for t in range(len(total)):
                total[t] += value * row[t]
            for t in range(len(squared)):
                squared[t] += value * value * row[t]


@inlined
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@kernel
def descend(
    indptr: Offsets,
    rows: Codes,
    x: Floats,
    is_common: Flags,
    columns: Offsets,
    slopes: Floats,
    ridge: float,
    sweeps: int,
    y: Floats,
    weights: Floats,
    log_odds: Floats,
) -> None:
    """Improve the ``slopes`` of some columns in a logistic model, by one Newton step each a sweep.

    A common column moves about its mean, as the constant would hold it back.
    """
    for turn in range(sweeps * len(columns)):
        at = turn % len(columns)
        start, stop = np.uint64(indptr[columns[at]]), np.uint64(indptr[columns[at] + 1])
        excess = squares = first = mass = centre = 0.0
        for k in range(start, stop):
            i = rows[k]
            mean = _chance(log_odds[i])
            variance = weights[i] * mean * (1 - mean)
            excess += weights[i] * (y[i] - mean) * x[k]
            mass, first, squares = (
                mass + variance,
                first + variance * x[k],
                squares + variance * x[k] ** 2,
            )
        if is_common[columns[at]]:
            mass = residual = 0.0
            for i in range(len(y)):
                mean = _chance(log_odds[i])
                mass += weights[i] * mean * (1 - mean)
                residual += weights[i] * (y[i] - mean)
            centre = first / mass
            excess, squares = excess - centre * residual, squares - centre * first
        if not squares > 0:
            continue
        step, size = (excess - ridge * slopes[at]) / (squares + ridge), math.sqrt(squares / mass)
        step = math.copysign(math.log1p(abs(step) * size), step) / size  # never overshoot far
        slopes[at] += step
        for k in range(start, stop):
            log_odds[rows[k]] += step * x[k]
        if centre != 0:
            for i in range(len(y)):
                log_odds[i] -= step * centre


@kernel
def restate(
    rows: Codes,
    y: Floats,
    weights: Floats,
    log_odds: Floats,
    c: int,
    vectors: Floats,
    totals: Floats,
) -> None:
    """Bring class c's variance and residual up to date in some rows, and their ``totals`` too."""
    for i in rows:
        mean = _chance(log_odds[i])
        variance, residual = weights[i] * mean * (1 - mean), weights[i] * (y[i] - mean)
        totals[0, c] += variance - vectors[i, 0, c]
        totals[1, c] += residual - vectors[i, 1, c]
        vectors[i, 0, c], vectors[i, 1, c] = variance, residual


@kernel
def append_column(
    rows: Codes, x: Floats, number: int, ends: Offsets, numbers: Codes, values: Floats
) -> None:
    """Add a column to a CSR matrix whose rows have room past their ``ends``."""
    for k in range(len(rows)):
        end = ends[rows[k]]
        numbers[end], values[end], ends[rows[k]] = number, x[k], end + 1


@kernel
def row_sums(
    rows: Codes,
    x: Floats,
    starts: Offsets,
    ends: Offsets,
    numbers: Codes,
    values: Floats,
    sums: Floats,
) -> None:
    """Add ``x @ matrix[rows]`` to ``sums``, for the matrix of `append_column`."""
    for k in range(len(rows)):
        for at in range(np.uint64(starts[rows[k]]), np.uint64(ends[rows[k]])):
            sums[numbers[at]] += x[k] * values[at]
