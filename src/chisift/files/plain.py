"""Counts as built-in values and arrays: the one form that files and pickles hold.

Every key here is part of the format, which docs/format.md describes.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from chisift.arrays import Array, Plain, own
from chisift.counting.cells import Cells
from chisift.counting.counts import ClassCounts
from chisift.counting.dispersion import Dispersion
from chisift.counting.forms import Forms
from chisift.counting.table import CountTable, TermTable
from chisift.counting.units import UNITS, without_names
from chisift.significance.moments import Moments
from chisift.strings import Strings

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
        "sizes": table.sizes,
        "n_rows": int(table.n_rows),
        "n_features": int(table.n_features),
        "names": None if table.names is None else table.names.as_plain(),
        "cells": table.cells.as_plain(),
        "excluded": {int(j): str(reason) for j, reason in table.excluded.items()},
        "assumptions": sorted(table.assumptions),
        "forms": table.forms and table.forms.in_order().as_plain(),
        "dispersion": table.dispersion and _dispersion_as_plain(table.dispersion()),
        "auxiliary": {name: table_as_plain(each) for name, each in table.auxiliary.items()},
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
    """Undo `table_as_plain`."""
    cells = plain["cells"]
    sums, doc_freq = _own_if_any(cells["sums"]), _own_if_any(cells["presence"])
    fields: Plain = {
        "settings": completed_settings(plain["settings"], plain["kind"]),
        "classes": plain["classes"],
        "multilabel": plain["multilabel"],
        "sizes": own(plain["sizes"]),
        "n_rows": plain["n_rows"],
        "n_features": plain["n_features"],
        "names": plain["names"] and Strings.of_plain(plain["names"]),
        "cells": Cells(own(cells["starts"]), own(cells["columns"]), sums, doc_freq),
        "excluded": plain["excluded"],
        "assumptions": frozenset(plain.get("assumptions", ())),
        "forms": plain["forms"] and Forms.of_plain(plain["forms"]),
        "dispersion": plain["dispersion"] and _dispersion_of_plain(plain["dispersion"]).known,
        "auxiliary": {name: table_of_plain(each) for name, each in plain["auxiliary"].items()},
    }
    if units := fields["auxiliary"].get(UNITS):
        fields["auxiliary"][UNITS] = replace(units, classes=without_names(units.classes))
    if plain["kind"] != "categories":
        return TermTable(**fields) if plain["kind"] == "text" else CountTable(**fields)

    # These import Arrow, which the counts of a matrix can do without.
    from chisift.columns.options import Declarations
    from chisift.columns.values import Values
    from chisift.counting.value_table import ValueTable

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


def _dispersion_as_plain(dispersion: Dispersion) -> Plain:
    lengths = dispersion.lengths and dispersion.lengths.fields
    return {
        "moments": dispersion.moments.fields,
        "lengths": lengths,
        "products": dispersion.products,
    }


def _dispersion_of_plain(plain: Plain) -> Dispersion:
    moments = Moments(own(plain["moments"]))
    if plain["lengths"] is None:
        return Dispersion(moments)
    return Dispersion(moments, Moments(own(plain["lengths"])), own(plain["products"]))


def _own_if_any(array: Array | None) -> Array | None:
    return None if array is None else own(array)
