"""Disclosure control: what a page withholds, and the counts that it is then made from.

A name that few rows share can point to a person: a telephone number, a surname, a rare diagnosis.
So a page holds one only if the result itself prints it. This is the minimum cell size of
statistical disclosure control. Nor may a few rows be all that is left when what a page shows is
taken from a total that it shows: see `shown_cells` and `without_small_classes`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts
from chisift.counting.levels import Levels
from chisift.counting.moments import Moments, SecondPass
from chisift.counting.table import CountTable, TermTable, names_at, shown_names
from chisift.counting.value_table import ValueTable
from chisift.data.matrices import Compressed
from chisift.data.privacy import LEAST_ROWS, gives_away
from chisift.display import counted
from chisift.pipeline.analysis import Analysis
from chisift.results.report.entries import Entries
from chisift.stats.measures.merged_levels import merged_names

# Counts as they would be if the rows of some small classes had no weight.


def without_classes(counts: ClassCounts, classes: Array, n_rows: int) -> ClassCounts:
    """Return counts, of one label a row, in which some classes of ``n_rows`` in all are empty."""
    is_kept = ~np.isin(np.arange(len(counts.table.classes)), classes)

    def reduced(table: CountTable) -> CountTable:
        units, stays = table.units, is_kept[table.units.classes]
        sizes = {plane: each * stays for plane, each in units.sizes.items()}
        table = replace(
            table,
            units=replace(units, sizes=sizes, n_rows=units.n_rows - n_rows),
            cells=table.cells.where(np.repeat(stays, np.diff(table.cells.starts))),
            second_pass=table.second_pass and SecondPass(_moments_without(table, classes)),
        )
        return _without_unused_values(table) if isinstance(table, ValueTable) else table

    if (data := counts.data) is not None:
        weights = is_kept[data.labels.codes].astype(np.float64)
        weights *= 1.0 if data.labels.weights is None else data.labels.weights
        data = replace(data, labels=replace(data.labels, weights=weights))
    return replace(counts, tables=tuple(map(reduced, counts.tables)), data=data)


def _without_unused_values(table: ValueTable) -> ValueTable:
    """Forget the values that no row has now, which might otherwise be the edges of bins."""
    is_used = table.doc_freq() > 0
    is_used |= False if table.implied is None else table.implied
    implied = None if table.implied is None else table.implied[is_used]
    cells = table.cells.without(~is_used).renumbered(np.cumsum(is_used) - 1)
    return replace(table, cells=cells, values=table.values[is_used], implied=implied)


def _moments_without(table: CountTable, classes: Array) -> Moments:
    """Take each class's rows out at their mean, which is exact for a class of one row."""
    found, table = table.moments(), table.by_class()
    if table.cells.sums is None:  # a trend reads only the bounds, which stay
        return found
    for c in classes[table.sizes[classes] > 0].tolist():
        size, lengths, products = float(table.sizes[c]), found.lengths, found.products
        means = table.cells.rows(c, c + 1).totals(Plane.SUMS, table.n_features) / size
        if lengths is not None and products is not None:
            products = np.maximum(products - size * means * means.sum(), 0)
            lengths = lengths.without(size, means.sum(keepdims=True))
        found = Moments(found.without(size, means).fields, lengths, products)
    return found


# What a page may hold, so that it can be sent to someone who may not see the rows.

#: What stands between the names of levels that were merged.
_MERGED = " | "


def shown_cells(n_rows: Array, printed: Flags, partitions: Sequence[Array] = ()) -> Flags:
    """Return which cells a page may show: those of enough rows, and those that the result prints.

    Each of ``partitions`` puts the cells in lines whose totals a reader may know. While the hidden
    cells of a line have too few rows together, its next smallest is hidden with them.

    >>> n_rows, none = np.array([90, 2, 30, 0, 50, 60]), np.zeros(6, bool)
    >>> shown_cells(n_rows, none, [np.array([0, 0, 0, 1, 1, 1])]).astype(int).tolist()
    [1, 0, 0, 0, 1, 1]
    """
    is_shown: Flags = (n_rows >= LEAST_ROWS) | printed
    n_shown = -1
    while n_shown != (n_shown := int(is_shown.sum())):
        for lines in partitions:
            hidden = np.bincount(lines, n_rows * ~is_shown)[lines]
            at = np.flatnonzero(is_shown & (hidden > 0) & (hidden < LEAST_ROWS))
            at = at[np.lexsort((n_rows[at], printed[at], lines[at]))]
            is_shown[at[np.diff(lines[at], prepend=-1) > 0]] = False
    return is_shown


