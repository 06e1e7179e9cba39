"""Cutting measurements into quantile bins, and naming the bins.

A bin holds its upper edge. An edge that is listed twice is a bin of its own.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from chisift.arrays import Bytes, Codes, Floats, Offsets, offsets_of, read_only
from chisift.checks import whole_number
from chisift.counting.scales import as_text, measurements, scale_of, shown
from chisift.counting.table import Scale
from chisift.errors import DataError, Message, UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.frames import UNCONVERTIBLE, arrow_column, columns_of, is_frame
from chisift.inputs.labels import encode_labels
from chisift.kernels.bins import (
    BELOW_A_TIE,
    empty_buckets,
    fill_buckets,
    mark_quantiles,
    place_in_bins,
)

#: From this many rows on, only the buckets of values that hold a quantile are sorted.
TALL = 1 << 15
_BUCKETS = 1 << 12


def quantile_tops(starts: Offsets, values: Floats, masses: Floats | None, bins: int) -> Bytes:
    """Mark the top of every bin but the last, in sorted columns that begin at ``starts``.

    The bins are those of ``pandas.qcut``, with whole masses acting as repeated rows, except that a
    value that fills several gets a bin of its own. A column of at most ``bins`` values has none.
    """
    marks = np.zeros(len(values), np.uint8)
    mark_quantiles(starts, values, masses, min(bins, len(values)), marks)
    return marks


def edges_at(starts: Offsets, values: Floats, marks: Bytes) -> list[list[float]]:
    """Return each column's edges, given its `quantile_tops`."""
    tops = np.flatnonzero(marks)
    tops = tops[np.arange(len(tops)) + (marks[tops] == BELOW_A_TIE)]
    edges, bounds = (values[tops] + 0.0).tolist(), np.searchsorted(tops, starts).tolist()
    return [edges[first:stop] for first, stop in itertools.pairwise(bounds)]


def quantile_edges(columns: Floats, weights: Floats | None, bins: int) -> list[list[float]]:
    """Return the inner edges of the bins of each row of ``columns``."""
    n_columns, n_rows = columns.shape
    if weights is None and n_rows >= TALL:
        thinned = [_thinned(column, bins) for column in columns]
        starts = offsets_of(np.array([len(part) for part, _ in thinned]))
        values, masses = (np.concatenate(parts) for parts in zip(*thinned, strict=True))
    elif weights is None:
        starts, values, masses = np.arange(n_columns + 1) * n_rows, np.sort(columns).ravel(), None
    else:
        starts, order = np.arange(n_columns + 1) * n_rows, np.argsort(columns)
        values, masses = np.take_along_axis(columns, order, 1).ravel(), weights[order].ravel()
    return edges_at(starts, values, quantile_tops(starts, values, masses, bins))


