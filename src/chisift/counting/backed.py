"""Counting a sparse matrix that AnnData has left on disk, a block at a time."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Floats
from chisift.counting.cells import Plane, Planes
from chisift.counting.matrices import MatrixBlock
from chisift.counting.merging import TableSum, side_by_side
from chisift.counting.moments import row_totals
from chisift.counting.table import CountTable
from chisift.data.classes import EncodedLabels
from chisift.data.matrices import Compressed, Matrix, blocks_on_disk
from chisift.errors import DataError


@dataclass(frozen=True)
class BackedBlock(MatrixBlock):
    """A CSR matrix is read in runs of rows, whose counts add; a CSC matrix in runs of columns."""

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        if not planes:
            return super().count(labels, planes)
        tables = self._tables(labels, planes)
        if self.matrix.values.format == "csr":
            table = functools.reduce(operator.add, map(TableSum.of, tables)).table()
        else:
            table = side_by_side(list(tables), have_whole_lengths=True)
        return table.named(self.matrix.names)

    def row_totals(self) -> Floats:
        totals = np.zeros((X := self.matrix.values).shape[0])
        for at, block in blocks_on_disk(X):
            rows = at if X.format == "csr" else slice(None)
            totals[rows] += row_totals(Compressed.of(block).checked())
        return totals

    def _tables(self, labels: EncodedLabels, planes: Planes) -> Iterator[CountTable]:
        """Yield each block's table with its moments, so that the file is not read again."""
        by_row = (X := self.matrix.values).format == "csr"
        needs_lengths = not by_row and planes & {Plane.LENGTHS, Plane.BY_LENGTH}
        lengths = self.row_totals() if needs_lengths else None
        for at, values in blocks_on_disk(X):
            block = MatrixBlock(Matrix(Compressed.of(values)), self.n_threads, lengths=lengths)
            try:
                yield block.count(labels[at] if by_row else labels, planes).detached()
            except DataError as error:
                moved = error.shifted(at.start) if by_row else error.shifted(0, at.start)
                raise moved.named(self.matrix.names) from None

    @functools.cached_property
    def values(self) -> Compressed:
        return Compressed.of(self.matrix.values.to_memory()).checked()
