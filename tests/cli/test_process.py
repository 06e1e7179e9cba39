"""What only a real process shows: imports, terminals, signals and pipes."""

import os
import platform
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from llvmlite import binding

from chisift import kernels
from chisift.cli import messages

pytestmark = pytest.mark.slow

pty = pytest.importorskip("pty")


def start(line, *, python=(), env=(), **streams):
    streams = {"stdin": subprocess.DEVNULL, "stdout": -1, "stderr": -1} | streams
    command = [sys.executable, *python, "-m", "chisift", *line.split()]
    return subprocess.Popen(command, env=os.environ | dict(env), **streams)


def finish(process):
    """Return the exit status, standard output and standard error."""
    out, err = ((text or b"").decode() for text in process.communicate(timeout=300))
    return process.returncode, out, re.sub("Compiling.*\n", "", err)


def imports(line):
    status, _, err = finish(start(line, python=["-X", "importtime"]))
    assert status == 0, err
    return set(re.findall(r"\| +([\w.]+)", err))


def on_terminal(line, stream, **env):
    """Return what the command writes to a terminal on one of its streams."""
    ours, theirs = pty.openpty()
    process, shown = start(line, env={"TERM": "xterm", **env}, **{stream: theirs}), b""
    os.close(theirs)
    with suppress(OSError):  # how Linux ends a terminal
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert finish(process)[0] == 0
    return re.sub(r"\x1b\[[\d;]*m", "", shown.decode())


@pytest.mark.parametrize("command", ["", "rank", "select", "count", "compare", "pairs"])
def test_help_has_examples(chisift, command):
    assert f"Examples:\n    chisift {command}" in chisift(f"{command} --help").out


def test_help_loads_no_engine():
    assert not imports("rank --help") & {"numba", "sklearn", "numpy", "pyarrow"}


def test_ranking_text_loads_no_large_library():
    untidy = 'Title\nid;text;label;\n1;late goal, "at last";a;\n;;;\n2;late vote é;\n3;tax cut;b;\n'
    Path("untidy.csv").write_text(f"{untidy}4;tax vote;b;\n", "utf-8")
    for line in ("rank news.csv", "rank untidy.csv --text 2 --text 1 --label 3 --format csv"):
        imports(line)  # compiling loads more
        loaded = imports(line)  # Numba imports the bare scipy package, to check its version
        assert not loaded & {
            "pandas.core",
            "sklearn",
            "rich",
            "joblib",
        }  # a refused import is listed
        assert not [name for name in loaded if re.match(r"scipy\.(?!_|version)", name)]


def test_stop_words_and_svmlight_need_no_scikit_learn():
    assert "sklearn" not in imports("select news.csv --stop-words english -o a.svm")


def test_the_first_run_says_that_it_compiles(folder):
    Path("tiny.svm").write_text("1 1:1\n2 2:1\n")
    cold = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    said = [start("count tiny.svm -o a.counts", env=cold).communicate()[1] for _ in range(2)]
    assert [each.count(b"Compiling") for each in said] == [1, 0]


def test_after_compile_the_usual_commands_compile_nothing(folder):
    cold = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    assert finish(start("compile", env=cold))[0] == 0
    declared = {
        f"{module.stem}.{name}"
        for module in Path(kernels.__file__).parent.glob("*.py")
        for name in re.findall(r"(?:@kernel\ndef |= kernel\()(\w+)", module.read_text("utf-8"))
    }
    assert {file.name.split("-")[0] for file in folder.glob("cache/*/*.kernel")} == declared
    for line in (
        "rank news.csv --details",
        "select news.csv -o a.npz",
        "rank patients.csv --label outcome --weight visits",
        "rank patients.csv --label outcome --bins mdl",
        "rank patients.csv --label outcome --method chi2_trend --exclude town --given smoker",
        "rank patients.csv --label outcome --merge --details",
        "pairs patients.csv --label outcome",
        "select patients.csv --label outcome -o a.npz",
        "rank counts.svm",
    ):
        process = start(line, env=cold)
        assert (b"Compiling" in process.communicate()[1], process.returncode) == (False, 0), line

    if platform.machine() == "x86_64" and binding.get_host_cpu_features()["avx2"]:
        other = "binding.get_host_cpu_name = lambda: 'skylake'"  # as if the image had moved
        script = f"from llvmlite import binding; {other}; from chisift.cli import main; main()"
        command = [sys.executable, "-c", script, "rank", "news.csv"]
        moved = subprocess.run(command, env=os.environ | cold, capture_output=True, check=True)
        assert b"Compiling" not in moved.stderr


