"""Finding the bad value once a kernel has said that there is one."""

import numpy as np

from chisift.arrays import Array
from chisift.errors import DataError
from chisift.inputs.matrices import Compressed, Matrix
from chisift.runtime.threads import steps

_BLOCK = 1 << 20


def find_fault(matrix: Matrix) -> ValueError:
    """Return the error for the first value that is not a count."""
    if isinstance(matrix.values, Compressed):
        check_indices(matrix.values)
        data = matrix.values.data
        if data is not None and len(wrong := np.flatnonzero(_not_counts(data))):
            return _bad_value(matrix, data[wrong[0]], *_place(matrix.values, wrong[0]))
    else:
        n_rows, n_columns = matrix.shape
        for rows in steps(n_rows, max(1, _BLOCK // n_columns)):
            block = np.asarray(matrix.values[rows, :])
            if len(places := np.argwhere(_not_counts(block))):
                row, column = places[0].tolist()
                return _bad_value(matrix, block[row, column], rows.start + row, column)
    return ValueError("The values in X are too large: their sum overflows. Scale them down.")


def check_indices(matrix: Compressed) -> None:
    """Raise if an index points outside the matrix, which SciPy would follow without looking."""
    limit = matrix.shape[1 if matrix.by_row else 0]
    if matrix.indices.max(initial=0) >= limit:
        raise DataError(
            "The sparse matrix has an index out of range",
            f"Its shape is {matrix.shape}; build it again with a shape that holds every index.",
            *_place(matrix, int(np.argmax(matrix.indices >= limit))),
        )


def _not_counts(values: Array) -> Array:
    return ~((values >= 0) & (values < np.inf))


def _place(matrix: Compressed, entry: int) -> tuple[int, int]:
    major = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
    minor = int(matrix.indices.view(f"i{matrix.indices.itemsize}")[entry])
    return (major, minor) if matrix.by_row else (minor, major)


def _bad_value(matrix: Matrix, value: float, row: int, column: int) -> DataError:
    name = column if matrix.names is None else matrix.names[column]
    if np.isnan(value):
        remedy = "Fill it in (0 means absent) or drop the row."
        return DataError("X contains NaN or a missing value", remedy, row, name)
    if np.isinf(value):
        return DataError("X contains infinity", "Replace it with a finite count.", row, name)
    return DataError(
        f"Negative values in data: X has {value}",
        "Counts must be non-negative; for measurements, use method='chi2_categorical', "
        "which cuts them into bins.",
        row,
        name,
    )
