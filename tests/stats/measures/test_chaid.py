import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from chisift.stats.measures.merged_levels import merge_levels


def plain_merge(table, ordered=False, missing_last=False):
    def p(a, b):
        rows = np.array([table[a].sum(axis=0), table[b].sum(axis=0)])
        return chi2_contingency(rows[:, rows.any(axis=0)], correction=False).pvalue

    floats = ordered and missing_last
    groups = [[level] for level in range(len(table) - floats)]
    while len(groups) > 1:
        pairs = itertools.pairwise(groups) if ordered else itertools.combinations(groups, 2)
        a, b = max(pairs, key=lambda pair: p(*pair))
        if p(a, b) < 0.05:
            break
        groups.remove(b)
        a += b
    if floats:
        missing = [len(table) - 1]
        nearest = max(groups, key=lambda group: p(group, missing))
        if p(nearest, missing) < 0.05:
            groups.append(missing)
        else:
            nearest += missing
    return [next(g for g, group in enumerate(groups) if i in group) for i in range(len(table))]


@pytest.mark.parametrize(("ordered", "missing_last"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("seed", range(12))
def test_against_a_plain_loop(seed, ordered, missing_last):
    random = np.random.default_rng(seed)
    rates = random.dirichlet(np.full(2 + seed % 3, 1 + seed % 4 * 3), 10)
    table = random.multinomial(random.integers(1, [8, 60, 400][seed // 4], 10), rates)
    groups = merge_levels(table, ordered=ordered, missing_last=missing_last)
    assert groups.tolist() == plain_merge(table, ordered, missing_last)


def test_the_two_automatic_payment_methods_are_one(shared):
    telco = pd.read_csv(shared / "telco.csv")
    table = pd.crosstab(telco["PaymentMethod"], telco["Churn"])
    assert dict(zip(table.index, merge_levels(table.to_numpy()), strict=True)) == {
        "Bank transfer (automatic)": 0,
        "Credit card (automatic)": 0,
        "Electronic check": 1,
        "Mailed check": 2,
    }


def test_the_missing_value_joins_any_bin_but_bridges_none():
    table = np.array([[90, 10], [50, 50], [90, 10], [10, 90], [9, 1]])
    assert merge_levels(table, ordered=True, missing_last=True).tolist() == [0, 1, 2, 3, 0]
    assert merge_levels(table, ordered=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_without_rows_and_tables_without_a_choice(ordered):
    assert merge_levels([[90, 10], [0, 0], [10, 90]], ordered=ordered).tolist() == [0, 0, 1]
    assert merge_levels([[3, 4]], ordered=ordered, missing_last=True).tolist() == [0]
    assert merge_levels([[3], [9]], ordered=ordered).tolist() == [0, 0]
    assert merge_levels(np.empty((0, 2)), ordered=ordered).tolist() == []


@pytest.mark.slow
def test_two_thousand_levels_end_as_groups_that_all_differ():
    random = np.random.default_rng(0)
    table = random.multinomial(random.integers(1, 500, 2000), random.dirichlet([3, 3], 2000))
    merged = pd.DataFrame(table).groupby(merge_levels(table)).sum().to_numpy()
    assert 5 < len(merged) < 100
    for rows in itertools.combinations(merged, 2):
        assert chi2_contingency(rows, correction=False).pvalue < 0.05
