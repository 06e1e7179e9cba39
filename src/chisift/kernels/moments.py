"""Sums of the powers of values and of weights, and the moments that come of them.

Powers are summed about one of the column's own values, which keeps the digits of values such as
timestamps. The sums have a field for each of: the weight of the values, the first to fourth
powers, the least value, the greatest, and the origin. A NaN is left out.
"""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import value_at, weight_of
from chisift.kernels.runtime.instructions import multiply_add, prefetch
from chisift.kernels.runtime.jit import inlined, kernel

FIELDS = 8
#: Rows and columns of a dense matrix that are read at a time.
_HEIGHT, _WIDTH = 8, 264
#: Where the scratch array of `dense_powers` has its values and their rows' weights, and its length.
_TILE = FIELDS * _WIDTH
_WEIGHTS = _TILE + _HEIGHT * _WIDTH
SCRATCH = _WEIGHTS + _HEIGHT
_Powers = tuple[float, float, float, float, float]


@kernel
def dense_powers(values: Array, weights: Floats | None, scratch: Floats, sums: Floats) -> None:
    """Fill ``sums``, fields × columns, whose origins and ranges the caller has begun.

    ``scratch`` holds a strip of the sums and then a tile of values as floats. Being one array with
    fixed offsets, it lets the loop vectorise for any type and order of values.
    """
    # The processor reads ahead in only a few columns at once.
    width = 16 if values.strides[0] < values.strides[1] else _WIDTH
    for left in range(0, values.shape[1], width):
        strip = sums[:, left : left + width]
        _copy(sums, 0, FIELDS, left, strip.shape[1], scratch)
        for top in range(0, len(values), _HEIGHT):
            height = min(_HEIGHT, len(values) - top)
            _copy(values, top, height, left, strip.shape[1], scratch[_TILE:])
            for i in range(_HEIGHT):
                weight = weight_of(weights, top + i) if i < height else 0.0
                scratch[_WEIGHTS + i] = weight
                if weight == 0:
                    scratch[_TILE + i * _WIDTH : _TILE + (i + 1) * _WIDTH] = np.nan
            _add_tile(scratch, strip.shape[1])
        for field in range(FIELDS):
            for j in range(strip.shape[1]):
                strip[field, j] = scratch[field * _WIDTH + j]


@inlined
def _copy(values: Array, top: int, height: int, left: int, width: int, tile: Floats) -> None:
    for i in range(height):
        row, out = values[top + i][left:], tile[i * _WIDTH :]
        for j in range(width):
            out[j] = row[j]


