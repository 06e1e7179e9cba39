"""What covariates cost, and choosing features one after another."""

from functools import partial

import numpy as np
import pandas as pd
import scanpy
from scipy import sparse

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, megabytes, within
from benchmarks.timing import allocated, race

_N_REAL, _RATE = 10, 0.05


def rows():
    yield from _donors()
    yield from _populations()
    yield from _many_strata()
    yield from _one_after_another()


def _donors():
    cells = pd.read_parquet(data.FOLDER / "cells.parquet")
    kind, donor = cells.pop("cell_type").to_numpy(), cells.pop("donor").to_numpy()
    counts = sparse.csr_matrix(cells.to_numpy(np.float32))

    def beside_wilcoxon(work, n_cells, call, target):
        repeated = np.arange(n_cells) % len(cells)
        X, y = counts[repeated], kind[repeated]
        annotated = scanpy.AnnData(X.log1p(), obs={"cell_type": pd.Categorical(y)})
        times, _ = race(
            partial(call, X, y, donor[repeated]),
            partial(scanpy.tl.rank_genes_groups, annotated, "cell_type", method="wilcoxon"),
        )
        return headline(work, faster(work, times[0], "scanpy's Wilcoxon test", times[1], target))

    def select(X, y, donors):
        return chisift.Selector("chi2_docs", alpha=_RATE).fit(X, y, given=donors)

    def markers(X, y, donors):
        given = {"donor": donors, "depth": np.log(X.sum(axis=1).A1)}
        return chisift.count(X, y, given=given).top(50, details=True)

    yield beside_wilcoxon("`alpha` given 8 donors, 50,000 cells", 50_000, select, 5)
    work = "`top(50, details=True)` given donor and a measured depth, 12,000 cells"
    yield beside_wilcoxon(work, 12_000, markers, 1)


def _populations():
    X, (y,), population = data.two_populations(_N_REAL, 1)
    ancestry = population + np.random.default_rng(0).normal(0, 0.1, len(y))
    for method in ("chi2_trend", "chi2_docs", "chi2_categorical"):
        fit = partial(chisift.Selector(method, alpha=_RATE).fit, X, y)
        covariates = {
            "strata": population,
            "a measurement": ancestry,
            "both": {"population": population, "ancestry": ancestry},
        }
        (plain, *times), _ = race(fit, *(partial(fit, given=each) for each in covariates.values()))
        for name, time in zip(covariates, times, strict=True):
            work = f"`{method}` with `alpha`, 2,000 × 10,000, given {name}"
            yield within(work, time, "no `given`", plain, 5)


def _many_strata():
    X, y = data.zipf(100_000, 50_000, 3_000_000), data.labels(100_000, 2)
    stratum, age = np.arange(len(y)) // 50, np.random.default_rng(0).random(len(y))
    fit = partial(chisift.Selector("chi2_docs", alpha=_RATE).fit, X, y)
    n_bytes = X.data.nbytes + X.indices.nbytes
    for name, given in (("alone", stratum), ("and a measurement", {"site": stratum, "age": age})):
        fit(given=given)  # so that compiling is not counted
        work = f"100,000 rows in 2,000 strata {name}, extra memory"
        extra = allocated(partial(fit, given=given))
        yield within(work, extra, "the matrix", n_bytes, 3, megabytes)


def _one_after_another():
    table = pd.DataFrame(np.random.default_rng(0).random((200_000, 20)))
    matrix = data.dense(50_000, 400, "float64")
    for X, n_classes, method, combine, k in (
        (table, 3, "chi2_categorical", "forward", 20),
        (matrix, 4, "chi2_docs", "forward", 50),
        (matrix, 4, "chi2_trend", "forward", 50),
        (matrix, 4, "chi2_docs", "cover", 200),
        (matrix, 4, "chi2", "cover", 200),
    ):
        y = data.labels(len(X), n_classes)
        ours, plain = (
            partial(chisift.Selector(method, k, combine=way).fit, X, y) for way in (combine, None)
        )
        times, _ = race(ours, plain)
        work = f"`{method}` by `{combine}`, {k} of {X.shape[0]:,} × {X.shape[1]}"
        yield within(work, times[0], "each feature alone", times[1])
        n_bytes = np.asarray(X).nbytes
        yield within("the same, extra memory", allocated(ours), "the input", n_bytes, 2, megabytes)
