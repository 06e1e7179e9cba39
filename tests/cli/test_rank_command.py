"""What `rank` and `count` compute, against scikit-learn and SciPy."""

import math
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, fisher_exact
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

import chisift.pipeline  # noqa: F401 - it registers the measures
from chisift.stats.registry import MEASURES, Counted

COLUMNS = ["class", "rank", "feature", "score", "log10_p", "in_class", "outside"]


def vectorised(texts, **options):
    vectoriser = CountVectorizer(**options)
    matrix = vectoriser.fit_transform(texts).toarray()
    return pd.DataFrame(matrix, columns=vectoriser.get_feature_names_out())


@pytest.mark.parametrize("flags", ["", "--yates", "--against science", "--direction both"])
def test_each_class_has_scipys_tests(chisift, news, flags):
    top = chisift(f"rank news.csv --no-exact --format csv {flags}").frame
    assert list(top) == COLUMNS + ["direction"] * ("direction" in flags)
    assert set(top.groupby("class").size()) == {10}
    present = vectorised(news.headline) > 0
    for row in top.to_dict("records"):
        rows = news.topic.isin([row["class"], "science"]) | ("against" not in flags)
        table = pd.crosstab(present[row["feature"]][rows], news.topic[rows] == row["class"])
        test = chi2_contingency(table, correction="yates" in flags)
        assert (row["score"], 10 ** row["log10_p"]) == pytest.approx(test[:2])
        assert [row["outside"], row["in_class"]] == table.loc[True].tolist()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--ngrams 2", {"ngram_range": (1, 2)}),
        ("--ngrams 2-3 --threads 1", {"ngram_range": (2, 3)}),
        ("--min-df 2 --max-df 0.15", {"min_df": 2, "max_df": 0.15}),
        ("--stop-words english", {"stop_words": "english"}),
        ("--stop-words stop.txt --memory-limit 1GB", {"stop_words": ["the", "of", "bank"]}),
        ("--keep-case", {"lowercase": False}),
        ("--strip-accents", {"strip_accents": "unicode"}),
    ],
)
def test_overall_equals_scikit_learn(chisift, news, flags, options):
    news.loc[0, "headline"] += " café cafe"
    news.to_csv("news.csv", index=False)
    Path("stop.txt").write_text("\ufeffThe, of\r\nbank\n", "utf-8")
    line = "rank news.csv --method chi2 --no-exact --overall --top 9999 --format csv"
    found = chisift(f"{line} {flags}").frame
    X = vectorised(news.headline, **options)
    scores, p = chi2(X, news.topic)
    assert found.score.is_monotonic_decreasing
    assert found["rank"].tolist() == list(range(1, X.shape[1] + 1))
    found = found.set_index("feature").loc[X.columns]
    np.testing.assert_allclose([found.score, 10**found.log10_p], [scores, p], atol=1e-12)


def test_the_table_for_people(chisift):
    shown = chisift("rank news.csv --class sports --top 1")
    assert [" ".join(line.split()) for line in shown.out.splitlines()] == [
        "Read news.csv: text from 'headline'; labels from 'topic'.",
        "48 rows, 3 classes, 236 terms. Method: chi2_docs.",
        "",
        "sports 16 rows",
        "term score p in class outside",
        f"basketball 15.38 {'█' * 16} {fisher_exact([[8, 8], [1, 31]]).pvalue:.1e} 8 1".replace(
            "e-0", "e-"
        ),
    ]
    assert "took column 'headline' as the text" in shown.err
    assert "took column 'topic' as the label" in shown.err


def test_a_p_value_too_small_for_a_float(chisift, save_rows):
    save_rows("big.csv", [("text", "label"), *[("aa", "x"), ("bb", "y")] * 2100])
    shown = mpmath.nstr(mpmath.erfc(mpmath.sqrt(4200 / 2)), 2)
    assert shown.endswith("e-914")
    assert shown in chisift("rank big.csv --text text --no-exact").out
    exactly = mpmath.nstr(2 / mpmath.binomial(4200, 2100), 2)
    assert exactly in chisift("rank big.csv --text text").out


def test_a_table_ranks_all_its_columns(chisift):
    found = chisift(
        "rank patients.csv --label outcome --exclude dose --no-exact --format csv"
    ).frame
    patients = pd.read_csv("patients.csv")
    assert list(found)[:4] == ["rank", "feature", "score", "log10_p"]
    assert found.feature.tolist() == ["smoker", "visits", "town"]
    for row in found.itertuples():
        table = pd.crosstab(patients[row.feature], patients.outcome)
        test = chi2_contingency(table, correction=False)
        assert (row.score, 10**row.log10_p, row.df) == pytest.approx(test[:3])


