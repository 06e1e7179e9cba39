"""Taking some columns of a container, in that container's own type."""

from typing import Any

import numpy as np

from chisift.arrays import Array
from chisift.inputs.foreign import is_a, is_dask, is_sparse
from chisift.inputs.matrices import is_on_disk
from chisift.runtime.resources import steps

#: Values read at a time from an array on disk.
_BLOCK = 1 << 22


def take_columns(X: Any, columns: Array) -> Any:
    """Return ``X[:, columns]`` for sorted columns. A sparse matrix must have sound indices."""
    if is_dask(X):
        from chisift.distributed.lazy import take_lazily

        return take_lazily(X, columns, take_columns)
    if is_a(X, "pandas", "DataFrame"):
        return X.iloc[:, columns]
    if is_a(X, "polars", "DataFrame"):
        return X[:, columns.tolist()] if len(columns) else X.drop(X.columns)
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return X.select(columns.tolist())
    if is_sparse(X):
        return (X if X.format == "csc" else X.tocsr())[:, columns].asformat(X.format)
    if is_on_disk(X):
        height = (X.chunks or (1,))[0]
        height *= max(1, _BLOCK // (height * X.shape[1]))
        return np.concatenate([X[rows][:, columns] for rows in steps(X.shape[0], height)])
    return X[:, columns]
