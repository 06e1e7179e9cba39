import pickle
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sparse as pydata
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import chisift
from chisift.data.rows import Rows
from chisift.pipeline.distributed.blocks import aligned
from chisift.pipeline.distributed.tree import Part, count_part
from chisift.plan import Plan, Purpose
from chisift.stats.method import Method

BLOCKS = [np.asarray, sparse.csr_array, sparse.csc_matrix, pydata.COO.from_numpy]
CHUNKS = [(60, 7), (5, 7), (60, 2), (25, 3), ((0, 20, 0, 0, 40, 0), (3, 0, 4))]


def lazy(X, chunks, block=np.asarray):
    return da.from_array(X, chunks).map_blocks(block, meta=block(X[:0, :0]))


def dense(X):
    return X if isinstance(X, np.ndarray) else np.asarray(X.todense())


@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
@pytest.mark.parametrize("block", BLOCKS)
def test_any_blocks_and_chunks_equal_memory(block, chunks, data):
    X, y, weights = data
    X_lazy = lazy(X, chunks, block)
    assert_allclose(chisift.chi2(X_lazy, y), chisift.chi2(X, y))
    found = chisift.count(X_lazy, da.from_array(y, 11), sample_weight=da.from_array(weights, 17))
    expected = chisift.count(X, y, sample_weight=weights)
    assert (found.n_rows, found.classes.tolist()) == (60, [3, 5, 9])
    assert_allclose(found.score("info_gain").score, expected.score("info_gain").score)
    levels = [chisift.score(each, y, "chi2_categorical").score for each in (X_lazy, X)]
    assert_allclose(*levels)


@pytest.mark.slow
@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("k", [0, 3])
def test_transform_computes_to_the_result_in_memory(k, block, chunks, data):
    X, y, _ = data
    found = chisift.Selector(k=k).fit_transform(lazy(X, chunks, block), y)
    assert found.shape == (60, k)
    assert_array_equal(dense(found.compute()), chisift.Selector(k=k).fit_transform(X, y))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "chi2_docs", "combine": "round_robin"},
        {"method": "chi2_tokens", "yates": True, "combine": "max"},
        {"method": "chi2_tf", "min_df": 0.6},
        {"method": "doc_freq"},
        {"sample_weight": 2.0},
        {"sample_weight": np.array(2.0)},
        {"sample_weight": list(range(60))},
    ],
    ids=lambda options: str(options)[:40],
)
def test_options_are_honoured(options, data):
    X, y, _ = data
    found, expected = (chisift.score(each, y, **options) for each in (lazy(X, (7, 4)), X))
    assert_allclose(found.score, expected.score)
    assert_array_equal(found.ranking, expected.ranking)


def test_several_labels_a_row(data):
    X, y, _ = data
    Y = np.column_stack([y == 3, y < 9, X[:, 0] > 0]).astype(int)
    sets = [set(np.flatnonzero(row).tolist()) for row in Y]
    for labels in (Y, sets, lazy(Y, (13, 1)), lazy(Y, (13, 2), sparse.csr_array)):
        assert_allclose(chisift.chi2(lazy(X, (10, 4)), labels), chisift.chi2(X, Y))


def test_unknown_chunk_sizes(data):
    X, y, weights = data
    keep = (np.arange(60) % 3 > 0) & (np.arange(60) > 9)
    mask = da.from_array(keep, 10)
    X_lazy, y_lazy = lazy(X, (10, 4))[mask], da.from_array(y, 10)[mask]
    selector = chisift.Selector(k=2).fit(X_lazy, y_lazy, da.from_array(weights, 10)[mask])
    assert_allclose(
        selector.scores_, chisift.chi2(X[keep], y[keep], sample_weight=weights[keep])[0]
    )
    assert_array_equal(selector.transform(X_lazy).compute(), selector.transform(X[keep]))
    with pytest.raises(ValueError, match=r"lengths are unknown.*compute_chunk_sizes"):
        chisift.chi2(X_lazy, y[keep])
    narrow = lazy(X, (10, 4))[:, da.arange(7, chunks=4) > 1]
    assert_allclose(chisift.chi2(narrow, y), chisift.chi2(X[:, 2:], y))


