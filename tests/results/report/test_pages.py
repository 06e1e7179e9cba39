"""What the HTML reports show, in a browser."""

import csv
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from scipy.stats.contingency import expected_freq

import chisift
from chisift.cli import run

pytestmark = pytest.mark.slow

PHONE = 360
MARKUP = "</script><img src=x onerror=alert(1)><!--{{7*7}}&amp;"
#: For each department, men admitted and rejected, then women.
BERKELEY = [
    *([512, 313, 89, 19], [353, 207, 17, 8], [120, 205, 202, 391]),
    *([138, 279, 131, 244], [53, 138, 94, 299], [22, 351, 24, 317]),
]


def numbers(texts):
    return [float(text.split()[-1].replace(",", "").rstrip("%")) for text in texts]


def test_the_page_says_what_was_done(report, headlines):
    page = report("rank --top 4", headlines)
    page.click("summary")
    header = page.inner_text("header")
    assert header.count("48 rows, 3 classes, 236 terms") == 1
    assert "took column 'topic' as the label" in header
    assert "Tiny classes" in page.inner_text(".warnings")
    assert "--min-df 5 leaves them out" in page.inner_text(".warnings")
    assert (
        page.inner_text("footer code") == "chisift rank --top 4 headlines.csv --report report.html"
    )
    assert str(headlines.parent) not in page.content()
    assert page.texts("h3 bdi") == ["business", "science", "sports"]
    widths = page.widths("article:last-child i")
    assert [w / widths[0] for w in widths] == pytest.approx([1, 0.416, 0.356, 0.271], abs=0.02)


def test_a_page_from_python_says_so_too(report, news):
    counts = chisift.count_text(*news, ngram_range=(1, 2), stop_words=["the", "of"])
    header = report(counts.top(against="science", yates=True).report).inner_text("header")
    for words in (
        "48 rows, 3 classes",
        "Runs of 1 to 2 words",
        "2 stop words",
        "chi2_docs",
        "Yates",
    ):
        assert words in header
    assert "compared with science alone" in header
    assert "min_df=5 leaves them out" in header


