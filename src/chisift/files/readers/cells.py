"""Turning columns of cells into text, numbers and dates.

A table may have tens of thousands of columns, so the cells of many are typed together. Nothing
here hands Arrow a Python value or asks it for NumPy's, because either imports pandas, which takes
longer than reading most files.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Flags, Floats

_WHOLE = r"^[-+]?(0|[1-9]\d*)$"
_NUMBER = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_MISSING = r"(?i)^(#?n/?a|nan|null|\?|)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_DATE = r"^\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?$"
_LOCAL_DATE = (
    r"^(\d\d?([-/.]\d\d?[-/.]|\.?[- ][A-Za-z]{3,9}[- ])|[A-Za-z]{3,9} \d\d?, )(19|20)\d\d( \d.*)?$"
    r"|^\d\d?/\d\d?/\d\d$"
)
_FORMATTED = (
    r"^[-+]?(\p{Sc} ?\d[\d.,]*|\d[\d.,]* ?[\p{Sc}%]"
    r"|\d{1,3}(([,'\pZ]\d{3})+([.,]\d+)?|(\.\d{3})+,\d+))$"
)
_DATE_TYPES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"))
_CELLS_AT_A_TIME = 1 << 18


def strings_of(values: Sequence[str]) -> pa.Array:
    """Do ``pa.array(values)`` for less than 2 GB of text."""
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), *buffers)


def lists_of(values: pa.Array, offsets: Array) -> pa.Array:
    """The runs of ``values`` that start at ``offsets``."""
    return pa.ListArray.from_arrays(to_arrow(offsets.astype(np.int32)), values)


def to_arrow(values: Array) -> pa.Array:
    """Do ``pa.array(values)`` for numbers or flags."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def flags_of(marks: pa.Array) -> Flags:
    """Arrow's flags as NumPy's, with false for null."""
    return np.from_dlpack(pc.and_kleene(marks, marks.is_valid()).cast(pa.uint8())).astype(bool)


def end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    """The cells of columns of one type, column after column."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0, columns[0].type)


def _cut(cells: pa.Array, n_columns: int) -> list[pa.Array]:
    n_rows = len(cells) // n_columns
    return [cells.slice(column * n_rows, n_rows) for column in range(n_columns)]


def only_where(keep: pa.Array, column: pa.Array) -> pa.Array:
    """Make the other cells null."""
    return pc.if_else(keep, column, pa.nulls(len(column), column.type))


def trimmed(column: pa.Array) -> pa.Array:
    """Strings without outer white space, and null where nothing is left."""
    column = pc.utf8_trim_whitespace(column)
    return only_where(pc.binary_length(column).cast(pa.bool_()), column)


def as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell out cells of any type; nested values become JSON."""
    if pa.types.is_nested(column.type):
        return pa.chunked_array([[spell(cell) for cell in column.to_pylist()]], pa.string())
    if pa.types.is_floating(column.type):
        column = only_where(pc.invert(pc.is_nan(column)), column)
    return column if pa.types.is_large_string(column.type) else column.cast(pa.string())


def spell(value: object) -> str | None:
    """A Python value as the text of a cell."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def as_floats(column: pa.ChunkedArray) -> Floats:
    """The cells as numbers, with NaN for any that is not one."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        cells = pa.table([as_strings(column).cast(pa.string())], ["cells"])
        column = typed_table(cells, dates=False)[0]
    if pa.types.is_string(column.type):
        column = only_where(pc.match_substring_regex(column, _NUMBER), column)
    floats = column.cast(pa.float64(), safe=False).combine_chunks()
    values = np.full(len(floats), np.nan)
    values[flags_of(floats.is_valid())] = np.from_dlpack(floats.drop_null())
    return values


def are_numbers(words: Sequence[str]) -> bool:
    """Whether nearly all of these are numbers."""
    return bool(_matches(strings_of(words), r"^[-+]?[.,]?\d[-+\d.,eE]*$").mean() >= 0.9)


def joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One text a row, with a line break between the columns' cells."""
    if len(columns) == 1:
        return as_strings(columns[0])
    strings = [as_strings(column).cast(pa.string()) for column in columns]
    newline = strings_of(["\n"])[0]
    return pc.binary_join_element_wise(*strings, newline, null_handling="replace")


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables end to end; a column whose types cannot be reconciled becomes text."""
    with suppress(pa.ArrowException):
        return pa.concat_tables(tables)
    columns = []
    for place in range(tables[0].num_columns):
        parts = [table.select([place]) for table in tables]
        try:
            columns.append(pa.concat_tables(parts, promote_options="permissive")[0])
        except pa.ArrowException:
            texts = [as_strings(part[0]).cast(pa.string()) for part in parts]
            columns.append(pa.chunked_array([chunk for text in texts for chunk in text.chunks]))
    return pa.table(columns, tables[0].column_names)


def loosely(words: pa.Array) -> pa.Array:
    """Words without what seldom tells two apart: case, spacing, accent form and a final stop."""
    plain = pc.utf8_lower(pc.utf8_normalize(words, "NFKD"))
    return pc.utf8_rtrim(pc.replace_substring_regex(plain, r"\s+", " "), ".,;")


@dataclass
class Doubts:
    """Cells that may not be read as they were meant, under the names of their columns."""

    #: Spellings of one number, such as 1.1 and 1.10; and of what may be one level.
    merged: dict[str, tuple[str, str]] = field(default_factory=dict)
    alike: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The first word among numbers, and how many there are if they fill the first rows, or else 0.
    strays: dict[str, tuple[str, int]] = field(default_factory=dict)
    #: A date or a number that is written for people, as 1/2/2024 and $1,200 are.
    formatted: dict[str, str] = field(default_factory=dict)
    #: A number such as 1.200, which may be a thousand and more if any other has a decimal comma.
    points: dict[str, str] = field(default_factory=dict)
    has_commas: bool = False


def typed_table(
    table: pa.Table,
    doubts: Doubts | None = None,
    *,
    keep: Collection[str] = (),
    numbers: bool = True,
    dates: bool = True,
) -> pa.Table:
    """Type the columns of strings, but for those in ``keep``, and add to ``doubts``.

    Whole numbers become int64, other numbers float64, and ISO 8601 dates or timestamps. Among
    them, ``NA`` and its like are missing, and a comma is a decimal mark unless it could always be
    separating thousands. Codes such as ``01`` stay strings, trimmed if ``numbers`` are sought.
    """
    names, columns, kept = table.column_names, table.columns, set(keep)
    places = [j for j, kind in enumerate(table.schema.types) if pa.types.is_string(kind)]
    step = max(1, _CELLS_AT_A_TIME // max(1, len(table)))
    for start in range(0, len(places) if len(table) else 0, step):
        group = places[start : start + step]
        cells = _Cells([columns[j] for j in group], [names[j] for j in group])
        free = np.array([names[j] not in kept for j in group])
        typed = dict(cells.as_numbers(free)) if numbers else {}
        is_number = np.isin(np.arange(len(group)), list(typed))
        typed |= cells.as_dates(free & ~is_number) if dates else {}
        is_text = ~np.isin(np.arange(len(group)), list(typed))
        if doubts is not None:
            doubts.has_commas |= cells.has_decimal_commas()
            if is_number.any():
                cells.doubt_numbers(doubts, is_number)
            if is_text.any():
                cells.doubt_text(doubts, is_text, free)
        if numbers and is_text.any():
            typed |= cells.filled(is_text, trimmed(cells.words))
        for place, column in typed.items():
            columns[group[place]] = column
    return pa.Table.from_arrays(columns, names)


def _matches(words: pa.Array, pattern: str, among: Flags | None = None) -> Flags:
    if among is None:
        return flags_of(pc.match_substring_regex(words, pattern))
    found = np.zeros(len(words), bool)
    if among.any():
        found[among] = _matches(words.filter(to_arrow(among)), pattern)
    return found


class _Cells:
    """Columns of strings as their distinct ``words``, and a row of codes for each column.

    A flag for each word is a `Flags` as long as ``words``; one for each column is called ``which``.
    """

    def __init__(self, columns: list[pa.ChunkedArray], names: list[str]) -> None:
        encoded = pc.utf8_trim_whitespace(end_to_end(columns)).dictionary_encode("encode")
        self.words, self._names = encoded.dictionary, names
        self._codes: Array = np.from_dlpack(encoded.indices).reshape(len(columns), -1)
        self._number = _matches(self.words, _NUMBER)
        self._missing = _matches(self.words, _MISSING, ~self._number) | flags_of(
            self.words.is_null()
        )

    def _any(self, words: Flags) -> Flags:
        if words.all() or not words.any():
            return np.full(len(self._codes), words[0])
        return np.asarray(words.take(self._codes).any(axis=1))

    def _only(self, words: Flags) -> Flags:
        """Which columns hold some of these words, and otherwise only missing values."""
        return self._any(words) & ~self._any(~(words | self._missing))

    def filled(self, which: Flags, values: pa.Array) -> Iterator[tuple[int, pa.Array]]:
        """Yield the place of each of those columns, and its cells given each word's value."""
        if places := np.flatnonzero(which).tolist():
            cells = values.take(to_arrow(self._codes[which]))
            yield from zip(places, _cut(cells, len(places)), strict=True)

    def _cast(self, words: pa.Array, valid: Flags, kind: pa.DataType) -> pa.Array:
        return only_where(to_arrow(valid), pc.ascii_ltrim(words, "+")).cast(kind)

    def as_numbers(self, free: Flags) -> Iterator[tuple[int, pa.Array]]:
        words, number = self.words, self._number
        whole = _matches(words, _WHOLE, number & ~flags_of(pc.match_substring(words, ".")))
        fits = whole.copy()
        if (long := _matches(words, r"\d{19}", whole)).any():
            listed = words.filter(to_arrow(long)).to_pylist()
            fits[long] = [len(word) < 21 and -(2**63) <= int(word) < 2**63 for word in listed]
        yield from self.filled(free & self._only(fits), self._cast(words, fits, pa.int64()))
        decimal = free & ~self._only(whole)
        commas = _matches(words, r"^[-+\d]*,[-+\deE]*$", ~number)
        if commas.any():
            thousands = _matches(words, _THOUSANDS, commas)
            decimal &= self._any(commas & ~thousands) | ~self._any(commas)
            words = pc.replace_substring(words, ",", ".")
            number = number | _matches(words, _NUMBER, commas)
        if (decimal := decimal & self._only(number)).any():
            yield from self.filled(decimal, self._cast(words, number, pa.float64()))

    def as_dates(self, free: Flags) -> Iterator[tuple[int, pa.Array]]:
        date = _matches(self.words, _DATE, ~self._number & free.any())
        if date.any():
            texts = only_where(to_arrow(date), pc.replace_substring(self.words, "/", "-"))
            for place, column in self.filled(free & self._only(date), texts):
                for kind in _DATE_TYPES:
                    with suppress(pa.ArrowInvalid):
                        yield place, column.cast(kind)
                        break

    def doubt_numbers(self, doubts: Doubts, which: Flags) -> None:
        words = self.words
        pointed = flags_of(pc.match_substring(words, "."))
        if _matches(words, r"[.,]\d+0$", flags_of(pc.ends_with(words, "0"))).any():
            fraction = _matches(words, r"^[^eE]*[.,]0*[1-9]\d*$")
            doubts.merged |= self._clashes(which, fraction, pc.ascii_rtrim(words, "0"))
        grouped = _matches(words, r"^[-+]?[1-9]\d{0,2}\.\d{3}$", pointed)
        doubts.points |= self._firsts(
            which & self._any(grouped) & ~self._any(pointed & ~grouped), grouped
        )

    def doubt_text(self, doubts: Doubts, which: Flags, free: Flags) -> None:
        words, codes, other = self.words, self._codes, ~(self._number | self._missing)
        doubts.alike |= self._clashes(which, other, loosely(words))
        dates, amounts = _matches(words, _LOCAL_DATE, other), _matches(words, _FORMATTED, other)
        digits = self._number | _matches(words, r"^[-+]?\d*[.,]?\d+$", other)
        formatted = self._only(dates) | self._any(amounts) & self._only(amounts | digits)
        doubts.formatted |= self._firsts(which & free & formatted, dates | amounts)
        stray = other & ~(digits | amounts)
        for place in np.flatnonzero(which & free & self._any(digits) & self._any(stray)):
            rows = np.flatnonzero(stray[codes[place]])
            if 7 * len(rows) <= 3 * digits[codes[place]].sum():
                on_top = len(rows) if rows[-1] < len(rows) else 0
                doubts.strays[self._names[place]] = self._first(place, stray), on_top

    def has_decimal_commas(self) -> bool:
        return bool(_matches(self.words, r"^[-+]?[\d.]+,(\d\d?|\d{4,})$", ~self._number).any())

    def _firsts(self, which: Flags, words: Flags) -> dict[str, str]:
        return {self._names[place]: self._first(place, words) for place in np.flatnonzero(which)}

    def _first(self, place: np.intp, words: Flags) -> str:
        return str(self.words[int(self._codes[place, words[self._codes[place]].argmax()])])

    def _clashes(self, which: Flags, among: Flags, keys: pa.Array) -> dict[str, tuple[str, str]]:
        """For each of those columns that has them, two of these words with the same key."""
        key: Array = np.from_dlpack(keys.dictionary_encode("encode").indices)
        shared = among & (np.bincount(key, among)[key] > 1)
        if not shared.any():
            return {}
        places, rows = np.nonzero(shared.take(self._codes) & which[:, None])
        places, codes = np.divmod(
            np.unique(places * len(key) + self._codes[places, rows]), len(key)
        )
        order = np.lexsort((key[codes], places))
        places, codes = places[order], codes[order]
        pairs = np.flatnonzero((np.diff(places) == 0) & (np.diff(key[codes]) == 0))
        pairs = pairs[np.unique(places[pairs], return_index=True)[1]]
        first, second = (self.words.take(to_arrow(codes[pairs + n])).to_pylist() for n in (0, 1))
        return {
            self._names[j]: (a, b) for j, a, b in zip(places[pairs], first, second, strict=True)
        }
