"""The memory budget of a vocabulary or a saved file."""

import functools
import re
from contextlib import suppress
from pathlib import Path

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget(memory_limit: int | str | None) -> int:
    """Return bytes for a number, a size such as ``"2GB"``, or ``None``: half of the memory."""
    if memory_limit is None:
        return _installed() // 2
    size = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)b?", str(memory_limit).strip().lower())
    if size is None or float(size[1]) == 0:
        raise ValueError(
            f"memory_limit must be a number of bytes or a size such as '2GB', not {memory_limit!r}."
        )
    return int(float(size[1]) * _UNITS[size[2]])


@functools.cache
def _installed() -> int:
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or no limit
            limits.append(int(Path(path).read_text()))
    return min(limits)
