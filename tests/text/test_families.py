"""Families of words, against their definition in plain Python."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from chisift import pipeline
from chisift.data.rows import Rows
from chisift.data.strings import Strings
from chisift.plan import Plan, Purpose
from chisift.stats.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.families import check_families, shortlist_families
from chisift.text.matrix import Terms
from chisift.text.reading import TermReader


def shortlisted(texts, y, analyzer):
    """Return the vocabulary, its families, and the matrix of both."""
    plan = Plan(Purpose.SCORE, "text", Method("chi2_docs", combine="forward"), analyzer=analyzer)
    counted = pipeline.count(Rows(texts, y), plan)
    table = counted.table
    families = shortlist_families(
        table.names, table.cells, table.sizes, analyzer, multilabel=table.multilabel
    )
    return table.names, families, families.appended_to(counted.data.by_row).to_scipy()


REFUNDS = ["refund me", "refunds", "refunded refunds", "card", "my card", "cards"], [*"aaabbb"]


@pytest.mark.parametrize("y", [REFUNDS[1], [[label, "all"] for label in REFUNDS[1]]])
def test_a_family_has_the_longest_prefix_and_the_sum_of_its_words(y):
    _, families, matrix = shortlisted(REFUNDS[0], y, Analyzer())
    assert families.names.to_list() == ["card*", "refund*"]
    assert matrix.toarray()[:, -2:].T.tolist() == [[0, 0, 0, 1, 1, 1], [1, 1, 2, 0, 0, 0]]
    assert families.members(1, 2) == ["refunds", "refund"]


def test_a_vocabulary_may_have_no_family():
    _, families, matrix = shortlisted(["goal", "vote"], [0, 1], Analyzer())
    assert len(families) == 0
    assert matrix.toarray().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("n_texts", [1, 500])
def test_a_stored_family_matches_new_words(n_texts):
    terms = Terms.of(
        Strings.of(["ref*", "refund", "refund*"]), Analyzer(), ["ref*", "refund*", "x*"]
    )
    settings = json.loads(json.dumps(terms.analyzer.settings))
    for each in (
        Terms.of_plain(terms.as_plain()),
        Terms.of(terms.vocabulary.strings(), Analyzer.of_plain(settings)),
        pickle.loads(pickle.dumps(terms)),
    ):
        matrix = each.matrix(["Refundable refund, referee re"] * n_texts, 1).to_scipy()
        assert matrix.toarray().tolist() == [[3, 1, 2]] * n_texts


@pytest.mark.parametrize("n_texts", [1, 500])
def test_a_token_that_ends_in_a_star_is_no_family(n_texts):
    analyzer = Analyzer(token_pattern=r"\S+")
    terms = Terms.of(Strings.of(["abc*", "xyz*"]), analyzer, ["xyz*"])
    matrix = terms.matrix(["abc* abcd xyz* xyzw"] * n_texts, 1).to_scipy()
    assert matrix.toarray().tolist() == [[1, 2]] * n_texts
    _, families, _ = shortlisted(["abc*", "abcd", "x", "y"], [0, 0, 1, 1], analyzer)
    assert len(families) == 0


def excess_chi2(in_class, outside, size, rest):
    table = np.array([[in_class, size - in_class], [outside, rest - outside]])
    if in_class * rest <= outside * size:
        return 0
    return chi2_contingency(table, correction=False).statistic


WORDS = st.tuples(st.sampled_from(["ab", "abé", "aaaaaaé"]), st.text("aéè", max_size=3)).map(
    "".join
)
TEXTS = st.lists(st.lists(WORDS, min_size=1, max_size=4).map(" ".join), min_size=4, max_size=12)


@pytest.mark.parametrize(
    "options", [{}, {"binary": True}, {"ngram_range": (1, 2)}, {"stem": "french"}], ids=str
)
@settings(max_examples=25)
@given(TEXTS)
def test_families_follow_their_definition(options, texts):
    analyzer, y = Analyzer(**options), np.arange(len(texts)) % 2
    vocabulary, families, matrix = shortlisted(texts, y, analyzer)
    rows = [Counter(TermReader(analyzer).words(text)) for text in texts]
    words, sizes = sorted(set().union(*rows)), np.bincount(y)

    def score(members, c):
        found = np.bincount(y, [len(row.keys() & members) for row in rows])
        return excess_chi2(*np.minimum(found, sizes)[[c, 1 - c]], sizes[c], sizes[1 - c])

    prefixes = sorted({word[:n] for word in words for n in range(3, min(len(word), 8) + 1)})
    named = {frozenset(w for w in words if w.startswith(p)): f"{p}*" for p in prefixes}
    gains = {
        name: max(score(members, c) - max(score({w}, c) for w in members) for c in (0, 1))
        for members, name in named.items()
    }
    names = families.names.to_list()
    assert (
        {n for n in gains if gains[n] > 1e-9} <= {*names} <= {n for n in gains if gains[n] > -1e-9}
    )

    sums = [[sum(row[w] for w in row if w.startswith(n[:-1])) for n in names] for row in rows]
    expected = np.minimum(sums, 1) if analyzer.binary else np.array(sums)
    assert matrix.has_canonical_format
    assert matrix.toarray()[:, len(vocabulary) :].tolist() == expected.tolist()
    for chosen in (np.arange(matrix.shape[1]), np.arange(matrix.shape[1])[::-2]):
        terms = Terms.of((vocabulary + families.names).take(chosen), analyzer, names)
        for documents in (texts, iter(texts)):
            assert (terms.matrix(documents, 1).to_scipy() != matrix[:, chosen]).nnz == 0


@pytest.mark.parametrize("options", [{"analyzer": "char_wb"}, {"ngram_range": (2, 2)}])
def test_families_need_single_words(options):
    with pytest.raises(ValueError, match=r"^families "):
        check_families(Analyzer(**options))
