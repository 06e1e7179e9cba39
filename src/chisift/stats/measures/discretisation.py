"""From the counts of a table's values to the levels and bins that are tested.

This happens when the counts are scored and not as they are made, so that batches add.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.column_types import as_levels
from chisift.counting.levels import Levels
from chisift.counting.table import LevelTable
from chisift.counting.value_table import ValueTable
from chisift.data.classes import group
from chisift.data.columns.bins import quantile_tops
from chisift.data.columns.values import Values
from chisift.errors import UsageError
from chisift.kernels.bins import BELOW_A_TIE, TOP, mark_mdl_cuts
from chisift.options import MDL
from chisift.stats.measures.categorical import best_against_the_rest, chi2_categorical
from chisift.stats.measures.contingency import LevelTables
from chisift.stats.significance.tails import log10_pvalues


def discretise(table: ValueTable, missing: str, combine: str | None) -> LevelTable:
    """Return the table in levels, with its measurements cut into bins.

    Whole numbers may be codes or measurements. Both ways are tested, as ``missing`` and
    ``combine`` will test them, and the one with the smaller p-value is kept.
    """
    unbinned, bins, edges = as_levels(table), table.settings["bins"], table.declared.edges
    levels = _levels(unbinned)
    n_values = levels.keys.count(levels.keys.is_quantity, table.n_features)
    is_cut = n_values > (1 if bins == MDL else bins)
    recur = 2 * n_values <= max(table.n_rows, table.weight)
    is_cut[list(edges)] = recur[list(edges)] = False
    bottoms = np.where(recur[levels.feature_indices], levels.keys.numbers, np.nan)
    assert levels.nexts is not None
    nexts = np.where(np.isin(levels.feature_indices, list(edges)), np.nan, levels.nexts)
    unbinned = replace(unbinned, levels=replace(levels, bottoms=bottoms, nexts=nexts))
    if not (is_cut.any() or edges):
        return unbinned

    unbinned = unbinned.in_full()
    weights, marks = unbinned.doc_freq(), np.zeros(len(levels.keys), np.uint8)
    at = np.flatnonzero(is_cut[levels.feature_indices] & levels.keys.is_quantity & (weights > 0))
    starts = np.searchsorted(levels.feature_indices[at], np.arange(table.n_features + 1))
    is_tried = np.zeros_like(is_cut)
    if bins == MDL:
        marks[at] = _mdl_tops(unbinned.by_class(), at, starts)
    else:
        marks[at] = quantile_tops(
            starts, levels.keys.numbers[at], weights[at], bins, table.row_weight
        )
        is_cut &= levels.keys.count(marks > 0, table.n_features) > 0
        is_tried = is_cut & levels.types.may_be_codes
    tops = levels.keys.numbers
    if edges:
        tops, is_cut[list(edges)] = _mark_edges(levels.keys, edges, marks), True
    if is_tried.any():
        by_bins = _log10_p(_cut(unbinned, marks, tops, is_cut), missing, combine)
        # Values that seldom recur are no codes, whatever chance makes of them.
        is_cut &= ~(is_tried & recur) | (by_bins <= _log10_p(unbinned, missing, combine))
    return _cut(unbinned, marks, tops, is_cut, is_tried)


def _mark_edges(keys: Values, edges: Mapping[int, list[float]], marks: Array) -> Floats:
    """Mark the last value before each declared edge; return the upper edge of each value's bin."""
    features = sorted(edges)
    # Complex numbers are ordered by their real part first, which here is the column.
    cuts = np.repeat(features, [len(edges[j]) + 1 for j in features]).astype(np.complex128)
    cuts.imag = [edge for j in features for edge in (*edges[j], np.inf)]
    at, tops = (
        np.flatnonzero(np.isin(keys.features, features) & keys.is_quantity),
        keys.numbers.copy(),
    )
    numbers = keys.features[at].astype(np.complex128)
    numbers.imag = tops[at]
    places = np.searchsorted(cuts, numbers)
    tops[at] = cuts.imag[places]
    ends_bin = (np.diff(places) > 0) & (np.diff(numbers.real) == 0)
    # Between two neighbouring floats lies one value, which is named as such.
    is_alone = (cuts.imag[places - 1] == np.nextafter(tops[at], -np.inf))[1:]
    marks[at[:-1]] = ends_bin * np.where(is_alone, BELOW_A_TIE, TOP)
    return tops


def _levels(table: LevelTable) -> Levels:
    assert table.levels is not None
    return table.levels


def _mdl_tops(table: LevelTable, at: Array, starts: Array) -> Flags:
    if table.multilabel:
        raise UsageError("{bins:mdl} needs one class for each row. Give {bins} a number.")
    cells, places = table.cells, np.full(table.n_columns, len(at), np.uint32)
    assert cells.doc_freq is not None
    places[at] = np.arange(len(at))
    firsts, order = group(places[cells.columns], len(at) + 1)
    classes = np.repeat(np.arange(cells.n_rows, dtype=np.uint32), np.diff(cells.starts))[order]
    marks, scratch = np.zeros(len(at), np.bool_), np.empty((2, cells.n_rows))
    mark_mdl_cuts(starts, firsts, classes, cells.doc_freq[order], scratch, marks)
    return marks


def _cut(
    table: LevelTable, marks: Array, tops: Floats, is_cut: Flags, is_tried: Flags | None = None
) -> LevelTable:
    """Return the table with some features in bins, which end at the marked values."""
    levels = _levels(table)
    features = levels.feature_indices
    is_value = is_cut[features] & levels.keys.is_quantity
    goes_on = is_value[:-1] & is_value[1:] & (marks[:-1] == 0) & (features[1:] == features[:-1])
    lasts, moves = np.flatnonzero(~np.append(goes_on, False)), np.append(0, np.cumsum(~goes_on))
    is_single = np.append(False, marks[lasts[:-1]] == BELOW_A_TIE) & is_value[lasts]
    assert levels.bottoms is not None
    assert levels.nexts is not None
    binned = replace(
        levels,
        keys=replace(levels.keys[lasts], numbers=tops[lasts]),
        spellings=levels.spellings[lasts],
        is_binned=is_cut,
        was_tried_twice=levels.was_tried_twice if is_tried is None else is_tried,
        is_single=is_single,
        bottoms=levels.bottoms[np.append(0, lasts[:-1] + 1)],
        nexts=levels.nexts[lasts],
    )
    return replace(table, cells=table.cells.regrouped(moves, len(lasts)), levels=binned)


def _log10_p(table: LevelTable, missing: str, combine: str | None) -> Floats:
    """Return the chi-squared test that settles between levels and bins."""
    tables = LevelTables(table.by_class(), missing)
    if table.multilabel or combine == "max":
        score, df = best_against_the_rest(tables, chi2_categorical)[0], tables.n_levels - 1
        return log10_pvalues(score, np.maximum(df, 0))
    whole = tables.joint()
    return log10_pvalues(whole.pearson, whole.df)
