import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

from chisift import compare


def assert_same(found, expected):
    assert found.recommended.tolist() == [row == expected.recommended for row in expected]
    pd.testing.assert_frame_equal(found.drop(columns="recommended"), expected.to_pandas())


def test_every_flag_reaches_the_library(chisift, news):
    found = chisift(
        "compare news.csv --methods chi2,chi2_docs:cover --methods g2 -k 3,9 --folds 3 --seed 4 "
        "--metric micro_f1 --min-df 2 --ngrams 2 --stop-words english --threads 1 --format csv"
    )
    options = {"min_df": 2, "ngram_range": (1, 2), "stop_words": "english", "metric": "micro_f1"}
    methods = ["chi2", "chi2_docs:cover", "g2"]
    expected = compare(news.headline, news.topic, methods, [3, 9], cv=3, random_state=4, **options)
    assert_same(found.frame, expected)


def test_a_fixed_test_set(chisift, news):
    train, test = news[::2], news[1::2]
    train.to_csv("train.csv", index=False)
    test[["topic", "headline"]].to_parquet("test.parquet")
    found = chisift("compare train.csv --test test.parquet --methods chi2 -k 9 --format csv")
    assert "24 rows. On the test set." in found.err
    expected = compare(train.headline, train.topic, "chi2", 9, test=(test.headline, test.topic))
    assert_same(found.frame, expected)


def test_a_matrix(chisift):
    X, y = load_svmlight_file("counts.svm")
    found = chisift("compare counts.svm --methods chi2 -k 2 --format json").records
    assert [row["k"] for row in found] == [X.shape[1], 2]
    assert found[1]["micro_f1"] > 0.75 > y.mean()


@pytest.mark.parametrize("flags", ["", "--test counts.svm"])
def test_the_table_for_people(chisift, flags):
    shown = chisift(f"compare counts.svm -k 2 {flags}").out
    assert all(word in shown for word in ("macro-F1", "micro-F1", "±", "all", "Recommended: "))


def test_a_table_is_compared_by_the_methods_for_columns(chisift):
    line = "compare patients.csv --label outcome -k 1 --format csv"
    assert chisift(line).frame.method.tolist()[:2] == ["all", "chi2_categorical"]


def test_groups_and_families_reach_the_library(chisift, news):
    news = news.assign(desk=[f"desk {row % 8}" for row in range(len(news))])
    news.to_csv("desks.csv", index=False)
    found = chisift(
        "compare desks.csv --text headline --label topic --groups desk --families --strip-markup "
        "--methods chi2_docs -k 5 --folds 2 --format csv"
    )
    options = {"groups": news.desk, "families": True, "strip_markup": True}
    assert_same(found.frame, compare(news.headline, news.topic, "chi2_docs", 5, cv=2, **options))


def test_a_table_with_free_text_is_compared_whole(chisift, news):
    table = news[["headline", "topic"]].assign(
        desk=news.topic.str[0], story_id=[f"s{row}" for row in range(len(news))]
    )
    table.to_csv("whole.csv", index=False)
    found = chisift("compare whole.csv --label topic -k 4 --folds 2 --format csv")
    assert_same(found.frame, compare(table, "topic", k=4, cv=2))
    assert "Not used: 'story_id'" in found.err
