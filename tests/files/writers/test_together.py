"""Groups of files under signals, refused renames and a full disk; and files that must be kept."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import chisift
from chisift.atomic import is_own, replacing, together

posix = pytest.mark.skipif(sys.platform == "win32", reason="signals differ")
TERMINATED = """
import signal
from chisift.atomic import replacing, together
with together():
    for name in "ab":
        with replacing(name) as scratch:
            scratch.write_text("new")
    signal.raise_signal(signal.SIGTERM)
"""


@pytest.fixture(autouse=True)
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ac":
        Path(name).write_text("old")


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def write(names, text="new", unnamed=()):
    with together(map(Path, unnamed)):
        for name in names:
            with replacing(name) as scratch:
                scratch.write_text(text)


def test_ctrl_c_between_renames_waits_for_the_last(monkeypatch, request):
    rename = Path.replace
    # A shell starts its background jobs with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupted(source, target):
        signal.raise_signal(signal.SIGINT)
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write("abc")
    assert contents() == dict.fromkeys("abc", "new")


@pytest.mark.parametrize("refused", "abc")
def test_a_refused_rename_brings_the_earlier_files_back(monkeypatch, refused):
    rename = Path.replace

    def refusing(source, target):
        if source.suffix == ".partial" and target.name == refused:
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(PermissionError):
        write("abc")
    assert contents() == dict.fromkeys("ac", "old")


@posix
def test_sigterm_still_ends_a_program_and_leaves_nothing():
    assert subprocess.run([sys.executable, "-c", TERMINATED]).returncode == -signal.SIGTERM
    assert contents() == dict.fromkeys("ac", "old")


def test_the_handlers_of_signals_are_put_back():
    before = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    write("ab")
    assert [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)] == before


def test_a_read_only_file_is_kept():
    Path("c").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        write("abc")
    assert contents() == dict.fromkeys("ac", "old")


def test_an_unnamed_file_is_replaced_only_while_it_is_our_own():
    with pytest.raises(FileExistsError, match="not as chisift wrote it"):
        write("ac", unnamed="c")
    write("ac", "old", unnamed="c")  # which changes nothing
    write("ac", "new", unnamed="c")
    assert contents() == dict.fromkeys("ac", "new")
    Path("c").write_text("own")
    assert (is_own(Path("a")), is_own(Path("c"))) == (True, False)
    with pytest.raises(FileExistsError):
        write("ac", "newer", unnamed="c")
    assert contents() == {"a": "new", "c": "own"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["day2.csv", "words.counts", "data"])
@pytest.mark.parametrize(
    "data",
    [b"text,label\n", b"PK\x03\x04" + bytes(60), b"\x80\x04\x00"],
    ids=["text", "zip", "pickle"],
)
def test_saving_never_replaces_data(name, data):
    texts, labels = ["red fox", "blue whale"] * 2, ["a", "b"] * 2
    for saved in (chisift.count_text(texts, labels), chisift.TextSelector(k=1).fit(texts, labels)):
        Path(name).write_bytes(data)
        with pytest.raises(FileExistsError, match="Choose another name"):
            saved.save(name)
        assert Path(name).read_bytes() == data
        os.truncate(name, 0)
        saved.save(name)
        saved.save(name)
        assert type(chisift.load(name)) is type(saved)
