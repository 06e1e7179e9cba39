"""One batch of data, encoded: blocks of features, and what is known of each row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from chisift.arrays import Array, offsets_of, read_only
from chisift.counting.cells import Plane, Planes
from chisift.counting.merging import TableSum
from chisift.counting.table import CountTable
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.covariates import Covariates
from chisift.inputs.matrices import Compressed


class Block(ABC):
    """Features of one kind in a batch of rows: counts, categories or text."""

    #: Whether the features' names are taken from the rows, as words and levels are.
    names_values: ClassVar[bool] = False
    #: Whether it reads the user's own container, which may be changed after it is counted.
    is_borrowed: bool = False

    @abstractmethod
    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        """Return the counts of this batch alone."""

    def counter(self, planes: Planes, keeps_rows: bool) -> "Counter":
        """Return what adds up this batch and those that follow it."""
        return Counter(planes)

    @property
    def values(self) -> Compressed | Array:
        """The rows as a matrix whose columns are those of the counts."""
        raise TypeError(f"A {type(self).__name__} must be encoded before its rows are read.")

    def matrix_of(self, features: Array) -> Compressed:
        """Return the CSR matrix of some features."""
        from scipy.sparse import csr_array

        values = self.values
        matrix = values.to_scipy() if isinstance(values, Compressed) else values
        chosen = csr_array(matrix[:, features])
        chosen.sort_indices()
        return Compressed.of(chosen)


class Counter:
    """Adds up the batches of one block, each of which is counted by itself."""

    def __init__(self, planes: Planes) -> None:
        self._planes = planes
        self._total: TableSum | None = None
        self._last: Block | None = None

    def add(self, block: Block, labels: EncodedLabels) -> None:
        """Count one more batch."""
        more = TableSum.of(block.count(labels, self._planes))
        self._total, self._last = more if self._total is None else self._total + more, block

    def finish(self) -> tuple[CountTable, Block]:
        """Return the counts, and the rows. Rows that are to be read again come in one batch."""
        assert self._total is not None
        assert self._last is not None
        return self._total.table(), self._last


@dataclass(frozen=True)
class Dataset:
    """Some rows. Every source of data yields these."""

    blocks: tuple[Block, ...]
    labels: EncodedLabels
    #: What is counted of them, and whether they are then kept, to be read again.
    planes: Planes = frozenset([Plane.PRESENCE])
    is_kept: bool = False
    given: Covariates | None = None
    #: As `CountTable.weight_type`.
    weight_type: str | None = None
    covariate_names: tuple[str, ...] = ()
    assumptions: frozenset[str] = frozenset()

    @property
    def values(self) -> Compressed | Array:
        """The one block's matrix. For categories, it holds each row's level of each feature."""
        (block,) = self.blocks
        return block.values

    @cached_property
    def by_row(self) -> Compressed:
        """The values in CSR form, which may be a copy."""
        values = self.values
        if isinstance(values, Compressed):
            return values.as_rows()
        is_stored = np.ascontiguousarray(values != 0)
        columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.uint32), values.shape)
        indices, data = columns[is_stored], values[is_stored].astype(np.float64, copy=False)
        indptr, (n_rows, n_columns) = offsets_of(is_stored.sum(axis=1)), values.shape
        return Compressed(indptr, read_only(indices), read_only(data), (n_rows, n_columns))
