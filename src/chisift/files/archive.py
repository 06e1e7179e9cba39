"""The container: a ZIP file with a JSON header and flat little-endian arrays."""

import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Plain
from chisift.atomic import replacing
from chisift.errors import Message
from chisift.files.header import from_json, to_json
from chisift.files.validation import check_number, require
from chisift.runtime.resources import budget

FilePath: TypeAlias = str | os.PathLike[str]

#: Raise this with any change to what is written, and keep a file of the old version in the tests.
VERSION = 4
_HEADER = "chisift.json"
#: Deflate cannot shrink anything by more than this.
_MOST_RATIO = 1032
#: Bytes of Python objects that a byte of JSON can become.
_JSON_COST = 30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, AttributeError, ValueError, ArithmeticError),
)


class _Refusal(ValueError):
    """A sound file that this release, or this machine, cannot open."""


def write_archive(path: FilePath, content: str, state: Plain) -> None:
    """Write built-in values and arrays, nested to any depth, whole or not at all."""
    members = dict[str, Array]()
    header = {"version": VERSION, "content": content} | to_json(state, members)
    contents: Plain = {_HEADER: json.dumps(header, indent=1)}
    for name, array in members.items():
        little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        contents[name] = little.ravel().view(np.uint8).data
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as file:
        for name, data in contents.items():  # a ZipInfo carries no time of writing
            file.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def is_archive(path: FilePath) -> bool:
    """Return whether a path is a plain file that begins as `write_archive` begins one."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_HEADER))  # a ZIP entry's name follows 30 bytes
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


@dataclass(frozen=True)
class Archive:
    """An open file. What it returns must pass `validation` before a kernel sees it."""

    header: Plain
    file: zipfile.ZipFile
    path: FilePath
    limit: int

    def check_size(self, n_bytes: int) -> None:
        """Refuse what would not fit in the memory budget."""
        if n_bytes > self.limit:
            raise _Refusal(
                Message(
                    "{path} is too large: it needs {needed:,.0f} MB, and the memory budget is "
                    "{limit:,.6g} MB. If you trust the file, raise {memory_limit}.",
                    path=str(self.path),
                    needed=n_bytes / 1e6,
                    limit=self.limit / 1e6,
                )
            )

    def read(self, name: str) -> bytes:
        """Return a member's bytes, unpacking no more than the directory declares."""
        member = self.file.getinfo(name)
        with self.file.open(member) as stream:
            content = stream.read(member.file_size + 1)
        require(len(content) == member.file_size, f"the length of {name}")
        return content

    def array(self, name: str) -> Array:
        """Return a member, whose name ends in the type of its numbers."""
        dtype = np.dtype(name.rpartition(".")[2])
        require(dtype.kind in "biuf", f"the type of {name}")
        stored = np.uint8 if dtype.kind == "b" else dtype.newbyteorder("<")
        return np.frombuffer(self.read(name), stored).astype(dtype)

    def state(self) -> Plain:
        """Return the state that `write_archive` was given."""
        unread = set(self.file.namelist())

        def array_once(name: str) -> Array:
            unread.remove(name)  # so that a small file cannot ask for one array many times
            return self.array(name)

        state: Plain = from_json(self.header, array_once)
        return {key: value for key, value in state.items() if key not in ("version", "content")}


def _unpacked_size(file: zipfile.ZipFile, n_bytes: int) -> int:
    """Return the size that the members declare, if a file of this length can hold it."""
    methods = {member.compress_type for member in file.infolist()}
    require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "the kind of compression")
    size = sum(member.file_size for member in file.infolist())
    require(size <= _MOST_RATIO * n_bytes, "the directory")
    return size


@contextmanager
def open_archive(path: FilePath, memory_limit: int | str | None) -> Iterator[Archive]:
    """Open a saved file. Any fault found while it is open is reported as damage to the file."""
    limit = budget(memory_limit)
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as file:
                archive = Archive({}, file, path, limit)
                archive.check_size(2 * _unpacked_size(file, os.fstat(stream.fileno()).st_size))
                archive.check_size(_JSON_COST * file.getinfo(_HEADER).file_size)
                archive.header.update(json.loads(archive.read(_HEADER)))
                check_number(archive.header["version"], "version", 1, 2**63)
                if archive.header["version"] > VERSION:
                    raise _Refusal(
                        f"{path} is in format version {archive.header['version']}, newer than the "
                        f"{VERSION} that this chisift reads. Upgrade chisift."
                    )
                yield archive
        except _Refusal as refusal:
            raise ValueError(*refusal.args) from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is truncated or corrupt, or was not saved by chisift ({error!s:.200}). "
                "Copy it again, or count the data again."
            ) from error
