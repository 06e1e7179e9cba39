"""``chisift compile``."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import click

from chisift.cli import messages


@click.command("compile", short_help="Fill the cache of compiled code ahead of time.")
def compile_() -> None:
    """Fill the cache of compiled code, so that no later run of a usual kind waits for it.

    Run it when a container image is built. NUMBA_CACHE_DIR moves the cache. It covers text,
    tables, and matrices of float64, float32 and int64; a rarer type, or mix of type and
    options, compiles when it is first met.
    """
    from chisift.runtime.jit import cache_folder

    if (folder := cache_folder()) is None:
        raise ValueError("No folder for the cache can be written. Name one in NUMBA_CACHE_DIR.")
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        _use_everything(Path(scratch))
    messages.note(f"The compiled code is in {folder}.")


def _use_everything(scratch: Path) -> None:
    """Put small inputs of the usual types through the public functions."""
    import numpy as np
    import pyarrow as pa
    from scipy import sparse

    import chisift
    from chisift.counting.bins import TALL

    random = np.random.default_rng(0)
    y, counts, shares = np.arange(60) % 3, random.poisson(1, (60, 600)), random.random(60)
    words = np.array(["goal", "café", "unconstitutional", "足球"])
    texts = [" ".join(random.choice(words, 4)) for _ in y]
    for labels, weights in ((y, None), (y, shares), (np.eye(3)[y], None)):
        for column in (texts, pa.array(texts)):
            found = chisift.count_text(column, labels, sample_weight=weights, ngram_range=(1, 2))
            (found + chisift.count_text(["more"], labels[:1], ngram_range=(1, 2))).top(details=True)
        for combine in (None, "round_robin", "forward"):
            chisift.TextSelector(k=2, combine=combine).fit_transform(texts, labels, weights)
    chisift.TextSelector(alpha=0.5).fit(texts, y).transform(iter(texts))
    many = [f"{text} the word{i}" for i, text in enumerate(texts * 500)]
    chisift.count_text(many, np.resize(y, len(many)), stop_words=["the"], stem="english").top()
    chisift.count_text(texts, y, analyzer="char_wb", ngram_range=(2, 3)).score().pvalue  # noqa: B018
    chisift.count_text(texts, y).top().report(scratch / "page.html", texts, y)
    X: Any
    for X in (counts.astype(dtype) for dtype in (np.float64, np.float32, np.int64)):
        for each in (
            X,
            X[:, :8].copy(),
            np.asfortranarray(X),
            sparse.csr_array(X),
            sparse.csc_array(X),
        ):
            chisift.chi2(each, y)
            chisift.score(each, y, "chi2_docs")
            chisift.count(each, y)
            chisift.score(each, y, "chi2_trend")
            chisift.score(each, y, "chi2_docs", given=shares)
    for X in (counts / 1, sparse.csr_array(counts), sparse.csr_array(counts / 1)):
        chisift.score(X, y, "chi2_docs", sample_weight=shares)
        for combine in ("cover", "forward"):
            chisift.score(X, y, "chi2_docs", combine, k=3)
    table = pa.table({"dose": random.random(60), "age": np.arange(60), "town": texts})
    codes = counts[:, :8].copy()
    for X in (table, counts[:, :8], codes, np.asfortranarray(codes), np.ma.masked_equal(codes, 0)):
        chisift.score(X, y, "chi2_categorical").select(alpha=0.5)
        chisift.score(X, y, "chi2_categorical", "forward", k=2)
        chisift.score(X, y, "chi2_categorical", given=y % 2 + counts[:, 0]).to_dicts()
        chisift.score(X, y, "chi2_categorical", sample_weight=shares)
    chisift.score(table, y, "chi2_categorical", bins="mdl")
    chisift.score(sparse.csr_array(counts / 1), y, "chi2_categorical")
    tall = pa.table({"dose": random.random(TALL)})
    chisift.score(tall, np.resize(y, TALL), "chi2_categorical")
