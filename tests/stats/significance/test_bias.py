import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics.cluster import expected_mutual_information

from chisift.stats.significance.bias import (
    chance_information,
    chance_information_value,
    chance_pearson,
    corrected_cramers_v,
    information_value_parts,
)


def bergsma(table):
    pearson = stats.chi2_contingency(table, correction=False).statistic
    return corrected_cramers_v(*np.array([[pearson, table.sum(), *table.shape]]).T)[0]


def information_value(table):
    return information_value_parts(table[:, 1], table.sum(1), table[:, 1].sum(), table.sum()).sum()


def test_telco(shared):
    with (shared / "telco.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    tables = [
        stats.contingency.crosstab(
            [row[name] for row in rows], [row["Churn"] for row in rows]
        ).count
        for name in ("ZipCode", "City", "Contract")
    ]
    assert_allclose([bergsma(each) for each in tables], [0.115984, 0.122345, 0.409798], atol=1e-6)
    assert_allclose(information_value(tables[2] * 1.0), 1.238560, atol=1e-6)


def test_chance_information_is_scikit_learns():
    random = np.random.default_rng(0)
    codes, y = np.minimum(random.zipf(1.5, 3000), 200), random.choice(3, 3000, p=[0.03, 0.3, 0.67])
    table = stats.contingency.crosstab(codes, y).count
    found = chance_information(table.sum(1) * 1.0, np.zeros(len(table), int), table.sum(0) * 1.0)
    assert_allclose(found.mean, expected_mutual_information(table, 3000) / np.log(2), rtol=1e-3)


def test_chance_is_what_shuffles_give():
    totals = np.repeat([300, 60, 30, 5, 2, 1], [1, 5, 8, 10, 30, 50])
    counts = np.random.default_rng(0).multivariate_hypergeometric(totals, 30, 20_000) * 1.0
    values = information_value_parts(counts, totals, np.array(30.0), np.array(1000.0)).sum(1)
    pearsons = ((counts - 0.03 * totals) ** 2 / (0.03 * 0.97 * totals)).sum(1)
    margins = totals * 1.0, np.zeros(len(totals), int)
    for found, shuffles in [
        (chance_information_value(*margins, 0.03), values),
        (chance_pearson(*margins, np.array([30.0, 970.0])), pearsons),
    ]:
        assert_allclose(found.mean, shuffles.mean(), rtol=0.01)
        assert_allclose(found.deviation, shuffles.std(), rtol=0.15)


@pytest.mark.slow
def test_a_real_column_comes_before_zipf_distributed_noise():
    random, y, wins = np.random.default_rng(0), (np.arange(2000) < 60) * 1, 0
    for _ in range(100):
        columns = [(random.random(2000) < 0.3 + 0.3 * y) * 1]
        for n_levels in np.geomspace(5, 500, 30).astype(int):
            shares = 1 / np.arange(1, n_levels + 1)
            columns.append(random.choice(n_levels, 2000, p=shares / shares.sum()))
        tables = [np.bincount(2 * x + y, minlength=1000).reshape(-1, 2) * 1.0 for x in columns]
        tables = [table[table.any(axis=1)] for table in tables]
        totals = np.concatenate(tables).sum(axis=1)
        features = np.repeat(np.arange(31), [len(table) for table in tables])
        levels, classes, both = np.array(
            [[stats.entropy(m, base=2) for m in (t.sum(1), t.sum(0), t.ravel())] for t in tables]
        ).T
        margins = totals, features, np.bincount(y) * 1.0
        gain = levels + classes - both - chance_information(*margins).allowance
        value = [information_value(table) for table in tables]
        value -= chance_information_value(totals, features, 0.03).allowance
        pearson = [stats.chi2_contingency(table, correction=False).statistic for table in tables]
        pearson -= chance_pearson(*margins).allowance
        measures = pearson, gain, gain / levels, gain / (levels + classes), value
        wins += np.argmax(measures, axis=1) == 0
    assert wins.min() >= 90, wins
