import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sparse as pydata
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import MultinomialNB

import chisift
from chisift import pipeline
from chisift.learn.compare.contest import RIVALS

TEXTS, LABELS = ["late goal", "late vote"] * 6, ["sport", "news"] * 6


@pytest.mark.slow
def test_shuffled_labels_score_at_chance(news):
    texts, y = news[0], np.random.default_rng(0).permutation(np.arange(300) % 2)
    assert np.abs(chisift.compare(texts, y, k=[100, 500])["micro_f1"] - 0.5).max() < 0.09
    leaked = chisift.TextSelector("chi2_docs", k=500).fit_transform(texts, y)
    assert chisift.compare(leaked, y, "chi2", 1).baseline["micro_f1"] > 0.7


def test_text_is_tokenised_once_and_each_fold_counted_once(news, monkeypatch):
    tokenised, counted, count = [], [], pipeline.count

    def tokenizer(text):
        tokenised.append(text)
        return text.split()

    def spy(rows, features, *options):
        counted.extend([len(rows.y)] if features.kind == "matrix" else [])
        return count(rows, features, *options)

    monkeypatch.setattr(pipeline, "count", spy)
    chisift.compare(iter(news[0]), iter(news[1]), RIVALS, [5, 10], cv=3, tokenizer=tokenizer)
    del tokenised[0]  # a sample, by which functions of one name are told apart
    assert (len(tokenised), counted) == (300, [200, 200, 200])


@pytest.mark.slow
def test_jobs_do_not_change_the_result(news):
    from joblib.externals.loky import get_reusable_executor

    one, two = (chisift.compare(*news, k=[10, 50], cv=2, n_jobs=n) for n in (1, 2))
    get_reusable_executor().shutdown()
    assert one.to_dicts() == two.to_dicts()


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.slow
@pytest.mark.parametrize(
    ("container", "like"),
    [
        *((each, np.asarray) for each in (np.ndarray.tolist, pd.DataFrame, pl.DataFrame)),
        (lambda X: pa.table(pd.DataFrame(X)), np.asarray),
        (lambda X: np.asfortranarray(X, ">f4"), np.asarray),
        (lambda X: X.astype(np.uint8), np.asarray),
        *((each, sparse.csr_array) for each in (sparse.csc_matrix, sparse.coo_array, wide_indices)),
        (pydata.COO.from_numpy, sparse.csr_array),
    ],
)
def test_any_container_of_a_matrix(container, like, counts):
    X, y = counts
    found, expected = (
        chisift.compare(each(X[:60]), y[:60], RIVALS, 3, test=(each(X[60:]), y[60:]))
        for each in (container, like)
    )
    assert found.to_dicts() == expected.to_dicts()


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: pa.table({"text": texts}),
        lambda texts: [text.split() for text in texts],
    ],
)
def test_any_container_of_texts(container):
    row = chisift.compare(container(TEXTS), LABELS, "chi2", 2, cv=2).recommended
    assert (row["method"], row["k"], row["macro_f1"]) == ("chi2", 2, 1)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_mixed_columns_with_gaps(container):
    y = np.arange(80) % 2
    heat = [None if row == 3 else row / 100 - 5.0 * y[row] for row in range(80)]
    table = container({"sky": ["sun", "sun", None, None] * 20, "heat": heat, "n": [1] * 80})
    assert chisift.compare(table, y, cv=2)["micro_f1"].min() >= 79 / 80


def test_negative_numbers_go_with_categorical_methods(counts):
    X, y = counts
    assert chisift.compare(X - 1.5, y, "cramers_v", 6, cv=2).best["micro_f1"] > 0.45


def test_an_array_that_cannot_be_counts_is_compared_as_a_table(counts):
    X, y = counts[0] - 1.5, counts[1]
    X[3, 4], X[5, 6] = np.nan, np.inf
    result = chisift.compare(X, y, k=6, cv=2)
    assert result["method"][1] == "chi2_categorical"
    assert result.best["micro_f1"] > 0.45


def test_the_grid(counts):
    assert chisift.compare(*counts, "chi2", cv=2)["k"].tolist() == [12, 1, 2, 5, 10]
    result = chisift.compare(*counts, ["chi2", "chi2"], np.array([99, 3, 3, 12]), cv=2)
    assert result["k"].tolist() == [12, 3, 12]
    assert result["macro_f1"][0] == result["macro_f1"][2]


