"""With main effects alone, q under 0.05 turns up in at most 10 of 100 simulations.

Columns are correlated two by two. Two imperfect copies of a third that has an effect do interact:
each says less about the class once the other is known.
"""

import numpy as np
import pytest

from chisift.selection.pairs.search import find_pairs


def uniform(levels, n_rows, n_columns):
    return lambda random: random.integers(0, levels, (n_rows, n_columns))


def zipf(levels, n_rows, n_columns):
    shares = 1 / np.arange(1, levels + 1) ** 1.2
    return lambda random: random.choice(levels, (n_rows, n_columns), p=shares / shares.sum())


def copies(levels, n_rows, n_columns, changed):
    def make(random):
        source = random.integers(0, levels, (n_rows, n_columns // 2)).repeat(2, axis=1)
        noise = random.integers(0, levels, (n_rows, n_columns))
        return np.where(random.random(noise.shape) < changed, noise, source)

    return make


def correlated_bins(random):
    values = random.normal(size=(4000, 6)).repeat(2, axis=1) + 0.3 * random.normal(size=(4000, 12))
    return values.argsort(axis=0).argsort(axis=0) // 400


def words(random):
    return (random.random((2000, 60)) < 0.3 / np.arange(1, 61)).astype(np.int64)


def genotypes(random):
    codes = random.binomial(2, random.uniform(0.02, 0.5, 40), (2000, 40))
    return np.where(random.random(codes.shape) < 0.02, 3, codes)


EVEN, RARE, MANY, UNEVEN = [1, 1], [97, 3], [1] * 20, [50, 40, 5, 3, 1, 1]
CASES = {
    "few rows": (uniform(4, 60, 20), EVEN),
    "rare levels": (zipf(200, 3000, 20), EVEN),
    "rare levels and a rare class": (zipf(50, 2000, 30), RARE),
    "a rare class": (uniform(5, 2000, 30), RARE),
    "many levels": (uniform(30, 10_000, 8), EVEN),
    "many levels and a rare class": (uniform(12, 20_000, 10), RARE),
    "many classes": (uniform(4, 2000, 12), MANY),
    "uneven classes": (uniform(6, 4000, 12), UNEVEN),
    "near copies": (copies(16, 4000, 10, 0.05), EVEN),
    "near copies and a rare class": (copies(4, 4000, 16, 0.1), RARE),
    "near copies and many classes": (copies(4, 2000, 10, 0.1), MANY),
    "duplicates": (lambda random: np.tile(random.integers(0, 5, (1000, 6)), 3), EVEN),
    "correlated bins": (correlated_bins, EVEN),
    "words": (words, EVEN),
    "words and a rare class": (words, RARE),
    "words and many classes": (words, MANY),
    "genotypes with gaps": (genotypes, EVEN),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_main_effects_alone_are_seldom_a_finding(name):
    make, class_sizes = CASES[name]
    random, n_findings = np.random.default_rng(0), 0
    for _ in range(100):
        codes = make(random)
        n_levels = codes.max(axis=0) + 1
        effects = random.normal(0, 0.5, (2, n_levels.max(), len(class_sizes)))
        logits = np.log(class_sizes) + effects[0, codes[:, 0]] + effects[1, codes[:, 1]]
        labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        ordered = np.full(len(n_levels), name == "correlated bins")
        found = find_pairs(codes, n_levels, labels, 5, ordered=ordered)
        assert found.n_tests >= 28
        n_findings += found.pairs[0].log10_q < np.log10(0.05)
    assert n_findings <= 10
