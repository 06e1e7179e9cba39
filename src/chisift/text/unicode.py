"""Unicode's normal forms in linear time, the kinds of code points, and emoji."""

import functools
import itertools
import re
import unicodedata
from typing import TYPE_CHECKING, Literal

import numpy as np

from chisift.arrays import Array

if TYPE_CHECKING:
    import regex

#: Of the marks, a `SIGN` has a combining class but is part of its letter; an `ACCENT` is not.
_UNKNOWN, SEPARATOR, LETTER, UNSPACED, MARK, SIGN, ACCENT = range(7)
#: Each code point's kind, worked out when it is first met.
_KINDS = np.zeros(0x110000, np.uint8)
HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KANA = "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
#: The scripts that are written without spaces and that ICU has dictionaries for.
_UNSPACED_SCRIPTS = (
    "[\u0e00-\u0eff"  # Thai, Lao
    "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f\u1780-\u17ff"  # Burmese, Khmer
    f"{KANA}{HAN}]"
)
#: The blocks of marks for any alphabet, and the vowel points of Hebrew, Arabic and their kin.
_ACCENTS = re.compile("[\u0300-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufb1e\ufe20-\ufe2f]")
#: What only steers hyphenation, joining, direction or the choice of a glyph, unless in an emoji.
INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u0640\u180b-\u180d\u180f\u200c-\u200f\u202a-\u202e\u2060\u2066-\u206f"
    "\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
    "(?<![\u2030-\u205f\u2100-\u2bff\ufe0f\U0001f000-\U0001faff][\u200d\ufe0f])"
    "(?<!\ufe0f(?=\u20e3))"
)
#: The blocks with other shapes of letters and digits: ligatures, full and half widths, Arabic's
#: positional forms and mathematical alphabets. NFKC as a whole would also turn 10² into 102.
_COMPATIBILITY = re.compile(
    "[\xb5\u0132\u0133\u017f\u01c4-\u01cc\u01f1-\u01f3\u03d0-\u03d6\u03f0-\u03f5\u1e9b"
    "\u2102-\u2138\ufb00-\ufdfb\ufe70-\ufefc\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f"
    "\U0001d400-\U0001d7ff\U0001ee00-\U0001eebb]"
)
#: Holds every long run of characters that decompose into marks alone.
_RUN_OF_MARKS = re.compile(r"[\W\uff9e\uff9f]{40,}")


def normal(form: Literal["NFC", "NFKD"], text: str) -> str:
    """Do `unicodedata.normalize`, which alone takes quadratic time to order a run of marks."""

    def ordered(marks: re.Match[str]) -> str:
        apart = "".join(
            unicodedata.normalize("NFD" if form == "NFC" else form, c) for c in marks[0]
        )
        runs = itertools.groupby(apart, lambda c: unicodedata.combining(c) > 0)
        return "".join(c for _, run in runs for c in sorted(run, key=unicodedata.combining))

    if len(text) > 1000:
        points = points_of(text)
        marks = np.flatnonzero((kinds_of(points) >= MARK) | (points | 1 == 0xFF9F))
        if (marks[40:] - marks[:-40] == 40).any():
            text = _RUN_OF_MARKS.sub(ordered, text)
    return unicodedata.normalize(form, text)


def fold_compatibility(text: str) -> str:
    """Replace other shapes of letters with the plain ones: ``ﬁ`` is ``fi``, and ``Ｕ`` is ``U``."""
    return _COMPATIBILITY.sub(lambda match: _plain_letters(match[0]), text)


@functools.cache
def _plain_letters(character: str) -> str:
    """Leave symbols, and letters that stand for several words, so that words end where they did."""
    plain = unicodedata.normalize("NFKC", character)
    return character if SEPARATOR in map(_kind, character + plain) else plain


def points_of(text: str) -> Array:
    """Return the code points; a lone surrogate becomes ``?``."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def text_of(points: Array) -> str:
    """Undo `points_of`."""
    return str(points.data, "utf-32-le")


def kinds_of(points: Array) -> Array:
    """Return each code point's kind."""
    kinds: Array = _KINDS.take(points)
    if np.count_nonzero(kinds) == len(kinds):
        return kinds
    new = np.unique(points[kinds == _UNKNOWN])
    _KINDS[new] = [_kind(chr(point)) for point in new.tolist()]
    return _KINDS.take(points)


def _kind(character: str) -> int:
    if unicodedata.combining(character):
        return ACCENT if _ACCENTS.match(character) else SIGN
    if unicodedata.category(character).startswith("M") or character in "\u200c\u200d":
        return MARK
    if not (character.isalnum() or character == "_"):
        return SEPARATOR
    is_unspaced = character >= "\u0e00" and re.match(_UNSPACED_SCRIPTS, character)
    return UNSPACED if is_unspaced else LETTER


def emoji_apart(text: str) -> list[str]:
    """Return in turn a stretch of other text and an emoji, fully qualified: ❤ and ❤️ are one."""
    parts = _emoji().split(text)
    parts[1::2] = map(_qualified, parts[1::2])
    return parts


@functools.cache
def _emoji() -> "regex.Pattern[str]":
    """Return the grammar of Unicode's standard 51, which also admits sequences yet to come."""
    import regex

    element = r"[\p{Emoji}--\p{ASCII}][\ufe0e\ufe0f]?\p{EMod}?[\U000e0020-\U000e007f]*"
    flag, keycap = r"\p{RI}{2}", r"[0-9#*]\ufe0f?\u20e3"
    return regex.compile(rf"(?V1)({flag}|{keycap}|{element}(?:\u200d{element})*)")


@functools.lru_cache(maxsize=1 << 13)
def _qualified(emoji: str) -> str:
    import regex

    bare = emoji.replace("\ufe0e", "").replace("\ufe0f", "")
    return regex.sub(r"(?V1)[\p{Emoji}--\p{Emoji_Presentation}](?!\p{EMod})", "\\g<0>\ufe0f", bare)
