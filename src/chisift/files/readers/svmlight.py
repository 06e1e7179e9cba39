"""svmlight and LIBSVM files, read as one sparse matrix."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from chisift.display import counted
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.columns import Census, clean_labels
from chisift.files.readers.dataset import Batch, Dataset, Roles, Style
from chisift.files.readers.sources import InputFile


class MatrixDataset(Dataset):
    """Files whose features are numbered from 1, unless one of them uses index 0."""

    kind = "matrix"
    style = Style("svmlight")

    def __init__(self, files: Sequence[InputFile], roles: Roles) -> None:
        self._name = ", ".join(file.name for file in files)
        if roles != Roles(label_is_measured=roles.label_is_measured):
            raise UsageError(
                "{name}: svmlight has no named columns. Leave out {text}, {label}, {weight}, "
                "{exclude} and {label_separator}.",
                name=self._name,
            )
        self.roles = roles
        matrices, targets = zip(*map(_load, files), strict=True)
        width = max(matrix.shape[1] for matrix in matrices)
        for matrix in matrices:
            matrix.resize((matrix.shape[0], width))
        whole = sparse.csr_array(sparse.vstack(matrices, format="csr"))
        self._first_index = 0 if (whole.indices == 0).any() else 1
        self._matrix = whole[:, 1:] if self._first_index else whole
        rows = [[f"{label:.15g}" for label in row] for target in targets for row in target]
        several = any(len(row) > 1 for row in rows)
        cells = pa.chunked_array([[",".join(row) for row in rows]], pa.string())
        self._labels = clean_labels(cells, "," if several else None)
        Census(None).add(self._labels, self._name)
        self.notes, self.warnings = [], []

    @property
    def feature_columns(self) -> list[str]:
        return [str(index + self._first_index) for index in range(self._matrix.shape[1])]

    def batches(self, keep_unlabelled: bool = False) -> Iterator[Batch]:
        matrix, labels = self._matrix, self._labels
        self.notes = []
        if labels.null_count and not keep_unlabelled:
            left_out = counted(labels.null_count, "row")
            self.notes = [f"{self._name}: left out {left_out} without a label."]
            matrix = matrix[np.flatnonzero(labels.is_valid().to_numpy(zero_copy_only=False))]
            labels = labels.drop_null()
        yield Batch(matrix, labels, None)

    def whole_table(self) -> pa.Table:
        raise TypeError("A sparse matrix is not a table.")


def _load(file: InputFile) -> tuple[sparse.csr_array, list[tuple[float, ...]]]:
    content = io.BytesIO("\n".join(line.rstrip() for line in file.lines()).encode())
    try:
        matrix, labels = load_svmlight_file(content, multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UsageError(
            "{name} is not svmlight, where each line is a numeric label and then "
            "index:value pairs in rising order ({error}). Mend it, or check "
            "{input_format}.",
            name=file.name,
            error=error,
        ) from error
    if not labels:
        raise ValueError(f"{file.name} is empty. Give a file with rows in it.")
    if matrix.shape[1] > limits.MAX_FEATURE_INDEX + 1:
        raise ValueError(
            f"{file.name} has a feature index above {limits.MAX_FEATURE_INDEX:,}, which is the "
            "limit. Number the features consecutively."
        )
    # The loader gives 64-bit indices, which scikit-learn's own classifiers refuse.
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    parts = matrix.data, matrix.indices.astype(index), matrix.indptr.astype(index)
    return sparse.csr_array(parts, shape=matrix.shape), labels
