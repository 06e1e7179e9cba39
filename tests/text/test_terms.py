"""What a term is."""

import subprocess
import sys
import unicodedata
import warnings
from collections import Counter

import numpy as np
import plain_text
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

import chisift
from chisift.text.unicode import normal

pytestmark = pytest.mark.filterwarnings("ignore:These texts are Chinese")


def counted(texts, **options):
    """Return each text's terms, having checked that fitting and transforming agree."""
    selector = chisift.TextSelector("doc_freq", "all", **options)
    matrix, names = selector.fit_transform(texts), selector.get_feature_names_out()
    assert names.tolist() == sorted(set(names))
    assert (selector.transform(iter(texts)) != matrix).nnz == 0
    assert (selector.transform(texts[:3]) != matrix[:3]).nnz == 0  # short texts take another way
    return [Counter(dict(zip(names[row.indices], row.data, strict=True))) for row in matrix]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("猫 吃 鱼", ["猫", "吃", "鱼"]),
        ("我喜欢打篮球", ["我", "喜欢", "打", "篮球"]),
        ("อาหารไม่อร่อยเลย", ["อาหาร", "ไม่", "อร่อย", "เลย"]),
        ("caf\u00e9 CAFE\u0301", ["caf\u00e9", "caf\u00e9"]),
        ("NBA总决赛 à x", ["nba", "总", "决赛"]),
        ("ΟΔΟΣ.ΣΟΦΟΣ Привет—МИР", ["οδος", "σοφος", "привет", "мир"]),
        ("می\u200cخواهم ❤\ufe0fok", ["میخواهم", "ok"]),
        ("İyi iyi I\u0307YI", ["iyi"] * 3),
        ("Ver\xadsicherung Versicherung\u200e ver\u2060sicherung", ["versicherung"] * 3),
        ("كتـــاب كتاب ab\u200bcd", ["كتاب", "كتاب", "ab", "cd"]),
        ("ท\u0e4d\u0e32 ทำ", ["ทำ", "ทำ"]),
        ("ab\0cd\ud800ef", ["ab", "cd", "ef"]),
    ],
)
def test_known_texts(text, terms):
    assert counted([text]) == [Counter(terms)]


AWKWARD = (
    "aAbZ09_ .'\n\0éÉßẞİıΣσςЖжǰJ\u212a\u0301\u030c\u0338<≮\u200d\ufe0f\xad\u0307\u200c…’\xa0²ﬁＵ😀"
    "猫篮球すカｶﾞバーอา่नि한\u1112\u1161"
)
texts = st.lists(st.text(AWKWARD, max_size=25) | st.text(max_size=8), max_size=6)
options = st.fixed_dictionaries(
    {
        "lowercase": st.booleans(),
        "strip_accents": st.sampled_from([None, None, "unicode", "ascii"]),
        "ngram_range": st.sampled_from([(1, 1), (1, 2), (2, 3)]),
        "stop_words": st.sampled_from([(), ("ab", "猫")]),
    }
)


def plain_letters(character):
    """Fold another shape of a letter or digit, by Unicode's own tags and names."""
    tag, name = unicodedata.decomposition(character).split(" ")[0], unicodedata.name(character, "")
    shapes = ("<font>", "<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>")
    folded = unicodedata.normalize("NFKC", character)
    is_shape = (tag in shapes and "HANGUL" not in name) or character in "ﬁµſĳĲ"
    return folded if is_shape and character.isalnum() and " " not in folded else character


@pytest.mark.slow
@settings(max_examples=400)
@given(texts, options)
def test_engine_equals_the_plain_rules(texts, options):
    texts = [*texts, "one two three"]
    folded = ("".join(map(plain_letters, text)) for text in texts)
    assert counted(texts, **options) == [plain_text.terms(text, **options) for text in folded]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 2), "stop_words": "english"},
        {"ngram_range": (2, 3), "min_df": 2, "max_df": 0.05},
        {"lowercase": False, "binary": True},
        {"analyzer": "char_wb", "ngram_range": (2, 4)},
        {"analyzer": "char_wb", "ngram_range": (5, 6), "lowercase": False},
        {"token_pattern": r"[a-z]+(?:'[a-z]+)?", "ngram_range": (1, 2)},
        {"token_pattern": r"(\w+)@"},
        {"tokenizer": str.split, "token_pattern": None, "stop_words": ["the"]},
    ],
    ids=str,
)
def test_ascii_equals_count_vectorizer(posts, options):
    texts = posts[0][:: 1 if not options else 4]
    ours, theirs = chisift.TextSelector("doc_freq", "all", **options), CountVectorizer(**options)
    matrix, expected = ours.fit_transform(texts), theirs.fit_transform(texts)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert (matrix != expected).nnz == 0
    assert matrix.has_canonical_format
    assert (ours.transform(posts[0][1:200]) != theirs.transform(posts[0][1:200])).nnz == 0


