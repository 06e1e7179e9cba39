"""Writing a file so that it appears whole or not at all."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_SCRATCH_FILES = "." + "[0-9a-f]" * 12 + ".partial"


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that a path leads to, or raise if no file can be put there."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"Cannot write {path}: it is not a plain file. Give a file's name.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only. Choose another.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` if the block ends without an error.

    The mode of an earlier file is kept, and what killed writers left in the folder is cleared.
    """
    target = check_writable(path)
    earlier = target.stat() if target.exists() else None
    _clear_abandoned(target.parent)
    scratch, held = _claim(target.parent, 0o600 if earlier else 0o666)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if sys.platform == "win32":  # where an open file cannot be renamed
            held.close()
        elif earlier:
            with suppress(OSError):  # some file systems have neither groups nor modes
                os.chown(scratch, -1, earlier.st_gid)
            with suppress(OSError):
                scratch.chmod(stat.S_IMODE(earlier.st_mode))
        scratch.replace(target)
    finally:
        held.close()
        scratch.unlink(missing_ok=True)


def _claim(folder: Path, mode: int) -> tuple[Path, BinaryIO]:
    """Make a scratch file that others leave alone while it is held open."""
    while True:
        scratch = folder / f".{os.urandom(6).hex()}.partial"
        held = os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
        if sys.platform != "win32":
            with suppress(OSError):  # without locks, nothing is cleared either
                fcntl.flock(held, fcntl.LOCK_EX)
        if scratch.exists():  # or else it was cleared just before it was locked
            return scratch, held
        held.close()


def _clear_abandoned(folder: Path) -> None:
    for scratch in folder.glob(_SCRATCH_FILES):
        with suppress(OSError):
            if sys.platform == "win32":  # where an open file cannot be deleted
                scratch.unlink()
            elif scratch.is_file():
                with scratch.open("rb+") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    scratch.unlink()
