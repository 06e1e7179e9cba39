"""The shortcuts that `cover` takes change nothing."""

import numpy as np
import pytest
from scipy import sparse

import chisift
from chisift.selection import cover
from chisift.stats.crosstab import Crosstab
from chisift.stats.registry import MEASURES, Counted

READS_TABLES = (Counted.SUMS, Counted.DOC_FREQ, Counted.DOC_AND_TERM_FREQ, Counted.TOKENS)
METHODS = [name for name, measure in MEASURES.items() if measure.counts in READS_TABLES]


def data(seed):
    """Return rare and common features, many of them equal, and some entries stored twice."""
    generator = np.random.default_rng(seed)
    X = (generator.random((60, 70)) < generator.random(70) ** 3) * generator.integers(
        1, 4, (60, 70)
    )
    X = sparse.csr_array(X[:, generator.integers(0, 70, 120)])
    X = sparse.csr_array((X.data.repeat(2), X.indices.repeat(2), 2 * X.indptr), X.shape)
    y = generator.integers(0, 3, 60) if seed % 2 else generator.random((60, 4)) < 0.4
    weights = (None, generator.integers(0, 3, 60), 10 ** generator.uniform(-6, 6, 60))
    return X, y, weights[seed % 3]


def whole_front(starts, classes, values, occurrences, outside, features, closed, front):
    rows = [
        (turn, cell, cell, cell, cell + 1)
        for turn, c in enumerate(classes)
        for cell in starts[c] + np.flatnonzero(~closed[features[starts[c] : starts[c + 1]]])
    ]
    front[: len(rows)] = np.reshape(rows, (-1, 5))
    return len(rows)


@pytest.mark.parametrize("method", METHODS)
def test_the_front_gives_what_every_cell_does(method, monkeypatch):
    def scores():
        for X, y, weights in map(data, range(6)):
            yield chisift.score(X, y, method, "cover", k=100, sample_weight=weights)

    found = list(scores())
    monkeypatch.setattr(cover, "find_front", whole_front)
    for ours, expected in zip(found, scores(), strict=True):
        np.testing.assert_array_equal(ours.ranking, expected.ranking)
        np.testing.assert_array_equal(ours.score, expected.score)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1, 0.25, 100])
def test_a_dense_matrix_gives_what_a_sparse_one_does(method, scale):
    for X, y, weights in map(data, (0, 1, 3, 4)):
        expected = chisift.score(X * scale, y, method, "cover", k=100, sample_weight=weights)
        for order in "CF":
            dense = X.toarray(order) * scale
            ours = chisift.score(dense, y, method, "cover", k=100, sample_weight=weights)
            np.testing.assert_array_equal(ours.ranking, expected.ranking)
            np.testing.assert_allclose(ours.score, expected.score, 1e-12)


@pytest.mark.parametrize("yates", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_a_marking_score_rises_with_a_and_falls_with_b(method, yates):
    measure, generator = MEASURES[method], np.random.default_rng(0)
    size, rest = 10 ** generator.uniform(-2, 5, (2, 5000))
    a, b = (size, rest) * generator.random((2, 5000)) ** 4 * 0.9
    occurrences = a * 10 ** generator.uniform(0.1, 2, 5000)
    tally = Crosstab(measure.counts, *[None] * 8, yates)

    def values(a, b, occurrences):
        return tally.tables(a, a + b, size, occurrences, size + rest).marking(measure.formula)

    plain = values(a, b, occurrences)
    assert np.isfinite(plain).sum() > 1000
    for better in [(1.1 * a, b, occurrences), (a, b / 1.1, occurrences), (a, b, 2 * occurrences)]:
        assert (values(*better) >= plain - 1e-12 * np.abs(plain)).all()


@pytest.fixture
def corpus():
    generator = np.random.default_rng(0)
    texts = [" ".join(f"t{j}" for j in generator.zipf(1.3, 12) % 80) for _ in range(90)]
    return texts, np.arange(90) % 3


@pytest.mark.parametrize("combine", ["cover", "round_robin"])
@pytest.mark.parametrize("k", [0, 1, 25, 70])
def test_the_terms_kept_are_the_start_of_the_whole_order(corpus, combine, k):
    X = chisift.TextSelector(k="all").fit_transform(*corpus)
    options = {"k": k} if combine == "cover" else {}
    whole = chisift.score(X, corpus[1], "info_gain", combine, **options)
    selector = chisift.TextSelector("info_gain", k, combine=combine).fit(*corpus)
    np.testing.assert_array_equal(
        selector.scores_[selector.ranking_], whole.score[whole.ranking[:k]]
    )


def test_discounts_end_early_only_if_every_feature_is_kept(monkeypatch):
    monkeypatch.setattr("chisift.pipeline.choosing.CHOSEN", 7)
    X, y, _ = data(1)
    for k, discounted in [("all", 7), (120, 7), (119, 119)]:
        selector = chisift.Selector("g2", k, combine="cover").fit(X, y)
        expected = chisift.score(X, y, "g2", "cover", k=discounted)
        np.testing.assert_array_equal(selector.ranking_, expected.ranking)
