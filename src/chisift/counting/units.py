"""Counting by stratum and group, with the engine that counts by class.

A unit is the rows that share a stratum, a group and a class. Each is labelled with those three as
text, so tables of units add, save and run on a cluster as any other table does. A stratum or a
group goes by a digest of its name, so counts match it without holding the name.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, offsets_of
from chisift.counting.table import CountTable
from chisift.inputs.classes import EncodedLabels, Factor
from chisift.significance.strata import TOTAL

#: The name of the auxiliary table of units, which files store.
UNITS = "units"
#: What stands between the three parts of a label, and for the class of a unit that has them all.
SEPARATOR, _ALL_CLASSES = "\x1e", "\x1f"


def unit_labels(
    labels: EncodedLabels, strata: Factor | None, groups: Factor | None
) -> EncodedLabels:
    """Return each row's unit as its class."""
    absent = Factor(np.zeros(labels.n_rows, np.int64), [""])
    strata, groups = strata or absent, groups or absent
    subsets, rows = labels.memberships
    classes = [*map(_class_name, labels.classes.tolist()), _ALL_CLASSES]
    keys = strata.codes.astype(np.int64) * len(groups.names) + groups.codes
    keys, codes = np.unique(
        (keys if rows is None else keys[rows]) * len(classes) + subsets, return_inverse=True
    )
    places = np.unravel_index(keys, (len(strata.names), len(groups.names), len(classes)))
    of_strata, of_groups = (list(map(_digest, each.names)) for each in (strata, groups))
    names = [
        SEPARATOR.join((of_strata[s], of_groups[g], classes[c]))
        for s, g, c in zip(*(each.tolist() for each in places), strict=True)
    ]
    indptr = None
    if rows is not None:
        codes, indptr = codes[np.argsort(rows, kind="stable")], offsets_of(np.bincount(rows))
    return EncodedLabels(np.array(names, object), codes.astype(np.uint32), indptr, labels.weights)


def _digest(name: str) -> str:
    return name and hashlib.blake2s(name.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def without_names(units: Array) -> Array:
    """Return the labels of stored units with digests. Format 3 has the names, in brackets."""
    if not units[0].lstrip(SEPARATOR).startswith("("):
        return units
    parts = (unit.split(SEPARATOR, 2) for unit in units)
    return np.array([SEPARATOR.join((_digest(s), _digest(g), c)) for s, g, c in parts], object)


def _class_name(label: object) -> str:
    """Spell a label so that it matches across batches, where 1, 1.0 and "1" are one class."""
    if isinstance(label, bool | float) and label % 1 == 0:
        return str(int(label))
    return str(label)


class Units(NamedTuple):
    """The class, stratum and group of each row of a table of units, numbered from 0."""

    classes: Array
    strata: Array | None
    groups: Array | None

    @classmethod
    def of(cls, units: CountTable, classes: Array) -> "Units":
        """Read the labels of a table of units, beside the classes of the main table."""
        number_of = {_class_name(label): c for c, label in enumerate(classes.tolist())}
        number_of[_ALL_CLASSES] = TOTAL
        strata, groups, own = zip(
            *(name.split(SEPARATOR, 2) for name in units.classes), strict=True
        )

        def numbered(names: Sequence[str]) -> Array | None:
            numbers = {name: i for i, name in enumerate(dict.fromkeys(names))}
            return np.array(list(map(numbers.__getitem__, names))) if names[0] else None

        return cls(np.array([number_of[name] for name in own]), numbered(strata), numbered(groups))

    @property
    def pools(self) -> Array:
        """A number for each pair of a stratum and a group."""
        parts = [each for each in (self.strata, self.groups) if each is not None]
        return np.unique(np.column_stack(parts), axis=0, return_inverse=True)[1].ravel()

    @property
    def has_mixed_groups(self) -> bool:
        """Whether a group may have rows on both sides of a class's test."""
        return self.groups is None or len(np.unique(self.groups)) < len(self.groups)

    @staticmethod
    def has_strata(units: CountTable) -> bool:
        return bool(units.classes[0].split(SEPARATOR)[0])

    @staticmethod
    def has_groups(units: CountTable) -> bool:
        return bool(units.classes[0].split(SEPARATOR)[1])
