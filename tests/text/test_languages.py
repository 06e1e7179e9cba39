"""Stems and their forms, stop words by language, emoji and jieba."""

import pickle
import sys
import warnings
from collections import Counter, defaultdict

import dask.bag
import numpy as np
import pyarrow.parquet as pq
import pytest
import Stemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

import chisift
from chisift import pipeline
from chisift.counting.table import shown_names
from chisift.data.rows import Rows
from chisift.plan import Plan, Purpose
from chisift.stats.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.languages import LANGUAGES, published_stop_words

pytestmark = pytest.mark.filterwarnings("ignore:Each class has one document")


def features(text, **options):
    return chisift.count_text([text], **options).features.tolist()


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
def test_stems_are_those_of_count_vectorizer_with_a_stemmer(posts, ngram_range):
    words, texts = CountVectorizer(stop_words="english").build_analyzer(), posts[0][::4]
    stemmer = Stemmer.Stemmer("english")
    theirs = CountVectorizer(
        tokenizer=lambda text: stemmer.stemWords(words(text)),
        token_pattern=None,
        ngram_range=ngram_range,
    )
    ours = chisift.TextSelector(
        "doc_freq", "all", stem="english", stop_words="english", ngram_range=ngram_range
    )
    assert (ours.fit_transform(texts) != theirs.fit_transform(texts)).nnz == 0
    assert ours.vocabulary_ == theirs.vocabulary_
    assert (ours.transform(posts[0][1:99]) != theirs.transform(posts[0][1:99])).nnz == 0


def test_each_form_is_the_commonest_of_its_stem(posts, tiny_pieces):
    texts, stemmer = posts[0][::20], Stemmer.Stemmer("english")
    weights = np.random.default_rng(0).integers(1, 4, len(texts))
    forms, analyse = defaultdict(Counter), CountVectorizer(ngram_range=(1, 2)).build_analyzer()
    for text, weight in zip(texts, weights, strict=True):
        for form in analyse(text):
            forms[" ".join(stemmer.stemWords(form.split()))][form] += weight
    plan = Plan(
        Purpose.SCORE,
        "text",
        Method("doc_freq"),
        analyzer=Analyzer(ngram_range=(1, 2), stem="english"),
    )
    table = pipeline.count(Rows(texts, None, weights), plan).table
    expected = [max(sorted(forms[stem]), key=forms[stem].get) for stem in sorted(forms)]
    assert shown_names(table, np.arange(table.n_features)).tolist() == expected


def test_a_form_that_leads_no_part_may_lead_the_sum(tmp_path):
    texts = ["Haus Haus Haus Häuser Häuser", "Maus", "Hauses Hauses Hauses Häuser Häuser", "Maus"]
    labels = ["a", "b"] * 2
    one, other = (chisift.count_text(texts[i : i + 2], labels[:2], stem="german") for i in (0, 2))
    one.save(tmp_path / "one")
    bags = (dask.bag.from_sequence(each, npartitions=2) for each in (texts, labels))
    with dask.config.set(scheduler="synchronous"):
        spread = chisift.count_text(*bags, stem="german")
    assert other.top(1, classes="a")["feature"].tolist() == ["hauses"]
    for counts in (chisift.load(tmp_path / "one") + pickle.loads(pickle.dumps(other)), spread):
        assert counts.features.tolist() == ["haus", "maus"]
        assert counts.top(1, classes="a")["feature"].tolist() == ["häuser"]


def test_turkish_capitals():
    assert features("IŞIK İYİ ILIK", stem="turkish") == features("ışık iyi ılık", stem="turkish")


def test_a_word_that_is_all_ending_stays():
    assert chisift.count_text([["s", "cats"]], stem="porter").features.tolist() == ["cat", "s"]


@pytest.mark.filterwarnings("ignore:These texts are Chinese")
@pytest.mark.parametrize(
    ("language", "text", "terms"),
    [
        ("german", "Der Hund und die Katze", ["hund", "katze"]),
        ("french", "Aujourd’hui l'été qu'il pleut", ["pleut"]),
        ("chinese", "我们的篮球", ["篮球"]),
        ("thai", "ทำอาหารและขนม", ["ขนม", "อาหาร"]),
        ("romanian", "și şi câinele încă", ["câinele"]),
        ("greek", "Είναι ΕΙΝΑΙ εδώ σπίτι", ["σπίτι"]),
        ("lithuanian", "iš namų dėl", ["namų"]),
        ("turkish", "altmış kedi şunda", ["kedi"]),
        ("hungarian", "először kutya", ["kutya"]),
        ("norwegian", "forsøke hund", ["hund"]),
        ("russian", "о нём твое кошка", ["кошка"]),
        ("persian", "گربه بیشتر بيشتر", ["گربه"]),
        ("hindi", "काफी काफ़ी बिल्ली", ["बिल्ली"]),
        ("marathi", "किंवा मांजर", ["मांजर"]),
        ("urdu", "بلی میں سے نہیں", ["بلی"]),
        ("vietnamese", "đại dương và", ["dương", "đại"]),
    ],
)
def test_stop_words_by_language(language, text, terms):
    assert features(text, stop_words=language) == terms


