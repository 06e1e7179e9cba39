"""What is done where the user names no method."""

from dataclasses import replace
from typing import Any

import numpy as np

from chisift.columns.options import ColumnOptions
from chisift.counting.array_kinds import reading_of
from chisift.counting.assumptions import COUNTS
from chisift.inputs.frames import is_a, is_dask, is_frame, is_sparse, single_block
from chisift.inputs.matrices import as_container
from chisift.inputs.streams import is_stream
from chisift.scoring.method import Method
from chisift.selection.rules import SelectionRule
from chisift.sources import Features, Kind

#: The method for each kind of data.
METHODS = {"matrix": "chi2", "text": "chi2_docs", "categories": "chi2_categorical"}
#: What terms are chosen by, and how many of them, unless a rule says otherwise.
FOR_CHOOSING_TERMS, TERMS_KEPT = ("info_gain", "cover"), 1000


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


def features_for(X: Any, method: Method, options: ColumnOptions) -> Features:
    """Return whether ``X`` is counted as a matrix or as a table of categories.

    A method or an option that serves only one of them decides. Otherwise a frame is a table, and so
    is an array that cannot be counts.
    """
    if (kind := _evident_kind(X, method, options)) is not None:
        return Features(kind, options)
    assumption = reading_of(X if is_dask(X) else as_container(X), method.n_threads)
    kind = "matrix" if assumption == COUNTS else "categories"
    return Features(kind, options, assumptions=frozenset(filter(None, [assumption])))


def _evident_kind(X: Any, method: Method, options: ColumnOptions) -> Kind | None:
    """Return the kind, unless ``X`` is a dense array whose values must tell."""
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
        return None if getattr(X, "ndim", 0) == 2 and isinstance(X._meta, np.ndarray) else "matrix"
    X = as_container(X)
    if is_frame(X):
        is_sparse_frame = hasattr(X, "sparse") and is_sparse(single_block(X))
        return "matrix" if is_sparse_frame else "categories"
    return "matrix" if is_sparse(X) else None
