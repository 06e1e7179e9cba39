"""Formats whose values have types and whose columns have names: JSON and Parquet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import spell
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source


class JsonLinesSource(Source):
    """One object a line. The keys in the first block are the columns."""

    style = Style("jsonl")

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        first = next(self._blocks(), None)
        if first is None or not first.num_columns:
            raise ValueError(f"{file.name} is empty. Give a file with rows in it.")
        self.columns = first.column_names

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for table in self._blocks():
            keys = set(table.column_names)
            if late := sorted(keys.difference(self.columns)):
                self.note("late", f"ignored keys that the first rows lack, such as {late[0]!r}.")
            absent = pa.chunked_array([pa.nulls(len(table))])
            yield pa.table({name: table[name] if name in keys else absent for name in columns})

    def _blocks(self) -> Iterator[pa.Table]:
        line = 1
        with self._file.open_utf8() as stream:
            while block := stream.read(limits.BATCH_BYTES):
                rest = stream.readline(limits.MAX_ROW_BYTES)
                if len(rest) == limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
                block += rest
                try:
                    table = _parse_block(block)
                except pa.ArrowException:
                    table = self._parse_lines(block, line)
                yield table
                line += block.count(b"\n")

    def _parse_lines(self, block: bytes, first_line: int) -> pa.Table:
        rows = []
        for number, line in enumerate(block.splitlines(), first_line):
            if line.strip():
                try:
                    row = json.loads(line.decode())
                except (json.JSONDecodeError, RecursionError):
                    row = None
                if not isinstance(row, dict):
                    raise UsageError(
                        "{name}, line {number}: not a JSON object. JSON Lines has one "
                        "whole object on"
                        " each line; for another format, pass {input_format}.",
                        name=self.name,
                        number=number,
                    )
                rows.append(row)
        keys = dict.fromkeys(key for row in rows for key in row)
        return pa.table({key: _column([row.get(key) for row in rows]) for key in keys})


def _parse_block(block: bytes) -> pa.Table:
    reading = pyarrow.json.ReadOptions(block_size=len(block) + 1, use_threads=False)
    if not block.lstrip().startswith(b"{"):
        raise pa.ArrowInvalid("not an object")
    table = pyarrow.json.read_json(pa.BufferReader(block), reading)
    # Arrow takes strings that look like dates for dates, which would respell such labels.
    if dates := [(f.name, pa.string()) for f in table.schema if pa.types.is_timestamp(f.type)]:
        parsing = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
        order = table.column_names
        table = pyarrow.json.read_json(pa.BufferReader(block), reading, parsing).select(order)
    table.validate(full=True)
    return table


def _column(values: list[object]) -> pa.Array:
    """An array of the values' common type, or else of strings or lists of strings."""
    try:
        if len({type(value) for value in values} - {type(None), float}) <= 1:
            return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    if any(isinstance(value, list) for value in values):
        lists = [value if isinstance(value, list) else [value] for value in values]
        return pa.array([[_text(item) for item in items] for items in lists])
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    """Spell a value out, replacing the half emoji that cutting a post short leaves."""
    text = spell(value)
    return text and text.encode(errors="replace").decode()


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
