"""The types of the data that public functions take, for annotations.

Other libraries' containers are described by what they can do. Naming their classes would not
help: pandas and Arrow ship no annotations and Polars is optional, so a type checker would read
those names as ``Any`` and accept every argument.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias


class SupportsArray(Protocol):
    """Converts to NumPy: an array, a pandas, Polars or Arrow column or frame, an HDF5 dataset."""

    def __array__(self) -> Any: ...


class SparseLike(Protocol):
    """A SciPy sparse matrix or array."""

    def tocsr(self) -> object: ...


class ArrowStream(Protocol):
    """Exports Arrow batches: a pandas, Polars or Arrow frame, a reader, a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None, /) -> object: ...


class LazyFrame(Protocol):
    """A Polars ``LazyFrame``."""

    def collect_schema(self) -> object: ...


class Scannable(Protocol):
    """An Arrow dataset or scanner."""

    def to_batches(self) -> object: ...


class DaskCollection(Protocol):
    """A Dask array, data frame, series or bag."""

    def __dask_graph__(self) -> object: ...


class Annotated(Protocol):
    """An AnnData object."""

    def obs_names_make_unique(self) -> object: ...


class Tensor(Protocol):
    """An array of the array API, on any device."""

    def __dlpack_device__(self) -> object: ...


#: One value for each row: weights, groups or a covariate.
ColumnLike: TypeAlias = SupportsArray | DaskCollection | Sequence[object]
#: Numbers in rows and columns, dense or sparse.
MatrixLike: TypeAlias = (
    SupportsArray | SparseLike | Tensor | DaskCollection | Sequence[Sequence[float] | SupportsArray]
)
#: A table that can be read a batch at a time.
StreamLike: TypeAlias = ArrowStream | LazyFrame | Scannable
#: Columns of any types, in memory or not.
TableLike: TypeAlias = MatrixLike | Annotated | StreamLike | Sequence[Sequence[object]]
#: One row by name, several such rows, or columns by name.
RecordsLike: TypeAlias = Mapping[str, object] | Sequence[Mapping[str, object]]
#: Documents, each a string, a list of tokens or missing.
TextsLike: TypeAlias = SupportsArray | DaskCollection | Iterable[str | Sequence[str] | None]
#: A label or a collection of labels for each row, or an indicator matrix.
LabelsLike: TypeAlias = (
    SupportsArray | SparseLike | DaskCollection | Iterable[Hashable | Iterable[Hashable]]
)
#: A weight for each row, or one for them all.
WeightsLike: TypeAlias = SupportsArray | DaskCollection | Iterable[float] | float
#: One covariate, or several as a table or by name.
CovariatesLike: TypeAlias = ColumnLike | SparseLike | Mapping[str, ColumnLike]
