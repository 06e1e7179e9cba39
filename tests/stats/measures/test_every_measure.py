"""Every registered measure, in every way of combining, against the plain references."""

from functools import partial

import numpy as np
import pytest
import references as plain
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from references import assert_close, sample
from scipy import sparse, stats

import chisift
import chisift.pipeline
from chisift.stats.measures import term_strength as strength
from chisift.stats.registry import MEASURES

# These two and forward have their references in tests/conditional and tests/significance.
COUNTING = [name for name in MEASURES if name not in ("chi2_trend", "information_value")]
PAIRS = [(name, way) for name in COUNTING for way in MEASURES[name].combines if way != "forward"]
SCORED = [pair for pair in PAIRS if pair[1] in ("joint", "max", "avg")]
TURNS = [pair for pair in PAIRS if pair[1] in ("round_robin", "cover")]
CONTAINERS = [np.asarray, sparse.csr_array, sparse.csc_array]


def case(name):
    """Return X, y and the weights."""
    rng = np.random.default_rng(1)
    X, y = sample(n_classes={"two classes": 2, "many classes": 7}.get(name, 3))
    if name in ("several labels", "an unused label"):
        y = rng.random((len(X), 4)) < [0.2, 0.5, 0.7, 0.3 * (name == "several labels")]
        X[:, 0] = ~y.any(axis=1) | (np.arange(len(X)) == y.sum(axis=1).argmax())
    weights = {"weights": rng.random(len(X)) * 3, "a weightless class": 2.0 * (np.ravel(y) != 1)}
    return X, y, weights.get(name)


def cases(pairs):
    single = ["two classes", "many classes", "weights", "a weightless class"]
    several = ["several labels", "an unused label"]
    return [(*p, name) for p in pairs for name in single + several * (p[1] != "joint")]


def check(X, y, weights, method, combine, **options):
    reference = plain.level_scores if method in plain.OF_LEVELS else plain.scores
    score, p = reference(X, y, method, combine, weights, **options)
    for container in CONTAINERS:
        scores = partial(chisift.score, container(X), y, method, combine, sample_weight=weights)
        found = scores(exact=False, **options)
        assert_close(found.score, score)
        assert_close(scores(**options).score, score)
        if method in plain.TESTS and combine != "avg":
            np.testing.assert_allclose(found.pvalue, p, rtol=1e-6)
            np.testing.assert_allclose(10**found.log10_pvalue, p, rtol=1e-6)
        else:
            assert (found.pvalue, found.log10_pvalue, found.df) == (None, None, None)


def test_every_measure_has_a_reference():
    assert set(COUNTING) == {*plain.PER_CLASS, *plain.OF_LEVELS, *plain.UNLABELLED}


@pytest.mark.parametrize(("method", "combine", "name"), cases(SCORED))
def test_scores(method, combine, name):
    check(*case(name), method, combine)


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_tokens"])
@pytest.mark.parametrize("combine", ["max", "avg"])
def test_yates(method, combine):
    check(*case("many classes"), method, combine, yates=True)


def test_yates_is_scipys():
    X, y = sample(n_classes=2)
    table = stats.contingency.crosstab(X[:, 0] > 0, y).count
    found = chisift.score(X, y, "chi2_docs", "joint", yates=True, exact=False)
    assert_close([found.score[0], found.pvalue[0]], stats.chi2_contingency(table)[:2])


@settings(max_examples=100)
@given(arrays(np.int64, (7, 3), elements=st.integers(0, 2)), st.data(), st.sampled_from(SCORED))
def test_tiny_tables(X, data, pair):
    y = [0, 1, *data.draw(st.lists(st.integers(0, 3), min_size=5, max_size=5))]
    check(np.column_stack([X, np.ones(7, np.int64)]), y, None, *pair)


@pytest.mark.parametrize(("method", "combine"), SCORED)
def test_totals_of_a_million_million(method, combine):
    """Columns that are nearly independent, nearly everywhere, and nearly nowhere."""
    X = np.array([[1, 1, 0], [0, 1, 0]] * 3 + [[0, 0, 1], [1, 0, 0]])
    weights = np.array([3, 1, 6, 2, 9, 3, 0, 0]) * 10**11 + [700_001, 0, 3, 0, 0, 400_003, 1, 2]
    check(X, [0, 0, 1, 1, 2, 2, 0, 1], weights, method, combine)


@pytest.mark.parametrize(("method", "combine", "name"), cases(TURNS))
@pytest.mark.slow
def test_turns(method, combine, name):
    X, y, weights = case(name)
    picks = plain.turns(X, y, method, 7 * (combine == "cover"), weights)
    rest = [j for j in range(X.shape[1]) if j not in picks]
    for container in CONTAINERS:
        how_many = {"k": 7} if combine == "cover" else {}
        found = chisift.score(container(X), y, method, combine, sample_weight=weights, **how_many)
        assert found.ranking.tolist() == [*picks, *rest]
        assert_close(found.score[found.ranking], [*picks.values(), *[0] * len(rest)])
        assert found.pvalue is None