@dataclass(frozen=True)
class Disclosure:
    """Which entries and classes a page may name, and by what names."""

    entries: Entries
    #: The entries and the classes, by number, that the result prints.
    printed: Array
    printed_classes: Array
    #: Whether the page quotes the texts, which tells more than their rare terms would.
    is_quoting: bool = False
    #: Whether the analysis is one that `without_small_classes` gave.
    is_reduced: bool = False

    @cached_property
    def allowed(self) -> Flags:
        """Which entries may be named."""
        entries = self.entries
        is_numbered = entries.table.names is None and entries.levels is None
        if self.is_quoting or is_numbered or entries.are_columns:
            return np.ones(len(entries), np.bool_)
        n_rows = _fewest_rows(entries.table, entries.values)
        printed = np.isin(np.arange(len(entries)), self.printed)
        if (levels := entries.levels) is None:
            return shown_cells(n_rows, printed)
        # A column's levels add up to the classes. A term's absence is no secret of any few rows.
        lines = np.where(
            levels.is_term, len(levels.keys) + np.arange(len(n_rows)), levels.feature_indices
        )
        is_listed = np.isin(np.arange(len(entries)), entries.candidates)
        return shown_cells(n_rows * is_listed, printed, [lines])

    @cached_property
    def classes(self) -> Flags:
        """Which classes may be named."""
        printed = np.isin(np.arange(len(self._class_rows)), self.printed_classes)
        return shown_cells(self._class_rows, printed | self.is_quoting)

    @cached_property
    def _class_rows(self) -> Array:
        table = self.entries.analysis.counts.table
        if (plane := table.plane_of_rows) is None:
            return np.zeros(len(table.classes))
        return table.units.by_class().sizes[plane][: len(table.classes)]

    def without_small_classes(self, analysis: Analysis) -> Analysis | None:
        """Return the analysis without the withheld classes, if its totals would give them away."""
        counts, rows = analysis.counts, self._class_rows
        if counts.table.multilabel or not gives_away(rows, self.classes):
            return None
        # With fewer rows an identifier might no longer look like one.
        first, *texts = counts.tables
        excluded = {
            j: why for j, why in self.entries.table.excluded.items() if j < first.n_features
        }
        counts = replace(counts, tables=(replace(first, excluded=excluded), *texts))
        hidden = np.flatnonzero(~self.classes)
        return replace(analysis, counts=without_classes(counts, hidden, int(rows[hidden].sum())))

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
            added = Counter(self.entries.analysis.counts.pooled.values())
            return [
                f"{name}{_MERGED}{counted(added[level], 'rare level')}" if added[level] else name
                for level, name in zip(at.tolist(), levels.names(at), strict=True)
            ]
        plain, is_common = self._unmerged
        for level, name in zip(at.tolist(), levels.names(at), strict=True):
            members = np.flatnonzero(levels.merged_into == level)
            kept = members[is_common[members] | plain.is_bin[members]]
            if level in self.printed or len(kept) == len(members):
                names.append(name)
                continue
            rare = counted(len(members) - len(kept), "rare level")
            # A name is also an address, so two levels must not share one.
            place = level - levels.starts[levels.feature_indices[level]] + 1
            rare += f" (no. {place})" * (not len(kept))
            names.append(_MERGED.join([*merged_names(plain, kept), rare]))
        return names

    def statement(self) -> str:
        """Say what the page holds of the data, what it withholds, and how to get passages."""
        if self.is_quoting:
            return "This page quotes the data. Send it only to those who may read the texts."
        entries, table = self.entries, self.entries.table
        sizes = [np.sum(~self.allowed[entries.candidates]), np.sum(~self.classes) * table.labelled]
        nouns = zip(sizes, (entries.noun, "class"), strict=True)
        withheld = " and ".join(counted(int(n), noun) for n, noun in nouns if n)
        rows = table.plane_of_rows
        have = "of" if rows in table.cells.planes else "that may have"
        said = [
            "This page holds counts and scores, and no row of the data.",
            withheld and f"It withholds {withheld} {have} fewer than {LEAST_ROWS} rows.",
            bool(entries.analysis.counts.pooled)
            and f"Levels of fewer than {LEAST_ROWS} rows are counted with the next smallest level, "
            "where subtraction would otherwise give them away. Some numbers may therefore "
            "differ from the result's.",
            self.is_reduced
            and "The rows of such a class are left out of every number here, so that subtraction "
            "cannot give them away. The numbers may therefore differ from the result's.",
            withheld and rows is None and "These counts record weights, and not rows.",
            any(table.excluded.values()) and "It holds no value of a column that was not ranked.",
            any(each.forms for each in entries.analysis.counts.tables)
            and "A stem stands for its word where the spelling may be rare.",
            isinstance(table, TermTable)
            and "For passages and rare terms, make it with --passages or, in Python, hand the "
            "texts and their labels to .report().",
        ]
        return " ".join(sentence for sentence in said if isinstance(sentence, str) and sentence)

    def pooling(self) -> dict[int, int]:
        """Return the rare levels that a common one is withheld to cover, each with that one.

        Counted together, they can be shown.
        """
        entries, levels = self.entries, self.entries.levels
        if levels is None:
            return {}
        n_rows, columns = _fewest_rows(entries.table), levels.feature_indices.tolist()
        listed = entries.candidates[np.argsort(-n_rows[entries.candidates], kind="stable")]
        common, is_rare = listed[n_rows[listed] >= LEAST_ROWS], n_rows < LEAST_ROWS
        covers = {columns[level]: level for level in common[~self.allowed[common]].tolist()}
        rare = listed[is_rare[listed] & ~self.allowed[listed]].tolist()
        pooled = {level: covers[columns[level]] for level in rare if columns[level] in covers}
        if entries.task.missing != "level":
            # The rows that a column leaves out are the classes less those that it counts.
            covers = {columns[level]: level for level in common.tolist()} | covers
            rare = np.flatnonzero(levels.is_missing & is_rare & (n_rows > 0)).tolist()
            pooled |= {level: covers[columns[level]] for level in rare if columns[level] in covers}
        return pooled

    @cached_property
    def _unmerged(self) -> tuple[Levels, Flags]:
        """The levels before any were merged, and which of them had enough rows."""
        table = self.entries.unmerged().table
        assert table.levels is not None
        return table.levels, _fewest_rows(table) >= LEAST_ROWS


