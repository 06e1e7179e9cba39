"""Direction, effect sizes, looking features up, and folding phrases."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, fisher_exact
from scipy.stats.contingency import relative_risk

import chisift

RANDOM = np.random.default_rng(0)
Y = np.repeat(["a", "b", "c"], [50, 30, 20])
X = (
    RANDOM.random((100, 15))
    < RANDOM.choice([0, 0.1, 0.6], (3, 15))[np.unique(Y, return_inverse=True)[1]]
)
RELEASED = ["class", "rank", "feature", "score", "log10_p", "in_class", "outside"]
REVIEWS = ["good film"] * 8 + ["bad film"] * 8, ["positive"] * 8 + ["negative"] * 8


@pytest.mark.parametrize("against", [None, "c"])
def test_details_against_scipy(against):
    top = chisift.count(X, Y).top(15, direction="both", details=True, against=against)
    assert len(top) > 15
    for row in top:
        inside = row["class"] == Y
        outside = ~inside if against is None else against == Y
        a, b, size, rest = X[inside].sum(0), X[outside].sum(0), inside.sum(), outside.sum()
        p = np.array(
            [fisher_exact([[i, o], [size - i, rest - o]])[1] for i, o in zip(a, b, strict=True)]
        )
        q, j = np.zeros(15), row["feature"]
        q[a + b > 0] = false_discovery_control(p[a + b > 0])
        assert 10 ** row["log10_q"] == pytest.approx(q[j])
        assert (row["in_rate"], row["out_rate"]) == pytest.approx((a[j] / size, b[j] / rest))
        assert row["direction"] == ("present" if a[j] / size > b[j] / rest else "absent")
        half = int(a[j] == 0 or b[j] == 0)  # doubling every cell halves the variance
        risk = relative_risk(2 * a[j] + half, 2 * (size + half), 2 * b[j] + half, 2 * (rest + half))
        low, high = np.log2(risk.confidence_interval())
        assert row["log_ratio"] == pytest.approx(np.log2(risk.relative_risk))
        margins = row["log_ratio_high"] - row["log_ratio"], row["log_ratio"] - row["log_ratio_low"]
        katz, far = (high - low) / 2**0.5, int(row["log_ratio"] < 0)
        assert margins[far] == pytest.approx(katz)
        agrees = (abs(row["log_ratio"]) > katz) == (p[j] < 0.05)
        assert (margins[1 - far] == pytest.approx(katz)) == agrees


def test_directions_are_printed_and_exported():
    top = chisift.count_text(*REVIEWS).top(classes="positive", direction="both")
    assert list(top.to_dicts()[0]) == top.to_arrow().column_names == [*RELEASED, "direction"]
    lines = {line.split()[2]: line for line in repr(top).splitlines()[2:4]}
    assert (lines["bad"].split()[-1], lines["good"].split()[-1]) == ("absent", "present")
    for shown in (repr(top), top._repr_html_()):
        assert f"{fisher_exact([[8, 0], [0, 8]]).pvalue:.1e}".replace("e-0", "e-") in shown
    assert "*" not in repr(top)


def test_one_ranking_says_which_class_a_term_marks():
    counts = chisift.count_text(*REVIEWS)
    assert counts.score().to_dicts()[0]["marks"] == "negative"
    assert repr(counts.score()).splitlines()[2].split()[1::3] == ["bad", "negative"]
    bad, good, film = counts.score(details=True).to_dicts()
    assert [row["marks"] for row in (bad, good, film)] == ["negative", "positive", None]
    assert (good["in_rate"], good["out_rate"], good["log_ratio"]) == (
        1,
        0,
        pytest.approx(np.log2(17)),
    )
    assert 10 ** good["log10_q"] == pytest.approx(fisher_exact([[8, 0], [0, 8]])[1] * 3 / 2)


def test_looking_up_terms():
    found = chisift.count_text(*REVIEWS).lookup(["good", "unseen"])
    shown = [(row["feature"], row["class"], row["in_class"], row["outside"]) for row in found]
    assert shown == [
        ("good", "negative", 0, 8),
        ("good", "positive", 8, 0),
        ("unseen", "negative", 0, 0),
        ("unseen", "positive", 0, 0),
    ]
    assert found["score"].tolist() == [16, 16, 0, 0]


def test_looking_up_a_column_gives_each_levels_rates():
    frame = pd.DataFrame({"town": RANDOM.choice(["Lyon", "Oslo"], 100), "x": X[:, 0]})
    counts = chisift.count(frame, Y, categorical=True)
    expected = pd.crosstab("town = " + frame.town, Y, normalize="index")
    found = (
        counts.lookup("town")
        .to_pandas()
        .pivot(index="feature", columns="class", values="class_rate")
    )
    np.testing.assert_allclose(found, expected)
    with pytest.raises(ValueError, match="Did you mean 'town'"):
        counts.lookup("twn")


def test_the_pieces_of_one_phrase_fold_into_its_longest():
    address = "see http://www.example.org/big/sale/today/only"
    texts = [f"{address} w{i}" for i in range(30)] + ["cheap pills"] * 12 + ["cheap talk"] * 6
    counts = chisift.count_text(
        [*texts, *["hello there", "see"] * 20], [1] * 48 + [0] * 40, ngram_range=(1, 3)
    )
    assert set(counts.top(10, classes=1)["in_class"]) == {30}
    top = counts.top(3, classes=1, distinct=True)
    assert top["feature"].tolist() == ["big sale today", "cheap", "cheap pills"]
    assert top["rank"].tolist() == [1, 2, 3]


def test_stems_are_shown_and_found_by_their_forms():
    texts = ["refunds please", "refunded", "refunds"] * 2 + ["cards", "card", "card"] * 2
    counts = chisift.count_text(texts, [0] * 6 + [1] * 6, stem="english")
    assert counts.top(1)["feature"].tolist() == ["refunds", "card"]
    assert [row["feature"] for row in counts.score().to_dicts(2)] == ["card", "refunds"]
    assert counts.lookup("Refunding").to_dicts()[0]["in_class"] == 6


@pytest.mark.parametrize(("stem", "n_rows"), [(None, 0), ("english", 1)])
def test_looking_up_a_stop_word_says_that_it_is_one(stem, n_rows):
    counts = chisift.count_text(["call me", "two calls"], [0, 1], stop_words="english", stem=stem)
    with pytest.warns(UserWarning, match="stop_words left 'call' out") as heard:
        assert counts.lookup("call")["in_class"].sum() == n_rows
    assert ["other words" in str(each.message) for each in heard] == [bool(stem)]


def test_q_is_right_where_rare_terms_are_not_tested_for_it():
    """The best terms' q depends on some rare ones that only one class has, and on no rarer ones."""
    rng, y = np.random.default_rng(0), np.arange(400) < 40
    rates = np.where(y[:, None], rng.random(300) ** 3, rng.random(300) ** 8 / 5)
    X = rng.random(rates.shape) < rates
    X = X[:, X.any(axis=0)]
    tables = ([[a, 40 - a], [b, 360 - b]] for a, b in zip(X[y].sum(0), X[~y].sum(0), strict=True))
    q = false_discovery_control([fisher_exact(table)[1] for table in tables])
    for n in (1, 10, 60):
        top = chisift.count(X, y, categorical=False).top(n, "chi2_docs", details=True)
        rows = [row for row in top.to_dicts() if row["class"]]
        assert len(rows) == n
        assert [row["log10_q"] for row in rows] == pytest.approx(
            np.log10(q[[row["feature"] for row in rows]])
        )
