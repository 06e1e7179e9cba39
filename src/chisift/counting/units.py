"""The rows of a table of counts. Each is a *unit*: the rows of one class, stratum and group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chisift.arrays import Array, Floats, offsets_of, one_of_each, ranks_of
from chisift.counting.cells import Plane, Planes, end_to_end, weightings
from chisift.data.classes import EncodedLabels, Factor
from chisift.data.labels import all_classes, stacked_factors


@dataclass(frozen=True)
class Units:
    """The units that occur, in order of class, stratum and group.

    Without strata and groups, unit c is class c. Where a row of the data may have several labels,
    the classes do not add up to the whole, so all the rows count once more, as a last class.
    """

    #: The distinct labels.
    labels: Array
    multilabel: bool
    #: Each unit's class, stratum and group.
    classes: Array
    strata: Factor | None
    groups: Factor | None
    #: Each unit's weight, under `Plane.PRESENCE`, and the sums of any other powers of the weights.
    sizes: Mapping[Plane, Floats]
    #: The rows that were counted, whatever their weights.
    n_rows: int

    @classmethod
    def of(cls, labels: EncodedLabels, planes: Planes) -> tuple[Self, EncodedLabels]:
        """Return the units of some rows, and the rows with their units in place of their classes.

        That is all that a kernel needs to count by unit as it would by class.
        """
        classes, strata, groups = np.arange(labels.n_subsets), labels.strata, labels.groups
        by_unit = labels
        if strata or groups:
            subsets, rows = labels.memberships
            at = slice(None) if rows is None else rows
            strata, groups = (each and each.at(at) for each in (strata, groups))
            examples, codes = _distinct(subsets, strata, groups)
            classes, indptr = subsets[examples].astype(np.int64), None
            strata, groups = (each and each.at(examples) for each in (strata, groups))
            if rows is not None:
                codes, indptr = (
                    codes[np.argsort(rows, kind="stable")],
                    offsets_of(np.bincount(rows)),
                )
            by_unit = EncodedLabels(classes, codes.astype(np.uint32), indptr, labels.weights)
        sizes = {
            plane: (by_unit if own is labels.weights else replace(by_unit, weights=own)).sizes[
                : len(classes)
            ]
            for plane, own in weightings(labels.weights, planes).items()
        }
        known = labels.classes, labels.multilabel, classes, strata, groups, sizes, labels.n_rows
        return cls(*known), by_unit

    @classmethod
    def plain(
        cls, labels: Array, multilabel: bool, sizes: Mapping[Plane, Floats], n_rows: int
    ) -> Self:
        """Return a unit for each class."""
        return cls(
            labels, multilabel, np.arange(len(labels) + multilabel), None, None, sizes, n_rows
        )

    @classmethod
    def joined(cls, parts: Sequence["Units"]) -> tuple[Self, Array]:
        """Return the units of several tables' rows together, and the place of each of theirs.

        Either all of them have several labels a row, or none has: see `as_multilabel`.
        """
        labels, places = all_classes([part.labels for part in parts])
        pairs = zip(parts, places, strict=True)
        targets = np.concatenate([np.append(at, len(labels))[part.classes] for part, at in pairs])
        strata = stacked_factors([part.strata for part in parts])
        groups = stacked_factors([part.groups for part in parts])
        multilabel = parts[0].multilabel
        classes = np.arange(len(labels) + multilabel)
        if strata or groups:
            examples, units = _distinct(targets, strata, groups)
            classes, targets = targets[examples], units
            strata, groups = (each and each.at(examples) for each in (strata, groups))
        sizes = _added(end_to_end([part.sizes for part in parts]), targets, len(classes))
        n_rows = sum(part.n_rows for part in parts)
        return cls(labels, multilabel, classes, strata, groups, sizes, n_rows), targets

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def are_classes(self) -> bool:
        return self.strata is None and self.groups is None

    @property
    def whole(self) -> slice:
        """The units that add up to all the rows."""
        return slice(int(self.classes.searchsorted(len(self.labels))) * self.multilabel, len(self))

    @property
    def pools(self) -> Array:
        """A number for each pair of a stratum and a group."""
        return _distinct(np.zeros(len(self), np.int64), self.strata, self.groups)[1]

    @property
    def has_mixed_groups(self) -> bool:
        """Whether a group may have rows on both sides of a class's test."""
        return self.groups is None or np.bincount(self.groups.codes).max(initial=0) > 1

    def by_class(self) -> Self:
        """Return a unit for each class."""
        sizes = _added(self.sizes, self.classes, len(self.labels) + self.multilabel)
        return self.plain(self.labels, self.multilabel, sizes, self.n_rows)

    def as_multilabel(self) -> Self:
        """Return these units, and then each once more as a part of the whole, to be `joined`."""
        twice = np.tile(np.arange(len(self)), 2)
        return replace(
            self,
            multilabel=True,
            classes=np.append(self.classes, np.full(len(self), len(self.labels))),
            strata=self.strata and self.strata.at(twice),
            groups=self.groups and self.groups.at(twice),
            sizes=end_to_end([self.sizes] * 2),
        )


def _distinct(classes: Array, *factors: Factor | None) -> tuple[Array, Array]:
    """Return a row of each different class and levels, in order, and each row's place."""
    places = classes.astype(np.int64)
    for factor in filter(None, factors):
        places = ranks_of(places * len(factor.names) + factor.codes)
    return one_of_each(places), places


def _added(sizes: Mapping[Plane, Floats], targets: Array, n: int) -> dict[Plane, Floats]:
    return {
        plane: np.bincount(targets, each, n).astype(np.float64) for plane, each in sizes.items()
    }
