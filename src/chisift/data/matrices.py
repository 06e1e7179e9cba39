"""Checking the shape and type of a matrix of counts. Its values are checked as they are counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chisift.arrays import Array, Offsets, offsets_of, read_only
from chisift.data.devices import DeviceArray, is_on_device, on_host
from chisift.data.frames import (
    NumericColumns,
    feature_names,
    is_a,
    is_frame,
    is_sparse,
    missing_as_nan,
    not_numbers,
    single_block,
)
from chisift.data.streams import is_stream
from chisift.errors import DataError, Option, UsageError
from chisift.kernels.arithmetic import add_at
from chisift.kernels.runtime.resources import even_shares, run, steps, thread_count
from chisift.kernels.sparse import transpose_rows

#: Values read at a time from an array on disk.
_BLOCK = 1 << 22


@dataclass(frozen=True)
class Compressed:
    """A CSR or CSC matrix whose ``indptr`` is valid. Without ``data`` every entry is 1."""

    indptr: Offsets
    indices: Array  # unsigned
    data: Array | None
    shape: tuple[int, int]
    by_row: bool = True

    @classmethod
    def of(cls, matrix: Any) -> "Compressed":
        """View a SciPy matrix; formats other than CSR and CSC are converted."""
        if matrix.format not in ("csr", "csc"):
            if matrix.format == "bsr":
                matrix.check_format()
            matrix = matrix.tocoo()
            matrix = type(matrix)((matrix.data, matrix.coords), matrix.shape).tocsr()  # checks
        by_row, indptr = matrix.format == "csr", matrix.indptr.astype(np.int64)
        if (
            len(indptr) != matrix.shape[0 if by_row else 1] + 1
            or indptr[0] != 0
            or (indptr[1:] < indptr[:-1]).any()
            or indptr[-1] > min(len(matrix.indices), len(matrix.data))
        ):
            raise ValueError(
                "The sparse matrix is malformed: its indptr is out of range or out of order. "
                "Build it again from its values."
            )
        indices = np.require(matrix.indices[: indptr[-1]], requirements=["C", "A"])
        data = np.require(matrix.data[: indptr[-1]], native_type(matrix.dtype), ["C", "A"])
        unsigned = indices.view(f"u{indices.itemsize}")
        return cls(indptr, read_only(unsigned), read_only(without_bool(data)), matrix.shape, by_row)

    def checked(self) -> "Compressed":
        """Raise if an index points outside the matrix, which SciPy would follow without looking."""
        limit = self.shape[1 if self.by_row else 0]
        if self.indices.max(initial=0) >= limit:
            raise DataError(
                "The sparse matrix has an index out of range",
                f"Its shape is {self.shape}; build it again with a shape that holds every index.",
                *self.place(int(np.argmax(self.indices >= limit))),
            )
        return self

    def as_rows(self) -> "Compressed":
        """Return the matrix in CSR form, which may be a copy."""
        return self if self.by_row else Compressed.of(self.to_scipy().tocsr())

    def by_column(self, n_threads: int | None) -> "Compressed":
        """Return a CSC copy whose values, if it has any, are floats."""
        indptr, indices, data, width = self.indptr, self.indices, self.data, self.shape[1]
        if not self.by_row:
            copied = None if data is None else data.astype(np.float64)
            return replace(self, indptr=indptr.copy(), indices=indices.copy(), data=copied)
        threads = min(thread_count(n_threads, len(indices)), 1 + len(indices) // (4 * width + 1))
        parts = even_shares(indptr, threads)
        before = np.zeros((len(parts) + 1, width), np.int64)
        rows, x = (
            np.empty(len(indices), np.uint32),
            None if data is None else np.empty(len(indices)),
        )

        def count(t: int) -> None:
            add_at(
                before[t + 1], None, indices[indptr[parts[t].start] : indptr[parts[t].stop]], None
            )

        def place(t: int) -> None:
            first, stop = parts[t].start, parts[t].stop
            transpose_rows(
                indptr[first : stop + 1], indices, data, first, starts[:-1] + before[t], rows, x
            )

        run(count, range(len(parts)), threads)
        for t in range(1, len(parts)):
            before[t + 1] += before[t]
        starts = offsets_of(before[-1])
        run(place, range(len(parts)), threads)
        return Compressed(starts, rows, x, self.shape, by_row=False)

    def place(self, entry: int) -> tuple[int, int]:
        """Return the row and column of a stored entry."""
        major = int(np.searchsorted(self.indptr, entry, side="right")) - 1
        minor = int(self.indices.view(f"i{self.indices.itemsize}")[entry])
        return (major, minor) if self.by_row else (minor, major)

    def to_scipy(self) -> Any:
        """Return a SciPy array over the same memory, once the indices are known to be in range."""
        from scipy import sparse

        data = np.ones(len(self.indices), np.int32) if self.data is None else self.data
        indices = self.indices.view(f"i{self.indices.itemsize}")
        indptr = self.indptr.astype(indices.dtype) if self.indptr[-1] < 2**31 else self.indptr
        parts = (data, indices, indptr)
        return (sparse.csr_array if self.by_row else sparse.csc_array)(parts, shape=self.shape)


@dataclass(frozen=True)
class Matrix:
    """Numbers in rows and columns: `Compressed`, or anything that slices into NumPy blocks."""

    values: Any
    names: list[str] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.values.shape
        return rows, columns

    def named(self, names: Sequence[str] | None) -> "Matrix":
        """Return the matrix with these column names, unless they are ``None``."""
        return self if names is None else Matrix(self.values, checked_names(names, self.shape[1]))


def checked_names(names: Sequence[str], n_columns: int) -> list[str]:
    """Require a name for each column."""
    if isinstance(names, str) or len(names) != n_columns:
        raise ValueError(f"feature_names must hold {n_columns} names, one a column.")
    return list(map(str, names))


def native_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the nearest type that a kernel can read."""
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return np.dtype(np.float32 if dtype.itemsize < 4 else np.float64)
    return dtype.newbyteorder("=")


