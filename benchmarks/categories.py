"""Tables of measurements and categories."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import stats
from sklearn.feature_selection import f_classif

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, megabytes, within
from benchmarks.timing import allocated, process, race

_READ = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def _score(X, y):
    return chisift.score(X, y, "chi2_categorical").score


def _pearson(codes, y):
    return stats.chi2_contingency(stats.contingency.crosstab(codes, y).count, False).statistic


def rows():
    yield from _floats()
    yield from _genotypes()
    yield from _wide_file()
    yield from _sums()
    X, y = data.zipf(100_000, 200_000, 2_000_000) > 0, data.labels(100_000, 2000).astype(str)
    work = "sparse, 2,000 classes × 200,000 features, extra memory"
    extra = allocated(partial(_score, X, y))
    yield within(work, extra, "a dense table", 8 * 2000 * 200_000, 0.1, megabytes)


def _floats():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 30)))
    y = data.labels(len(frame), 2)
    times, (ours, _) = race(partial(_score, frame, y), partial(f_classif, frame, y), patience=2)
    # So many floats are rounded, which moves a few rows in ten thousand to the next bin.
    np.testing.assert_allclose(ours[0], _pearson(pd.qcut(frame[0], 10, labels=False), y), atol=1)
    work = "`chi2_categorical`, a frame of 1,000,000 × 30 floats"
    yield headline(work, faster(work, times[0], "`f_classif`", times[1], 2.5))


def _genotypes():
    generator, shape = np.random.default_rng(0), (2000, 15_000)
    codes = generator.binomial(2, generator.uniform(0.05, 0.5, shape[1]), shape)
    full, holes, y = codes.astype(float), generator.random(shape) < 0.02, data.labels(shape[0], 2)
    forms = {"2% NaN": np.where(holes, np.nan, full), "2% masked": np.ma.array(full, mask=holes)}
    calls = [partial(_score, X, y) for X in forms.values()]
    times, results = race(*calls, partial(f_classif, full, y), patience=1.5)
    for name, time, ours in zip(forms, times, results, strict=False):
        np.testing.assert_allclose(ours[0], _pearson(np.where(holes, 3, codes)[:, 0], y), 1e-9)
        work = f"genotypes, 2,000 × 15,000 floats, {name}"
        row = faster(work, time, "`f_classif` on the full matrix", times[-1], 1)
        yield (
            headline("The same, 2,000 × 15,000 genotypes with 2% NaN", row)
            if "NaN" in name
            else row
        )


def _wide_file():
    values = np.random.default_rng(0).normal(size=(20_000, 200)).round(3)
    columns = {f"gene{j}": column for j, column in enumerate(values)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "genes.csv")
        pyarrow.csv.write_csv(pa.table(columns | {"label": data.labels(200, 2)}), path)
        ours = process("-m", "chisift", "rank", path, "--label", "label", rounds=2)
        theirs = process("-c", _READ, path, rounds=2)
    work = "`rank`, a CSV of 20,000 columns"
    yield headline(work, within(work, ours[0], "Arrow's read", theirs[0], 2))


def _sums():
    X, y = np.random.default_rng(0).integers(0, 90, (100_000, 20)), data.labels(100_000, 2)
    frame = pd.DataFrame(X)
    parts = [
        chisift.count(frame[at : at + 100], y[at : at + 100], categorical=True)
        for at in range(0, len(X), 100)
    ]
    times, _ = race(lambda: sum(parts).top(), lambda: sum(parts[:100]).top(), patience=1.5)
    yield within("`sum` of 1,000 counts, then `top`", times[0], "of 100", times[1], 12)
    texts, labels = data.corpus("20news")
    for size in (63, 19):
        runs = [slice(at, at + size) for at in range(0, len(texts), size)]
        parts = [chisift.count_text(texts[run], labels[run]) for run in runs]
        times, _ = race(lambda: sum(parts).top(), lambda: chisift.count_text(texts, labels).top())  # noqa: B023
        yield within(
            f"`sum` of {len(parts)} counts of posts, then `top`", times[0], "one pass", times[1], 3
        )
