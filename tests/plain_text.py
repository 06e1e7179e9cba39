"""The rules for terms, stated a character at a time in plain Python."""

import itertools
import unicodedata
from collections import Counter

from icu4py.breakers import WordBreaker

UNSPACED = (
    *("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA"),
    *("HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"),
)
INVISIBLE = (
    *("VARIATION SELECTOR", "LEFT-TO-RIGHT", "RIGHT-TO-LEFT", "POP DIRECTIONAL", "FIRST STRONG"),
    *("NO-BREAK", "ARABIC LETTER MARK", "SWAPPING", "FORM SHAPING", "DIGIT SHAPES"),
)
POINTED = ("COMBINING", "HEBREW", "ARABIC", "SYRIAC", "NKO", "SAMARITAN", "MANDAIC")
SYMBOLS = (range(0x2030, 0x2060), range(0x2100, 0x2C00), range(0x1F000, 0x1FB00))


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


def is_invisible(before, character, after):
    """A joiner or selector after a symbol, or in a keycap, is part of an emoji."""
    is_symbol = any(ord(before or " ") in block for block in SYMBOLS) or before == "\ufe0f"
    if (is_symbol and character in "\u200d\ufe0f") or character + after == "\ufe0f\u20e3":
        return False
    return character in "\xad\u034f\u0640\u200c\u200d\u2060" or (
        unicodedata.category(character) in ("Cf", "Mn")
        and any(part in unicodedata.name(character) for part in INVISIBLE)
    )


def is_accent(character):
    script = unicodedata.name(character, "").replace("COMBINING KATAKANA", "KANA").split(" ")[0]
    return unicodedata.combining(character) and script in POINTED


def words(text, lowercase=True, strip_accents=None):
    around = zip(["", *text], text, [*text[1:], ""], strict=False)
    text = "".join(three[1] for three in around if not is_invisible(*three))
    if strip_accents:
        text = unicodedata.normalize("NFKD", text)
        dropped = is_accent if strip_accents == "unicode" else lambda c: ord(c) > 127
        text = "".join(character for character in text if not dropped(character))
    found = []
    for is_unspaced, run in script_runs(text):
        run = run.lower().replace("i\u0307", "i").replace("ı\u0307", "i") if lowercase else run
        run = unicodedata.normalize("NFC", run.replace("\u0e4d\u0e32", "\u0e33"))
        found += list(WordBreaker(run, "und")) if is_unspaced else [run] * (len(run) > 1)
    return found


def terms(text, ngram_range=(1, 1), stop_words=(), **options):
    kept = [word for word in words(text, **options) if word not in stop_words]
    sizes = range(ngram_range[0], ngram_range[1] + 1)
    return Counter(" ".join(kept[i : i + n]) for n in sizes for i in range(len(kept) - n + 1))
