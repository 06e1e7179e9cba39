"""Everything that one pass over the data learns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Plain, offsets_of, own
from chisift.counting.cells import Cells
from chisift.counting.forms import Forms
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import checked_names
from chisift.strings import Strings

if TYPE_CHECKING:
    import pyarrow as pa

#: What a table can be of, as a message calls it.
KINDS = {"matrix": "a matrix", "categories": "categories", "text": "text"}


class Scale(IntEnum):
    """What a feature's values are. Files hold these numbers.

    Of two among the first four, a sum of counts has the higher.
    """

    EMPTY = 0
    #: Measurements or codes: both readings are tested.
    WHOLE = 1
    #: Said to be measurements.
    NUMERIC = 2
    FLOAT = 3
    DATE = 4
    SECONDS = 5
    MILLISECONDS = 6
    MICROSECONDS = 7
    NANOSECONDS = 8
    #: Said to be levels.
    NOMINAL = 9
    #: Levels, whatever they are added to.
    LEVELS = 10


@dataclass(frozen=True)
class Levels:
    """What the columns of a categorical table stand for: one level of one feature each."""

    feature_indices: Codes
    #: Each level as text; null for the missing value.
    values: "pa.Array"
    #: The inner edges of the bins, for each feature that was cut as it was counted.
    edges: dict[int, list[float]]
    #: Each feature's `Scale`, by which it may be cut when it is scored.
    scales: Bytes
    #: Levels without cells, at most one a feature: each has the rows that the others leave.
    implied: Flags | None = None
    # What `readings.as_read` adds.
    #: How each feature was read, in a few words.
    readings: list[str] = field(default_factory=list)
    #: How many readings of each feature were tested.
    n_tests: int | Array = 1
    #: The features that are read in bins, and those that have a new level in most rows.
    binned: list[int] = field(default_factory=list)
    identifiers: list[int] = field(default_factory=list)

    @classmethod
    def of_plain(cls, plain: Plain, n_features: int) -> "Levels":
        """Undo `as_plain`. Without scales, every feature is levels."""
        import pyarrow as pa

        scales = own(plain.get("scales", np.full(n_features, Scale.LEVELS, np.uint8)))
        values = pa.array(plain["values"], pa.large_string())
        return cls(own(plain["owners"]), values, plain["edges"], scales, plain.get("implied"))

    def as_plain(self) -> Plain:
        """Return the levels in built-in and NumPy types."""
        return {
            "owners": self.feature_indices,
            "values": self.values.to_pylist(),
            "edges": self.edges,
            "scales": self.scales,
            "implied": self.implied,
        }

    @cached_property
    def is_missing(self) -> Flags:
        """Which levels are the missing value."""
        return np.asarray(self.values.is_null().to_numpy(zero_copy_only=False), np.bool_)

    @cached_property
    def n_known(self) -> Array:
        """How many other levels each feature has."""
        return np.bincount(self.feature_indices[~self.is_missing], minlength=len(self.scales))

    def filled(self, cells: Cells, sizes: Floats) -> Cells:
        """Return the cells of some groups of these sizes, with those of the implied levels."""
        if self.implied is None:
            return cells
        levels, n_features = np.flatnonzero(self.implied).astype(np.uint32), len(self.scales)
        groups = np.repeat(np.arange(len(sizes)), np.diff(cells.starts))
        places = groups * n_features + self.feature_indices[cells.columns]
        stored = np.bincount(places, cells.doc_freq, len(sizes) * n_features)
        left = remainder(
            sizes[:, None], stored.reshape(len(sizes), -1)[:, self.feature_indices[levels]]
        )
        starts = offsets_of(np.count_nonzero(left, axis=1))
        others = Cells(starts, levels[np.nonzero(left)[1]], None, left[left > 0])
        rows = np.tile(np.arange(len(sizes)), 2)
        return Cells.stack([cells, others]).added(rows, len(sizes), len(self.feature_indices))


def remainder(whole: Floats | float, part: Array) -> Floats:
    """Return what a part leaves of its whole, and 0 where that is only rounding error."""
    left = whole - part
    return np.where(left > 1e-13 * whole, left, 0.0)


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
    #: For stems: the words that they were made from.
    forms: Forms | None = None

    @classmethod
    def of(cls, labelling: EncodedLabels, cells: Cells, n_features: int, **more: Any) -> "Table":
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
            "cells": Cells(cells["starts"], cells["columns"], cells["sums"], cells["presence"]),
            "names": plain["names"] and Strings.of_plain(plain["names"]),
            "levels": plain["levels"] and Levels.of_plain(plain["levels"], plain["n_features"]),
            "forms": plain.get("forms") and Forms.of_plain(plain["forms"]),
        }
        return cls(**plain | parts)

    def as_plain(self) -> Plain:
        """Return the table in built-in and NumPy types. Pickles hold this, so no key may go."""
        return dict(vars(self)) | {
            "cells": self.cells.as_plain(),
            "names": None if self.names is None else self.names.as_plain(),
            "levels": self.levels and self.levels.as_plain(),
            "forms": self.forms and self.forms.as_plain(),
        }

    @property
    def n_columns(self) -> int:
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
        return (
            self.cells.rows(len(self.classes), self.cells.n_rows) if self.multilabel else self.cells
        )

    def named(self, names: Sequence[str] | None) -> "Table":
        """Return the table with these feature names, unless they are ``None``."""
        if names is None:
            return self
        return replace(self, names=Strings.of(checked_names(names, self.n_features)))

    def in_full(self) -> "Table":
        """Return the table with cells for its implied levels too."""
        if self.levels is None or self.levels.implied is None:
            return self
        cells = self.levels.filled(self.cells, self.sizes)
        return replace(self, cells=cells, levels=replace(self.levels, implied=None))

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


def shown_names(table: Table, features: Array) -> Array:
    """Return some features' names for a reader: a stem goes by its commonest form."""
    names = names_at(table.names, features)
    return names if table.forms is None else table.forms.commonest(features, names)
