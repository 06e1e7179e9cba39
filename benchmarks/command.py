"""`chisift rank` and `chisift select`, as whole processes."""

import compileall
import csv
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import chisift
from benchmarks import data, peers
from benchmarks.tables import faster, headline, megabytes, under, within
from benchmarks.timing import process

_RANK = ("-m", "chisift", "rank", "--text", "text", "--label", "label")
_PEER = "pandas and scikit-learn"


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "posts.csv")
        yield from _short_texts(path)
        yield _select_to_csv(Path(folder))
        _check_agreement(data.write_posts(path, 1))
        ours, theirs = process(*_RANK, path, rounds=5), process("-c", peers.RANK_SCRIPT, path)
        yield faster("20 Newsgroups as CSV", ours[0], _PEER, theirs[0], 4)

        data.write_posts(path, 10)
        ten, theirs = process(*_RANK, path), process("-c", peers.RANK_SCRIPT, path, rounds=1)
        work = "`rank`, ten copies of the posts as CSV"
        yield headline(work, faster(work, ten[0], _PEER, theirs[0], 12))
        work = "The same, peak memory"
        yield headline(work, within(work, ten[1], _PEER, theirs[1], 1 / 3, megabytes))

        hundred = process(*_RANK, data.write_posts(path, 100), rounds=2)
        work = f"a hundred copies ({megabytes(path.stat().st_size)})"
        yield within(work, hundred[0], "ten copies", ten[0], 11)
        yield within("the same, peak memory", hundred[1], "ten copies", ten[1], 1.2, megabytes)
        yield under("the same", hundred[1], 1e9)


def _short_texts(path):
    """Time a run that is nearly all start-up, with Python's bytecode in place as if installed."""
    compileall.compile_dir(Path(chisift.__file__).parent, quiet=1)
    texts, labels = data.corpus("banking")
    with path.open("w", encoding="utf-8", newline="") as file:
        every = list(zip(texts, labels, strict=True))
        csv.writer(file).writerows([("text", "label"), *every[:500]])
    theirs = process("-c", peers.RANK_SCRIPT, path, rounds=5)[0]
    work = "`rank`, 500 short texts"
    plain = process(*_RANK, path, rounds=7)[0]
    yield headline(work, faster(work, plain, _PEER, theirs, 3.3))
    ours = process(*_RANK, path, "--stop-words", "english", rounds=7)[0]
    yield within("the same with `--stop-words english`", ours, "without", plain, 1.1)
    select = ("-m", "chisift", "select", path, "--text", "text", "--label", "label", "--output")
    ours, other = (process(*select, path.with_suffix(to), rounds=7)[0] for to in (".svm", ".npz"))
    yield within("`select` from them to svmlight", ours, "to `.npz`", other, 1.1)
    empty = (os.environ | {"NUMBA_CACHE_DIR": str(path.with_name(name))} for name in "ab")
    ours = min(process(*_RANK, path, rounds=1, env=env)[0] for env in empty)
    work = "The same, with nothing compiled yet"
    yield headline(work, faster(work, ours, _PEER, theirs, 0.5))


def _select_to_csv(folder, n_rows=2_000_000):
    """Time the writing of text, which must spell out every number, beside that of Parquet."""
    bank, source = pq.read_table(data.FOLDER / "bank.parquet"), folder / "bank.parquet"
    pq.write_table(bank.take(np.random.default_rng(0).integers(len(bank), size=n_rows)), source)
    select = ("-m", "chisift", "select", source, "--label", "y", "-k", 10, "--output")
    as_csv, as_parquet = (process(*select, folder / name)[0] for name in ("a.csv", "a.parquet"))
    assert pq.read_metadata(folder / "a.parquet").num_rows == n_rows
    with (folder / "a.csv").open("rb") as file:
        assert sum(1 for _ in file) == n_rows + 1
    return within("`select`, two million rows to CSV", as_csv, "to Parquet", as_parquet, 1.3)


def _check_agreement(path):
    def output(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True).splitlines()

    ranked = csv.DictReader(output(*_RANK, path, "--format", "csv"))
    groups = itertools.groupby(ranked, lambda row: row["class"])
    ours = [" ".join([label, *(row["feature"] for row in group)]) for label, group in groups]
    assert ours == output("-c", peers.RANK_SCRIPT, path)
