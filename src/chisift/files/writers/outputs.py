"""Output files that harm neither the input nor the program that opens them."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from chisift.atomic import replacing
from chisift.files.readers.dataset import compression_of

# Both patterns mean the same to Python and to Arrow, whose \s and \d know only ASCII.
_SPACE = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
#: Text that a spreadsheet would run, unless it is a signed number.
FORMULA = re.compile(f"(?s)^(?:{_SPACE}*[-+=@＝＋－＠].|[\t\r])")
SIGNED_NUMBER = re.compile(r" *[-+](?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *")


def check_output(path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Refuse a path that is an input under any name, or lies inside an input folder."""
    target = Path(path).resolve()
    for name in inputs:
        source = Path("/dev/stdin" if name == "-" else name)  # the shell may have opened a file
        if not source.exists():
            continue
        if target.exists() and target.samefile(source):
            raise ValueError(f"Writing {path} would replace the input. Choose another name.")
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise ValueError(f"{path} is inside the input folder {name}. Write it elsewhere.")


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [spreadsheet_text(text) for text in ("=1+1", "@user", "-1", "plain")]
    ["'=1+1", "'@user", '-1', 'plain']
    """
    return f"'{text}" if FORMULA.match(text) and not SIGNED_NUMBER.fullmatch(text) else text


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
