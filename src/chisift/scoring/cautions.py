"""Warnings of data that a measure will score, though the answer would mislead."""

import numpy as np

from chisift.counting.table import Table
from chisift.errors import Option, warn
from chisift.inputs.frames import is_frame, is_sparse
from chisift.inputs.matrices import Compressed, as_matrix
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task

#: Numbers look like a measurement if they make more classes than this, with fewer rows each.
_MANY_CLASSES, _ROWS_EACH = 20, 40
#: The fewest rows from which a matrix is taken for measurements, and the most that are looked at.
_FEW_ROWS, _SAMPLE = 20, 64


def warn_of_data(task: Task) -> None:
    """Warn of labels that are measurements, and of presence that says nothing."""
    table, measure = task.table, task.measure
    if not measure.needs_labels:
        return
    if _has_measured_labels(table):
        warn(
            "The labels are numbers, and make {classes:,} classes of {rows:,} rows. If they are a "
            "measurement, cut them into a few classes with {label_bins}.",
            classes=len(table.classes),
            rows=table.n_rows,
        )
    if measure.counts not in (Counted.DOC_FREQ, Counted.DOC_AND_TERM_FREQ):
        return
    if table.kind == "text" and 1 < table.n_rows == len(table.classes) and not table.multilabel:
        warn(
            "Each class has one document, so {it} cannot tell its terms apart: they tie. Count "
            "occurrences with {method:chi2_tokens}, or make each line a document with "
            "{lines:True}.",
            it=measure.name,
        )
    elif table.kind == "matrix" and table.n_rows >= _FEW_ROWS:
        everywhere = np.count_nonzero(task.crosstab.totals >= table.weight * (1 - 1e-12))
        if 2 * everywhere > table.n_features:
            _warn_of_measurements(measure.name, "sees only whether a value is above 0")


def warn_of_sums(X: object, method: str) -> None:
    """Warn if most columns of a matrix that was counted begin with decimals and no zero."""
    is_at_hand = isinstance(X, np.ndarray | list) or is_frame(X) or is_sparse(X)
    if not is_at_hand or getattr(X, "format", "csr") != "csr":
        return
    values = as_matrix(X[:_SAMPLE]).values  # type: ignore[index]
    if isinstance(values, Compressed):
        if 2 * len(values.indices) <= np.prod(values.shape):
            return
        values = values.to_scipy().toarray()
    head = values[:, :1000]
    is_measured = (head > 0).all(axis=0) & (head % 1 != 0).any(axis=0)
    if len(head) >= _FEW_ROWS and is_measured.mean() > 0.5:
        _warn_of_measurements(method, "takes values for counts, so it depends on their units")


def _warn_of_measurements(method: str, why: str) -> None:
    warn(
        "Most columns are above 0 in every row, like measurements, and {it} {why}. "
        "Use {method:chi2_categorical} or {method:chi2_trend}.",
        it=Option("method", method),
        why=why,
    )


def _has_measured_labels(table: Table) -> bool:
    n_classes = len(table.classes)
    if table.multilabel or n_classes <= _MANY_CLASSES:
        return False
    try:
        numbers = table.classes.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return table.n_rows < _ROWS_EACH * n_classes or bool((numbers % 1).any())
