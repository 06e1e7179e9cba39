"""What a reader of real data is told, in Chromium and Firefox, on a desktop and on a phone."""

import io
import re
import shlex
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from chisift.cli import run

pytestmark = pytest.mark.slow

COMMANDS = {
    "speakers": "rank {data}/convention.parquet --text text --label party --groups speaker",
    "strata": "rank {examples}/patients.csv --label readmitted --given age",
    "model": "rank {examples}/patients.csv --label readmitted --given age --numeric age",
    "trend": "rank {examples}/patients.csv --label age --combine trend",
    "airline": "rank {data}/airline.parquet --label airline_sentiment",
    "telco": "rank {data}/telco.csv --label Churn",
    "dropped": "rank {data}/weka/labor.arff --missing drop",
    "forward": "rank {data}/weka/credit-g.arff --combine forward",
    "eight": "rank {data}/weka/credit-g.arff --combine forward -n 8",
    "pairs": "pairs {data}/telco.csv --label Churn",
    "true pairs": "pairs {data}/bank.parquet --label y",
    "merged": "rank {data}/telco.csv --label Churn --merge",
    "means": "rank {data}/weka/diabetes.arff --method chi2_trend",
    "reuters": "rank {data}/reuters.parquet --text text --label labels --min-df 100",
    "compare": "compare {examples}/tickets.csv --text message --label queue -k 20,150 --folds 2 "
    "--methods chi2,chi2_docs:forward+families",
}


