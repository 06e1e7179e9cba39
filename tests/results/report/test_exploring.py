"""Finding one's way about a report, and taking its tables away."""

import csv
import io
import math
import pickle
import re
import subprocess
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import chisift
import chisift.pipeline
from chisift import display
from chisift.files.readers.cells import guarded
from chisift.results.report import holdings
from chisift.stats.registry import MEASURES, Counted

pytestmark = pytest.mark.slow


def test_search_sort_and_more(report, headlines):
    page = report("rank --passages", headlines).choose("nav a", "Lists")
    assert page.inner_text("#lists [role=status]") == "50 of 90 rows."
    for falling in (True, False):
        page.choose("#lists th button", "score").choose("#lists .more")
        scores = list(map(float, page.column("#lists", "score")))
        assert (len(scores), scores) == (90, sorted(scores, reverse=falling))
    page.choose("#lists th button[name=log10_p]")
    assert page.column("#lists", "term")[0] == "basketball"
    assert page.search(" BASKET").column("#lists", "class") == ["sports"]
    assert page.search("science").column("#lists", "class") == ["science"] * 30


def test_search_reaches_every_term_and_forgives(report):
    texts = [f"Café top_up transfer w{i} {'card' if i % 2 else 'cash'}" for i in range(200)]
    labels = ["card_arrival", "pin"] * 100
    page = report(
        partial(chisift.count_text(texts, labels).top().report, texts=texts, labels=labels)
    )
    for query, term in [
        *(("w199", "w199"), ("CAFE", "café"), ("top up", "top_up"), ("topup", "top_up")),
        *(("trasnfer", "transfer"), ("transferring", "transfer"), ("w1", "w1")),
    ]:
        assert page.search(query).column("#found", "term")[0] == term
    assert "Search covers all 205 terms" in page.inner_text("#found")
    assert page.search("Arrival card").texts("#classes h3 bdi") == ["card_arrival"]
    assert page.search("zzzz").inner_text("#found [role=status]") == "Nothing matches."


def test_search_says_what_it_leaves_out(report, monkeypatch):
    monkeypatch.setattr(holdings, "_MOST_RESULTS", 200)
    texts = [" ".join(f"w{j}" for j in range(i + 1)) for i in range(400)]
    counts = chisift.count_text(texts * 2, [0] * 400 + [1] * 400)
    page = report(counts.top().report).search("w")
    n_held = int(page.inner_text("#found [role=status]").split()[2])
    assert f"covers {n_held} of the 400 terms" in page.inner_text("#found")
    assert f"none has a count above {2 * (400 - n_held)}." in page.inner_text("#found")
    assert "does not hold it" in page.open("#term=w399").inner_text("#details")


def test_the_view_lives_in_the_address(report, headlines, width):
    page = report("rank", headlines, width).choose("h3 a", "sports")
    page.locator("#search").press_sequentially("bask")
    page.settled().choose("#class tbody a")
    link = page.url.partition("#")[2]
    assert page.back().is_hidden("dialog")
    assert page.back().input_value("#search") == ""
    assert page.is_visible("canvas")
    assert page.back().is_visible("#classes")
    page.open(f"#{link}")
    assert page.inner_text("#chosen") == "basketball in sports"
    assert page.title().startswith("basketball · sports")
    assert page.choose("#close").column("#class", "term") == ["basketball"]


def test_by_keyboard_alone(report, headlines, width):
    page = report("rank", headlines, width)
    page.press("/", *"sports", "Tab", "Tab", "Enter")
    assert page.inner_text("#chosen") == "basketball in sports"
    page.press("Escape")
    assert page.is_hidden("dialog")
    assert page.locator(":focus bdi").inner_text() == "basketball"
    page.press("Shift+Tab", "Enter", "Tab")
    assert page.inner_text("#tip b") == "basketball"
    page.press("ArrowDown")
    reached = page.inner_text("#tip b")
    page.press("Enter")
    assert page.inner_text("#chosen") == f"{reached} in sports" != "basketball in sports"


