"""Counts of tables add exactly, in batches, through files and on Dask."""

import pickle
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from references import OF_LEVELS, assert_close
from scipy import sparse

import chisift
from chisift.counting import categories

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(0, 3, 240)
FRAME = pd.DataFrame(
    {
        "age": np.sort(RANDOM.integers(0, 80, 240)) + 9 * Y,
        "zip": RANDOM.integers(0, 6, 240) * 3 + Y,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(240) // 4 + Y, "D"),
        "late": pd.array(np.where(np.arange(240) < 100, None, np.arange(240) // 4), "Int64"),
    }
)
BATCHES = [slice(0, 7), slice(7, 100), slice(100, 240)]


def count(X, y=Y, **options):
    return chisift.count(X, y, categorical=True, **options)


def assert_alike(found, expected):
    assert_close(found.score, expected.score)
    assert (found.pvalue is None) == (expected.pvalue is None)
    if expected.pvalue is not None:
        assert_close([found.log10_pvalue, found.df], [expected.log10_pvalue, expected.df])


def listed(counts):
    return {
        (row["class"], row["feature"]): round(row["score"], 7) for row in counts.top(999).to_dicts()
    }


@pytest.mark.parametrize("options", [{}, {"bins": "mdl"}, {"numeric": "zip", "nominal": "age"}])
def test_whole_numbers_and_dates_add_exactly(options, tmp_path):
    whole, parts = count(FRAME, **options), []
    selector = chisift.Selector("chi2_categorical", 2, **options)
    for rows, step in zip(BATCHES, [1, -1, 1], strict=True):
        count(FRAME[rows].iloc[:, ::step], Y[rows], **options).save(tmp_path / "part")
        parts.append(pickle.loads(pickle.dumps(chisift.load(tmp_path / "part"))))
        selector.partial_fit(FRAME[rows], Y[rows])
    lazy = dd.from_pandas(FRAME.assign(y=Y), npartitions=3)
    for counts in (sum(parts), count(lazy[list(FRAME)], lazy.y, **options)):
        assert_alike(counts.score(), whole.score())
        assert listed(counts) == listed(whole)
    assert_close(selector.scores_, whole.score().score)


def test_named_columns_of_a_dask_array_in_strips():
    X, options = (
        FRAME[["zip", "age", "age"]].to_numpy(),
        {"numeric": "c", "nominal": "b", "feature_names": [*"abc"]},
    )
    found = count(da.from_array(X, (100, 2)), **options).score()
    assert_alike(found, count(X, **options).score())
    assert found.df[1] > found.df[2] == 18


def test_floats_that_were_few_in_each_batch_are_cut_in_their_sum():
    X, parts = np.arange(240)[:, None] // 8 / 4, np.split(np.arange(240), 4)
    assert_alike(sum(count(X[rows], Y[rows]) for rows in parts).score(), count(X).score())


def test_a_tied_value_keeps_its_own_bin_in_a_sum():
    def part(n_zeros, low):
        x = np.r_[np.linspace(low, low / 2, 60 - n_zeros), np.zeros(n_zeros), np.arange(1, 21)]
        return count(x[:, None], x < 0, bins=3)

    def bins(counts):
        return {feature.removeprefix("0 = ") for _, feature in listed(counts)}

    assert bins(part(50, -1) + part(55, -9)) == {"(-inf, 0)", "0", "(0, inf)"}
    assert_close((part(50, -1) + part(55, -9)).score().score, [160])


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (
            lambda: (count(FRAME, numeric="age"), count(FRAME, nominal="age")),
            "'age' is not read in the same way",
        ),
        (lambda: (count(FRAME), count(FRAME.iloc[:, 1:])), "only one has the column 'age'"),
        (
            lambda: [count(FRAME, bins={"age": [n]}) for n in (20, 30)],
            "bins of column 'age' differ",
        ),
        (lambda: (count(FRAME), count(FRAME, np.array([*"abc"])[Y])), "mix int and str"),
    ],
)
def test_what_cannot_be_added(pair, message):
    one, other = pair()
    with pytest.raises(ValueError, match=message):
        (one + other).score()


@pytest.mark.parametrize(
    "later", ["high", FRAME.day, FRAME.age / 3], ids=["text", "days", "floats"]
)
def test_a_batch_that_changes_a_columns_type_gives_the_result_of_one_pass(later):
    batches = [pd.DataFrame({"x": x}, FRAME.index) for x in (FRAME.age / 2, later)]
    whole = pd.DataFrame({"x": [*batches[0].x.astype(str), *batches[1].x.astype(str)]})
    expected = chisift.score(whole, np.r_[Y, Y])
    for first, second in (batches, batches[::-1]):
        selector = chisift.Selector(k=1).partial_fit(first, Y).partial_fit(second, Y)
        assert_close(selector.scores_, expected.score)


def thin():
    X = RANDOM.integers(-1, 3, (240, 8)) * (RANDOM.random((240, 8)) < 0.03) * 1.0
    X[:, 0], X[:, 1], X[:, 2] = 0, 1, np.where(Y == 1, np.nan, X[:, 2])
    X[:, 3] = RANDOM.normal(size=240) * (RANDOM.random(240) < 0.4)
    return X


