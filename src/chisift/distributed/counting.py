"""Counting a Dask collection in one pass. Only tables travel; rows stay where they are."""

import itertools
import sys
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np

from chisift.counting.columns import stated_scales
from chisift.counting.merging import merge, side_by_side
from chisift.counting.plan import MDL, Plan
from chisift.counting.table import Scale, Table, names_at
from chisift.distributed.blocks import aligned, block_rows, is_array, pruned, text_blocks
from chisift.distributed.sampling import Cut, collection_sample
from chisift.distributed.tree import Part, for_this_worker, total
from chisift.errors import DataError, UsageError
from chisift.inputs.frames import feature_names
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
    plans = _strips(plan, X, source.feature_names)
    counters, parts = [dask.delayed(partial(_count_block, each)) for each in plans], []
    for blocks, *rows in zip(runs, labels, weights, strict=True):
        rows = [each if each is None else dask.delayed(each, traverse=False) for each in rows]
        beside = [count(block, *rows) for count, block in zip(counters, blocks, strict=True)]
        parts.append(dask.delayed(_side_by_side)(*beside) if len(beside) > 1 else beside[0])
    if_empty = "The Dask collection has no rows. Give at least one."
    table, _ = total(parts, partial(add_tables, plan), if_empty)
    refuse_bins(plan, table)
    return table


def add_tables(plan: Plan | TextPlan, tables: list[Table]) -> Table:
    """Merge the tables of runs of rows, within the memory budget of a vocabulary."""
    plan = for_this_worker(plan)
    if isinstance(plan, TextPlan):
        return plan.within_budget(merge(tables))
    for table in tables:
        refuse_bins(plan, table)
    return merge(tables)


def _strips(plan: Plan | TextPlan, X: Any, names: Sequence[str] | None) -> list[Plan | TextPlan]:
    """Return a plan for each run of columns, with the columns numbered from its start."""
    widths: list[int] = X.chunks[1] if is_array(X) and X.ndim == 2 else [sys.maxsize]
    if isinstance(plan, TextPlan) or plan.levels is None:
        return [plan] * len(widths)
    if names is None and not is_array(X):
        names = feature_names(X)
    levels, plans = plan.levels, list[Plan | TextPlan]()
    stated = stated_scales(levels.numeric, levels.nominal, names, X.shape[1])
    for start, stop in itertools.pairwise(itertools.accumulate(widths, initial=0)):
        numeric, nominal = (
            np.flatnonzero(stated[start:stop] == each).tolist()
            for each in (Scale.NUMERIC, Scale.NOMINAL)
        )
        edges = plan.edges and {j - start: e for j, e in plan.edges.items() if start <= j < stop}
        own = replace(levels, numeric=numeric, nominal=nominal)
        plans.append(replace(plan, levels=own, edges=edges))
    return plans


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


def refuse_bins(plan: Plan | TextPlan, table: Table) -> None:
    """Raise if a column was cut into bins by itself, or would be if all its rows were at hand."""
    levels, bins = table.levels, table.settings.get("bins")
    if levels is None or bins == MDL or isinstance(plan, TextPlan) or plan.edges is not None:
        return
    many = np.flatnonzero((levels.scales == Scale.FLOAT) & (levels.n_known > bins))
    if columns := [*levels.edges, *many]:
        raise UsageError(
            "Column {name!r} holds floats, and quantile bins need all the rows at once, which a "
            "Dask worker does not have. Cut it into bins first, at edges of your choice, or "
            "scale it to whole numbers and name it in {numeric}.",
            name=names_at(table.names, np.array(columns[:1])).tolist()[0],
        )
