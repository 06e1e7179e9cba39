"""Measuring whole calls and whole processes."""

import subprocess
import sys
import time
import tracemalloc

#: A process inherits its parent's peak memory, so a small parent is put in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(*calls, rounds=9, patience=4.0):
    """Return each call's best time and its result.

    The calls take turns, so that a slow spell of the machine falls on all alike. Each runs at least
    twice, and sits out once it has used its ``patience`` in seconds.
    """
    times, results = [[] for _ in calls], [None] * len(calls)
    for turn in range(rounds):
        for i, call in enumerate(calls):
            if turn < 2 or sum(times[i][1:]) < patience:
                results[i] = None
                start = time.perf_counter()
                results[i] = call()
                times[i].append(time.perf_counter() - start)
    return [min(each) for each in times], results


def allocated(call):
    """Return the most bytes that a call holds at once. Kernels allocate nothing of their own."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def process(*arguments, rounds=3, env=None):
    """Return the best time and least peak memory of Python run with these arguments."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    runs = [
        list(map(float, subprocess.check_output(command, env=env).split())) for _ in range(rounds)
    ]
    unit = 1 if sys.platform == "darwin" else 1024
    return min(run[0] for run in runs), min(run[1] for run in runs) * unit
