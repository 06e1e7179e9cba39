import itertools
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from shuffling import assert_calibrated, labels, n_kept, noise, one_hot, sizes_of, sums_by
from sklearn.feature_extraction.text import CountVectorizer

from chisift.counting.moments import moments_of
from chisift.stats.significance.comparison import TOTAL, UnitTable
from chisift.stats.significance.groups import Groups
from chisift.stats.significance.strata import Strata

BERKELEY = np.array(
    [
        [512, 313, 89, 19],
        [353, 207, 17, 8],
        [120, 205, 202, 391],
        [138, 279, 131, 244],
        [53, 138, 94, 299],
        [22, 351, 24, 317],
    ]
)


class Outcome(NamedTuple):
    statistic: np.ndarray
    df: np.ndarray
    log10_p: np.ndarray
    least_log10_p: float


class BestOfClasses:
    def __init__(self, table):
        self.classes = table.classes
        self.design = Strata(table) if table.groups is None else Groups(table)
        self.compare, self.columns = self.design.compare, np.arange(table.n_columns)

    def tests(self, c):
        found = self.compare(c)
        singly = found.statistic, (found.variance > 0) * 1, found.log10_p(self.columns)
        return Outcome(*(found.together or singly), found.least_log10_p)

    def best_class(self):
        """Return the last class's tests, with the least p of any class times their number."""
        classes = np.unique(self.classes[self.classes >= 0])
        n_tests = 1 if len(classes) == 2 and self.classes.min() >= 0 else len(classes)
        tests = list(map(self.tests, classes[-n_tests:]))
        least = np.min([each.log10_p for each in tests], axis=0) + np.log10(n_tests)
        return tests[-1]._replace(log10_p=np.minimum(least, 0))


def design(X, y, kind="rare", strata=None, groups=None):
    X, features = one_hot(X) if kind == "levels" else (X, None)
    keys = [np.zeros_like(y) if each is None else each for each in (y, strata, groups)]
    _, firsts, rows = np.unique(
        np.ravel_multi_index(keys, [each.max() + 1 for each in keys]), True, True
    )
    if kind in ("rare", "levels"):
        powers, bounds = [sums_by(rows, X)], np.empty((0, X.shape[1]))
    else:  # whose powers all have the cells of the squares
        cells, bounds = sums_by(rows, X**2), moments_of(X).bounds
        at = np.repeat(np.arange(len(firsts)), np.diff(cells.starts)), cells.columns
        tables = (sums_by(rows, X**k).to_scipy(X.shape[1]).toarray() for k in range(1, 5))
        powers = [cells._replace(values=each[at]) for each in tables]
    strata, groups = (None if each is None else each[firsts] for each in (strata, groups))
    table = UnitTable(powers, bounds, y[firsts], sizes_of(rows), strata, groups, features)
    return BestOfClasses(table)


def shuffled_within(y, strata, random):
    shuffled = np.empty_like(y)
    shuffled[np.argsort(strata, kind="stable")] = y[np.lexsort((random.random(len(y)), strata))]
    return shuffled


@pytest.mark.parametrize("kind", ["rare", "normal", "levels"])
def test_berkeley(kind):
    department, cell = np.divmod(np.repeat(np.arange(24), BERKELEY.ravel()), 4)
    tests = design((cell[:, None] < 2) * 1.0, cell % 2, kind, department).best_class()
    assert_allclose(tests.statistic, 1.52460666)
    assert tests.df == 1
    assert_allclose(10**tests.log10_p, 0.2278, rtol=0.04)  # the exact conditional test


def test_the_ratio_is_mantel_and_haenszels():
    tables = pytest.importorskip("statsmodels.stats.contingency_tables")
    department, cell = np.divmod(np.repeat(np.arange(24), BERKELEY.ravel()), 4)
    found = design((cell[:, None] % 2 == 0) * 1.0, (cell < 2) * 1, strata=department).compare(1)
    reference = tables.StratifiedTable(list(BERKELEY.reshape(6, 2, 2)))
    ratio = found.log2_ratio([0])
    assert_allclose(2**ratio.estimate, reference.riskratio_pooled)
    assert_allclose(found.statistic, reference.test_null_odds().statistic)
    assert ratio.low < ratio.estimate < 0 < ratio.high


def test_matched_pairs_get_mcnemars_test():
    x = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 20, 10, 40], axis=0).reshape(-1, 1)
    y, pairs = np.tile([1, 0], 100), np.arange(200) // 2
    for way in ({"strata": pairs}, {"groups": pairs}):
        tests = design(x * 1.0, y, **way).best_class()
        assert_allclose(tests.statistic, 2.0)
        assert_allclose(10**tests.log10_p, stats.binomtest(30, 50).pvalue)


