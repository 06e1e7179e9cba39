"""An open dataset as the rows that the pipeline counts."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from chisift.errors import UsageError
from chisift.files.readers import Batch, Dataset
from chisift.files.readers.cells import stacked, typed_table
from chisift.inputs.frames import MEASURED
from chisift.inputs.rows import Rows


def stream(dataset: Dataset, read_ahead: bool = False) -> Iterator[Rows]:
    """Yield text a few megabytes at a time, and anything else whole."""
    batches = _read_ahead(dataset.batches()) if read_ahead else dataset.batches()
    for batch in batches:
        yield Rows(
            _declared(batch.data, dataset), batch.labels, batch.weights, None, _names(dataset)
        )


def whole(dataset: Dataset) -> Rows:
    """Return all the rows at once."""
    batches = list(dataset.batches())
    X, labels = (
        _declared(batches[0].data, dataset),
        pa.concat_arrays([batch.labels for batch in batches]),
    )
    if dataset.kind == "text":
        columns = [pa.chunked_array(batch.data).cast(pa.large_string()) for batch in batches]
        X = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    parts = [batch.weights for batch in batches if batch.weights is not None]
    weights = np.concatenate(parts) if parts else None
    given = batches[0].given
    if given is not None and dataset.kind == "text":
        given = typed_table(stacked([batch.given for batch in batches]))
    rows = Rows(X, labels, weights, given, _names(dataset), tuple(dataset.notes))
    numeric = [name for name, kind in dataset.style.declared.items() if not isinstance(kind, list)]
    return rows if given is None else with_covariates_as(rows, numeric, dataset.roles.nominal)


def with_covariates_as(rows: Rows, numeric: Collection[str], nominal: Collection[str]) -> Rows:
    """Return rows whose named covariates are measurements, or levels, whatever their types."""
    columns = {name: rows.given[name] for name in rows.given.column_names}
    for name, column in columns.items():
        if name in nominal:
            columns[name] = column.cast(pa.string())
        elif name in numeric and pa.types.is_integer(column.type):
            columns[name] = column.cast(pa.float64(), safe=False)
    return replace(rows, given=pa.table(columns))


def with_columns(rows: Rows, names: Sequence[str]) -> Rows:
    """Return another file's rows with these columns. One that a sparse matrix lacks is empty."""
    own = list(rows.feature_names or ())
    if isinstance(rows.X, pa.Table):
        spelt = {name.strip().casefold(): name for name in own} | {name: name for name in own}
        found = [spelt.get(name) or spelt.get(name.strip().casefold()) for name in names]
        if None in found:
            raise UsageError("The file of {test} has other columns. Give it the same.")
        return replace(rows, X=rows.X.select(found).rename_columns(names), feature_names=names)
    from scipy import sparse

    place = {name: j for j, name in enumerate(own)}
    padded = sparse.hstack([rows.X, sparse.csr_array((rows.X.shape[0], 1))], "csr")
    columns = np.array([place.get(name, len(own)) for name in names], np.int32)
    return replace(rows, X=padded[:, columns], feature_names=names)


def _declared(data: pa.Table, dataset: Dataset) -> pa.Table:
    """Mark the columns that the file declares numeric, so that a table carries it along."""
    if not (numeric := set(dataset.declared_numeric)):
        return data
    fields = [
        each.with_metadata(MEASURED) if each.name in numeric else each for each in data.schema
    ]
    return pa.Table.from_arrays(data.columns, schema=pa.schema(fields))


def _names(dataset: Dataset) -> list[str] | None:
    return None if dataset.kind == "text" else dataset.feature_columns


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield each batch while another thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
