"""The public search for pairs. A module named ``pairs`` would hide the function of that name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chisift import pipeline
from chisift.checks import public, whole_number
from chisift.columns.options import ColumnOptions
from chisift.errors import Option, UsageError
from chisift.inputs.frames import is_dask, is_frame, is_sparse
from chisift.inputs.matrices import as_container
from chisift.inputs.rows import Rows, with_named_columns
from chisift.inputs.streams import is_stream
from chisift.inputs.types import LabelsLike, TableLike, TextsLike, WeightsLike
from chisift.interactions.search import check_width
from chisift.interactions.tables import SHORTLIST, search_pairs
from chisift.options import Bins, Columns, Options, picked
from chisift.plan import Kind, Plan, Purpose
from chisift.results.pairs import Pairs


@public
def pairs(
    X: TableLike | TextsLike,
    y: LabelsLike | str,
    n: int = 20,
    *,
    sample_weight: WeightsLike | str | None = None,
    bins: Bins = ColumnOptions.bins,
    numeric: Columns = None,
    nominal: Columns = None,
    text: Columns = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    label_bins: int | None = None,
    shortlist: int = SHORTLIST,
    stop_words: str | Sequence[str] | None = None,
    stem: str | None = None,
    strip_markup: bool = False,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Pairs:
    """Find the pairs of columns that matter together, beyond what each does alone.

    Parameters
    ----------
    X : table, array, sparse matrix or list of texts
        A table of any columns, or a dense array such as genotypes, of at most 100,000 columns.
        A missing value is a level. The terms of texts are each present or absent. So are the
        columns of a sparse matrix that has more than ``shortlist``.
    y : array-like or str
        One label for each row. Like ``sample_weight``, it may name a column of ``X``.
    n : int, default=20
        How many pairs to keep.
    sample_weight : array-like or str, optional
        How many rows each row stands for, as whole numbers.
    bins, numeric, nominal, text, decimal, dayfirst, label_bins, feature_names, n_threads
        As for `score`, but that ``bins="mdl"`` is refused.
    shortlist : int, default=1000
        How many of the commonest terms of each column of text are searched.
    stop_words, stem, strip_markup
        As for `count_text`.

    Returns
    -------
    Pairs

    Notes
    -----
    The score is G² of the levels × levels × classes table against the log-linear model with all
    three two-way margins [1]_, which is the likelihood-ratio test of the interaction in a logistic
    regression. Rare levels and neighbouring bins are first pooled, without looking at the labels.
    Pairs are screened by a bound, as in BOOST [2]_. q is Benjamini and Hochberg's over all the
    pairs, with those that are not kept counted as p = 1.

    A long search shows its progress in a terminal or a notebook.

    References
    ----------
    .. [1] Bishop, Fienberg and Holland (1975). Discrete Multivariate Analysis, chapters 3 and 5.
    .. [2] Wan and others (2010), American Journal of Human Genetics 87, 325-340.

    Examples
    --------
    >>> X = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
    >>> y = [a ^ b for a, b, _ in X]
    >>> best = pairs(X * 20, y * 20, n=1, feature_names=["a", "b", "c"]).to_dicts()[0]
    >>> best["segment"], best["rows"], best["class_rate"], best["expected_rate"]
    ('a = 0 and b = 1', 40, 1.0, 0.5)
    """
    options = picked(Options, locals())
    n = whole_number("n", n, least=1)
    if is_dask(X):
        raise ValueError("X is a Dask collection, and all its rows are needed. Pass X.compute().")
    if y is None:
        raise ValueError("Testing pairs needs labels. Give one for each row as y.")
    kind = kind_for_pairs(X, whole_number("shortlist", shortlist, least=2))
    rows = Rows(X, y, sample_weight, feature_names=feature_names)
    plan = Plan.of(options, rows, Purpose.ROWS, kind)
    if kind == "categories":
        X = X if np.ma.isMaskedArray(X) and np.ndim(X) == 2 else as_container(X, objects=True)
        rows = with_named_columns(replace(rows, X=X))
        check_width(rows.X.shape[1])
    elif idle := [*plan.columns.changed, *["text"] * (text is not None)]:
        raise UsageError("{it} is for a table's columns. Leave it out.", it=Option(idle[0]))
    return Pairs(search_pairs(pipeline.count(rows, plan), n, shortlist, n_threads))


def kind_for_pairs(X: Any, shortlist: int) -> Kind:
    """Return what ``X`` is: a wide sparse matrix holds terms, and a single column texts."""
    if is_sparse(X):
        return "matrix" if X.shape[-1] > shortlist else "categories"
    if isinstance(X, list | tuple):
        return "categories" if X and np.ndim(X[0]) else "text"
    is_table = is_frame(X) or is_stream(X) or len(getattr(X, "shape", ())) > 1
    return "categories" if is_table else "text"
