"""Counting a Dask collection in one pass. Only counts travel; rows stay where they are."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
from dask.delayed import Delayed

from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts
from chisift.counting.merging import side_by_side
from chisift.counting.table import CountTable
from chisift.data.labels import mismatch
from chisift.data.rows import Rows
from chisift.errors import DataError
from chisift.pipeline.distributed.blocks import (
    RowValues,
    aligned,
    block_rows,
    is_array,
    pruned,
    take_lazily,
    text_blocks,
)
from chisift.pipeline.distributed.sampling import Sampler, rank_on_sample, require_counts_or_sample
from chisift.pipeline.distributed.tree import Part, count_part, total
from chisift.pipeline.sources import with_text_guessed
from chisift.plan import Plan, Purpose
from chisift.stats.measures.pvalues import procedure
from chisift.stats.ranking import Ranking
from chisift.stats.task import Task

#: The fields of `Rows` that have a value for each row, and what a message calls them.
_ROLES: dict[str, RowValues] = {
    "y": "labels",
    "sample_weight": "weights",
    "given": "covariates",
    "groups": "groups",
}


class _Run(NamedTuple):
    """A run of rows: its blocks from left to right, and its part of each role."""

    blocks: list[Delayed]
    roles: dict[str, Delayed]


@dataclass(frozen=True)
class Collection:
    """Rows in a Dask array, data frame, series or bag."""

    rows: Rows

    def count(self, plan: Plan) -> ClassCounts:
        """Return the counts that the same rows would give in memory."""
        require_counts_or_sample(plan.method)
        rows, options = self.rows, plan.columns
        if plan.kind != "text":
            _check_shape(rows.X)
            # A row's length needs all its columns, and so do options that pick some out.
            if (
                Plane.LENGTHS in procedure(plan.method, False).planes
                or (plan.purpose is Purpose.COUNT and plan.kind == "matrix")
                or options.named
                or isinstance(options.bins, Mapping)
            ):
                rows = replace(rows, X=_in_whole_rows(rows.X))
        runs = _runs(rows, plan.kind == "text")
        plan = _with_text_guessed(plan, rows.X, runs)
        names = rows.feature_names if len(runs[0].blocks) == 1 else None
        count = dask.delayed(partial(_count_block, plan, names))
        bands = [[count(block, **run.roles) for block in run.blocks] for run in runs]
        parts = [dask.delayed(_side_by_side)(*band) if band[1:] else band[0] for band in bands]
        if (counts := total(parts, plan).counts) is None:
            raise ValueError("The Dask collection has no rows. Give at least one.")
        return ClassCounts((counts.table.named(rows.feature_names), *counts.tables[1:]))

    def rank(self, task: Task, plan: Plan) -> Ranking:
        """Read the collection once more, and choose on as many rows as memory allows."""
        return rank_on_sample(task, plan, self._sample)

    def _sample(self, sampler: Sampler) -> list[Rows | None]:
        X, is_text = self.rows.X, sampler.terms is not None
        X = X if is_text else _in_whole_rows(take_lazily(X, sampler.features))
        draw = dask.delayed(partial(_sample_block, sampler))
        runs = _runs(replace(self.rows, X=X), is_text)
        return list(
            dask.compute(*(draw(i, *run.blocks, **run.roles) for i, run in enumerate(runs)))
        )


def _check_shape(X: Any) -> None:
    if isinstance(X, Delayed):  # which `block_rows` refuses
        return
    if getattr(X, "ndim", 1) != 2:
        raise ValueError("X must have rows and columns. For texts, use count_text or TextSelector.")
    if X.shape[1] == 0:
        raise ValueError("X has no columns. Give at least one.")


def _in_whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if is_array(X) else X


def _runs(rows: Rows, is_text: bool) -> list[_Run]:
    X, *values = pruned(rows.X, *(getattr(rows, role) for role in _ROLES))
    bands = [[block] for block in text_blocks(X)] if is_text else block_rows(X)
    parts = {
        role: aligned(own, X, len(bands), what)
        for (role, what), own in zip(_ROLES.items(), values, strict=True)
        if own is not None
    }
    return [
        _Run(band, {role: dask.delayed(own[i], traverse=False) for role, own in parts.items()})
        for i, band in enumerate(bands)
    ]


def _with_text_guessed(plan: Plan, X: Any, runs: list[_Run]) -> Plan:
    """Guess a frame's columns of free text, once for all its partitions, from the first."""
    if plan.kind != "categories" or plan.text is not None:
        return plan
    if is_array(X) or not any(dtype.kind in "OUT" for dtype in X.dtypes):
        return replace(plan, text=())
    guessed: Plan = dask.delayed(partial(with_text_guessed, plan))(*runs[0].blocks).compute()
    return guessed


def _count_block(
    plan: Plan,
    names: Sequence[str] | None,
    block: object,
    **roles: Any,
) -> Part:
    shape = _shape(block)
    try:
        if 0 not in shape:
            rows = Rows(block, feature_names=names, **roles)
            return Part(count_part([rows], plan))
        for role, values in roles.items():
            if not isinstance(values, Mapping) and _shape(values)[:1] not in ((), shape[:1]):
                raise mismatch(shape[0], _shape(values)[0], _ROLES[role])
        return Part()
    except (ValueError, MemoryError) as error:
        return Part(error=error)


def _sample_block(sampler: Sampler, i: int, block: object, **roles: Any) -> Rows | None:
    return None if 0 in _shape(block) else sampler.draw(Rows(block, **roles), i)


def _shape(values: object) -> tuple[int, ...]:
    if hasattr(values, "shape"):
        return tuple(values.shape)
    return (len(values),) if isinstance(values, Sized) else ()


def _side_by_side(*parts: Part) -> Part:
    tables: list[CountTable] = []
    for part in parts:
        if isinstance(part.error, DataError):
            return Part(error=part.error.shifted(0, sum(table.n_features for table in tables)))
        if part.error is not None:
            return part
        tables += [part.counts.table] if part.counts else []
    return Part(ClassCounts((side_by_side(tables),)) if tables else None)
