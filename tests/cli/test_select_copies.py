"""`select` copies cells, keeps every row of --apply-to, and writes wherever it is asked to."""

import os
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import chisift as library

N = 120
SIZE = np.random.default_rng(0).permutation(N)
Y = np.where(SIZE > 50, "+ve", "-ve")
DAYS = [date(1950, 1, 13) + timedelta(97 * n) for n in SIZE.tolist()]
#: Cells that a number or a date would not hold whole.
KEPT_AS_TEXT = {
    "seat": [f"{n}A" for n in SIZE],
    "well": [f"{n // 9 + 1}E{n % 3 + 1}" for n in SIZE],
    "balance": [f"{'' if n % 3 else '-'}${900 + 37 * n:,}" for n in SIZE],
    "change": [f"{(n - 60) / 8:+.1f}%" for n in SIZE],
    "born": [f"{day:%m/%d/%y}" for day in DAYS],
    "zoned": [f"{day} 10:30:00 -0800" for day in DAYS],
    "month": [f"{day:%Y-%m}" for day in DAYS],
    "named month": [f"{day:%b %Y}" for day in DAYS],
    "phone": [f"+1555123456{n // 12}" for n in SIZE],
    "mark": [["(1)", "(2)", "3"][n // 40] for n in SIZE],
    "gene": [["2310009E13", "12", "1e400"][n // 40] for n in SIZE],
    "tick": [f"{day} 10:00:00.123456789" for day in DAYS],
    "clock": [f"{n // 12:02}:{n % 12 * 5:02}" for n in SIZE],
    "handle": [["@ann", "=1+1", "'@bob", "''-x", "'tis"][n // 24] for n in SIZE],
}


def scores_of(path):
    rows = library.read(path, label="y")
    return rows.y.tolist(), library.score(rows.X, rows.y).score.round(9).tolist()


def test_cells_that_hold_more_than_a_number_stay_as_they_are(chisift):
    pd.DataFrame(KEPT_AS_TEXT | {"y": Y}).to_parquet("a.parquet")
    chisift("select a.parquet --label y --percentile 100 -o a.csv")
    chisift("select a.csv --label y --percentile 100 -o b.parquet")
    assert pq.read_table("b.parquet").to_pydict() == KEPT_AS_TEXT | {"y": Y.tolist()}
    written = pd.read_csv("a.csv", dtype=str)
    assert written.balance.tolist() == KEPT_AS_TEXT["balance"]
    assert written.change.tolist() == KEPT_AS_TEXT["change"]
    assert set(written.y) == {"'+ve", "'-ve"}


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet", "xlsx", "arff"])
def test_what_is_written_ranks_as_what_was_read(chisift, format):
    typed = {
        "wait": pd.to_timedelta(SIZE * 1000, "s"),
        "ratio": np.where(SIZE > 100, np.inf, SIZE / 7),
        "long": 2**60 + SIZE // 30,
        "stamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(SIZE, "us") * 1001,
    }
    # A workbook holds no microseconds, and in ARFF any text is a level.
    lacks = {"xlsx": ["stamp"], "arff": ["stamp", "wait", *KEPT_AS_TEXT]}.get(format, [])
    pd.DataFrame(KEPT_AS_TEXT | typed | {"y": Y}).drop(columns=lacks).to_parquet("a.parquet")
    chisift(f"select a.parquet --label y --percentile 100 -o b.{format}")
    assert scores_of(f"b.{format}") == scores_of("a.parquet")


@pytest.mark.parametrize("shows_its_mark", [True, False])
def test_thousands_are_written_as_they_were_ranked_or_else_copied(chisift, shows_its_mark):
    sales = [f"{1000 + 37 * n:,}".replace(",", ".") for n in SIZE]
    frame = pd.DataFrame({"sales": sales, "share": "1,5" if shows_its_mark else "1", "y": Y})
    frame.to_csv("a.csv", sep=";", index=False)
    chisift("select a.csv --label y -k 1 -o b.parquet")
    expected = (1000 + 37 * SIZE).tolist() if shows_its_mark else sales
    assert pq.read_table("b.parquet")["sales"].to_pylist() == expected


def test_another_file_is_read_as_training_was(chisift):
    days = [f"{date(2023, 1, 1) + timedelta(3 * n):%d/%m/%Y}" for n in SIZE.tolist()]
    train = {"day": days, "code": [f"{n // 8:02}" for n in SIZE], "dose": SIZE / 4, "y": Y}
    pd.DataFrame(train).to_csv("a.csv", index=False)
    Path("t.csv").write_text("day,code,dose\n03/11/2023,10,1\n04/12/2023,11,2\n")
    chisift("select a.csv --label y -k 3 -o b.parquet --apply-to t.csv")
    found = pq.read_table("b-t.parquet")
    assert found.to_pylist()[0] == {"day": date(2023, 11, 3), "code": "10", "dose": 1}
    assert found.schema == pq.read_schema("b.parquet").remove(3)


@pytest.mark.parametrize("output", ["b.csv", "b.parquet", "b.npz"])
def test_another_file_keeps_every_row(chisift, output):
    rows = ["new,refused,n/k,", *["Oslo,no,1.5,2"] * 6, ",,,", "not at home,,,", "Total,,9,12"]
    Path("t.csv").write_text("\n".join(["town,smoker,dose,visits", *rows]))
    chisift(f"select patients.csv --label outcome -k 3 -o {output} --apply-to t.csv")
    readers = {"b.csv": pd.read_csv, "b.parquet": pd.read_parquet}
    if output in readers:
        assert len(readers[output](output.replace("b", "b-t", 1))) == len(rows)
    else:
        assert len(Path("b-t.labels.txt").read_text().splitlines()) == len(rows)


def test_another_file_declares_the_levels_of_training(chisift):
    pd.DataFrame({"town": np.array(["a", "b", "c"])[SIZE // 40], "y": Y}).to_csv("a.csv")
    Path("t.csv").write_text("town,y\nb,-ve\nb,-ve\n")
    chisift("select a.csv --label y -o b.arff --apply-to t.csv")
    ours, theirs = (Path(name).read_text().split("@DATA")[0] for name in ("b.arff", "b-t.arff"))
    assert ours == theirs


def test_the_guard_can_be_turned_off(chisift):
    pq.write_table(pa.table({"=x": KEPT_AS_TEXT["handle"], "y": Y}), "a.parquet")
    said = chisift("select a.parquet --label y -o b.csv --no-formula-guard").err
    assert pd.read_csv("b.csv")["=x"].tolist() == KEPT_AS_TEXT["handle"]
    assert "apostrophe" not in said
    assert "\n1,=x," in chisift("rank a.parquet --label y --format csv --no-formula-guard").out


def test_its_own_files_are_known_where_times_are_coarse(chisift):
    line = "select patients.csv --label outcome -o b.csv --apply-to patients.csv -k"
    chisift(line, 1)
    os.utime("b-patients.csv", (1e9, 1e9))
    chisift(line, 2)
    with Path("b-patients.csv").open("a") as file:
        file.write("mine\n")
    os.utime("b-patients.csv", (1e9, 1e9))
    assert "not as chisift wrote it" in chisift(line, 3, status=2).err


@pytest.mark.parametrize(
    "line",
    ["rank news.csv", "select news.csv", "select patients.csv --label outcome", "count news.csv"],
)
def test_the_null_device_takes_any_output(chisift, line):
    before = set(Path().iterdir())
    chisift(f"{line} -o /dev/null")
    assert (Path("/dev/null").is_char_device(), set(Path().iterdir())) == (True, before)


@pytest.mark.slow
def test_standard_output_by_name_adds_to_a_pipe_or_a_file(chisift):
    line = ["select", "patients.csv", "--label", "outcome", "-k", "1", "-o"]
    chisift(" ".join(line), "b.csv")
    command, expected = (
        [sys.executable, "-m", "chisift", *line, "/dev/stdout"],
        Path("b.csv").read_bytes(),
    )
    assert subprocess.check_output(command) == expected
    with Path("b.csv").open("ab") as file:
        subprocess.run(command, stdout=file, check=True)
    assert Path("b.csv").read_bytes() == 2 * expected


@pytest.mark.parametrize("output", ["kept.csv", "kept.npz"])
def test_an_unnamed_column_is_read_as_in_training(chisift, output):
    frame = pd.DataFrame({"x": ["u", "v"] * 325, "y": ["a"] * 250 + ["b"] * 400})
    frame.set_axis([*range(250), *[1, 2] * 200]).to_csv("train.csv")
    frame.to_csv("test.csv")
    chisift(f"select train.csv --label y -k 1 --output {output} --apply-to test.csv")
    names = "kept-test.csv" if output == "kept.csv" else "kept-test.terms.txt"
    assert Path(names).read_text().startswith("column 1")
    chisift("compare train.csv --label y -k 1 --test test.csv")
