"""Shares of the tokens, within strata and between groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import chisift

METHODS = ["chi2_tokens", "g2_tokens"]
RANDOM = np.random.default_rng(0)
DONOR = np.repeat(np.arange(24), 30)
Y, SITE, AGE = DONOR % 2, DONOR // 6, RANDOM.normal(size=720)
# Class 1 is read three times as deeply, and only word 0 has a greater share in it.
SHARES = RANDOM.gamma(20, 1 / 20, (24, 40))[DONOR] * RANDOM.gamma(2, 1 / 2, (720, 40))
SHARES[Y == 1, 0] *= 2.5
X = RANDOM.poisson(SHARES * (1 + 2 * Y[:, None]))
WORDS = [f"w{j:02}" for j in range(40)]
TEXTS = [" ".join(np.repeat(WORDS, row)) for row in X]


@pytest.mark.parametrize("method", METHODS)
def test_a_group_counts_with_its_share_of_the_tokens(method):
    sums = pd.DataFrame(X).groupby(DONOR).sum().to_numpy()
    r = stats.pearsonr(sums / sums.sum(axis=1)[:, None], np.arange(24)[:, None] % 2, axis=0)
    scores = chisift.score(X, Y, method, groups=DONOR)
    assert_allclose(scores.score, 23 * r.statistic**2, rtol=1e-6)
    assert scores.select(alpha=0.01).tolist() == [0]
    assert len(chisift.score(X, Y, "chi2", groups=DONOR).select(alpha=0.01)) == 40


def test_strata_shuffle_the_residuals_of_their_own_rows():
    u = v = 0
    for at in (site == SITE for site in range(4)):
        residuals = X[at] - np.outer(X[at].sum(axis=1), X[at].sum(axis=0) / X[at].sum())
        u, v = u + Y[at] @ residuals, v + Y[at].var(ddof=1) * (residuals**2).sum(axis=0)
    assert_allclose(chisift.score(X, Y, "chi2_tokens", given=SITE).score, u**2 / v)


def test_one_stratum_gives_the_plain_test():
    plain = chisift.score(X, Y, "chi2_tokens")
    within = chisift.score(X, Y, "chi2_tokens", given=np.zeros(720, int))
    assert_allclose(within.log10_pvalue, plain.log10_pvalue, rtol=1e-6, atol=1e-9)


def test_a_measurement_gets_the_score_test_of_tokens_in_clusters():
    sm = pytest.importorskip("statsmodels.api")
    lengths, terms = X.sum(axis=1), sm.add_constant(AGE)
    mean = sm.GLM(Y, terms, sm.families.Binomial(), var_weights=lengths).fit().fittedvalues
    spread, shares = lengths * mean * (1 - mean), X / lengths[:, None]
    left = shares - terms @ np.linalg.solve((terms.T * spread) @ terms, (terms.T * spread) @ shares)
    fillings = lengths * spread, (lengths * (Y - mean)) ** 2
    variance = np.max([each @ left**2 for each in fillings], axis=0)
    expected = ((lengths * (Y - mean)) @ left) ** 2 / variance
    assert_allclose(chisift.score(X, Y, "chi2_tokens", given=AGE).score, expected, rtol=0.01)


@pytest.mark.parametrize("design", [{"given": SITE}, {"given": AGE}, {"groups": DONOR}])
def test_a_weight_of_two_is_two_rows_in_any_container(design):
    weights = np.arange(720) % 3
    rows = np.repeat(np.arange(720), weights)
    again = {role: each[rows] for role, each in design.items()}
    expected = chisift.score(X[rows], Y[rows], "chi2_tokens", **again)
    for values in (X, sparse.csr_array(X), sparse.csc_array(X)):
        found = chisift.score(values, Y, "chi2_tokens", sample_weight=weights, **design)
        assert_allclose(found.log10_pvalue, expected.log10_pvalue, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("binary", [False, True])
def test_saved_batches_of_text_add_up(binary, tmp_path):
    halves = slice(0, None, 2), slice(1, None, 2)
    parts = (chisift.count_text(TEXTS[at], Y[at], given=SITE[at], binary=binary) for at in halves)
    sum(parts).save(tmp_path / "counts")
    expected = chisift.score((X > 0) * 1 if binary else X, Y, "chi2_tokens", given=SITE)
    found = chisift.load(tmp_path / "counts").score("chi2_tokens")
    assert_allclose(found.log10_pvalue, expected.log10_pvalue, rtol=1e-6, atol=1e-9)


def test_rare_terms_in_pairs_of_a_long_and_a_short_row_are_no_findings():
    random, y = np.random.default_rng(0), np.arange(1000) % 2
    counts = random.poisson(np.outer(1 + 9 * y, np.r_[20, np.full(200, 0.003)]))
    scores = chisift.score(counts, y, "chi2_tokens", given=np.arange(1000) // 2)
    assert scores.pvalue.min() > 1e-3


def test_a_small_class_of_long_rows_is_no_finding():
    random, y = np.random.default_rng(0), np.arange(1000) < 50
    counts = random.poisson(random.gamma(1, 1, (1000, 500)) * (1 + 4 * y[:, None]))
    assert (chisift.score(counts, y, "chi2_tokens").pvalue < 0.05).mean() < 0.07


def test_a_list_by_groups_says_how_many_tokens_each_class_has():
    lists = chisift.count(X, Y, groups=DONOR).top(method="chi2_tokens")._found
    assert lists.margins[1] == (X[Y == 1].sum(), X[Y == 0].sum())


@pytest.mark.parametrize("design", [{"given": SITE}, {"groups": DONOR}])
def test_rows_without_a_token_leave_nothing_to_test(design):
    assert (chisift.score(0 * X, Y, "chi2_tokens", **design).pvalue == 1).all()
    counts = chisift.count(X * (DONOR % 3 == 0)[:, None], DONOR % 3, **design)
    assert not len(counts.top(method="chi2_tokens", classes=1, against=2))