def _thinned(column: Floats, bins: int) -> tuple[Floats, Floats]:
    """Return sorted values and masses that have the column's bins.

    A bucket that holds no quantile acts as so many copies of its largest value.
    """
    sample = np.sort(column[:: len(column) // 1024])
    sample = sample[~np.isnan(sample)]
    low, high = (
        sample[[len(sample) // 50, ~(len(sample) // 50)]].tolist() if len(sample) else (0, 0)
    )
    if bins < _BUCKETS and len(np.unique(sample)) > bins and 1e-300 < high - low < np.inf:
        buckets, sizes = np.empty(len(column), np.uint16), np.zeros(_BUCKETS + 1, np.int64)
        maxima, column = np.full(len(sizes), -np.inf), read_only(column)
        fill_buckets(column, low, _BUCKETS / (high - low), buckets, sizes, maxima)
        sizes[-1], is_wanted = 0, np.zeros(len(sizes), np.bool_)
        ranks = np.arange(1, bins) * (sizes.sum() - 1.0) / bins
        is_wanted[np.searchsorted(np.cumsum(sizes), ranks, side="right")] = True
        held = np.empty(sizes[is_wanted].sum())
        empty_buckets(column, buckets, is_wanted, held)
        values, masses = np.unique(held, return_counts=True)
        others = ~is_wanted & (sizes > 0)
        values, masses = np.append(values, maxima[others]), np.append(masses, sizes[others])
        if len(values) > bins:
            return np.sort(values), masses[np.argsort(values)].astype(np.float64)
    values, masses = np.unique(column, return_counts=True)
    return values, masses.astype(np.float64)


def cut(starts: Offsets, values: Floats, edges: Sequence[list[float]]) -> Codes:
    """Return each value's bin in its own column; NaN goes one past the last."""
    codes, lengths = np.empty(len(values), np.uint32), np.array(list(map(len, edges)), np.int64)
    flat = np.fromiter(itertools.chain.from_iterable(edges), np.float64)
    owners = np.repeat(np.arange(len(edges)), lengths)
    twice = np.flatnonzero((flat[:-1] == flat[1:]) & (owners[:-1] == owners[1:]))
    flat[twice] = np.nextafter(flat[twice], -np.inf)
    place_in_bins(starts, read_only(values), offsets_of(lengths), flat, codes)
    return codes


def bin_names(edges: Sequence[float]) -> list[str]:
    """Name bins by their edges, with the fewest digits that tell those apart."""
    for style in ("%.4g", "%.8g", "%.17g"):
        texts = [style % edge for edge in edges]
        if len(set(texts)) == len(set(edges)):
            break
    names = _ranges(texts)
    if len(set(edges)) < len(edges):
        for at in range(1, len(edges)):
            if edges[at - 1] == edges[at]:
                names[at - 1], names[at] = names[at - 1].replace("]", ")"), texts[at]
    return names


def widened(edges: list[float], fewer: list[float]) -> dict[str, str]:
    """Return the name that each bin takes when some tied values lose their own bins."""
    names, firsts = bin_names(fewer), np.searchsorted(fewer, edges)
    is_second = np.append(False, np.diff(edges) == 0)
    places = np.minimum(firsts + is_second, np.searchsorted(fewer, edges, side="right") - 1)
    return dict(zip(bin_names(edges), (names[at] for at in [*places, len(fewer)]), strict=True))


def names_of_tops(tops: Sequence[str], scale: int) -> list[str]:
    """Name bins by the levels at their tops. Whole numbers and dates are not rounded."""
    if scale > Scale.FLOAT:
        return _ranges([shown(top, scale) for top in tops])
    if "".join(tops).replace("-", "").isdecimal():
        return _ranges(tops)
    edges = list(map(float, tops))
    texts = [f"{edge:.0f}" if 1e3 <= abs(edge) < 1e15 else f"{edge:.4g}" for edge in edges]
    return _ranges(texts) if len(set(texts)) == len(texts) else bin_names(edges)


def _ranges(edges: Sequence[str]) -> list[str]:
    lows = ["-inf", *edges]
    return [f"({low}, {high}]" for low, high in itertools.pairwise(lows)] + [f"({lows[-1]}, inf)"]


def binned_labels(y: object, sample_weight: object, n_bins: int) -> EncodedLabels:
    """Return labels that are measurements as quantile classes, named by their ranges, in order."""
    n_bins, column = whole_number("label_bins", n_bins, least=2), _measured_labels(y)
    scale, weights = scale_of(column.type), encode_labels(None, len(column), sample_weight).weights
    if scale is Scale.FLOAT:
        column = column.cast(pa.float64(), safe=False)
    numbers = column.to_numpy(zero_copy_only=False)
    is_wrong = column.is_null().to_numpy(zero_copy_only=False)
    if len(wrong := np.flatnonzero(~np.isfinite(numbers) if scale is Scale.FLOAT else is_wrong)):
        raise DataError("Missing or infinite label in y", "Fill it in or drop it.", int(wrong[0]))
    _, examples, codes = np.unique(numbers, return_index=True, return_inverse=True)
    texts, masses = as_text(column.take(examples).combine_chunks()), np.bincount(codes, weights)
    ranks = np.arange(len(texts), dtype=np.float64)
    is_top = quantile_tops(np.array([0, len(texts)]), ranks, masses.astype(np.float64), n_bins) > 0
    if is_top.any():
        names = names_of_tops(texts.filter(is_top).to_pylist(), scale)
        codes = (np.cumsum(is_top) - is_top)[codes]
    else:
        names = [shown(text, scale) for text in texts.to_pylist()]
    return EncodedLabels(np.array(names, object), codes.astype(np.uint32), None, weights)


def _measured_labels(y: object) -> pa.ChunkedArray:
    if is_frame(y) and len(columns := columns_of(y)) == 1:
        (y,) = columns
    try:
        if isinstance(y, list | tuple | np.ndarray) and np.shape(y)[1:] == (1,):
            y = np.ravel(y)
        column = None if isinstance(y, str) or is_frame(y) else arrow_column(y)
    except UNCONVERTIBLE:
        column = None
    if column is None or pa.types.is_nested(column.type) or not len(column):
        raise UsageError("{label_bins} needs one number or date for each row as its label.")
    try:
        return measurements(column)
    except ValueError as odd:
        raise ValueError(
            Message(
                "{label_bins} cuts numbers or dates into classes, but a label is {odd}. "
                "Correct it, or leave {label_bins} out.",
                odd=str(odd),
            )
        ) from None
