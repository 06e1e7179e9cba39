"""Whether ``alpha`` keeps its promise: what it keeps under shuffled labels, and under true ones."""

import warnings

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control

import chisift
from benchmarks import data
from chisift.significance.fisher import log10_fisher

_CORPORA = {"banking": "Banking77", "thai": "Wisesight", "20news": "20 Newsgroups"}
_SHUFFLES, _ALPHA = 100, 0.05


def rows():
    warnings.simplefilter("ignore")
    for name, title in _CORPORA.items():
        texts, labels = data.corpus(name)
        X = chisift.TextSelector("doc_freq", "all").fit_transform(texts)
        yield from _studied(title, X, np.unique(labels, return_inverse=True)[1], "chi2_docs")
    yield from _studied("Rare genotypes", *_genotypes(), "chi2_docs", "chi2_categorical")


def _genotypes(n_rows=5000, n_columns=5000, n_real=200):
    """The minor allele has a frequency of 1%, and of 3 to 8% in the cases where it matters."""
    random = np.random.default_rng(0)
    y, frequency = np.arange(n_rows) < 0.03 * n_rows, np.full((2, n_columns), 0.01)
    frequency[1, :n_real] = np.linspace(0.03, 0.08, n_real)
    return random.binomial(2, frequency[y.astype(int)]).astype(np.int8), y.astype(int)


def _studied(title, X, y, *methods):
    for method in methods:
        random, found = np.random.default_rng(1), np.zeros(3, int)
        for _ in range(_SHUFFLES):
            shuffled = random.permutation(y)
            scores, textbook = (chisift.score(X, shuffled, method, exact=e) for e in (None, False))
            rules = ((scores, "fdr"), (scores, "fwe"), (textbook, "fdr"))
            found += [len(each.select(alpha=_ALPHA, control=c)) > 0 for each, c in rules]
        kept, fishers = len(chisift.score(X, y, method).select(alpha=_ALPHA)), _by_fisher(X, y)
        assert found[:2].max() <= _SHUFFLES / 10 and kept >= 0.95 * fishers, (title, found, kept)  # noqa: PT018
        yield {
            "Data": title,
            "Method": f"`{method}`",
            "Shuffles that keep any: `fdr`": str(found[0]),
            "`fwe`": str(found[1]),
            "`fdr` with `exact=False`": str(found[2]),
            "Kept under the true labels": f"{kept:,}",
            "By Fisher's test on every table": f"{fishers:,}",
        }


def _by_fisher(X, y):
    """Test each feature's presence against each class, with no short cut."""
    sizes, present = np.bincount(y), sparse.csr_array(X > 0).astype(np.int64)
    inside = (sparse.csr_array(np.eye(len(sizes), dtype=np.int64)[y].T) @ present).toarray()
    totals, n = inside.sum(axis=0), len(y)
    logs = [
        log10_fisher(a, totals - a, size - a, n - size - totals + a)
        for a, size in zip(inside, sizes, strict=True)
    ]
    p = np.minimum(10 ** np.min(logs, axis=0) * (len(sizes) if len(sizes) > 2 else 1), 1)
    return np.count_nonzero(false_discovery_control(p[totals > 0]) <= _ALPHA)
