"""The tables of format 3 and before, which had a row for each class.

Strata, groups and powers of the weights were counted as further, *auxiliary* tables.
"""

from collections.abc import Sequence

import numpy as np

from chisift.arrays import Array, Plain, offsets_of, ranges_of
from chisift.counting.assumptions import COARSE
from chisift.data.classes import Factor

#: The auxiliary tables that were counted with other weights, and the planes that they are now.
PLANES = {"rows": "rows", "weight_power_0": "rows"} | {
    f"weight_power_{k}": f"weights_{k}" for k in (2, 3, 4)
}
#: The table by unit; what stood between the parts of its labels; and the class of all the rows.
UNITS, SEPARATOR, _ALL_CLASSES = "units", "\x1e", "\x1f"
#: The keys that say what the columns of a table's cells are.
_OF_COLUMNS = ("values", "dropped_bits", "implied")


def in_format_4(table: Plain) -> Plain:
    """Return a table of any format as one of today's."""
    if "units" in table:
        return table
    others, n_classes = table["auxiliary"], len(table["sizes"])
    weighted = {PLANES[name]: each for name, each in others.items() if name in PLANES}
    presence = table["cells"]["presence"]
    has_fractions = (table["sizes"] % 1).any() or (presence is not None and (presence % 1).any())
    weight_type = "sampling" if has_fractions or "weights_2" in weighted else None
    units: Plain = {"classes": np.arange(n_classes), "strata": None, "groups": None}
    table = table | {"units": units, "weight_type": weight_type, "origins": None}
    del table["auxiliary"]
    if UNITS in others:
        table = _by_unit(table, others[UNITS])
    for plane, other in weighted.items():
        table = _with_plane(table, plane, other)
    if table["kind"] == "categories" and _may_hide_a_cluster(table):
        table["assumptions"] = [*table.get("assumptions", ()), COARSE]
    return table


def _may_hide_a_cluster(table: Plain) -> bool:
    """Return whether over 1% of a column's rows have one rounded number, other than 0."""
    from chisift.data.columns.values import Values

    is_rounded = table["dropped_bits"] > 0
    is_rounded[list(table["declared"]["edges"])] = False
    if not is_rounded.any():
        return False
    values, cells = Values.of_plain(table["values"]), table["cells"]
    weights = np.bincount(cells["columns"], cells["presence"], len(values))
    is_large = 100 * weights > np.bincount(values.features, weights)[values.features]
    at = is_large & values.is_quantity & (values.numbers != 0)
    return bool(is_rounded[values.features[at]].any())


def _by_unit(table: Plain, other: Plain) -> Plain:
    """Return the table with the rows of its table of units, which are put in today's order."""
    labels = table["classes"].tolist()
    number_of = {_spelt(label): c for c, label in enumerate(labels)} | {_ALL_CLASSES: len(labels)}
    strata, groups, own = zip(*(name.split(SEPARATOR, 2) for name in other["classes"]), strict=True)
    classes = np.array([number_of[name] for name in own])
    factors = {"groups": groups, "strata": strata}
    known = {name: _factor(each) for name, each in factors.items() if each[0]}
    order, cells = np.lexsort([*(each.codes for each in known.values()), classes]), other["cells"]
    units = table["units"] | {"classes": classes[order]}
    for name, factor in known.items():
        units[name] = {"codes": factor.codes[order], "digests": factor.names.view(np.uint8)}
    lengths = np.diff(cells["starts"])[order]
    starts = offsets_of(lengths)
    at = ranges_of(cells["starts"][order], lengths)
    moved = {
        key: None if each is None else each[at] for key, each in cells.items() if key != "starts"
    }
    columns = {key: other[key] for key in _OF_COLUMNS if key in other}
    return (
        table
        | columns
        | {"units": units, "sizes": other["sizes"][order], "cells": moved | {"starts": starts}}
    )


def _factor(names: Sequence[str]) -> Factor:
    numbers = {name: i for i, name in enumerate(dict.fromkeys(names))}
    return Factor.of(np.array([numbers[name] for name in names]), numbers)


def _spelt(label: object) -> str:
    return str(int(label) if isinstance(label, bool | float) and label % 1 == 0 else label)


def _with_plane(table: Plain, plane: str, other: Plain) -> Plain:
    """Add what was counted by class with other weights.

    Such a plane is read only by class, so the first of a class's units may hold all of it.
    """
    classes, cells, theirs = table["units"]["classes"], table["cells"], other["cells"]
    sizes = np.zeros(len(classes))
    occurring, firsts = np.unique(classes, return_index=True)
    sizes[firsts] = other["sizes"][occurring]
    table = table | {"units": table["units"] | {plane: sizes}}
    if theirs["presence"] is None or not _have_same_columns(table, other):
        return table

    def keys(rows: Array, cells: Plain) -> Array:
        return np.asarray(np.repeat(rows, np.diff(cells["starts"])) << 32 | cells["columns"])

    ours, wanted = keys(classes, cells), keys(np.arange(len(other["sizes"])), theirs)
    _, at, found = np.intersect1d(ours, wanted, return_indices=True)
    values = np.zeros(len(ours))
    values[at] = theirs["presence"][found]
    return table | {"cells": cells | {plane: values}}


def _have_same_columns(table: Plain, other: Plain) -> bool:
    if table["kind"] != "categories":
        return True
    are_classes = table["units"]["strata"] is None and table["units"]["groups"] is None
    is_full = table["implied"] is None and other["implied"] is None
    are_alike = are_classes and np.array_equal(table["implied"], other["implied"])
    return len(table["values"]["kinds"]) == len(other["values"]["kinds"]) and (is_full or are_alike)
