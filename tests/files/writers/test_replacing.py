import stat
import subprocess
import sys

import pytest

from chisift.atomic import replacing

WRITER = """
import sys
from chisift.atomic import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def write(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)
        return stat.S_IMODE(scratch.stat().st_mode)


@pytest.mark.skipif(sys.platform == "win32", reason="no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_is_kept(tmp_path, mode):
    path, plain = tmp_path / "out", tmp_path / "plain"
    write(path, "old")
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(mode)
    assert write(path, "new") == 0o600
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (mode, "new")


def test_a_killed_write_is_cleared_and_a_running_one_is_not(tmp_path):
    path = tmp_path / "out"
    (tmp_path / ".mine.partial").touch()
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write(path, "first")
        assert len(list(tmp_path.iterdir())) == 3
        writer.kill()
    assert path.read_text() == "first"
    write(path, "second")
    assert sorted(each.name for each in tmp_path.iterdir()) == [".mine.partial", "out"]
