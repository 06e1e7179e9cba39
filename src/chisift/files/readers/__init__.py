"""Files to batches of labelled rows.

Importing this package loads no third-party library, and each format's own is loaded only when
that format is read.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chisift.errors import UsageError
from chisift.files.readers.dataset import (
    FORMATS,
    Batch,
    Dataset,
    ReadOptions,
    Roles,
    compression_of,
    format_of,
)

if TYPE_CHECKING:
    from chisift.files.readers.sources import InputFile, Source

__all__ = [
    "FORMATS",
    "Batch",
    "Dataset",
    "ReadOptions",
    "Roles",
    "compression_of",
    "format_of",
    "open_dataset",
]

_SVMLIGHT_START = re.compile(rb"\s*(#.*\n\s*)*[-+\d.,]+( +qid:\d+)?( +\d+:[-+\d.eE]+)+ *(#|\r?\n)")


def open_dataset(
    paths: Sequence[str], options: ReadOptions, roles: Roles, *, need_label: bool = True
) -> Dataset:
    """Open files, folders with one folder a class, or ``-`` for standard input.

    ``need_label=False`` opens further files with the ``roles`` of another dataset: nothing is
    chosen automatically, and the label, weight and excluded columns may be absent.
    """
    from chisift.files.readers.rows import RowDataset
    from chisift.files.readers.sources import InputFile

    if options.format not in (None, *FORMATS):
        raise UsageError(
            "{input_format} takes {formats}, not {format!r}.",
            formats=", ".join(FORMATS),
            format=options.format,
        )
    if not paths:
        raise ValueError("There is nothing to read. Name a file or folder, or - for a pipe.")
    files = [InputFile(path, options.encoding) for path in paths]
    formats = [_choose_format(file, options) for file in files]
    if "svmlight" in formats:
        from chisift.files.readers.svmlight import MatrixDataset

        if set(formats) != {"svmlight"}:
            name = files[formats.index("svmlight")].name
            raise ValueError(f"{name} is svmlight and other inputs are not. Read it separately.")
        return MatrixDataset(files, roles)
    sources = [_open_source(*pair, options) for pair in zip(files, formats, strict=True)]
    return RowDataset(sources, roles, need_label)


def _choose_format(file: InputFile, options: ReadOptions) -> str:
    if file.path.is_dir():
        return "folders"
    if named := options.format or format_of(file.name):
        return named
    with file.open_bytes() as stream:
        return "svmlight" if _SVMLIGHT_START.match(stream.read(1 << 20)) else "csv"


def _open_source(file: InputFile, format: str, options: ReadOptions) -> Source:
    if format in ("csv", "tsv"):
        from chisift.files.readers.delimited import DelimitedSource

        return DelimitedSource(file, options, usual="\t" if format == "tsv" else ",")
    if format == "excel":
        from chisift.files.readers.grid import ExcelSource

        return ExcelSource(file, options)
    if format == "arff":
        from chisift.files.readers.arff import ArffSource

        return ArffSource(file)
    if format == "folders":
        from chisift.files.readers.documents import FolderSource

        return FolderSource(file)
    from chisift.files.readers.records import JsonLinesSource, ParquetSource

    return JsonLinesSource(file) if format == "jsonl" else ParquetSource(file)
