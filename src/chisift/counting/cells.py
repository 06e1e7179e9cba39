"""A classes × features table that stores only the cells it has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, offsets_of
from chisift.inputs.labelling import group
from chisift.kernels.sparse import add_cells


@dataclass(frozen=True)
class Wanted:
    """Which of the two quantities to count."""

    sums: bool = True
    presence: bool = True


@dataclass(frozen=True)
class Cells:
    """Row r has the cells from ``starts[r]`` to ``starts[r + 1]``, in any order of columns.

    A cell holds the weighted sum of its feature's values, the weight of the rows where the feature
    is present, or both.
    """

    starts: Offsets
    columns: Codes
    sums: Floats | None
    presence: Floats | None

    @classmethod
    def from_dense(cls, sums: Floats | None, presence: Floats | None) -> "Cells":
        """View whole tables as cells."""
        ((height, width),) = {table.shape for table in (sums, presence) if table is not None}
        return cls(
            np.arange(height + 1) * width,
            np.tile(np.arange(width, dtype=np.uint32), height),
            None if sums is None else sums.ravel(),
            None if presence is None else presence.ravel(),
        )

    @classmethod
    def blank(cls, n_rows: int, room: int, wanted: Wanted) -> "Cells":
        """Make empty rows, with room for a kernel to append cells to."""
        return cls(
            np.zeros(n_rows + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room) if wanted.sums else None,
            np.empty(room) if wanted.presence else None,
        )

    @classmethod
    def stack(cls, parts: Sequence["Cells"]) -> "Cells":
        """Put the rows of several tables one after another."""
        if len(parts) == 1:
            return parts[0]
        sums = [part.sums for part in parts if part.sums is not None]
        presence = [part.presence for part in parts if part.presence is not None]
        return cls(
            offsets_of(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate(sums) if len(sums) == len(parts) else None,
            np.concatenate(presence) if len(presence) == len(parts) else None,
        )

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.sums is not None, self.presence is not None)

    @property
    def nbytes(self) -> int:
        return len(self.columns) * (4 + 8 * (self.wanted.sums + self.wanted.presence))

    def pick(self, cells: slice | Array, starts: Offsets) -> "Cells":
        """Return some of the cells, in rows that begin at ``starts``."""
        return Cells(
            starts,
            self.columns[cells],
            None if self.sums is None else self.sums[cells],
            None if self.presence is None else self.presence[cells],
        )

    def rows(self, first: int, stop: int) -> "Cells":
        """Return a view of a run of rows."""
        starts = self.starts[first : stop + 1]
        return self.pick(slice(starts[0], starts[-1]), starts - starts[0])

    def renumbered(self, new_columns: Array) -> "Cells":
        """Return the table with column j moved to ``new_columns[j]``."""
        return replace(self, columns=new_columns.astype(np.uint32, copy=False).take(self.columns))

    def added(self, targets: Array, n_rows: int, n_columns: int) -> "Cells":
        """Return a table whose row t is the sum of the rows r with ``targets[r] == t``."""
        starts, rows = group(targets.astype(np.uint32), n_rows)
        room = min(len(self.columns), n_rows * n_columns)
        out, lengths = Cells.blank(n_rows, room, self.wanted), np.empty(n_rows, np.int64)
        places = np.full(n_columns, -1, np.int64)
        source = (self.starts, self.columns, self.sums, self.presence)
        add_cells(*source, starts, rows, places, lengths, out.columns, out.sums, out.presence)
        return out.trimmed(lengths)

    def trimmed(self, lengths: Offsets) -> "Cells":
        """Finish a `blank` table whose rows got these lengths, and give back the room left over."""
        starts = offsets_of(lengths)
        for array in (self.columns, self.sums, self.presence):
            if array is not None:
                array.resize(starts[-1], refcheck=False)
        return replace(self, starts=starts)
