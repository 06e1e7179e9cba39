"""The rows: as a user gives them, and as they are held for the methods that read them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chisift.arrays import Array
from chisift.checks import public
from chisift.inputs.labelling import Labelling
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
    labelling: Labelling
    #: The covariates, as the user gave them.
    given: object = None

    @cached_property
    def by_row(self) -> Compressed:
        """The values in CSR form, which may be a copy."""
        from scipy import sparse

        values = self.values
        if not isinstance(values, Compressed):
            return Compressed.of(sparse.csr_array(np.asarray(values, np.float64)))
        return values if values.by_row else Compressed.of(values.to_scipy().tocsr())
