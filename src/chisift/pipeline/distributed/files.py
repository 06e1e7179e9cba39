"""Files on a cluster: each is read and counted by one task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from dask import compute, delayed
from dask.delayed import Delayed
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from chisift.counting.counts import ClassCounts
from chisift.counting.moments import SecondPass, added_moments
from chisift.counting.table import CountTable
from chisift.data.rows import Rows
from chisift.display import counted
from chisift.errors import UsageError
from chisift.files.batches import stream, with_columns
from chisift.files.readers import Reader, ReadOptions, Roles, open_dataset
from chisift.files.readers.sources import folded
from chisift.pipeline.distributed.sampling import Sampler, rank_on_sample, require_counts_or_sample
from chisift.pipeline.distributed.tree import Part, count_part, total
from chisift.plan import Plan
from chisift.stats.ranking import Ranking
from chisift.stats.task import Task

#: Seconds to wait for the scheduler to answer.
_PATIENCE = 10


@dataclass(frozen=True)
class _Reading:
    """How every file is read, so that it matches the first."""

    layout: ReadOptions
    roles: Roles
    #: A table's features. Further columns are left out.
    columns: list[str]
    respelt: Mapping[str, str | None] = field(default_factory=dict)

    def open(self, name: str) -> Reader:
        reader = open_dataset([name], self.layout, self.roles, need_label=False)
        found = {folded(column) for column in reader.roles.assigned}
        found |= {folded(column) for column in reader.feature_columns if self.columns}
        needed = [*self.columns, *replace(self.roles, exclude=()).assigned]
        if lacking := [column for column in needed if folded(column) not in found]:
            raise ValueError(
                f"{name}: there is no column {lacking[0]!r}, as in the first file. Add it."
            )
        reader.respelt = self.respelt
        return reader

    def batches(self, reader: Reader) -> Iterator[Rows]:
        for rows in stream(reader):
            yield with_columns(rows, self.columns) if self.columns else rows


@dataclass
class ClusterFiles:
    """Files that the workers see at the same paths. Counting fills in the notes and warnings."""

    address: str
    files: Sequence[str]
    layout: ReadOptions
    roles: Roles
    #: Tells the user something at once.
    say: Callable[[str], None]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _reading: _Reading = field(init=False)

    def count(self, plan: Plan) -> ClassCounts:
        """Return the counts of all the files."""
        require_counts_or_sample(plan.method)
        if "-" in self.files:
            raise UsageError("Workers cannot read standard input. Give {scheduler} files.")
        first = open_dataset(self.files[:1], self.layout, self.roles)
        first.revise()
        columns = first.feature_columns if first.kind == "table" else []
        self._reading = _Reading(replace(self.layout, keeps_numbers=True), self.roles, columns)
        if plan.kind == "categories" and plan.text is None:
            guessed = [name for name in first.free_text if name not in plan.columns.named]
            plan = replace(plan, text=guessed, is_text_guessed=True)

        def parts() -> list[Delayed]:
            count = delayed(partial(_count_file, self._reading, plan))
            return list(map(count, self._paths))

        with connected(self.address) as n_workers:
            if not n_workers:
                self.say(f"The scheduler at {self.address} has no workers yet. Waiting for one.")
            whole = total(parts(), plan)
            # Which spellings of a label are one class depends on the labels of all the files.
            first.classes = whole.labels
            if first.revise():
                self._reading = replace(self._reading, respelt=first.respelt)
                whole = total(parts(), plan)
        if whole.counts is None:
            raise UsageError("No row has a label. Choose another column with {label}.")
        self.notes, self.warnings = list(whole.notes), list(whole.warnings)
        if first.kind == "matrix" and plan.kind == "matrix":
            return ClassCounts((_in_order_of_indices(whole.counts.table),))
        return whole.counts

    def rank(self, task: Task, plan: Plan) -> Ranking:
        """Read the files once more, and choose on as many rows as memory allows."""
        return rank_on_sample(task, plan, self._sample)

    @property
    def _paths(self) -> list[str]:
        return [str(Path(name).absolute()) for name in self.files]

    def _sample(self, sampler: Sampler) -> list[Rows]:
        draw = delayed(partial(_sample_file, self._reading, sampler))
        with connected(self.address):
            samples = compute(*(draw(name, i) for i, name in enumerate(self._paths)))
        return [rows for sample in samples for rows in sample]


def _count_file(reading: _Reading, plan: Plan, name: str) -> Part:
    try:
        reader = reading.open(name)
        try:
            counts = count_part(reading.batches(reader), plan)
        except ValueError:
            if not (n_rows := _rows_if_unlabelled(reader)):
                raise
            return Part(notes=(f"{name}: left out {counted(n_rows, 'row')} without a label.",))
    except (ValueError, OSError, MemoryError) as error:
        return Part(error=error)
    return Part(counts, None, tuple(reader.notes), tuple(reader.warnings), reader.classes)


def _sample_file(reading: _Reading, sampler: Sampler, name: str, i: int) -> list[Rows]:
    if _rows_if_unlabelled(reader := reading.open(name)):
        return []
    batches = reading.batches(reader)
    if sampler.terms is None:
        batches = (with_columns(rows, sampler.names) for rows in batches)
    return [sampler.draw(rows, i, j) for j, rows in enumerate(batches)]


def _rows_if_unlabelled(reader: Reader) -> int:
    """Return a file's rows if none has a label, which is no fault in one file of many; else 0."""
    n_rows = 0
    for rows in reader.batches(keep_unlabelled=True):
        if rows.y.null_count < len(rows.y):
            return 0
        n_rows += len(rows.y)
    return n_rows


def _in_order_of_indices(table: CountTable) -> CountTable:
    """Sort the features of svmlight files, of which only some may have used the index 0."""
    assert table.names is not None
    order = np.argsort(np.array(table.names.to_list(), np.int64))
    places, second_pass = np.argsort(order), table.second_pass
    if second_pass is not None:
        second_pass = SecondPass(
            added_moments([table.moments()], [places], len(order), table.weight)
        )
    cells = table.cells.renumbered(places)
    return replace(table, names=table.names.take(order), cells=cells, second_pass=second_pass)


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Send what is computed inside the block to the scheduler at an address; yield its workers."""
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check the address, such as tcp://head:8786."
        ) from error
    with client:
        try:
            yield len(client.nthreads())
        except KilledWorker as error:
            raise ConnectionError(
                "Workers kept dying on one task. Give them more memory, or use smaller files."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise ConnectionError(
                f"The scheduler at {address} went away or cancelled the work. Run it again."
            ) from error
        except RuntimeError as error:
            if not isinstance(error.__cause__, ImportError | AttributeError):
                raise
            raise ConnectionError(
                f"The scheduler at {address} cannot load the work ({error.__cause__}). Install "
                "this version of chisift there and on every worker."
            ) from error
