import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from chisift.errors import DataError
from chisift.selection.pairs.search import MOST_COLUMNS, find_pairs

BERKELEY = np.reshape(
    [
        *(512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391),
        *(138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317),
    ],
    (6, 2, 2),
)


def pair_of(table):
    cells = np.indices(table.shape).reshape(3, -1).T
    found = find_pairs(cells[:, :2], np.array(table.shape[:2]), cells[:, 2], weights=table.ravel())
    return found.pairs[0] if found.pairs else None


def poisson_fit(table):
    """The model with all two-way margins, on the cells that are in no empty margin."""
    cells = np.indices(table.shape).reshape(3, -1)
    is_live = np.ones(table.shape, bool)
    terms = []
    for a, b in itertools.combinations(range(3), 2):
        is_live &= table.sum(axis=3 - a - b, keepdims=True) > 0
        terms.append(np.eye(table.shape[a] * table.shape[b])[cells[a] * table.shape[b] + cells[b]])
    design = np.hstack(terms)[is_live.ravel()]
    basis = np.linalg.svd(design, full_matrices=False)[0][:, : np.linalg.matrix_rank(design)]
    df, expected = len(basis) - basis.shape[1], np.zeros(table.shape)
    if df == 0:
        return 0.0, 0, table
    fit = sm.GLM(table[is_live], basis, sm.families.Poisson()).fit(tol=1e-10, maxiter=200)
    expected[is_live] = fit.mu
    return fit.deviance, df, expected


def mixed_table(seed, n_rows=1500, n_columns=30, n_classes=3):
    """Columns of two to six levels, some rare, some near copies, with effects of both kinds."""
    random = np.random.default_rng(seed)
    n_levels = random.integers(2, 7, n_columns)
    shares = [random.dirichlet(np.full(levels, 0.7)) for levels in n_levels]
    codes = np.stack([random.choice(len(p), n_rows, p=p) for p in shares], axis=1)
    codes[:, 5], n_levels[5] = codes[:, 0], n_levels[0]
    codes[random.random(n_rows) < 0.05, 5] = 0
    logits = random.normal(size=(6, n_classes))[codes[:, 0]]
    logits += random.normal(size=(6, 6, n_classes))[codes[:, 1], codes[:, 2]]
    return codes, n_levels, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def summary(pairs):
    return [(p.first, p.second, p.score, p.df, p.log10_p, p.table.tolist()) for p in pairs]


def test_berkeley():
    pair = pair_of(BERKELEY)
    assert (pair.score, pair.df) == (pytest.approx(20.204275, abs=1e-6), 5)
    assert 10**pair.log10_p == 10**pair.log10_q == pytest.approx(stats.chi2.sf(pair.score, 5))
    np.testing.assert_array_equal(pair.table, BERKELEY)
    segment = pair.segment  # women were admitted to the first department more often than expected
    assert (segment.first_level, segment.second_level, segment.label) == (0, 1, 0)
    assert (segment.rows, segment.class_rate) == (108, 89 / 108)
    assert segment.expected_rate == pytest.approx(poisson_fit(BERKELEY)[2][0, 1, 0] / 108)


def test_exclusive_or():
    pair = pair_of(np.array([[[40, 10], [10, 40]], [[10, 40], [40, 10]]]))
    assert (pair.score, pair.df) == (pytest.approx(77.097903, abs=1e-6), 1)
    assert 10**pair.log10_p == pytest.approx(stats.chi2.sf(pair.score, 1), rel=1e-9, abs=0)
    assert (pair.segment.class_rate, pair.segment.expected_rate) == pytest.approx((0.8, 0.5))


def test_two_strong_columns_of_telco_are_no_finding(shared):
    telco = pd.read_csv(shared / "telco.csv")
    columns = [pd.factorize(telco[name])[0] for name in ("Contract", "InternetService", "Churn")]
    (pair,) = find_pairs(np.stack(columns[:2], axis=1), np.array([3, 3]), columns[2]).pairs
    assert (pair.score, pair.df) == (pytest.approx(6.209648, abs=1e-6), 4)
    assert 10**pair.log10_p == pytest.approx(stats.chi2.sf(pair.score, 4))