def checked_type(dtype: Any) -> np.dtype[Any]:
    """Require a type that a sparse matrix can hold counts in."""
    try:
        found: np.dtype[Any] | None = None if dtype is None else np.dtype(dtype)
    except TypeError:
        found = None
    if found is not None and found.char in "?bBhHiIlLqQfd":
        return found
    raise UsageError(
        "{it} must be float32, float64, bool or a type of integer, not {value!r}.",
        it=Option("dtype"),
        value=dtype,
    )


def without_bool(array: Array) -> Array:
    """View booleans as bytes, which saves compiling every kernel once more."""
    return array.view(np.uint8) if array.dtype == np.bool_ else array


def as_container(X: Any, objects: bool = False) -> Any:
    """Return ``X`` as a table, a SciPy matrix, a NumPy array, or a matrix on disk or on a GPU.

    With ``objects``, the cells themselves are wanted: the columns of nested lists keep their own
    types, and a sparse matrix is read into memory.
    """
    if not isinstance(X, np.ndarray):
        X = DeviceArray(X) if is_on_device(X) else on_host(X)
    if objects and isinstance(X, DeviceArray):
        X.refuse()
    if objects and is_backed(X):
        X = X.to_memory()
    if is_a(X, "anndata", "AnnData"):
        raise ValueError(
            "X is an AnnData object, which only score, count, Selector and compare take. Pass its "
            ".X, and a column of .obs as the labels."
        )
    if is_a(X, "anndata", "Raw"):
        raise ValueError("X is the raw part of an AnnData object. Pass X.to_adata().")
    if is_stream(X):
        remedy = "X.collect()" if is_a(X, "polars", "LazyFrame") else "it as a table in memory"
        raise ValueError(f"X is a {type(X).__name__}, and all its rows are needed. Pass {remedy}.")
    if is_a(X, "sparse", "SparseArray") and X.ndim == 2:
        X = (X.to_coo() if is_a(X, "sparse", "DOK") else X).to_scipy_sparse()
    elif np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)
    elif not (is_frame(X) or is_sparse(X) or is_on_disk(X) or isinstance(X, DeviceArray)):
        try:
            array = np.asarray(X)
        except ValueError as error:
            raise ValueError("The rows of X differ in length. Give each the same.") from error
        X = np.array(X, object) if objects and isinstance(X, list | tuple) else array
    shape = tuple(X.shape)
    if shape[:1] == (0,):
        raise ValueError(f"X has no rows: 0 sample(s) (shape={shape}). Give at least one.")
    if len(shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row; for "
            "texts, use count_text or TextSelector."
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if not is_frame(X) and X.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass real numbers, such as abs(X).")
    return X


def is_on_disk(X: object) -> bool:
    """Return whether ``X`` lies in an HDF5 or Zarr file, and so is read a block at a time."""
    return is_a(X, "h5py", "Dataset") or is_a(X, "zarr", "Array") or is_backed(X)


def is_backed(X: object) -> bool:
    """Return whether ``X`` is a sparse matrix that AnnData has left on disk."""
    return is_a(X, "anndata.abc", "CSRDataset", "CSCDataset")


def blocks_on_disk(X: Any) -> Iterator[tuple[slice, Any]]:
    """Yield the runs of rows, or of columns, in which a backed matrix lies, each in SciPy."""
    from scipy import sparse

    # The file's own arrays are read, since AnnData's slicing rests on SciPy's private methods.
    data, indices, by_row = X.group["data"], X.group["indices"], X.format == "csr"
    indptr = np.asarray(X.group["indptr"][...], np.int64)
    for at in even_shares(indptr, 1 + int(indptr[-1]) // _BLOCK):
        starts, n = indptr[at.start : at.stop + 1], at.stop - at.start
        entries = slice(int(starts[0]), int(starts[-1]))
        own = (starts - starts[0]).astype(np.result_type(indices.dtype, np.int32))
        parts = data[entries], indices[entries], own
        if by_row:
            yield at, sparse.csr_array(parts, (n, X.shape[1]))
        else:
            yield at, sparse.csc_array(parts, (X.shape[0], n))


def as_matrix(X: object) -> Matrix:
    """Return a view of ``X`` that the counting engines can read."""
    X, names = as_container(X), None
    if is_frame(X):
        names, block = feature_names(X), single_block(X)
        X = NumericColumns.of(X) if block is None else block
    if is_sparse(X):
        return Matrix(Compressed.of(X), names)
    return Matrix(X if X.dtype.kind in "biuf" else _from_objects(X), names)


def _from_objects(X: Any) -> Array:
    if X.dtype.kind not in "OUST":
        raise not_numbers(0, f"values of type {X.dtype}")
    try:
        try:
            return np.asarray(X).astype(np.float64)
        except TypeError:  # pandas' NA has no float
            X = missing_as_nan(np.asarray(X))
            return np.asarray(X, np.float64)
    except OverflowError:
        raise ValueError("The values in X are too large for a float. Scale them down.") from None
    except ValueError as error:
        for j in range(X.shape[1]):
            try:
                X[:, j].astype(np.float64)
            except ValueError:
                raise not_numbers(j, "text") from error
        raise


def take_columns(X: Any, columns: Array) -> Any:
    """Return ``X[:, columns]`` for sorted columns. A sparse matrix must have valid indices."""
    if is_a(X, "pandas", "DataFrame"):
        return X.iloc[:, columns]
    if is_a(X, "polars", "DataFrame"):
        return X[:, columns.tolist()] if len(columns) else X.drop(X.columns)
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return X.select(columns.tolist())
    if is_sparse(X):
        return (X if X.format == "csc" else X.tocsr())[:, columns].asformat(X.format)
    if is_backed(X):
        from scipy import sparse

        if X.format == "csr":
            return sparse.vstack([block[:, columns] for _, block in blocks_on_disk(X)], "csr")
        parts = (
            block[:, columns[(columns >= at.start) & (columns < at.stop)] - at.start]
            for at, block in blocks_on_disk(X)
        )
        return sparse.hstack(list(parts), "csc")
    if is_on_disk(X):
        height = (X.chunks or (1,))[0]
        height *= max(1, _BLOCK // (height * X.shape[1]))
        return np.concatenate([X[rows][:, columns] for rows in steps(X.shape[0], height)])
    return X[:, columns]


def take_rows(X: Any, rows: Array) -> Any:
    """Return some rows of what `as_container` gives, or of one column, in its own type."""
    if is_a(X, "pandas", "DataFrame", "Series") or hasattr(X, "to_pylist"):
        return X.take(rows)
    if is_sparse(X):
        return X.tocsr()[rows]
    return [X[row] for row in rows.tolist()] if isinstance(X, list | tuple) else X[rows]
