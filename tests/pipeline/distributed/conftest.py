import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(autouse=True)
def _one_thread():
    """Compute in this process unless a test asks for the cluster, and keep lists as lists."""
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield


@pytest.fixture(scope="package")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as running:
        yield running


@pytest.fixture
def client(cluster, _one_thread):
    """The client stays out of Dask's settings, which are pickled to restart a worker."""
    with Client(cluster) as connected, dask.config.set(scheduler="distributed"):
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture
def data():
    """Sixty rows in the order of their classes, so that most partitions lack some."""
    generator = np.random.default_rng(0)
    y = np.repeat([3, 5, 9], 20)
    return generator.poisson(0.5 + np.outer(y, np.arange(7)) / 30), y, generator.random(60)


@pytest.fixture
def posts():
    generator, labels = np.random.default_rng(0), np.repeat(["news", "sport", "天气"], 20)
    words = ["goal", "vote", "rain", "café", "late", "足球", "the"]
    texts = [
        " ".join([*generator.choice(words, 4), f"{label}{row % 3}", f"id{row}"])
        for row, label in enumerate(labels)
    ]
    texts[10:20] = [""] * 9 + [None]
    return pd.DataFrame({"text": texts, "label": labels, "weight": generator.integers(1, 4, 60)})
