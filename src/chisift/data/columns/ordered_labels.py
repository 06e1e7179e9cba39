"""Labels that lie on a line, as numbers, dates and ordered categories do: placed, or in bins."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Floats, Plain
from chisift.data.classes import EncodedLabels
from chisift.data.columns.bins import bin_names, quantile_tops, short_edges
from chisift.data.columns.cells import DAY, Kind, read_cells
from chisift.data.columns.covariates import named_columns
from chisift.data.columns.encoding import as_arrow
from chisift.data.columns.reading import read_measured_label
from chisift.data.frames import check_same_order, is_a
from chisift.data.labels import encode_labels
from chisift.display import listed
from chisift.errors import DataError, UsageError, whole_number

_RANGE = re.compile(r"[(\[](.+), .+[)\]]").fullmatch
_YEAR, _SECOND = 365.2425 * DAY, 1e6


def ordered_labels(y: Any, is_part: bool, notation: Plain) -> Any:
    """Return labels whose classes are their places on a line.

    Text is left as it is in a part of the data, since only all of it shows how it is to be read.
    So are two names, by which a result says which way the label goes.
    """
    if isinstance(y, EncodedLabels):
        return y
    check_same_order(y, None, "labels")
    if (cells := _one_column(y, _from_pandas)) is None:
        raise one_label_needed()
    is_text = "string" in str(cells.type) and not getattr(cells.type, "ordered", False)
    if not len(cells) or (is_text and (is_part or len(cells.unique()) <= 2)):
        return y
    places = _places(cells, notation)
    keys = places.view(np.int64) if places.dtype.kind == "M" else places  # which sort faster
    classes, codes = np.unique(keys, return_inverse=True)
    return EncodedLabels(classes.view(places.dtype), codes.astype(np.uint32))


def binned_labels(
    y: object, sample_weight: object, n_bins: int, notation: Plain | None = None
) -> EncodedLabels:
    """Return labels that are measurements as quantile classes, named by their ranges, in order."""
    n_bins = whole_number("label_bins", n_bins, least=2)
    if (cells := _one_column(y)) is None or not len(cells):
        raise UsageError("{label_bins} needs one number or date for each row as its label.")
    try:
        column = read_measured_label(cells, notation or {})
    except DataError as error:
        template = (
            "{label_bins} cuts numbers or dates into classes, but the label column {problem}. "
            "Correct it, or leave {label_bins} out."
        )
        raise UsageError(template, problem=error.problem) from None
    if not np.isfinite(column.numbers).all():
        row = int(np.isfinite(column.numbers).argmin())
        raise DataError("Missing or infinite label in y", "Fill it in or drop it.", row)
    weights, values = encode_labels(None, len(cells), sample_weight).weights, column.values
    totals = np.bincount(column.codes, weights).astype(np.float64)
    unit = weights[weights > 0].mean() if weights is not None and (weights % 1).any() else 1.0
    is_top = quantile_tops(np.array([0, len(values)]), values.numbers, totals, n_bins, unit) > 0
    codes = column.codes
    if is_top.any():
        nexts = np.roll(values.numbers, -1)[is_top]
        tops = [*short_edges(values.numbers[is_top], nexts).tolist(), np.inf]
        names = bin_names(column.quantity, tops, np.zeros(len(tops), np.bool_))
        codes = (np.cumsum(is_top) - is_top)[codes].astype(np.uint32)
    else:
        names = values.spelt().to_pylist()
    return EncodedLabels(np.array(names, object), codes, None, weights)


def _one_column(y: Any, convert: Callable[[Any], Any] | None = None) -> pa.ChunkedArray | None:
    """Return the labels as cells, unless a row has none or several."""
    columns = [] if y is None or isinstance(y, str) else list(named_columns(y).values())
    if len(columns) != 1:
        return None
    cells = as_arrow(convert(columns[0]) if convert else columns[0])
    return None if pa.types.is_nested(cells.type) else cells


def as_positions(labels: EncodedLabels) -> EncodedLabels:
    """Return classes that are in order, as bins are, by their positions."""
    return replace(labels, classes=np.arange(len(labels.classes), dtype=np.float64))


def positions_of(
    cells: pa.ChunkedArray, known: pa.Array | None = None
) -> tuple[pa.ChunkedArray, pa.Array | None]:
    """Return the positions of ordered categories, and their levels, which follow those known."""
    chunks = []
    for chunk in cells.chunks:
        own = chunk.dictionary
        earlier = own if known is None else known.cast(own.type)
        known = pa.concat_arrays([earlier, own]).unique()
        if (np.diff((places := pc.index_in(own, known)).to_numpy()) < 0).any():
            raise UsageError(
                "The label is an ordered category, but one part of the data has the levels {one}, "
                "and another has {other}. Give every part the same levels, in the same order.",
                one=listed(map(repr, earlier.to_pylist())),
                other=listed(map(repr, own.to_pylist())),
            )
        chunks.append(places.take(chunk.indices))
    return pa.chunked_array(chunks, pa.int32()), known


def places_of(classes: Array, notation: Plain) -> Floats:
    """Return the place on a line of each class that was counted. That of a date is its year."""
    if (places := numbers_or_dates(classes, notation)).dtype.kind == "M":
        return 1970 + places.astype("M8[us]").astype(np.float64) / _YEAR
    return places


def numbers_or_dates(classes: Array, notation: Plain) -> Array:
    """Return what the classes that were counted stand for."""
    if classes.dtype.kind in "biufM":
        return classes if classes.dtype.kind == "M" else classes.astype(np.float64)
    try:
        return _places(as_arrow(classes.tolist()), notation)
    except DataError as error:  # whose row is only a place among the classes
        raise UsageError(
            "{combine:trend} needs a number or a date for each label, and one is {label!r}. "
            "Correct it, or drop its rows.",
            label=classes[error.row or 0],
        ) from None


def one_label_needed() -> UsageError:
    """Return the error for rows that have several labels."""
    return UsageError(
        "{combine:trend} needs one number, date or ordered category for each row as its label. "
        "For several labels a row, leave it out."
    )


def _from_pandas(column: Any) -> Any:
    """Return periods as the dates when they begin, and ordered categories as their positions.

    Arrow would hold periods and intervals as text.
    """
    dtype = getattr(column, "dtype", None)
    if is_a(dtype, "pandas", "CategoricalDtype") and column.dtype.ordered:
        codes = np.asarray(getattr(column, "cat", column).codes)
        return np.where(codes < 0, np.nan, codes)
    is_periods = is_a(dtype, "pandas", "PeriodDtype")
    return getattr(column, "dt", column).to_timestamp() if is_periods else column


def _places(cells: pa.ChunkedArray, notation: Plain) -> Array:
    """Return what labels measure, or the positions of those that only have an order."""
    if getattr(cells.type, "ordered", False):
        cells = positions_of(cells)[0]
    elif pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if any(test(cells.type) for test in (pa.types.is_integer, pa.types.is_floating)):
        places: Array = cells.cast(pa.float64(), safe=False).to_numpy()
    else:
        places = _read(cells, notation)
    if not (is_known := np.isfinite(places)).all():
        remedy = "Fill it in, or drop that row."
        raise DataError("Missing or infinite label in y", remedy, int(is_known.argmin()))
    return places


def _read(cells: pa.ChunkedArray, notation: Plain) -> Array:
    try:
        return _measured(cells, notation)
    except DataError as error:
        names = cells.drop_null().unique().sort()
        if (order := _order_of_ranges(names)) is not None or len(names) <= 2:  # two have one trend
            names = names if order is None else names.take(order)
            return np.asarray(pc.index_in(cells, names).to_numpy(), np.float64)
        are_names = (read_cells(names.cast(pa.string())).kinds == Kind.TEXT).all()
        problem = f"holds names such as {names[0].as_py()!r:.40}" if are_names else error.problem
        raise UsageError(
            "{combine:trend} needs labels that have an order, but the label column {problem}. "
            "{remedy}.",
            problem=problem,
            remedy="Number the classes in their order" if are_names else "Correct that cell",
        ) from None


def _measured(cells: pa.ChunkedArray, notation: Plain) -> Array:
    """Return numbers and dates as they are, and times in seconds; or raise `DataError`."""
    column = read_measured_label(cells, notation)
    if column.quantity in (Kind.DATE, Kind.INSTANT):
        return column.numbers.astype("M8[us]")
    return column.numbers / unit_of(column.quantity)


def unit_of(quantity: int) -> float:
    """Return one step on a line, which is a year of dates and a second of times."""
    return 1.0 if quantity == Kind.NUMBER else _YEAR if quantity < Kind.TIME else _SECOND


def _order_of_ranges(names: pa.Array) -> Array | None:
    """Return the order of names such as ``(2, 5]``, which ``label_bins`` and pandas give."""
    found = [_RANGE(str(name)) for name in names.to_pylist()]
    if not all(found):
        return None
    ends = pa.array([each[1].replace("-inf", "") for each in found if each], pa.string())
    lows = read_cells(ends)
    if not ((lows.kinds <= Kind.DURATION) | (lows.kinds == Kind.MISSING)).all():
        return None
    return np.argsort(np.where(lows.kinds == Kind.MISSING, -np.inf, lows.numbers))
