"""Transforms that add to a Dask graph, and compute nothing."""

import itertools
import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from scipy import sparse

from chisift.arrays import Array
from chisift.distributed.blocks import heights, is_array, pruned, text_blocks
from chisift.errors import DataError
from chisift.inputs.matrices import take_columns
from chisift.inputs.shuffles import check_same_order


def take_lazily(X: Any, columns: Array) -> Any:
    """Return ``X[:, columns]`` for sorted columns."""
    if not is_array(X):
        return X.iloc[:, columns.tolist()]
    if math.isnan(X.shape[1]):
        raise ValueError("The number of columns is unknown. Call X.compute_chunk_sizes() first.")
    strips = []
    for j, (start, stop) in enumerate(itertools.pairwise(np.cumsum([0, *X.chunks[1]]))):
        inside = columns[(columns >= start) & (columns < stop)] - start
        if len(inside) or (j == 0 and not len(columns)):
            chunks = (X.chunks[0], (len(inside),))
            strips.append(
                X.blocks[:, j].map_blocks(take_columns, inside, chunks=chunks, meta=X._meta)
            )
    return da.concatenate(strips, axis=1, allow_unknown_chunksizes=True)


def rows_lazily(texts: object, transform: Callable[[Any], Any], width: int) -> Any:
    """Return an array with a CSR block of counts for each partition of the texts."""
    # An array has no index, and Dask optimises it apart from any column that it is computed with,
    # so nothing could tell which of its rows has which label.
    check_same_order(None, texts, "labels of the transformed texts")
    parts, meta = text_blocks(*pruned(texts)), sparse.csr_matrix(np.empty((0, 0), np.int64))
    lengths = heights(texts) or [math.nan] * len(parts)
    starts = itertools.accumulate(lengths, initial=0)
    name = f"chisift-transform-{uuid.uuid4().hex}"
    tasks = {
        (name, i, 0): (partial(_transform_block, transform, i, start), part.key)
        for i, (part, start) in enumerate(zip(parts, starts, strict=False))
    }
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=parts)
    return da.Array(graph, name, (tuple(lengths), (width,)), meta=meta)


def _transform_block(transform: Callable[[Any], Any], i: int, start: float, texts: object) -> Any:
    try:
        return transform(texts)
    except DataError as error:
        if math.isnan(start):
            raise DataError(f"{error.problem} in partition {i}", error.remedy, error.row) from None
        raise error.shifted(int(start)) from None
