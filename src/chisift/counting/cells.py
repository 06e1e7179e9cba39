"""A table of sums that stores only the cells it has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, offsets_of, own
from chisift.data.classes import group
from chisift.kernels.arithmetic import add_at
from chisift.kernels.runtime.resources import even_shares, run
from chisift.kernels.sparse import add_cells

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

#: A thread copies up to about so many cells at a time, to add them.
_CELLS_A_RUN = 1 << 19


class Plane(Enum):
    """A sum over rows that have the weights w and the values x. Files store these names."""

    #: Σ w where x is not 0, which is the document frequency; and Σ w x.
    PRESENCE = "presence"
    SUMS = "sums"
    #: Σ wᵏ where x is not 0, for the test under sampling weights. The power 0 counts the rows.
    ROWS = "rows"
    WEIGHTS_2 = "weights_2"
    WEIGHTS_3 = "weights_3"
    WEIGHTS_4 = "weights_4"
    #: Σ w (x - origin)ᵏ, for a trend and for sums within groups; and Σ w where x is missing.
    VALUES_1 = "values_1"
    VALUES_2 = "values_2"
    VALUES_3 = "values_3"
    VALUES_4 = "values_4"
    GAPS = "gaps"
    #: Σ w x · length, where a row's length is the sum of its values, for tokens within strata.
    BY_LENGTH = "by_length"
    #: These two are summed over all the rows, and not by unit: each feature's `Moments`, for the
    #: test of its sums, and how it goes with the rows' lengths, for that of its share of tokens.
    MOMENTS = "moments"
    LENGTHS = "lengths"


Planes: TypeAlias = frozenset[Plane]
#: The weights' powers from 0 to 4, and the values' from 1 to 4.
WEIGHT_POWERS = (Plane.ROWS, Plane.PRESENCE, Plane.WEIGHTS_2, Plane.WEIGHTS_3, Plane.WEIGHTS_4)
VALUE_POWERS = (Plane.VALUES_1, Plane.VALUES_2, Plane.VALUES_3, Plane.VALUES_4)


def weightings(weights: Floats | None, planes: Planes) -> dict[Plane, Floats | None]:
    """Return the rows' weights, followed by those of their other powers that are wanted."""
    found = {Plane.PRESENCE: weights}
    for power, plane in enumerate(WEIGHT_POWERS):
        if weights is not None and plane in planes and plane not in found:
            found[plane] = (weights > 0) * weights**power
    return found


