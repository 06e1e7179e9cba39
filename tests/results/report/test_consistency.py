"""A report agrees with the library and with itself, and keeps its reader's place."""

import io
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift import display

pytestmark = pytest.mark.slow

SAVINGS = ["<100", "100<=X<500", "500<=X<1000", ">=1000", "no known savings"]


def quoting(texts, labels, **options):
    top = chisift.count_text(texts, labels, **options).top()
    return partial(top.report, texts=texts, labels=labels)


@pytest.fixture(scope="module")
def topics():
    """Counts of 300 terms in classes of very different sizes."""
    rng = np.random.default_rng(0)
    y = rng.choice(list("abcde"), 900, p=[0.5, 0.3, 0.12, 0.06, 0.02])
    rates = rng.gamma(0.5, 0.1, 300) * rng.gamma(2, 0.5, (5, 300))
    X = rng.random((900, 300)) < rates[np.searchsorted(list("abcde"), y)]
    return chisift.count_text([[f"w{j}" for j in np.flatnonzero(row)] for row in X], y)


def test_forward_sets_apart_the_columns_that_it_took(report, shared):
    page = report("rank --combine forward -n 8", shared / "weka" / "credit-g.arff")
    assert page.texts("#overall h2") == ["The first 8 taken"]
    assert (len(page.texts("#taken a")), len(page.texts("#later a"))) == (8, 12)
    assert "smallest p" in page.inner_text("#overall .remark")
    evidence = -np.log10(list(map(float, page.texts("#taken td:last-child"))))
    widths = np.array(page.widths("#taken i"))
    assert widths / widths[0] == pytest.approx(evidence / evidence[0], abs=0.01)
    assert "Not among the first 8" in page.choose("#later a").inner_text(".figures")
    assert len(page.open("#view=ranking").texts("#ranking .taken")) == 8


def test_a_search_does_not_match_across_two_words(report):
    texts, labels = ["new heat", "wheat"] * 5, ["wheat", "corn"] * 5
    page = report(quoting([*texts, "beliview"], [*labels, "heat"], ngram_range=(1, 2)))
    assert page.search("wheat").column("#found", "term") == ["wheat"]
    page.open("#view=lists&q=wheat")
    rows = set(zip(page.column("#lists", "term"), page.column("#lists", "class"), strict=True))
    assert rows == {("wheat", "corn"), *((term, "wheat") for term in ("new", "heat", "new heat"))}


def test_any_term_has_its_best_class_with_a_score_and_p(report, topics):
    saved = pd.read_csv(io.BytesIO(report(topics.top(1).report).search("w").saved("#found")))
    every = topics.lookup(saved.feature.tolist()).to_pandas()
    marking = every[every.in_rate > every.out_rate]
    best = marking.loc[marking.groupby("feature").score.idxmax()].set_index("feature")
    best = best.loc[saved.feature]
    assert saved["rank"].isna().sum() > 50
    assert saved["class"].tolist() == best["class"].tolist()
    assert saved.score.tolist() == pytest.approx(best.score.tolist(), rel=1e-3)
    assert saved.p.tolist() == pytest.approx(
        [float(display.pvalue(each)) for each in best.log10_p], rel=1e-12, abs=0
    )


def test_a_term_has_a_score_in_a_class_that_does_not_list_it(report, topics):
    every = topics.lookup([f"w{j}" for j in range(50)]).to_pandas()
    row = every.query("`class` == 'b' and in_class > 5 and direction == 'absent'").iloc[0]
    page = report(topics.top(1).report).open(f"#class=b&term={row.feature}")
    assert page.texts(".figures dt")[1:] == ["Score", "p"]
    assert page.texts(".figures dd")[1] == display.number(row.score)


@pytest.mark.parametrize("direction", ["present", "both"])
def test_no_effect_points_against_the_counts(report, topics, direction):
    every = topics.lookup([f"w{j}" for j in range(300)]).to_pandas()
    term = (
        every.query("`class` == 'e' and in_class == 0 and outside > 5")
        .sort_values("outside")
        .feature
    )
    page = report(topics.top(direction=direction).report).open(f"#class=e&term={term.iloc[0]}")
    assert page.inner_text(".verdict").startswith("▼ Never found")
    saved = pd.read_csv(io.BytesIO(page.open("#view=class&class=e").saved("#class")))
    assert not (saved.log_ratio * (saved.in_rate - saved.out_rate) < 0).any()


def test_a_finding_that_a_covariate_explains_says_so(report, headlines):
    page = report("rank --label readmitted --given age", headlines.with_name("patients.csv"))
    assert "Alone: the score without allowing for age." in page.inner_text("#overall")
    page.open("#class=yes&term=walking_aid = yes")
    assert page.inner_text(".verdict") == "Given age, no clear link with this class."
    said = page.inner_text("#explained")
    alone, given = map(float, re.findall(r"\d+\.\d+", said))
    assert alone > 50 > 3 > given
    assert "explained by age" in said
    page.open("#class=yes&term=lives_alone = yes")
    assert page.inner_text(".verdict").startswith("▲ Given age, commoner")
    assert page.texts(".figures dt")[:3] == ["Rows", "Rate of yes", "Lift"]


