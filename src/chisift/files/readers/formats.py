"""Choosing the reader for each input."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from chisift.files.readers.dataset import Dataset
from chisift.files.readers.options import ReadOptions, Roles

if TYPE_CHECKING:
    from chisift.files.readers.files import InputFile
    from chisift.files.readers.source import Source

_EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "arff": (".arff",),
    "svmlight": (".svmlight", ".svm", ".libsvm"),
}
FORMATS = tuple(_EXTENSIONS)

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_SVMLIGHT_START = re.compile(rb"\s*(#.*\n\s*)*[-+\d.,]+( +qid:\d+)?( +\d+:[-+\d.eE]+)+ *(#|\r?\n)")


def compression_of(name: str) -> str | None:
    """The Arrow codec that a file's name calls for."""
    return _COMPRESSIONS.get(PurePath(name).suffix.lower())


def format_of(name: str) -> str | None:
    """The format that a file's name calls for.

    >>> format_of("posts.NDJSON.gz"), format_of("heart_scale")
    ('jsonl', None)
    """
    suffix = PurePath(PurePath(name).stem if compression_of(name) else name).suffix.lower()
    return next((format for format, known in _EXTENSIONS.items() if suffix in known), None)


def open_dataset(
    paths: Sequence[str], options: ReadOptions, roles: Roles, *, need_label: bool = True
) -> Dataset:
    """Open files, folders with one folder a class, or ``-`` for standard input.

    ``need_label=False`` opens further files with the ``roles`` of another dataset: nothing is
    chosen automatically, and the label, weight and excluded columns may be absent.
    """
    from chisift.files.readers.files import InputFile
    from chisift.files.readers.rows import RowDataset

    if options.format not in (None, *FORMATS):
        raise ValueError(f"--input-format takes {', '.join(FORMATS)}, not {options.format!r}.")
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
    source: Source = import_module(f"chisift.files.readers.{format}").read(file, options)
    return source
