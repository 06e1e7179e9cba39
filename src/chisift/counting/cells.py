"""A classes × features table that stores only the cells it has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, Plain, offsets_of
from chisift.inputs.classes import group
from chisift.kernels.sparse import add_cells


class Plane(Enum):
    """A sum that a cell can hold, over rows with the weights w and the values x."""

    #: Σ w where x is not 0, which is the document frequency; and Σ w x.
    PRESENCE = "presence"
    SUMS = "sums"
    #: The sums of the second to fourth powers of x, which the p-values of sums need.
    VALUES_2 = "values_2"
    VALUES_3 = "values_3"
    VALUES_4 = "values_4"
    #: Σ w x · the row's total, which those of a share of the tokens need too.
    LENGTHS = "lengths"


Planes: TypeAlias = frozenset[Plane]
VALUE_POWERS = (Plane.VALUES_2, Plane.VALUES_3, Plane.VALUES_4)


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
    def blank(cls, n_rows: int, room: int, planes: Planes) -> "Cells":
        """Make empty rows, with room for a kernel to append cells to."""
        return cls(
            np.zeros(n_rows + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room) if Plane.SUMS in planes else None,
            np.empty(room) if Plane.PRESENCE in planes else None,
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
    def planes(self) -> Planes:
        held = {Plane.SUMS: self.sums, Plane.PRESENCE: self.doc_freq}
        return frozenset(plane for plane, values in held.items() if values is not None)

    @property
    def nbytes(self) -> int:
        return len(self.columns) * (4 + 8 * len(self.planes))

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
        out, lengths = Cells.blank(n_rows, room, self.planes), np.empty(n_rows, np.int64)
        places = np.full(n_columns, -1, np.int64)
        source = (self.starts, self.columns, self.sums, self.doc_freq)
        add_cells(*source, starts, rows, places, lengths, out.columns, out.sums, out.doc_freq)
        return out.trimmed(lengths)

    def regrouped(self, moves: Array, n_columns: int) -> "Cells":
        """Return the table in which column j has become, or has joined, column ``moves[j]``."""
        cells = self.renumbered(moves)
        if n_columns == len(moves):
            return cells
        return cells.added(np.arange(self.n_rows), self.n_rows, n_columns)

    def without(self, is_dropped: Flags) -> "Cells":
        """Return the table without the cells of some columns."""
        kept = np.flatnonzero(~is_dropped[self.columns])
        return self.pick(kept, np.searchsorted(kept, self.starts))

    def less(self, part: "Cells", n_columns: int) -> "Cells":
        """Return one row that holds what the sum of these rows has beyond the sum of a part's."""

        def left(whole: Floats | None, taken: Floats | None) -> Floats | None:
            if whole is None:
                return None
            totals = np.bincount(self.columns, whole, n_columns).astype(np.float64)
            return remainder(totals, np.bincount(part.columns, taken, n_columns))[None]

        return Cells.from_dense(left(self.sums, part.sums), left(self.doc_freq, part.doc_freq))

    def filled(self, sizes: Floats, feature_indices: Codes, implied: Flags | None) -> "Cells":
        """Add the cells of implied levels, which have the rows that their features' others leave.

        A sparse matrix leaves its zeros implied, as their cells would fill a dense table.
        """
        if implied is None:
            return self
        levels, n_features = np.flatnonzero(implied).astype(np.uint32), int(feature_indices[-1]) + 1
        rows = np.repeat(np.arange(len(sizes)), np.diff(self.starts))
        places = rows * n_features + feature_indices[self.columns]
        stored = np.bincount(places, self.doc_freq, len(sizes) * n_features).reshape(len(sizes), -1)
        left = remainder(sizes[:, None], stored[:, feature_indices[levels]])
        starts = offsets_of(np.count_nonzero(left, axis=1))
        others = Cells(starts, levels[np.nonzero(left)[1]], None, left[left > 0])
        targets = np.tile(np.arange(len(sizes)), 2)
        return Cells.stack([self, others]).added(targets, len(sizes), len(feature_indices))

    def trimmed(self, lengths: Offsets) -> "Cells":
        """Finish a `blank` table whose rows got these lengths, and give back the room left over."""
        starts = offsets_of(lengths)
        for array in (self.columns, self.sums, self.doc_freq):
            if array is not None:
                array.resize(starts[-1], refcheck=False)
        return replace(self, starts=starts)


def remainder(whole: Floats | float, part: Array) -> Floats:
    """Return what a part leaves of its whole, and 0 where that is only rounding error."""
    left = whole - part
    return np.where(left > 1e-13 * whole, left, 0.0)
