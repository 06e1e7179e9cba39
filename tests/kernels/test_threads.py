import subprocess
import sys
import threading
import time

import joblib
import pytest

from chisift.kernels.runtime import resources
from chisift.kernels.runtime.resources import run


def test_the_first_error_in_order_is_raised_and_no_more_is_begun():
    begun, second_failed = [], threading.Event()

    def work(task):
        begun.append(task)
        if task == 0:
            second_failed.wait(10)
        second_failed.set()
        raise ValueError(task)

    with pytest.raises(ValueError, match=r"^0$"):
        run(work, range(50), 2)
    assert sorted(begun) == [0, 1]


def test_the_usable_cores_are_those_that_joblib_finds():
    assert resources._usable_cores() == joblib.cpu_count()


@pytest.mark.parametrize(("quota", "most"), [("50000", 1), ("max", None), ("-1", None)])
def test_a_container_s_quota_is_heeded(tmp_path, monkeypatch, quota, most):
    count = resources._usable_cores.__wrapped__
    monkeypatch.setattr(resources, "_CONTAINER_QUOTAS", [[tmp_path / "cpu.max"]])
    unlimited = count()
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    assert count() == (most or unlimited)


@pytest.mark.slow
def test_work_is_done_while_the_interpreter_exits():
    code = """if True:
        import atexit
        from chisift.kernels.runtime.resources import run
        atexit.register(lambda: print(run(abs, [-1, -2], 2)))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1, 2]\n"


def test_a_long_task_ends_once_an_earlier_one_has_failed():
    begun, ended = threading.Event(), []

    def work(task):
        if task == 0:
            begun.wait(10)
            raise ValueError(task)
        begun.set()
        for _ in range(1000):
            resources.stop_if_needless()
            time.sleep(0.01)
        ended.append(task)

    with pytest.raises(ValueError, match=r"^0$"):
        run(work, range(2), 2)
    assert not ended