@dataclass(frozen=True)
class Cells:
    """Row r has the cells from ``starts[r]`` to ``starts[r + 1]``, in any order of columns."""

    starts: Offsets
    columns: Codes
    #: Each sum that was counted, with a number for each cell.
    planes: Mapping[Plane, Floats]

    @classmethod
    def from_dense(cls, tables: Mapping[Plane, Floats]) -> "Cells":
        """View whole tables as cells."""
        ((height, width),) = {table.shape for table in tables.values()}
        return cls(
            np.arange(height + 1) * width,
            np.arange(width, dtype=np.uint32)[None].repeat(height, axis=0).ravel(),
            {plane: table.ravel() for plane, table in tables.items()},
        )

    @classmethod
    def blank(cls, n_rows: int, room: int, planes: Iterable[Plane]) -> "Cells":
        """Make empty rows, with room for a kernel to append cells to."""
        empty = {plane: np.empty(room) for plane in planes}
        return cls(np.zeros(n_rows + 1, np.int64), np.empty(room, np.uint32), empty)

    @classmethod
    def stack(cls, parts: Sequence["Cells"]) -> "Cells":
        """Put the rows of several tables one after another, with the planes that all have."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            offsets_of(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.columns for part in parts]),
            end_to_end([part.planes for part in parts]),
        )

    @classmethod
    def overlaid(cls, parts: Sequence["Cells"], n_columns: int) -> "Cells":
        """Add tables that have the same rows."""
        n_rows = parts[0].n_rows
        return cls.stack(parts).added(np.tile(np.arange(n_rows), len(parts)), n_rows, n_columns)

    @classmethod
    def sum_of(
        cls, parts: Sequence["Cells"], targets: Array, n_rows: int, n_columns: int, threads: int
    ) -> "Cells":
        """Do ``stack(parts).added(...)``, a run of the resulting rows on each thread."""
        if threads == 1:
            return cls.stack(parts).added(targets, n_rows, n_columns)
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        firsts = offsets_of(np.array([part.n_rows for part in parts]))

        def add(own: slice) -> Cells:
            # A part's rows that go into the run lie side by side, unless its classes are reordered.
            rows = np.flatnonzero((targets >= own.start) & (targets < own.stop))
            spans = np.split(
                rows, np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], firsts)) + 1
            )
            owners = np.searchsorted(firsts, [span[0] for span in spans], "right") - 1
            some = [
                parts[p].rows(span[0] - firsts[p], span[-1] + 1 - firsts[p])
                for p, span in zip(owners, spans, strict=True)
            ]
            return cls.stack(some).added(targets[rows] - own.start, own.stop - own.start, n_columns)

        costs = offsets_of(np.bincount(targets, lengths + 1, n_rows).astype(np.int64))
        n_runs = threads * (1 + int(costs[-1]) // (threads * _CELLS_A_RUN))
        return cls.stack(run(add, even_shares(costs, n_runs), threads))

    @property
    def sums(self) -> Floats | None:
        return self.planes.get(Plane.SUMS)

    @property
    def doc_freq(self) -> Floats | None:
        return self.planes.get(Plane.PRESENCE)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def nbytes(self) -> int:
        return len(self.columns) * (4 + 8 * len(self.planes))

    def plane(self, plane: Plane) -> "Sums":
        """Return one plane, as the tests take it."""
        return Sums(self.starts, self.columns, self.planes[plane])

    def totals(self, plane: Plane, n_columns: int) -> Floats:
        """Return the sum of each column of a plane."""
        totals = np.zeros(n_columns)
        add_at(totals, None, own(self.columns), own(self.planes[plane]))
        return totals

    def pick(self, cells: slice | Array, starts: Offsets) -> "Cells":
        """Return some of the cells, in rows that begin at ``starts``."""
        planes = {plane: values[cells] for plane, values in self.planes.items()}
        return Cells(starts, self.columns[cells], planes)

    def rows(self, first: int, stop: int) -> "Cells":
        """Return a view of a run of rows."""
        starts = self.starts[first : stop + 1]
        return self.pick(slice(starts[0], starts[-1]), starts - starts[0])

    def where(self, is_kept: Flags) -> "Cells":
        """Return the table with only the cells that are marked."""
        kept = np.flatnonzero(is_kept)
        return self.pick(kept, np.searchsorted(kept, self.starts))

    def renumbered(self, new_columns: Array) -> "Cells":
        """Return the table with column j moved to ``new_columns[j]``."""
        return replace(self, columns=new_columns.astype(np.uint32, copy=False).take(self.columns))

    def added(self, targets: Array, n_rows: int, n_columns: int) -> "Cells":
        """Return a table whose row t is the sum of the rows r with ``targets[r] == t``."""
        starts, rows = group(targets.astype(np.uint32), n_rows)
        room, planes = min(len(self.columns), n_rows * n_columns), list(self.planes)
        out, lengths = Cells.blank(n_rows, room, planes), np.zeros(n_rows, np.int64)
        for pair in zip_longest(planes[::2], planes[1::2]):  # the kernel takes two at a time
            sources, sums = (map(each.planes.get, pair) for each in (self, out))
            places = np.full(n_columns, -1, np.int64)
            add_cells(
                self.starts,
                self.columns,
                *sources,
                starts,
                rows,
                places,
                lengths,
                out.columns,
                *sums,
            )
        return out.trimmed(lengths)

    def regrouped(self, moves: Array, n_columns: int) -> "Cells":
        """Return the table in which column j has become, or has joined, column ``moves[j]``."""
        cells = self.renumbered(moves)
        if n_columns == len(moves):
            return cells
        return cells.added(np.arange(self.n_rows), self.n_rows, n_columns)

    def without(self, is_dropped: Flags) -> "Cells":
        """Return the table without the cells of some columns."""
        return self.where(~is_dropped[self.columns])

    def less(self, part: "Cells", n_columns: int) -> "Cells":
        """Return one row that holds what the sum of these rows has beyond the sum of a part's."""
        pairs = ((p, self.totals(p, n_columns), part.totals(p, n_columns)) for p in part.planes)
        return Cells.from_dense({plane: remainder(a, b)[None] for plane, a, b in pairs})

    def filled(
        self, sizes: Mapping[Plane, Floats], features: Codes, implied: Flags | None
    ) -> "Cells":
        """Add the cells of implied levels, which have the rows that their features' others leave.

        A sparse matrix leaves its zeros implied, as their cells would fill a dense table.
        ``features`` has each level's feature, and ``sizes`` what each row of a plane adds up to.
        """
        if implied is None or not implied.any():
            return self
        levels = np.flatnonzero(implied).astype(np.uint32)
        n_features = int(features[levels[-1]]) + 1
        cells = self.where(features[self.columns] < n_features)
        places = np.repeat(np.arange(self.n_rows), np.diff(cells.starts)) * n_features
        places += features[cells.columns]

        def left(plane: Plane) -> Floats:
            stored = np.bincount(places, cells.planes[plane], self.n_rows * n_features)
            return remainder(
                sizes[plane][:, None], stored.reshape(self.n_rows, -1)[:, features[levels]]
            )

        others = Cells.from_dense({plane: left(plane) for plane in self.planes}).renumbered(levels)
        return Cells.overlaid(
            [self, others.where(others.planes[Plane.PRESENCE] > 0)], len(features)
        )

    def trimmed(self, lengths: Offsets) -> "Cells":
        """Finish a `blank` table whose rows got these lengths, and give back the room left over."""
        starts = offsets_of(lengths)
        for array in list[Array]([self.columns, *self.planes.values()]):
            array.resize(starts[-1], refcheck=False)
        return replace(self, starts=starts)


