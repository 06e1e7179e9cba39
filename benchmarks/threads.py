"""What more threads gain on text, and what they cost."""

import time
from functools import partial

import joblib
import numpy as np
import pyarrow as pa

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, judged, megabytes, within
from benchmarks.timing import allocated, race

_MANY, _COPIES = 16, 6


def rows():
    texts, labels = data.corpus("20news")
    drawn = np.random.default_rng(0).permutation(_COPIES * len(texts)) % len(texts)
    column, classes = pa.array(texts).take(drawn), pa.array(labels).take(drawn)

    def count(n_threads):
        return chisift.count_text(column, classes, n_threads=n_threads).n_features

    def select(n_threads):
        return chisift.TextSelector(k=1000, n_threads=n_threads).fit_transform(texts, labels).nnz

    for work, call, target in (
        ("`count_text`, six copies of the posts in Arrow", count, 1.75),
        ("`TextSelector(k=1000)`, the posts", select, 1.6),
    ):
        numbers = [1, *(n for n in (2, 4, 8, _MANY) if n <= max(joblib.cpu_count(), 2))]
        (alone, *times), results = race(*(partial(call, n) for n in numbers), rounds=15)
        assert len(set(results)) == 1, "the threads changed the result"
        for n, taken in zip(numbers[1:], times, strict=True):
            row = faster(f"{work}, {n} threads", taken, "one", alone, target if n == 2 else None)
            yield headline(work, row) if n == 2 else row
        one, two = (allocated(partial(call, n)) for n in (1, 2))
        yield within("the same on two, extra memory", two, "one", one, 1.25, megabytes)

    share = min(_callers_share(partial(count, _MANY)) for _ in range(5))
    work = f"The calling thread's share of that count's CPU time, of {_MANY} threads"
    yield judged(work, f"{share:.1%}", "", "", "at most 5%", share <= 0.05)


def _callers_share(call):
    """Return a bound on what no number of cores can speed up, which needs no more than one."""
    own, whole = time.thread_time(), time.process_time()
    call()
    return (time.thread_time() - own) / (time.process_time() - whole)
