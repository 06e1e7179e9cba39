"""``--scheduler``: each file is read and counted by one task of a Dask cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from chisift.cli import messages
from chisift.cli.counting import count_dataset
from chisift.counting.plan import Plan
from chisift.counting.table import Table
from chisift.display import counted
from chisift.files.readers import Dataset, ReadOptions, Roles, open_dataset
from chisift.text.counting import TextPlan

try:
    from chisift.distributed.client import connected, delayed
    from chisift.distributed.counting import add_tables, refuse_bins
    from chisift.distributed.tree import Part, for_this_worker, total
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "--scheduler needs Dask. Install it with: pip install 'dask[array,distributed]'"
    ) from error


def count_on_cluster(
    address: str, files: Sequence[str], layout: ReadOptions, roles: Roles, plan: Plan | TextPlan
) -> tuple[Table, list[str], list[str]]:
    """Return the table of files that the workers see at the same paths, with notes and warnings."""
    if "-" in files:
        raise ValueError("Workers cannot read standard input. Give --scheduler files.")
    is_table = roles.label is not None and not roles.text
    columns = open_dataset(files[:1], layout, roles).feature_columns if is_table else []
    count = delayed(partial(_count_file, layout, roles, columns, plan))
    with connected(address) as n_workers:
        if not n_workers:
            messages.note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        parts = [count(str(Path(name).absolute())) for name in files]
        if_empty = "No row has a label. Choose another column with --label."
        table, said = total(parts, partial(add_tables, plan), if_empty)
    notes, warnings, floats = ([each for told in said for each in told[i]] for i in range(3))
    if isinstance(plan, Plan) and table.names is not None and len(files) > 1:
        names = table.names.to_list()
        refuse_bins(table, plan.bins, np.isin(names, list(set(floats))).tolist())
        if table.kind == "matrix" and not is_table:  # only some files may use svmlight's index 0
            order = np.argsort(np.array(names, np.int64))
            cells = table.cells.renumbered(np.argsort(order))
            table = replace(table, names=table.names.take(order), cells=cells)
    return table, notes, warnings


def _count_file(
    layout: ReadOptions, roles: Roles, columns: list[str], plan: Plan | TextPlan, name: str
) -> Part:
    try:
        dataset, columns = _open_like_the_first(name, layout, roles, columns)
        try:
            result = count_dataset(dataset, for_this_worker(plan), progress=False)
        except ValueError:
            if not (n_rows := _rows_if_unlabelled(dataset)):
                raise
            note = f"{name}: left out {counted(n_rows, 'row')} without a label."
            return Part(notes=(([note], [], []),))
    except (ValueError, OSError, MemoryError) as error:
        return Part(error=error)
    floats = columns = columns or dataset.feature_columns
    if dataset.kind == "table":
        types = zip(columns, result.matrix.schema.types, strict=True)
        floats = [column for column, type in types if pa.types.is_floating(type)]
    if isinstance(plan, TextPlan) or not plan.categorical:
        floats = []
    table = result.table.named(columns or None)
    return Part(table, notes=((dataset.notes, dataset.warnings, floats),))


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
