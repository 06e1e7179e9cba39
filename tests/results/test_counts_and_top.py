"""Adding `Counts`, the features that mark each class, and the result tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
import references as plain
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_close, sample
from scipy import sparse, stats

import chisift
from chisift import count

X, Y = sample()
SEVERAL = np.random.default_rng(0).random((40, 3)) < 0.4


@settings(max_examples=40)
@given(st.sets(st.integers(1, 39), max_size=4), st.booleans(), st.booleans())
def test_counts_of_parts_add_up_to_the_whole(cuts, categorical, several):
    y = [np.flatnonzero(row).astype(str).tolist() for row in SEVERAL] if several else Y.tolist()
    y = np.fromiter(map(set, y) if several else y, object)
    parts = [
        count((sparse.csr_array if i % 2 else np.array)(X[rows]), y[rows], categorical=categorical)
        for i, rows in enumerate(np.split(np.arange(40), sorted(cuts)))
    ]
    total, whole = sum(parts), count(X, y, categorical=categorical)
    assert (total.n_rows, total.classes.tolist()) == (40, whole.classes.tolist())
    for method in plain.OF_LEVELS if categorical else ["chi2", "chi2_tf", "g2_tokens", "pmi"]:
        assert_close(total.score(method).score, whole.score(method).score)


def test_features_are_matched_by_name_and_the_parts_are_left_alone():
    one = count(pd.DataFrame({"goal": [2, 1], "cup": [1, 0]}), ["sport"] * 2, categorical=False)
    other = count([[3, 1], [1, 0]], ["news", "news"], feature_names=["vote", "goal"])
    before = pickle.dumps((one, other))
    total = one + other
    assert pickle.dumps((one, other)) == before
    assert (*total.features, *total.classes) == ("goal", "cup", "vote", "news", "sport")
    assert_close(total.score().score, [1, 1, 4])


def test_one_label_a_row_adds_to_several():
    total = count(X, Y) + count(X, SEVERAL)
    whole = count(np.vstack([X, X]), np.vstack([plain.indicator(Y), SEVERAL]))
    assert_close(total.score("g2").score, whole.score("g2").score)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.array([[1], [0]]), np.array([[1.0], [0.0]])),
        (np.array([[10**12], [0]]), np.array([[1e12], [0.0]])),
        (np.array([[0.1], [0]], "f4"), sparse.csr_array(np.array([[0.1], [0]], "f4"))),
        (pd.DataFrame({"a": [1, 2], "b": [*"xy"]}), pd.DataFrame({"b": [*"xy"], "a": [1, 2]})),
    ],
)
def test_a_level_is_the_same_however_it_was_stored(one, other):
    total = count(one, [0, 1], categorical=True) + count(other, [0, 1], categorical=True)
    assert set(total.score().df) == {1}


def levels(X, **options):
    return count(X, Y, categorical=True, **options)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (lambda: (count(X, Y), count(X[:, :5], Y)), "12 features and the other 5"),
        (lambda: (count(X, Y), count(X)), "one has labels"),
        (lambda: (count(X, Y), levels(X)), "a matrix and the other of categories"),
        (lambda: (count(X, Y), count(X, Y, feature_names=range(12))), "one has feature names"),
        (lambda: (count(X, Y), count(X, np.char.add("c", Y.astype(str)))), "mix int and str"),
        (lambda: (levels(X), levels(X, bins=3)), "bins is 10 in one and 3"),
        (lambda: [levels(pd.DataFrame({name: Y})) for name in "ab"], "only one has the column"),
        (lambda: [count([[1, 2]], [0], feature_names=["a", n]) for n in "ab"], "occurs twice"),
    ],
)
def test_counts_that_cannot_be_added(pair, message):
    one, other = pair()
    with pytest.raises(ValueError, match=message):
        one + other


@pytest.mark.parametrize("method", plain.PER_CLASS)
@pytest.mark.parametrize("direction", ["present", "absent", "both"])
@pytest.mark.parametrize("against", [None, 2])
def test_top(method, direction, against):
    weights, signs = np.arange(40) % 3 + 1, {"present": [1], "absent": [-1], "both": [1, -1]}
    counts = count(sparse.csr_array(X), Y, sample_weight=weights)
    top = counts.top(4, method, against=against, direction=direction, exact=False)
    assert set(top["class"]) == {0, 1, 2} - {against}
    for label in set(top["class"]):
        rest = label != Y if against is None else against == Y
        sides = [plain.exact(weights * rows) for rows in (label == Y, rest)]
        table = plain.one_class(X, *sides, method)
        shown = plain.one_class(X, *sides, "chi2_docs" if method == "chi2" else method)
        flips = method in ("pmi", "odds_ratio", "ngl", "gss")
        merit = {
            j: round(float(score), 10) * (np.sign(delta) if flips else 1)
            for j, (score, delta, _, _) in enumerate(table)
            if score is not None and np.sign(delta) in signs[direction]
        }
        best, rows = sorted(merit, key=lambda j: -merit[j])[:4], top["class"] == label
        assert top["feature"][rows].tolist() == best
        assert top["rank"][rows].tolist() == [1, 2, 3, 4][: len(best)]
        found = np.transpose([top[name][rows] for name in ("score", "in_class", "outside")])
        assert_close(found, [(table[j][0], *shown[j][2:]) for j in best])
    if method in plain.TESTS:
        assert_close(10 ** top["log10_p"], stats.chi2.sf(top["score"], 1))
    else:
        assert top.to_arrow()["log10_p"].null_count == len(top)


def test_top_of_some_classes_and_common_features():
    top = count(X, Y).top(12, classes=[2, 0], min_df=14)
    assert list(dict.fromkeys(top["class"])) == [2, 0]
    assert (top["in_class"] + top["outside"]).min() >= 14


def test_top_shows_huge_token_counts():
    top = count([[1e20, 0], [0, 1e20]], [0, 1]).top(1, "chi2_tokens")
    assert top["in_class"].tolist() == [1e20, 1e20]


@pytest.mark.parametrize(
    ("missing", "listed"),
    [
        ("level", ["sky = (missing)", "sky = blue"]),
        ("drop", []),
        ("spread", []),
    ],
)
def test_top_of_categories_lists_levels(missing, listed):
    frame = pd.DataFrame({"sky": ["blue", "blue", None, None]})
    top = count(frame, ["play", "play", "home", "home"], categorical=True, missing=missing).top()
    assert top["feature"].tolist() == listed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: count(X, Y).top(0), "n must be"),
        (lambda: count(X, Y).top(classes=7), "Unknown class 7.*Choose from: 0, 1, 2"),
        (lambda: count(X, Y).top(against=7), "Unknown class 7"),
        (lambda: count(X, Y).top(classes=1, against=1), "with itself"),
        (lambda: count(X, Y).top(direction="absence"), "Did you mean 'absent'"),
        (lambda: count(X, Y).top(method="doc_freq"), "no score for one class.*chi2_docs"),
        (lambda: count(X, SEVERAL).top(against=1), "several labels a row"),
        (lambda: count(X).top(), "requires y"),
        (lambda: count(X, Y).score(combine="cover"), "needs all the rows.*round_robin"),
        (lambda: count(X, Y).score("term_strength"), "needs all the rows"),
        (lambda: count(X, Y).score("cramers_v"), "with categorical=True"),
        (lambda: levels(X).score("chi2"), "Use one of chi2_categorical"),
        (lambda: levels(X).top(method="cramers_v"), "choose from: chi2_categorical"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_requests_without_meaning(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_result_tables_convert_and_print():
    counts = count([[3, 0, 1], [2, 0, 1], [0, 1, 1]], [*"aab"], feature_names=["<b>", "猫", "\x1b"])
    top, scores = counts.top(), counts.score()
    assert " ".join(top.to_pandas()) == "class rank feature score log10_p in_class outside"
    for table in (top, scores):
        rows = table.to_dicts()
        assert [row["feature"] for row in rows[:2]] == ["<b>", "猫"]
        assert rows == table.to_arrow().to_pylist() == table.to_polars().to_dicts()
        assert rows == table.to_pandas().replace({np.nan: None}).to_dict("records")
        assert "猫" in repr(table)
        assert "\x1b" not in repr(table)
        assert "&lt;b&gt;" in table._repr_html_()
        assert pickle.loads(pickle.dumps(table)).to_dicts() == rows


def test_long_and_empty_tables_print():
    assert repr(chisift.score(*sample(40, 50))).splitlines()[22] == "... and 30 more rows"
    empty = count([[1], [1]], ["a", "b"], categorical=False).top()
    assert (len(repr(empty).splitlines()), len(empty.to_polars())) == (3, 0)
