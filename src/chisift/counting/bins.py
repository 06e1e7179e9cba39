"""Cutting a column of measurements into quantile bins."""

import itertools

import numpy as np

from chisift.arrays import Array, Floats


def quantile_edges(values: Floats, weights: Floats | None, bins: int) -> list[float] | None:
    """Return the top of every bin but the last, or ``None`` for at most ``bins`` distinct values.

    The bins are those of ``pandas.qcut(values, bins, duplicates="drop")``, with whole weights
    acting as repeated rows, except that a much repeated maximum gets a bin of its own.
    """
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if weights is None:
        distinct, masses = np.unique(values[counted], return_counts=True)
    else:
        distinct, inverse = np.unique(values[counted], return_inverse=True)
        masses = np.bincount(inverse, weights[counted])
    if len(distinct) <= bins:
        return None
    reached = np.cumsum(masses)
    span = reached[-1] - 1 if (masses % 1 == 0).all() else reached[-1]
    tops = np.searchsorted(reached, np.arange(1, bins) * span / bins, side="right")
    return [float(edge) for edge in distinct[np.unique(np.minimum(tops, len(distinct) - 2))]]


def cut(values: Floats, edges: list[float]) -> tuple[Array, list[str | None]]:
    """Return each value's bin and the bins' names; NaN goes to a last bin named ``None``."""
    codes = np.searchsorted(edges, values)
    codes[np.isnan(values)] = len(edges) + 1
    for digits in (4, 8, 17):  # the fewest that tell the edges apart
        shown = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(shown)) == len(shown):
            break
    names = [f"({low}, {high}]" for low, high in itertools.pairwise(["-inf", *shown])]
    return codes, [*names, f"({shown[-1]}, inf)", None]
