"""The rows: as a user gives them, and as they are held for the methods that read them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chisift.arrays import Array, offsets_of, read_only
from chisift.checks import public
from chisift.errors import warn
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.frames import is_a
from chisift.inputs.matrices import Compressed


@public
@dataclass(frozen=True, eq=False)
class Rows:
    """Data with its labels, ready for any function here. Made by `chisift.read`.

    Attributes:
        X: Arrow strings for text, an Arrow table for a table, or a CSR matrix for svmlight.
        y: Each row's label as text, or its list of labels.
        sample_weight: Each row's weight, or ``None``.
        given: A table of the covariates, or ``None``.
        feature_names: A name for each column; ``None`` for text.
        notes: What was assumed or left out in reading.
    """

    X: Any
    y: Any = None
    sample_weight: Any = None
    given: Any = None
    feature_names: Sequence[str] | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class HeldRows:
    """Checked rows, whose columns are a table's features.

    For categories, ``values`` has each row's level of each feature, as a column of the table.
    """

    values: Compressed | Array
    labels: EncodedLabels
    #: The covariates, as the user gave them.
    given: object = None

    @cached_property
    def by_row(self) -> Compressed:
        """The values in CSR form, which may be a copy."""
        values = self.values
        if not isinstance(values, Compressed):
            is_stored = np.ascontiguousarray(values != 0)
            columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.uint32), values.shape)
            indices, data = columns[is_stored], values[is_stored].astype(np.float64, copy=False)
            indptr, (n_rows, n_columns) = offsets_of(is_stored.sum(axis=1)), values.shape
            return Compressed(indptr, read_only(indices), read_only(data), (n_rows, n_columns))
        return values if values.by_row else Compressed.of(values.to_scipy().tocsr())


def warn_of_indexes(rows: Rows) -> None:
    """Warn if pandas has the same rows in two orders, since they are paired by position."""
    if not is_a(rows.X, "pandas", "DataFrame", "Series"):
        return
    index = rows.X.index
    for name, other in (
        ("y", rows.y),
        ("sample_weight", rows.sample_weight),
        ("given", rows.given),
    ):
        if not is_a(other, "pandas", "DataFrame", "Series") or index.equals(other.index):
            continue
        if len(index) == len(other) and index.isin(other.index).all():
            warn(
                "X and {name} have the same index in different orders, and rows are paired by "
                "position. To pair them by index, pass {name}.loc[X.index].",
                name=name,
            )