@pytest.mark.parametrize("missing", ["level", "drop", "spread"])
@pytest.mark.parametrize("weights", [None, np.arange(240) % 4 / 3])
def test_implied_zeros_change_no_score(missing, weights, monkeypatch):
    monkeypatch.setattr(categories, "_STORED_ZEROS", 0)
    X, y = thin(), np.where(Y == 1, 99, np.arange(240) % 13)
    found, expected = (
        count(each, y, missing=missing, sample_weight=weights) for each in (sparse.csr_array(X), X)
    )
    assert found._counts.table.implied.any()
    assert_alike(found.score(), expected.score())
    assert listed(found) == listed(expected)
    for method in OF_LEVELS:
        for combine in ("joint", "max", "avg"):
            assert_close(found.score(method, combine).score, expected.score(method, combine).score)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y > 0, Y < 2])])
def test_implied_zeros_add_and_are_saved(y, monkeypatch, tmp_path):
    monkeypatch.setattr(categories, "_STORED_ZEROS", 0)
    X = np.nan_to_num(thin() * 9).astype(int)
    rest = count(sparse.csr_array(X[100:]), y[100:], numeric=3)
    (count(X[:100], y[:100], numeric=3) + rest).save(tmp_path / "sum")
    lazy = da.from_array(X, (100, 3)).map_blocks(sparse.csr_matrix)
    expected = count(X, y, numeric=3).score()
    for counts in (chisift.load(tmp_path / "sum"), count(lazy, y, numeric=3)):
        assert_alike(counts.score(), expected)
        assert counts.score().select(alpha=0.9).tolist() == expected.select(alpha=0.9).tolist()


@pytest.mark.filterwarnings("ignore:The labels are numbers")
def test_a_sparse_matrix_with_many_classes_costs_no_dense_table():
    n_classes, n_features = 2000, 20_000
    rows, columns = RANDOM.integers(0, [[6000], [n_features]], (2, 40_000))
    X, y = sparse.csr_array((np.ones(40_000), (rows, columns))), np.arange(6000) % n_classes
    expected = chisift.score(X, y, "chi2_docs", "joint").score
    chisift.score(X[:50, :50] > 0, y[:50], "chi2_categorical")
    tracemalloc.start()
    found = chisift.score(X > 0, y, "chi2_categorical")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(found.score, expected)
    assert peak < 8 * n_classes * n_features / 10


@pytest.mark.parametrize("n_days", [2, 30])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pa.timestamp("s"), pa.timestamp("ns")),
        (pa.date32(), pa.timestamp("ms")),
        (pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("ns", "Asia/Tokyo")),
        (pa.timestamp("ns", "UTC"), pa.timestamp("s", "America/Lima")),
    ],
)
def test_equal_dates_are_one_level_in_any_unit_or_zone(one, other, n_days):
    rng = np.random.default_rng(0)
    days, y = rng.integers(n_days, size=200), rng.integers(2, size=200)
    dates = pa.array(86_400 * (18_000 + days), pa.timestamp("s"), mask=rng.random(200) < 0.1)
    halves = (pa.table({"t": each}) for each in (dates[:100].cast(one), dates[100:].cast(other)))
    parts = zip(halves, np.split(y, 2), strict=True)
    added = sum(chisift.count(X, labels, categorical=True) for X, labels in parts).score()
    whole = chisift.score(pa.table({"t": dates}), y, "chi2_categorical")
    assert (added.score, added.df) == (pytest.approx(whole.score), whole.df)


def test_times_truths_and_dates_add_by_value():
    def counted(stored):
        values = pa.array([0, 1], pa.int32() if stored == pa.time32("s") else pa.int64())
        return chisift.count(pa.table({"x": values.cast(stored)}), [0, 1], categorical=True)

    assert (counted(pa.bool_()) + counted(pa.int64()) + counted(pa.float64())).score().df == [1]
    assert (counted(pa.time32("s")) + counted(pa.time64("us"))).score().df == [2]
    assert (counted(pa.timestamp("s")) + counted(pa.timestamp("s", "UTC"))).score().df == [1]


@pytest.mark.parametrize("missing", ["drop", "spread"])
def test_lists_leave_out_the_missing_rows_of_each_column(missing):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    x = np.where(rng.random(300) < 0.3 * y, None, rng.choice(list("abc"), 300))
    X, known = pd.DataFrame({"x": x, "other": y % 2 == 0}), pd.notna(x)
    ours = chisift.count(X, y, categorical=True, missing=missing)
    theirs = chisift.count(X[known], y[known], categorical=True)
    assert (
        ours.lookup("x")
        .to_pandas()
        .iloc[:, :-2]
        .equals(theirs.lookup("x").to_pandas().iloc[:, :-2])
    )
    tops = [
        {(row["class"], row["feature"], row["score"]) for row in each.top() if row["feature"] > "x"}
        for each in (ours, theirs)
    ]
    assert tops[0] == tops[1] != set()
