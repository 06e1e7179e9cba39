import itertools

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from shuffling import assert_calibrated, labels, n_kept, noise, sizes_of, sums_by
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from chisift.counting.moments import moments_of, moments_of_counts
from chisift.data.matrices import Compressed
from chisift.stats.significance.permutation import (
    best_class,
    log10_tails,
    nulls_of,
)
from chisift.stats.significance.tokens import best_class_of_tokens


def of_sums(X, y):
    moments = moments_of(X if isinstance(X, np.ndarray) else Compressed.of(X))
    return best_class(sums_by(y, X), sizes_of(y), moments)


@pytest.mark.parametrize(("n", "size"), [(2, 1), (3, 1), (3, 2), (4, 2), (9, 2), (9, 6)])
def test_cumulants_are_those_of_every_shuffle(n, size):
    x = np.random.default_rng(0).lognormal(size=n)
    u = np.array([sum(each) for each in itertools.combinations(x - x.mean(), size)])
    null = nulls_of(moments_of(x[:, None]), np.array([float(size)]), np.ones(1))[0]
    cumulants = [np.mean(u**2), np.mean(u**3), np.mean(u**4) - 3 * np.mean(u**2) ** 2]
    assert_allclose(null[:3], cumulants, atol=1e-12)
    assert null[3] >= u.max() - 1e-12
    assert null[4] >= -u.min() - 1e-12


@pytest.mark.parametrize("size", [10, 60, 500, 1000])
@pytest.mark.parametrize("total", [1, 3, 20, 200, 1000])
def test_flags_follow_the_hypergeometric_tail(size, total):
    counts = np.arange(min(size, total) + 1)
    chances, excess = stats.hypergeom.pmf(counts, 2000, total, size), counts - size * total / 2000
    exact = np.array([chances[abs(excess) >= abs(u) - 1e-9].sum() for u in excess])
    X = np.tile(np.arange(2000)[:, None] < total, len(counts))
    nulls = nulls_of(moments_of(X), np.full(len(counts), float(size)), np.ones(len(counts)))
    ratios = (10 ** log10_tails(excess, nulls) / exact.clip(1e-300))[exact > 1e-9]
    assert 0.85 < ratios.min() <= ratios.max() < 3


def test_large_light_tailed_samples_get_the_textbook_test():
    random, y = np.random.default_rng(0), labels("even", 50_000)
    X = random.normal(size=(50_000, 8)) + np.outer(y, np.linspace(0, 0.05, 8))
    found, textbook = of_sums(X, y), stats.pearsonr(X, y[:, None], axis=0)
    gaps = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    assert_allclose(gaps**2 / found.variance, 49_999 * textbook.statistic**2)
    assert_allclose(found.log10_p, np.log10(textbook.pvalue), rtol=0.01, atol=0.005)


def test_p_has_no_units_and_does_not_underflow():
    y = labels("3%", 20_000)
    x = np.random.default_rng(0).poisson(1 + 9 * y)
    logs = of_sums(np.column_stack([x, x * 1e-6, 1.7e9 - x, 0 * x + 0.1, 0 * x]), y).log10_p
    assert -np.inf < logs[0] < -400
    assert_allclose(logs, [logs[0]] * 3 + [0, 0], rtol=1e-5)


def test_a_class_that_lacks_a_feature_can_be_the_best():
    y = np.repeat([0, 1, 2, 3], [50, 200, 50, 50])
    X = ((np.arange(350) % 2 == 0) & (y != 1))[:, None] * 1.0
    found = of_sums(X, y)
    assert_allclose(found.log10_p, of_sums(X, (y == 1) * 1).log10_p + np.log10(4))


@pytest.mark.parametrize("classes", ["even", "3%", "40"])
@pytest.mark.parametrize("kind", ["rare", "log-normal 1.5", "log-normal 2", "student", "bursts"])
def test_sums_are_calibrated(kind, classes):
    random, y = np.random.default_rng(0), labels(classes, 1000)
    X = noise(kind, random, 1000, 200)
    moments, sizes = moments_of(X), sizes_of(y)
    assert_calibrated(lambda: best_class(sums_by(random.permutation(y), X), sizes, moments).log10_p)


def of_tokens(X):
    lengths = X.sum(axis=1) * 1.0
    known = moments_of_counts(Compressed.of(X), None, lengths, n_threads=1)
    return lambda y: (
        best_class_of_tokens(sums_by(y, X), sizes_of(y), np.bincount(y, lengths), known).log10_p
    )


@pytest.mark.parametrize("classes", ["even", "3%", "40"])
def test_tokens_are_calibrated_with_long_documents(classes):
    random, y = np.random.default_rng(0), labels(classes, 1000)
    rates = np.outer(random.lognormal(0, 1.5, 1000), 5 / np.arange(1, 201))
    X = random.poisson(rates * random.gamma(0.5, 2, rates.shape))
    X[:, :20] = noise("rare", random, 1000, 20) + np.eye(1, 20)  # whatever the length
    test = of_tokens(sparse.csr_array(X))
    assert_calibrated(lambda: test(random.permutation(y)))


@pytest.mark.slow
@pytest.mark.parametrize("vectorizer", [CountVectorizer, TfidfVectorizer])
def test_banking77_keeps_its_terms_only_under_the_true_labels(shared, vectorizer):
    data, random = pq.read_table(shared / "banking.parquet").to_pydict(), np.random.default_rng(0)
    X = sparse.csr_array(vectorizer().fit_transform(data["text"]))
    y = np.unique(data["label"], return_inverse=True)[1]
    for test in (lambda y: of_sums(X, y).log10_p, of_tokens(X)):
        assert n_kept(test(y)) >= 800
        assert_calibrated(lambda test=test: test(random.permutation(y)))
