"""The files that keep kernels' machine code from one process to the next.

A file is named by all that its code depends on, and there is no index, so any number of processes
and installations can share a folder. Whatever cannot be read or written is compiled again.
"""

import functools
import hashlib
import os
import pkgutil
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipimport import zipimporter

from chisift.atomic import replacing, together

_KERNELS = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^ *from chisift\.kernels\.([\w.]+) import", re.MULTILINE)
#: Seconds after which a file that other code made, and nobody has used, is removed.
_UNUSED = 30 * 24 * 3600


@functools.cache
def source_digest(module: Path) -> str:
    """Hash a module and, in turn, the kernels and the runtime that it imports."""
    source = _read_source(module)
    names = [name.decode().replace(".", "/") for name in _IMPORT.findall(source)]
    # These modules make no machine code.
    names = [name for name in names if name not in ("runtime/cache", "runtime/loader")]
    imported = [_KERNELS / f"{name}.py" for name in names]
    return _digest(source, *map(source_digest, imported))


def _read_source(module: Path) -> bytes:
    if isinstance(loader := __spec__.loader, zipimporter):
        return loader.get_data(str(module))
    return module.read_bytes()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    """Files in the first of ``folders`` that can be written, or in a read-only one before it."""

    folders: Sequence[Path]
    #: The versions and settings of whatever turns source into machine code.
    compiler: str

    def name(self, source: str, kernel: str, variant: str) -> str:
        """Name the file for a kernel, given its `source_digest`, its types and the processor."""
        return f"{kernel}-{_digest(source, self.compiler)}-{_digest(variant)}.kernel"

    def writable(self) -> Path | None:
        """Return the folder that new files go to, if there is one."""
        return next(filter(_is_writable, self.folders), None)

    def read(self, name: str) -> bytes | None:
        """Return what was written under a name, unless it is missing or damaged."""
        for folder in self.folders:
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if stored[:32] == _checksum(name, stored[32:]):
                    with suppress(OSError):
                        os.utime(folder / name)
                    return stored[32:]
            if _is_writable(folder):
                break
        return None

    def write(self, name: str, content: bytes) -> None:
        """Keep the content if it can be kept."""
        if folder := self.writable():
            # A group of its own, since the kernel is worth keeping even if a command's files fail.
            with suppress(OSError), together():
                (folder / name).unlink(missing_ok=True)  # damaged, so it may look like any format
                with replacing(folder / name) as scratch:
                    scratch.write_bytes(_checksum(name, content) + content)

    def prune(self) -> None:
        """Remove the files that this installation cannot use and no other has used lately."""
        if (folder := self.writable()) is None:
            return
        found = pkgutil.iter_modules([str(_KERNELS)])
        modules = (_KERNELS / f"{each.name}.py" for each in found if not each.ispkg)
        ours = {_digest(source_digest(module), self.compiler) for module in modules}
        for file in folder.glob("*-*-*.kernel"):
            with suppress(OSError):
                if (
                    file.name.split("-")[-2] not in ours
                    and time.time() - file.stat().st_mtime > _UNUSED
                ):
                    file.unlink()


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _is_writable(folder: Path) -> bool:
    # On Windows, os.access ignores permissions, and tempfile answers a refusal by trying 2**31
    # other names (https://github.com/python/cpython/issues/66305).
    probe = folder / f".{os.urandom(6).hex()}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True
