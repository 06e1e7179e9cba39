"""Counting a dense block: three loops for three shapes of memory.

Each adds ``Y.T @ X`` to ``sums[:, column:]`` and ``Y.T @ (X > 0)`` to ``doc_freq[:, column:]``,
where ``Y`` is the weighted class indicator, and returns whether it met a negative value. NaN and
infinity show in the sums. ``X`` comes flat, with the ``stride`` between its rows or columns.

Values gather in ``partial`` (index 0 for sums, 1 for presence), which is small enough to stay in
the cache and is flushed after about ``run`` rows of a class.
"""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import flush, weight_of
from chisift.kernels.runtime.instructions import prefetch
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.runtime.lanes import (
    LANES,
    add_scaled,
    any_negative,
    lesser,
    load,
    positive,
    transpose,
    widened,
)

#: The most rows between flushes: this many bytes fit in 16 bits, and as many 16-bit values in 32.
RUN = 256
#: Copies of each class's partial sums, so that equal labels in a row do not wait for each other.
COPIES = 4
#: Bytes of a cache line, and of a long row that are added while as many of a later one are fetched.
_LINE, _STEP = 64, 256
#: How far ahead of their use short rows are fetched, in bytes, and columns, in values.
_ROWS_AHEAD, _COLUMNS_AHEAD = 4096, 64


