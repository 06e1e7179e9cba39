import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from shuffling import assert_calibrated, labels, noise, one_hot, sizes_of, sums_by

from chisift.counting.moments import moments_of
from chisift.data.matrices import Compressed
from chisift.stats.significance.permutation import best_class
from chisift.stats.significance.sampling import (
    ClassWeights,
    best_class_of_counts,
    best_class_of_values,
)


def of_counts(X, y, weights, features=None):
    powers = [sums_by(y, X, weights**k) for k in range(1, 5)]
    return best_class_of_counts(
        powers, X.shape[1], ClassWeights.of(y, weights, y.max() + 1), features
    ).log10_p


def test_class_balancing_weights_give_the_unweighted_test():
    y = labels("3%", 1000)
    X, weights = noise("rare", np.random.default_rng(0), 1000, 50), 7.3 / sizes_of(y)[y]
    plain = best_class(sums_by(y, X), sizes_of(y), moments_of(X)).log10_p
    assert_allclose(of_counts(X, y, weights), plain, atol=1e-6)
    assert_allclose(best_class_of_values(X, y, weights).log10_p, plain, atol=1e-6)


def test_a_large_sample_agrees_with_the_sandwich_estimate_at_any_scale():
    random, y = np.random.default_rng(0), labels("even", 40_000)
    x, w = (random.random(40_000) < 0.3 + 0.02 * y) * 1.0, random.uniform(0.1, 2, 40_000)
    scores = w * (x - np.average(x, weights=w)) * (y - np.average(y, weights=w))
    wald = np.log10(stats.chi2.sf(scores.sum() ** 2 / (scores**2).sum(), 1))
    X, (levels, features) = x[:, None], one_hot(x[:, None])
    for weights in (w, w * 1e-9, w * 1e9):
        found = of_counts(X, y, weights), of_counts(levels, y, weights, features)
        assert_allclose([*found, best_class_of_values(X, y, weights).log10_p], wald, rtol=0.03)


def test_levels_with_equal_weights_get_pearsons_test():
    random, y = np.random.default_rng(0), labels("even", 20_000)
    codes = np.where(random.random(20_000) < 0.03 * y, 0, random.integers(0, 5, 20_000))
    pearson = stats.chi2_contingency(stats.contingency.crosstab(codes, y).count).pvalue
    X, features = one_hot(codes[:, None])
    assert_allclose(of_counts(X, y, np.full(20_000, 0.3), features), np.log10(pearson), rtol=1e-3)


def test_sparse_and_dense_values_agree():
    random, y = np.random.default_rng(0), np.arange(600) % 3
    X, weights = noise("bursts", random, 600, 30), random.lognormal(size=600)
    X[y == 1, :10] *= 5
    X[0, 0], weights[1], lengths = np.nan, 0, random.uniform(1, 9, 600)
    dense = best_class_of_values(X, y, weights, lengths).log10_p
    for matrix in (sparse.csr_array(X), sparse.csc_array(X)):
        found = best_class_of_values(Compressed.of(matrix), y, weights, lengths).log10_p
        assert_allclose(found, dense, rtol=0.1, atol=0.05)  # the sparse bounds are a little wider


@pytest.mark.parametrize("classes", ["even", "3%"])
@pytest.mark.parametrize("cause", ["noise", "features", "one class"])
@pytest.mark.parametrize("kind", ["rare", "levels", "log-normal 1.5"])
def test_sampling_weights_are_calibrated(kind, cause, classes):
    random, ordered = np.random.default_rng(0), labels(classes, 1000)
    X = noise(kind, random, 1000, 30 if kind == "levels" else 100)
    by_features = 1 + 9.0 * (X[:, -10:] > np.median(X[:, -10:], axis=0)).sum(axis=1) ** 2
    X, features = one_hot(X) if kind == "levels" else (X, None)

    def draw():
        y, heavy = random.permutation(ordered), random.lognormal(0, 1.5, 1000)
        weights = {"noise": heavy, "features": by_features, "one class": heavy**y}[cause]
        weights = weights / sizes_of(y)[y]
        if kind == "log-normal 1.5":
            return best_class_of_values(X, y, weights).log10_p
        return of_counts(X, y, weights, features)

    assert_calibrated(draw)


@pytest.mark.parametrize("kind", ["flags", "levels", "values"])
def test_weights_may_depend_on_the_class_and_the_feature_together(kind):
    random, logs = np.random.default_rng(0), []
    for _ in range(200):
        y, codes = (random.random(10_000) < 0.05) * 1, random.integers(0, 3, 10_000)
        weights = np.where((codes == 0) == y, 10.0, 1.0)
        is_sampled = random.random(10_000) < 1 / weights
        y, codes, weights = y[is_sampled], codes[is_sampled, None], weights[is_sampled]
        X, features = one_hot(codes) if kind == "levels" else ((codes == 0) * 1.0, None)
        if kind == "values":
            logs.append(best_class_of_values(X, y, weights).log10_p)
        else:
            logs.append(of_counts(X, y, weights, features))
    assert np.mean(np.array(logs) < np.log10(0.05)) <= 0.08
