"""The score test given strata and a measurement, and under sampling weights."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats
from statsmodels.discrete.conditional_models import ConditionalLogit

import chisift

METHODS = ["chi2_docs", "chi2_trend", "chi2_categorical"]


def matched(sizes, seed=0, base=-1.0, slope=1.5):
    """Return classes, covariates, and the risk that the covariates carry."""
    rng = np.random.default_rng(seed)
    stratum = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    z = rng.normal(size=len(stratum))
    risk = rng.normal(size=len(sizes))[stratum] + slope * z
    y = (rng.random(len(z)) < special.expit(base + risk)).astype(int)
    return y, pd.DataFrame({"stratum": pd.Categorical(stratum.astype(str)), "z": z}), risk, rng


def conditional_score_test(x, y, given):
    null = ConditionalLogit(y, given[["z"]], groups=given.stratum).fit(method="newton", disp=0)
    model = ConditionalLogit(y, np.c_[given.z, x], groups=given.stratum)
    slopes = np.r_[null.params, np.zeros(model.exog.shape[1] - 1)]
    return -model.score(slopes) @ np.linalg.solve(model.hessian(slopes), model.score(slopes))


def noise_and_one_real(y, risk, rng):
    """Return features that follow the covariates, many of them rare. The last follows the class."""
    log_odds = np.c_[rng.uniform(-6, 0, 1000) + risk[:, None] / 2, 4 * y - 2]
    return rng.binomial(2, special.expit(log_odds))


def assert_valid(pvalues):
    for level in (1e-3, 1e-2, 0.05):
        assert (pvalues[:-1] < level).sum() <= stats.binom.isf(0.005, len(pvalues), level)
    assert pvalues[-1] < 0.005


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("sizes", "tolerance"), [([2] * 150, 1e-5), ([5] * 40, 0.06), ([2, 3, 12] * 12, 0.06)]
)
@pytest.mark.parametrize("method", METHODS)
def test_conditional_logistic_regression_agrees(method, sizes, tolerance):
    y, given, risk, rng = matched(sizes)
    x = rng.binomial(2, special.expit(risk / 2 + y - 1))
    tested = {"chi2_docs": x > 0, "chi2_trend": x, "chi2_categorical": x[:, None] == [1, 2]}
    expected = conditional_score_test(tested[method], y, given)
    for form in (np.asarray, sparse.csr_array):
        ours = chisift.score(form(x[:, None]), y, method, given=given)
        assert ours.score[0] == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_a_measurement_that_is_constant_in_each_stratum_leaves_mantel_and_haenszels_test(method):
    y, given, risk, rng = matched(np.random.default_rng(0).integers(2, 90, 40))
    given["z"], x = given.stratum.astype(int) ** 0.5, rng.random(len(y)) < special.expit(risk)
    tables = np.zeros((2, 2, 40))
    np.add.at(tables, (x.astype(int), y, given.stratum.astype(int)), 1)
    expected = sm.stats.StratifiedTable(tables).test_null_odds().statistic
    assert chisift.score(x[:, None], y, method, given=given).score[0] == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
def test_whole_weights_are_repeated_rows(method):
    y, given, risk, rng = matched([2, 5, 50] * 10)
    X, weights = rng.binomial(2, special.expit(risk), (3, len(y))).T, rng.integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    ours = chisift.score(X, y, method, given=given, sample_weight=weights)
    expected = chisift.score(X[rows], y[rows], method, given=given.iloc[rows])
    np.testing.assert_allclose(ours.score, expected.score, 1e-5)


@pytest.mark.parametrize("sizes", [[2] * 400, [5] * 160, [50] * 16, [2, 3, 50, 145] * 4])
@pytest.mark.parametrize("base", [-1, -3])
@pytest.mark.parametrize("method", METHODS)
def test_p_values_hold_for_common_and_rare_features(method, base, sizes):
    y, given, risk, rng = matched(sizes, 1, base)
    X = noise_and_one_real(y, risk, rng)
    X = X if method == "chi2_categorical" else sparse.csr_array(X)
    assert_valid(chisift.score(X, y, method, given=given).pvalue)


def test_a_function_of_the_measurement_is_no_finding_in_thousands_of_small_strata():
    y, given, *_ = matched([4] * 15_000, slope=3)
    X = given.z.to_numpy()[:, None] > [-1, -0.5, 0, 0.5, 1]
    assert chisift.score(X, y, "chi2_docs", given=given).pvalue.min() > 0.005


@pytest.mark.parametrize("n_strata", [3, 40])
def test_levels_that_the_strata_explain_lose_their_degrees_of_freedom(n_strata):
    y, given, _, rng = matched([30] * n_strata, base=0)
    extra = (given.stratum == "0") & (rng.random(len(y)) < 0.5)
    X = pd.DataFrame(
        {"copy": given.stratum, "finer": given.stratum.astype(str).where(~extra, "new")}
    )
    ours = chisift.score(X, y, "chi2_categorical", given=given)
    expected = chisift.score(extra.to_numpy()[:, None], y, "chi2_docs", given=given).score[0]
    np.testing.assert_allclose(ours.score, [0, expected], 1e-7)
    assert ours.df.tolist() == [0, 1]


@pytest.mark.parametrize("method", METHODS)
def test_strata_of_one_class_have_no_say(method):
    y, given, _, rng = matched([100] * 3)
    X, others = rng.integers(0, 3, (300, 4)), (given.stratum != "0").to_numpy()
    whole = chisift.score(X, y * others, method, given=given)
    part = chisift.score(X[others], y[others], method, given=given[others])
    np.testing.assert_allclose(whole.score, part.score, 1e-6)
    np.testing.assert_allclose(whole.pvalue, part.pvalue, 1e-4)


def test_one_separated_class_among_several_is_named():
    y, given, _, rng = matched([100] * 3)
    X, others = rng.integers(0, 2, (300, 4)), (given.stratum != "0").to_numpy()
    with pytest.warns(UserWarning, match=r"tells \[2\] from"):
        ours = chisift.score(X, np.where(others, y, 2), "chi2_docs", given=given)
    expected = chisift.score(X[others], y[others], "chi2_docs", given=given[others])
    np.testing.assert_allclose(ours.score, expected.score, 1e-6)


@pytest.mark.parametrize("combine", [None, "forward"])
def test_memory_does_not_grow_with_the_strata(combine):
    def peak(sizes):
        y, given, _, rng = matched(sizes)
        X = sparse.random_array((len(y), 2000), density=0.01, rng=rng, format="csr")
        tracemalloc.start()
        chisift.Selector("chi2_docs", 3, combine=combine).fit(X, y, given=given)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak([100] * 3)  # imports and compiles
    assert peak([2] * 5000) < 1.5 * peak([2500] * 4)


def sampled(X, y, method, given, weights):
    return chisift.score(X, y, method, given=given, sample_weight=weights, weight_type="sampling")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_strata", [1, 3])
def test_sampling_weights_give_the_sandwich_statistic(form, n_strata):
    y, given, risk, rng = matched([3000 // n_strata] * n_strata)
    X = rng.binomial(2, special.expit(risk + y / 4), (3, len(y))).T
    weights = rng.lognormal(size=len(y)) * (1 + 2 * y * X[:, 0])
    weights /= pd.Series(weights).groupby(y).transform("mean").to_numpy()
    terms = pd.get_dummies(given).to_numpy(float)
    mean = sm.GLM(y, terms, sm.families.Binomial(), var_weights=weights).fit().mu
    spread, expected = mean * (1 - mean), []
    leverage = weights * spread / (weights * spread @ terms[:, 1:] @ terms[:, 1:].T)
    for x in X.T:
        left = weights * sm.WLS(x, terms, weights * spread).fit().resid
        variance = max(left**2 @ (each / (1 - leverage)) for each in (spread, (y - mean) ** 2))
        expected.append((left @ (y - mean)) ** 2 / variance)
    np.testing.assert_allclose(
        sampled(form(X), y, "chi2_trend", given, weights).score, expected, 0.005
    )


@pytest.mark.parametrize("sizes", [[2] * 400, [2, 5, 50, 143] * 4, [800]])
@pytest.mark.parametrize("method", METHODS)
def test_p_values_hold_under_sampling_weights_of_any_scale(method, sizes):
    y, given, risk, rng = matched(sizes, 2, base=-2)
    X = noise_and_one_real(y, risk, rng)
    weights = rng.lognormal(size=len(y)) * np.where(y, 10, 1)
    ours = sampled(X, y, method, given, weights)
    assert_valid(ours.pvalue)
    np.testing.assert_allclose(
        sampled(X, y, method, given, weights * 1e4).pvalue, ours.pvalue, 1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["chi2_docs", "chi2_categorical"])
def test_weights_undo_sampling_that_favours_a_feature_in_one_class(method):
    def pvalues(seed):
        y, given, risk, rng = matched([1000] * 3, seed)
        x = rng.binomial(2, special.expit(risk / 2 - 1))
        chances = np.where(y & (x > 0), 0.9, 0.15)
        kept = rng.random(len(y)) < chances
        X, y, given = x[kept, None], y[kept], given[kept]
        plain = chisift.score(X, y, method, given=given)
        return plain.pvalue[0], sampled(X, y, method, given, 1 / chances[kept]).pvalue[0]

    plain, weighted = np.transpose([pvalues(seed) for seed in range(100)])
    assert (plain < 0.05).all()
    assert (weighted < 0.05).sum() <= 10