def test_any_point_of_the_picture_opens(report, headlines, width):
    page = report("rank --passages", headlines, width)

    def centre(term):
        page.open(f"#view=class&class=sports&term={term}")
        page.set_viewport_size({"width": min(width, 1000), "height": 800})
        page.settled().settled()
        return np.array(
            page.locator("#ring").evaluate("e => e.style.translate").replace("px", "").split(),
            float,
        )

    # Rows in the class and outside it: 8 and 1; 1 and 0; and fewer than nine, on both sides.
    marker, rare, common = map(centre, ("basketball", "rookie", "the"))
    assert rare[0] < common[0] < marker[0]
    assert max(marker[1], rare[1]) < common[1]
    page.choose("#close").locator("canvas").click(position={"x": common[0] + 2, "y": common[1]})
    assert page.settled().inner_text("#chosen") == "the in sports"
    page.open("#view=class&class=sports&term=rookie")
    twin = page.texts("dialog .chips a")[0]
    assert page.choose("dialog .chips a").inner_text("#chosen") == f"{twin} in sports"


@pytest.mark.parametrize(
    ("method", "kind"),
    [("chi2_docs", "plain"), ("g2_tokens", "against"), ("chi2", "weights"), ("g2", "several")],
)
def test_the_pages_numbers_are_the_librarys(report, method, kind):
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.gamma(0.3, 1, 150), (90, 150))
    y = rng.random((90, 3)) < 0.4 if kind == "several" else rng.integers(3, size=90)
    weights = rng.gamma(2, 1, 90) if kind == "weights" else None
    counts = chisift.count(X, y, sample_weight=weights)
    against = 2 if kind == "against" else None
    top = counts.top(150, method=method, against=against, direction="both", details=True)
    page = report(top.report).open("#view=class&class=1")
    saved = pd.read_csv(io.BytesIO(page.saved("#class"))).dropna(subset="rank")
    expected = top.to_pandas().query("`class` == 1")
    assert len(saved) == len(expected) > 80
    assert saved["direction"].tolist() == expected.pop("direction").tolist()
    for name in expected.dropna(axis="columns", how="all"):
        is_log = name.startswith("log")  # which the page rounds as it shows
        close = pytest.approx(expected[name].tolist(), rel=1e-3, abs=0.025 if is_log else 1e-9)
        assert saved[name].tolist() == close


def test_the_script_writes_numbers_as_the_library_does(report, headlines):
    rng, page = np.random.default_rng(0), report("rank", headlines)
    values = [0, 1000, *(rng.normal(size=300) * 10 ** rng.uniform(-8, 14, 300)).tolist()]
    shown = page.evaluate("values => values.map(value => number(value))", values)
    assert shown == list(map(display.number, values))
    logs = [0, -900.001, *(-(10 ** rng.uniform(-3, 3, 300))).tolist()]
    assert page.evaluate("logs => logs.map(pvalue)", logs) == list(map(display.pvalue, logs))


def test_saved_and_copied_formulas_stay_text(report):
    terms = ["=1+1", "@user", "-1", "+a", '"=2"', "a,b", "a;=3", " =4", "＝5", "猫"]
    top = chisift.count_text([terms, ["b"]] * 2, ["=x", "y"] * 2).top(classes="=x")
    page = report(top.report).choose("nav a", "Lists")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.choose("#lists button", "Copy").get_by_text("Copied 10 rows.").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    for text, separator in [(page.saved("#lists").decode("utf-8-sig"), ","), (copied, "\t")]:
        rows = list(csv.DictReader(io.StringIO(text), delimiter=separator))
        assert [row["feature"] for row in rows] == guarded(pa.array(top["feature"])).to_pylist()
        assert {row["class"] for row in rows} == {"'=x"}
        assert math.isclose(float(rows[0]["log10_p"]), top["log10_p"][0], abs_tol=0.025)


def test_a_saved_table_opens_in_a_spreadsheet(report, spreadsheet, tmp_path):
    terms = [
        "=1+1",
        "+2+3",
        "-4+5",
        "@SUM(6,7)",
        '=HYPERLINK("x")',
        "猫",
        "naïve",
        "a,b",
        'a"b',
        "😀",
    ]
    top = chisift.count_text([terms, ["b"]] * 2, ["é", "y"] * 2).top(classes="é")
    (tmp_path / "a.csv").write_bytes(report(top.report).choose("nav a", "Lists").saved("#lists"))
    (tmp_path / "unguarded.csv").write_text("a,b\n=1+1,2\n")

    def opened(name):
        command = [spreadsheet, f"{name}.csv", f"{name}.xlsx"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return list(openpyxl.load_workbook(tmp_path / f"{name}.xlsx").active.iter_rows())

    assert opened("unguarded")[1][0].data_type == "f"
    header, *rows = opened("a")
    assert [cell.value for cell in header[:3]] == ["class", "rank", "feature"]
    assert [row[2].value.removeprefix("'") for row in rows] == list(top["feature"])
    assert {row[0].value for row in rows} == {"é"}
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}


