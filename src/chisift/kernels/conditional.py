"""Loops for the score test. Each sums in one fixed order, which a threaded BLAS would not."""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.runtime.instructions import multiply_add
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.runtime.lanes import LANES, add_scaled, load, plus_scaled

#: Rows of the tile in which `dense_sums` holds values as floats.
TILE_ROWS = 8
#: Rows that stay in the cache while they are read column by column.
_SQUARE = 128
#: Columns of codes that are read side by side, so that no sum waits for the last.
_ABREAST = 16
#: A share of a variance that is no more than rounding.
ROUNDING = 1e-10
#: The most rows in a stratum that is conditioned on exactly, at a cost of their square.
EXACT_SIZE = 64


@kernel
def dense_sums(
    values: Array,
    origins: Floats | None,
    vectors: Floats,
    tile: Floats,
    left: int,
    right: int,
    out: Floats,
) -> None:
    """Add ``vectors @ x`` to ``out``, in the columns from ``left`` to ``right``.

    Without ``origins``, x is ``values > 0``. With them it is ``values - origins``, and the last
    vector multiplies its square. The vectors are padded with zeros to a multiple of `TILE_ROWS`.
    """
    for first in range(0, len(values), TILE_ROWS):
        for start in range(left, right, tile.shape[1]):
            stop = min(start + tile.shape[1], right)
            _fill_tile(values, origins, first, np.uint64(start), np.uint64(stop), tile)
            for t in range(len(vectors)):
                if origins is not None and t == len(vectors) - 1:
                    for i in range(TILE_ROWS):
                        x = tile[i]
                        for j in range(stop - start):
                            x[j] *= x[j]
                _add_tile(vectors[t][first:], tile, out[t][start:stop])


@inlined
def _fill_tile(
    values: Array, origins: Floats | None, first: int, start: int, stop: int, tile: Floats
) -> None:
    """Read in the order of memory. Past the last row, it is read again."""
    if values.strides[0] < values.strides[1] and first + TILE_ROWS <= len(values):
        for j in range(start, stop):
            for i in range(TILE_ROWS):
                tile[i, j - start] = values[np.uint64(first + i), j]
        for i in range(TILE_ROWS):  # apart, as it vectorises only along a row
            for j in range(start, stop):
                held = tile[i, j - start]
                tile[i, j - start] = held > 0 if origins is None else held - origins[j]
        return
    for i in range(TILE_ROWS):
        row = np.uint64(min(first + i, len(values) - 1))
        for j in range(start, stop):
            value = values[row, j]
            tile[i, j - start] = value > 0 if origins is None else value - origins[j]


@inlined
def _add_tile(v: Floats, tile: Floats, sums: Floats) -> None:
    a, b, c, d, e, f, g, h = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
    for j in range(len(sums)):
        upper = multiply_add(b, tile[1, j], multiply_add(a, tile[0, j], sums[j]))
        upper = multiply_add(d, tile[3, j], multiply_add(c, tile[2, j], upper))
        lower = multiply_add(f, tile[5, j], e * tile[4, j])
        sums[j] = upper + multiply_add(h, tile[7, j], multiply_add(g, tile[6, j], lower))


@kernel
def compress_columns(
    values: Array, order: Codes, cursors: Offsets, rows: Codes, x: Floats | None
) -> None:
    """List each column's non-zero entries from its place in ``cursors``, by rows in this order."""
    for top in range(0, len(order), _SQUARE):
        for j in range(values.shape[1]):
            at = np.uint64(cursors[j])
            for i in order[top : top + _SQUARE]:
                if values[i, j] != 0:
                    rows[at] = i
                    if x is not None:
                        x[at] = values[i, j]
                    at += np.uint64(1)
            cursors[j] = at


@kernel
def level_sums(codes: Array, vectors: Floats, out: Floats) -> None:
    """Do ``np.add.at(out, column, vectors)`` for each column; their widths are whole lanes."""
    for t in range(0, vectors.shape[1], LANES):
        for first in range(0, codes.shape[1], _ABREAST):
            for i in range(len(codes)):
                row = load(vectors[i], t, LANES)
                for j in range(first, min(first + _ABREAST, codes.shape[1])):
                    add_scaled(out[codes[i, j]], t, row, 1.0)


