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

from chisift.arrays import Array, Floats, Offsets, Plain
from chisift.atomic import replacing
from chisift.errors import Message
from chisift.runtime.resources import budget
from chisift.strings import Strings

FilePath: TypeAlias = str | os.PathLike[str]

#: Raise this with any change to what is written, and keep a file of the old version in the tests.
#: A file has the lowest version whose reader would get its meaning right.
VERSION = 2
#: Features are numbered in 32 bits, and the last number means "absent".
MOST_FEATURES = 2**32 - 2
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


def write_archive(path: FilePath, version: int, header: Plain, members: Plain) -> None:
    """Write arrays and `Strings`, whole or not at all. Members that are ``None`` are left out."""
    arrays = {}
    for name, member in members.items():
        if isinstance(member, Strings):
            arrays[name] = member.content
            arrays[f"{name}_offsets"] = member.offsets - member.offsets[0]
        elif member is not None:
            arrays[name] = member
    described = json.dumps({"version": version} | header, indent=1, default=np.generic.item)
    contents: Plain = {_HEADER: described}
    for name, array in arrays.items():
        little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        contents[f"{name}.{array.dtype.name}"] = little.view(np.uint8).data
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as file:
        for name, content in contents.items():  # a ZipInfo carries no time of writing
            file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def is_archive(path: FilePath) -> bool:
    """Return whether a path is a plain file that begins as `write_archive` begins one."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_HEADER))  # a ZIP entry's name follows 30 bytes
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


def require(condition: object, what: str) -> None:
    """Raise if a part of the file is not as it was written."""
    if not condition:
        raise ValueError(f"{what} is not as it should be")


@dataclass(frozen=True)
class Archive:
    """An open file. Whatever it returns is safe to hand to a kernel."""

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

    def number(self, name: str, least: int, most: int) -> int:
        """Return a whole number of the header."""
        value: int = self.header[name]
        require(type(value) is int and least <= value <= most, name)
        return value

    def flag(self, name: str) -> bool:
        """Return a truth value of the header."""
        require(isinstance(self.header[name], bool), name)
        return bool(self.header[name])

    def array(self, name: str, dtype: str, length: int | None = None) -> Array:
        """Return a member, which must be this long."""
        stored = np.dtype(dtype).newbyteorder("<")
        array = np.frombuffer(self.read(f"{name}.{dtype}"), stored).astype(dtype)
        require(length in (None, len(array)), f"the length of {name}")
        return array

    def counts(self, name: str, length: int) -> Floats:
        """Return finite, non-negative numbers."""
        values = self.array(name, "float64", length)
        require(((values >= 0) & (values < np.inf)).all(), name)
        return values

    def codes(self, name: str, limit: int, length: int | None = None) -> Array:
        """Return numbers below a limit."""
        codes = self.array(name, "uint32", length)
        require((codes < limit).all(), name)
        return codes

    def offsets(self, name: str, n_runs: int, end: int) -> Offsets:
        """Return the bounds of runs that fill ``range(end)``."""
        offsets = self.array(name, "int64", n_runs + 1)
        require(
            offsets[0] == 0 and offsets[-1] == end and (offsets[1:] >= offsets[:-1]).all(), name
        )
        return offsets

    def terms(self, name: str, length: int) -> Strings:
        """Return distinct strings in code-point order."""
        import pyarrow as pa
        import pyarrow.compute as pc

        terms = self.strings(name, length)
        buffers = [None, pa.py_buffer(terms.offsets), pa.py_buffer(terms.data)]
        array = pa.Array.from_buffers(pa.large_binary(), length, buffers)
        require(length < 2 or pc.all(pc.less(array[:-1], array[1:])).as_py(), "the list of terms")
        return terms

    def strings(self, name: str, length: int) -> Strings:
        """Return strings that are each valid UTF-8."""
        data = self.array(name, "uint8")
        offsets = self.offsets(f"{name}_offsets", length, len(data))
        str(data.data, "utf-8")
        require((data[offsets[offsets < len(data)]] >> 6 != 0b10).all(), name)
        return Strings(data, offsets)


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
                if archive.number("version", 1, 2**63) > VERSION:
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
