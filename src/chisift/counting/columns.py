"""The columns of any container, in strips of one type, so that a wide table costs few calls."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Bytes, Flags, Floats
from chisift.counting.scales import measurements, scale_of
from chisift.counting.table import Scale
from chisift.errors import DataError, Message, Option, UsageError
from chisift.inputs.frames import (
    MEASURED,
    UNCONVERTIBLE,
    arrow_column,
    columns_of,
    is_a,
    is_missing,
)
from chisift.inputs.matrices import native_type
from chisift.runtime.resources import steps

#: The values in a strip, unless one column has more.
_STRIP = 1 << 18
#: Columns that are taken together from a row-major array, where they share cache lines.
_NEIGHBOURS = 8


@dataclass(frozen=True)
class Block:
    """Some features' numbers as a matrix; ``mask`` marks those that are missing."""

    features: Array
    values: Array
    mask: Flags | None = None

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f" or self.mask is not None

    def strips(self, columns: Array) -> Iterator["Strip"]:
        """Yield some of the columns."""
        is_by_row = abs(self.values.strides[1]) < abs(self.values.strides[0])
        for some in steps(
            len(columns), max(_STRIP // len(self.values), 1, _NEIGHBOURS * is_by_row)
        ):
            yield Strip(self.features[columns[some]], (self, columns[some]))

    def rows_of(self, columns: Array) -> Array:
        """Return some columns as the contiguous rows of an array, which may be a view."""
        is_run = columns[-1] - columns[0] == len(columns) - 1
        at = slice(columns[0], columns[-1] + 1) if is_run else columns
        values = self.values[:, at]
        stored = np.float64 if self.is_float else native_type(values.dtype)
        if values.flags.f_contiguous and self.mask is None:
            return np.require(values.T, stored, ["A"])
        out = np.empty(values.shape[::-1], stored)
        for rows in steps(len(values), max(_STRIP // 8 // len(columns), 64)):
            out[:, rows] = values[rows].T
        if self.mask is not None:
            out[self.mask[:, at].T] = np.nan
        return out


@dataclass(frozen=True)
class Strip:
    """Some features of one type: columns of a `Block`, or Arrow columns."""

    features: Array
    source: tuple[Block, Array] | list[pa.ChunkedArray]

    @property
    def is_float(self) -> bool:
        if isinstance(self.source, tuple):
            return self.source[0].is_float
        return scale_of(self.source[0].type) is Scale.FLOAT

    def end_to_end(self) -> pa.ChunkedArray:
        """Return one column after another."""
        if isinstance(self.source, tuple):
            return arrow_column(self.source[0].rows_of(self.source[1]).ravel())
        chunks = [chunk for column in self.source for chunk in column.chunks]
        joined = pa.chunked_array(chunks, stored := self.source[0].type)
        return joined.cast(stored.value_type) if pa.types.is_dictionary(stored) else joined

    def floats(self) -> Floats:
        """Return a row for each column, with NaN for what is missing."""
        if isinstance(self.source, tuple):
            return self.source[0].rows_of(self.source[1]).astype(np.float64, copy=False)
        joined = self.end_to_end()
        joined = joined.combine_chunks() if joined.num_chunks > 1 else joined.chunk(0)
        numbers = joined.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.reshape(numbers, (len(self.features), -1))


def positions(option: str, columns: object, names: Sequence[str] | None, n_features: int) -> Array:
    """Return the numbers of the columns that ``numeric`` or ``nominal`` gives."""
    if columns is None:
        return np.empty(0, np.int64)
    listed = (
        columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    )
    places, found = defaultdict(list), []
    for j, name in enumerate(names or ()):
        places[name].append(j)
    for column in listed:
        if isinstance(column, str) and column in places:
            found += places[column]
        elif isinstance(column, Integral) and not isinstance(column, bool):
            if not -n_features <= int(column) < n_features:
                template = "{it} has the column {j}, but the columns are numbered from 0 to {last}."
                raise UsageError(template, it=Option(option), j=column, last=n_features - 1)
            found.append(int(column) % n_features)
        elif isinstance(column, str) and names:
            near = difflib.get_close_matches(column, names, 1)
            raise UsageError(
                "{it} names {column!r}, which is not a feature. {hint}",
                it=Option(option),
                column=str(column),
                hint=f"Did you mean {near[0]!r}?" if near else f"They begin: {list(names[:10])}.",
            )
        else:
            raise UsageError(
                "{it} has {column!r:.60}. Give columns by {how}.",
                it=Option(option),
                column=column,
                how="name or number" if names else "number, as these have no names",
            )
    return np.array(found, np.int64)


def stated_scales(
    numeric: object, nominal: object, names: Sequence[str] | None, n_features: int
) -> Bytes:
    """Return what the user said of each column; `Scale.EMPTY` where nothing."""
    stated = np.zeros(n_features, np.uint8)
    stated[positions("numeric", numeric, names, n_features)] = Scale.NUMERIC
    codes = positions("nominal", nominal, names, n_features)
    if len(both := codes[stated[codes] != Scale.EMPTY].tolist()):
        template = "Column {name!r} is in both {numeric} and {nominal}. Take it out of one."
        raise UsageError(template, name=names[both[0]] if names else both[0])
    stated[codes] = Scale.NOMINAL
    return stated


def number_scale(dtype: np.dtype[np.generic]) -> Scale:
    """Return the scale of NumPy's numbers."""
    return {"b": Scale.LEVELS, "f": Scale.FLOAT}.get(dtype.kind, Scale.WHOLE)


def pieces(X: Any, mask: Flags | None, is_numeric: Flags) -> tuple[list[Block | Strip], Bytes]:
    """Take a table or a dense array apart; also return the scale of each column's type."""
    n_rows, n_features = X.shape
    scales, found = np.empty(n_features, np.uint8), list[Block | Strip]()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        scales[:] = number_scale(X.dtype) if mask is None else Scale.FLOAT
        return [Block(np.arange(n_features), X, mask)], scales
    left = np.ones(n_features, np.bool_)
    if is_a(X, "pandas", "DataFrame"):
        for dtype, places in _grouped(X.dtypes).items():
            if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
                same = X if len(places) == n_features else X.iloc[:, places]
                found.append(Block(np.array(places), same.to_numpy()))
                scales[places], left[places] = number_scale(dtype), False
        X = X.iloc[:, left] if found else X
    features = np.flatnonzero(left)
    columns = _arrow_columns(X)
    for j in np.flatnonzero(is_numeric[features]).tolist():
        columns[j] = _as_measurements(columns[j], int(features[j]))
    for stored, places in _grouped(column.type for column in columns).items():
        if pa.types.is_nested(stored):
            problem = "holds lists or records, which are not levels"
            raise DataError(problem, "Drop it.", None, int(features[places[0]]))
        scales[features[places]] = scale_of(stored)
        for some in steps(len(places), max(_STRIP // n_rows, 1)):
            found.append(Strip(features[places[some]], [columns[j] for j in places[some]]))
    if isinstance(X, pa.Table | pa.RecordBatch) and Scale.WHOLE in scales:
        declared = np.array([field.metadata == MEASURED for field in X.schema])
        scales[declared & (scales == Scale.WHOLE)] = Scale.NUMERIC
    return found, scales


def _grouped(types: Iterable[object]) -> dict[Any, list[int]]:
    places = defaultdict(list)
    for j, stored in enumerate(types):
        places[stored].append(j)
    return places


def _arrow_columns(X: Any) -> list[pa.ChunkedArray]:
    if isinstance(X, pa.Table):
        plain = (pa.int64(), pa.float64(), pa.string())
        return [column if column.type in plain else _to_arrow(column) for column in X.columns]
    if hasattr(X, "columns"):
        return list(map(_to_arrow, columns_of(X)))
    return [_to_arrow(X[:, j]) for j in range(X.shape[1])]


def _to_arrow(column: Any) -> pa.ChunkedArray:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = column.astype(native_type(column.dtype), copy=False)
    try:
        column = arrow_column(column)
    except UNCONVERTIBLE:
        return arrow_column([None if is_missing(v) else str(v) for v in column])
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column


def _as_measurements(column: pa.ChunkedArray, j: int) -> pa.ChunkedArray:
    try:
        return measurements(column)
    except ValueError as odd:
        remedy = Message(
            "It is named in {numeric}, or was cut into bins before. Correct the value, or "
            "give the column a type of numbers or dates."
        )
        raise DataError(f"holds {odd}, which is no number or date", remedy, None, j) from None
