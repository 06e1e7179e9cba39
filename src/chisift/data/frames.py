"""Other libraries' containers: recognised without importing them, and seen as Arrow columns."""

import datetime
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift.arrays import Array
from chisift.errors import DataError, Message

if TYPE_CHECKING:
    import pyarrow as pa

#: What Arrow raises for values of mixed types, or of a type that it lacks.
UNCONVERTIBLE = (ValueError, TypeError, NotImplementedError, OverflowError)


def is_a(value: object, module: str, *names: str) -> bool:
    """Return whether ``value`` is one of a module's classes. If it is, the module is loaded."""
    if type(value) is np.ndarray or (loaded := sys.modules.get(module)) is None:
        return False  # which spares the commonest container dozens of tests in a short call
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def is_sparse(value: object) -> bool:
    """Return whether ``value`` is a SciPy sparse matrix or array."""
    return is_a(value, "scipy.sparse", "sparray", "spmatrix")


def is_frame(value: object) -> bool:
    """Return whether ``value`` is a pandas, Polars or Arrow table."""
    return (
        is_a(value, "pandas", "DataFrame")
        or is_a(value, "polars", "DataFrame")
        or is_a(value, "pyarrow", "Table", "RecordBatch")
    )


def is_sparse_frame(value: Any) -> bool:
    """Return whether ``value`` is a pandas frame that stores only what is not 0."""
    return is_a(value, "pandas", "DataFrame") and _are_sparse(set(value.dtypes))


def _are_sparse(types: set[Any]) -> bool:
    return bool(types) and all(
        is_a(dtype, "pandas", "SparseDtype") and dtype.fill_value == 0 for dtype in types
    )


def is_column(value: object) -> bool:
    """Return whether ``value`` is a pandas, Polars or Arrow column."""
    return (
        is_a(value, "pandas", "Series", "Index")
        or is_a(value, "pandas.api.extensions", "ExtensionArray")
        or is_a(value, "polars", "Series")
        or is_a(value, "pyarrow", "Array", "ChunkedArray")
    )


def is_dask(value: object) -> bool:
    """Return whether ``value`` is a Dask collection."""
    return hasattr(type(value), "__dask_graph__")


def is_missing(value: object) -> bool:
    """Return whether a value is ``None``, NaN, or one of pandas' missing values."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating) and bool(value != value)


def missing_as_nan(objects: Array) -> Array:
    """Return an array of objects with NaN for every kind of missing value."""
    return np.where(np.vectorize(is_missing, [bool])(objects), np.nan, objects)


def column_names(frame: Any) -> list[Any]:
    """Return a table's column names, whatever their types."""
    return list(frame.column_names if hasattr(frame, "column_names") else frame.columns)


def feature_names(frame: object) -> list[str] | None:
    """Return a table's column names as text, or ``None`` if they merely number the columns."""
    names = column_names(frame)
    return None if names == list(range(len(names))) else [str(name) for name in names]


