"""What a report shows of tables, groups and families."""

import io

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift.pipeline.analysis import Analysis
from chisift.plan import Plan, Purpose
from chisift.results.report.ranking import write_ranking
from chisift.stats.lists import Listing

pytestmark = pytest.mark.slow

N = 600


@pytest.fixture
def tickets():
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "plus", "pro"], N)
    left = rng.random(N) < np.where(plan == "basic", 0.6, 0.15)
    asks = rng.random(N) < np.where(left, 0.7, 0.05)
    table = pd.DataFrame(
        {
            "customer": [f"Surname{i}x" for i in range(N)],
            "plan": plan,
            "body": [f"please {'refund' if each else 'help'} me" for each in asks],
            "churn": np.where(left, "left", "stayed"),
        }
    )
    table.loc[0, "body"] += " 0700123456"
    table.loc[[1, 2], "plan"] = "bespoke"
    return table


def test_columns_that_were_not_ranked_come_with_their_reasons(report, tickets):
    scores = chisift.score(tickets.drop(columns="body"), "churn")
    page = report(scores.report)
    assert page.texts("#unranked li") == [f"customer, since {scores.not_ranked['customer']}."]
    assert page.inner_text("body").count("like an identifier") == 1
    assert page.texts("#overall td a") == ["plan"]


def test_a_levels_rows_rate_and_lift_are_the_librarys(report, tickets):
    tickets = tickets[tickets.plan != "bespoke"]
    counts = chisift.count(tickets[["plan"]], tickets.churn, categorical=True)
    page = report(counts.score().report).open("#view=class&class=left")
    assert page.texts("#class th")[:4] == ["level", "rows", "rate", "lift"]
    saved = pd.read_csv(io.BytesIO(page.saved("#class"))).set_index("feature")
    expected = counts.lookup("plan").to_pandas().query("`class` == 'left'").set_index("feature")
    assert len(saved) == 3
    for name in ("rows", "class_rate", "lift"):
        assert saved[name].tolist() == pytest.approx(expected[name][saved.index].tolist())


def test_merged_levels_do_not_name_a_rare_one(report, unpacked, tickets):
    scores = chisift.score(tickets[["plan"]], tickets.churn, merge=True)
    levels = report(scores.report).open("#column=plan").column("#levels", "level")
    assert [level.replace(" | 1 rare level", "") for level in sorted(levels)] == [
        "basic",
        "plus | pro",
    ]
    assert "bespoke" not in unpacked(scores.report)[0]


def test_a_table_with_text_is_one_page(report, unpacked, tickets):
    tickets["body"] += [f" about {i % 20:02}th order" for i in range(N)]
    scores = chisift.score(tickets, "churn", text=["body"])
    page = report(scores.report)
    assert set(page.texts("#overall td a")[:3]) == {"body: refund", "body: help", "plan"}
    page.choose("#overall a", "refund")
    assert page.inner_text("#chosen") == "body: refund in left"
    counts = pd.crosstab(~tickets.body.str.contains("refund"), tickets.churn)
    assert page.texts("#counts b") == list(map(str, counts.to_numpy().ravel()))
    levels = page.choose("#overall a", "plan").column("#levels", "level")
    assert levels == ["basic", "plus | 1 rare level", "pro"]
    assert not any(each in unpacked(scores.report)[0] for each in ("0700123456", "Surname"))


def test_forward_on_a_table_with_text_shows_the_features_that_it_took(report, unpacked, tickets):
    tickets["body"] += [f" about {i % 40:02}th order" for i in range(N)]
    scores = chisift.score(tickets, "churn", text=["body"], combine="forward")
    assert "body: 0700123456" not in scores.features[scores.ranking[:10]]
    taken = scores.features[scores.ranking[:2]].tolist()
    page = report(scores.report)
    assert page.texts("#taken a")[:2] == taken
    assert page.choose("#taken a", "plan").inner_text("#chosen").startswith("plan = basic in left")
    assert not any(each in unpacked(scores.report)[0] for each in ("0700123456", "Surname"))


