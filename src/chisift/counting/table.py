"""Everything that one pass over the data learns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from chisift.arrays import Array, Codes, Floats, Plain, own
from chisift.counting.cells import Cells
from chisift.inputs.labelling import Labelling
from chisift.inputs.matrices import checked_names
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

    @classmethod
    def of_plain(cls, plain: Plain) -> "Levels":
        """Undo `as_plain`."""
        import pyarrow as pa

        return cls(
            own(plain["owners"]), pa.array(plain["values"], pa.large_string()), plain["edges"]
        )

    def as_plain(self) -> Plain:
        """Return the levels in built-in and NumPy types."""
        return {"owners": self.owners, "values": self.values.to_pylist(), "edges": self.edges}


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
    settings: Plain = field(default_factory=dict)

    @classmethod
    def of(cls, labelling: Labelling, cells: Cells, n_features: int, **more: Any) -> "Table":
        """Return the table of the rows that ``labelling`` describes."""
        rows = (labelling.classes, labelling.multilabel, labelling.sizes, labelling.n_rows)
        return cls(*rows, cells, n_features, **more)

    @classmethod
    def of_plain(cls, plain: Plain) -> "Table":
        """Undo `as_plain`."""
        cells: Plain = {
            name: part if part is None else own(part) for name, part in plain["cells"].items()
        }
        parts: Plain = {
            "sizes": own(plain["sizes"]),
            "cells": Cells(**cells),
            "names": plain["names"] and Strings.of_plain(plain["names"]),
            "levels": plain["levels"] and Levels.of_plain(plain["levels"]),
        }
        return cls(**plain | parts)

    def as_plain(self) -> Plain:
        """Return the table in built-in and NumPy types. Pickles hold this, so no key may go."""
        return dict(vars(self)) | {
            "cells": dict(vars(self.cells)),
            "names": None if self.names is None else self.names.as_plain(),
            "levels": self.levels and self.levels.as_plain(),
        }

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

    def named(self, names: Sequence[str] | None) -> "Table":
        """Return the table with these feature names, unless they are ``None``."""
        if names is None:
            return self
        return replace(self, names=Strings.of(checked_names(names, self.n_features)))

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
