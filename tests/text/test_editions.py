"""Stored selectors and counts, beside newer rules, another stemmer or another tokenizer."""

import copy
import os
import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import Stemmer

import chisift
from chisift.data.strings import Strings
from chisift.text import analyzer
from chisift.text.matrix import Terms

RELEASED = Path(__file__).parent / "released"
TEXT = "İyi Ver\xadsicherung バス don't"
#: What release 0.1.0 made of it, with these options.
OPTIONS = {"strip_accents": "unicode", "stop_words": ["don't"]}
TERMS = ["don", "iyi", "sicherung", "ver", "ハス"]


def test_the_rules_have_changed():
    assert chisift.count_text([TEXT], **OPTIONS).features.tolist() == [
        "iyi",
        "versicherung",
        "バス",
    ]


@pytest.mark.parametrize("texts", [[TEXT], [TEXT] * 500])
def test_a_released_selector_keeps_its_rules(texts, tmp_path):
    chisift.load(RELEASED / "text.selector").save(tmp_path / "again")
    unpickled = pickle.loads((RELEASED / "growing.pickle").read_bytes())
    for selector in (chisift.load(tmp_path / "again"), pickle.loads(pickle.dumps(unpickled))):
        assert selector.get_feature_names_out().tolist() == TERMS
        assert (selector.transform(texts).toarray() == 1).all()


def test_a_released_selector_goes_on_fitting_by_its_rules():
    selector = pickle.loads((RELEASED / "growing.pickle").read_bytes()).partial_fit([TEXT])
    assert selector.get_feature_names_out().tolist() == TERMS
    assert selector.scores_.tolist() == [2] * 5


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("ﬁnance finance", "finance"),
        ("ＵＳＢ USB", "usb"),
        ("ｶﾒﾗ カメラ", "カメラ"),
        ("ﾊﾞｽ バス", "バス"),
        ("𝐅𝐫𝐞𝐞 free", "free"),
        ("ﻛﺘﺎﺏ كتاب", "كتاب"),
        ("5µm 5μm", "5μm"),
        ("２０２４ 2024", "2024"),
    ],
)
@pytest.mark.parametrize("n_texts", [1, 500])
def test_compatibility_letters_fold(text, term, n_texts):
    selector = chisift.TextSelector("doc_freq", "all").fit([text])
    assert selector.vocabulary_ == {term: 0}
    assert selector.transform([text] * n_texts).toarray().tolist() == [[2]] * n_texts


def test_powers_fractions_and_signs_do_not_fold():
    assert chisift.count_text(["10² 1½ Acme™"]).features.tolist() == ["10²", "1½", "acme"]


@pytest.mark.parametrize("n_texts", [1, 500])
def test_a_selector_of_edition_2_keeps_ligatures_apart(n_texts):
    selector = chisift.load(RELEASED / "edition-2.selector")
    assert selector.vocabulary_ == {"finance": 0, "ﬁnance": 1}
    assert selector.transform(["ﬁnance"] * n_texts).toarray().tolist() == [[0, 1]] * n_texts


@pytest.mark.parametrize(
    ("name", "text", "terms"),
    [
        ("plain", "ﬁnance είναι", ["είναι", "ﬁnance"]),
        ("function", "ﬁnance", ["ﬁnance"]),
        ("stems", "goal", ["goal"]),
    ],
)
def test_a_selector_of_edition_2_goes_on_fitting_by_its_rules(name, text, terms):
    selector = pickle.loads((RELEASED / "edition-2.pickle").read_bytes())[name].partial_fit([text])
    assert selector.get_feature_names_out().tolist() == terms
    assert selector.scores_.tolist() == [2] * len(terms)


def doc_freq(counts):
    return dict(zip(counts.features, counts.score("doc_freq").score, strict=True))


@pytest.fixture
def counted_by(monkeypatch):
    """Count texts as the release with some edition of the rules did."""

    def count(edition, texts, **options):
        check = analyzer.Analyzer.__post_init__

        def check_as_released(self):
            object.__setattr__(self, "edition", edition)
            check(self)

        with monkeypatch.context() as patch:
            patch.setattr(analyzer.Analyzer, "__post_init__", check_as_released)
            return chisift.count_text(texts, **options)

    return count


@pytest.mark.parametrize(
    ("edition", "text", "options"),
    [
        (1, "late café", {}),
        (1, "İyi goal", {}),
        (2, "the ﬁnance desk", {"ngram_range": (1, 2)}),
        (2, "ＵＳＢ zoo", {}),
        (2, "ﬁnance", {"strip_accents": "unicode"}),
        (2, "σπίτι και", {"stop_words": "greek"}),
        (2, "goals", {"stem": "english"}),
    ],
)
def test_older_counts_add_as_if_counted_now(edition, text, options, counted_by):
    more = "the finance desk iyi usb είναι goal"
    old, new = counted_by(edition, [text], **options), chisift.count_text([more], **options)
    expected = doc_freq(chisift.count_text([text, more], **options))
    for total in (old + new, new + old):
        assert list(doc_freq(total).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("edition", "text", "options", "term"),
    [
        (1, "don't", {"stop_words": ["don't"]}, "don"),
        (1, "バス", {"strip_accents": "unicode"}, "ハス"),
        (2, "ﬁnance finance", {}, "ﬁnance"),
        (2, "ｶﾒﾗ", {}, "ｶﾒﾗ"),
        (2, "ﬁrst", {"stop_words": "english"}, "ﬁrst"),
        (2, "ﬁnances", {"stem": "english"}, "ﬁnances"),
        (2, "ﬁ", {"analyzer": "char_wb"}, "ﬁ"),
        (2, "είναι", {"stop_words": "greek"}, "είναι"),
    ],
)
def test_older_counts_that_would_differ_now_do_not_add(edition, text, options, term, counted_by):
    with pytest.raises(ValueError, match=f"'{term}', which is now read differently"):
        counted_by(edition, [text], **options) + chisift.count_text(["goal"], **options)


