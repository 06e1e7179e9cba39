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
#: Where the scratch array of `add_powers` has its values and their rows' weights, and its length.
_TILE = FIELDS * _WIDTH
_WEIGHTS = _TILE + _HEIGHT * _WIDTH
SCRATCH = _WEIGHTS + _HEIGHT
#: A row has at most the powers 0 to 4 of its weight.
_MOST_WEIGHTS = 5
_Powers = tuple[float, float, float, float, float]


@kernel
def add_powers(
    values: Array,
    first: int,
    origins: Floats,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    scratch: Floats,
    sums: Floats,
    bounds: Floats,
) -> None:
    """Set ``sums[k, s] = weights @ x**k`` over ``rows[starts[s] : starts[s + 1]]``, for k to 4.

    Here x is the columns of ``values`` from ``first`` on, one for each of ``origins``, less those.
    A NaN adds its weight to ``sums[0, s]``, and nothing else. ``bounds`` gets the least value and
    the greatest. If ``sums`` has fewer than five tables, they are those of the highest powers.

    ``scratch`` holds a strip of the sums and then a tile of values as floats. Being one array with
    fixed offsets, it lets the loop vectorise for any type and order of values.
    """
    skipped = max(5 - len(sums), 0)
    # The processor reads ahead in only a few columns at once.
    step = 16 if values.strides[0] < values.strides[1] else _WIDTH
    for done in range(0, len(origins), step):
        left, width = first + done, min(step, len(origins) - done)
        for j in range(width):
            scratch[5 * _WIDTH + j], scratch[6 * _WIDTH + j] = np.inf, -np.inf
            scratch[7 * _WIDTH + j] = origins[done + j]
        for s in range(len(starts) - 1):
            for k in range(5):
                scratch[k * _WIDTH : k * _WIDTH + width] = 0.0
            for top in range(starts[s], starts[s + 1], _HEIGHT):
                some = rows[top : min(top + _HEIGHT, starts[s + 1])]
                _fill_tile(values, some, weights, left, width, scratch)
                _add_tile(scratch, width)
            for k in range(skipped, 5):
                _copy(scratch[k * _WIDTH :], width, sums[k - skipped, s][left:])
        for k in range(2):
            _copy(scratch[(5 + k) * _WIDTH :], width, bounds[k][left:])


@inlined
def _copy(source: Array, length: int, out: Floats) -> None:
    for j in range(length):
        out[j] = source[j]


