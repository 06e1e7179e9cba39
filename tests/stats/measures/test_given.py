"""Rao's score test, through ``given`` and ``chi2_trend``."""

import pickle

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from scipy import sparse, special, stats

import chisift
from chisift import pipeline
from chisift.data.classes import Covariates, design
from chisift.data.rows import Rows
from chisift.pipeline.preparation import prepare
from chisift.plan import Plan, Purpose
from chisift.stats.measures.conditional import class_tests
from chisift.stats.measures.logistic import Model
from chisift.stats.method import Method

BERKELEY = [
    (512, 313, 89, 19),
    (353, 207, 17, 8),
    (120, 205, 202, 391),
    (138, 279, 131, 244),
    (53, 138, 94, 299),
    (22, 351, 24, 317),
]


def berkeley():
    counts = np.ravel(BERKELEY)
    cells = np.tile([1, 1, 0, 0], 6), np.tile([1, 0, 1, 0], 6), np.repeat(np.arange(6), 4)
    is_man, admitted, department = (np.repeat(each, counts) for each in cells)
    return is_man[:, None], admitted, department


def reference(extra, y, known, weights=None):
    model = sm.GLM(y.astype(float), sm.add_constant(known), sm.families.Binomial())
    if weights is not None:
        return reference(*(np.repeat(each, weights, axis=0) for each in (extra, y, known)))
    result = model.fit(tol=1e-13).score_test(exog_extra=np.asarray(extra, float))
    return float(np.ravel(result[0])[0])


def confounded(seed, n=300, n_classes=2):
    rng = np.random.default_rng(seed)
    age, site = rng.normal(50, 10, n), rng.integers(0, 3, n)
    y = np.digitize(age / 10 + site / 2 + rng.logistic(size=n), [5, 6.5][: n_classes - 1])
    X = rng.binomial(2, special.expit(rng.normal(size=5) * (age[:, None] - 50) / 10 - 0.5))
    given = pd.DataFrame({"age": age, "dose": site + rng.random(n)})
    return X, y, given, given.to_numpy(), rng


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_trend", "chi2_categorical"])
def test_berkeley_admissions(method):
    X, y, department = berkeley()
    assert chisift.score(X, y, method).score[0] == pytest.approx(92.20528041)
    result = chisift.score(X, y, method, given=department)
    assert result.score[0] == pytest.approx(1.52460666)


def test_published_trend():
    counts = [83, 3, 90, 3, 129, 7, 70, 12]
    x, y = np.repeat(np.repeat([1, 2, 3, 4], 2), counts), np.repeat([1, 0] * 4, counts)
    assert chisift.score(x[:, None], y, "chi2_trend").score[0] == pytest.approx(8.22492229)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_matrices_equal_statsmodels(form, n_classes):
    X, y, given, known, rng = confounded(n_classes, n_classes=n_classes)
    weights, real = rng.integers(0, 3, len(y)), X * rng.normal(size=X.shape)
    for method, values, tested in (("chi2_docs", X, X > 0), ("chi2_trend", real, real)):
        ours = chisift.score(form(values), y, method, given=given, sample_weight=weights)
        theirs = [
            max(reference(x[:, None], y == c, known, weights) for c in range(n_classes))
            for x in tested.T
        ]
        np.testing.assert_allclose(ours.score, theirs, 1e-7)


def test_levels_equal_statsmodels():
    X, y, given, known, _ = confounded(0)
    ours = chisift.score(X, y, "chi2_categorical", given=given)
    theirs = [reference(x[:, None] == [1, 2], y, known) for x in X.T]
    np.testing.assert_allclose(ours.score, theirs, 1e-7)
    assert list(ours.to_pandas()["df"]) == [2] * 5


def test_several_labels_take_the_best():
    X, y, given, known, rng = confounded(1)
    Y = np.column_stack([y, rng.random(len(y)) < 0.3]).astype(int)
    theirs = [max(reference(x[:, None] > 0, each, known) for each in Y.T) for x in X.T]
    np.testing.assert_allclose(chisift.score(X, Y, "chi2_docs", given=given).score, theirs, 1e-7)


