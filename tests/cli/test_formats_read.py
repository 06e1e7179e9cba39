"""Every way of saving the same rows gives the same ranking."""

import gzip
import io
import os
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from chisift.files.readers import limits

LINE = "rank --format csv"


def as_folders(news, name):
    for row in news.itertuples():
        Path(name, row.topic).mkdir(parents=True, exist_ok=True)
        Path(name, row.topic, f"{row.Index}.txt").write_text(row.headline)


def as_zstd(news, name):
    with pa.output_stream(name) as stream:
        stream.write(news.to_json(orient="records", lines=True).encode())


def untidy(news, name):
    news.topic = " " + news.topic + " "
    lines = news.to_csv(sep=";", index=False).splitlines()
    text = "\r\n".join(["\ufeffHeadlines of the week", "", *(f"{line};" for line in lines), ";;"])
    Path(name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("name", "save", "flags"),
    [
        ("a.csv.gz", lambda d, n: Path(n).write_bytes(gzip.compress(d.to_csv().encode())), ""),
        ("a.tsv", lambda d, n: d.to_csv(n, sep="\t", header=False, index=False), "--no-header"),
        ("a.txt", lambda d, n: d.to_csv(n, sep="^", quotechar="~"), "--delimiter ^ --quote ~"),
        ("a.csv", lambda d, n: d.to_csv(n, encoding="utf-16"), "--encoding utf-16"),
        ("a.csv", lambda d, n: d.assign(notes="", source="web").to_csv(n), ""),
        ("a.csv", untidy, ""),
        ("a.jsonl.zst", as_zstd, ""),
        ("a.data", lambda d, n: d.to_parquet(n), "--input-format parquet"),
        ("a.xlsx", lambda d, n: d.to_excel(n, sheet_name="May"), "--sheet may"),
        ("posts", as_folders, ""),
    ],
)
def test_a_format(chisift, news, name, save, flags):
    save(news, name)
    assert chisift(f"{LINE} {name} {flags}").out == chisift(f"{LINE} news.csv").out


def test_several_files_and_standard_input(chisift, news, monkeypatch):
    news[:20][["topic", "headline"]].to_parquet("first.parquet")
    rest = news[20:].to_csv(index=False).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rest)))
    found = chisift(f"{LINE} first.parquet -")
    assert "Read first.parquet, standard input" in found.err
    assert found.out == chisift(f"{LINE} news.csv").out


def test_nothing_is_dropped_or_doubled_silently(chisift, news):
    news.loc[:2, "topic"] = ["", "Sports", "science."]
    news.to_csv("news.csv", index=False)
    said = chisift("rank news.csv ./news.csv").err
    assert "left out 1 row without a label" in said
    assert "'Sports' as 'sports'" in said
    assert "'science.' as 'science'" in said
    assert "news.csv is named more than once" in said
    assert chisift("rank examples/headlines.csv --text 1 --label 2").err == ""


@pytest.mark.parametrize(
    ("name", "flags", "summary"),
    [
        ("SMSSpamCollection", "--no-header", "5,574 rows, 2 classes"),
        ("spam.csv", "--encoding latin-1", "5,572 rows, 2 classes"),
        ("vote.arff", "", "435 rows, 2 classes, 16 columns. Method: chi2_categorical"),
        ("heart_scale", "--method chi2_categorical", "270 rows, 2 classes, 13 features"),
    ],
)
def test_real_files(chisift, shared, name, flags, summary):
    assert summary in chisift(f"rank {flags}", shared / name).out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8(chisift):
    place = Path(os.fsdecode(b"caf\xe9"))
    place.mkdir()
    data = Path("patients.csv").rename(place / "in.csv")
    said = chisift("select --label outcome -k 1", data, "-o", place / "out.csv.gz").err
    assert r"caf\udce9/in.csv" in said
    assert "smoker" in chisift("rank --label outcome", place / "out.csv.gz").out


def test_a_long_file_sorted_by_class(chisift, news, monkeypatch):
    expected = chisift(f"{LINE} news.csv").out
    monkeypatch.setattr(limits, "BATCH_BYTES", 600)
    news.assign(half=["a", "b"] * 24).to_csv("sorted.csv", index=False)
    assert "Choose with --label" in chisift(f"{LINE} sorted.csv", status=2).err
    for threads in (1, 2):
        line = f"{LINE} sorted.csv --text headline --label topic --threads {threads}"
        assert chisift(line).out == expected
