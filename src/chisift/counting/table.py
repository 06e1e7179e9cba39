"""The one table that the data is read into: sums by unit and by feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.counting.cells import Cells, Plane, remainder
from chisift.counting.moments import Moments, SecondPass
from chisift.counting.powers import moments_of_cells, shifted
from chisift.counting.units import Units
from chisift.data.matrices import checked_names
from chisift.data.strings import Strings
from chisift.text.forms import Forms

if TYPE_CHECKING:
    from chisift.counting.levels import Levels


Table = TypeVar("Table", bound="CountTable")


@dataclass(frozen=True)
class CountTable:
    """The counts of a matrix, and the base of those of text and of categories.

    ``cells`` has a row for each of the ``units``. The measures read a table `by_class`, and the
    tests that allow for strata or groups read it as it is.
    """

    #: What was counted, as `Counts.kind` and files name it, and what one feature is called.
    kind: ClassVar[str] = "matrix"
    noun: ClassVar[str] = "feature"

    units: Units
    cells: Cells
    n_features: int
    #: ``None`` where features are known by position.
    names: Strings | None = None
    #: The options that it was counted with.
    settings: Plain = field(default_factory=dict)
    #: ``"frequency"`` or ``"sampling"``; ``None`` if any weights are whole, and nobody has said.
    weight_type: str | None = None
    #: Gives the features' moments, if they were wanted.
    second_pass: SecondPass | None = None
    #: The values about which `VALUE_POWERS` are summed; ``None`` if they are all 0.
    origins: Floats | None = None
    #: The features that are not ranked, each with the reason; or with none, for a column of free
    #: text whose words are.
    excluded: Mapping[int, str] = field(default_factory=dict)
    #: The features of a matrix that are microseconds, each with the `Kind` of time that it was.
    times: Mapping[int, int] = field(default_factory=dict)
    #: The keys of `assumptions.NOTES` that apply.
    assumptions: frozenset[str] = frozenset()
    #: For stems, the words that they were made from.
    forms: Forms | None = None
    #: For categories that are ready to be scored, what the columns of ``cells`` stand for.
    levels: "Levels | None" = None

    @classmethod
    def of(cls, units: Units, cells: Cells, n_features: int, **more: Any) -> Self:
        """Return the table of what a kernel counted, which may have a spare row for the whole."""
        if cells.n_rows > len(units):
            cells = cells.rows(0, len(units))
        return cls(units, cells, n_features, **more)

    @property
    def classes(self) -> Array:
        return self.units.labels

    @property
    def multilabel(self) -> bool:
        return self.units.multilabel

    @property
    def n_rows(self) -> int:
        return self.units.n_rows

    @property
    def sizes(self) -> Floats:
        """The weight of each unit."""
        return self.units.sizes[Plane.PRESENCE]

    @property
    def has_sampling_weights(self) -> bool:
        return self.weight_type == "sampling"

    @property
    def observed_rows(self) -> tuple[int, float]:
        """The rows that have any weight, and so any value; and how many they stand for.

        Weighted counts of earlier releases do not say which rows have none, so each row is one.
        """
        if (sizes := self.units.sizes.get(Plane.ROWS)) is None:
            return self.n_rows, self.n_rows
        n_rows = int(sizes[self.units.whole].sum())
        return n_rows, n_rows if self.has_sampling_weights else self.weight

    @property
    def row_weight(self) -> float:
        """The weight of one observed row: 1, or else the mean of the sampling weights."""
        return self.weight / max(self.observed_rows[0], 1) if self.has_sampling_weights else 1.0

    @property
    def plane_of_rows(self) -> Plane | None:
        """The plane in which each row counts once, if there is one."""
        if Plane.ROWS in self.units.sizes:
            return Plane.ROWS
        return None if self.has_sampling_weights or self.weight != self.n_rows else Plane.PRESENCE

    @property
    def n_columns(self) -> int:
        """The width of ``cells``."""
        return self.n_features if self.levels is None else len(self.levels.feature_indices)

    @property
    def labelled(self) -> bool:
        return len(self.classes) != 1 or self.classes[0] is not None

    @property
    def class_sizes(self) -> Floats:
        units = self.units if self.units.are_classes else self.units.by_class()
        return units.sizes[Plane.PRESENCE][: len(self.classes)]

    @property
    def weight(self) -> float:
        """The weight of all the rows."""
        return float(self.sizes[self.units.whole].sum())

    @property
    def whole(self) -> Cells:
        """The rows of cells that add up to all the data."""
        return (
            self.cells.rows(self.units.whole.start, len(self.units))
            if self.multilabel
            else self.cells
        )

    def doc_freq(self) -> Floats:
        """Return the weight of the rows that have each column."""
        return self.whole.totals(Plane.PRESENCE, self.n_columns)

    def moments(self) -> Moments:
        """Return each feature's moments over all the rows."""
        assert self.second_pass is not None, "the plan must ask for them"
        return self.second_pass.moments()

    def by_class(self) -> Self:
        """Return the table with its strata and groups summed out."""
        return self if self.units.are_classes else self._by_class

    @cached_property
    def _by_class(self) -> Self:
        units = self.units.by_class()
        cells = self.cells.added(self.units.classes, len(units), self.n_columns)
        return replace(self, units=units, cells=cells)

    def about(self, origins: Floats | None) -> Self:
        """Return the table with its powers summed about other values."""
        if self.origins is None or origins is self.origins:
            return self
        gaps = self.origins if origins is None else self.origins - origins
        cells = shifted(self.cells, self.sizes, gaps) if gaps.any() else self.cells
        return replace(self, cells=cells, origins=origins)

    def named(self, names: Sequence[str] | None) -> Self:
        """Return the table with these feature names, unless they are ``None``."""
        if names is None:
            return self
        return replace(self, names=Strings.of(checked_names(names, self.n_features)))

    def detached(self) -> Self:
        """Return the table with nothing left to work out, so that it holds on to no rows."""
        return replace(self, second_pass=SecondPass(self.moments())) if self.second_pass else self

    def in_full(self) -> Self:
        """Return the table with cells for its implied levels too.

        Among strata and groups a term's absence stays implied: it would fill terms × units, and
        the term's presence makes the same test.
        """
        if (levels := self.levels) is None or (implied := levels.implied) is None:
            return self
        left = implied & levels.is_term & (not self.units.are_classes)
        cells = self.cells.filled(self.units.sizes, levels.feature_indices, implied & ~left)
        return replace(
            self, cells=cells, levels=replace(levels, implied=left if left.any() else None)
        )

    def check_alike(self, tables: Sequence[Self], moves: Sequence[Array | None]) -> None:
        """Raise if tables that are to be added do not read their features in the same way."""

    def aligned(self, tables: Sequence[Self], moves: Sequence[Array | None]) -> list[Self]:
        """Return tables that are to be added, once feature j of each has gone to ``move[j]``."""
        return [
            table if move is None else replace(table, cells=table.cells.renumbered(move))
            for table, move in zip(tables, moves, strict=True)
        ]

    def tidied(self) -> Self:
        """Finish a sum of `aligned` tables."""
        return self

    def only(self, columns: Array) -> "CountTable":
        """Return the bare counts of some distinct columns. One past the last never occurs."""
        places = np.full(self.n_columns + 1, -1)
        places[columns] = np.arange(len(columns))
        cells = self.cells.without(places < 0).renumbered(places)

        def moments() -> Moments:
            fields = self.moments().fields
            return Moments(fields.take(columns, axis=1, mode="clip") * (columns < self.n_columns))

        later = self.second_pass and SecondPass(moments)
        bare = self.units, cells, len(columns)
        return CountTable(*bare, weight_type=self.weight_type, second_pass=later)

    def one_against(self, c: int, rival: int | None = None) -> Self:
        """Return the table of one class and its rival, or else of it and all the other rows."""
        pair, own = [c, c if rival is None else rival], self.cells.rows(c, c + 1)
        sizes = {plane: each[pair] for plane, each in self.units.sizes.items()}
        other = self.cells.rows(pair[1], pair[1] + 1)
        if rival is None:
            other = self.whole.less(own, self.n_columns)
            for plane, each in sizes.items():
                each[1:] = remainder(self.units.sizes[plane][self.units.whole].sum(), each[:1])
        units = Units.plain(self.classes[pair], False, sizes, self.n_rows)
        return replace(self, units=units, cells=Cells.stack([own, other]))


