"""Knowing the files that chisift wrote, so that it replaces no other unless it was named.

CSV and plain text have no room for a signature. So one is kept in the last digits of a file's time
of modification, which go with it from machine to machine. Where a file system rounds its times, a
record in the user's cache serves. An edit spoils both. So does a copy, which errs on the safe side.
"""

import hashlib
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path


def sign(path: Path) -> None:
    """Put the signature in a file's time, if its file system lets that be set."""
    with suppress(OSError):
        now = _signed(time.time_ns() - 10**7, path.stat().st_size)  # never in the future
        os.utime(path, ns=(now, now))


def record(path: Path) -> None:
    """Note what a file holds, if the cache can be written."""
    with suppress(OSError, RuntimeError):  # the latter where the user has no home
        (entry := _entry(path)).parent.mkdir(0o700, parents=True, exist_ok=True)
        entry.write_bytes(_digest(path))


def is_own(path: Path) -> bool:
    """Return whether chisift wrote a file that nothing has changed since."""
    status = path.stat()
    if status.st_mtime_ns == _signed(status.st_mtime_ns, status.st_size):
        return True
    with suppress(OSError, RuntimeError):
        return _entry(path).read_bytes() == _digest(path)
    return False


def _signed(nanoseconds: int, size: int) -> int:
    """Replace what lies below a hundredth of a second by a checksum, in Windows' 100 ns steps."""
    hundredths = nanoseconds // 10**7
    return hundredths * 10**7 + 100 * (1 + zlib.crc32(b"%d %d" % (hundredths, size)) % 99_999)


def _entry(path: Path) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "chisift" / "written" / hashlib.sha256(bytes(path.resolve())).hexdigest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