def test_bins_missing_and_levels(chisift):
    patients = pd.read_csv("patients.csv")
    patients.loc[:5, "town"] = None
    patients.to_csv("patients.csv", index=False)
    line = "rank patients.csv --label outcome --format csv"
    for flags, dose, town in (("", 9, 3), ("--bins 4 --missing drop", 3, 2)):
        df = chisift(f"{line} {flags}").frame.set_index("feature").df
        assert (df["dose"], df["town"]) == (dose, town)
    assert chisift(f"{line} --class ill").frame.feature[0] == "smoker = yes"
    assert "The order is by p" in chisift("rank patients.csv --label outcome").out


def test_a_matrix_is_scored_as_scikit_learn_does(chisift):
    shown = chisift("rank counts.svm --overall --format csv")
    assert "Method: chi2 " in shown.err
    scores, _ = chi2(*load_svmlight_file("counts.svm"))
    np.testing.assert_allclose(shown.frame.sort_values("feature").score, scores)


def test_weights_equal_repeated_rows(chisift, news):
    news["n"] = np.arange(len(news)) % 3 + 1
    news.to_csv("weighted.csv", index=False)
    news.loc[news.index.repeat(news.n), ["headline", "topic"]].to_csv("news.csv", index=False)
    weighted = chisift("rank weighted.csv --weight n --format csv").frame
    pd.testing.assert_frame_equal(weighted, chisift("rank news.csv --format csv").frame)


def test_several_labels_and_several_text_columns(chisift, save_rows):
    rows = [("aa", "bb", "x|y"), ("aa", "cc", "x"), ("dd", "bb", " y "), ("dd", "cc", "z")]
    save_rows("tags.csv", [("Title", "Body", "Tags"), *rows])
    line = "rank tags.csv --text title --text 2 --label TAGS --label-separator '|' -n 1"
    top = chisift(f"{line} --format csv").frame
    assert top[["class", "feature", "score"]].values.tolist()[:2] == [
        ["x", "aa", 4],
        ["y", "bb", 4],
    ]


def test_classes_that_are_numbers_come_in_order(chisift, save_rows):
    save_rows("stars.csv", [("text", "stars"), ("aa", 10), ("bb", 9), ("cc", "01")])
    top = chisift("rank stars.csv --text text --format json").records
    assert [row["class"] for row in top] == ["01", "9", "10"]


@pytest.mark.parametrize("method", MEASURES)
def test_every_listed_method_ranks(chisift, method):
    assert f"\n  {method} " in chisift("methods").out
    data = (
        "patients.csv --label outcome" if MEASURES[method].counts is Counted.LEVELS else "news.csv"
    )
    line = f"rank {data} --method {method} --top 3"
    assert f"Method: {method}" in chisift(line).out
    ranked = chisift(f"{line} --overall --format json").records
    assert [row["rank"] for row in ranked] == [1, 2, 3]
    assert all(math.isfinite(row["score"]) for row in ranked)


@pytest.mark.parametrize("combine", ["joint", "max", "avg", "round_robin", "cover"])
def test_combine_is_the_librarys(chisift, news, combine):
    from chisift import score

    expected = score(vectorised(news.headline), news.topic, method="chi2_docs", combine=combine)
    found = chisift(f"rank news.csv --combine {combine} --top 8 --format csv").frame
    assert found.feature.tolist() == expected.features[expected.ranking[:8]].tolist()


@pytest.mark.parametrize(
    ("name", "format"), [("top.csv", "csv"), ("top.JSON", "json"), ("top.txt", "table")]
)
def test_the_outputs_name_gives_its_format(chisift, name, format):
    written = chisift(f"rank news.csv --output {name}")
    assert (written.out, written.err.splitlines()[-1]) == ("", f"Wrote {name}.")
    assert Path(name).read_text("utf-8") == chisift(f"rank news.csv --format {format} -o -").out


@pytest.mark.parametrize(
    ("name", "reading", "scoring"),
    [
        ("news.csv", "--ngrams 2", "--min-df 2"),
        ("news.csv", "", "--method chi2_tf --combine round_robin"),
        ("patients.csv", "--label outcome --exclude dose", "--method cramers_v"),
        ("patients.csv", "--label 5 --exclude 1 --exclude 2 --method g2", "--method chi2"),
    ],
)
def test_saved_counts_add_up(chisift, name, reading, scoring):
    data = pd.read_csv(name)
    for day, part in enumerate((data[:20], data[20:])):
        part.to_csv("part.csv", index=False)
        assert f"{len(part)} rows" in chisift(f"count part.csv {reading} -o {day}.counts").err
    chisift("count 0.counts 1.counts --output both")
    expected = chisift(f"rank {name} {reading} {scoring} --format csv").frame
    for saved in ("1.counts 0.counts", "both"):
        found = chisift(f"rank {saved} {scoring} --format csv").frame
        pd.testing.assert_frame_equal(found, expected)
