"""What is read, printed, adjusted, selected and ordered by is one p-value, and a valid one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import chi2

import chisift

TESTS = ["chi2", "chi2_docs", "chi2_tokens", "g2", "g2_tokens", "chi2_categorical", "chi2_trend"]
OF_SUMS = ["chi2", "chi2_tokens", "g2_tokens"]


def bursts(n_classes=2, n_rows=300, seed=0):
    """Return counts of which every fourth column marks class 0."""
    random, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    means = np.geomspace(0.02, 2, 40) * np.where((y[:, None] == 0) & (np.arange(40) % 4 == 0), 4, 1)
    return random.negative_binomial(0.5, 0.5 / (0.5 + means)), y


def test_a_feature_in_one_case_only():
    X, y = (np.arange(1000) == 0)[:, None], np.arange(1000) < 10
    valid, textbook = (chisift.score(X, y, "chi2_docs", exact=each) for each in (True, False))
    assert valid.score == textbook.score == pytest.approx(99.099, abs=1e-3)
    assert valid.pvalue == pytest.approx(0.01)
    assert textbook.pvalue == pytest.approx(2.4e-23, 0.01, 0)
    assert repr(valid).splitlines()[2].split()[3] == "0.01"
    for method in ("chi2", "chi2_trend", "chi2_categorical"):
        assert 0.01 <= chisift.score(X, y, method).pvalue[0] * (1 + 1e-9) < 0.012


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("method", TESTS)
def test_every_reading_of_p_agrees(method, n_classes):
    X, y = bursts(n_classes)
    scores = chisift.score(X, y, method, details=True)
    table, p = scores.to_pandas().sort_values("feature"), scores.pvalue
    np.testing.assert_allclose(10**scores.log10_pvalue, p)
    np.testing.assert_allclose(10**table.log10_p, p)
    q = stats.false_discovery_control(p)
    np.testing.assert_allclose(10**table.log10_q, q)
    for control, passes in {"fdr": q <= 0.05, "fwe": p < 0.05 / 40, "fpr": p < 0.05}.items():
        assert 0 < passes.sum() < 20
        selector = chisift.Selector(method, alpha=0.05, control=control).fit(X, y)
        assert selector.get_support().tolist() == passes.tolist()
        np.testing.assert_array_equal(selector.pvalues_, p)
    assert "*" not in repr(scores)


@pytest.mark.parametrize("method", TESTS)
def test_lists_of_two_classes_have_the_rankings_p(method):
    X, y = bursts()
    X = X > 0 if method == "chi2_categorical" else X
    counts = chisift.count(X, y, categorical=method in ("chi2_categorical", "chi2_trend"))
    p = chisift.score(X, y, method).pvalue
    np.testing.assert_allclose(counts.score(method).pvalue, p, 1e-6)
    top = counts.top(100, method, direction="both", details=True)
    for found in (top, counts.lookup([4, 36], method)):
        columns = [int(str(name).split()[0]) for name in found["feature"]]
        np.testing.assert_allclose(10 ** found["log10_p"], p[columns], 1e-6)
        assert (found["log10_q"] >= found["log10_p"] - 1e-12).all()


@pytest.mark.parametrize("method", OF_SUMS)
def test_sums_in_two_of_several_classes_say_why_they_have_no_p(method):
    X, y = bursts(3)
    found = chisift.count(X, y).top(40, method, classes=0, against=1)
    assert np.isnan(found["log10_p"]).all()
    assert "count their rows alone" in " ".join(found.notes)


@pytest.mark.parametrize("method", TESTS)
def test_the_textbook_value_is_the_chi_squared_tail(method):
    X, y = bursts()
    options = {"nominal": range(40)} if method == "chi2_categorical" else {}
    valid, textbook = (chisift.score(X, y, method, exact=each, **options) for each in (True, False))
    np.testing.assert_array_equal(valid.score, textbook.score)
    tail = stats.chi2.logsf(textbook.score, textbook.df) / np.log(10)
    np.testing.assert_allclose(textbook.log10_pvalue, tail, atol=1e-9)
    assert (np.diff(tail[textbook.ranking]) >= -1e-9).all()


def test_the_drop_in_keeps_scikit_learns_values():
    X, y = bursts(3)
    np.testing.assert_allclose(chisift.chi2(X, y), chi2(X, y), atol=1e-20)
    np.testing.assert_allclose(chisift.score(X, y, "chi2", exact=False).pvalue, chi2(X, y)[1])


@pytest.mark.parametrize("method", OF_SUMS)
def test_sums_get_nearly_the_p_of_shuffling(method):
    X, y = bursts()
    random, scores = np.random.default_rng(0), chisift.score(X, y, method)
    values = X - (X.sum(1, keepdims=True) / X.sum() if "tokens" in method else 1 / len(X)) * X.sum(
        0
    )
    shuffled = random.permuted(np.tile(y, (10_000, 1)), axis=1) @ values
    by_shuffling = (np.abs(shuffled) >= np.abs(y @ values) - 1e-9).mean(axis=0)
    at = (by_shuffling > 0.01) & ((X > 0).sum(0) > 30)
    assert at.sum() > 15
    ratios = scores.pvalue[at] / by_shuffling[at]
    assert 0.8 < ratios.min() <= ratios.max() < (1.3 if method == "chi2" else 1.7)


@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_the_p_of_sums_does_not_depend_on_units(scale):
    X, y = bursts()
    expected = chisift.score(X, y, "chi2").pvalue
    np.testing.assert_allclose(chisift.score(X * scale, y, "chi2").pvalue, expected, 1e-6)


@pytest.mark.parametrize("method", OF_SUMS)
def test_the_p_of_sums_is_the_same_by_every_route(method, tmp_path):
    X, y = bursts(3)
    X[:, 0] += 1  # so that no text is empty
    expected, names = chisift.score(X, y, method).pvalue, [f"w{j:02}" for j in range(40)]
    texts = [" ".join(np.repeat(names, row)) for row in X]
    added = chisift.count(X[:100], y[:100]) + chisift.count(sparse.csr_array(X[100:]), y[100:])
    added.save(tmp_path / "counts")
    batches = chisift.Selector(method).partial_fit(X[:7], y[:7]).partial_fit(X[7:], y[7:])
    for found in (
        chisift.score(sparse.csc_array(X), y, method).pvalue,
        added.score(method).pvalue,
        chisift.load(tmp_path / "counts").score(method).pvalue,
        batches.pvalues_,
        chisift.count_text(texts, y).score(method).pvalue,
        (chisift.count_text(texts[:5], y[:5]) + chisift.count_text(texts[5:], y[5:]))
        .score(method)
        .pvalue,
    ):
        np.testing.assert_allclose(found, expected, 1e-6)


def test_a_table_is_ordered_by_the_p_that_it_shows():
    scores = chisift.score(*bursts(), "chi2_categorical")
    assert (np.diff(scores.to_pandas().log10_p) >= 0).all()


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: chisift.score(pd.DataFrame(bursts()[0] / 3), bursts()[1], bins="mdl"), "fits"),
        (lambda: chisift.score([[9, 50], [0, 1]], [0, 1], "chi2"), "one document"),
    ],
)
def test_where_no_valid_p_can_be_had_there_is_none_and_a_reason(call, reason):
    scores = call()
    assert scores.pvalue is None
    assert reason in repr(scores)
    with pytest.raises(ValueError, match=f"{reason}.*exact=False"):
        scores.select(alpha=0.05)


def test_changing_the_matrix_before_reading_p_is_an_error():
    X, y = bursts()
    scores = chisift.score(X, y, "chi2")
    X *= 2
    with pytest.raises(ValueError, match="X was changed"):
        scores.select(alpha=0.05)


@pytest.mark.slow
def test_power_on_real_text(shared):
    rows = pd.read_parquet(shared / "banking.parquet")
    counts = chisift.count_text(rows.text, rows.label)
    assert len(counts.score("chi2_docs").select(alpha=0.05)) >= 1000
    assert len(counts.score("chi2").select(alpha=0.05)) >= 800