def test_the_difference_is_that_of_a_regression_with_a_constant_for_each_stratum():
    random, strata = np.random.default_rng(0), np.arange(300) % 7
    y = (random.random(300) < 0.1 + strata / 10) * 1
    X = random.normal(strata - y)[:, None]
    fitted = np.linalg.lstsq(np.column_stack([y, np.eye(7)[strata]]), X)[0][0]
    assert_allclose(design(X, y, "normal", strata).compare(1).difference([0]).estimate, fitted)


def test_an_effect_is_finite_and_has_the_sign_of_the_excess():
    random, strata = np.random.default_rng(0), np.arange(300) // 5
    found = design(noise("rare", random, 300, 200), random.integers(0, 3, 300), strata=strata)
    comparison = found.compare(2)
    ratio, varies = comparison.log2_ratio(found.columns), comparison.variance > 0
    assert np.isfinite(np.array(ratio)[:, varies]).all()
    assert np.isnan(ratio.estimate[~varies]).all()
    assert (np.sign(ratio.estimate.round(9)) == np.sign(comparison.excess.round(9)))[varies].all()


def test_levels_together_match_the_pseudo_inverse():
    random, strata = np.random.default_rng(0), np.arange(400) // 8
    y, codes = random.integers(0, 2, 400), noise("levels", random, 400, 6)
    codes[:, 1] += 1000 * (strata % 3)  # levels that never meet in a stratum
    tests, (X, features) = design(codes, y, "levels", strata).best_class(), one_hot(codes)
    for j in range(6):
        x = X[:, features == j].toarray().reshape(50, 8, -1)
        x, labelled = x - x.mean(axis=1, keepdims=True), y.reshape(50, 8)
        u = np.einsum("sil,si->l", x, labelled)
        v = np.einsum("sil,sik,s->lk", x, x, labelled.var(axis=1, ddof=1))
        assert_allclose(tests.statistic[j], u @ np.linalg.pinv(v, 1e-10) @ u)
        assert tests.df[j] == np.linalg.matrix_rank(v, 1e-10)


def test_groups_count_once():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(40), np.arange(40) + 1)
    X, y = noise("normal", random, len(groups), 5), np.arange(40) % 2
    means = np.array([X[groups == g].mean(axis=0) for g in range(40)])
    found = design(X, y[groups], "normal", groups=groups)
    r = stats.pearsonr(means, y[:, None], axis=0).statistic
    assert_allclose(found.best_class().statistic, 39 * r**2)
    difference = means[y == 1].mean(axis=0) - means[y == 0].mean(axis=0)
    assert_allclose(found.compare(1).difference(found.columns).estimate, difference)


def test_groups_of_one_row_give_pearsons_test_of_levels():
    random, y = np.random.default_rng(0), labels("even", 300)
    codes = random.integers(0, 4, (300, 1))
    pearson = stats.chi2_contingency(stats.contingency.crosstab(codes[:, 0], y).count).statistic
    tests = design(codes, y, "levels", groups=np.arange(300)).best_class()
    assert_allclose([tests.statistic[0], tests.df[0]], [pearson * 299 / 300, 3])


def test_few_groups_get_a_p_close_to_that_of_all_their_shuffles():
    random, y = np.random.default_rng(0), (np.arange(20) < 10) * 1
    means = random.lognormal(0, 0.5, (20, 200)) + np.outer(y, np.linspace(0.3, 1.2, 200))
    choices = np.array(list(itertools.combinations(range(20), 10)))
    centred = (means - means.mean(axis=0)).T
    exact = np.array([(abs(x[choices].sum(1)) >= abs(x @ y) - 1e-9).mean() for x in centred])
    groups = np.arange(200) // 10
    found = 10 ** design(means[groups], y[groups], "normal", groups=groups).best_class().log10_p
    ratios = (found / exact)[(exact > 3e-4) & (exact < 3e-3)]
    assert 0.9 < np.median(ratios) < 2
    assert ratios.min() > 0.6