def test_a_warning_of_python_is_on_the_page(report):
    frame = pd.DataFrame({"dose": np.linspace(0, 1, 60)})
    with pytest.warns(UserWarning, match="The labels are numbers"):
        scores = chisift.score(frame, np.arange(60) // 2)
    page = report(scores.report)
    assert page.inner_text(".warnings").count("The labels are numbers") == 1
    assert "1 cut into bins: dose" in page.inner_text("header")


def test_the_overview_needs_no_script(browser, news, tmp_path):
    """As in the preview of a mail's attachment."""
    chisift.count_text(*news).score().report(tmp_path / "a.html", *news)
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto((tmp_path / "a.html").as_uri())
    assert page.locator("#overall td.name").first.inner_text() == "basketball"
    assert page.locator(".bar:visible").count() == 30
    assert page.is_hidden("#search")
    page.close()


@pytest.mark.parametrize(
    ("flags", "chosen", "observed"),
    [
        ("", "#classes a", [[8, 1], [8, 31]]),
        ("--against science", "#classes a", [[8, 0], [8, 16]]),
        ("--overall", "#overall a", [[8, 1], [8, 31]]),
    ],
)
def test_a_terms_counts_rates_and_passages(report, headlines, width, flags, chosen, observed):
    page = report(f"rank --top 1 --passages {flags}", headlines, width).choose(chosen, "basketball")
    assert page.inner_text("#chosen") == "basketball in sports"
    assert numbers(page.texts("#counts b")) == np.ravel(observed).tolist()
    expected = numbers(page.texts("#counts small"))
    assert expected == pytest.approx(expected_freq(observed).ravel(), rel=1e-3)
    assert page.texts(".rates th") == ["sports", "business", "science"]
    assert page.texts(".rates td:nth-child(3)") == ["50%", "6.25%", "0%"]
    assert page.texts("#inside mark") == ["basketball", "Basketball", "basketball"]
    assert all(f"{t},sports" in headlines.read_text() for t in page.texts("#inside blockquote"))
    outside = [f"{t},business" in headlines.read_text() for t in page.texts("#outside blockquote")]
    assert outside == [True] * observed[0][1]
    assert not page.scrolls_sideways()


@pytest.mark.parametrize("is_text", [True, False])
def test_chi2_shows_the_sums_that_it_read(report, is_text):
    X, y = np.array([[5, 1], [4, 0], [0, 2], [1, 1], [0, 3]] * 3), list("xxyyy" * 3)
    if is_text:
        result = chisift.count_text(["aa " * a + "bb " * b for a, b in X], y).top(method="chi2")
    else:
        result = chisift.score(X, y, feature_names=["aa", "bb"])
    page = report(result.report).choose(".bar", "aa")
    observed, expected = numbers(page.texts("#counts b")), numbers(page.texts("#counts small"))
    assert (observed, expected) == ([27, 3], [12, 18])
    assert f"{chisquare(observed, expected).statistic:.4g}" in page.inner_text(".figures")


@pytest.mark.parametrize(
    ("options", "text", "term", "written"),
    [
        ({"strip_accents": "unicode"}, "Un cafetier au CAFÉ noir", "cafe", "CAFÉ"),
        ({"ngram_range": (2, 2)}, "New or York, but New-York too", "new york", "New-York"),
        (
            {"ngram_range": (2, 2), "stop_words": ["of"]},
            "Bank of Peru",
            "bank peru",
            "Bank of Peru",
        ),
        ({"stem": "english"}, "Rune, Running to run and run", "run", "Running|run|run"),
        ({}, "😀😀 İİİ cats cat", "cat", "cat"),
    ],
)
def test_passages_go_by_the_rules_that_made_the_term(report, options, text, term, written):
    texts, labels = [text, "other words", text, "more words"], list("xyxy")
    top = chisift.count_text(texts, labels, **options).top()
    page = report(lambda path: top.report(path, texts, labels)).open(f"#class=x&term={term}")
    assert (page.texts("mark"), page.texts("blockquote")) == (written.split("|"), [text])
    before = page.evaluate("document.querySelector('mark').previousSibling?.data ?? ''")
    assert len(before) == text.rindex(written.split("|")[0])


def test_absent_terms_are_marked_in_words(report, headlines, news):
    top = chisift.count_text(*news).top(12, direction="both", details=True)
    page = report("rank --direction both --top 12", headlines)
    marked = ["▼ absent" in text for text in page.texts(".bar")]
    assert marked == (top["direction"] == "absent").tolist()
    page.choose(".bar", "absent")
    assert page.inner_text(".verdict").startswith("▼")


@pytest.mark.parametrize(
    "flags", ["--text 1 --passages", "--text 1 --passages --overall", "--method cramers_v"]
)
def test_markup_stays_text(report, tmp_path, flags):
    data, levels = tmp_path / "<b>.csv", flags.endswith("_v")
    with data.open("w", newline="") as file:
        rows = [("<i>x" if levels else f"zebra {MARKUP}", MARKUP), ("b", "<b>")]
        csv.writer(file).writerows([(MARKUP, "label"), *rows * 5])
    page = report(f"rank --label label {flags}", data, PHONE)
    assert MARKUP in page.texts("h3 bdi")
    assert "</script><img src=x" in page.inner_text(".warnings")
    assert "<b>.csv" in page.inner_text("footer")
    page.choose("h3 a", MARKUP).choose("#class tbody a")
    assert MARKUP in page.inner_text("#chosen" if levels else "blockquote")
    assert not page.scrolls_sideways()
    page.open("#term=<img src=x>&q=<img src=x>&view=constructor&sort=__proto__")
    assert page.inner_text("#chosen") == "<img src=x>"
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("method", ["doc_freq", "term_strength", "chi2_docs --combine cover"])
def test_one_ranking_is_searchable_too(report, headlines, method):
    page = report(f"rank --passages --method {method}", headlines)
    assert page.locator("#overall tbody a").count() == 20
    page.choose("nav a", "Ranking").search("basket")
    assert page.column("#ranking", "term") == ["basketball"]
    page.choose("#ranking a", "basketball")
    assert len(page.texts("#inside mark")) == 3


def test_a_table_of_columns(report, shared):
    page = report("rank", shared / "vote.arff", PHONE).choose("nav a", "Ranking")
    assert page.search("physician").column("#ranking", "score") == ["363"]
    page.choose("nav a", "Lists").search("physician")
    assert "physician-fee-freeze = n" in page.column("#lists", "level")
    assert not page.scrolls_sideways()


def test_bars_follow_the_order_and_a_column_opens(report, shared, width):
    rows = chisift.read(shared / "weka" / "credit-g.arff")
    scores = chisift.score(rows.X, rows.y, "chi2_categorical")
    page = report("rank", shared / "weka" / "credit-g.arff", width)
    widths, strengths = page.widths("#overall td i"), -scores.log10_pvalue[scores.ranking]
    assert np.divide(widths, widths[0]) == pytest.approx(strengths / strengths[0], abs=0.01)
    page.choose("#overall a", "checking_status")
    shares = pd.crosstab(rows.X["checking_status"].to_pylist(), rows.y, normalize="index")
    rates = [float(text.split("%")[0]) for text in page.column("#levels", "bad")]
    shown = dict(zip(page.column("#levels", "level"), rates, strict=True))
    assert shown == pytest.approx(dict(100 * shares["bad"]), abs=0.05)
    page.open("#column=duration")
    assert sum(numbers(page.column("#levels", "rows"))) == 1000
    assert "bins" in page.inner_text("#details p")
    assert not page.scrolls_sideways()


def test_forward_shows_the_order_and_the_scores_alone(report):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 30))
    y = rng.random(600) < 0.1 + 0.5 * X[:, 0] + 0.3 * X[:, 1]
    X[:, 2] = X[:, 0]
    names = [f"x{j}" for j in range(30)]
    scores = chisift.score(X, y, "chi2_docs", combine="forward", feature_names=names)
    alone = chisift.score(X, y, "chi2_docs").score
    page, first = report(scores.report), scores.ranking[:20]
    assert page.column("#overall", "feature") == [names[j] for j in first]
    assert numbers(page.column("#overall", "alone")) == pytest.approx(alone[first], rel=1e-3)
    assert numbers(page.column("#overall", "score")) == pytest.approx(scores.score[first], rel=1e-3)
    assert page.texts("#faded bdi")[0] == "x2"


