"""What a word is outside ASCII. These rules run on many chunks at once, a chunk to a line."""

import itertools
import re
import unicodedata

import numpy as np

from chisift.arrays import Array, Flags

_UNKNOWN, _SEPARATOR, _LETTER, _UNSPACED, _MARK, _ACCENT = range(6)
#: Each code point's kind, worked out when it is first met.
_KINDS = np.zeros(0x110000, np.uint8)
#: The scripts that are written without spaces and that ICU has dictionaries for.
_UNSPACED_SCRIPTS = re.compile(
    "[\u0e00-\u0eff"  # Thai, Lao
    "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f\u1780-\u17ff"  # Burmese, Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"  # Han
)
_JOINERS = "\u200c\u200d"


def words_apart(lines: str, lowercase: bool) -> str:
    """Return the lines with nothing but their words, in NFC, and spaces between them."""
    points, kinds = _classified(lines)
    in_words = (kinds == _LETTER) | (kinds == _UNSPACED)
    lines = _blanked(points, ~in_words & (points != ord("\n")))
    points, kinds = _classified(unicodedata.normalize("NFC", lines.lower() if lowercase else lines))
    letters = np.concatenate([[False], kinds == _LETTER, [False]])
    lines = _blanked(points, letters[1:-1] & ~letters[:-2] & ~letters[2:])
    unspaced = kinds == _UNSPACED
    return _segmented(lines, unspaced) if unspaced.any() else lines


def without_accents(text: str, how: str | None) -> str:
    """Decompose the text, and drop its accents (``"unicode"``) or all but its ASCII."""
    if how is None or text.isascii():
        return text
    points = _points(unicodedata.normalize("NFKD", text))
    return _text(points[points < 128 if how == "ascii" else _kinds(points) != _ACCENT])


def character_ngrams(chunk: str, shortest: int, longest: int) -> list[str]:
    """Return the n-grams of each word between two spaces; a word too short stands whole."""
    return [
        padded[start : start + n]
        for padded in (f" {word} " for word in chunk.split())
        for n in range(min(shortest, len(padded)), min(longest, len(padded)) + 1)
        for start in range(len(padded) - n + 1)
    ]


def _points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def _text(points: Array) -> str:
    return str(points.data, "utf-32-le")


def _blanked(points: Array, where: Flags) -> str:
    return _text(np.where(where, np.uint32(ord(" ")), points))


def _kind(character: str) -> int:
    if unicodedata.combining(character):
        return _ACCENT
    if unicodedata.category(character).startswith("M") or character in _JOINERS:
        return _MARK
    if not (character.isalnum() or character == "_"):
        return _SEPARATOR
    return _UNSPACED if _UNSPACED_SCRIPTS.match(character) else _LETTER


def _kinds(points: Array) -> Array:
    kinds: Array = _KINDS.take(points)
    if kinds.all():
        return kinds
    new = np.unique(points[kinds == _UNKNOWN])
    _KINDS[new] = [_kind(chr(point)) for point in new.tolist()]
    return _KINDS.take(points)


def _classified(text: str) -> tuple[Array, Array]:
    """Return the code points and their kinds; a mark takes the kind of what it follows."""
    points = _points(text)
    kinds = _kinds(points)
    marks = np.flatnonzero(kinds >= _MARK)
    firsts = np.where(np.diff(marks, prepend=-2) > 1, marks, 0)
    kinds[marks] = kinds[
        np.maximum.accumulate(firsts) - 1
    ]  # before the first is the last line feed
    return points, kinds


def _segmented(lines: str, unspaced: Flags) -> str:
    """Put spaces around each word of the runs that are written without them."""
    from icu4py.breakers import WordBreaker

    edges = np.flatnonzero(np.diff(unspaced, prepend=False, append=False)).tolist()
    parts = [lines[start:end] for start, end in itertools.pairwise([0, *edges, len(lines)])]
    parts[1::2] = " ".join(WordBreaker("\n".join(parts[1::2]), "und")).split("\n")
    return " ".join(parts)
