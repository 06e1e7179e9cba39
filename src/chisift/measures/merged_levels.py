"""Joining the levels of a column that do not differ, as CHAID does."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Plane
from chisift.counting.table import CountTable
from chisift.errors import UsageError
from chisift.measures.chaid import merge_levels


def with_merged_levels(table: CountTable, features: Array, missing: str) -> CountTable:
    """Return the table with some features' levels merged. Bins join only their neighbours."""
    if table.multilabel:
        raise UsageError("{merge:True} needs one class for each row. Leave it out.")
    table = table.in_full()
    levels = table.levels
    assert levels is not None
    counts = table.by_class().cells.plane(Plane.PRESENCE).to_scipy(table.n_columns).tocsc()
    # The test is of rows, whatever the scale of sampling weights.
    scale = table.n_rows / table.weight if table.has_sampling_weights else 1.0
    leaders, titles = np.arange(table.n_columns), dict[int, str]()
    has_rows = np.diff(counts.indptr) > 0
    for j in features[features < table.n_features - levels.n_terms].tolist():
        at = np.arange(*levels.starts[j : j + 2])
        is_ordered = bool(levels.is_ordered[j])
        is_stray = levels.types.is_measured[j] & levels.keys.is_text[at]
        at = at[~is_stray & ~(levels.is_missing[at] & (missing != "level")) & has_rows[at]]
        if len(at) < 2:
            continue
        table_of_j, has_missing = counts[:, at].toarray().T * scale, bool(levels.is_missing[at[-1]])
        joined = merge_levels(table_of_j, ordered=is_ordered, missing_last=has_missing)
        names = levels.names(at)
        for group in np.flatnonzero(np.bincount(joined) > 1):
            places = np.flatnonzero(joined == group)
            leaders[at[places]] = at[places[0]]
            titles[int(at[places[0]])] = _title(
                [names[i] for i in places], levels.is_bin[at[places]]
            )
    kept, moves = np.unique(leaders, return_inverse=True)
    merged = replace(
        levels,
        keys=levels.keys[kept],
        spellings=levels.spellings[kept],
        is_single=levels.is_single[kept],
        titles=dict(enumerate(map(titles.get, kept.tolist(), levels.names(kept)))),
    )
    return replace(table, cells=table.cells.regrouped(moves, len(kept)), levels=merged)


def _title(names: list[str], is_bin: Array) -> str:
    """Name some levels together, and a run of bins by its two ends."""
    n_bins = int(is_bin.sum())
    if n_bins > 1:
        first, last = names[0], names[n_bins - 1]
        low = first.partition(", ")[0] if ", " in first else f"[{first}"
        high = last.partition(", ")[2] if ", " in last else f"{last}]"
        names = [f"{low}, {high}", *names[n_bins:]]
    return " | ".join(names)
