import io
import socket
import subprocess
import sys
import threading
import time

import dask
import pandas as pd
import pytest
from distributed import LocalCluster

import chisift
from chisift.cli import run
from chisift.pipeline.distributed.files import connected

pytestmark = pytest.mark.slow


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder; return its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with dask.config.set(scheduler=None):
            return run([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


@pytest.fixture
def on_cluster(cluster, command):
    return lambda *arguments: command(*arguments, "--scheduler", cluster.scheduler_address)


@pytest.fixture
def same(command, on_cluster):
    """Require one ranking with and without the cluster; return the messages."""

    def check(*arguments):
        local, remote = (
            call("rank", *arguments, "--format", "csv") for call in (command, on_cluster)
        )
        assert (local[0], remote[0]) == (0, 0), (local[2], remote[2])
        # The last digits depend on the order of adding.
        pd.testing.assert_frame_equal(
            *(pd.read_csv(io.StringIO(run[1])) for run in (remote, local))
        )
        return remote[2]

    return check


def written(*frames):
    for i, frame in enumerate(frames):
        pd.DataFrame(frame).to_csv(f"{i}.csv", index=False)
    return [f"{i}.csv" for i in range(len(frames))]


def test_many_text_files(posts, same, on_cluster):
    files = written(*(posts[start : start + 5] for start in range(0, 60, 5)))
    roles = ["--text", "text", "--label", "label", "--weight", "weight", "--ngrams", "2"]
    same(*files, *roles)
    same(*files, *roles, "--combine", "cover", "--top", "5")
    same(*files, *roles, "--method", "info_gain", "--overall", "--min-df", "2")
    assert on_cluster("count", *files, *roles, "--output", "all.counts")[0] == 0
    expected = chisift.count_text(
        posts["text"], posts["label"], sample_weight=posts["weight"], ngram_range=(1, 2)
    )
    assert chisift.load("all.counts").top(50).to_dicts() == expected.top(50).to_dicts()


def test_a_file_without_any_label_is_left_out(posts, same, on_cluster):
    files, roles = written(posts, posts.assign(label="")), ["--text", "text", "--label", "label"]
    assert "1.csv: left out 60 rows without a label" in same(*files, *roles)
    assert "No row has a label" in on_cluster("rank", files[1], *roles)[2]


def test_each_of_several_folders_is_one_class_whatever_is_in_it(same, tmp_path):
    for name, text in {
        "ham/a": "tea",
        "ham/b": "tea cake",
        "spam/a": "win",
        "spam/b": "cash",
    }.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.txt").write_text(text)
    same("ham", "spam", "--label-from", "folder")


def test_the_first_table_decides_the_columns(same):
    first = {"sky": ["sun", "sun", "rain"], "n": [1, 2, 2], "y": ["a", "a", "b"]}
    prose = [f"a remark of several words, number {i}" for i in range(3)]
    second = {"y": ["b", "c", "c"], "N": [1, 3, 3], "more": [1, 2, 3], "sky": prose}
    same(*written(first, second), "--label", "y")
    same(*written(first, second), "--label", "y", "--exclude", "sky", "--method", "chi2")


@pytest.mark.parametrize(
    "flags",
    ["", "--given site", "--groups agent", "--weight w", "--exclude body --combine forward"],
)
def test_tables_with_floats_and_free_text(flags, posts, same):
    table = posts.rename(columns={"text": "body", "weight": "w"}).assign(
        spend=[row**2 % 37 / 7 + row / 9 for row in range(60)],
        site=list("abc") * 20,
        agent=[f"agent {row // 4}" for row in range(60)],
    )
    files = written(*(table[start::3] for start in range(3)))
    same(*files, "--label", "label", "--top", "3", *flags.split())


def test_spellings_of_a_label_are_joined_across_files(same):
    files = written({"n": [1, 1, 2], "y": ["Yes", "Yes", "No"]}, {"n": [1, 2], "y": ["yes", "No"]})
    assert "2 classes" in same(*files, "--label", "y")


def test_svmlight_files_of_different_widths(same, tmp_path):
    (tmp_path / "a.svm").write_text("1 1:2 2:2\n2 1:1\n")
    (tmp_path / "b.svm").write_text("1 0:2 4:1\n2 3:5\n")
    same("a.svm", "b.svm", "--overall", "--method", "chi2_docs")
    same("a.svm", "b.svm", "--overall", "--method", "chi2")


@pytest.mark.parametrize(
    ("second", "flags", "message"),
    [
        ({"n": [1, -1], "y": ["a", "b"]}, ["--method", "chi2"], "at row 4, column 'n'"),
        ({"m": [1, 2], "y": ["a", "b"]}, [], "1.csv: there is no column 'n'"),
        ({"n": [1, 2], "z": ["a", "b"]}, [], "1.csv: there is no column 'y'"),
        ({"n": [1], "y": ["a"]}, ["--method", "term_strength"], "needs all the rows at once"),
        ({"n": [1], "y": ["a"]}, ["absent.csv"], "absent.csv does not exist"),
        ({"n": [1], "y": ["a"]}, ["-"], "cannot read standard input"),
    ],
)
def test_faults_are_told_plainly(second, flags, message, on_cluster):
    files = written({"n": [1, 2], "y": ["a", "b"]}, second)
    status, _, told = on_cluster("rank", *files, "--label", "y", *flags)
    assert status == 2
    assert message in told


def test_an_address_where_no_scheduler_listens(command, posts, monkeypatch):
    monkeypatch.setattr("chisift.pipeline.distributed.files._PATIENCE", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        status, _, told = command(
            "rank", *written(posts), "--label", "label", "--scheduler", address
        )
    assert status == 2
    assert f"No Dask scheduler answers at {address}" in told


WITHOUT = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name.partition(".")[0] == sys.argv[1]:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Absent())
from chisift.cli import run

flags = ["rank", "0.csv", "1.csv", "--text", "text", "--label", "label", "--scheduler"]
if sys.argv[1] == "dask":
    sys.exit(run([*flags, sys.argv[2]]))
from distributed import LocalCluster

with LocalCluster(n_workers=1, processes=False, host="127.0.0.1", protocol="tcp",
                  dashboard_address=None,
                  scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
    sys.exit(run([*flags, cluster.scheduler_address]))
"""


@pytest.mark.parametrize(
    ("absent", "status", "message"),
    [("pandas", 0, "120 rows, 3 classes"), ("dask", 2, "--scheduler needs Dask")],
)
def test_with_a_package_not_installed(absent, status, message, command, cluster, posts):
    written(posts, posts)
    arguments = [sys.executable, "-c", WITHOUT, absent, cluster.scheduler_address]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert (done.returncode, message in done.stdout + done.stderr) == (status, True), done.stderr


def test_a_scheduler_that_cannot_load_the_work(cluster):
    def load():
        if threading.current_thread() is not threading.main_thread():
            raise ModuleNotFoundError("No module named 'chisift'")

    class Work:
        def __reduce__(self):
            return load, ()

    with (
        pytest.raises(ConnectionError, match="Install this version of chisift"),
        dask.config.set(scheduler=None),
        connected(cluster.scheduler_address),
    ):
        dask.delayed(str)(Work()).compute()


def test_a_scheduler_without_workers_that_then_goes_away(command, posts, monkeypatch):
    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    monkeypatch.setattr("chisift.pipeline.distributed.files._PATIENCE", 1)
    with LocalCluster(n_workers=0, dashboard_address=None, **options) as idle:

        def close_once_asked():
            while not idle.scheduler.tasks and idle.status.name == "running":
                time.sleep(0.05)
            idle.close()

        (closer := threading.Thread(target=close_once_asked)).start()
        flags = ["--text", "text", "--label", "label", "--scheduler", idle.scheduler_address]
        status, _, told = command("rank", *written(posts), *flags)
    closer.join()
    assert status == 2
    assert "has no workers yet" in told
    assert "went away" in told


@pytest.mark.parametrize("first", [[*range(250), *[1, 2] * 200], range(650)])
def test_all_its_rows_say_whether_a_column_numbers_them(same, first):
    pd.DataFrame({"x": ["u", "v"] * 325, "y": ["a"] * 250 + ["b"] * 400}, first).to_csv("a.csv")
    assert ("only numbers the rows" in same("a.csv", "--label", "y")) == (first == range(650))
