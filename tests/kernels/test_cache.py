"""The files of compiled kernels: their names, their checksums, and their removal."""

import ast
import os
import time
from pathlib import Path

import pytest

import chisift
from chisift.kernels.runtime import cache
from chisift.kernels.runtime.cache import Cache, source_digest

PACKAGE = Path(chisift.__file__).parent
YEAR_AGO = (time.time() - 365 * 24 * 3600,) * 2


def test_every_flipped_bit_and_every_cut_is_noticed(tmp_path):
    files = Cache([tmp_path], "compiler")
    files.write("name", b"code")
    assert files.read("name") == b"code"
    sound = (tmp_path / "name").read_bytes()
    number = int.from_bytes(sound)
    flipped = [(number ^ 1 << bit).to_bytes(len(sound)) for bit in range(8 * len(sound))]
    for damaged in [*flipped, *(sound[:length] for length in range(len(sound)))]:
        (tmp_path / "name").write_bytes(damaged)
        assert files.read("name") is None


def test_a_file_under_another_name_is_refused(tmp_path):
    files = Cache([tmp_path], "compiler")
    files.write("one", b"code")
    (tmp_path / "one").rename(tmp_path / "other")
    assert files.read("other") is None


def test_a_read_only_folder_is_read_and_the_next_is_written(tmp_path, monkeypatch):
    filled, spare, last = (tmp_path / name for name in ("filled", "spare", "last"))
    Cache([filled], "compiler").write("old", b"1")
    Cache([last], "compiler").write("beyond", b"2")
    is_writable = cache._is_writable  # permissions alone would not stop root
    monkeypatch.setattr(cache, "_is_writable", lambda each: each != filled and is_writable(each))
    files = Cache([filled, spare, last], "compiler")
    files.write("new", b"3")
    assert [files.read(name) for name in ("old", "beyond", "new")] == [b"1", None, b"3"]
    assert (spare / "new").exists()


def test_only_other_installations_unused_files_are_removed(tmp_path):
    folder, source = tmp_path / "chisift", source_digest(PACKAGE / "kernels" / "dense.py")
    ours, theirs = Cache([folder], "our compiler"), Cache([folder], "their compiler")
    kept = [ours.name(source, "dense.f", "unused"), theirs.name(source, "dense.f", "used")]
    removed = [theirs.name(source, "dense.f", "unused"), ours.name("old", "dense.f", "unused")]
    for name in [*kept, *removed]:
        ours.write(name, b"code")
    for file in folder.iterdir():
        os.utime(file, YEAR_AGO)
    theirs.read(kept[1])
    ours.prune()
    assert sorted(file.name for file in folder.iterdir()) == sorted(kept)


def test_a_digest_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    def digest(place, **edits):
        sources = {
            "top": "from chisift.kernels.middle import f",
            "middle": "from chisift.kernels.bottom import g",
            "bottom": "g = 1",
            "aside": "h = 1",
        }
        (folder := tmp_path / place / "kernels").mkdir(parents=True)
        for name, source in (sources | edits).items():
            (folder / f"{name}.py").write_text(source)
        monkeypatch.setattr(cache, "_KERNELS", folder)
        return source_digest(folder / "top.py")

    assert digest("here") == digest("there", aside="h = 2") != digest("edited", bottom="g = 2")


@pytest.mark.parametrize("module", sorted(PACKAGE.glob("kernels/*.py")), ids=lambda path: path.stem)
def test_kernels_import_only_what_their_digest_follows(module):
    imported = set()
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("chisift" if node.level else node.module)
    followed = {f"kernels.{name.decode()}" for name in cache._IMPORT.findall(module.read_bytes())}
    own = {name.removeprefix("chisift.") for name in imported if name.startswith("chisift")}
    assert own - {"arrays"} == followed
