"""What a capable user would write without chisift."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from scipy import sparse, special
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

#: Prints each class's ten best terms in the file named on the command line.
RANK_SCRIPT = """
import sys, numpy as np, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import LabelBinarizer
frame = pd.read_csv(sys.argv[1])
vectorizer, binarizer = CountVectorizer(binary=True), LabelBinarizer(sparse_output=True)
X, Y = vectorizer.fit_transform(frame["text"]), binarizer.fit_transform(frame["label"])
A, n = (Y.T @ X).toarray().astype(float), X.shape[0]
totals, sizes = A.sum(axis=0), np.asarray(Y.sum(axis=0), float).T
delta = A * n - totals * sizes
scores = np.where(delta > 0, n * delta**2 / (totals * (n - totals) * sizes * (n - sizes)), 0)
terms = vectorizer.get_feature_names_out()
for label, row in zip(binarizer.classes_, scores):
    print(label, *terms[np.argsort(-row, kind="stable")[:10]])
"""


def bare_read(X):
    """Touch every byte once, on two threads, as fast as NumPy can."""
    halves = np.array_split(X.ravel("K").view(np.uint64), 2)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(np.bitwise_or.reduce, halves))


def scipy_chi2(X, y):
    """Σ O² / E - total, on the sparse table; without any validation."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    observed = sparse.csr_matrix((np.ones(len(y)), (codes, np.arange(len(y))))) @ X
    totals = np.asarray(observed.sum(axis=0)).ravel()
    with np.errstate(invalid="ignore"):
        statistic = observed.power(2).T @ (len(y) / sizes) / totals - totals
    return statistic, special.chdtrc(len(sizes) - 1, statistic)


def scipy_categorical(X, y):
    tables = (crosstab(column, y).count for column in X.T)
    return np.array([chi2_contingency(table, correction=False).statistic for table in tables])


def blocked_product(X):
    """Make all the documents' dot products, a block at a time."""
    transposed = X.T.tocsr()
    return sum((X[start : start + 500] @ transposed).nnz for start in range(0, X.shape[0], 500))


def polars_top(texts, labels, n):
    """Return each class's best terms by chi2_docs. It knows only ASCII words."""
    frame = pl.LazyFrame({"text": texts, "label": labels}).cast({"label": pl.Categorical})
    words = pl.col("text").str.to_lowercase().str.extract_all(r"[a-z0-9_]{2,}").list.unique()
    a, total, size = (pl.col(name).cast(pl.Float64) for name in ("len", "total", "size"))
    rows = len(texts)
    delta = a * rows - total * size
    return (
        frame.select("label", term=words)
        .explode("term")
        .group_by("label", "term")
        .len()
        .with_columns(total=pl.col("len").sum().over("term"))
        .join(frame.group_by("label").len("size"), "label")
        .filter(delta > 0)
        .with_columns(score=rows * delta**2 / (total * (rows - total) * size * (rows - size)))
        .group_by("label")
        .agg(pl.col("term", "score").top_k_by("score", n))
        .collect(engine="streaming")
    )
