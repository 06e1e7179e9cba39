"""An input as bytes or lines that can be read more than once, and as a stream of tables."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

import pyarrow as pa

from chisift.errors import Message, UsageError
from chisift.files.formats import compression_of
from chisift.files.readers import limits
from chisift.files.readers.dataset import Roles, Style

_SYSTEM_FILES = {"Thumbs.db", "desktop.ini", "__MACOSX"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_UTF8_FLAG = 1 << 11
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class InputFile:
    """A file or folder, or a member of the archive at ``path``, which is never unpacked to disk."""

    name: str
    path: Path
    encoding: str
    #: Its place in the folder or archive that was named.
    parts: tuple[str, ...] = ()
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @classmethod
    def named(cls, path: str, encoding: str) -> Self:
        """Find a path that the user gave. A pipe is first copied to a temporary file."""
        try:
            "".encode(encoding)
        except LookupError:
            raise UsageError(
                "{encoding} {name} is not known. Try utf-8, cp1252, latin-1 or utf-16.",
                name=encoding,
            ) from None
        file = cls(
            "standard input" if path == "-" else path, Path(path), codecs.lookup(encoding).name
        )
        if path == "-":
            return file._copy(sys.stdin.buffer)
        if not file.path.exists():
            raise FileNotFoundError(f"{path} does not exist. Check the name and the folder.")
        if file.path.is_fifo():
            with file.path.open("rb") as pipe:
                return file._copy(pipe)
        return file

    def _copy(self, pipe: BinaryIO) -> Self:
        with tempfile.NamedTemporaryFile(prefix="chisift-", delete=False) as stream:
            copy = replace(self, path=Path(stream.name))
            weakref.finalize(copy, copy.path.unlink, missing_ok=True)
            shutil.copyfileobj(pipe, stream)
        return copy

    def members(self) -> list["InputFile"]:
        """The files in a folder or ZIP archive, in order, without hidden and system files."""
        if self.path.is_dir():
            found = _walk(self.path, ())
            return [InputFile(str(path), path, self.encoding, parts) for path, parts in found]
        try:
            archive = zipfile.ZipFile(self.path)
        except (*_ZIP_ERRORS, UnicodeError):
            raise self.damaged("a ZIP archive") from None
        check_unpacked_size(self.name, archive, limits.MAX_ARCHIVE_BYTES, "Unpack it first.")
        members = []
        for entry in archive.infolist():
            parts = tuple(part for part in re.split(r"[/\\]", _name_of(entry)) if part.strip("."))
            if not parts or entry.filename.endswith(("/", "\\")) or any(map(_is_hidden, parts)):
                continue
            # The other methods unpack all that they are given, whatever size is declared.
            if entry.flag_bits & 1 or entry.compress_type not in (0, zipfile.ZIP_DEFLATED):
                raise ValueError(
                    f"{self.name} has a password or an unusual compression. Unpack it first."
                )
            name = "/".join((self.name, *parts))
            members.append(InputFile(name, self.path, self.encoding, parts, (archive, entry)))
        return sorted(members, key=lambda member: member.parts)

    @contextmanager
    def open_bytes(self) -> Iterator[pa.NativeFile]:
        """Open the decompressed bytes; a failure to read them names the file and the remedy."""
        compression = compression_of(self.name)
        try:
            with self._open() as file, pa.input_stream(file, compression=compression) as stream:
                yield stream
        except PermissionError:
            raise PermissionError(f"{self.name} cannot be read. Check its permissions.") from None
        except UnicodeError:
            raise self.not_text() from None
        except (OSError, *_ZIP_ERRORS) as error:
            if compression is None and self.member is None:
                raise OSError(f"{self.name} cannot be read: {error}") from error
            raise self.damaged(compression or "part of a ZIP archive") from error

    def _open(self) -> pa.NativeFile:
        if self.member is None:
            return pa.OSFile(os.fsencode(self.path))  # as bytes, since a name need not be UTF-8
        try:
            return pa.PythonFile(self.member[0].open(self.member[1]), "r")
        except ValueError as error:
            raise zipfile.BadZipFile from error

    @contextmanager
    def open_utf8(self) -> Iterator[io.BufferedReader]:
        """Open the text as UTF-8 bytes, after any byte-order mark."""
        with self.open_bytes() as raw:
            stream = io.BufferedReader(pa.transcoding_input_stream(raw, self.encoding, "utf-8"))
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream

    def lines(self, end: str = "") -> Iterator[str]:
        """Yield the lines with their ends as they are: any of the usual, or only ``end``."""
        with self.open_utf8() as stream:
            text = io.TextIOWrapper(stream, encoding="utf-8", newline=end)
            while line := text.readline(limits.MAX_ROW_BYTES + 1):
                if len(line) > limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
                yield line

    def not_text(self) -> ValueError:
        """The error for bytes that do not decode."""
        with self.open_bytes() as stream:
            start = stream.read(4096)
        if start.startswith(_WIDE_MARKS) or not re.search(rb"[\x01-\x08]|\0\0", start):
            return UsageError(
                "{name} is not {expected} text. Give its encoding with {encoding} "
                "(such as cp1252, latin-1 or utf-16), or its format with {input_format}.",
                name=self.name,
                expected=self.encoding.upper(),
            )
        return UsageError(
            "{name} is not a text file. If it is Parquet or a workbook, say so with "
            "{input_format}; if it is compressed, end its name in .gz, .zst or .zip.",
            name=self.name,
        )

    def damaged(self, format: str) -> ValueError:
        """The error for a binary file that its library rejects."""
        return UsageError(
            "{name} cannot be read as {format}: it is damaged, cut short or in another format. "
            "Check its extension and {input_format}, or fetch it again.",
            name=self.name,
            format=format,
        )

    def empty(self) -> ValueError:
        """The error for a file with nothing in it."""
        return ValueError(f"{self.name} is empty. Give a file with rows in it.")


def check_unpacked_size(name: str, archive: zipfile.ZipFile, most: int, remedy: str) -> None:
    """Refuse an archive or a workbook that declares more than ``most`` bytes."""
    if sum(entry.file_size for entry in archive.infolist()) > most:
        raise ValueError(
            f"{name} unpacks to more than {most >> 30} GB, which is the limit. {remedy}"
        )


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write names in UTF-8 without the flag that says so."""
    if not entry.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FILES


