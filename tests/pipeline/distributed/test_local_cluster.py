import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import chisift

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("block", [np.asarray, sparse.csr_array])
def test_arrays_equal_memory(block, client, data):
    X, y, weights = data
    lazy = da.from_array(X, ((0, 20, 5, 0, 35), (4, 3))).map_blocks(block, meta=block(X[:0]))
    selector = chisift.Selector(k=3)
    found = selector.fit_transform(lazy, da.from_array(y, 7), weights)
    assert_allclose(selector.scores_, chisift.chi2(X, y, sample_weight=weights)[0])
    assert_allclose(sparse.csr_array(found.compute()).toarray(), selector.transform(X))
    levels = [chisift.score(each, y, "chi2_categorical").score for each in (lazy, X)]
    assert_allclose(*levels)


def test_an_error_comes_back_with_its_place(client, data):
    X, y, _ = data
    X[57, 5] = -1
    with pytest.raises(ValueError, match=r"at row 57, column 5\."):
        chisift.chi2(da.from_array(X, (5, 4)), y)


def test_real_text_in_parquet_equals_memory(client, shared, tmp_path):
    news = pd.read_parquet(shared / "reuters.parquet")[:3000]
    for i in range(10):
        news[300 * i : 300 * i + 300].to_parquet(tmp_path / f"{i}.parquet")
    frame = dd.read_parquet(tmp_path)
    found, expected = (chisift.count_text(each["text"], each["labels"]) for each in (frame, news))
    assert found.top(3).to_dicts() == expected.top(3).to_dicts()
    selector = chisift.TextSelector("info_gain", 200, combine="round_robin")
    matrix = selector.fit_transform(frame["text"], frame["labels"]).compute()
    plain = chisift.TextSelector("info_gain", 200, combine="round_robin")
    assert (matrix != plain.fit_transform(news["text"], news["labels"])).nnz == 0
    ours, theirs = (
        chisift.TextSelector(k=200).fit(each.text, each.labels) for each in (frame, news)
    )
    assert len(ours.vocabulary_.keys() & theirs.vocabulary_.keys()) >= 190  # from a shortlist


def test_each_block_is_read_once_and_never_reaches_the_client(client, data, tmp_path):
    (X, y, _), this_process = data, os.getpid()

    def read(start):
        with (tmp_path / "reads").open("a") as log:
            print(start, file=log)
        assert os.getpid() != this_process
        return np.column_stack([X, y])[start : start + 5]

    blocks = [dask.delayed(read)(start) for start in range(0, 60, 5)]
    source = da.concatenate([da.from_delayed(block, (5, 8), int) for block in blocks])
    computed = []

    def get(graph, keys, **options):
        computed.append(client.get(graph, keys, **options))
        return computed[-1]

    with dask.config.set(scheduler=get):
        assert_allclose(chisift.chi2(source[:, :7], source[:, 7]), chisift.chi2(X, y))
    assert sorted(map(int, (tmp_path / "reads").read_text().split())) == list(range(0, 60, 5))
    assert [type(each).__name__ for each in dask.core.flatten(computed)] == ["Part"]


@pytest.mark.parametrize("labels", ["in memory", "in Dask"])
def test_a_large_array_does_not_pile_up_on_the_workers(labels, client, tmp_path):
    def generate(block_id=None):
        with (tmp_path / "memory").open("a") as log:
            print(psutil.Process().memory_info().rss, file=log)
        return np.ones((250, 5000))

    X = da.map_blocks(generate, chunks=((250,) * 150, (5000,)), meta=np.ones((0, 0)))  # 1.5 GB
    y = np.arange(len(X)) % 2
    chisift.count(X[:2000] * 2, y[:2000])  # imports and kernels are loaded
    before = max(client.run(lambda: psutil.Process().memory_info().rss).values())
    counts = chisift.count(X * 2, y if labels == "in memory" else da.from_array(y, 250))
    assert counts.class_sizes.tolist() == [18_750, 18_750]
    assert max(map(int, (tmp_path / "memory").read_text().split())) < before + 200e6


def test_the_default_budget_is_half_of_the_workers_limit(client):
    def method_on_worker():
        from distributed import get_worker

        from chisift.pipeline.distributed.tree import for_this_worker
        from chisift.stats.method import Method

        method = for_this_worker(Method())
        return method.n_threads, get_worker().memory_manager.memory_limit / method.memory_limit

    assert client.submit(method_on_worker).result() == (1, 2)


def test_a_worker_killed_midway_changes_nothing(client, posts, tmp_path):
    this_process = os.getpid()

    def read(start):
        if start == 30 and os.getpid() != this_process and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return posts[start : start + 3]

    frame = dd.from_map(read, range(0, 60, 3), meta=posts[:0])
    found, expected = (chisift.count_text(each["text"], each["label"]) for each in (frame, posts))
    assert (tmp_path / "killed").exists()
    assert (found.n_rows, found.top(100).to_dicts()) == (60, expected.top(100).to_dicts())
    client.wait_for_workers(2, timeout=60)  # the cluster must not close while the worker restarts