def _fewest_rows(table: CountTable, values: Compressed | None = None) -> Array:
    """Return, for each column of the cells, a number of rows that it is sure to have."""
    plane, whole = table.plane_of_rows, table.by_class().whole
    if plane is not None and plane in whole.planes:
        return whole.totals(plane, table.n_columns)
    if values is not None:
        return np.bincount(values.indices, minlength=table.n_columns)
    # One row can carry any weight or count, but it is in only one class.
    stored = (whole.planes.get(each) for each in (Plane.PRESENCE, Plane.SUMS, Plane.VALUES_2))
    known = next(each for each in stored if each is not None)
    fewest = np.bincount(whole.columns, known != 0, table.n_columns)
    if plane is Plane.PRESENCE and table.second_pass is not None:
        # By the Cauchy–Schwarz inequality, at least (Σx)² / Σx² of the values are not 0; and
        # likewise for their squares, which cannot cancel.
        n, mean, m2, m3, m4 = table.moments().fields[:5]
        squares = m2 + n * mean**2
        fourths = m4 + 4 * mean * m3 + 6 * mean**2 * m2 + n * mean**4
        with np.errstate(invalid="ignore"):
            least = np.fmax((n * mean) ** 2 / squares, squares**2 / fourths)
        fewest = np.fmax(fewest, least + 1e-9)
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
    is_common = (_fewest_rows(table) - others >= LEAST_ROWS) & (
        table.plane_of_rows is Plane.PRESENCE
    )
    return np.where(is_common[features] | is_printed, names, names_at(table.names, features))
