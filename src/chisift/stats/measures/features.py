"""The features as the score test reads them, and their sums under a model."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, divide, offsets_of, own, read_only
from chisift.counting.cells import Sums
from chisift.counting.moments import row_totals
from chisift.data.classes import DesignMatrix
from chisift.data.matrices import Compressed, native_type, without_bool
from chisift.errors import DataError, UsageError
from chisift.kernels.conditional import (
    TILE_ROWS,
    between_strata,
    compress_columns,
    dense_sums,
    level_sums,
    sparse_sums,
    stratum_sums,
)
from chisift.kernels.runtime.lanes import LANES, in_lanes
from chisift.kernels.runtime.resources import even_shares, run, shares, steps, thread_count
from chisift.stats.measures.logistic import FEW_STRATA, Model, ModelSums, Table, column_products
from chisift.stats.registry import Counted
from chisift.stats.task import Task

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Sparse: TypeAlias = "csr_array[np.float64]"
#: Values that are held at a time, where all of them would take much memory.
BLOCK = 1 << 17
_TILE_COLUMNS = 256
#: A value whose square, summed over the rows, could overflow.
_HUGE = 1e140


def one_hot(codes: Array, n_columns: int) -> Sparse:
    """Return the matrix that has a 1 in each of a row's ``codes``."""
    from scipy.sparse import csr_array

    starts = np.arange(len(codes) + 1) * codes.shape[1]
    entries = np.ones(codes.size), codes.ravel().astype(np.int64), starts
    return csr_array(entries, (len(codes), n_columns))