@inlined
def _add_tile(scratch: Floats, width: int) -> None:
    for first in range(0, _HEIGHT, 4):
        tile, w = scratch[_TILE + first * _WIDTH :], scratch[_WEIGHTS + first :]
        w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
        # Whole vectors of columns are quicker than a remainder; the extra ones are never read back.
        for j in range((width + 7) // 8 * 8):
            s, origin = scratch, scratch[7 * _WIDTH + j]
            sums = s[j], s[_WIDTH + j], s[2 * _WIDTH + j], s[3 * _WIDTH + j], s[4 * _WIDTH + j]
            bounds = s[5 * _WIDTH + j], s[6 * _WIDTH + j]
            sums, bounds = _with_value(sums, bounds, tile[j], origin, w0)
            sums, bounds = _with_value(sums, bounds, tile[_WIDTH + j], origin, w1)
            sums, bounds = _with_value(sums, bounds, tile[2 * _WIDTH + j], origin, w2)
            sums, bounds = _with_value(sums, bounds, tile[3 * _WIDTH + j], origin, w3)
            s[j], s[_WIDTH + j], s[2 * _WIDTH + j], s[3 * _WIDTH + j], s[4 * _WIDTH + j] = sums
            s[5 * _WIDTH + j], s[6 * _WIDTH + j] = bounds


@inlined
def _with_value(
    sums: _Powers, bounds: tuple[float, float], x: float, origin: float, weight: float
) -> tuple[_Powers, tuple[float, float]]:
    (n, first, second, third, fourth), (low, high) = sums, bounds
    d = x - origin if x == x else 0.0
    weighted, square = weight * d, d * d
    return (
        n + (weight if x == x else 0.0),
        first + weighted,
        multiply_add(weighted, d, second),
        multiply_add(weighted, square, third),
        multiply_add(weighted * d, square, fourth),
    ), (x if x < low else low, x if x > high else high)


@kernel
def sparse_powers(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    weights: Floats | None,
    by_row: bool,
    first: int,
    places: Offsets,
    pending: Floats,
    ones: Floats,
    unknown: Floats,
    sums: Floats,
) -> None:
    """Add the non-zero values of the rows or columns from ``first`` on to columns × fields.

    Repeated entries are first added up in ``pending``, which is left as zeros. ``unknown`` gets
    the weight of each column's NaNs. Most counts are 1, and ``ones`` takes their weight in an
    eighth of the cache. ``places`` is scratch, as long as the longest row or column.
    """
    for major in range(first, first + len(indptr) - 1):
        start, stop = np.uint64(indptr[major - first]), np.uint64(indptr[major - first + 1])
        has_no_repeats, n_others = True, 0
        for k in range(start + np.uint64(1), stop):
            has_no_repeats &= indices[k - np.uint64(1)] < indices[k]
        for k in range(start, stop):
            is_one, minor = has_no_repeats & (value_at(data, k) == 1), np.int64(indices[k])
            row, column = (major, minor) if by_row else (minor, major)
            ones[np.uint64(column)] += is_one * weight_of(weights, row)
            places[n_others] = k
            n_others += not is_one
        for i in range(n_others):
            at = np.uint64(places[i])
            pending[indices[at]] += value_at(data, at)
            if by_row:
                prefetch(sums[indices[at]], 0)
                prefetch(sums[indices[at]], FIELDS - 1)
        for i in range(n_others):
            at = np.uint64(places[i])
            minor = np.int64(indices[at])
            x, pending[indices[at]] = pending[indices[at]], 0.0
            row, column = (major, minor) if by_row else (minor, major)
            weight = float(weight_of(weights, row))
            if x != x:
                unknown[column] += weight
            elif x != 0 and weight != 0:
                s = sums[np.uint64(column)]
                is_new = s[0] == 0
                s[5], s[6], s[7] = (
                    x if is_new else s[5],
                    x if is_new else s[6],
                    x if is_new else s[7],
                )
                added = _with_value((s[0], s[1], s[2], s[3], s[4]), (s[5], s[6]), x, s[7], weight)
                (s[0], s[1], s[2], s[3], s[4]), (s[5], s[6]) = added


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
def merge_ones(weights: Floats, out: Floats) -> None:
    """Join to each column ones of this weight."""
    for j in range(len(weights)):
        _merge(out, j, weights[j], 1.0, 0.0, 0.0, 0.0, 1.0, 1.0)


@kernel
def merge_zeros(total: float, unknown: Floats, out: Floats) -> None:
    """Join to each column the zeros that bring its weight, with the ``unknown``, to ``total``."""
    for j in range(len(unknown)):
        zeros = total - unknown[j] - out[0, j]
        if zeros > 1e-12 * total:
            _merge(out, j, zeros, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


# Sums of the powers of values and of weights, by unit.


@kernel
def add_powers(
    values: Array,
    origins: Floats,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    sums: Floats,
    bounds: Floats,
) -> None:
    """Do ``sums[s, k] += weights @ x**k`` over ``rows[starts[s] : starts[s + 1]]``, for k to 4.

    Here x is ``values - origins``. A NaN adds its weight to ``sums[s, 0]``, and nothing else.
    ``bounds`` takes in the least x and the greatest.
    """
    low, high = bounds[0], bounds[1]
    for s in range(len(starts) - 1):
        gaps, first, second, third, fourth = (
            sums[s, 0],
            sums[s, 1],
            sums[s, 2],
            sums[s, 3],
            sums[s, 4],
        )
        for i in rows[starts[s] : starts[s + 1]]:
            row, weight = values[i], np.float64(weight_of(weights, i))
            for j in range(len(row) if weight > 0 else 0):
                x = row[j] - origins[j]
                gaps[j] += weight if x != x else 0.0
                x = x if x == x else 0.0
                square = x * x
                first[j] += weight * x
                second[j] += weight * square
                third[j] += weight * square * x
                fourth[j] += weight * square * square
            for j in range(len(row) if weight > 0 else 0):
                x = row[j] - origins[j]
                low[j] = x if x < low[j] else low[j]
                high[j] = x if x > high[j] else high[j]


@kernel
def add_sparse_powers(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    starts: Offsets,
    rows: Codes,
    weights: Floats,
    cell_starts: Offsets,
    cell_columns: Codes,
    places: Offsets,
    pending: Floats,
    sums: Floats,
) -> None:
    """Add each unit's rows, ``rows[starts[u] : starts[u + 1]]``, to the cells that it has.

    Each row of a CSR matrix has several ``weights``, and a cell gets each of them where x is not 0.
    If ``sums`` is wider, it then gets what `add_powers` gives, by the first weight. Repeated
    entries are first added up in ``pending``, which is left as zeros. ``places`` starts as -1.
    """
    n_weights = weights.shape[1]
    for unit in range(len(starts) - 1):
        for cell in range(cell_starts[unit], cell_starts[unit + 1]):
            places[cell_columns[cell]] = cell
        for row in rows[starts[unit] : starts[unit + 1]]:
            first, stop, own = np.uint64(indptr[row]), np.uint64(indptr[row + 1]), weights[row]
            for k in range(first, stop):
                pending[indices[k]] += value_at(data, k)
            for j in indices[first:stop]:
                x, pending[j] = pending[j], 0.0
                if x == 0 or own[0] == 0 or places[j] < cell_starts[unit]:
                    continue
                out = sums[places[j]]
                for i in range(n_weights):
                    out[i] += own[i]
                if len(out) == n_weights:
                    continue
                if x != x:
                    out[n_weights] += own[0]
                    continue
                term = own[0]
                for i in range(n_weights + 1, n_weights + 5):
                    term *= x
                    out[i] += term


# Summing up an array's columns in one pass, to tell counts from codes and measurements.

#: The rows of a profile: each column's values, those other than 0, their sum and that of their
#: squares, those that are fractions, and those that no count can be.
N_FIELDS = 6
ROWS, NONZERO, SUM, SQUARES, FRACTIONS, FAULTS = range(N_FIELDS)


@kernel
def add_profiles(block: Floats, profiles: Floats) -> None:
    """Add the rows of a block to the profiles of its columns."""
    for j in range(block.shape[1]):
        profiles[ROWS, j] += block.shape[0]
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            value = block[i, j]
            profiles[NONZERO, j] += value != 0
            profiles[SUM, j] += value
            profiles[SQUARES, j] += value * value
            profiles[FRACTIONS, j] += value != np.floor(value)
            profiles[FAULTS, j] += not ((value >= 0) & (value < np.inf))
