"""The rules for terms, stated a character at a time in plain Python."""

import itertools
import unicodedata
from collections import Counter

from icu4py.breakers import WordBreaker

UNSPACED = (
    *("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA"),
    *("HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"),
)


def script_runs(text):
    """Yield (is unspaced, run) for each run of word characters; a mark goes with its base."""
    kinds, kind = [], None
    for character in text:
        if not (unicodedata.category(character)[0] == "M" or character in "\u200c\u200d"):
            is_word = character.isalnum() or character == "_"
            kind = unicodedata.name(character, "").startswith(UNSPACED) if is_word else None
        kinds.append(kind)
    for kind, group in itertools.groupby(zip(kinds, text, strict=True), lambda pair: pair[0]):
        if kind is not None:
            yield kind, "".join(character for _, character in group)


def words(text, lowercase=True, strip_accents=None):
    if strip_accents:
        text = unicodedata.normalize("NFKD", text)
        dropped = unicodedata.combining if strip_accents == "unicode" else lambda c: ord(c) > 127
        text = "".join(character for character in text if not dropped(character))
    found = []
    for is_unspaced, run in script_runs(unicodedata.normalize("NFC", text)):
        run = unicodedata.normalize("NFC", run.lower() if lowercase else run)
        found += list(WordBreaker(run, "und")) if is_unspaced else [run] * (len(run) > 1)
    return found


def terms(text, ngram_range=(1, 1), stop_words=(), **options):
    kept = [word for word in words(text, **options) if word not in stop_words]
    sizes = range(ngram_range[0], ngram_range[1] + 1)
    return Counter(" ".join(kept[i : i + n]) for n in sizes for i in range(len(kept) - n + 1))
