"""What an analyst reads of a level: its rows, rate, lift and weight of evidence."""

import numpy as np
import pandas as pd
import pytest

import chisift


@pytest.fixture(scope="module")
def telco(shared):
    return pd.read_csv(shared / "telco.csv")[["Contract", "PaymentMethod", "tenure", "Churn"]]


def churners(table):
    return table.to_pandas().set_index("class").loc[["Yes"]].set_index("feature")


def test_contracts(telco):
    counts = chisift.count(telco, "Churn")
    found = churners(counts.lookup("Contract"))
    assert found.rows.tolist() == telco.Contract.value_counts().sort_index().tolist()
    np.testing.assert_allclose(found.class_rate, [0.427097, 0.112695, 0.028319], atol=1e-6)
    np.testing.assert_allclose(found.woe, [0.724536, -1.045259, -2.517267], atol=1e-6)
    np.testing.assert_allclose(found.lift, found.class_rate / (telco.Churn == "Yes").mean())
    assert counts.score("information_value").score[0] == pytest.approx(1.238560, abs=1e-6)


def test_results_lead_with_the_rate_in_the_level(telco):
    counts = chisift.count(telco, "Churn")
    top = counts.top(1, classes="Yes", details=True)
    assert (top["class_rate"][0], top["rest_rate"][0]) == pytest.approx((0.427, 0.068), abs=5e-4)
    assert " level rows % in class lift " in " ".join(repr(counts.top(1)).splitlines()[1].split())
    best = counts.score(details=True).to_dicts(1)[0]
    assert (best["level"], best["marks"], best["rows"]) == ("Month-to-month", "Yes", 3875)
    assert (best["class_rate"], best["rest_rate"]) == pytest.approx((0.427, 0.068), abs=5e-4)


def test_ones_own_bin_edges(telco):
    found = churners(chisift.count(telco, "Churn", bins={"tenure": [12, 24]}).lookup("tenure"))
    bins = pd.cut(telco.tenure, [-1, 12, 24, 99])
    expected = (telco.Churn == "Yes").groupby(bins, observed=True).agg(["size", "mean"])
    np.testing.assert_allclose(found[["rows", "class_rate"]], expected)


def test_merging_joins_only_the_automatic_payments(telco):
    counts = chisift.count(telco, "Churn")
    names = churners(counts.lookup("PaymentMethod", merge=True)).index
    assert sorted(name.count("automatic") for name in names) == [0, 0, 2]
    merged, plain = counts.score(merge=True), counts.score()
    np.testing.assert_array_equal(merged.log10_pvalue, plain.log10_pvalue)
    assert merged.df[1] == 2
    assert (merged.score <= plain.score + 1e-9).all()


@pytest.mark.parametrize("exact", [True, False])
def test_merged_levels_of_noise_show_their_columns_p(exact):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice([*"abcdefghijklmnop"], (800, 5))).add_prefix("x")
    counts = chisift.count(frame, random.integers(0, 2, 800))
    plain = counts.score(exact=exact)
    p = dict(zip(plain.features, plain.log10_pvalue, strict=True))
    np.testing.assert_array_equal(counts.score(merge=True, exact=exact).pvalue, plain.pvalue)
    options = {"merge": True, "details": True, "exact": exact}
    for table in (counts.top(**options), counts.lookup(list(frame), **options)):
        assert table["log10_p"].tolist() == [p[name[:2]] for name in table["feature"]]
        assert (table["log10_q"] >= table["log10_p"]).all()


@pytest.mark.parametrize("missing", ["level", "drop"])
def test_information_value_is_the_best_classs_with_a_half_for_an_empty_cell(missing):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 200)
    x = pd.Series(random.choice(["a", "b", "c", None], 200)).mask(
        (y == 0) & (np.arange(200) < 30), "d"
    )
    values = []
    for c in range(3):
        table = pd.crosstab(x.fillna("none") if missing == "level" else x, y == c).to_numpy()
        padded = (table + 0.5 * (table.min(axis=1, keepdims=True) == 0)) / table.sum(axis=0)
        values.append(np.diff(table / table.sum(axis=0)).T @ np.diff(np.log(padded)))
    found = chisift.score(x.to_frame("x"), y, "information_value", missing=missing)
    assert found.score == pytest.approx(np.max(values))
