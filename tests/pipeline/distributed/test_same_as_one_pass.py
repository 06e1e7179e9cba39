"""Any split into partitions gives the scores and the p-values of one pass."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import chisift

N_ROWS = 240
COUNTS = ["visits", "calls", "orders"]
TABLE = ["spend", "age", "plan", "day", "customer_id", *COUNTS]


def customers(seed):
    """Return a table in the order of its classes, so that most partitions lack some."""
    random = np.random.default_rng(seed)
    y = np.sort(random.integers(3, size=N_ROWS))
    words = np.array(["refund", "late", "parcel", "thanks", "broken", "great", "again", "please"])
    table = {
        "spend": np.where(random.random(N_ROWS) < 0.1, np.nan, random.normal(y / 2)),
        "age": random.integers(20, 70, N_ROWS) + 3 * y,
        "plan": random.choice(["basic", "Basic", "plus", None], N_ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(90, size=N_ROWS), "D"),
        "customer_id": np.arange(N_ROWS),
        "body": [" ".join([*random.choice(words, 5), words[c]]) for c in y],
        "y": y,
        "site": random.choice(list("abcd"), N_ROWS),
        "agent": random.integers(30, size=N_ROWS),
        "repeats": random.integers(1, 4, N_ROWS),
        # The first partitions have only whole weights.
        "weight": np.where(np.arange(N_ROWS) < 150, 1, random.random(N_ROWS) + 0.5),
    }
    return pd.DataFrame(table | {name: random.poisson(0.5 + y / 4) for name in COUNTS})


def split(table, seed):
    """Return a Dask frame whose first partitions have no row and one row."""
    cuts = [0, 0, 1, *np.sort(np.random.default_rng(seed).integers(1, N_ROWS, 9)), N_ROWS]
    parts = [table.iloc[a:b] for a, b in itertools.pairwise(cuts)]
    return dd.from_map(lambda i: parts[i], range(len(parts)), meta=table.iloc[:0])


def assert_same(found, expected):
    assert found.features.tolist() == expected.features.tolist()
    assert_allclose(found.score, expected.score, atol=1e-9)
    assert np.nanmin(expected.pvalue) < 1
    assert_allclose(found.pvalue, expected.pvalue, rtol=1e-6)


DESIGNS = [
    {},
    {"given": "site"},
    {"groups": "agent"},
    {"sample_weight": "repeats"},
    {"given": "site", "sample_weight": "repeats"},
]


@pytest.mark.parametrize(("seed", "roles"), [*enumerate([*DESIGNS, {"sample_weight": "weight"}])])
@pytest.mark.parametrize("columns", [TABLE, [*TABLE, "body"]], ids=["columns", "with text"])
def test_a_table(columns, seed, roles):
    table = customers(seed)[[*columns, "y", *roles.values()]]
    found, expected = (chisift.score(each, "y", **roles) for each in (split(table, seed), table))
    assert_same(found, expected)
    assert ("body: refund" in found.features) == ("body" in columns)


@pytest.mark.parametrize(("seed", "roles"), [*enumerate(DESIGNS)])
def test_texts(seed, roles):
    def scores(frame):
        columns = {role: frame[name] for role, name in roles.items()}
        return chisift.count_text(frame["body"], frame["y"], **columns).score()

    table = customers(seed)
    assert_same(scores(split(table, seed)), scores(table))


@pytest.mark.parametrize(
    ("method", "roles"),
    [
        *((name, {}) for name in ("chi2", "chi2_tokens", "chi2_docs", "chi2_trend")),
        ("chi2", {"sample_weight": "repeats"}),
        *((name, {"given": "site"}) for name in ("chi2_docs", "chi2_trend")),
        ("chi2_docs", {"groups": "agent"}),
    ],
    ids=str,
)
def test_an_array_in_blocks(method, roles):
    table = customers(0)
    X, y = table[COUNTS].to_numpy(), table["y"]
    roles = {role: table[name] for role, name in roles.items()}
    found, expected = (
        chisift.score(each, y, method, **roles) for each in (da.from_array(X, (70, 2)), X)
    )
    assert_same(found, expected)


def test_sums_by_group_are_tested_whether_or_not_groups_span_classes():
    table = customers(0)
    X, y, lazy = table[COUNTS], table["y"], da.from_array(table[COUNTS].to_numpy(), (70, 2))
    nested = table["agent"] + 100 * y
    for groups in (nested, table["agent"]):
        assert_same(
            *(chisift.score(each, y, "chi2", groups=groups) for each in (lazy, X.to_numpy()))
        )


@pytest.mark.parametrize("method", ["chi2_categorical", "chi2_docs"])
def test_forward_allows_for_strata(method):
    table = customers(0)[[*(COUNTS if method == "chi2_docs" else TABLE), "y", "site"]]
    found, expected = (
        chisift.score(each, "y", method, "forward", given="site", k=2)
        for each in (split(table, 0), table)
    )
    assert found.ranking[:2].tolist() == expected.ranking[:2].tolist()
    assert_allclose(found.score[found.ranking[:2]], expected.score[found.ranking[:2]])


def test_a_column_that_numbers_the_rows():
    table = customers(0)[["customer_id", *COUNTS, "y"]]
    frame, columns = dd.from_pandas(table, 3), list(table)[:-1]
    assert_allclose(*(chisift.chi2(each[columns], each["y"]) for each in (frame, table)))
    found, expected = (chisift.score(each, "y", "chi2") for each in (frame, table))
    assert_same(found, expected)
    assert found.score[0] == 0
