"""Cells as text, and tables joined end to end. What cells mean is left to `chisift.columns`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from chisift.inputs.frames import arrow_column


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
    encoded = column.unify_dictionaries().combine_chunks()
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
