"""Texts, a matrix or a table, with any fixed test set, as one matrix with its targets and folds."""

import datetime
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.model_selection import KFold, StratifiedKFold

from chisift import pipeline
from chisift.arrays import Array
from chisift.checks import whole_number
from chisift.counting.matrices import find_fault
from chisift.counting.plan import LevelOptions, Plan
from chisift.errors import DataError, UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.feed import stacked
from chisift.inputs.frames import (
    columns_of,
    feature_names,
    is_a,
    is_dask,
    is_frame,
    is_missing,
    is_sparse,
    refuse_device,
)
from chisift.inputs.labels import encode_labels, read_labels
from chisift.inputs.matrices import Compressed, as_container, as_matrix, native_type, take_rows
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.scoring.registry import Counted

#: Whole numbers with more values than this reach the classifier as a measurement.
_MOST_CODES = 10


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
    #: The training set as it was given.
    source: Rows

    @classmethod
    def of(cls, parts: list[Rows], options: Options, reads: set[Counted] | None) -> "Data":
        """Read the training set and then any test set. Texts are tokenised here only.

        ``reads`` is what the methods read, or ``None`` if none is chosen yet.
        """
        if any(is_dask(part.X) for part in parts):
            raise ValueError("compare needs all the rows at once. Give it a sample, computed.")
        if any(part.y is None for part in parts):
            raise ValueError("compare needs labels for all the rows. Give y.")
        if options.label_bins is not None:
            parts = _in_bins(parts, options.label_bins)
        categorical = None if reads is None else reads == {Counted.LEVELS}
        has_texts = is_text(parts[0].X, categorical)
        are_counts = not (reads and reads <= {Counted.LEVELS, Counted.VALUES})
        read = (
            _from_texts(parts, options)
            if has_texts
            else _from_matrices(parts, categorical, are_counts)
        )
        X, labelling, n_training = read
        if len(labelling.classes) < 2:
            raise UsageError(
                "{y} has only one class, so there is nothing to predict. Give two or more."
            )
        targets = labelling.codes.astype(np.int64)
        if labelling.indptr is not None:
            entries = (np.ones(len(targets), np.int8), targets, labelling.indptr)
            targets = sparse.csr_array(entries, (X.shape[0], len(labelling.classes))).toarray()
        return cls(X, targets, labelling.classes, n_training, has_texts, parts[0])

    def rows(self, rows: Array, categorical: bool) -> Rows:
        """Return some training rows to choose features from. A table keeps its columns' types."""
        X, given, names = self.source.X, self.source.given, self.source.feature_names
        names = feature_names(X) if is_frame(X) and not self.is_text else names
        X = take_rows(X, rows) if categorical and is_frame(X) else self.X[rows]
        given = None if given is None else take_rows(given, rows)
        return Rows(X, encode_labels(self.targets[rows], len(rows)), None, given, names)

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


def _in_bins(parts: list[Rows], n_bins: int) -> list[Rows]:
    """Cut the labels of the training and the test set at the same edges."""
    from chisift.counting.bins import binned_labels

    columns = [_listed(part.y) for part in parts]
    labelling = binned_labels([label for column in columns for label in column], None, n_bins)
    ends = itertools.pairwise(itertools.accumulate(map(len, columns), initial=0))
    return [replace(part, y=labelling[a:b]) for part, (a, b) in zip(parts, ends, strict=True)]


def _from_texts(parts: list[Rows], options: Options) -> tuple[Any, EncodedLabels, int]:
    parts = [replace(part, y=read_labels(part.y)) for part in parts]
    if not all(part.y.n_rows for part in parts):
        raise ValueError("The training or the test set has no texts. Give each at least one.")
    request = pipeline.settle(replace(options.request, conditional=False), "text")
    options = Options(request, options.terms)
    counted = pipeline.count(parts, options, keep_terms=True)
    assert counted.matrix_of is not None
    matrix = counted.matrix_of(np.arange(counted.table.n_features)).to_scipy()
    return matrix, stacked([part.y for part in parts]), parts[0].y.n_rows


def _from_matrices(
    parts: list[Rows], categorical: bool | None, are_counts: bool
) -> tuple[Any, EncodedLabels, int]:
    try:
        matrices = matrices_of([part.X for part in parts], categorical, are_counts)
    except DataError as error:
        raise error.named(parts[0].feature_names) from None
    labels = [encode_labels(part.y, X.shape[0]) for X, part in zip(matrices, parts, strict=True)]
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
            raise UsageError("No class has {n} rows, one for each fold. Lower {cv}.", n=n_folds)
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