@given(st.lists(st.text(st.characters(max_codepoint=127), max_size=200), max_size=5))
def test_any_ascii_is_cut_as_scikit_learn_cuts_it(texts):
    texts = [*texts, "word"]
    for options in ({}, {"analyzer": "char_wb", "ngram_range": (1, 4)}):
        analyse = CountVectorizer(**options).build_analyzer()
        assert counted(texts, **options) == [Counter(analyse(text)) for text in texts]


@pytest.mark.parametrize("how", ["unicode", "ascii"])
def test_accents_are_stripped_as_in_scikit_learn(how):
    text = "Crème brûlée, naïve Ångström; don’t Straße"
    analyse = CountVectorizer(strip_accents=how).build_analyzer()
    assert counted([text], strip_accents=how) == [Counter(analyse(text))]


def test_stop_words_are_normalised_like_the_text():
    assert counted(["The caf\u00e9 bar"], stop_words=["THE", "Cafe\u0301"]) == [{"bar": 1}]


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({}, ["know"]),
        ({"token_pattern": "[a-z]+"}, ["i", "know"]),
        ({"tokenizer": str.split}, ["i", "know"]),
    ],
)
def test_stop_words_are_cut_like_the_text(options, terms):
    assert counted(["I don't know"], stop_words=["don't"], **options) == [Counter(terms)]


def test_stop_words_are_not_cut_for_ready_made_tokens():
    assert counted([["don", "don't"]], stop_words=["don't"]) == [{"don": 1}]


@pytest.mark.parametrize("text", ["バス パス", "ข้าว ข่าว ขาว น้ำ", "कर्म करम", "한국 하국"])
def test_marks_that_are_parts_of_letters_are_not_accents(text):
    assert counted([text], strip_accents="unicode") == [Counter(text.split())]


def test_vowel_points_are_accents():
    assert counted(["كِتَاب كتاب שָׁלוֹם"], strip_accents="unicode") == [{"كتاب": 2, "שלום": 1}]


@pytest.mark.parametrize("options", [{}, {"analyzer": "char_wb"}, {"token_pattern": r"\S+"}])
def test_case_and_invisible_characters_go_under_every_rule(options):
    assert counted(["İy\xadi"], **options) == counted(["iyi"], **options)


@given(st.text("a\u0301\u0323\u0344\u0f73\uff9e…", max_size=6), st.integers(1, 50))
def test_piles_of_marks_are_ordered_as_python_orders_them(marks, times):
    text = f"é{marks * times}ǭ"
    for form in ("NFC", "NFKD"):
        assert normal(form, text) == unicodedata.normalize(form, text)


@pytest.mark.parametrize("options", [{}, {"strip_accents": "ascii"}, {"token_pattern": r"\S+"}])
@pytest.mark.slow
def test_a_pile_of_a_million_marks(options):
    """Ordering them by insertion would take an hour."""
    with warnings.catch_warnings(action="ignore"):
        counts = chisift.count_text(["ok a" + "\u0301\u0323" * 500_000], **options)
    assert counts.features.tolist() == ["ok"]


def test_ready_made_tokens_are_taken_as_given():
    rows = [["New York", "x", "a\0", "a"], None, ("New", "York"), np.array(["x"])]
    assert counted(rows, ngram_range=(1, 2), stop_words=["x"]) == [
        {"New York": 1, "a\0": 1, "a": 1, "New York a\0": 1, "a\0 a": 1},
        {},
        {"New": 1, "York": 1, "New York": 1},
        {},
    ]


def test_words_past_the_limit_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="10,000 bytes"):
        counts = chisift.count_text(["x" * 10_000 + " ok " + "y" * 10_001, "z" * 100_000_000])
    assert counts.features.tolist() == ["ok", "x" * 10_000]


@pytest.mark.slow
def test_a_document_of_100_megabytes():
    assert counted(["long text " * 10_000_000]) == [{"long": 10_000_000, "text": 10_000_000}]


def test_chinese_sports_terms_are_words_about_sport(shared):
    table = pq.read_table(shared / "chinese.parquet")
    top = chisift.count_text(table["text"], table["label"]).top(30, classes="sports")["feature"]
    assert {"赛", "球", "队", "火箭", "米兰"} <= set(top)
    assert max(map(len, top)) <= 4


def test_icu_is_loaded_only_for_unspaced_scripts():
    script = """
import sys, chisift
for text in "café привет", "篮球":
    chisift.count_text([text])
    print("icu4py" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]
