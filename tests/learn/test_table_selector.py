import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import chisift
from chisift import TableSelector


@pytest.fixture(scope="module")
def customers():
    random, n = np.random.default_rng(0), 600
    plan, tenure = random.choice(["basic", "plus", "gold"], n), random.permutation(n) % 60 + 1
    is_angry = random.random(n) < 0.3
    filler = random.choice(["my", "the", "order", "was", "is", "late", "here", "box"], (n, 6))
    verbs = np.where(is_angry, random.choice(["refund", "refunds", "refunded"], n), "thanks")
    frame = pd.DataFrame(
        {
            "customer_id": [f"c{i:04}" for i in range(n)],
            "body": [" ".join([*words, verb]) for words, verb in zip(filler, verbs, strict=True)],
            "plan": plan,
            "tenure": tenure,
            "spend": np.where(random.random(n) < 0.2, np.nan, random.integers(0, 4000, n) + 0.5),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
        }
    )
    log_odds = 3 * is_angry + 2 * (plan == "basic") + 3 * (tenure <= 6) - 3
    return frame, log_odds + random.logistic(size=n) > 0


def as_frame(selector, X):
    return pd.DataFrame(selector.transform(X).toarray(), columns=selector.get_feature_names_out())


def by_hand(frame, name):
    """Work a feature out from its name alone."""
    if name.startswith("body: "):
        return frame["body"].str.split().map(lambda words: words.count(name[6:]))
    column, relation, value = name.split(" ", 2)
    cells = frame[column]
    if relation == "is":
        return cells.isna()
    value = {"plan": str, "joined": pd.Timestamp}.get(column, float)(value)
    return {"=": cells.eq, "<=": cells.le, ">": cells.gt}[relation](value)


@parametrize_with_checks([TableSelector(k=2)])
@pytest.mark.filterwarnings("ignore")
def test_follows_scikit_learns_contract(estimator, check):
    check(estimator)


def test_finds_the_planted_features(customers):
    names = TableSelector(3).fit(*customers).get_feature_names_out().tolist()
    assert names[0] == "plan = basic"
    assert names[1] == "tenure <= 6"
    assert names[2] == "body: thanks"


def test_every_feature_is_what_its_name_says(customers):
    frame, y = customers
    frame = frame.assign(spend=frame["spend"] // 1)  # whole edges are written in full
    selector = TableSelector("all")
    matrix = selector.fit_transform(frame, y)
    found = as_frame(selector, frame)
    np.testing.assert_array_equal(matrix.toarray(), found)
    assert {name.split()[0] for name in found} == {"body:", "plan", "tenure", "spend", "joined"}
    assert "spend is missing" in found
    for name in found:
        np.testing.assert_array_equal(found[name], by_hand(frame, name), name)


def test_scores_alone_are_pearsons(customers):
    frame, y = customers
    selector = TableSelector(5, method="chi2_docs").fit(frame, y)
    expected = [
        chi2_contingency(pd.crosstab(column > 0, y), correction=False).statistic
        for _, column in as_frame(selector, frame).items()
    ]
    np.testing.assert_allclose(selector.scores_, expected)
    np.testing.assert_array_equal(selector.ranking_, np.argsort(-selector.scores_, kind="stable"))


def test_an_identifier_is_never_chosen_and_never_stored(customers):
    selector = TableSelector("all").fit(*customers)
    assert not any("customer_id" in name for name in selector.get_feature_names_out())
    assert "'customer_id'" in selector.notes_[0]
    assert b"c0001" not in pickle.dumps(selector)


def test_new_levels_extremes_and_gaps(customers):
    selector = TableSelector("all").fit(*customers)
    new = pd.DataFrame(
        {
            "customer_id": ["x", "y", None],
            "body": ["refund refund unheard", "", None],
            "plan": ["platinum", "basic", None],
            "tenure": [-5, 10**6, None],
            "spend": [np.inf, -1.0, np.nan],
            "joined": pd.to_datetime(["1990-01-01", "2050-01-01", None]),
        }
    )
    found = as_frame(selector, new)
    for name in found:
        np.testing.assert_array_equal(found[name], by_hand(new.fillna({"body": ""}), name), name)
    for i in range(3):  # a row by itself has other types, and the same features
        row = pd.DataFrame([{k: None if pd.isna(v) else v for k, v in new.iloc[i].items()}])
        np.testing.assert_array_equal(as_frame(selector, row).iloc[0], found.iloc[i])
    assert selector.transform(new[:0]).shape == (0, found.shape[1])


def test_formatted_numbers_are_read_as_in_training():
    prices = [f"{value:,.2f}".translate(str.maketrans(",.", ".,")) for value in range(0, 4000, 20)]
    selector = TableSelector(1).fit(pd.DataFrame({"price": prices}), np.arange(200) < 100)
    assert selector.get_feature_names_out().tolist() == ["price <= 1980"]
    new = pd.DataFrame({"price": ["1.402", "2.402", "2,402", "n/a"]})
    assert selector.transform(new).toarray().ravel().tolist() == [1, 0, 1, 0]


def test_ordered_categories_get_thresholds():
    sizes = pd.Categorical(["s", "m", "l", "xl", "xxl"] * 20, ["s", "m", "l", "xl", "xxl"], True)
    selector = TableSelector(1).fit(pd.DataFrame({"size": sizes}), sizes <= "m")
    assert selector.get_feature_names_out().tolist() == ["size <= m"]
    assert selector.transform(pa.table({"size": ["m", "l"]})).toarray().tolist() == [[1], [0]]


def test_columns_go_by_name(customers):
    frame, y = customers
    labelled = frame.assign(left=y)
    selector = TableSelector(8).fit(labelled, "left")
    expected = TableSelector(8).fit_transform(frame, y).toarray()
    others = labelled, frame.iloc[:, ::-1], pa.table(frame), pl.from_pandas(frame.iloc[:, ::-1])
    for other in others:
        np.testing.assert_array_equal(selector.transform(other).toarray(), expected)
    with pytest.raises(ValueError, match=r"lacks .*'tenure'"):
        selector.transform(frame.drop(columns="tenure"))


def test_text_may_be_named(customers):
    frame, y = customers
    named = TableSelector("all", text=["plan"]).fit(frame, y).get_feature_names_out()
    assert "plan: basic" in named
    assert not any(name.startswith("body") for name in named)


def test_text_options_and_families(customers):
    frame, _ = customers
    marked = frame.assign(body="<b>" + frame["body"].str.replace("thanks", "") + "</b><br>")
    y = frame["body"].str.contains("refund")
    selector = TableSelector(1, families=True, strip_markup=True).fit(marked, y)
    ((name, members),) = selector.families_.items()
    assert [name] == selector.get_feature_names_out().tolist()
    assert sorted(members) == ["refund", "refunded", "refunds"]
    new = marked[:2].assign(body=["refunding <i>refunds</i>", "<refund>"])
    assert selector.transform(new).toarray().tolist() == [[2], [0]]
    for strips in (False, True):
        names = TableSelector("all", strip_markup=strips).fit(marked, y).get_feature_names_out()
        assert ("body: br" in names) != strips


@pytest.mark.parametrize("through_text", [False, True])
def test_pairs_find_an_exclusive_or(through_text):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (800, 8)), columns=list("abcdefgh"))
    y = frame["a"] ^ frame["b"]
    text = ["b"] * through_text
    if through_text:
        frame["b"] = np.where(frame["b"], "late parcel", "parcel")
    selector = TableSelector(2, pairs=True, text=text)
    model = make_pipeline(selector, LogisticRegression()).fit(frame[:400], y[:400])
    assert model.score(frame[400:], y[400:]) == 1
    assert all(
        name.startswith("a = ") and " and " in name for name in selector.get_feature_names_out()
    )


