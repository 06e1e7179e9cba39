"""Counting the levels of categorical features, by class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, offsets_of, read_only
from chisift.counting.bins import bin_names, cut, edges_at, quantile_edges, quantile_tops
from chisift.counting.cells import Cells, Wanted
from chisift.counting.columns import Block, Strip, number_scale, pieces
from chisift.counting.scales import as_text, is_ordered
from chisift.counting.sparse import count_subsets
from chisift.counting.table import Levels, Scale, Table
from chisift.errors import DataError
from chisift.inputs.classes import EncodedLabels, group
from chisift.inputs.frames import arrow_column, is_a, is_frame, is_sparse, single_block
from chisift.inputs.matrices import Compressed, without_bool
from chisift.kernels.codes import count_codes, count_levels, look_up_codes, number_levels
from chisift.runtime.resources import run, shares, thread_count

#: The most cells of a dense table of codes, and the most codes a feature in it.
_DENSE_CELLS, _DENSE_CODES = 1 << 22, 256
#: Up to so many classes × features, the cells of a sparse matrix's zeros are stored like others.
_STORED_ZEROS = 1 << 20


@dataclass(frozen=True)
class _Part:
    """Some levels (``owners``, ``values``) and their cells (``groups``, ``levels``, ``counts``)."""

    feature_indices: Array
    values: pa.Array
    groups: Array
    levels: Array
    counts: Floats
    edges: dict[int, list[float]] = field(default_factory=dict)
    #: If the rows are held: the features, and for each one the rows' levels.
    held: tuple[Array, Codes] | None = None
    implied: Flags | None = None


@dataclass(frozen=True)
class Job:
    """How some rows are to be counted."""

    labelling: EncodedLabels
    #: ``None`` where the bins are chosen when the counts are scored, even those of floats.
    bins: int | None
    #: The edges that earlier rows were cut at; ``None`` to choose them from these rows.
    edges: Mapping[int, list[float]] | None
    #: What the user said of each column's scale.
    stated: Bytes
    holds_rows: bool
    n_threads: int | None

    @cached_property
    def has_edges(self) -> Flags:
        return np.isin(np.arange(len(self.stated)), list(self.edges or ()))

    def may_cut(self, features: Array, is_float: bool) -> Flags:
        """Return which features are cut as they are counted, if they have enough values."""
        chooses = is_float and self.edges is None and self.bins is not None
        return self.stated[features] != Scale.NOMINAL if chooses else self.has_edges[features]

    def known_edges(self, features: Array) -> list[list[float]]:
        edges, none = self.edges or {}, list[float]()
        return [edges.get(j, none) for j in features.tolist()]


def count_categories(X: Any, mask: Flags | None, job: Job) -> tuple[Table, Codes | None]:
    """Return the weight at each level of each column in each class, and any rows that are held."""
    is_bare, threads = not is_frame(X), thread_count(job.n_threads, X.shape[0] * X.shape[1])
    if is_a(X, "pandas", "DataFrame") and hasattr(X, "sparse"):
        block = single_block(X) if len({dtype.kind for dtype in X.dtypes}) == 1 else None
        X = X if block is None else block
    if is_sparse(X):
        X = _canonical_columns(X)
    if is_sparse(X) and not job.holds_rows:
        parts = [_count_sparse(X, job, threads)]
        types = np.full(X.shape[1], number_scale(X.dtype), np.uint8)
    else:
        is_numeric = (job.stated == Scale.NUMERIC) | job.has_edges
        found, types = pieces(X.toarray() if is_sparse(X) else X, mask, is_numeric)
        if len(wrong := np.flatnonzero(job.has_edges & is_ordered(types) & (types > Scale.FLOAT))):
            problem = "holds dates or durations, where earlier rows had floats"
            raise DataError(problem, "Give it one type.", None, int(wrong[0]))
        parts = _count_pieces(found, job, threads)
    if job.bins is None:
        types[types == Scale.WHOLE] = Scale.NUMERIC
    types[(types == Scale.WHOLE) & (job.stated == Scale.NUMERIC)] = Scale.NUMERIC
    if is_bare:
        types[types == Scale.WHOLE] = Scale.LEVELS
    table = _assemble(parts, job, types)
    return table, _held_rows(parts, X.shape) if job.holds_rows else None


def _held_rows(parts: list[_Part], shape: tuple[int, int]) -> Codes:
    held = [part.held for part in parts if part.held is not None]
    if len(held) == 1:
        return held[0][1].T
    codes, firsts = (
        np.empty(shape[::-1], np.uint32),
        np.cumsum([len(p.feature_indices) for p in parts]),
    )
    for (features, levels), first in zip(held, [0, *firsts], strict=False):
        codes[features] = levels + np.uint32(first)
    return codes.T


def _assemble(parts: list[_Part], job: Job, scales: Bytes) -> Table:
    firsts = offsets_of(np.array([len(part.feature_indices) for part in parts]))
    groups = np.concatenate([part.groups for part in parts]).astype(np.uint32)
    starts, order = group(groups, job.labelling.n_subsets)
    columns = np.concatenate([p.levels + first for p, first in zip(parts, firsts, strict=False)])
    counts = np.concatenate([part.counts for part in parts])
    levels = Levels(
        np.concatenate([part.feature_indices for part in parts]).astype(np.uint32),
        pa.concat_arrays([part.values for part in parts]),
        {j: edges for part in parts for j, edges in part.edges.items()},
        scales,
        parts[0].implied,
    )
    scales[levels.n_known == 0] = Scale.EMPTY
    scales[job.stated == Scale.NOMINAL] = Scale.NOMINAL
    scales[list(levels.edges)] = Scale.LEVELS
    cells = Cells(starts, columns[order].astype(np.uint32), None, counts[order])
    table = Table.of(job.labelling, cells, len(scales), levels=levels, kind="categories")
    return table.in_full() if cells.n_rows * len(scales) <= _STORED_ZEROS else table


def _count_pieces(found: Sequence[Block | Strip], job: Job, threads: int) -> list[_Part]:
    parts, strips = list[_Part](), list[Strip]()
    for piece in found:
        if isinstance(piece, Block):
            counted, left = _count_small_codes(piece, job, threads)
            parts += counted
            strips += piece.strips(left)
        else:
            strips.append(piece)
    results = run(lambda strip: _count_strip(strip, job), strips, threads)
    return parts + [part for each in results for part in each]


def _count_small_codes(block: Block, job: Job, threads: int) -> tuple[list[_Part], Array]:
    """Count all columns of small whole numbers in one pass; also return the others."""
    X, mask, labelling = block.values, block.mask, job.labelling
    (n_rows, n_columns), nothing = X.shape, (list[_Part](), np.arange(X.shape[1]))
    is_readable = X.dtype.isnative and X.dtype.name not in ("uint64", "float16", "float128")
    # The level of a held row must be there, even if the row has no weight.
    loses_rows = job.holds_rows and labelling.weights is not None and not labelling.weights.all()
    if loses_rows or labelling.multilabel or not is_readable:
        return nothing
    some = slice(None, None, max(n_rows // 64, 1))
    sample = X[some].astype(np.float64)
    sample[np.isnan(sample) if mask is None else np.isnan(sample) | mask[some]] = 0
    fits = ((sample == np.floor(sample)) & (sample >= -8) & (sample < _DENSE_CODES)).all(axis=0)
    if 4 * np.count_nonzero(fits) < n_columns:
        return nothing
    lowest = int(sample.min(axis=0)[fits].min(initial=0)) - 2
    shape = (labelling.n_subsets, n_columns, int(sample.max(axis=0)[fits].max()) - lowest + 6)
    if np.prod(shape) > max(_DENSE_CELLS, X.size // 16):
        return nothing
    codes, tile = read_only(without_bool(X)), 512 if abs(X.strides[1]) <= abs(X.strides[0]) else 8
    if block.is_float:
        mask = np.broadcast_to(False, X.shape) if mask is None else read_only(mask)

    def count_rows(rows: slice) -> Floats:
        mine, table = labelling[rows], np.zeros(shape)
        holes = None if mask is None else mask[rows]
        count_codes(codes[rows], holes, lowest, tile, mine.codes, mine.weights, table)
        return table

    table = np.sum(run(count_rows, shares(n_rows, threads), threads), axis=0)
    occurs = table.any(axis=0)
    needs_bins = job.has_edges[block.features] | (occurs[:, 1:].sum(axis=1) > (job.bins or 0))
    is_left = occurs[:, -1] | (needs_bins & job.may_cut(block.features, block.is_float))
    feature_indices, places = np.nonzero(np.roll(occurs, -1, axis=1) & ~is_left[:, None])
    places = (places + 1) % shape[2]  # so that the missing value comes last
    counts = table[:, feature_indices, places]
    groups, levels = np.nonzero(counts)
    numbers = (places + lowest).astype(bool if X.dtype == bool and mask is None else np.int64)
    values = as_text(pa.array(numbers, mask=places == 0))
    part = _Part(block.features[feature_indices], values, groups, levels, counts[groups, levels])
    if job.holds_rows:
        level_at, held = np.zeros(shape[1:], np.uint32), np.empty_like(X, np.uint32)
        level_at[feature_indices, places] = np.arange(len(feature_indices))

        def hold_rows(rows: slice) -> None:
            holes = None if mask is None else mask[rows]
            look_up_codes(codes[rows], holes, lowest, tile, level_at, held[rows])

        run(hold_rows, shares(n_rows, threads), threads)
        kept = ~is_left if is_left.any() else slice(None)
        part = replace(part, held=(block.features[kept], held.T[kept]))
    return [part], np.flatnonzero(is_left)


def _count_strip(strip: Strip, job: Job) -> list[_Part]:
    features, is_cut = strip.features, job.may_cut(strip.features, strip.is_float)
    if not (strip.is_float or is_cut.any()):
        return [_count_values(features, strip.end_to_end(), job)]
    numbers, parts = strip.floats(), []
    if np.isinf(numbers).any():
        column, row = np.argwhere(np.isinf(numbers))[0].tolist()
        raise _infinity(row, int(features[column]))
    edges = job.known_edges(features)
    if job.edges is None and job.bins and is_cut.any():
        edges = quantile_edges(numbers, job.labelling.weights, job.bins)
        is_cut &= np.array(list(map(bool, edges)))
    if is_cut.any():
        edges = [edges[j] for j in np.flatnonzero(is_cut).tolist()]
        chosen = numbers if is_cut.all() else numbers[is_cut]
        codes = cut(np.arange(len(chosen) + 1) * chosen.shape[1], chosen.ravel(), edges)
        lengths, names = _bins(edges)
        part = _count_codes(features[is_cut], codes.reshape(chosen.shape), lengths, names, job)
        parts.append(replace(part, edges=dict(zip(features[is_cut].tolist(), edges, strict=True))))
    if not is_cut.all() and strip.is_float:  # adding 0 turns -0.0 into 0.0
        values = arrow_column(numbers[~is_cut].ravel() + 0.0)
        parts.append(_count_values(features[~is_cut], values, job))
    elif not is_cut.all():
        values = strip.end_to_end().filter(np.repeat(~is_cut, numbers.shape[1]))
        parts.append(_count_values(features[~is_cut], values, job))
    return parts


def _infinity(row: int, column: int) -> DataError:
    remedy = "Replace it with a finite number, or with NaN if it is missing."
    return DataError("X contains infinity", remedy, row, column)


def _bins(edges: Sequence[list[float]]) -> tuple[Array, pa.Array]:
    """Return how many levels each column has with these edges, and all their names."""
    names = [name for each in edges for name in (*bin_names(each), None)]
    return np.array(list(map(len, edges)), np.int64) + 2, pa.array(names, pa.large_string())


def _count_values(features: Array, values: pa.ChunkedArray, job: Job) -> _Part:
    """Count columns that stand end to end, with a level for each distinct value."""
    values = values.cast(pa.string()) if values.type == pa.null() else values
    encoded = values.dictionary_encode(null_encoding="encode").combine_chunks()
    ids = read_only(encoded.indices.to_numpy().reshape(len(features), -1))
    codes, found = np.empty(ids.shape, np.uint32), np.empty(ids.size, np.uint32)
    firsts = np.empty(len(features) + 1, np.int64)
    number_levels(ids, np.full(len(encoded.dictionary), -1), codes, firsts, found)
    names = as_text(encoded.dictionary).take(found[: firsts[-1]])
    return _count_codes(features, codes, np.diff(firsts), names, job)


def _count_codes(features: Array, codes: Codes, lengths: Array, names: pa.Array, job: Job) -> _Part:
    """Count a row of codes for each feature, which has so many levels."""
    (groups, rows), weights = job.labelling.memberships, job.labelling.weights
    firsts, n_subsets = offsets_of(lengths), job.labelling.n_subsets
    held = (features, codes + firsts[:-1, None].astype(np.uint32)) if job.holds_rows else None
    if rows is not None:
        codes, weights = codes.take(rows, axis=1), None if weights is None else weights[rows]
    if n_subsets * firsts[-1] <= max(2 * codes.size, 1 << 16):
        table = np.zeros((firsts[-1], n_subsets))
        count_levels(codes, firsts, groups, weights, table)
        keys = np.flatnonzero(table)
        counts = table.ravel()[keys]
    else:  # nearly a level a row: keep only the cells that occur
        places = ((codes + firsts[:-1, None]) * n_subsets + groups).ravel()
        keys, inverse = np.unique(places, return_inverse=True)
        each = None if weights is None else np.tile(weights, len(codes))
        counts = np.bincount(inverse, each).astype(np.float64)
    levels, groups = np.divmod(keys, n_subsets)
    return _Part(np.repeat(features, lengths), names, groups, levels, counts, held=held)


def _canonical_columns(X: Any) -> Any:
    view = Compressed.of(X)
    view.checked()
    columns = view.to_scipy().tocsc(copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns.astype(bool) if X.dtype == bool else columns


def _count_sparse(X: Any, job: Job, threads: int) -> _Part:
    """Count the stored entries of a CSC matrix. The level that holds 0 is left implied."""
    labelling, features = job.labelling, np.arange(X.shape[1])
    if len(infinite := np.flatnonzero(np.isinf(X.data))):
        raise _infinity(*Compressed.of(X).place(int(infinite[0])))
    # Each feature gets one more entry, which stands for its zeros.
    feature_indices = np.append(np.repeat(features, np.diff(X.indptr)), features)
    distinct, codes = np.unique(np.pad(X.data, (0, len(features))), return_inverse=True)
    keys, codes = np.unique(feature_indices * len(distinct) + codes, return_inverse=True)
    feature_indices, values = keys // len(distinct), distinct[keys % len(distinct)]
    starts, numbers = (
        np.searchsorted(feature_indices, np.arange(len(features) + 1)),
        values.astype(float),
    )
    is_cut, edges = job.may_cut(features, X.dtype.kind == "f"), job.known_edges(features)
    if job.edges is None and job.bins and is_cut.any():
        weights = np.ones(X.shape[0]) if labelling.weights is None else labelling.weights
        masses = np.bincount(codes[: X.nnz], weights[X.indices], len(keys)).astype(np.float64)
        zeros = weights.sum() - np.bincount(feature_indices, masses)
        masses[codes[X.nnz :]] = zeros * (zeros > 1e-13 * weights.sum())
        marks = quantile_tops(starts, numbers, masses, job.bins) * is_cut[feature_indices]
        edges, is_cut = edges_at(starts, numbers, marks), np.bincount(feature_indices, marks) > 0
    is_kept, binned = (
        ~is_cut[feature_indices],
        {j: edges[j] for j in np.flatnonzero(is_cut).tolist()},
    )
    lengths, names = _bins(list(binned.values()))
    firsts = np.zeros(len(features), np.int64)
    firsts[is_cut] = np.count_nonzero(is_kept) + offsets_of(lengths)[:-1]
    moves = np.where(
        is_kept, np.cumsum(is_kept) - 1, firsts[feature_indices] + cut(starts, numbers, edges)
    )
    feature_indices = np.append(feature_indices[is_kept], np.repeat(features[is_cut], lengths))
    codes, implied = moves[codes], np.zeros(len(feature_indices), np.bool_)
    implied[codes[X.nnz :]] = True

    by_row = type(X)((codes[: X.nnz] + 1, X.indices, X.indptr), X.shape).tocsr()
    entries, shape = (by_row.data - 1).astype(np.uint32), (X.shape[0], len(feature_indices))
    indicator, wanted = (
        Compressed(by_row.indptr.astype(np.int64), entries, None, shape),
        Wanted(False),
    )
    cells = count_subsets(indicator, *labelling.grouped, labelling.weights, wanted, threads)
    assert cells is not None
    assert cells.doc_freq is not None
    kept = np.flatnonzero(~implied[cells.columns])
    kept = kept[np.argsort(cells.columns[kept], kind="stable")]  # as on any number of threads
    groups = np.repeat(np.arange(labelling.n_subsets), np.diff(cells.starts))[kept]
    names = pa.concat_arrays([as_text(values[is_kept]), names])
    counted = (groups, cells.columns[kept], cells.doc_freq[kept])
    return _Part(feature_indices, names, *counted, binned, implied=implied)
