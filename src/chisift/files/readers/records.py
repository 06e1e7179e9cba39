"""Formats whose values have types and whose columns have names: JSON and Parquet."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import spell, strings_of
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_GAP = re.compile(r"[\s,]*")
_INDEX_COLUMNS = ("__index_level_", "__null_dask_index__")
# A file's metadata gives sizes after dictionary encoding, which say little about repeated texts.
_ROWS_AT_A_TIME = 1024


class JsonSource(Source):
    """One object a line, or one array of objects. The keys in the first block are the columns.

    Arrow parses a block of lines, unless a key's type varies or a number would lose digits.
    """

    style = Style("jsonl")

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        with file.open_utf8() as stream:
            is_array = stream.read(1 << 16).lstrip().startswith(b"[")
        self._blocks = self._array_blocks if is_array else self._line_blocks
        first = next(self._blocks(), None)
        if first is None or not first.num_columns:
            raise file.empty()
        self.columns = first.column_names

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for table in self._blocks():
            keys = set(table.column_names)
            if late := sorted(keys.difference(self.columns)):
                said = "ignored keys that the first rows lack, such as {key!r}."
                self.note("late", said, key=late[0])
            absent = pa.chunked_array([pa.nulls(len(table))])
            yield pa.table({name: table[name] if name in keys else absent for name in columns})

    def _line_blocks(self) -> Iterator[pa.Table]:
        line = 1
        with self._file.open_utf8() as stream:
            while block := stream.read(limits.BATCH_BYTES):
                rest = stream.readline(limits.MAX_ROW_BYTES)
                if len(rest) == limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
                block += rest
                try:
                    table = _parse_block(block)
                except (pa.ArrowException, UnicodeError):
                    table = _table_of(list(self._objects(block, line)))
                yield table
                line += block.count(b"\n")

    def _objects(self, block: bytes, first_line: int) -> Iterator[dict[str, object]]:
        for number, line in enumerate(map(bytes.decode, block.splitlines()), first_line):
            if line.strip():
                row = None
                with suppress(ValueError, RecursionError):
                    row = json.loads(line)
                if not isinstance(row, dict):
                    raise self._not_an_object(f"line {number}")
                yield row

    def _array_blocks(self) -> Iterator[pa.Table]:
        decode, done = json.JSONDecoder().raw_decode, 0
        with self._file.open_utf8() as stream:
            reader = io.TextIOWrapper(stream, "utf-8")
            while reader.read(1) != "[":
                pass
            text = ""
            while more := reader.read(max(limits.BATCH_BYTES, len(text))):
                text, at, rows = text + more, 0, []
                with suppress(ValueError, RecursionError):  # the text ends within an object
                    while text.startswith("{", at := _after_gap(text, at)):
                        row, at = decode(text, at)
                        rows.append(row)
                text, done = text[at:], done + len(rows)
                if rows:
                    yield _table_of(rows)
                if text.strip() not in ("", "]") and not text.startswith("{"):
                    break
                if len(text) > limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
        if text.strip() != "]":
            raise self._not_an_object(f"item {done + 1}")

    def _not_an_object(self, place: str) -> ValueError:
        return UsageError(
            "{name}, {place}: not a whole JSON object. Give one object on each line, or one array "
            "of objects; for another format, pass {input_format}.",
            name=self.name,
            place=place,
        )


def _after_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _parse_block(block: bytes) -> pa.Table:
    import pyarrow.json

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
    for column in table.columns:
        values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
        if pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("a whole number may have been rounded")
    return table


def _table_of(rows: list[dict[str, object]]) -> pa.Table:
    keys = dict.fromkeys(key for row in rows for key in row)
    return pa.table({_text(key): _column([row.get(key) for row in rows]) for key in keys})


def _column(values: list[object]) -> pa.Array:
    """An array of the values' common type, or else of strings or lists of strings."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if len({type(value) for value in values} - {type(None), float}) <= 1:
            return pa.array(values)
    if any(isinstance(value, list) for value in values):
        lists = [value if isinstance(value, list) else [value] for value in values]
        return pa.array([[_text(item) for item in items] for items in lists])
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    """Spell a value out, replacing the half emoji that cutting a post short leaves."""
    text = spell(value)
    return text and text.encode(errors="replace").decode()


class ParquetSource(Source):
    """A file or the parts of one table, without the index that pandas or Dask may have added.

    A part's folders named ``column=value`` give it those columns.
    """

    style = Style("parquet")

    def __init__(self, name: str, parts: list[InputFile]) -> None:
        super().__init__(name)
        self._parts = sorted(parts, key=_numerically)
        with _open_parquet(self._parts[0]) as parquet:
            names = parquet.schema_arrow.names
        if len(set(names)) < len(names):
            raise ValueError(f"{name} has two columns of the same name. Rename one.")
        names = dict.fromkeys([*names, *_partition(self._parts[0])])
        self.columns = [name for name in names if not name.startswith(_INDEX_COLUMNS)]

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for part in self._parts:
            with _open_parquet(part) as parquet:
                own, constants = set(parquet.schema_arrow.names), _partition(part)
                if lacking := [n for n in columns if n not in own and n not in constants]:
                    raise ValueError(
                        f"{part.name} has no column {lacking[0]!r}, unlike the first part. "
                        "Keep each table in a folder of its own."
                    )
                for table in _batches(parquet, [name for name in columns if name in own]):
                    for name in set(columns) - own:
                        table = table.append_column(name, pa.repeat(constants[name], len(table)))
                    yield table.select(columns)


def _numerically(part: InputFile) -> str:
    """A key that puts part 2 before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.name)


def _partition(part: InputFile) -> dict[str, pa.Scalar]:
    pairs = (folder.split("=", 1) for folder in part.parts[:-1] if "=" in folder)
    null = pa.nulls(1, pa.string())
    return {
        unquote(name): (
            null if value == "__HIVE_DEFAULT_PARTITION__" else strings_of([unquote(value)])
        )[0]
        for name, value in pairs
    }


@contextmanager
def _open_parquet(file: InputFile) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    with file.open_bytes() as stream:
        in_place = stream.seekable() and file.member is None
        content = stream if in_place else pa.BufferReader(stream.read())
        try:
            yield ParquetFile(content, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise file.damaged("Parquet") from error


def _batches(parquet: "ParquetFile", columns: list[str]) -> Iterator[pa.Table]:
    pending, size = [], 0
    for batch in parquet.iter_batches(_ROWS_AT_A_TIME, columns=columns, use_threads=False):
        batch.validate(full=True)
        pending.append(batch)
        size += batch.get_total_buffer_size()
        if size >= limits.BATCH_BYTES:
            yield _without_views(pa.Table.from_batches(pending))
            pending, size = [], 0
    if pending:
        yield _without_views(pa.Table.from_batches(pending))


def _without_views(table: pa.Table) -> pa.Table:
    """Few of Arrow's functions take its view types."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if isinstance(kind, pa.ListType | pa.LargeListType) and "_view" in str(kind):
            return pa.list_(plain(kind.value_type))
        if pa.types.is_binary_view(kind):
            return pa.binary()
        return pa.string() if pa.types.is_string_view(kind) else kind

    schema = pa.schema([field.with_type(plain(field.type)) for field in table.schema])
    return table if schema == table.schema else table.cast(schema)
