"""Lining up the blocks of the rows, their labels and their weights, without computing any."""

import itertools
import math
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph

from chisift.inputs.frames import is_a, is_dask
from chisift.inputs.labels import in_form, list_form, mismatch, read_labels, read_weights

#: Every task copies the list of its source's layers, so a graph with more is made into one layer.
_MOST_LAYERS = 100


def is_array(collection: object) -> bool:
    """Return whether a collection is a Dask array, and not a data frame, series or bag."""
    return is_a(collection, "dask.array", "Array")


def block_rows(collection: Any) -> list[list[Any]]:
    """Return, for each run of rows, its delayed blocks from left to right.

    The graph is not optimised: that would give rows and labels from one source a copy each of it.
    """
    _check_kind(collection)
    blocks = collection.to_delayed(optimize_graph=False)
    runs = [[partition] for partition in blocks]
    if is_array(collection):
        runs = [list(row) for row in blocks.reshape(collection.numblocks[0], -1)]
    graph = runs[0][0].dask
    if len(getattr(graph, "layers", ())) <= _MOST_LAYERS:
        return runs
    name = f"chisift-source-{uuid.uuid4().hex}"
    flat = HighLevelGraph.from_collections(name, dict(graph), dependencies=())
    return [[Delayed(block.key, flat, layer=name) for block in run] for run in runs]


def text_blocks(texts: Any) -> list[Any]:
    """Return the delayed blocks of one column of texts."""
    runs = block_rows(texts)
    if len(runs[0]) > 1:
        raise ValueError(f"Expected one column of texts, but got the shape {texts.shape}.")
    return [block for (block,) in runs]


def heights(collection: Any) -> tuple[int, ...] | None:
    """Return the rows in each run, where that is known without computing."""
    known = is_array(collection) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def aligned(values: Any, X: Any, n_runs: int, what: str) -> list[Any]:
    """Return the ``"labels"`` or ``"weights"`` of each of the runs of rows of ``X``."""
    rows = heights(X)
    if values is None or (what == "weights" and _is_one_number(values)):
        return [values] * n_runs
    if not is_dask(values):
        values = list(values) if isinstance(values, Iterator) else values
        whole = read_labels(values) if what == "labels" else read_weights(values)
        if n_runs == 1:
            return [whole]
        if rows is None:
            remedy = ", or call X.compute_chunk_sizes() first" if is_array(X) else ""
            raise ValueError(
                f"The partitions' lengths are unknown, so {what} in memory cannot be matched to "
                f"them. Take the {what} from the same Dask collection{remedy}."
            )
        _check_length(rows, len(whole), what)
        return [whole[a:b] for a, b in itertools.pairwise(itertools.accumulate(rows, initial=0))]
    _check_kind(values)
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
    blocks = [block for (block,) in runs]
    if what == "labels" and n_runs > 1 and str(getattr(values, "dtype", "object")) == "object":
        form = delayed(list_form)(blocks[0])  # no partition reads its lists in a way of its own
        return [delayed(in_form)(block, form) for block in blocks]
    return blocks


def _check_kind(collection: object) -> None:
    if isinstance(collection, Delayed) or not hasattr(collection, "to_delayed"):
        raise ValueError(
            f"Expected a Dask array, data frame, series or bag, not a {type(collection).__name__}. "
            "Make one with from_delayed, or compute it."
        )
    if getattr(collection, "ndim", 1) == 0 or type(collection).__name__ in ("Scalar", "Item"):
        raise ValueError("Expected a value for each row, not a Dask scalar. Compute it first.")


def _is_one_number(values: object) -> bool:
    return np.isscalar(values) or (isinstance(values, np.ndarray) and values.ndim == 0)


def _check_length(rows: tuple[int, ...], length: int, what: str) -> None:
    if sum(rows) != length:
        raise mismatch(sum(rows), length, what)


def pruned(*collections: Any) -> tuple[Any, ...]:
    """Return the same values, with the frames and series among them reading fewer columns.

    Simplified one by one, each would get a read of its own; so they are simplified together. Other
    formats are left alone: they are parsed whole, and a changed read could no longer be shared with
    the user's other collections.
    """
    frames = [each for each in collections if _is_frame(each)]
    if not any("Parquet" in type(source).__name__ for each in frames for source in _sources(each)):
        return collections
    if len({frame.npartitions for frame in frames}) > 1:
        return collections
    from dask.dataframe import map_partitions

    together = map_partitions(_first, *frames, meta=frames[0]._meta, align_dataframes=False)
    simplified = together.simplify()
    parts = [
        type(frame)(part) for frame, part in zip(frames, simplified.dependencies(), strict=True)
    ]
    if len(_sources(simplified)) > len(_sources(together)) or any(
        part.npartitions != together.npartitions for part in parts
    ):
        return collections
    return tuple(parts.pop(0) if _is_frame(each) else each for each in collections)


def _is_frame(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame", "Series")


def _sources(frame: Any) -> list[Any]:
    return [step for step in frame.expr.walk() if not step.dependencies()]


def _first(*partitions: Any) -> Any:
    return partitions[0]
