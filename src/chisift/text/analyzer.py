"""What a term is: the options that say so, and what tells two of their tokenizers apart."""

import hashlib
import itertools
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property

from chisift.arrays import Plain
from chisift.errors import Message, Option, UsageError, one_of, whole_number
from chisift.options import TermOptions, Tokenizer
from chisift.text.languages import check_stemmer, require_stemmer, stemmer_release, stop_words_of
from chisift.text.markup import without_markup
from chisift.text.unicode import emoji_apart
from chisift.text.words import EDITION, Spelling, jieba_cut

# Telling one tokenizer function from another, in any process, by its name and what it does.

#: Tokenizers differ in case, punctuation, scripts, endings and stop words, so it has them all.
#: Stored digests depend on every character of it.
_SAMPLE = (
    'The U.S. e-mails weren\'t running; "Crème brûlée" costs $1,234.50 (or 7%)!\n'
    "#tag @name a_b c/d|e:f\tg+h=i <b>it is</b> https://example.org/?q=1 привет 我喜欢篮球 😀\n"
    "I said that she and he would not be there with us, but they have no very good studies of "
    "international mice to show you for this, as we do in an office on its own at 10:30."
)


def name_of(function: Callable[[str], object]) -> str:
    """Return a function's name; a lambda, which has none, goes by a checksum of its code."""
    name: str = getattr(function, "__qualname__", type(function).__qualname__)
    if not name.endswith("<lambda>"):
        return name
    code = function.__code__
    constants = [each for each in code.co_consts if isinstance(each, str | int)]
    return f"<lambda {zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}>"


def digest_of(function: Callable[[str], Iterable[str]]) -> str:
    """Return a digest of a function's tokens for a sample text, as ``scheme:hexadecimal``."""
    tokens: list[str] = []
    with suppress(Exception):  # a tokenizer for one kind of text may refuse the sample
        tokens = list(map(str, function(_SAMPLE)))
    # Sorted, because a function may return a set, whose order differs between processes.
    return "sample:" + hashlib.sha256(ascii(sorted(tokens)).encode()).hexdigest()[:16]


# The options that say what a term is.

#: Words of more UTF-8 bytes than this are left out.
LONGEST_WORD = 10_000
_START, _END = Message("The start of {ngram_range}"), Message("The end of {ngram_range}")


