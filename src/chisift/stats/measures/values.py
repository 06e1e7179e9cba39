"""The powers of a table's values, from which trends and the means of groups are tested."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from chisift.arrays import Flags, Floats, divide
from chisift.counting.cells import VALUE_POWERS, Cells, Plane, Sums
from chisift.counting.powers import LARGEST, OF_VALUES
from chisift.counting.table import CountTable, names_at, with_bounds
from chisift.errors import DataError, UsageError
from chisift.stats.significance.sparse_sums import column_sums
from chisift.stats.task import Task


def powers_of_levels(table: CountTable) -> CountTable:
    """Return the table that a matrix of the numbers that some levels stand for would give."""
    from scipy.sparse import csr_array

    table = table.in_full()
    assert table.levels is not None
    x, origins = scores_of_levels(table, np.ones(table.n_features, np.bool_))
    features, bounds = table.levels.feature_indices, np.zeros((2, table.n_features))
    rows = table.cells.plane(Plane.PRESENCE).to_scipy(len(x))
    np.fmin.at(bounds[0], features, x)
    np.fmax.at(bounds[1], features, x)

    def summed(power: int) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            terms = np.where(np.isnan(x), float(power == 0), x**power * (power > 0))
        entries = terms, features.astype(np.int64), np.arange(len(x) + 1)
        return np.asarray((rows @ csr_array(entries, (len(x), table.n_features))).toarray())

    cells = Cells.from_dense({plane: summed(power) for power, plane in enumerate(OF_VALUES)})
    return with_bounds(replace(table, cells=cells, levels=None, origins=origins), bounds)


def scores_of_levels(table: CountTable, is_read: Flags) -> tuple[Floats, Floats]:
    """Return each level's number less its feature's origin, or NaN if it has none; and the origins.

    The features that are read must have an order.
    """
    from chisift.data.columns.conversion import unordered

    assert table.levels is not None
    levels, weights = table.levels, table.doc_freq()
    features, scores = levels.feature_indices, levels.scores
    n_levels = levels.keys.count(~levels.is_missing, table.n_features)
    is_unordered = is_read & ~levels.is_ordered & (n_levels > 2)  # two have but one trend
    if len(wrong := np.flatnonzero(is_unordered)):
        raise unordered(names_at(table.names, wrong[:1]).tolist()[0])
    if len(infinite := features[np.isinf(scores)]):
        name = names_at(table.names, infinite[:1]).tolist()[0]
        raise DataError("holds infinity", "Replace it with a finite number.", None, name)
    scores = np.where(weights > 0, scores, np.nan)  # or a row without weight would set a bound
    origins = _central_values(table, scores, weights)
    return scores - origins[features], origins


def _central_values(table: CountTable, scores: Floats, weights: Floats) -> Floats:
    """Return each feature's level that is nearest its mean. Whole numbers stay whole about it."""
    assert table.levels is not None
    features, known = table.levels.feature_indices, np.where(np.isnan(scores), 0.0, weights)
    sums, totals = (
        np.bincount(features, each, table.n_features)
        for each in (known * np.nan_to_num(scores), known)
    )
    gaps, least = np.abs(scores - divide(sums, totals)[features]), np.full(len(sums), np.inf)
    np.fmin.at(least, features, gaps)
    central, nearest = np.zeros(len(sums)), np.flatnonzero(gaps == least[features])
    central[features[nearest]] = scores[nearest]
    return central


def with_gaps_filled(table: CountTable) -> list[Sums]:
    """Return the sums of x to x⁴, where a missing value is the mean of its stratum or group.

    It then adds nothing to any comparison there. Where no value is known, it is the mean of all.
    """
    from scipy.sparse import csr_array

    tables = [table.cells.plane(plane) for plane in VALUE_POWERS]
    if not np.any(table.cells.planes.get(Plane.GAPS, 0)):
        return tables
    pools, sizes, weights = table.units.pools, table.sizes, np.zeros(len(table.units))
    weights[table.units.whole] = 1
    gaps, *powers = (
        each.to_scipy(table.n_features) for each in (table.cells.plane(Plane.GAPS), *tables)
    )
    cells = gaps.tocoo(copy=True)
    cells.eliminate_zeros()
    adding = csr_array((weights, (pools, np.arange(len(pools)))))
    at = pools[cells.row], cells.col
    totals = np.bincount(pools, weights * sizes)[at[0]]
    known = totals - (adding @ gaps).sorted_indices()[at]
    n_known = weights @ sizes - column_sums(gaps, weights)
    overall = divide(column_sums(powers[0], weights), n_known)[cells.col]
    own = divide((adding @ powers[0]).sorted_indices()[at], known)
    means = np.where(known > 1e-12 * totals, own, overall)
    filled: list[Floats] = [cells.data * means**k for k in range(1, 5)]
    places = np.flatnonzero(table.cells.planes[Plane.GAPS])
    sums = [each._replace(values=each.values.copy()) for each in tables]
    for each, more in zip(sums, filled, strict=True):
        each.values[places] += more
    return sums


def with_powers(task: Task, table: CountTable, *more: Plane) -> CountTable:
    """Return a table that has the powers of its values, or raise if they were not counted."""
    if table.levels is not None:
        return powers_of_levels(table)
    if not {Plane.VALUES_1, *more} <= table.cells.planes.keys() or table.second_pass is None:
        raise UsageError(
            "{it!r} needs more of each row's own values here than these counts keep. Score the "
            "rows themselves, or use {method:chi2_docs}.",
            it=task.method.name,
        )
    if not np.abs(bounds_of(table)).max(initial=0) < LARGEST:
        raise ValueError("The values in X are too large to be tested. Scale them down.")
    return table


def bounds_of(table: CountTable) -> Floats:
    """Return each feature's least and greatest value, less its origin."""
    return table.moments().bounds - (0.0 if table.origins is None else table.origins)
