"""Counting a matrix of any kind."""

import numpy as np

from chisift.counting.dense import count_dense
from chisift.counting.faults import check_indices, find_fault
from chisift.counting.sparse import count_sparse
from chisift.inputs.labelling import Labelling
from chisift.inputs.matrices import Compressed, Matrix
from chisift.tables.cells import Wanted
from chisift.tables.table import Table

_MOST_INDEX = 2**32 - 2


def count_matrix(
    matrix: Matrix, labelling: Labelling, wanted: Wanted, n_threads: int | None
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
        cells = count_dense(matrix.values, labelling, wanted.presence, n_threads)
    if cells is None:
        raise find_fault(matrix)
    return Table.of(labelling, cells, matrix.shape[1]).named(matrix.names)


def as_rows(matrix: Matrix) -> Compressed:
    """Return a matrix in CSR form, for the few methods that look at rows; this may copy it."""
    from scipy import sparse

    values = matrix.values
    if not isinstance(values, Compressed):
        return Compressed.of(sparse.csr_array(np.asarray(values[:, :], np.float64)))
    check_indices(values)
    return values if values.by_row else Compressed.of(values.to_scipy().tocsr())
