"""The counts and options of the releases before 0.3, from their files or their pickles.

They kept each level of a table as text, with a *scale* that said what a column's texts were, and
they cut floats into bins as they counted. Now a table keeps typed values.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from chisift.arrays import Array, Bytes, Floats, Plain
from chisift.counting.counts import ClassCounts
from chisift.data.strings import Strings
from chisift.files.stored.archive import Archive, from_json
from chisift.files.stored.plain import completed_settings, table_of_plain
from chisift.files.stored.validation import (
    check_cells,
    check_codes,
    check_implied,
    check_names,
    check_strings,
    require,
)

if TYPE_CHECKING:
    from chisift.counting.value_table import ValueTable

#: The scales. From `SECONDS` to `NANOSECONDS` are durations, each unit a thousandth of the last.
WHOLE, NUMERIC, FLOAT, DATE, SECONDS, NANOSECONDS, NOMINAL, LEVELS = 1, 2, 3, 4, 5, 8, 9, 10
_TIMESTAMP = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d+)?$"


def migrated_options(options: Plain) -> Plain:
    """Return a selector's parameters with the meaning that they had."""
    exact = options.get("exact")
    if exact and options["method"] is None:  # asking for exact p-values chose a test
        options = options | {"method": "chi2_docs"}
    return options | {"exact": exact is None or exact}


def migrated_counts(table: Plain) -> ClassCounts:
    """Return the counts of one table, given in the form that the second release pickled."""
    plain: Plain = {"forms": None, "excluded": {}, "dispersion": None, "auxiliary": {}, **table}
    if table["kind"] != "categories":
        return ClassCounts((table_of_plain(plain),))
    values = cast("ValueTable", table_of_plain(plain | _typed(table)))
    return ClassCounts((_with_identifiers_ranked(values.tidied()),))


def _with_identifiers_ranked(table: "ValueTable") -> "ValueTable":
    """Declare whole numbers that would now count as identifiers to be what they were scored as."""
    from chisift.counting.column_types import column_types
    from chisift.data.columns.options import Declared
    from chisift.options import MDL
    from chisift.stats.measures.discretisation import discretise

    if not (identifiers := list(column_types(table).excluded)):
        return table
    types = table.declared.types.copy()
    types[identifiers] = Declared.NUMERIC
    if table.settings["bins"] != MDL:
        # With this many rows, no column has so few rows a value that it is left out.
        endless = replace(table, units=replace(table.units, n_rows=2**62))
        levels = discretise(endless, table.settings["missing"], None).levels
        assert levels is not None
        types[[j for j in identifiers if not levels.is_binned[j]]] = Declared.NOMINAL
    return replace(table, declared=replace(table.declared, types=types))