def in_one_piece(column: "pa.ChunkedArray") -> "pa.Array":
    """Join a column's chunks. Arrow's own ways would copy even a single one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def arrow_column(column: Any) -> "pa.ChunkedArray":
    """Return any column as an Arrow chunked array, without a copy where the types allow.

    The result has a type that Arrow's compute functions handle: views, run-end encoding and narrow
    decimals become their plain counterparts, and values such as intervals and UUIDs become text.
    Values that have no common Arrow type raise one of `UNCONVERTIBLE`.
    """
    import pyarrow as pa

    if is_a(column, "polars", "Series"):
        column = _from_polars(column)
    elif not isinstance(column, pa.Array | pa.ChunkedArray):
        column = _from_python(column)
    return _computable(
        column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    )


def _from_polars(column: Any) -> "pa.Array | pa.ChunkedArray":
    kind = type(column.dtype).__name__
    if kind == "Object":  # Polars would export the objects' addresses.
        return _from_python(column.to_list())
    if kind in ("Int128", "UInt128"):  # Arrow has no integers this wide.
        import polars as pl

        for narrower in (pl.Int64, pl.Decimal(38, 0)):
            narrowed = column.cast(narrower, strict=False)
            if narrowed.null_count() == column.null_count():
                return narrowed.to_arrow()
        return column.cast(pl.String).to_arrow()
    return column.to_arrow()


def _from_python(column: Any) -> "pa.Array | pa.ChunkedArray":
    """Convert a list, a NumPy array or a pandas column."""
    import pyarrow as pa

    column = list(column) if isinstance(column, Iterator) else column
    dtype: Any = getattr(column, "dtype", np.dtype(object))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":  # spares a wide frame the tests below
        return pa.array(column, from_pandas=True)
    if is_a(dtype, "pandas", "SparseDtype"):
        return _from_python(np.asarray(column))
    if is_a(getattr(dtype, "categories", column), "pandas", "IntervalIndex", "PeriodIndex") or (
        is_a(dtype, "pandas", "IntervalDtype", "PeriodDtype")
    ):
        codes, distinct = column.factorize()
        texts = pa.array([str(value) for value in distinct], pa.string())
        return texts.take(pa.array(codes, mask=codes < 0))
    if is_a(dtype, "pandas", "CategoricalDtype") and dtype.categories.dtype == object:
        codes = getattr(column, "array", column).codes
        levels = _from_python(dtype.categories.to_numpy())
        return pa.DictionaryArray.from_arrays(codes, levels, codes < 0, ordered=bool(dtype.ordered))
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        first = next((value for value in column if not is_missing(value)), None)
        if isinstance(first, datetime.date | datetime.time | datetime.timedelta):
            return _from_times([None if is_missing(value) else value for value in column])
    return pa.array(column, from_pandas=True)


def _from_times(values: list[Any]) -> "pa.Array":
    """Convert Python's dates, times and durations, keeping apart all those that differ.

    Arrow takes its type from the first value and silently cuts the others to fit: after a date, a
    datetime loses its hour, and a number becomes a date.
    """
    import pyarrow as pa

    values = dates_as_datetimes(values)
    present = [value for value in values if value is not None]
    kinds = (datetime.date, datetime.time, datetime.timedelta)
    if not any(all(isinstance(value, kind) for value in present) for kind in kinds):
        raise TypeError("Dates, times or durations are mixed with values of another type.")
    has_zone = {getattr(value, "tzinfo", None) is not None for value in present}
    if len(has_zone) > 1 or (True in has_zone and isinstance(present[0], datetime.time)):
        raise TypeError("Arrow cannot hold these values' time zones.")
    converted = pa.array(values)
    if any(getattr(value, "nanosecond", 0) for value in present):  # pandas' own scalars
        return pa.array(values, pa.timestamp("ns", converted.type.tz))
    if any(getattr(value, "nanoseconds", 0) for value in present):
        return pa.array(values, pa.duration("ns"))
    return converted


def dates_as_datetimes(values: list[Any]) -> list[Any]:
    """Return the values with each date as its midnight, if there are datetimes to compare it to."""
    types = set(map(type, values))
    if datetime.date not in types or not any(issubclass(t, datetime.datetime) for t in types):
        return values
    return [
        datetime.datetime.combine(value, datetime.time()) if type(value) is datetime.date else value
        for value in values
    ]


def _computable(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    import pyarrow as pa

    kind = column.type
    if pa.types.is_primitive(kind) and not pa.types.is_float16(kind):
        return column
    if pa.types.is_run_end_encoded(kind):
        return _computable(_decoded_runs(column))
    stored = kind.value_type if pa.types.is_dictionary(kind) else kind
    if isinstance(stored, pa.BaseExtensionType):
        if stored.extension_name == "arrow.bool8":  # DuckDB's booleans, in its lossless export
            return pa.chunked_array([column.to_pylist()], pa.bool_())
        texts = [value if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    plain = _plain_type(kind)
    if plain == kind:
        return column
    if pa.types.is_nested(kind):  # Arrow's cast from a list view drops values.
        return pa.chunked_array([column.to_pylist()], plain)
    return column.cast(plain)


def _decoded_runs(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    import pyarrow as pa
    import pyarrow.compute as pc

    if not len(column):
        return pa.chunked_array([], column.type.value_type)
    # The runs' positions are decoded, since Arrow cannot decode values of every type.
    chunks = []
    for chunk in column.chunks:
        runs = pa.RunEndEncodedArray.from_arrays(chunk.run_ends, np.arange(len(chunk.values)))
        positions = pc.run_end_decode(runs.slice(chunk.offset, len(chunk)))
        chunks += arrow_column(chunk.values).take(positions).chunks
    return pa.chunked_array(chunks)


def _plain_type(kind: "pa.DataType") -> "pa.DataType":
    """Return the type that holds the same values and has compute functions."""
    import pyarrow as pa

    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if hasattr(kind, "value_field"):  # any kind of list
        items = _plain_type(kind.value_type)
        is_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
        return pa.large_list(items) if is_view or items != kind.value_type else kind
    return kind


def columns_of(frame: Any) -> list[Any]:
    """Return a table's columns, each in the table's own library."""
    if is_a(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return list(frame.get_columns() if is_a(frame, "polars", "DataFrame") else frame.columns)


def single_block(frame: Any) -> Any:
    """Return the one NumPy or sparse matrix that a pandas frame stands on, if there is one."""
    if not is_a(frame, "pandas", "DataFrame") or 0 in frame.shape:
        return None
    types = set(frame.dtypes)
    if _are_sparse(types):
        return frame.sparse.to_coo().tocsc()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
        return None
    is_view = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_view else None


@dataclass(frozen=True)
class NumericColumns:
    """Arrow columns that give a block of floats when sliced like a matrix."""

    columns: "list[pa.ChunkedArray]"
    shape: tuple[int, int]
    dtype = np.dtype(np.float64)

    @classmethod
    def of(cls, frame: Any) -> "NumericColumns":
        """Wrap a table, or raise if a column does not hold numbers."""
        names, columns = column_names(frame), columns_of(frame)
        return cls(list(map(_numeric, names, columns)), frame.shape)

    def __getitem__(self, where: tuple[slice, slice]) -> Array:
        rows, columns = range(self.shape[0])[where[0]], self.columns[where[1]]
        block = np.empty((len(rows), len(columns)), order="F")
        for j, column in enumerate(columns):
            block[:, j] = column[where[0]].to_numpy()  # a null becomes NaN
        return block


def _numeric(name: int | str, column: Any) -> "pa.ChunkedArray":
    import pyarrow as pa

    if is_a(column, "pandas", "Series") and column.dtype in (np.float32, np.float64):
        return pa.chunked_array([pa.array(column.to_numpy())])  # skips the search for NaN
    try:
        column = arrow_column(column)
    except UNCONVERTIBLE:
        held = "values of mixed or unusable types"
    else:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        if any(test(column.type) for test in tests) or column.type in (pa.bool_(), pa.null()):
            return column
        held = "text" if "string" in str(column.type) else f"values of type {column.type}"
    raise not_numbers(name, held)


def not_numbers(column: int | str, held: str) -> DataError:
    """Return the error for a column of text, or anything else, where counts should be."""
    remedy = Message(
        "Drop it (from a file, with {exclude}), score its levels with {method:chi2_categorical}, "
        "or score its words with {count_text}."
    )
    return DataError(f"holds {held}, not numbers", remedy, None, column)


# Finding the steps of a Dask graph after which rows have no fixed order.
#
# The graph is read through Dask's collection protocol, so Dask need not be installed.

#: The names of the tasks that move a frame's rows between partitions, for ``shuffle``,
#: ``set_index``, ``sort_values``, ``merge`` and the like. Rows come out in the order they arrive.
_SHUFFLE = re.compile(r"(simple|task|disk|p2p)shuffle-|hashjoinp2p-|broadcastjoin-")


def shuffles(collection: Any) -> frozenset[str]:
    """Return the names of the shuffles behind a Dask collection. Values in memory have none."""
    if not is_dask(collection):
        return frozenset()
    graph = collection.__dask_graph__()
    keys = {key[0]: key for key in graph if isinstance(key, tuple) and isinstance(key[0], str)}
    # A persisted partition keeps the name of the task that made it, but is no longer a task.
    return frozenset(
        name for name, key in keys.items() if _SHUFFLE.match(name) and _is_task(graph[key])
    )


def _is_task(node: object) -> bool:
    return isinstance(node, tuple) or callable(getattr(node, "func", None))


def check_same_order(values: object, X: object, what: str) -> None:
    """Raise unless ``values`` and ``X`` pass through the very same shuffles, or through none.

    Dask's optimiser gives each collection a shuffle of its own, of just the columns that it needs,
    and two shuffles of the same rows need not agree. ``X`` may be ``None`` for rows in memory.
    """
    if shuffles(values) != shuffles(X):
        raise ValueError(
            f"The {what} cannot be paired with the rows. After set_index, sort_values, shuffle or "
            "merge, Dask puts the rows in a new order each time that it computes them. Call "
            "frame = frame.persist() first, and take every column from the result."
        )
