"""Tall blocks of plain CSV, which become dictionaries three times as fast as Arrow makes them.

A block is plain if its rows are even, and no cell holds a delimiter, a line end or a quote mark.
The text is cut as if that were so, and the distinct cells then show whether it was.
"""

import codecs
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from chisift.arrays import Bytes, Codes, read_only
from chisift.data.strings import Spans, Strings, Vocabulary
from chisift.kernels.codes import number_levels
from chisift.kernels.delimited import cut_cells
from chisift.kernels.runtime.instructions import STRIDE
from chisift.kernels.runtime.resources import run, shares

#: The cells whose bounds stay in the cache together, and the most bytes that they are sought in.
_CELLS, _WINDOW = 30_000, 1 << 20
#: The bytes for each column that repay a thread's dictionaries.
_TALL = 1 << 16


def are_tall(rows: Bytes, width: int) -> bool:
    """Return whether a block is worth `plain_columns`. In one column, an empty line is no row."""
    return 1 < width <= _CELLS // 100 and len(rows) >= max(_WINDOW, _TALL * width)


def plain_columns(
    rows: Bytes, width: int, delimiter: str, quote: str
) -> list[pa.ChunkedArray] | None:
    """Return the dictionary-encoded columns of a block, unless it is not plain."""
    threads = min(pa.cpu_count(), max(len(rows) // (_TALL * width), 1))
    cuts = {_next_line(rows, part.start) for part in shares(len(rows), threads)[1:]}
    parts = [rows[start:stop] for start, stop in pairwise(sorted({0, *cuts, len(rows)}))]
    found = run(partial(_encoded, width, delimiter, quote), parts, threads)
    if not all(found):
        return None
    return list(map(pa.chunked_array, zip(*found, strict=True)))


def _next_line(rows: Bytes, at: int) -> int:
    found = rows[at : at + _WINDOW].tobytes().find(b"\n")
    return len(rows) if found < 0 else at + found + 1


def _encoded(width: int, delimiter: str, quote: str, rows: Bytes) -> list[pa.DictionaryArray]:
    """Return the columns of some rows, or none."""
    if rows.max() >= 0xF8:  # which is no UTF-8, and which a vocabulary may take for its filling
        return []
    cells, steps = Vocabulary(), list[Codes]()
    bounds = np.empty((width, _CELLS // width, 2), np.int64)
    while len(rows):
        text, length = rows, _WINDOW
        if len(rows) < _WINDOW + STRIDE:
            text = np.concatenate([rows, np.full(1 + STRIDE, ord("\n"), np.uint8)])
            length = len(rows) + int(rows[-1] != ord("\n"))
        marks = ord(delimiter), ord(quote) if quote else -1
        n_rows, n_bytes = cut_cells(read_only(text), length, *marks, bounds)
        if not n_rows:
            return []
        spans = Spans(text, bounds[:, :n_rows].reshape(-1, 2))
        steps.append(cells.number(spans).reshape(width, n_rows))
        rows = rows[n_bytes:]
    if (words := _plain_words(cells.strings(), quote)) is None:
        return []
    ids, starts = np.concatenate(steps, axis=1).view(np.int32), np.empty(width + 1, np.int64)
    codes, used = np.empty(ids.shape, np.uint32), np.empty(ids.size, np.uint32)
    number_levels(read_only(ids), np.full(len(words), -1), codes, starts, used)
    return [
        pa.DictionaryArray.from_arrays(own.view(np.int32), words.take(used[start:stop]), safe=False)
        for own, (start, stop) in zip(codes, pairwise(starts), strict=True)
    ]


def _plain_words(cells: Strings, quote: str) -> pa.Array | None:
    """Return the distinct cells, unless one is not UTF-8 or holds what Arrow would act on."""
    content = cells.content.tobytes()
    if any(sign and sign in content for sign in (quote.encode(), b"\r", codecs.BOM_UTF8)):
        return None
    buffers = [None, pa.py_buffer(cells.offsets), pa.py_buffer(content)]
    try:
        return pa.Array.from_buffers(pa.large_binary(), len(cells), buffers).cast(pa.string())
    except pa.ArrowInvalid:
        return None
