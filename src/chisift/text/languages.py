"""What depends on the language: stemmers and stop words."""

import difflib
import importlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from types import ModuleType
from typing import AnyStr

import numpy as np

from chisift.data.strings import Strings
from chisift.errors import Message, Option, UsageError, warn
from chisift.text import english
from chisift.text.unicode import HAN, KANA

_NAMES = """
    af afrikaans ar arabic hy armenian eu basque bn bengali br breton bg bulgarian ca catalan
    zh chinese hr croatian cs czech da danish nl dutch en english eo esperanto et estonian
    fi finnish fr french gl galician de german el greek gu gujarati ha hausa he hebrew hi hindi
    hu hungarian id indonesian ga irish it italian ja japanese ko korean ku kurdish la latin
    lv latvian lt lithuanian ms malay mr marathi no norwegian fa persian pl polish pt portuguese
    ro romanian ru russian st sesotho sk slovak sl slovenian so somali es spanish sw swahili
    sv swedish tl tagalog th thai tr turkish uk ukrainian ur urdu vi vietnamese yo yoruba zu zulu
""".split()  # noqa: SIM905
#: The languages that have a list of stop words, each with its code in ISO 639-1.
LANGUAGES = dict(zip(_NAMES[1::2], _NAMES[::2], strict=True))
#: English stems that only one release gives, of the two that were in use before it was recorded.
_TELLING_STEMS = {
    "3.0.0": {"interc", "interf", "interst", "interv"},
    "3.1.0": {"interciti", "internal", "internat", "interstat", "interval"},
}


def published_stop_words(language: str) -> Collection[str]:
    """Return a language's list as it is published: by scikit-learn, or else by Stopwords ISO."""
    _check_language("stop_words", language, LANGUAGES)
    if language == "english":
        return list(english.STOP_WORDS)
    import stopwordsiso

    return list(stopwordsiso.stopwords(LANGUAGES[language]))


def _pystemmer() -> ModuleType:
    try:
        return importlib.import_module("Stemmer")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            Message(
                "{stem} needs PyStemmer. Install it with: pip install PyStemmer. On the newest "
                "Python, that may need a C compiler."
            )
        ) from error


def check_stemmer(language: object) -> None:
    """Require the name of one of Snowball's stemmers."""
    _check_language("stem", language, _pystemmer().algorithms())


def stemmer_release() -> str:
    """Return the installed release of PyStemmer. Any new one may stem some words differently."""
    release: str = _pystemmer().version()
    return "3.0.0" if release == "2.0.1" else release  # 3.0.0 misreports itself


def require_stemmer(release: str) -> None:
    """Raise unless stored stems can be matched, which takes the release that made them."""
    if release != stemmer_release():
        raise UsageError(
            "These stems were made with PyStemmer {stored}, but {installed} is installed, and "
            "stems some words differently. Fit or count again, or run: "
            "pip install PyStemmer=={stored}",
            stored=release,
            installed=stemmer_release(),
        )


def check_unrecorded_stemmer(stems: Collection[str]) -> None:
    """Check English stems that were stored without their release, as far as they show it."""
    words = {word for stem in stems for word in stem.split(" ")}
    releases = [release for release, own in _TELLING_STEMS.items() if own & words]
    if len(releases) == 1:
        require_stemmer(releases[0])
    elif not releases and "intern" in words:
        warn(
            "This selector does not record its release of PyStemmer. Its stem 'intern' stands for "
            "'international' and 'internal' under 3.0, but not under 3.1. If PyStemmer has changed "
            "since it was fitted, fit it again."
        )


def _check_language(option: str, given: object, known: Collection[str]) -> None:
    """Require one of the known languages, and suggest the nearest."""
    if isinstance(given, str) and given in known:
        return
    typed = str(given).lower()
    near = [name for name in known if LANGUAGES.get(name) == typed]
    near += difflib.get_close_matches(typed, known, n=1, cutoff=0.8)
    raise UsageError(
        "{option} has no language {given!r:.60}.{hint} Choose from: {known}.",
        option=Option(option),
        given=given,
        hint=f" Did you mean {near[0]!r}?" if near else "",
        known=", ".join(known),
    )


def stemmed(words: list[AnyStr], language: str) -> list[AnyStr]:
    """Return each word's stem. A word that is all ending stays whole."""
    stems: list[AnyStr] = _pystemmer().Stemmer(language, 0).stemWords(words)
    return stems if all(stems) else [a or b for a, b in zip(stems, words, strict=True)]


def advise_on_stop_words(listed: Collection[str]) -> None:
    """Warn of a list of languages' names, which drops just those words."""
    if listed and all(word in LANGUAGES for word in listed):
        warn(
            "{stop_words} is a list, so it drops only the words {listed!r:.60}. For a language's "
            "stop words, give its name alone.",
            listed=list(listed),
        )