@pytest.mark.parametrize("method", ["chi2_categorical", "chi2_docs", "chi2_trend"])
def test_given_shows_the_scores_alone(report, method):
    cases = [(d, i < 2, i % 2 == 0) for d, row in enumerate(BERKELEY) for i in range(4)]
    department, male, admitted = np.repeat(cases, np.ravel(BERKELEY), axis=0).T
    given = pd.DataFrame({"department": department.astype(str)})
    page = report(chisift.score(pd.DataFrame({"male": male}), admitted, method, given=given).report)
    assert "Scores allow for department" in page.inner_text("header")
    assert page.column("#overall", "score") == ["1.525"]
    assert page.column("#overall", "alone") == ["92.21"]
    outline, bar = (page.widths(f".bar {tag}")[0] for tag in "ui")
    assert math.isclose(bar / outline, 1.525 / 92.21, abs_tol=0.01)
    assert "Alone it scores 92.21" in page.choose(".bar").inner_text("#explained")


def test_saved_counts_have_no_passages(report, headlines, tmp_path):
    assert run(["count", str(headlines), "-o", str(tmp_path / "a.counts")]) == 0
    page = report("rank", tmp_path / "a.counts").choose(".bar")
    assert page.is_visible("#counts")
    assert page.locator("blockquote").count() == 0


