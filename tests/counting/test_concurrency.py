"""Threads, forks, worker processes and the compile cache."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from references import sample
from scipy import sparse

import chisift
from chisift.kernels.runtime import resources as threads

pytestmark = pytest.mark.slow

CONTAINERS = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array]
PRELUDE = """
import numpy as np, chisift

def check(dtype=float, rows=1):
    X = np.tile(np.array([[2, 0], [1, 1], [0, 3], [0, 1]], dtype), (rows, 1))
    found = chisift.chi2(X, np.tile([0, 0, 1, 1], rows), n_threads=2)[0]
    assert np.allclose(found, [3 * rows, 1.8 * rows]), found
"""


def start(code, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.Popen(
        command, env=os.environ | environment, stderr=subprocess.PIPE, text=True
    )


def assert_succeed(*processes):
    try:
        errors = [process.communicate(timeout=200)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes), errors


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("shape", [(3000, 9), (60, 700)])
@pytest.mark.parametrize("labels", ["even", "lopsided", "several"])
def test_the_thread_count_changes_nothing(container, shape, labels, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 10)
    X, y = sample(*shape)
    y = {"even": y, "lopsided": np.arange(len(y)) == 20, "several": X[:, 4:7] > 0}[labels]
    for request in [("chi2",), ("g2",), ("chi2_tf", "round_robin"), ("chi2_categorical",)]:
        one, *more = (chisift.score(container(X), y, *request, n_threads=n) for n in (1, 2, 7))
        for each in more:
            np.testing.assert_array_equal(each.score, one.score)


def test_term_strength_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 10)
    monkeypatch.setattr("chisift.stats.measures.term_strength._BLOCK", 1000)
    X = sample(200)[0] > 0  # many cosines tie
    one, five = (chisift.score(X, method="term_strength", n_threads=n).score for n in (1, 5))
    np.testing.assert_array_equal(one, five)


def test_calls_from_several_threads_at_once():
    X, y = sample(4000, 500)
    matrices, expected = [each(X) for each in CONTAINERS] * 6, chisift.chi2(X, y)[0]
    with ThreadPoolExecutor(6) as pool:
        for statistic, _ in pool.map(lambda each: chisift.chi2(each, y, n_threads=2), matrices):
            np.testing.assert_allclose(statistic, expected, rtol=1e-12)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_after_a_fork():
    code = """
        import os, signal
        check(rows=250_000)
        if os.fork() == 0:
            signal.alarm(100)
            check(rows=250_000)
            os._exit(0)
        assert os.wait()[1] == 0
    """
    assert_succeed(start(code))


def test_in_joblib_workers():
    code = """
        from joblib import Parallel, delayed
        check(rows=250_000)
        Parallel(2)(delayed(check)(rows=250_000) for _ in range(4))
    """
    assert_succeed(start(code))


def test_no_cache_folder_can_be_written(tmp_path):
    """Numba tries each folder with a temporary file; permissions alone would not stop root."""
    (tmp_path / "file").touch()
    code = """
        import tempfile
        def refuse(*args, **kwargs):
            raise PermissionError
        tempfile.TemporaryFile = refuse
        check()
    """
    assert_succeed(start(code, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")))


def test_a_cache_filled_by_several_processes_at_once(tmp_path):
    cache, calls = {"NUMBA_CACHE_DIR": str(tmp_path)}, ["check('f8')", "check('i4')"]
    assert_succeed(*(start(call, **cache) for call in calls))
    forbid = "from chisift.kernels.runtime import jit; jit.on_compile.add(lambda: exit('compiled'))"
    assert_succeed(start("; ".join([forbid, *calls]), **cache))

    for file in tmp_path.rglob("*add_narrow_rows*"):
        file.write_bytes(file.read_bytes()[:100])
    assert_succeed(start(calls[0], **cache))


def test_chi2_loads_no_heavy_library():
    code = """
        import sys
        check()
        assert not {"sklearn", "scipy.stats", "pandas", "dask"} & set(sys.modules)
    """
    assert_succeed(start(code))
