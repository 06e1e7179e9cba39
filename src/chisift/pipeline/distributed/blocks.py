"""Lining up the blocks of a Dask collection with the labels and other values of its rows."""

import itertools
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, TypeAlias

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from scipy import sparse

from chisift.arrays import Array
from chisift.data.frames import (
    check_same_order,
    is_a,
    is_column,
    is_dask,
    is_frame,
    is_sparse,
    shuffles,
)
from chisift.data.labels import in_form, list_form, mismatch, read_labels, read_weights
from chisift.data.matrices import take_columns
from chisift.errors import DataError

#: Every task copies the list of its source's layers, so a graph with more is made into one layer.
_MAX_LAYERS = 100

#: The values that there may be for each row, beside its features.
RowValues: TypeAlias = Literal["labels", "weights", "covariates", "groups"]


def is_array(collection: object) -> bool:
    """Return whether a collection is a Dask array, and not a data frame, series or bag."""
    return is_a(collection, "dask.array", "Array")


def block_rows(collection: Any) -> list[list[Delayed]]:
    """Return, for each run of rows, its delayed blocks from left to right.

    The graph is not optimised: that would give rows and labels from one source a copy each of it.
    """
    _check_kind(collection)
    if is_a(collection, "dask.bag", "Bag"):
        # A partition may be a generator, which has no length and is used up by its first reader.
        collection = collection.map_partitions(_listed)
    blocks = collection.to_delayed(optimize_graph=False)
    runs = [[partition] for partition in blocks]
    if is_array(collection):
        runs = [list(row) for row in blocks.reshape(collection.numblocks[0], -1)]
    graph = runs[0][0].dask
    if len(getattr(graph, "layers", ())) <= _MAX_LAYERS:
        return runs
    name = f"chisift-source-{uuid.uuid4().hex}"
    flat = HighLevelGraph.from_collections(name, dict(graph), dependencies=())
    return [[Delayed(block.key, flat, layer=name) for block in run] for run in runs]


def _listed(partition: Iterable[object]) -> list[object]:
    return list(partition)


def text_blocks(texts: Any) -> list[Delayed]:
    """Return the delayed blocks of one column of texts."""
    runs = block_rows(texts)
    if len(runs[0]) > 1:
        raise ValueError(f"Expected one column of texts, but got the shape {texts.shape}.")
    return [block for (block,) in runs]


def heights(collection: Any) -> tuple[int, ...] | None:
    """Return the rows in each run, where that is known without computing."""
    known = is_array(collection) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def aligned(values: Any, X: Any, n_runs: int, what: RowValues) -> list[Any]:
    """Return the part of ``values`` that belongs to each run of rows of ``X``.

    Parameters
    ----------
    values
        A value for each row, in memory or in a Dask collection, or ``None``. Covariates may also
        be a table, a matrix or a mapping of columns, and weights may be one number.
    X
        The Dask collection that holds the features.
    n_runs
        The length of ``block_rows(X)``.
    what
        What the values are.

    Returns
    -------
    list
        For each run, a delayed block or a slice of ``values``. Labels and weights in memory have
        been read and checked; covariates and groups are in the user's own kind of container.

    Raises
    ------
    ValueError
        If the values cannot be paired with the rows for certain.
    """
    if values is None or (what == "weights" and _is_one_number(values)):
        return [values] * n_runs
    if what == "covariates" and isinstance(values, Mapping):
        columns = {name: aligned(column, X, n_runs, what) for name, column in values.items()}
        runs = [{name: parts[i] for name, parts in columns.items()} for i in range(n_runs)]
        return list(map(_delayed_mapping, runs)) if any(map(is_dask, values.values())) else runs
    if is_dask(values):
        _check_kind(values)
    check_same_order(values, X, what)
    return (_blocks_beside if is_dask(values) else _slices_beside)(values, X, n_runs, what)


def _delayed_mapping(columns: dict[object, object]) -> Delayed:
    parts = [delayed(column, traverse=False) for column in columns.values()]
    return delayed(dict)(delayed(zip)(delayed(list(columns), traverse=False), parts))


