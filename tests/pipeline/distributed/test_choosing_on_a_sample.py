"""`cover` and `forward` on Dask: as in memory if the rows fit, and else on a seeded sample."""

import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import chisift


@pytest.mark.parametrize("combine", [None, "cover", "forward"])
def test_texts_that_fit(combine, posts):
    frame = dd.from_pandas(posts, 7)
    with warnings.catch_warnings(action="error"):
        ours, theirs = (
            chisift.TextSelector(k=6, combine=combine).fit(each.text, each.label, each.weight)
            for each in (frame, posts)
        )
    assert ours.vocabulary_ == theirs.vocabulary_
    assert_allclose(ours.scores_, theirs.scores_)


@pytest.mark.parametrize(
    ("method", "combine"),
    [("g2", "cover"), ("chi2_docs", "forward"), ("chi2_categorical", "forward")],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_matrices_that_fit(method, combine, as_frame, data):
    X, y, _ = data
    lazy = da.from_array(X, (13, 3)), y
    if as_frame:
        X = pd.DataFrame(X).add_prefix("x")
        frame = dd.from_pandas(X.assign(y=y), 4)
        lazy = frame[list(X)], frame.y
    ours, theirs = (chisift.score(*each, method, combine, k=4) for each in (lazy, (X, y)))
    assert ours.ranking[:4].tolist() == theirs.ranking[:4].tolist()
    assert_allclose(ours.score, theirs.score)


def test_a_sample_within_the_budget_still_passes_over_copies():
    random = np.random.default_rng(0)
    y = random.integers(2, size=6000)
    X = random.random((6000, 2500)) < 0.002
    for column, rate in ((2400, 0.6), (7, 0.3)):
        X[:, column] = random.random(6000) < 0.02 + rate * y
    X[:, 2401] = X[:, 2400]

    def chosen(seed):
        selector = chisift.Selector(
            "chi2_docs", 2, combine="forward", memory_limit="2MB", random_state=seed
        )
        with pytest.warns(
            UserWarning, match=r"best 2,000 features on a sample of [1-4],\d+ of the 6,000"
        ):
            return selector.fit(da.from_array(X, (1000, 2500)), y)

    first, again, other = map(chosen, (0, 0, 1))
    assert first.get_support(True).tolist() == other.get_support(True).tolist() == [7, 2400]
    assert first.scores_[7] == again.scores_[7] != other.scores_[7]
    assert sorted(first.ranking_) == list(range(2500))