def test_every_language_has_a_list():
    assert min(len(Analyzer(stop_words=name).stop_words) for name in LANGUAGES) > 20


@pytest.mark.slow
def test_a_list_only_gains_spellings_so_that_older_counts_may_add():
    for name in LANGUAGES:
        assert {*Analyzer(stop_words=name, edition=2).stop_words} <= {
            *Analyzer(stop_words=name).stop_words
        }


EMOJI = [
    "😀",
    "👨‍👩‍👧‍👦",
    "🇹🇭",
    "🇩🇪",
    "#️⃣",
    "*️⃣",
    "1️⃣",
    "👍🏽",
    "👍",
    "❤️",
    "❤️‍🔥",
    "🧑🏿‍🤝‍🧑🏻",
    "🏳️‍🌈",
    "✌🏽",
]
EMOJI.append("🏴" + "".join(chr(0xE0000 + ord(c)) for c in "gbsct\x7f"))


@pytest.mark.parametrize("options", [{}, {"strip_accents": "ascii"}, {"token_pattern": r"\w+"}])
@pytest.mark.parametrize("between", ["", " ", "ok"])
def test_each_emoji_is_one_term(between, options):
    text = between.join(EMOJI) + " ok"
    expected = sorted([*EMOJI, "ok"])
    assert features(text, emoji=True, **options) == expected
    assert features(text.replace("\ufe0f", ""), emoji=True, **options) == expected


def test_signs_and_digits_are_no_emoji():
    assert features("#win *42* 7 a#b", emoji=True) == ["42", "win"]


def test_emoji_mark_thai_classes(shared):
    table = pq.read_table(shared / "thai.parquet")
    top = chisift.count_text(table["text"], table["label"], emoji=True).top(30)["feature"]
    assert any(term[0] >= "\U0001f300" for term in top)


def test_jieba_leaves_other_scripts_alone():
    terms = ["nba", "ไม่", "อร่อย", "姚明", "总决赛"]
    assert features("姚明，NBA总决赛ไม่อร่อย!", tokenizer="jieba") == sorted(terms)


def test_jieba_finds_words_of_several_characters(shared):
    table = pq.read_table(shared / "chinese.parquet")
    counts = chisift.count_text(table["text"], table["label"], tokenizer="jieba")
    for label in counts.classes:
        assert sum(len(term) > 1 for term in counts.top(15, classes=[label])["feature"]) > 7


@pytest.mark.parametrize(
    ("texts", "options", "notes"),
    [
        (["我喜欢打篮球"] * 30, {}, 1),
        (["我喜欢打篮球"], {"tokenizer": "jieba"}, 0),
        ([["喜欢", "篮球"]], {}, 0),
        (["東京都の大学で日本語を勉強します"], {}, 0),
        (["The city of 北京 is one of the largest in all of Asia"], {}, 0),
    ],
)
def test_only_chinese_gets_a_note_and_only_one(texts, options, notes, tiny_pieces):
    with warnings.catch_warnings(record=True, action="always") as said:
        chisift.count_text(texts, **options)
    assert sum("tokenizer='jieba'" in str(each.message) for each in said) == notes


def test_without_rjieba(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(ImportError, match="pip install rjieba"):
        features("篮球", tokenizer="jieba")


def test_a_selector_keeps_every_option(tmp_path):
    texts = ["姚明 und die Häuser 😀", "Katzen"]
    options = {"stem": "german", "stop_words": "german", "emoji": True, "tokenizer": "jieba"}
    selector = chisift.TextSelector(k="all", **options).fit(texts, [0, 1])
    selector.save(tmp_path / "saved")
    for again in (chisift.load(tmp_path / "saved"), pickle.loads(pickle.dumps(selector))):
        assert again.get_feature_names_out().tolist() == ["haus", "katz", "姚明", "😀"]
        assert again.transform(["😀Haus姚明"]).toarray().tolist() == [[1, 0, 1, 1]]


def test_a_list_of_languages_is_only_a_list_of_words():
    with pytest.warns(UserWarning, match="drops only the words .*give its name alone"):
        counts = chisift.count_text(["the english Hund"], stop_words=["english", "german"])
    assert list(counts.features) == ["hund", "the"]


def test_the_english_stop_words_are_those_of_scikit_learn():
    assert sorted(published_stop_words("english")) == sorted(ENGLISH_STOP_WORDS)
