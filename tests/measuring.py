"""How much memory some work takes."""

import tracemalloc


def peak_bytes(work):
    work()  # compiling allocates too
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
