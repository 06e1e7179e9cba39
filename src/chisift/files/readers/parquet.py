"""Parquet files, and folders of them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from chisift.files.readers import limits
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, ParquetFile

_INDEX_COLUMNS = ("__index_level_", "__null_dask_index__")
#: How Hive and Spark, and how DuckDB, name the folder of the rows that lack a value.
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")
#: A plain string takes four bytes for its length alone, so a column chunk that takes fewer for each
#: value, besides a small dictionary, never fell back from dictionary encoding.
_BYTES_A_CODE, _SMALL_DICTIONARY = 3, 1 << 12
_NUMBERS = {pa.from_numpy_dtype(code).id for code in "?bBhHiIqQefd"}
_SAMPLE_ROWS = 128
#: What the key of a schema that Arrow cannot read is changed to, in memory. It is as long.
_UNREAD = b"ARROW:unread"
#: Texts may grow longer than those sampled, so fewer rows of them are read at a time.
_MOST_ROWS_OF_TEXT = 1 << 14


class ParquetSource(Source):
    """A file or the parts of one table, without the index that pandas or Dask may have added.

    A part's folders named ``column=value`` give it those columns.
    """

    style = Style("parquet")

    def __init__(self, name: str, parts: list[InputFile]) -> None:
        super().__init__(name)
        self._parts = sorted(parts, key=_numerically)
        with _open_parquet(self._parts[0]) as parquet:
            schema = parquet.schema_arrow
        names = schema.names
        self.categoricals = frozenset(f.name for f in schema if pa.types.is_dictionary(f.type))
        if len(set(names)) < len(names):
            raise ValueError(f"{name} has two columns of the same name. Rename one.")
        names = dict.fromkeys([*names, *_partition(self._parts[0])])
        self.columns = [name for name in names if not name.startswith(_INDEX_COLUMNS)]

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._tables(columns, encode=False)

    def encoded_tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._tables(columns, encode=True)

    def _tables(self, columns: Sequence[str], encode: bool) -> Iterator[pa.Table]:
        n_bytes = limits.BATCH_BYTES * (limits.TABLE_BATCHES if encode else 1)
        for part in self._parts:
            with _open_parquet(part, encode) as parquet:
                own, constants = set(parquet.schema_arrow.names), _partition(part)
                if lacking := [n for n in columns if n not in own and n not in constants]:
                    raise ValueError(
                        f"{part.name} has no column {lacking[0]!r}, unlike the first part. "
                        "Keep each table in a folder of its own."
                    )
                has_long_integers = _UNREAD in (parquet.metadata.metadata or ())
                has_periods = b"period[" in (parquet.metadata.metadata or {}).get(b"pandas", b"")
                for table in _batches(parquet, [name for name in columns if name in own], n_bytes):
                    if has_long_integers or has_periods:
                        table = _with_own_types(table, has_long_integers)
                    for name in set(columns) - own:
                        table = table.append_column(name, pa.repeat(constants[name], len(table)))
                    yield table.select(columns)


def _numerically(part: InputFile) -> str:
    """A key that puts part 2 before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.name)


def _partition(part: InputFile) -> dict[str, pa.Scalar]:
    pairs = (folder.split("=", 1) for folder in part.parts[:-1] if "=" in folder)
    return {
        unquote(name): pa.scalar(None if value in _NO_VALUE else unquote(value), pa.string())
        for name, value in pairs
    }


@contextmanager
def _open_parquet(file: InputFile, encode: bool = False) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    with file.open_bytes() as stream:
        in_place = stream.seekable() and file.member is None
        content = stream if in_place else pa.BufferReader(stream.read())
        try:
            metadata = _metadata(content)
            parquet = ParquetFile(content, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)
            if encode and (encoded := _encoded_columns(parquet)):
                parquet = ParquetFile(
                    content,
                    metadata=parquet.metadata,
                    read_dictionary=encoded,
                    buffer_size=1 << 20,
                    pre_buffer=False,
                )
            yield parquet
        except pa.ArrowNotImplementedError as error:
            raise ValueError(
                f"{file.name} uses a part of Parquet that Arrow cannot read ({error}). Save it "
                "with plainer types, or as CSV."
            ) from error
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise file.damaged("Parquet") from error


def _metadata(content: pa.NativeFile) -> "FileMetaData":
    """Read the footer. Arrow refuses its own schema there if Polars put 128-bit integers in it."""
    from pyarrow.parquet import read_metadata

    try:
        return read_metadata(content)
    except pa.ArrowNotImplementedError:
        size = 8 + int.from_bytes(content.read_at(4, content.size() - 8), "little")
        footer = content.read_at(size, content.size() - size).replace(b"ARROW:schema", _UNREAD)
        return read_metadata(pa.BufferReader(b"PAR1" + footer))


