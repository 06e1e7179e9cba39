"""`chi2` beside its peers."""

from functools import partial

import fast_select
import numpy as np
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

import chisift
from benchmarks import data, peers
from benchmarks.tables import faster, headline, megabytes, under, within
from benchmarks.timing import allocated, process, race

_FIRST_CALL = "from {} import chi2; import numpy as np; chi2(np.eye(4), np.arange(4) % 2)"


def rows():
    for order in "CF":
        peer, read = _dense(20_000, 5000, "float64", order, 10, 5, 1.25)
        yield headline("`chi2`, 20,000 × 5,000 floats", peer) if order == "C" else peer
        yield headline("The same, beside reading them", read) if order == "C" else read
        values, y = data.dense(20_000, 5000, "uint8", order), data.labels(20_000, 10)
        for dtype in ("float32", "int64", "int32", "uint64", "uint32"):
            yield _beside_read(f"the same as {dtype}", values.astype(dtype), y, 1.25)
    yield from _dense(10_000, 20_000, "uint8", "C", 2, 40)
    yield from _dense(2_000_000, 20, "float64", "C", 10, 5)
    yield from _dense(500, 200_000, "float64", "C", 10, 5)
    yield from _dense_costs()

    texts, labels = data.corpus("20news")
    X, y = CountVectorizer().fit_transform(texts), np.unique(labels, return_inverse=True)[1]
    ours, sklearn, scipy = _agreeing(X, y, chi2, peers.scipy_chi2, rounds=15)
    yield headline(
        "`chi2`, the posts' count matrix",
        faster("20 Newsgroups", ours, "scikit-learn", sklearn, 25),
    )
    yield headline(
        "The same, beside the bare formula", faster("the same", ours, "SciPy formula", scipy, 3)
    )
    yield _presence("20 Newsgroups", X, y)
    X = data.zipf(300_000, 200_000, 30_000_000)
    size = f"300,000 × 200,000, {X.nnz / 1e6:.0f}M non-zeros"
    for name, n_classes, shares in (
        ("2", 2, None),
        ("2 (99:1)", 2, [0.99, 0.01]),
        ("20", 20, None),
    ):
        for matrix in (X, X.tocsc()):
            work = f"{matrix.format.upper()} {size}, {name} classes"
            target = 14 if matrix.format == "csr" and n_classes == 2 else 10
            ours, theirs = _agreeing(matrix, data.labels(300_000, n_classes, shares), chi2)
            row = faster(work, ours, "scikit-learn", theirs, target)
            yield (
                headline("`chi2`, CSR of 30 million entries, two classes", row)
                if target == 14 and not shares
                else row
            )

    X, y = data.zipf(100_000, 200_000, 5_000_000), data.labels(100_000, 2000)
    times = _agreeing(X, y, peers.scipy_chi2)
    work = f"CSR 100,000 × 200,000, {X.nnz / 1e6:.0f}M non-zeros, 2,000 classes"
    yield faster(work, times[0], "SciPy formula", times[1], 1.5)
    yield under("the same, extra memory", allocated(partial(chisift.chi2, X, y)), 150e6)

    times = _agreeing(*load_iris(return_X_y=True), chi2, rounds=300)
    yield faster("150 × 4", times[0], "scikit-learn", times[1], 1)
    ours, theirs = (
        process("-c", _FIRST_CALL.format(module))[0]
        for module in ("chisift", "sklearn.feature_selection")
    )
    yield within("a new process: import and first call", ours, "scikit-learn", theirs, 0.7)


def _agreeing(X, y, *others, rounds=9):
    """Return the times of chisift and of others, whose statistics must be the same."""
    calls = [partial(call, X, y) for call in (chisift.chi2, *others)]
    times, results = race(*calls, rounds=rounds, patience=0.7)
    tolerance = 2e-3 if X.dtype == np.float32 else 1e-6  # the peers add float32 in float32
    for statistic, _ in results[1:]:
        np.testing.assert_allclose(results[0][0], np.nan_to_num(statistic), tolerance, tolerance)
    return times


def _dense(n_rows, n_columns, dtype, order, n_classes, times_peer, times_read=None):
    X, y = data.dense(n_rows, n_columns, dtype, order), data.labels(n_rows, n_classes)
    ours, *theirs = _agreeing(X, y, chi2, fast_select.chi2)
    best, peer = min(zip(theirs, ("scikit-learn", "fast-select"), strict=True))
    work = f"{dtype} {n_rows:,} × {n_columns:,}, {order} order, {n_classes} classes"
    yield faster(work, ours, peer, best, times_peer)
    yield _beside_read("the same", X, y, times_read)


def _beside_read(work, X, y, at_most):
    (ours, read), _ = race(partial(chisift.chi2, X, y), partial(peers.bare_read, X), rounds=15)
    return within(work, ours, "bare read", read, at_most)


def _dense_costs():
    X, y = data.dense(60_000, 5000, "float64"), data.labels(60_000, 10)
    (whole, tenth), _ = race(partial(chisift.chi2, X, y), partial(chisift.chi2, X[:6000], y[:6000]))
    yield within("float64 60,000 × 5,000", whole, "a tenth of the rows", tenth, 12)
    extra = allocated(partial(chisift.chi2, X, y))
    yield within("the same, extra memory", extra, "the input", X.nbytes, 0.05, megabytes)
    yield _presence("the same", X, y)


def _presence(work, X, y):
    calls = (lambda: chisift.score(X, y, "chi2_docs").pvalue, partial(chisift.chi2, X, y))
    (docs, sums), _ = race(*calls, rounds=15)
    return within(f"{work}, by `chi2_docs`", docs, "`chi2`", sums, 2)
