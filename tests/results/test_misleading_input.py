"""Input that can be scored, and would mislead without a word."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

import chisift

SETS = [[0], [1], [2], [1, 2]], [[0, 1], [0, 1]]


@pytest.mark.parametrize("container", [list, iter, pd.Series])
def test_how_labels_are_read_is_settled_by_the_first_batch(container):
    numbers, texts = chisift.Selector("chi2_docs", 1), chisift.TextSelector("chi2_docs", 1)
    for x, y in zip(([1, 0, 0, 0], [1, 1]), SETS, strict=True):
        numbers.partial_fit(np.c_[x], container(y))
        texts.partial_fit(["aa" * each for each in x], container(y))
    assert numbers.scores_ == texts.scores_ == pytest.approx(6)


def test_partitions_read_their_labels_alike():
    bag = pytest.importorskip("dask.bag")
    dask = pytest.importorskip("dask")
    texts = bag.from_delayed(list(map(dask.delayed, (["aa", "", "", ""], ["aa", "aa"]))))
    with dask.config.set(scheduler="sync"):
        counts = chisift.count_text(texts, bag.from_delayed(list(map(dask.delayed, SETS))))
    assert counts.score().score == pytest.approx(6)


def test_sets_after_what_was_taken_for_an_indicator_matrix_are_refused():
    selector = chisift.Selector("chi2_docs", 1).partial_fit([[1], [1]], SETS[1])
    with pytest.raises(ValueError, match="give each row's as a set"):
        selector.partial_fit([[1], [0], [0], [0]], SETS[0])


def test_an_index_in_another_order():
    X, y = pd.DataFrame({"a": [3, 2, 0, 0]}), pd.Series([0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        chisift.chi2(X, y[::-1])
    with pytest.raises(ValueError, match="sample_weight have the same index"):
        chisift.count_text(X.a.astype(str) + "x", y, sample_weight=y[::-1] + 1)
    with warnings.catch_warnings(action="error"):
        chisift.chi2(X, y.set_axis([7, 8, 9, 10]))


@pytest.mark.parametrize("container", [np.array, pd.Series, list])
def test_dates_as_labels(container):
    days = np.array(["2024-03-01", "2024-01-01", "2024-03-01"], "datetime64[ns]")
    expected = [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 3, 1)]
    assert chisift.count(np.eye(3), container(days)).classes.tolist() == expected
    spans = chisift.count(np.eye(3), container(days - days[1])).classes.tolist()
    assert spans == [datetime.timedelta(0), datetime.timedelta(60)]
    days[2] = "NaT"
    with pytest.raises(ValueError, match=r"Missing label.*row 2"):
        chisift.count(np.eye(3), container(days))


@pytest.mark.parametrize("y", [np.arange(200) // 2, (np.arange(2000) % 30 / 4).astype(str)])
def test_labels_that_are_a_measurement(y):
    with pytest.warns(UserWarning, match="label_bins"):
        chisift.score(np.c_[np.arange(len(y)) % 2], y, "chi2_docs")
    with pytest.raises(ValueError, match="label_bins"):
        chisift.score(np.eye(2), [0.5, 1.5])


@pytest.mark.parametrize("method", ["info_gain", "chi2_docs"])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_measurements_under_a_measure_of_presence(method, container):
    X, y = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="like measurements.*chi2_categorical"):
        chisift.score(container(X), y, method)
    with warnings.catch_warnings(action="error"):
        chisift.chi2(container(X), y)
        chisift.score(container(load_digits().data / 16), load_digits().target, method)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_measurements_are_not_taken_for_counts_by_default(container):
    X, y = load_iris(return_X_y=True)
    assert chisift.score(container(X), y).method == "chi2_categorical"


def test_one_document_for_each_class():
    counts = chisift.count_text(["aa aa bb", "bb cc"], ["ours", "theirs"])
    with pytest.warns(UserWarning, match="one document.*chi2_tokens.*lines=True"):
        counts.top(method="chi2_docs")
    with warnings.catch_warnings(action="error"):
        assert counts.top().method == "chi2_tokens"
