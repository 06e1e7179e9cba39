"""Compiling a small kernel, in processes of its own."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chisift

pytestmark = pytest.mark.slow

SCRIPT = """
import numpy as np
from chisift.kernels.scoring import maximum_at
from chisift.kernels.runtime import jit
jit.on_compile.add(lambda: print("compiled"))
{before}
best = np.zeros(2)
maximum_at(best, np.array([1, 1], np.uint32), np.array([3.0, 2.0]))
print(best.tolist())
"""
#: Ctrl-C arrives while LLVM hands machine code to Python, where an exception is ignored.
INTERRUPT = """
import signal
from llvmlite.binding import ExecutionEngine

find = ExecutionEngine._find_module_ptr
def interrupted(*arguments):
    signal.raise_signal(signal.SIGINT)
    return find(*arguments)
ExecutionEngine._find_module_ptr = interrupted
"""
COMPILED, LOADED = "compiled\n[0.0, 3.0]\n", "[0.0, 3.0]\n"


def run(folder, before="", **environment):
    command = [sys.executable, "-c", SCRIPT.format(before=before)]
    environment = os.environ | environment | {"NUMBA_CACHE_DIR": str(folder)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    assert run(tmp_path).stdout == COMPILED
    (file,) = (tmp_path / "chisift").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 8] ^= 4
    file.write_bytes(content)
    assert run(tmp_path).stdout == COMPILED
    assert run(tmp_path, "print(jit.cache_folder())").stdout == f"{file.parent}\n{LOADED}"


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it needs it")
def test_a_cached_kernel_runs_without_numba(tmp_path):
    after = "import atexit, sys; atexit.register(lambda: print('numba' in sys.modules))"
    assert run(tmp_path, after).stdout == COMPILED + "True\n"
    assert run(tmp_path, after).stdout == LOADED + "False\n"
    # The user's own use of Numba comes to no harm afterwards.
    later = "import atexit; atexit.register(lambda: print(__import__('numba').njit(lambda: 7)()))"
    assert run(tmp_path, later).stdout == LOADED + "7\n"


def test_other_platforms_take_their_symbols_from_numba(tmp_path):
    elsewhere = "import platform; platform.machine = lambda: 'arm64'"
    assert [run(tmp_path, elsewhere).stdout for _ in range(2)] == [COMPILED, LOADED]


@pytest.mark.skipif(os.name == "nt", reason="signals differ")
def test_ctrl_c_while_compiling_stops_the_call(tmp_path):
    ended = run(tmp_path, INTERRUPT)
    assert ended.stdout == "compiled\n"
    assert ended.stderr.endswith("KeyboardInterrupt\n")
    assert "Exception ignored" not in ended.stderr


def test_kernels_are_compiled_even_if_numba_is_switched_off(tmp_path):
    after = "import atexit, numba; atexit.register(lambda: print(numba.config.DISABLE_JIT))"
    assert run(tmp_path, after, NUMBA_DISABLE_JIT="1").stdout == COMPILED + "1\n"


FORK = """
import os, signal, threading
from numba.core.compiler_lock import global_compiler_lock
held, forking = threading.Event(), threading.Event()
def compile_slowly():
    with global_compiler_lock:
        held.set()
        forking.wait()
        threading.Event().wait(0.2)
os.register_at_fork(before=forking.set)
threading.Thread(target=compile_slowly).start()
held.wait()
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_while_another_thread_compiles(tmp_path):
    assert run(tmp_path, FORK).stdout == COMPILED


def test_the_package_in_a_zip_archive(tmp_path):
    package = Path(chisift.__file__).parent
    archive = shutil.make_archive(tmp_path / "package", "zip", package.parent, package.name)
    where = f"assert jit.__file__.startswith({archive!r})"
    said = [run(tmp_path, where, PYTHONPATH=archive).stdout for _ in range(2)]
    assert said == [COMPILED, LOADED]
