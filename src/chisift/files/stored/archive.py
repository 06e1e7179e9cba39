"""The container of a saved file, and its header."""

import datetime
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from chisift.arrays import Array, Plain
from chisift.atomic import replacing
from chisift.errors import Message
from chisift.files.formats import FilePath
from chisift.files.stored.validation import check_number, check_strings, require
from chisift.kernels.runtime.resources import budget

# Python values as the JSON of a file's header. What JSON lacks is an object with a ``$`` key.

_MICROSECOND = datetime.timedelta(microseconds=1)
#: The types that are kept as text, each with the way there and back. A datetime is also a date.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], object]]] = {
    "$datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "$time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "$microseconds": (
        datetime.timedelta,
        lambda span: str(span // _MICROSECOND),
        lambda text: int(text) * _MICROSECOND,
    ),
    "$uuid": (UUID, str, UUID),
    "$decimal": (Decimal, str, Decimal),
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
}


def to_json(value: object, members: dict[str, Array], path: tuple[str, ...] = ()) -> Any:
    """Return a value for `json.dumps`. Arrays of numbers go to ``members``, named by their path.

    >>> members = {}
    >>> to_json({"sizes": np.ones(2), "edges": {3: (0.5,)}}, members), list(members)
    ({'sizes': {'$array': 'sizes.float64'}, 'edges': {'$pairs': [[3, [0.5]]]}}, ['sizes.float64'])
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str) or type(value) in (int, float, bool):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return {"$objects": to_json(value.tolist(), members, path)}
        members[name := f"{'/'.join(path)}.{value.dtype.name}"] = value
        return {"$array": name} | ({} if value.ndim == 1 else {"shape": value.shape})
    if isinstance(value, list | tuple | range):
        return [to_json(each, members, (*path, str(i))) for i, each in enumerate(value)]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key.isidentifier() for key in value):
            return {key: to_json(each, members, (*path, key)) for key, each in value.items()}
        return {"$pairs": to_json(list(value.items()), members, path)}
    for tag, (kind, to_text, from_text) in _AS_TEXT.items():
        if isinstance(value, kind):
            if from_text(text := to_text(value)) != value:
                raise ValueError(f"{value} cannot be saved exactly. Count with strings or numbers.")
            return {tag: text}
    raise ValueError(
        f"A {type(value).__name__} cannot be saved without pickle. Count with strings or numbers."
    )


def from_json(value: object, member: Callable[[str], Array]) -> Any:
    """Undo `to_json`, given the way to read a member. Tuples come back as lists."""
    if isinstance(value, list):
        return [from_json(each, member) for each in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return member(value["$array"]).reshape(value.get("shape", -1))
    found = {key: from_json(each, member) for key, each in value.items()}
    if "$objects" in found:
        return np.array(found["$objects"], object)
    if "$pairs" in found:
        return dict(found["$pairs"])
    for tag in found.keys() & _AS_TEXT.keys():
        return _AS_TEXT[tag][2](found[tag])
    if found.keys() == {"data", "offsets"}:
        check_strings(found["data"], found["offsets"])
    return found


# The container: a ZIP file with a JSON header and flat little-endian arrays.


#: Raise this if a released reader would be misled, and keep a file of the old version in the tests.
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
