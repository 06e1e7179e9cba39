"""Ruling out most of a column's cells by their outer bytes, before a slow test of the rest."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from chisift.arrays import Flags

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
