"""The threads and the memory that a call may use.

Threads are made for the call and run kernels that release the GIL. Nothing outlives the call, so
it is safe from several threads at once and after a fork; Numba's own thread pools are not.
"""

import functools
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

import numpy as np

from chisift.arrays import Offsets
from chisift.errors import UsageError, whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")

#: The least work, in simple steps, that repays starting a thread.
_WORTH_A_THREAD = 200_000
#: Of up to so many threads the caller is one, which halves the cost of a short `run`. More keep it
#: busy with starting them, so that its share would be the last to finish.
_FEW_THREADS = 4
_THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
#: Where versions 2 and 1 of Linux's control groups give a quota of processor time, and its period.
_CONTAINER_QUOTAS = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)
_task = threading.local()


def thread_count(n_threads: int | None, work: float) -> int:
    """Return the threads to use for ``work`` steps; ``None`` or -1 allows all usable cores."""
    useful = max(1, int(work // _WORTH_A_THREAD))
    if n_threads is not None and n_threads != -1:
        return min(useful, whole_number("n_threads", n_threads, least=1))
    if useful == 1:
        return 1
    settings = (os.environ.get(name, "") for name in _THREAD_LIMITS)
    outermost = (setting.partition(",")[0].strip() for setting in settings)
    limits = [int(limit) for limit in outermost if limit.isdecimal() and int(limit) > 0]
    return min(useful, _usable_cores(), *limits)


@functools.cache
def _usable_cores() -> int:
    """Heed the affinity mask and a container's quota, as joblib does, which is slow to import."""
    has_mask = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_mask else os.cpu_count() or 1]
    for files in _CONTAINER_QUOTAS:
        with suppress(OSError, ValueError):  # no container, or the quota is "max"
            quota, period = map(int, " ".join(Path(file).read_text() for file in files).split())
            if quota > 0:
                limits.append(-(-quota // period))
    return min(limits)


def run(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """Do ``[work(task) for task in tasks]`` on ``threads`` threads.

    The first task in order that fails has its error raised, and no task is begun after a failure.
    """
    threads = min(threads, len(tasks))
    # No thread can be started once the main one has ended, as it has in an `atexit` function.
    if threads <= 1 or not threading.main_thread().is_alive():
        return [work(task) for task in tasks]
    results, errors, turns = dict[int, Result](), dict[int, BaseException](), count()

    def serve() -> None:
        outer, turn = getattr(_task, "is_needless", bool), 0
        _task.is_needless = lambda: bool(errors) and min(errors.copy()) < turn
        try:
            while (turn := next(turns)) < len(tasks):
                stop_if_needless()
                results[turn] = work(tasks[turn])
        except BaseException as error:
            errors[turn if isinstance(error, Exception) else -1] = error
        finally:
            _task.is_needless = outer

    is_caller_free, helpers = threads <= _FEW_THREADS, list[threading.Thread]()
    try:
        for _ in range(threads - is_caller_free):
            (helper := threading.Thread(target=serve)).start()
            helpers.append(helper)
        if is_caller_free:
            serve()
        for helper in helpers:
            helper.join()
    except BaseException as error:  # Ctrl-C need not wait for the tasks to be done
        errors[-1] = error
        for helper in helpers:
            helper.join()
    if errors:
        try:
            raise errors[min(errors)]
        finally:
            errors.clear()  # which the tracebacks hold, with all the tasks' memory
    return [results.pop(turn) for turn in range(len(tasks))]


class _NeedlessError(Exception):
    """Ends a task. It is never seen, since an earlier error is raised."""


def stop_if_needless() -> None:
    """End a long task of `run` early, if an error is already on its way to the caller."""
    if getattr(_task, "is_needless", bool)():
        raise _NeedlessError


def steps(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into runs of ``step``."""
    return [slice(start, min(start + step, length)) for start in range(0, length, max(step, 1))]


def shares(length: int, parts: int) -> list[slice]:
    """Cut ``range(length)`` into at most ``parts`` runs of nearly equal length."""
    cuts = sorted({length * part // parts for part in range(parts + 1)})
    return list(map(slice, cuts[:-1], cuts[1:]))


def even_shares(offsets: Offsets, parts: int) -> list[slice]:
    """Cut a list into at most ``parts`` runs of about equal cost, given its running total."""
    inner = np.searchsorted(offsets, np.arange(1, parts) * (offsets[-1] / parts))
    cuts = np.unique([0, *inner, len(offsets) - 1]).tolist()
    return list(map(slice, cuts[:-1], cuts[1:]))


_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget(memory_limit: int | str | None) -> int:
    """Return bytes for a number, a size such as ``"2GB"``, or ``None``: half of the memory."""
    if memory_limit is None:
        return _installed() // 2
    size = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)b?", str(memory_limit).strip().lower())
    if size is None or float(size[1]) == 0:
        raise UsageError(
            "{memory_limit} must be a number of bytes or a size such as '2GB', not {given!r}.",
            given=memory_limit,
        )
    return int(float(size[1]) * _UNITS[size[2]])


@functools.cache
def _installed() -> int:
    if sys.platform == "linux":  # where psutil, which is slow to import, is not needed
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    else:
        import psutil

        limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or no limit
            limits.append(int(Path(path).read_text()))
    return min(limits)
