import csv
import io

import numpy as np
import pyarrow as pa
import pytest

import chisift
from chisift.cli import run
from chisift.files.readers import delimited, plain_rows

PLAIN = ["", " ", "a", "A ", "é", "-1.5", "中文", "x" * 15, "x" * 16, "y" * 70, "a\0", "'=1"]


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    for name, value in {"_CELLS": 500, "_WINDOW": 700, "_TALL": 100}.items():
        monkeypatch.setattr(plain_rows, name, value)
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def columns_of(content, width, delimiter=",", quote='"'):
    found = plain_rows.plain_columns(np.frombuffer(content, np.uint8), width, delimiter, quote)
    return found and [column.to_pylist() for column in found]


@pytest.mark.parametrize("seed", range(24))
def test_plain_rows_come_back_as_they_were_written(seed):
    random = np.random.default_rng(seed)
    width, delimiter = int(random.integers(2, 6)), ",;\t"[seed % 3]
    cells = np.array(PLAIN, object)[
        random.integers(len(PLAIN), size=(random.integers(1, 900), width))
    ]
    quoting = csv.QUOTE_ALL if seed % 4 == 1 else csv.QUOTE_MINIMAL
    end = "\r\n" if seed % 2 else "\n"
    content = written(cells, delimiter=delimiter, lineterminator=end, quoting=quoting)
    content = content.removesuffix(end.encode()) if seed % 5 else content
    assert columns_of(content, width, delimiter) == cells.T.tolist()


@pytest.mark.parametrize(
    "line",
    [
        *(b'"a,b",c', b'"a,b"', b'"a,b\nc,d"', b'"a""b",c', b'a"b,c', b'",c', b"a\rb,c"),
        *(b"", b"a", b"a,b,c", b"a\xff,b", b"\xe9,b", b"\xc3,\xa9", b"\xef\xbb\xbfa,b"),
        b"a" * 2000 + b",b",
    ],
)
def test_any_other_row_is_left_to_arrow(line):
    assert not columns_of(b"a,b\n" * 500 + line + b"\n" + b"a,b\n" * 1500, 2)


def test_a_ranking_is_that_of_the_frame_even_if_late_rows_are_not_plain(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited.limits, "BATCH_BYTES", 2000)
    random = np.random.default_rng(0)
    y = random.integers(2, size=4000)
    towns = np.array(["Oslo", "Rome", "Lima"], object)[random.integers(2, size=len(y)) + y]
    towns[-300::7] = "Bath, Avon"
    rows = [("town", "unused", "y"), *zip(towns, random.integers(9, size=len(y)), y, strict=True)]
    (tmp_path / "a.csv").write_bytes(written(rows))
    were_plain = []

    def spied(*arguments):
        were_plain.append(bool(found := plain_rows.plain_columns(*arguments)))
        return found

    monkeypatch.setattr(delimited, "plain_columns", spied)
    flags = ["--label", "y", "--exclude", "unused", "-o", str(tmp_path / "out.csv")]
    assert run(["rank", str(tmp_path / "a.csv"), *flags]) == 0
    (line,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    expected = chisift.score(pa.table({"town": towns}), y).score[0]
    assert float(line["score"]) == pytest.approx(expected, 1e-12)
    assert set(were_plain) == {True, False}
