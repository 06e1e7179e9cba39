"""A sparse matrix, with its terms and labels in text files beside it."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from chisift.atomic import is_device, is_own, replacing
from chisift.display import printable
from chisift.errors import UsageError
from chisift.files.formats import compression_of, format_of
from chisift.files.writers.outputs import binary_output, text_output

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Rows of svmlight that are spelt out at a time.
_ROWS_AT_ONCE = 2000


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
    targets: Mapping[str, float] | None = None,
) -> None:
    """Write ``.npz`` or svmlight, as the extension says. Call it inside `atomic.together`.

    Give a training file and its test file the same ``classes``, those of the training file, so
    that svmlight numbers them alike in both. Labels that are measurements have their ``targets``.
    """
    paths = matrix_paths(path)
    rows = [[cell] if isinstance(cell, str) else cell or [] for cell in labels]
    if not paths[1:]:
        with binary_output(paths[0]) as stream:
            _write_svmlight(stream, matrix, rows, classes, targets)
        return
    _write_lines(paths[1], ([feature] for feature in features))
    _write_lines(paths[2], rows)
    if format_of(paths[0].name) == "svmlight":
        with binary_output(paths[0]) as stream:
            numbers = _write_svmlight(stream, matrix, rows, classes, targets)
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
    stream: BinaryIO,
    matrix: csr_array,
    rows: list[list[str]],
    classes: Sequence[str],
    targets: Mapping[str, float] | None,
) -> dict[str, float]:
    """Write features numbered from 1 and return the number that each label was given.

    A row without a label gets a number that no class has, listed under the empty label.
    """
    several = any(len(row) > 1 for row in rows)
    found = {label for row in rows for label in row}
    numbers = dict(targets or _number([*sorted(classes), *sorted(found - {*classes})], several))
    if not all(rows):
        numbers[""] = max(numbers.values()) + 1 if 0 in numbers.values() else 0
        rows = [row or [""] for row in rows]
    for top in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(top, top + _ROWS_AT_ONCE)
        own = (sorted({numbers[label] for label in row}) for row in rows[some])
        heads = [",".join(f"{number:.15g}" for number in each) for each in own]
        lines = zip(heads, _spelt_entries(matrix[some]), strict=True)
        stream.write("".join(f"{head} {entries}\n" for head, entries in lines).encode())
    return numbers


def _spelt_entries(matrix: csr_array) -> list[str]:
    """Return each row as ``1:2 9:0.5``, with the fewest digits that give each value back."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    matrix.sum_duplicates()
    values = matrix.data.view(np.uint8) if matrix.dtype == np.bool_ else matrix.data
    parts = (pa.array(each).cast(pa.large_string()) for each in (matrix.indices + 1, values))
    colon, space = (pa.scalar(sign, pa.large_string()) for sign in ": ")
    entries = pc.binary_join_element_wise(*parts, colon)
    rows = pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), entries)
    return cast(list[str], pc.binary_join(rows, space).to_pylist())


def _number(labels: list[str], several: bool) -> dict[str, float]:
    """Keep labels that are all distinct numbers; otherwise count from 1."""
    pattern = r"[0-9]{1,9}" if several else r"[-+]?[0-9]{1,9}(\.[0-9]{1,6})?"
    numbers = {label: float(label) for label in labels if re.fullmatch(pattern, label)}
    if len(set(numbers.values())) == len(labels):
        return numbers
    return {label: number for number, label in enumerate(labels, 1)}