def _typed(table: Plain) -> Plain:
    """Return what a table of values has in place of levels."""
    import pyarrow as pa

    from chisift.data.columns.cells import MOST_EXACT, Kind, flags_of, matches, read_cells
    from chisift.data.columns.options import Declared
    from chisift.data.columns.values import Values

    levels, cells, n_features = table["levels"], table["cells"], table["n_features"]
    # A level without rows, such as the missing value beside every set of bins, is left out.
    implied = levels.get("implied")
    occurs = np.bincount(cells["columns"], minlength=len(levels["owners"])) > 0
    occurs |= False if implied is None else implied
    features, implied = levels["owners"][occurs], None if implied is None else implied[occurs]
    texts = pa.array(levels["values"], pa.large_string()).filter(occurs)
    columns = (np.cumsum(occurs) - 1).astype(np.uint32)[cells["columns"]]

    scales = np.array(levels.get("scales", np.full(n_features, LEVELS, np.uint8)))
    edges, is_known = levels["edges"], flags_of(texts.is_valid())
    scales[list(edges)] = 0
    scale, values = scales[features], Values.of_texts(features, texts, np.arange(len(texts)))
    kinds, numbers = values.kinds, values.numbers

    at = is_known & (scale >= WHOLE) & (scale <= NANOSECONDS) & (scale != DATE)
    kinds[at], numbers[at] = Kind.NUMBER, texts.filter(at).cast(pa.float64()).to_numpy()
    at &= scale >= SECONDS
    kinds[at], numbers[at] = Kind.DURATION, numbers[at] * 1e6 / 1000.0 ** (scale[at] - SECONDS)
    at = np.flatnonzero(is_known & (scale == WHOLE) & (np.abs(numbers) > MOST_EXACT))
    kinds[at], numbers[at] = Kind.TEXT, at  # as floats, they would not be told apart

    # The first release had no scales, and its dates are known by Arrow's way of writing them.
    is_date = matches(texts, _TIMESTAMP)
    is_date &= (np.bincount(features, is_known & ~is_date, n_features) == 0)[features]
    at = np.flatnonzero((is_known & (scale == DATE)) | (is_date & ("scales" not in levels)))
    dates = read_cells(texts.take(at))
    is_read = dates.kinds <= Kind.DURATION
    kinds[at[is_read]], numbers[at[is_read]] = dates.kinds[is_read], dates.numbers[is_read]

    # A bin becomes one value inside it, and the column keeps its edges.
    cuts = {j: _increasing(listed) for j, listed in edges.items()}
    inside = {j: dict(zip(_bin_names(edges[j]), _inside(cuts[j]), strict=True)) for j in edges}
    at = np.flatnonzero(is_known & np.isin(features, list(edges)))
    bins = zip(features[at].tolist(), texts.take(at).to_pylist(), strict=True)
    kinds[at], numbers[at] = Kind.NUMBER, [inside[j][name] for j, name in bins]

    if implied is not None:  # a sparse matrix's zeros, which must match those counted now
        is_false = matches(texts.filter(implied), "^false$")
        kinds[implied], numbers[implied] = np.where(is_false, Kind.BOOLEAN, Kind.NUMBER), 0.0

    # Levels stay exactly as they were spelt, and floats are not tried as codes.
    types = np.where(scales >= NOMINAL, Declared.NOMINAL, Declared.NOTHING).astype(np.uint8)
    is_whole = np.bincount(features, numbers != np.floor(numbers), n_features) == 0
    types[(scales == NUMERIC) | ((scales == FLOAT) & is_whole)] = Declared.NUMERIC
    types[list(edges)] = Declared.NUMERIC

    missing = completed_settings(table["settings"], "categories")["missing"]
    spellings = values.texts.to_pylist()
    for i in _blanks_apart(features, kinds, matches(texts, r"^\s*$"), missing).tolist():
        spellings[i] = repr(spellings[i])
    values = Values(features, kinds, numbers + 0.0, pa.array(spellings, pa.large_string()))
    return {
        "cells": cells | {"columns": columns},
        "values": values.as_plain(),
        "declared": {"types": types, "categories": {}, "edges": cuts},
        "dropped_bits": np.zeros(n_features, np.uint8),
        "implied": implied,
    }


def _blanks_apart(features: Array, kinds: Bytes, is_blank: Array, missing: str) -> Array:
    """Return the blank levels whose column would score differently now that a blank is missing."""
    from chisift.data.columns.cells import Kind

    n_missing = np.bincount(features, is_blank | (kinds == Kind.MISSING))
    return np.flatnonzero(is_blank & ((n_missing[features] > 1) | (missing != "level")))


def _increasing(edges: list[float]) -> list[float]:
    """Return distinct edges. One that was listed twice was a bin of that value alone."""
    cuts: Floats = np.array(edges, np.float64)
    twice = np.flatnonzero(cuts[:-1] == cuts[1:])
    cuts[twice] = np.nextafter(cuts[twice], -np.inf)
    return list(map(float, cuts))


def _inside(cuts: list[float]) -> list[float]:
    return [*cuts, float(np.nextafter(max(cuts, default=0.0), np.inf))]


