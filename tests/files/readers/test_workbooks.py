import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from chisift.cli import run
from chisift.files.readers import limits
from chisift.files.writers import write_rows


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, **cells):
        book = openpyxl.Workbook()
        book.active.append(["hidden", "y"])
        book.active.append([1, 2])
        sheet = book.create_sheet("Data")
        book.active.sheet_state, book.active = "hidden", sheet
        for row in rows:
            sheet.append(row)
        for place, value in cells.items():
            sheet[place] = value
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return workbook


def cells_of(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def test_cells_keep_their_types_and_digits(read, workbook, tmp_path):
    rows = [
        ["tiny", "code", "day", "time", "flag", "zip", "y"],
        [1e-10, "1.1", datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, "7", "a\nb"],
        [2e-10, "1.10", datetime(2024, 1, 3), datetime(2024, 1, 3), False, "8", "c"],
    ]
    result = read(workbook(rows), label="y")
    assert result.X.to_pydict() == {
        "tiny": [1e-10, 2e-10],
        "code": ["1.1", "1.10"],
        "day": [date(2024, 1, 2), date(2024, 1, 3)],
        "time": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 3)],
        "flag": [True, False],
        "zip": [7, 8],
    }
    assert not result.warnings
    files = [str(tmp_path / "a.xlsx"), "-o", str(tmp_path / "b.xlsx")]
    assert run(["select", "--label", "y", "-k", "6", *files]) == 0
    assert cells_of(tmp_path / "b.xlsx") == rows


def test_times_and_durations_are_text(read, workbook):
    cells = [
        time(6, 7),
        timedelta(hours=26, minutes=7),
        datetime(2024, 1, 2, 3, 4),
        date(2024, 1, 2),
    ]
    table = read(workbook([list("abcdy"), [*cells, "k"]]), label="y").raw()
    texts = ["06:07:00", "26:07:00", *cells[2:], "k"]
    assert list(table.to_pylist()[0].values()) == texts


def test_the_sheet_that_holds_the_named_columns(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("Column", "Meaning"), ("y", "Outcome"), ("x", "Size"), ("z", "Unused")]:
        book.active.append(row)
    sheet = book.create_sheet("Data")
    for row in [("Survey",), (None, 1), ("x", "y"), (1, "a"), (2, "b")]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    result = read(tmp_path / "a.xlsx", label="Y")
    assert (result.X.to_pydict(), result.labels) == ({"x": [1, 2]}, ["a", "b"])
    assert "sheet 'Data' of 2" in result.notes


def test_a_cell_in_the_margin_is_refused_with_its_row(read, workbook):
    path = workbook([[], [], ["x", "y"], [1, "a"], [], [2, "b"], [3, "a"]], D6="check this")
    with pytest.raises(ValueError, match=r"row 6: there are cells past the last named column"):
        read(path, label="y")


def test_a_hidden_sheet_is_read_only_by_name(read, workbook):
    path = workbook([["x", "y"], [3, 4]])
    assert read(path, label="y").labels == ["4"]
    assert read(path, label="y", sheet="sheet").labels == ["2"]


@pytest.mark.parametrize("error", [b"#DIV/0!", b"#SPILL!", b"#CALC!"])
def test_an_error_is_a_missing_value(read, workbook, tmp_path, error):
    path = workbook([["x", "y"], [1, "a"], ["#N/A", "b"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#N/A", error))
    assert read(tmp_path / "b.xlsx", label="y").X.to_pydict() == {"x": [1, None]}


def test_a_cell_in_the_far_corner(read, workbook):
    with pytest.raises(ValueError, match="40,000,000 cells, which is the limit"):
        read(workbook([["x", "y"], [1, "a"]], XFD1048576=1), label="y")


def test_just_past_each_limit(read, workbook, monkeypatch):
    path = workbook([["x", "y"], [1, "a"]])
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    for limit, most in (("MAX_SHEET_CELLS", 4), ("MAX_WORKBOOK_BYTES", size)):
        monkeypatch.setattr(limits, limit, most - 1)
        with pytest.raises(ValueError, match="which is the limit"):
            read(path, label="y")
        monkeypatch.setattr(limits, limit, most)
    assert read(path, label="y").labels == ["a"]


def test_rows_are_written_exactly(tmp_path):
    values = ["=1+1", "http://a.example", "007", 0.1 + 0.2, 10**15 - 1, 10**15 + 1, float("inf")]
    write_rows(tmp_path / "a.xlsx", ["=a", "n"], [{"=a": value, "n": 1} for value in values])
    expected = ["=a", *values[:5], str(10**15 + 1), None]
    assert [row[0] for row in cells_of(tmp_path / "a.xlsx")] == expected
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].data_type == "s"
