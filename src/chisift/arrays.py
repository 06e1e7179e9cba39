"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
#: Numbers of classes, features or terms. Unsigned, so that one comparison checks both bounds.
Codes: TypeAlias = NDArray[np.uint32]
#: Positions in another array, such as the start of each row.
Offsets: TypeAlias = NDArray[np.int64]
#: Built-in and NumPy values by name: what files and pickles hold.
Plain: TypeAlias = dict[str, Any]


def ranks_of(keys: Array) -> Array:
    """Return each key's place among the distinct keys, which are whole numbers from 0."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1).take(keys)  # which needs no sort


def one_of_each(codes: Array) -> Array:
    """Return a position of each code, given that every one from 0 to the highest occurs."""
    positions = np.zeros(codes.max(initial=-1) + 1, np.int64)
    positions[codes] = np.arange(len(codes))
    return positions


def read_only(array: Array) -> Array:
    """Return a view that cannot be written, so that a kernel is compiled once for each type."""
    view = array.view()
    view.flags.writeable = False
    return view


def own(array: Array) -> Array:
    """Return an array as kernels expect it. One that was unpickled may be a view of a message."""
    return np.require(array, requirements=["C", "A", "W"])


def offsets_of(lengths: Array) -> Offsets:
    """Return where each run of the given lengths starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges_of(starts: Array, sizes: Array) -> Array:
    """Do ``concatenate([arange(start, start + size) for start, size in zip(starts, sizes)])``."""
    offsets = offsets_of(sizes)
    return np.asarray(np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1]))


def written_zeros(length: int, dtype: DTypeLike = np.float64) -> Array:
    """Return zeros for a kernel that reads before it writes.

    A page of `numpy.zeros` would then be mapped twice, and the second time stops every other core.
    """
    return np.full(length, 0, dtype)


def with_room(array: Array, length: int) -> Array:
    """Return the array if it is this long, or else a copy with room to grow."""
    if len(array) >= length:
        return array
    longer = np.empty(max(length, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


def divide(above: Array, below: Array) -> Floats:
    """Divide, with 0 where the divisor is not positive."""
    quotient: Floats = np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)
    return quotient
