"""Counts and fitted text selectors in files. docs/format.md describes the format."""

from collections.abc import Set

import numpy as np

from chisift.arrays import Plain
from chisift.counting.counts import ClassCounts
from chisift.counting.table import CountTable
from chisift.data.columns.options import ColumnOptions
from chisift.data.matrices import checked_type
from chisift.data.strings import Strings
from chisift.files.formats import FilePath
from chisift.files.stored.archive import Archive, write_archive
from chisift.files.stored.format_3 import in_format_4
from chisift.files.stored.formats_1_and_2 import earlier_choice, earlier_counts
from chisift.files.stored.plain import completed_settings, counts_as_plain, counts_of_plain
from chisift.files.stored.validation import (
    check_array,
    check_codes,
    check_counts,
    check_format_3,
    check_names,
    check_tables,
    require,
)
from chisift.stats.method import check_frequencies
from chisift.text.analyzer import Analyzer
from chisift.text.matrix import Terms

#: Bytes that scoring takes for a feature, whether or not the file has a cell for it.
_FEATURE_COST = 64


def save_counts(path: FilePath, counts: ClassCounts) -> None:
    """Write counts, without any rows that they hold."""
    classes = counts.table.classes.tolist()
    if len(set(classes)) < len(classes):
        raise ValueError("Two columns of y have one name, and cannot be saved. Rename one.")
    write_archive(path, "counts", counts_as_plain(counts))


def read_counts(archive: Archive) -> ClassCounts:
    """Return the counts in a file of any version."""
    is_earlier = archive.header["version"] < 3
    for described in [archive.header] if is_earlier else archive.header["tables"]:
        archive.check_size(_FEATURE_COST * int(described["n_features"]))
    plain = counts_as_plain(earlier_counts(archive)) if is_earlier else archive.state()
    if archive.header["version"] == 3:
        check_format_3(plain["tables"])
        plain["tables"] = list(map(in_format_4, plain["tables"]))
    check_tables(plain["tables"])
    counts = counts_of_plain(plain)
    for table in counts.tables:
        _check_settings(table)
    return counts


def _check_settings(table: CountTable) -> None:
    settings, known = table.settings, completed_settings({}, table.kind)
    require(settings.keys() - {"column"} == known.keys(), "settings")
    check_frequencies(settings.get("min_df"), settings.get("max_df"))
    if table.kind == "categories":
        require(ColumnOptions(**settings).settings == settings, "settings")


def storable_options(options: Plain) -> Plain:
    """Return a selector's parameters as a file can hold them, or raise if it cannot."""
    if callable(options.get("tokenizer")):
        raise ValueError(
            "A tokenizer function cannot be saved without pickle. Use token_pattern, give the "
            "selector lists of ready-made tokens, or pickle it."
        )
    if "dtype" in options:
        options = options | {"dtype": checked_type(options["dtype"]).name}
    words = options.get("stop_words")
    if words is None or isinstance(words, str):
        return options
    return options | {"stop_words": sorted(words) if isinstance(words, Set) else list(words)}


def restored_options(options: Plain) -> Plain:
    """Undo `storable_options`."""
    dtype = checked_type(options.get("dtype", "int64")).type
    return options | {"ngram_range": tuple(options["ngram_range"]), "dtype": dtype}


def save_terms(path: FilePath, options: Plain, terms: Terms, findings: Plain) -> None:
    """Write a text selector's options, the terms that it chose, and what it found of them."""
    storable_options(
        {"tokenizer": terms.analyzer.tokenizer}
    )  # the parameter may have changed since
    state = findings | {
        "options": storable_options(options),
        "settings": terms.analyzer.settings,
        "names": terms.vocabulary.strings().as_plain(),
        "ranking": findings["ranking"].astype(np.uint32),
        "families": list(findings["families"].items()),
    }
    write_archive(path, "text_selector", state)


def read_terms(archive: Archive) -> tuple[Plain, Terms, Plain]:
    """Undo `save_terms`, for a file of any version."""
    state = earlier_choice(archive) if archive.header["version"] < 3 else archive.state()
    options, scores, pvalues = state["options"], state["scores"], state["pvalues"]
    check_array(scores, "scores", "float64")
    require(not np.isnan(scores).any(), "scores")
    n_terms, families = len(scores), dict(state["families"])
    check_names(state["names"], n_terms, are_terms=True)
    check_codes(state["ranking"], "ranking", n_terms, n_terms)
    require(len(np.unique(state["ranking"])) == n_terms, "ranking")
    if pvalues is not None:
        check_counts(pvalues, "pvalues", n_terms)
        require((pvalues <= 1).all(), "pvalues")
    require(options["tokenizer"] in (None, "jieba"), "the tokenizer")
    names, analyzer = Strings.of_plain(state["names"]), Analyzer.of_plain(state["settings"])
    require(families.keys() == {f"{prefix}*" for prefix in analyzer.prefixes}, "families")
    require(not families or families.keys() <= set(names.to_list()), "families")
    ranking, notes = state["ranking"].astype(np.int64), list(map(str, state["notes"]))
    findings = state | {"ranking": ranking, "families": families, "notes": notes}
    return restored_options(options), Terms.of(names, analyzer), findings
