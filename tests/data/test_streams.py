"""Tables that are read a batch at a time give the rows that they hold, in order."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import chisift
from chisift.data import streams
from chisift.data.streams import arrow_batches, is_stream, select_lazily, stream_names

#: Each name means something else in Polars' patterns, in SQL, or in Arrow's paths.
NAMES = ["^a.*$", "*", 'say "x", y', ".b"]
TABLE = pa.table(
    [np.arange(3000), [f"word{i % 7}" for i in range(3000)], np.arange(3000) / 7, [True] * 3000],
    NAMES,
)


class Exporter:
    """An object of some other library, which has only the stream interface."""

    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


SOURCES = {
    "polars": lambda table: pl.from_arrow(table).lazy(),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
    "dataset": ds.dataset,
    "scanner": lambda table: ds.dataset(table).scanner(),
    "reader": lambda table: table.to_reader(100),
    "exporter": Exporter,
}


@pytest.fixture(params=SOURCES)
def source(request):
    return SOURCES[request.param]


def rows(stream):
    return pa.concat_tables(arrow_batches(stream)).to_pydict()


def test_the_names_are_known_without_using_up_the_rows(source):
    stream = source(TABLE)
    assert is_stream(stream)
    assert stream_names(stream) == NAMES
    assert rows(stream) == TABLE.to_pydict()


def test_what_is_in_memory_is_no_stream():
    frames = [TABLE, TABLE.to_batches()[0], TABLE.to_pandas(), pl.from_arrow(TABLE)]
    columns = [TABLE[0], pd.Series([1]), pl.Series([1])]
    assert not any(map(is_stream, [*frames, *columns, np.eye(2), sparse.eye(2), [], "a", None]))


def test_batches_are_gathered_or_cut_to_size(source, monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_BYTES", 10_000)
    tables = list(arrow_batches(source(TABLE)))
    assert len(tables) > 3
    assert all(9_000 < table.nbytes < 21_000 for table in tables[:-1])
    assert pa.concat_tables(tables).to_pydict() == TABLE.to_pydict()


def test_a_reader_is_not_copied_or_read_ahead(monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_BYTES", 10_000)
    batches = iter(TABLE.to_batches(100))
    first = next(arrow_batches(pa.RecordBatchReader.from_batches(TABLE.schema, batches)))
    assert first[0].chunk(0).buffers()[1].address == TABLE[0].chunk(0).buffers()[1].address
    assert len(first) + sum(map(len, batches)) == len(TABLE)


@pytest.mark.parametrize("names", [NAMES[:1], NAMES[1:], NAMES[::-1]])
def test_selected_columns_stay_lazy(source, names):
    stream = source(TABLE)
    selected = select_lazily(stream, names)
    kinds = {ds.InMemoryDataset: ds.Scanner, Exporter: pa.RecordBatchReader}
    assert type(selected) is kinds.get(type(stream), type(stream))
    assert stream_names(selected) == names
    assert rows(selected) == TABLE.select(names).to_pydict()


def test_a_filtered_dataset_of_files(tmp_path):
    for i in range(3):
        part = pa.table({"n": np.arange(10 * i, 10 * i + 10), "other": np.ones(10)})
        pq.write_table(part, tmp_path / f"{i}.parquet", row_group_size=4)
    dataset = ds.dataset(tmp_path).filter(ds.field("n") > 4)
    assert rows(dataset)["n"] == list(range(5, 30))
    assert rows(select_lazily(dataset, ["n"])) == {"n": list(range(5, 30))}
    assert dataset.format.default_fragment_scan_options.pre_buffer


def test_an_empty_stream_is_refused(source):
    with pytest.raises(ValueError, match="has no rows"):
        rows(source(TABLE[:0]))


def test_a_used_up_stream_is_refused():
    reader = TABLE.to_reader()
    scanner = ds.Scanner.from_batches(TABLE.to_reader())
    for stream in (reader, scanner):
        rows(stream)
        with pytest.raises(ValueError, match="used up"):
            rows(stream)


def test_a_stream_of_one_column_is_refused():
    with pytest.raises(ValueError, match="cannot be read as a table"):
        rows(Exporter(TABLE[0]))


def test_types_become_plain():
    views = pa.table({"a": pa.array(["x"], pa.string_view())})
    assert next(arrow_batches(views.to_reader())).schema.types == [pa.large_string()]
    wide = pl.LazyFrame({"a": pl.Series([1, 2], dtype=pl.Int128)})
    assert rows(wide) == {"a": [1, 2]}


@pytest.mark.slow
def test_polars_and_duckdb_stay_optional():
    program = """
import sys, pyarrow as pa
from chisift.data.streams import arrow_batches, select_lazily
list(arrow_batches(select_lazily(pa.table({"a": [1]}).to_reader(), ["a"])))
assert not {"polars", "duckdb"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_partial_fit_pairs_a_long_stream_with_labels_given_apart(monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_BYTES", 500)
    rng = np.random.default_rng(0)
    table, y = pa.table({name: rng.poisson(2, 300) for name in "abc"}), rng.integers(0, 2, 300)
    streamed = chisift.Selector("chi2", k=1).partial_fit(table.to_reader(50), y)
    expected = chisift.Selector("chi2", k=1).fit(table, y)
    np.testing.assert_allclose(streamed.scores_, expected.scores_)
