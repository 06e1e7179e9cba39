"""The terminal, a notebook and the exports show one table, whose names mean what they say."""

import pickle
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift.cli import run


@pytest.fixture(scope="module")
def telco(shared):
    return pd.read_csv(shared / "telco.csv")


def cells(line):
    return re.split(r" {2,}", re.sub("[█▏▎▍▌▋▊▉]", "", line).strip())


def test_a_notebook_shows_what_the_command_does(telco, shared, capsys):
    assert run(["rank", str(shared / "telco.csv"), "--label", "Churn"]) == 0
    command = [cells(line) for line in capsys.readouterr().out.splitlines() if line[:2] == "  "]
    scores = chisift.score(telco, "Churn")
    assert len(command) == 25
    assert [cells(line)[1:] for line in repr(scores).splitlines()[1:26]] == command
    rows = re.findall("<tr>(.*?)</tr>", scores._repr_html_())
    assert [re.findall("<t[hd]>(.*?)</t", row)[1:] for row in rows] == command


def test_exports_have_every_printed_column(telco, shared, capsys):
    scores = chisift.score(telco, "Churn")
    table = scores.to_pandas()
    assert table.corrected_v.tolist() == scores.corrected[scores.ranking[:24]].tolist()
    assert table.read_as[0] == "3 levels"
    assert run(["rank", str(shared / "telco.csv"), "--label", "Churn", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[0].split(",") == list(table)


def test_a_pickle_keeps_the_columns_that_needed_the_rows():
    random = np.random.default_rng(0)
    X, y = random.poisson(1, (200, 4)), random.integers(0, 3, 200)
    scores = chisift.score(X, y, "chi2_docs", given=random.normal(size=200))
    assert "marks" in scores.to_dicts()[0]
    assert pickle.loads(pickle.dumps(scores)).to_dicts() == scores.to_dicts()


def test_the_mean_of_dates_is_a_date():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 400)
    days = pd.to_timedelta(random.integers(0, 900, 400) + 200 * y, "D")
    frame = pd.DataFrame({"joined": pd.Timestamp("2020-01-01") + days, "x": random.random(400)})
    means = frame.joined.groupby(y).mean()
    scores = chisift.score(frame, y, "chi2_trend", details=True)
    top = chisift.count(frame, y).top(method="chi2_trend", classes=1, details=True)
    for result in (scores, pickle.loads(pickle.dumps(scores)), top):
        row = result.to_pandas().iloc[0]
        assert abs(row.mean_in - means[1]) < timedelta(seconds=1)
        assert abs(row.difference - (means[1] - means[0])) < timedelta(seconds=1)
        assert f"{means[1]:%Y-%m-%d}" in repr(result)
        assert "e+" not in repr(result)
    (row, _) = chisift.score(frame, y + 0.5, combine="trend", details=True).to_dicts()
    assert abs(row["slope"] - (means[1] - means[0])) < timedelta(seconds=1)


def test_a_lookup_says_what_it_looked_up_and_no_more(telco):
    counts = chisift.count_text(["we won't go", "we won it"] * 5, [0, 1] * 5)
    (note,) = counts.lookup(["won't", "Go"]).notes
    assert note.startswith("\"won't\" was looked up as the term 'won'")
    frame = telco.assign(Partner=telco.Partner.mask(telco.index < 9, "yes."))
    columns = chisift.count(frame, "Churn")
    assert len(columns.top().notes) == 2
    assert columns.lookup("tenure").notes == []
    assert "'Partner'" in columns.lookup("Partner").notes[0]


def test_merged_ages_are_a_range():
    random = np.random.default_rng(0)
    age = random.integers(18, 70, 20_000)
    y = random.random(20_000) < np.where(age > 60, 0.5, 0.2) + 0.2 * (age == 30)
    levels = chisift.count(pd.DataFrame({"age": age}), y).lookup("age", merge=True, classes=True)
    assert "age = 30" in levels["feature"]
    ranges = [(re.fullmatch(r"age = \[(\d+), (\d+)]", row["feature"]), row) for row in levels]
    assert sum(row["rows"] for found, row in ranges if found) > 15_000
    for found, row in ranges:
        assert (
            not found or row["rows"] == np.isin(age, range(int(found[1]), int(found[2]) + 1)).sum()
        )


@pytest.mark.parametrize("n", [300, 12_000, 40_000, 200_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, -120])
def test_the_edges_of_bins_give_their_rows(n, dtype, offset):
    random = np.random.default_rng(n)
    x, y = (offset + random.normal(size=n)).astype(dtype), random.integers(0, 2, n)
    levels = chisift.count(x[:, None], y).lookup(0, classes=1)
    names = [name.removeprefix("0 = ") for name in levels["feature"]]
    edges = [float(name.split(", ")[1][:-1]) for name in names]
    assert np.diff([0, *((x <= edge).sum() for edge in edges)]).tolist() == levels["rows"].tolist()
    assert chisift.score(x[:, None], y, details=True).to_dicts()[0]["level"] in names


@pytest.mark.parametrize("design", ["groups", "sample_weight"])
def test_the_interval_of_a_rate_allows_for_the_design(design):
    random, hits = np.random.default_rng(0), []
    for _ in range(150):
        source = np.repeat(np.arange(30), 20)
        chance, known = random.beta(1, 2, 30)[source], source
        if design == "sample_weight":
            chance, known = 1 / 3, random.lognormal(0, 1, 600)
        counts = chisift.count(
            pd.DataFrame({"plan": random.choice(["a", "b"], 600)}),
            random.random(600) < chance,
            **{design: known},
        )
        row = counts.lookup("plan", classes=True, details=False).to_dicts()[0]
        hits.append(row["class_rate_low"] < 1 / 3 < row["class_rate_high"])
    assert 0.92 < np.mean(hits) < 1


@pytest.mark.parametrize("several", [False, True])
def test_groups_are_counted_on_each_side(several):
    random = np.random.default_rng(0)
    X, donor = random.random((300, 3)) < 0.1, random.integers(0, 40, 300)
    member = random.random(300) < 0.2
    y = np.c_[~member | (donor < 5), member] * 1 if several else member * 1
    for row in chisift.count(X, y, groups=donor).lookup([0, 1, 2], classes=1):
        for side, rows in [("in", member), ("out", ~member)]:
            found = row[f"groups_{side}"], row[f"groups_{side}_all"]
            assert found == (len(set(donor[rows & X[:, row["feature"]]])), len(set(donor[rows])))


def test_the_terms_of_a_tables_text_are_looked_up_as_they_were_read():
    y = np.arange(200) % 2
    table = pd.DataFrame(
        {"body": np.where(y, "a Refund now", "thanks a lot"), "age": np.arange(200) % 7}
    )
    counts = chisift.count(table, y, text=["body"])
    assert set(counts.lookup("body: REFUND")["feature"]) == {"body: refund"}
    with pytest.raises(ValueError, match="'body' is free text"):
        counts.lookup("body")


def test_an_empty_list_says_why():
    assert "no feature marks a class" in repr(
        chisift.count_text(["same words"] * 6, [0, 1] * 3).top()
    )


def test_an_order_of_selection_says_where_it_stops():
    y = np.arange(300) % 2
    X = np.random.default_rng(0).poisson(1 + y[:, None], (300, 5))
    assert "stops at rank 2" in repr(chisift.score(X, y, combine="forward", k=2))
    assert "stops" not in repr(chisift.score(X, y, combine="forward", k=5))