def test_cover_passes_over_a_redundant_term():
    X = [[1, 1, 0]] * 4 + [[0, 0, 1]] * 3 + [[0, 0, 0]] * 7
    y = [0] * 7 + [1] * 7
    assert chisift.score(X, y, "chi2_docs", "round_robin").ranking.tolist() == [0, 1, 2]
    assert chisift.score(X, y, "chi2_docs", "cover").ranking.tolist() == [0, 2, 1]


def test_cover_stays_accurate_after_many_halvings():
    X, y = sample(12, 44, 2, density=0.8)
    weights = np.random.default_rng(0).random(12)
    picks = plain.turns(X, y, "chi2_docs", 60, weights)
    found = chisift.score(X, y, "chi2_docs", "cover", sample_weight=weights)
    assert found.ranking[: len(picks)].tolist() == list(picks)
    np.testing.assert_allclose(found.score[list(picks)], np.array([*picks.values()], float), 1e-9)


@pytest.mark.parametrize(("combine", "k"), [("round_robin", 0), ("cover", 1000)])
def test_turns_skip_what_min_df_sets_aside(combine, k):
    X, y = sample()
    picks = plain.turns(X, y, "chi2_docs", k, closed=np.flatnonzero((X > 0).sum(axis=0) < 14))
    found = chisift.score(X, y, "chi2_docs", combine, min_df=14)
    assert found.ranking[: len(picks)].tolist() == list(picks)


@pytest.mark.parametrize("method", [name for name in COUNTING if name != "term_strength"])
def test_all_routes_agree_and_whole_weights_are_repeated_rows(method):
    X, y = sample()
    weights = np.arange(len(X)) % 4
    scores = chisift.score(X.repeat(weights, axis=0), y.repeat(weights), method)
    joint = ["chi2", "info_gain", *plain.OF_LEVELS]
    assert scores.combine == (
        None if method == "doc_freq" else "joint" if method in joint else "max"
    )
    counts = chisift.count(X, y, sample_weight=weights, categorical=method in plain.OF_LEVELS)
    assert_close(counts.score(method).score, scores.score)
    assert_close(chisift.Selector(method).fit(X, y, weights).scores_, scores.score)


@pytest.mark.parametrize(("method", "combine"), PAIRS)
def test_one_class_scores_zero_with_a_warning(method, combine):
    with pytest.warns(UserWarning, match="only one class") as caught:
        scores = chisift.score(sample()[0], ["a"] * 40, method, combine, sample_weight=0.1)
    assert caught[0].filename == __file__
    assert not scores.score.any()
    assert scores.pvalue is None or (scores.pvalue == 1).all()


@pytest.mark.parametrize(("method", "combine"), PAIRS)
def test_a_matrix_of_zeros_scores_zero(method, combine):
    for container in CONTAINERS:
        scores = chisift.score(container(np.zeros((4, 2), np.int64)), [0, 0, 1, 2], method, combine)
        assert scores.score.tolist() == [0, 0]
        assert scores.pvalue is None or scores.pvalue.tolist() == [1, 1]


def test_several_labels_default_to_max():
    assert chisift.score(*case("several labels")[:2], "info_gain").combine == "max"


def test_doc_freq_needs_no_labels():
    X, _ = sample()
    assert chisift.score(X, method="doc_freq").score.tolist() == (X > 0).sum(axis=0).tolist()


@pytest.mark.parametrize("related", [0, 1, 4, 10, 1000])
@pytest.mark.parametrize("block", [200, 1 << 21])
def test_term_strength(related, block, monkeypatch):
    monkeypatch.setattr(strength, "_BLOCK", block)
    X, _ = sample(50, 30, density=0.2)
    X[7] = 0
    found = chisift.score(X, method="term_strength", related=related)
    assert_close(found.score, plain.term_strength(X, related))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_term_strength_ignores_the_scale(scale):
    X, _ = sample(50, 30, density=0.2)
    assert_close(chisift.score(X * scale, method="term_strength").score, plain.term_strength(X, 10))


def test_term_strength_samples_a_large_corpus_and_says_so():
    rows = np.arange(20_001)
    X = sparse.csr_array((np.ones(len(rows)), (rows, rows % 5000)))
    with pytest.warns(UserWarning, match="a sample of 20,000 of the 20,001"):
        assert chisift.score(X, method="term_strength").score.any()


def test_term_strengths_sample_follows_the_seed(monkeypatch):
    monkeypatch.setattr(strength, "MOST_DOCUMENTS", 30)
    with pytest.warns(UserWarning, match="random_state="):
        first, again, other = [
            chisift.score(sample(90)[0], method="term_strength", random_state=seed).score.tolist()
            for seed in (1, 1, 2)
        ]
    assert first == again != other