@dataclass(frozen=True)
class TermTable(CountTable):
    """The counts of text. Its features are terms, in code-point order."""

    kind = "text"
    noun = "term"


@dataclass(frozen=True)
class LevelTable(CountTable):
    """The counts of a table's columns, once each has been read as levels or cut into bins."""

    kind = "categories"
    noun = "column"


def has_one_row_a_class(table: CountTable) -> bool:
    """Return whether each class is one row or document, so that document frequencies all tie."""
    return 1 < table.n_rows == len(table.classes) and not table.multilabel


def with_bounds(table: Table, bounds: Floats) -> Table:
    """Return a table of powers with its moments, given its least and greatest value less origin."""
    fields = moments_of_cells([table.whole], table.weight, bounds).fields
    fields[[1, 5, 6]] += 0.0 if table.origins is None else table.origins
    return replace(table, second_pass=SecondPass(Moments(fields)))


def names_at(names: Strings | None, features: Array) -> Array:
    """Return some features' names, or their numbers if they have no names."""
    if names is None:
        return features.astype(np.int64)
    return np.array(names.to_list(features), object)


def term_prefix(table: CountTable) -> str:
    """Return what leads the names of a text column's terms among a table's features."""
    return f"{table.settings['column']}: "


def shown_names(table: CountTable, features: Array) -> Array:
    """Return some features' names for a reader: a stem goes by its commonest form."""
    names = names_at(table.names, features)
    return names if table.forms is None else table.forms.commonest(features, names)
