"""The apostrophe that keeps a spreadsheet from running a cell of CSV, put on and taken off.

A cell that already has apostrophes before such text gets one more, so reading undoes writing.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.columns.cells import Kind, matches, read_cells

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
