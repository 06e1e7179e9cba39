"""One text at a time, where the kernels would cost more to set up than they save."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from chisift.text.analyzer import LONGEST_WORD, Analyzer
from chisift.text.languages import stemmed
from chisift.text.markup import SourceMap
from chisift.text.words import Spelling

Span: TypeAlias = tuple[int, int]


class TermReader:
    """Lists the terms of a text, and finds where they stand in it."""

    def __init__(self, analyzer: Analyzer) -> None:
        analyzer.check_installed_stemmer()
        self._analyzer, self._keys = analyzer, _SearchKeys(analyzer.spelling)

    def terms(self, text: str) -> list[str]:
        """Return the terms, with their repeats, in no set order."""
        (shortest, longest), words = self._analyzer.ngram_range, self.words(text)
        if self._analyzer.analyzer == "char_wb":
            return [
                padded[start : start + n]
                for padded in (f" {word} " for word in words)
                for n in range(min(shortest, len(padded)), min(longest, len(padded)) + 1)
                for start in range(len(padded) - n + 1)
            ]
        terms = list(words) if shortest == 1 else []
        for n in range(max(shortest, 2), min(longest, len(words)) + 1):
            terms += map(" ".join, zip(*[words[i:] for i in range(n)], strict=False))
        return terms

    def words(self, text: str) -> list[str]:
        """Return the words that terms are made of."""
        text = self._analyzer.plain_text(text)
        words = self._analyzer.words_in(text)
        may_be_long = (
            len(text) > LONGEST_WORD // 40 and max(map(len, words), default=0) > LONGEST_WORD // 4
        )
        if self._analyzer.dropped or self._analyzer.split or may_be_long:
            words = list(itertools.compress(words, self._kept(words)))
        return self._stems(words)

    def spans(self, text: str, terms: Iterable[str]) -> dict[str, list[Span]]:
        """Return where each of some terms starts and ends in the text as it was written.

        An n-gram's span takes in the stop words within it. A token that the user's function has
        respelt has none. A family has the spans of its members.
        """
        plain = self._analyzer.plain_text(text)
        spans = self._spans_in_plain(plain, terms)
        if plain == text:
            return spans
        source = SourceMap(text, self._analyzer.unescapes_tags)
        return {term: [source.span(*span) for span in spans[term]] for term in spans}

    def _spans_in_plain(self, text: str, terms: Iterable[str]) -> dict[str, list[Span]]:
        words, keys = self._analyzer.words_in(text), self._keys
        kept = list(itertools.compress(range(len(words)), self._kept(words)))
        stems = self._stems(list(map(words.__getitem__, kept)))
        found = {term: list(self._occurrences(stems, term)) for term in terms}
        if self._analyzer.spelling.dotless:  # stripping to ASCII would drop the ı that came from I
            words = [word.replace("ı", "i") for word in words]
        needed = max((kept[each[2]] + 1 for some in found.values() for each in some), default=0)
        starts, ends = self._starts(text, words[:needed]), keys.ends(text)

        def placed(first: int, skipped: int, last: int, taken: int | None) -> Iterator[Span]:
            first, last = kept[first], kept[last]
            if starts[first] >= 0 and starts[last] >= 0:
                start = starts[first] + len(keys.of(words[first][:skipped]))
                end = starts[last] + len(keys.of(words[last][:taken]))
                if ends is not None:  # marks go with the character before them
                    start, end = bisect.bisect(ends, start), _after(ends, end)
                yield start, max(start, end)

        return {term: [span for each in found[term] for span in placed(*each)] for term in found}

    def _occurrences(self, words: list[str], term: str) -> Iterator["_Occurrence"]:
        if self._analyzer.analyzer == "char_wb":
            return _within_words(words, term)
        if term.endswith("*") and term[:-1] in self._analyzer.prefixes:
            return _members(words, term[:-1])
        return _across_words(words, term)

    def _kept(self, words: list[str]) -> list[bool]:
        dropped, by_character = self._analyzer.dropped, self._analyzer.analyzer == "char_wb"
        return [
            word not in dropped
            and (
                0 < len(word) <= LONGEST_WORD // 4
                or 0 < len(word if by_character else word.encode()) <= LONGEST_WORD
            )
            for word in words
        ]

    def _stems(self, words: list[str]) -> list[str]:
        language = self._analyzer.stem
        if language is None:
            return words
        if self._analyzer.split is None:
            return stemmed(words, language)
        return [" ".join(stemmed(word.split(" "), language)) for word in words]

    def _starts(self, text: str, words: list[str]) -> list[int]:
        """Return where each word starts in the text's search key, or -1."""
        analyzer, of = self._analyzer, self._keys.of
        if analyzer.token_pattern and not analyzer.emoji:
            text, pattern = analyzer.spelling.normalised(text), re.compile(analyzer.token_pattern)
            ends = [0, *(self._keys.ends(text) or range(1, len(text) + 1))]
            return [ends[max(match.start(pattern.groups), 0)] for match in pattern.finditer(text)]
        starts, at, find = [], 0, of(text).find
        for word in words if text.isascii() and self._keys.is_plain(words) else map(of, words):
            starts.append(start := find(word, at))
            at = at if start < 0 else start + len(word)
        return starts


