"""Using a cluster that is already running."""

from collections.abc import Iterator
from contextlib import contextmanager

from dask import delayed
from distributed import Client, KilledWorker

__all__ = ["connected", "delayed"]

#: Seconds to wait for the scheduler to answer.
_PATIENCE = 10


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send what is computed inside the block to the scheduler at an address."""
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check the address, such as tcp://head:8786."
        ) from error
    with client:
        try:
            yield
        except KilledWorker as error:
            raise ConnectionError(
                "Workers kept dying on one task. Give them more memory, or use smaller files."
            ) from error
