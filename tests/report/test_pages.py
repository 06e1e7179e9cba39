"""The HTML reports, in a browser."""

import csv

import pytest
from scipy.stats.contingency import expected_freq

from chisift.cli import run

PHONE = 360
MARKUP = "</script><img src=x onerror=alert(1)><!--{{7*7}}&amp;"


def column(page, table, n):
    return page.locator(f"{table} tbody td:nth-child({n})").all_inner_texts()


def sort_by(page, table, heading):
    page.locator(f"{table} th").get_by_text(heading, exact=True).click()


def scrolls_sideways(page):
    boxes = page.locator("html, .scroll, dialog[open]")
    return boxes.evaluate_all("boxes => boxes.some(box => box.scrollWidth > box.clientWidth)")


def test_the_page_says_what_was_done(report, headlines):
    page = report("rank --top 4", headlines)
    page.click("summary")
    header = page.inner_text("header")
    assert "48 rows, 3 classes, 236 terms" in header
    assert "took column 'topic' as the label" in header
    assert "Tiny classes" in page.inner_text(".warnings")
    assert "Rare terms" in page.inner_text(".warnings")
    assert page.inner_text("footer code").startswith("chisift rank --top 4 ")
    assert page.locator("h3 bdi").all_inner_texts() == ["business", "science", "sports"]
    widths = page.locator("article:last-child i").evaluate_all("all => all.map(i => i.offsetWidth)")
    assert [w / widths[0] for w in widths] == pytest.approx([1, 0.416, 0.356, 0.271], abs=0.02)


def test_search_sort_and_more(report, headlines):
    page, table = report("rank", headlines), "#by-class"
    assert page.inner_text(f"{table} [role=status]") == "50 of 90 rows."
    page.click(f"{table} .more")
    for falling in (True, False):
        sort_by(page, table, "score")
        scores = list(map(float, column(page, table, 3)))
        assert (len(scores), scores) == (90, sorted(scores, reverse=falling))
    sort_by(page, table, "p")
    assert column(page, table, 2)[0] == "basketball"
    page.fill(f"{table} input", " BASKET")
    assert column(page, table, 1) == ["sports"]
    page.fill(f"{table} input", "science")
    assert column(page, table, 1) == ["science"] * 30


@pytest.mark.parametrize(
    ("flags", "chosen", "observed"),
    [
        ("", "#classes", [[8, 1], [8, 31]]),
        ("--against science", "#by-class", [[8, 0], [8, 16]]),
        ("--overall", "#ranked", [[8, 1], [8, 31]]),
    ],
)
def test_a_terms_two_by_two_table_and_passages(report, headlines, flags, chosen, observed):
    page = report(f"rank --top 1 {flags}", headlines)
    if chosen == "#by-class":
        page.fill("#by-class input", "sports")
    page.locator(f"{chosen} button", has_text="basketball").click()
    assert page.inner_text("#chosen") == "basketball in sports"
    assert list(map(int, page.locator("#two-by-two b").all_inner_texts())) == [
        count for row in observed for count in row
    ]
    expected = [float(t.split()[1]) for t in page.locator("#two-by-two small").all_inner_texts()]
    assert expected == pytest.approx(expected_freq(observed).ravel(), rel=1e-3)
    assert page.is_visible("#rough")
    assert page.locator("mark").all_inner_texts() == ["basketball", "Basketball", "basketball"]
    assert all(
        f"{t},sports" in headlines.read_text() for t in page.locator("blockquote").all_inner_texts()
    )
    page.mouse.click(2, 2)
    assert page.is_hidden("dialog")


@pytest.mark.parametrize("flags", ["--text 1", "--text 1 --overall", "--method cramers_v"])
def test_markup_stays_text(report, tmp_path, flags):
    data, levels = tmp_path / "<b>.csv", flags.endswith("_v")
    with data.open("w", newline="") as file:
        rows = [("<i>x" if levels else f"zebra {MARKUP}", MARKUP), ("b", "<b>"), ("b", "<B>")]
        csv.writer(file).writerows([(MARKUP, "label"), *rows * 3])
    page = report(f"rank --label label {flags}", data, PHONE)
    assert MARKUP in page.locator("h3 bdi").all_inner_texts()
    assert "'<B>' and '<b>'" in page.inner_text(".warnings")
    assert "<b>.csv" in page.inner_text("footer")
    page.locator("#by-class tbody button").first.click()
    assert MARKUP in page.inner_text("#chosen" if levels else "blockquote")
    assert page.locator("img").count() == 0
    assert not scrolls_sideways(page)


@pytest.mark.parametrize("method", ["doc_freq", "term_strength", "chi2_docs --combine cover"])
def test_one_ranking_is_searchable_too(report, headlines, method):
    page = report(f"rank --method {method}", headlines)
    assert page.locator("#overall .bar").count() == 20
    page.fill("#ranked input", "basket")
    assert column(page, "#ranked", 1) == ["basketball"]


def test_a_table_of_columns(report, shared):
    page = report("rank", shared / "vote.arff", PHONE)
    for table in ("#ranked", "#by-class"):
        page.fill(f"{table} input", "physician")
    assert column(page, "#ranked", 3) == ["363"]
    assert "physician-fee-freeze = n" in column(page, "#by-class", 2)
    assert not scrolls_sideways(page)


def test_saved_counts_have_no_passages(report, headlines, tmp_path):
    assert run(["count", str(headlines), "-o", str(tmp_path / "a.counts")]) == 0
    page = report("rank", tmp_path / "a.counts")
    page.locator(".bar").first.click()
    assert page.is_visible("#two-by-two")
    assert page.locator("blockquote").count() == 0


@pytest.mark.parametrize(
    ("name", "label", "wanted", "term"),
    [
        ("20news", "label", "rec.sport.hockey", "hockey"),
        ("reuters", "labels", "cocoa", "cocoa"),
        ("chinese", "label", "finance", "基金"),
    ],
)
def test_real_data_on_a_phone(report, shared, tmp_path, name, label, wanted, term):
    page = report(f"rank --text text --label {label}", shared / f"{name}.parquet", PHONE)
    assert (tmp_path / "report.html").stat().st_size < 3e6
    page.fill("#find-class", wanted)
    assert page.locator("#classes article:visible").count() == 1
    page.locator(".bar:visible").first.click()
    assert [text.lower() for text in page.locator("mark").all_inner_texts()] == [term] * 3
    assert not scrolls_sideways(page)


def test_a_comparison(report, headlines):
    page = report("compare --methods chi2,chi2_docs:cover -k 5,20,50", headlines, PHONE)
    method, k, score = page.locator(".recommended td").all_inner_texts()[:3]
    assert f"{method} with {k} features (macro-F1 {score[:5]}" in page.inner_text(".advice")
    assert page.locator("svg circle").count() == 2 * 2 * 3
    assert not scrolls_sideways(page)
    page.fill("#settings input", "cover")
    sort_by(page, "#settings", "features")
    assert column(page, "#settings", 2) == ["50", "20", "5"]


def test_a_comparison_whose_scores_are_all_perfect(report, tmp_path):
    (tmp_path / "easy.csv").write_text("text,label\n" + "aa,x\nbb,y\n" * 10)
    page = report("compare --text text --methods chi2 -k 2", tmp_path / "easy.csv")
    assert page.locator("svg").first.locator("text").all_text_contents()[:2] == ["0.99", "1.00"]
