"""What valid p-values cost, with groups and with many strata."""

from functools import partial

import numpy as np

import chisift
from benchmarks import data
from benchmarks.tables import megabytes, within
from benchmarks.timing import allocated, race

_ROWS_IN_A_GROUP, _ROWS_IN_A_SMALL_GROUP = 20, 10


def rows():
    for work, selector, X, y in _cases():
        # Each group is a run of rows of one class, as a speaker's paragraphs are.
        groups = np.empty(len(y), np.int64)
        groups[np.argsort(y, kind="stable")] = np.arange(len(y)) // _ROWS_IN_A_GROUP
        groups = groups * len(y) + np.unique(y, return_inverse=True)[1]
        plain, tested = selector(k=1000).fit, selector(alpha=0.05).fit
        # Thousands of groups have a few rows each, of any classes, as a customer's reviews are.
        spanning = np.random.default_rng(0).permutation(len(y)) // _ROWS_IN_A_SMALL_GROUP
        designs = (partial(tested, X, y, groups=each) for each in (None, groups, spanning))
        times, _ = race(partial(plain, X, y), *designs)
        yield within(f"`alpha`: {work}", times[1], "`k`", times[0], 3)
        yield within("the same with `groups`", times[2], "no `groups`", times[1], 2)
        yield within("with small `groups` that span classes", times[3], "no `groups`", times[1], 10)

    y, strata = data.labels(100_000, 2), np.arange(100_000) % 2000
    for X in (data.zipf(100_000, 2000, 2_000_000), data.dense(100_000, 100, np.float64)):
        size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        for method in ("chi2_docs", "chi2_trend", "chi2_categorical"):
            fit = partial(chisift.Selector(method, alpha=0.05).fit, X, y, given=strata)
            fit()
            work = f"`{method}`, {X.shape[0]:,} × {X.shape[1]:,} in 2,000 strata"
            yield within(work, allocated(fit), "the matrix", size, 3, megabytes)


def _cases():
    texts, labels = data.corpus("20news")
    counts = chisift.TextSelector("doc_freq", "all").fit_transform(texts)
    matrices = {
        "20 Newsgroups as a matrix": (counts, np.unique(labels, return_inverse=True)[1]),
        "sparse, 200,000 × 100,000": (data.zipf(200_000, 100_000, 10**7), data.labels(200_000, 2)),
        "dense, 20,000 × 2,000": (data.dense(20_000, 2000, np.float64), data.labels(20_000, 5)),
    }
    for method in ("chi2", "chi2_docs"):
        for name, (X, y) in matrices.items():
            yield f"`{method}`, {name}", partial(chisift.Selector, method), X, y
        yield f"`{method}`, 20 Newsgroups", partial(chisift.TextSelector, method), texts, labels
