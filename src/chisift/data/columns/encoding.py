"""From any container to each column's distinct values, and each row's code among them.

Columns of one type are taken together in strips, so that a wide table costs few calls.
"""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets, offsets_of, read_only
from chisift.data.columns.bins import cut_by_sorting
from chisift.data.columns.cells import MOST_EXACT, Kind
from chisift.data.columns.floats import code_exactly, code_floats, in_rows
from chisift.data.columns.options import Declarations, Declared
from chisift.data.columns.unranked import Unranked
from chisift.data.columns.values import MOST_ROUNDED, MOST_VALUES, Values
from chisift.data.frames import (
    UNCONVERTIBLE,
    arrow_column,
    column_names,
    columns_of,
    in_one_piece,
    is_a,
    is_missing,
)
from chisift.data.matrices import native_type
from chisift.kernels.codes import find_rounded, number_levels
from chisift.kernels.runtime.resources import steps

Key = TypeVar("Key")

#: The metadata by which an Arrow field carries what its file says. `TEXT_FIELD` marks strings that
#: are dictionary-encoded only for speed.
NUMERIC_FIELD, TEXT_FIELD = {b"chisift": b"numeric"}, {b"chisift": b"text"}

#: The values in a strip, unless one column has more.
_STRIP = 1 << 18
#: Columns that are taken together from a row-major array, where they share cache lines.
_NEIGHBOURS = 8
#: The first rows, which show whether a column may number the rows.
_HEAD = 24
#: The digits of a decimal that are still right after a few roundings in float64.
_SURE_DIGITS = 14
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}


def categorical_field(levels: Sequence[str]) -> dict[bytes, bytes]:
    """Return the metadata of a field whose file lists its levels."""
    return {b"chisift": b"categorical", b"levels": json.dumps(list(levels)).encode()}


class EncodedColumns(NamedTuple):
    """Some columns: row i of the j-th holds ``values[starts[j] + codes[j, i]]``."""

    features: Array
    values: Values
    starts: Offsets
    codes: Codes
    dropped_bits: Bytes
    #: The inner edges of the columns that are cut already. Their values are the bins' greatest.
    edges: Mapping[int, list[float]] = {}
    #: For each column, what `count_steps` gives.
    n_steps: Array | int = 0
    #: The rows' own numbers, if any column's were rounded as they were read.
    unrounded: Floats | None = None

    def refined(self, is_too_coarse: Callable[[int, slice], Flags]) -> "EncodedColumns":
        """Give the rows of some rounded values their own numbers; return itself if none changes.

        ``is_too_coarse`` is handed a rounded column's place here and its run of ``values``.
        """
        if self.unrounded is None:
            return self
        runs = list(itertools.starmap(slice, itertools.pairwise(self.starts.tolist())))
        parts, codes = [self.values[run] for run in runs], self.codes
        for j in np.flatnonzero(self.dropped_bits).tolist():
            own = parts[j]
            if not (is_sought := is_too_coarse(j, runs[j]) & own.is_quantity).any():
                continue
            numbers = read_only(np.ascontiguousarray(self.unrounded[j]))
            rows = np.empty(len(numbers), np.int64)
            if not (n := find_rounded(numbers, codes[j], own.numbers, is_sought, rows)):
                continue
            further = np.empty((1, n), np.uint32)
            found, _ = code_exactly(numbers[None, rows[:n]], further)
            codes = codes.copy() if codes is self.codes else codes
            codes[j, rows[:n]] = len(own) + further[0]
            features = np.full(len(found), self.features[j])
            parts[j] = Values.stack([own, Values.of_numbers(features, own.kinds.min(), found)])
        if codes is self.codes:
            return self
        starts = offsets_of(np.array(list(map(len, parts))))
        return self._replace(values=Values.stack(parts), starts=starts, codes=codes)


def count_steps(numbers: Array) -> Array:
    """Return how many of each row of ``numbers`` are one more than the last, as row numbers are.

    Those that do not begin so are given 0, which spares reading them.
    """
    n_steps = np.zeros(len(numbers), np.int64)
    with np.errstate(invalid="ignore", over="ignore"):
        at = _begin_to_count(numbers[:, :_HEAD].astype(np.float64))
        n_steps[at] = [np.count_nonzero(np.diff(numbers[j].astype(np.float64)) == 1) for j in at]
    return n_steps


def _begin_to_count(heads: Floats) -> Array:
    return np.flatnonzero(np.count_nonzero(np.diff(heads) == 1, axis=1) > 0.55 * heads.shape[1])


