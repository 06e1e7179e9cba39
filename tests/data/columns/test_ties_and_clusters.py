"""Bins keep the shape of a column that has ties or tight clusters."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_close
from scipy import sparse, stats

import chisift
from chisift.cli import run
from chisift.data.columns import values
from chisift.data.columns.bins import quantile_tops


def pearson(x, y):
    return stats.chi2_contingency(stats.contingency.crosstab(x, y).count, False).statistic


def score(X, y, **options):
    return chisift.score(X, y, "chi2_categorical", **options)


def bin_sizes(x, n_bins=10):
    x = np.sort(x).astype(float)
    lasts = np.flatnonzero(quantile_tops(np.array([0, len(x)]), x, None, n_bins))
    return np.diff([-1, *lasts, len(x) - 1]).tolist()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, np.float32, lambda X: pd.DataFrame(X).astype(str)]
)
def test_the_rows_beside_a_tie_share_the_other_bins(form, sign):
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(9100), sign * rng.lognormal(8, 1, 900)]
    y = rng.random(len(x)) < np.where(abs(x) > 7000, 0.95, 0.1)
    expected = pearson(np.r_[np.full(9100, -1), pd.qcut(x[9100:], 9, labels=False)], y)
    assert_close(score(form(x[:, None]), y).score, [expected])


def spread(low, n_rows):
    return np.linspace(low + 0.1, low + 0.9, n_rows)


@pytest.mark.parametrize(
    ("parts", "sizes"),
    [
        ([spread(-1, 200), [0] * 9000, spread(0, 700)], [100] * 2 + [9000] + [100] * 7),
        ([spread(-1, 800), [0] * 9000, [1]], [100] * 8 + [9000, 1]),
        ([[0] * 5000, spread(0, 800), [1] * 4000], [5000] + [100] * 8 + [4000]),
        (
            [[0] * 9000, spread(0, 200), [1] * 500, spread(1, 600)],
            [9000, 100, 100, 500] + [100] * 6,
        ),
        ([[0] * 9000, spread(0, 2), [1] * 500, spread(1, 240)], [9000, 502] + [30] * 8),
        ([[0] * 9000, spread(0, 95)], [9000, 32, 31, 32]),
        ([[0] * 9000, spread(0, 59)], [9000, 59]),
        ([[0] * 92, spread(0, 18)], [92, 7, 11]),
        ([[0] * 30, spread(0, 70)], [30] + [10] * 7),
    ],
)
def test_ties_anywhere_leave_even_bins_with_rows_enough(parts, sizes):
    assert bin_sizes(np.concatenate(parts)) == sizes


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0, 1, 1, 2, 7, 40, 300, 5000]), max_size=60), st.integers(2, 20))
def test_whole_weights_give_the_bins_of_repeated_rows_and_never_too_many(weights, n_bins):
    weights = np.array([*weights, 1.0])
    values = np.arange(len(weights), dtype=float)
    marks = quantile_tops(np.array([0, len(values)]), values, weights, n_bins)
    sizes = np.diff([0, *np.cumsum(weights)[marks > 0], weights.sum()]).tolist()
    assert sizes == bin_sizes(np.repeat(values, weights.astype(int)), n_bins)
    assert len(sizes) <= n_bins
    assert min(sizes) > 0
    if np.count_nonzero(weights) > n_bins:
        assert set(weights[weights > 2 * weights.sum() / n_bins]) <= set(sizes)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_scale_of_sampling_weights_does_not_change_the_bins(scale):
    rng = np.random.default_rng(0)
    x, weights = np.r_[np.zeros(2000), spread(0, 135)], rng.uniform(0.9, 1.1, 2135) * scale
    found = score(x[:, None], rng.random(2135) < 0.5, sample_weight=weights, details=True)
    assert found.readings == ["5 bins"]


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_a_label_that_is_mostly_zero_has_all_its_classes(scale):
    rng = np.random.default_rng(0)
    y, weights = np.r_[np.zeros(2000), spread(0, 135)], rng.uniform(0.9, 1.1, 2135) * scale
    found = score(rng.random((2135, 1)) < 0.5, y, label_bins=5, sample_weight=weights)
    assert found.df.tolist() == [4]


def clustered(n_rows):
    """Return columns whose classes differ only inside clusters that rounding would close up."""
    rng = np.random.default_rng(0)
    y, draw = rng.integers(0, 2, n_rows), rng.random(n_rows)
    wide, inside = rng.uniform(-60, 60, n_rows), rng.random(n_rows) + y / 2
    burst = np.where(draw < 0.5, 1.7e15 + 1e12 * wide, 1.71e15 + 1e7 * inside)
    columns = {
        "one": np.where(draw < 0.5, wide, 51.5 + 1e-3 * inside),
        "negative": np.where(draw < 0.5, wide, -51.51 - 1e-3 * inside),
        "several": np.where(draw < 0.4, wide, 10 * np.floor(5 * draw) - 25.3 + 1e-7 * inside),
        "nested": np.where(
            draw < 0.6, np.where(draw < 0.4, wide, 7 + wide / 1e6), 7 + inside / 1e9
        ),
        "gaps": np.where(draw < 0.5, wide, np.where(draw < 0.6, np.nan, 3.3 + 1e-5 * inside)),
        "burst": np.where(draw < 0.01, 0, burst).astype("datetime64[us]"),
    }
    return pd.DataFrame(columns), y


@pytest.mark.parametrize("n_rows", [50_000, 160_000])
def test_a_tight_cluster_is_cut_near_its_quantiles(n_rows):
    frame, y = clustered(n_rows)
    counts = chisift.count(frame, y)
    expected = [pearson(pd.qcut(frame[name], 10).cat.codes, y) for name in frame]
    np.testing.assert_allclose(counts.score().score, expected, rtol=0.1)
    assert_close(score(frame, y).score, counts.score().score)
    assert len(counts._counts.table.values) < 25_000 * frame.shape[1]
    for name in frame:
        rows = counts.lookup(name, classes=1).to_dicts()
        sizes = [row["rows"] for row in rows if "missing" not in row["feature"]]
        np.testing.assert_allclose(np.divide(sizes, sum(sizes)), [0.1] * 10, atol=1 / 128)


@pytest.mark.filterwarnings("ignore")
def test_a_tight_cluster_has_one_score_by_every_route(tmp_path):
    frame, y = clustered(160_000)
    frame = frame[["negative", "nested", "burst"]].assign(y=y)
    expected, selector, parts = score(frame, "y").score, chisift.Selector(k=1), []
    for rows in np.split(np.arange(len(frame)), [300, 60_000, 90_000]):
        selector.partial_fit(frame.iloc[rows], "y")
        chisift.count(frame.iloc[rows], "y").save(tmp_path / "part")
        parts.append(chisift.load(tmp_path / "part"))
    assert_close(selector.scores_, expected)
    assert_close(sum(parts[::-1]).score().score, expected)
    assert_close(score(dd.from_pandas(frame, npartitions=3), "y").score, expected)
    assert_close(score(sparse.csr_array(frame.iloc[:, :2]), y).score, expected[:2])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    run(["rank", str(tmp_path / "rows.csv"), "--label", "y", "--output", str(tmp_path / "a.csv")])
    found = pd.read_csv(tmp_path / "a.csv", index_col="feature").score
    assert_close(found[frame.columns[:3]], expected)


def test_a_burst_of_dates_in_doubt_keeps_its_hours(monkeypatch):
    for name, most in {"MOST_ROUNDED": 1024, "MOST_VALUES": 2048}.items():
        monkeypatch.setattr(values, name, most)
    rng = np.random.default_rng(0)
    y, is_burst = rng.integers(0, 2, 8000), rng.random(8000) < 0.5
    seconds = np.where(is_burst, 35 * 86400 + 3600 * y + rng.integers(0, 3600, 8000), 0)
    seconds += ~is_burst * rng.integers(0, 365 * 86400, 8000)
    times = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, "s"))
    found = score(times.dt.strftime("%d/%m/%Y %H:%M:%S").to_frame("time"), y).score
    np.testing.assert_allclose(found, [pearson(pd.qcut(times, 10).cat.codes, y)], rtol=0.1)


def test_a_cluster_that_the_first_batches_lack_keeps_its_shape():
    frame, y = clustered(160_000)
    frame = (
        frame[["one"]].assign(y=y).iloc[np.argsort(abs(frame.one - 51.5) < 0.002, kind="stable")]
    )
    parts = (chisift.count(frame[at : at + 40_000], "y") for at in range(0, len(frame), 40_000))
    np.testing.assert_allclose(sum(parts).score().score, score(frame, "y").score, rtol=1e-3)


@pytest.mark.parametrize("n_rows", [50_000, 160_000])
def test_rows_that_are_read_again_fall_in_the_bins_that_counted_them(n_rows):
    frame, y = clustered(n_rows)
    for name in ("several", "burst"):
        alone = score(frame[[name]], y).score
        np.testing.assert_allclose(score(frame[[name]], y, combine="forward").score, alone, 1e-6)


@pytest.mark.parametrize("n_rows", [50_000, 160_000])
def test_weights_make_a_cluster_of_a_few_rows(n_rows):
    rng = np.random.default_rng(0)
    x, y, weights = rng.uniform(0, 99, n_rows), rng.integers(0, 2, n_rows), np.ones(n_rows, int)
    x[:50], weights[:50] = 51.5 + 1e-6 * (rng.random(50) + y[:50]), n_rows // 50
    expected = score(x.repeat(weights)[:, None], y.repeat(weights)).score
    assert_close(score(x[:, None], y, sample_weight=weights).score, expected)
    assert expected > 0.7 * n_rows


def test_a_cluster_beside_a_far_larger_tie_keeps_its_shape():
    rng = np.random.default_rng(0)
    x, y = np.r_[rng.uniform(1, 99, 20_000), 51.5 + spread(0, 20_000) / 1e4, 0], np.arange(40_001)
    weights = np.r_[np.ones(40_000), 1e8]
    found = chisift.count(x[:, None], y % 2, categorical=True, sample_weight=weights)
    sizes = sorted(row["rows"] for row in found.lookup(0, classes=1).to_dicts())
    np.testing.assert_allclose(sizes, [40_000 / 9] * 9 + [1e8], rtol=0.08)


@pytest.mark.parametrize("n_rows", [50_000, 300_000])
def test_a_tie_among_rounded_numbers_keeps_every_digit(n_rows):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(n_rows) < 0.4, 49.99, rng.uniform(0, 99, n_rows))
    selector = chisift.TableSelector(1).fit(pd.DataFrame({"price": x}), x == 49.99)
    assert selector.get_feature_names_out().tolist() == ["price = 49.99"]
    assert_close(score(x[:, None], x == 49.99).score, [n_rows])
