"""A table of counts in an archive."""

from typing import Any

import numpy as np

from chisift.measures.categorical import MISSING_RULES
from chisift.measures.request import check_frequencies
from chisift.options import one_of, whole_number
from chisift.storage.archive import Archive, FilePath, require, write_archive
from chisift.storage.labels import pack_classes, unpack_classes
from chisift.strings.packed import Strings
from chisift.tables.cells import Cells
from chisift.tables.table import KINDS, Levels, Table

#: Bytes that scoring takes for a feature, whether or not the file has a cell for it.
_FEATURE_COST = 64


def save_table(path: FilePath, table: Table) -> None:
    """Write a table."""
    header = {
        "content": "counts",
        "kind": table.kind,
        "settings": table.settings,
        "classes": pack_classes(table.classes),
        "multilabel": table.multilabel,
        "n_rows": int(table.n_rows),
        "n_features": int(table.n_features),
        "named": table.names is not None,
    }
    members: dict[str, Any] = {"sizes": table.sizes, "names": table.names} | vars(table.cells)
    if table.levels is not None:
        values = table.levels.values
        header["edges"] = {str(j): edges for j, edges in table.levels.edges.items()}
        members["level_owners"] = table.levels.owners
        members["level_names"] = Strings.of_arrow(values.fill_null(""))
        members["level_missing"] = values.is_null().to_numpy(zero_copy_only=False).view(np.uint8)
    write_archive(path, header, members)


def read_table(archive: Archive) -> Table:
    """Return the table that `save_table` wrote."""
    header, kind = archive.header, archive.header["kind"]
    one_of("kind", kind, KINDS)
    n_rows, n_features = (whole_number(name, header[name], 0) for name in ("n_rows", "n_features"))
    archive.check_size(_FEATURE_COST * n_features)
    classes, multilabel = unpack_classes(header["classes"]), header["multilabel"] is True
    settings, n_groups = dict(header["settings"]), len(classes) + multilabel
    check_frequencies(settings.get("min_df"), settings.get("max_df"))
    one_of("missing", settings.get("missing", "level"), MISSING_RULES)
    levels = _read_levels(archive, n_features) if kind == "categories" else None
    columns = archive.codes("columns", n_features if levels is None else len(levels.owners))
    cells = Cells(
        archive.offsets("starts", n_groups, len(columns)),
        columns,
        archive.counts("sums", len(columns)) if levels is None else None,
        archive.counts("presence", len(columns)),
    )
    require(header["named"] or kind != "text", "the list of terms")
    names = archive.strings("names", n_features) if header["named"] else None
    rows = (classes, multilabel, archive.counts("sizes", n_groups), n_rows)
    return Table(*rows, cells, n_features, names, levels, kind, settings)


def _read_levels(archive: Archive, n_features: int) -> Levels:
    import pyarrow as pa

    owners = archive.codes("level_owners", n_features)
    names = archive.strings("level_names", len(owners)).to_list()
    missing = archive.array("level_missing", "uint8", len(owners)) != 0
    edges = {int(j): list(map(float, cut)) for j, cut in archive.header["edges"].items()}
    require(all(0 <= j < n_features for j in edges), "the list of bins")
    return Levels(owners, pa.array(names, pa.large_string(), mask=missing), edges)
