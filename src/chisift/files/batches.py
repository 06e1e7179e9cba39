"""Open files as the rows that the pipeline counts."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from chisift.data.rows import Rows
from chisift.errors import UsageError
from chisift.files.readers import Reader
from chisift.files.readers.cells import stacked
from chisift.files.readers.sources import matched


def stream(reader: Reader, read_ahead: bool = False) -> Iterator[Rows]:
    """Yield the rows a few megabytes at a time, in the form that is quickest to count."""
    batches = reader.batches(encoded=True)
    return _read_ahead(batches) if read_ahead else batches


def whole(reader: Reader) -> Rows:
    """Return all the rows at once. They are read again if `Reader.revise` changes them."""
    parts = list(reader.batches())
    if reader.revise():
        parts.clear()
        parts += reader.batches()
    first = parts[0]
    if reader.kind == "text":
        X = _end_to_end([part.X for part in parts])
    else:
        X = first.X if len(parts) == 1 else stacked([part.X for part in parts])
    return Rows(
        X,
        pa.concat_arrays([part.y for part in parts]),
        None if first.sample_weight is None else np.concatenate([p.sample_weight for p in parts]),
        None if first.given is None else stacked([part.given for part in parts]),
        first.feature_names,
        tuple(reader.notes),
        None if first.groups is None else _end_to_end([part.groups for part in parts]),
    )


def _end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([c for each in columns for c in each.cast(pa.large_string()).chunks])


def with_columns(rows: Rows, names: Sequence[str]) -> Rows:
    """Return another file's rows with these columns. One that a sparse matrix lacks is empty."""
    own = list(rows.feature_names or ())
    if isinstance(rows.X, pa.Table):
        if None in (found := matched(names, own)):
            raise UsageError("The file of {test} has other columns. Give it the same.")
        return replace(rows, X=rows.X.select(found).rename_columns(names), feature_names=names)
    from scipy import sparse

    place = {name: j for j, name in enumerate(own)}
    padded = sparse.hstack([rows.X, sparse.csr_array((rows.X.shape[0], 1))], "csr")
    columns = np.array([place.get(name, len(own)) for name in names], np.int32)
    return replace(rows, X=padded[:, columns], feature_names=names)


def _read_ahead(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Yield each batch while another thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
