"""Groups stay in one fold, and a table is compared whole, without its identifiers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import chisift

MODEL = TfidfTransformer(sublinear_tf=True), LinearSVC(dual=True, random_state=0)


@pytest.fixture
def speeches():
    """Each speaker has a word of their own, and nothing else tells the parties apart."""
    random, speaker = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    words = [f"word{i}" for i in range(30)]
    texts = [" ".join([f"habit{s}", *random.choice(words, 4)]) for s in speaker]
    return pd.DataFrame({"text": texts, "party": speaker % 2, "speaker": speaker})


@pytest.fixture
def tickets():
    """The class is set by a word, or else by the plan."""
    random = np.random.default_rng(0)
    verbs = random.choice(["refunds", "refunded", "refunding", "ships", "ships", "waits"], 300)
    words = ["the", "parcel", "was", "here", "today", "and", "again", "please"]
    table = pd.DataFrame(
        {
            "body": [" ".join([*random.choice(words, 5), verb]) for verb in verbs],
            "plan": random.choice(["basic", "plus", "gold", None], 300),
            "tenure": random.gamma(2, 9, 300),
        }
    )
    return table.assign(left=table.body.str.contains("refund") | (table.plan == "basic"))


def test_a_speakers_habits_do_not_pass_for_the_party(speeches):
    plain = chisift.compare(speeches.text, speeches.party, "chi2_docs", 40)
    grouped = chisift.compare(speeches, "party", k=40, groups="speaker")
    assert plain.baseline["macro_f1"] > 0.9
    assert grouped["macro_f1"].max() < 0.65


@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=str)
def test_groups_reach_the_methods_that_can_take_them(cv, speeches):
    texts, y, groups = (speeches[name].to_numpy() for name in speeches)
    _, *rows = chisift.compare(texts, y, ["chi2_docs", "info_gain:cover"], 8, cv=cv, groups=groups)
    cv = StratifiedGroupKFold(3, shuffle=True, random_state=0) if cv == 3 else cv
    folds = list(cv.split(texts, y, groups))
    selectors = chisift.TextSelector("chi2_docs", 8), chisift.TextSelector(k=8)
    for row, selector, params in zip(
        rows, selectors, ({"textselector__groups": groups}, None), strict=True
    ):
        model = make_pipeline(selector, *MODEL)
        scores = cross_val_score(model, texts, y, cv=folds, scoring="f1_macro", params=params)
        assert_allclose(row["macro_f1"], scores.mean())


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": KFold(3, shuffle=True)}, "one group on both sides"),
        ({"groups": np.arange(200) // 70}, "5 folds need as many groups, and groups has 3"),
        ({"groups": np.arange(199)}, "199 values for 200 rows"),
        ({"groups": [None, *range(199)]}, "missing value at row 0"),
        ({"given": np.arange(199) % 2}, "199 values for 200 rows"),
        ({"y": lambda d: d.party[::-1]}, "same index in different orders"),
        ({"methods": "cramers_v+families"}, "families has no meaning"),
    ],
)
def test_bad_groups_and_labels_are_named(options, message, speeches):
    arguments = {"X": speeches.text, "y": speeches.party, "groups": speeches.speaker} | options
    arguments["y"] = arguments["y"](speeches) if "y" in options else arguments["y"]
    with pytest.raises(ValueError, match=message):
        chisift.compare(**arguments)


@pytest.mark.slow
def test_parties_drawn_by_lot_score_at_chance_on_unseen_speakers(shared):
    talks = pd.read_parquet(shared / "convention.parquet")
    speakers = talks.speaker.unique()
    by_lot = talks.speaker.isin(np.random.default_rng(0).permutation(speakers)[::2])
    plain, grouped = (
        chisift.compare(talks.text, by_lot, "chi2_docs", 200, groups=groups, n_jobs=1)
        for groups in (None, talks.speaker)
    )
    assert grouped["macro_f1"].max() < 0.53 < plain["macro_f1"].min()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"strip_markup": True, "min_df": 3, "bins": 4}])
def test_a_table_with_text_is_chosen_from_as_the_table_selector_would(options, tickets):
    result = chisift.compare(tickets, "left", k=[2, 6], cv=3, **options)
    X, folds = tickets.drop(columns="left"), StratifiedKFold(3, shuffle=True, random_state=0)
    for row in list(result)[1:]:
        method, _, combine = row["method"].removesuffix("+families").partition(":")
        families = row["method"].endswith("+families")
        selector = chisift.TableSelector(
            row["k"], method=method, combine=combine or None, families=families, **options
        )
        model = make_pipeline(selector, *MODEL)
        scores = cross_val_score(model, X, tickets.left, cv=folds, scoring="f1_macro")
        assert_allclose(row["macro_f1"], scores.mean(), err_msg=str(row))
    best = result.recommended
    assert (best["method"], best["k"], best["macro_f1"]) == ("chi2_docs:forward+families", 2, 1)
    assert not result.notes


@pytest.mark.parametrize("methods", ["cramers_v", "chi2_trend", "chi2_docs:forward"])
def test_any_method_takes_a_table_with_text_and_covariates(methods, tickets):
    given = None if methods == "cramers_v" else np.arange(300) % 3
    result = chisift.compare(tickets, "left", methods, 8, cv=2, given=given)
    assert result["macro_f1"].min() > 0.9


@pytest.mark.parametrize(
    ("columns", "methods"),
    [(["tenure"], None), (["tenure"], "chi2"), (["tenure", "plan", "body"], "chi2_docs")],
)
def test_an_identifier_is_not_used_even_by_the_baseline(columns, methods, tickets):
    y, table = np.arange(300) >= 150, tickets[columns].assign(visits=np.arange(300) % 3)
    found = chisift.compare(table.assign(row=np.arange(300)), y, methods, 1, cv=2)
    assert found.to_dicts() == chisift.compare(table, y, methods, 1, cv=2).to_dicts()
    assert "Not used: 'row'" in repr(pickle.loads(pickle.dumps(found)))


def test_an_identifier_is_used_if_it_is_declared(tickets):
    table = tickets[["plan"]].assign(row=np.arange(300))
    result = chisift.compare(table, table.row >= 150, k=1, cv=2, numeric="row")
    assert result["macro_f1"].min() > 0.9


@pytest.mark.parametrize("columns", [["plan", "tenure"], ["body", "plan", "tenure"]])
def test_held_out_rows_change_nothing_that_is_trained_on(columns, tickets):
    seen = []

    class Recorder(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            seen.append(repr(X.tolist()))
            return self

        def predict(self, X):
            return np.ones(len(X), bool)

    altered = tickets.copy()
    altered.loc[200:, "tenure"] *= 50
    altered.loc[200:, "plan"] = "new"
    altered.loc[200:, "body"] += " refundable novelty"
    altered.loc[200:, "left"] = ~altered.left[200:]
    options = {"cv": [(np.arange(200), np.arange(200, 300))], "classifier": Recorder(), "n_jobs": 1}
    for table in (tickets, altered):
        chisift.compare(table[columns], table.left, k=[1, 2], **options)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]


def test_a_test_set_may_name_its_labels_and_hold_the_groups(tickets):
    table = tickets.assign(agent=np.arange(300) // 5)
    result = chisift.compare(
        table[:200], "left", "chi2_docs", 8, test=(table[200:], "left"), groups="agent"
    )
    assert result.baseline["macro_f1"] > 0.9
