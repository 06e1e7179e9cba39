"""Cutting documents into chunks, and chunks into words."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from chisift.arrays import Flags, Offsets, offsets_of, read_only
from chisift.data.strings import Spans, Strings
from chisift.kernels.strings import WORD
from chisift.kernels.text import LETTERS, SYMBOLS, find_edges, fold
from chisift.text.words import Spelling

#: Some strings, and the offsets that share them out among the rows that they came from.
Split: TypeAlias = tuple[Offsets, Spans]

_OTHER_SPACE = re.compile(r"[^\S\n]")


def scan(documents: Strings, lowercase: bool, kept: int = LETTERS) -> Split:
    """Return the runs of bytes between ASCII separators. Each has a space on either side."""
    starts = documents.offsets - documents.offsets[0] + np.arange(1, len(documents) + 2)
    # `find_edges` reads whole blocks of 64 bytes, and hashing reads `WORD` bytes past a chunk.
    text = np.empty((starts[-1] + WORD + 63) // 64 * 64, np.uint8)
    text[0] = text[starts[-1] :] = ord(" ")
    fold(read_only(documents.data), documents.offsets, lowercase, kept, text[1:])
    edges = np.empty(len(text) + 8, np.int64)
    edges = edges[: find_edges(text, edges)]
    return np.searchsorted(edges, starts) // 2, Spans(text, edges.reshape(-1, 2))


def listed(rows: Sequence[Sequence[str]]) -> Split:
    """Return strings that are already apart."""
    indptr = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return indptr, Strings.of(list(itertools.chain.from_iterable(rows))).spans()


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