@pytest.mark.parametrize("way", ["strata", "groups"])
@pytest.mark.parametrize("kind", ["rare", "normal", "levels"])
def test_one_class_or_a_constant_feature_leaves_no_test(kind, way):
    units = {way: np.arange(40) // 4}
    for X, y in [
        (np.eye(40, 3), np.zeros(40, int)),
        (np.zeros((40, 3)), np.arange(40) // 6),
        (np.ones((40, 3)), np.arange(40) // 4 % 2),
    ]:
        tests = design(X, y, kind, **units).best_class()
        assert not np.any([tests.statistic, tests.df, tests.log10_p])


def test_six_groups_are_too_few():
    groups = np.arange(600) // 100
    found = design((groups[:, None] < [3, 5]) * 1.0, groups // 3, groups=groups)
    tests = found.best_class()
    assert_allclose(10**tests.least_log10_p, 0.1)
    assert 0.1 <= 10 ** tests.log10_p[0] < 0.2


@pytest.mark.parametrize("kind", ["rare", "normal", "levels"])
def test_strata_that_fix_the_class_leave_no_test(kind):
    y = labels("even", 50)
    tests = design(noise(kind, np.random.default_rng(0), 50, 4), y, kind, y).best_class()
    assert not np.any([tests.statistic, tests.df, tests.log10_p])
    assert tests.least_log10_p == 0


def test_each_of_several_labels_is_compared_with_the_total():
    random, strata = np.random.default_rng(0), np.arange(200) % 4
    X, Y = noise("rare", random, 200, 20), random.integers(0, 2, (200, 2))
    rows, label = np.nonzero(np.column_stack([Y, np.ones(200)]))
    codes = 4 * label + strata[rows]
    table = (
        [sums_by(codes, X[rows])],
        np.empty((0, 20)),
        np.repeat([0, 1, TOTAL], 4),
        sizes_of(codes),
    )
    alone = [design(X, y, strata=strata).best_class().log10_p for y in Y.T]
    found = BestOfClasses(UnitTable(*table, strata=np.arange(12) % 4)).best_class().log10_p
    assert_allclose(found, np.minimum(np.min(alone, axis=0) + np.log10(2), 0))


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 5, 50])
@pytest.mark.parametrize("rate", [0.03, 0.5])
@pytest.mark.parametrize("kind", ["rare", "log-normal 2", "levels"])
def test_strata_are_calibrated(kind, rate, size):
    random, strata = np.random.default_rng(0), np.arange(1000) // size
    y = (random.random(1000) < rate * (0.4 + 1.2 * (strata % 2))) * 1
    X = noise(kind, random, 1000, 20 if kind == "levels" else 100)
    X[strata % 2 == 0, ::2] *= strata[strata % 2 == 0, None] % 4 == 0
    assert_calibrated(
        lambda: design(X, shuffled_within(y, strata, random), kind, strata).best_class().log10_p
    )


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", ["between", "within", "rows", "between, in strata"])
@pytest.mark.parametrize("rate", [0.05, 0.5])
@pytest.mark.parametrize("kind", ["rare", "log-normal 2", "levels"])
def test_groups_of_unequal_sizes_are_calibrated(kind, rate, shuffle):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), np.minimum(random.zipf(1.7, 200), 100))
    X = noise(kind, random, len(groups), 20 if kind == "levels" else 100)
    habits = noise(kind, random, 200, X.shape[1])[groups]
    X[:, ::2] = np.where(random.random(X.shape) < 0.7, habits, X)[:, ::2]
    y, sites = (random.random(len(groups)) < rate) * 1, np.arange(200) % 2
    strata = sites[groups] if "strata" in shuffle else None
    if strata is not None:
        X[strata == 0, :10] = 0

    def draw():
        of_groups = (random.random(200) < rate * (1 if strata is None else 0.4 + 1.2 * sites)) * 1
        shuffled = {
            "within": shuffled_within(y, groups, random),
            "rows": random.permutation(y),
        }.get(shuffle, of_groups[groups])
        return design(X, shuffled, kind, strata, groups).best_class().log10_p

    assert_calibrated(draw)


@pytest.mark.slow
def test_the_conventions_differ_by_speaker(shared):
    data, random = (
        pq.read_table(shared / "convention.parquet").to_pydict(),
        np.random.default_rng(0),
    )
    X = sparse.csr_array(CountVectorizer(binary=True).fit_transform(data["text"]))
    _, firsts, speakers = np.unique(data["speaker"], return_index=True, return_inverse=True)
    y = np.unique(data["party"], return_inverse=True)[1]
    assert n_kept(design(X, y, groups=speakers).best_class().log10_p) >= 15
    assert_calibrated(
        lambda: (
            design(X, random.permutation(y[firsts])[speakers], groups=speakers).best_class().log10_p
        )
    )
