"""Cutting documents into chunks, and chunks into words."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from chisift.arrays import Flags, Offsets, offsets_of, read_only
from chisift.data.strings import Spans, Strings
from chisift.kernels.runtime.instructions import STRIDE
from chisift.kernels.text import LETTERS, SYMBOLS, cut_chunks
from chisift.text.words import Spelling

#: Some strings, and the offsets that share them out among the rows that they came from.
Split: TypeAlias = tuple[Offsets, Spans]

_OTHER_SPACE = re.compile(r"[^\S\n]")


class Scanner:
    """Finds the runs of bytes between ASCII separators, in buffers that it uses again."""

    def __init__(self, lowercase: bool, kept: int) -> None:
        self._rules = lowercase, kept
        self._text, self._edges = np.empty(0, np.uint8), np.empty(0, np.int64)

    def scan(self, documents: Strings) -> Split:
        """Return the chunks, each with a space on either side. They last until the next call."""
        length = len(documents.content) + len(documents) + 2 + STRIDE
        if length > len(self._text):
            room = length + length // 4
            self._text, self._edges = np.empty(room, np.uint8), np.empty(room, np.int64)
        text, edges, indptr = self._text, self._edges, np.zeros(len(documents) + 1, np.int64)
        cut_chunks(read_only(documents.data), documents.offsets, *self._rules, text, edges, indptr)
        return indptr, Spans(text[: length - 2], edges[: 2 * indptr[-1]].reshape(-1, 2))


def scan(documents: Strings, lowercase: bool, kept: int = LETTERS) -> Split:
    """Do `Scanner.scan` once."""
    return Scanner(lowercase, kept).scan(documents)


def listed(rows: Sequence[Sequence[str]]) -> Split:
    """Do as `scan` does, for strings that are already apart."""
    indptr = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return indptr, Strings.of(list(itertools.chain.from_iterable(rows))).spans()


def as_words(chunks: Strings, spelling: Spelling) -> Iterator[tuple[Offsets, Split]]:
    """Yield the words of the chunks: of those that are ASCII, and so one word; then of the rest."""
    unusual = chunks.content.view(np.int8) < ord("0")  # beyond ASCII, or the sign of a keycap
    if spelling.dotless:
        unusual |= chunks.content == ord("I")
    plain, foreign = _by_their_bytes(chunks, unusual)
    words = Spans((spans := chunks.spans()).text, spans.bounds.take(plain, axis=0))
    if spelling.dotless:  # for which the kernel left the capitals
        words = scan(chunks.take(plain), lowercase=True)[1]
    yield plain, _without_letters(np.arange(len(plain) + 1), words)
    if len(foreign):
        respelt = _respelt(chunks.take(foreign, end=b"\n"), spelling.words_apart)
        yield foreign, _without_letters(*scan(respelt, spelling.dotless, SYMBOLS))


def _without_letters(indptr: Offsets, words: Spans) -> Split:
    """Drop the words of one byte. The rules have already dropped lone letters beyond ASCII."""
    return keeping(indptr, words, words.lengths > 1)


def keeping(indptr: Offsets, words: Spans, kept: Flags) -> Split:
    """Return the rows with some of their words."""
    if kept.all():
        return indptr, words
    return offsets_of(kept)[indptr], Spans(words.text, words.bounds.compress(kept, axis=0))


def between_spaces(chunks: Strings, spelling: Spelling) -> Iterator[tuple[Offsets, Split]]:
    """Do as `as_words` does, for what white space of any kind separates."""
    plain, foreign = _by_their_bytes(chunks, chunks.content >= 128)
    yield plain, scan(chunks.take(plain), spelling.lowercase, SYMBOLS)
    if len(foreign):
        lines = chunks.take(foreign, end=b"\n")
        lines.content[lines.content == ord("\n")] = ord(" ")  # which a ready-made token may hold
        lines.data[lines.offsets[1:] - 1] = ord("\n")
        respelt = _respelt(lines, lambda text: _OTHER_SPACE.sub(" ", spelling.normalised(text)))
        yield foreign, scan(respelt, spelling.lowercase, SYMBOLS)


def _by_their_bytes(chunks: Strings, unusual: Flags) -> tuple[Offsets, Offsets]:
    """Return the places of the chunks that have no unusual byte, and of those that have."""
    if not len(places := np.flatnonzero(unusual) + chunks.offsets[0]):
        return np.arange(len(chunks)), places
    is_foreign = np.zeros(len(chunks), np.bool_)
    is_foreign[np.searchsorted(chunks.offsets, places, "right") - 1] = True
    return np.flatnonzero(~is_foreign), np.flatnonzero(is_foreign)


def _respelt(lines: Strings, rule: Callable[[str], str]) -> Strings:
    """Put lines through a rule. One call on them all costs far less than a call for each."""
    return Strings.of_lines(rule(str(lines.content.data, "utf-8")))
