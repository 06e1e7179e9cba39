"""Bringing stored counts under newer rules for terms, so that they add to counts made by those."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chisift.arrays import Plain
from chisift.counting.table import CountTable
from chisift.data.strings import Strings
from chisift.errors import UsageError
from chisift.text.analyzer import Analyzer
from chisift.text.languages import stemmed, stemmer_release
from chisift.text.unicode import UNSPACED, kinds_of, points_of

#: From here on, a combining mark may be part of a letter, as in バ. Edition 1 stripped those too.
_FIRST_SCRIPT_WITH_SIGNS = "\u0900"
#: Terms that show that escaped tags were counted as words, as they were before edition 4.
_OF_ESCAPED_TAGS = ("_blank", "br", "href", "src")


def under_common_rules(tables: Sequence[CountTable]) -> list[CountTable]:
    """Return counts that are about to be added, under the newest rules for terms among them.

    Where their stemmers differ, all come under the installed one. Terms keep their columns, so
    they may be out of code-point order until the tables are merged.

    Raises
    ------
    ValueError
        If a vocabulary shows that counting its texts again would give other counts.
    """
    all_settings = [table.settings for table in tables]
    if any(table.kind != "text" for table in tables):
        return list(tables)
    newest = max(all_settings, key=lambda settings: settings["edition"])
    tables = [_in_edition_of(newest, table) for table in tables]
    if len({settings["stemmer"] for settings in all_settings if settings["stem"]}) > 1:
        return list(map(_under_installed_stemmer, tables))
    return tables


def _in_edition_of(newest: Plain, table: CountTable) -> CountTable:
    settings = table.settings
    if settings["edition"] == newest["edition"]:
        return table
    assert table.names is not None
    # A language's list may have gained spellings. Any other difference is refused by the merge.
    has_grown = settings["stop_words"] and {*settings["stop_words"]} <= {*newest["stop_words"]}
    stop_words = (newest if has_grown else settings)["stop_words"]
    old = Analyzer.of_settings(settings)
    new = replace(old, edition=newest["edition"], stop_words=stop_words)
    respelt = _respelt(table.forms.names if table.forms else table.names, old, new)
    return replace(
        table,
        names=table.names if table.forms else respelt,
        settings=settings | {"edition": new.edition, "stop_words": stop_words},
    )


def _respelt(terms: Strings, old: Analyzer, new: Analyzer) -> Strings:
    """Return the terms as the new rules spell them, if each stays a term of its own."""
    names = terms.to_list()
    words = sorted({*itertools.chain.from_iterable(name.split(" ") for name in names)})
    newly_dropped, changes = new.dropped - old.dropped, dict[str, str]()
    lost_signs = old.edition == 1 and old.strip_accents == "unicode"
    of_markup = _OF_ESCAPED_TAGS if old.strip_markup and old.edition < 4 else ()
    for word in words:
        if (
            word in newly_dropped
            or word in of_markup
            or (lost_signs and word and max(word) >= _FIRST_SCRIPT_WITH_SIGNS)
        ):
            raise _refusal(word)
        if word.isascii() or (now := new.spelling.normalised(word)) == old.spelling.normalised(
            word
        ):
            continue
        # Only the default rules are known to cut a word in the same place once it is respelt.
        is_cut_alike = new.analyzer == "word" and not (new.split or new.stem)
        is_cut_alike &= new.words_in(word) == [now] and UNSPACED not in kinds_of(points_of(now))
        if not is_cut_alike or now in new.dropped:
            raise _refusal(word)
        changes[word] = now
    if not changes:
        return terms
    sources: dict[str, str] = {}
    for name in names:
        now = " ".join(changes.get(word, word) for word in name.split(" "))
        # Two spellings cannot be joined, as no one knows how many documents had both.
        if sources.setdefault(now, name) != name:
            raise _refusal(sources[now] if name == now else name)
    return Strings.of(list(sources))


def _under_installed_stemmer(table: CountTable) -> CountTable:
    """Raise unless the installed stemmer gives every form the stem that it was counted under."""
    stems, forms, language = table.names, table.forms, table.settings["stem"]
    if stems is None or forms is None or table.settings["stemmer"] == stemmer_release():
        return table
    names = forms.names.to_list()
    words = list({word for name in names for word in name.split(" ")})
    stem_of = dict(zip(words, stemmed(words, language), strict=True))
    counted = stems.to_list(forms.feature_indices.astype(np.int64))
    for name, stem in zip(names, counted, strict=True):
        if " ".join(map(stem_of.__getitem__, name.split(" "))) != stem:
            raise UsageError(
                "These counts cannot be added: one was made with another release of PyStemmer, "
                "which gave {name!r:.60} the stem {stem!r:.60}. Count its texts again.",
                name=name,
                stem=stem,
            )
    return replace(table, settings=table.settings | {"stemmer": stemmer_release()})


def _refusal(term: str) -> UsageError:
    return UsageError(
        "These counts cannot be added: one was made by an earlier release of chisift, and has the "
        "term {term!r:.60}, which is now read differently. Count its texts again.",
        term=term,
    )