def unusual(news):
    """Yield, each with a name, ways to write the pages of results that are out of the ordinary."""
    texts, labels = news
    rng = np.random.default_rng(0)
    X, y = rng.poisson(1, (60, 8)), rng.integers(3, size=60)
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(dose=rng.normal(size=60))
        .mask(X[:, :1].repeat(9, 1) > 2)
    )
    for method, measure in MEASURES.items():
        data = table if measure.counts is Counted.LEVELS else X
        yield method, chisift.score(data, y if measure.needs_labels else None, method).report
    counts, tokens = chisift.count_text(texts, labels, ngram_range=(1, 2)), list(texts.str.split())
    yield "distinct", counts.top(distinct=True, classes="sports", min_df=2).report
    yield "textbook", counts.top(exact=False, direction="absent").report
    yield "one class", chisift.score(X, np.zeros(60), "chi2_docs").report
    yield "all zero", chisift.score(0 * X, y).report
    yield "weightless", chisift.score(X, y, sample_weight=1.0 * (y > 0)).report
    yield "huge", chisift.score(X * 1e30, y).report
    yield "many classes", chisift.score(X.repeat(70, 0), np.arange(4200), "chi2_docs").report
    yield "dropped", chisift.score(table, y, "chi2_categorical", missing="drop", bins="mdl").report
    yield "trend of a table", chisift.count(table, y, categorical=True).score("chi2_trend").report
    yield "merged", chisift.count(table, y, categorical=True).lookup("x1", merge=True).report
    yield "groups", chisift.score(table, y, groups=np.arange(60) // 3).report
    strata, weights = rng.choice(["p", "q"], 60), rng.gamma(2, 1, 60)
    yield "strata, groups", chisift.score(X, y, given=strata, groups=np.arange(60) // 3).report
    yield "sampling", chisift.score(table, y, sample_weight=weights).report
    yield "mixed", chisift.score(table[:48].assign(text=texts), labels, text=["text"]).report
    yield "forward of a table", chisift.score(table, y, combine="forward", given=strata).report
    given = chisift.score(X, y, "chi2_docs", given=rng.normal(size=60), combine="forward")
    yield "forward, given", given.report
    top = chisift.count_text(texts, labels, stem="english", given=rng.normal(size=48)).top()
    yield "stems, given", partial(top.report, texts=texts, labels=labels)
    yield (
        "tokens",
        partial(chisift.count_text(tokens, labels).top().report, texts=tokens, labels=labels),
    )
    top = chisift.count_text(texts, labels, analyzer="char_wb", ngram_range=(2, 3)).top()
    yield "characters", partial(top.report, texts=texts, labels=labels)
    yield "pickled", pickle.loads(pickle.dumps(counts.score("doc_freq"))).report


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_view_of_every_kind_of_result(report, news):
    tour = """async () => {
        const said = [], visit = async (hash) => {
            location.hash = hash;
            for (let i = 0; i < 300 && document.body.dataset.shown !== location.hash; i++) {
                await new Promise(requestAnimationFrame);
            }
            const parts = "header, .view:not([hidden]) :is(h2, .table, #overall), dialog[open]";
            said.push(...all(parts).map((part) => part.textContent));
        };
        for (const link of ["#overall td a", ".bar", "h3 a", "nav a + a", "nav a:last-of-type"]) {
            if (one(link)) await visit(one(link).hash);
        }
        await visit("q=1");
        await visit(one("#found td a")?.hash ?? "");
        return said.join();
    }"""
    for name, write in unusual(news):
        page = report(write)
        assert page.path.stat().st_size < 3e6, name
        assert not re.findall("NaN|undefined|null|None|does not hold", page.evaluate(tour)), name
