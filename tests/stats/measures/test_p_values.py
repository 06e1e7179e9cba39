"""The tail of the chi-squared distribution, before and past underflow."""

import mpmath
import numpy as np
import pytest
from scipy import stats

import chisift
from chisift.stats.significance.tails import log10_pvalues, pvalues

DFS = [1, 2, 3, 4, 9, 19, 50, 199, 200, 201, 1999, 10_000, 99_999, 100_000]


def log10_tail(statistic, df):
    with mpmath.workdps(40):
        a, y = mpmath.mpf(df) / 2, mpmath.mpf(statistic) / 2
        front = a * mpmath.log(y) - y - mpmath.loggamma(a)
        if y < a:
            lower = mpmath.exp(front) * mpmath.hyp1f1(1, a + 1, y, maxterms=10**6) / a
            return float(mpmath.log1p(-lower) / mpmath.log(10))
        # Γ(a, y) = yᵃ⁻¹ e⁻ʸ ∫ (1 + t / y)ᵃ⁻¹ e⁻ᵗ dt
        integral = mpmath.quad(
            lambda t: mpmath.exp((a - 1) * mpmath.log1p(t / y) - t), [0, 30, 1000, mpmath.inf]
        )
        return float((front + mpmath.log(integral / y)) / mpmath.log(10))


@pytest.mark.parametrize("df", DFS)
def test_p_is_scipys(df):
    statistic = np.concatenate([[0, 1e300], np.geomspace(1e-12, 3 * df + 3000, 3000)])
    expected = stats.chi2.sf(statistic, df)
    for dfs in (df, np.full(len(statistic), df)):
        np.testing.assert_allclose(pvalues(statistic, dfs), expected, rtol=1e-9, atol=1e-300)


@pytest.mark.slow
@pytest.mark.parametrize("df", DFS)
def test_log10_p_is_mpmaths(df):
    statistic = np.array([0.95 * df, df + 1.9, df + 2.1, 1.2 * df, 3 * df + 2000, 1e7, 1e15])
    expected = [log10_tail(each, df) for each in statistic]
    np.testing.assert_allclose(log10_pvalues(statistic, df), expected, rtol=1e-9)


@pytest.mark.parametrize("df", [0, 1, 2, 1000])
def test_a_statistic_of_zero_has_p_one(df):
    assert pvalues(np.zeros(1), df).tolist() == [1]
    assert repr(log10_pvalues(np.zeros(1), df).item()) == "0.0"


@pytest.mark.parametrize("method", ["chi2_docs", "g2", "chi2_categorical"])
@pytest.mark.parametrize("combine", ["joint", "max"])
def test_small_expected_counts_are_flagged(method, combine):
    X = np.arange(60)[:, None] < [14, 15, 45, 46]  # a third of each margin is expected
    scores = chisift.score(X, np.arange(60) % 3, method, combine)
    assert scores.low_expected.tolist() == [True, False, False, True]
