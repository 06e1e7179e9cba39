"""What a word is outside ASCII. These rules run on one text, or on many chunks, one to a line."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Flags
from chisift.errors import Message
from chisift.text import unicode
from chisift.text.unicode import LETTER, MARK, UNSPACED, kinds_of, normal, points_of, text_of

#: The rules' edition. Raise it with any change to what a term is, and keep the old behaviour.
#: 2 drops invisible characters, 3 folds compatibility letters and mends the stop words, and 4
#: strips escaped tags.
EDITION = 4
#: Latin, Greek, Cyrillic, punctuation and pictures, in which `_WORD` finds the same words.
_SIMPLE = re.compile(
    "[\0-\xac\xae-\u012f\u0131-\u02ff\u0370-\u0482\u2010-\u2027\u20ac"
    "\u2600-\u2775\U0001f300-\U0001faff]*"
)
_WORD = re.compile(r"\w\w+")
#: ASCII with a space for all that is in no word; as it is, and in lower case.
_ASCII_WORDS = [
    re.sub(r"\W", " ", case("".join(map(chr, range(128))))) for case in (str, str.lower)
]
_HAN_RUN = f"([{unicode.HAN}][{unicode.HAN}\n]*)"


@dataclass(frozen=True)
class Spelling:
    """How a text is brought into one form, and cut into words."""

    lowercase: bool
    strip_accents: str | None
    edition: int
    emoji: bool = False
    jieba: bool = False
    #: Whether the small letter of ``I`` is ``ı``.
    dotless: bool = False

    def normalised(self, text: str) -> str:
        """Return a text in NFC, without accents and in lower case if so asked."""
        if text.isascii() and not self.dotless:
            return text.lower() if self.lowercase else text
        return self._composed(self.stripped(text))

    def stripped(self, text: str) -> str:
        """Make letters plain; drop what is invisible and, if so asked, accents or non-ASCII."""
        if self.edition > 2:
            text = unicode.fold_compatibility(text)
        if self.edition > 1:
            text = unicode.INVISIBLE.sub("", text)
        if self.strip_accents is None or text.isascii():
            return text
        points = points_of(normal("NFKD", text))
        if self.strip_accents == "ascii":
            return text_of(points[points < 128])
        least = unicode.ACCENT if self.edition > 1 else unicode.SIGN
        return text_of(points[kinds_of(points) < least])

    def words(self, text: str) -> list[str]:
        """Return the words of one text."""
        if text.isascii():
            if not self.dotless:
                return [word for word in self.ascii_runs(text) if len(word) > 1]
        elif not self.emoji and _SIMPLE.fullmatch(stripped := self.stripped(text)):
            return self._composed(" ".join(_WORD.findall(stripped))).split()
        return self.words_apart(text).split()

    def ascii_runs(self, text: str) -> list[str]:
        """Return the runs of letters and digits in ASCII. Those of two or more are its words."""
        return text.translate(_ASCII_WORDS[bool(self.lowercase)]).split()

    def words_apart(self, lines: str) -> str:
        """Return the lines with nothing but their words, normalised, and spaces between them."""
        if not self.emoji:
            return self._words_apart(lines)
        parts = unicode.emoji_apart(lines.replace("\r", " "))
        parts[::2] = self._words_apart("\r".join(parts[::2])).split("\r")
        return " ".join(parts)

    def _words_apart(self, lines: str) -> str:
        points, kinds = _classified(self.stripped(lines))
        apart = (kinds == unicode.SEPARATOR) & (points != ord("\n")) & (points != ord("\r"))
        points, kinds = _classified(self._composed(_blanked(points, apart)))
        letters = np.zeros(len(kinds) + 2, np.bool_)
        letters[1:-1] = kinds == LETTER
        lines = _blanked(points, letters[1:-1] > (letters[:-2] | letters[2:]))
        unspaced = kinds == UNSPACED
        if not np.count_nonzero(unspaced):
            return lines
        edges = np.flatnonzero(np.diff(unspaced, prepend=False, append=False)).tolist()
        parts = [lines[start:end] for start, end in itertools.pairwise([0, *edges, len(lines)])]
        parts[1::2] = (_by_jieba if self.jieba else _by_icu)("\n".join(parts[1::2])).split("\n")
        return " ".join(parts)

    def _composed(self, text: str) -> str:
        if self.lowercase:
            text = (text.replace("I", "ı") if self.dotless else text).lower()
        if self.edition > 1:
            if self.lowercase:  # İ leaves its dot behind
                text = text.replace("i\u0307", "i").replace("ı\u0307", "i")
            # Thai's and Lao's vowel am, which NFKD and some keyboards write in two parts
            text = text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
        return normal("NFC", text)


def _blanked(points: Array, where: Flags) -> str:
    return text_of(np.where(where, np.uint32(ord(" ")), points))


def _classified(text: str) -> tuple[Array, Array]:
    """Return the code points and their kinds; a mark takes the kind of what it follows."""
    points = points_of(text)
    kinds = kinds_of(points)
    marks = (kinds >= MARK).nonzero()[0]
    if len(marks):
        firsts = np.where(np.diff(marks, prepend=-2) > 1, marks, 0)
        kinds[marks] = np.append(np.uint8(unicode.SEPARATOR), kinds)[np.maximum.accumulate(firsts)]
    return points, kinds


def _by_icu(lines: str) -> str:
    from icu4py.breakers import WordBreaker

    return " ".join(WordBreaker(lines, "und"))


def _by_jieba(lines: str) -> str:
    """Leave the other scripts to ICU, as jieba would cut them into letters."""
    parts, cut = re.split(_HAN_RUN, lines), jieba_cut()
    parts[::2] = [part and _by_icu(part) for part in parts[::2]]
    parts[1::2] = [" ".join(cut(part)) for part in parts[1::2]]
    return " ".join(parts)


def jieba_cut() -> Callable[[str], list[str]]:
    """Return jieba's function from Chinese to its words, or say how to get it."""
    try:
        import rjieba
    except ImportError:
        template = "{tokenizer:jieba} needs the package rjieba: pip install rjieba"
        raise ImportError(Message(template)) from None
    return rjieba.cut
