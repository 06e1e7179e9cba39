"""A sparse matrix, with its terms and labels in text files beside it."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from chisift.atomic import is_device, is_own, replacing
from chisift.display import printable
from chisift.errors import UsageError
from chisift.files.formats import compression_of, format_of
from chisift.files.writers.outputs import binary_output, text_output

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def names_a_matrix(path: Path) -> bool:
    """Return whether a file's name calls for one of the formats of a matrix."""
    return path.suffix.lower() == ".npz" or format_of(path.name) == "svmlight"


def matrix_paths(path: str | os.PathLike[str]) -> list[Path]:
    """Every file that ``write_matrix`` writes, the matrix first. A device gets that alone.

    >>> [path.name for path in matrix_paths("reduced.npz")]
    ['reduced.npz', 'reduced.terms.txt', 'reduced.labels.txt']
    """
    if is_device(path := Path(path)):
        return [path]
    if not names_a_matrix(path):
        raise UsageError(
            "Cannot write a matrix to {path}. End {output} in .npz or .svmlight.", path=path
        )
    beside = ["terms", "labels", *["classes"] * (format_of(path.name) == "svmlight")]
    plain = path.with_suffix("") if compression_of(path.name) else path
    return [path, *(plain.with_suffix(f".{name}.txt") for name in beside)]


def is_unsigned_set(paths: Sequence[Path]) -> bool:
    """Return whether a matrix's files lack chisift's signature, but fit as if it wrote them.

    A copy of them looks like that. If the matrix is signed, each file answers for itself.
    """
    import numpy as np

    if not all(path.is_file() for path in paths) or is_own(paths[0]):
        return False
    try:
        n_terms, n_labels = map(_count_lines, paths[1:3])
        if format_of(paths[0].name) == "svmlight":
            return _count_lines(paths[0]) == n_labels
        with zipfile.ZipFile(paths[0]) as matrix, matrix.open("shape.npy") as shape:
            return bool(np.load(shape).tolist() == [n_labels, n_terms])
    except (OSError, ValueError, KeyError, zipfile.BadZipFile):
        return False


def _count_lines(path: Path) -> int:
    import pyarrow as pa

    with path.open("rb") as file, pa.input_stream(file, compression_of(path.name)) as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))


def write_matrix(
    path: str | os.PathLike[str],
    matrix: csr_array,
    features: Sequence[str],
    labels: Sequence[str | list[str] | None],
    *,
    classes: Sequence[str] = (),
) -> None:
    """Write ``.npz`` or svmlight, as the extension says. Call it inside `atomic.together`.

    Give a training file and its test file the same ``classes``, those of the training file, so
    that svmlight numbers them alike in both.
    """
    paths = matrix_paths(path)
    rows = [[cell] if isinstance(cell, str) else cell or [] for cell in labels]
    if not paths[1:]:
        with binary_output(paths[0]) as stream:
            _write_svmlight(stream, matrix, rows, classes)
        return
    _write_lines(paths[1], ([feature] for feature in features))
    _write_lines(paths[2], rows)
    if format_of(paths[0].name) == "svmlight":
        with binary_output(paths[0]) as stream:
            numbers = _write_svmlight(stream, matrix, rows, classes)
        _write_lines(paths[3], ([f"{n:.15g}", label] for label, n in numbers.items()))
    else:
        from scipy.sparse import save_npz

        with replacing(paths[0]) as scratch, scratch.open("wb") as file:
            save_npz(file, matrix)


def _write_lines(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write tab-separated lines; tabs and line breaks inside a value become spaces."""
    with text_output(path) as file:
        for row in rows:
            file.write("\t".join(printable(" ".join(cell.split())) for cell in row) + "\n")


def _write_svmlight(
    stream: BinaryIO, matrix: csr_array, rows: list[list[str]], classes: Sequence[str]
) -> dict[str, float]:
    """Write features numbered from 1 and return the number that each label was given.

    A row without a label gets a number that no class has, listed under the empty label.
    """
    import numpy as np
    from scipy import sparse
    from sklearn.datasets import dump_svmlight_file

    several = any(len(row) > 1 for row in rows)
    found = {label for row in rows for label in row}
    numbers = _number([*sorted(classes), *sorted(found.difference(classes))], several)
    if not all(rows):
        numbers[""] = max(numbers.values()) + 1 if 0 in numbers.values() else 0
        rows = [row or [""] for row in rows]
    values = np.array([numbers[label] for row in rows for label in row], np.float64)
    starts = np.cumsum([0, *map(len, rows)])
    targets = (
        _narrow(sparse.csr_array((np.ones(len(values)), values.astype(np.int64), starts)))
        if several
        else values
    )
    dump_svmlight_file(_narrow(matrix), targets, stream, zero_based=False, multilabel=several)
    return numbers


def _number(labels: list[str], several: bool) -> dict[str, float]:
    """Keep labels that are all distinct numbers; otherwise count from 1."""
    pattern = r"[0-9]{1,9}" if several else r"[-+]?[0-9]{1,9}(\.[0-9]{1,6})?"
    numbers = {label: float(label) for label in labels if re.fullmatch(pattern, label)}
    if len(set(numbers.values())) == len(labels):
        return numbers
    return {label: number for number, label in enumerate(labels, 1)}


def _narrow(matrix: csr_array) -> csr_array:
    """A canonical copy with the 32-bit indices that scikit-learn's writer needs."""
    from scipy import sparse

    parts = matrix.data, matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    narrow = sparse.csr_array(parts, shape=matrix.shape, copy=True)
    narrow.sum_duplicates()
    return narrow
