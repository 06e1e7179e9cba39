"""svmlight output, whose labels have to be numbers."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file


def write_svmlight(
    stream: BinaryIO, matrix: sparse.csr_array, rows: list[list[str]], classes: Sequence[str]
) -> dict[str, float]:
    """Write features numbered from 1 and return the number that each label was given.

    A row without a label gets a number that no class has, listed under the empty label.
    """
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


def _narrow(matrix: sparse.csr_array) -> sparse.csr_array:
    """A canonical copy with the 32-bit indices that scikit-learn's writer needs."""
    parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    narrow = sparse.csr_array(parts, shape=matrix.shape, copy=True)
    narrow.sum_duplicates()
    return narrow
