"""The reduced data of ``chisift select``, made ready before anything is written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from chisift.arrays import Array
from chisift.cli.counting import Counted
from chisift.cli.inputs import Inputs, tell_of
from chisift.readers import Dataset
from chisift.strings.vocabulary import Vocabulary
from chisift.tables.table import names_at
from chisift.text.terms import Terms
from chisift.writers import write_matrix, write_table

Writer: TypeAlias = Callable[[Path], Any]


def reduced(inputs: Inputs, data: Counted, kept: Array) -> Writer:
    """Return what writes the kept features of the rows that were counted."""
    if inputs.kind == "categories":
        return _table_writer(inputs.dataset, _names(data, kept))
    matrix = data.counter.matrix(kept).to_scipy() if data.counter else data.matrix[:, kept]
    return _matrix_writer(matrix, data.labels, data, kept)


def reduced_alike(inputs: Inputs, data: Counted, kept: Array, other: Dataset) -> Writer:
    """Return what writes the same features of another file, with all its rows."""
    names = _names(data, kept)
    if inputs.kind == "categories":
        return _table_writer(other, names)
    assert data.table.names is not None
    parts, labels = [], []
    terms = Terms(Vocabulary.of(data.table.names.take(kept)), inputs.text_plan().analysis)
    for batch in other.batches(keep_unlabelled=True):
        labels.append(batch.labels)
        if inputs.kind == "text":
            parts.append(terms.matrix(batch.data, inputs.flags["threads"]).to_scipy())
        else:
            parts.append(columns_named(batch.data, other.feature_columns, names))
    tell_of(other.notes, other.warnings)
    return _matrix_writer(sparse.vstack(parts, "csr"), labels, data, kept)


def columns_named(matrix: Any, columns: list[str], names: list[str]) -> Any:
    """Return the named columns of a sparse matrix; one that it lacks is empty."""
    place = {name: j for j, name in enumerate(columns)}
    padded = sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], 1))], "csr")
    return padded[:, np.array([place.get(name, len(columns)) for name in names])]


def _names(data: Counted, kept: Array) -> list[str]:
    return list(names_at(data.table.names, kept))


def _matrix_writer(matrix: Any, labels: list[Any], data: Counted, kept: Array) -> Writer:
    return partial(
        write_matrix,
        matrix=matrix,
        features=_names(data, kept),
        labels=pa.concat_arrays(labels),
        classes=data.table.classes.tolist(),
    )


def _table_writer(dataset: Dataset, names: list[str]) -> Writer:
    """Keep the named columns, and the label and weight, in the file's own order."""
    table, roles = dataset.whole_table(), dataset.roles
    own = {name.strip().casefold(): name for name in table.column_names}
    own |= {name: name for name in table.column_names}
    found = {name: own.get(name, own.get(name.strip().casefold())) for name in names}
    if lacking := [name for name, column in found.items() if column is None]:
        raise ValueError(f"The file of --apply-to lacks the kept column {lacking[0]!r}. Add it.")
    wanted = {*found.values(), roles.label, roles.weight}
    table = table.select([name for name in table.column_names if name in wanted])
    return partial(write_table, table=table, like=dataset)
