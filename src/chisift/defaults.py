"""What is done where the user names no method."""

from dataclasses import replace
from typing import Any

import numpy as np

from chisift.columns.options import ColumnOptions
from chisift.inputs.frames import is_a, is_dask, is_frame, is_sparse, single_block
from chisift.inputs.matrices import as_container
from chisift.inputs.streams import is_stream
from chisift.scoring.method import Method
from chisift.selection.rules import SelectionRule
from chisift.sources import Kind

#: The method for each kind of data.
METHODS = {"matrix": "chi2", "text": "chi2_docs", "categories": "chi2_categorical"}
#: What terms are chosen by, and how many of them, unless a rule says otherwise.
FOR_CHOOSING_TERMS, TERMS_KEPT = ("info_gain", "cover"), 1000
#: The rows and columns that are looked at, to tell counts from measurements.
_SAMPLE = 256
#: From this width on, a matrix that is mostly zeros holds counts, whatever a few columns look like.
_WIDE = 50
#: The share of zeros that a measurement may have, where 0 stands for a missing value.
_SELDOM = 0.05


def resolve(
    method: Method, kind: str, rule: SelectionRule | None = None, has_rows: bool = True
) -> Method:
    """Return a method with its name, for someone who has a ``rule`` to choose by or none."""
    if method.name is not None:
        return method
    name, combine = METHODS[kind], method.combine
    if kind == "matrix" and (method.is_adjusted or method.yates):
        name = METHODS["text"]
    is_free = not (combine or method.yates or method.is_adjusted)
    if kind == "text" and rule and rule.by_rank and is_free:
        name, combine = FOR_CHOOSING_TERMS
        if method.families:
            name, combine = METHODS["text"], "forward"
        elif not has_rows:
            combine = "round_robin"
    return replace(method, name=name, combine=combine)


def kind_for(X: Any, method: Method, options: ColumnOptions) -> Kind:
    """Return whether ``X`` is counted as a matrix or as a table of categories.

    A method or an option that serves only one of them decides. Otherwise a frame is a table, and so
    is an array that cannot be counts.
    """
    if method.name is not None:
        return "categories" if method.categorical else "matrix"
    if options.changed or method.merge:
        return "categories"
    is_for_counts = method.yates or method.combine in ("round_robin", "cover")
    if is_for_counts or method.min_df is not None or method.max_df is not None:
        return "matrix"
    if is_stream(X) or is_a(X, "dask.dataframe", "DataFrame"):
        return "categories"
    if is_dask(X):
        is_dense = getattr(X, "ndim", 0) == 2 and isinstance(X._meta, np.ndarray)
        first = (
            X.blocks[0].map_blocks(lambda block: block[:_SAMPLE]).compute() if is_dense else None
        )
        return "matrix" if first is None or not first.size or _are_counts(first) else "categories"
    X = as_container(X)
    if is_frame(X):
        is_sparse_frame = hasattr(X, "sparse") and is_sparse(single_block(X))
        return "matrix" if is_sparse_frame else "categories"
    return "matrix" if is_sparse(X) or _are_counts(X) else "categories"


def _are_counts(X: Any) -> bool:
    """Return whether a sample of a dense array could be counts, or weights such as TF-IDF."""
    n_rows, n_columns = X.shape
    step = -(-n_rows // _SAMPLE) if isinstance(X, np.ndarray) else 1
    try:
        sample = np.asarray(X[: _SAMPLE * step : step, :: -(-n_columns // _SAMPLE)], np.float64)
    except (TypeError, ValueError):
        return False
    if X.dtype.kind in "MmUST" or not 0 <= sample.min() <= sample.max() < np.inf:
        return False
    is_mostly_zero = 2 * np.count_nonzero(sample) <= sample.size
    if is_mostly_zero and n_columns >= _WIDE:
        return True
    if not is_mostly_zero and (sample != np.floor(sample)).any():
        return False
    # A count that is seldom 0, yet varies far more than a Poisson count would, has a unit.
    full = sample[:, (sample == 0).mean(axis=0) <= _SELDOM]
    has_unit = (full.var(axis=0) > 3 * full.mean(axis=0)) | (full % 1).any(axis=0)
    return len(sample) < 20 or not has_unit.any()
