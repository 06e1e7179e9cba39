"""Cutting measurements into quantile bins, and naming the bins. A bin holds its upper edge."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets, read_only
from chisift.data.columns.cells import Kind, spell
from chisift.data.columns.values import MOST_ROUNDED, Values, as_scored, bits_to_drop
from chisift.kernels.codes import BELOW_A_TIE, TOP, find_bins, mark_quantiles

#: The most bins that `find_bins` is quick for, and the rows in which fractions are looked for.
_FEW_BINS, _HEAD = 64, 32
#: The rows beside a tie get a further bin only if that leaves so many for each.
_ENOUGH_ROWS = 30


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
        cls, firsts: Offsets, values: Floats, weights: Floats | None, n_bins: int
    ) -> "Cut | None":
        """Cut sorted columns, with any NaN last, unless one of them has too few values."""
        marks = quantile_tops(firsts, values, weights, n_bins)
        if not np.maximum.reduceat(marks, firsts[:-1]).all():
            return None
        n_missing = np.diff(np.searchsorted(np.flatnonzero(np.isnan(values)), firsts))
        marks[firsts[1:] - 1 - n_missing] = TOP
        lasts = np.flatnonzero(marks)
        tops, starts = values[lasts] + 0.0, np.searchsorted(lasts, firsts)
        # The bin below a tied value reaches right up to it.
        below_next = np.nextafter(np.roll(tops, -1), -np.inf)
        edges = np.where(marks[lasts] == BELOW_A_TIE, below_next, tops).tolist()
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
    if cut := Cut.of(n_rows * np.arange(n_columns + 1), ordered.ravel(), None, n_bins):
        find_bins(read_only(numbers), cut.starts, cut.tops, codes)
        dropped_bits[:] = n_bits
    return cut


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