def test_partial_fit_takes_dask_batches(data):
    X, y, _ = data
    selector = chisift.Selector(k=2).partial_fit(lazy(X[:30], (7, 4)), y[:30])
    assert_allclose(selector.partial_fit(lazy(X[30:], 9), y[30:]).scores_, chisift.chi2(X, y)[0])


def test_partial_fit_adds_the_floats_of_dask_blocks(data):
    X, y = data[0] + np.outer(data[2], np.arange(7)), data[1]
    found, expected = (
        chisift.Selector("cramers_v", 2, bins=3).partial_fit(X[::2], y[::2]).partial_fit(more, y)
        for more in (lazy(X, (25, 3)), X)
    )
    assert_allclose(found.scores_, expected.scores_)


def test_a_source_with_a_layer_for_each_block_is_read_once():
    reads = []

    def read(i):
        reads.append(i)
        return np.array([[i, 1, i % 2]])

    source = da.concatenate(
        [da.from_delayed(dask.delayed(read)(i), (1, 3), int) for i in range(99)]
    )
    counts = chisift.count(source[:, :2], source[:, 2], categorical=False)
    assert counts.class_sizes.tolist() == [50, 49]
    assert sorted(reads) == list(range(99))


@pytest.mark.parametrize(
    "fit",
    [
        chisift.chi2,
        partial(chisift.score, method="chi2"),
        partial(chisift.count, categorical=False),
        chisift.Selector("chi2", 2).fit_transform,
    ],
)
def test_rows_and_labels_from_one_source_are_read_once(fit, data):
    (X, y, weights), reads = data, []

    def read(block):
        reads.append(block[0, -1])
        return block

    whole = da.from_array(np.column_stack([X, y, weights]), (5, -1))
    source = whole.map_blocks(read, meta=whole._meta)
    fit(source[:, :7].rechunk({1: 3}), source[:, 7], sample_weight=source[:, 8])
    assert sorted(reads) == sorted(weights[::5])


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
def test_a_bad_value_is_placed_in_the_whole(block, chunks, data):
    X, y, _ = data
    X[57, 5] = -1
    with pytest.raises(ValueError, match=r"Negative values.* at row 57, column 5\."):
        chisift.chi2(lazy(X, chunks, block), y)


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: da.from_array(values, 11)])
def test_a_bad_label_or_weight_is_placed_in_the_whole(wrap, data):
    X, y, _ = data
    broken = wrap(np.where(np.arange(60) == 47, np.nan, y))
    with pytest.raises(ValueError, match=r"Missing label.* at row 47\."):
        chisift.chi2(lazy(X, (5, 3)), broken)
    with pytest.raises(ValueError, match=r"sample_weight is nan at row 47\."):
        chisift.chi2(lazy(X, (5, 3)), y, sample_weight=broken)
    with pytest.raises(ValueError, match="60 rows but 59 labels"):
        chisift.chi2(lazy(X, 5), wrap(y[1:]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: chisift.score(X, y, "term_strength"), "needs all the rows at once"),
        (lambda X, y: chisift.score(X, y, "chi2_docs", given=np.arange(60) / 7), "all the rows"),
        (lambda X, y: chisift.compare(X, y), "all the rows at once"),
        (lambda X, y: chisift.chi2(X[:0], y[:0]), "no rows"),
        (lambda X, y: chisift.chi2(X[:, :0], y), "no columns"),
        (lambda X, y: chisift.chi2(X[:, 0], y), "rows and columns"),
        (lambda X, y: chisift.chi2(dask.delayed(X), y), "from_delayed"),
        (lambda X, y: chisift.chi2(X, dask.delayed(y)), "from_delayed"),
        (lambda X, y: chisift.chi2(X, y, sample_weight=X.sum()), "Dask scalar"),
        (
            lambda X, y: chisift.chi2(da.from_array(np.array([[1, 2, "x"]]), 2), [0]),
            "Column 2 holds text",
        ),
        (lambda X, y: chisift.count_text(X.astype(str).rechunk({1: 1}), y), "one column of texts"),
    ],
)
def test_what_cannot_be_done_is_said(call, message, data):
    with pytest.raises(ValueError, match=message):
        call(lazy(data[0], (20, 4)), data[1])