def test_the_score_is_that_of_an_interaction_in_a_logistic_regression():
    codes, n_levels, labels = mixed_table(0, n_classes=2)
    found = find_pairs(codes, n_levels, labels, 1)
    (pair,) = found.pairs
    a, b = (found.pooled[column][codes[:, column]] for column in (pair.first, pair.second))
    rows = pd.DataFrame({"a": a, "b": b, "y": labels})
    alone, together = (
        sm.GLM.from_formula(f"y ~ C(a) {sign} C(b)", rows, family=sm.families.Binomial()).fit()
        for sign in "+*"
    )
    assert (pair.first, pair.second) == (1, 2)
    assert pair.score == pytest.approx(alone.deviance - together.deviance)


@pytest.mark.parametrize("seed", range(4))
def test_every_pair_against_a_poisson_fit(seed):
    codes, n_levels, labels = mixed_table(seed, n_columns=7, n_classes=2 + seed)
    found = find_pairs(codes, n_levels, labels, 100)
    pairs = {(pair.first, pair.second): pair for pair in found.pairs}
    for columns in itertools.combinations(range(7), 2):
        levels = [found.pooled[column][codes[:, column]] for column in columns]
        table = stats.contingency.crosstab(*levels, labels).count
        score, df, _ = poisson_fit(table)
        assert (columns in pairs) == (df > 0)
        if df:
            pair = pairs[columns]
            np.testing.assert_array_equal(pair.table, table)
            assert (pair.score, pair.df) == (pytest.approx(score, abs=1e-6), df)
            for axis in range(3):
                np.testing.assert_allclose(pair.expected.sum(axis), table.sum(axis), atol=1e-3)
            assert pair.log10_p >= stats.chi2.logsf(pair.score, df) / np.log(10) - 1e-9


@pytest.mark.parametrize("seed", range(25))
def test_empty_margins_take_their_degrees_of_freedom(seed):
    random = np.random.default_rng(seed)
    shape = (*random.integers(3, 10, 2), random.integers(2, 5))
    table = random.integers(200, 900, shape)
    for axis in range(3):
        table *= random.random(table.sum(axis, keepdims=True).shape) > 0.2
    score, df, _ = poisson_fit(table)
    pair = pair_of(table)
    assert ((pair.score, pair.df) if pair else (0, 0)) == (pytest.approx(score, abs=1e-6), df)


def test_a_level_that_both_columns_share_takes_no_degree_of_freedom():
    table = np.zeros((3, 3, 2), int)
    table[:2, :2], table[2, 2] = BERKELEY[:2], (300, 200)
    pair = pair_of(table)
    assert (pair.score, pair.df) == (pytest.approx(pair_of(BERKELEY[:2]).score), 1)


def test_duplicates_are_not_a_pair():
    assert pair_of(np.eye(4, dtype=int)[:, :, None] * [300, 200]) is None


def test_fitting_converges_for_columns_that_are_nearly_the_same():
    odds = np.multiply.outer([1, 9], [1, 4])
    table = np.stack([np.ones((2, 2), int), odds], axis=2) * [[[10**7], [5]], [[5], [10**7]]]
    assert pair_of(table).score == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("seed", range(4))
def test_the_screen_loses_nothing(seed, n_classes):
    data = mixed_table(seed, n_rows=[300, 1500][seed % 2], n_classes=n_classes)
    every = find_pairs(*data, 1000).pairs
    for n in (1, 7, 60):
        best = find_pairs(*data, n).pairs
        assert summary(best) == summary(every[:n])
        assert all(a.log10_q >= b.log10_q for a, b in zip(best, every, strict=False))


def test_q_allows_for_every_pair():
    codes, n_levels, labels = mixed_table(1)
    codes[:, 9] = 0
    found = find_pairs(codes, n_levels, labels, 10)
    n_testable = sum(pooled.max() > 0 for pooled in found.pooled)
    assert n_testable < 30
    assert found.n_tests == n_testable * (n_testable - 1) // 2
    p = np.ones(found.n_tests)
    p[:10] = [10**pair.log10_p for pair in found.pairs]
    q = [10**pair.log10_q for pair in found.pairs]
    np.testing.assert_allclose(q, stats.false_discovery_control(p)[:10])