@inlined
def _fill_tile(
    values: Array, rows: Codes, weights: Floats | None, left: int, width: int, scratch: Floats
) -> None:
    for i in range(_HEIGHT):
        weight, out = weight_of(weights, rows[i]) if i < len(rows) else 0.0, _TILE + i * _WIDTH
        scratch[_WEIGHTS + i] = weight
        if weight == 0:
            scratch[out : out + width] = np.nan
        else:
            _copy(values[rows[i]][left:], width, scratch[out:])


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
    (gaps, first, second, third, fourth), (low, high) = sums, bounds
    d = x - origin if x == x else 0.0
    weighted, square = weight * d, d * d
    return (
        gaps + (0.0 if x == x else weight),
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
    places: Codes,
    values: Floats,
    pending: Floats,
    ones: Floats,
    unknown: Floats,
    sums: Floats,
) -> None:
    """Add the non-zero values of the rows or columns from ``first`` on to columns × fields.

    Entries that may repeat are first added up in ``pending``, which is left as zeros. ``unknown``
    gets the weight of each column's NaNs. Most counts are 1, and ``ones`` takes their weight in an
    eighth of the cache. ``places`` and ``values`` are scratch, as long as any row or column.
    """
    for major in range(first, first + len(indptr) - 1):
        start, stop = np.uint64(indptr[major - first]), np.uint64(indptr[major - first + 1])
        has_no_repeats, n_others = True, np.uint64(0)
        for k in range(start + np.uint64(1), stop):
            has_no_repeats &= indices[k - np.uint64(1)] < indices[k]
        for k in range(start, start if has_no_repeats else stop):
            pending[indices[k]] += value_at(data, k)
        for k in range(start, stop):
            x, minor = value_at(data, k), np.uint64(indices[k])
            if not has_no_repeats:
                x, pending[minor] = pending[minor], 0.0
            row, column = (np.uint64(major), minor) if by_row else (minor, np.uint64(major))
            ones[column] += (x == 1) * weight_of(weights, row)
            places[n_others], values[n_others] = minor, x
            n_others += np.uint64((x != 1) & (x != 0))
        for i in range(n_others if by_row else np.uint64(0)):
            prefetch(sums[places[i]], 0)
        for i in range(n_others):
            x, minor = values[i], np.uint64(places[i])
            row, column = (np.uint64(major), minor) if by_row else (minor, np.uint64(major))
            weight = float(weight_of(weights, row))
            if x != x:
                unknown[column] += weight
            elif weight != 0:
                s = sums[column]
                if s[0] == 0:
                    s[5] = s[6] = s[7] = x
                added = _with_value((0.0, s[1], s[2], s[3], s[4]), (s[5], s[6]), x, s[7], weight)
                (_, s[1], s[2], s[3], s[4]), (s[5], s[6]) = added
                s[0] += weight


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
        out[0, j], out[1, j], out[2, j], out[3, j], out[4, j] = n, mean, m2, m3, m4
        out[5, j], out[6, j] = low, high
        return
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
def merge_powers(sums: Floats, ones: Floats, first: int, out: Floats) -> None:
    """Join sums of powers, columns × fields, and ones of some weight to the columns from first."""
    for j in range(len(sums)):
        s = sums[j]
        if s[0] > 0:
            m2, m3, m4 = central(s[0], s[1], s[2], s[3], s[4])
            _merge(out, first + j, s[0], s[7] + s[1] / s[0], m2, m3, m4, s[5], s[6])
        _merge(out, first + j, ones[j], 1.0, 0.0, 0.0, 0.0, 1.0, 1.0)


@kernel
def merge_zeros(total: float, unknown: Floats, first: int, out: Floats) -> None:
    """Join to each column the zeros that bring its weight, with the ``unknown``, to ``total``."""
    for j in range(len(unknown)):
        zeros = total - unknown[j] - out[0, first + j]
        if zeros > 1e-12 * total:
            _merge(out, first + j, zeros, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


# Sums of the powers of values and of weights, by unit.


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
    presences: Floats,
    powers: Floats,
) -> None:
    """Add each unit's rows, ``rows[starts[u] : starts[u + 1]]``, to the cells that it has.

    Each row of a CSR matrix has several ``weights``, and a cell's ``presences`` get each of them
    where x is not 0. Any rows of ``powers`` get the sums of x to x⁴ and then the weight of the
    NaNs, by the first weight. Repeated entries are first added up in ``pending``, which is left as
    zeros. ``places`` starts as -1.
    """
    n_weights = presences.shape[1]
    for unit in range(len(starts) - 1):
        for cell in range(cell_starts[unit], cell_starts[unit + 1]):
            places[cell_columns[cell]] = cell
        for row in rows[starts[unit] : starts[unit + 1]]:
            first, stop, own = np.uint64(indptr[row]), np.uint64(indptr[row + 1]), weights[row]
            for k in range(first, stop):
                pending[indices[k]] += value_at(data, k)
            for k in range(first, stop):
                j = np.uint64(indices[k])
                x, pending[j] = pending[j], 0.0
                if x == 0 or own[0] == 0 or places[j] < cell_starts[unit]:
                    continue
                at = np.uint64(places[j])
                for i in range(_MOST_WEIGHTS):  # a fixed length, so that the loop is unrolled
                    if i < n_weights:
                        presences[at, i] += own[i]
                if not len(powers):
                    continue
                if x != x:
                    powers[4, at] += own[0]
                    continue
                term = own[0]
                for i in range(4):
                    term *= x
                    powers[i, at] += term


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
