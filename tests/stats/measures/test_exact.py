"""Fisher's p-values, and the rules that go by them."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import false_discovery_control, fisher_exact

import chisift
from chisift.stats.significance.tails import log10_fisher


def one(*cells):
    return log10_fisher(*np.array(cells, float)[:, None])[0]


def rows_of(a, b, c, d):
    """Return a table as weighted rows."""
    return {"X": [[1], [1], [0], [0]], "y": [1, 0, 1, 0], "sample_weight": [a, b, c, d]}


def tables_of(X, inside):
    present = np.asarray(X) > 0
    a, b = present[inside].sum(0), present[~inside].sum(0)
    return zip(a, b, inside.sum() - a, (~inside).sum() - b, strict=True)


def scipys(X, inside):
    return np.array([fisher_exact([[a, b], [c, d]])[1] for a, b, c, d in tables_of(X, inside)])


@pytest.mark.parametrize(
    ("cells", "p"),
    [
        ((3, 1, 1, 3), 0.4857143),
        ((1, 0, 129, 9873), 0.0129961),
        ((3, 0, 7, 90), 0.000742115),
        ((60, 10, 140, 790), 2.8797845e-35),
    ],
)
@pytest.mark.parametrize("method", ["chi2_docs", "g2"])
def test_the_reference_values(cells, p, method):
    exact, plain = (chisift.score(**rows_of(*cells), method=method, exact=e) for e in (True, False))
    assert exact.pvalue[0] == pytest.approx(p, 1e-5, 0)
    assert exact.score == plain.score


CELL = st.one_of(st.integers(0, 6), st.integers(0, 200), st.integers(0, 30_000))


@given(CELL, CELL, CELL, CELL, st.booleans())
def test_any_table_against_scipy(a, b, c, d, mirrored):
    a, b, c, d = (a, b, b, a) if mirrored else (a, b, c, d)  # the other tail then has a tie
    expected = fisher_exact([[a, b], [c, d]]).pvalue
    if expected > 1e-290:
        assert 10 ** one(a, b, c, d) == pytest.approx(expected, 1e-9, 0)
    else:
        assert one(a, b, c, d) < -289


@pytest.mark.parametrize(
    "cells", [(900, 3, 100, 17_000), (0, 1500, 9000, 500), (800, 10, 10, 800), (700, 0, 3, 10**9)]
)
def test_logarithms_past_underflow_against_mpmath(cells):
    a, b, c, d = cells
    with mpmath.workdps(40):
        ways = [
            mpmath.binomial(a + c, x) * mpmath.binomial(b + d, a + b - x) for x in range(a + b + 1)
        ]
        expected = mpmath.log10(sum(w for w in ways if w <= ways[a] * (1 + 1e-30)) / sum(ways))
    assert expected < -308
    assert one(*cells) == pytest.approx(float(expected), abs=1e-9 / math.log(10))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_many_classes_get_the_least_p_of_any(seed, container):
    random = np.random.default_rng(seed)
    Y = np.eye(4, dtype=int)[random.choice(4, 120, p=[0.6, 0.25, 0.1, 0.05])]
    X = random.random((120, 25)) < Y @ random.choice([0, 0.02, 0.3, 1], (4, 25))
    Y[:, 1] |= (random.random(120) < 0.2) * (seed % 2)
    y = Y if seed % 2 else Y.argmax(1)
    least = np.min([scipys(X, column > 0) for column in Y.T], axis=0)
    found = chisift.score(container(X), y, "chi2_docs", exact=True)
    np.testing.assert_allclose(found.pvalue, np.minimum(4 * least, 1), 1e-9)


def rare(seed):
    random, n = np.random.default_rng(seed), 400
    return random.random((n, 600)) < random.choice([0.004, 0.02, 0.3], 600), random.permutation(
        np.arange(n) ** 2 // 20_000 % 8
    )


@pytest.mark.parametrize("method", ["chi2_docs", "g2"])
@pytest.mark.parametrize("combine", ["max", "joint"])
@pytest.mark.parametrize("control", ["fdr", "fwe"])
def test_alpha_seldom_keeps_noise(method, combine, control):
    scores = (chisift.score(*rare(seed), method, combine) for seed in range(40))
    assert sum(len(each.select(alpha=0.05, control=control)) > 0 for each in scores) <= 4


def test_alpha_bounds_each_tests_false_positives_and_the_textbook_value_does_not():
    random, y = np.random.default_rng(0), np.arange(3000) < 30
    X = sparse.random_array((3000, 20_000), density=0.004, random_state=random)
    kept = [
        len(chisift.score(X, y, "chi2_docs", exact=e).select(alpha=0.001, control="fpr"))
        for e in (True, False)
    ]
    assert kept[0] <= 0.001 * 20_000 < kept[1] / 4


def test_alpha_keeps_what_fishers_test_would():
    X, y = rare(1)[0], np.arange(400) < 80
    X[:80, :60] |= np.random.default_rng(2).random((80, 60)) < 0.12
    scores = chisift.score(X, y, "chi2_docs")
    occurs = np.flatnonzero(X.any(0))
    expected = occurs[false_discovery_control(scipys(X, y)[occurs]) <= 0.05]
    assert len(expected) > 10
    for each in (scores, pickle.loads(pickle.dumps(scores))):
        assert sorted(each.select(alpha=0.05)) == expected.tolist()
    np.testing.assert_allclose(scores.pvalue, scipys(X, y), 1e-9)
