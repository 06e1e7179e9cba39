"""A table has one ranking, whatever holds it and however its rows are split."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_close

import chisift
from chisift.data.columns import bins, encoding, floats, values


def drifting(seed, n_rows):
    """Return a table whose columns change along its rows, so that no batch is typical."""
    rng, drift = np.random.default_rng(seed), np.linspace(0, 1, n_rows)
    y = rng.integers(0, 3, n_rows)
    price = (rng.lognormal(3 + 2 * drift + 0.2 * y)).round(2)
    return pd.DataFrame(
        {
            "level": rng.normal(4 * drift + 0.3 * y),
            "tiny": rng.normal(size=n_rows) * 10.0 ** rng.integers(-9, 9, n_rows),
            "mostly_zero": rng.exponential(1 + y) * (rng.random(n_rows) < 0.3),
            "whole_at_first": np.where(drift < 0.8, y + rng.integers(0, 4, n_rows), price),
            "empty_at_first": np.where(drift < 0.5, np.nan, price),
            "price": [f"${each:,.2f}" for each in price],
            "late_word": np.where(drift < 0.9, rng.integers(0, 5, n_rows).astype(str), "other"),
            "plan": rng.choice(["basic", "Basic ", "pro", None], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((900 * drift + y) // 1, "D"),
            "id": np.arange(n_rows),
            "y": y,
        }
    )


def assert_alike(found, expected):
    assert found.features.tolist() == expected.features.tolist()
    assert found.not_ranked.keys() == expected.not_ranked.keys()
    assert_close([found.score, found.log10_pvalue], [expected.score, expected.log10_pvalue])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sets(st.integers(1, 399), max_size=5), st.booleans())
def test_any_split_gives_the_scores_of_one_pass(seed, cuts, is_rounded):
    frame = drifting(seed, 400)
    parts = [frame.iloc[rows] for rows in np.split(np.arange(400), sorted(cuts))]
    with pytest.MonkeyPatch.context() as patch:
        # With low limits a small table is rounded, as a tall one would be.
        for module in (bins, encoding, floats, values) if is_rounded else ():
            patch.setattr(module, "MOST_ROUNDED", 64)
            patch.setattr(module, "MOST_VALUES", 256, raising=False)
            patch.setattr(module, "COUNTED_PARTS", 4, raising=False)
            patch.setattr(module, "SCORED_PARTS", 2, raising=False)
        expected, selector = chisift.score(frame, "y"), chisift.Selector(k=3)
        for part in parts:
            selector.partial_fit(part, "y")
        assert_close(selector.scores_, expected.score)
        assert_alike(sum(chisift.count(part, "y") for part in parts[::-1]).score(), expected)


def reader(table):
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(70))


@pytest.mark.parametrize(
    "source",
    [
        lambda table: table,
        pl.from_arrow,
        lambda table: pl.from_arrow(table).lazy(),
        duckdb.from_arrow,
        pyarrow.dataset.dataset,
        reader,
        lambda table: dd.from_pandas(table.to_pandas(), npartitions=4),
    ],
    ids=["arrow", "polars", "lazy", "duckdb", "dataset", "stream", "dask"],
)
@pytest.mark.parametrize("role", [None, "sample_weight", "given", "groups"])
def test_every_source_gives_the_frames_scores(source, role):
    frame = drifting(0, 400)
    frame["role"], options = np.arange(400) % 40 + 1, {role: "role"} if role else {}
    if role == "given":
        frame["role"] = frame["role"].map("site {}".format)
    expected = chisift.score(frame, "y", **options)
    assert list(expected.not_ranked) == ["id"]
    table = pa.Table.from_pandas(frame, preserve_index=False)
    assert_alike(chisift.score(source(table), "y", **options), expected)


def test_a_tall_column_of_floats_adds():
    frame = drifting(0, 150_000)[["level", "tiny", "mostly_zero", "empty_at_first", "y"]]
    parts = (frame.iloc[start : start + 40_000] for start in range(0, len(frame), 40_000))
    assert_alike(sum(chisift.count(part, "y") for part in parts).score(), chisift.score(frame, "y"))


def test_whole_numbers_in_an_array_are_read_as_in_a_frame():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    X = np.column_stack([rng.normal(50 + 8 * y, 12).astype(int), rng.integers(0, 3, 600)])
    frame = pd.DataFrame(X)
    for array in (X, X.astype(float), X.astype(str), X.tolist()):
        found, expected = (chisift.score(each, y, "chi2_categorical") for each in (array, frame))
        assert (found.score.tolist(), found.df.tolist()) == (expected.score.tolist(), [9, 2])


def test_partial_fit_in_file_order_on_real_data(shared):
    frame, selector = pd.read_parquet(shared / "bank.parquet"), chisift.Selector(k=3)
    for start in range(0, len(frame), 5000):
        selector.partial_fit(frame.iloc[start : start + 5000], "y")
    scores = dict(zip(selector.feature_names_in_, selector.scores_, strict=True))
    assert round(scores["euribor3m"]) == 6056


@pytest.mark.parametrize("n_rows", [300, 40_000, pytest.param(140_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("combine", ["joint", "forward"])
def test_measurements_that_are_cut_at_once_have_the_bins_of_their_counts(n_rows, combine):
    rng = np.random.default_rng(0)
    y, normal = rng.integers(0, 3, n_rows), rng.normal(size=n_rows)
    columns = [normal + y, normal.round(1), normal.clip(-0.5, 0.5), np.where(y, normal, np.nan)]
    columns += [np.where(normal > 1.5, np.inf, normal), np.where(normal > -1, 0.0, normal) + 0.5]
    frame = pd.DataFrame(np.transpose(columns))
    found = chisift.score(frame, y, combine=combine, details=True)
    # Weights of 1 change nothing, but with them every value is counted.
    expected = chisift.score(frame, y, combine=combine, details=True, sample_weight=np.ones(n_rows))
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())


def test_partial_fit_cannot_go_on_from_bins(monkeypatch):
    frame = drifting(0, 400)[["level", "y"]]
    twice = chisift.Selector(k=1).fit(frame, "y").partial_fit(frame, "y")
    assert_close(twice.scores_, chisift.score(pd.concat([frame] * 2), "y").score)
    monkeypatch.setattr("chisift.plan._KEPT_CELLS", 100)
    with pytest.raises(ValueError, match="Use partial_fit for the first batch too"):
        chisift.Selector(k=1).fit(frame, "y").partial_fit(frame, "y")
