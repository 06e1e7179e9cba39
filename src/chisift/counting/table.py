"""Everything that one pass over the data learns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from chisift.arrays import Array, Codes, Floats
from chisift.counting.cells import Cells
from chisift.inputs.labelling import Labelling
from chisift.strings import Strings

#: What a table can be of, as a message calls it.
KINDS = {"matrix": "a matrix", "categories": "categories", "text": "text"}


@dataclass(frozen=True)
class Levels:
    """What the columns of a categorical table stand for: one level of one feature each."""

    owners: Codes
    #: Each level as text, in an Arrow array; null for the missing value.
    values: Any
    #: The inner edges of the bins, for each feature that was cut into bins.
    edges: dict[int, list[float]]


@dataclass(frozen=True)
class Table:
    """Counts with their classes and features.

    ``cells`` and ``sizes`` have a row for each class and, with several labels a row, a last one
    for all the data. The columns of ``cells`` are the features, or else the ``levels``.
    """

    classes: Array
    multilabel: bool
    sizes: Floats
    n_rows: int
    cells: Cells
    n_features: int
    #: ``None`` where features are known by position.
    names: Strings | None = None
    levels: Levels | None = None
    #: ``kind`` is one of `KINDS`; ``settings`` are the options it was counted with.
    kind: str = "matrix"
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, labelling: Labelling, cells: Cells, n_features: int, **more: Any) -> "Table":
        """Return the table of the rows that ``labelling`` describes."""
        rows = (labelling.classes, labelling.multilabel, labelling.sizes, labelling.n_rows)
        return cls(*rows, cells, n_features, **more)

    @property
    def n_columns(self) -> int:
        return self.n_features if self.levels is None else len(self.levels.owners)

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
        return (
            self.cells.rows(len(self.classes), self.cells.n_rows) if self.multilabel else self.cells
        )

    def named(self, names: Any) -> "Table":
        """Return the table with these feature names, unless they are ``None``."""
        if names is None:
            return self
        if isinstance(names, str) or len(names) != self.n_features:
            raise ValueError(f"feature_names must hold {self.n_features} names, one a column.")
        return replace(self, names=Strings.of(list(map(str, names))))

    def pair(self, first: int, second: int) -> "Table":
        """Return the table of two classes alone. Its row count is still that of the whole."""
        cells = Cells.stack([self.cells.rows(c, c + 1) for c in (first, second)])
        pair = [first, second]
        return replace(self, classes=self.classes[pair], sizes=self.sizes[pair], cells=cells)


def names_at(names: Strings | None, features: Array) -> Array:
    """Return some features' names, or their numbers if they have no names."""
    if names is None:
        return features.astype(np.int64)
    return np.array(names.to_list(features), object)
