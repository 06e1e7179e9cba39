"""Turning columns of cells into text and numbers.

Patterns stand in for comparisons with constants, because making an Arrow scalar from a Python
value imports pandas, which takes longer than reading most files.
"""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_WHOLE = r"^[-+]?(0|[1-9]\d*)$"
_NUMBER = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_MISSING = r"(?i)^(#?n/?a|nan|null|\?)$"


def strings_of(values: Sequence[str]) -> pa.Array:
    """Do ``pa.array(values)`` for less than 2 GB of text."""
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), *buffers)


def table_of(rows: Sequence[Sequence[str]], names: list[str]) -> pa.Table:
    """Turn rows of strings into a table."""
    columns = [strings_of(column) for column in zip(*rows, strict=True)]
    return pa.Table.from_arrays(columns, names)


def is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Mark the strings that hold more than white space."""
    return pc.and_kleene(pc.match_substring_regex(column, r"[^\s\pZ]"), column.is_valid())


def only_where(keep: pa.Array, column: pa.Array) -> pa.Array:
    """Make the other cells null."""
    return pc.if_else(keep, column, pa.nulls(len(column), column.type))


def trimmed(column: pa.Array) -> pa.Array:
    """Strings without outer white space, and null where nothing is left."""
    column = pc.utf8_trim_whitespace(column)
    return only_where(is_filled(column), column)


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


def typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers as int64, other numbers as float64, and anything else as trimmed strings.

    Codes such as ``01`` stay strings. Among numbers, ``NA`` and its like are missing values, and
    a comma is a decimal mark unless it could always be separating thousands.
    """
    strings = trimmed(column)
    numbers = only_where(pc.invert(pc.match_substring_regex(strings, _MISSING)), strings)
    if _all_match(numbers, _WHOLE):
        try:
            return pc.utf8_ltrim(numbers, "+").cast(pa.int64())
        except pa.ArrowInvalid:
            return strings
    if not _all_match(numbers, r"^[-+]?([1-9]\d{0,2},\d{3}|[^,]*)$"):
        numbers = pc.replace_substring(numbers, ",", ".")
    return numbers.cast(pa.float64()) if _all_match(numbers, _NUMBER) else strings


def typed_table(table: pa.Table) -> pa.Table:
    """Type each column of strings."""
    columns = [typed(each) if each.type == pa.string() else each for each in table.columns]
    return pa.table(columns, names=table.column_names)


def odd_one_out(column: pa.ChunkedArray) -> str | None:
    """The first cell that is not a number, in a column of strings that nearly all are."""
    if column.type != pa.string():
        return None
    numeric = pc.match_substring_regex(column, r"^[-+]?\d*\.?\d+$")
    if not 0.7 <= (pc.mean(numeric).as_py() or 0) < 1:
        return None
    return str(column.filter(pc.invert(numeric))[0])


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def as_floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """The cells as numbers, with NaN for any that is not one."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        column = typed(as_strings(column))
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = only_where(pc.match_substring_regex(column, _NUMBER), column)
    floats = column.cast(pa.float64(), safe=False).combine_chunks()
    values = floats.to_numpy(zero_copy_only=False) if floats.null_count else np.from_dlpack(floats)
    return np.array(values, np.float64)


def joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One text a row, with a line break between the columns' cells."""
    if len(columns) == 1:
        return as_strings(columns[0])
    strings = [as_strings(column).cast(pa.string()) for column in columns]
    newline = strings_of(["\n"])[0]
    return pc.binary_join_element_wise(*strings, newline, null_handling="replace")


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables end to end; a column whose types cannot be reconciled becomes text."""
    columns = {}
    for name in tables[0].column_names:
        parts = [table.select([name]) for table in tables]
        try:
            columns[name] = pa.concat_tables(parts, promote_options="permissive")[name]
        except pa.ArrowException:
            texts = [as_strings(part[name]).cast(pa.string()) for part in parts]
            columns[name] = pa.chunked_array([chunk for text in texts for chunk in text.chunks])
    return pa.table(columns)
