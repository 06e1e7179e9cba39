"""Counting a matrix of any kind, and finding the bad value if a kernel meets one."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.cells import Cells, Plane, Planes
from chisift.counting.dataset import Block
from chisift.counting.dense import count_dense
from chisift.counting.dispersion import Dispersion, added_dispersion
from chisift.counting.sparse import count_sparse
from chisift.counting.table import CountTable
from chisift.errors import DataError, Message
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed, Matrix, native_type
from chisift.runtime.resources import steps

_MOST_INDEX = 2**32 - 2
#: Values searched at a time for a bad one.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class MatrixBlock(Block):
    """Features that are numbers: counts, unless they are only to be read again as rows."""

    matrix: Matrix
    n_threads: int | None = None
    #: The columns of a table that are not ranked, each with the reason.
    excluded: Mapping[int, str] = field(default_factory=dict)

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        matrix, cells = self.matrix, None
        if max(matrix.shape) > _MOST_INDEX:
            raise ValueError(
                f"X has the shape {matrix.shape}, and the limit is {_MOST_INDEX:,} rows or "
                "columns. Count it in parts and add the counts."
            )
        if not planes:
            cells = Cells.blank(labels.n_subsets, 0, frozenset([Plane.SUMS, Plane.PRESENCE]))
        elif isinstance(matrix.values, Compressed):
            cells = count_sparse(matrix.values, labels, planes, self.n_threads)
        else:
            cells = count_dense(matrix.values, labels, Plane.PRESENCE in planes, self.n_threads)
        if cells is None:
            raise find_fault(matrix)
        table = CountTable.of(labels, cells, matrix.shape[1], excluded=self.excluded)
        if Plane.VALUES_2 in planes:
            # The moments would double the time of a call whose p-values nobody may read.
            later = functools.partial(
                self._read_again, table, labels.weights, Plane.LENGTHS in planes
            )
            table = replace(table, dispersion=functools.cache(later))
        return table.named(matrix.names)

    @functools.cached_property
    def values(self) -> Compressed | Array:
        values = self.matrix.values
        if isinstance(values, Compressed):
            return values.checked()
        return np.asarray(values[:, :], native_type(values.dtype))

    def _read_again(self, table: CountTable, weights: Floats | None, lengths: bool) -> Dispersion:
        """Return the dispersion of the values, provided that they still have the table's sums."""
        dispersion, whole = self._dispersion(weights, lengths), table.whole
        n, mean = dispersion.moments.fields[:2]
        sums = np.bincount(whole.columns, whole.sums, table.n_features)
        if not np.allclose(n * mean, sums, rtol=1e-6, atol=0):
            raise ValueError(
                "X was changed after it was scored, and its p-values need it as it was. Read them "
                "before you change it, or change a copy."
            )
        return dispersion

    def _dispersion(self, weights: Floats | None, with_lengths: bool) -> Dispersion:
        values, (n_rows, n_columns) = self.matrix.values, self.matrix.shape
        if isinstance(values, Compressed | np.ndarray):
            return Dispersion.of(self.values, weights, with_lengths, self.n_threads)
        total = None
        for rows in steps(n_rows, max(8 * _BLOCK // n_columns, 1)):  # it may not fit in memory
            block = np.asarray(values[rows, :], native_type(values.dtype))
            theirs = None if weights is None else weights[rows]
            part = Dispersion.of(block, theirs, with_lengths, self.n_threads)
            total = (
                part if total is None else added_dispersion([total, part], [None] * 2, n_columns, 0)
            )
        assert total is not None
        return total


def find_fault(matrix: Matrix) -> ValueError:
    """Return the error for the first value that is not a count."""
    if isinstance(matrix.values, Compressed):
        matrix.values.checked()
        data = matrix.values.data
        if data is not None and len(wrong := np.flatnonzero(_not_counts(data))):
            return _bad_value(matrix, data[wrong[0]], *matrix.values.place(wrong[0]))
    else:
        n_rows, n_columns = matrix.shape
        for rows in steps(n_rows, max(1, _BLOCK // n_columns)):
            block = np.asarray(matrix.values[rows, :])
            if len(places := np.argwhere(_not_counts(block))):
                row, column = places[0].tolist()
                return _bad_value(matrix, block[row, column], rows.start + row, column)
    return ValueError("The values in X are too large: their sum overflows. Scale them down.")


def _not_counts(values: Array) -> Array:
    return ~((values >= 0) & (values < np.inf))


def _bad_value(matrix: Matrix, value: float, row: int, column: int) -> DataError:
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
