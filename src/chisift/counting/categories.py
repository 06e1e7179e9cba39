"""Counting the distinct values of a table's columns, by class."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Bytes, Flags, Floats, one_of_each, ranks_of, read_only
from chisift.counting.cells import Cells, Plane, Planes, weightings
from chisift.counting.counts import Block
from chisift.counting.sparse import count_sparse
from chisift.counting.units import Units
from chisift.counting.value_table import ValueTable
from chisift.data.classes import EncodedLabels, group
from chisift.data.columns.bins import Cut, round_in_place
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import (
    EncodedColumns,
    NumberMatrix,
    Strip,
    count_steps,
    may_round,
    take_apart,
)
from chisift.data.columns.floats import code_exactly
from chisift.data.columns.options import ColumnOptions, Declarations
from chisift.data.columns.unranked import Wording
from chisift.data.columns.values import COUNTED_PARTS, Values, rounded, weight_of_a_part
from chisift.data.frames import is_sparse, is_sparse_frame, single_block
from chisift.data.matrices import Compressed, as_container, without_bool
from chisift.kernels.codes import count_codes, count_levels
from chisift.kernels.runtime.resources import run, shares, thread_count

#: The most cells of a dense table of codes, and the most codes a feature in it.
_DENSE_CELLS, _DENSE_CODES = 1 << 22, 256
#: Up to so many classes × features, the cells of a sparse matrix's zeros are stored like others.
_STORED_ZEROS = 1 << 20
#: So many cells mostly prove a column to be free text, whatever the others hold.
_FIRST_TEXTS = 2048

_Weightings: TypeAlias = Mapping[Plane, Floats | None]


class _Part(NamedTuple):
    """Some columns' values, and their cells as a sparse matrix, with counts for each weighting."""

    values: Values
    subsets: Array
    places: Array
    counts: Floats
    edges: Mapping[int, list[float]] = {}

    @classmethod
    def of(cls, values: Values, keys: Array, counts: Floats, n_subsets: int) -> "_Part":
        """Keep the values that have cells. A cell's key is value × ``n_subsets`` + subset."""
        places, occurs = keys // n_subsets, np.zeros(len(values), np.bool_)
        occurs[places] = True
        kept, moves = np.flatnonzero(occurs), np.empty(len(values), np.int64)
        # Sorting here is shared among the threads, and stays in the cache.
        values, moves[kept] = values[kept].distinct()
        return cls(values, keys - places * n_subsets, moves.take(places), counts)


