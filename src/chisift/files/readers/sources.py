"""An input as bytes or lines that can be read more than once, and as a stream of tables."""

import codecs
import io
import os
import shutil
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from chisift.errors import Message, UsageError
from chisift.files.readers import limits
from chisift.files.readers.dataset import Style, compression_of


class InputFile:
    """A path that the user gave. A pipe is first copied to a temporary file."""

    def __init__(self, path: str, encoding: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.path = Path(path)
        self.compression = compression_of(path)
        try:
            "".encode(encoding)
        except LookupError:
            raise UsageError(
                "{encoding} {its_encoding} is not known. Try utf-8, cp1252, latin-1 or utf-16.",
                its_encoding=encoding,
            ) from None
        self.encoding = codecs.lookup(encoding).name
        if path == "-":
            self._copy(sys.stdin.buffer)
        elif not self.path.exists():
            raise FileNotFoundError(f"{path} does not exist. Check the name and the folder.")
        elif self.path.is_fifo():
            with self.path.open("rb") as pipe:
                self._copy(pipe)

    def _copy(self, pipe: BinaryIO) -> None:
        with tempfile.NamedTemporaryFile(prefix="chisift-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def open_bytes(self) -> Iterator[pa.NativeFile]:
        """Open the decompressed bytes; a failure to read them names the file and the remedy."""
        try:
            file = pa.OSFile(os.fsencode(self.path))  # as bytes, since a name need not be UTF-8
            with pa.input_stream(file, compression=self.compression) as stream:
                yield stream
        except PermissionError:
            raise PermissionError(f"{self.name} cannot be read. Check its permissions.") from None
        except UnicodeError:
            raise self.wrong_encoding() from None
        except OSError as error:
            if self.compression is None:
                raise OSError(f"{self.name} cannot be read: {error}") from error
            raise self.damaged(self.compression) from error

    @contextmanager
    def open_utf8(self) -> Iterator[io.BufferedReader]:
        """Open the text as UTF-8 bytes, after any byte-order mark."""
        with self.open_bytes() as raw:
            stream = io.BufferedReader(pa.transcoding_input_stream(raw, self.encoding, "utf-8"))
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream

    def lines(self) -> Iterator[str]:
        """Yield the lines with their ends as they are."""
        with self.open_utf8() as stream:
            text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
            while line := text.readline(limits.MAX_ROW_BYTES + 1):
                if len(line) > limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
                yield line

    def wrong_encoding(self) -> ValueError:
        """The error for bytes that do not decode."""
        return UsageError(
            "{name} is not {upper} text. Give its encoding with {encoding} (such as "
            "cp1252, latin-1 or utf-16), or its format with {input_format}.",
            name=self.name,
            upper=self.encoding.upper(),
        )

    def damaged(self, format: str) -> ValueError:
        """The error for a binary file that its library rejects."""
        return UsageError(
            "{name} cannot be read as {format}: it is damaged, cut short or in another "
            "format. Check its extension and {input_format}, or fetch it again.",
            name=self.name,
            format=format,
        )


class Source(ABC):
    """One file or folder as a stream of tables."""

    columns: list[str]
    style: Style
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: dict[str, str] = {}

    @abstractmethod
    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Read those columns from the start, a batch at a time."""

    def note(self, topic: str, sentence: str) -> None:
        """Record something that the user should know; reading again replaces it."""
        self.notes[topic] = Message.of([self.name, ": ", sentence])