@kernel
def stratum_sums(
    values: Array, origins: Floats | None, strata: Offsets, weights: Floats, left: int, out: Floats
) -> None:
    """Do ``np.add.at(out, strata, weights * x[:, left:])``, with x as in `dense_sums`."""
    for i in range(len(values)):
        sums, row, weight = out[strata[i]], values[i][left:], weights[i]
        for j in range(np.uint64(len(sums))):
            sums[j] += weight * (row[j] > 0 if origins is None else row[j] - origins[left:][j])


@kernel
def sparse_sums(indptr: Offsets, rows: Codes, x: Floats, vectors: Floats, out: Floats) -> None:
    """Add ``X.T @ vectors`` to ``out`` for a CSC matrix, and put ``vectors[:, 0] @ X**2`` last.

    The rows of ``vectors`` are whole lanes wide, and those of ``out`` have one place more.
    """
    for j in range(len(out)):
        for t in range(0, vectors.shape[1], LANES):
            sums, squares = load(out[j], 0, 0), 0.0
            for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
                sums = plus_scaled(sums, load(vectors[rows[k]], t, LANES), x[k])
                squares += vectors[rows[k], 0] * x[k] ** 2
            add_scaled(out[j], t, sums, 1.0)
            out[j, -1] = squares


@kernel
def between_strata(
    indptr: Offsets,
    rows: Codes,
    x: Floats,
    strata: Offsets,
    shares: Floats,
    weights: Floats,
    totals: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """Find how much Σ weights · x² falls, in each column of a CSC matrix, about its strata's means.

    The means are by ``shares``, and ``totals`` are the strata's weights. ``scratch`` has two
    pairs of zeros for each stratum, which entries use in turn, so that none waits for the last.
    """
    for j in range(len(out)):
        held, values, fall = rows[indptr[j] : indptr[j + 1]], x[indptr[j] : indptr[j + 1]], 0.0
        for k in range(np.uint64(len(held))):
            own = scratch[np.uint64(strata[held[k]]), k & np.uint64(1)]
            own[0] += shares[held[k]] * values[k]
            own[1] += weights[held[k]] * values[k]
        for k in range(min(len(held), len(totals))):
            s = strata[held[k]] if len(held) < len(totals) else k
            mean, total = scratch[s, 0, 0] + scratch[s, 1, 0], scratch[s, 0, 1] + scratch[s, 1, 1]
            fall += mean * (2 * total - totals[s] * mean)
            scratch[s] = 0.0
        out[j] = fall


@kernel
def condition_on_totals(
    starts: Offsets,
    members: Codes,
    counts: Floats,
    y: Floats,
    chances: Floats,
    table: Floats,
    out: Floats,
) -> None:
    """Put in ``out`` each row's chance given its stratum's cases, where `EXACT_SIZE` allows.

    Row i stands for ``counts[i]`` independent rows. ``table[r, k]`` is the chance of k cases among
    the first r of them, and its last row is that among the rows already conditioned. No step
    subtracts, so none loses digits.
    """
    after = table[-1]
    for s in range(len(starts) - 1):
        rows, size, cases, are_whole = members[starts[s] : starts[s + 1]], 0.0, 0.0, True
        for i in rows:
            size, cases = size + counts[i], cases + counts[i] * y[i]
            are_whole &= counts[i] % 1 == 0
        if not (are_whole and 0 < cases < size <= EXACT_SIZE):
            continue
        k, r = int(cases), 0
        for j in range(k + 1):
            table[0, j] = after[j] = j == 0
        for i in rows:
            for _ in range(int(counts[i])):
                _add_trial(table[r], chances[i], k, table[r + 1])
                r += 1
        whole = table[r, k]
        for i in rows[::-1]:
            for _ in range(int(counts[i])):
                r, others = r - 1, 0.0
                for j in range(k):
                    others += table[r, j] * after[k - 1 - j]
                out[i] = min(chances[i] * others / whole, 1.0)
                _add_trial(after, chances[i], k, after)


@inlined
def _add_trial(before: Floats, chance: float, most: int, out: Floats) -> None:
    for j in range(most, 0, -1):
        out[j] = before[j] * (1 - chance) + before[j - 1] * chance
    out[0] = before[0] * (1 - chance)
