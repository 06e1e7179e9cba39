"""Tables that are written a batch at a time."""

import csv
import io
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chisift.files.readers.cells import guarded
from chisift.files.readers.dataset import Style
from chisift.files.writers import tables, write_table
from chisift.files.writers.delimited import write_delimited

CELLS = st.none() | st.text("a1.,;\t\r\n \"'=+-@e＝é\xa0\u2003\x1c", max_size=4)


def spreadsheet_text(cell):
    return guarded(pa.array([cell]))[0].as_py()


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), min_size=1, max_size=6)),
    st.sampled_from(",;\t '"),
    st.integers(0, 6),
)
def test_delimited_text_is_what_the_csv_module_writes(rows, delimiter, cut):
    names = [cell or "" for cell in rows[0]]
    table = pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names)
    plain = [[cell or "" for cell in row] for row in [names, *rows]]
    expected, found = io.StringIO(), io.BytesIO()
    csv.writer(expected, delimiter=delimiter).writerows(map(spreadsheet_text, row) for row in plain)
    n_guarded = write_delimited(found, [table[:cut], table[cut:]], delimiter, header=True)
    assert found.getvalue().decode() == expected.getvalue()
    assert n_guarded == sum(spreadsheet_text(cell) != cell for row in plain for cell in row)


def test_threads_keep_the_order_of_rows():
    found = io.BytesIO()
    write_delimited(found, [pa.table({"x": np.arange(700_000) % 7 / 2})], ",", False, n_threads=3)
    assert found.getvalue() == b"0\r\n0.5\r\n1\r\n1.5\r\n2\r\n2.5\r\n3\r\n" * 100_000


def test_typed_cells_in_csv(tmp_path):
    columns = {
        "n": [-1, None],
        "x": [-0.5, math.nan],
        "level": pa.array(["+ve", "a,b"]).dictionary_encode(),
        "list": [[1, 2], None],
        "none": pa.nulls(2),
    }
    (note,) = write_table(tmp_path / "a.csv", [pa.table(columns)], Style("parquet", header=False))
    assert (tmp_path / "a.csv").read_bytes() == b'-1,-0.5,\'+ve,"[1, 2]",\r\n,,"a,b",,\r\n'
    assert "1 cell" in note
    assert "formula_guard" in note


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_batches_are_let_go_as_they_are_written(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(tables, "_ROW_GROUP", 20_000)
    held, path = [], tmp_path / f"a.{suffix}"

    def batches():
        for start in range(0, 40_000, 1000):
            held.append(pa.total_allocated_bytes())
            yield pa.table({"n": range(start, start + 1000)})

    write_table(path, batches(), Style("csv", header=False))
    assert max(held[20:]) - max(held[:20]) < 16_000  # two batches
    if suffix == "parquet":
        assert pq.read_table(path)["n"].to_pylist() == list(range(40_000))
    else:
        assert len(path.read_text().splitlines()) == 40_000


def test_too_many_rows_for_excel_stop_the_stream(tmp_path):
    batches = iter([pa.table({"n": pa.nulls(2**19)})] * 5)
    with pytest.raises(ValueError, match="more rows than Excel allows"):
        write_table(tmp_path / "a.xlsx", batches, Style("csv"))
    assert (len(list(batches)), list(tmp_path.iterdir())) == (3, [])


def test_nanoseconds_are_kept(tmp_path):
    table = pa.table({"t": pa.array([1, None], pa.timestamp("ns"))})
    write_table(tmp_path / "a.jsonl", [table], Style("parquet"))
    rows = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert [row["t"] for row in rows] == ["1970-01-01 00:00:00.000000001", None]
