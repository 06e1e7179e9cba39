"""How each column of a table of categories is read when it is scored: as levels, or in bins.

Whole numbers and dates are counted value by value, so that their counts add exactly, and are cut
here.
"""

import itertools
from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.plan import MDL, Pass
from chisift.counting.table import Levels, Scale, Table
from chisift.errors import UsageError
from chisift.inputs.classes import group
from chisift.kernels.bins import mark_mdl_cuts
from chisift.measures.categorical import best_against_the_rest, chi2_categorical
from chisift.measures.contingency import LevelTables
from chisift.scoring.method import Method
from chisift.significance.chi_squared import log10_pvalues

#: A column with more levels than this share of at least so many rows looks like an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.5, 20


def as_read(counted: Pass, request: Method, in_full: bool = True) -> Pass:
    """Return the pass with the levels that are to be tested, each feature's together and in order.

    Only the ranking of features can do without the cells of implied levels.
    """
    from chisift.counting.scales import level_order, may_be_cut

    table = counted.table.in_full() if in_full else counted.table
    assert table.levels is not None
    if table.levels.readings:
        return replace(counted, table=table)
    bins, missing = table.settings["bins"], request.missing or table.settings["missing"]
    is_cut, order = may_be_cut(table.levels, 1 if bins == MDL else bins), level_order(table.levels)
    is_tried, moves = is_cut & (table.levels.scales == Scale.WHOLE), np.argsort(order)
    is_unique = is_tried & (table.levels.n_known == table.n_rows)
    table = _regrouped(table, moves, _some(table.levels, order))
    if is_cut.any():
        table = table.in_full()
        is_top = _mdl_tops(table, is_cut) if bins == MDL else _quantile_tops(table, is_cut, bins)
        if bins != MDL:  # some of the values may have no weight
            is_cut &= np.bincount(_levels(table).feature_indices, is_top, table.n_features) > 0
            is_tried &= is_cut
        if is_tried.any():
            binned = _cut(table, is_top, is_cut, named=False)[0]
            by_bins, by_levels = (_log10_p(each, request, missing) for each in (binned, table))
            is_cut &= ~is_tried | (by_bins <= by_levels)
        table, to_bins = _cut(table, is_top, is_cut, named=True)
        moves = to_bins[moves]
    table = replace(table, levels=_described(table, is_cut, is_tried, is_unique, missing))
    rows = counted.rows
    if rows and isinstance(rows.values, np.ndarray) and (moves != np.arange(len(moves))).any():
        rows = replace(rows, values=moves.astype(np.uint32)[rows.values])
    return replace(counted, table=table, rows=rows)


def _levels(table: Table) -> Levels:
    assert table.levels is not None
    return table.levels


def _some(levels: Levels, at: Array) -> Levels:
    implied = None if levels.implied is None else levels.implied[at]
    return replace(
        levels,
        feature_indices=levels.feature_indices[at],
        values=levels.values.take(at),
        implied=implied,
    )


def _regrouped(table: Table, moves: Array, levels: Levels) -> Table:
    """Return the table in which level l has become, or has joined, level ``moves[l]``."""
    cells = table.cells.renumbered(moves)
    if len(levels.feature_indices) < len(moves):
        cells = cells.added(np.arange(cells.n_rows), cells.n_rows, len(levels.feature_indices))
    return replace(table, cells=cells, levels=levels)


def _values(table: Table, is_cut: Flags) -> tuple[Array, Array, Floats]:
    """Return the levels that are to be binned, where each feature's begin, and their weights."""
    levels, whole = _levels(table), table.whole
    masses = np.bincount(whole.columns, whole.doc_freq, table.n_columns).astype(np.float64)
    at = np.flatnonzero(is_cut[levels.feature_indices] & ~levels.is_missing & (masses > 0))
    return (
        at,
        np.searchsorted(levels.feature_indices[at], np.arange(table.n_features + 1)),
        masses[at],
    )


def _quantile_tops(table: Table, is_cut: Flags, bins: int) -> Array:
    from chisift.counting.bins import quantile_tops

    (at, starts, masses), is_top = _values(table, is_cut), np.zeros(table.n_columns, np.bool_)
    is_top[at] = quantile_tops(starts, at.astype(np.float64), masses, bins)
    return is_top


