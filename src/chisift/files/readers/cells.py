"""Small operations on columns of cells as text."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Flags
from chisift.data.columns.cells import Kind, matches, read_cells
from chisift.data.frames import arrow_column, in_one_piece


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
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs and JSON
        column = arrow_column(column)
    if pa.types.is_duration(column.type):  # which Arrow would write as bare numbers
        spans = column.cast(pa.duration("us"), safe=False).cast(pa.int64()).to_pylist()
        return pa.chunked_array([[_days_and_time(each) for each in spans]], pa.string())
    if pa.types.is_floating(column.type):
        column = only_where(pc.invert(pc.is_nan(column)), column)
    return column if pa.types.is_large_string(column.type) else column.cast(pa.string())


def _days_and_time(microseconds: int | None) -> str | None:
    if microseconds is None:
        return None
    span = timedelta(microseconds=microseconds)
    return f"{span.days} days {span - timedelta(span.days)}"


def distinct_strings(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Spell out and trim each distinct cell once. An empty cell is a null in the dictionary."""
    is_extension = isinstance(column.type, pa.BaseExtensionType)
    if is_extension or pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        column = as_strings(column)
    elif pa.types.is_dictionary(column.type) and column.null_count:
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or pa.types.is_float16(column.type):  # Arrow hashes neither
        column = column.cast(pa.string())
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode("encode")
    encoded = in_one_piece(column.unify_dictionaries())
    words = as_strings(pa.chunked_array([encoded.dictionary])).cast(pa.string()).combine_chunks()
    return pa.DictionaryArray.from_arrays(encoded.indices, trimmed(words), safe=False)


def spell(value: object) -> str | None:
    """A Python value as the text of a cell."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One text a row, with a line break between the columns' cells."""
    if len(columns) == 1:
        return as_strings(columns[0])
    strings = [as_strings(column).cast(pa.string()) for column in columns]
    return pc.binary_join_element_wise(*strings, "\n", null_handling="replace")


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables end to end; a column whose types cannot be reconciled becomes text."""
    with suppress(pa.ArrowException):
        return pa.concat_tables(tables)
    columns, fields = [], []
    for place, field in enumerate(tables[0].schema):
        parts = [table.select([place]) for table in tables]
        try:
            column = pa.concat_tables(parts, promote_options="permissive")[0]
        except pa.ArrowException:
            texts = [as_strings(part[0]).cast(pa.string()) for part in parts]
            column = pa.chunked_array([chunk for text in texts for chunk in text.chunks])
        columns.append(column)
        fields.append(pa.field(field.name, column.type, metadata=field.metadata))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


# Ruling out most of a column's cells by their outer bytes, before a slow test of the rest.

#: The first and last bytes of white space in UTF-8, and of a byte-order mark.
_SPACE_STARTS = list(b" \t\n\v\f\r\xc2\xe2\xe3\xef")
_SPACE_ENDS = list(b" \t\n\v\f\r\xa0")


class Affixes:
    """A quick test of whether cells may be blank, or start or end with one of some words."""

    def __init__(self, starts: Iterable[str], ends: Iterable[str] = ()) -> None:
        self._starts = _pairs([word.encode() for word in starts], _SPACE_STARTS)
        backwards = [word.encode()[::-1] for word in ends]
        self._ends = _pairs(backwards, _SPACE_ENDS) if backwards else None

    def candidates(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """The cells that may: all that do, and a few more. A dictionary's come only once."""
        chunks = column.chunks
        if pa.types.is_dictionary(column.type) and chunks:
            chunks = [pa.concat_arrays([chunk.dictionary for chunk in chunks])]
        found = [chunk.filter(self._may_match(chunk)) for chunk in chunks if len(chunk)]
        return pa.chunked_array(found, pa.string())

    def _may_match(self, cells: pa.StringArray) -> Flags:
        _, offsets, content = cells.buffers()
        edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset).astype(np.intp)
        starts, ends = edges[:-1], edges[1:]
        found: Flags = starts == ends
        if edges[0] < edges[-1]:
            data = np.frombuffer(content, np.uint8)
            for table, outer, step in ((self._starts, starts, 1), (self._ends, ends - 1, -1)):
                if table is not None:
                    first = data.take(outer, mode="clip").astype(np.uint16)
                    found |= table.take(first << 8 | data.take(outer + step, mode="clip"))
        return found


def _pairs(words: list[bytes], spaces: list[int]) -> Flags:
    """A flag for each pair of bytes, set if a word or white space starts with it."""
    table = np.zeros((256, 256), bool)
    table[spaces] = True
    for word in filter(None, words):
        table[tuple(word[:2])] = True
    return table.ravel()


# The apostrophe that keeps a spreadsheet from running a cell of CSV, put on and taken off.
#
# A cell that already has apostrophes before such text gets one more, so reading undoes writing.

# The pattern means the same to Python and to Arrow, whose \s knows only ASCII.
_SPACE = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_FORMULA = f"'*(?:{_SPACE}*[-+=@＝＋－＠].|[\t\r])"
_NEEDS_GUARD, _HAS_GUARD = f"(?s)^{_FORMULA}", re.compile(f"(?s)^'{_FORMULA}")


def guarded(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that a spreadsheet would run. No number is one.

    >>> guarded(pa.array(["=1+1", "@user", "-$1,200", "+2.6%", "plain"])).to_pylist()
    ["'=1+1", "'@user", '-$1,200', '+2.6%', 'plain']
    """
    is_formula = matches(texts, _NEEDS_GUARD)
    if not len(at := np.flatnonzero(is_formula)):
        return texts
    cells = read_cells(texts.take(at))
    is_formula[at] = ~(cells.is_number | (cells.kinds == Kind.CODE))
    parts = pa.scalar("'", texts.type), texts, pa.scalar("", texts.type)
    return pc.if_else(is_formula, pc.binary_join_element_wise(*parts), texts)


def unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo `guarded`, in strings that may be dictionary-encoded."""
    is_encoded = pa.types.is_dictionary(column.type)
    texts = (
        pa.chunked_array([c.dictionary for c in column.chunks], pa.string())
        if is_encoded
        else column
    )
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return column
    plain = column.cast(pa.string())
    has_guard = pc.match_substring_regex(plain, _HAS_GUARD.pattern)
    plain = pc.if_else(has_guard, pc.utf8_slice_codeunits(plain, 1), plain)
    return plain.dictionary_encode() if is_encoded else plain


def unguarded_row(row: list[str]) -> list[str]:
    """Undo `guarded` in one row."""
    return [cell[1:] if cell[:1] == "'" and _HAS_GUARD.match(cell) else cell for cell in row]
