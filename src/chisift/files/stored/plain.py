"""Counts as built-in values and arrays: the one form that files and pickles hold.

Every key here is part of the format, which docs/format.md describes.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, cast

import numpy as np

from chisift.arrays import Array, Floats, Plain, own
from chisift.counting.cells import Cells, Plane
from chisift.counting.counts import ClassCounts
from chisift.counting.moments import Moments, SecondPass
from chisift.counting.table import CountTable, TermTable
from chisift.counting.units import Units
from chisift.data.classes import DIGEST, Factor
from chisift.data.strings import Strings
from chisift.errors import ChangedError
from chisift.files.stored.format_3 import in_format_4
from chisift.text.forms import Forms

if TYPE_CHECKING:
    from chisift.counting.value_table import ValueTable


def counts_as_plain(counts: ClassCounts) -> Plain:
    """Return the counts, without any rows, and with no value of a column that is not ranked."""
    first, *texts = counts.tables
    if first.kind == "categories":
        from chisift.counting.column_types import without_unranked_values

        first = without_unranked_values(cast("ValueTable", first))
    tables = list(map(table_as_plain, [first, *texts]))
    return {"tables": tables, "warnings": list(map(str, counts.warnings))}


def counts_of_plain(plain: Plain) -> ClassCounts:
    """Undo `counts_as_plain`."""
    tables = tuple(map(table_of_plain, plain["tables"]))
    return ClassCounts(tables, None, list(map(str, plain["warnings"])))


def table_as_plain(table: CountTable) -> Plain:
    """Return a table as it was counted, before any of its columns was cut into bins."""
    plain = {
        "kind": table.kind,
        "settings": table.settings,
        "classes": table.classes,
        "multilabel": bool(table.multilabel),
        "units": _units_as_plain(table.units),
        "sizes": table.sizes,
        "weight_type": table.weight_type,
        "n_rows": int(table.n_rows),
        "n_features": int(table.n_features),
        "names": None if table.names is None else table.names.as_plain(),
        "cells": _cells_as_plain(table.cells),
        "excluded": {int(j): str(reason) for j, reason in table.excluded.items()},
        "assumptions": sorted(table.assumptions),
        "forms": table.forms and table.forms.in_order().as_plain(),
        "dispersion": _moments_as_plain(table),
        "origins": table.origins,
    }
    if table.kind != "categories":
        return plain
    table = cast("ValueTable", table)
    declared = table.declared
    return plain | {
        "values": table.values.as_plain(),
        "declared": {
            "types": declared.types,
            "categories": {int(j): list(levels) for j, levels in declared.categories.items()},
            "edges": {int(j): list(map(float, edges)) for j, edges in declared.edges.items()},
        },
        "dropped_bits": table.dropped_bits,
        "steps": table.n_steps,
        "implied": table.implied,
    }


def table_of_plain(plain: Plain) -> CountTable:
    """Undo `table_as_plain`, or that of an earlier release."""
    plain = in_format_4(plain)
    cells, moments = plain["cells"], plain["dispersion"]
    fields: Plain = {
        "settings": completed_settings(plain["settings"], plain["kind"]),
        "units": _units_of_plain(plain),
        "weight_type": plain["weight_type"],
        "origins": _own_if_any(plain["origins"]),
        "n_features": plain["n_features"],
        "names": plain["names"] and Strings.of_plain(plain["names"]),
        "cells": Cells(own(cells["starts"]), own(cells["columns"]), _planes_in(cells)),
        "excluded": plain["excluded"],
        "assumptions": frozenset(plain.get("assumptions", ())),
        "forms": plain["forms"] and Forms.of_plain(plain["forms"]),
        "second_pass": moments and SecondPass(_moments_of_plain(moments)),
    }
    if plain["kind"] != "categories":
        return TermTable(**fields) if plain["kind"] == "text" else CountTable(**fields)

    # These import Arrow, which the counts of a matrix can do without.
    from chisift.counting.value_table import ValueTable
    from chisift.data.columns.options import Declarations
    from chisift.data.columns.values import Values

    declared = plain["declared"]
    return ValueTable(
        **fields,
        values=Values.of_plain(plain["values"]),
        declared=Declarations(own(declared["types"]), declared["categories"], declared["edges"]),
        dropped_bits=own(plain["dropped_bits"]),
        # Before format 4, the order of the rows had no say in what numbers them.
        n_steps=own(plain.get("steps", np.full(plain["n_features"], plain["n_rows"]))),
        implied=_own_if_any(plain["implied"]),
    )


def completed_settings(settings: Plain, kind: str) -> Plain:
    """Return a table's settings in full. One that is absent means what the first release did."""
    if kind == "text":
        from chisift.text.analyzer import stored_settings

        return stored_settings(settings)
    first = {"bins": 10, "missing": "level", "decimal": None, "dayfirst": None}
    return (first if kind == "categories" else {}) | settings


def _cells_as_plain(cells: Cells) -> Plain:
    planes = {plane.value: values for plane, values in cells.planes.items()}
    return {
        "starts": cells.starts,
        "columns": cells.columns,
        "sums": None,
        "presence": None,
    } | planes


def _planes_in(plain: Plain) -> dict[Plane, Floats]:
    return {plane: own(plain[plane.value]) for plane in Plane if plain.get(plane.value) is not None}


def _units_as_plain(units: Units) -> Plain:
    def factor(each: Factor | None) -> Plain | None:
        return each and {"codes": each.codes.astype(np.int64), "digests": each.names.view(np.uint8)}

    sizes = {
        plane.value: each for plane, each in units.sizes.items() if plane is not Plane.PRESENCE
    }
    known = {"classes": units.classes.astype(np.int64)}
    return known | {"strata": factor(units.strata), "groups": factor(units.groups)} | sizes


def _units_of_plain(table: Plain) -> Units:
    def factor(each: Plain | None) -> Factor | None:
        return None if each is None else Factor(each["codes"], own(each["digests"]).view(DIGEST))

    plain = table["units"]
    return Units(
        *(table["classes"], table["multilabel"], plain["classes"]),
        *(factor(plain["strata"]), factor(plain["groups"])),
        {Plane.PRESENCE: own(table["sizes"])} | _planes_in(plain),
        table["n_rows"],
    )


def _moments_as_plain(table: CountTable) -> Plain | None:
    """Return the moments, unless they were not wanted, or can no longer be had."""
    with suppress(ChangedError):
        if moments := table.second_pass and table.moments():
            lengths = moments.lengths and moments.lengths.fields
            return {"moments": moments.fields, "lengths": lengths, "products": moments.products}
    return None


def _moments_of_plain(plain: Plain) -> Moments:
    lengths = None if plain["lengths"] is None else Moments(own(plain["lengths"]))
    return Moments(own(plain["moments"]), lengths, _own_if_any(plain["products"]))


def _own_if_any(array: Array | None) -> Array | None:
    return None if array is None else own(array)
