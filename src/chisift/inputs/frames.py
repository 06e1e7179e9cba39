"""Other libraries' containers: recognised without importing them, and seen as Arrow columns."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array
from chisift.errors import DataError, Message

#: The metadata of an Arrow field whose file declares it numeric.
MEASURED = {b"chisift": b"numeric"}
#: What Arrow raises for values of mixed types, or of a type that it lacks.
UNCONVERTIBLE = (ValueError, TypeError, NotImplementedError, OverflowError)


def is_a(value: object, module: str, *names: str) -> bool:
    """Return whether ``value`` is one of a module's classes. If it is, the module is loaded."""
    loaded = sys.modules.get(module)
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


def refuse_device(value: Any, name: str) -> None:
    """Raise if ``value`` lives on a GPU, where it would be copied whole and in silence."""
    stored = value.data if type(value).__module__.startswith("cupyx.") else value
    if hasattr(stored, "__cuda_array_interface__") or getattr(value, "is_cuda", False) is True:
        raise ValueError(
            f"{name} is on a GPU, and chisift counts on the CPU. Copy it to main memory first: "
            f"{name}.get() in CuPy, {name}.cpu() in PyTorch."
        )


def column_names(frame: Any) -> list[Any]:
    """Return a table's column names, whatever their types."""
    return list(frame.column_names if hasattr(frame, "column_names") else frame.columns)


def feature_names(frame: object) -> list[str] | None:
    """Return a table's column names as text, or ``None`` if they merely number the columns."""
    names = column_names(frame)
    return None if names == list(range(len(names))) else [str(name) for name in names]


def arrow_column(column: Any) -> Any:
    """Return any column as an Arrow chunked array, without a copy where the types allow.

    Values that Arrow holds but cannot compute with, such as intervals and UUIDs, become text.
    """
    import pyarrow as pa

    dtype = getattr(column, "dtype", None)
    if is_a(column, "polars", "Series"):
        column = column.to_arrow()
    elif is_a(dtype, "pandas", "SparseDtype"):
        column = pa.array(np.asarray(column), from_pandas=True)
    elif is_a(getattr(dtype, "categories", column), "pandas", "IntervalIndex", "PeriodIndex") or (
        is_a(dtype, "pandas", "IntervalDtype", "PeriodDtype")
    ):
        codes, distinct = column.factorize()
        texts = pa.array([str(value) for value in distinct], pa.string())
        column = texts.take(pa.array(codes, mask=codes < 0))
    elif not isinstance(column, pa.Array | pa.ChunkedArray):
        column = pa.array(column, from_pandas=True)
    stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if isinstance(stored, pa.BaseExtensionType):
        column = pa.array([v if v is None else str(v) for v in column.to_pylist()], pa.string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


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
    if all(is_a(dtype, "pandas", "SparseDtype") and dtype.fill_value == 0 for dtype in types):
        return frame.sparse.to_coo().tocsc()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
        return None
    is_view = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_view else None


@dataclass(frozen=True)
class NumericColumns:
    """Arrow columns that give a block of floats when sliced like a matrix."""

    columns: list[Any]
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


def _numeric(name: Any, column: Any) -> Any:
    import pyarrow as pa

    if is_a(column, "pandas", "Series") and column.dtype in (np.float32, np.float64):
        return pa.chunked_array([pa.array(column.to_numpy())])  # NaN need not be sought first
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
