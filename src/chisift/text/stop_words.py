"""Each language's stop words, spelt as its texts spell them."""

import re
from collections.abc import Callable, Iterable, Iterator

from chisift.text.languages import published_stop_words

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
