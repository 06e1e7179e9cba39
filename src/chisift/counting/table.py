"""The counts of one block of features, by class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.counting.cells import Cells, remainder
from chisift.counting.dispersion import Dispersion
from chisift.counting.forms import Forms
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import checked_names
from chisift.strings import Strings

if TYPE_CHECKING:
    from chisift.counting.levels import Levels


@dataclass(frozen=True)
class CountTable:
    """The counts of a matrix, and the base of those of text and of categories.

    ``cells`` and ``sizes`` have a row for each class. Where a row of the data may have several
    labels, the classes do not add up to the total, which then has a last row of its own.
    """

    #: What was counted, as `Counts.kind` and files name it, and what one feature is called.
    kind: ClassVar[str] = "matrix"
    noun: ClassVar[str] = "feature"

    classes: Array
    multilabel: bool
    sizes: Floats
    n_rows: int
    cells: Cells
    n_features: int
    #: ``None`` where features are known by position.
    names: Strings | None = None
    #: The options that it was counted with.
    settings: Plain = field(default_factory=dict)
    #: Works out, when first called, what the p-values of sums need. ``None`` if it was not kept.
    dispersion: Callable[[], Dispersion] | None = None
    #: The same columns counted by stratum and group, or with powers of sampling weights.
    auxiliary: Mapping[str, Self] = field(default_factory=dict)
    #: The features that are not ranked, each with the reason; or with none, for a column of free
    #: text whose words are.
    excluded: Mapping[int, str] = field(default_factory=dict)
    #: The keys of `assumptions.NOTES` that apply.
    assumptions: frozenset[str] = frozenset()
    #: For stems, the words that they were made from.
    forms: Forms | None = None
    #: For categories that are ready to be scored, what the columns of ``cells`` stand for.
    levels: "Levels | None" = None

    @classmethod
    def of(cls, labels: EncodedLabels, cells: Cells, n_features: int, **more: Any) -> Self:
        """Return the table of the rows that have these labels."""
        rows = (labels.classes, labels.multilabel, labels.sizes, labels.n_rows)
        return cls(*rows, cells, n_features, **more)

    @property
    def n_columns(self) -> int:
        """The width of ``cells``."""
        return self.n_features if self.levels is None else len(self.levels.feature_indices)

    @property
    def labelled(self) -> bool:
        return len(self.classes) != 1 or self.classes[0] is not None

    @property
    def class_sizes(self) -> Floats:
        return self.sizes[: len(self.classes)]

    @property
    def weight(self) -> float:
        """The weight of all the rows."""
        return float(self.sizes[-1] if self.multilabel else self.sizes.sum())

    @property
    def whole(self) -> Cells:
        """The rows of cells that add up to all the data."""
        if self.multilabel:
            return self.cells.rows(len(self.classes), self.cells.n_rows)
        return self.cells

    def doc_freq(self) -> Floats:
        """Return the weight of the rows that have each column."""
        whole = self.whole
        return np.bincount(whole.columns, whole.doc_freq, self.n_columns).astype(np.float64)

    def named(self, names: Sequence[str] | None) -> Self:
        """Return the table with these feature names, unless they are ``None``."""
        if names is None:
            return self
        packed = Strings.of(checked_names(names, self.n_features))
        return self.each(lambda table: replace(table, names=packed))

    def each(self, change: Callable[[Self], Self]) -> Self:
        """Apply a change to this table and to its auxiliary ones."""
        auxiliary = {name: change(table) for name, table in self.auxiliary.items()}
        return replace(change(self), auxiliary=auxiliary)

    def detached(self) -> Self:
        """Return the table with nothing left to work out, so that it holds on to no rows."""
        return replace(self, dispersion=self.dispersion and self.dispersion().known)

    def in_full(self) -> Self:
        """Return the table with cells for its implied levels too."""
        if (levels := self.levels) is None or levels.implied is None:
            return self
        full = replace(levels, implied=None)

        def filled(table: Self) -> Self:
            cells = table.cells.filled(table.sizes, levels.feature_indices, levels.implied)
            return replace(table, cells=cells, levels=full)

        return self.each(filled)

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

    def one_against(self, c: int, rival: int | None = None) -> Self:
        """Return the table of one class and its rival, or else of it and all the other rows."""

        def of_two(table: Self) -> Self:
            own, pair = table.cells.rows(c, c + 1), [c, c if rival is None else rival]
            sizes, other = table.sizes[pair], table.cells.rows(pair[1], pair[1] + 1)
            if rival is None:
                sizes[1] = remainder(table.weight, sizes[:1])[0]
                other = table.whole.less(own, table.n_columns)
            cells, classes = Cells.stack([own, other]), table.classes[pair]
            return replace(table, classes=classes, multilabel=False, sizes=sizes, cells=cells)

        return self.each(of_two)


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


def names_at(names: Strings | None, features: Array) -> Array:
    """Return some features' names, or their numbers if they have no names."""
    if names is None:
        return features.astype(np.int64)
    return np.array(names.to_list(features), object)


def shown_names(table: CountTable, features: Array) -> Array:
    """Return some features' names for a reader: a stem goes by its commonest form."""
    names = names_at(table.names, features)
    return names if table.forms is None else table.forms.commonest(features, names)