def _slices_beside(values: Any, X: Any, n_runs: int, what: RowValues) -> list[Any]:
    values = list(values) if isinstance(values, Iterator) else values
    if what in ("labels", "weights"):
        values = read_labels(values) if what == "labels" else read_weights(values)
    elif is_sparse(values):
        values = values.tocsr()
    elif not (is_frame(values) or is_column(values) or isinstance(values, list | tuple)):
        values = np.asanyarray(values)
        if values.ndim == 0:
            raise ValueError(f"The {what} must hold a value for each row, such as frame['site'].")
    if n_runs == 1:
        return [values]
    rows = heights(X)
    if rows is None:
        remedy = ", or call X.compute_chunk_sizes() first" if is_array(X) else ""
        raise ValueError(
            f"The partitions' lengths are unknown, so {what} in memory cannot be matched to "
            f"them. Take the {what} from the same Dask collection{remedy}."
        )
    _check_length(rows, values.shape[0] if is_sparse(values) else len(values), what)
    by_position = values.iloc if is_a(values, "pandas", "DataFrame", "Series") else values
    return [by_position[a:b] for a, b in itertools.pairwise(itertools.accumulate(rows, initial=0))]


def _blocks_beside(values: Any, X: Any, n_runs: int, what: RowValues) -> list[Delayed]:
    if is_array(values):
        rows, chunks = heights(X), dict.fromkeys(range(1, values.ndim), -1)
        if rows is not None and heights(values) is not None:
            _check_length(rows, values.shape[0], what)
            values = values.rechunk({0: rows} | chunks)
        elif chunks:
            values = values.rechunk(chunks)
    blocks = [block for (block,) in block_rows(values)]
    if len(blocks) != n_runs:
        raise ValueError(
            f"The rows are in {n_runs} partitions and the {what} in {len(blocks)}. "
            "Take both from one collection, or partition them alike."
        )
    if _is_dask_frame(X) and _is_dask_frame(values) and _source_names(X) != _source_names(values):
        # Columns that were persisted one by one have lost their graphs, but not their indexes.
        blocks = [
            delayed(_in_same_order)(block, features, what, _are_from_pandas(X, values))
            for block, (features,) in zip(blocks, block_rows(X), strict=True)
        ]
    kind = str(getattr(values, "dtype", "object"))
    if what == "labels" and n_runs > 1 and (kind == "object" or "list" in kind):
        # Lists of zeros and ones may be indicators or labels, and all partitions must agree.
        form = delayed(list_form)(blocks[0])
        return [delayed(in_form)(block, form) for block in blocks]
    return blocks


def _in_same_order(values: Any, features: Any, what: RowValues, is_order_fixed: bool) -> Any:
    """Return a partition's values, unless their index leaves open that their order is another."""
    ours, theirs, problem = features.index, values.index, None
    if ours.equals(theirs) and not (is_order_fixed or ours.is_unique):
        problem = "an index whose values recur, so nothing shows that they are in the same order"
    elif not ours.equals(theirs) and len(ours) == len(theirs) and ours.isin(theirs).all():
        problem = "the same index in different orders"
    if problem:
        raise ValueError(
            f"The rows and the {what} have {problem}. Take both from one frame, and persist that "
            "frame rather than its columns one by one."
        )
    return values


def _are_from_pandas(*frames: Any) -> bool:
    """Return whether some frames are cut from rows in memory, whose order is the user's own."""
    return all(
        "FromPandas" in type(source).__name__ for each in frames for source in _sources(each)
    )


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

    Simplified one by one, each would get a read of its own; so they are simplified together, as
    are the columns of a mapping. Formats other than Parquet are left alone: they are parsed whole,
    and a changed read could no longer be shared with the user's other collections.
    """
    groups = [list(each.values()) if isinstance(each, Mapping) else [each] for each in collections]
    parts = iter(_simplified_together(list(itertools.chain.from_iterable(groups))))
    return tuple(
        {name: next(parts) for name in each} if isinstance(each, Mapping) else next(parts)
        for each in collections
    )


def _simplified_together(collections: list[Any]) -> list[Any]:
    frames = [each for each in collections if _is_dask_frame(each)]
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
    result = [parts.pop(0) if _is_dask_frame(each) else each for each in collections]
    share_their_order = len({shuffles(each) for each in result if is_dask(each)}) == 1
    return result if share_their_order else collections


def _is_dask_frame(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame", "Series")


def _sources(frame: Any) -> list[Any]:
    return [step for step in frame.expr.walk() if not step.dependencies()]


def _source_names(frame: Any) -> set[str]:
    return {source._name for source in _sources(frame)}


def _first(*partitions: object) -> object:
    return partitions[0]


# Transforms that add to a Dask graph, and compute nothing.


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


def rows_lazily(
    texts: object, transform: Callable[[Any], Any], width: int, dtype: np.dtype[Any]
) -> Any:
    """Return an array with a CSR block of counts for each partition of the texts."""
    # An array has no index, and Dask optimises it apart from any column that it is computed with,
    # so nothing could tell which of its rows has which label.
    check_same_order(None, texts, "labels of the transformed texts")
    parts, meta = text_blocks(*pruned(texts)), sparse.csr_matrix(np.empty((0, 0), dtype))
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
