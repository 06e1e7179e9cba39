"""What a file's name says that it holds. Light to import."""

import os
from pathlib import Path, PurePath
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

_EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "arff": (".arff",),
    "svmlight": (".svmlight", ".svm", ".libsvm"),
    "fasttext": (),
}


FORMATS = tuple(_EXTENSIONS)


_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}


PICTURES, PAGES, PLAIN_TEXT = (".png", ".svg", ".pdf"), (".html", ".htm"), (".txt", ".md", ".tex")
#: Formats that are neither read as data nor drawn.
_OTHERS = (
    *(".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".eps"),
    *(".rtf", ".doc", ".docx", ".odt", ".pptx", ".ipynb", ".zip", ".npz", ".counts", ".selector"),
)


def compression_of(name: str) -> str | None:
    """The Arrow codec that a file's name calls for."""
    return _COMPRESSIONS.get(PurePath(name).suffix.lower())


def plain_name(name: str) -> PurePath:
    """A file's name without its folder and the extension of its compression."""
    return PurePath(PurePath(name).stem if compression_of(name) else PurePath(name).name)


def format_of(name: str) -> str | None:
    """The format that a file's name calls for.

    >>> format_of("posts.NDJSON.gz"), format_of("heart_scale")
    ('jsonl', None)
    """
    suffix = plain_name(name).suffix.lower()
    return next((format for format, known in _EXTENSIONS.items() if suffix in known), None)


def names_no_data(name: str) -> bool:
    """Whether a file's name promises a picture, a page or another format that holds no rows."""
    return PurePath(name).suffix.lower() in PICTURES + PAGES + _OTHERS


def check_page_name(path: FilePath) -> None:
    """Refuse a report whose name promises another format."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    is_other = suffix not in PAGES and (suffix in PLAIN_TEXT or names_no_data(name))
    if is_other or format_of(name) or compression_of(name):
        remedy = ", and print the page from a browser" if suffix == ".pdf" else ""
        raise ValueError(
            f"A report is an HTML page, and {name} is named as {suffix}. "
            f"End its name in .html{remedy}."
        )