def _mdl_tops(table: Table, is_cut: Flags) -> Array:
    if table.multilabel:
        raise UsageError("{bins:mdl} needs one class for each row. Give {bins} a number.")
    (at, starts, _), cells = _values(table, is_cut), table.cells
    assert cells.doc_freq is not None
    places = np.full(table.n_columns, len(at), np.uint32)
    places[at] = np.arange(len(at))
    firsts, order = group(places[cells.columns], len(at) + 1)
    classes = np.repeat(np.arange(cells.n_rows, dtype=np.uint32), np.diff(cells.starts))[order]
    marks, is_top = np.zeros(len(at), np.bool_), np.zeros(table.n_columns, np.bool_)
    mark_mdl_cuts(
        starts, firsts, classes, cells.doc_freq[order], np.empty((2, cells.n_rows)), marks
    )
    is_top[at] = marks
    return is_top


def _cut(table: Table, is_top: Flags, is_cut: Flags, named: bool) -> tuple[Table, Array]:
    """Return the table with some features in bins, and where each of its levels went."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from chisift.counting.bins import names_of_tops

    levels = _levels(table)
    feature_indices, is_value = (
        levels.feature_indices,
        is_cut[levels.feature_indices] & ~levels.is_missing,
    )
    begins = ~is_value | np.append(
        True, is_top[:-1] | (feature_indices[1:] != feature_indices[:-1])
    )
    moves, bins = np.cumsum(begins) - 1, _some(levels, np.flatnonzero(begins))
    if named:
        at, features = np.flatnonzero(is_top & is_value), np.flatnonzero(is_cut)
        tops, bounds = (
            levels.values.take(at).to_pylist(),
            np.searchsorted(feature_indices[at], features),
        )
        runs = itertools.pairwise([*bounds.tolist(), len(tops)])
        names = [
            name
            for (first, stop), scale in zip(runs, levels.scales[features].tolist(), strict=True)
            for name in names_of_tops(tops[first:stop], scale)
        ]
        texts = pa.array(names, pa.large_string())
        bins = replace(bins, values=pc.replace_with_mask(bins.values, is_value[begins], texts))
    return _regrouped(table, moves, bins), moves


def _log10_p(table: Table, request: Method, missing: str) -> Floats:
    """Return the chi-squared test that settles between two readings."""
    tables = LevelTables(table, missing)
    if table.multilabel or request.combine == "max":
        score, df = best_against_the_rest(tables, chi2_categorical)[0], tables.n_levels - 1
        return log10_pvalues(score, np.maximum(df, 0))
    whole = tables.joint()
    return log10_pvalues(whole.pearson, whole.df)


def _described(
    table: Table, is_cut: Flags, is_tried: Flags, is_unique: Flags, missing: str
) -> Levels:
    """Return the levels with a few words on each feature."""
    tables, levels, is_binned = LevelTables(table, missing), _levels(table), is_cut.copy()
    is_binned[list(levels.edges)] = True
    has_missing = (
        tables.by_feature(levels.feature_indices, levels.is_missing & (tables.totals > 0)) > 0
    )
    counts = tables.n_levels - has_missing
    is_suspect = np.where(is_binned, is_unique, tables.n_levels > _IDENTIFIER_SHARE * table.n_rows)
    is_suspect &= table.n_rows >= _IDENTIFIER_ROWS
    traits = np.array([counts, is_binned, has_missing, is_suspect, is_tried])
    _, examples, kinds = np.unique(
        [16, 8, 4, 2, 1] @ traits, return_index=True, return_inverse=True
    )
    by_mdl = table.settings["bins"] == MDL
    words = [
        f"{n:,} {'bin' if binned else 'level'}{'s' * (n != 1)}"
        + " by MDL" * (binned and by_mdl)
        + " + missing" * holes
        + (", no value repeats" if binned else ", like an identifier") * suspect
        + f" (tried {'as levels' if binned else 'in bins'} too)" * tried
        for n, binned, holes, suspect, tried in traits[:, examples].T.tolist()
    ]
    return replace(
        levels,
        readings=np.array(words, object)[kinds].tolist(),
        n_tests=1 + is_tried if is_tried.any() else 1,
        binned=np.flatnonzero(is_binned).tolist(),
        identifiers=np.flatnonzero(is_suspect & ~is_binned).tolist(),
    )
