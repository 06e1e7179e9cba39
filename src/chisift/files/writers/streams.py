"""Output files, compressed as their names say, that appear all together or not at all."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from chisift.atomic import replacing
from chisift.files.readers.formats import compression_of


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
