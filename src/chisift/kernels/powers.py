"""Sums of the powers of values and of weights, by unit."""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import value_at, weight_of
from chisift.runtime.jit import kernel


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
