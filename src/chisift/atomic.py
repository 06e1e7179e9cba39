"""Writing files safely: whole, together, and over no file that is not ours to replace.

Each file is written under a scratch name in its own folder, and then renamed. What goes to a
device or a pipe is written in the temporary folder, and then copied.
"""

import errno
import filecmp
import hashlib
import os
import re
import shutil
import signal
import stat
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import BinaryIO

# Knowing the files that chisift wrote, so that it replaces no other unless it was named.
#
# CSV and plain text have no room for a signature. So one is kept in the last digits of a file's
# time of modification, which go with it from machine to machine. Where a file system rounds its
# times, a record in the user's cache serves. An edit spoils both. So does a copy, which errs on the
# safe side.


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


def user_cache() -> Path:
    """Return chisift's folder among the user's caches, or raise `RuntimeError` without a home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chisift")


def _entry(path: Path) -> Path:
    return user_cache() / "written" / hashlib.sha256(bytes(path.resolve())).hexdigest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


# Writing files so that they appear whole and together or not at all, and destroy no data.

if sys.platform != "win32":
    import fcntl

#: The signals that ask a process to end, beside Ctrl-C. Windows has no SIGHUP.
TERMINATIONS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
SAVED = "saved counts or a saved selector"
#: What a file holds, by its first bytes, with the extensions that promise it. The first fit counts.
_FORMATS = {
    SAVED: (rb"PK.{28}chisift\.json", ()),
    "a workbook or ZIP archive": (rb"PK\x03\x04", (".xlsx", ".npz")),
    "Parquet": (rb"PAR1[\x00-\x1f]", (".parquet", ".pq")),
    "compressed data": (rb"\x1f\x8b|\x28\xb5\x2f\xfd", (".gz", ".zst")),
    "a picture": (rb"\x89PNG|%PDF|<\?xml", (".png", ".pdf", ".svg")),
    "an HTML page": (rb"(?i)\s*<(!doctype )?html", (".html", ".htm")),
    "binary data": (rb".*\x00", (".csv", ".tsv", ".txt", ".json", ".jsonl")),
    "text": (rb"", (".csv", ".tsv", ".txt", ".json", ".jsonl")),
}
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")
_SCRATCH_FILES = "." + "[0-9a-f]" * 12 + ".partial"


@dataclass(frozen=True)
class _Draft:
    """A scratch file, which other processes leave alone for as long as ``lock`` is open."""

    target: Path
    scratch: Path
    lock: BinaryIO

    def discard(self) -> None:
        self.lock.close()
        self.scratch.unlink(missing_ok=True)


_drafts: ContextVar[list[_Draft] | None] = ContextVar("drafts", default=None)


def is_device(path: str | os.PathLike[str]) -> bool:
    """Return whether a path, such as ``/dev/null`` or ``/dev/stdout``, is no file to replace."""
    path = Path(path)
    return bool(_DESCRIPTOR.fullmatch(str(path))) or path.is_char_device() or path.is_fifo()


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that a path leads to, or raise if no file can be put there."""
    if is_device(path):
        return Path(path)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"Cannot write {path}: it is not a plain file. Give a file's name.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only. Choose another.")
    # A rename ignores the file's own mode, and so does os.access for the superuser.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(
            f"Cannot write {path}: it is read-only. Choose another name, or make it writable."
        )
    return target


def check_format(path: str | os.PathLike[str], format: str) -> None:
    """Refuse to replace a file of another format, unless its name promises the new one."""
    file = Path(path)
    if is_device(file) or file.suffix.lower() in _FORMATS[format][1]:
        return
    if not file.is_file() or not file.stat().st_size:
        return
    if (found := _format_of(file)) != format:
        raise FileExistsError(
            f"Cannot write {path}: it holds {found}, which would be replaced by {format}. "
            "Choose another name, or delete the file first."
        )


