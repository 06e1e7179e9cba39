"""Counting a matrix of any kind, and finding the bad value if a kernel meets one."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.counting.cells import Cells, Plane, Planes
from chisift.counting.counts import Block
from chisift.counting.dense import count_dense
from chisift.counting.moments import (
    Moments,
    SecondPass,
    added_moments,
    moments_of,
    moments_of_counts,
    require_unchanged,
    row_totals,
)
from chisift.counting.powers import (
    LARGEST,
    OF_VALUES,
    by_length,
    dense_powers,
    typical_values,
    with_sparse_lengths,
    with_sparse_powers,
)
from chisift.counting.sparse import count_sparse
from chisift.counting.table import CountTable, with_bounds
from chisift.counting.units import Units
from chisift.data.classes import EncodedLabels
from chisift.data.devices import DeviceArray
from chisift.data.matrices import Compressed, Matrix, native_type
from chisift.errors import DataError, Message
from chisift.kernels.runtime.resources import steps, thread_count

_MOST_INDEX = 2**32 - 2
#: Values searched at a time for a bad one.
_BLOCK = 1 << 20
OVERFLOWS = "The values in X are too large: their sum overflows. Scale them down."


@dataclass(frozen=True)
class MatrixBlock(Block):
    """Features that are numbers: counts, unless they are only to be read again as rows."""

    matrix: Matrix
    n_threads: int | None = None
    #: The columns of a table that are not ranked, each with the reason.
    excluded: Mapping[int, str] = field(default_factory=dict)
    #: Its columns of dates, times and durations, each with its kind.
    times: Mapping[int, int] = field(default_factory=dict)
    is_borrowed: bool = False
    #: The rows' totals, if these are only some of their columns.
    lengths: Floats | None = None

    @property
    def _traits(self) -> Plain:
        return {"excluded": self.excluded, "times": self.times}

    def row_totals(self) -> Floats:
        """Return the sum of each row."""
        if isinstance(self.matrix.values, Compressed | DeviceArray):
            return self._lengths_of(self.values)
        return np.concatenate([row_totals(block) for _, block in self._runs()])

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        matrix, (units, by_unit) = self.matrix, Units.of(labels, planes)
        if max(matrix.shape) > _MOST_INDEX:
            raise ValueError(
                f"X has the shape {matrix.shape}, and the limit is {_MOST_INDEX:,} rows or "
                "columns. Count it in parts and add the counts."
            )
        if not planes:  # only the rows themselves will be read
            empty = Cells.blank(len(units), 0, ())
            table = CountTable.of(units, empty, matrix.shape[1], **self._traits)
            return table.named(matrix.names)
        if planes.isdisjoint([Plane.SUMS, Plane.PRESENCE]):
            return self._count_numbers(units, by_unit, planes).named(matrix.names)
        cells, origins = self._count_cells(by_unit, planes), None
        if Plane.VALUES_1 in planes and not isinstance(matrix.values, Compressed):
            powers, origins, _ = self._dense_powers(by_unit, has_sums=True)
            first = {Plane.VALUES_1: cells.planes[Plane.SUMS]}
            cells = replace(cells, planes={**cells.planes, **first, **powers.planes})
        if Plane.BY_LENGTH in planes:
            cells = self._with_lengths(cells, by_unit)
        table = CountTable.of(units, cells, matrix.shape[1], **self._traits, origins=origins)
        if Plane.MOMENTS in planes:
            has_lengths = Plane.LENGTHS in planes
            later = functools.partial(self._moments, table, labels.weights, has_lengths)
            table = replace(table, second_pass=SecondPass(later, has_lengths))
        return table.named(matrix.names)

    def _count_cells(self, by_unit: EncodedLabels, planes: Planes) -> Cells:
        count = count_sparse if isinstance(self.matrix.values, Compressed) else count_dense
        if (cells := count(self.matrix.values, by_unit, planes, self.n_threads)) is None:
            raise find_fault(self.matrix)
        return cells

    def _lengths_of(self, values: Array | Compressed) -> Floats:
        return row_totals(values) if self.lengths is None else self.lengths

    def _with_lengths(self, cells: Cells, by_unit: EncodedLabels) -> Cells:
        if isinstance(values := self.matrix.values, Compressed):
            threads = thread_count(self.n_threads, len(values.indices))
            return with_sparse_lengths(
                cells, values, by_length(by_unit, self._lengths_of(values)), threads
            )
        zeros, total = np.zeros(values.shape[1]), np.zeros(len(cells.columns))
        for rows, block in self._runs():
            weighted = by_length(by_unit[rows], row_totals(block))
            total += dense_powers(block, weighted, zeros, self.n_threads, n=4)[0][0].ravel()
        return replace(cells, planes={**cells.planes, Plane.BY_LENGTH: total})

    def _count_numbers(self, units: Units, by_unit: EncodedLabels, planes: Planes) -> CountTable:
        """Sum the powers of values that need not be counts: they may be negative or missing."""
        values, n_features = self.matrix.values, self.matrix.shape[1]
        if isinstance(values, Compressed):
            cells, origins, bounds = self._sparse_powers(
                values.checked().as_rows(), by_unit, planes
            )
        else:
            cells, origins, bounds = self._dense_powers(by_unit, has_sums=False)
        if len(wrong := np.flatnonzero(~(np.abs(bounds).max(axis=0) < LARGEST))):
            raise self.too_large(int(wrong[0]))
        table = CountTable.of(units, cells, n_features, **self._traits, origins=origins)
        return with_bounds(table, bounds)

    def _sparse_powers(
        self, values: Compressed, by_unit: EncodedLabels, planes: Planes
    ) -> tuple[Cells, Floats | None, Floats]:
        """Do `_dense_powers`. Only a column that lies far from 0 has another origin than that."""
        bounds, origins = moments_of(values, by_unit.weights, self.n_threads).bounds, None
        near, far = np.abs(bounds).min(axis=0), np.abs(bounds).max(axis=0)
        is_far = ((bounds[0] > 0) | (bounds[1] < 0)) & (far < np.minimum(2 * near, LARGEST))
        if is_far.any():
            origins, matrix = np.where(is_far, bounds[0], 0.0), values.to_scipy().astype(float)
            matrix.sum_duplicates()
            matrix.data -= origins[matrix.indices]
            values, bounds = Compressed.of(matrix), bounds - origins
        presence = frozenset([Plane.PRESENCE])
        cells = count_sparse(replace(values, data=None), by_unit, presence, self.n_threads)
        assert cells is not None
        threads = thread_count(self.n_threads, len(values.indices))
        cells = replace(cells, planes={})
        return (
            with_sparse_powers(cells, values, by_unit, planes | presence, threads),
            origins,
            bounds,
        )

    def _dense_powers(self, by_unit: EncodedLabels, has_sums: bool) -> tuple[Cells, Floats, Floats]:
        """Return the planes of the values, their origins, and their bounds about those.

        Counts have no gaps, and about 0 their first powers are the sums that they have already.
        """
        origins, total, ends = None, None, list[Floats]()
        for rows, block in self._runs():
            origins = typical_values(block) if origins is None else origins
            planes = OF_VALUES[has_sums * (1 if origins.any() else 2) :]
            sums, bounds = dense_powers(block, by_unit[rows], origins, self.n_threads, len(planes))
            total = sums if total is None else total + sums
            ends.append(bounds)
        assert origins is not None
        assert total is not None
        cells = Cells.from_dense(dict(zip(planes, total, strict=True)))
        return cells, origins, np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]])

    def _runs(self) -> Iterator[tuple[slice, Array]]:
        """Yield a dense matrix whole or, if it may not fit in memory, a run of rows at a time."""
        values, (n_rows, n_columns) = self.matrix.values, self.matrix.shape
        height = n_rows if isinstance(values, np.ndarray) else max(8 * _BLOCK // n_columns, 1)
        for rows in steps(n_rows, height):
            yield rows, np.asarray(values[rows, :], native_type(values.dtype))

    def too_large(self, j: int) -> DataError:
        """Return the error for the greatest value of a column."""
        (row, value), names = self._greatest_in(j), self.matrix.names
        problem, remedy = "X has a value too large to test", "Scale that column down."
        if np.isinf(value):
            problem, remedy = "X has infinity", "Replace it with a finite number, or drop the row."
        return DataError(problem, remedy, row, j if names is None else names[j])

    def _greatest_in(self, j: int) -> tuple[int, float]:
        values = self.values
        column = (
            values.to_scipy()[:, [j]].toarray()
            if isinstance(values, Compressed)
            else values[:, [j]]
        )
        return (row := int(np.nanargmax(np.abs(column)))), column[row, 0]

    @functools.cached_property
    def values(self) -> Compressed | Array:
        values = self.matrix.values
        if isinstance(values, Compressed):
            return values.checked()
        return np.asarray(values[:, :], native_type(values.dtype))

    def _moments(self, table: CountTable, weights: Floats | None, with_lengths: bool) -> Moments:
        """Return the moments of the values, provided that they still have the table's sums."""
        if isinstance(self.matrix.values, Compressed | DeviceArray):
            lengths = self._lengths_of(self.values) if with_lengths else None
            found = moments_of_counts(self.values, weights, lengths, self.n_threads)
        else:
            parts = list[Moments]()
            for rows, block in self._runs():
                own = None if weights is None else weights[rows]
                lengths = row_totals(block) if with_lengths else None
                parts.append(moments_of_counts(block, own, lengths, self.n_threads))
                if len(parts) > 1:
                    parts = [added_moments(parts, [None] * 2, table.n_features, 0)]
            (found,) = parts
        require_unchanged(found.n * found.mean, table.whole.totals(Plane.SUMS, table.n_features))
        return found