def is_text(X: Any, categorical: bool | None) -> bool:
    """Tell texts by their shape or, for lists, by whether they hold strings."""
    refuse_device(X, "X")
    if is_a(X, "polars", "LazyFrame"):
        return False
    if is_frame(X) or len(getattr(X, "shape", ())) > 1:
        is_one_column = X.shape[1] == 1 and (is_frame(X) or isinstance(X, np.ndarray))
        return is_one_column and not categorical and _holds_strings(X)
    if isinstance(X, list | tuple):
        rows = (row for row in X if isinstance(row, list | tuple | np.ndarray) and len(row))
        first = next(rows, None)
        return first is None or (not categorical and all(isinstance(each, str) for each in first))
    return True


def matrices_of(containers: list[Any], categorical: bool | None, are_counts: bool) -> list[Any]:
    """Return each container as a SciPy or NumPy array. A bad value is placed in its own one."""
    containers = [as_container(X, objects=categorical is not False) for X in containers]
    _check_same_columns(containers[0], containers[-1])
    if categorical is None:
        categorical = _holds_strings(containers[0])
    if not categorical:
        return [_as_numbers(X, are_counts) for X in containers]
    for X in containers:
        Plan(levels=LevelOptions()).count([Rows(X)])  # raises for what cannot be a level
    if not any(map(_holds_strings, containers)):
        numbers = [_as_numbers(X, must_be_counts=False) for X in containers]
        if all(is_sparse(X) or not np.isnan(X).any() for X in numbers):
            return numbers
    columns = zip(*map(_cells, containers), strict=True)
    whole = np.column_stack([_as_levels(np.concatenate(parts)) for parts in columns])
    return np.split(whole, np.cumsum([X.shape[0] for X in containers])[:-1])


def _check_same_columns(X: Any, test: Any) -> None:
    if X.shape[1] != test.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} columns and the test set {test.shape[1]}. Give both the same."
        )
    names = [feature_names(each) if is_frame(each) else None for each in (X, test)]
    for ours, theirs in zip(names[0] or (), names[1] or (), strict=False):
        if ours != theirs:
            raise ValueError(
                f"X has the column {ours!r} where the test set has {theirs!r}. "
                "Give both the same, in one order."
            )


def _as_numbers(X: object, must_be_counts: bool) -> Any:
    matrix = as_matrix(X)
    if isinstance(matrix.values, Compressed):
        matrix.values.checked()
        numbers = matrix.values.to_scipy()
    else:
        numbers = np.asarray(matrix.values[:, :], native_type(matrix.values.dtype))
    values = numbers.data if is_sparse(numbers) else numbers
    if must_be_counts and not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
        raise find_fault(matrix)
    return numbers


def _holds_strings(X: Any) -> bool:
    if not is_frame(X) and X.dtype.kind not in "OUST":
        return False
    columns = columns_of(X) if is_frame(X) else np.asarray(X).T
    others = (column for column in columns if not _is_numeric(column))
    kinds = (str, datetime.date, datetime.timedelta)
    return any(isinstance(cell, kinds) for column in others for cell in _listed(column))


def _is_numeric(column: Any) -> bool:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type)
    if is_a(column, "polars", "Series"):
        return bool(column.dtype.is_numeric())
    return column.dtype.kind in "biuf"


def _cells(X: Any) -> list[Array]:
    columns = columns_of(X) if is_frame(X) else (X.toarray() if is_sparse(X) else np.asarray(X)).T
    return [np.fromiter(_listed(column), object, len(column)) for column in columns]


def _listed(column: Any) -> Any:
    return column.to_pylist() if isinstance(column, pa.Array | pa.ChunkedArray) else list(column)


def _as_levels(cells: Array) -> Array:
    """Return a column of measurements as floats and NaN, and any other as strings and None."""
    known = np.array([not is_missing(cell) for cell in cells])
    values = cells[known].tolist()
    if values and all(isinstance(cell, datetime.date | datetime.timedelta) for cell in values):
        values = [(cell - values[0]).total_seconds() for cell in values]
    is_whole = all(isinstance(cell, int | np.integer) for cell in values)
    is_measured = all(isinstance(cell, float | np.floating | Decimal) for cell in values) or (
        is_whole and len(set(values)) > _MOST_CODES
    )
    column = np.full(len(cells), np.nan if is_measured else None, object)
    column[known] = list(map(float if is_measured else str, values))
    return column
