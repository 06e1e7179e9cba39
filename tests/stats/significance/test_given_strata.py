"""Conditioning on strata, and the test for a trend, through the public functions."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import chisift

METHODS = ["chi2_docs", "chi2_categorical", "chi2_trend"]
#: For each department: men admitted and rejected, then women.
BERKELEY = [
    *(512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391),
    *(138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317),
]


def berkeley():
    cell = np.repeat(np.arange(24), BERKELEY)
    return pd.DataFrame({"woman": cell // 2 % 2, "admitted": 1 - cell % 2, "department": cell // 4})


def confounded(sites, n_classes=2):
    """Return features and labels that both follow the site. Only column 0 adds to it."""
    random = np.random.default_rng(0)
    risk = np.where(sites % 2 == 1, 0.75, 0.2)
    y = (random.random(len(sites)) < risk) * random.integers(1, n_classes, len(sites))
    X = (random.random((len(sites), 100)) < risk[:, None]) * random.integers(
        1, 4, (len(sites), 100)
    )
    X[:, 0] = random.random(len(sites)) < np.where(y == 1, 0.8, 0.2)
    return X, y


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [str, int])
def test_matched_pairs_give_mcnemars_statistic(method, dtype):
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 20, 25, 25], axis=0).reshape(-1, 1)
    pairs = (np.arange(200) // 2).astype(dtype)
    scores = chisift.score(exposed, np.tile([1, 0], 100), method, given=pairs)
    assert scores.score == pytest.approx(2.0)
    assert scores.pvalue == pytest.approx(stats.binomtest(30, 50).pvalue, rel=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_berkeley_admissions(method):
    scores = chisift.score(berkeley(), "admitted", method, given="department", exact=False)
    assert scores.score == pytest.approx(1.52460666)
    assert scores.pvalue == pytest.approx(stats.chi2.sf(1.52460666, 1))


@pytest.mark.parametrize("method", METHODS)
def test_direction_and_effect_agree_where_the_plain_rates_point_the_other_way(method):
    counts = chisift.count(
        berkeley(), "admitted", given="department", categorical=method != "chi2_docs"
    )
    found = counts.top(method=method, classes=1, direction="both", details=True)
    women = next(row for row in found if row["feature"] in ("woman", "woman = 1"))
    sides, effect = ("in_rate", "out_rate"), "log_ratio"
    if method == "chi2_trend":
        sides, effect = ("mean_in", "mean_out"), "difference"
    assert women["direction"] == "present"
    assert women[sides[0]] > women[sides[1]]
    assert women[f"{effect}_low"] < 0 < women[effect] < women[f"{effect}_high"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sites", [np.arange(900) % 3 * 1.0, np.arange(450) % 50])
def test_whole_numbers_are_strata(method, sites):
    X, y = confounded(sites)
    assert len(chisift.score(X, y, method).select(alpha=0.01)) > 80
    assert chisift.score(X, y, method, given=sites).select(alpha=0.01).tolist() == [0]


def test_numeric_makes_a_measurement_of_whole_numbers():
    sites = np.arange(900) % 3
    X, y = confounded(sites)
    frame = pd.DataFrame(X[:, :10]).add_prefix("x").assign(site=sites)
    linear = chisift.score(frame, y, "chi2_docs", given="site", numeric="site")
    assert len(linear.select(alpha=0.01)) == 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("has_strata", [False, True])
def test_strata_and_trends_add_save_and_stream(method, has_strata, tmp_path):
    sites = np.arange(450) % 50
    X, y = confounded(sites, 3)
    frame = pd.DataFrame(X[:, :8]).add_prefix("x").assign(y=y)
    frame, given = (frame.assign(site=sites), "site") if has_strata else (frame, None)
    expected, parts = chisift.score(frame, "y", method, given=given), [frame[:200], frame[200:]]
    options = {"given": given, "categorical": method != "chi2_docs"}
    added = sum(chisift.count(part, "y", **options) for part in parts)
    added.save(tmp_path / "counts")
    selector = chisift.Selector(method, k=1)
    for part in parts:
        selector.partial_fit(part, "y", given=given)
    np.testing.assert_allclose(selector.pvalues_[:8], expected.pvalue, 1e-3)
    for found in (
        added.score(method),
        chisift.load(tmp_path / "counts").score(method),
        chisift.score(pl.from_pandas(frame).lazy(), "y", method, given=given),
    ):
        np.testing.assert_allclose(found.score, expected.score, 1e-9)
        np.testing.assert_allclose(found.pvalue, expected.pvalue, 1e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("option", ["given", "groups"])
def test_a_missing_value_is_the_mean_of_its_stratum_or_group(container, option):
    random, sites = np.random.default_rng(0), np.arange(400) % 20
    y = sites % 2 if option == "groups" else random.integers(0, 2, 400)
    X = random.normal(size=(400, 4)) + 10 * sites[:, None]
    X[(y == 1) & (sites < 10) & (random.random(400) < 0.6), :2], X[sites == 3, 2] = np.nan, np.nan
    frame = pd.DataFrame(X)
    filled = frame.fillna(frame.groupby(sites).transform("mean")).fillna(frame.mean())
    found, expected = (
        chisift.score(each, y, "chi2_trend", **{option: sites}) for each in (container(X), filled)
    )
    np.testing.assert_allclose(found.score, expected.score, 1e-6)


def test_top_by_trend_lists_what_is_higher_in_each_class():
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = random.normal(size=(300, 6)) + np.eye(3, 6)[y] - 5
    X[::7, 0] = np.nan
    top = chisift.count(X, y).top(6, "chi2_trend", direction="both", details=True)
    assert top["feature"][top["rank"] == 1].tolist() == [0, 1, 2]
    for row in top:
        x = X[:, row["feature"]]
        x, inside = x[~np.isnan(x)], (y == row["class"])[~np.isnan(x)]
        means = x[inside].mean(), x[~inside].mean()
        assert row["score"] == pytest.approx(len(x) * np.corrcoef(x, inside)[0, 1] ** 2, 1e-6)
        assert (row["mean_in"], row["mean_out"]) == pytest.approx(means)
        assert row["difference"] == pytest.approx(means[0] - means[1])
        assert row["direction"] == ("present" if means[0] > means[1] else "absent")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "is_sparse"), [("chi2_docs", True), *((method, False) for method in METHODS)]
)
def test_many_strata_cost_what_the_data_costs(method, is_sparse):
    random, n_rows = np.random.default_rng(0), 100_000
    if is_sparse:
        X = sparse.random_array((n_rows, 2000), density=0.01, format="csr", random_state=random)
    else:
        X = (random.random((n_rows, 50)) < 0.3) * 1.0
    y, strata = random.integers(0, 2, n_rows), np.arange(n_rows) % 2000
    chisift.score(X[:9000], y[:9000], method, given=strata[:9000]).select(alpha=0.05)
    tracemalloc.start()
    chisift.score(X, y, method, given=strata).select(alpha=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 3 * (X.data.nbytes + X.indices.nbytes if is_sparse else X.nbytes)


@pytest.mark.parametrize("method", METHODS)
def test_a_covariate_that_fixes_the_class_points_to_groups(method):
    speakers = np.arange(200) % 10
    with pytest.raises(ValueError, match="pass it as groups"):
        chisift.score(confounded(speakers)[0], speakers % 2, method, given=speakers)


@pytest.mark.parametrize(
    ("given", "message"),
    [([0, 1, 0], "given has 3 values for 8 rows"), ([np.nan, *np.arange(7) / 3], "missing.*row 0")],
)
def test_bad_covariates(given, message):
    with pytest.raises(ValueError, match=message):
        chisift.score(np.eye(8), np.arange(8) % 2, given=given)
