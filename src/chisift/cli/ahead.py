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
from chisift.counting.cells import Wanted
from chisift.counting.plan import Pass
from chisift.counting.sparse import count_subsets
from chisift.counting.table import Table
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed
from chisift.listing.lists import Listing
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
    labelling, rows = (
        EncodedLabels(codes, codes),
        Compressed(np.arange(3), read_only(codes), None, (2, 2)),
    )
    cells = count_subsets(rows, *labelling.grouped, None, Wanted(sums=False), threads=1)
    assert cells is not None
    names, _ = in_order(Strings.of(["one", "other"]), np.arange(2))
    table = Table.of(labelling, cells, 2, names=names, kind="text")
    pipeline.top(Pass(table), Method(), Listing())


if __name__ == "__main__":
    _rehearse()
