"""``--scheduler``: each file is read and counted by one task of a Dask cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from chisift.cli.counting import count_dataset
from chisift.counting.plan import Plan
from chisift.readers import ReadOptions, Roles, open_dataset
from chisift.tables.table import Table
from chisift.text.counting import TextPlan

try:
    from chisift.distributed.client import connected, delayed
    from chisift.distributed.counting import add_tables, refuse_bins
    from chisift.distributed.tree import Part, total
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
    plan = replace(plan, n_threads=1)
    count = delayed(partial(_count_file, layout, roles, plan))
    with connected(address):
        parts = [count(str(Path(name).absolute())) for name in files]
        table, said = total(parts, partial(add_tables, plan))
    notes, warnings, floats = ([each for told in said for each in told[i]] for i in range(3))
    if isinstance(plan, Plan) and table.names is not None and len(files) > 1:
        refuse_bins(table, plan.bins, [name in floats for name in table.names.to_list()])
    return table, notes, warnings


def _count_file(layout: ReadOptions, roles: Roles, plan: Plan | TextPlan, name: str) -> Part:
    try:
        dataset = open_dataset([name], layout, roles)
        counted = count_dataset(dataset, plan, progress=False)
    except (ValueError, OSError, MemoryError) as error:
        return Part(error=error)
    floats = dataset.feature_columns
    if dataset.kind == "table":
        floats = [each.name for each in counted.matrix.schema if pa.types.is_floating(each.type)]
    return Part(counted.table, notes=((dataset.notes, dataset.warnings, floats),))
