"""What a page may hold, so that it can be sent to someone who may not see the rows.

A name that few rows share can point to a person: a telephone number, a surname, a rare diagnosis.
So a page holds one only if the result itself prints it. This is the minimum cell size of
statistical disclosure control.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags
from chisift.counting.counts import has_sampling_weights
from chisift.counting.dataset import ROWS, WEIGHT_POWERS
from chisift.counting.table import CountTable, TermTable, names_at, shown_names
from chisift.display import counted
from chisift.inputs.matrices import Compressed
from chisift.report.entries import Entries

#: The fewest rows that a term, a level or a class must have.
LEAST_ROWS = 5
#: What stands between the names of levels that were merged.
_MERGED = " | "


@dataclass(frozen=True)
class Disclosure:
    """Which entries and classes a page may name, and by what names."""

    entries: Entries
    #: The entries and the classes, by number, that the result prints.
    printed: Array
    printed_classes: Array
    #: Whether the page quotes the texts, which tells more than their rare terms would.
    is_quoting: bool = False

    @cached_property
    def allowed(self) -> Flags:
        """Which entries may be named."""
        entries = self.entries
        is_numbered = entries.table.names is None and entries.levels is None
        if self.is_quoting or is_numbered or entries.are_columns:
            return np.ones(len(entries), np.bool_)
        allowed = _fewest_rows(entries.table, entries.values) >= LEAST_ROWS
        allowed[self.printed] = True
        return allowed

    @cached_property
    def classes(self) -> Flags:
        """Which classes may be named."""
        table = self.entries.table
        rows = _unweighted(table)
        sizes = np.zeros(len(table.classes)) if rows is None else rows.class_sizes
        allowed = (sizes >= LEAST_ROWS) | self.is_quoting
        allowed[self.printed_classes] = True
        return allowed

    def names(self, at: Array) -> Array:
        """Return the names of some entries: ``refund``, ``plan = basic`` or ``body: refund``."""
        entries, is_printed = self.entries, np.isin(at, self.printed) | self.is_quoting
        if (levels := entries.levels) is None:
            return _spelt(entries.table, at, is_printed)
        features, is_term = levels.feature_indices[at].astype(np.int64), levels.is_term[at]
        names, own = np.empty(len(at), object), ~is_term
        columns = names_at(entries.table.names, features[own]).tolist()
        pairs = zip(columns, self.level_names(at[own]), strict=True)
        names[own] = [f"{column} = {level}" for column, level in pairs]
        first, *texts = entries.analysis.counts.tables
        terms = features - first.n_features
        for text in texts:
            ours = is_term & (terms >= 0) & (terms < text.n_features)
            spelt = _spelt(text, terms[ours], is_printed[ours])
            names[ours] = [f"{text.settings['column']}: {term}" for term in spelt]
            terms = terms - text.n_features
        return names

    def level_names(self, at: Array) -> list[str]:
        """Return the names of some levels. A rare level is not named for having joined others."""
        levels, names = self.entries.levels, list[str]()
        assert levels is not None
        if not self.entries.analysis.method.merge:
            return levels.names(at)
        for level, name in zip(at.tolist(), levels.names(at), strict=True):
            feature, parts = int(levels.feature_indices[level]), name.split(_MERGED)
            if level in self.printed or (feature, name) in self._common_levels:
                names.append(name)
                continue
            n_bins = int(levels.is_bin[level])  # a run of bins comes first, named by its two ends
            kept = [part for part in parts[n_bins:] if (feature, part) in self._common_levels]
            n_rare = len(parts) - n_bins - len(kept)
            rare = [counted(n_rare, "rare level")] if n_rare else []
            # A name is also an address, so two levels must not share one.
            number = "" if n_bins or kept else f" (no. {level - levels.starts[feature] + 1})"
            names.append(_MERGED.join([*parts[:n_bins], *kept, *rare]) + number)
        return names

    def statement(self) -> str:
        """Say what the page holds of the data, what it withholds, and how to get passages."""
        if self.is_quoting:
            return "This page quotes the data. Send it only to those who may read the texts."
        entries, table = self.entries, self.entries.table
        sizes = [np.sum(~self.allowed[entries.candidates]), np.sum(~self.classes) * table.labelled]
        nouns = zip(sizes, (entries.noun, "class"), strict=True)
        withheld = " and ".join(counted(int(n), noun) for n, noun in nouns if n)
        rows = _unweighted(table)
        have = "of" if rows is not None and rows.cells.doc_freq is not None else "that may have"
        said = [
            "This page holds counts and scores, and no row of the data.",
            withheld and f"It withholds {withheld} {have} fewer than {LEAST_ROWS} rows.",
            withheld and rows is None and "These counts record weights, and not rows.",
            any(table.excluded.values()) and "It holds no value of a column that was not ranked.",
            any(each.forms for each in entries.analysis.counts.tables)
            and "A stem stands for its word where the spelling may be rare.",
            isinstance(table, TermTable)
            and "For passages and rare terms, make it with --passages or, in Python, hand the "
            "texts and their labels to .report().",
        ]
        return " ".join(sentence for sentence in said if isinstance(sentence, str) and sentence)

    @cached_property
    def _common_levels(self) -> set[tuple[int, str]]:
        """The feature and the name of each level that had enough rows before any were merged."""
        table = self.entries.unmerged().table
        assert table.levels is not None
        at = np.flatnonzero((_fewest_rows(table) >= LEAST_ROWS) & ~table.levels.is_term)
        features = table.levels.feature_indices[at].tolist()
        return set(zip(features, table.levels.names(at), strict=True))


def _unweighted(table: CountTable) -> CountTable | None:
    """Return the table in which each row counts once, if there is one."""
    for name in (WEIGHT_POWERS[0], ROWS):
        if name in table.auxiliary:
            return table.auxiliary[name]
    return None if has_sampling_weights(table) or table.weight != table.n_rows else table


def _fewest_rows(table: CountTable, values: Compressed | None = None) -> Array:
    """Return, for each column of the cells, a number of rows that it is sure to have."""
    rows = _unweighted(table)
    if rows is not None and rows.cells.doc_freq is not None:
        return rows.doc_freq()
    if values is not None:
        return np.bincount(values.indices, minlength=table.n_columns)
    # One row can carry any weight or count, but it is in only one class.
    whole = table.whole
    stored = whole.sums if whole.doc_freq is None else whole.doc_freq
    fewest = np.bincount(whole.columns, stored != 0, table.n_columns)
    if rows is table and table.dispersion is not None:
        # By the Cauchy–Schwarz inequality, at least (Σx)² / Σx² of the values are not 0.
        n, mean, spread = table.dispersion().moments.fields[:3]
        with np.errstate(invalid="ignore"):
            fewest = np.fmax(fewest, (n * mean) ** 2 / (spread + n * mean**2) + 1e-9)
    return fewest


def _spelt(table: CountTable, features: Array, is_printed: Flags) -> Array:
    """Return some features' names. A stem stands for itself where its spelling may be rare."""
    names = shown_names(table, features)
    if (forms := table.forms) is None:
        return names
    commonest = np.zeros(table.n_features)
    np.maximum.at(commonest, forms.feature_indices, forms.counts)
    others = np.bincount(forms.feature_indices, forms.counts, table.n_features) - commonest
    # Spellings are counted by occurrence, and each of another one accounts for a row at most.
    is_common = (_fewest_rows(table) - others >= LEAST_ROWS) & (_unweighted(table) is table)
    return np.where(is_common[features] | is_printed, names, names_at(table.names, features))
