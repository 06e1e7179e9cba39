"""Each flag that shapes an analysis changes the answer, and as the library's argument does."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chi2_contingency

import chisift as library
from chisift import cli

TABLE = "patients.csv --label outcome"


def by_feature(outcome):
    return outcome.frame.set_index("feature")


def statistic(levels, labels):
    return chi2_contingency(pd.crosstab(levels, labels), correction=False).statistic


@pytest.fixture
def speeches():
    """Twelve speakers of two parties. One has a pet word, and a party's all say "tax"."""
    speaker = np.arange(240) // 20
    party = speaker % 2
    text = np.char.add(
        np.where(speaker == 1, "folks we", "so we"),
        np.where(party & (np.arange(240) % 4 == 0), " tax", ""),
    )
    frame = pd.DataFrame({"speech": text, "party": party, "speaker": speaker})
    frame.to_csv("speeches.csv", index=False)
    return frame


def test_groups_discount_one_speakers_word(chisift, speeches):
    line = "rank speeches.csv --text speech --label party --class 1 --format csv"
    assert by_feature(chisift(line)).log10_p["folks"] < -5
    found = by_feature(chisift(f"{line} --groups speaker"))
    assert found.log10_p["tax"] < -2 < -0.5 < found.log10_p["folks"]
    expected = library.count_text(speeches.speech, speeches.party, groups=speeches.speaker)
    np.testing.assert_allclose(found.log10_p, expected.top(classes=1)["log10_p"])


