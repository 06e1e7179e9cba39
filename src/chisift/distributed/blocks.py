"""Lining up the blocks of the rows, their labels and their weights, without computing any."""

import itertools
import math
from typing import Any

import numpy as np

from chisift.inputs.foreign import is_a, is_dask
from chisift.inputs.labels import mismatch, read_labels, read_weights


def is_array(collection: Any) -> bool:
    """Return whether a collection is a Dask array, and not a data frame, series or bag."""
    return is_a(collection, "dask.array", "Array")


def block_rows(collection: Any) -> list[list[Any]]:
    """Return, for each run of rows, its delayed blocks from left to right.

    The graph is not optimised: that would give rows and labels from one source a copy each of it.
    """
    blocks = collection.to_delayed(optimize_graph=False)
    if is_array(collection):
        return [list(row) for row in blocks.reshape(collection.numblocks[0], -1)]
    return [[partition] for partition in blocks]


def heights(collection: Any) -> tuple[int, ...] | None:
    """Return the rows in each run, where that is known without computing."""
    known = is_array(collection) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def aligned(values: Any, X: Any, n_runs: int, what: str) -> list[Any]:
    """Return the ``"labels"`` or ``"weights"`` of each of the runs of rows of ``X``."""
    rows = heights(X)
    if values is None or (what == "weights" and np.isscalar(values)):
        return [values] * n_runs
    if not is_dask(values):
        if rows is None:
            raise ValueError(
                f"The partitions' lengths are unknown, so {what} in memory cannot be matched to "
                f"them. Give the {what} as a column of the same Dask data frame."
            )
        whole = read_labels(values) if what == "labels" else read_weights(values)
        _check_length(rows, len(whole), what)
        return [whole[a:b] for a, b in itertools.pairwise(itertools.accumulate(rows, initial=0))]
    if is_array(values):
        chunks = dict.fromkeys(range(1, values.ndim), -1)
        if rows is not None and heights(values) is not None:
            _check_length(rows, values.shape[0], what)
            values = values.rechunk({0: rows} | chunks)
        elif chunks:
            values = values.rechunk(chunks)
    runs = block_rows(values)
    if len(runs) != n_runs:
        raise ValueError(
            f"The rows are in {n_runs} partitions and the {what} in {len(runs)}. "
            "Take both from one collection, or partition them alike."
        )
    return [block for (block,) in runs]


def _check_length(rows: tuple[int, ...], length: int, what: str) -> None:
    if sum(rows) != length:
        raise mismatch(sum(rows), length, what)
