"""A classes × features table that stores only the cells it has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, Plain, offsets_of
from chisift.inputs.classes import group
from chisift.kernels.sparse import add_cells


@dataclass(frozen=True)
class Wanted:
    """Which of the two quantities to count."""

    sums: bool = True
    doc_freq: bool = True


@dataclass(frozen=True)
class Cells:
    """Row r has the cells from ``starts[r]`` to ``starts[r + 1]``, in any order of columns.

    A cell holds the weighted sum of its feature's values, the weight of the rows where the feature
    is present, or both.
    """

    starts: Offsets
    columns: Codes
    sums: Floats | None
    doc_freq: Floats | None

    @classmethod
    def from_dense(cls, sums: Floats | None, doc_freq: Floats | None) -> "Cells":
        """View whole tables as cells."""
        ((height, width),) = {table.shape for table in (sums, doc_freq) if table is not None}
        return cls(
            np.arange(height + 1) * width,
            np.tile(np.arange(width, dtype=np.uint32), height),
            None if sums is None else sums.ravel(),
            None if doc_freq is None else doc_freq.ravel(),
        )

    @classmethod
    def blank(cls, n_rows: int, room: int, wanted: Wanted) -> "Cells":
        """Make empty rows, with room for a kernel to append cells to."""
        return cls(
            np.zeros(n_rows + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room) if wanted.sums else None,
            np.empty(room) if wanted.doc_freq else None,
        )

    @classmethod
    def stack(cls, parts: Sequence["Cells"]) -> "Cells":
        """Put the rows of several tables one after another."""
        if len(parts) == 1:
            return parts[0]
        sums = [part.sums for part in parts if part.sums is not None]
        doc_freq = [part.doc_freq for part in parts if part.doc_freq is not None]
        return cls(
            offsets_of(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate(sums) if len(sums) == len(parts) else None,
            np.concatenate(doc_freq) if len(doc_freq) == len(parts) else None,
        )

    def as_plain(self) -> Plain:
        """Return the arrays under the keys that files and pickles use."""
        counts = {"sums": self.sums, "presence": self.doc_freq}
        return {"starts": self.starts, "columns": self.columns} | counts

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.sums is not None, self.doc_freq is not None)

    @property
    def nbytes(self) -> int:
        return len(self.columns) * (4 + 8 * (self.wanted.sums + self.wanted.doc_freq))

    def pick(self, cells: slice | Array, starts: Offsets) -> "Cells":
        """Return some of the cells, in rows that begin at ``starts``."""
        return Cells(
            starts,
            self.columns[cells],
            None if self.sums is None else self.sums[cells],
            None if self.doc_freq is None else self.doc_freq[cells],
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
        source = (self.starts, self.columns, self.sums, self.doc_freq)
        add_cells(*source, starts, rows, places, lengths, out.columns, out.sums, out.doc_freq)
        return out.trimmed(lengths)

    def trimmed(self, lengths: Offsets) -> "Cells":
        """Finish a `blank` table whose rows got these lengths, and give back the room left over."""
        starts = offsets_of(lengths)
        for array in (self.columns, self.sums, self.doc_freq):
            if array is not None:
                array.resize(starts[-1], refcheck=False)
        return replace(self, starts=starts)
