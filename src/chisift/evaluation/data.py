"""Texts, a matrix or a table, with any fixed test set, as one matrix with its targets and folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold, StratifiedKFold

from chisift.arrays import Array
from chisift.checks import whole_number
from chisift.evaluation.containers import is_text, matrices_of
from chisift.inputs.feed import stacked
from chisift.inputs.foreign import is_dask, is_sparse
from chisift.inputs.labelling import Labelling
from chisift.inputs.labels import as_labelling
from chisift.text.counting import TextCounter, TextPlan, require_terms


@dataclass(frozen=True)
class Data:
    """All the rows; the first ``n_training`` are not of a fixed test set."""

    #: A CSR matrix or an array of numbers; for a table of categories, an array of objects.
    X: Any
    #: Each row's class number, or an indicator matrix.
    targets: Array
    classes: Array
    n_training: int
    is_text: bool

    @classmethod
    def of(cls, parts: list[tuple[Any, Any]], plan: TextPlan, categorical: bool | None) -> "Data":
        """Read pairs of rows and labels, the training set first. Texts are tokenised here only.

        ``categorical`` is whether every method reads levels, or ``None`` if none is chosen yet.
        """
        if any(is_dask(X) for X, _ in parts):
            raise ValueError("compare needs all the rows at once. Give it a sample, computed.")
        if any(y is None for _, y in parts):
            raise ValueError("compare needs labels for all the rows. Give y.")
        has_texts = is_text(parts[0][0], categorical)
        read = _from_texts(parts, plan) if has_texts else _from_matrices(parts, categorical)
        X, labelling, n_training = read
        if len(labelling.classes) < 2:
            raise ValueError(
                "y has only one class, so there is nothing to predict. Give two or more."
            )
        targets = labelling.codes.astype(np.int64)
        if labelling.indptr is not None:
            entries = (np.ones(len(targets), np.int8), targets, labelling.indptr)
            targets = sparse.csr_array(entries, (X.shape[0], len(labelling.classes))).toarray()
        return cls(X, targets, labelling.classes, n_training, has_texts)

    @property
    def holds_counts(self) -> bool:
        """Whether this is a sparse matrix of non-negative whole numbers, as texts give."""
        return is_sparse(self.X) and bool(((self.X.data % 1 == 0) & (self.X.data >= 0)).all())

    @property
    def holds_categories(self) -> bool:
        """Whether this is a table with strings or missing values."""
        return bool(self.X.dtype == object)

    @property
    def plain_classes(self) -> Array | None:
        """The classes, if there is one a row and scikit-learn knows their type."""
        labels = self.classes.tolist()
        is_plain = self.classes.dtype != object or all(isinstance(each, str) for each in labels)
        return self.classes if self.targets.ndim == 1 and is_plain else None


def _from_texts(parts: list[tuple[Any, Any]], plan: TextPlan) -> tuple[Any, Labelling, int]:
    counter = TextCounter(plan, keep_rows=True)
    lengths = [counter.add(texts, y, None) for texts, y in parts]
    require_terms(counter.finish())
    if 0 in lengths:
        raise ValueError("The training or the test set has no texts. Give each at least one.")
    return counter.matrix().to_scipy(), counter.labelling(), lengths[0]


def _from_matrices(
    parts: list[tuple[Any, Any]], categorical: bool | None
) -> tuple[Any, Labelling, int]:
    matrices = matrices_of([X for X, _ in parts], categorical)
    labels = [as_labelling(y, X.shape[0]) for X, (_, y) in zip(matrices, parts, strict=True)]
    if not any(map(is_sparse, matrices)):
        return np.vstack(matrices), stacked(labels), matrices[0].shape[0]
    X = sparse.vstack([sparse.csr_array(each) for each in matrices], "csr")
    X.sum_duplicates()
    if max(X.nnz, *X.shape) < 2**31:  # scikit-learn's linear models take no wider indices
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, stacked(labels), matrices[0].shape[0]


def folds_of(data: Data, cv: Any, seed: int) -> list[tuple[Array, Array]]:
    """Return the training and the test rows of each fold; a fixed test set is the only fold."""
    rows, is_single = np.arange(len(data.targets)), data.targets.ndim == 1
    if data.n_training < len(rows):
        cv = [(rows[: data.n_training], rows[data.n_training :])]
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        n_folds = whole_number("cv", cv, least=2)
        if n_folds > (np.bincount(data.targets).max() if is_single else len(rows)):
            raise ValueError(f"No class has {n_folds} rows, one for each fold. Lower cv.")
        cv = (StratifiedKFold if is_single else KFold)(n_folds, shuffle=True, random_state=seed)
    pairs = list(cv.split(data.X, data.targets) if hasattr(cv, "split") else cv)
    try:
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (IndexError, TypeError, ValueError):
        folds = []
    if not folds or not all(side.ndim == 1 and len(side) for fold in folds for side in fold):
        raise ValueError(
            f"cv must give pairs of training and test rows, none empty and all below {len(rows)}."
        )
    if is_single and any(np.ptp(data.targets[train]) == 0 for train, _ in folds):
        raise ValueError(
            "The training rows of a fold hold only one class. Give the others more rows."
        )
    return folds
