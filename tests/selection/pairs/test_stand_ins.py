"""A pair is a finding only beyond the separate effects of all the columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import chisift
from benchmarks.stand_ins import DESIGNS, PLANTED, findings
from chisift.results.report.pairs import without_small_classes
from chisift.selection.pairs.regression import Term, fitted_chances
from chisift.selection.pairs.search import find_pairs

LEVEL = np.log10(0.05)


def stand_ins(interaction=0.0, n_classes=2, n_rows=10_000, seed=0):
    """``a`` and ``b`` stand in for ``cause``. Only ``c`` and ``d`` may interact."""
    random = np.random.default_rng(seed)
    cause, c, d = random.integers(0, 2, (3, n_rows))
    a, b = (random.random((2, n_rows)) < np.where(cause, 0.6, 0.05)).astype(int)
    odds = random.gumbel(size=(n_rows, n_classes))
    odds[:, -1] += 3 * cause - 2 + interaction * (c ^ d)
    return pd.DataFrame({"cause": cause, "a": a, "b": b, "c": c, "d": d, "y": odds.argmax(axis=1)})


def by_name(found):
    return {(row["first"], row["second"]): row for row in found}


def statistic(row):
    return stats.chi2.isf(10 ** row["log10_p"], row["df"])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_stand_ins_do_not_crowd_out_a_weaker_pair(n_classes):
    frame = stand_ins(0.5, n_classes)
    every = by_name(chisift.pairs(frame, "y"))
    assert every["a", "b"]["score"] > every["c", "d"]["score"]
    assert [pair for pair, row in every.items() if row["log10_q"] < LEVEL] == [("c", "d")]
    assert list(by_name(chisift.pairs(frame, "y", n=1))) == [("c", "d")]


@pytest.mark.parametrize(("n_classes", "least"), [(2, 0.9), (3, 0.7)])
@pytest.mark.parametrize("seed", range(3))
def test_p_is_a_little_above_that_of_a_logistic_likelihood_ratio(n_classes, least, seed):
    """The stand-ins interact in earnest, in the direction in which they also seem to."""
    frame = stand_ins(seed=seed)
    odds = np.random.default_rng(seed + 10).gumbel(size=(len(frame), n_classes))
    odds[:, -1] += 3 * frame.cause - 2 + frame.a + frame.b - frame.a * frame.b
    frame["y"] = odds.argmax(axis=1)
    alone, together = (smf.mnlogit(f"y ~ cause + a {op} b", frame).fit(disp=0) for op in "+*")
    row, ratio = by_name(chisift.pairs(frame, "y"))["a", "b"], 2 * (together.llf - alone.llf)
    assert least * ratio < statistic(row) < 1.01 * ratio < row["score"] / 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_expected_rate_is_that_of_the_additive_model(n_classes):
    frame = stand_ins(n_classes=n_classes)
    row = by_name(chisift.pairs(frame, "y"))["a", "b"]
    inside = frame.query(row["segment"].replace("=", "=="))
    whole, alone = (
        np.asarray(smf.mnlogit(f"y ~ {terms}", frame).fit(disp=0).predict(inside))[:, row["class"]]
        for terms in ("cause + a + b", "a + b")
    )
    assert row["expected_rate"] == pytest.approx(whole.mean(), abs=2e-3)
    assert row["expected_rate"] != pytest.approx(alone.mean(), abs=1e-2)


def test_the_fit_is_that_of_a_multinomial_regression():
    frame = stand_ins(n_classes=3)
    frame["level"] = frame.a + 2 * frame.c
    weights = np.arange(len(frame)) % 3 + 1
    terms = [Term.of(frame[name].to_numpy(), weights / 1, None) for name in ("cause", "level")]
    model = smf.mnlogit("y ~ cause + C(level)", frame.loc[frame.index.repeat(weights)]).fit(disp=0)
    chances = fitted_chances(terms, frame.y.to_numpy(), weights / 1, 1)
    np.testing.assert_allclose(chances, model.predict(frame), atol=1e-3)


def test_stand_ins_do_not_tell_where_in_its_bin_a_measurement_lies():
    random = np.random.default_rng(0)
    cause = random.normal(size=100_000)
    a, b = cause + 0.3 * random.normal(size=(2, len(cause)))
    frame = pd.DataFrame({"cause": cause, "a": a > 1.2, "b": b > 1.2})
    y = 2 * cause - 3 + random.logistic(size=len(cause)) > 0
    row = by_name(chisift.pairs(frame, y, bins=4))["a", "b"]
    assert row["score"] > 100
    assert row["log10_q"] > LEVEL


@pytest.mark.parametrize("seed", range(3))
def test_stand_ins_do_not_tell_the_sides_of_a_step_inside_a_bin(seed):
    random = np.random.default_rng(seed)
    cause = random.normal(size=50_000)
    a, b = random.random((2, len(cause))) < np.where(cause > 0.3, 0.6, 0.01)
    y = 4 * (cause > 0.3) - 2 + random.logistic(size=len(cause)) > 0
    found = chisift.pairs(pd.DataFrame({"cause": cause, "a": a, "b": b}), y, bins=4)
    assert found["score"].max() > 100
    assert found["log10_q"][0] > LEVEL


def test_close_copies_do_not_keep_their_cause_out_of_the_model():
    """Each says more than the cause's bins do, which therefore add little to them."""
    random, n_findings = np.random.default_rng(0), 0
    for _ in range(20):
        cause = random.normal(size=30_000)
        a, b = cause + 0.1 * random.normal(size=(2, len(cause))) > 0.65
        y = 3 * (cause > 0.65) - 1.5 + random.logistic(size=len(cause)) > 0
        found = chisift.pairs(pd.DataFrame({"cause": cause, "a": a, "b": b}), y)
        n_findings += found["log10_q"][0] < LEVEL
    assert n_findings <= 3


