"""An effect, its interval and its p-value never contradict each other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import chisift

N, RATES = 600, np.geomspace(0.003, 2, 300)
METHODS = ["chi2", "chi2_docs", "g2", "chi2_tokens", "g2_tokens", "chi2_trend", "chi2_categorical"]
RANDOM = np.random.default_rng(0)
SPEAKER = np.arange(N) // 10
Y = (SPEAKER % 5 == 0) * 1
DESIGNS = {
    "plain": {},
    "frequencies": {"sample_weight": np.arange(N) % 3},
    "sampling": {"sample_weight": 1000 * RANDOM.lognormal(0, 0.7, N)},
    "strata": {"given": np.arange(N) % 4},
    "measurement": {"given": RANDOM.normal(size=N)},
    "groups of one class": {"groups": SPEAKER},
    "groups of both": {"groups": np.arange(N) % 8},
}


def bursts(ratios=1.0):
    """Return counts whose means are so many times greater in class 1."""
    random = np.random.default_rng(1)
    return random.poisson(RATES * random.gamma(0.5, 2, (N, 300)) * ratios ** Y[:, None])


def lines(X, method, **design):
    """Return the details of every feature that points to class 1, or away from it."""
    is_table = method == "chi2_categorical"
    counts = chisift.count(np.minimum(X, 3) if is_table else X, Y, categorical=is_table, **design)
    found = counts.top(2000, method, classes=1, direction="both", details=True).to_pandas()
    effect = "log_ratio" if "log_ratio" in found else "difference"
    names = {effect: "effect", f"{effect}_low": "low", f"{effect}_high": "high"}
    return found.rename(columns=names)


def has_no_test(method, design):
    """Counts keep no rows, which the tests of sums need under sampling weights."""
    return design == "sampling" and method in ("chi2", "chi2_tokens", "g2_tokens", "chi2_trend")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", METHODS)
def test_an_interval_leaves_out_0_just_where_p_is_small(method, design):
    X = bursts(np.resize([0.3, 1, 2, 4], 300))
    if design == "measurement" or has_no_test(method, design):
        method = method.replace("categorical", "docs")  # as a ranking has no effects of levels
        scores = chisift.score(X, Y, method, details=True, **DESIGNS[design])
        found = scores.to_pandas().rename(columns=lambda name: name.rpartition("_")[2])
        found = found.dropna(subset="marks")
        assert ((found.low > 0) == (found.p < np.log10(0.05))).all()
        assert (found.high > 0).all()
        return
    found = lines(X, method, **DESIGNS[design])
    is_clear = found.log10_p < np.log10(0.05)
    assert 20 < is_clear.sum() < len(found) - 20
    assert ((found.low * found.high > 0) == is_clear).all()
    assert ((found.effect > 0) == (found.direction == "present")).all()
    assert ((found.low < found.effect) & (found.effect < found.high)).all()


@pytest.mark.parametrize("design", ["plain", "strata", "groups of one class"])
@pytest.mark.parametrize("method", ["chi2_tokens", "g2_tokens"])
def test_intervals_cover_the_true_ratio(method, design):
    ratios = np.resize([0.5, 1, 2], 300)
    found = lines(bursts(ratios), method, **DESIGNS[design])
    truth = np.log2(ratios * RATES.sum() / (RATES @ ratios))[found.feature]
    assert 0.93 < ((found.low < truth) & (truth < found.high)).mean() < 0.995


def test_the_effect_of_sums_is_the_ratio_of_their_means():
    X = bursts(np.full(300, 3.0))[:, -5:] + 1  # so every row has every feature
    found = lines(X, "chi2").sort_values("feature")
    means = pd.DataFrame(X).groupby(Y).mean().to_numpy()
    assert_allclose([found.mean_out, found.mean_in], means)
    assert_allclose(found.effect, np.log2(means[1] / means[0]))


@pytest.mark.parametrize("method", ["chi2_docs", "info_gain"])
def test_the_scale_of_sampling_weights_does_not_move_an_interval(method):
    weights = DESIGNS["sampling"]["sample_weight"]
    one, other = (lines(bursts(), method, sample_weight=weights * by) for by in (1, 1e-5))
    assert_allclose(one.sort_values("feature").low, other.sort_values("feature").low, rtol=1e-6)


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "chi2_tokens", "chi2_trend"])
def test_weights_that_only_balance_the_classes_leave_the_intervals_much_as_they_were(method):
    X, weights = bursts()[:, 200:], np.where(Y, 2.5, 0.625)
    plain, weighted = (
        chisift.score(X, Y, method, sample_weight=each, details=True).to_pandas()
        for each in (None, weights)
    )
    widths = (
        each.set_index("feature").filter(regex="_(low|high)$").diff(axis=1).iloc[:, 1].sort_index()
        for each in (plain, weighted)
    )
    assert np.nanmedian(np.divide(*widths)) == pytest.approx(1, abs=0.03)


def test_without_a_test_there_is_no_interval():
    counts = chisift.count_text(["aa aa aa bb cc", "aa bb bb bb cc"], ["one", "other"])
    found = counts.top(details=True).to_pandas()
    assert np.isfinite(found.log_ratio).all()
    assert found.log_ratio_low.isna().all()
    assert np.isfinite(counts.top(details=True, exact=False)["log_ratio_low"]).all()


@pytest.mark.parametrize("odds_ratio", [0.2, 3, 20])
def test_the_odds_ratio_given_a_measurement_is_near_the_fitted_one(odds_ratio):
    sm = pytest.importorskip("statsmodels.api")
    random = np.random.default_rng(0)
    age = random.normal(size=20_000)
    x = random.logistic(size=20_000) < age / 2 - 2.5
    y = random.logistic(size=20_000) < age / 2 - 3 + np.log(odds_ratio) * x
    fitted = sm.Logit(y, np.column_stack([x, age, np.ones(20_000)])).fit(disp=False)
    (row,) = chisift.count(x[:, None], y, given=age).lookup(0, "chi2_docs", classes=True)
    found = np.log(2) * np.array([row[f"log_odds_ratio{end}"] for end in ("", "_low", "_high")])
    assert "log_ratio" not in row
    assert_allclose(found, [fitted.params[0], *fitted.conf_int()[0]], atol=0.1)


@pytest.mark.parametrize("method", ["chi2", "chi2_tokens"])
def test_a_measurement_that_tells_nothing_leaves_a_ratio_of_counts_as_it_was(method):
    X = bursts(np.resize([0.3, 1, 4], 300))[:, 240:] + 20
    plain, given = (
        lines(X, method, **DESIGNS[each]).set_index("feature").effect
        for each in ("plain", "measurement")
    )
    assert (plain - given).abs().max() < 0.03


def test_merged_levels_have_no_intervals():
    frame = pd.DataFrame({"noise": RANDOM.choice(list("abcdefghijkl"), N)})
    assert np.isnan(chisift.count(frame, Y).lookup("noise", merge=True)["log_ratio_low"]).all()