def _walk(folder: Path, above: tuple[str, ...]) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Only links at the top are followed, so that no walk goes round in a circle."""
    for name in sorted(path.name for path in folder.iterdir() if not _is_hidden(path.name)):
        path, parts = folder / name, (*above, os.fsencode(name).decode(errors="replace"))
        if path.is_file():
            yield path, parts
        elif path.is_dir() and not (above and path.is_symlink()):
            yield from _walk(path, parts)


def folded(name: str | None) -> str:
    """A name without its case and outer spaces."""
    return (name or "").strip().casefold()


def matched(wanted: Iterable[str], names: Iterable[str]) -> list[str | None]:
    """For each wanted name, the one that is spelt so, or else so but for case and outer spaces."""
    names = list(names)
    known = {folded(name): name for name in names} | {name: name for name in names}
    return [known.get(name, known.get(folded(name))) for name in wanted]


def named_columns(roles: Roles) -> set[str]:
    """The folded names by which the user asks for columns, without those that are numbers."""
    names = (*roles.assigned, *roles.nominal)
    return {name for name in map(folded, names) if name and not name.isdecimal()}


class Source(ABC):
    """One file or folder as a stream of tables."""

    columns: list[str]
    style: Style
    #: The roles that the format itself gives.
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    #: Columns that are no features, though they can be given a role: row numbers, rows' weights.
    aside: tuple[str, ...] = ()
    #: Columns that the file itself stores as categoricals.
    categoricals: frozenset[str] = frozenset()
    #: What to try if the columns are not as the user expects.
    advice: str = ""

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: dict[str, str] = {}
        self.warnings: list[str] = []

    @abstractmethod
    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Read those columns from the start, a batch at a time."""

    def encoded_tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Like `tables`, but strings may come dictionary-encoded where that is quicker.

        Each chunk of such a column has its own dictionary, which may hold values that no row uses.
        """
        return self.tables(columns)

    def settle(self) -> None:  # noqa: B027
        """Make `aside` final. Until the file has been read once, it may rest on the first rows."""

    def where(self, row: int) -> str:
        """Where the user finds the row with that index in `tables`, once it has been read."""
        return f"data row {row + 1}"

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """The columns under their folded names."""
        spellings: dict[str, list[str]] = {}
        for name in self.columns:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def note(self, topic: str, template: str, /, **values: object) -> None:
        """Record something that the user should know; reading again replaces it."""
        self.notes[topic] = Message.of([self.name, ": ", Message(template, **values)])

    def warn(self, template: str, /, **values: object) -> None:
        """Record, on opening, something that may change how the result is read."""
        self.warnings.append(Message.of([self.name, ": ", Message(template, **values)]))

    def spare_name(self, name: str) -> str:
        """A name that no column has."""
        while folded(name) in map(folded, self.columns):
            name += "_"
        return name