@dataclass(kw_only=True)
class Analyzer(TermOptions):
    """The options that say what a term is, checked and in one form.

    Its own fields are not the user's to choose. They let stored terms be found as they once were.
    """

    #: The edition of the rules, what tells tokenizers apart, and the release of PyStemmer.
    edition: int = EDITION
    digest: str | None = None
    stemmer: str | None = None
    #: The beginnings of a selector's families of words: with ``refund``, the term ``refund*`` is
    #: a family. Any other term that ends in ``*`` is a token like the rest.
    prefixes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        one_of("analyzer", self.analyzer, ("word", "char_wb"))
        one_of("strip_accents", self.strip_accents, (None, "unicode", "ascii"))
        one_of("edition", self.edition, range(1, EDITION + 1))
        for name in ("lowercase", "binary", "emoji", "strip_markup"):
            one_of(name, getattr(self, name), (True, False))
            setattr(self, name, bool(getattr(self, name)))
        _check_tokenizer(self.tokenizer)
        _check_pattern(self.token_pattern)
        if self.stem is not None:
            check_stemmer(self.stem)
            if self.stemmer is None and self.edition > 2:
                self.stemmer = stemmer_release()
        self.prefixes = _prefixes(self.prefixes)
        self.ngram_range = _ngram_range(self.ngram_range)
        # The language is remembered, because its list depends on the edition: see `following`.
        self._language = self.stop_words if isinstance(self.stop_words, str) else None
        # Counts of every edition must agree on a user's list, so it is spelt as in the first.
        listed, first = self._listed(), Spelling(self.lowercase, self.strip_accents, edition=1)
        self.stop_words = tuple(sorted({*listed, *map(first.normalised, listed)}))
        names = ("tokenizer", "token_pattern", "stop_words", "stem", "emoji")
        for_words = [name for name in names if getattr(self, name)]
        if for_words and self.analyzer == "char_wb":
            template = "{option} has no meaning for {analyzer:char_wb}. Leave it out."
            raise UsageError(template, option=Option(for_words[0]))
        if for_words[:2] == ["tokenizer", "token_pattern"]:
            raise UsageError("Give either {tokenizer} or {token_pattern}, not both.")
        if callable(self.tokenizer) and self.digest is None and self.edition > 1:
            self.digest = digest_of(self.tokenizer)

    @classmethod
    def of_plain(cls, stored: Plain) -> "Analyzer":
        """Read what a file or a pickle holds. An absent option has its released behaviour."""
        released: Plain = {"edition": 1}
        return cls(**released | stored)

    @classmethod
    def of_settings(cls, settings: Plain, tokenizer: Tokenizer | None = None) -> "Analyzer":
        """Return the options of a table. If its function is not at hand, white space stands in."""
        stored = {
            field.name: settings[field.name] for field in fields(cls) if field.name in settings
        }
        if stored["tokenizer"] not in (None, "jieba"):
            stored["tokenizer"] = tokenizer or str.split
        return cls.of_plain(stored)

    def following(self, earlier: "Analyzer") -> "Analyzer":
        """Return these options for a further batch, under the rules of the earlier ones."""
        stop_words = self._language or self.stop_words
        return replace(self, edition=earlier.edition, stop_words=stop_words)

    def as_plain(self) -> Plain:
        """Return the options for a pickle."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        del plain["prefixes"]  # counts have none, and all their settings must agree
        return plain | ({"prefixes": list(self.prefixes)} if self.prefixes else {})

    @property
    def settings(self) -> Plain:
        """The options as JSON's values, by which counts are saved and compared."""
        return self.as_plain() | {
            "ngram_range": list(self.ngram_range),
            "stop_words": list(self.stop_words or ()),
            "tokenizer": name_of(self.tokenizer) if callable(self.tokenizer) else self.tokenizer,
        }

    @property
    def n_grams_a_word(self) -> int:
        """About how many times more terms than words a text has. Batches are that much shorter."""
        n_lengths = self.ngram_range[1] - self.ngram_range[0] + 1
        return n_lengths if self.analyzer == "char_wb" else n_lengths // 2

    @property
    def unescapes_tags(self) -> bool:
        """Whether a text whose tags are all escaped is stripped of those too."""
        return self.edition > 3

    @property
    def joins_words(self) -> bool:
        return self.analyzer == "word" and self.ngram_range[1] > 1

    @cached_property
    def spelling(self) -> Spelling:
        jieba, dotless = self.tokenizer == "jieba", self.stem == "turkish" and self.lowercase
        return Spelling(
            self.lowercase, self.strip_accents, self.edition, self.emoji, jieba, dotless
        )

    @cached_property
    def split(self) -> Callable[[str], Iterable[str]] | None:
        """The user's own way to split a text, if there is one."""
        if self.token_pattern:
            return re.compile(self.token_pattern).findall
        return self.tokenizer if callable(self.tokenizer) else None

    @cached_property
    def dropped(self) -> frozenset[str]:
        """The stop words, with the words that the rules make of them: ``don't`` is ``don``."""
        listed = frozenset(self.stop_words or ())
        if self.edition == 1:
            return listed
        if self.split is None:
            return listed.union(self.words_in("\n".join(listed)))
        # A plain word is kept from the user's function, which might cut it into letters.
        found = (self.words_in(entry) for entry in listed if not entry.isalnum())
        return listed.union(map(self.spelling.normalised, listed), *found)

    def check_installed_stemmer(self) -> None:
        """Raise if new texts would not get the stems that stored ones did."""
        if self.stemmer is not None:
            require_stemmer(self.stemmer)

    def plain_text(self, text: str) -> str:
        """Return a text as it is cut into words: without markup, if so asked."""
        return without_markup(text, self.unescapes_tags) if self.strip_markup else text

    def words_in(self, text: str) -> list[str]:
        """Return the words of one plain text, before stop words and stems."""
        spelling, split = self.spelling, self.split
        if self.analyzer == "char_wb":
            return spelling.normalised(text).split()
        if split is not None:
            words: list[str] = []
            for i, part in enumerate(emoji_apart(text) if self.emoji else [text]):
                words += [part] if i % 2 else _split_by(split, spelling.normalised(part))
            return words
        return spelling.words(text)

    def _listed(self) -> list[str]:
        given = self.stop_words
        if given is None:
            return []
        if isinstance(given, str):
            return stop_words_of(given, str.split if self.split else self.words_in, self.edition)
        words = list(given) if isinstance(given, Iterable) else [given]
        if all(isinstance(word, str) for word in words):
            return list(map(str, words))
        template = (
            "{stop_words} must be a language, such as 'english', or a list of words, not {it}."
        )
        raise UsageError(template, it=f"{given!r:.60}")


def stored_settings(stored: Plain) -> Plain:
    """Return the settings of stored counts, with the released behaviour for any that is absent."""
    whole = Analyzer.of_plain({}).settings | {"min_df": None, "max_df": None} | stored
    one_of("edition", whole["edition"], range(1, EDITION + 1))
    if not all(isinstance(whole[name], str | None) for name in ("digest", "stemmer")):
        raise ValueError("The tokenizer's digest or the stemmer's release is not text.")
    return whole


def _split_by(split: Callable[[str], Iterable[str]], text: str) -> list[str]:
    result = split(text) if text else []
    if isinstance(result, Iterable) and not isinstance(result, str):
        tokens = list(result)
        if all(map(isinstance, tokens, itertools.repeat(str))):
            return tokens
    raise UsageError("{tokenizer} must return a list of strings, but gave {it!r:.60}.", it=result)


def _check_tokenizer(tokenizer: object) -> None:
    if tokenizer == "jieba":
        jieba_cut()
    elif tokenizer is not None and not callable(tokenizer):
        raise UsageError(
            "{tokenizer} must be 'jieba' or, in Python, a function from a text to a list of its "
            "tokens, not {it!r:.60}.",
            it=tokenizer,
        )


def _check_pattern(pattern: object) -> None:
    if pattern is None:
        return
    if not isinstance(pattern, str) or not pattern:
        template = "{token_pattern} must be a regular expression in a str, not {it!r}."
        raise UsageError(template, it=pattern)
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise UsageError("{token_pattern} is not a regular expression: {why}.", why=error) from None
    if groups > 1:
        template = "{token_pattern} may capture one group at most. Write the others as (?:...)."
        raise UsageError(template)


def _prefixes(given: object) -> tuple[str, ...]:
    if isinstance(given, tuple | list) and all(isinstance(each, str) and each for each in given):
        return tuple(sorted(given))
    raise ValueError("The families of words are not a list of prefixes.")


def _ngram_range(given: object) -> tuple[int, int]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise UsageError("{ngram_range} must be a pair such as (1, 2), not {it!r}.", it=given)
    shortest = whole_number(_START, given[0], least=1)
    return shortest, whole_number(_END, given[1], least=shortest)
