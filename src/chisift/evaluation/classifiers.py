"""The classifier that judges a choice of features."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from chisift.arrays import Array, Flags
from chisift.evaluation.data import Data
from chisift.inputs.foreign import is_sparse
from chisift.runtime.memory import budget


def default_classifier(data: Data, seed: int) -> Any:
    """Return a linear support-vector machine, after the preparation that suits the columns."""
    if data.holds_counts:
        scaler = TfidfTransformer(sublinear_tf=True)
        return make_pipeline(scaler, LinearSVC(dual=True, random_state=seed))
    if data.holds_categories:
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), _measured),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        return make_pipeline(encoder, LinearSVC(random_state=seed))
    return make_pipeline(MaxAbsScaler(), LinearSVC(random_state=seed))


def _measured(X: Array) -> Flags:
    return np.array([isinstance(cell, float) for cell in X[0]])


def check_classifier(classifier: Any) -> None:
    """Require an instance of a scikit-learn classifier."""
    methods = ("fit", "predict", "__sklearn_tags__")
    is_estimator = all(hasattr(classifier, name) for name in methods)
    if isinstance(classifier, type) or not is_estimator or is_regressor(classifier):
        raise ValueError(
            "classifier must be a scikit-learn classifier such as MultinomialNB(), "
            f"not {classifier!r:.80}."
        )


def for_several_labels(classifier: Any) -> Any:
    """Return a classifier that takes an indicator matrix: this one, or one of it for each label."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        return Pipeline([*classifier.steps[:-1], (name, for_several_labels(last))])
    tags = get_tags(classifier)
    takes_several = tags.classifier_tags and tags.classifier_tags.multi_label
    if takes_several or tags.target_tags.multi_output:
        return classifier
    return OneVsRestClassifier(classifier)


def as_input(classifier: Any, X: Any, X_test: Any) -> tuple[Any, Any]:
    """Return matrices as arrays if the classifier takes no sparse input, and memory allows."""
    if not is_sparse(X) or get_tags(classifier).input_tags.sparse:
        return X, X_test
    if 8 * (X.shape[0] + X_test.shape[0]) * X.shape[1] > budget(None) / 4:
        return X, X_test  # it may cope without saying so, and will complain if not
    return X.toarray(), X_test.toarray()
