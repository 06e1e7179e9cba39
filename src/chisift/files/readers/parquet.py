"""Parquet, read a batch at a time however large its row groups are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from chisift.files.readers import limits
from chisift.files.readers.files import InputFile
from chisift.files.readers.options import ReadOptions
from chisift.files.readers.source import Source, Style

# A file's metadata gives sizes after dictionary encoding, which say little about repeated texts.
_ROWS_AT_A_TIME = 1024


class ParquetSource(Source):
    """A Parquet file, without the index column that pandas may have added."""

    style = Style("parquet")

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        with self._open() as parquet:
            names = parquet.schema_arrow.names
        self.columns = [name for name in names if not name.startswith("__index_level_")]
        if len(set(names)) < len(names):
            raise ValueError(f"{file.name} has two columns of the same name. Rename one.")

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        with self._file.open_bytes() as stream:
            seekable = stream if stream.seekable() else pa.BufferReader(stream.read())
            try:
                yield pq.ParquetFile(seekable, buffer_size=1 << 20, pre_buffer=False)
            except (pa.ArrowException, OSError) as error:
                raise self._file.damaged("Parquet") from error

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        pending, size = [], 0
        with self._open() as parquet:
            for batch in parquet.iter_batches(_ROWS_AT_A_TIME, columns=columns, use_threads=False):
                batch.validate(full=True)
                pending.append(batch)
                size += batch.get_total_buffer_size()
                if size >= limits.BATCH_BYTES:
                    yield pa.Table.from_batches(pending).select(columns)
                    pending, size = [], 0
        if pending:
            yield pa.Table.from_batches(pending).select(columns)


def read(file: InputFile, options: ReadOptions) -> Source:
    """Open a Parquet file."""
    return ParquetSource(file)
