"""Frequencies and sampling weights, through the public functions."""

import numpy as np
import pytest
from scipy import sparse

import chisift

TESTS = ["chi2", "chi2_docs", "chi2_tokens", "g2", "g2_tokens", "chi2_categorical", "chi2_trend"]
RANDOM = np.random.default_rng(0)
Y = (np.arange(400) < 60) * 1
X = RANDOM.poisson(np.where((Y[:, None] == 1) & (np.arange(20) < 3), 1.5, 0.5))
WHOLE, UNEVEN = RANDOM.integers(1, 4, 400), RANDOM.lognormal(0, 0.5, 400)


@pytest.mark.parametrize("method", TESTS)
def test_whole_weights_are_repeated_rows(method):
    repeated = chisift.score(X.repeat(WHOLE, axis=0), Y.repeat(WHOLE), method)
    weighted = chisift.score(X, Y, method, sample_weight=WHOLE)
    np.testing.assert_allclose(weighted.pvalue, repeated.pvalue, 1e-6)


@pytest.mark.parametrize("method", TESTS)
def test_the_scale_of_sampling_weights_changes_no_p(method):
    expected = chisift.score(X, Y, method, sample_weight=UNEVEN)
    assert sorted(expected.select(alpha=0.001)[:3]) == [0, 1, 2]
    for scale in (1e-3, 1e4):
        found = chisift.score(sparse.csr_array(X), Y, method, sample_weight=UNEVEN * scale)
        np.testing.assert_allclose(found.pvalue, expected.pvalue, 0.05)


@pytest.mark.parametrize("method", TESTS)
def test_weight_type_changes_p_and_no_score(method):
    weights = WHOLE * 1000
    plain = chisift.score(X, Y, method, sample_weight=weights)
    survey = chisift.score(X, Y, method, sample_weight=weights, weight_type="sampling")
    np.testing.assert_array_equal(plain.score, survey.score)
    assert len(plain.select(alpha=0.01)) > 15
    assert sorted(survey.select(alpha=0.001)) == [0, 1, 2]
    selector = chisift.Selector(method, alpha=0.01, weight_type="sampling").fit(X, Y, weights)
    np.testing.assert_allclose(selector.pvalues_, survey.pvalue)


@pytest.mark.parametrize("method", ["chi2_docs", "g2", "chi2_categorical", "chi2_trend"])
def test_counts_keep_what_sampling_weights_need(method):
    is_table = method in ("chi2_categorical", "chi2_trend")
    counts = chisift.count(X, Y, sample_weight=UNEVEN, categorical=is_table)
    expected = chisift.score(X, Y, method, sample_weight=UNEVEN)
    np.testing.assert_allclose(
        counts.score(method).pvalue, expected.pvalue, 0.2 if "trend" in method else 1e-6
    )
    top = counts.top(3, method, classes=1, details=True)
    assert (top["log10_p"] <= top["log10_q"]).all()
    assert top["log10_q"][0] < -3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("against", [None, 2])
def test_a_short_list_under_sampling_weights_has_the_p_of_all_the_columns(form, against):
    y = np.where(Y == 1, 0, 1 + np.arange(400) % 2)
    rows = np.flatnonzero((y != 1) | (against is None))
    expected = chisift.score(X[rows], y[rows] == 0, "chi2_docs", sample_weight=UNEVEN[rows])
    counts = chisift.count(form(X), y, sample_weight=UNEVEN)
    top = counts.top(5, classes=0, against=against, direction="both")
    np.testing.assert_allclose(top["log10_p"], expected.log10_pvalue[top["feature"]], 1e-9)


def test_a_term_that_never_occurs_has_a_p_of_1_under_sampling_weights():
    texts = [" ".join(f"w{j}" for j in np.flatnonzero(row)) for row in X]
    counts = chisift.count_text(texts, Y, sample_weight=UNEVEN)
    with pytest.warns(UserWarning, match="No text has 'nowhere'"):
        found = counts.lookup(["nowhere", "w0"], classes=1)
    expected = chisift.score(X, Y, "chi2_docs", sample_weight=UNEVEN).log10_pvalue[0]
    np.testing.assert_allclose(found["log10_p"], [0, expected], 1e-9)


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_categorical"])
def test_counts_under_sampling_weights_add_and_save(method, tmp_path):
    options = {"categorical": method != "chi2_docs"}
    halves = (slice(0, None, 2), slice(1, None, 2))
    total = sum(chisift.count(X[at], Y[at], sample_weight=UNEVEN[at], **options) for at in halves)
    total.save(tmp_path / "counts")
    expected = chisift.score(X, Y, method, sample_weight=UNEVEN).pvalue
    for counts in (total, chisift.load(tmp_path / "counts")):
        np.testing.assert_allclose(counts.score(method).pvalue, expected, 1e-6)


@pytest.mark.parametrize("method", TESTS)
def test_equal_sampling_weights_give_about_the_unweighted_p(method):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 300)
    x = np.maximum(random.normal(size=(300, 2)) + np.outer(y, [1, 0]), 0)
    x = x + random.random((300, 2)) * (method == "chi2_categorical")
    weighted = chisift.score(x, y, method, sample_weight=np.full(300, 1 / 300))
    expected = chisift.score(x, y, method).log10_pvalue[0]
    assert weighted.log10_pvalue[0] == pytest.approx(expected, 0.2)


def test_counts_of_sums_under_sampling_weights_say_why_they_have_no_p():
    scores = chisift.count(X, Y, sample_weight=UNEVEN).score("chi2")
    assert scores.pvalue is None
    assert "needs the rows" in scores.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_type": "sampling"}, "without sample_weight"),
        ({"weight_type": "frequency", "sample_weight": UNEVEN}, "Frequencies are whole"),
        ({"weight_type": "survey", "sample_weight": WHOLE}, "frequency.*sampling"),
    ],
)
def test_a_weight_type_that_does_not_fit(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.score(X, Y, **options)
