"""Counting a dense matrix: sharing it among threads, and choosing the loop for its layout."""

import itertools
import math
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from chisift.arrays import Array, Floats
from chisift.counting.cells import Cells, Plane, Planes, weightings
from chisift.data.classes import EncodedLabels
from chisift.data.matrices import is_on_disk, native_type, without_bool
from chisift.kernels.dense import COPIES, RUN, add_columns, add_narrow_rows, add_wide_rows
from chisift.kernels.runtime.lanes import LANES
from chisift.kernels.runtime.resources import run, shares, steps, thread_count

#: Bytes read at a time from an array on disk, and copied at a time from an awkward one in memory.
_DISK_BLOCK, _MEMORY_BLOCK = 1 << 25, 1 << 20
#: Columns whose partial sums stay in the cache together.
_STRIP = 1 << 15
#: In fractional sums this large, rounding can show in the statistic, so they are added again with
#: fewer rows between flushes.
_HUGE, _CAREFUL_RUN = 1e9, 4


class Sliceable(Protocol):
    """An array in memory or on disk, or a frame's columns: NumPy can read any block of it."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[np.generic]: ...
    def __getitem__(self, block: tuple[slice, slice], /) -> "Sliceable": ...


def count_dense(
    values: Sliceable, labelling: EncodedLabels, planes: Planes, n_threads: int | None
) -> Cells | None:
    """Return the table of a matrix, or ``None`` if it holds a value that is not a count."""
    doc_freq = Plane.PRESENCE in planes
    weights = weightings(labelling.weights, planes if doc_freq else frozenset())
    ways = [labelling, *(replace(labelling, weights=each) for each in list(weights.values())[1:])]
    table = _sums(values, ways, doc_freq, n_threads, RUN)
    if table is not None and table[0].max() > _HUGE and (table[0] % 1).any():
        table = _sums(values, ways, doc_freq, n_threads, _CAREFUL_RUN)
    if table is None:
        return None
    presences = dict(zip(weights, table[:, 1], strict=True)) if doc_freq else {}
    return Cells.from_dense({Plane.SUMS: table[0, 0]} | presences)


def _sums(
    values: Sliceable,
    ways: list[EncodedLabels],
    doc_freq: bool,
    n_threads: int | None,
    flush_after: int,
) -> Floats | None:
    """Return the sums, and perhaps the document frequencies, for each way to weigh the rows."""
    (n_rows, n_columns), labelling = values.shape, ways[0]
    threads = thread_count(n_threads, n_rows * n_columns // 4)
    shape = (len(ways), 1 + doc_freq, labelling.n_subsets, n_columns)
    # Threads that share the rows need a table each; those that share the columns do not.
    tables_are_small = 8 * math.prod(shape[:3]) * threads * 50 < n_rows * values.dtype.itemsize
    if tables_are_small and not (_is_column_major(values) and n_columns >= 8 * LANES * threads):
        tasks = [(rows, slice(0, n_columns), np.zeros(shape)) for rows in shares(n_rows, threads)]
        tables = [table for _, _, table in tasks]
    else:
        tables = [np.zeros(shape)]
        tasks = [(slice(0, n_rows), part, tables[0]) for part in shares(n_columns, threads)]

    def count_share(task: tuple[slice, slice, Floats]) -> bool:
        height, width = _block_shape(values, labelling)
        for rows, columns in itertools.product(_within(task[0], height), _within(task[1], width)):
            block = _readable(values[rows, columns], labelling)
            for way, table in zip(ways, task[2], strict=True):
                if _add_block(block, way[rows], columns, table, flush_after):
                    return False
        return True

    sound = all(run(count_share, tasks, threads))
    table = tables[0]
    with np.errstate(over="ignore", invalid="ignore"):
        for other in tables[1:]:
            table += other
        if not sound or not np.isfinite(table[0, 0].sum()):
            return None
    return table


def _within(span: slice, step: int) -> list[slice]:
    parts = steps(span.stop - span.start, step)
    return [slice(span.start + part.start, span.start + part.stop) for part in parts]


def _is_column_major(values: Sliceable) -> bool:
    if isinstance(values, np.ndarray):
        return values.shape[1] > 1 and abs(values.strides[0]) < abs(values.strides[1])
    return not is_on_disk(values)


def _is_readable(values: Sliceable, labelling: EncodedLabels) -> bool:
    """Return whether a kernel can read the array where it lies."""
    return (
        isinstance(values, np.ndarray)
        and values.dtype == native_type(values.dtype)
        and values.flags.aligned
        and min(values.strides) == values.itemsize
        and max(values.strides) % values.itemsize == 0
        and not (labelling.multilabel and values.strides[1] != values.itemsize)
    )


def _readable(block: Sliceable, labelling: EncodedLabels) -> Array:
    if not _is_readable(block, labelling):
        order = "F" if _is_column_major(block) and not labelling.multilabel else "C"
        with np.errstate(over="ignore"):
            block = np.array(block, native_type(block.dtype), order=order)  # type: ignore[call-overload]
    return without_bool(np.asarray(block))


def _block_shape(values: Sliceable, labelling: EncodedLabels) -> tuple[int, int]:
    """Return the shape of the blocks in which a matrix is read."""
    n_rows, n_columns = values.shape
    if _is_readable(values, labelling):
        return n_rows, _STRIP
    if is_on_disk(values):
        tall, wide = getattr(values, "chunks", None) or (1, n_columns)
        room = _DISK_BLOCK // values.dtype.itemsize
        width = min(n_columns, max(1, room // (tall * wide)) * wide)
        return max(1, room // (width * tall)) * tall, width
    room = _MEMORY_BLOCK // native_type(values.dtype).itemsize
    if _is_column_major(values):
        height = min(n_rows, room // (LANES * (8 if labelling.multilabel else 1)))
        return height, room // height
    width = min(n_columns, 1024)
    return room // width, width


def _add_block(
    block: Array, labelling: EncodedLabels, columns: slice, table: Floats, flush_after: int
) -> bool:
    """Add a block to its columns of the table; return whether it has a negative value."""
    height, width = block.shape
    row_step, column_step = (stride // block.itemsize for stride in block.strides)
    extent = (height - 1) * row_step + (width - 1) * column_step + 1
    flat = as_strided(block, (extent,), (block.itemsize,), writeable=False)
    target = (flush_after, columns.start, table[0], table[1] if len(table) > 1 else None)
    codes, weights, n_subsets = labelling.codes, labelling.weights, labelling.n_subsets
    if width > 1 and column_step != 1:
        partial = _aligned_zeros(n_subsets * COPIES * LANES, np.float64)
        return add_columns(flat, column_step, width, codes, weights, partial, *target)
    padded = -(-width // LANES) * LANES
    is_narrow = width * block.itemsize <= 2048 and width <= 512 and n_subsets * padded <= _STRIP
    if is_narrow and not labelling.multilabel:
        partial = _aligned_zeros(n_subsets * padded, np.float64)
        return add_narrow_rows(flat, row_step, width, codes, weights, partial, *target)
    is_short_integer = block.itemsize <= 2 and weights is None
    partial = _aligned_zeros(width, f"u{2 * block.itemsize}" if is_short_integer else np.float64)
    return add_wide_rows(flat, row_step, width, *labelling.grouped, weights, partial, *target)


def _aligned_zeros(length: int, dtype: DTypeLike) -> Array:
    """Return two rows of at least this length that start on a cache line, as vectors like."""
    line = 64 // np.dtype(dtype).itemsize
    length = -(-length // line) * line
    room = np.zeros(2 * length + line, dtype)
    skip = -room.ctypes.data % 64 // room.itemsize
    return room[skip : skip + 2 * length].reshape(2, length)
