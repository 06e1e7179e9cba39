"""Term strength: how well a term in one document foretells it in a related one."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.errors import Option, UsageError, warn
from chisift.kernels.runtime.resources import run, steps, thread_count
from chisift.stats.registry import Counted, measure
from chisift.stats.task import Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The work grows with the square of the documents, so above this many a sample stands for them.
MOST_DOCUMENTS = 20_000
#: Similarities that one thread holds at a time, and the most threads that do.
_BLOCK, _MOST_THREADS = 1 << 21, 8


@measure("term_strength", counts=Counted.ROWS)
def term_strength(task: Task) -> Floats:
    """Wilbur and Sirotkin's P(term in y, given term in x), over ordered related pairs (x, y)."""
    method, rows = task.method, task.data
    if rows.labels.weights is not None:
        raise UsageError("{sample_weight} has no meaning for term_strength. Leave it out.")
    X, related, seed = rows.by_row.to_scipy(), method.related, method.random_state
    if X.shape[0] > MOST_DOCUMENTS:
        warn(
            "term_strength compares pairs of documents, so it uses a sample of {most:,} of the "
            "{n:,} ({seed}).",
            most=MOST_DOCUMENTS,
            n=X.shape[0],
            seed=Option("random_state", seed),
        )
        X = X[np.sort(np.random.default_rng(seed).choice(X.shape[0], MOST_DOCUMENTS, False))]
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.eliminate_zeros()
    threads = min(thread_count(method.n_threads, X.nnz), _MOST_THREADS)
    first, second = _closest_pairs(_tf_idf(X), round(X.shape[0] * related / 2), threads)
    X.data[:] = 1.0
    relatives = np.bincount(np.concatenate([first, second]), minlength=X.shape[0])
    either, both = relatives @ X, np.zeros(X.shape[1])
    for pairs in steps(len(first), 4096):
        both += X[first[pairs]].multiply(X[second[pairs]]).sum(axis=0)
    return divide(2 * both, either)


def _tf_idf(X: "csr_array") -> "csr_array":
    """Return rows of count × (1 + ln((1 + N) / (1 + df))), scaled to length 1."""
    frequency, vectors = np.bincount(X.indices, minlength=X.shape[1]), X.copy()
    _, exponents = np.frexp(X.max(axis=1).toarray().ravel())  # so that no square overflows
    vectors.data = np.ldexp(X.data, np.repeat(-exponents, np.diff(X.indptr)))
    vectors.data *= (1 + np.log((1 + X.shape[0]) / (1 + frequency)))[X.indices]
    vectors.data /= np.repeat(np.sqrt(vectors.power(2).sum(axis=1)), np.diff(X.indptr))
    return vectors


def _closest_pairs(vectors: "csr_array", n_pairs: int, threads: int) -> tuple[Array, Array]:
    """Return the pairs i < j with the largest positive cosines; ties go to the earlier pair."""
    n_rows, lock = vectors.shape[0], threading.Lock()
    best = (np.empty(0), np.empty(0, np.int64))

    def compare(block: slice) -> None:
        nonlocal best
        cosines = (vectors[block.start :] @ vectors[block].T).tocoo()
        floor = best[0][-1] if len(best[0]) == n_pairs else 0.0
        keep = (cosines.data >= floor) & (cosines.row > cosines.col)
        if keep.sum() > n_pairs:
            keep &= cosines.data >= np.partition(cosines.data[keep], -n_pairs)[-n_pairs]
        i, j = (side[keep].astype(np.int64) + block.start for side in (cosines.col, cosines.row))
        with lock:
            values, pairs = (
                np.append(best[0], cosines.data[keep]),
                np.append(best[1], i * n_rows + j),
            )
            order = np.lexsort((pairs, -values))[:n_pairs]
            best = (values[order], pairs[order])

    if n_pairs:
        run(compare, steps(n_rows, max(1, _BLOCK // n_rows)), threads)
    return best[1] // n_rows, best[1] % n_rows