def test_a_term_says_how_many_groups_stand_behind_it(report):
    speakers = np.repeat(np.arange(20), 10)
    texts = [f"{'tax' if s < 8 else 'care'} {'folks' if s == 0 else ''} and" for s in speakers]
    top = chisift.count_text(texts, np.where(speakers < 10, "x", "y"), groups=speakers).top()
    page = report(top.report)
    for term, n_groups in [("tax", "8"), ("folks", "1")]:
        page.open(f"#class=x&term={term}")
        assert f"in {n_groups} of 10 groups in the class, 0 of 10" in page.inner_text("#groups")
    assert page.inner_text(".verdict") == "Given the groups, no clear link with this class."


@pytest.fixture
def crossed():
    """The class is common only where the two columns agree. One level is rare."""
    rng = np.random.default_rng(0)
    a, b = rng.choice(["on", "off"], (2, N))
    table = pd.DataFrame({"a": a, "b": b, "noise": rng.choice(["<i>", "q", "r"], N)})
    table["a"] = table.a.mask(table.index < 2, "Tinyham")
    return table.assign(y=np.where(rng.random(N) < np.where(a == b, 0.7, 0.1), "yes", "no"))


def test_a_pair_is_a_heat_map_of_its_rates(report, unpacked, crossed, width):
    found = chisift.pairs(crossed.drop(index=[0, 1]), "y")
    page = report(found.report, width=width).choose("#pairs a", "a × b")
    known = crossed.drop(index=[0, 1])
    rates = (known.y == found["class"][0]).groupby([known.a, known.b]).mean().unstack()
    down, across = page.texts("#pair-1 tbody th"), page.texts("#pair-1 thead tr + tr th")[1:]
    shown = [float(text.rstrip("%")) for text in page.texts("#pair-1 td b")]
    assert shown == pytest.approx(100 * rates.loc[down, across].to_numpy().ravel(), abs=0.06)
    assert float(page.inner_text("#pair-1 .segment b")[:-1]) == pytest.approx(
        100 * found["class_rate"][0], abs=0.06
    )
    assert page.locator("i").count() == 0
    assert not page.scrolls_sideways("html, #pairs .scroll, #pair-1 .scroll")
    assert page.search("zzz").texts("#maps h3") == []
    assert "Tinyham" not in unpacked(chisift.pairs(crossed, "y").report)[0]


def test_a_pairs_figure_has_its_rates(crossed):
    known = crossed.drop(index=[0, 1])
    found = chisift.pairs(known, "y")
    rates = (known.y == found["class"][0]).groupby([known.a, known.b]).mean()
    drawn = found.plot(1).axes[0].images[0].get_array()
    assert sorted(drawn.ravel()) == pytest.approx(sorted(rates))


def test_a_family_shows_its_words(report, unpacked):
    from chisift import pipeline
    from chisift.counting.families import with_families
    from chisift.data.rows import Rows
    from chisift.stats.method import Method
    from chisift.text.analyzer import Analyzer

    words = ["refund"] * 12 + ["refunds"] * 9 + ["refunded"] * 6 + ["refundxyz"]
    rows = Rows([*words, *["thanks"] * 28], ["x"] * 28 + ["y"] * 28)
    method = Method("chi2_docs", families=True)
    counts = pipeline.count(rows, Plan(Purpose.SCORE, "text", method))
    analysis = Analysis(with_families(counts, Analyzer()), method, Listing(n=2))
    page = report(lambda path: write_ranking(path, analysis, None, None)).choose(".bar", "*")
    assert page.texts("#members a") == ["refund", "refunds", "refunded"]
    assert "xyz" not in unpacked(lambda path: write_ranking(path, analysis, None, None))[0]
    page = report(lambda path: write_ranking(path, analysis, None, [rows])).choose(".bar", "*")
    assert (
        page.texts("#inside mark") == ["refund", "refunds", "refunded"][: len(page.texts("mark"))]
    )


def test_merging_leaves_the_terms_of_a_table_as_they_are(unpacked, tickets):
    counts = chisift.count(tickets, "churn", text=["body"])
    plain, merged = (unpacked(counts.score(merge=merge).report)[1] for merge in (False, True))
    terms = [name for name in plain["names"] if name.startswith("body: ")]
    assert terms
    assert set(terms) <= set(merged["names"])
    found = [counts.lookup(terms, merge=merge)["in_class"].tolist() for merge in (False, True)]
    assert found[0] == found[1]
