"""Counting a Dask collection in one pass. Only tables travel; rows stay where they are."""

import itertools
import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np

from chisift.counting.merging import merge, side_by_side
from chisift.counting.plan import Plan
from chisift.counting.table import Table, names_at
from chisift.distributed.blocks import aligned, block_rows, is_array, pruned, text_blocks
from chisift.distributed.sampling import Cut, collection_sample
from chisift.distributed.tree import Part, for_this_worker, total
from chisift.errors import DataError
from chisift.inputs.labels import mismatch
from chisift.inputs.rows import Rows
from chisift.text.counting import TextPlan


@dataclass(frozen=True)
class Collection:
    """Rows in a Dask array, data frame, series or bag."""

    rows: Rows

    def counted_by(self, plan: Plan | TextPlan) -> Table:
        """Return the table that the same rows would give in memory."""
        return _counted(plan, self.rows).named(self.rows.feature_names)

    def sampled(self, cut: Cut) -> Rows:
        """Read the collection once more, for a sample."""
        return collection_sample(self.rows, cut)


def _counted(plan: Plan | TextPlan, source: Rows) -> Table:
    X, y, sample_weight = pruned(source.X, source.y, source.sample_weight)
    runs = block_rows(X) if isinstance(plan, Plan) else [[each] for each in text_blocks(X)]
    if isinstance(plan, Plan) and getattr(X, "ndim", 1) != 2:
        raise ValueError("X must have rows and columns. For texts, use count_text or TextSelector.")
    if isinstance(plan, Plan) and X.shape[1] == 0:
        raise ValueError("X has no columns. Give at least one.")
    labels = aligned(y, X, len(runs), "labels")
    weights = aligned(sample_weight, X, len(runs), "weights")
    counters, parts = [dask.delayed(partial(_count_block, each)) for each in _strips(plan, X)], []
    for blocks, *rows in zip(runs, labels, weights, strict=True):
        rows = [each if each is None else dask.delayed(each, traverse=False) for each in rows]
        beside = [count(block, *rows) for count, block in zip(counters, blocks, strict=True)]
        parts.append(dask.delayed(_side_by_side)(*beside) if len(beside) > 1 else beside[0])
    if_empty = "The Dask collection has no rows. Give at least one."
    table, _ = total(parts, partial(add_tables, plan), if_empty)
    if isinstance(plan, Plan) and plan.levels and plan.edges is None:
        types = [X.dtype] * table.n_features if is_array(X) else X.dtypes
        refuse_bins(table, plan.levels.bins, [dtype.kind == "f" for dtype in types])
    return table


def add_tables(plan: Plan | TextPlan, tables: list[Table]) -> Table:
    """Merge the tables of runs of rows, within the memory budget of a vocabulary."""
    plan = for_this_worker(plan)
    if isinstance(plan, TextPlan):
        return plan.within_budget(merge(tables))
    if plan.levels and plan.edges is None:
        for table in tables:
            refuse_bins(table, plan.levels.bins)
    return merge(tables)


def _strips(plan: Plan | TextPlan, X: Any) -> list[Plan | TextPlan]:
    """Return a plan for each run of columns, with the edges of bins numbered from its start."""
    widths: Any = X.chunks[1] if is_array(X) and X.ndim == 2 else [math.inf]
    if not (isinstance(plan, Plan) and plan.edges):
        return [plan] * len(widths)
    edges = plan.edges.items()
    return [
        replace(plan, edges={j - start: cut for j, cut in edges if start <= j < stop})
        for start, stop in itertools.pairwise(itertools.accumulate(widths, initial=0))
    ]


def _count_block(plan: Plan | TextPlan, block: object, y: object, sample_weight: object) -> Part:
    shape = _shape(block)
    try:
        if 0 not in shape:
            return Part(for_this_worker(plan).count([Rows(block, y, sample_weight)]).table)
        for what, values in (("labels", y), ("weights", sample_weight)):
            if _shape(values)[:1] not in ((), shape[:1]):
                raise mismatch(shape[0], _shape(values)[0], what)
        return Part()
    except (ValueError, MemoryError) as error:
        return Part(error=error)


def _shape(values: object) -> tuple[int, ...]:
    if hasattr(values, "shape"):
        return tuple(values.shape)
    return (len(values),) if isinstance(values, Sized) else ()


def _side_by_side(*parts: Part) -> Part:
    tables: list[Table] = []
    for part in parts:
        if isinstance(part.error, DataError):
            return Part(error=part.error.shifted(0, sum(table.n_features for table in tables)))
        if part.error is not None:
            return part
        tables += [part.table] if part.table is not None else []
    return Part(side_by_side(tables) if tables else None)


def refuse_bins(table: Table, bins: int | str, is_float: Sequence[bool] = ()) -> None:
    """Raise if a column was cut into bins by itself, or would be if all its rows were at hand."""
    if table.levels is None:
        return
    known = table.levels.values.is_valid().to_numpy(zero_copy_only=False)
    n_levels = np.bincount(table.levels.owners[known], minlength=table.n_features)
    many = [j for j, each in enumerate(is_float) if each and n_levels[j] > int(bins)]
    if columns := [*table.levels.edges, *many]:
        name = names_at(table.names, np.array(columns[:1])).tolist()[0]
        raise ValueError(
            f"Column {name!r} holds floats, and quantile bins need all the rows at once, which a "
            "Dask worker does not have. Cut it into bins first, at edges of your choice."
        )
