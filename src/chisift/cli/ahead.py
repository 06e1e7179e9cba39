"""A second process that compiles the last kernels of a run on text while the first are compiled.

The two share only the cache: if the helper is late or fails, the run compiles them itself.
"""

import atexit
import functools
import subprocess
import sys

import numpy as np

from chisift import pipeline
from chisift.arrays import read_only
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts
from chisift.counting.sparse import count_subsets
from chisift.counting.table import TermTable
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed
from chisift.plan import METHODS
from chisift.runtime.jit import cache_folder
from chisift.runtime.resources import thread_count
from chisift.scoring.method import Method
from chisift.strings import Strings, in_order


@functools.cache
def start(n_threads: int | None) -> None:
    """Start the helper once, if it has a core to run on and a folder to write to."""
    if thread_count(n_threads, sys.maxsize) > 1 and cache_folder():
        command, nothing = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        helper = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)
        atexit.register(helper.wait)
        atexit.register(helper.kill)


def _rehearse() -> None:
    """Count, sort and list the terms of two texts that are already cut."""
    codes = np.arange(2, dtype=np.uint32)
    labels, rows = (
        EncodedLabels(codes, codes),
        Compressed(np.arange(3), read_only(codes), None, (2, 2)),
    )
    cells = count_subsets(rows, *labels.grouped, None, frozenset([Plane.PRESENCE]), threads=1)
    assert cells is not None
    names, _ = in_order(Strings.of(["one", "other"]), np.arange(2))
    table = TermTable.of(labels, cells, 2, names=names)
    pipeline.top(pipeline.Analysis(ClassCounts((table,)), Method(METHODS["text"])))


if __name__ == "__main__":
    _rehearse()
