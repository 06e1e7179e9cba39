"""A command replaces its own outputs, and nobody's data."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from chisift.cli import _expanded


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refused(chisift, line):
    before = files()
    said = chisift(line, status=2).err
    assert files() == before
    return said


@pytest.mark.parametrize("suffix", ["npz", "svm", "svm.gz"])
def test_files_beside_a_matrix(chisift, suffix):
    line = f"select news.csv -o train.{suffix} -k"
    Path("train.labels.txt").write_text("mine\n")
    assert "train.labels.txt would be replaced" in refused(chisift, f"{line} 3")
    Path("train.labels.txt").unlink()
    chisift(f"{line} 3")
    chisift(f"{line} 4")
    Path(f"train.{suffix}").unlink()
    chisift(f"{line} 5")
    for path in Path().glob("train.*"):  # as a copy leaves them
        os.utime(path, (1e9, 1e9))
    chisift(f"{line} 6")
    Path("train.terms.txt").write_text("edited\n" * 6)
    assert "train.terms.txt" in refused(chisift, f"{line} 6")


def test_the_default_output_of_apply_to(chisift):
    shutil.copy("patients.csv", "test.csv")
    shutil.copy("patients.csv", "kept-test.csv")
    line = "select patients.csv --label outcome -o kept.csv --apply-to test.csv -k"
    assert "kept-test.csv" in refused(chisift, f"{line} 1")
    chisift(f"{line} 1 --apply-output kept-test.csv")
    chisift(f"{line} 2")
    assert files()["kept-test.csv"] == files()["kept.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "count news.csv -o patients.csv",
        "select patients.csv --label outcome -o day.counts",
        "rank news.csv --format json -o patients.csv",
        "rank news.csv --format csv -o day.counts",
        "rank news.csv --report notes",
    ],
)
def test_a_file_of_another_format_is_kept(chisift, line):
    chisift("count news.csv -o day.counts")
    Path("notes").write_text("mine")
    assert re.search("Choose another name|Cannot write a table", refused(chisift, line))


@pytest.mark.parametrize("command", ["rank", "compare -k 2 --methods chi2 --folds 2"])
@pytest.mark.parametrize("room", [0, 1])
def test_a_full_disk_leaves_neither_result_nor_report(chisift, monkeypatch, command, room):
    line = f"{command} news.csv -o out.csv --report out.html"
    chisift(f"{line} --ngrams 2")
    chisift(line)
    Path("out.csv").write_text("earlier")
    Path("out.html").write_text("earlier")
    fits = iter(range(room))

    def flush(_):
        if next(fits, None) is None:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", flush)
    assert refused(chisift, line).startswith("Error: Cannot write out.")


def test_the_guard_against_formulas_is_mentioned(chisift, save_rows):
    save_rows("tests.csv", [("test", "y"), *[("+ve", "a"), ("-ve", "b")] * 5])
    said = chisift("select tests.csv --label y -o kept.csv").err
    assert "10 cells" in said
    assert "--no-formula-guard" in said
    assert "apostrophe" not in chisift("select tests.csv --label y -o kept.parquet").err


def test_only_files_are_expanded_for_windows():
    line = ["rank", "--lookup", "n*", "--details", "*.csv", "-o", "p*", "--text=n*", "none*"]
    assert _expanded(line) == [*line[:4], "news.csv", "patients.csv", *line[5:]]
