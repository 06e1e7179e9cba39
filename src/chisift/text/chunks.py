"""Cutting documents into chunks, and chunks into words."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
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