@dataclass(frozen=True)
class CategoricalBlock(Block):
    """Columns of any types, in a frame or an array. ``mask`` marks an array's missing values."""

    is_borrowed = True

    X: Any
    mask: Flags | None
    names: list[str] | None
    options: ColumnOptions
    n_threads: int | None = None
    #: The columns that are left empty here, since their words are counted as blocks of text.
    text_columns: Mapping[int, pa.ChunkedArray] = field(default_factory=dict)
    #: Whether the counts are to show which columns are free text.
    is_surveyed: bool = False
    #: Whether every distinct value of a measurement is kept. Otherwise the counts do not add.
    keeps_values: bool = True

    @classmethod
    def of(
        cls, X: Any, names: list[str] | None, options: ColumnOptions, n_threads: int | None = None
    ) -> "CategoricalBlock":
        """Wrap any container."""
        mask = None
        if np.ma.isMaskedArray(X) and X.dtype.kind in "biuf" and np.ma.is_masked(X):
            # Filling it with NaN would take longer than counting it.
            X, mask = np.ma.getdata(X), np.ma.getmaskarray(X)
        X = as_container(X, objects=True)
        if is_sparse_frame(X):
            matrix = single_block(X) if len({dtype.kind for dtype in X.dtypes}) == 1 else None
            X = X if matrix is None else matrix
        return cls(
            X if is_sparse(X) or hasattr(X, "columns") else X[:, :], mask, names, options, n_threads
        )

    def count(self, labels: EncodedLabels, planes: Planes) -> ValueTable:
        units, labels = Units.of(labels, planes)
        weights = weightings(labels.weights, planes)
        dropped_bits, implied = np.zeros(self.X.shape[1], np.uint8), None
        n_steps = np.zeros(self.X.shape[1], np.int64)
        if is_sparse(self.X):
            declared = self._stated
            parts = [_count_sparse(self.X, labels, list(weights), self._threads)]
            implied = (parts[0].values.numbers == 0) & ~parts[0].values.is_a(Kind.MISSING)
        else:
            matrices, strips, declared = self._pieces
            parts = []
            for matrix in matrices:
                counted, left = _count_small_codes(matrix, labels, weights, self._threads)
                parts += counted
                if counted and len(matrix.values) < 2 * _DENSE_CODES:  # else such codes recur
                    n_steps[matrix.features] = count_steps(matrix.values.T)
                strips = [*strips, *matrix.strips(left, may_round(declared))]
            n_bins = None if self.keeps_values else self._plain_bins(labels)
            count = partial(_count_strip, labels, weights, n_bins, dropped_bits, n_steps)
            parts += run(count, strips, self._threads)
            declared = declared.with_edges({j: e for p in parts for j, e in p.edges.items()})

        parts.sort(key=lambda part: part.values.features[:1].tolist())
        firsts = np.cumsum([0, *(len(part.values) for part in parts)])
        starts, order = group(
            np.concatenate([p.subsets for p in parts]).astype(np.uint32), labels.n_subsets
        )
        columns = np.concatenate(
            [p.places + first for p, first in zip(parts, firsts, strict=False)]
        )
        counts = np.concatenate([part.counts for part in parts], axis=1)
        table = ValueTable.of(
            units,
            Cells(
                starts,
                columns[order].astype(np.uint32),
                dict(zip(weights, counts.take(order, axis=1), strict=True)),
            ),
            len(dropped_bits),
            settings=self.options.settings,
            excluded=dict.fromkeys(self.text_columns, ""),
            values=Values.stack([part.values for part in parts]),
            declared=declared,
            dropped_bits=dropped_bits,
            n_steps=n_steps,
            implied=implied,
        )
        if self.is_surveyed:
            table = replace(table, wording=self._wording(table, labels))
        table = table.named(self.names).tidied()
        return table.in_full() if labels.n_subsets * table.n_features <= _STORED_ZEROS else table

    def _wording(self, table: ValueTable, labels: EncodedLabels) -> Wording:
        """Sum up the words of every column, whether it is counted here or as text."""
        weights = np.ones(labels.n_rows) if labels.weights is None else labels.weights
        wording = Wording.of(table.values, table.doc_freq(), table.n_features)
        for j, cells in self.text_columns.items():
            for rows in (slice(_FIRST_TEXTS), slice(_FIRST_TEXTS, None)):
                if not wording.has_many_sentences[j]:
                    at = np.arange(len(texts := cells[rows].combine_chunks()))
                    values = Values.of_texts(np.full(len(at), j), texts, at)
                    wording += Wording.of(values, weights[rows], table.n_features)
        return wording

    def strips(self) -> list[Strip]:
        """Return the strips of all the columns, for reading the rows again."""
        if is_sparse(self.X):
            dense = Compressed.of(self.X).checked().to_scipy().toarray()
            return replace(self, X=dense.astype(self.X.dtype, copy=False)).strips()
        matrices, strips, declared = self._pieces
        rounds = may_round(declared)
        return strips + [s for m in matrices for s in m.strips(np.arange(len(m.features)), rounds)]

    def binned_strips(self, labels: EncodedLabels) -> list[Strip]:
        """Return the strips for a reader who needs only each measurement's bin."""
        return [partial(strip, self._plain_bins(labels)) for strip in self.strips()]

    def _plain_bins(self, labels: EncodedLabels) -> int | None:
        """Return the number of quantile bins, if the values alone decide where they end."""
        n_bins = self.options.settings["bins"]
        return n_bins if isinstance(n_bins, int) and labels.weights is None else None

    @property
    def _threads(self) -> int:
        return thread_count(self.n_threads, self.X.shape[0] * self.X.shape[1])

    @property
    def _stated(self) -> Declarations:
        return self.options.declarations(self.names, self.X.shape[1])

    @cached_property
    def _pieces(self) -> tuple[list[NumberMatrix], list[Strip], Declarations]:
        return take_apart(self.X, self.mask, self._stated)


