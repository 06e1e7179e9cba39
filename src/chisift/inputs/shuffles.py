"""Finding the steps of a Dask graph after which rows have no fixed order.

The graph is read through Dask's collection protocol, so Dask need not be installed.
"""

import re
from typing import Any

from chisift.inputs.frames import is_dask

#: The names of the tasks that move a frame's rows between partitions, for ``shuffle``,
#: ``set_index``, ``sort_values``, ``merge`` and the like. Rows come out in the order they arrive.
_SHUFFLE = re.compile(r"(simple|task|disk|p2p)shuffle-|hashjoinp2p-|broadcastjoin-")


def shuffles(collection: Any) -> frozenset[str]:
    """Return the names of the shuffles behind a Dask collection. Values in memory have none."""
    if not is_dask(collection):
        return frozenset()
    graph = collection.__dask_graph__()
    keys = {key[0]: key for key in graph if isinstance(key, tuple) and isinstance(key[0], str)}
    # A persisted partition keeps the name of the task that made it, but is no longer a task.
    return frozenset(
        name for name, key in keys.items() if _SHUFFLE.match(name) and _is_task(graph[key])
    )


def _is_task(node: object) -> bool:
    return isinstance(node, tuple) or callable(getattr(node, "func", None))


def check_same_order(values: object, X: object, what: str) -> None:
    """Raise unless ``values`` and ``X`` pass through the very same shuffles, or through none.

    Dask's optimiser gives each collection a shuffle of its own, of just the columns that it needs,
    and two shuffles of the same rows need not agree. ``X`` may be ``None`` for rows in memory.
    """
    if shuffles(values) != shuffles(X):
        raise ValueError(
            f"The {what} cannot be paired with the rows. After set_index, sort_values, shuffle or "
            "merge, Dask puts the rows in a new order each time that it computes them. Call "
            "frame = frame.persist() first, and take every column from the result."
        )
