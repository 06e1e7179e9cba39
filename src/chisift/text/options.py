"""The options that say what a term is."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from chisift.arrays import Plain
from chisift.checks import one_of, whole_number
from chisift.errors import Message
from chisift.text.words import without_accents

#: Words of more UTF-8 bytes than this are left out.
LONGEST_WORD = 10_000
#: A function from a text to its tokens, or the name of one that chisift has.
Tokenizer: TypeAlias = Callable[[str], Iterable[str]] | str


@dataclass(frozen=True)
class TermOptions:
    """The options of `chisift.count_text` that change the counts, checked and in one form."""

    ngram_range: tuple[int, int] = (1, 1)
    stop_words: Iterable[str] | None = None
    lowercase: bool = True
    strip_accents: str | None = None
    binary: bool = False
    analyzer: str = "word"
    token_pattern: str | None = None
    tokenizer: Tokenizer | None = None
    stem: str | None = None
    emoji: bool = False

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        one_of("analyzer", self.analyzer, ("word", "char_wb"))
        one_of("strip_accents", self.strip_accents, (None, "unicode", "ascii"))
        for name in ("lowercase", "binary"):
            one_of(name, getattr(self, name), (True, False))
            settle(name, bool(getattr(self, name)))
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise ValueError("tokenizer must be a function from a text to a list of its tokens.")
        _check_pattern(self.token_pattern)
        settle("ngram_range", _ngram_range(self.ngram_range))
        listed = _stop_words(self.stop_words)
        settle("stop_words", tuple(sorted({*listed, *map(self.normalised, listed)})))
        names = ("tokenizer", "token_pattern", "stop_words")
        for_words = [name for name in names if getattr(self, name)]
        if for_words and self.analyzer == "char_wb":
            raise ValueError(f"{for_words[0]} has no meaning for analyzer='char_wb'. Leave it out.")
        if for_words[:2] == ["tokenizer", "token_pattern"]:
            raise ValueError("Give either tokenizer or token_pattern, not both.")

    @classmethod
    def of_plain(cls, stored: Plain) -> "TermOptions":
        """Read what a file or a pickle holds. An absent option has its released behaviour."""
        return cls(**stored)

    def as_plain(self) -> Plain:
        """Return the options for a pickle."""
        return dict(vars(self))

    @property
    def settings(self) -> Plain:
        """The options as JSON's values, by which counts are saved and compared."""
        return self.as_plain() | {
            "ngram_range": list(self.ngram_range),
            "stop_words": list(self.stop_words or ()),
            "tokenizer": self.tokenizer and _name_of(self.tokenizer),
        }

    @property
    def joins_words(self) -> bool:
        return self.analyzer == "word" and self.ngram_range[1] > 1

    @property
    def split(self) -> Callable[[str], Iterable[str]] | None:
        """The user's own way to split a text, if there is one."""
        return re.compile(self.token_pattern).findall if self.token_pattern else self.tokenizer

    def normalised(self, text: str) -> str:
        """Return a text without accents and in lower case if so asked, and in NFC."""
        text = without_accents(text, self.strip_accents)
        return unicodedata.normalize("NFC", text.lower() if self.lowercase else text)


def stored_settings(stored: Plain) -> Plain:
    """Return the settings of stored counts, with the released behaviour for any that is absent."""
    return TermOptions.of_plain({}).settings | {"min_df": None, "max_df": None} | stored


def _name_of(function: Any) -> str:
    """Return a function's name; a lambda, which has none, goes by a digest of its code."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if not name.endswith("<lambda>"):
        return name
    code = function.__code__
    constants = [each for each in code.co_consts if isinstance(each, str | int)]
    return f"<lambda {zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}>"


def _check_pattern(pattern: Any) -> None:
    if pattern is None:
        return
    if not isinstance(pattern, str) or not pattern:
        raise ValueError(f"token_pattern must be a regular expression in a str, not {pattern!r}.")
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"token_pattern is not a regular expression: {error}.") from None
    if groups > 1:
        raise ValueError(
            "token_pattern may capture one group at most. Write the others as (?:...)."
        )


def _ngram_range(given: Any) -> tuple[int, int]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError(f"ngram_range must be a pair such as (1, 2), not {given!r}.")
    shortest = whole_number(Message("The start of {ngram_range}"), given[0], least=1)
    return shortest, whole_number(Message("The end of {ngram_range}"), given[1], least=shortest)


def _stop_words(given: Any) -> list[str]:
    if isinstance(given, str) and given == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return list(ENGLISH_STOP_WORDS)
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        words = list(given)
        if all(isinstance(word, str) for word in words):
            return list(map(str, words))
    raise ValueError(f"stop_words must be 'english' or a list of words, not {given!r:.60}.")
