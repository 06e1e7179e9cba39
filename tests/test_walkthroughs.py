"""Each walk-through's own code, with real data in place of its example, reaches what is known."""

import doctest
import io
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, pearsonr

from chisift.cli import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
_, *_parts = re.split(r"^## (.*)\n", (ROOT / "docs/walkthroughs.md").read_text("utf-8"), flags=re.M)
SECTIONS = dict(zip(_parts[::2], _parts[1::2], strict=True))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    plt.switch_backend("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "examples"
    plt.close("all")


def recipe(title, changes):
    """Return a walk-through with some of its words changed, as a reader would for their data."""
    text = SECTIONS[title]
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def follow(title, changes=()):
    """Run a walk-through's Python, and return its variables."""
    names = {}
    for example in doctest.DocTestParser().get_examples(recipe(title, dict(changes))):
        exec(example.source, names)
    return names


def tables(title, changes, capsys):
    """Run a walk-through's commands, and return the table of each that prints one."""
    found = []
    for line in re.findall(r"^\$ chisift (.*)", recipe(title, changes).replace("\\\n", ""), re.M):
        assert run([*shlex.split(line), *["--format", "csv"] * ("--output" not in line)]) == 0
        if printed := capsys.readouterr().out:
            found.append(pd.read_csv(io.StringIO(printed)))
    return found


@pytest.mark.parametrize("title", [title for title in SECTIONS if ">>>" in SECTIONS[title]])
def test_a_walk_through_runs_by_itself(title):
    test = doctest.DocTestParser().get_doctest(SECTIONS[title], {}, title, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


def test_terms_for_a_classifier(shared, folder):
    rows = pd.read_parquet(shared / "banking.parquet")
    rows.rename(columns={"text": "message", "label": "queue"}).to_csv(folder / "tickets.csv")
    _, alone, forward = follow("Terms for a classifier")["result"]["macro_f1"]
    assert forward > alone + 0.03


def test_a_table_before_a_booster(shared, folder):
    rows = pd.read_parquet(shared / "airline.parquet").sample(frac=1, random_state=0)
    rows.to_csv(folder / "complaints.csv", index=False)
    request = re.search(r"request = (.*)", SECTIONS["A table before a booster"])[1]
    changes = {'"escalated"': '"airline_sentiment"', "k=5": "k=100", request: "X.iloc[0].to_dict()"}
    found = follow("A table before a booster", changes)
    assert found["accuracy"] > (rows.airline_sentiment == "negative").mean() + 0.08
    served, some = found["served"], found["X"].head(30)
    assert [served.predict(row)[0] for row in some.to_dict("records")] == [*served.predict(some)]


def test_a_regression_target(shared, folder):
    rows = pd.read_csv(shared / "telco.csv").drop(columns="TotalCharges")
    rows.to_csv(folder / "patients.csv", index=False)
    changes = {'"medicines"': '"MonthlyCharges"', '"age"': '"InternetService"'}
    found = follow("A regression target", changes)
    scores = found["scores"].to_pandas().set_index("feature").score
    assert scores.index[0] == "InternetService"
    r = pearsonr(rows.tenure, rows.MonthlyCharges).statistic
    assert scores["tenure"] == pytest.approx(len(rows) * r**2)
    kept = set(found["rest"].features[found["rest"].select(alpha=0.05)])
    assert {"StreamingTV", "PhoneService"} <= kept
    assert not kept & {"gender", "Latitude"}
    assert found["r2"] > 0.7


def test_drift_between_two_periods(shared, folder):
    """The calls run from 2008 to 2010, over which interest rates collapsed."""
    rows = pd.read_parquet(shared / "bank.parquet")
    is_late = np.arange(len(rows)) >= len(rows) // 2
    rows.assign(date=np.where(is_late, "2026-01-01", "2024-01-01")).to_csv(
        folder / "orders.csv", index=False
    )
    found = follow("Drift between two periods")
    strength = found["counts"].score().to_pandas().set_index("feature").corrected_v
    assert strength["euribor3m"] > 0.8 > 0.05 > strength["loan"]
    before, after = pd.crosstab(rows.job, is_late, normalize="columns").to_numpy().T
    index = ((after - before) * np.log(after / before)).sum()
    assert found["psi"].set_index("feature").score["job"] == pytest.approx(index)


def test_who_leaves(shared, capsys):
    changes = {"examples/customers.csv": str(shared / "telco.csv"), "churned": "Churn"}
    changes |= {"class yes": "class Yes", "contract": "Contract", "months": "tenure"}
    ranking, levels, pairs = tables("Who leaves", changes, capsys)
    rows = pd.read_csv(shared / "telco.csv")
    assert ranking.feature[:2].tolist() == ["Contract", "tenure"]
    assert ranking.score[0] == pytest.approx(
        chi2_contingency(pd.crosstab(rows.Contract, rows.Churn))[0]
    )
    rates = (rows.Churn == "Yes").groupby(rows.Contract).mean()
    assert levels.class_rate.tolist() == pytest.approx(rates.tolist())
    assert (pairs.log10_q > np.log10(0.05)).all()


def test_a_confounder(shared, capsys):
    """Older women have had more pregnancies, and more often have diabetes."""
    changes = {"examples/patients.csv": str(shared / "weka/diabetes.arff"), "readmitted": "class"}
    alone, given = (each.set_index("feature") for each in tables("A confounder", changes, capsys))
    assert alone.log10_p["preg"] < -8 < -3 < given.log10_p["preg"]
    assert given.index[0] == "plas"


def test_keywords_of_two_corpora(shared, folder, capsys):
    """Speeches say "we" more than long articles do, though fewer of their paragraphs have it."""
    speeches = pd.read_parquet(shared / "convention.parquet").text
    news = pd.read_parquet(shared / "reuters.parquet").text
    news = news[news.str.len() > 2000]
    for name, texts in [("seaside", speeches), ("city", news)]:
        (folder / f"{name}.txt").write_text("\n".join(texts.str.split().str.join(" ")), "utf-8")
    listed, _, looked_up = tables("Keywords of two corpora", {"lookup view": "lookup we"}, capsys)
    assert "we" in listed.feature.tolist()
    rates = [
        t.str.count(r"(?i)\bwe\b").sum() / t.str.count(r"\w\w+").sum() for t in (speeches, news)
    ]
    assert 2 ** looked_up.log_ratio[0] == pytest.approx(rates[0] / rates[1], rel=0.01)
    assert rates[0] > 3 * rates[1]


def test_keywords_by_speaker(shared, folder):
    rows = pd.read_parquet(shared / "convention.parquet")
    rows.to_csv(folder / "speeches.csv")
    found = follow("Keywords by speaker")
    assert {"obama", "government"} <= set(found["keywords"]["feature"])
    assert len(found["by_row"].select(alpha=0.05)) > len(found["by_speaker"].select(alpha=0.05))
    parties = rows.groupby("speaker").party.first()
    for seed in range(3):
        parties[:] = np.random.default_rng(seed).permutation(parties)
        rows.assign(party=rows.speaker.map(parties)).to_csv(folder / "speeches.csv")
        assert len(follow("Keywords by speaker")["by_speaker"].select(alpha=0.05)) == 0


def test_words_over_time(shared, folder):
    """Reuters numbered its articles as they came, from February to October 1987."""
    rows = pd.read_parquet(shared / "reuters.parquet")
    rows.assign(year=rows.id // 1000).to_csv(folder / "abstracts.csv")
    found = follow("Words over the years")
    directions = found["trends"].to_pandas().head(30).set_index("feature").direction
    assert (directions["3rd"], directions["march"]) == ("rises", "falls")
    assert {"january", "3rd"} <= set(found["periods"].top(5, "chi2_tokens")["feature"])


@pytest.fixture
def blood(shared):
    return pd.read_parquet(shared / "cells.parquet").astype({"donor": str})


def save_cells(rows, folder):
    rows.assign(donor="D" + rows.donor).to_csv(folder / "cells.csv", index=False)


def thinned(rows, which, genes, share, random):
    rows = rows.copy()
    rows.loc[which, genes] = random.binomial(rows.loc[which, genes], share).astype(
        rows[genes[0]].dtype
    )
    return rows


def test_marker_genes(blood, folder):
    save_cells(blood, folder)
    found = follow("Marker genes")
    assert found["markers"]["B cells"][0].startswith("CD79A")
    assert found["markers"]["FCGR3A+ Monocytes"][0] == "FCGR3A"
    assert "CD8A" in found["markers"]["CD8 T cells"]
    genes = blood.iloc[:, 2:]
    for kind, own in found["found"].groupby("class").feature:
        inside, outside = (genes[(blood.cell_type == kind) == side].sum() for side in (True, False))
        assert ((inside / inside.sum())[own] > (outside / outside.sum())[own]).all()
    assert Path("markers.png").stat().st_size > 10_000


def test_depth_alone_gives_no_marker(blood, folder):
    rows, random = blood[blood.cell_type == "CD14+ Monocytes"], np.random.default_rng(0)
    is_thin = random.random(len(rows)) < 0.5
    rows = thinned(rows, is_thin, list(rows.columns[2:]), 0.4, random)
    save_cells(rows.assign(cell_type=np.where(is_thin, "shallow", "deep")), folder)
    plot = re.search(r"sc\.pl\..*", SECTIONS["Marker genes"])[0]
    assert follow("Marker genes", {plot: "pass"})["markers"] == {}


def test_a_condition_between_donors(blood, folder):
    """The real cells come from two donors, so they are dealt out to more, with a planted effect."""
    random, genes = np.random.default_rng(0), list(blood.columns[2:])
    rows = blood[blood.cell_type == "CD14+ Monocytes"].assign(cell_type="T cell")
    sample = random.integers(0, 24, len(rows))
    for each in range(24):
        rows = thinned(rows, sample == each, genes, random.uniform(0.5, 1, len(genes)), random)
    planted = rows[genes].sum().nlargest(60).index[50:].tolist()
    rows = thinned(rows, sample % 2 == 0, planted, 0.25, random)
    rows["condition"] = np.where(sample % 2, "treated", "control")
    save_cells(rows.assign(donor=(sample // 2).astype(str)), folder)
    found = follow("A condition between donors")
    changed = found["changed"]
    assert len(set(changed.feature) - set(planted)) <= 1 < 7 < len(changed)
    assert len(found["by_cell"].select(alpha=0.05)) > len(changed)
    save_cells(rows, folder)
    found = follow("A condition between donors")
    assert found["changed"].empty
    assert "too few groups" in " ".join(found["by_donor"].notes)
