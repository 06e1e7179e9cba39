"""The p-values of tables of levels that have small counts."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import chisift


def valid(X, y, combine=None, **options):
    return chisift.score(X, y, "chi2_categorical", combine, **options).pvalue


def every_table(totals, n_cases, most):
    """Return a column for each way that the cases can fall among the levels, and its chance."""
    others = itertools.product(*(range(min(total, most) + 1) for total in totals[1:]))
    cases = np.array([(n_cases - sum(each), *each) for each in others])
    cases = cases[(cases[:, 0] >= 0) & (cases[:, 0] <= totals[0])]
    codes = np.tile(np.arange(len(totals), dtype=np.int8), 2)
    X = np.column_stack([np.repeat(codes, [*each, *(totals - each)]) for each in cases])
    return X, np.arange(len(X)) < n_cases, stats.multivariate_hypergeom.pmf(cases, totals, n_cases)


@pytest.mark.parametrize("combine", ["joint", "max"])
def test_a_two_by_two_table_gets_fishers_test(combine):
    X, y, _ = every_table([480, 20], 30, 20)
    expected = [stats.fisher_exact(stats.contingency.crosstab(x, y).count).pvalue for x in X.T]
    np.testing.assert_allclose(valid(X, y, combine), expected, 1e-9)


@pytest.mark.parametrize(
    ("totals", "n_cases"),
    [([1960, 39, 1], 60), ([1620, 360, 20], 60), ([1600, 200, 200], 60), ([300, 20, 20, 20], 18)],
)
def test_the_exact_error_rate_holds_far_into_the_tail(totals, n_cases):
    X, y, chances = every_table(totals, n_cases, 40)
    p = valid(X, y)
    for alpha in (0.05, 1e-3, 1e-5, 1e-8):
        assert alpha / 100 < chances[p <= alpha].sum() <= alpha
    assert chances[valid(X, y, exact=False) <= 1e-8].sum() > 1e-7


@pytest.mark.parametrize(("combine", "n_classes"), [("joint", 2), ("joint", 4), ("max", 4)])
def test_shuffled_labels_of_rare_genotypes_keep_nothing(combine, n_classes):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.01, (1000, 1000)).astype(np.int8)
    y = np.minimum(np.arange(1000) // 30, n_classes - 1)
    runs = [chisift.score(X, rng.permutation(y), "chi2_categorical", combine) for _ in range(30)]
    for control in ("fdr", "fwe"):
        assert sum(len(each.select(alpha=0.05, control=control)) > 0 for each in runs) <= 3
    assert np.mean([len(each.select(alpha=0.05, control="fpr")) for each in runs]) <= 50
    textbook = chisift.Selector("chi2_categorical", alpha=0.05, combine=combine, exact=False)
    assert textbook.fit(X, y).get_support().any()


def test_rare_genotypes_are_found_as_by_fishers_test():
    rng, y = np.random.default_rng(0), np.arange(2000) < 60
    X = rng.binomial(2, np.where(y[:, None], np.linspace(0.01, 0.12, 400), 0.01))
    fisher = []
    for x in X.T:
        totals, cases = np.bincount(x, minlength=3), np.bincount(x[y], minlength=3)
        ways = np.array([(60 - a - b, a, b) for a in range(41) for b in range(totals[2] + 1)])
        chances = stats.multivariate_hypergeom.pmf([cases, *ways], totals, 60)
        fisher.append(chances[1:][chances[1:] <= chances[0] * (1 + 1e-7)].sum())
    assert (valid(X, y) < 1e-4).sum() >= 0.95 * (np.array(fisher) < 1e-4).sum() > 100


def test_a_column_tried_both_ways_pays_for_both():
    X, y = pd.DataFrame({"dose": np.arange(40) // 2 * 5}), np.arange(40) >= 20
    np.testing.assert_allclose(valid(X, y, bins=2), 2 * stats.fisher_exact(20 * np.eye(2)).pvalue)


def test_rows_that_are_spread_are_no_evidence():
    X, y = np.array([[0, 0, 0, np.nan, 1, 1, 1, 1]]).T, np.arange(8) < 4
    expected = stats.fisher_exact([[3, 0], [0, 4]]).pvalue
    np.testing.assert_allclose(valid(X, y, missing="spread"), expected)


def test_dropped_rows_and_whole_weights_are_whole_counts():
    X, y = np.array([[0, 0, 0, np.nan, 1, 1, 1, 0]]).T, np.arange(8) < 4
    found = valid(X, y, missing="drop", sample_weight=np.full(8, 2))
    np.testing.assert_allclose(found, stats.fisher_exact([[6, 2], [0, 6]]).pvalue)
