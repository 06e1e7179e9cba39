"""What a column's values are, and how they are written as levels and read back in order."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Bytes, Flags
from chisift.counting.table import Levels, Scale
from chisift.inputs.classes import group

_DURATIONS = {
    "s": Scale.SECONDS,
    "ms": Scale.MILLISECONDS,
    "us": Scale.MICROSECONDS,
    "ns": Scale.NANOSECONDS,
}

#: Booleans as levels.
TRUTHS = ("false", "true")
#: A date, a time or both, as Arrow writes them.
_DATE = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)? ?(\d\d:\d\d:\d\d(?P<part>\.\d+)?(?P<zone>Z|[-+]\d+)?)?"
)


def scale_of(stored: pa.DataType) -> Scale:
    """Return the scale of a column of which only the type is known."""
    if pa.types.is_integer(stored):
        return Scale.WHOLE
    if pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return Scale.FLOAT
    if pa.types.is_duration(stored):
        return _DURATIONS[stored.unit]
    if pa.types.is_date(stored) or pa.types.is_timestamp(stored) or pa.types.is_time(stored):
        return Scale.DATE
    return Scale.EMPTY if pa.types.is_null(stored) else Scale.LEVELS


def is_ordered(scales: Bytes) -> Flags:
    """Return which scales can be cut into bins."""
    return (scales > Scale.EMPTY) & (scales < Scale.NOMINAL)


def may_be_cut(levels: Levels, bins: int) -> Flags:
    """Return which features have a scale, and more values than bins."""
    return is_ordered(levels.scales) & (levels.n_known > bins)


def measurements(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column as numbers, dates or durations, or raise a `ValueError` with a misfit."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if scale_of(column.type) is not Scale.LEVELS:
        return column
    for stored in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(stored)
    distinct = column.drop_null().to_pylist()
    odd = (each for each in distinct if not re.fullmatch(r"[-+]?\d*\.?\d+", str(each)))
    raise ValueError(f"{next(odd, distinct[0])!r:.60}")


def as_text(values: Array | pa.Array) -> pa.Array:
    """Write levels as text, so that 1 and 1.0 are one level in tables that are added."""
    array = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    if pa.types.is_floating(array.type):
        wide = array.cast(pa.float64())
        numbers = wide.to_numpy(zero_copy_only=False)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole)
        return as_text(integers).fill_null(wide.cast(pa.large_string()))
    try:
        return array.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = [None if value is None else str(value) for value in array.to_pylist()]
        return pa.array(texts, pa.large_string())


def spelt_alike(parts: list[pa.Array], scales: list[int]) -> list[pa.Array] | None:
    """Rewrite one feature's known levels in several tables, so that equal values read the same.

    ``None`` says that they are dates of different kinds.
    """
    if set(scales) == {Scale.DATE}:
        return _dates_alike(parts)
    truths, digits = (pa.array(each, pa.large_string()) for each in (TRUTHS, ["0", "1"]))
    places = [
        pc.index_in(part, truths if scale == Scale.LEVELS else digits)
        for part, scale in zip(parts, scales, strict=True)
    ]
    if Scale.LEVELS in scales and not any(each.null_count for each in places):
        return [truths.take(each) for each in places]
    return parts


def _dates_alike(parts: list[pa.Array]) -> list[pa.Array] | None:
    """Write dates to the finest unit of any, and in UTC if their zones differ."""
    forms = [_DATE.fullmatch(part[0].as_py()) for part in parts]
    if not all(forms):
        return parts
    kinds = {(bool(form["day"]), bool(form["zone"])) for form in forms if form}
    if len(kinds) > 1:
        return None
    has_day, has_zone = kinds.pop()
    zones: list[pa.Array | str] = [""] * len(parts)
    if has_zone:
        zones = [pc.replace_substring_regex(part, r"^.{19}[.\d]*", "") for part in parts]
        if len({frozenset(pc.unique(each).to_pylist()) for each in zones}) > 1:
            units = [list(_DURATIONS)[len(form["part"] or "") // 3] for form in forms if form]
            parts = [
                as_text(a.cast(pa.timestamp(b, "UTC"))) for a, b in zip(parts, units, strict=True)
            ]
            zones = ["Z"] * len(parts)
        parts = [pc.replace_substring_regex(part, r"(Z|[-+]\d+)$", "") for part in parts]
    widths = [len(part[0].as_py()) for part in parts]
    zeros, text = "0000-00-00 00:00:00.000000000"[0 if has_day else 11 :], pa.large_string()
    return [
        pc.binary_join_element_wise(
            part,
            pa.scalar(zeros[width : max(widths)], text),
            pa.scalar(zone, text) if isinstance(zone, str) else zone,
            pa.scalar("", text),
        )
        for part, width, zone in zip(parts, widths, zones, strict=True)
    ]


def check_levels(levels: Levels) -> None:
    """Raise a `ValueError` if a level from a file is not a value of its feature's scale."""
    own = levels.scales[levels.feature_indices]
    levels.values.filter((own >= Scale.SECONDS) & (own <= Scale.NANOSECONDS)).cast(pa.int64())
    level_order(levels)


def level_order(levels: Levels) -> Array:
    """Return the order of levels by feature, then by value if it has a scale, the missing last."""
    feature_indices, texts, own = (
        levels.feature_indices,
        levels.values,
        levels.scales[levels.feature_indices],
    )
    is_known = is_ordered(own) & ~levels.is_missing
    places, is_date = np.zeros(len(feature_indices)), is_known & (own == Scale.DATE)
    places[is_known & ~is_date] = texts.filter(is_known & ~is_date).cast(pa.float64()).to_numpy()
    places[is_date] = _instants(texts.filter(is_date))
    known = np.flatnonzero(is_known)
    if (is_huge := np.abs(places) >= 2**53).any():  # a float cannot tell these apart; text can
        ranks = np.zeros(len(feature_indices))
        ranks[is_huge] = pc.rank(texts.filter(is_huge)).to_numpy()
        known = known[np.lexsort((np.copysign(ranks, places)[known], places[known]))]
    else:
        known = known[np.argsort(places[known])]
    order = np.concatenate([known, np.flatnonzero(~is_known)])
    return order[group(feature_indices[order], len(levels.scales))[1]]


def _instants(texts: pa.Array) -> Array:
    """Return numbers in the order of dates. Those that are no plain instants sort as their text."""
    with suppress(pa.ArrowInvalid):
        microseconds: Array = texts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        if np.abs(microseconds).max(initial=0) < 2**53:
            return microseconds
    ranks: Array = pc.rank(texts).to_numpy()
    return ranks


def shown(text: str, scale: int) -> str:
    """Return a date without its idle zeros, or a duration with its units."""
    if scale == Scale.DATE:
        return re.sub(r"( 00:00:00(\.0+)?$|\.0+\b)", "", text)
    if Scale.SECONDS <= scale <= Scale.NANOSECONDS:
        seconds = int(text) / 1000.0 ** (scale - Scale.SECONDS)
        if not 60 <= abs(seconds) < 1e13:
            return f"{seconds:.12g} s"
        span = str(datetime.timedelta(seconds=abs(seconds))).removesuffix(", 0:00:00")
        return "-" * (seconds < 0) + span.replace(",", "")
    return text
