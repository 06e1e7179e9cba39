"""Adding up, in a tree, the tables of runs of rows."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import dask
from dask.delayed import Delayed

from chisift.arrays import Plain
from chisift.counting.plan import Plan
from chisift.counting.table import Table
from chisift.errors import DataError
from chisift.runtime.resources import steps
from chisift.text.counting import TextPlan

#: Tables that one task adds.
_FAN_IN = 8


class Said(NamedTuple):
    """What reading a file had to say."""

    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Part:
    """What a run of rows gave: a table, an error, or neither if it was empty.

    An error travels as a value, because only the tree knows how many rows came before it.
    """

    table: Table | None = None
    error: Exception | None = None
    notes: tuple[Said, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
        return _received, (self.table and self.table.as_plain(), self.error, self.notes)

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses what to move and what to spill to disk."""
        if self.table is None:
            return 0
        names = self.table.names
        return self.table.cells.nbytes + (names.data.nbytes + names.offsets.nbytes if names else 0)


def _received(table: Plain | None, error: Exception | None, notes: tuple[Said, ...]) -> Part:
    return Part(None if table is None else Table.of_plain(table), error, notes)


def total(
    parts: list[Delayed], add: Callable[[list[Table]], Table], if_empty: str
) -> tuple[Table, tuple[Said, ...]]:
    """Compute delayed `Part`s and return their table and notes, or raise the first error."""
    while len(parts) > 1:
        join = dask.delayed(_joined)
        parts = [join(add, *parts[run]) for run in steps(len(parts), _FAN_IN)]
    whole = parts[0].compute()
    if whole.error is not None:
        raise whole.error
    if whole.table is None:
        raise ValueError(if_empty)
    return whole.table, whole.notes


def _joined(add: Callable[[list[Table]], Table], *parts: Part) -> Part:
    tables: list[Table] = []
    for part in parts:
        if isinstance(part.error, DataError):
            return Part(error=part.error.shifted(sum(table.n_rows for table in tables)))
        if part.error is not None:
            return part
        tables += [part.table] if part.table is not None else []
    notes = tuple(note for part in parts for note in part.notes)
    try:
        return Part(add(tables) if tables else None, notes=notes)
    except (ValueError, MemoryError) as error:
        return Part(error=error)


def for_this_worker(plan: Plan | TextPlan) -> Plan | TextPlan:
    """Return the plan for one thread. Its default budget is half of the worker's memory limit."""
    plan = replace(plan, n_threads=1)
    if isinstance(plan, TextPlan) and plan.memory_limit is None and "distributed" in sys.modules:
        with suppress(ValueError):  # not on a worker
            limit = sys.modules["distributed"].get_worker().memory_manager.memory_limit
            return replace(plan, memory_limit=limit // 2 if limit else None)
    return plan
