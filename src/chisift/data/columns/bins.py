"""Cutting measurements into quantile bins, and naming the bins. A bin holds its upper edge."""

import itertools
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets, read_only
from chisift.data.columns.cells import Kind, spell
from chisift.data.columns.values import MOST_ROUNDED, Values, as_scored, bits_to_drop
from chisift.kernels.bins import BELOW_A_TIE, TOP, find_bins, mark_quantiles

#: The most bins that `find_bins` is quick for, and the rows in which fractions are looked for.
_FEW_BINS, _HEAD = 64, 32
#: The rows beside a tie get a further bin only if that leaves so many for each.
_ENOUGH_ROWS = 30
#: The figures with which an edge is written.
_LEAST_DIGITS, _MOST_DIGITS = 4, 15


def quantile_tops(
    starts: Offsets, values: Floats, weights: Floats | None, n_bins: int, row_weight: float = 1.0
) -> Bytes:
    """Mark the top of every bin but the last, in sorted columns that begin at ``starts``.

    The bins are those of ``pandas.qcut``, with whole weights acting as repeated rows, except that
    a value that fills several gets a bin of its own. The other rows then share the other bins, if
    there are enough of them: ``row_weight`` is the weight of one observed row. A column of up to
    ``n_bins`` values has no bins.
    """
    marks, enough = np.zeros(len(values), np.uint8), _ENOUGH_ROWS * row_weight
    mark_quantiles(starts, values, weights, min(n_bins, len(values)), enough, marks)
    return marks


class Cut(NamedTuple):
    """Some columns' quantile bins. Column j's are those from ``starts[j]`` to ``starts[j + 1]``."""

    starts: Offsets
    #: The place of each bin's greatest value among the sorted values, and that value.
    lasts: Array
    tops: Floats
    edges: list[list[float]]

    @classmethod
    def of(
        cls, firsts: Offsets, values: Floats, weights: Floats | None, n_bins: int, n_bits: Bytes
    ) -> "Cut | None":
        """Cut sorted columns, with any NaN last, unless one of them has too few values.

        ``n_bits`` says how far each was rounded.
        """
        marks = quantile_tops(firsts, values, weights, n_bins)
        if not np.maximum.reduceat(marks, firsts[:-1]).all():
            return None
        n_missing = np.diff(np.searchsorted(np.flatnonzero(np.isnan(values)), firsts))
        marks[firsts[1:] - 1 - n_missing] = TOP
        lasts = np.flatnonzero(marks)
        tops, starts = values[lasts] + 0.0, np.searchsorted(lasts, firsts)
        # The bin below a tied value reaches right up to it.
        below_next = np.nextafter(np.roll(tops, -1), -np.inf)
        is_below = marks[lasts] == BELOW_A_TIE
        has_gap = np.repeat(n_bits == 0, np.diff(starts)) & ~np.roll(is_below, 1)
        nexts = np.where(has_gap, values.take(lasts + 1, mode="clip"), np.nan)
        edges = np.where(is_below, below_next, np.maximum(short_edges(tops, nexts), tops)).tolist()
        runs = itertools.pairwise(starts.tolist())
        return cls(starts, lasts, tops, [edges[start : stop - 1] for start, stop in runs])

    def values(self, features: Array) -> tuple[Values, Offsets]:
        """Return each column's tops followed by the missing value, and where they begin."""
        starts = self.starts + np.arange(len(self.starts))
        numbers = np.insert(self.tops, self.starts[1:], np.nan)
        return Values.of_numbers(np.repeat(features, np.diff(starts)), Kind.NUMBER, numbers), starts


def round_in_place(column: Floats, weights: Floats | None, at_least: int = 0) -> int:
    """Round sorted numbers, with any NaN last, as their counts are scored; return the bits lost."""
    known = slice(int(np.searchsorted(column, np.nan)))
    n_bits = bits_to_drop(column[known], at_least)
    column[known] = as_scored(column[known], None if weights is None else weights[known], n_bits)
    return n_bits