@pytest.mark.parametrize(
    ("means", "best", "recommended", "advice"),
    [
        ([0.8, 0.5, 0.75, 0.76, 0.85], 4, 3, "b with 20 features (macro-F1 0.760: the fewest"),
        ([0.8, 0.5, 0.74, 0.6, 0.85], 4, 4, "b with 50 features (macro-F1 0.850: the best score"),
        ([0.9, 0.5, 0.6, 0.6, 0.7], 0, 0, "all 1,000 features"),
        ([0.9, 0.9, 0.9, 0.9, 0.9], 1, 1, "a with 10 features"),
    ],
)
def test_the_fewest_features_within_one_standard_error(means, best, recommended, advice):
    settings = [("all", 1000), ("a", 10), ("a", 20), ("b", 20), ("b", 50)]
    folds = np.add.outer([-0.105, 0.105], means)  # a standard error of 0.105
    result = chisift.Comparison.of(settings, np.tile(folds[:, :, None, None], 2), "macro_f1")
    rows = result.to_dicts()
    assert (result.best, result.recommended) == (rows[best], rows[recommended])
    assert f"Recommended: {advice}" in " ".join(repr(result).split())


def test_the_metric_and_the_seed_matter(counts):
    results = [
        chisift.compare(*counts, "chi2", 3, metric="micro_f1", random_state=s) for s in (0, 1)
    ]
    assert "micro-F1" in results[0].advice
    assert results[0].to_dicts() != results[1].to_dicts()


@pytest.mark.parametrize("progress", [True, False, None])
def test_progress_shows_when_asked_for(progress, capsys):
    chisift.compare(TEXTS, LABELS, "chi2", 1, cv=3, progress=progress)
    out, err = capsys.readouterr()
    assert (out, "fold 3 of 3" in err) == ("", bool(progress))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["chi2_doc"]}, "Did you mean 'chi2_docs'"),
        ({"methods": ["chi2_docs:covre"]}, "Did you mean 'cover'"),
        ({"methods": []}, "methods is empty"),
        ({"k": []}, "k is empty"),
        ({"k": [0]}, "Each k must be a whole number of at least 1"),
        ({"k": "all"}, "not 'all'"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": "5"}, "cv must be a whole number"),
        ({"cv": 7}, "No class has 7 rows"),
        ({"cv": []}, "cv must give pairs"),
        ({"cv": [([0, 1], [12])]}, "all below 12"),
        ({"cv": [([0, 1], [])]}, "none empty"),
        ({"cv": [([0, 2], [1])]}, "only one class"),
        ({"test": TEXTS}, r"\(X_test, y_test\)"),
        ({"test": ([], [])}, "no texts"),
        ({"test": (TEXTS, None)}, "needs labels"),
        ({"test": (TEXTS, [0, 1] * 6)}, "mix int and str"),
        ({"classifier": "svm"}, "must be a scikit-learn classifier"),
        ({"classifier": MultinomialNB}, "must be a scikit-learn classifier"),
        ({"classifier": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"metric": "accuracy"}, "Unknown metric"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"ngram": 2}, "Did you mean 'ngram_range'"),
        ({"y": ["a"] * 12}, "only one class"),
        ({"y": LABELS[1:]}, "12 rows but 11 labels"),
        ({"y": np.arange(12) / 7}, "continuous"),
        ({"X": np.eye(12), "min_df": 5}, "No feature is left.*Lower min_df"),
        ({"X": [""] * 12, "test": (TEXTS, LABELS)}, "No feature is left"),
        ({"X": [""] * 12}, "Empty vocabulary"),
        ({"X": np.ones((12, 2)), "lowercase": False}, "lowercase is for texts"),
        ({"X": np.ones((12, 2)), "test": (np.ones((1, 3)), ["news"])}, "the test set 3"),
        ({"X": pd.DataFrame({"a": 1, "b": TEXTS}), "methods": "chi2"}, "Column 'b' holds text"),
        ({"X": pl.LazyFrame({"a": range(12)})}, "collect"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.compare(**{"X": TEXTS, "y": LABELS} | options)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_bad_value_is_placed_in_the_whole_and_not_in_a_fold(value, container, counts):
    X, y = counts[0].astype(float), counts[1]
    X[77, 4] = value
    with pytest.raises(ValueError, match="at row 77, column 4"):
        chisift.compare(container(X), y, "chi2")
    with pytest.raises(ValueError, match="at row 17, column 4"):
        chisift.compare(X[:60], y[:60], "chi2", test=(container(X[60:]), y[60:]))


def test_a_test_frame_with_its_columns_in_another_order_is_refused(counts):
    frame = pd.DataFrame(counts[0]).add_prefix("x")
    with pytest.raises(ValueError, match="column 'x0' where the test set has 'x11'"):
        chisift.compare(frame, counts[1], test=(frame.iloc[:, ::-1], counts[1]))


def test_roc_auc_needs_two_classes_to_test_on():
    with pytest.raises(ValueError, match="needs rows inside and outside a class"):
        chisift.compare(TEXTS, LABELS, k=[1], test=(TEXTS[::2], LABELS[::2]), metric="roc_auc")