@pytest.mark.parametrize("design", ["--groups speaker", "--given half"])
def test_groups_and_strata_are_saved_with_counts(chisift, speeches, design):
    speeches.assign(half=speeches.speaker // 6).to_csv("speeches.csv", index=False)
    reading = f"speeches.csv --text speech --label party {design}"
    chisift(f"count {reading} -o a.counts")
    pd.testing.assert_frame_equal(
        chisift("rank a.counts --format csv").frame, chisift(f"rank {reading} --format csv").frame
    )


def test_sampling_weights_do_not_multiply_the_evidence(chisift):
    pd.read_csv("patients.csv").assign(w=100).to_csv("weighted.csv", index=False)
    line = "rank weighted.csv --label outcome --weight w --format csv"
    plain = by_feature(chisift(f"rank {TABLE} --format csv")).loc["smoker"]
    repeated = by_feature(chisift(line)).loc["smoker"]
    sampled = by_feature(chisift(f"{line} --weight-type sampling")).loc["smoker"]
    assert repeated.score == pytest.approx(sampled.score) == pytest.approx(100 * plain.score)
    assert repeated.log10_p < 50 * plain.log10_p
    assert sampled.log10_p == pytest.approx(plain.log10_p, abs=1.5)


def test_a_report_quotes_only_with_passages(chisift, monkeypatch):
    from chisift.results.report import ranking

    pages = []
    monkeypatch.setattr(ranking, "write_page", lambda *page: pages.append(repr(page)))
    chisift("rank news.csv --report a.html")
    chisift("rank news.csv --report a.html --passages")
    assert ["coach signs for another" in page for page in pages] == [False, True]


def test_merge_joins_levels_that_do_not_differ(chisift, save_rows):
    rates = {"a": 10, "b": 10, "c": 40}
    save_rows(
        "t.csv", [("plan", "y"), *[(p, int(i < n)) for p, n in rates.items() for i in range(50)]]
    )
    line = "rank t.csv --label y --lookup plan --class 1 --format csv"
    assert chisift(line).frame.rows.tolist() == [50, 50, 50]
    merged = chisift(f"{line} --merge").frame
    assert merged[["rows", "class_rate"]].values.tolist() == [[100, 0.2], [50, 0.8]]


def test_bins_at_ones_own_edges(chisift):
    patients = pd.read_csv("patients.csv")
    line = f"rank {TABLE} --bins Dose=0.5,1 --bins visits=1.5 --format csv"
    found = by_feature(chisift(line))
    for name, edges in (("dose", [0.5, 1]), ("visits", [1.5])):
        levels = pd.cut(patients[name], [-np.inf, *edges, np.inf])
        assert found.score[name] == pytest.approx(statistic(levels, patients.outcome))
        assert found.df[name] == len(edges)


@pytest.mark.parametrize(("mark", "rows"), [(".", [40, 20]), (",", [20, 40])])
def test_decimal_settles_what_a_point_means(chisift, save_rows, mark, rows):
    save_rows("t.csv", [("pay", "y"), *[("1.402", "a"), ("2.500", "b"), ("900", "b")] * 20])
    edge = 10 if mark == "." else 1000
    line = f"rank t.csv --label y --decimal {mark} --bins pay={edge} --lookup pay --class a"
    assert chisift(f"{line} --format csv").frame.rows.tolist() == rows


@pytest.mark.parametrize(("flag", "month"), [("--dayfirst", 6), ("--no-dayfirst", 5)])
def test_dayfirst_settles_the_month(chisift, save_rows, flag, month):
    save_rows("t.csv", [("seen", "y"), *[("5/6/2023", "a"), ("7/8/2023", "b")] * 20])
    chisift(f"select t.csv --label y {flag} -o kept.parquet")
    assert pd.read_parquet("kept.parquet").seen[0].month == month
    shown = chisift(f"rank t.csv --label y {flag} --lookup seen").out
    assert f"2023-0{month}-0{11 - month}" in shown


@pytest.fixture
def refunds(save_rows):
    forms = ["refund", "refunds", "refunded", "refunding"]
    rows = [(f"please {forms[i % 4]} it", "money") for i in range(40)]
    save_rows(
        "t.csv", [("text", "y"), *rows, *[("please send it", "post"), ("do it", "post")] * 20]
    )


@pytest.mark.usefixtures("refunds")
def test_families_are_ranked_with_their_members(chisift):
    line = "rank t.csv --text text --class money -n 1"
    assert "*" not in chisift(line).out
    assert re.search(r"refund\* .* refund\w*, refund", chisift(f"{line} --families").out)


@pytest.mark.usefixtures("refunds")
def test_a_selected_family_matches_new_words(chisift, save_rows):
    from scipy.sparse import load_npz

    save_rows("new.csv", [("text",), ("it is refundable",), ("send it",)])
    chisift("select t.csv --text text --families -k 1 -o a.npz --apply-to new.csv")
    assert Path("a.terms.txt").read_text() == "refund*\n"
    assert load_npz("a.npz").toarray().ravel().tolist() == [1] * 40 + [0] * 40
    assert load_npz("a-new.npz").toarray().tolist() == [[1], [0]]


def test_markup_is_stripped(chisift, save_rows):
    save_rows("t.csv", [("text", "y"), *[("<br>dull &amp; long", "bad"), ("long", "good")] * 20])
    line = "rank t.csv --text text --class bad --format csv"
    assert set(chisift(line).frame.feature) == {"amp", "br", "dull"}
    assert set(chisift(f"{line} --strip-markup").frame.feature) == {"dull"}


@pytest.mark.parametrize(
    ("quote", "levels"),
    [
        ("double", ["a", "'b'"]),
        ("single", ['"a"', "b"]),
        ("none", ['"a"', "'b'"]),
        ("\\'", ['"a"', "b"]),
    ],
)
def test_quote_marks(chisift, quote, levels):
    Path("t.csv").write_text("kind,y\n" + "\"a\",1\n'b',2\n" * 10)
    found = chisift(f"rank t.csv --label y --quote {quote} --direction present --format json")
    assert [row["feature"] for row in found.records] == [f"kind = {level}" for level in levels]


def test_threads_limit_arrow_too(chisift):
    pa.set_cpu_count(5)
    chisift("rank news.csv --threads 1")
    assert pa.cpu_count() == 1


@pytest.mark.parametrize("name", ["rank", "select", "count", "compare", "pairs"])
def test_help_lists_every_flag_under_a_heading(chisift, name):
    shown = chisift(f"{name} --help").out
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    assert "--label" in sections["Which columns to use"]
    assert "--threads" in sections["Running"]
    for flag in cli._command(name).params[1:]:
        assert any(flag.opts[0] in text for text in sections.values())