@contextmanager
def together(unnamed: Sequence[Path] = ()) -> Iterator[None]:
    """Hold back the files that this thread writes by `replacing` until the block ends well.

    Parameters
    ----------
    unnamed : iterable of Path
        Files whose names the user did not choose. One that exists is replaced only if it is
        chisift's own, or would not change.
    """
    drafts: list[_Draft] = []

    def discard() -> None:
        with signals_held():
            for draft in drafts:
                draft.discard()

    token = _drafts.set(drafts)
    with _before_termination(discard):
        try:
            yield
            scratches = {draft.target: draft.scratch for draft in drafts}
            for path in unnamed:
                _check_unnamed(path, scratches[path.resolve()])
            for draft in drafts:
                if is_device(draft.target):
                    _send(draft)
            with signals_held():
                _rename_all([draft for draft in drafts if not is_device(draft.target)])
            for path in unnamed:
                record(path)
        finally:
            _drafts.reset(token)
            discard()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` if the block ends without an error.

    Inside `together`, it waits for the end of that block. The mode of an earlier file is kept, and
    what killed writers left in the folder is cleared.
    """
    if (drafts := _drafts.get()) is None:
        with together(), replacing(path) as scratch:
            yield scratch
        return
    target = check_writable(path)
    folder = Path(tempfile.gettempdir()) if is_device(target) else target.parent
    _clear_abandoned(folder)
    with signals_held():
        drafts.append(draft := _claim(target, folder))
    try:
        yield draft.scratch
        check_format(path, _format_of(draft.scratch))
        if not is_device(target):
            _finish(draft)
    except BaseException as error:
        draft.discard()
        drafts.remove(draft)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Nothing was written. Make room, or write it elsewhere."
            problem = f"Cannot write {path}: {os.strerror(error.errno).lower()}. {remedy}"
            raise OSError(error.errno, problem) from error
        raise


@contextmanager
def signals_held() -> Iterator[None]:
    """Put off Python's handlers of Ctrl-C and of termination until the block ends."""
    arrived: list[int] = []
    numbers = [each for each in (signal.SIGINT, *TERMINATIONS) if callable(signal.getsignal(each))]
    try:
        with _handling(numbers, lambda number, _: arrived.append(number)):
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)


@contextmanager
def _before_termination(clean_up: Callable[[], None]) -> Iterator[None]:
    """Clean up before a signal that has no handler ends the process, skipping every ``finally``."""

    def end(number: int, _: FrameType | None) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with _handling([n for n in TERMINATIONS if signal.getsignal(n) == signal.SIG_DFL], end):
        yield


@contextmanager
def _handling(
    numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _format_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1024)
    return next(name for name, (magic, _) in _FORMATS.items() if re.match(magic, start, re.DOTALL))


def _check_unnamed(path: Path, scratch: Path) -> None:
    if path.exists() and not is_own(path) and not filecmp.cmp(path, scratch, shallow=False):
        raise FileExistsError(
            f"{path} would be replaced too, and it is not as chisift wrote it. "
            "Move or delete it, or give the output another name."
        )


def _claim(target: Path, folder: Path) -> _Draft:
    mode = 0o600 if target.exists() else 0o666  # the earlier file may be private
    while True:
        scratch = folder / f".{os.urandom(6).hex()}.partial"
        lock = os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
        if sys.platform != "win32":
            with suppress(OSError):  # without locks, nothing is cleared either
                fcntl.flock(lock, fcntl.LOCK_EX)
        if scratch.exists():  # or else it was cleared just before it was locked
            return _Draft(target, scratch, lock)
        lock.close()


def _finish(draft: _Draft) -> None:
    """Do all that can run out of space, so that only renaming is left."""
    scratch = draft.scratch
    with scratch.open("rb+") as written:
        os.fsync(written.fileno())
    sign(scratch)
    # Some file systems have no groups or modes that can be set.
    if sys.platform != "win32" and draft.target.exists():
        earlier = draft.target.stat()
        with suppress(OSError):
            os.chown(scratch, -1, earlier.st_gid)
        with suppress(OSError):
            scratch.chmod(stat.S_IMODE(earlier.st_mode))


def _send(draft: _Draft) -> None:
    """Copy a draft to its device. An open descriptor is used as it is, as it may be appending."""
    named = _DESCRIPTOR.fullmatch(str(draft.target))
    number = named and int(named[2] or {"out": 1, "err": 2}[named[1]])
    device = draft.target.open("wb") if number is None else os.fdopen(os.dup(number), "wb")
    with device, draft.scratch.open("rb") as content:
        shutil.copyfileobj(content, device)


def _rename_all(drafts: list[_Draft]) -> None:
    """Put every file in its place or, if one is refused, put the earlier files back."""
    set_aside = []
    with ExitStack() as undo:
        for draft in drafts:
            if sys.platform == "win32":  # where an open file cannot be renamed
                draft.lock.close()
            if draft is not drafts[-1] and draft.target.exists():  # the last needs no undoing
                set_aside.append(draft.target.replace(draft.scratch.with_suffix(".earlier")))
                undo.callback(set_aside[-1].replace, draft.target)
            draft.scratch.replace(draft.target)
            undo.callback(draft.target.unlink)
        undo.pop_all()
    for earlier in set_aside:
        earlier.unlink()


def _clear_abandoned(folder: Path) -> None:
    for scratch in folder.glob(_SCRATCH_FILES):
        with suppress(OSError):
            if sys.platform == "win32":  # where an open file cannot be deleted
                scratch.unlink()
            elif scratch.is_file():
                with scratch.open("rb+") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    scratch.unlink()
