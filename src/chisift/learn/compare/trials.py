"""The folds, and the trials in them."""

import itertools
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from chisift.arrays import Array, Flags, Floats, Plain
from chisift.data.classes import EncodedLabels
from chisift.data.columns.covariates import named_columns
from chisift.data.columns.encoding import as_arrow
from chisift.data.columns.ordered_labels import binned_labels
from chisift.data.frames import is_sparse
from chisift.data.labels import read_labels, stacked
from chisift.errors import UsageError, whole_number
from chisift.kernels.runtime.resources import budget

# The classes to be predicted, and which rows train and test each fold.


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


def labels_of(
    columns: Sequence[Any], label_bins: int | None, notation: Plain
) -> list[EncodedLabels]:
    """Read the labels of the training set and of any test set, cut at the same edges."""
    if label_bins is None:
        return list(map(read_labels, columns))
    cells = [as_arrow(column).to_pylist() for y in columns for column in named_columns(y).values()]
    joined = list(itertools.chain(*cells)) if len(cells) == len(columns) else None
    labels = binned_labels(joined, None, label_bins, notation)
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


# One trial: fit a classifier to some columns, and score what it predicts.

#: Resamples of a single test set, from which its standard errors come.
_RESAMPLES = 200


def run_trial(
    classifier: BaseEstimator,
    train: tuple[Any, Array],
    test: tuple[Any, Array],
    classes: Array | None,
    seed: int | None,
    with_auc: bool = False,
) -> Floats:
    """Return macro-F1, micro-F1 and perhaps ROC AUC in a row; with a ``seed``, more for resamples.

    The classifier sees ``classes`` in place of their numbers, as options such as ``class_weight``
    name them.
    """
    y = train[1] if classes is None else classes[train[1]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Label .* is present in all training examples")
        X, X_test = as_input(classifier, train[0], test[0])
        model = clone(classifier).fit(X, y)
        predicted = model.predict(X_test)
    if classes is not None:
        predicted = np.searchsorted(classes, np.ravel(predicted))
    n_rows, n_classes = len(test[1]), max(train[1].max(), test[1].max()) + 1
    truth, guess = (_indicator(each, n_classes) for each in (test[1], predicted))
    hits, chances = 2 * truth.multiply(guess), truth + guess
    if with_auc and (truth.sum(axis=0) % n_rows == 0).all():
        raise UsageError(
            "{metric:roc_auc} needs rows inside and outside a class, and a test set or fold has "
            "only one kind. Test on rows of several classes, or use {metric:macro_f1}."
        )
    ranks = _ranks(model, X_test, train[1], truth.shape[1]) if with_auc else None

    def scores(repeats: Array) -> list[float]:
        auc = [] if ranks is None else [_auc(ranks, truth.toarray(), repeats)]
        return [*_f1(hits, chances, repeats), *auc]

    generator, resamples = np.random.default_rng(seed), range(0 if seed is None else _RESAMPLES)
    drawn = (
        np.bincount(generator.integers(n_rows, size=n_rows), minlength=n_rows) for _ in resamples
    )
    return np.array([scores(np.ones(n_rows)), *map(scores, drawn)])


def _ranks(model: BaseEstimator, X: object, trained: Array, n_classes: int) -> Array:
    """Number each class's confidences in rising order; one that was not trained has all ties."""
    if hasattr(model, "decision_function"):
        found = model.decision_function(X)
    elif hasattr(model, "predict_proba"):
        found = model.predict_proba(X)
        found = (
            np.column_stack([each[:, -1] for each in found]) if isinstance(found, list) else found
        )
    else:
        raise UsageError(
            "{metric:roc_auc} needs a classifier with decision_function or predict_proba."
        )
    confidence = np.zeros((len(found), n_classes))
    known = np.unique(trained) if trained.ndim == 1 else slice(None)
    confidence[:, known] = np.column_stack([-found, found]) if found.ndim == 1 else found
    return np.array([np.unique(column, return_inverse=True)[1] for column in confidence.T])


def _auc(ranks: Array, truth: Floats, repeats: Array) -> float:
    """Return the mean chance that a row of a class outranks one of the rest; a tie is a half."""
    areas = []
    for rank, inside in zip(ranks, truth.T, strict=True):
        ours, theirs = (np.bincount(rank, repeats * side) for side in (inside, 1 - inside))
        if ours.any() and theirs.any():
            areas.append(ours @ (theirs.cumsum() - theirs / 2) / (ours.sum() * theirs.sum()))
    return float(np.mean(areas or 0.5))


def _indicator(targets: Array, n_classes: int) -> sparse.csr_array:
    if targets.ndim == 2:
        return sparse.csr_array(np.atleast_2d(targets), targets.shape[:2], np.float64)
    entries = (np.ones(len(targets)), targets, np.arange(len(targets) + 1))
    return sparse.csr_array(entries, shape=(len(targets), n_classes))


def _f1(hits: sparse.csr_array, chances: sparse.csr_array, repeats: Array) -> tuple[float, float]:
    """A class that is neither true of any row nor predicted for any has no part in macro-F1."""
    above, below = repeats @ hits, repeats @ chances
    if not below.any():
        return 0.0, 0.0
    return (above[below > 0] / below[below > 0]).mean(), above.sum() / below.sum()


def default_classifier(X: Any, seed: int) -> BaseEstimator:
    """Return a linear support-vector machine, after the preparation that suits the columns."""
    if is_sparse(X) and ((X.data % 1 == 0) & (X.data >= 0)).all():
        scaler = TfidfTransformer(sublinear_tf=True)
        return make_pipeline(scaler, LinearSVC(dual=True, random_state=seed))
    if X.dtype == object:
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), _measured),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        return make_pipeline(encoder, LinearSVC(random_state=seed))
    return make_pipeline(MaxAbsScaler(), LinearSVC(random_state=seed))


def _measured(X: Array) -> Flags:
    return np.array([isinstance(cell, float) for cell in X[0]])


def check_classifier(classifier: BaseEstimator) -> None:
    """Require an instance of a scikit-learn classifier."""
    methods = ("fit", "predict", "__sklearn_tags__")
    is_estimator = all(hasattr(classifier, name) for name in methods)
    if isinstance(classifier, type) or not is_estimator or is_regressor(classifier):
        raise ValueError(
            "classifier must be a scikit-learn classifier such as MultinomialNB(), "
            f"not {classifier!r:.80}."
        )


def for_several_labels(classifier: BaseEstimator) -> BaseEstimator:
    """Return a classifier that takes an indicator matrix: this one, or one of it for each label."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        return Pipeline([*classifier.steps[:-1], (name, for_several_labels(last))])
    tags = get_tags(classifier)
    takes_several = tags.classifier_tags and tags.classifier_tags.multi_label
    if takes_several or tags.target_tags.multi_output:
        return classifier
    return OneVsRestClassifier(classifier)


def as_input(classifier: BaseEstimator, X: Any, X_test: Any) -> tuple[Any, Any]:
    """Return matrices as arrays if the classifier takes no sparse input, and memory allows."""
    if not is_sparse(X) or get_tags(classifier).input_tags.sparse:
        return X, X_test
    if 8 * (X.shape[0] + X_test.shape[0]) * X.shape[1] > budget(None) / 4:
        return X, X_test  # it may cope without saying so, and will complain if not
    return X.toarray(), X_test.toarray()
