"""From the counts of a table's values to the levels and bins that are tested.

This happens when the counts are scored and not as they are made, so that batches add.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Bytes, Flags, Floats
from chisift.columns.bins import quantile_tops
from chisift.columns.cells import Kind
from chisift.columns.encoding import may_round
from chisift.columns.options import Declared
from chisift.columns.types import ColumnTypes
from chisift.columns.values import Values, condensed
from chisift.counting.column_types import column_types, value_weights
from chisift.counting.levels import Levels
from chisift.counting.table import LevelTable, names_at
from chisift.counting.value_table import ValueTable
from chisift.errors import Message, UsageError
from chisift.inputs.classes import group
from chisift.kernels.bins import BELOW_A_TIE, TOP, mark_mdl_cuts
from chisift.measures.categorical import best_against_the_rest, chi2_categorical
from chisift.measures.contingency import LevelTables
from chisift.options import MDL
from chisift.significance.chi_squared import log10_pvalues


def as_levels(table: ValueTable) -> LevelTable:
    """Return the table with a level for each different thing that a column's cells mean."""
    types, raw = column_types(table), table.values
    values = types.read(raw)
    if types.excluded:  # one level, so that none of their values can reach a result
        is_out = np.isin(values.features, list(types.excluded))
        kinds = np.where(is_out, np.uint8(Kind.MISSING), values.kinds)
        values = replace(values, kinds=kinds, numbers=np.where(is_out, 0.0, values.numbers))
    keys, moves, dropped_bits = values, np.arange(len(values)), table.dropped_bits
    if values is not raw:
        keys, moves = values.distinct()
        may = may_round(table.declared) & types.is_measured
        fewer, dropped_bits = condensed(keys, dropped_bits * types.is_measured, may)
        if fewer is not keys:
            keys, further = fewer.distinct()
            moves = further[moves]
    spellings, notes = keys, list[str]()
    if len(raw.texts):
        spellings, notes = _spellings(table, keys, moves, dropped_bits)
    if table.declared.categories:
        order = _declared_order(table, keys, types)
        keys, spellings, moves = keys[order], spellings[order], np.argsort(order)[moves]

    def zeros(n: int) -> Flags:
        return np.zeros(n, np.bool_)

    implied = table.implied
    if implied is not None:
        implied = np.bincount(moves[implied], minlength=len(keys)) > 0
    is_ordered = types.is_measured | (table.declared.types == Declared.ORDERED)
    traits = zeros(table.n_features), is_ordered, zeros(table.n_features), zeros(len(keys))
    levels = Levels(keys, spellings, types, dropped_bits, *traits, implied, notes)

    cells = table.cells
    if values is not raw or keys is not raw:
        cells = cells.regrouped(moves, len(keys))
    return LevelTable(
        table.units,
        cells if implied is None else cells.without(implied),
        *(table.n_features, table.names, table.settings, table.weight_type),
        levels=levels,
        excluded=types.excluded,
        assumptions=table.assumptions,
    )


def discretise(table: ValueTable, missing: str, combine: str | None) -> LevelTable:
    """Return the table in levels, with its measurements cut into bins.

    Whole numbers may be codes or measurements. Both ways are tested, as ``missing`` and
    ``combine`` will test them, and the one with the smaller p-value is kept.
    """
    unbinned, bins, edges = as_levels(table), table.settings["bins"], table.declared.edges
    levels = _levels(unbinned)
    n_values = levels.keys.count(levels.keys.is_quantity, table.n_features)
    is_cut = n_values > (1 if bins == MDL else bins)
    is_cut[list(edges)] = False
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
        marks[at] = quantile_tops(starts, levels.keys.numbers[at], weights[at], bins)
        is_cut &= levels.keys.count(marks > 0, table.n_features) > 0
        is_tried = is_cut & levels.types.may_be_codes
    tops = levels.keys.numbers
    if edges:
        tops, is_cut[list(edges)] = _mark_edges(levels.keys, edges, marks), True
    if is_tried.any():
        by_bins = _log10_p(_cut(unbinned, marks, tops, is_cut), missing, combine)
        # Values that seldom recur are no codes, whatever chance makes of them.
        may_stay = is_tried & (2 * n_values <= max(table.n_rows, table.weight))
        is_cut &= ~may_stay | (by_bins <= _log10_p(unbinned, missing, combine))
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


def _spellings(
    table: ValueTable, keys: Values, moves: Array, dropped_bits: Bytes
) -> tuple[Values, list[str]]:
    """Return what each level is called, and a note on any spellings that were joined."""
    raw = table.values
    # 1.1 and 1.10 are one number, but they may have been meant as two codes.
    is_fraction = keys.is_a(Kind.NUMBER) & (keys.numbers != np.floor(keys.numbers))
    is_fraction &= dropped_bits[keys.features] == 0
    has_two = np.bincount(moves[raw.is_text], minlength=len(keys)) > 1
    at = np.flatnonzero((keys.is_text | (is_fraction & has_two))[moves])
    at = at[np.lexsort((-value_weights(table)[at].astype(np.float32), moves[at]))]
    is_first = np.diff(moves[at], prepend=-1) > 0
    sources = np.arange(len(keys))
    sources[moves[at[is_first]]] = len(keys) + np.arange(np.count_nonzero(is_first))
    spellings = Values.stack([keys, raw[at[is_first]]])[sources]
    others = at[~is_first]
    features, firsts = np.unique(raw.features[others], return_index=True)
    joined = [
        f"{one!r:.40} with {other!r:.40} in {name!r}"
        for name, one, other in zip(
            names_at(table.names, features).tolist(),
            raw[others[firsts]].spelt().to_pylist(),
            spellings[moves[others[firsts]]].spelt().to_pylist(),
            strict=True,
        )
        if one != other
    ]
    note = Message(
        "Spellings that differ only in case, spacing, a final stop or final zeros were joined, "
        "such as {some}. To keep a column as it is typed, name it in {nominal}.",
        some="; ".join(joined[:3]),
    )
    return spellings, [note] if joined else []


def _declared_order(table: ValueTable, keys: Values, types: ColumnTypes) -> Array:
    """Return the order that puts each categorical's levels as they were declared."""
    import pyarrow as pa

    listed = table.declared.categories
    features = np.repeat(list(listed), list(map(len, listed.values())))
    texts = pa.array([level for levels in listed.values() for level in levels], pa.large_string())
    declared = types.read(Values.of_texts(features, texts, np.arange(len(texts))))
    both, moves = Values.stack([keys, declared]).distinct()
    places = np.full(len(both), len(texts))
    np.minimum.at(places, moves[len(keys) :], np.arange(len(texts)))
    return np.lexsort((places[moves[: len(keys)]], keys.is_a(Kind.MISSING), keys.features))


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
    binned = replace(
        levels,
        keys=replace(levels.keys[lasts], numbers=tops[lasts]),
        spellings=levels.spellings[lasts],
        is_binned=is_cut,
        was_tried_twice=levels.was_tried_twice if is_tried is None else is_tried,
        is_single=is_single,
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
