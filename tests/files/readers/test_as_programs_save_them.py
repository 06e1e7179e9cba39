"""Files from other programs are read for what they hold, or refused with the true cause."""

import json
import uuid
from datetime import datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import chisift
from chisift.files.readers import limits


def test_semicolons_between_decimal_commas(read, save):
    lines = [f"{50 + n},{n % 9};1{50 + n},5;{'ab'[n % 2]}" for n in range(30)]
    found = read(save("\n".join(["Gewicht, kg;Höhe, cm;Klasse", *lines])), label="Klasse")
    assert found.X["Höhe, cm"][0].as_py() == 150.5


@pytest.mark.parametrize("ending", ["\r\n\x1a", "\x1a"])
@pytest.mark.parametrize("row", ["no,b", '"no","b"'])
def test_a_closing_control_z_is_no_cell(save, ending, row):
    rows = chisift.read(save("\r\n".join(["y,plan", *["yes,a", row] * 9]) + ending), label="y")
    assert (set(rows.y), set(rows.X["plan"].to_pylist())) == ({"yes", "no"}, {"a", "b"})


def test_a_number_that_a_workbook_stores_is_never_in_doubt(read, tmp_path):
    doses = [980, *(n + 0.125 for n in range(1, 20))]
    columns = {"alone": doses, "mixed": ["12,5", *doses[1:]], "y": [0, 1] * 10}
    pd.DataFrame(columns).to_excel(tmp_path / "a.xlsx", index=False)
    found = read(tmp_path / "a.xlsx", label="y", decimal=",").X.to_pydict()
    assert found == {"alone": doses, "mixed": [12.5, *doses[1:]]}


def test_a_merged_cell_is_in_each_of_its_rows(read, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Plans"], [], ["plan", "n", "y"], ["a", 1, 0], [None, 2, 1], ["b", 3, 0], [None, 4, 1]]
    for row in [*rows, [None, 5, 1]]:
        book.active.append([None, *row])
    for cells in ("B1:D2", "B4:B5", "B6:B7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", label="y").X["plan"].to_pylist() == [*"aabb", None]


def test_a_workbook_is_read_whatever_python_does_with_warnings(read, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error")
    pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read(tmp_path / "a.xlsx", label="y").labels == ["a", "b"]


def test_a_workbook_with_a_password_says_so(read, tmp_path):
    from msoffcrypto.format.ooxml import OOXMLFile

    pd.DataFrame({"x": range(999), "y": 1}).to_excel(tmp_path / "open.xlsx", index=False)
    with (tmp_path / "open.xlsx").open("rb") as plain, (tmp_path / "a.xlsx").open("wb") as locked:
        OOXMLFile(plain).encrypt("word", locked)
    with pytest.raises(ValueError, match="has a password"):
        read(tmp_path / "a.xlsx", label="y")


def test_the_types_that_other_libraries_put_in_parquet(tmp_path):
    path, people = tmp_path / "a.parquet", [uuid.UUID(int=2**127 + n) for n in range(2)]
    pl.DataFrame({"x": pl.Series([-7, 0, 2**100, None], dtype=pl.Int128), "y": 1}).write_parquet(
        path
    )
    assert chisift.read(path, label="y").X["x"].to_pylist() == [-7, 0, 2**100, None]
    months = pd.period_range("2020-01", periods=2, freq="M")
    pd.DataFrame({"x": [1, 2], "y": months}).to_parquet(path)
    assert chisift.read(path, label="y").y.tolist() == ["2020-01", "2020-02"]
    ids = pa.array([each.bytes for each in people], pa.uuid())
    pq.write_table(
        pa.table({"x": [1, 2], "y": pa.array(["[1]", "2"], pa.json_()), "id": ids}), path
    )
    rows = chisift.read(path, label="y", groups="id")
    assert (rows.y.tolist(), rows.groups.to_pylist()) == (["[1]", "2"], list(map(str, people)))


def test_a_partition_named_null_has_no_label(read, tmp_path):
    for name in ("a", "b", "NULL"):
        (tmp_path / f"y={name}").mkdir()
        pq.write_table(pa.table({"x": [1]}), tmp_path / f"y={name}" / "0.parquet")
    assert read(tmp_path, label="y").labels == ["a", "b"]


@pytest.mark.parametrize(
    ("member", "loader"),
    [
        ("_delta_log/0.json", "deltalake"),
        ("metadata/v1.metadata.json", "iceberg_scan"),
        (".hoodie/hoodie.properties", "hudi"),
        ("matrix.mtx.gz", "read_10x_mtx"),
    ],
)
def test_a_folder_of_another_program_gives_the_line_that_loads_it(read, save, member, loader):
    folder = save("", "table/_SUCCESS").parent
    pq.write_table(pa.table({"x": [1], "y": [1]}), folder / "0.parquet")
    save("{}", f"table/{member}")
    with pytest.raises(ValueError, match=loader):
        read(folder, label="y")


@pytest.mark.parametrize(("name", "loader"), [("a.h5", "read_10x_h5"), ("a.h5ad", "read_h5ad")])
def test_so_does_hdf5(read, save, name, loader):
    with pytest.raises(ValueError, match=loader):
        read(save(b"\x89HDF\r\n\x1a\n\0\0\0", name))


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_json_that_is_not_records_names_the_form_that_is(read, save, orient, indent):
    frame = pd.DataFrame({"text": ["good film", "bad film"] * 3, "label": ["a", "b"] * 3})
    with pytest.raises(ValueError, match="orient='records'"):
        read(save(frame.to_json(orient=orient, indent=indent), "a.json"), label="label")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("form", ["\n".join, lambda lines: f"[{','.join(lines)}]"])
def test_json_with_a_key_for_each_row_is_refused(read, save, monkeypatch, form, nested):
    monkeypatch.setattr(limits, "MAX_JSON_GAPS", 10_000)
    rows = ({"y": n % 2} | ({"of": {f"k{n}": 1}} if nested else {f"k{n}": 1}) for n in range(300))
    with pytest.raises(ValueError, match="too many different keys"):
        read(save(form(list(map(json.dumps, rows))), "a.json"), label="y")


def test_json_whose_types_change_far_down(read, save):
    rows = [{"y": "a", "n": 1, "m": 1, "gap": None}] * 9000
    rows.append({"y": "b", "n": 1.5, "m": "many", "gap": 2, "new": 3})
    found = read(save("\n".join(map(json.dumps, rows)), "a.jsonl"), label="y").raw().to_pylist()
    assert (found[0]["new"], found[-1]) == (None, rows[-1])


@pytest.mark.parametrize(
    ("format", "cell", "expected"),
    [
        ("yyyy-MM-dd HH:mm z", "2001-04-03 12:12 PST", datetime(2001, 4, 3, 20, 12)),
        ("yyyy-MM-dd HH:mm Z", "2001-04-03 12:12 GMT+05:30", datetime(2001, 4, 3, 6, 42)),
        (
            "EEE MMM dd HH:mm:ss zzz yyyy",
            "Tue Apr 03 12:12:00 CEST 2001",
            datetime(2001, 4, 3, 10, 12),
        ),
        ("yyyy-MM-dd HH:mm:ss", "2001-04-03 12:12:12.25", datetime(2001, 4, 3, 12, 12, 12, 250000)),
    ],
)
def test_arff_dates_with_a_zone_or_a_fraction(read, save, format, cell, expected):
    content = f"@attribute t date '{format}'\n@attribute y {{a}}\n@data\n'{cell}',a\n"
    assert read(save(content, "a.arff")).X["t"].to_pylist() == [expected]
