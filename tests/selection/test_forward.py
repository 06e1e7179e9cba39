"""Choosing features one after another."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import chisift

METHODS = ["chi2", "chi2_docs", "chi2_trend", "chi2_categorical"]


def order(X, y, method, k=6, **fitting):
    selector = chisift.Selector(method, k=k, combine="forward")
    return selector.fit(X, y, **fitting).ranking_.tolist()[:k]


def planted(seed, n_noise=20, fill=0.3, n=800, labels="two"):
    """Columns 0 to 2 matter, the first most; 3 to 6 copy it, exactly or nearly."""
    rng = np.random.default_rng(seed)
    real = rng.random((n, 3)) < 0.3
    copies = real[:, :1] ^ (rng.random((n, 4)) < [0, 0, 0.02, 0.03])
    X = np.column_stack([real, copies, rng.random((n, n_noise)) < fill]).astype(int)
    hidden = real @ [4, 1.8, 1.8] - 2 + rng.logistic(size=(2, n))
    if labels == "several":
        return X, (hidden.T > [0, 1.5]).astype(int)
    return X, np.digitize(hidden[0], [0] if labels == "two" else [-1, 1, 3])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", ["two", "many", "several"])
@pytest.mark.parametrize(("n_noise", "fill"), [(20, 0.3), (200, 0.02)])
def test_copies_of_the_best_feature_take_one_place(method, labels, n_noise, fill):
    X, y = planted(0, n_noise, fill, labels=labels)
    first, *others = order(X, y, method, k=3)
    assert first in (0, 5, 6)
    assert sorted(others) == [1, 2]


@pytest.mark.parametrize("method", METHODS)
def test_copies_of_a_feature_that_separates_the_classes_add_nothing(method):
    X, _ = planted(1)
    result = chisift.score(X, X[:, 0], method, combine="forward")
    assert result.to_pandas()["feature"][0] == 0
    assert result.score[[3, 4]].tolist() == [0, 0]


@pytest.mark.parametrize("labels", ["two", "many"])
def test_the_first_score_is_pearsons(labels):
    X, y = planted(2, labels=labels)
    X[:, 0] += X[:, 1]
    plain = chisift.score(X, y, "chi2_categorical", exact=False)
    ours = chisift.score(X, y, "chi2_categorical", combine="forward")
    assert ours.to_pandas()["feature"][0] == plain.to_pandas()["feature"][0]
    assert ours.to_pandas()["score"][0] == pytest.approx(plain.to_pandas()["score"][0])


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_trend", "chi2_categorical"])
def test_a_later_score_is_near_the_test_given_the_first(method):
    X, y = planted(3, n=4000)
    X = X[:, :3]
    ours = chisift.score(X, y, method, combine="forward")
    expected = chisift.score(X, y, method, given=X[:, 0]).score[ours.to_pandas()["feature"][1]]
    assert ours.to_pandas()["score"][1] == pytest.approx(expected, rel=0.05)


def test_many_levels_are_judged_with_their_degrees_of_freedom():
    rng = np.random.default_rng(4)
    y = rng.integers(0, 2, 600)
    frame = pd.DataFrame(
        {"code": rng.integers(0, 150, 600).astype(str), "sign": y ^ (rng.random(600) < 0.38)}
    )
    result = chisift.score(frame, y, "chi2_categorical", combine="forward")
    assert list(result.to_pandas()["feature"]) == ["sign", "code"]
    assert result.to_pandas()["score"][0] < result.to_pandas()["score"][1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_noise", "fill"), [(20, 0.3), (200, 0.02)])
def test_given_keeps_what_follows_a_covariate_out(method, n_noise, fill):
    X, y = planted(5, n_noise, fill)
    assert sorted(order(X, y, method, k=2, given=X[:, 0].astype(str))) == [1, 2]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_noise", "fill"), [(20, 0.3), (200, 0.02)])
def test_weights_are_repeated_rows_and_k_only_cuts_the_order(method, n_noise, fill):
    X, y = planted(6, n_noise, fill, n=300, labels="many")
    weights = np.random.default_rng(6).integers(0, 4, len(y))
    weighted = order(X, y, method, k=25, sample_weight=weights)
    assert weighted[:12] == order(X.repeat(weights, axis=0), y.repeat(weights), method, k=12)


def test_small_weights_still_count():
    X, y = planted(7)
    assert order(X, y, "chi2_docs", sample_weight=np.full(800, 1 / 800)) == order(X, y, "chi2_docs")


@pytest.mark.parametrize("method", METHODS[:3])
def test_the_container_makes_no_difference(method):
    X, y = planted(8, 200, 0.02)
    X = X * np.random.default_rng(8).integers(1, 4, X.shape)
    expected = order(X, y, method, k=20)
    for form in (sparse.csr_matrix, sparse.csc_array, pd.DataFrame):
        assert order(form(X), y, method, k=20) == expected


def test_measurements_on_any_scale():
    rng = np.random.default_rng(9)
    X = rng.normal(size=(600, 8))
    y = rng.random(600) < special.expit(3 * X[:, 0] - X[:, 1])
    X[:, 2] = X[:, 0] + rng.normal(size=600) / 10
    chosen = order(X, y, "chi2_trend")
    assert chosen[1] == 1
    assert order(X * np.logspace(-20, 1, 8) + [0, 0, 0, 0, 0, 0, 5, 1e9], y, "chi2_trend") == chosen


@pytest.mark.parametrize("method", METHODS)
def test_every_feature_gets_a_place(method):
    X, y = planted(10, n_noise=300, n=40)
    X[:, 8], X[:, 9] = 0, 1
    assert sorted(order(X, y, method, k=307)) == list(range(307))


def test_one_class_scores_nothing():
    X, y = planted(11)
    with pytest.warns(UserWarning, match="one class"):
        assert not chisift.score(X, y * 0, "chi2_docs", combine="forward").score.any()


def test_texts_and_min_df():
    texts = ["new york rain"] * 9 + ["snow cold"] * 4 + ["rare"] * 2 + ["sun", "sea"] * 8
    y = [1] * 15 + [0] * 16
    selector = chisift.TextSelector(k=4, combine="forward", min_df=3).fit(texts, y)
    terms = set(selector.get_feature_names_out())
    assert len(terms & {"new", "york", "rain"}) == 1
    assert "rare" not in terms


def test_a_job_past_the_memory_limit_is_refused():
    X, y = planted(12)
    with pytest.raises(MemoryError, match="memory_limit"):
        chisift.Selector("chi2_docs", combine="forward", memory_limit="100kB").fit(X, y)


SCRIPT = """
import sys, numpy as np, chisift
from scipy import sparse
rng = np.random.default_rng(0)
X = sparse.random_array((12_000, 8_000), density=0.002, rng=rng, format="csr")
y, given = rng.integers(0, 6, 12_000), rng.normal(size=(12_000, 3))
selector = chisift.Selector("chi2", k=8, combine="forward", n_threads=int(sys.argv[1]))
print(selector.fit(X, y, given=given).scores_.tobytes().hex())
"""


@pytest.mark.slow
def test_threads_change_no_bit():
    def scores(threads):
        settings = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        return subprocess.check_output([sys.executable, "-c", SCRIPT, threads], env=settings)

    assert scores("1") == scores("3")


def test_a_column_that_only_follows_one_taken_is_not_significant():
    rng = np.random.default_rng(13)
    age = rng.integers(0, 10, 1200)
    y = rng.random(1200) < special.expit(age / 2 - 4)
    X = np.column_stack([age, np.clip(age + rng.integers(-1, 2, 1200), 0, 9)])
    ours = chisift.score(X, y, "chi2_categorical", combine="forward").score[1]
    assert ours <= chisift.score(X, y, "chi2_categorical", given=age).score[1]


def matched(size, n=1200):
    """Column 0 follows the stratum and the measurement, 1 matters, and 2 copies it."""
    rng = np.random.default_rng(size)
    stratum, z = rng.permutation(n) // size, rng.normal(size=n)
    risk = 2 * rng.normal(size=n)[stratum] + z
    X = rng.binomial(2, special.expit(risk[:, None] * [2, 0, 0, 0, 0] - 1))
    X[:, 2] = X[:, 1]
    y = rng.random(n) < special.expit(risk + 1.6 * X[:, 1] + 0.7 * X[:, 3] - 1)
    return X, y, {"stratum": pd.Categorical(stratum), "z": z}


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("size", [2, 200])
def test_strata_are_conditioned_on(method, size):
    X, y, given = matched(size)
    ours = chisift.score(X, y, method, combine="forward", given=given)
    assert ours.ranking[:2].tolist() == [1, 3]
    assert ours.score[1] == pytest.approx(chisift.score(X, y, method, given=given).score[1], 1e-3)
    assert ours.score[2] == 0


@pytest.mark.parametrize("method", ["chi2_docs", "chi2_categorical"])
def test_the_order_of_the_rows_makes_no_difference_given_strata(method):
    X, y, given = matched(6)
    y, given = y + (X[:, 4] > 0), pd.DataFrame(given)
    rows, form = np.argsort(given.stratum), sparse.csr_array if method == "chi2_docs" else np.array
    expected = chisift.score(X[rows], y[rows], method, combine="forward", given=given.iloc[rows])
    ours = chisift.score(form(X), y, method, combine="forward", given=given)
    np.testing.assert_allclose(ours.score, expected.score, 1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_missing_value_counts_as_the_features_mean(form):
    X, y = planted(14)
    X = np.where(np.random.default_rng(14).random(X.shape) < 0.1, np.nan, X)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    ours, expected = (chisift.score(x, y, "chi2_trend", "forward", k=5) for x in (form(X), filled))
    np.testing.assert_allclose(ours.score, expected.score, 1e-9)


def test_a_table_of_mixed_types_keeps_each_features_levels_together():
    X, y = planted(15, n_noise=3)
    X[:, 8] = np.random.default_rng(15).integers(0, 400, len(y))
    frame = pd.DataFrame(X).astype(str).astype({0: float, 2: int, 5: float, 7: int})
    ours, expected = (
        chisift.score(each, y, "chi2_categorical", "forward") for each in (frame, frame.astype(str))
    )
    np.testing.assert_array_equal(ours.ranking[:3], expected.ranking[:3])


@pytest.mark.parametrize("method", METHODS)
def test_a_dense_matrix_takes_under_twice_its_memory(method):
    rng = np.random.default_rng(16)
    X, y = rng.integers(0, 10, (20_000, 100)).astype(float), rng.integers(0, 3, 20_000)
    order(X[:500], y[:500], method, k=3)
    tracemalloc.start()
    order(X, y, method, k=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
