"""Counting a matrix on a GPU: the sums that a `MatrixBlock` needs, from a `DeviceArray`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chisift.arrays import Floats
from chisift.counting.cells import Cells, Plane, Planes, weightings
from chisift.counting.matrices import OVERFLOWS, MatrixBlock, bad_value
from chisift.counting.moments import row_totals
from chisift.counting.powers import OF_VALUES, by_length
from chisift.data.classes import EncodedLabels


@dataclass(frozen=True)
class DeviceBlock(MatrixBlock):
    """A dense matrix that stays where it lies."""

    @property
    def values(self) -> Any:
        """The `DeviceArray`, which says how to move its rows if they are read."""
        return self.matrix.values

    def _count_cells(self, by_unit: EncodedLabels, planes: Planes) -> Cells:
        with_presence = Plane.PRESENCE in planes
        weights = weightings(by_unit.weights, planes if with_presence else frozenset())
        if (tables := self.values.counts(by_unit, list(weights.values()), with_presence)) is None:
            raise self._fault()
        presences = dict(zip(weights, tables[1], strict=True)) if with_presence else {}
        return Cells.from_dense({Plane.SUMS: tables[0, 0]} | presences)

    def _with_lengths(self, cells: Cells, by_unit: EncodedLabels) -> Cells:
        sums = self.values.weighted_sums(by_length(by_unit, row_totals(self.values)))
        return replace(cells, planes={**cells.planes, Plane.BY_LENGTH: sums.ravel()})

    def _dense_powers(self, by_unit: EncodedLabels, has_sums: bool) -> tuple[Cells, Floats, Floats]:
        origins = self.values.typical_values()
        sums, bounds = self.values.powers(by_unit, origins)
        planes = dict(zip(OF_VALUES[has_sums:], sums[has_sums:], strict=True))
        return Cells.from_dense(planes), origins, bounds

    def _greatest_in(self, j: int) -> tuple[int, float]:
        column = self.values.by_row(lambda _, x: x[:, j])
        return (row := int(np.nanargmax(np.abs(column)))), column[row]

    def _fault(self) -> ValueError:
        is_sound = self.values.by_row(lambda xp, x: xp.all((x >= 0) & xp.isfinite(x), axis=1))
        if is_sound.all():
            return ValueError(OVERFLOWS)
        values = self.values.row(row := int(is_sound.argmin()))
        column = int(np.argmin((values >= 0) & np.isfinite(values)))
        return bad_value(self.matrix, values[column], row, column)
