"""Counting a matrix of any kind, and finding the bad value if a kernel meets one."""

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Wanted
from chisift.counting.dense import count_dense
from chisift.counting.sparse import count_sparse
from chisift.counting.table import Table
from chisift.errors import DataError, Message
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed, Matrix
from chisift.runtime.resources import steps

_MOST_INDEX = 2**32 - 2
#: Values searched at a time for a bad one.
_BLOCK = 1 << 20


def count_matrix(
    matrix: Matrix, labelling: EncodedLabels, wanted: Wanted, n_threads: int | None
) -> Table:
    """Return the sums or presence of each feature in each class."""
    if max(matrix.shape) > _MOST_INDEX:
        raise ValueError(
            f"X has the shape {matrix.shape}, and the limit is {_MOST_INDEX:,} rows or columns. "
            "Count it in parts and add the counts."
        )
    if isinstance(matrix.values, Compressed):
        cells = count_sparse(matrix.values, labelling, wanted, n_threads)
    else:
        cells = count_dense(matrix.values, labelling, wanted.doc_freq, n_threads)
    if cells is None:
        raise find_fault(matrix)
    return Table.of(labelling, cells, matrix.shape[1]).named(matrix.names)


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
