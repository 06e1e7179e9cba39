"""Dask: each block is counted by one task on one thread, and the tables are merged in a tree."""

try:
    import dask  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "A cluster needs Dask. Install it with: pip install 'dask[array,distributed]'"
    ) from error
