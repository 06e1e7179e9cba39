"""What a person reads: directions, details, look-ups, covariates, and output that fits its name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import chisift as library
from chisift import cli


def lines(outcome):
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


def test_each_line_says_which_way_it_points(chisift, save_rows):
    save_rows(
        "r.csv", [("text", "mood"), *[("good film", "positive"), ("bad film", "negative")] * 20]
    )
    shown = lines(chisift("rank r.csv --text text --class positive --direction both"))
    assert [(line.split()[0], line.split()[-1]) for line in shown[-2:]] == [
        ("bad", "absent"),
        ("good", "present"),
    ]
    assert lines(chisift("rank r.csv --text text --overall -n 1"))[-1].endswith("negative")
    saved = chisift("rank r.csv --text text --class positive --direction both --format csv").frame
    assert saved.direction.tolist() == ["absent", "present"]


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("--details --exact", lambda counts: counts.top(details=True)),
        ("--details --no-exact", lambda counts: counts.top(details=True, exact=False)),
        ("--distinct", lambda counts: counts.top(distinct=True)),
        ("--lookup bank --lookup coach", lambda counts: counts.lookup(["bank", "coach"])),
        ("--overall --details -n 999", lambda counts: counts.score(details=True)),
    ],
)
def test_the_command_gives_the_librarys_table(chisift, news, flags, call):
    expected = call(library.count_text(news.headline, news.topic, ngram_range=(1, 2))).to_pandas()
    found = pd.DataFrame(chisift(f"rank news.csv --ngrams 2 {flags} --format json").records)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert "Method: chi2_docs" in chisift(f"rank news.csv --ngrams 2 {flags}").out


def test_a_word_that_only_follows_its_source(chisift):
    random = np.random.default_rng(0)
    source = random.random(400) < 0.5
    y = random.random(400) < np.where(source, 0.85, 0.15)
    words = np.where(source & (random.random(400) < 0.9), "wire", "none")
    real = np.where(random.random(400) < 0.1 + 0.3 * y, " real", "")
    frame = pd.DataFrame({"text": np.char.add(words, real), "y": y.astype(int), "source": source})
    frame.to_csv("posts.csv", index=False)
    line = "rank posts.csv --text text --label y --class 1 --format csv"
    assert chisift(line).frame.feature[0] == "wire"
    found = chisift(f"{line} --given source --details").frame
    expected = library.count_text(frame.text, frame.y, given=frame.source).top(classes=1)
    assert found.feature[0] == expected["feature"][0] == "real"
    scores = library.score(np.c_[real != ""], y, "chi2_docs", given=source)
    assert (found.score[0], found.log10_p[0]) == pytest.approx(
        (scores.score[0], scores.log10_pvalue[0])
    )
    chisift("select posts.csv --text text --label y --given source --alpha 0.001 -o kept.npz")
    assert Path("kept.terms.txt").read_text() == "real\n"


def test_a_trend_is_listed_by_class(chisift):
    line = "rank patients.csv --label outcome --exclude town --exclude smoker --method chi2_trend"
    found = chisift(f"{line} --class ill --format csv").frame
    patients = pd.read_csv("patients.csv")
    expected = 60 * patients[found.feature].corrwith(patients.outcome == "ill") ** 2
    np.testing.assert_allclose(found.score, expected)
    assert "in class" not in chisift(line).out


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["rank news.csv", "rank news.csv --overall", "compare counts.svm -k 2 --methods chi2"]
)
@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_a_picture(chisift, line, suffix, start):
    chisift(f"{line} -o out.{suffix}")
    assert Path(f"out.{suffix}").read_bytes().startswith(start)


def test_a_workbook(chisift):
    chisift("rank news.csv -o top.xlsx")
    pd.testing.assert_frame_equal(
        pd.read_excel("top.xlsx"), chisift("rank news.csv --format csv").frame, check_dtype=False
    )


def test_patterns_are_expanded_where_the_shell_does_not():
    assert cli._expanded(["rank", "*.csv", "*.none", "?"]) == [
        "rank",
        "news.csv",
        "patients.csv",
        "*.none",
        "?",
    ]


def test_flags_settle_how_a_covariate_is_read(chisift):
    patients = pd.read_csv("patients.csv")
    line = "rank patients.csv --label outcome --given visits --format csv"
    found = {}
    for how, typed in (("numeric", "Visits"), ("nominal", "visits")):
        scores = library.score(patients, "outcome", given="visits", **{how: "visits"})
        found[how] = chisift(f"{line} --{how} {typed}").frame.score
        np.testing.assert_allclose(found[how], scores.score[scores.ranking])
    assert not np.allclose(found["numeric"], found["nominal"])


def test_fine_covariates_stand_side_by_side_and_are_not_saved(chisift):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, [2, 2, 60, 90], (500, 4)), columns=[*"xyab"])
    frame.to_csv("fine.csv", index=False)
    line = "fine.csv --label y --given a --given b"
    expected = library.score(frame, "y", given=["a", "b"]).score
    np.testing.assert_allclose(chisift(f"rank {line} --format csv").frame.score, expected)
    assert "side by side" in " ".join(chisift(f"rank {line}").out.split())
    assert "too fine to cross" in " ".join(
        chisift(f"count {line} -o fine.counts", status=2).err.split()
    )


def test_a_column_is_looked_up_level_by_level(chisift):
    shown = lines(chisift("rank patients.csv --label outcome --lookup town --class ill"))
    assert [line.split()[2] for line in shown if line.startswith("town")] == [
        "Lyon",
        "Oslo",
        "Zürich",
    ]
    assert "No text has 'nosuch'" in chisift("rank news.csv --lookup nosuch").err


def test_two_files_of_text_lead_to_the_right_flags(chisift):
    for name in ("good", "bad"):
        Path(f"{name}.txt").write_text(f"a {name} film\nreally {name} acting\nso {name} again\n")
    assert "--label-from file --lines" in chisift("rank good.txt bad.txt", status=2).err
    top = chisift("rank good.txt bad.txt --label-from file --lines -n 1 --format csv").frame
    assert top.feature.tolist() == top["class"].tolist() == ["bad", "good"]


def test_a_table_with_free_text_is_ranked_whole(chisift, tickets):
    line = "rank tickets.csv --label escalated"
    found = pd.DataFrame(chisift(f"{line} --format json").records)
    assert found.feature[:2].tolist() == ["body: refund", "plan"]
    expected = library.score(tickets, "escalated").to_pandas()[: len(found)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    alone = chisift(f"{line} --text body --overall --format csv").frame.feature
    assert (alone[0], "plan" in set(alone)) == ("refund", False)


@pytest.mark.parametrize("flags", ["", "--format csv", "-o top.xlsx"])
def test_a_column_that_is_not_ranked_is_named_once(chisift, tickets, flags):
    shown = chisift(f"rank tickets.csv --label escalated {flags}")
    (note,) = library.score(tickets, "escalated").not_ranked.items()
    assert note[0] == "id"
    assert (shown.out + shown.err).count("'id'") == 1


def test_a_table_shows_corrected_strength_beside_p(chisift):
    shown = lines(chisift("rank patients.csv --label outcome"))
    assert shown[3] == "column score p corrected V df read as"
    patients = pd.read_csv("patients.csv")
    phi2 = np.corrcoef(patients.smoker == "yes", patients.outcome == "ill")[0, 1] ** 2
    bergsma = np.sqrt((phi2 - 1 / 59) / (1 - 1 / 59))
    assert shown[4].startswith("smoker")
    assert f" {bergsma:.3f} " in shown[4]


def test_levels_lead_with_rows_rate_and_lift(chisift):
    shown = lines(chisift("rank patients.csv --label outcome --class ill -n 1"))
    smokers = pd.read_csv("patients.csv").query("smoker == 'yes'")
    rate = (smokers.outcome == "ill").mean()
    assert shown[4] == "level rows % in class lift score p"
    assert shown[5].startswith(f"smoker = yes {len(smokers)} {100 * rate:.3g}% {2 * rate:.2f} ")


def test_one_document_a_class_is_ranked_by_its_tokens(chisift):
    Path("a.txt").write_text("sea " * 30 + "sand town")
    Path("b.txt").write_text("town " * 30 + "sea road")
    shown = chisift("rank a.txt b.txt --label-from file -n 1 --format csv")
    assert "Method: chi2_tokens" in shown.err
    assert shown.frame.feature.tolist() == ["sea", "town"]
