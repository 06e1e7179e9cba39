"""`Selector` as a scikit-learn transformer."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import sparse as pydata
from references import assert_close, sample
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks as checks

import chisift
from chisift import Selector

X, Y = sample()
NAMES = [f"f{j}" for j in range(12)]
BEST = np.sort(np.argsort(-np.nan_to_num(chisift.chi2(X, Y)[0]))[:4])
SELECTORS = [
    Selector(method, k=1)
    for method in (None, "chi2", "chi2_docs", "chi2_trend", "chi2_categorical")
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@checks.parametrize_with_checks([*SELECTORS, Selector("doc_freq", k=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_the_checks_that_the_default_list_skips(selector, check):
    check("Selector", selector)


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        pydata.COO,
        *(getattr(sparse, f"{name}_array") for name in ("csr", "csc", "coo", "lil", "dok", "bsr")),
        sparse.csr_matrix,
    ],
)
def test_a_matrix_keeps_its_type(container):
    values, selector = container(X.astype(np.int8)), Selector(k=4)
    for reduced in (selector.fit_transform(values, Y), selector.transform(values)):
        assert (type(reduced), reduced.dtype) == (type(values), np.int8)
        np.testing.assert_array_equal(getattr(reduced, "todense", reduced.copy)(), X[:, BEST])


@pytest.mark.parametrize("method", ["chi2", "chi2_categorical"])
@pytest.mark.parametrize(
    "library", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas]
)
def test_a_table_keeps_its_names_and_column_types(library, method):
    frame = pd.DataFrame({"none": 0, "small": Y.astype(np.int8), "flag": Y == 0, "real": Y / 2})
    expected, selector = library(frame.drop(columns="none")), Selector(method, k=3)
    for reduced in (selector.fit_transform(library(frame), Y), selector.transform(library(frame))):
        assert reduced.equals(expected)
        assert getattr(reduced, "schema", None) == getattr(expected, "schema", None)
    assert selector.get_feature_names_out().tolist() == ["small", "flag", "real"]
    with pytest.raises(ValueError, match="feature names should match"):
        selector.transform(library(frame.iloc[:, ::-1]))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_set_output_keeps_column_types(library, output):
    frame = library({"none": Y * 0, "small": Y.astype(np.int8), "real": Y / 2})
    selector = Selector(k=2).set_output(transform=output)
    for reduced in (selector.fit_transform(frame, Y), selector.transform(frame)):
        assert type(reduced).__module__.startswith(output)
        assert [reduced[name].to_numpy().dtype for name in ("small", "real")] == ["i1", "f8"]


def test_fitted_without_names_it_gives_an_array():
    with pytest.warns(UserWarning, match="fitted without feature names"):
        reduced = Selector(k=4).fit(X, Y).transform(pl.DataFrame(X, NAMES))
    np.testing.assert_array_equal(reduced, X[:, BEST], strict=True)


def test_a_pandas_index_is_kept():
    frame = pd.DataFrame(X, index=np.arange(40)[::-1] * 2)
    assert Selector("chi2", k=4).fit_transform(frame, Y).equals(frame[BEST])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_keeping_nothing_keeps_the_rows(container):
    assert Selector(k=0).fit_transform(container(X), Y).shape == (40, 0)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_inverse_transform_puts_zeros_back(container):
    selector = Selector(k=4)
    restored = selector.inverse_transform(selector.fit_transform(container(X), Y))
    np.testing.assert_array_equal(sparse.csr_array(restored).toarray(), X * selector.get_support())


def test_inverse_transform_lets_missing_levels_through():
    values, selector = np.array([[1, np.nan], [1, 2]] * 2), Selector("chi2_categorical", k=1)
    restored = selector.inverse_transform(selector.fit_transform(values, [0, 1, 0, 1]))
    np.testing.assert_array_equal(restored, values * [0, 1])


@pytest.mark.parametrize("method", ["chi2", "chi2_tf", "g2_tokens", "doc_freq", "chi2_categorical"])
def test_batches_equal_one_pass_though_classes_come_late(method):
    selector, weights = Selector(method, k=4), np.arange(40) % 3 + 0.5
    batches = np.array_split(np.argsort(-Y), 6)
    for rows, container in zip(batches, [np.array, sparse.csr_array] * 3, strict=True):
        selector.partial_fit(container(X[rows]), Y[rows], sample_weight=weights[rows])
        selector = pickle.loads(pickle.dumps(selector))
    whole = Selector(method, k=4).fit(X, Y, weights)
    assert_close(selector.scores_, whole.scores_)
    np.testing.assert_array_equal(selector.transform(X), whole.transform(X))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("dtype", [float, int])
def test_bins_do_not_depend_on_the_batches(container, dtype):
    first, later = np.arange(10.0)[:, None], np.arange(3, 33)[:, None].astype(dtype)
    selector = Selector("chi2_categorical", k=1, bins=2).partial_fit(first, Y[:10])
    selector.partial_fit(container(later), Y[10:])
    expected = chisift.score(np.vstack([first, later]), Y, "chi2_categorical", bins=2)
    assert_close(selector.scores_, expected.score)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((-X, Y), "Negative"),
        ((X[:, :5], Y), "has 5 features"),
        ((X, Y[:5]), "Inconsistent lengths"),
        ((X, np.char.add("c", Y.astype(str))), "mix int and str"),
        ((X * 1e200, Y), "too large"),
        ((X, None), "requires y"),
    ],
)
def test_a_rejected_batch_changes_nothing(batch, message):
    selector = Selector("chi2", k=4).partial_fit(X, Y)
    before = pickle.dumps(selector)
    with pytest.raises(ValueError, match=message):
        selector.partial_fit(*batch)
    assert pickle.dumps(selector) == before


def test_a_rejected_first_batch_leaves_it_unfitted():
    selector = Selector("chi2")
    with pytest.raises(ValueError, match="Negative"):
        selector.partial_fit(-X, Y)
    with pytest.raises(NotFittedError):
        selector.transform(X)


@pytest.mark.parametrize("options", [{"combine": "cover"}, {"method": "term_strength"}])
def test_batches_cannot_serve_what_needs_all_the_rows(options):
    with pytest.raises(ValueError, match="needs all the rows at once"):
        Selector(**options).partial_fit(X, Y)


def test_fit_forgets_earlier_batches():
    selector = Selector(exact=False).partial_fit(X[:, :5], Y).fit(X, Y)
    assert_close([selector.scores_, selector.pvalues_], chisift.chi2(X, Y))


def test_weights_are_routed():
    weights = np.arange(40) % 4
    with sklearn.config_context(enable_metadata_routing=True):
        selector = Selector(k=4).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(selector, MultinomialNB().set_fit_request(sample_weight=False))
        pipeline.fit(X, Y, sample_weight=weights)
    assert_close(pipeline[0].scores_, chisift.chi2(X, Y, sample_weight=weights)[0])


def test_in_a_grid_search():
    grid = {"selector__method": ["chi2", "bns", "term_strength"], "selector__k": [2, 12]}
    search = GridSearchCV(
        make_pipeline(Selector(), MultinomialNB()), grid, cv=2, error_score="raise"
    )
    assert search.fit(np.hstack([X, 9 * np.eye(3)[Y]]), Y).best_score_ == 1
