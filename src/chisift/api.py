"""The functions for matrices and tables."""

from collections.abc import Sequence
from typing import Any

from chisift.arrays import Floats
from chisift.checks import one_of
from chisift.counting.plan import Plan
from chisift.pipeline import count_rows, plan_for, score_rows
from chisift.results.counts import Counts
from chisift.results.scores import Scores
from chisift.scoring.categorical import MISSING_RULES
from chisift.scoring.combining import fit
from chisift.scoring.request import Request
from chisift.scoring.scoring import warn_of_one_class
from chisift.scoring.tails import pvalues
from chisift.scoring.tally import Tally


def chi2(
    X: Any, y: Any, *, sample_weight: Any = None, n_threads: int | None = None
) -> tuple[Floats, Floats]:
    """Return scikit-learn's chi-squared statistic and p-value of each feature.

    A drop-in for ``sklearn.feature_selection.chi2``. Where that gives NaN, this gives 0 with
    p = 1: for a feature that never occurs and, with a warning, for a single class.

    Args:
        X: Non-negative counts, of shape ``(n_rows, n_features)``: an array, a sparse matrix, a
            data frame, nested lists, or an HDF5, Zarr or Dask array. It is never modified.
        y: A label for each row, or a 0/1 matrix with a column for each label.
        sample_weight: A non-negative weight for each row; whole weights equal repeated rows.
        n_threads: By default, all the cores that the process may use.

    Returns:
        Two float64 arrays of shape ``(n_features,)``.

    >>> statistic, pvalue = chi2([[3, 1], [2, 1], [0, 1], [0, 1]], ["a", "a", "b", "b"])
    >>> statistic, pvalue.round(4)
    (array([5., 0.]), array([0.0253, 1.    ]))
    """
    request = Request("chi2")
    request.require_labels(y is not None)
    table = count_rows(Plan(request.wanted, n_threads=n_threads), X, y, sample_weight)
    request.check_against(table)
    warn_of_one_class(table, request)
    tally = Tally.of(table, request.measure.counts, n_threads=n_threads)
    statistic = fit(tally)  # pooled over an indicator matrix's labels, as in scikit-learn
    return statistic, pvalues(statistic, max(len(tally.classes) - 1, 0), n_threads)


def score(
    X: Any,
    y: Any = None,
    method: str = "chi2",
    combine: str | None = None,
    *,
    sample_weight: Any = None,
    yates: bool = False,
    min_df: float | None = None,
    max_df: float | None = None,
    bins: int = 10,
    missing: str = "level",
    k: int = 1000,
    related: float = 10,
    random_state: int = 0,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Scores:
    """Score every feature by any method.

    Args:
        X: As for `chi2`; for a categorical method, columns of any type.
        y: As for `chi2`, or a list of labels for each row. ``doc_freq`` and ``term_strength``
            need none.
        method: The measure; docs/methods.md says which to use.
        combine: How classes make one ranking: ``"joint"``, ``"max"``, ``"avg"``,
            ``"round_robin"`` or ``"cover"``. Each method has its default.
        sample_weight: A non-negative weight for each row.
        yates: Apply the continuity correction to ``chi2_docs`` or ``chi2_tokens``.
        min_df: Set aside features in fewer rows than this; a float is a share of the rows.
        max_df: Likewise, in more rows.
        bins: The number of quantile bins that a categorical method cuts a float column into.
        missing: What a categorical method does with missing values: ``"level"``, ``"drop"`` or
            ``"spread"``.
        k: How many features ``"cover"`` chooses; the rest follow as in ``"round_robin"``.
        related: The mean number of relatives of a document, for ``term_strength``.
        random_state: The seed of ``term_strength``'s sample of a large corpus.
        feature_names: A name for each column; a data frame brings its own.
        n_threads: By default, all the cores that the process may use.

    >>> scores = score([[0, 1, 1], [0, 1, 1], [0, 1, 0], [0, 1, 0]], [0, 0, 1, 1], "chi2_docs")
    >>> scores.score, scores.ranking
    (array([0., 0., 4.]), array([2, 0, 1]))
    """
    request = Request.of(locals())
    return score_rows(request, plan_for(request, bins), X, y, sample_weight, feature_names)[1]


def count(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    categorical: bool = False,
    bins: int = 10,
    missing: str = "level",
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Counts:
    """Read the data once into `Counts`: each feature's sum and presence in each class.

    With ``categorical=True`` it counts each feature's levels instead. The other arguments are
    those of `score`.

    >>> count([[2, 0], [1, 1], [0, 3]], ["a", "a", "b"], feature_names=["goal", "vote"])
    <Counts of matrix: 3 rows, 2 classes, 2 features>
    """
    one_of("missing", missing, MISSING_RULES)
    plan = Plan(categorical=categorical, bins=bins, missing=missing, n_threads=n_threads)
    return Counts(count_rows(plan, X, y, sample_weight).named(feature_names))