def _bin_names(edges: list[float]) -> list[str]:
    """Return the names under which those releases stored the bins."""
    for digits in (4, 8, 17):
        texts = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(texts)) == len(set(edges)):
            break
    lows = ["-inf", *texts]
    names = [f"({low}, {high}]" for low, high in zip(lows, texts, strict=False)]
    for i in range(1, len(edges)):
        if edges[i - 1] == edges[i]:
            names[i - 1], names[i] = names[i - 1].replace("]", ")"), texts[i]
    return [*names, f"({lows[-1]}, inf)"]


# Reading files of versions 1 and 2, whose members had fixed names.


def earlier_counts(archive: Archive) -> ClassCounts:
    """Return the counts in a file, which holds one table."""
    header, array = archive.header, archive.array
    has_levels = header["kind"] == "categories"
    table = {key: header[key] for key in ("kind", "settings", "multilabel", "n_rows", "n_features")}
    labels = [
        {f"${tag}": text for tag, text in label.items()} if isinstance(label, dict) else label
        for label in header["classes"]["values"]
    ]
    labels = from_json(labels, array)
    classes = np.array(labels, header["classes"]["dtype"])
    require(classes.dtype.kind in "biufO" and classes.tolist() == labels, "the list of classes")
    table |= {
        "classes": classes,
        "sizes": array("sizes.float64"),
        "names": _strings(archive, "names") if header["named"] else None,
        "cells": {
            "starts": array("starts.int64"),
            "columns": array("columns.uint32"),
            "sums": None if has_levels else array("sums.float64"),
            "presence": array("presence.float64"),
        },
    }
    if header["settings"].get("stem") is not None:
        owners, counts = array("form_owners.uint32"), array("form_counts.float64")
        table["forms"] = {"names": _strings(archive, "forms"), "owners": owners, "counts": counts}
        check_names(table["forms"]["names"], len(owners), are_terms=True)
    check_cells(table, len(array("level_owners.uint32")) if has_levels else header["n_features"])
    return migrated_counts(table | {"levels": _levels(archive, table) if has_levels else None})


def _levels(archive: Archive, table: Plain) -> Plain:
    n_features, members = table["n_features"], archive.file.namelist()
    owners, names = archive.array("level_owners.uint32"), _strings(archive, "level_names")
    check_codes(owners, "level_owners", n_features)
    check_names(names, len(owners))
    pairs = zip(
        Strings.of_plain(names).to_list(), archive.array("level_missing.uint8"), strict=True
    )
    edges = {int(j): list(map(float, cuts)) for j, cuts in archive.header["edges"].items()}
    require(all(0 <= j < n_features for j in edges), "the list of bins")
    values = [None if is_missing else name for name, is_missing in pairs]
    levels: Plain = {"owners": owners, "values": values, "edges": edges}
    if "scales.uint8" in members:
        levels["scales"] = archive.array("scales.uint8")
        check_codes(levels["scales"], "scales", LEVELS + 1, n_features, "uint8")
    if "level_implied.uint8" in members:
        levels["implied"] = archive.array("level_implied.uint8") != 0
        check_implied(levels["implied"], owners, table["cells"])
    return levels


def earlier_choice(archive: Archive) -> Plain:
    """Return a text selector's state as the current version has it."""
    header = archive.header
    return {
        "options": migrated_options(header["options"]),
        "settings": header["settings"],
        "names": _strings(archive, "names"),
        "scores": archive.array("scores.float64"),
        "pvalues": archive.array("pvalues.float64") if header["has_pvalues"] else None,
        "ranking": archive.array("ranking.uint32"),
        "families": [],
        "notes": [],
    }


def _strings(archive: Archive, name: str) -> Plain:
    data, offsets = archive.array(f"{name}.uint8"), archive.array(f"{name}_offsets.int64")
    check_strings(data, offsets)
    return {"data": data, "offsets": offsets}
