"""What opening any input gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from chisift.files.readers.options import Roles

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray
    from scipy.sparse import csr_array

    from chisift.files.readers.source import Style


@dataclass(frozen=True)
class Batch:
    """Some rows: Arrow strings, an Arrow table or a CSR matrix, with labels and weights.

    ``labels`` holds trimmed strings, or lists of them where a row may have several.
    """

    data: pa.Array | pa.Table | csr_array
    labels: pa.Array
    weights: NDArray[np.float64] | None


class Dataset(ABC):
    """One or more files, read as one.

    ``roles`` holds the real column names, so it makes the same choice in other files.
    ``notes`` and ``warnings`` are complete once ``batches`` is exhausted.
    """

    kind: Literal["text", "table", "matrix"]
    roles: Roles
    style: Style
    notes: list[str]
    warnings: list[str]

    @property
    @abstractmethod
    def feature_columns(self) -> list[str]:
        """A table's feature columns, or a matrix's indices as its file numbers them."""

    @abstractmethod
    def batches(self, keep_unlabelled: bool = False) -> Iterator[Batch]:
        """Read from the start: text a few megabytes at a time, anything else in one batch.

        Rows without a label are left out and counted in a note, or kept with a null label.
        """

    @abstractmethod
    def whole_table(self) -> pa.Table:
        """Every column and row of a table as in its file, for writing back."""