def find_fault(matrix: Matrix) -> ValueError:
    """Return the error for the first value that is not a count."""
    if isinstance(matrix.values, Compressed):
        matrix.values.checked()
        data = matrix.values.data
        if data is not None and len(wrong := np.flatnonzero(_not_counts(data))):
            return bad_value(matrix, data[wrong[0]], *matrix.values.place(wrong[0]))
    else:
        n_rows, n_columns = matrix.shape
        for rows in steps(n_rows, max(1, _BLOCK // n_columns)):
            block = np.asarray(matrix.values[rows, :])
            if len(places := np.argwhere(_not_counts(block))):
                row, column = places[0].tolist()
                return bad_value(matrix, block[row, column], rows.start + row, column)
    return ValueError(OVERFLOWS)


def _not_counts(values: Array) -> Array:
    return ~((values >= 0) & (values < np.inf))


def bad_value(matrix: Matrix, value: float, row: int, column: int) -> DataError:
    """Return the error for a value that is not a count."""
    name = column if matrix.names is None else matrix.names[column]
    if np.isnan(value):
        remedy = "Fill it in (0 means absent) or drop the row."
        return DataError(Message("{X} contains NaN or a missing value"), remedy, row, name)
    if np.isinf(value):
        return DataError(
            Message("{X} contains infinity"), "Replace it with a finite count.", row, name
        )
    return DataError(
        Message("Negative values in data: {X} has {value}", value=value),
        Message(
            "Counts must be non-negative; for measurements, use {method:chi2_categorical}, "
            "which cuts them into bins, or {method:chi2_trend}."
        ),
        row,
        name,
    )
