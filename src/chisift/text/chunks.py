"""Cutting documents into chunks, and chunks into words."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from chisift.arrays import Bytes, Flags, Offsets, offsets_of, read_only
from chisift.data.strings import Spans, Strings, Vocabulary, new_scratch
from chisift.kernels.text import BLOCK, LETTERS, STRIDE, SYMBOLS, cut_chunks, number_chunks
from chisift.kernels.vocabulary import Table
from chisift.text.encoded import EncodedTexts
from chisift.text.words import Spelling

#: Some strings, and the offsets that share them out among the rows that they came from.
Split: TypeAlias = tuple[Offsets, Spans]

_OTHER_SPACE = re.compile(r"[^\S\n]")


def scan(documents: Strings, lowercase: bool, kept: int = LETTERS) -> Split:
    """Return the runs of bytes between ASCII separators. Each has a space on either side."""
    length = len(documents.content) + len(documents)
    (text, edges), indptr = _buffers(length), np.zeros(len(documents) + 1, np.int64)
    cut_chunks(read_only(documents.data), documents.offsets, lowercase, kept, text, edges, indptr)
    return indptr, Spans(text[: length + STRIDE], edges[: 2 * indptr[-1]].reshape(-1, 2))


class Scanner:
    """Does `scan` and numbers the chunks, in one kernel, whose buffers it uses again."""

    def __init__(self, lowercase: bool, kept: int) -> None:
        self._rules, self._scratch = (lowercase, kept), new_scratch()
        self._room, self._buffers = BLOCK, _buffers(BLOCK)

    def rows(self, documents: Strings, chunks: Vocabulary) -> EncodedTexts:
        """Return the numbers of each document's chunks, which are added to ``chunks`` if new."""
        data, offsets, n_bytes = (
            read_only(documents.data),
            documents.offsets,
            len(documents.content),
        )
        if n_bytes > self._room and (longest := int(documents.lengths.max())) > self._room:
            self._room, self._buffers = longest, _buffers(longest + 1)
        indptr = np.zeros(len(offsets), np.int64)
        numbers = np.empty((n_bytes + len(documents)) // 2, np.uint32)

        def go_on(table: Table, size: int, row: int) -> tuple[int, int]:
            how = *self._rules, *self._buffers, self._scratch
            return number_chunks(table, size, data, offsets[row:], *how, indptr[row:], numbers)

        chunks.add_by(go_on, len(documents))
        return EncodedTexts(indptr, numbers[: indptr[-1]])


def _buffers(length: int) -> tuple[Bytes, Offsets]:
    """Return room for so many bytes of folded text, and for the edges of its chunks."""
    return np.empty(length + 2 + STRIDE, np.uint8), np.empty(length + 2 + 8, np.int64)


def listed(rows: Sequence[Sequence[str]], chunks: Vocabulary) -> EncodedTexts:
    """Do as `Scanner.rows` does, for strings that are already apart."""
    indptr = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    strings = Strings.of(list(itertools.chain.from_iterable(rows)))
    return EncodedTexts(indptr, chunks.number(strings.spans()))


def as_words(chunks: Strings, spelling: Spelling) -> Split:
    """Return the words of each chunk."""
    content = chunks.content
    unusual = content.view(np.int8) < ord("0")  # beyond ASCII, or the sign of a keycap
    if spelling.dotless:
        unusual |= content == ord("I")
    if spelling.dotless or unusual.any():
        respelt = _respelt(chunks, unusual, spelling.words_apart)
        indptr, words = scan(respelt, spelling.dotless, SYMBOLS)
    else:  # a chunk of ASCII is already one word
        indptr, words = np.arange(len(chunks) + 1), chunks.spans()
    kept = words.lengths > 1  # in bytes: the rules have already dropped lone letters beyond ASCII
    return offsets_of(kept)[indptr], words.keeping(kept)


def between_spaces(chunks: Strings, spelling: Spelling) -> Split:
    """Return what white space of any kind separates in each chunk."""
    content = np.where(chunks.content == ord("\n"), np.uint8(ord(" ")), chunks.content)
    respelt = _respelt(
        Strings(content, chunks.offsets - chunks.offsets[0]),
        content >= 128,
        lambda lines: _OTHER_SPACE.sub(" ", spelling.normalised(lines)),
    )
    return scan(respelt, spelling.lowercase, SYMBOLS)


def _respelt(chunks: Strings, unusual: Flags, rule: Callable[[str], str]) -> Strings:
    """Decode only the chunks that have an unusual byte, and put them through a rule on lines."""
    places = np.flatnonzero(unusual) + chunks.offsets[0]
    if not len(places):
        return chunks
    # One call on all the lines costs far less than a call for each chunk.
    foreign = np.flatnonzero(np.diff(np.searchsorted(places, chunks.offsets)))
    lines = rule(str(chunks.take(foreign, end=b"\n").content.data, "utf-8"))
    sources = np.arange(len(chunks))
    sources[foreign] = len(chunks) + np.arange(len(foreign))
    return (chunks + Strings.of_lines(lines)).take(sources)