def term_of(query: str, analyzer: Analyzer) -> str:
    """Return the term that a word or phrase would be in a text or, if none, the query itself."""
    if analyzer.analyzer == "char_wb":
        return analyzer.spelling.normalised(query)
    return " ".join(TermReader(analyzer).words(query)) or query


#: An occurrence: its first word and the characters before it there; its last and those it takes.
_Occurrence: TypeAlias = tuple[int, int, int, int | None]


def _across_words(words: list[str], term: str) -> Iterator[_Occurrence]:
    n_spaces = term.count(" ")
    heads = {term.rsplit(" ", n)[0] for n in range(n_spaces + 1)}  # a token may hold spaces
    for first in itertools.compress(range(len(words)), map(heads.__contains__, words)):
        for stop in range(first + 1, min(first + n_spaces + 1, len(words)) + 1):
            if " ".join(words[first:stop]) == term:
                yield first, 0, stop - 1, None


def _members(words: list[str], prefix: str) -> Iterator[_Occurrence]:
    for i, word in enumerate(words):
        if word.startswith(prefix) and " " not in word:
            yield i, 0, i, None


def _within_words(words: list[str], term: str) -> Iterator[_Occurrence]:
    for i, word in enumerate(words):
        start = -1
        while (start := f" {word} ".find(term, start + 1)) >= 0:
            yield i, max(start - 1, 0), i, start - 1 + len(term)


def _after(ends: list[int], end: int) -> int:
    """Return how many characters reach this far into the search key, with the marks that follow."""
    last = min(bisect.bisect_left(ends, end), len(ends) - 1)
    return bisect.bisect(ends, ends[last])


class _SearchKeys(dict[int, str]):
    """Each character without case or marks, so that a word is found however it was written."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling

    def __missing__(self, point: int) -> str:
        character = chr(point)
        plain = unicodedata.normalize("NFKD", self._spelling.stripped(character))
        plain = unicodedata.normalize("NFKD", plain.casefold()).replace("ı", "i")
        if not plain and self._spelling.emoji and unicodedata.category(character)[0] == "S":
            plain = character
        is_seen = (not unicodedata.combining(c) and unicodedata.category(c) != "Cf" for c in plain)
        self[point] = "".join(itertools.compress(plain, is_seen))
        return self[point]

    def of(self, text: str) -> str:
        return text.lower() if text.isascii() else text.translate(self)

    def is_plain(self, words: list[str]) -> bool:
        """Return whether words are their own search keys."""
        joined = "".join(words)
        return self.of(joined) == joined

    def ends(self, text: str) -> list[int] | None:
        """Return where each character ends in the search key, unless each takes one place."""
        if text.isascii():
            return None
        return list(itertools.accumulate(map(len, map(self.__getitem__, map(ord, text)))))