def test_whole_weights_are_repeated_rows(customers):
    frame, y = customers
    frame, weights = frame[["plan", "tenure"]], np.arange(len(y)) % 3
    weighted = TableSelector(4).fit(frame, y, sample_weight=weights)
    repeated = TableSelector(4).fit(frame.loc[frame.index.repeat(weights)], y.repeat(weights))
    assert weighted.get_feature_names_out().tolist() == repeated.get_feature_names_out().tolist()


def test_groups_are_routed_and_count_once():
    random = np.random.default_rng(0)
    shop = np.arange(600) // 30
    frame, y = pd.DataFrame(random.integers(0, 2, (20, 30))[shop]).add_prefix("x"), shop // 2 % 2
    assert len(TableSelector(alpha=0.05).fit(frame, y).scores_) > 5
    assert len(TableSelector(alpha=0.05).fit(frame, y, groups=shop).scores_) == 0
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(TableSelector(3).set_fit_request(groups=True), LogisticRegression())
        assert model.fit(frame, y, groups=shop)[0].pvalues_.min() > 1e-3
        scores = cross_val_score(model, frame, y, cv=GroupKFold(2), params={"groups": shop})
    assert np.isfinite(scores).all()


def test_saves_and_pickles_plain_data(customers, tmp_path):
    frame, y = customers
    options = {"text": frame.columns[1:2], "bins": {"tenure": [6, 24]}, "stop_words": {"the"}}
    selector = TableSelector(20, families=True, pairs=True, **options).fit(frame, y)
    selector.save(tmp_path / "kept.selector")
    pickled = pickle.dumps(selector)
    words = [word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)]
    assert [word for word in words if word.startswith("chisift")] == ["chisift"]
    for copy in (chisift.load(tmp_path / "kept.selector"), pickle.loads(pickled)):
        pd.testing.assert_frame_equal(as_frame(copy, frame), as_frame(selector, frame))
        np.testing.assert_array_equal(copy.scores_, selector.scores_)
        assert copy.feature_names_in_.tolist() == frame.columns.tolist()
        assert (copy.families_, copy.notes_) == (selector.families_, selector.notes_)
        np.testing.assert_array_equal(copy.fit(frame, y).scores_, selector.scores_)


