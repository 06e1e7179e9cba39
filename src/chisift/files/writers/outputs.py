"""Output files that harm neither the input nor the program that opens them."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from chisift.atomic import replacing
from chisift.files.formats import compression_of


def check_output(path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Refuse a path that is an input under any name, or lies inside an input folder."""
    target = Path(path).resolve()
    for name in inputs:
        source = Path("/dev/stdin" if name == "-" else name)  # the shell may have opened a file
        if not source.exists():
            continue
        if target.is_file() and target.samefile(source):
            raise ValueError(f"Writing {path} would replace the input. Choose another name.")
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise ValueError(f"{path} is inside the input folder {name}. Write it elsewhere.")


@contextmanager
def binary_output(path: Path) -> Iterator[BinaryIO]:
    """Open an output for bytes, compressed if its name says so."""
    import pyarrow as pa

    with (
        replacing(path) as scratch,
        pa.OSFile(os.fsencode(scratch), "wb") as file,
        pa.output_stream(file, compression=compression_of(path.name)) as stream,
    ):
        yield stream


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """Open an output for UTF-8 text, with line ends as they are given."""
    with binary_output(path) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        yield text
