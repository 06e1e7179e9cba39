"""Values from the literature, and small inputs that each stand for a kind of fault."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from references import assert_close
from scipy import sparse

import chisift

Y4, Y8 = [0, 0, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1]


def columns(*values):
    return np.array(values).T


def of_table(cells, method, **options):
    """Score the table A, B, C, D; the second column makes it the token table too."""
    X = [[1, 0], [1, 0], [0, 1], [0, 1]]
    return chisift.score(X, [0, 1, 0, 1], method, sample_weight=cells, **options)


@pytest.mark.parametrize(
    ("cells", "methods", "yates", "value"),
    [
        ((49, 27652, 141, 774106), "chi2_docs chi2_categorical", False, 284.2863183),
        ((49, 27652, 141, 774106), "info_gain info_gain_categorical", False, 0.0001105355861),
        ((110, 2442, 111, 29114), "g2 g2_tokens", False, 270.7218769),
        ((5, 1995, 0, 100000), "g2 g2_tokens", False, 39.33052165),
        ((7, 2, 3, 7), "chi2_docs chi2_tokens", False, 4.337160494),
        ((7, 2, 3, 7), "chi2_docs chi2_tokens", True, 2.632438272),
        ((7, 2, 3, 7), "g2 g2_tokens", False, 4.534939332),
        ((1, 0, 1, 5), "chi2_docs", False, 35 / 12),
        ((2, 2, 0, 3), "chi2_docs", False, 21 / 10),
        ((1, 0, 1, 5), "chi2_docs", True, 21 / 80),
        ((2, 2, 0, 3), "chi2_docs", True, 35 / 96),
    ],
)
def test_published_table(cells, methods, yates, value):
    for method in methods.split():
        assert of_table(cells, method, yates=yates).score[0] == approx(value, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("method", "values"),
    [
        ("chi2_docs", [1000, 988.9, 9.0]),
        ("chi2", [900, 8910, 9000]),
        ("chi2_tf", [1000, 3421.0, 89.8]),
    ],
)
def test_the_low_frequency_defect(method, values):
    X = np.zeros((1000, 3))
    X[:100, 0], X[:99, 1], X[0, 2] = 1, 10, 1000
    assert chisift.score(X, np.arange(1000) < 100, method).score == approx(values, abs=0.05)


@pytest.mark.parametrize("codes", [(0, 1, 2), (9, -400, 10**12), ("b", "", "a"), (0.5, -1.5, 2.0)])
def test_levels_are_not_quantities(codes):
    x = [codes[i] for i in (0, 2, 0, 2, 1, 1, 1, 1)]
    scores = chisift.score(columns(x), Y8, "chi2_categorical", exact=False)
    assert (scores.score[0], scores.df[0], scores.pvalue[0]) == approx((8, 2, 0.0183156), rel=1e-5)


def test_absence_counts_as_much_as_presence():
    x = np.array([1, 1, 1, 1, 1, 1, 0, 0])
    assert_close(chisift.score(columns(x, 1 - x), Y8, "chi2_docs").score, [8 / 3, 8 / 3])


def test_empty_margins():
    X = columns([0, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 0])
    assert chisift.score(X, Y4, "chi2_docs").pvalue == approx([1, 1, 1 / 3])
    scores = chisift.score(X, Y4, "chi2_docs", exact=False)
    assert scores.score.tolist() == [0, 0, 4]
    assert scores.pvalue == approx([1, 1, 0.0455003], abs=1e-7)
    assert chisift.score(np.ones((8, 1)), Y8, "info_gain").score.tolist() == [0]


def test_margins_whose_product_overflows_an_integer():
    cells = [60000, 40000, 40000, 60000]
    X, y = np.repeat([1, 1, 0, 0], cells)[:, None], np.repeat([0, 1, 0, 1], cells)
    scores = chisift.score(X, y, "chi2_docs", exact=False)
    assert (scores.score[0], scores.log10_pvalue[0]) == approx((8000, -1739.2276), abs=1e-4)


def test_ranking_past_underflow():
    scores = chisift.score([[2000, 3000], [0, 0]], [0, 1], exact=False)
    assert_close(scores.score, [2000, 3000])
    assert scores.log10_pvalue == approx([-436.0433, -653.2785], abs=1e-4)
    assert scores.ranking.tolist() == [1, 0]


@pytest.mark.parametrize("width", [3, 4])
def test_an_empty_column_is_not_a_test(width):
    X = np.array([[6, 3, 2, 0], [0, 1, 2, 0]])[:, :width]
    selector = chisift.Selector(alpha=0.05, exact=False).fit(X, [0, 1])
    assert selector.get_support(indices=True).tolist() == [0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_float32_is_summed_in_float64(container):
    X = container(np.array([[2**24], [1]] * 3, np.float32))
    assert chisift.chi2(X, [0, 0, 1, 1, 2, 2])[0].tolist() == [0]


@pytest.mark.parametrize(("method", "value"), [("chi2", 1), ("chi2_docs", 2)])
def test_weights(method, value):
    scores = chisift.score(columns([1, 0, 1, 0]), Y4, method, sample_weight=[3, 1, 1, 3])
    assert_close(scores.score, [value])


def test_each_label_is_tested_against_the_rest():
    counts = chisift.count(columns([1, 1, 0, 0]), [[1, 1], [1, 0], [0, 1], [0, 1]])
    assert_close(counts.top(direction="both")["score"], [4, 4 / 3])


def test_batches_of_one_class_each():
    selector = chisift.Selector(k=1).partial_fit([[2, 0], [1, 1]], [0, 0])
    assert_close(selector.partial_fit([[0, 3], [0, 1]], [1, 1]).scores_, [3, 1.8])