class Strip(Protocol):
    """Encodes some columns when it is called, so that threads can share the work."""

    def __call__(self, n_bins: int | None = None) -> EncodedColumns:
        """Given ``n_bins``, measurements may be cut into their quantile bins at once."""


@dataclass(frozen=True)
class NumberMatrix:
    """Some columns that lie in one NumPy array; ``mask`` marks the missing values."""

    features: Array
    values: Array
    mask: Flags | None = None

    @property
    def kind(self) -> Kind:
        return Kind.BOOLEAN if self.values.dtype == bool else Kind.NUMBER

    def strips(self, columns: Array, may_round: Flags) -> Iterator[Strip]:
        """Yield the strips of some of the columns."""
        is_by_row = abs(self.values.strides[1]) < abs(self.values.strides[0])
        width = max(_STRIP // len(self.values), _NEIGHBOURS if is_by_row else 1)
        for some in steps(len(columns), width):
            yield partial(self._encode, columns[some], may_round)

    def _encode(
        self, columns: Array, may_round: Flags, n_bins: int | None = None
    ) -> EncodedColumns:
        is_run = columns[-1] - columns[0] == len(columns) - 1
        at = slice(columns[0], columns[-1] + 1) if is_run else columns
        values, features = self.values[:, at], self.features[columns]
        if _has_long_integers(values):
            holes = [None] * len(columns) if self.mask is None else self.mask[:, at].T
            native = values.astype(native_type(values.dtype), copy=False).T
            cells = [pa.array(each, mask=mask) for each, mask in zip(native, holes, strict=True)]
            return _encode_arrow(features, pa.chunked_array(cells), may_round)
        numbers = values.T
        if self.mask is not None:
            numbers = np.where(self.mask[:, at].T, np.nan, in_rows(numbers))
        elif numbers.dtype != np.float64 or len(values) <= MOST_VALUES or not numbers.flags.aligned:
            numbers = in_rows(numbers)
        return _encode_numbers(features, self.kind, numbers, may_round, n_bins)


def take_apart(
    X: Any, mask: Flags | None, stated: Declarations, rounds: Flags | None = None
) -> tuple[list[NumberMatrix], list[Strip], Declarations]:
    """Split a table or a dense array, and add what its types declare to what the user stated.

    ``rounds`` says which columns may lose digits, if not those that `may_round` allows.
    """
    n_rows, n_columns = X.shape
    matrices, is_left = list[NumberMatrix](), np.ones(n_columns, np.bool_)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        matrices = [NumberMatrix(np.arange(n_columns), X, mask)]
    elif is_a(X, "pandas", "DataFrame"):
        for dtype, places in _grouped(X.dtypes).items():
            if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
                same = X if len(places) == n_columns else X.iloc[:, places]
                matrices.append(NumberMatrix(np.array(places), same.to_numpy()))
    for matrix in matrices:
        is_left[matrix.features] = False
    if not len(features := np.flatnonzero(is_left)):
        return matrices, [], stated

    columns = arrow_columns(X.iloc[:, features] if matrices else X)
    fields = X.schema if isinstance(X, pa.Table | pa.RecordBatch) else None
    declared = _declared(stated, features, columns, fields)
    strips, rounds = list[Strip](), may_round(declared) if rounds is None else rounds
    for stored, places in _grouped(column.type for column in columns).items():
        if pa.types.is_nested(stored):
            strips.append(partial(_encode_nested, features[places], n_rows))
            continue
        for some in steps(len(places), max(_STRIP // n_rows, 1)):
            chunks = [chunk for j in places[some] for chunk in columns[j].chunks]
            cells = pa.chunked_array(chunks, stored)
            strips.append(partial(_encode_arrow, features[places[some]], cells, rounds))
    return matrices, strips, declared


def may_round(declared: Declarations) -> Flags:
    """Return which columns may lose digits. Declared levels and the user's own edges need all."""
    allowed: Flags = declared.types <= np.uint8(Declared.NUMERIC)
    allowed[list(declared.edges)] = False
    return allowed


def arrow_columns(X: Any) -> list[pa.ChunkedArray]:
    """Return the columns of a table or an array."""
    if isinstance(X, pa.Table):
        plain = (pa.int64(), pa.float64(), pa.string())
        return [column if column.type in plain else as_arrow(column) for column in X.columns]
    columns = columns_of(X) if hasattr(X, "columns") else [X[:, j] for j in range(X.shape[1])]
    return list(map(as_arrow, columns))


def arrow_table(X: Any) -> pa.Table:
    """Return a frame as an Arrow table."""
    if isinstance(X, pa.Table):
        return X
    return pa.table(arrow_columns(X), list(map(str, column_names(X))))


def as_arrow(column: Any) -> pa.ChunkedArray:
    """Return any column in Arrow. Cells of mixed types become their text."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = column.astype(native_type(column.dtype), copy=False)
    try:
        return arrow_column(column)
    except UNCONVERTIBLE:
        return arrow_column([None if is_missing(cell) else _text_of(cell) for cell in column])


def _text_of(cell: object) -> str:
    """A lone surrogate becomes ?, as it does in free text."""
    return text if (text := str(cell)).isascii() else text.encode(errors="replace").decode()


def _grouped(types: Iterable[Key]) -> dict[Key, list[int]]:
    places = defaultdict(list)
    for j, stored in enumerate(types):
        places[stored].append(j)
    return places


def _declared(
    stated: Declarations, features: Array, columns: list[pa.ChunkedArray], fields: pa.Schema | None
) -> Declarations:
    types, categories = stated.types.copy(), dict[int, list[str]]()
    is_stated = types.astype(np.bool_).tolist()
    for place, (j, column) in enumerate(zip(features.tolist(), columns, strict=True)):
        said = {} if fields is None else fields.field(place).metadata or {}
        if is_stated[j] or said == TEXT_FIELD:
            continue
        if said == NUMERIC_FIELD:
            types[j] = Declared.NUMERIC
        elif said.get(b"chisift") == b"categorical":
            types[j], categories[j] = Declared.CATEGORICAL, json.loads(said[b"levels"])
        elif pa.types.is_dictionary(column.type):
            types[j] = Declared.ORDERED if column.type.ordered else Declared.CATEGORICAL
            if column.type.ordered:
                levels = pa.chunked_array([column.unify_dictionaries().chunk(0).dictionary])
                found = _encode_arrow(np.zeros(1, np.int64), levels, np.zeros(1, np.bool_))
                categories[j] = found.values[found.codes[0]].spelt().to_pylist()
    return Declarations(types, categories, stated.edges)


def _has_long_integers(values: Array) -> bool:
    """Return whether floats would join some of these numbers, which are then kept as text."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return False
    return max(-int(values.min()), int(values.max())) >= MOST_EXACT


def _encode_arrow(
    features: Array, cells: pa.ChunkedArray, may_round: Flags, n_bins: int | None = None
) -> EncodedColumns:
    """Encode columns of one type that stand end to end."""
    stored, types = cells.type, pa.types
    if types.is_dictionary(stored):
        if stored.value_type in (pa.string(), pa.large_string()) and not cells.null_count:
            return _encode_texts(features, in_one_piece(cells.unify_dictionaries()))
        cells = cells.cast(stored := stored.value_type)
    is_one_of_integers = types.is_integer(stored) and len(features) == 1 and not cells.null_count
    if is_one_of_integers and (
        found := _encode_narrow_range(features, in_one_piece(cells).to_numpy())
    ):
        return found
    kind, scale = Kind.NUMBER, 1.0
    if types.is_temporal(stored) and not types.is_interval(stored):
        kind = Kind.TIME if types.is_time(stored) else Kind.DURATION
        if types.is_date(stored):
            cells = cells.cast(stored := pa.timestamp("ms"))
        if types.is_timestamp(stored):
            kind = Kind.INSTANT if stored.tz else Kind.DATE
        scale = _MICROSECONDS[stored.unit]
        cells = cells.cast(pa.int32() if stored.bit_width == 32 else pa.int64())
    elif types.is_boolean(stored):
        kind = Kind.BOOLEAN
    elif not (types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored)):
        return _encode_texts(features, _as_text(cells).dictionary_encode("encode").combine_chunks())
    numbers = _nearest_floats(cells)
    is_exact = kind != Kind.NUMBER or types.is_floating(stored) or stored.bit_width < 64
    if not is_exact and max(-np.fmin.reduce(numbers), np.fmax.reduce(numbers)) >= MOST_EXACT:
        return _encode_arrow(features, cells.cast(pa.large_string()), may_round)
    numbers = numbers if scale == 1 else np.round(numbers * scale)
    return _encode_numbers(features, kind, numbers.reshape(len(features), -1), may_round, n_bins)


def _nearest_floats(cells: pa.ChunkedArray) -> Floats:
    """Return numbers as floats. Arrow's cast alone makes 0.5700000000000001 of a decimal 0.57."""
    numbers = np.asarray(in_one_piece(cells.cast(pa.float64(), safe=False)).to_numpy(False))
    if not pa.types.is_decimal(cells.type):
        return numbers
    # Rounding is exact while floats hold the digits with room to spare, and is quicker than text.
    scale = cells.type.scale
    if 0 <= scale <= _SURE_DIGITS and not (np.abs(numbers) >= 10 ** (_SURE_DIGITS - scale)).any():
        return np.round(numbers, scale)
    return _nearest_floats(cells.cast(pa.large_string()))


def _encode_nested(features: Array, n_rows: int, n_bins: int | None = None) -> EncodedColumns:
    """Give each column of lists or records one value, which says why it is not ranked."""
    n = len(features)
    values = Values.of_numbers(features, Kind.WITHHELD, np.full(n, Unranked.NESTED, np.float64))
    codes = np.zeros((n, n_rows), np.uint32)
    return EncodedColumns(features, values, np.arange(n + 1), codes, np.zeros(n, np.uint8))


def _encode_narrow_range(features: Array, numbers: Array) -> EncodedColumns | None:
    """Code a column of whole numbers by their distance from the least, if that needs few codes."""
    low, high = int(numbers.min()), int(numbers.max())
    if high - low >= min(MOST_ROUNDED, len(numbers)) or max(-low, high) >= MOST_EXACT:
        return None
    # Both wrap around alike.
    codes = np.subtract(numbers[None], np.uint32(low % 2**32), dtype=np.uint32, casting="unsafe")
    span = np.arange(low, high + 1, dtype=np.float64)
    values = Values.of_numbers(np.repeat(features, len(span)), Kind.NUMBER, span)
    starts, n_steps = np.array([0, len(span)]), count_steps(numbers[None])
    return EncodedColumns(features, values, starts, codes, np.zeros(1, np.uint8), n_steps=n_steps)


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type == pa.string():
        return cells
    try:
        return cells.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())


def _encode_texts(features: Array, cells: pa.DictionaryArray) -> EncodedColumns:
    ids = cells.indices.cast(pa.int32()).to_numpy().reshape(len(features), -1)
    if len(features) == 1:
        codes, found = ids.view(np.uint32), np.arange(len(cells.dictionary))
        starts = np.array([0, len(found)])
    else:
        codes, found = np.empty(ids.shape, np.uint32), np.empty(ids.size, np.uint32)
        starts = np.empty(len(features) + 1, np.int64)
        number_levels(read_only(ids), np.full(len(cells.dictionary), -1), codes, starts, found)
    owners = np.repeat(features, np.diff(starts))
    values = Values.of_texts(owners, cells.dictionary, found[: starts[-1]])
    n_steps = np.zeros(len(features), np.int64)
    if len(at := np.flatnonzero(np.diff(starts) > 0.75 * ids.shape[1])):
        at = at[_begin_to_count(_whole_numbers(cells.dictionary, ids[at, :_HEAD]))]
        n_steps[at] = count_steps(_whole_numbers(cells.dictionary, ids[at]))
    dropped_bits = np.zeros(len(features), np.uint8)
    return EncodedColumns(features, values, starts, codes, dropped_bits, n_steps=n_steps)


def _whole_numbers(texts: pa.Array, places: Array) -> Floats:
    """Return ``texts[places]`` as numbers, with NaN for any that is not plainly a whole one."""
    cells = pc.ascii_trim_whitespace(texts.take(places.ravel()))
    digits = pc.if_else(pc.match_substring_regex(cells, r"^\d{1,15}(\.0)?$"), cells, None)
    return np.reshape(digits.cast(pa.float64()).to_numpy(zero_copy_only=False), places.shape)


def _encode_numbers(
    features: Array, kind: Kind, numbers: Floats, may_round: Flags, n_bins: int | None
) -> EncodedColumns:
    """Encode a row of numbers for each column. A tall one is rounded as it is read."""
    n_rows, codes = numbers.shape[1], np.empty(numbers.shape, np.uint32)
    dropped_bits = np.zeros(len(features), np.uint8)
    may_cut = kind == Kind.NUMBER and n_rows <= MOST_VALUES and may_round[features].all()
    if n_bins and may_cut and (cut := cut_by_sorting(numbers, n_bins, codes, dropped_bits)):
        edges = dict(zip(features.tolist(), cut.edges, strict=True))
        return EncodedColumns(features, *cut.values(features), codes, dropped_bits, edges)
    found, starts = code_floats(numbers, may_round[features], codes, dropped_bits)
    values = Values.of_numbers(np.repeat(features, np.diff(starts)), kind, found)
    n_steps, unrounded = count_steps(numbers), numbers if dropped_bits.any() else None
    return EncodedColumns(features, values, starts, codes, dropped_bits, {}, n_steps, unrounded)