def test_progress_shows_only_on_a_terminal():
    line = "rank news.csv --text 1 --label 2"
    assert "Counting" in on_terminal(line, "stderr")
    status, out, err = finish(start(line))
    assert (status, err, "\x1b" in out) == (0, "", False)


def test_a_narrow_ascii_terminal_cuts_no_number(save_rows):
    save_rows("odd.csv", [("text", "label"), *[("é" + "x" * 70, "中"), ("ab", "b")] * 1000])
    shown = on_terminal(
        "rank odd.csv --text 1 --no-exact", "stdout", COLUMNS="50", PYTHONIOENCODING="ascii"
    )
    assert shown.isascii()
    assert r"\u4e2d  1,000 rows" in shown
    assert len(re.findall(r"2,000 +9.1e-437 +1,000 +0", shown)) == 2
    assert max(map(len, shown.splitlines()[2:])) <= 50


def test_bars_and_csv_in_an_ascii_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = "rank patients.csv --label outcome --direction both --top 99"
    _, table, _ = finish(start(line, env=ascii_only))
    assert "####" in table
    assert r"Z\xfcrich" in table
    assert "Zürich" in finish(start(f"{line} --format csv", env=ascii_only))[1]


def test_ctrl_c_ends_quietly_and_leaves_nothing(folder):
    before = set(folder.iterdir())
    process = start("count - -o a.counts", stdin=subprocess.PIPE, env={"TMPDIR": str(folder)})
    process.stdin.write(b"late goal,sport\n" * 100_000)  # more than a pipe holds, so it is reading
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "", "")
    assert set(folder.iterdir()) == before


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    process = start("rank news.csv --text 1 --label 2", stdout=writing)
    os.close(writing)
    assert finish(process) == (141, "", "")


def test_a_file_redirected_to_standard_input_is_not_replaced():
    with Path("news.csv").open() as file:
        status, _, err = finish(start("rank - -o news.csv", stdin=file))
    assert status == 2
    assert "would replace the input" in err


@pytest.mark.parametrize("flags", ["--format csv", "--format json", ""])
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_short_write_to_standard_output_is_an_error(flags, unbuffered):
    resource = pytest.importorskip("resource")
    with Path("out").open("wb") as file:
        process = start(
            f"rank news.csv {flags}",
            env={"PYTHONUNBUFFERED": unbuffered},
            stdout=file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)),
        )
    status, _, err = finish(process)
    assert (status, err.splitlines()[-1]) == (2, "Error: File too large")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx", "a.arff"])
def test_a_limit_on_file_size_leaves_nothing(folder, name):
    resource = pytest.importorskip("resource")
    before = set(folder.iterdir())
    process = start(
        f"select patients.csv --label outcome -o {name}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    status, _, err = finish(process)
    assert (status, len(err.splitlines())) == (2, 1)
    assert f"Cannot write {name}: file too large" in err
    assert set(folder.iterdir()) == before


def test_sigterm_ends_quietly_and_leaves_nothing(folder):
    before = set(folder.iterdir())
    process = start("count - -o a.counts", stdin=subprocess.PIPE, env={"TMPDIR": str(folder)})
    process.stdin.write(b"late goal,sport\n" * 100_000)
    process.terminate()
    assert finish(process) == (143, "", "")
    assert set(folder.iterdir()) == before


def test_a_table_loads_neither_pandas_nor_rich():
    line = "select patients.csv --label outcome -o kept.csv"
    for each in (line, "rank patients.csv --label outcome"):
        imports(each)
        assert not imports(each) & {"pandas.core", "rich"}


def test_without_a_cache_the_run_says_why_it_will_stay_slow(monkeypatch, capsys):
    monkeypatch.setattr("chisift.kernels.runtime.cache._is_writable", lambda folder: False)
    with messages.collecting([]):
        messages.compiling()
    assert "no folder for the cache can be written" in capsys.readouterr().err
