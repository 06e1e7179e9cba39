"""One trial: fit a classifier to some columns, and score what it predicts."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from chisift.arrays import Array, Floats
from chisift.evaluation.classifiers import as_input

#: Resamples of a single test set, from which its standard errors come.
_RESAMPLES = 200


def run_trial(
    classifier: Any,
    train: tuple[Any, Array],
    test: tuple[Any, Array],
    classes: Array | None,
    seed: int | None,
) -> Floats:
    """Return macro- and micro-F1 in a row; with a ``seed``, then also those of each resample.

    The classifier sees ``classes`` in place of their numbers, as options such as ``class_weight``
    name them.
    """
    y = train[1] if classes is None else classes[train[1]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Label .* is present in all training examples")
        X, X_test = as_input(classifier, train[0], test[0])
        predicted = clone(classifier).fit(X, y).predict(X_test)
    if classes is not None:
        predicted = np.searchsorted(classes, np.ravel(predicted))
    n_rows, n_classes = len(test[1]), max(train[1].max(), test[1].max()) + 1
    truth, guess = (_indicator(each, n_classes) for each in (test[1], predicted))
    hits, chances = 2 * truth.multiply(guess), truth + guess
    scores, generator = [_f1(hits, chances, np.ones(n_rows))], np.random.default_rng(seed)
    for _ in range(0 if seed is None else _RESAMPLES):
        repeats = np.bincount(generator.integers(n_rows, size=n_rows), minlength=n_rows)
        scores.append(_f1(hits, chances, repeats))
    return np.array(scores)


def _indicator(targets: Array, n_classes: int) -> Any:
    if targets.ndim == 2:
        return sparse.csr_array(targets).astype(np.float64)
    entries = (np.ones(len(targets)), targets, np.arange(len(targets) + 1))
    return sparse.csr_array(entries, shape=(len(targets), n_classes))


def _f1(hits: Any, chances: Any, repeats: Array) -> tuple[float, float]:
    """A class that is neither true of any row nor predicted for any has no part in macro-F1."""
    above, below = repeats @ hits, repeats @ chances
    if not below.any():
        return 0.0, 0.0
    return (above[below > 0] / below[below > 0]).mean(), above.sum() / below.sum()
