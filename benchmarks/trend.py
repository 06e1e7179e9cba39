"""A label that is a number, beside scikit-learn's `f_regression`."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import f_regression

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline
from benchmarks.timing import race


def rows():
    random = np.random.default_rng(0)
    matrices = {
        "the posts' count matrix": CountVectorizer().fit_transform(data.corpus("20news")[0]),
        "200,000 × 100 floats": random.normal(size=(200_000, 100)),
    }
    for name, X in matrices.items():
        n = X.shape[0]
        for label, y in (
            ("70 years", random.integers(1950, 2020, n)),
            ("prices", random.random(n)),
        ):
            calls = partial(chisift.score, X, y, "chi2_trend", "trend"), partial(f_regression, X, y)
            times, (ours, (f, _)) = race(*calls)
            np.testing.assert_allclose(ours.score, n * f / (f + n - 2), 1e-6, 1e-9)
            work = f"A trend over {label}, {name}"
            row = faster(work, times[0], "`f_regression`", times[1], 1)
            yield headline(work, row) if label == "prices" else row
