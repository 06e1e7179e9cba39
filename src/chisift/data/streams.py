"""Tables that are read a batch at a time, through the Arrow stream interface or their own library.

Polars and DuckDB are optional. They are imported only for an object of theirs, and so are loaded
already.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from chisift.data.frames import arrow_column, is_a, is_column, is_dask, is_frame
from chisift.kernels.runtime.resources import steps

if TYPE_CHECKING:
    import pyarrow as pa

#: Batches are gathered until they reach this size, and cut if they pass it. A table is then large
#: enough to hide the cost of a call, and smaller than twice this.
_BATCH_BYTES = 8 << 20
#: The number of cells to ask a library for at a time, which bounds what it reads ahead.
_BATCH_CELLS = 1 << 19


def is_stream(X: object) -> bool:
    """Return whether ``X`` is a table that is read a batch at a time.

    These are a Polars ``LazyFrame``, a DuckDB relation, an Arrow dataset, scanner or reader, and
    any other object that exports record batches, except for frames and columns in memory.
    """
    if _is_lazy_frame(X) or _is_relation(X) or is_a(X, "pyarrow.dataset", "Dataset", "Scanner"):
        return True
    if not hasattr(type(X), "__arrow_c_stream__") or is_frame(X) or is_column(X) or is_dask(X):
        return False
    # Columns export the same interface. Opening a stream to see its type could use it up, so a
    # column is known by its having one dimension.
    return len(getattr(X, "shape", ())) != 1


def is_read_once(X: object) -> bool:
    """Return whether ``X`` is a stream that reading uses up."""
    return is_a(X, "pyarrow", "RecordBatchReader")


def stream_names(X: Any) -> list[str]:
    """Return the column names of a stream, without reading its rows."""
    if _is_lazy_frame(X):
        return list(X.collect_schema().names())
    if _is_relation(X):
        return list(X.columns)
    if is_a(X, "pyarrow.dataset", "Scanner"):
        return list(X.projected_schema.names)
    if is_a(X, "pyarrow.dataset", "Dataset"):
        return list(X.schema.names)
    return list(_reader(X).schema.names)


def arrow_batches(X: Any) -> Iterator["pa.Table"]:
    """Yield the rows of a stream, in order, as tables of about 8 to 16 MB.

    The columns have the types that `arrow_column` gives. No table is empty. A scanner reads as far
    ahead as its own options say; other streams take memory that does not grow with their length.

    Raises
    ------
    ValueError
        If the stream has no rows, as when it can be read only once and has been.
    """
    import pyarrow as pa

    gathered: list[pa.Table] = []
    n_bytes, is_empty = 0, True
    for table in _tables(X):
        if not table.num_rows:
            continue
        is_empty, row_bytes = False, max(table.nbytes / table.num_rows, 1)
        for rows in steps(table.num_rows, max(int(_BATCH_BYTES / row_bytes), 1)):
            gathered.append(table[rows])
            n_bytes += int(row_bytes * gathered[-1].num_rows)
            if n_bytes >= _BATCH_BYTES:
                yield pa.concat_tables(gathered, promote_options="permissive")
                gathered, n_bytes = [], 0
    if gathered:
        yield pa.concat_tables(gathered, promote_options="permissive")
    if is_empty:
        raise ValueError(
            f"The {type(X).__name__} has no rows. If it has been read before, it may be used up: "
            "make a new one, or pass a table or dataset, which can be read again."
        )


def select_lazily(X: Any, names: Sequence[str]) -> Any:
    """Return a stream of some columns of another, without reading any rows.

    A ``LazyFrame`` gives a ``LazyFrame``, a relation a relation, and a dataset or scanner a
    scanner. Anything else gives a ``RecordBatchReader``.
    """
    import pyarrow as pa

    names = list(names)
    if _is_lazy_frame(X):
        import polars as pl

        # By position, because Polars takes names such as "*" and "^a$" for patterns.
        position = {name: j for j, name in enumerate(stream_names(X))}
        return X.select(pl.nth([position[name] for name in names]))
    if _is_relation(X):
        if not names:
            raise ValueError(
                "No column was selected, and a DuckDB relation needs one. Keep at least one."
            )
        return X.project(", ".join('"' + name.replace('"', '""') + '"' for name in names))
    if is_a(X, "pyarrow.dataset", "Dataset"):
        return _scanner(X, names)
    is_scanner = is_a(X, "pyarrow.dataset", "Scanner")
    source = X if is_scanner else _reader(X)
    schema = (
        (X.projected_schema if is_scanner else source.schema).empty_table().select(names).schema
    )

    def selected() -> Iterator[pa.RecordBatch]:
        for batch in _scanned(X) if is_scanner else source:
            yield batch.select(names)

    reader = pa.RecordBatchReader.from_batches(schema, selected())
    return type(X).from_batches(reader) if is_scanner else reader


def _is_lazy_frame(X: object) -> bool:
    return is_a(X, "polars", "LazyFrame")


def _is_relation(X: object) -> bool:
    return is_a(X, "duckdb", "DuckDBPyRelation")


def _tables(X: Any) -> Iterator["pa.Table"]:
    """Yield the batches of a stream, in whatever sizes its library gives them."""
    import pyarrow as pa

    if _is_lazy_frame(X):
        if not hasattr(X, "collect_batches"):
            raise ValueError(
                "Reading a LazyFrame a batch at a time needs Polars 1.34 or later. Run: "
                "pip install --upgrade polars, or pass X.collect()."
            )
        # Polars' own export would fail on 128-bit integers, and give addresses for objects.
        for frame in X.collect_batches(chunk_size=_batch_rows(X)):
            yield pa.table([arrow_column(column) for column in frame], frame.columns)
        return
    if _is_relation(X):
        # DuckDB renamed this method in version 1.5.
        read = getattr(X, "to_arrow_reader", None) or X.fetch_arrow_reader
        batches = read(_batch_rows(X))
    elif is_a(X, "pyarrow.dataset", "Dataset"):
        batches = _scanner(X).to_batches()
    else:
        batches = _scanned(X) if is_a(X, "pyarrow.dataset", "Scanner") else _reader(X)
    for batch in batches:
        columns = [arrow_column(column) for column in batch.columns]
        fields = [
            field.with_type(column.type)
            for field, column in zip(batch.schema, columns, strict=True)
        ]
        yield pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _batch_rows(X: object) -> int:
    """Return how many rows to ask for. Under about a thousand, the calls would cost the most."""
    return min(max(_BATCH_CELLS // max(len(stream_names(X)), 1), 1 << 10), 1 << 16)


def _scanner(dataset: Any, names: list[str] | None = None) -> Any:
    """Return a scanner that reads little ahead. With Arrow's defaults it may hold a whole file."""
    import pyarrow.dataset as ds

    options = None
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        own = dataset.format.default_fragment_scan_options
        # Options that the user has set, such as keys for decryption, stay in force.
        if own.equals(ds.ParquetFragmentScanOptions()) and not _has_keys(own):
            options = ds.ParquetFragmentScanOptions(pre_buffer=False)
    return dataset.scanner(
        # As expressions, because Arrow takes a name that starts with a dot for a path.
        columns=None if names is None else {name: ds.field(name) for name in names},
        batch_size=_batch_rows(dataset),
        batch_readahead=1,
        fragment_readahead=1,
        fragment_scan_options=options,
    )


def _has_keys(options: Any) -> bool:
    try:
        return bool(options.parquet_decryption_config or options.decryption_properties)
    except NotImplementedError:  # Arrow was built without encryption.
        return False


def _scanned(scanner: Any) -> Iterator["pa.RecordBatch"]:
    """Yield a scanner's batches, or none if it stands on a reader that is used up."""
    import pyarrow as pa

    try:
        yield from scanner.to_batches()
    except pa.ArrowInvalid as error:
        if "already scanned" not in str(error):
            raise


def _reader(X: object) -> "pa.RecordBatchReader":
    import pyarrow as pa

    if isinstance(X, pa.RecordBatchReader):
        return X
    try:
        return pa.RecordBatchReader.from_stream(X)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"The {type(X).__name__} cannot be read as a table ({error}). If it is one column, "
            "pass pyarrow.chunked_array(X); if it has been read before, make a new one."
        ) from error
