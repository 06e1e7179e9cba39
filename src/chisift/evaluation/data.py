"""Texts or a matrix, with any fixed test set, as one matrix and one array of targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from chisift.arrays import Array
from chisift.counting.faults import check_indices
from chisift.inputs.feed import stacked
from chisift.inputs.foreign import is_dask, is_frame, is_sparse
from chisift.inputs.labelling import Labelling
from chisift.inputs.labels import as_labelling
from chisift.inputs.matrices import Compressed, as_matrix, is_on_disk
from chisift.text.counting import TextCounter, TextPlan, require_terms
from chisift.text.documents import as_documents


@dataclass(frozen=True)
class Data:
    """All the rows; the first ``n_training`` are not of a fixed test set."""

    X: Any
    #: Each row's class number, or an indicator matrix.
    targets: Array
    classes: Array
    n_training: int
    is_text: bool

    @classmethod
    def of(cls, parts: list[tuple[Any, Any]], plan: TextPlan) -> "Data":
        """Read pairs of rows and labels, the training set first. Texts are tokenised here only."""
        if any(is_dask(X) for X, _ in parts):
            raise ValueError("compare needs all the rows at once. Give it a sample, computed.")
        if any(y is None for _, y in parts):
            raise ValueError("compare needs labels for all the rows. Give y.")
        is_text = _is_text(parts[0][0])
        X, labelling, n_training = _from_texts(parts, plan) if is_text else _from_matrices(parts)
        if len(labelling.classes) < 2:
            raise ValueError(
                "y has only one class, so there is nothing to predict. Give two or more."
            )
        targets = labelling.codes.astype(np.int64)
        if labelling.indptr is not None:
            entries = (np.ones(len(targets), np.int8), targets, labelling.indptr)
            targets = sparse.csr_array(entries, (X.shape[0], len(labelling.classes))).toarray()
        return cls(X, targets, labelling.classes, n_training, is_text)

    @property
    def holds_counts(self) -> bool:
        """Whether this is a sparse matrix of non-negative whole numbers, as texts give."""
        return is_sparse(self.X) and bool(((self.X.data % 1 == 0) & (self.X.data >= 0)).all())


def _is_text(X: Any) -> bool:
    """Tell texts from a matrix by their shape or, for lists, by whether they hold strings."""
    if is_sparse(X) or is_on_disk(X):
        return False
    if is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2):
        return X.shape[1] == 1 and any(
            isinstance(cell, str) for cell in np.asarray(as_documents(X))
        )
    if isinstance(X, list | tuple):
        rows = (row for row in X if isinstance(row, list | tuple | np.ndarray) and len(row))
        return isinstance(next(rows, [""])[0], str)
    return True


def _from_texts(parts: list[tuple[Any, Any]], plan: TextPlan) -> tuple[Any, Labelling, int]:
    counter = TextCounter(plan, keep_rows=True)
    n_training, *_ = [counter.add(texts, y, None) for texts, y in parts]
    require_terms(counter.finish())
    return counter.matrix().to_scipy(), counter.labelling(), n_training


def _from_matrices(parts: list[tuple[Any, Any]]) -> tuple[Any, Labelling, int]:
    matrices = [_in_memory(X) for X, _ in parts]
    if matrices[0].shape[1] != matrices[-1].shape[1]:
        raise ValueError(
            f"X has {matrices[0].shape[1]} columns and the test set {matrices[-1].shape[1]}. "
            "Give both the same."
        )
    labels = [as_labelling(y, X.shape[0]) for X, (_, y) in zip(matrices, parts, strict=True)]
    X = sparse.vstack(matrices, "csr") if any(map(is_sparse, matrices)) else np.vstack(matrices)
    return X, stacked(labels), matrices[0].shape[0]


def _in_memory(X: Any) -> Any:
    values = as_matrix(X).values
    if not isinstance(values, Compressed):
        return np.asarray(values[:, :])
    check_indices(values)
    return values.to_scipy()
