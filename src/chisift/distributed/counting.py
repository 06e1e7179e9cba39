"""Counting a Dask collection in one pass. Only tables travel; rows stay where they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np

from chisift.counting.plan import Plan
from chisift.distributed.blocks import aligned, block_rows, is_array
from chisift.distributed.tree import Part, total
from chisift.errors import DataError
from chisift.tables.merging import merge, side_by_side
from chisift.tables.table import Table, names_at
from chisift.text.counting import TextPlan


def count_collection(plan: Plan | TextPlan, X: Any, y: Any, sample_weight: Any) -> Table:
    """Return the table that the same rows would give in memory."""
    if isinstance(plan, Plan) and getattr(X, "ndim", 1) != 2:
        raise ValueError("X must have rows and columns. For texts, use count_text or TextSelector.")
    runs, plan = block_rows(X), replace(plan, n_threads=1)
    labels = aligned(y, X, len(runs), "labels")
    weights = aligned(sample_weight, X, len(runs), "weights")
    count, parts = dask.delayed(partial(_count_block, plan)), []
    for blocks, *rows in zip(runs, labels, weights, strict=True):
        rows = [dask.delayed(each, traverse=False) for each in rows]
        beside = [count(block, *rows) for block in blocks]
        parts.append(dask.delayed(_side_by_side)(*beside) if len(beside) > 1 else beside[0])
    table, _ = total(parts, partial(add_tables, plan))
    if isinstance(plan, Plan) and plan.categorical and plan.edges is None:
        types = [X.dtype] * table.n_features if is_array(X) else X.dtypes
        refuse_bins(table, plan.bins, [dtype.kind == "f" for dtype in types])
    return table


def add_tables(plan: Plan | TextPlan, tables: list[Table]) -> Table:
    """Merge tables, within the memory budget of a vocabulary."""
    return plan.within_budget(merge(tables)) if isinstance(plan, TextPlan) else merge(tables)


def _count_block(plan: Plan | TextPlan, block: Any, y: Any, sample_weight: Any) -> Part:
    if 0 in (block.shape if hasattr(block, "shape") else [len(block)]):
        return Part()
    try:
        table = plan.count(block, y, sample_weight)
        if isinstance(plan, Plan) and plan.edges is None:
            refuse_bins(table, plan.bins)
    except (ValueError, MemoryError) as error:
        return Part(error=error)
    return Part(table)


def _side_by_side(*parts: Part) -> Part:
    tables: list[Table] = []
    for part in parts:
        if isinstance(part.error, DataError):
            return Part(error=part.error.shifted(0, sum(table.n_features for table in tables)))
        if part.error is not None:
            return part
        tables += [part.table] if part.table is not None else []
    return Part(side_by_side(tables) if tables else None)


def refuse_bins(table: Table, bins: int, is_float: Sequence[bool] = ()) -> None:
    """Raise if a column was cut into bins by itself, or would be if all its rows were at hand."""
    if table.levels is None:
        return
    known = table.levels.values.is_valid().to_numpy(zero_copy_only=False)
    n_levels = np.bincount(table.levels.owners[known], minlength=table.n_features)
    many = [j for j, each in enumerate(is_float) if each and n_levels[j] > bins]
    if columns := [*table.levels.edges, *many]:
        name = names_at(table.names, np.array(columns[:1])).tolist()[0]
        raise ValueError(
            f"Column {name!r} holds floats, and quantile bins need all the rows at once, which a "
            "Dask worker does not have. Cut it into bins first, at edges of your choice."
        )