def _with_own_types(table: pa.Table, has_long_integers: bool) -> pa.Table:
    """Decode the types that Arrow leaves as bytes or as ordinals: from Polars, and from pandas."""
    for place, field in enumerate(table.schema):
        said, column = field.metadata or {}, table.column(place)
        if has_long_integers and field.type == pa.binary(16):
            cells = [
                c and Decimal(int.from_bytes(c, "little", signed=True)) for c in column.to_pylist()
            ]
            column = pa.array(cells, pa.decimal256(39))
        elif said.get(b"ARROW:extension:name") == b"pandas.period":
            column = _periods(column, json.loads(said[b"ARROW:extension:metadata"])["freq"])
        elif getattr(field.type, "extension_name", None) == "pandas.period":
            column = _periods(column.cast(pa.int64()), field.type.freq)
        else:
            continue
        table = table.set_column(place, field.name, column)
    return table


def _periods(ordinals: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    """Spell periods as pandas does, or leave their numbers if it is not installed."""
    with suppress(ModuleNotFoundError):
        from pandas import Period

        coded = ordinals.dictionary_encode().combine_chunks()
        names = [str(Period(ordinal=n, freq=frequency)) for n in coded.dictionary.to_pylist()]
        return pa.array(names, pa.string()).take(coded.indices)
    return ordinals


def _encoded_columns(parquet: "ParquetFile") -> list[str]:
    """The string columns that every row group stores as codes into a dictionary."""
    kinds = pa.string(), pa.large_string(), pa.string_view()
    strings = {field.name for field in parquet.schema_arrow if field.type in kinds}
    metadata = parquet.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    return [
        name
        for place in range(metadata.num_columns if strings else 0)
        if (name := metadata.schema.column(place).path) in strings
        and all(
            chunk.total_uncompressed_size <= _BYTES_A_CODE * chunk.num_values + _SMALL_DICTIONARY
            and any("DICTIONARY" in encoding for encoding in chunk.encodings)
            for chunk in (group.column(place) for group in groups)
        )
    ]


def _rows_at_a_time(parquet: "ParquetFile", kinds: dict[str, pa.DataType], n_bytes: int) -> int:
    """How many rows of those columns fill a batch once they are decoded."""
    # Each call costs something for each column, which many short batches of a wide table multiply.
    fewest = min(1024, 16 * len(kinds)) or 1
    size, varying = 0.0, []
    for name, kind in kinds.items():
        try:
            size += kind.bit_width / 8
        except ValueError:
            varying.append(name)
    if not varying:
        return max(fewest, int(n_bytes / max(size, 1)))
    if fewest == 1024 or not parquet.metadata.num_rows:
        return fewest
    # The metadata give sizes after dictionary encoding, which say little about repeated texts, and
    # a sample says little about later ones. So the larger of the two counts.
    sample = next(parquet.iter_batches(_SAMPLE_ROWS, columns=varying, use_threads=False), None)
    size += sample.nbytes / len(sample) if sample else 0
    size = max(size, _most_bytes_a_row(parquet.metadata))
    return max(fewest, min(_MOST_ROWS_OF_TEXT, int(n_bytes / 4 / size)))


def _most_bytes_a_row(metadata: "FileMetaData") -> float:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return float(max([1, *(g.total_byte_size / g.num_rows for g in groups if g.num_rows)]))


def _batches(parquet: "ParquetFile", columns: list[str], n_bytes: int) -> Iterator[pa.Table]:
    schema = parquet.schema_arrow
    kinds = dict(zip(schema.names, schema.types, strict=True))
    kinds = {name: kinds[name] for name in columns}
    # Any bits make a number, but damage can leave bad UTF-8, offsets or dictionary codes.
    fragile = [name for name, kind in kinds.items() if kind.id not in _NUMBERS]
    has_views = any("_view" in str(kinds[name]) for name in fragile)
    pending, size = [], 0
    n_rows = _rows_at_a_time(parquet, kinds, n_bytes)
    for batch in parquet.iter_batches(n_rows, columns=columns, use_threads=False):
        batch.validate()
        batch.select(fragile).validate(full=True)
        pending.append(_without_views(batch) if has_views else batch)
        size += batch.get_total_buffer_size()
        if size >= 0.9 * n_bytes:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def _without_views(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Few of Arrow's functions take its view types."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if isinstance(kind, pa.ListType | pa.LargeListType) and "_view" in str(kind):
            return pa.list_(plain(kind.value_type))
        if pa.types.is_binary_view(kind):
            return pa.binary()
        return pa.string() if pa.types.is_string_view(kind) else kind

    return batch.cast(pa.schema([field.with_type(plain(field.type)) for field in batch.schema]))
