"""Counting compressed sparse matrices.

Indices may be unsorted or repeated, and zeros may be stored. ``stamps`` remembers who last marked
a feature or a row as present, so that a repeated entry counts once. A kernel that meets an index
out of range, or a value that is not finite and non-negative, says so and its output is void.
"""

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.kernels.arithmetic import accumulate, value_at, weight_of
from chisift.kernels.dense import COPIES
from chisift.kernels.runtime.instructions import STRIDE, bits_unlike, prefetch, trailing_zeros
from chisift.kernels.runtime.jit import inlined, kernel

#: How far ahead of their use the rows of a CSR matrix, and the entries of a CSC one, are fetched.
_ROWS_AHEAD, _ENTRIES_AHEAD = 6, 256
#: So many sums are searched for cells in the time that reading an entry again takes.
_SWEPT = 16
#: Values of eight bytes in a cache line.
_LINE = np.uint64(8)
_ONE = np.uint64(1)


@inlined
def _is_count(value: float) -> bool:
    """Zero times infinity is NaN, so one comparison does; two cost as much as the counting."""
    return value + 0.0 * value >= 0


@inlined
def _are_sound(indices: Array, data: Array | None, start: int, stop: int, n_columns: int) -> bool:
    """Check a row's entries in a loop of their own, which vectorises."""
    highest, are_counts = indices.dtype.type(0), True
    for k in range(start, stop):
        highest = max(highest, indices[k])
        are_counts &= _is_count(value_at(data, k))
    return are_counts and (highest < n_columns or start == stop)


@inlined
def _touched(sums: Floats | None, start: int) -> np.uint64:
    """Return a bit for each of the `STRIDE` sums from ``start``, set unless it is 0."""
    if sums is None:
        return np.uint64(0)
    return np.uint64(bits_unlike(sums, start, 0))


@inlined
def _move(
    source: Floats | None, carries: Floats | None, j: int, target: Floats | None, at: int
) -> bool:
    """Move ``source[j]`` to ``target[at]``; return whether it was anything."""
    if source is None or target is None:
        return False
    if carries is not None:
        carries[j] = 0.0
    value = source[j]
    target[at], source[j] = value, 0.0
    return bool(value != 0)


@inlined
def _if_new(weight: float, last: np.uint32, stamp: np.uint32) -> float:
    """Return ``weight * (last < stamp)``, in a form that does not compile to a branch."""
    return min(weight * np.float64(np.int64(stamp) - np.int64(last)), np.float64(weight))


@kernel
def count_rows(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    stamps: Codes,
    sums: Floats | None,
    sum_carries: Floats | None,
    doc_freq: Floats | None,
    doc_freq_carries: Floats | None,
    lengths: Offsets,
    cell_features: Codes,
    cell_sums: Floats | None,
    cell_doc_freq: Floats | None,
) -> bool:
    """Add up each group ``rows[starts[g] : starts[g + 1]]`` of a CSR matrix.

    A group gathers in one dense row of ``sums`` and ``doc_freq``, which stays in the cache and
    has a `STRIDE` to spare. Its non-zero cells are then appended to the ``cell_`` arrays, which
    need one spare place, and their number is put in ``lengths[g]``. Without ``data`` entries are 1.
    """
    n_features, n_cells = np.uint64(len(stamps)), np.uint64(0)
    for group in range(len(starts) - 1):
        entries = 0
        for turn in range(starts[group], starts[group + 1]):
            row = rows[turn]
            # A group's rows lie apart, so each line of entries fetches its like in a coming row.
            prefetch(indptr, rows[min(turn + 4 * _ROWS_AHEAD, len(rows) - 1)])
            ahead = indptr[rows[min(turn + _ROWS_AHEAD, len(rows) - 1)]] - indptr[row]
            weight, stamp = weight_of(weights, row), np.uint32(turn + 1)
            at, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            if not _are_sound(indices, data, at, stop, n_features):
                return False
            totals = stamps, sums, sum_carries, doc_freq, doc_freq_carries
            while at + _LINE <= stop:  # a loop of fixed length is unrolled
                _prefetch_entry(indices, data, np.int64(at) + ahead)
                for step in range(_LINE):
                    _add_entry(
                        indices[at + step], value_at(data, at + step), weight, stamp, *totals
                    )
                at += _LINE
            _prefetch_entry(indices, data, np.int64(at) + ahead)
            for last in range(at, stop):
                _add_entry(indices[last], value_at(data, last), weight, stamp, *totals)
            entries += indptr[row + 1] - indptr[row]

        first = n_cells
        if _SWEPT * entries >= len(stamps):
            for block in range(0, len(stamps), STRIDE):
                touched = _touched(sums, block) | _touched(doc_freq, block)
                while touched:
                    cell_features[n_cells] = column = np.uint32(block + trailing_zeros(touched))
                    _move(sums, sum_carries, column, cell_sums, n_cells)
                    _move(doc_freq, doc_freq_carries, column, cell_doc_freq, n_cells)
                    n_cells, touched = n_cells + _ONE, touched & (touched - _ONE)
        else:  # few cells were touched: find them by reading the rows again
            for turn in range(starts[group], starts[group + 1]):
                for k in range(indptr[rows[turn]], indptr[rows[turn] + 1]):
                    cell_features[n_cells] = column = np.uint32(indices[k])
                    is_new = _move(sums, sum_carries, column, cell_sums, n_cells)
                    is_new |= _move(doc_freq, doc_freq_carries, column, cell_doc_freq, n_cells)
                    n_cells += np.uint64(is_new)
        lengths[group] = n_cells - first
    return True


