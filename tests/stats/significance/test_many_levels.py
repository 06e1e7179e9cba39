"""A column does not come first just because it has many levels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import chisift

STRENGTHS = [
    "cramers_v",
    "info_gain_categorical",
    "gain_ratio",
    "symmetrical_uncertainty",
    "information_value",
]


def one_real_column(seed):
    """Column 0 has two levels and matters. The other 30 are noise, with Zipf-distributed levels."""
    random, y = np.random.default_rng(seed), np.arange(2000) < 60
    noise = np.minimum(random.zipf(1.5, (2000, 30)), np.geomspace(5, 500, 30).astype(int))
    return np.column_stack([random.random(2000) < np.where(y, 0.6, 0.3), noise]), y


@pytest.mark.slow
@pytest.mark.parametrize("method", ["chi2_categorical", *STRENGTHS])
def test_the_real_column_comes_first(method):
    def wins(exact):
        tables = map(one_real_column, range(100))
        runs = (chisift.score(*each, method, nominal=range(31), exact=exact) for each in tables)
        return sum(scores.ranking[0] == 0 for scores in runs)

    assert wins(exact=True) >= 90
    assert wins(exact=False) < 90


def test_bergsmas_v_on_the_telco_table(shared):
    frame, names = pd.read_csv(shared / "telco.csv"), ["ZipCode", "City", "Contract"]
    scores = chisift.score(frame[names], frame.Churn, "cramers_v", nominal=names)
    np.testing.assert_allclose(scores.score, [0.497896, 0.418507, 0.410116], atol=1e-6)
    np.testing.assert_allclose(scores.corrected, [0.115984, 0.122345, 0.409798], atol=1e-6)
    assert scores.to_pandas().feature.tolist() == ["Contract", "City", "ZipCode"]
    assert "0.4098" in repr(scores)
    assert " 0.410 " in repr(chisift.score(frame[names], frame.Churn))


@pytest.mark.parametrize("method", STRENGTHS)
def test_the_order_follows_what_is_shown_and_the_textbook_follows_the_score(method):
    X, y = one_real_column(0)
    valid, textbook = (chisift.score(X, y, method, nominal=range(31), exact=e) for e in (1, 0))
    np.testing.assert_array_equal(valid.score, textbook.score)
    is_in_order = (np.diff(valid.to_pandas().corrected) <= 0).all()
    assert is_in_order == (method != "cramers_v") == ("come last" not in repr(valid))
    assert (np.diff(textbook.to_pandas().score) <= 0).all()
    assert (valid.corrected <= valid.score).all()


def test_a_column_that_is_tried_two_ways_pays_for_both_in_lists_too():
    x = np.arange(400) % 20
    y = np.arange(400) < 200 + 150 * (x == 7)
    counts = chisift.count(pd.DataFrame({"x": x}), y)
    assert "tried" in counts.score().readings[0]
    found = counts.lookup("x")
    for row in found:
        inside, outside = row["in_class"], row["outside"]
        size = np.sum(y == row["class"])
        p = stats.fisher_exact([[inside, outside], [size - inside, 400 - size - outside]]).pvalue
        assert 10 ** row["log10_p"] == pytest.approx(min(2 * p, 1))
