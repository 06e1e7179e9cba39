"""The means and effects of dates, times and durations, which are tested as microseconds."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import numpy as np

from chisift.arrays import Array
from chisift.counting.table import CountTable
from chisift.stats.measures.one_class import DIFFERENCE, MEANS, ODDS_RATIO, SLOPE
from chisift.stats.method import Method


def has_times(name: str, column: Array) -> bool:
    """Return whether a column of details holds dates or durations, perhaps among numbers."""
    return name in (*MEANS, *DIFFERENCE, *SLOPE) and column.dtype == object


def in_own_units(columns: dict[str, Array], table: CountTable, at: Array) -> dict[str, Array]:
    """Return the details of the features ``at``, in which the mean of dates is a date.

    A difference or a slope is a duration. An odds ratio is for a year, or of times for a second.
    """
    names = [name for name in (*MEANS, *DIFFERENCE, *SLOPE, *ODDS_RATIO) if name in columns]
    if not (names and (times := _times(table))):
        return columns
    from chisift.data.columns.ordered_labels import unit_of

    rows = [(i, times[j]) for i, j in enumerate(at.tolist()) if j in times]
    for name in names if rows else ():
        values = columns[name].astype(np.float64 if name in ODDS_RATIO else object)
        for i, kind in rows:
            if name in ODDS_RATIO:
                values[i] *= unit_of(kind)
            else:
                values[i] = _as_time(values[i], kind if name in MEANS else None)
        columns = columns | {name: values}
    return columns


def step_of_label(table: CountTable, method: Method) -> str:
    """Say what a trend's slopes are for."""
    from chisift.data.columns.ordered_labels import numbers_or_dates

    places = numbers_or_dates(table.classes, method.notation(table.settings))
    return "one year" if places.dtype.kind == "M" else "one unit of the label"


def _times(table: CountTable) -> Mapping[int, int]:
    if table.kind != "categories":
        return table.times
    from chisift.counting.column_types import column_types
    from chisift.counting.value_table import ValueTable

    assert isinstance(table, ValueTable)
    return column_types(table).times


def _as_time(microseconds: float, kind: int | None) -> object:
    """Return a date or a time of day if that is the kind, and otherwise a duration."""
    from chisift.data.columns.cells import Kind

    try:
        span = timedelta(microseconds=microseconds)
        if kind in (Kind.DATE, Kind.INSTANT):
            return datetime(1970, 1, 1, tzinfo=UTC if kind == Kind.INSTANT else None) + span
    except (OverflowError, ValueError):  # NaN, or a limit beyond the calendar
        return None
    is_of_a_day = kind == Kind.TIME and span.days == 0
    return (datetime.min + span).time() if is_of_a_day else span