def test_a_constant_covariate_changes_no_score():
    X, y, *_ = confounded(2)
    for method in ("chi2_docs", "chi2_categorical"):
        ours = chisift.score(X, y, method, given=np.full(len(y), 0.5))
        np.testing.assert_allclose(ours.score, chisift.score(X, y, method).score)


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda d: d.astype(str),
        lambda d: d.astype(str).astype(object),
        lambda d: d[:, None],
        lambda d: [[each] for each in d.tolist()],
        lambda d: [None if each == 2 else str(each) for each in d],
        lambda d: {"a": d, "twice": d * 2.0, "constant": np.ones(len(d))},
        lambda d: pd.Series(d, index=np.arange(len(d))[::-1]),
        lambda d: pd.Categorical(d * 1.5),
        lambda d: pd.DataFrame({"a": d, "b": d > 2}),
        lambda d: pl.Series(d.astype(str)).cast(pl.Categorical),
        lambda d: pl.DataFrame({"a": d.astype(str)}),
        lambda d: pa.chunked_array([d[:9].astype(str), d[9:].astype(str)]).dictionary_encode(),
        lambda d: pa.table({"a": d}),
    ],
)
def test_covariates_in_any_container_and_however_collinear(container):
    X, y, department = berkeley()
    ours = chisift.score(X, y, "chi2_docs", given=container(department))
    assert ours.score[0] == pytest.approx(1.52460666)


def test_dates_and_huge_numbers_are_measurements():
    X, y, given, *_ = confounded(4, n=1000)
    age = (given.age.to_numpy() * 100).astype(int)
    expected = chisift.score(X, y, "chi2_docs", given=age * 1e200).score
    assert expected[0] == pytest.approx(reference(X[:, :1] > 0, y, age[:, None]))
    dates = np.datetime64("2020-01-01") + age
    np.testing.assert_allclose(chisift.score(X, y, "chi2_docs", given=dates).score, expected)
    np.testing.assert_allclose(chisift.score(X, y, "chi2_docs", given=age).score, expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda y: y, "tells the classes apart"),
        (lambda y: y * 3 + np.linspace(0, 2.9, len(y)), "tells the classes apart"),
        (lambda y: y[1:], "299 values for 300 rows"),
        (lambda y: "site", "must hold a value for each row"),
        (lambda y: {"age": np.where(np.arange(len(y)) == 7, np.nan, 1.5)}, "'age'.*row 7"),
        (lambda y: [f"row {i}" for i in range(len(y))], "identifier"),
        (lambda y: pd.Series([[1]] * len(y)), "lists"),
    ],
)
def test_unusable_covariates(given, message):
    X, y, *_ = confounded(5)
    with pytest.raises(ValueError, match=message):
        chisift.score(X, y, "chi2_docs", given=given(y))


@pytest.mark.parametrize("seed", range(6))
def test_nearly_collinear_covariates_keep_the_degrees_of_freedom(seed):
    rng = np.random.default_rng(seed)
    level, y, age = rng.integers(0, 4, 400), rng.random(400) < 0.4, rng.normal(size=400)
    X = level.astype(str)[:, None]
    apart = chisift.score(X, y, "chi2_categorical", given={"a": age, "b": 0.1 * level})
    close = chisift.score(X, y, "chi2_categorical", given={"a": age, "b": age + 1e-5 * level})
    assert close.df.tolist() == apart.df.tolist() == [2]
    np.testing.assert_allclose(close.score, apart.score, 1e-6)


def test_an_unfinished_fit_does_not_pass_its_own_terms_off_as_findings():
    _, y, _, known, _ = confounded(9)
    terms = design(Covariates(np.arange(len(y)) % 3, known.T), len(y))
    unfitted = Model(terms, 1.0 * y, np.ones(len(y)), np.zeros(len(y)))
    np.testing.assert_allclose(unfitted.vectors[1] @ known, 0, atol=1e-8)


