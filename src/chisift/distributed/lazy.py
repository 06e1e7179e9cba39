"""Transforms that add to a Dask graph, and compute nothing."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from chisift.arrays import Array
from chisift.distributed.blocks import block_rows, heights, is_array


def take_lazily(X: Any, columns: Array, take: Callable[[Any, Array], Any]) -> Any:
    """Return ``X[:, columns]`` for sorted columns; ``take`` does that to one block of an array."""
    if not is_array(X):
        return X.iloc[:, columns.tolist()]
    strips = []
    for j, (start, stop) in enumerate(itertools.pairwise(np.cumsum([0, *X.chunks[1]]))):
        inside = columns[(columns >= start) & (columns < stop)] - start
        if len(inside) or (j == 0 and not len(columns)):
            chunks = (X.chunks[0], (len(inside),))
            strips.append(X.blocks[:, j].map_blocks(take, inside, chunks=chunks, meta=X._meta))
    return da.concatenate(strips, axis=1, allow_unknown_chunksizes=True)


def rows_lazily(texts: Any, transform: Callable[[Any], Any], width: int) -> Any:
    """Return an array with a CSR block of counts for each partition of the texts."""
    runs, meta = block_rows(texts), sparse.csr_matrix(np.empty((0, 0), np.int64))
    lengths, delayed = heights(texts) or [math.nan] * len(runs), dask.delayed(transform)
    blocks = [
        da.from_delayed(delayed(block), (length, width), meta=meta)
        for (block,), length in zip(runs, lengths, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
