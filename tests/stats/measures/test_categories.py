"""Levels, missing values and bins."""

import csv
import datetime
import tracemalloc
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import references as plain
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from references import assert_close
from scipy import sparse, stats

import chisift

CODES = np.random.default_rng(0).integers(0, 4, (60, 3))
Y = np.random.default_rng(1).integers(0, 3, 60)
WORDS = np.array(["", "red", "green", "猫"])[CODES]
HOLES = np.array(["blue", "red", "green", None])[CODES]


def score(X, y=Y, method="chi2_categorical", **options):
    return chisift.score(X, y, method, **options)


def pandas_of(levels, dtype=None):
    return pd.DataFrame(
        {j: pd.Series([levels[c] for c in CODES[:, j]], dtype=dtype) for j in range(3)}
    )


def polars_of(dtype):
    return pl.DataFrame(WORDS).cast(dtype)


FORMS = {
    "codes": lambda: CODES,
    "fortran": lambda: np.asfortranarray(CODES),
    "reversed strides": lambda: CODES[::-1, ::-1].copy()[::-1, ::-1],
    "int8": lambda: np.array([-128, -1, 5, 127], np.int8)[CODES],
    "far apart": lambda: np.array([-(2**63), 0, 300, 2**63 - 1])[CODES],
    "one column far apart": lambda: CODES * [1, 1000, 1],
    "uint64": lambda: np.array([0, 1, 2**64 - 2, 2**64 - 1], np.uint64)[CODES],
    "big-endian": lambda: CODES.astype(">i4"),
    "float16": lambda: (CODES - 1.5).astype(np.float16),
    "two zeros": lambda: np.where(np.arange(60)[:, None] % 2, -0.0, 0.0) * (CODES == 0) + CODES,
    "unicode": lambda: WORDS,
    "bytes": lambda: np.array([b"a", b"b", b"\xff", b"\xfe"])[CODES],
    "StringDType": lambda: WORDS.astype(np.dtypes.StringDType()),
    "days": lambda: CODES.astype("datetime64[D]"),
    "months": lambda: CODES.astype("datetime64[M]"),
    "masked": lambda: np.ma.masked_equal(CODES, 2),
    "lists": WORDS.tolist,
    "csr": lambda: sparse.csr_array(CODES),
    "csc": lambda: sparse.csc_matrix(CODES - 2),
    "coo with NaN": lambda: sparse.coo_array(np.where(CODES == 1, np.nan, CODES)),
    "pandas": lambda: pd.DataFrame(WORDS),
    "pandas category": lambda: pandas_of("abcd", pd.CategoricalDtype(list("zabcd"))),
    "pandas mixed category": lambda: pandas_of([1, "a", None, 2.5], "category"),
    "pandas intervals": lambda: pd.DataFrame(CODES).apply(pd.cut, bins=[-1, 0, 1, 2]),
    "pandas periods": lambda: pandas_of(pd.period_range("2020-01", periods=4, freq="M")),
    "pandas nullable": lambda: pandas_of([1, 2, 3, None], "Int64"),
    "pandas mixed": lambda: pandas_of([1, "a", pd.NA, 2.5], object),
    "pandas huge": lambda: pandas_of([1, 2**70, 2**70 + 1, None], object),
    "pandas decimals": lambda: pandas_of([Decimal(i) / 10 for i in range(4)]),
    "pandas UUIDs": lambda: pandas_of([UUID(int=i) for i in range(4)]),
    "arrow intervals": lambda: pa.table(FORMS["pandas intervals"]()),
    "pandas dates": lambda: pandas_of([datetime.date(2020, 1, i + 1) for i in range(4)]),
    "pandas sparse": lambda: pd.DataFrame(CODES).astype(pd.SparseDtype(int, 0)),
    "pandas sparse ones": lambda: pd.DataFrame(CODES).astype(pd.SparseDtype(int, 1)),
    "polars": lambda: polars_of(pl.String),
    "polars categorical": lambda: polars_of(pl.Categorical),
    "polars enum": lambda: polars_of(pl.Enum(["", "red", "green", "猫", "unused"])),
    "polars nulls": lambda: pl.DataFrame(HOLES.tolist(), orient="row"),
    "arrow chunks": lambda: pa.table(
        {str(j): pa.chunked_array([pa.array(part).dictionary_encode() for part in np.split(x, 3)])
         for j, x in enumerate(HOLES.T)}
    ),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_levels_of_any_type_score_as_in_scipy(form):
    tables = [stats.contingency.crosstab(x, Y).count for x in CODES.T]
    expected = [stats.chi2_contingency(table, correction=False)[:3] for table in tables]
    found = score(FORMS[form](), exact=False)
    assert_close(np.transpose([found.score, found.pvalue, found.df]), expected)
    cramer = [stats.contingency.association(table) for table in tables]
    assert_close(score(FORMS[form](), method="cramers_v").score, cramer)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_booleans_are_presence(container):
    expected = chisift.score(CODES > 1, Y, "chi2_docs", "joint").score
    assert_close(score(container(CODES > 1)).score, expected)


@pytest.mark.parametrize("dataset", ["vote.arff", "weather.nominal.arff"])
@pytest.mark.parametrize("missing", ["level", "spread"])
def test_wekas_values(shared, dataset, missing):
    rows = chisift.read(shared / dataset)
    weka = csv.DictReader((shared / "weka-scores.tsv").read_text().splitlines(), delimiter="\t")
    weka = [row for row in weka if (row["dataset"], row["missing"]) == (dataset, missing)]
    for method, column in [
        ("chi2_categorical", "chi2"),
        ("info_gain_categorical", "info_gain_bits"),
    ]:
        found = score(rows.X, rows.y, method, missing=missing).score
        np.testing.assert_allclose(found, [float(row[column]) for row in weka], rtol=1e-9)


@pytest.mark.parametrize("method", plain.OF_LEVELS)
@pytest.mark.parametrize("combine", ["joint", "max", "avg"])
@pytest.mark.parametrize("missing", ["level", "drop", "spread"])
def test_missing_values(method, combine, missing):
    lopsided = [np.where(Y == 0, None, HOLES[:, 0]), np.where(Y == 1, None, Y), np.full(60, None)]
    X, weights = np.column_stack([HOLES, *lopsided]), np.arange(60) % 4 / 3
    expected, p = plain.level_scores(X, Y, method, combine, weights, missing)
    found = score(
        X, Y, method, combine=combine, missing=missing, sample_weight=weights, exact=False
    )
    assert_close(found.score, expected)
    if found.pvalue is not None:
        assert_close(found.pvalue, p)
    counts = chisift.count(X, Y, categorical=True, sample_weight=weights)
    assert_close(counts.score(method, combine, missing=missing).score, expected)


@settings(max_examples=60)
@given(st.lists(st.integers(-40, 40), min_size=12, max_size=60), st.integers(2, 8))
def test_bins_are_quantiles(values, bins):
    x = np.array([*values, 41]) / 4
    assume(len(set(x)) > bins)
    tops = np.quantile(x, np.arange(1, bins) / bins + 1e-12, method="lower")
    tied = [top for top in tops if (tops == top).sum() > 1 and top > x.min()]
    tops = np.sort([*tops, *(x[x < top].max() for top in tied)])
    y, codes = np.arange(len(x)) % 3, np.searchsorted(tops, x)
    for X in (x[:, None], sparse.csr_array(x[:, None])):
        assert_close(score(X, y, bins=bins).score, score(codes[:, None], y, bins=99).score)


def test_bins_are_those_of_qcut_and_nan_is_missing():
    x = np.where(np.arange(60) % 9, np.random.default_rng(0).normal(size=60), np.nan)
    for missing in ("level", "drop"):
        expected = score(pd.DataFrame({"x": pd.qcut(x, 10)}), missing=missing)
        found = score(x[:, None], missing=missing)
        assert_close([found.score, found.df], [expected.score, expected.df])


def test_whole_weights_move_the_bins_as_repeated_rows_do():
    X, weights = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % 5
    repeated = score(X.repeat(weights, axis=0), Y.repeat(weights))
    assert_close(score(X, sample_weight=weights).score, repeated.score)


def test_a_much_repeated_maximum_keeps_a_bin_of_its_own():
    x = np.minimum(np.arange(60.0), 5)
    assert_close(score(x[:, None], x == 5, bins=2).score, [60])


@pytest.mark.parametrize("dtype", [None, "sparse"])
def test_floats_with_many_values_are_cut_and_codes_are_not(dtype):
    frame = pd.DataFrame({"few": np.arange(60) % 5 / 2, "many": np.arange(60) % 20 / 2})
    frame["codes"] = np.arange(60) % 20
    if dtype:
        frame = frame.astype({name: pd.SparseDtype(frame[name].dtype, 0) for name in frame})
    assert score(frame, bins=5, nominal="codes").df.tolist() == [4 * 2, 4 * 2, 19 * 2]


def test_ranking_goes_by_p_where_degrees_of_freedom_differ():
    found = score(np.column_stack([np.arange(60) % 29, np.where(np.arange(60) < 20, Y, 0) > 0]))
    assert found.score[0] > found.score[1]
    assert found.ranking.tolist() == [1, 0]


@pytest.mark.parametrize("order", ["C", "F"])
def test_rare_codes_that_a_sample_misses(order):
    X, y = np.tile(CODES, (200, 1)).copy(order), np.tile(Y, 200)
    X[1, 0], X[2, 1] = 1000, -20
    assert_close(score(X, y).score, score(X.astype(str), y).score)


@pytest.mark.parametrize("method", plain.OF_LEVELS)
def test_an_identifier_is_named_and_costs_no_dense_table(method):
    n = 50_000
    frame, y = pd.DataFrame({"colour": np.arange(n) % 3, "id": np.arange(n)}), np.arange(n) % 500
    score(frame[["colour"]], y, method)
    tracemalloc.start()
    assert "numbers the rows" in score(frame, y, method).not_ranked["id"]
    assert score(frame, y, method, nominal="id").score[1] > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * 500 * 8 / 5
