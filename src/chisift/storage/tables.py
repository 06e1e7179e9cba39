"""A table of counts in an archive."""

from typing import Any

import numpy as np

from chisift.arrays import Floats
from chisift.measures.categorical import MISSING_RULES
from chisift.measures.request import check_frequencies
from chisift.options import one_of
from chisift.storage.archive import MOST_FEATURES, Archive, FilePath, require, write_archive
from chisift.storage.labels import pack_classes, unpack_classes
from chisift.strings.packed import Strings
from chisift.tables.cells import Cells
from chisift.tables.table import KINDS, Levels, Table
from chisift.text.analysis import Analysis

#: Bytes that scoring takes for a feature, whether or not the file has a cell for it.
_FEATURE_COST = 64
#: A part may pass its whole by this factor, as weights are summed in different orders.
_SLACK = 1 + 1e-6
#: More than any rows can weigh, and little enough for a product of four counts.
_MOST_WEIGHT = 1e60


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
    n_rows = archive.number("n_rows", 1, 2**63 - 1)
    n_features = archive.number("n_features", 0 if kind == "text" else 1, MOST_FEATURES)
    archive.check_size(_FEATURE_COST * n_features)
    classes, multilabel = unpack_classes(header["classes"]), archive.flag("multilabel")
    sizes = archive.counts("sizes", len(classes) + multilabel)
    require(len(sizes) and sizes.max() <= _MOST_WEIGHT, "sizes")
    require(not multilabel or (sizes <= sizes[-1] * _SLACK).all(), "sizes")
    levels = _read_levels(archive, n_features) if kind == "categories" else None
    n_columns = n_features if levels is None else len(levels.owners)
    cells = _read_cells(archive, sizes, n_columns, has_sums=levels is None)
    require(archive.flag("named") or kind != "text", "the list of terms")
    read_names = archive.terms if kind == "text" else archive.strings
    names = read_names("names", n_features) if header["named"] else None
    rows = (classes, multilabel, sizes, n_rows)
    return Table(*rows, cells, n_features, names, levels, kind, _checked(header["settings"], kind))


def _checked(settings: dict[str, Any], kind: str) -> dict[str, Any]:
    """Require the settings that a table of this kind has; tables are compared by them."""
    names = {
        "matrix": set(),
        "categories": {"bins", "missing"},
        "text": {*Analysis().settings, "min_df", "max_df"},
    }
    require(settings.keys() == names[kind], "settings")
    check_frequencies(settings.get("min_df"), settings.get("max_df"))
    one_of("missing", settings.get("missing", "level"), MISSING_RULES)
    return settings


def _read_cells(archive: Archive, sizes: Floats, n_columns: int, has_sums: bool) -> Cells:
    columns = archive.codes("columns", n_columns)
    starts = archive.offsets("starts", len(sizes), len(columns))
    presence = archive.counts("presence", len(columns))
    groups = np.repeat(np.arange(len(sizes), dtype=np.uint32), np.diff(starts))
    require((presence <= (sizes * _SLACK)[groups]).all(), "presence")
    places = groups * np.uint64(n_columns) + columns
    places.sort()
    require((places[1:] != places[:-1]).all(), "columns")
    sums = archive.counts("sums", len(columns)) if has_sums else None
    return Cells(starts, columns, sums, presence)


def _read_levels(archive: Archive, n_features: int) -> Levels:
    import pyarrow as pa

    owners = archive.codes("level_owners", n_features)
    names = archive.strings("level_names", len(owners)).to_list()
    missing = archive.array("level_missing", "uint8", len(owners)) != 0
    edges = {int(j): list(map(float, cut)) for j, cut in archive.header["edges"].items()}
    require(all(0 <= j < n_features for j in edges), "the list of bins")
    return Levels(owners, pa.array(names, pa.large_string(), mask=missing), edges)