@pytest.mark.parametrize(
    ("name", "label", "query", "wanted", "term"),
    [
        ("20news", "label", "sport hockey", "rec.sport.hockey", "hockey"),
        ("reuters", "labels", "cocoa", "cocoa", "cocoa"),
        ("chinese", "label", "finance", "finance", "基金"),
        ("banking", "label", "card arrival", "card_arrival", "track"),
    ],
)
def test_real_data_on_a_phone(report, shared, name, label, query, wanted, term):
    page = report(f"rank --passages --text text --label {label}", shared / f"{name}.parquet", PHONE)
    assert page.path.stat().st_size < 3e6
    assert page.search(query).texts("#classes h3 bdi") == [wanted]
    page.choose(".bar", term)
    assert [text.lower() for text in page.texts("#inside mark:first-of-type")] == [term] * 3
    assert {text.lower() for text in page.texts("#outside mark")} == {term}
    assert not page.scrolls_sideways()
    page.choose("#chosen a").choose("#class tbody a")
    assert not page.scrolls_sideways()


def test_a_comparison(report, headlines, width):
    page = report("compare --methods chi2,chi2_docs:cover -k 5,20,50", headlines, width)
    _, k, score = page.texts("tr.recommended td")[:3]
    assert f" {k} features (macro-F1 {score[:5]}" in page.inner_text(".advice")
    assert page.locator(".chart .point").count() == 2 * 2 * 3
    chart, rows = page.locator(".chart").first, page.locator("#settings tbody tr")
    for name in ("recommended", "best"):
        (row,) = (text for text in rows.all_inner_texts() if name in text)
        method = re.sub("recommended|best", "", row.split()[0])
        points = chart.locator(f'.mark.baseline, [data-method="{method}"] .point').evaluate_all(
            "all => all.map(each => each.getAttribute('transform'))"
        )
        at = 3 if "baseline" in row else ["5", "20", "50"].index(row.split("\t")[1])
        assert chart.locator(f".mark.{name}").get_attribute("transform") == points[at]
    assert not page.scrolls_sideways()
    page.choose(".legend a", "cover").choose("#settings th button", "features")
    assert page.column("#settings", "features") == ["50", "20", "5"]
    assert chart.locator(".faint").get_attribute("data-method") == "chi2"
    assert len(page.back().column("#settings", "features")) == 7


def test_a_comparison_whose_scores_are_all_perfect(report, tmp_path):
    (tmp_path / "easy.csv").write_text("text,label\n" + "aa,x\nbb,y\n" * 10)
    page = report("compare --text text --methods chi2 -k 2", tmp_path / "easy.csv")
    assert page.locator(".chart").first.locator("text").all_text_contents()[:2] == ["0.99", "1.00"]


def test_passages_of_labels_that_were_cut_into_classes(report, tmp_path):
    reviews = pd.DataFrame(
        {"text": ["a dull film", "a superb film"] * 10, "stars": [0.5, 4.5] * 10}
    )
    reviews["stars"] += np.linspace(0, 0.4, 20)
    reviews.to_csv(tmp_path / "reviews.csv", index=False)
    page = report(
        "rank --passages --text text --label stars --label-bins 2", tmp_path / "reviews.csv"
    )
    assert page.choose("article a", "superb").texts("dialog mark") == ["superb"]
    counts = chisift.count_text(reviews.text, reviews.stars, label_bins=2)
    with pytest.warns(UserWarning, match=r"no passages.*such as '\(-inf, "):
        counts.top().report(tmp_path / "other.html", reviews.text, reviews.stars.round())


def test_a_comparison_from_python_shows_its_warnings(report, news):
    with pytest.warns(UserWarning, match="drops only the words"):
        result = chisift.compare(*news, "chi2", k=[5], cv=2, stop_words=["english"])
    assert "drops only the words" in report(result.report).inner_text(".warnings")


def test_the_counts_behind_a_levels_score_leave_out_dropped_rows(report):
    X, y = pd.DataFrame({"b": [*"xxxz", *"xzzz", None, None]}), [*"aaaa", *"bbbb", *"aa"]
    top = chisift.count(X, y, categorical=True, missing="drop").top()
    page = report(top.report).choose(".bar", "b = x")
    assert numbers(page.texts("#counts td b")) == [3, 1, 1, 3]
