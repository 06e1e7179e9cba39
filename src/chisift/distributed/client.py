"""Using a cluster that is already running."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from dask import delayed
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

__all__ = ["connected", "delayed"]

#: Seconds to wait for the scheduler to answer.
_PATIENCE = 10


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Send what is computed inside the block to the scheduler at an address; yield its workers."""
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check the address, such as tcp://head:8786."
        ) from error
    with client:
        try:
            yield len(client.nthreads())
        except KilledWorker as error:
            raise ConnectionError(
                "Workers kept dying on one task. Give them more memory, or use smaller files."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise ConnectionError(
                f"The scheduler at {address} went away or cancelled the work. Run it again."
            ) from error
        except RuntimeError as error:
            if not isinstance(error.__cause__, ImportError | AttributeError):
                raise
            raise ConnectionError(
                f"The scheduler at {address} cannot load the work ({error.__cause__}). Install "
                "this version of chisift there and on every worker."
            ) from error
