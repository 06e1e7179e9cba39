"""Reading files of versions 1 and 2, whose members had fixed names."""

import numpy as np

from chisift.arrays import Plain
from chisift.counting.counts import ClassCounts
from chisift.files.archive import Archive
from chisift.files.header import from_json
from chisift.files.migration import LEVELS, migrated_counts, migrated_options
from chisift.files.validation import (
    check_cells,
    check_codes,
    check_implied,
    check_names,
    check_strings,
    require,
)
from chisift.strings import Strings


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
