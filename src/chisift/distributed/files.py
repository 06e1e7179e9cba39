"""Files on a cluster: each is read and counted by one task."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from dask import compute, delayed
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from chisift.counting.plan import Plan
from chisift.counting.table import Table
from chisift.display import counted
from chisift.distributed.counting import add_tables, refuse_bins
from chisift.distributed.sampling import Cut, joined
from chisift.distributed.tree import Part, Said, for_this_worker, total
from chisift.errors import Message, UsageError
from chisift.files.batches import stream, with_columns
from chisift.files.readers import Dataset, ReadOptions, Roles, open_dataset
from chisift.inputs.rows import Rows
from chisift.text.counting import TextPlan

#: Seconds to wait for the scheduler to answer.
_PATIENCE = 10


@dataclass(frozen=True)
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

    def counted_by(self, plan: Plan | TextPlan) -> Table:
        """Return the table of all the files."""
        files, layout, roles = self.files, self.layout, self.roles
        if "-" in files:
            raise UsageError("Workers cannot read standard input. Give {scheduler} files.")
        is_table = roles.label is not None and not roles.text
        columns = open_dataset(files[:1], layout, roles).feature_columns if is_table else []
        count = delayed(partial(_count_file, layout, roles, columns, plan))
        with connected(self.address) as n_workers:
            if not n_workers:
                self.say(f"The scheduler at {self.address} has no workers yet. Waiting for one.")
            parts = [count(str(Path(name).absolute())) for name in files]
            if_empty = Message("No row has a label. Choose another column with {label}.")
            table, said = total(parts, partial(add_tables, plan), if_empty)
        self.notes.extend(note for each in said for note in each.notes)
        self.warnings.extend(warning for each in said for warning in each.warnings)
        if isinstance(plan, TextPlan) or table.names is None or len(files) == 1:
            return table
        refuse_bins(plan, table)
        if not plan.levels and not is_table:  # only some files may use svmlight's index 0
            order = np.argsort(np.array(table.names.to_list(), np.int64))
            cells = table.cells.renumbered(np.argsort(order))
            table = replace(table, names=table.names.take(order), cells=cells)
        return table

    def sampled(self, cut: Cut) -> Rows:
        """Read the files once more, for a sample."""
        draw = delayed(partial(_file_sample, self.layout, self.roles, cut))
        with connected(self.address):
            tasks = [draw(str(Path(name).absolute()), i) for i, name in enumerate(self.files)]
            return joined(part for parts in compute(*tasks) for part in parts)


def _file_sample(
    layout: ReadOptions, roles: Roles, cut: Cut, name: str, i: int
) -> list[Rows | None]:
    dataset = open_dataset([name], layout, roles, need_label=False)
    if _rows_if_unlabelled(dataset):
        return []
    batches = stream(dataset)
    if not cut.terms:
        batches = (with_columns(rows, cut.names) for rows in batches)
    return [cut.of(rows, i, j) for j, rows in enumerate(batches)]


def _count_file(
    layout: ReadOptions, roles: Roles, columns: list[str], plan: Plan | TextPlan, name: str
) -> Part:
    try:
        dataset, columns = _open_like_the_first(name, layout, roles, columns)
        try:
            batches = stream(dataset) if dataset.kind == "text" else list(stream(dataset))
            if columns:  # options go by the first file's names
                batches = [replace(each, feature_names=columns) for each in batches]
            table = for_this_worker(plan).count(batches).table
        except ValueError:
            if not (n_rows := _rows_if_unlabelled(dataset)):
                raise
            note = f"{name}: left out {counted(n_rows, 'row')} without a label."
            return Part(notes=(Said([note], []),))
    except (ValueError, OSError, MemoryError) as error:
        return Part(error=error)
    table = table.named(columns or dataset.feature_columns or None)
    return Part(table, notes=(Said(dataset.notes, dataset.warnings),))


def _open_like_the_first(
    name: str, layout: ReadOptions, roles: Roles, columns: list[str]
) -> tuple[Dataset, list[str]]:
    """Open a file with the first file's columns and no others; also return their names there."""
    dataset = open_dataset([name], layout, roles, need_label=False)
    found = (dataset.roles.label, dataset.roles.weight)
    lacking = [a for a, b in zip((roles.label, roles.weight), found, strict=True) if a and not b]
    first = {column.strip().casefold(): column for column in columns}
    own = dataset.feature_columns if columns else []
    known = {each: each if each in columns else first.get(each.strip().casefold()) for each in own}
    if lacking := lacking + [column for column in columns if column not in known.values()]:
        raise ValueError(
            f"{name}: there is no column {lacking[0]!r}, as in the first file. Add it."
        )
    if extra := [column for column in own if known[column] is None]:
        roles = replace(roles, exclude=(*roles.exclude, *extra))
        dataset = open_dataset([name], layout, roles, need_label=False)
    return dataset, [column for column in known.values() if column is not None]


def _rows_if_unlabelled(dataset: Dataset) -> int:
    """Return a file's rows if none has a label, which is no fault in one file of many; else 0."""
    n_rows = 0
    for batch in dataset.batches(keep_unlabelled=True):
        if batch.labels.null_count < len(batch.labels):
            return 0
        n_rows += len(batch.labels)
    return n_rows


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
