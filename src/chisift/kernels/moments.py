"""Each column's mean, central moments and range, in one pass.

Powers are summed about one of the column's own values, which keeps the digits of values such as
timestamps. The sums have a field for each of: the weight of the values, the first to fourth
powers, the least value, the greatest, and the origin. A NaN is left out.
"""

import numpy as np

from chisift.arrays import Array, Floats, Offsets
from chisift.kernels.arithmetic import value_at, weight_of
from chisift.runtime.jit import inlined, kernel

FIELDS = 8


@inlined
def _add(sums: Floats, x: float, weight: float) -> None:
    if sums[0] == 0:
        sums[5] = sums[6] = sums[7] = x
    d = x - sums[7]
    square = weight * d * d
    sums[0] += weight
    sums[1] += weight * d
    sums[2] += square
    sums[3] += square * d
    sums[4] += square * d * d
    sums[5], sums[6] = min(sums[5], x), max(sums[6], x)


@kernel
def dense_powers(values: Array, weights: Floats | None, tile: Floats, sums: Floats) -> None:
    """Fill ``sums``, fields × columns, whose origins and ranges the caller has begun.

    Rows are copied to a small ``tile`` of floats, so that any type and order vectorises.
    """
    height, width = tile.shape
    for left in range(0, values.shape[1], width):
        right = min(left + width, values.shape[1])
        n, first, second = sums[0][left:right], sums[1][left:right], sums[2][left:right]
        third, fourth = sums[3][left:right], sums[4][left:right]
        low, high, origin = sums[5][left:right], sums[6][left:right], sums[7][left:right]
        for top in range(0, len(values), height):
            block = values[top : top + height, left:right]
            _copy(block, tile)
            for i in range(len(block)):
                weight, x = float(weight_of(weights, top + i)), tile[i]
                if weight == 0:
                    continue
                for j in range(len(n)):
                    n[j] += weight if x[j] == x[j] else 0.0
                    low[j] = x[j] if x[j] < low[j] else low[j]
                    high[j] = x[j] if x[j] > high[j] else high[j]
                for j in range(len(n)):
                    d = x[j] - origin[j] if x[j] == x[j] else 0.0
                    square = weight * d * d
                    first[j] += weight * d
                    second[j] += square
                    third[j] += square * d
                    fourth[j] += square * d * d


@inlined
def _copy(block: Array, tile: Floats) -> None:
    if block.strides[0] < block.strides[1]:
        for j in range(block.shape[1]):
            for i in range(len(block)):
                tile[i, j] = block[i, j]
    else:
        for i in range(len(block)):
            for j in range(block.shape[1]):
                tile[i, j] = block[i, j]


@kernel
def sparse_powers(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    weights: Floats | None,
    by_row: bool,
    first: int,
    pending: Floats,
    unknown: Floats,
    sums: Floats,
) -> None:
    """Add the non-zero values of the rows or columns from ``first`` on to columns × fields.

    Repeated entries are first added up in ``pending``, which is left as zeros. ``unknown`` gets
    the weight of each column's NaNs.
    """
    for major in range(first, first + len(indptr) - 1):
        start, stop = np.uint64(indptr[major - first]), np.uint64(indptr[major - first + 1])
        for k in range(start, stop):
            pending[indices[k]] += value_at(data, k)
        for k in range(start, stop):
            minor = np.int64(indices[k])
            x, pending[minor] = pending[minor], 0.0
            row, column = (major, minor) if by_row else (minor, major)
            weight = weight_of(weights, row)
            if x != x:
                unknown[column] += weight
            elif x != 0 and weight != 0:
                _add(sums[column], x, weight)


@inlined
def _merge(
    out: Floats,
    j: int,
    n: float,
    mean: float,
    m2: float,
    m3: float,
    m4: float,
    low: float,
    high: float,
) -> None:
    """Join a sample to column j by Pébay's formulas."""
    if n <= 0:
        return
    if out[0, j] == 0:
        out[1, j], out[5, j], out[6, j] = mean, low, high
    total = out[0, j] + n
    a, b, d = out[0, j] / total, n / total, mean - out[1, j]
    between = d * d * total * a * b
    out[4, j] += (
        m4
        + between * d * d * (1 - 3 * a * b)
        + 6 * d * d * (a * a * m2 + b * b * out[2, j])
        + 4 * d * (a * m3 - b * out[3, j])
    )
    out[3, j] += m3 + between * d * (a - b) + 3 * d * (a * m2 - b * out[2, j])
    out[2, j] += m2 + between
    out[1, j] = out[1, j] + b * d if b < 0.5 else mean - a * d
    out[0, j], out[5, j], out[6, j] = total, min(out[5, j], low), max(out[6, j], high)


@kernel
def merge_moments(more: Floats, out: Floats) -> None:
    """Join the samples in ``more`` to those in ``out``; both are laid out as `Moments.fields`."""
    for j in range(out.shape[1]):
        m = more[:, j]
        _merge(out, j, m[0], m[1], m[2], m[3], m[4], m[5], m[6])


@inlined
def central(n: float, s1: float, s2: float, s3: float, s4: float) -> tuple[float, float, float]:
    """Turn sums of powers into sums of the second to fourth powers about the mean."""
    mean = s1 / n
    m2 = s2 - mean * s1
    if m2 <= 1e-13 * s2:  # no more than rounding
        return 0.0, 0.0, 0.0
    m3 = s3 - mean * (3 * s2 - 2 * mean * s1)
    return m2, m3, max(s4 - mean * (4 * s3 - mean * (6 * s2 - 3 * mean * s1)), m2 * m2 / n)


@kernel
def merge_powers(sums: Floats, out: Floats) -> None:
    """Join sums of powers, columns × fields, to the moments in ``out``."""
    for j in range(len(sums)):
        s = sums[j]
        if s[0] > 0:
            m2, m3, m4 = central(s[0], s[1], s[2], s[3], s[4])
            _merge(out, j, s[0], s[7] + s[1] / s[0], m2, m3, m4, s[5], s[6])


@kernel
def merge_zeros(total: float, unknown: Floats, out: Floats) -> None:
    """Join to each column the zeros that bring its weight, with the ``unknown``, to ``total``."""
    for j in range(len(unknown)):
        zeros = total - unknown[j] - out[0, j]
        if zeros > 1e-12 * total:
            _merge(out, j, zeros, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