def _count_strip(
    labels: EncodedLabels,
    weights: _Weightings,
    n_bins: int | None,
    dropped_bits: Bytes,
    n_steps: Array,
    strip: Strip,
) -> _Part:
    """Count some columns, and note how far they were rounded and whether they count up."""
    encoded: EncodedColumns = strip(n_bins)
    dropped_bits[encoded.features] = encoded.dropped_bits
    n_steps[encoded.features] = encoded.n_steps
    keys, counts = _count_cells(encoded, labels, weights)
    n_subsets = labels.n_subsets

    def is_crowded(_: int, run: slice) -> Flags:
        """Say which rounded values may hide a tight cluster, or a tie's last digits."""
        own = slice(*np.searchsorted(keys, [run.start * n_subsets, run.stop * n_subsets]))
        once = counts[0, own]
        if labels.multilabel:  # the last subset has all the rows
            once = once * (keys[own] % n_subsets == n_subsets - 1)
        if once.max(initial=0) * n_subsets * COUNTED_PARTS < once.sum():
            return np.zeros(run.stop - run.start, np.bool_)
        totals = np.bincount(keys[own] // n_subsets - run.start, once, run.stop - run.start) / 1
        return totals > weight_of_a_part(totals, COUNTED_PARTS)

    if (finer := encoded.refined(is_crowded)) is not encoded:
        keys, counts = _count_cells(finer, labels, weights)
    part = _Part.of(finer.values, keys, counts, n_subsets)._replace(edges=encoded.edges)
    if n_bins and not (part.edges or labels.multilabel) and encoded.dropped_bits.all():
        return _in_bins(part, encoded.features, dropped_bits, n_subsets, n_bins)
    return part


def _count_cells(
    encoded: EncodedColumns, labels: EncodedLabels, weights: _Weightings
) -> tuple[Array, Floats]:
    """Return the keys of the cells that occur, in order, and their counts: see `_Part.of`."""
    (subsets, rows), codes, ways = labels.memberships, encoded.codes, list(weights.values())
    if rows is not None:
        codes, ways = codes.take(rows, axis=1), [w if w is None else w[rows] for w in ways]
    n_subsets, n_values = labels.n_subsets, len(encoded.values)
    if n_subsets * n_values <= max(2 * codes.size, 1 << 16):
        # Adding to one cell again and again is several times quicker in whole numbers.
        tables = np.zeros((len(ways), n_values, n_subsets), np.int64 if ways[0] is None else float)
        for way, table in zip(ways, tables, strict=True):
            count_levels(read_only(codes), encoded.starts, subsets, way, table)
        keys = np.flatnonzero(tables[0] != 0)
        counts = tables.reshape(len(ways), -1).take(keys, axis=1) / 1
    else:  # nearly a value a row: keep only the cells that occur
        places = ((codes + encoded.starts[:-1, None]) * n_subsets + subsets).ravel()
        keys, inverse = np.unique(places, return_inverse=True)
        tiled = (way if way is None else np.tile(way, len(codes)) for way in ways)
        counts = np.array([np.bincount(inverse, each) for each in tiled], np.float64)
        keys, counts = keys[counts[0] > 0], counts[:, counts[0] > 0]
    return keys, counts


def _in_bins(
    part: _Part, features: Array, dropped_bits: Bytes, n_subsets: int, n_bins: int
) -> _Part:
    """Cut the counts of tall measurements, while they are in the cache and on their own thread."""
    values = part.values
    firsts = np.append(np.searchsorted(values.features, features), len(values))
    numbers = np.where(values.is_a(Kind.NUMBER), values.numbers, np.nan)
    n_bits, weights = dropped_bits[features], np.bincount(part.places, part.counts[0]) / 1
    for j, (first, stop) in enumerate(itertools.pairwise(firsts)):
        column = numbers[first:stop]
        n_bits[j] = round_in_place(column, weights[first:stop], int(n_bits[j]))
        coarse = rounded(column, n_bits[j])
        if not (coarse > np.floor(coarse)).any():  # whole numbers may be an identifier
            return part
    cut = Cut.of(firsts, numbers, weights, n_bins, n_bits)
    if cut is None:
        return part
    dropped_bits[features] = n_bits
    # Each column's bins are followed by its missing value, whether or not it has one.
    ends = np.insert(cut.lasts + 1, cut.starts[1:], firsts[1:])
    moves = np.repeat(np.arange(len(ends)) * n_subsets, np.diff(ends, prepend=0))
    table = np.bincount(moves.take(part.places) + part.subsets, part.counts[0]) / 1
    binned = _Part.of(
        cut.values(features)[0], np.flatnonzero(table), table[None, table > 0], n_subsets
    )
    return binned._replace(edges=dict(zip(features.tolist(), cut.edges, strict=True)))


def _count_small_codes(
    matrix: NumberMatrix, labels: EncodedLabels, weights: _Weightings, threads: int
) -> tuple[list[_Part], Array]:
    """Count all the columns of small whole numbers in one pass; also return the others."""
    X, mask = matrix.values, matrix.mask
    (n_rows, n_columns), nothing = X.shape, (list[_Part](), np.arange(X.shape[1]))
    if (
        labels.multilabel
        or not X.dtype.isnative
        or X.dtype.name in ("uint64", "float16", "float128")
    ):
        return nothing
    some = slice(None, None, max(n_rows // 64, 1))
    sample = X[some].astype(np.float64)
    sample[np.isnan(sample) if mask is None else np.isnan(sample) | mask[some]] = 0
    fits = ((sample == np.floor(sample)) & (sample >= -8) & (sample < _DENSE_CODES)).all(axis=0)
    if 4 * np.count_nonzero(fits) < n_columns:
        return nothing
    lowest = int(sample.min(axis=0)[fits].min(initial=0)) - 2
    shape = (labels.n_subsets, n_columns, int(sample.max(axis=0)[fits].max()) - lowest + 6)
    if np.prod(shape) > max(_DENSE_CELLS, X.size // 16):
        return nothing
    codes, tile = read_only(without_bool(X)), 512 if abs(X.strides[1]) <= abs(X.strides[0]) else 8
    if X.dtype.kind == "f" or mask is not None:
        mask = np.broadcast_to(False, X.shape) if mask is None else read_only(mask)

    def count_rows(rows: slice) -> Floats:
        tables, holes = np.zeros((len(weights), *shape)), None if mask is None else mask[rows]
        for each, table in zip(weights.values(), tables, strict=True):
            own = None if each is None else each[rows]
            count_codes(codes[rows], holes, lowest, tile, labels.codes[rows], own, table)
        return tables

    tables = np.sum(run(count_rows, shares(n_rows, threads), threads), axis=0)
    occurs = tables[0].any(axis=0)
    is_left = occurs[:, -1]  # a value fell outside the range that the sample suggested
    columns, places = np.nonzero(np.roll(occurs, -1, axis=1) & ~is_left[:, None])
    places = (places + 1) % shape[2]  # so that the missing value comes last
    counts = tables[:, :, columns, places]
    subsets, found = np.nonzero(counts[0])
    numbers = np.where(places == 0, np.nan, places + lowest)
    values = Values.of_numbers(matrix.features[columns], matrix.kind, numbers)
    return [_Part(values, subsets, found, counts[:, subsets, found])], np.flatnonzero(is_left)


def _count_sparse(X: Any, labels: EncodedLabels, planes: list[Plane], threads: int) -> _Part:
    """Count the stored entries of a sparse matrix. Each column's 0 is a value without cells."""
    rows = Compressed.of(X).checked().to_scipy().tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    features = np.append(rows.indices, np.arange(X.shape[1]))
    numbers = np.pad(rows.data.astype(bool if X.dtype == bool else float), (0, X.shape[1])) / 1
    kind = Kind.BOOLEAN if X.dtype == bool else Kind.NUMBER
    values, codes = _distinct_by_column(features, kind, numbers)
    entries, shape = codes[: rows.nnz].astype(np.uint32), (X.shape[0], len(values))
    indicator = Compressed(rows.indptr.astype(np.int64), entries, None, shape)
    cells = count_sparse(indicator, labels, frozenset(planes), threads)
    assert cells is not None
    order = np.argsort(cells.columns, kind="stable")  # as on any number of threads
    subsets = np.repeat(np.arange(labels.n_subsets), np.diff(cells.starts))
    return _Part(
        values,
        subsets[order],
        cells.columns[order],
        np.array([cells.planes[each][order] for each in planes]),
    )


def _distinct_by_column(features: Array, kind: Kind, numbers: Floats) -> tuple[Values, Array]:
    """Do `Values.distinct` for numbers that recur across columns, which need not all be sorted."""
    found, _ = code_exactly(numbers[None], codes := np.empty((1, len(numbers)), np.uint32))
    places = ranks_of(features * len(found) + codes[0])
    examples = one_of_each(places)
    values, moves = Values.of_numbers(features[examples], kind, numbers[examples]).distinct()
    return values, moves.take(places)