def test_a_column_that_separates_the_classes_leaves_no_pair():
    frame = stand_ins()
    found = chisift.pairs(frame.assign(y=frame.cause), "y")
    assert by_name(found)["a", "b"]["log10_p"] > -0.1
    assert np.isfinite(found["expected_rate"]).all()


def test_a_crowd_of_stand_ins_leaves_room_for_a_second_cause():
    random, frame = np.random.default_rng(1), stand_ins()
    strong = random.random(len(frame)) < 0.5
    crowd = strong[:, None] ^ (random.random((len(frame), 200)) < 0.05)
    y = 2 * frame.cause + 3 * strong - 2.5 + random.logistic(size=len(frame)) > 0
    codes = np.column_stack([frame[["cause", "a", "b"]], strong, crowd])
    found = find_pairs(codes, np.full(codes.shape[1], 2), y.to_numpy())
    assert {0, 3} <= set(found.modelled)
    assert not found.is_model_full
    assert found.pairs[0].log10_q > LEVEL


def test_a_note_says_when_more_columns_matter_than_are_allowed_for():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (20_000, 120))
    y = 0.5 * (X.sum(axis=1) - 60) + random.logistic(size=len(X)) > 0
    assert chisift.pairs(X, y).notes[-1].startswith("More than 100 columns or terms have an effect")
    assert not chisift.pairs(X[:, :50], y).notes


def test_the_selector_offers_no_segment_of_stand_ins():
    selector = chisift.TableSelector(9, pairs=True).fit(stand_ins(0.5), "y")
    segments = [name for name in selector.get_feature_names_out() if " and " in name]
    assert segments
    assert all(name.startswith("c = ") and " and d = " in name for name in segments)


def test_a_page_without_a_tiny_class_still_allows_for_the_cause(tmp_path):
    frame = stand_ins()
    frame.loc[:1, "y"] = 2
    found = pickle.loads(pickle.dumps(chisift.pairs(frame, "y")))
    shown, wanted = without_small_classes(found._found).columns(), chisift.pairs(frame[2:], "y")
    for name in ("log10_p", "expected_rate"):
        np.testing.assert_allclose(shown[name], wanted[name])
    found.report(page := tmp_path / "pairs.html")
    assert "separate effects and for 10 tests" in page.read_text("utf-8")


def test_telco_has_no_pair(shared):
    found = chisift.pairs(pd.read_csv(shared / "telco.csv"), "Churn", n=300)
    assert found["score"].max() > 100
    assert found["log10_q"].min() > LEVEL


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_the_study(name):
    n_false, n_false_alone = findings(name, 0, 20)
    assert n_false <= 4 < n_false_alone  # a test at 5% exceeds 4 of 20 once in 400 runs
    n_true, n_true_alone = findings(name, PLANTED, 10)
    assert n_true >= n_true_alone - 2