@pytest.mark.parametrize("height", [3, 30, 60])
def test_floats_are_cut_at_the_quantiles_of_all_the_rows(height, data):
    X, y, weights = data
    X = np.column_stack([X, weights])
    found, expected = (
        chisift.count(each, y, categorical=True).score() for each in (lazy(X, (height, 3)), X)
    )
    assert_allclose(found.score, expected.score)
    assert_allclose(found.pvalue, expected.pvalue)


def test_counts_from_unaligned_read_only_buffers_are_fit_for_the_kernels(posts):
    rows, buffers = Rows(posts["text"], posts["label"]), []
    sent = Part(count_part([rows], Plan(Purpose.COUNT, "text", Method("chi2_docs"))))
    message = pickle.dumps(sent, protocol=5, buffer_callback=buffers.append)
    part = pickle.loads(message, buffers=[memoryview(b"." + bytes(b))[1:] for b in buffers])
    table = part.counts.table
    arrays = [
        table.cells.columns,
        *table.cells.planes.values(),
        table.names.data,
        table.names.offsets,
        table.sizes,
    ]
    assert all(array.flags.aligned and array.flags.writeable for array in arrays)
    counts = chisift.count_text(rows.X, rows.y)
    more = chisift.count_text(["new words"], ["news"])
    assert (chisift.Counts(part.counts) + more).top().to_dicts() == (counts + more).top().to_dicts()
    assert dask.sizeof.sizeof(part) > 20 * counts.n_features


@pytest.mark.parametrize("what", ["covariates", "groups"])
@pytest.mark.parametrize(
    "container",
    [list, np.array, pl.Series, lambda v: pd.Series(v, v[::-1]), pd.DataFrame, pl.DataFrame],
)
def test_other_values_in_memory_are_sliced_in_their_own_container(container, what):
    X, values = da.ones((10, 2), chunks=((3, 7), 2)), container(np.arange(10))
    first, second = aligned(values, X, 2, what)
    assert type(first) is type(values)
    assert np.ravel(first).tolist() == [0, 1, 2]
    assert np.ravel(second).tolist() == [3, 4, 5, 6, 7, 8, 9]
    with pytest.raises(ValueError, match=f"10 rows but 9 {what}"):
        aligned(container(np.arange(9)), X, 2, what)


def test_a_mapping_of_covariates_may_mix_memory_and_dask():
    X = da.ones((4, 2), chunks=((1, 3), 2))
    runs = aligned({"age": da.arange(4, chunks=2), "site": list("abcd")}, X, 2, "covariates")
    found = [{name: list(column) for name, column in run.compute().items()} for run in runs]
    assert found == [{"age": [0], "site": ["a"]}, {"age": [1, 2, 3], "site": ["b", "c", "d"]}]


@pytest.mark.parametrize("method", ["chi2_tokens", "g2_tokens", "chi2"])
def test_counts_of_an_array_that_is_cut_between_columns(method):
    rng = np.random.default_rng(1)
    X, y = rng.poisson(1.5, (200, 6)), rng.integers(0, 3, 200)
    found = chisift.count(da.from_array(X, (70, 2)), y).score(method)
    np.testing.assert_allclose(found.pvalue, chisift.count(X, y).score(method).pvalue)