def test_forward_scores_a_table_with_text_as_the_selector_does(customers):
    scores = chisift.score(*customers, combine="forward", text=["body"], k=3)
    selector = TableSelector(3).fit(*customers)
    best = [row["feature"] for row in scores.to_dicts(3)]
    assert best == selector.get_feature_names_out()[selector.ranking_].tolist()
    assert "'customer_id'" in repr(scores)
    with pytest.raises(ValueError, match="missing"):
        chisift.score(*customers, combine="forward", text=["body"], missing="drop")


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (sparse.eye_array(4, format="csr"), {}, "sparse matrix"),
        (np.eye(4), {"method": "chi2_categorical"}, "whole columns"),
        (np.ones((4, 2)), {}, "No column offers"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(ValueError, match=message):
        TableSelector(1, **options).fit(X, [0, 0, 1, 1])


@pytest.mark.slow
def test_airline_tweets_reach_their_targets(shared):
    from benchmarks.mixed import TARGETS, macro_f1, tweets

    X, y = tweets(shared)
    for k, target in TARGETS.items():
        assert macro_f1(TableSelector(k), X, y) >= target


def test_the_report_of_forward_names_the_features_that_were_ranked(customers, tmp_path):
    chisift.score(*customers, combine="forward", k=3).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "tenure &lt;= 6" in page
    assert "c0001" not in page


def test_a_cell_in_another_unit_meets_no_threshold_and_is_named():
    mass = np.arange(200) % 40 + 50
    selector = chisift.TableSelector("all").fit(
        pd.DataFrame({"mass": [f"{each} kg" for each in mass]}), mass > 60
    )
    with pytest.warns(UserWarning, match="'mass'.*'52 g'"):
        found = selector.transform(
            pd.DataFrame({"mass": ["52 g", "88 g", "52 kg", "52"]})
        ).toarray()
    assert (found[:2].any(), found[2].any(), (found[2] == found[3]).all()) == (False, True, True)


@pytest.mark.parametrize(("trained", "served"), [("f4", "f8"), ("f8", "f4")])
@pytest.mark.parametrize("n_values", [4, 40])
def test_a_number_is_the_same_in_32_bits_and_in_64(trained, served, n_values):
    dose = np.repeat(np.arange(1, n_values + 1) / 10, 20)
    train, test = (pd.DataFrame({"dose": dose.astype(each)}) for each in (trained, served))
    selector = chisift.TableSelector("all").fit(train, dose <= 0.3)
    assert (selector.transform(train) != selector.transform(test)).nnz == 0


def test_input_features_name_the_columns_of_an_array_and_must_agree_with_a_frame():
    X, y = np.array([["u", "a"], ["u", "b"]] * 9), [0, 1] * 9
    selector = chisift.TableSelector(k=1).fit(X, y)
    assert selector.get_feature_names_out(["town", "plan"]).tolist() == ["plan = b"]
    with pytest.raises(ValueError, match="should have length equal"):
        selector.get_feature_names_out(["town"])
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        selector.fit(pd.DataFrame(X, columns=["a", "b"]), y).get_feature_names_out(["b", "a"])


@pytest.mark.parametrize("n_amounts", [2, 7, 60, 300])
@pytest.mark.parametrize(("zeros", "cents"), [(0, 0), (0.9, 0), (0.5, 0.99)])
def test_a_new_amount_goes_with_the_nearest_known_one(n_amounts, zeros, cents):
    rng = np.random.default_rng(0)
    usual = np.sort(rng.choice(np.arange(1000, 9999, 3), n_amounts, replace=False)) + cents
    places = rng.integers(0, n_amounts, 20_000)
    amount = np.where(rng.random(20_000) < zeros, 0, usual[places])
    is_high = (amount > 0) & (0.45 * n_amounts < places) & (places < 0.83 * n_amounts)
    y = rng.random(20_000) < np.where(is_high, 0.95, 0.15)
    selector = TableSelector().fit(amount[:, None], y)
    known = selector.transform(usual[:, None]).toarray()
    assert known.any()
    for change in (-1, 1):
        assert (selector.transform(usual[:, None] + change).toarray() == known).all()


def test_an_amount_with_an_effect_of_its_own_is_a_range_and_a_code_is_exact():
    rng = np.random.default_rng(0)
    x, draw = 100 * rng.integers(1, 41, 20_000), rng.random(20_000)
    frame, own = pd.DataFrame({"x": x}), 0.5 * (x == 700)
    amounts = TableSelector(5).fit(frame, draw < 0.1 + own + 0.8 * (x > 2100))
    assert {"x > 2150", "x in (650, 750]"} <= set(amounts.get_feature_names_out())
    codes = TableSelector(1).fit(frame, draw < 0.1 + own)
    assert codes.get_feature_names_out().tolist() == ["x = 700"]
    assert codes.transform(pd.DataFrame({"x": [700, 701]})).toarray().tolist() == [[1], [0]]


def test_zero_and_declared_edges_stay_where_they_are():
    frame = pd.DataFrame({"x": [0, 0, 0, 500, 900] * 9})
    assert TableSelector(1).fit(frame, frame.x > 0).get_feature_names_out().tolist() == ["x > 0"]
    declared = TableSelector(1, bins={"x": [510]}).fit(frame, frame.x > 500)
    assert declared.get_feature_names_out().tolist() == ["x > 510"]
