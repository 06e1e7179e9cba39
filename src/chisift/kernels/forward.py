"""Loops over the columns of a CSC matrix, for choosing features one after another."""

import math

import numpy as np

from chisift.arrays import Codes, Flags, Floats, Offsets
from chisift.kernels.conditional import ROUNDING
from chisift.runtime.jit import inlined, kernel
from chisift.runtime.lanes import LANES, add_scaled, load


@kernel
def column_means(indptr: Offsets, rows: Codes, x: Floats, shares: Floats, means: Floats) -> None:
    """Fill ``means`` with those of ``X != 0``, of ``X`` and of its square, by the rows' shares."""
    for j in range(len(indptr) - 1):
        fill = first = second = 0.0
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            share = shares[rows[k]]
            fill, first, second = fill + share, first + share * x[k], second + share * x[k] ** 2
        means[0, j], means[1, j], means[2, j] = fill, first, second


@kernel
def score_columns(
    indptr: Offsets,
    rows: Codes,
    x: Floats,
    columns: Offsets,
    vectors: Floats,
    totals: Floats,
    novelty: Floats,
    ridges: Floats,
    sums: Floats,
    statistic: Floats,
) -> None:
    """Fill in `Sums.statistic` of some columns for each class, with the sign of O - E.

    A row of ``vectors`` has, for each class in turn: W; the residual; W times each of the
    covariates' rows of the basis. A row of ``sums``, zero at first, is left with the constant's
    shadow, O - E and the other projections in their places, and then x′Wx.
    """
    n_classes, width = totals.shape[1], vectors.shape[1]
    for at in range(len(columns)):
        j, out = columns[at], sums[at]
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            row, value = vectors[rows[k]], x[k]
            for t in range(0, width, LANES):
                add_scaled(out, t, load(row, t, LANES), value)
            for t in range(0, n_classes, LANES):
                add_scaled(out, width + t, load(row, t, LANES), value * value)
        for c in range(n_classes):
            mean, squares = out[c] / totals[0, c], out[width + c]
            excess = (out[n_classes + c] - mean * totals[1, c]) * math.sqrt(novelty[j])
            variance = squares - mean * out[c]
            out[c], out[n_classes + c] = out[c] / math.sqrt(totals[0, c]), excess
            for t in range(2 * n_classes + c, width, n_classes):
                variance -= out[t] ** 2
            varies = variance > ROUNDING * squares
            statistic[at, c] = excess * abs(excess) / (variance + ridges[j]) if varies else 0.0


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
    other = totals.shape[1] + c
    for i in rows:
        mean = _chance(log_odds[i])
        variance, residual = weights[i] * mean * (1 - mean), weights[i] * (y[i] - mean)
        totals[0, c] += variance - vectors[i, c]
        totals[1, c] += residual - vectors[i, other]
        vectors[i, c], vectors[i, other] = variance, residual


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
