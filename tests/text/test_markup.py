"""``strip_markup``: tags, entities and links."""

import html
from collections import Counter
from html.parser import HTMLParser

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chisift.data.strings import Strings
from chisift.text.analyzer import Analyzer
from chisift.text.markup import SourceMap, without_markup
from chisift.text.matrix import Terms
from chisift.text.reading import TermReader, term_of


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a dull plot<br /><br />and it&#39;s slow &amp; loud", "a dull plot and it's slow & loud"),
        ("<P CLASS=x>one</P><td nowrap>two<o:p>", "one two"),
        ('<a title="a > b" href="http://x.org">go</a>', "go"),
        ("<b>W</b>ord", "Word"),
        ("a<script>if (a<b) write('<script>')</script >b<style>p {}</style>c", "a b c"),
        ("a<!-- <p>note</p> -->b<!DOCTYPE html>", "a b"),
        ("the <script> tag <!-- and more", "the tag and more"),
        ("caf&eacute;&nbsp;&#x41; &lt;b&gt; &amp;lt;", "café A <b> &lt;"),
        ("see https://x.org/a?b=1&amp;c=2 or <www.x.org>", "see _link_ or < _link_ >"),
        ("HTTP://X.ORG&nbsp;now https:&#x2F;&#x2F;x.org", "_link_ now _link_"),
        ("看http://x.cn/a很好", "看 _link_ 很好"),
    ],
)
def test_markup_is_stripped(text, plain):
    assert without_markup(text).split() == plain.split()


@pytest.mark.parametrize(
    "text",
    ["a < b", "I <3 it > all", "a<b and c>d", "<joe@x.org>", "AT&T &copy=1 &notit;", "awww.so"],
)
def test_what_only_looks_like_markup_stays(text):
    assert without_markup(text) == text


@pytest.mark.parametrize("piece", ["<!--", "<script>", "<a b='", '<a b="c" ', "<a ", "&", "www."])
def test_markup_that_never_closes_hides_nothing_and_takes_no_quadratic_time(piece):
    assert without_markup(piece * 30_000 + " end").endswith(" end")


@given(st.lists(st.tuples(st.sampled_from(["p", "div", "li"]), st.text("ab <>&'\"é"))))
def test_a_well_formed_page_has_the_text_that_pythons_parser_finds(elements):
    page = "".join(f'<{t} id="{html.escape(x)}">{html.escape(x)}</{t}>' for t, x in elements)
    parser, found = HTMLParser(), []
    parser.handle_data = found.append
    parser.feed(page)
    assert without_markup(page).split() == " ".join(found).split()


PIECES = ["<b>", "</p>", "<!--", "-->", "&amp;", "&eacute;", "lt;", "http://x.y", *"<> aé", "Ab"]


@pytest.mark.parametrize(
    "options",
    [{"ngram_range": (1, 2)}, {"token_pattern": r"\S+"}, {"analyzer": "char_wb"}],
    ids=str,
)
@settings(max_examples=40)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_every_path_finds_the_terms_of_the_plain_text(options, text):
    analyzer = Analyzer(strip_markup=True, **options)
    expected = Counter(TermReader(Analyzer(**options)).terms(without_markup(text)))
    names = sorted({*expected, *TermReader(Analyzer(**options)).terms(text), "unused"})
    terms = Terms.of(Strings.of(names), analyzer)
    for texts in ([text], iter([text]), pa.array([text])):
        assert terms.matrix(texts, 1).to_scipy().toarray().tolist() == [
            [expected[n] for n in names]
        ]
    spans = TermReader(analyzer).spans(text, names)
    assert {name: len(spans[name]) for name in names if spans[name]} == expected


@pytest.mark.parametrize(
    ("term", "written"),
    [("café", ["Caf&eacute;"]), ("plot", ["plot", "p</b>lot"]), ("_link_", ["http://x.org/plot"])],
)
def test_a_term_is_found_in_the_source(term, written):
    text = '<p id="plot">plot<br>Caf&eacute; http://x.org/plot <b>p</b>lot'
    spans = TermReader(Analyzer(strip_markup=True)).spans(text, [term])[term]
    assert [text[start:end] for start, end in spans] == written


def test_a_link_is_looked_up_as_a_link():
    assert term_of("https://x.org", Analyzer(strip_markup=True)) == "_link_"


def test_a_text_whose_tags_are_all_escaped_is_stripped_of_them():
    page = (
        '<p class="x">the <a href="http://example.org/?a=1&amp;b=2">match</a>&nbsp;ended<br /></p>'
    )
    assert without_markup(html.escape(page)).split() == ["the", "match", "ended"]
    start = (plain := without_markup(html.escape(page))).index("match")
    first, last = SourceMap(html.escape(page)).span(start, start + 5)
    assert html.escape(page)[first:last] == plain[start : start + 5]


@pytest.mark.parametrize("text", ["use vector&lt;int&gt; here", "<p>end it with &lt;/div&gt;</p>"])
def test_escaped_tags_that_a_text_is_about_stay(text):
    assert "<" in without_markup(text)
