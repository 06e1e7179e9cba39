"""`chisift rank`, as a whole process."""

import csv
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import data, peers
from benchmarks.tables import faster, megabytes, under, within
from benchmarks.timing import process

_RANK = ("-m", "chisift", "rank", "--text", "text", "--label", "label")
_PEER = "pandas and scikit-learn"


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "posts.csv")
        _check_agreement(data.write_posts(path, 1))
        ours, theirs = process(*_RANK, path, rounds=5), process("-c", peers.RANK_SCRIPT, path)
        yield faster("20 Newsgroups as CSV", ours[0], _PEER, theirs[0], 4)

        data.write_posts(path, 10)
        ten, theirs = process(*_RANK, path), process("-c", peers.RANK_SCRIPT, path, rounds=1)
        yield faster(f"ten copies ({megabytes(path.stat().st_size)})", ten[0], _PEER, theirs[0], 12)
        yield within("the same, peak memory", ten[1], _PEER, theirs[1], 1 / 3, megabytes)

        hundred = process(*_RANK, data.write_posts(path, 100), rounds=2)
        work = f"a hundred copies ({megabytes(path.stat().st_size)})"
        yield within(work, hundred[0], "ten copies", ten[0], 11)
        yield within("the same, peak memory", hundred[1], "ten copies", ten[1], 1.2, megabytes)
        yield under("the same", hundred[1], 1e9)


def _check_agreement(path):
    def output(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True).splitlines()

    ranked = csv.DictReader(output(*_RANK, path, "--format", "csv"))
    groups = itertools.groupby(ranked, lambda row: row["class"])
    ours = [" ".join([label, *(row["feature"] for row in group)]) for label, group in groups]
    assert ours == output("-c", peers.RANK_SCRIPT, path)