@inlined
def _add_entry(
    j: int,
    value: float,
    weight: float,
    stamp: np.uint32,
    stamps: Codes,
    sums: Floats | None,
    sum_carries: Floats | None,
    doc_freq: Floats | None,
    doc_freq_carries: Floats | None,
) -> None:
    if sums is not None:
        accumulate(sums, sum_carries, j, weight * value)
    if doc_freq is not None and value > 0:
        accumulate(doc_freq, doc_freq_carries, j, _if_new(weight, stamps[j], stamp))
        stamps[j] = stamp


@kernel
def count_entries(indptr: Offsets, rows: Codes, before: Offsets) -> None:
    """Do ``before[1:] = np.cumsum(np.diff(indptr)[rows])``."""
    total = 0
    for turn in range(len(rows)):
        total += indptr[rows[turn] + np.uint64(1)] - indptr[rows[turn]]
        before[turn + 1] = total


@inlined
def _prefetch_entry(indices: Array, data: Array | None, k: np.int64) -> None:
    prefetch(indices, k)
    if data is not None:
        prefetch(data, k)


@kernel
def count_columns(
    indptr: Offsets,
    indices: Array,
    data: Array,
    codes: Codes,
    weights: Floats | None,
    stamps: Codes,
    partial: Floats,
    carries: Floats | None,
    column: int,
    sums: Floats | None,
    doc_freq: Floats | None,
) -> bool:
    """Fill ``sums[:, column:]`` and ``doc_freq[:, column:]`` from the columns of a CSC matrix.

    ``partial`` has `COPIES` places for each class's sum, then as many for its presence.
    """
    n_rows, half = np.uint64(len(codes)), len(partial) // 2
    for j in range(len(indptr) - 1):
        stamp = np.uint32(j + 1)
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            _prefetch_entry(indices, data, np.int64(k) + _ENTRIES_AHEAD)
            row, value = indices[k], float(data[k])
            if row >= n_rows or not _is_count(value):
                return False
            slot = np.uint64(codes[row] * COPIES + (np.int64(k) & (COPIES - 1)))
            weight = weight_of(weights, row)
            if sums is not None:
                accumulate(partial, carries, slot, weight * value)
            if doc_freq is not None and value > 0:
                accumulate(
                    partial, carries, slot + np.uint64(half), weight * (stamps[row] != stamp)
                )
                stamps[row] = stamp
        if sums is not None:
            _collect(partial, sums, column + j)
        if doc_freq is not None:
            _collect(partial[half:], doc_freq, column + j)
        if carries is not None:
            carries[:] = 0.0
    return True


@inlined
def _collect(partial: Floats, table: Floats, j: int) -> None:
    for c in range(len(table)):
        total = 0.0
        for slot in range(np.uint64(c * COPIES), np.uint64((c + 1) * COPIES)):
            total += partial[slot]
            partial[slot] = 0.0
        table[c, j] = total


@kernel
def add_cells(
    indptr: Offsets,
    features: Codes,
    firsts: Floats,
    seconds: Floats | None,
    starts: Offsets,
    rows: Codes,
    places: Offsets,
    lengths: Offsets,
    cell_features: Codes,
    cell_firsts: Floats,
    cell_seconds: Floats | None,
) -> None:
    """Add up each group ``rows[starts[g] : starts[g + 1]]`` of rows of cells, in one plane or two.

    ``places``, all -1 at first, remembers where each feature's latest cell was put.
    """
    n_cells = 0
    for group in range(len(starts) - 1):
        first = n_cells
        for row in rows[starts[group] : starts[group + 1]]:
            for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                is_new = places[features[k]] < first
                at = np.uint64(n_cells if is_new else places[features[k]])
                n_cells += is_new
                places[features[k]], cell_features[at] = at, features[k]
                cell_firsts[at] = firsts[k] + (0.0 if is_new else cell_firsts[at])
                if seconds is not None and cell_seconds is not None:
                    cell_seconds[at] = seconds[k] + (0.0 if is_new else cell_seconds[at])
        lengths[group] = n_cells - first


@kernel
def transpose_rows(
    indptr: Offsets,
    indices: Array,
    data: Array | None,
    first: int,
    cursors: Offsets,
    rows: Codes,
    values: Floats | None,
) -> None:
    """List the entries of a CSR matrix's rows from ``first`` by column, j's from ``cursors[j]``."""
    last = np.uint64(len(indices) - 1)
    for row in range(len(indptr) - 1):
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            coming = cursors[indices[min(k + np.uint64(2) * _LINE, last)]]
            prefetch(rows, coming)
            at = np.uint64(cursors[indices[k]])
            rows[at], cursors[indices[k]] = first + row, at + _ONE
            if values is not None:
                prefetch(values, coming)
                values[at] = value_at(data, k)
