"""An output file that is compressed as its name says and appears whole or not at all."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from chisift.atomic import replacing
from chisift.readers.formats import compression_of


@contextmanager
def open_output(scratch: Path, name: Path) -> Iterator[BinaryIO]:
    """Open the scratch file that will become ``name``."""
    import pyarrow as pa

    with pa.output_stream(scratch, compression=compression_of(name.name)) as stream:
        yield stream


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Write bytes to ``path`` atomically."""
    with replacing(path) as scratch, open_output(scratch, path) as stream:
        yield stream


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """Write UTF-8 text to ``path`` atomically, with line ends as they are given."""
    with writing(path) as stream, io.TextIOWrapper(stream, encoding="utf-8", newline="") as text:
        yield text
