"""Dask, on worker processes of one thread each."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, judged, seconds, under, within
from benchmarks.timing import race

_FILES, _COPIES_A_FILE = 8, 5


def rows():
    with _cluster(2) as client:
        generator = da.random.default_rng(0)
        X = generator.random((4_000_000, 1000), chunks=(16_000, 1000))
        y = generator.integers(10, size=len(X), chunks=16_000)
        (time,), _ = race(lambda: chisift.chi2(X, y), rounds=1)
        work = f"`chi2` on a {X.nbytes / 1e9:.0f} GB array, generated lazily"
        yield judged(work, seconds(time), "", "", None, True)
        yield under("the same, a worker's peak memory", max(client.run(_peak).values()), 2e9)

    with tempfile.TemporaryDirectory() as folder:
        table, paths = data.posts_table(), [Path(folder, f"{i}.parquet") for i in range(_FILES)]
        for path in paths:
            with pq.ParquetWriter(path, table.schema) as writer:
                for _ in range(_COPIES_A_FILE):
                    writer.write(table)
        (alone,), (expected,) = race(lambda: _in_process(paths), rounds=2)
        times = []
        for n_workers in (1, 2):
            with _cluster(n_workers):
                (time,), (counts,) = race(lambda: _with_dask(paths), rounds=3, patience=20)
            np.testing.assert_array_equal(counts.score().score, expected.score().score)
            times.append(time)
    size = table["text"].nbytes * _FILES * _COPIES_A_FILE / 1e9
    work = f"`count_text` on {size:.2f} GB of text in {_FILES} Parquet files, two workers"
    yield faster(work, times[1], "one worker", times[0], 1.6)
    yield headline(
        "`count_text`, 1.4 GB on two Dask workers",
        within("the same", times[1], "one process, two threads", alone, 1.5),
    )
    train, test = (chisift.count_text(*data.corpus("20news", part)) for part in ("train", "test"))
    (time,), _ = race(lambda: (train + test).n_features)
    work = f"adding tables of {train.n_features:,} and {test.n_features:,} terms"
    yield judged(work, seconds(time), "", "", None, True)


@contextmanager
def _cluster(n_workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        yield client


def _peak():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _in_process(paths):
    tables = map(pq.read_table, paths)
    return sum(chisift.count_text(table["text"], table["label"]) for table in tables)


def _with_dask(paths):
    frame = dd.read_parquet(paths, split_row_groups=False)
    return chisift.count_text(frame["text"], frame["label"])
