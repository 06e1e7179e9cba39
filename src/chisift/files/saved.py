"""Counts and fitted text selectors in an archive. docs/format.md describes the format."""

import datetime
from collections.abc import Callable, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.checks import one_of
from chisift.counting.cells import Cells
from chisift.counting.forms import Forms
from chisift.counting.plan import MDL, LevelOptions
from chisift.counting.table import KINDS, Levels, Scale, Table
from chisift.files.archive import MOST_FEATURES, Archive, FilePath, require, write_archive
from chisift.scoring.method import MISSING_RULES, check_frequencies
from chisift.strings import Strings
from chisift.text.analyzer import Analyzer, stored_settings
from chisift.text.matrix import Terms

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
    members: Plain = {"sizes": table.sizes, "names": table.names} | table.cells.as_plain()
    version = 2 if table.kind == "text" else 1  # the settings of text have grown
    if table.forms is not None:
        forms = table.forms.in_order()
        members |= {
            "forms": forms.names,
            "form_owners": forms.feature_indices,
            "form_counts": forms.counts,
        }
    if (levels := table.levels) is not None:
        from chisift.counting.scales import may_be_cut

        header["edges"] = {str(j): edges for j, edges in levels.edges.items()}
        members["level_owners"] = levels.feature_indices
        members["level_names"] = Strings.of_arrow(levels.values.fill_null(""))
        members["level_missing"] = levels.is_missing.view(np.uint8)
        if (levels.scales != Scale.LEVELS).any():
            members["scales"] = levels.scales
        if levels.implied is not None:
            members["level_implied"] = levels.implied.view(np.uint8)
        bins = table.settings["bins"]
        if bins == MDL or levels.implied is not None or may_be_cut(levels, bins).any():
            version = 2
    write_archive(path, version, header, members)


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
    n_columns = n_features if levels is None else len(levels.feature_indices)
    cells = _read_cells(archive, sizes, n_columns, has_sums=levels is None)
    require(
        not levels or levels.implied is None or not levels.implied[cells.columns].any(), "cells"
    )
    require(archive.flag("named") or kind != "text", "the list of terms")
    read_names = archive.terms if kind == "text" else archive.strings
    names = read_names("names", n_features) if header["named"] else None
    settings, forms = completed(header["settings"], kind), None
    if settings.get("stem") is not None:
        feature_indices = archive.codes("form_owners", n_features)
        n = len(feature_indices)
        forms = Forms(archive.terms("forms", n), feature_indices, archive.counts("form_counts", n))
    rows = (classes, multilabel, sizes, n_rows)
    return Table(*rows, cells, n_features, names, levels, kind, settings, forms)


def completed(settings: Plain, kind: str) -> Plain:
    """Return stored settings in full. One that is absent has its released behaviour."""
    released: Plain = {"bins": 10, "missing": "level"} if kind == "categories" else {}
    whole = stored_settings(settings) if kind == "text" else released | settings
    known = stored_settings({}) if kind == "text" else released
    require(whole.keys() == known.keys(), "settings")
    check_frequencies(whole.get("min_df"), whole.get("max_df"))
    one_of("missing", whole.get("missing", "level"), MISSING_RULES)
    LevelOptions(whole.get("bins", 10))
    return whole


def unpickled_table(plain: Plain) -> Table:
    """Return the table in a pickle of any release."""
    return Table.of_plain(plain | {"settings": completed(plain["settings"], plain["kind"])})


def _read_cells(archive: Archive, sizes: Floats, n_columns: int, has_sums: bool) -> Cells:
    columns = archive.codes("columns", n_columns)
    starts = archive.offsets("starts", len(sizes), len(columns))
    doc_freq = archive.counts("presence", len(columns))
    groups = np.repeat(np.arange(len(sizes), dtype=np.uint32), np.diff(starts))
    require((doc_freq <= (sizes * _SLACK)[groups]).all(), "presence")
    places = groups * np.uint64(n_columns) + columns
    places.sort()
    require((places[1:] != places[:-1]).all(), "columns")
    sums = archive.counts("sums", len(columns)) if has_sums else None
    return Cells(starts, columns, sums, doc_freq)


