"""CSV and TSV, with the bytes that Python's `csv` module writes and by default no formula.

Arrow's own writer quotes every string or none, so the lines are put together with its kernels.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array
from chisift.files.readers.cells import as_strings, guarded
from chisift.kernels.runtime.resources import run, shares, thread_count

_CELLS_AT_A_TIME, _SAMPLE = 1 << 20, 2000
#: With 64-bit offsets, no batch of lines is too long.
_TEXT = pa.large_string()
#: Whether a formula may begin with a byte: white space, a sign, a guard, or any beyond ASCII.
_MAY_BEGIN_FORMULA = np.array([b <= 32 or b in b"-+=@'" or b > 127 for b in range(256)])


def write_delimited(
    stream: BinaryIO,
    tables: Iterable[pa.Table],
    delimiter: str,
    header: bool,
    n_threads: int | None = None,
    guards: bool = True,
) -> int:
    """Write batches of rows, and return how many cells were given an apostrophe."""
    n_guarded = 0
    for block in _blocks(tables, header):
        threads = thread_count(n_threads, len(block) * block.num_columns)
        parts = [block[rows] for rows in shares(len(block), threads)]
        for content, n in run(partial(_lines, delimiter=delimiter, guards=guards), parts, threads):
            stream.write(content.data)
            n_guarded += n
    return n_guarded


def _blocks(tables: Iterable[pa.Table], header: bool) -> Iterator[pa.Table]:
    """Yield the header as a row, and then the rows in blocks whose text takes little memory."""
    for number, table in enumerate(tables):
        if header and number == 0:
            yield pa.table([[name] for name in table.column_names], table.column_names)
        step = max(1000, _CELLS_AT_A_TIME // table.num_columns)
        yield from (table.slice(start, step) for start in range(0, len(table), step))


def _lines(table: pa.Table, delimiter: str, guards: bool) -> tuple[Array, int]:
    """Return the bytes of some rows, and how many cells were given an apostrophe."""
    columns = (_fields(column, delimiter, guards) for column in table.columns)
    fields, n_guarded = zip(*columns, strict=True)
    *others, last = fields
    if not others:  # a lone empty field would make a blank line, which readers skip
        last = pc.if_else(pc.equal(last.fill_null(""), ""), _text('""'), last)
    lines = _joined([*others, _joined([last, _text("\r\n")])], delimiter)
    return _content(lines)[0], sum(n_guarded)


def _fields(column: pa.ChunkedArray, delimiter: str, guards: bool) -> tuple[pa.Array, int]:
    """Return cells as they stand in the file, and how many were given an apostrophe."""
    cells = _spelt(column)
    # Most columns need nothing done, which their bytes show far sooner than a pattern can.
    content, starts = _content(cells)
    text = content.tobytes()
    specials = [each for each in (delimiter, '"', "\r", "\n") if each.encode() in text]
    may_be_formula = (
        guards
        and bool(text)
        and not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
        and _MAY_BEGIN_FORMULA.take(content.take(starts, mode="clip")).any()
    )
    if not (specials or may_be_formula):
        return cells, 0
    encoded = cells.dictionary_encode()
    values, n_guarded = encoded.dictionary, 0
    if may_be_formula:
        values = guarded(values)
        if n_guarded := pc.not_equal(values, encoded.dictionary).take(encoded.indices).true_count:
            specials.append(delimiter)  # it may be the apostrophe
    if specials:
        needs_quotes = reduce(pc.or_, (pc.match_substring(values, each) for each in specials))
        quoted = _joined([_text('"'), pc.replace_substring(values, '"', '""'), _text('"')])
        values = pc.if_else(needs_quotes, quoted, values)
    return (values.take(encoded.indices) if specials else cells), n_guarded


def _spelt(column: pa.ChunkedArray) -> pa.Array:
    """Return cells as text. Finding a float's digits is slow, so repeated ones are spelt once."""
    if pa.types.is_float64(column.type) and 2 * len(column[:_SAMPLE].unique()) < _SAMPLE:
        encoded = column.combine_chunks().view(pa.int64()).dictionary_encode()  # -0 is not 0
        distinct = as_strings(encoded.dictionary.view(column.type))
        return distinct.cast(_TEXT).take(encoded.indices)
    return as_strings(column).cast(_TEXT).combine_chunks()


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, _TEXT)


def _joined(parts: list[pa.Array | pa.Scalar], separator: str = "") -> pa.Array:
    """Join strings row by row, with nothing for a null."""
    return pc.binary_join_element_wise(*parts, _text(separator), null_handling="replace")


def _content(strings: pa.Array) -> tuple[Array, Array]:
    """Return the bytes of strings, end to end, and where each begins."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0]