def remainder(whole: Floats | float, part: Array) -> Floats:
    """Return what a part leaves of its whole, and 0 where that is only rounding error."""
    left = whole - part
    return np.where(left > 1e-13 * whole, left, 0.0)


def end_to_end(parts: Sequence[Mapping[Plane, Floats]]) -> dict[Plane, Floats]:
    """Join the arrays of each plane that all the parts have."""
    shared = (plane for plane in parts[0] if all(plane in part for part in parts))
    return {plane: np.concatenate([part[plane] for part in parts]) for plane in shared}


class Sums(NamedTuple):
    """A sparse table: row r has the cells from ``starts[r]`` to ``starts[r + 1]``, in any order."""

    starts: Offsets
    columns: Codes
    values: Floats

    @classmethod
    def of(cls, table: "csr_array[np.float64] | csc_array[np.float64]") -> "Sums":
        """Return a table that shares a SciPy matrix's cells, where their types allow."""
        is_narrow = table.indices.dtype == np.int32
        columns = table.indices.view(np.uint32) if is_narrow else table.indices.astype(np.uint32)
        return cls(table.indptr.astype(np.int64), columns, table.data)

    def owned(self) -> "Sums":
        """Return the table as kernels expect it."""
        return Sums(own(self.starts), own(self.columns), own(self.values))

    def by_row(self) -> Floats:
        """Return the sum of each row."""
        values = np.append(self.values[: self.starts[-1]], 0.0)
        return np.add.reduceat(values, self.starts[:-1]) * (np.diff(self.starts) > 0)

    def take_rows(self, rows: Array) -> "Sums":
        """Return some rows, which are in rising order."""
        if len(rows) == len(self.starts) - 1:
            return self
        lengths = np.diff(self.starts)
        is_kept = np.repeat(np.isin(np.arange(len(lengths)), rows), lengths)
        return Sums(offsets_of(lengths[rows]), self.columns[is_kept], self.values[is_kept])

    def to_scipy(self, n_columns: int) -> "csr_array[np.float64]":
        from scipy.sparse import csr_array

        cells = slice(self.starts[0], self.starts[-1])
        columns, starts = self.columns[cells], self.starts - cells.start
        is_narrow = max(n_columns, len(columns)) < 2**31
        index: type[np.signedinteger] = np.int32 if is_narrow else np.int64
        parts = self.values[cells], columns.astype(index), starts.astype(index)
        return csr_array(parts, shape=(len(starts) - 1, n_columns))