@kernel
def add_wide_rows(
    flat: Array,
    stride: int,
    width: int,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    partial: Array,
    run: int,
    column: int,
    sums: Floats,
    doc_freq: Floats | None,
) -> bool:
    """Count long rows class by class, four at a time; ``rows[starts[c]:]`` are those of class c."""
    negative = False
    values, present, step = partial[0], partial[1], _STEP // flat.itemsize
    for c in range(len(starts) - 1):
        for first in range(starts[c], starts[c + 1], run):
            some = rows[first : min(first + run, starts[c + 1])]
            for i in range(0, len(some) - 3, 4):
                coming = rows[first + i + 4 : first + i + 8]
                for j in range(0, width, step):
                    for row in coming:
                        for line in range(0, _STEP, _LINE):
                            prefetch(flat, row * stride + j + line // flat.itemsize)
                    end = min(j + step, width)
                    negative |= _add_four(
                        flat[j:], stride, some[i:], weights, values[j:end], present[j:], doc_freq
                    )
            for row in some[len(some) - len(some) % 4 :]:
                x0, w0 = flat[row * stride :], weight_of(weights, row)
                for j in range(width):
                    negative |= x0[j] < 0
                    values[j] += w0 * widened(x0[j], values)
                    if doc_freq is not None:
                        present[j] += w0 * (x0[j] > 0)
            flush(values, sums[c, column : column + width])
            if doc_freq is not None:
                flush(present, doc_freq[c, column : column + width])
        if starts[c] < starts[c + 1]:
            partial[:] = 0
    return negative


@inlined
def _add_four(
    flat: Array,
    stride: int,
    rows: Codes,
    weights: Floats | None,
    values: Array,
    present: Array,
    doc_freq: Floats | None,
) -> bool:
    x0, w0 = flat[rows[0] * stride :], weight_of(weights, rows[0])
    x1, w1 = flat[rows[1] * stride :], weight_of(weights, rows[1])
    x2, w2 = flat[rows[2] * stride :], weight_of(weights, rows[2])
    x3, w3 = flat[rows[3] * stride :], weight_of(weights, rows[3])
    negative = False
    for j in range(len(values)):
        a, b, c, d = x0[j], x1[j], x2[j], x3[j]
        negative |= (a < 0) | (b < 0) | (c < 0) | (d < 0)
        first = w0 * widened(a, values) + w1 * widened(b, values)
        values[j] += first + (w2 * widened(c, values) + w3 * widened(d, values))
        if doc_freq is not None:
            present[j] += (w0 * (a > 0) + w1 * (b > 0)) + (w2 * (c > 0) + w3 * (d > 0))
    return negative


@kernel
def add_narrow_rows(
    flat: Array,
    stride: int,
    width: int,
    codes: Codes,
    weights: Floats | None,
    partial: Floats,
    run: int,
    column: int,
    sums: Floats,
    doc_freq: Floats | None,
) -> bool:
    """Count short rows in the order of memory; ``partial`` has a padded row for each class."""
    negative = False
    values, present = partial[0], partial[1]
    padded = len(values) // len(sums)
    ahead = _ROWS_AHEAD // flat.itemsize
    for first in range(0, len(codes), run * len(sums)):
        for i in range(first, min(first + run * len(sums), len(codes))):
            at, weight = codes[np.uint64(i)] * padded, weight_of(weights, i)
            for j in range(0, width, LANES):
                prefetch(flat, i * stride + j + ahead)
                x = load(flat, i * stride + j, width - j)
                negative |= any_negative(x)
                add_scaled(values, at + j, x, weight)
                if doc_freq is not None:
                    add_scaled(present, at + j, positive(x), weight)
        for c in range(len(sums)):
            flush(values[c * padded :], sums[c, column : column + width])
            if doc_freq is not None:
                flush(present[c * padded :], doc_freq[c, column : column + width])
    return negative


@kernel
def add_columns(
    flat: Array,
    stride: int,
    width: int,
    codes: Codes,
    weights: Floats | None,
    partial: Floats,
    run: int,
    column: int,
    sums: Floats,
    doc_freq: Floats | None,
) -> bool:
    """Count eight columns at a time, turning each square of them into rows in the registers."""
    negative = False
    values, present = partial[0], partial[1]
    run *= COPIES * len(sums)
    for j in range(0, width, LANES):
        lanes = min(LANES, width - j)
        for first in range(0, len(codes), run):
            last = min(first + run, len(codes))
            whole = last - (last - first) % LANES
            for i in range(first, whole, LANES):
                negative |= _add_square(
                    flat, j * stride + i, stride, lanes, i, LANES, codes, weights, partial, doc_freq
                )
            if whole < last:
                rest, at = last - whole, j * stride + whole
                negative |= _add_square(
                    flat, at, stride, lanes, whole, rest, codes, weights, partial, doc_freq
                )
            for copy in range(len(sums) * COPIES):
                c, start = copy // COPIES, column + j
                flush(values[copy * LANES :], sums[c, start : start + lanes])
                if doc_freq is not None:
                    flush(present[copy * LANES :], doc_freq[c, start : start + lanes])
        partial[:] = 0
    return negative


@inlined
def _add_square(
    flat: Array,
    at: int,
    stride: int,
    lanes: int,
    row: int,
    height: int,
    codes: Codes,
    weights: Floats | None,
    partial: Floats,
    doc_freq: Floats | None,
) -> bool:
    last = lanes - 1  # lanes past the last column read it again, and are never flushed
    square = transpose(
        (
            _of_column(flat, at, height),
            _of_column(flat, at + min(1, last) * stride, height),
            _of_column(flat, at + min(2, last) * stride, height),
            _of_column(flat, at + min(3, last) * stride, height),
            _of_column(flat, at + min(4, last) * stride, height),
            _of_column(flat, at + min(5, last) * stride, height),
            _of_column(flat, at + min(6, last) * stride, height),
            _of_column(flat, at + min(7, last) * stride, height),
        )
    )
    least = square[0]
    for k in range(height):
        slot = (codes[np.uint64(row + k)] * COPIES + (k & (COPIES - 1))) * LANES
        weight = weight_of(weights, row + k)
        least = lesser(least, square[k])
        add_scaled(partial[0], slot, square[k], weight)
        if doc_freq is not None:
            add_scaled(partial[1], slot, positive(square[k]), weight)
    return bool(any_negative(least))


@inlined
def _of_column(flat: Array, at: int, height: int) -> object:
    prefetch(flat, at + _COLUMNS_AHEAD)
    return load(flat, at, height)
