"""Which rows train, and which test."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from chisift.arrays import Array
from chisift.evaluation.data import Data
from chisift.options import whole_number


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
