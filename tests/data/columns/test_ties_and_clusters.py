"""Bins keep the shape of a column that has ties or tight clusters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_close
from scipy import sparse, stats

import chisift
from chisift.data.columns.bins import quantile_tops


def pearson(x, y):
    return stats.chi2_contingency(stats.contingency.crosstab(x, y).count, False).statistic


def score(X, y, **options):
    return chisift.score(X, y, "chi2_categorical", **options)


def bin_sizes(x, n_bins=10):
    x = np.sort(x).astype(float)
    lasts = np.flatnonzero(quantile_tops(np.array([0, len(x)]), x, None, n_bins))
    return np.diff([-1, *lasts, len(x) - 1]).tolist()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, np.float32, lambda X: pd.DataFrame(X).astype(str)]
)
def test_the_rows_beside_a_tie_share_the_other_bins(form, sign):
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(9100), sign * rng.lognormal(8, 1, 900)]
    y = rng.random(len(x)) < np.where(abs(x) > 7000, 0.95, 0.1)
    expected = pearson(np.r_[np.full(9100, -1), pd.qcut(x[9100:], 9, labels=False)], y)
    assert_close(score(form(x[:, None]), y).score, [expected])


def spread(low, n_rows):
    return np.linspace(low + 0.1, low + 0.9, n_rows)


@pytest.mark.parametrize(
    ("parts", "sizes"),
    [
        ([spread(-1, 200), [0] * 9000, spread(0, 700)], [100] * 2 + [9000] + [100] * 7),
        ([spread(-1, 800), [0] * 9000, [1]], [100] * 8 + [9000, 1]),
        ([[0] * 5000, spread(0, 800), [1] * 4000], [5000] + [100] * 8 + [4000]),
        (
            [[0] * 9000, spread(0, 200), [1] * 500, spread(1, 600)],
            [9000, 100, 100, 500] + [100] * 6,
        ),
        ([[0] * 9000, spread(0, 2), [1] * 500, spread(1, 240)], [9000, 502] + [30] * 8),
        ([[0] * 9000, spread(0, 95)], [9000, 32, 31, 32]),
        ([[0] * 9000, spread(0, 59)], [9000, 59]),
        ([[0] * 92, spread(0, 18)], [92, 18]),
        ([[0] * 30, spread(0, 70)], [30] + [10] * 7),
    ],
)
def test_ties_anywhere_leave_even_bins_with_rows_enough(parts, sizes):
    assert bin_sizes(np.concatenate(parts)) == sizes


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0, 1, 1, 2, 7, 40, 300, 5000]), max_size=60), st.integers(2, 20))
def test_whole_weights_give_the_bins_of_repeated_rows_and_never_too_many(weights, n_bins):
    weights = np.array([*weights, 1.0])
    values = np.arange(len(weights), dtype=float)
    marks = quantile_tops(np.array([0, len(values)]), values, weights, n_bins)
    sizes = np.diff([0, *np.cumsum(weights)[marks > 0], weights.sum()]).tolist()
    assert sizes == bin_sizes(np.repeat(values, weights.astype(int)), n_bins)
    assert len(sizes) <= n_bins
    assert min(sizes) > 0
    if np.count_nonzero(weights) > n_bins:
        assert set(weights[weights > 2 * weights.sum() / n_bins]) <= set(sizes)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_scale_of_sampling_weights_does_not_change_the_bins(scale):
    rng = np.random.default_rng(0)
    x, weights = np.r_[np.zeros(2000), spread(0, 135)], rng.uniform(0.9, 1.1, 2135) * scale
    found = score(x[:, None], rng.random(2135) < 0.5, sample_weight=weights, details=True)
    assert found.readings == ["5 bins"]
