"""CSV and TSV, with the bytes that Python's `csv` module writes and no cell that is a formula.

Arrow's own writer quotes every string or none, so the lines are put together with its kernels.
"""

from collections.abc import Iterable
from functools import reduce
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array
from chisift.files.readers.cells import as_strings
from chisift.files.writers.outputs import FORMULA, SIGNED_NUMBER

_CELLS_AT_A_TIME = 1 << 20
#: With 64-bit offsets, no batch of lines is too long.
_TEXT = pa.large_string()
#: Whether a formula may begin with a byte: white space, a sign, or any character beyond ASCII.
_MAY_BEGIN_FORMULA = np.array([byte <= 32 or byte in b"-+=@" or byte > 127 for byte in range(256)])


def write_delimited(
    stream: BinaryIO, tables: Iterable[pa.Table], delimiter: str, header: bool
) -> int:
    """Write batches of rows, and return how many cells were given an apostrophe."""
    n_guarded = 0
    for number, table in enumerate(tables):
        if header and number == 0:
            names = [pa.chunked_array([[name]]) for name in table.column_names]
            n_guarded += _write_lines(stream, names, delimiter)
        step = max(1000, _CELLS_AT_A_TIME // table.num_columns)
        for start in range(0, len(table), step):
            n_guarded += _write_lines(stream, table.slice(start, step).columns, delimiter)
    return n_guarded


def _write_lines(stream: BinaryIO, columns: list[pa.ChunkedArray], delimiter: str) -> int:
    fields, n_guarded = zip(*(_fields(column, delimiter) for column in columns), strict=True)
    *others, last = fields
    if not others:  # a lone empty field would make a blank line, which readers skip
        last = pc.if_else(pc.equal(last.fill_null(""), ""), _text('""'), last)
    lines = _joined([*others, _joined([last, _text("\r\n")])], delimiter)
    stream.write(_content(lines)[0].data)
    return sum(n_guarded)


def _fields(column: pa.ChunkedArray, delimiter: str) -> tuple[pa.Array, int]:
    """Return cells as they stand in the file, and how many were given an apostrophe."""
    cells = as_strings(column).cast(_TEXT).combine_chunks()
    # Most columns need nothing done, which their bytes show far sooner than a pattern can.
    content, starts = _content(cells)
    text = content.tobytes()
    specials = [each for each in (delimiter, '"', "\r", "\n") if each.encode() in text]
    may_be_formula = (
        bool(text)
        and not pa.types.is_integer(column.type)
        and _MAY_BEGIN_FORMULA.take(content.take(starts, mode="clip")).any()
    )
    if not (specials or may_be_formula):
        return cells, 0
    encoded = cells.dictionary_encode()
    values, n_guarded = encoded.dictionary, 0
    if may_be_formula:
        is_formula = pc.and_not(
            pc.match_substring_regex(values, FORMULA.pattern),
            pc.match_substring_regex(values, f"^{SIGNED_NUMBER.pattern}$"),
        )
        if is_formula.true_count:
            n_guarded = is_formula.take(encoded.indices).true_count
            values = pc.if_else(is_formula, _joined([_text("'"), values]), values)
            specials.append(delimiter)  # it may be the apostrophe
    if specials:
        needs_quotes = reduce(pc.or_, (pc.match_substring(values, each) for each in specials))
        quoted = _joined([_text('"'), pc.replace_substring(values, '"', '""'), _text('"')])
        values = pc.if_else(needs_quotes, quoted, values)
    return (values.take(encoded.indices) if specials else cells), n_guarded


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
