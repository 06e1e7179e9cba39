"""The classes to be predicted, and which rows train and test each fold."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from chisift.arrays import Array
from chisift.checks import whole_number
from chisift.columns.conversion import binned_labels, named_columns
from chisift.columns.encoding import as_arrow
from chisift.errors import UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.feed import stacked
from chisift.inputs.labels import read_labels


class Fold(NamedTuple):
    """Row numbers. Those of a fixed test set follow the training set's."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Targets:
    """The labels of all the rows, those of any fixed test set last."""

    #: Each row's class number, or an indicator matrix.
    values: Array
    classes: Array

    @classmethod
    def of(cls, parts: Sequence[EncodedLabels]) -> "Targets":
        """Join the labels of the training set and of any test set."""
        labels = stacked(parts)
        if len(labels.classes) < 2:
            raise UsageError(
                "{y} has only one class, so there is nothing to predict. Give two or more."
            )
        values: Array = labels.codes.astype(np.int64)
        if labels.indptr is not None:
            entries = (np.ones(len(values), np.int8), values, labels.indptr)
            values = sparse.csr_array(entries, (labels.n_rows, len(labels.classes))).toarray()
        return cls(values, labels.classes)

    @property
    def plain_classes(self) -> Array | None:
        """The classes, if there is one a row and scikit-learn knows their type."""
        labels = self.classes.tolist()
        is_plain = self.classes.dtype != object or all(isinstance(each, str) for each in labels)
        return self.classes if self.values.ndim == 1 and is_plain else None


def labels_of(columns: Sequence[Any], label_bins: int | None) -> list[EncodedLabels]:
    """Read the labels of the training set and of any test set, cut at the same edges."""
    if label_bins is None:
        return list(map(read_labels, columns))
    cells = [as_arrow(column).to_pylist() for y in columns for column in named_columns(y).values()]
    joined = list(itertools.chain(*cells)) if len(cells) == len(columns) else None
    labels = binned_labels(joined, None, label_bins)
    ends = itertools.pairwise(itertools.accumulate(map(len, cells), initial=0))
    return [labels[start:stop] for start, stop in ends]


def folds_of(
    X: object, targets: Array, n_training: int, groups: Array | None, cv: Any, seed: int
) -> list[Fold]:
    """Return the folds that ``cv`` gives; a fixed test set is the only fold."""
    rows, is_single = np.arange(len(targets)), targets.ndim == 1
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    if n_training < len(rows):
        cv, groups = [(rows[:n_training], rows[n_training:])], None
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        cv = _splitter(whole_number("cv", cv, least=2), targets, groups, seed)
    if hasattr(cv, "split"):
        cv = cv.split(X, targets) if groups is None else cv.split(X, targets, groups)
    pairs = list(cv)
    try:
        folds = [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (IndexError, TypeError, ValueError):
        folds = []
    if not folds or not all(side.ndim == 1 and len(side) for fold in folds for side in fold):
        raise ValueError(
            f"cv must give pairs of training and test rows, none empty and all below {len(rows)}."
        )
    if is_single and any(np.ptp(targets[fold.train]) == 0 for fold in folds):
        raise ValueError(
            "The training rows of a fold hold only one class. Give the others more "
            + ("rows." if groups is None else "groups.")
        )
    if groups is not None and any(np.isin(groups[f.test], groups[f.train]).any() for f in folds):
        raise UsageError(
            "{cv} puts rows of one group on both sides of a fold. Give it a number of folds, or a "
            "splitter that heeds {groups}, such as GroupKFold."
        )
    return folds


def _splitter(n_folds: int, targets: Array, groups: Array | None, seed: int) -> object:
    is_single = targets.ndim == 1
    if groups is not None and n_folds > (n_groups := groups.max() + 1):
        raise UsageError(
            "{n} folds need as many groups, and {groups} has {n_groups}. Lower {cv}.",
            n=n_folds,
            n_groups=n_groups,
        )
    if n_folds > (np.bincount(targets).max() if is_single else len(targets)):
        raise UsageError("No class has {n} rows, one for each fold. Lower {cv}.", n=n_folds)
    stratified, plain = (
        (StratifiedKFold, KFold) if groups is None else (StratifiedGroupKFold, GroupKFold)
    )
    return (stratified if is_single else plain)(n_folds, shuffle=True, random_state=seed)