class FeatureMatrix:
    """The x of the test for each column of the table: a presence, a level or a value.

    ``values`` stands in for the task's own, to test some of its columns apart.
    """

    def __init__(
        self, task: Task, values: Compressed | Array | None = None, lengths: Floats | None = None
    ) -> None:
        self.task, self.levels = task, task.table.levels
        #: If each x is a share of its row's tokens, how many those are.
        self.lengths = lengths
        self._values = values = task.data.values if values is None else values
        self.are_flags = task.measure.counts in (Counted.DOC_FREQ, Counted.LEVELS)
        self._dense = None if isinstance(values, Compressed) else _native(values)
        if not self.levels or task.missing == "level":
            return
        incomplete = self.levels.feature_indices[self.levels.is_missing]
        if not set(incomplete.tolist()) <= set(task.table.excluded):
            raise UsageError(
                "With {given} or {combine:forward}, a missing value can only be a level of its "
                "own. Use {missing:level}, or drop those rows."
            )

    @classmethod
    def of_shares(cls, task: Task) -> "FeatureMatrix":
        """Return each feature's share of each row's tokens."""
        from scipy.sparse import csr_array, diags_array

        values, lengths = task.data.values, row_totals(task.data.values)
        counts = values.to_scipy() if isinstance(values, Compressed) else csr_array(values[:, :])
        scaling = diags_array(divide(np.ones(len(lengths)), lengths))
        return cls(task, Compressed.of(scaling @ counts), lengths)

    def weighted_sums(self, weights: Floats) -> Floats:
        """Return each column's sum, with these weights for the rows."""
        sums: Floats = self._products(weights[None])[0][0]
        return sums if self._origins is None else sums + self._origins * weights.sum()

    @cached_property
    def _origins(self) -> Floats | None:
        """Sums about a typical value keep the digits of values such as timestamps."""
        if self._dense is None or self.are_flags:
            return None
        some = np.sort(self._dense[:: -(-len(self._dense) // 15)], axis=0)
        return np.array(some[len(some) // 2], np.float64)

    def _compressed(self, order: Codes | None = None) -> "csc_array[np.float64]":
        """Return every x of a sparse matrix, with no zero or repeated entry."""
        assert isinstance(self._values, Compressed)
        given = self._values.checked()
        if order is not None:
            given = Compressed.of(given.to_scipy()[order])
        if self.are_flags and given.data is not None and given.data.min(initial=1) > 0:
            given = replace(given, data=None)
        matrix: csc_array[np.float64] = given.by_column(self.task.method.n_threads).to_scipy()
        matrix.sum_duplicates()
        if given.data is not None:
            matrix.eliminate_zeros()
        if self.are_flags:
            matrix.data = np.ones(matrix.nnz, np.uint8)
        return matrix

    @cached_property
    def _sparse(self) -> "csc_array[np.float64]":
        matrix = self._compressed()
        matrix.data = matrix.data.astype(np.float64, copy=False)
        return matrix

    def by_column(
        self, terms: DesignMatrix, weights: Floats
    ) -> tuple[Offsets, Codes, Floats | None]:
        """Return a CSC copy, with each column's rows in order of stratum; no data means ones.

        A missing value is replaced by its column's weighted mean.
        """
        order, gaps = terms.members[1], self.gaps
        if self._dense is None:
            indptr, rows, x = Sums.of(self._compressed(order if terms.n_strata > 1 else None))
            rows, data = order[rows] if terms.n_strata > 1 else rows, None if self.are_flags else x
        else:
            values, blocks = self._dense, steps(len(order), BLOCK // self._dense.shape[1] + 1)
            indptr = offsets_of(np.sum([(values[at] != 0).sum(axis=0) for at in blocks], axis=0))
            rows = np.empty(indptr[-1], np.uint32)
            data = None if self.are_flags else np.empty(indptr[-1])
            compress_columns(read_only(values), order, indptr[:-1].copy(), rows, data)
        for columns, missing in gaps:
            assert data is not None
            for j in columns.tolist():
                x, held = data[indptr[j] : indptr[j + 1]], rows[indptr[j] : indptr[j + 1]]
                known = weights.sum() - weights[missing].sum()
                x[np.isnan(x)] = np.nansum(x * weights[held]) / known if known > 0 else 0.0
        return indptr, rows, data

    @cached_property
    def gaps(self) -> list[tuple[Offsets, Offsets]]:
        """Each set of columns that lack a value in the same rows, and those rows."""
        if self.task.measure.counts is not Counted.VALUES:
            return []
        with np.errstate(all="ignore"):
            if self._dense is None:
                squares: Floats = self._sparse.power(2).sum(axis=0)
            elif self._dense.dtype.kind == "f":
                squares = np.einsum("ij,ij->j", self._dense, self._dense).astype(np.float64)
            else:
                return []
        patterns = dict[bytes, list[int]]()
        for j in np.flatnonzero(~(squares < _HUGE**2)).tolist():
            x = self._sparse[:, [j]].toarray()[:, 0] if self._dense is None else self._dense[:, j]
            if len(huge := np.flatnonzero(np.abs(x, dtype=np.float64) >= _HUGE)):
                raise self._unusable(x[huge[0]], int(huge[0]), j)
            if len(rows := np.flatnonzero(np.isnan(x))):
                patterns.setdefault(rows.astype(np.int64).tobytes(), []).append(j)
        return [(np.array(some), np.frombuffer(key, np.int64)) for key, some in patterns.items()]

    def filled(self, columns: Offsets, missing: Offsets) -> "FeatureMatrix":
        """Return some columns, with stand-ins in the rows that they lack."""
        if self._dense is None:
            matrix = self._sparse[:, columns]
            matrix.data[np.isnan(matrix.data)] = 0
            return FeatureMatrix(self.task, Compressed.of(matrix))
        block = np.ascontiguousarray(self._dense[:, columns])
        block[missing] = np.nan_to_num(block[np.argmin(np.isnan(block[:, 0]))])
        return FeatureMatrix(self.task, block)

    def sums(self, model: Model) -> ModelSums:
        """Return what the test needs of every column; they are void where it has `gaps`."""
        terms, (products, squares) = model.terms, self._products(model.vectors)
        totals = terms.totals(model.variances)
        scales = np.where(totals > 0, totals, np.inf) ** -0.5
        by_stratum: Table | None = None
        if terms.n_strata == 1:
            by_stratum = products[:1] * scales
        elif self.levels:
            by_stratum = self._level_table(terms, model.variances * scales[terms.strata])
        if by_stratum is None:
            between = self._between(model, model.variances)
        else:
            between = column_products(by_stratum, by_stratum)
        sums = ModelSums.of(products[1], squares, products[2:], between, by_stratum)
        if not model.is_sampled:
            return sums
        variances = [self._sandwich(model, each, sums) for each in model.sandwich_fillings]
        return replace(sums, variance=np.maximum(*variances) * (sums.information > 0))

    def _sandwich(self, model: Model, filling: Floats, sums: ModelSums) -> Floats:
        """Return Σ filling · g², where g is what the model's terms leave of each column."""
        terms, basis, projections = model.terms, model.basis, sums.projections
        weighted = basis * filling
        centred = [row - model.shares * terms.totals(row)[terms.strata] for row in weighted]
        products, squares = self._products(np.array([filling, *centred]))
        images = np.einsum("ti,ui->tu", weighted, basis) @ projections - 2 * products[1:]
        explained: Floats = self._between(model, filling) - (projections * images).sum(axis=0)
        return squares - explained

    def _between(self, model: Model, weights: Floats) -> Floats:
        """Return how much subtracting the strata's means lowers each column's Σ weights · x²."""
        terms, totals = model.terms, model.terms.totals(weights)
        if self._dense is None:
            known = terms.strata, model.shares, own(weights), totals

            def fill(part: Floats, *columns: Array) -> None:
                between_strata(*columns, *known, np.zeros((len(totals), 2, 2)), part)

            self._by_columns(fill, falls := np.empty(self._sparse.shape[1]))
            return falls
        parts, tables = list[Floats](), self._stratum_sums(terms, weights)
        for means in self._stratum_sums(terms, model.shares):
            parts.append(np.asarray(totals @ (means * means)))
            if weights is not model.variances:
                parts[-1] = 2 * column_products(means, next(tables)) - parts[-1]
        return np.concatenate(parts)

    def _stratum_sums(self, terms: DesignMatrix, weights: Floats) -> Iterator[Table]:
        """Yield the table of each stratum's weighted sums, a run of columns at a time."""
        assert self._dense is not None
        if self.levels:
            yield self._level_table(terms, weights)
            return
        values = read_only(self._dense)
        for part in steps(values.shape[1], min(BLOCK // terms.n_strata + LANES, _TILE_COLUMNS)):
            table = np.zeros((terms.n_strata, part.stop - part.start))
            stratum_sums(values, self._origins, terms.strata, weights, part.start, table)
            yield table

    def _level_table(self, terms: DesignMatrix, weights: Floats) -> Table:
        """Return the weight of each level in each stratum."""
        if self._dense is not None and terms.n_strata <= FEW_STRATA:
            is_member = terms.strata == np.arange(terms.n_strata)[:, None]
            return self._level_sums(self._dense, weights * is_member)
        return terms.summing(weights) @ self._indicators

    @cached_property
    def _indicators(self) -> Sparse:
        if self._dense is None:
            return self._sparse.tocsr()
        return one_hot(self._dense, self.task.table.n_columns)

    def _products(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return ``vectors @ x`` and ``vectors[0] @ x**2``, the same on any number of threads."""
        if self._dense is None:
            by_row = _by_row(vectors)
            out = np.zeros((self._sparse.shape[1], by_row.shape[1] + 1))
            self._by_columns(lambda part, *some: sparse_sums(*some, by_row, part), out)
            return out.T[: len(vectors)], out[:, -1]
        if self.levels:
            sums = self._level_sums(self._dense, vectors)
        elif self.are_flags:
            sums = self._dense_sums(self._dense, vectors)
        else:
            sums = self._dense_sums(self._dense, np.concatenate([vectors, vectors[:1]]))
            return sums[:-1], sums[-1]
        return sums, sums[0]

    def _by_columns(
        self, fill: Callable[[Floats, Offsets, Codes, Floats], None], out: Floats
    ) -> None:
        """Have threads fill their parts of ``out``, each from its columns of the sparse matrix."""
        indptr, rows, x = Sums.of(self._sparse)
        threads = thread_count(self.task.method.n_threads, len(rows))
        parts = even_shares(indptr, threads)
        run(lambda part: fill(out[part], indptr[part.start :], rows, x), parts, threads)

    def _dense_sums(self, values: Array, vectors: Floats) -> Floats:
        padded = np.zeros((len(vectors), len(values) + TILE_ROWS))
        padded[:, : len(values)] = vectors
        out, values = np.zeros((len(vectors), values.shape[1])), read_only(values)

        def add(part: slice) -> None:
            tile = np.empty((TILE_ROWS, _TILE_COLUMNS))
            dense_sums(values, self._origins, padded, tile, part.start, part.stop, out)

        threads = thread_count(self.task.method.n_threads, values.size * len(vectors) / 8)
        width, by_row = values.shape[1], values.flags.c_contiguous
        run(add, shares(width, threads) if by_row else steps(width, _TILE_COLUMNS), threads)
        return out

    def _level_sums(self, codes: Array, vectors: Floats) -> Floats:
        by_row, sums = _by_row(vectors), in_lanes(self.task.table.n_columns, len(vectors))
        threads = thread_count(self.task.method.n_threads, codes.size)
        parts = [codes[:, part] for part in shares(codes.shape[1], threads)]
        run(lambda part: level_sums(part, by_row, sums), parts, threads)
        return sums.T[: len(vectors)]

    def entries(self, columns: Array) -> tuple[Offsets, Codes, Floats]:
        """Return some columns in CSC form, as `sums` takes them."""
        if self._dense is None:
            return Sums.of(self._sparse[:, columns])
        if self.levels:
            codes = self._dense[:, np.unique(self.levels.feature_indices[columns])]
            return Sums.of(one_hot(codes, self.task.table.n_columns)[:, columns].tocsc())
        n_rows, block = len(self._dense), self._dense.T[columns]
        block = block > 0 if self._origins is None else block - self._origins[columns, None]
        rows = np.tile(np.arange(n_rows, dtype=np.uint32), len(columns))
        return np.arange(len(columns) + 1) * n_rows, rows, block.astype(np.float64, "C").ravel()

    def blocks(self, columns: Array) -> list[slice]:
        """Cut a list of columns into runs whose entries take little memory."""
        if self._dense is None and not self.levels:
            sizes = offsets_of(np.diff(self._sparse.indptr)[columns] + 16)
            return even_shares(sizes, int(sizes[-1]) // BLOCK + 1)
        height = 16 if self._dense is None else len(self._dense)
        width = max(BLOCK // height, 1)
        if not self.levels:
            return steps(len(columns), width)
        # All of a feature's levels together have one entry in each row.
        firsts = np.flatnonzero(
            np.diff(self.levels.feature_indices[columns].astype(np.int64), prepend=-1)
        )
        bounds = itertools.pairwise([*firsts[::width].tolist(), len(columns)])
        return list(itertools.starmap(slice, bounds))

    def _unusable(self, value: float, row: int, column: int) -> DataError:
        problem, remedy = "X has a value too large to square", "Scale that column down."
        if np.isinf(value):
            problem, remedy = "X has infinity", "Replace it with a finite number, or drop the row."
        names = self.task.table.names
        name = column if names is None else names.to_list(np.array([column]))[0]
        return DataError(problem, remedy, row, name)


def _by_row(vectors: Floats) -> Floats:
    by_row = in_lanes(vectors.shape[1], len(vectors))
    by_row[:, : len(vectors)] = vectors.T
    return by_row


def _native(values: Array) -> Array:
    return np.asarray(without_bool(values), native_type(without_bool(values).dtype))