def test_saved_counts_by_a_function_add_unless_their_terms_have_changed():
    new = chisift.count_text(["goal"], tokenizer=str.split)
    assert doc_freq(chisift.load(RELEASED / "edition-2.counts") + new) == {"goal": 2, "late": 1}
    with pytest.raises(ValueError, match="read differently"):
        chisift.load(RELEASED / "split.counts") + chisift.count_text(
            [TEXT], tokenizer=str.split, **OPTIONS
        )


@pytest.mark.parametrize("n_texts", [1, 500])
def test_a_selector_refuses_another_stemmer(n_texts, tmp_path, monkeypatch):
    selector = chisift.TextSelector("doc_freq", stem="german").fit(["Häuser"])
    selector.save(tmp_path / "saved")
    remedy = f"pip install PyStemmer=={Stemmer.version()}"
    monkeypatch.setattr(Stemmer, "version", lambda: "99.0.0")
    for stored in (chisift.load(tmp_path / "saved"), pickle.loads(pickle.dumps(selector))):
        assert stored.vocabulary_ == {"haus": 0}
        with pytest.raises(ValueError, match=remedy):
            stored.transform(["Haus"] * n_texts)


def test_counts_by_another_stemmer_add_if_their_stems_are_the_same(monkeypatch):
    old = chisift.count_text(["Häuser"], stem="german")
    monkeypatch.setattr(Stemmer, "version", lambda: "99.0.0")
    assert doc_freq(old + chisift.count_text(["Haus"], stem="german")) == {"haus": 2}


@pytest.mark.skipif(Stemmer.version() == "2.0.1", reason="PyStemmer 3.0 made these files")
def test_stems_without_a_recorded_stemmer_give_it_away():
    with pytest.raises(ValueError, match=r"made with PyStemmer 3\.0\.0"):
        chisift.load(RELEASED / "pystemmer-3.0.selector").transform(["international"])
    new = chisift.count_text(["international"], stem="english")
    with pytest.raises(ValueError, match="gave 'international' the stem 'intern'"):
        chisift.load(RELEASED / "pystemmer-3.0.counts") + new


def test_a_stem_that_either_unrecorded_stemmer_may_have_made_is_pointed_out():
    terms = Terms.of(Strings.of(["intern"]), analyzer.Analyzer(stem="english", edition=2))
    with pytest.warns(UserWarning, match="does not record its release of PyStemmer"):
        assert terms.matrix(["interns"], 1).data.tolist() == [1]


def closure(held):
    def tokens(text):
        return [word for word in text.split() if word not in held]

    return tokens


def without(held, text):
    return closure(held)(text)


class Splitter:
    def __init__(self, held):
        self.held, self.cache, self.calls = held, {}, 0

    def __call__(self, text):
        self.calls += 1
        return self.cache.setdefault(text, without(self.held, text))


MAKERS = {
    "closure": lambda word: closure({word, "some", "other", "words"}),
    "partial": lambda word: partial(without, [word]),
    "keyword": lambda word: partial(str.split, sep=word),
    "default": lambda word: lambda text, held=word: without([held], text),
    "global": lambda word: eval("lambda text: text.split(WORD)", {"WORD": word}),
    "callable": lambda word: Splitter({word: 1}),
    "method": lambda word: Splitter({word}).__call__,
    "pattern": lambda word: re.compile(word).split,
}


def count(tokenizer):
    return chisift.count_text(["ant bee cow"], tokenizer=tokenizer)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_only_the_same_function_adds(make):
    used = make("not")
    assert (count(used) + count(used) + count(make("not"))).n_rows == 3
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        count(used) + count(make("very"))


def test_a_function_that_is_changed_in_place_does_not_add():
    splitter = Splitter(set())
    before = count(splitter)
    splitter.held, splitter.cache = {"it", "costs"}, {}
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        before + count(splitter)


@pytest.mark.slow
def test_the_same_function_adds_in_another_process(tmp_path):
    script = f"""{Path(__file__).read_text()}
for name, make in MAKERS.items():
    count(make("ant")).save(Path({str(tmp_path)!r}, name))
"""
    (tmp_path / "script.py").write_text(script)
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, tmp_path / "script.py"], env=environment, check=True)
    for name, make in MAKERS.items():
        assert (chisift.load(tmp_path / name) + count(make("ant"))).n_rows == 2


def test_a_pickled_selector_goes_on_with_a_function_that_has_a_memory():
    selector = chisift.TextSelector("doc_freq", tokenizer=Splitter({"ant"})).partial_fit(["a ant"])
    selector = copy.deepcopy(selector).partial_fit(["a b"])
    assert selector.scores_.tolist() == [2, 1]
    with pytest.raises(ValueError, match="tokenizer is not the same function"):
        selector.set_params(tokenizer=Splitter({"very"})).partial_fit(["a"])
