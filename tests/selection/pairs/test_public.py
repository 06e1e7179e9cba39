import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy import sparse

import chisift


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "customer_id": np.arange(n),
            "plan": random.choice(["basic", "plus", "gold"], n),
            "region": random.choice(["north", "south"], n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
            "city": random.zipf(1.6, n).clip(max=60).astype(str).astype(object) + "ville",
        }
    )
    log_odds = 2 * ((frame["plan"] == "gold") & (frame["region"] == "north")) - 1
    return frame.assign(left=(log_odds + random.logistic(size=n) > 0).astype(int))


def genotypes(gaps):
    random = np.random.default_rng(1)
    X = random.binomial(2, 0.4, (2000, 30))
    y = (X[:, 3] - 0.8) * (X[:, 17] - 0.8) + random.logistic(size=len(X)) > 0
    return X, random.random(X.shape) < gaps, y


def test_the_score_is_a_logistic_likelihood_ratio(table):
    best = chisift.pairs(table, "left").to_dicts()[0]
    alone, together = (smf.logit(f"left ~ plan {op} region", table).fit(disp=0) for op in "+*")
    assert (best["first"], best["second"], best["df"]) == ("plan", "region", 2)
    assert best["score"] == pytest.approx(2 * (together.llf - alone.llf))
    plan, region = (side.split(" = ")[1] for side in best["segment"].split(" and "))
    inside = (table["plan"] == plan) & (table["region"] == region)
    expected = alone.predict(table[inside]).mean()
    assert best["rows"] == inside.sum()
    assert best["class_rate"] == pytest.approx((table["left"][inside] == best["class"]).mean())
    assert best["expected_rate"] == pytest.approx(expected if best["class"] else 1 - expected)


def test_identifiers_are_left_out_and_q_allows_for_the_rest(table):
    found = chisift.pairs(table, "left", n=100)
    assert len(found) == found.n_tests == 6
    assert "'customer_id'" in found.notes[0]
    assert found["log10_q"][0] == pytest.approx(found["log10_p"][0] + np.log10(6))


@pytest.mark.parametrize("pair", [["plan", "age"], ["age", "city"], ["region", "city"]])
def test_a_segment_has_the_same_rows_in_the_selector(table, pair):
    first, second = (
        pd.factorize(table[name].fillna(0) if name != "age" else table[name] > 45)[0]
        for name in pair
    )
    y = (first + second) % 2
    (line,) = chisift.pairs(table[pair], y)
    selector = chisift.TableSelector("all", pairs=True).fit(table[pair], y)
    names = selector.get_feature_names_out().tolist()
    matrix = selector.transform(table[pair]).toarray()
    assert matrix[:, names.index(line["segment"])].sum() == line["rows"]
    assert (matrix[:, [" and " in name for name in names]].sum(axis=1) <= 1).all()


@pytest.mark.parametrize("gaps", [0, 0.002, 0.1])
def test_every_form_of_genotypes_agrees(gaps):
    X, is_gap, y = genotypes(gaps)
    floats = np.where(is_gap, np.nan, X)
    arrow = pa.table({f"x{j}": pa.array(X[:, j], mask=is_gap[:, j]) for j in range(30)})
    expected = chisift.pairs(arrow, y).to_pandas().drop(columns=["first", "second"])
    forms = [floats, np.asfortranarray(floats, np.float32), np.ma.array(X, mask=is_gap)]
    for form in [*forms, pd.DataFrame(floats), *[X.astype(np.int8)] * (not gaps)]:
        found = chisift.pairs(form, y).to_pandas()
        assert found.loc[0, ["first", "second"]].tolist() == [3, 17]
        pd.testing.assert_frame_equal(found.drop(columns=["first", "second"]), expected)
    np.testing.assert_allclose(chisift.pairs(floats - 1, y)["score"], expected["score"])


def test_genotypes_are_not_copied():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 3, (20_000, 500), np.int8), random.integers(0, 2, 20_000)
    chisift.pairs(X[:500], y[:500])
    tracemalloc.start()
    chisift.pairs(X, y, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_whole_weights_are_repeated_rows(table):
    table, weights = table.drop(columns="customer_id"), np.arange(len(table)) % 3
    weighted = chisift.pairs(table.assign(weight=weights), "left", sample_weight="weight")
    assert (
        weighted.to_dicts()
        == chisift.pairs(table.loc[table.index.repeat(weights)], "left").to_dicts()
    )


def test_texts_go_by_a_stated_shortlist():
    has = np.random.default_rng(0).random((600, 5)) < [0.5, 0.5, 0.4, 0.1, 0.05]
    words, y = np.array(["good", "never", "film", "plot", "cast"]), has[:, 0] ^ has[:, 1]
    texts = [" ".join(words[row]) for row in has]
    found = chisift.pairs(texts, y, shortlist=3)
    assert (found["first"][0], found["second"][0], found.n_tests) == ("good", "never", 3)
    assert found["class_rate"][0] == 1
    assert "3 commonest of the 5 terms" in repr(found)
    in_table = chisift.pairs(pd.DataFrame({"body": texts, "z": has[:, 1]}), y, text="body")
    assert in_table.to_pandas()[:2]["first"].tolist() == ["z", "body: good"]
    for same in (
        in_table,
        chisift.pairs(pd.Series(texts), y),
        chisift.pairs(sparse.csr_array(has), y),
        chisift.pairs(sparse.csr_array(has), y, shortlist=3),
    ):
        assert same["score"][0] == pytest.approx(found["score"][0])


def test_the_result_pickles_plots_and_reports(table, tmp_path):
    found = chisift.pairs(table, "left")
    copy = pickle.loads(pickle.dumps(found))
    assert (repr(copy), copy.to_dicts()) == (repr(found), found.to_dicts())
    assert "gold" in [
        label.get_text()
        for axes in copy.plot(1).axes
        for label in axes.get_yticklabels() + axes.get_xticklabels()
    ]
    copy.report(tmp_path / "pairs.html")
    assert "region" in (tmp_path / "pairs.html").read_text("utf-8")


def test_nothing_to_test_is_an_empty_result():
    found = chisift.pairs(np.ones((50, 3)), np.arange(50) % 2)
    assert len(found.to_pandas()) == 0
    assert "No pair" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": "mdl"}, "fits the bins"),
        ({"sample_weight": np.full(40, 0.5)}, "weights that count rows"),
        ({"y": [["a", "b"], ["a"]] * 20}, "one class for each row"),
        ({"y": [1] * 40}, "two classes"),
        ({"y": None}, "needs labels"),
        ({"n": 0}, "at least 1"),
        ({"X": ["some words"] * 40, "bins": 4}, "for a table's columns"),
        ({"X": np.zeros((40, 100_001), np.int8)}, "limit is 100,000 columns"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.pairs(**{"X": np.eye(40, 3), "y": [0, 1] * 20} | options)


@pytest.mark.slow
def test_main_effects_alone_are_seldom_a_finding():
    n_findings = 0
    for seed in range(100):
        random, n = np.random.default_rng(seed), 800
        frame = pd.DataFrame(
            {
                "city": np.char.add("c", random.zipf(1.5, n).clip(max=40).astype(str)),
                "plan": random.choice(["basic", "plus", "gold"], n),
                "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
                "spend": random.lognormal(size=n),
            }
        )
        log_odds = (frame["plan"] == "gold") + (frame["city"] == "c1") + np.log(frame["spend"])
        found = chisift.pairs(frame, log_odds + random.logistic(size=n) > 1)
        n_findings += found["log10_q"][0] < np.log10(0.05)
    assert n_findings <= 10
