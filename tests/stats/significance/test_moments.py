import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from chisift.counting.moments import Moments, moments_of
from chisift.data.matrices import Compressed


def reference(X, weights):
    columns = []
    for x in np.repeat(X, weights, axis=0).T.astype(np.longdouble):
        x = x[~np.isnan(x)]
        powers = [((x - x.mean()) ** k).sum() for k in (2, 3, 4)]
        columns.append([len(x), x.mean(), *powers, x.min(), x.max()])
    return np.array(columns, float).T


@pytest.mark.parametrize(
    "container",
    [
        np.asarray,
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: Compressed.of(sparse.csr_array(X)),
        lambda X: Compressed.of(sparse.csc_array(X)),
    ],
)
def test_moments_match_numpy_and_add_over_batches(container):
    random = np.random.default_rng(0)
    X = random.poisson(0.7, (70, 150)) * random.choice([-1, 1, 1, np.nan], (70, 150))
    weights = random.integers(0, 3, 70)
    whole = moments_of(container(X), weights)
    halves = moments_of(container(X[:9]), weights[:9]) + moments_of(container(X[9:]), weights[9:])
    assert_allclose(whole.fields, reference(X, weights), atol=1e-9)
    assert_allclose(halves.fields, whole.fields, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, lambda X: Compressed.of(sparse.csr_array(X))])
def test_timestamps_keep_their_digits_on_several_threads(container):
    X = 1_700_000_000 + np.random.default_rng(0).poisson(3, (100_000, 6))
    assert_allclose(moments_of(container(X), n_threads=3).fields, reference(X, 1), rtol=1e-5)


def test_a_term_listed_once_for_each_occurrence_is_one_value():
    terms = Compressed(np.array([0, 4, 4, 5]), np.array([1, 0, 1, 1, 0], np.uint32), None, (3, 2))
    assert_allclose(moments_of(terms).fields, reference(np.array([[1, 3], [0, 0], [1, 0]]), 1))


def test_a_term_that_a_batch_lacks_is_filled_with_zeros():
    seen = moments_of(np.array([[2.0], [5.0]])) + Moments.empty(1)
    assert_allclose(seen.with_zeros(3).fields, reference(np.array([[2], [5], [0]]), 1))


def test_no_rows_and_no_values_have_zero_moments():
    assert not moments_of(np.empty((0, 2))).fields.any()
    assert not moments_of(np.full((3, 2), np.nan)).fields.any()
