"""Counting runs of rows apart, and adding their counts in a tree."""

import pickle
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import dask
from dask.delayed import Delayed

from chisift.counting.counts import ClassCounts, add_counts, count_batches
from chisift.counting.table import CountTable
from chisift.counting.terms import check_size
from chisift.data.rows import Rows
from chisift.errors import DataError
from chisift.kernels.runtime.resources import steps
from chisift.pipeline.sources import encode_parts
from chisift.plan import Plan
from chisift.stats.method import Method

#: The parts that one task adds.
_FAN_IN = 8


@dataclass(frozen=True)
class Part:
    """What a run of rows gave: counts, an error, or neither if it was empty.

    An error travels as a value, because only the tree knows how many rows came before it.
    """

    counts: ClassCounts | None = None
    error: Exception | None = None
    #: What reading its files had to say, and how many rows had each spelling of a label.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    labels: Counter[str] = field(default_factory=Counter)

    def __reduce__(self) -> tuple[object, ...]:
        # Dask would hand over arrays as read-only, unaligned views of its messages, which the
        # kernels do not take. Under protocol 4 each array gets memory of its own.
        return _received, (pickle.dumps(vars(self), 4),)

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses what to move and what to spill to disk."""
        tables: list[CountTable] = list(self.counts.tables) if self.counts else []
        names = [table.names for table in tables if table.names is not None]
        of_names = sum(each.data.nbytes + each.offsets.nbytes for each in names)
        return sum(table.cells.nbytes for table in tables) + of_names


def _received(fields: bytes) -> Part:
    return Part(**pickle.loads(fields))


def count_part(batches: Iterable[Rows], plan: Plan) -> ClassCounts:
    """Count one run of rows on a worker, just as batches are counted anywhere else."""
    plan = replace(plan, method=for_this_worker(plan.method))
    datasets = (replace(each, is_kept=False) for each in encode_parts(batches, plan))
    return count_batches(datasets).detached()


def total(parts: list[Delayed], plan: Plan) -> Part:
    """Compute the sum of some delayed `Part`s, or raise the first error."""
    while len(parts) > 1:
        join = dask.delayed(_joined)
        parts = [join(plan.method.memory_limit, *parts[run]) for run in steps(len(parts), _FAN_IN)]
    whole: Part = parts[0].compute()
    if whole.error is not None:
        raise whole.error
    return whole


def _joined(memory_limit: int | str | None, *parts: Part) -> Part:
    found: list[ClassCounts] = []
    for part in parts:
        if isinstance(part.error, DataError):
            return Part(error=part.error.shifted(sum(each.table.n_rows for each in found)))
        if part.error is not None:
            return part
        found += [part.counts] if part.counts else []
    try:
        counts = add_counts(found) if found else None
        for table in counts.tables if counts else ():
            check_size(table, memory_limit or _half_of_this_worker())
    except (ValueError, MemoryError) as error:
        return Part(error=error)
    notes = tuple(note for part in parts for note in part.notes)
    warnings = tuple(each for part in parts for each in part.warnings)
    return Part(counts, None, notes, warnings, sum((part.labels for part in parts), Counter()))


def for_this_worker(method: Method) -> Method:
    """Return the method for one thread. Its default budget is half of the worker's memory limit."""
    return replace(method, n_threads=1, memory_limit=method.memory_limit or _half_of_this_worker())


def _half_of_this_worker() -> int | None:
    if "distributed" in sys.modules:
        with suppress(ValueError):  # not on a worker
            limit = sys.modules["distributed"].get_worker().memory_manager.memory_limit
            return limit // 2 if limit else None
    return None