def test_a_reversal_has_one_direction(report):
    """Charig's kidney stones: open surgery does worse overall, and better at each size."""
    cells = [
        (s, t, c) for s in ("small", "large") for t in ("open", "closed") for c in ("yes", "no")
    ]
    rows = np.repeat(cells, 10 * np.array([81, 6, 234, 36, 192, 71, 55, 25]), axis=0)
    rows = pd.DataFrame(rows, columns=["size", "surgery", "cured"])
    scores = chisift.score(rows[["surgery"]], rows.cured, "chi2_categorical", given=rows[["size"]])
    page = report(scores.report).open("#class=yes&term=surgery = open")
    assert re.findall("commoner|rarer", page.inner_text("dialog")) == ["commoner"]
    assert "bare counts point the other way" in page.inner_text("#explained")


def test_a_query_without_spaces_is_offered_its_parts(report):
    page = report(chisift.count_text([["姚", "明"], ["基金"]] * 5, ["x", "y"] * 5).top().report)
    assert sorted(page.search("姚明").column("#found", "term")) == ["姚", "明"]


@pytest.mark.parametrize("address", ["", "#view=class&class=c"])
def test_opening_and_closing_a_term_keeps_the_readers_place(report, topics, width, address):
    page = report(topics.top(20).report, width=width).open(address)
    link = page.locator(".view:visible :is(.bar, tbody a)").nth(45 if address else 85)
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    top = link.bounding_box()["y"]
    for step in (link.click, partial(page.click, "#close")):
        step()
        page.settled()
        assert link.bounding_box()["y"] == pytest.approx(top, abs=1.5)
    assert link.evaluate("link => link === document.activeElement")


def test_a_comparison_names_its_recommendation_and_keeps_the_place(report, headlines):
    page = report("compare --methods chi2,chi2_docs,g2 -k 50,200", headlines)
    method = page.texts(".outcomes small")[0].split(",")[0]
    chart = page.locator(".chart").first
    assert chart.locator(".label").text_content() == f"recommended: {method}"
    assert chart.locator("[data-method]").last.get_attribute("data-method") == method
    assert chart.locator(".mark").last.text_content() == "recommended"
    page.evaluate("scrollTo(0, 60)")
    page.choose(".legend a").choose(".legend a")
    assert page.evaluate("[scrollY, document.activeElement.dataset.method]") == [60, "chi2"]


def test_levels_start_in_the_files_order_and_can_be_sorted_and_saved(report, shared):
    page = report("rank", shared / "weka" / "credit-g.arff").open("#column=savings_status")
    assert page.column("#levels", "level") == SAVINGS
    saved = pd.read_csv(io.BytesIO(page.saved("#levels")))
    assert page.saved_as == "report-levels-of-savings_status.csv"
    assert saved.rows.tolist() == [603, 103, 63, 48, 183]
    assert saved["lift of bad"][0] == pytest.approx(217 / 603 / 0.3)
    page.choose("#levels th button", "rows")
    assert page.column("#levels", "rows") == ["603", "183", "103", "63", "48"]
    assert page.inner_text(":focus") == "rows"
    assert page.choose("#levels th button", "level").column("#levels", "level") == SAVINGS


@pytest.mark.parametrize("width", [1280, 1100, 360])
def test_words_and_numbers_stay_whole(report, width):
    words = ["enhancement", "responsibility", "characteristics", "implementation"]
    texts = [f"{words[i % 4]} {words[i % 3]}" for i in range(4000)]
    page = report(chisift.count_text(texts, np.arange(4000) % 4).top().report, width=width)
    for address in ("", "#view=class&class=0", "#view=lists&class=0&term=enhancement", "#q=e"):
        page.open(address)
        lines = "all => all.map(each => each.getClientRects().length)"
        assert set(page.locator("main bdi:visible").evaluate_all(lines)) == {1}
        assert not page.scrolls_sideways()


def test_small_things(report):
    texts, labels = ["A garage by the Garage"] * 5 + ["a door"], ["cars"] * 5 + ["houses"]
    page = report(quoting(texts, labels))
    assert page.texts("h3 small") == ["5 rows", "1 row"]
    assert page.open("#term=Garage").texts("#inside mark") == ["garage", "Garage"]
    assert page.open("#term=garrage").texts("dialog .chips a") == ["garage"]
    for address in ("#term=houses", "#class=Houses"):
        assert page.open(address).inner_text("#class h2") == "houses 1 row"
    assert page.saved("#class").decode("utf-8-sig").split(",")[4:7] == ["score", "p", "log10_p"]
    assert page.saved_as == "report-class-houses.csv"
    assert page.open("#q=housse").texts("#classes h3 bdi") == ["houses"]
    assert "Nothing matches" not in page.inner_text("main")
    page.open().focus("nav select")
    page.press("ArrowDown", "ArrowDown", "ArrowUp")
    assert page.back().is_visible("#classes")
