"""Cutting documents into chunks, and chunks into words."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from chisift.arrays import Offsets, offsets_of, read_only
from chisift.kernels.strings import WORD
from chisift.kernels.text import find_edges, fold
from chisift.strings import Spans, Strings
from chisift.text.options import LONGEST_WORD, TermOptions
from chisift.text.words import character_ngrams, without_accents, words_apart

#: Some strings, and the offsets that share them out among the rows that they came from.
Split: TypeAlias = tuple[Offsets, Spans]


def scan(documents: Strings, lowercase: bool, keep_symbols: bool = False) -> Split:
    """Return the runs of bytes between ASCII separators."""
    starts = documents.offsets - documents.offsets[0] + np.arange(len(documents) + 1)
    text = np.empty((starts[-1] + WORD + 63) // 64 * 64, np.uint8)
    text[starts[-1] :] = ord(" ")
    fold(read_only(documents.data), documents.offsets, lowercase, keep_symbols, text)
    edges = np.empty(len(text) + 8, np.int64)
    edges = edges[: find_edges(text, edges)]
    return np.searchsorted(edges, starts) // 2, Spans(text, edges.reshape(-1, 2))


def listed(rows: Sequence[Sequence[str]]) -> Split:
    """Return strings that are already apart."""
    indptr = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return indptr, Strings.of(list(itertools.chain.from_iterable(rows))).spans()


def split_by(split: Callable[[str], Iterable[str]], text: str) -> list[str]:
    """Apply the user's tokenizer, and check what it gives."""
    result = split(text) if text else []
    if isinstance(result, Iterable) and not isinstance(result, str):
        tokens = list(result)
        if all(map(isinstance, tokens, itertools.repeat(str))):
            return tokens
    raise ValueError(f"tokenizer must return a list of strings, but gave {result!r:.60}.")


def as_given(chunks: Strings, analysis: TermOptions) -> Split:
    """Take each chunk as one word."""
    return np.arange(len(chunks) + 1), chunks.spans()


def as_words(chunks: Strings, analysis: TermOptions) -> Split:
    """Return the words of each chunk. Only the chunks that are not ASCII are decoded."""
    beyond_ascii = np.flatnonzero(chunks.content >= 128) + chunks.offsets[0]
    if len(beyond_ascii):
        foreign = np.flatnonzero(np.diff(np.searchsorted(beyond_ascii, chunks.offsets)))
        lines = str(chunks.take(foreign, end=b"\n").content.data, "utf-8")
        lines = words_apart(without_accents(lines, analysis.strip_accents), analysis.lowercase)
        sources = np.arange(len(chunks))
        sources[foreign] = len(chunks) + np.arange(len(foreign))
        chunks = (chunks + Strings.of_lines(lines)).take(sources)
    indptr, words = scan(chunks, lowercase=False)
    kept = words.lengths > 1
    return offsets_of(kept)[indptr], words.keeping(kept)


def as_character_ngrams(chunks: Strings, analysis: TermOptions) -> Split:
    """Return the character n-grams of each chunk. One past the limit on length stays whole."""
    return listed(
        [
            [chunk]
            if len(chunk) > LONGEST_WORD
            else character_ngrams(analysis.normalised(chunk), *analysis.ngram_range)
            for chunk in chunks.to_list()
        ]
    )
