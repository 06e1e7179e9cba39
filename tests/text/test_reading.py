"""One text at a time: where terms stand, and the term of a query."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chisift import TextSelector
from chisift.text.analyzer import Analyzer
from chisift.text.encoder import Encoder, Rules
from chisift.text.reading import TermReader, term_of
from chisift.text.words import _SIMPLE


@pytest.mark.parametrize(
    ("text", "options", "term", "written"),
    [
        ("A cat, concat; CAT.", {}, "cat", ["cat", "CAT"]),
        ("a Cat cat", {"lowercase": False}, "cat", ["cat"]),
        ("ﬁne CAFE\u0301 Café", {"strip_accents": "unicode"}, "cafe", ["CAFE\u0301", "Café"]),
        ("Straße don’t", {"strip_accents": "ascii"}, "dont", ["don’t"]),
        ("İİ İyi Ver\xadtrag", {}, "vertrag", ["Ver\xadtrag"]),
        ("Häuser, das Haus", {"stem": "german"}, "haus", ["Häuser", "Haus"]),
        (
            "Banks of the\nEngland, bank x",
            {"ngram_range": (1, 2), "stop_words": "english", "stem": "english"},
            "bank england",
            ["Banks of the\nEngland"],
        ),
        ("打篮球，球", {}, "球", ["球"]),
        (
            "姚明打篮球",
            {"tokenizer": "jieba", "ngram_range": (2, 2)},
            "姚明 打篮球",
            ["姚明打篮球"],
        ),
        ("อาหารไม่อร่อยเลย", {}, "ไม่", ["ไม่"]),
        ("a❤b ❤️ ❤️‍🔥", {"emoji": True}, "❤️", ["❤", "❤️"]),
        ("é👍🏽👍 ok", {"emoji": True, "strip_accents": "ascii"}, "👍🏽", ["👍🏽"]),
        ("Banana AN", {"analyzer": "char_wb", "ngram_range": (3, 3)}, "ana", ["ana", "ana"]),
        ("Banana ÁN", {"analyzer": "char_wb", "ngram_range": (3, 3)}, " án", ["ÁN"]),
        ("é joe or JOE@x", {"token_pattern": r"(\w+)@"}, "joe", ["JOE"]),
        ("New York,b", {"tokenizer": lambda text: text.split(",")}, "new york", ["New York"]),
        ("ﬁnance ＦＩＮＡＮＣＥ", {}, "finance", ["ﬁnance", "ＦＩＮＡＮＣＥ"]),
        ("Refunds, ref, refund", {"prefixes": ["refu"]}, "refu*", ["Refunds", "refund"]),
        ("bu KIZ", {"strip_accents": "ascii", "stem": "turkish"}, "kız", ["KIZ"]),
        ("nothing here", {}, "absent", []),
    ],
)
def test_a_term_is_found_as_it_was_written(text, options, term, written):
    spans = TermReader(Analyzer(**options)).spans(text, [term])[term]
    assert [text[start:end] for start, end in spans] == written


AWKWARD = [
    *"aAbI1#_ .'\n\réßİΣ\u0301\u200d\ufe0f\u20e3\xad’\xa0ﬁ😀❤🏽🇩猫篮球バﾊﾞＵอา่한",
    "ing ",
    "the ",
]
OPTIONS = [
    {"emoji": True, "ngram_range": (1, 2)},
    {"emoji": True, "strip_accents": "ascii", "stem": "turkish"},
    {"stem": "english", "stop_words": ["the", "a'b"], "ngram_range": (1, 3)},
    {"tokenizer": "jieba", "strip_accents": "unicode", "lowercase": False},
    {"analyzer": "char_wb", "ngram_range": (2, 4), "strip_accents": "unicode"},
    {"analyzer": "char_wb", "ngram_range": (4, 5), "lowercase": False},
    {"token_pattern": r"[^.]+", "stem": "english", "ngram_range": (1, 2)},
    {"token_pattern": r"#?\w+", "emoji": True},
    {"edition": 2},
    {"stop_words": ["the"], "lowercase": False},
    {"edition": 1, "strip_accents": "unicode"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=60)
@given(st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join))
def test_one_text_has_the_terms_that_the_kernels_find_and_each_has_its_places(options, text):
    options = Analyzer(**options)
    reader, found = TermReader(options), {}
    terms = Counter(reader.terms(text))

    def numbering(spans):
        names = [spans.text[start:end].tobytes().decode() for start, end in spans.bounds]
        return np.array([found.setdefault(name, len(found)) for name in names], np.uint32)

    (rows,) = Encoder(Rules(options), numbering).encode([[text]])
    assert Counter(list(found)[number] for number in rows.numbers) == terms
    for term, spans in reader.spans(text, terms).items():
        assert len(spans) == terms[term]
        assert all(0 <= start <= end <= len(text) for start, end in spans)


@pytest.mark.parametrize(
    ("query", "options", "term"),
    [
        ("Refunds!", {"stem": "english"}, "refund"),
        ("Bank of England", {"stop_words": "english"}, "bank england"),
        ("the", {"stop_words": "english"}, "the"),
        ("❤", {"emoji": True}, "❤️"),
        (" AB", {"analyzer": "char_wb"}, " ab"),
    ],
)
def test_a_query_goes_through_the_rules(query, options, term):
    assert term_of(query, Analyzer(**options)) == term


@pytest.mark.parametrize("options", [{}, {"lowercase": False}, {"strip_accents": "unicode"}])
def test_the_short_cut_for_simple_scripts_finds_the_words_of_the_general_rules(options):
    spelling = Analyzer(**options).spelling
    for letter in filter(_SIMPLE.fullmatch, map(chr, range(0x20000))):
        text = f"é{letter} {letter}{letter} a{letter}b {letter}"
        assert spelling.words(text) == spelling.words_apart(text).split()


@pytest.mark.parametrize(
    "options",
    [{}, {"lowercase": False}, {"stop_words": ["the"], "binary": True}, {"strip_accents": "ascii"}],
)
@pytest.mark.filterwarnings("ignore")
def test_single_texts_have_the_rows_that_a_batch_gives(options):
    random = np.random.default_rng(0)
    pieces = [*"aAb1_ .'\n\x1f\0é😀", "the ", "The "]
    texts = ["".join(random.choice(pieces, 12)) for _ in range(400)]
    selector = TextSelector(percentile=50, **options).fit(texts, np.arange(400) % 2)
    singly = [selector.transform([text]).toarray()[0] for text in texts]
    np.testing.assert_array_equal(singly, selector.transform(texts).toarray())