def test_pairs_are_ordered_far_past_underflow():
    cells = np.indices((2,) * 5).reshape(5, -1).T
    a, b, c, d, y = cells.T
    weights = 10**5 * (1 + (a ^ b ^ y)) * (1 + 2 * (c ^ d ^ y))
    pairs = find_pairs(cells[:, :4], np.full(4, 2), y, 2, weights=weights).pairs
    assert [(pair.first, pair.second) for pair in pairs] == [(2, 3), (0, 1)]
    assert -np.inf < pairs[0].log10_p < pairs[1].log10_p < -1000


@pytest.mark.slow
def test_threads_types_and_memory_order_change_nothing():
    codes, n_levels, labels = mixed_table(2, n_columns=100)
    codes, n_levels = np.tile(codes, 2), np.tile(n_levels, 2)  # ties
    expected, shares = summary(find_pairs(codes, n_levels, labels, n_threads=1).pairs), []
    found = find_pairs(codes, n_levels, labels, n_threads=4, progress=shares.append)
    assert summary(found.pairs) == expected
    assert sum(shares) == pytest.approx(1)
    for other in (codes.astype(np.int8), codes.astype(np.uint16, order="F")):
        assert summary(find_pairs(other, n_levels, labels.astype(np.uint32)).pairs) == expected


def test_flags_are_two_levels_or_two_classes():
    codes, _, labels = mixed_table(0)
    flags = codes > 0, np.full(30, 2), labels > 0
    numbers = [each.astype(int) for each in flags]
    assert summary(find_pairs(*flags).pairs) == summary(find_pairs(*numbers).pairs)


def test_weights_are_repeated_rows():
    codes, n_levels, labels = mixed_table(3)
    weights = np.random.default_rng(0).integers(0, 12, len(labels))
    repeated = find_pairs(codes.repeat(weights, axis=0), n_levels, labels.repeat(weights))
    weighted = find_pairs(codes, n_levels, labels, weights=weights / 1)
    assert summary(weighted.pairs) == summary(repeated.pairs)


def test_a_class_without_rows_keeps_its_place():
    pair = pair_of(np.insert(BERKELEY, 0, 0, axis=2))
    assert (pair.df, pair.segment.label, pair.table.shape) == (5, 1, (6, 2, 3))


def test_columns_that_cannot_be_tested_give_no_pairs():
    codes = np.stack([np.zeros(100, int), np.arange(100)], axis=1)
    found = find_pairs(codes, np.array([1, 100]), np.arange(100) % 2)
    assert (found.pairs, found.n_tests) == ([], 0)


def test_memory_does_not_follow_the_pairs_tried():
    random = np.random.default_rng(0)
    data = random.integers(0, 2, (200, 2000), np.int8), np.full(2000, 2), np.arange(200) % 2
    find_pairs(*data)
    tracemalloc.start()
    found = find_pairs(*data, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * found.n_tests


@pytest.mark.parametrize("weight", [0.5, -1, np.nan, np.inf])
def test_weights_must_count_rows(weight):
    codes, n_levels, labels = mixed_table(0)
    weights = np.ones(len(labels))
    weights[7] = weight
    with pytest.raises(DataError, match=r"at row 7\. .* whole numbers, or leave out sample_weight"):
        find_pairs(codes, n_levels, labels, weights=weights)


def test_refusals():
    codes, n_levels, labels = mixed_table(0)
    wide = np.broadcast_to(0, (len(labels), MOST_COLUMNS + 1))
    for arguments, message in [
        ((wide, n_levels, labels), "the limit is 100,000 columns"),
        ((codes[:, :1], n_levels[:1], labels), "needs two columns"),
        ((codes, n_levels, labels * 0), "at least two classes"),
        ((codes[:0], n_levels, labels[:0]), "at least two classes"),
        ((codes, n_levels, labels[1:]), "a label for each row"),
        ((codes, n_levels, labels, 0), "n must be a whole number"),
        ((codes - 1, n_levels, labels), "has a code outside"),
        ((codes + 1, n_levels, labels), "has a code outside"),
    ]:
        with pytest.raises(ValueError, match=message):
            find_pairs(*arguments)
    with pytest.raises(TypeError, match="numbered by integers"):
        find_pairs(codes / 2, n_levels, labels)
