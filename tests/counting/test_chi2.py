"""`chisift.chi2` as a drop-in for scikit-learn's, and the forms that labels take."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import references as plain
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from references import assert_close, sample
from scipy import sparse
from sklearn import datasets, feature_selection
from sklearn.feature_extraction.text import CountVectorizer

import chisift

X, Y = sample()
WORDS = np.array(["ant", "bee", "猫"])[Y]
SEVERAL = np.random.default_rng(0).random((40, 3)) < 0.4
SETS = [np.array(["ant", "bee", "猫"])[row].tolist() for row in SEVERAL]


def assert_as_scikit_learn(X, y):
    statistic, p = chisift.chi2(X, y)
    with np.errstate(invalid="ignore"):
        expected, expected_p = feature_selection.chi2(X, y)
    assert statistic.dtype == p.dtype == np.float64
    assert_close(statistic, np.nan_to_num(expected))
    np.testing.assert_allclose(p, np.nan_to_num(expected_p, nan=1), rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_digits, datasets.load_wine])
def test_scikit_learns_own_data(load):
    X, y = load(return_X_y=True)
    assert_as_scikit_learn(X, y)
    ours, theirs = (
        feature_selection.SelectKBest(function, k=3).fit_transform(X, y)
        for function in (chisift.chi2, feature_selection.chi2)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_an_indicator_matrix_is_pooled(container):
    assert_as_scikit_learn(container(X), SEVERAL)


def test_more_classes_than_the_series_covers():
    assert_as_scikit_learn(sample(900)[0], np.arange(900) % 300)


@settings(max_examples=60)
@given(
    arrays(np.float64, (9, 3), elements=st.just(0) | st.floats(1e-9, 1e12)),
    arrays(np.int64, 7, elements=st.integers(0, 3)),
    st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]),
)
def test_the_exact_value(X, y, container):
    y = [0, 1, *y]
    assert_close(chisift.chi2(container(X), y)[0], plain.scores(X, y, "chi2", "joint")[0])


@pytest.mark.parametrize(
    "container", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
def test_a_small_statistic_beside_a_huge_total(container):
    """Summed one at a time, these values would drift by more than the tolerance."""
    n, values = 400_000, np.array([[2.5e6 + 0.1, 2.5e6 + 1], [2.5e6 + 10.3, 2.5e6 + 11]])
    found = chisift.chi2(container(np.tile(values, (n // 2, 1))), np.arange(n) % 2)[0]
    fractional, whole = plain.scores(values, [0, 1], "chi2", "joint", [n // 2] * 2)[0]
    assert_close(found[0], fractional)
    assert_close(found[1], whole)


def test_one_class():
    with pytest.warns(UserWarning, match="only one class"):
        statistic, p = chisift.chi2(X, np.zeros(40))
    assert (statistic.tolist(), p.tolist()) == ([0] * 12, [1] * 12)


def test_whole_weights_are_repeated_rows():
    weights = np.arange(40) % 3 * (Y != 0)
    expected = chisift.chi2(X.repeat(weights, axis=0), Y.repeat(weights))
    for form in (np.asarray, list, pd.Series, pl.Series, pa.array):
        assert_close(chisift.chi2(X, Y, sample_weight=form(weights)), expected)


LABELS = {
    "list": Y.tolist,
    "tuple": lambda: tuple(WORDS),
    "generator": lambda: iter(WORDS),
    "negative": lambda: (Y * 100 - 100).astype(np.int8),
    "far apart": lambda: Y * 10**15,
    "uint64": lambda: Y.astype(np.uint64) + np.uint64(2**64 - 3),
    "huge": lambda: [2**70 + int(label) for label in Y],
    "whole floats": lambda: Y.astype(np.float16),
    "big-endian": lambda: Y.astype(">i8"),
    "strided": lambda: Y.repeat(2)[::2],
    "strings": lambda: WORDS,
    "bytes": lambda: Y.astype("S"),
    "dates": lambda: Y.astype("datetime64[D]"),
    "column": lambda: Y[:, None],
    "column of lists": WORDS[:, None].tolist,
    "sparse column": lambda: sparse.csr_array(Y[:, None]),
    "pandas": lambda: pd.Series(WORDS, index=np.arange(40)[::-1]),
    "pandas nullable": lambda: pd.array(Y, "Int8"),
    "pandas category": lambda: pd.Categorical(WORDS, ["unused", "猫", "bee", "ant"]),
    "pandas intervals": lambda: pd.cut(pd.Series(Y), 3),
    "pandas periods": lambda: pd.Series(Y.astype("datetime64[Y]")).dt.to_period("Y"),
    "pandas sparse": lambda: pd.Series(Y, dtype=pd.SparseDtype(int, 0)),
    "pandas frame": lambda: pd.DataFrame({"y": WORDS}),
    "polars": lambda: pl.Series(WORDS),
    "polars categorical": lambda: pl.Series(WORDS).cast(pl.Categorical),
    "polars enum": lambda: pl.Series(WORDS).cast(pl.Enum(["猫", "bee", "ant"])),
    "polars dates": lambda: pl.Series([datetime.date(2020, 1, 1 + label) for label in Y]),
    "arrow": lambda: pa.chunked_array([WORDS[:9], WORDS[9:]]),
    "arrow dictionary": lambda: pa.array(WORDS).dictionary_encode(),
}


@pytest.mark.parametrize("form", LABELS)
def test_labels(form):
    counts = chisift.count(X, LABELS[form]())
    assert counts.class_sizes.tolist() == np.bincount(Y).tolist()
    assert_close(counts.score().score, chisift.chi2(X, Y)[0])
    assert len(counts.top(1).to_pandas()) == len(counts.top(1).to_polars()) == 3


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.Series, pl.Series])
def test_boolean_labels(form):
    assert repr(chisift.count(X, form(Y > 0)).classes.tolist()) == "[False, True]"


SEVERAL_LABELS = {
    "floats": lambda: SEVERAL.astype(float),
    "nested": SEVERAL.astype(int).tolist,
    "csr": lambda: sparse.csr_matrix(SEVERAL),
    "csc": lambda: sparse.csc_array(SEVERAL.astype(int)),
    "pandas": lambda: pd.DataFrame(SEVERAL, columns=["ant", "bee", "猫"]),
    "polars": lambda: pl.DataFrame(SEVERAL),
    "lists": lambda: SETS,
    "repeats": lambda: [labels * 2 for labels in SETS],
    "sets": lambda: list(map(set, SETS)),
    "tuples": lambda: list(map(tuple, SETS)),
    "pandas lists": lambda: pd.Series(SETS),
    "polars lists": lambda: pl.Series(SETS),
    "arrow lists": lambda: pa.array(SETS),
}


@pytest.mark.parametrize("form", SEVERAL_LABELS)
def test_several_labels_a_row(form):
    found = chisift.score(X, SEVERAL_LABELS[form](), "chi2_docs").score
    assert_close(found, plain.scores(X, SEVERAL, "chi2_docs", "max")[0])


@pytest.mark.slow
def test_twenty_newsgroups(shared):
    posts = pq.read_table(shared / "20news.parquet")
    vectorizer, y = CountVectorizer(), posts["label"].to_numpy()
    X = vectorizer.fit_transform(posts["text"].to_pylist())
    assert_as_scikit_learn(X, y)

    selector = chisift.Selector(k=1000).fit(X, y)
    expected = feature_selection.SelectKBest(feature_selection.chi2, k=1000).fit(X, y)
    assert (selector.transform(X) != expected.transform(X)).nnz == 0
    assert np.isfinite(selector.log10_pvalues_).all()

    top = chisift.count(X, y, feature_names=vectorizer.get_feature_names_out()).top(5)
    assert len(top) == 100
    for group, term in [("rec.sport.hockey", "hockey"), ("sci.crypt", "clipper")]:
        assert term in top["feature"][top["class"] == group]


def test_one_row_counts_beside_a_quadrillion():
    found = chisift.score(
        [[1], [0], [1], [0]], [0, 0, 1, 1], "odds_ratio", sample_weight=[1e15, 1, 1, 1e15]
    )
    assert_close(found.score[0], 2 * np.log2((1e15 + 0.5) / 1.5))


def test_p_values_are_refused_once_the_matrix_has_changed():
    values, y = np.arange(40.0).reshape(20, 2) % 5, np.arange(20) % 2
    scores = chisift.score(values, y, "chi2")
    values /= 2
    with pytest.raises(ValueError, match="X was changed"):
        _ = scores.pvalue