def advise_on_chinese(terms: Strings) -> None:
    """Name jieba if a fifth of the terms are Chinese. Japanese is known by its kana."""
    sample = np.arange(0, len(terms), len(terms) // 1000 + 1)
    if not len(sample := sample[terms.data[terms.offsets[sample]] >= 0xE3]):
        return
    firsts = "".join(term[0] for term in terms.to_list(sample))
    han, kana = (len(re.findall(f"[{script}]", firsts)) for script in (HAN, KANA))
    if han > max(len(terms) // (len(terms) // 1000 + 1) / 5, 20 * kana):
        warn(
            "These texts are Chinese, and names often fall apart into single characters. "
            "{tokenizer:jieba} keeps more of them whole."
        )


# Each language's stop words, spelt as its texts spell them.

#: What to replace in a language's entries. Each rule adds a spelling and removes none. Some lists
#: were decoded with the wrong code page; other languages have two ways to type a letter.
_RESPELLINGS: dict[str, list[dict[str, str]]] = {
    "arabic": [{"[\u064b-\u0652]": ""}, {"[أإ]": "ا"}],
    "armenian": [{"և": "եւ"}],
    "german": [{"ß": "ss"}],
    "greek": [{"\N{INCREMENT}": "δ", "σ$": "ς"}],
    "hindi": [{"\u095a": "ग", "\u095e": "फ", "\u093c": ""}, {"\u0901": "\u0902"}],
    "hungarian": [{"õ": "ő", "\N{CYRILLIC SMALL LETTER O}": "o"}],
    "italian": [{"chè$": "ché"}],
    "lithuanian": [dict(zip("àáæèëðøûþ", "ąįęčėšųūž", strict=True))],
    "norwegian": [{"û": "ø", "ö": "å"}],
    "persian": [{"ي": "ی", "ك": "ک"}, {"ی": "ي", "ک": "ك"}],
    "romanian": [{"ş": "ș", "ţ": "ț"}, {"ș": "ş", "ț": "ţ"}],
    "russian": [{"ё": "е"}],
    "spanish": [{"ì": "í"}],
    "turkish": [{"ý": "ı", "[þţ]": "ş", "đ": "ğ"}],
}
#: Letters that a list leaves plain, where texts mark one of them in a word.
_MARKED = {"greek": dict(zip("αεηιουω", "άέήίόύώ", strict=True)), "russian": {"е": "ё"}}
#: Words that a list has only in a spelling that no rule can mend. Most of Urdu's are garbled.
_ADDED = {
    "marathi": "करण्यात किंवा त्यांनी त्यांच्या यांची यांच्या यांना यांनी प्रयत्न व्यक्त सांगितले",
    "romanian": """
        aceeași același adică alături altă alții așa atât atâta atâtea atâția capăt căreia cărora
        căruia câteva câțiva decât degrabă față înapoi încă însă își niciodată parcă păi puțini
    """,
    "urdu": """
        آپ آیا اپنا اپنی اپنے اس اسی اسے اب ان انہوں انہیں اگر بعد بھی بہت تاکہ تک تم تمام تو تھا
        تھیں تھے جا جاتا جاتی جاتے جب جس جن جو جہاں جیسے دیا رہا ساتھ سب سکتا سکتی سکتے سے لیا
        لیکن لیے مجھے مگر میرا میری میرے میں نہ نہیں نے والا وہ وہاں کا کبھی کرتا کرنا کرنے کسی
        کو کون کہا کہاں کیا کیسے کیوں کیونکہ گیا ہم ہمارا ہماری ہمارے ہمیں ہوا ہوتا ہونا ہونے یا
        یہاں
    """,
}


def stop_words_of(language: str, words_in: Callable[[str], list[str]], edition: int) -> list[str]:
    """Return a language's list, less the phrases and idioms, whose parts mean something alone."""
    entries = [entry for entry in published_stop_words(language) if " " not in entry]
    if edition > 2:
        entries = list(_all_spellings(entries, language))
    return [entry for entry in entries if re.search("['’-]", entry) or len(words_in(entry)) < 2]


def _all_spellings(entries: Iterable[str], language: str) -> set[str]:
    spellings = {*entries, *_ADDED.get(language, "").split()}
    for rule in _RESPELLINGS.get(language, ()):
        lines = "\n".join(spellings)
        for pattern, replacement in rule.items():
            lines = re.sub(pattern, replacement, lines, flags=re.MULTILINE)
        spellings.update(lines.split("\n"))
    marks = _MARKED.get(language, {})
    return spellings | {marked for entry in spellings for marked in _with_one_mark(entry, marks)}


def _with_one_mark(entry: str, marks: dict[str, str]) -> Iterator[str]:
    """Yield the entry with each letter marked in turn, since the list does not say which it is."""
    if set(marks.values()).isdisjoint(entry):
        for i, letter in enumerate(entry):
            if letter in marks:
                yield entry[:i] + marks[letter] + entry[i + 1 :]
