"""Counting a sparse matrix, without ever holding a classes × features array that is large."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, offsets_of, written_zeros
from chisift.counting.cells import Cells, Plane, Planes
from chisift.counting.powers import with_sparse_powers
from chisift.data.classes import EncodedLabels
from chisift.data.matrices import Compressed
from chisift.kernels.dense import COPIES
from chisift.kernels.runtime.instructions import STRIDE
from chisift.kernels.runtime.resources import even_shares, run, thread_count
from chisift.kernels.sparse import count_columns, count_entries, count_rows

#: Entries of a CSC matrix that are turned into rows at a time, where they must be.
_BLOCK = 1 << 21
#: What the quick kernels count, as they check the values.
_FIRST_PLANES: tuple[Plane, ...] = (Plane.SUMS, Plane.PRESENCE)


def count_sparse(
    matrix: Compressed, labelling: EncodedLabels, wanted: Planes, n_threads: int | None
) -> Cells | None:
    """Return the table of a matrix, or ``None`` if it holds a bad value or index."""
    threads = thread_count(n_threads, len(matrix.indices))
    table_size = labelling.n_subsets * matrix.shape[1]
    if matrix.by_row:
        cells = count_subsets(matrix, *labelling.grouped, labelling.weights, wanted, threads)
    elif not labelling.multilabel and table_size <= max(len(matrix.indices) // 2, 2 * _BLOCK):
        cells = _count_columns(matrix, labelling, wanted, threads)
    else:
        cells = _count_column_blocks(matrix, labelling, wanted, threads)
    return cells and with_sparse_powers(cells, matrix, labelling, wanted, threads)


def count_subsets(
    matrix: Compressed,
    starts: Offsets,
    rows: Codes,
    weights: Floats | None,
    wanted: Planes,
    threads: int,
) -> Cells | None:
    """Return a row of cells for each group ``rows[starts[g] : starts[g + 1]]`` of a CSR matrix."""
    n_subsets, n_features = len(starts) - 1, matrix.shape[1]
    entries = np.zeros(len(rows) + 1, np.int64)
    count_entries(matrix.indptr, rows, entries)
    # Threads get equal numbers of entries, so a large group may be cut into pieces.
    bounds, owners, firsts = _pieces(starts, entries, threads)
    rooms = offsets_of(np.minimum(np.diff(entries[bounds]), n_features))[firsts]
    rooms += np.arange(len(firsts))  # a spare cell for each thread
    first_planes = [plane for plane in _FIRST_PLANES if plane in wanted]
    out, lengths = (
        Cells.blank(len(owners), rooms[-1], first_planes),
        np.empty(len(owners), np.int64),
    )
    compensate = _is_fractional(matrix.data) or _is_fractional(weights)

    def count_share(t: int) -> bool:
        def scratch(needed: bool) -> Floats | None:
            return written_zeros(n_features + STRIDE) if needed else None

        mine = out.pick(slice(rooms[t], rooms[t + 1]), out.starts)
        return count_rows(
            *(matrix.indptr, matrix.indices, matrix.data),
            *(bounds[firsts[t] : firsts[t + 1] + 1], rows, weights),
            np.zeros(n_features, np.uint32)
            if Plane.PRESENCE in wanted
            else np.empty(n_features, np.uint32),
            *(scratch(Plane.SUMS in wanted), scratch(Plane.SUMS in wanted and compensate)),
            *(
                scratch(Plane.PRESENCE in wanted),
                scratch(Plane.PRESENCE in wanted and weights is not None),
            ),
            *(lengths[firsts[t] :], mine.columns, mine.sums, mine.doc_freq),
        )

    if not all(run(count_share, range(len(firsts) - 1), threads)):
        return None
    ends = offsets_of(lengths)[firsts]
    for array in list[Array]([out.columns, *out.planes.values()]):
        for t in range(1, len(firsts) - 1):  # close the gap before each thread's cells
            array[ends[t] : ends[t + 1]] = array[rooms[t] : rooms[t] + ends[t + 1] - ends[t]]
    cells = out.trimmed(lengths)
    return (
        cells
        if len(owners) == n_subsets
        else Cells.sum_of([cells], owners, n_subsets, n_features, threads)
    )


def _pieces(starts: Offsets, entries: Offsets, threads: int) -> tuple[Offsets, Offsets, Offsets]:
    """Return the bounds of the pieces, the group of each, and each thread's first piece."""
    share = entries[-1] / threads
    bounds, owners, firsts = starts, np.arange(len(starts) - 1), [0]
    for target in share * np.arange(1, threads):
        nearest = int(np.abs(entries[bounds] - target).argmin())
        cut = int(np.searchsorted(entries, target))
        if abs(entries[bounds[nearest]] - target) > share / 10 and cut not in bounds:
            nearest = int(np.searchsorted(bounds, cut))
            bounds = np.insert(bounds, nearest, cut)
            owners = np.insert(owners, nearest, owners[nearest - 1])
        firsts.append(nearest)
    return bounds, owners, np.unique([*firsts, len(owners)])


def _is_fractional(values: Array | None) -> bool:
    """Return whether a sample shows values whose sums would gather rounding error."""
    if values is None or values.dtype != np.float64:
        return False
    sample = values[:: max(1, len(values) // 1000)]
    return bool((sample != np.floor(sample)).any())


def _count_columns(
    matrix: Compressed, labelling: EncodedLabels, wanted: Planes, threads: int
) -> Cells | None:
    shape, slots = (labelling.n_subsets, matrix.shape[1]), 2 * COPIES * labelling.n_subsets
    tables = {plane: np.empty(shape) for plane in _FIRST_PLANES if plane in wanted}
    compensate = _is_fractional(matrix.data) or _is_fractional(labelling.weights)
    # A column's cost is its entries and its cells.
    cost = matrix.indptr + 2 * labelling.n_subsets * np.arange(len(matrix.indptr))

    def count_share(span: slice) -> bool:
        return count_columns(
            *(matrix.indptr[span.start : span.stop + 1], matrix.indices, matrix.data),
            *(labelling.codes, labelling.weights),
            np.zeros(labelling.n_rows if Plane.PRESENCE in wanted else 0, np.uint32),
            *(np.zeros(slots), np.zeros(slots) if compensate else None),
            *(span.start, tables.get(Plane.SUMS), tables.get(Plane.PRESENCE)),
        )

    sound = all(run(count_share, even_shares(cost, 4 * threads), threads))
    return Cells.from_dense(tables) if sound else None


def _count_column_blocks(
    matrix: Compressed, labelling: EncodedLabels, wanted: Planes, threads: int
) -> Cells | None:
    matrix.checked()
    whole, grouped = matrix.to_scipy(), labelling.grouped

    def count_block(span: slice) -> Cells | None:
        block = Compressed.of(whole[:, span].tocsr())
        cells = count_subsets(block, *grouped, labelling.weights, wanted, threads=1)
        return cells and replace(cells, columns=cells.columns + np.uint32(span.start))

    spans = even_shares(matrix.indptr, threads + len(matrix.indices) // _BLOCK)
    parts = [cells for cells in run(count_block, spans, threads) if cells]
    if len(parts) < len(spans):
        return None
    return Cells.overlaid(parts, matrix.shape[1])
