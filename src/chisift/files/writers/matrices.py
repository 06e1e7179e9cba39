"""A sparse matrix, with its terms and labels in text files beside it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chisift.display import printable
from chisift.files.readers.formats import compression_of, format_of
from chisift.files.writers.streams import Outputs

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def matrix_paths(path: str | os.PathLike[str]) -> list[Path]:
    """Every file that ``write_matrix`` writes, the matrix first.

    >>> [path.name for path in matrix_paths("reduced.npz")]
    ['reduced.npz', 'reduced.terms.txt', 'reduced.labels.txt']
    """
    path = Path(path)
    if path.suffix.lower() == ".npz":
        beside = ["terms", "labels"]
    elif format_of(path.name) == "svmlight":
        beside = ["terms", "labels", "classes"]
    else:
        raise ValueError(f"Cannot write a matrix to {path}. End --output in .npz or .svmlight.")
    plain = path.with_suffix("") if compression_of(path.name) else path
    return [path, *(plain.with_suffix(f".{name}.txt") for name in beside)]


def write_matrix(
    outputs: Outputs,
    path: str | os.PathLike[str],
    matrix: csr_array,
    features: Sequence[str],
    labels: Sequence[str | list[str] | None],
    *,
    classes: Sequence[str] = (),
) -> None:
    """Write ``.npz`` or svmlight, as the extension says.

    Give a training file and its test file the same ``classes``, those of the training file, so
    that svmlight numbers them alike in both.
    """
    paths = matrix_paths(path)
    rows = [[cell] if isinstance(cell, str) else cell or [] for cell in labels]
    _write_lines(outputs, paths[1], ([feature] for feature in features))
    _write_lines(outputs, paths[2], rows)
    if format_of(paths[0].name) == "svmlight":
        from chisift.files.writers.svmlight import write_svmlight

        with outputs.binary(paths[0]) as stream:
            numbers = write_svmlight(stream, matrix, rows, classes)
        _write_lines(outputs, paths[3], ([f"{n:.15g}", label] for label, n in numbers.items()))
    else:
        from scipy.sparse import save_npz

        with outputs.scratch(paths[0]).open("wb") as file:
            save_npz(file, matrix)


def _write_lines(outputs: Outputs, path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write tab-separated lines; tabs and line breaks inside a value become spaces."""
    with outputs.text(path) as file:
        for row in rows:
            file.write("\t".join(printable(" ".join(cell.split())) for cell in row) + "\n")