@pytest.mark.parametrize("seed", [15, 113, 240, 246])
def test_separation_is_found_beside_rare_levels(seed):
    rng = np.random.default_rng(seed)
    dose, (a, b) = rng.permutation(80) + 0.5, rng.geometric(0.5, (2, 80)).astype(str)
    X, given = rng.random((80, 1)) < 0.5, {"dose": dose, "a": a, "b": b}
    with pytest.raises(ValueError, match="tells the classes apart"):
        chisift.score(X, dose >= 44, "chi2_docs", given=given)


def one_far_value(label, value):
    """A feature that follows a measurement, of which one row holds a placeholder."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=120)
    y, X = rng.random(120) < special.expit(2 * z), (z + rng.normal(size=120) > 0)[:, None]
    z[np.argmax(y == label)] = value
    return X, y, z


@mpmath.workdps(60)
def long_reference(x, y, z):
    """The score test of x given z, with enough digits for any scale."""
    rows = [
        (mpmath.matrix([1, c, int(a)]), int(b)) for a, b, c in zip(x, y, z.tolist(), strict=True)
    ]
    effects = mpmath.zeros(2, 1)
    for _ in range(40):
        slopes, curves = mpmath.zeros(3, 1), mpmath.zeros(3)
        for row, label in rows:
            mean = mpmath.sigmoid(effects[0] + effects[1] * row[1])
            slopes += row * (label - mean)
            curves += row * row.T * (mean * (1 - mean))
        effects += mpmath.lu_solve(curves[:2, :2], slopes[:2, 0])
    return float((slopes.T * mpmath.lu_solve(curves, slopes))[0])


@pytest.mark.parametrize(("label", "value"), [(True, 1e6), (False, 1e6), (False, 1e9)])
def test_a_far_value_in_a_covariate_is_fitted(label, value):
    X, y, z = one_far_value(label, value)
    ours = chisift.score(X, y, "chi2_docs", given=z)
    np.testing.assert_allclose(ours.score, long_reference(X[:, 0], y, z), 1e-6)


@pytest.mark.parametrize("combine", [None, "forward"])
@pytest.mark.parametrize(("label", "value"), [(True, 1e9), (False, 1e12), (True, 9.97e36)])
def test_a_placeholder_that_stalls_the_fit_is_refused(label, value, combine):
    X, y, z = one_far_value(label, value)
    with pytest.raises(ValueError, match=r"too far from the rest.*placeholder"):
        chisift.Selector("chi2_docs", k=1, combine=combine).fit(X, y, given=z)


@pytest.mark.parametrize(
    "table", [(1, 0, 129, 9873), (3, 0, 7, 90), (60, 10, 140, 790), (4, 26, 16, 1954)]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["chi2_docs", "chi2_trend"])
def test_rare_features_have_nearly_fishers_p(table, form, method):
    x, y = np.repeat([1, 1, 0, 0], table)[:, None], np.repeat([1, 0, 1, 0], table)
    exact = np.log10(stats.fisher_exact(np.reshape(table, (2, 2))).pvalue)
    for values in (x, 1 - x):
        ours = np.log10(chisift.score(form(values), y, method, given=np.ones(len(y))).pvalue[0])
        assert exact - 0.3 < ours < exact * 0.8 + 0.3


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_trend", "chi2_categorical"])
def test_p_values_hold_for_rare_features_and_a_rare_class(method):
    rng = np.random.default_rng(0)
    group, n_features = rng.integers(0, 2, 600), 3000
    y = rng.random(600) < np.where(group, 0.08, 0.01)
    rates = 10 ** rng.uniform(-2.7, -1, (2, n_features))
    result = chisift.score(rng.binomial(2, rates[group]), y, method, given=group)
    assert stats.chi2.sf(result.score, 2).min() < 1e-6
    for level in (1e-4, 1e-3, 1e-2, 0.05):
        assert (result.pvalue < level).sum() <= stats.binom.isf(0.01, n_features, level)
    assert (result.pvalue < 0.05).mean() > 0.005


def test_alpha_keeps_the_real_features_of_two_populations():
    rng = np.random.default_rng(1)
    group = rng.integers(0, 2, 1500)
    X = rng.binomial(2, rng.uniform(0.1, 0.5, (2, 400))[group])
    y = rng.random(1500) < special.expit(2 * group - 3 + 0.7 * X[:, :3].sum(axis=1))
    selector = chisift.Selector("chi2_trend", alpha=0.01)
    assert selector.fit(X, y).get_support().sum() > 50
    assert selector.fit(X, y, given=group).get_support(indices=True).tolist() == [0, 1, 2]


def test_trend_is_n_r_squared_at_any_offset_and_sign():
    X, y, _, _, rng = confounded(9)
    X = X + rng.integers(-5, 5, X.shape)
    expected = [len(y) * stats.pearsonr(x, y)[0] ** 2 for x in X.T]
    for values in (X, -X.astype(np.float32), X + 1e12, X * 1e-30, sparse.coo_array(X)):
        np.testing.assert_allclose(chisift.score(values, y, "chi2_trend").score, expected, 1e-9)
    constant = chisift.score(np.full((300, 1), 0.1), y, "chi2_trend")
    assert (constant.score[0], constant.pvalue[0]) == (0, 1)


def test_trend_follows_the_order_of_levels():
    X, y, *_ = confounded(10)
    order = ["low", "mid", "high"]
    words, days = np.array(order)[X[:, 0]], np.datetime64("2020-01-01") + X[:, 1]
    frames = (
        pd.DataFrame({"a": pd.Categorical(words, order, ordered=True), "b": days}),
        pl.DataFrame({"a": pl.Series(words).cast(pl.Enum(order)), "b": days}),
    )
    for frame in frames:
        ours = chisift.score(frame, y, "chi2_trend")
        np.testing.assert_allclose(ours.score, chisift.score(X[:, :2], y, "chi2_trend").score)
    with pytest.raises(ValueError, match="'a' holds levels that have no order"):
        chisift.score(pd.DataFrame({"a": words}), y, "chi2_trend")


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("combine", ["max", "forward"])
@pytest.mark.parametrize(("value", "said"), [(np.inf, "inf"), (1e200, "large")])
@pytest.mark.parametrize("row", [0, 7])
def test_trend_says_where_a_bad_value_is(form, combine, value, said, row):
    X, y, *_ = confounded(11)
    X = X.astype(float)
    X[row, 3] = value
    with pytest.raises(ValueError, match=f"{said}.* at row {row}, column 3"):
        chisift.score(form(X), y, "chi2_trend", combine=combine)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("rule", [{"k": 3}, {"alpha": 0.05}, {"k": 3, "exact": False}])
def test_a_selector_of_trends_given_a_measurement_has_the_p_of_the_rows_as_they_were(form, rule):
    X, y, *_ = confounded(11)
    X, age = X.astype(float), np.random.default_rng(0).random(len(y))
    expected = chisift.score(X, y, "chi2_trend", given=age, exact=rule.get("exact", True)).pvalue
    selector = chisift.Selector("chi2_trend", **rule).fit(form(X), y, given=age)
    X[7, 3] = np.inf
    np.testing.assert_allclose(selector.pvalues_, expected, 1e-9)
    with pytest.raises(ValueError, match=r"inf.* at row 7, column 3"):
        selector.fit(form(X), y, given=age)


def test_a_plain_trend_has_a_valid_p_and_on_request_the_textbook_one():
    x, y = np.c_[[1, 2, 3, 4] * 2], [1] * 4 + [0] * 4
    weights = [83, 90, 129, 70, 3, 3, 7, 12]
    scores = chisift.score(x, y, "chi2_trend", sample_weight=weights, exact=False)
    assert scores.pvalue[0] == pytest.approx(stats.chi2.sf(8.22492229, 1))
    once = chisift.score(np.c_[np.arange(1000) == 0], np.arange(1000) < 20, "chi2_trend")
    assert once.pvalue[0] >= 0.02 * (1 - 1e-9)
    assert not len(once.select(alpha=0.001))


def test_two_levels_need_no_order():
    frame, y = pd.DataFrame({"smokes": ["yes", "no", "yes", "yes", "no"]}), [1, 0, 1, 0, 0]
    trend, levels = (chisift.score(frame, y, m).score for m in ("chi2_trend", "chi2_categorical"))
    np.testing.assert_allclose(trend, levels)


def test_a_rare_feature_with_a_large_score_does_not_lead():
    rng = np.random.default_rng(0)
    stratum = np.arange(2000) % 2
    y = rng.random(2000) < np.where(stratum, 0.4, 0.01)
    X = np.c_[np.zeros(2000), rng.random(2000) < 0.1 + 0.15 * y, np.ones(2000)]
    X[np.flatnonzero(y & (stratum == 0))[:2], 0] = 1
    scores = chisift.score(X, y, "chi2_docs", given=stratum, details=True)
    assert scores.score[0] > 2 * scores.score[1]
    assert scores.pvalue[1] < scores.pvalue[0]
    for each in (scores, pickle.loads(pickle.dumps(scores))):
        assert each.ranking.tolist() == [1, 0, 2]
    counts = chisift.count(X, y, given=stratum)
    assert counts.top(1, classes=True)["feature"].tolist() == [1]
    top = counts.top(classes=True, details=True)
    assert top["log10_q"] == pytest.approx(scores.to_arrow()["log10_q"].to_numpy()[:2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("stratum_size", [300, 4])
def test_a_missing_value_leaves_its_row_out_for_that_feature(form, stratum_size):
    X, y, given, _, rng = confounded(12)
    X = X * rng.random(X.shape) + (y[:, None] & (rng.random(X.shape) < 0.2))
    given["stratum"] = pd.Categorical(np.arange(len(y)) // stratum_size)
    X[(given.age > 50) & (y == 1), :2], X[::2, 2], X[:, 3] = np.nan, np.nan, np.nan
    ours = chisift.score(form(X), y, "chi2_trend", given=given)
    for j in (0, 1, 2, 4):
        kept = ~np.isnan(X[:, j])
        alone = chisift.score(form(X[kept][:, [j]]), y[kept], "chi2_trend", given=given[kept])
        assert ours.score[j] == pytest.approx(alone.score[0])
        assert ours.pvalue[j] == pytest.approx(alone.pvalue[0], rel=0.2)
    assert ours.score[3] == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_the_effect_is_one_newton_step_towards_the_log_odds_ratio(sign):
    X, y, given, known, rng = confounded(13, n=2000)
    x = sign * (X[:, 0] + y * (rng.random(len(y)) < 0.1)) + 2
    null = sm.Logit(y, sm.add_constant(known)).fit(disp=0).params
    full, start = sm.Logit(y, np.c_[sm.add_constant(known), x]), np.r_[null, 0]
    covariance = np.linalg.inv(-full.hessian(start))
    step, error = (covariance @ full.score(start))[-1], covariance[-1, -1] ** 0.5
    method = Method("chi2_trend", conditional=True)
    counts = pipeline.count(
        Rows(np.c_[x, np.ones(len(y))], y, given=given), Plan(Purpose.SCORE, "matrix", method)
    )
    (test,) = class_tests(prepare(counts, method), [1])
    varying, constant = np.transpose(list(test.effects(np.arange(2)).values()))
    np.testing.assert_allclose(
        varying * np.log(2), step + error * stats.norm.ppf([0.5, 0.025, 0.975]), 1e-4
    )
    assert np.sign(varying[0]) == np.sign(test.score_vector[0]) == sign
    assert np.isnan(constant).all()
