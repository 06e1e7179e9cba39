"""The other measures, and selection."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2, mutual_info_classif

import chisift
import chisift.pipeline
from benchmarks import data, peers
from benchmarks.tables import faster, megabytes, under, within
from benchmarks.timing import allocated, race
from chisift.stats.registry import MEASURES, Counted


def rows():
    texts, labels = data.corpus("20news")
    X, y = CountVectorizer().fit_transform(texts), np.unique(labels, return_inverse=True)[1]
    for name, measure in MEASURES.items():
        if measure.counts not in (Counted.SUMS, Counted.LEVELS, Counted.ROWS, Counted.VALUES):
            times, _ = race(
                partial(chisift.score, X, y, name), partial(chisift.chi2, X, y), rounds=15
            )
            yield within(f"`{name}`", times[0], "`chi2`", times[1], 5)

    docs = partial(chisift.score, X, y, "chi2_docs")
    calls = (
        lambda: docs(exact=False).pvalue,
        lambda: docs().pvalue,
        lambda: docs().select(alpha=0.05),
    )
    (plain, exact, alpha), _ = race(*calls, rounds=15)
    yield within("`chi2_docs` with p-values", exact, "`exact=False`", plain, 3)
    yield within("`alpha=0.05`", alpha, "`exact=False`", plain, 3)

    columns = np.random.default_rng(0).choice(X.shape[1], 2000, replace=False)
    sample = (X[:, columns] > 0).astype(np.int64)
    calls = (partial(chisift.score, X, y, "info_gain"), partial(mutual_info_classif, sample, y))
    times, (ours, theirs) = race(*calls)
    np.testing.assert_allclose(ours.score[columns] * np.log(2), theirs, 1e-6, 1e-12)
    scaled = times[1] * X.shape[1] / len(columns)
    yield faster(
        "`info_gain`", times[0], "`mutual_info_classif`, scaled from 2,000 columns", scaled, 5000
    )

    ours, theirs = chisift.Selector(k=1000), SelectKBest(chi2, k=1000)
    times, results = race(partial(ours.fit_transform, X, y), partial(theirs.fit_transform, X, y))
    assert (results[0] != results[1]).nnz == 0
    yield faster("`Selector(k=1000).fit_transform`", times[0], "`SelectKBest`", times[1], 5)
    cover = chisift.Selector("chi2_docs", 1000, combine="cover")
    times, _ = race(partial(cover.fit, X, y), partial(theirs.fit, X, y))
    yield within("`cover`, k = 1,000", times[0], "`SelectKBest.fit`", times[1], 5)

    X = CountVectorizer().fit_transform(data.corpus("20news", "train")[0])
    strength = partial(chisift.score, X, method="term_strength")
    times, _ = race(
        strength, partial(peers.blocked_product, TfidfTransformer().fit_transform(X)), rounds=2
    )
    yield within("`term_strength`, training split", times[0], "blocked `X @ X.T`", times[1], 1.5)
    yield under("the same, extra memory", allocated(strength), 1e9)

    X, y = data.dense(1_000_000, 100, "int64"), data.labels(1_000_000, 2)
    calls = (
        partial(chisift.score, X, y, "chi2_categorical"),
        partial(peers.scipy_categorical, X, y),
    )
    times, (ours, theirs) = race(*calls)
    np.testing.assert_allclose(ours.score, theirs, 1e-9)
    yield faster("`chi2_categorical`, 1,000,000 × 100 codes", times[0], "SciPy loop", times[1], 30)

    X, y = data.zipf(100_000, 200_000, 5_000_000), data.labels(100_000, 2000)
    extra = max(
        allocated(partial(chisift.score, X, y, name)) for name in ("chi2_docs", "info_gain")
    )
    work = "presence measures, 2,000 classes × 200,000 features, extra memory"
    yield within(work, extra, "a dense table", 8 * 2000 * 200_000, 0.1, megabytes)
