"""Counting the levels of categorical features, by class."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Floats, offsets_of, read_only
from chisift.counting.bins import cut, quantile_edges
from chisift.counting.cells import Cells, Wanted
from chisift.counting.sparse import count_groups
from chisift.counting.table import Levels, Table
from chisift.errors import DataError
from chisift.inputs.frames import (
    UNCONVERTIBLE,
    arrow_column,
    columns_of,
    feature_names,
    is_frame,
    is_missing,
    is_sparse,
    single_block,
)
from chisift.inputs.labelling import Labelling, group
from chisift.inputs.matrices import Compressed, native_type, without_bool
from chisift.kernels.codes import count_codes
from chisift.runtime.resources import run, shares, thread_count

#: The most cells of a dense table of codes, and the most codes a feature in it.
_DENSE_CELLS, _DENSE_CODES = 1 << 22, 256


@dataclass(frozen=True)
class _Part:
    """Some levels (``owners``, ``values``) and their cells (``groups``, ``levels``, ``counts``)."""

    owners: Array
    values: Any
    groups: Array
    levels: Array
    counts: Floats
    edges: dict[int, list[float]] = field(default_factory=dict)
    codes: Array | None = None


@dataclass(frozen=True)
class _Job:
    labelling: Labelling
    bins: int
    #: The edges that earlier rows were cut at; ``None`` to choose them from these rows.
    edges: Mapping[int, list[float]] | None
    names: list[str] | None
    threads: int
    holds_rows: bool


def count_categories(
    X: Any,
    labelling: Labelling,
    bins: int,
    n_threads: int | None,
    edges: Mapping[int, list[float]] | None = None,
    holds_rows: bool = False,
) -> tuple[Table, Array | None]:
    """Return the weight of the rows at each level of each column of a container, in each class."""
    names = feature_names(X) if is_frame(X) else None
    threads = thread_count(n_threads, X.shape[0] * X.shape[1])
    job = _Job(labelling, bins, edges, names, threads, holds_rows)
    block = single_block(X)
    if block is not None and len({dtype.kind for dtype in X.dtypes}) == 1:  # codes stay codes
        X = block
    parts: list[_Part] = []
    left: Any = range(X.shape[1])
    if holds_rows:
        X = _canonical_columns(X) if is_sparse(X) else X
    elif is_sparse(X):
        X = _canonical_columns(X)
        parts, left = _count_sparse(X, job)
    elif (
        isinstance(X, np.ndarray) and X.dtype.kind in "biu" and not (labelling.multilabel or edges)
    ):
        parts, left = _count_small_integers(X, job)
    columns = columns_of(X) if is_frame(X) else None

    def count_column(j: int) -> _Part:
        if is_sparse(X):
            return _count_column(X[:, [j]].toarray().ravel(), j, job)
        return _count_column(X[:, j] if columns is None else columns[j], j, job)

    parts += run(count_column, left, job.threads)
    table = _assemble(parts, labelling, X.shape[1]).named(names)
    if not holds_rows:
        return table, None
    firsts = offsets_of(np.array([len(part.owners) for part in parts]))[:-1]
    codes = np.array([part.codes for part in parts], np.uint32)
    return table, codes.T + firsts.astype(np.uint32)


def _assemble(parts: list[_Part], labelling: Labelling, n_features: int) -> Table:
    firsts = offsets_of(np.array([len(part.owners) for part in parts]))
    groups = np.concatenate([part.groups for part in parts]).astype(np.uint32)
    starts, order = group(groups, labelling.n_groups)
    columns = np.concatenate([p.levels + first for p, first in zip(parts, firsts, strict=False)])
    counts = np.concatenate([part.counts for part in parts])
    levels = Levels(
        np.concatenate([part.owners for part in parts]).astype(np.uint32),
        pa.concat_arrays([part.values for part in parts]),
        {j: edges for part in parts for j, edges in part.edges.items()},
    )
    cells = Cells(starts, columns[order].astype(np.uint32), None, counts[order])
    return Table.of(labelling, cells, n_features, levels=levels, kind="categories")


def _as_text(values: Any) -> Any:
    """Write levels as text, so that 1 and 1.0 are one level in tables that are added."""
    values = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray | list) else values
    if pa.types.is_floating(values.type):
        wide = values.cast(pa.float64())
        numbers = wide.to_numpy(zero_copy_only=False)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole)
        return _as_text(integers).fill_null(wide.cast(pa.large_string()))
    try:
        return values.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(
            [None if v is None else str(v) for v in values.to_pylist()], pa.large_string()
        )


def _count_small_integers(X: Array, job: _Job) -> tuple[list[_Part], list[int]]:
    """Count all columns of codes in one pass; also return those with codes that did not fit."""
    (n_rows, n_features), labelling = X.shape, job.labelling
    sample = X[:: max(1, n_rows // 256)]
    lowest = min(0, max(-8, int(sample.min()))) - 1
    highest = sample.max(axis=0)
    width = int(highest[highest < _DENSE_CODES].max(initial=0)) - lowest + 6
    shape = (labelling.n_groups, n_features, width)
    if np.prod(shape) > max(_DENSE_CELLS, X.size // 16) or not X.dtype.isnative or X.dtype == "u8":
        return [], list(range(n_features))
    codes = read_only(without_bool(X))

    def count_rows(rows: slice) -> Floats:
        mine, table = labelling[rows], np.zeros(shape)
        if X.strides[1] <= X.strides[0]:
            count_codes(codes[rows], lowest, mine.codes, mine.weights, table)
            return table
        for j in range(n_features):
            column = np.zeros((shape[0], 1, width))
            count_codes(codes[rows, j : j + 1], lowest, mine.codes, mine.weights, column)
            table[:, j : j + 1] = column
        return table

    table = np.sum(run(count_rows, shares(n_rows, job.threads), job.threads), axis=0)
    spilled = table[:, :, -1].any(axis=0)
    table[:, spilled] = 0
    owners, offsets = np.nonzero(table.any(axis=0))
    counts = table[:, owners, offsets]
    groups, levels = np.nonzero(counts)
    values = _as_text((offsets + lowest).astype(native_type(X.dtype)))
    part = _Part(owners, values, groups, levels, counts[groups, levels])
    return [part], np.flatnonzero(spilled).tolist()


def _canonical_columns(X: Any) -> Any:
    view = Compressed.of(X)
    view.checked()
    columns = view.to_scipy().tocsc(copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns.astype(bool) if X.dtype == bool else columns


def _count_sparse(X: Any, job: _Job) -> tuple[list[_Part], list[int]]:
    """Count the columns that need no bins, all at once; also return the others."""
    labelling, n_features = job.labelling, X.shape[1]
    features = np.repeat(np.arange(n_features), np.diff(X.indptr))
    distinct, value_codes = np.unique(X.data, return_inverse=True)
    keys, level_codes = np.unique(features * len(distinct) + value_codes, return_inverse=True)
    owners, values = keys // max(len(distinct), 1), distinct[keys % max(len(distinct), 1)]
    binned = np.zeros(n_features, bool)
    if X.dtype.kind == "f":
        binned[owners[np.isinf(values)]] = True  # to be refused there
        if job.edges is None:
            binned |= np.bincount(owners, minlength=n_features) >= job.bins
    binned[list(job.edges or ())] = True

    by_row = type(X)((level_codes + 1, X.indices, X.indptr), X.shape).tocsr()
    entries = (by_row.data - 1).astype(np.uint32)
    indicator = Compressed(by_row.indptr.astype(np.int64), entries, None, (X.shape[0], len(keys)))
    wanted = Wanted(sums=False)
    cells = count_groups(indicator, *labelling.grouped, labelling.weights, wanted, job.threads)
    assert cells is not None
    assert cells.presence is not None
    groups = np.repeat(np.arange(labelling.n_groups), np.diff(cells.starts))
    zeros = np.repeat(labelling.sizes[:, None], n_features, axis=1)
    np.subtract.at(zeros, (groups, owners[cells.columns]), cells.presence)
    at_zero = np.nonzero((zeros > 1e-13 * labelling.sizes[:, None]) & ~binned)
    kept = np.flatnonzero(~binned[owners[cells.columns]])
    kept = kept[np.argsort(cells.columns[kept], kind="stable")]  # as on any number of threads
    zero_text = _as_text(np.zeros(n_features, X.dtype))
    parts = [
        _Part(owners, _as_text(values), groups[kept], cells.columns[kept], cells.presence[kept]),
        _Part(np.arange(n_features), zero_text, at_zero[0], at_zero[1], zeros[at_zero]),
    ]
    return parts, np.flatnonzero(binned).tolist()


def _count_column(column: Any, j: int, job: _Job) -> _Part:
    codes, values, edges = _encode(column, j, job)
    held = codes if job.holds_rows else None
    (groups, rows), weights = job.labelling.memberships, job.labelling.weights
    if rows is not None:
        codes, weights = codes[rows], None if weights is None else weights[rows]
    n_groups, n_levels = job.labelling.n_groups, len(values)
    if n_groups * n_levels <= max(len(codes), 1 << 16):
        table = np.zeros((n_groups, 1, n_levels + 1))
        count_codes(read_only(codes[:, None]), 0, groups, weights, table)
        keys = np.flatnonzero(table[:, 0, :-1])
        counts = table[:, 0, :-1].ravel()[keys]
    else:  # nearly a level a row: keep only the cells that occur
        keys, inverse = np.unique(groups.astype(np.int64) * n_levels + codes, return_inverse=True)
        counts = np.bincount(inverse, weights).astype(np.float64)
    part = _Part(np.full(n_levels, j), _as_text(values), *np.divmod(keys, n_levels), counts)
    return replace(part, edges={} if edges is None else {j: edges}, codes=held)


def _encode(column: Any, j: int, job: _Job) -> tuple[Array, Any, list[float] | None]:
    """Return a column's codes, the levels they stand for, and the edges of its bins if any."""
    name = j if job.names is None else job.names[j]
    column = _to_arrow(column)
    if pa.types.is_nested(column.type):
        raise DataError("holds lists or records, which are not levels", "Drop it.", None, name)
    known_edges = None if job.edges is None else job.edges.get(j)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    elif pa.types.is_floating(column.type) or pa.types.is_decimal(column.type) or known_edges:
        numbers = column.cast(pa.float64(), safe=False).to_numpy() + 0.0  # -0.0 is 0.0
        if len(infinite := np.flatnonzero(np.isinf(numbers))):
            remedy = "Replace it with a finite number, or with NaN if it is missing."
            raise DataError("X contains infinity", remedy, int(infinite[0]), name)
        choose = job.edges is None
        edges = quantile_edges(numbers, job.labelling.weights, job.bins) if choose else known_edges
        if edges:
            return *cut(numbers, edges), edges
        column = arrow_column(numbers)
    if column.type == pa.null():
        column = column.cast(pa.string())
    encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary, None


def _to_arrow(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = column.astype(native_type(column.dtype), copy=False)
    try:
        column = arrow_column(column)
    except UNCONVERTIBLE:
        return arrow_column([None if is_missing(v) else str(v) for v in column])
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column
