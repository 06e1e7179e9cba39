"""Terms, labels, columns and file names stay text, in a terminal and in a spreadsheet."""

import csv
import io
import re
from pathlib import Path

import pytest

NAMES = [
    "\x1b[31mred",
    "[bold]x[/]",
    "[/oops]",
    ":smile:",
    "=1+1",
    "@SUM(A1)",
    "a\u202eb",
    "\x9b2J",
]
FILE = "[red]\x1b]0;title\x07.csv"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(autouse=True)
def hostile(folder, save_rows):
    """The names as columns, as their levels, and as labels."""
    save_rows(FILE, [[*NAMES, "label"], *[[name] * (len(NAMES) + 1) for name in NAMES * 2]])


@pytest.mark.parametrize("flags", ["", "--direction present", "--text 2"])
def test_tables_show_them_as_they_are(chisift, flags):
    shown = chisift(f"rank --label label {flags}", FILE)
    assert not CONTROL.search(shown.out + shown.err)
    for literal in (r"\x1b[31mred", "[bold]x[/]", "[/oops]", ":smile:", r"[red]\x1b]0;title"):
        assert literal in shown.out


@pytest.mark.parametrize(
    "flags", ["--text absent", "--label absent", "--label label --class absent", "--\x1b"]
)
def test_errors_do_too(chisift, flags):
    assert not CONTROL.search(chisift(f"rank {flags}", FILE, status=2).err)


@pytest.mark.parametrize("flags", ["", "--direction present"])
def test_csv_has_no_formulas(chisift, flags):
    text = chisift(f"rank --label label --format csv {flags}", FILE).out
    cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {"'=1+1", "'@SUM(A1)"} <= cells
    assert not any(cell.startswith(("=", "@")) or CONTROL.search(cell) for cell in cells)


def test_json_keeps_them_exactly(chisift):
    shown = chisift("rank --label label --format json", FILE)
    assert not CONTROL.search(shown.out)
    assert {row["feature"] for row in shown.records} == set(NAMES)


def test_selected_files(chisift):
    chisift("select --label label -o kept.csv", FILE)
    assert not re.search("(^|,)[=@]", Path("kept.csv").read_text("utf-8"), re.MULTILINE)
    chisift("select --label label --text 2 -o kept.npz", FILE)
    assert not CONTROL.search(Path("kept.labels.txt").read_text("utf-8"))