def _read_levels(archive: Archive, n_features: int) -> Levels:
    import pyarrow as pa

    from chisift.counting.scales import check_levels

    feature_indices = archive.codes("level_owners", n_features)
    names = archive.strings("level_names", len(feature_indices)).to_list()
    missing = archive.array("level_missing", "uint8", len(feature_indices)) != 0
    edges = {int(j): list(map(float, cut)) for j, cut in archive.header["edges"].items()}
    require(all(0 <= j < n_features for j in edges), "the list of bins")
    members, scales, implied = (
        archive.file.namelist(),
        np.full(n_features, Scale.LEVELS, "u1"),
        None,
    )
    if "scales.uint8" in members:
        scales = archive.array("scales", "uint8", n_features)
    if "level_implied.uint8" in members:
        implied = archive.array("level_implied", "uint8", len(feature_indices)) != 0
        require(np.bincount(feature_indices[implied]).max(initial=0) == 1, "level_implied")
        require(not (implied & missing).any(), "level_implied")
    levels = Levels(
        feature_indices, pa.array(names, pa.large_string(), mask=missing), edges, scales, implied
    )
    require(scales.max() <= max(Scale), "scales")
    check_levels(levels)
    return levels


@dataclass(frozen=True)
class Choice:
    """A selector's options, and the terms that it chose."""

    options: Plain
    terms: Terms
    scores: Floats
    pvalues: Floats | None
    ranking: Array


def save_choice(path: FilePath, choice: Choice) -> None:
    """Write a choice."""
    if callable(choice.terms.analyzer.tokenizer) or callable(choice.options["tokenizer"]):
        raise ValueError(
            "A tokenizer function cannot be saved without pickle. Use token_pattern, give the "
            "selector lists of ready-made tokens, or pickle it."
        )
    stop_words = choice.options["stop_words"]
    if stop_words is not None and not isinstance(stop_words, str):
        stop_words = sorted(stop_words) if isinstance(stop_words, Set) else list(stop_words)
    header = {
        "content": "text_selector",
        "options": choice.options | {"stop_words": stop_words},
        "settings": choice.terms.analyzer.settings,
        "n_features": len(choice.scores),
        "has_pvalues": choice.pvalues is not None,
    }
    members = {
        "names": choice.terms.vocabulary.strings(),
        "scores": choice.scores,
        "pvalues": choice.pvalues,
        "ranking": choice.ranking.astype(np.uint32),
    }
    write_archive(path, 2, header, members)


def read_choice(archive: Archive) -> Choice:
    """Return the choice that `save_choice` wrote."""
    header, n = archive.header, archive.number("n_features", 0, MOST_FEATURES)
    scores, ranking = archive.array("scores", "float64", n), archive.codes("ranking", n, n)
    pvalues = archive.counts("pvalues", n) if archive.flag("has_pvalues") else None
    require(not np.isnan(scores).any(), "scores")
    require(pvalues is None or (pvalues <= 1).all(), "pvalues")
    require(len(np.unique(ranking)) == n, "ranking")
    require(header["options"]["tokenizer"] in (None, "jieba"), "the tokenizer")
    return Choice(
        header["options"] | {"ngram_range": tuple(header["options"]["ngram_range"])},
        Terms.of(archive.terms("names", n), Analyzer.of_plain(header["settings"])),
        scores,
        pvalues,
        ranking.astype(np.int64),
    )


_MICROSECOND = datetime.timedelta(microseconds=1)
#: The types that JSON lacks, each with the way to and from text. A datetime is also a date.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // _MICROSECOND),
        lambda text: int(text) * _MICROSECOND,
    ),
    "uuid": (UUID, str, UUID),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def pack_classes(classes: Array) -> Plain:
    """Return classes as plain values."""
    if len(set(classes.tolist())) < len(classes):
        raise ValueError("Two columns of y have one name, and cannot be saved. Rename one.")
    return {"dtype": classes.dtype.name, "values": list(map(_packed, classes.tolist()))}


def unpack_classes(packed: Plain) -> Array:
    """Undo `pack_classes`."""
    labels, dtype = list(map(_unpacked, packed["values"])), np.dtype(packed["dtype"])
    require(dtype.kind in "biufO" and len(set(labels)) == len(labels), "the list of classes")
    classes = np.array(labels, dtype)
    require(classes.tolist() == labels, "the type of the classes")
    require(all(label == label for label in labels), "the list of classes")
    return classes


def _packed(label: object) -> Any:
    if label is None or type(label) in (str, int, float, bool):
        return label
    for name, (kind, to_text, from_text) in _AS_TEXT.items():
        if isinstance(label, kind):
            if from_text(text := to_text(label)) != label:
                raise ValueError(
                    f"The label {label} cannot be saved exactly. Count with strings or numbers."
                )
            return {name: text}
    raise ValueError(
        f"Labels of type {type(label).__name__} cannot be saved. Count with strings or numbers."
    )


def _unpacked(label: object) -> Any:
    if not isinstance(label, dict):
        return label
    ((name, text),) = label.items()
    return _AS_TEXT[name][2](text)
