"""An input as bytes or lines, decompressed and decoded, that can be read more than once."""

import codecs
import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from chisift.files.readers import limits
from chisift.files.readers.formats import compression_of


class InputFile:
    """A path that the user gave. A pipe is first copied to a temporary file."""

    def __init__(self, path: str, encoding: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.path = Path(path)
        self.compression = compression_of(path)
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(
                f"--encoding {encoding} is not known. Try utf-8, cp1252, latin-1 or utf-16."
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
        return ValueError(
            f"{self.name} is not {self.encoding.upper()} text. Give its encoding with --encoding "
            "(such as cp1252, latin-1 or utf-16), or its format with --input-format."
        )

    def damaged(self, format: str) -> ValueError:
        """The error for a binary file that its library rejects."""
        return ValueError(
            f"{self.name} cannot be read as {format}: it is damaged, cut short or in another "
            "format. Check its extension and --input-format, or fetch it again."
        )
