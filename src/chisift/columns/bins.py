"""Cutting measurements into quantile bins, and naming the bins. A bin holds its upper edge."""

import itertools
from collections.abc import Sequence

import numpy as np

from chisift.arrays import Bytes, Flags, Floats, Offsets
from chisift.columns.cells import Kind, spell
from chisift.kernels.bins import mark_quantiles


def quantile_tops(starts: Offsets, values: Floats, weights: Floats, n_bins: int) -> Bytes:
    """Mark the top of every bin but the last, in sorted columns that begin at ``starts``.

    The bins are those of ``pandas.qcut``, with whole weights acting as repeated rows, except that
    a value that fills several gets a bin of its own. A column of up to ``n_bins`` values has none.
    """
    marks = np.zeros(len(values), np.uint8)
    mark_quantiles(starts, values, weights, min(n_bins, len(values)), marks)
    return marks


def edge_names(kind: int, edges: Sequence[float]) -> list[str]:
    """Write edges with the fewest digits that tell them apart. Whole numbers are not rounded."""
    if kind == Kind.NUMBER and any(edge % 1 for edge in edges):
        for digits in (4, 8, 17):
            texts = [
                f"{edge:.0f}" if 10 ** (digits - 1) <= abs(edge) < 1e15 else f"{edge:.{digits}g}"
                for edge in edges
            ]
            if len(set(texts)) == len(texts):
                return texts
    return [spell(kind, edge) for edge in edges]


def bin_names(kind: int, tops: Sequence[float], is_single: Flags) -> list[str]:
    """Name the bins that have these greatest values.

    >>> bin_names(Kind.NUMBER, [-0.31, 0.0, 2.5, 9.0], np.array([False, True, False, False]))
    ['(-inf, 0)', '0', '(0, 2.5]', '(2.5, inf)']
    """
    # The bin below a single value ends where that value begins.
    edges = [tops[i + 1] if is_single[i + 1] else tops[i] for i in range(len(tops) - 1)]
    distinct = list(dict.fromkeys(edges))
    name_of = dict(zip(distinct, edge_names(kind, distinct), strict=True))
    ends = itertools.pairwise(["-inf", *map(name_of.__getitem__, edges), "inf"])
    is_open = [*is_single[1:].tolist(), True]
    return [
        low if single else f"({low}, {high}{')' if opened else ']'}"
        for (low, high), single, opened in zip(ends, is_single.tolist(), is_open, strict=True)
    ]