def cut_by_sorting(numbers: Floats, n_bins: int, codes: Codes, dropped_bits: Bytes) -> Cut | None:
    """Cut each row of ``numbers`` and fill the last two arguments, if all are plain measurements.

    The bins are those that the counts of its values would give. But where nearly every value is
    different, sorting them takes a tenth of the time and memory that counting them does.
    """
    head, (n_columns, n_rows) = numbers[:, :_HEAD], numbers.shape
    if n_bins > _FEW_BINS or not (head > np.floor(head)).any(axis=1).all():
        return None
    ordered, n_bits = np.sort(numbers), np.zeros(n_columns, np.uint8)
    if n_rows > MOST_ROUNDED:
        for j, column in enumerate(ordered):
            n_bits[j] = round_in_place(column, None)
    if cut := Cut.of(n_rows * np.arange(n_columns + 1), ordered.ravel(), None, n_bins, n_bits):
        find_bins(read_only(numbers), cut.starts, cut.tops, codes)
        dropped_bits[:] = n_bits
    return cut


def short_edges(tops: Floats, nexts: Floats) -> Floats:
    """Return the shortest number from each top up to the next value, which parts the same rows.

    Where the next is NaN, that is the top itself. A float32 is taken as it prints.

    >>> short_edges(np.array([-122.0123, 0.25, 7.123456]), np.array([-122.011, 0.5, np.nan]))
    array([-122.012   ,    0.25    ,    7.123456])
    """
    edges, at = tops.copy(), np.flatnonzero(np.isfinite(tops) & (tops != np.floor(tops)))
    places = np.maximum(_LEAST_DIGITS - 1 - np.floor(np.log10(np.abs(tops[at]))), 0)
    for more in range(_MOST_DIGITS - _LEAST_DIGITS + 1):
        is_exact = places + more <= 22  # as far as a float holds the powers of ten
        if not len(at := at[is_exact]):
            break
        places = places[is_exact]
        top, limit, scale = tops[at], nexts[at], 10.0 ** (places + more)
        near, above = np.rint(top * scale) / scale, np.ceil(top * scale) / scale
        is_same = (near == top) | ((near.astype(np.float32) == top) & ~(near >= limit))
        is_found = is_same | ((top <= above) & (above < limit) & (above.astype("f4") != limit))
        edges[at[is_found]] = np.where(is_same, near, above)[is_found]
        at, places = at[~is_found], places[~is_found]
    return edges


def edge_names(kind: int, edges: Sequence[float]) -> list[str]:
    """Write `short_edges`. One that is still long ends a rounded range, and nine digits will do."""
    names = [spell(kind, edge) for edge in edges]
    if kind != Kind.NUMBER:
        return names
    truncated = Context(prec=9, rounding=ROUND_DOWN).create_decimal
    shorter = [
        spell(kind, float(truncated(name))) if len(name) > _MOST_DIGITS + 1 and edge % 1 else name
        for edge, name in zip(edges, names, strict=True)
    ]
    return shorter if len(set(shorter)) == len(set(names)) else names


def bin_names(kind: int, tops: Sequence[float], is_single: Flags) -> list[str]:
    """Name the bins that end at these `short_edges`.

    >>> bin_names(Kind.NUMBER, [-0.31, 0.0, 2.5, 9.0], np.array([False, True, False, False]))
    ['(-inf, 0)', '0', '(0, 2.5]', '(2.5, inf)']
    """
    # The bin below a single value ends where that value begins.
    edges = [tops[i + 1] if is_single[i + 1] else tops[i] for i in range(len(tops) - 1)]
    ends = itertools.pairwise(["-inf", *edge_names(kind, edges), "inf"])
    is_open = [*is_single[1:].tolist(), True]
    return [
        low if single else f"({low}, {high}{')' if opened else ']'}"
        for (low, high), single, opened in zip(ends, is_single.tolist(), is_open, strict=True)
    ]
