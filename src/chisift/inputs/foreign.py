"""Recognising other libraries' objects without importing those libraries."""

import sys
from typing import Any

import numpy as np

from chisift.arrays import Array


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


def is_missing(value: Any) -> bool:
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
