"""Output files that appear all together or not at all, and harm neither input nor reader."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from chisift.atomic import replacing
from chisift.files.readers.dataset import compression_of

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r" *[-+](\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)? *")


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
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


class Outputs(ExitStack):
    """Files that take their places only when the ``with`` block ends without an error."""

    def scratch(self, path: Path) -> Path:
        """Return the file that will become ``path``."""
        return self.enter_context(replacing(path))

    @contextmanager
    def binary(self, path: Path) -> Iterator[BinaryIO]:
        """Open an output for bytes."""
        import pyarrow as pa

        file = pa.OSFile(os.fsencode(self.scratch(path)), "wb")
        with pa.output_stream(file, compression=compression_of(path.name)) as stream:
            yield stream

    @contextmanager
    def text(self, path: Path) -> Iterator[TextIO]:
        """Open an output for UTF-8 text, with line ends as they are given."""
        with self.binary(path) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
            yield text
