"""Open files as the rows that the pipeline counts."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from chisift.columns.prose import free_text_columns
from chisift.errors import UsageError
from chisift.files.readers import Reader
from chisift.files.readers.cells import stacked
from chisift.inputs.rows import Rows

#: A survey keeps between this many rows and twice as many, unless a table has too many columns.
_SAMPLE_ROWS, _MOST_SURVEYED = 500, 1000


def stream(reader: Reader, read_ahead: bool = False) -> Iterator[Rows]:
    """Yield the rows a few megabytes at a time, in the form that is quickest to count."""
    batches = reader.batches(encoded=True)
    return _read_ahead(batches) if read_ahead else batches


def whole(reader: Reader) -> Rows:
    """Return all the rows at once, with labels that differ only in spelling joined."""
    parts = list(reader.batches())
    if reader.join_labels():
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


@dataclass
class Survey:
    """What a pass shows that its first batch could not, and that changes how rows are counted."""

    n_batches: int = 0
    n_rows: int = 0
    #: For each batch with weights, whether they were all whole.
    are_weights_whole: set[bool] = field(default_factory=set)
    _sample: list[pa.Table] = field(default_factory=list)
    _step: int = 1

    def add(self, rows: Rows) -> None:
        """Take in a batch. Of a table, every so many rows are kept."""
        if rows.sample_weight is not None:
            self.are_weights_whole.add(not (rows.sample_weight % 1).any())
        first, self.n_rows = self.n_rows, self.n_rows + len(rows.y)
        self.n_batches += 1
        if not isinstance(rows.X, pa.Table) or rows.X.num_columns > _MOST_SURVEYED:
            return
        while self.n_rows > 2 * _SAMPLE_ROWS * self._step:
            self._step *= 2
            if self._sample:
                kept = stacked(self._sample)
                self._sample = [kept.take(np.arange(0, len(kept), 2))]
        part = rows.X.take(np.arange(-first % self._step, len(rows.X), self._step))
        # A dictionary would hold on to all of its batch's values.
        kinds = [getattr(kind, "value_type", kind) for kind in part.schema.types]
        self._sample.append(part.cast(pa.schema(zip(part.column_names, kinds, strict=True))))

    def free_text(self) -> list[str] | None:
        """Return the columns that all the batches show to be free text, if that may be news."""
        if self.n_batches < 2 or not self._sample:
            return None
        sample = stacked(self._sample)
        return [sample.field(j).name for j in free_text_columns(sample)]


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


def _read_ahead(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Yield each batch while another thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
