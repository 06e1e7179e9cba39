"""A file that is damaged at random gives rows, or one line that names it."""

import gzip
import io
import json
import os
import random
import zipfile

import pandas as pd
import pytest

ROWS = [{"n": n, "x": n / 8, "day": f"2024-01-1{n}", "y": "ab"[n % 2]} for n in range(6)]
FRAME = pd.DataFrame(ROWS)
ARFF = """@relation r
@attribute x real
@attribute d date yyyy-MM
@attribute s string
@attribute y {a,'b c'}
@data
1.5,2024-01,'it\\'s',a,{2}
{0 2,2 b,3 'b c'}
"""
MARKS = [bytes([mark]) for mark in b"\0\n\r\t ,;\"'\\{}[]:%#?-9e\xff"]


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def workbook():
    content = io.BytesIO()
    FRAME.to_excel(content, index=False)
    return content.getvalue()


FILES = {
    "a.csv": lambda: FRAME.to_csv(quoting=2).encode(),
    "a.tsv.gz": lambda: gzip.compress(FRAME.to_csv(sep="\t").encode(), mtime=0),
    "a.jsonl": lambda: "\n".join(map(json.dumps, ROWS)).encode(),
    "a.json": lambda: json.dumps(ROWS, indent=1).encode(),
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": workbook,
    "a.arff": ARFF.encode,
    "a.svm": lambda: b"1,2 qid:1 1:0.5 3:2 # c\n2 2:1e3\n 1:1\n",
    "a.txt": lambda: b"__label__a __label__b too salty\n__label__b fine\n",
    "a.zip": lambda: zipped({"a.csv": FRAME.to_csv(), "readme": "About"}),
    "b.zip": lambda: zipped({"c/a/1.txt": "one two", "c/b/2.txt": "three"}),
}


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.randbytes(1), rng.choice(MARKS), content[at // 2 : at]])
        content[at : at + rng.choice([0, 1, 1, 1, 1, 9, 999])] = piece
    return bytes(content)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(read, save, capfd, name):
    clean, rng = FILES[name](), random.Random(name)
    flags = {} if name in ("a.svm", "a.txt", "b.zip") else {"label": "y"}
    assert read(save(clean, name), **flags).labels
    refusals = []
    for _ in range(int(os.environ.get("MUTATIONS", 50)) // (10 if name == "a.xlsx" else 1)):
        try:
            read(save(mutated(clean, rng), name), **flags)
        except ValueError as error:
            refusals.append(error)
    assert refusals
    for error in refusals:
        assert name in str(error), repr(error)
        assert type(error) is ValueError
    assert not capfd.readouterr().err