@pytest.fixture(scope="module")
def written(shared, tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("pages"), Path(__file__).parents[3] / "examples"

    @cache
    def written(name):
        words = [
            word.format(data=shared, examples=examples) for word in shlex.split(COMMANDS[name])
        ]
        assert run([*words, "--report", str(folder / f"{name}.html")]) == 0
        return folder / f"{name}.html"

    return written


@pytest.fixture
def page(visit, written):
    return lambda name, address="": visit(written(name)).go(address)


def saved(tab, table):
    return pd.read_csv(io.StringIO(tab.saved(table)), keep_default_na=False, na_values=[""])


def in_sight(tab, selector):
    box, (width, height) = tab.boxes(selector)[0], tab.script("[innerWidth, innerHeight]")
    return box["top"] >= 0 and box["bottom"] <= height and 0 <= box["left"] < box["right"] <= width


def test_an_effect_stands_beside_the_rates_that_it_comes_from(page, shared):
    rows = pd.read_parquet(shared / "convention.parquet")
    has_it = rows.text.str.contains(r"(?i)\bfloor\b")
    rates = 100 * has_it.groupby([rows.party, rows.speaker]).mean().groupby("party").mean()
    tab = page("speakers", "#class=republican&term=floor")
    said = tab.text("dialog .figures")
    assert f"{rates.republican:.3g}% against {rates.democrat:.3g}%" in said
    assert "each speaker counts once" in said
    table = saved(tab.go("#view=class&class=republican"), "#class")
    assert not (table.log_ratio * (table.in_rate - table.out_rate) < 0).any()
    assert "each speaker counts once" in tab.text("#class .legend-of-table")


def test_a_term_gets_one_verdict(page):
    tab = page("speakers")
    faded = set(tab.texts("#classes article .remark a"))
    table = saved(tab.go("#view=class&class=democrat"), "#class").set_index("feature")
    assert table.p["health"] < 0.05
    assert "health" not in faded
    said = tab.go("#class=democrat&term=health").text("dialog")
    assert "commoner" in said
    assert "still clear" in said
    said = tab.go("#class=republican&term=bain").text("dialog")
    assert "no clear link" in said
    assert "remains" not in said
    said = tab.go("#class=republican&term=mitt").text("#groups")
    assert "57 of 65 speakers in the class, 57 of 118 outside" in said


@pytest.mark.parametrize("name", ["strata", "model"])
def test_each_number_says_whether_it_allows_for_age(page, name):
    tab = page(name)
    assert "walking_aid = yes" in tab.texts("#classes article .remark a")
    tab.go("#view=class&class=yes")
    assert "rarer, given age. The rates and lifts in the table do not" in tab.text("figcaption")
    assert {"rate alone", "lift alone"} <= set(tab.texts("#class th"))
    said = tab.go("#column=walking_aid").text("dialog")
    assert "explained by age" in said
    assert "Neither allows for age" in said
    assert "Most of the link remains" in tab.go("#column=lives_alone").text("#explained")


def test_the_terms_of_a_table_are_found_without_their_column(page):
    tab = page("airline", "#term=worst")
    assert tab.text("#chosen") == "text: worst in negative"
    for query, first in [
        ("lugage", "luggage"),
        ("ice", "ice"),
        ("text", "text"),
        ("text: ice", "ice"),
    ]:
        found = tab.go(f"#q={query}").texts("#found tbody td:first-child")
        assert found[0] == f"text: {first}"
        assert query != "text" or all("text" in name[5:] for name in found)


def test_pairs_state_their_rule_and_a_link_works_twice(page):
    tab = page("pairs")
    assert "binomial deviance" in tab.text("#maps .remark")
    for _ in range(2):
        tab.script("scrollTo(0, 0)")
        assert not in_sight(tab, "#pair-3 h3")
        assert in_sight(tab.choose("#pairs tbody tr:nth-child(3) a"), "#pair-3 h3")


def test_an_order_is_cut_only_where_the_user_cut_it(page):
    tab = page("forward")
    assert not re.search("first \\d+", tab.text("#overall"))
    assert "taken" not in saved(tab.go("#view=ranking"), "#ranking")
    table = saved(page("eight", "#view=ranking"), "#ranking")
    assert table.taken.tolist() == [True] * 8 + [False] * 12


@pytest.mark.parametrize(
    ("name", "address", "query", "match"),
    [
        ("telco", "", "fiber", "#found tbody a"),
        ("speakers", "#view=class&class=democrat", "health", "#class tbody a"),
        ("pairs", "", "contract", "#pairs tbody a"),
    ],
)
def test_matches_are_in_sight(page, name, address, query, match):
    tab = page(name, address)
    tab.script("scrollTo(0, 0)")
    tab.choose("h1").press("/").press(query)
    assert in_sight(tab, match)
    assert tab.press("\n").script(f"document.activeElement === document.querySelector({match!r})")
    assert tab.press("/").press("x").script("document.querySelector('#search').value") == "x"


def lower_limits(counts, sizes):
    pairs = zip(map(round, counts), map(round, sizes), strict=True)
    return np.array([binomtest(*pair).proportion_ci(method="wilsoncc").low for pair in pairs])


def test_rates_are_sorted_by_their_lower_limits(page):
    table = saved(page("telco", "#view=class&class=Yes&sort=-class_rate"), "#class").head(40)
    assert table.rows[0] > 100
    assert (np.diff(lower_limits(table.rows * table.class_rate, table.rows)) < 1e-3).all()
    cells = page("reuters", "#class=crude&term=oil").texts("dialog section > .rates td:last-child")
    counts, sizes = np.array([re.findall(r"\d+", cell.replace(",", "")) for cell in cells], int).T
    assert sizes[0] > 100
    assert (np.diff(lower_limits(counts, sizes)) < 0.01).all()


def test_nothing_is_cut_off(page):
    for name in ("telco", "strata"):
        tab = page(name)
        assert tab.boxes("#overall .track i")[0]["width"] > 150
        assert tab.each("#overall .scroll", "e.scrollWidth <= e.clientWidth") == [True]
    tab = page("pairs", "#pair=3")
    tab.script("document.querySelector('#pair-3 .scroll').scrollLeft = 1000")
    assert in_sight(tab, "#pair-3 tbody th")
    tab = page("compare")
    assert "chi2_docs:forward+families" in tab.text(".advice")
    chart, label = tab.boxes(".chart")[0], tab.boxes(".chart .label")[0]
    assert chart["left"] - 2 <= label["left"] < label["right"] <= chart["right"] + 2
    assert tab.each("#settings .scroll", "e.scrollWidth <= e.clientWidth") == [True]


def test_the_edges_of_a_bin_give_its_rows(page, shared):
    longitude = pd.read_csv(shared / "telco.csv").Longitude
    table = saved(page("telco", "#column=Longitude"), "#levels")
    edges = [float(name.split(", ")[1][:-1]) for name in table.level]
    assert (
        table.rows.tolist()
        == pd.cut(longitude, [-np.inf, *edges]).value_counts(sort=False).tolist()
    )


def test_a_name_that_is_not_on_the_page_is_explained(page):
    tab = page("telco", "#q=customerid")
    assert "like an identifier" in tab.text("#unranked")
    assert "like an identifier" in tab.go("#column=customerID").text("dialog")
    tab = page("reuters", "#class=crud")
    assert tab.text("#class h2").startswith("crude")
    assert "Nothing matches" in tab.go("#class=zzzzzz").text("#found")


def test_small_things(page):
    tab = page("reuters", "#view=class&class=crude")
    assert not re.search(r"[1-9]\d{13}", tab.saved("#class"))
    (held,) = re.findall(r"([\d,]+) terms that this page holds", tab.text("figcaption"))
    assert re.search(f"covers (all )?{held} ", tab.go("#q=oil").text("#found"))
    said = page("dropped", "#column=pension").text("dialog")
    assert "rows that have a value" in said
    assert "all rows" not in said


def test_a_trend_has_directions_and_no_classes(page):
    tab = page("trend")
    assert "yes rises" in tab.text("#overall")
    for address in ("", "#view=lists", "#column=medicines", "#term=walking_aid = yes"):
        assert "class" not in tab.go(address).text("header, main, dialog")


def test_a_merged_level_has_the_p_of_its_column(page):
    tab = page("merged", "#class=Yes&term=Contract = Month-to-month")
    assert "p of the whole column" in tab.text("dialog .figures")


def test_the_page_of_pairs_says_if_none_is_a_finding(page):
    assert "No pair has q under 0.05" in page("pairs").text("body")
    assert "No pair has q" not in page("true pairs").text("body")


def test_a_page_without_effects_explains_none(page):
    said = page("means", "#view=class&class=tested_positive").text("#class .legend-of-table")
    assert "Effect" not in said
