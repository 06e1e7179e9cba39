"""Cross-validating a classifier over methods and numbers of features."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator

from chisift import pipeline
from chisift.arrays import Array
from chisift.checks import one_of, public, whole_number
from chisift.counting.plan import Columns, LevelOptions, Pass
from chisift.display import progress_bar
from chisift.errors import Message, UsageError, noting_warnings
from chisift.evaluation.data import Data, folds_of, is_text
from chisift.evaluation.trials import (
    check_classifier,
    default_classifier,
    for_several_labels,
    run_trial,
)
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.report.findings import METRICS
from chisift.results.comparison import Comparison
from chisift.runtime.resources import thread_count
from chisift.scoring.method import Method
from chisift.scoring.ranking import SelectionRule
from chisift.scoring.registry import Counted
from chisift.text.analyzer import OPTIONS, Analyzer

#: The default grid is the largest few of these that are below the number of features.
_SIZES, _GRID = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000), 6


@dataclass(frozen=True)
class Contest:
    """What is compared, and how it is judged: see `compare`."""

    methods: Iterable[str] | None = None
    k: Iterable[int] | int | None = None
    cv: object = 5
    classifier: BaseEstimator | None = None
    metric: str = "macro_f1"
    progress: bool | None = None
    #: The kind of data, where a file has told it.
    kind: str | None = None


@public
def compare(
    X: object,
    y: object,
    methods: Iterable[str] | None = None,
    k: Iterable[int] | int | None = None,
    *,
    cv: object = Contest.cv,
    test: tuple[Any, Any] | None = None,
    classifier: BaseEstimator | None = None,
    metric: str = Contest.metric,
    given: object = None,
    min_df: float | None = None,
    bins: int | str = LevelOptions.bins,
    missing: str = LevelOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    label_bins: int | None = None,
    random_state: int = 0,
    progress: bool | None = None,
    n_jobs: int | None = None,
    **text_options: Any,
) -> Comparison:
    """Find which method, and how many features, serve a classifier best.

    Features are chosen inside each fold, from its training rows alone.

    Args:
        X: Texts, or a matrix or table of shape ``(n_rows, n_features)``.
        y: A label, or several, for each row.
        methods: Names of measures, each perhaps with a ``combine``: ``"chi2_docs:cover"``. By
            default seven for texts and counts, or the categorical ones for a table with strings.
        k: The numbers of features to try; by default six, up to 5,000.
        cv: The number of folds, or a scikit-learn splitter, or pairs of row numbers.
        test: ``(X_test, y_test)``, to be used in place of folds.
        classifier: Any scikit-learn classifier; it gets the chosen columns unscaled, and dense if
            it must. By default ``LinearSVC``: after sublinear TF-IDF for texts and sparse counts,
            one-hot encoding for a table with strings or missing values, and else scaling.
        metric: What the recommendation goes by: ``"macro_f1"``, ``"micro_f1"`` or ``"roc_auc"``,
            each class's against the rest, averaged. Macro-F1 leaves out a class that no test row
            has and that is never predicted.
        given: Covariates of the rows of ``X``, for choosing; the classifier does not see them.
        min_df: Set aside features in fewer training rows than this; a float is a share of them.
        random_state: The seed of the folds and of the default classifier.
        progress: Whether to show a progress bar; by default, on a terminal or in a notebook.
        n_jobs: Classifiers to fit at once; by default one a core, unless the problem is small.
        text_options: The options for terms of `count_text`, such as ``ngram_range``.

    The other arguments are those of `chisift.score`.

    >>> texts, labels = ["a late goal", "the late vote"] * 5, ["sport", "news"] * 5
    >>> compare(texts, labels, methods=["chi2"], k=[2, 3]).advice
    'Recommended: chi2 with 2 features (macro-F1 1.000: the best score).'
    """
    if n_jobs not in (None, -1):
        whole_number(Message("{n_jobs}, unless it is -1,"), n_jobs, least=1)
    for name in text_options:
        one_of("option", name, [*OPTIONS, "memory_limit"])
    if text_options and not is_text(X, None):
        raise ValueError(
            f"{next(iter(text_options))} is for texts, and X is a matrix. Leave it out."
        )
    if not (test is None or (isinstance(test, tuple | list) and len(test) == 2)):
        raise ValueError("test must be a pair. Give it as (X_test, y_test).")
    limit = text_options.pop("memory_limit", None)
    request = Method(
        min_df=min_df,
        random_state=random_state,
        memory_limit=limit,
        n_threads=n_jobs,
        conditional=given is not None,
    )
    parts = [Rows(X, y, given=given), *([Rows(test[0], test[1])] if test else [])]
    contest = Contest(methods, k, cv, classifier, metric, progress)
    levels = LevelOptions(bins, missing, numeric, nominal)
    with noting_warnings() as heard:
        result = run_contest(
            parts, contest, Options(request, Analyzer(**text_options), levels, label_bins)
        )
    return Comparison(
        {name: result[name] for name in result.baseline}, metric, result.n_folds, heard
    )


def run_contest(parts: list[Rows], contest: Contest, options: Options) -> Comparison:
    """Compare methods on a training set and any test set. They share the request's options."""
    shared, classifier, metric = options.request, contest.classifier, contest.metric
    random_state, n_jobs, methods = shared.random_state, shared.n_threads, contest.methods
    one_of("metric", metric, METRICS)
    if classifier is not None:
        check_classifier(classifier)
    named = None if methods is None else _requests(methods, shared)
    reads = {each.measure.counts for each in named.values()} if named else set()
    data = Data.of(
        parts, options, reads or ({Counted.LEVELS} if contest.kind == "categories" else None)
    )
    is_table = data.holds_categories or contest.kind == "categories"
    named = named or _requests(pipeline.rivals(is_table, shared.conditional), shared)
    names, requests = list(named), list(named.values())
    sizes, folds = _sizes(contest.k, data.X.shape[1]), folds_of(data, contest.cv, random_state)
    classes = None if classifier is None else data.plain_classes
    if classifier is None:
        classifier = default_classifier(data, random_state)
    if data.targets.ndim == 2:
        classifier = for_several_labels(classifier)
    n_kept: list[int] = []

    def trials() -> Iterator[object]:
        seed = random_state if len(folds) == 1 else None
        for rows in folds:
            parts = [(data.X[each], data.targets[each]) for each in rows]
            for columns in _choices(data, rows[0], requests, sizes, options):
                if not len(columns):
                    remedy = Message("Lower {min_df}.") if shared.min_df else "Give them more text."
                    raise UsageError(
                        "No feature is left in a fold's training rows. {remedy}", remedy=remedy
                    )
                n_kept.append(len(columns))
                reduced = [(matrix[:, columns], targets) for matrix, targets in parts]
                yield delayed(run_trial)(classifier, *reduced, classes, seed, metric == "roc_auc")

    settings = [("all", 0)] + [(name, size) for name in names for size in sizes]
    # Starting processes costs a second or two, which small problems would not repay.
    work = data.X.size * len(settings) * len(folds) / 100 if n_jobs is None else sys.maxsize
    jobs = min(thread_count(n_jobs, work), len(settings) * len(folds))
    with progress_bar("Comparing", len(settings) * len(folds), contest.progress) as advance:
        results = []
        for result in Parallel(jobs, return_as="generator", max_nbytes=None)(trials()):
            results.append(result)
            advance(1, f"fold {(len(results) - 1) // len(settings) + 1} of {len(folds)}")
    settings[0] = ("all", max(n_kept[:: len(settings)]))
    scores = np.array(results).reshape(len(folds), len(settings), -1, results[0].shape[1])
    return Comparison.of(settings, scores, metric)


def _requests(names: Iterable[str], shared: Method) -> dict[str, Method]:
    requests = {}
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        method, _, combine = str(name).partition(":")
        requests[str(name)] = replace(shared, method=method, combine=combine or None)
    if not requests:
        raise ValueError("methods is empty. Give at least one method.")
    return requests


def _sizes(k: Iterable[int] | int | None, n_features: int) -> list[int]:
    if k is None:
        return [size for size in _SIZES if size < n_features][-_GRID:] or [1]
    given = k if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    sizes = {min(whole_number(Message("Each {k}"), size, least=1), n_features) for size in given}
    if not sizes:
        raise ValueError("k is empty. Give at least one number of features.")
    return sorted(sizes)


def _choices(
    data: Data, rows: Array, requests: Sequence[Method], sizes: Sequence[int], options: Options
) -> Iterator[Array]:
    """Yield all of a fold's columns, then those of each method and size, counting it only once.

    A term that only the test rows have is not among them.
    """
    passes: dict[object, Pass] = {}

    def counted(request: Method) -> Pass:
        counts = request.measure.counts
        if (key := counts in (Counted.LEVELS, Counted.VALUES) and counts) not in passes:
            each = Options(
                replace(request, min_df=None),
                None,
                options.levels if request.categorical else LevelOptions(),
            )
            passes[key] = pipeline.count(
                data.rows(rows, request.categorical), each, everything=True
            )
        return passes[key]

    for request in sorted(requests, key=lambda each: not each.needs_rows):
        counted(request)
    yield np.flatnonzero(data.X[rows].sum(axis=0)) if data.is_text else np.arange(data.X.shape[1])
    for request in requests:
        counts_terms = data.is_text and request.measure.counts not in (
            Counted.LEVELS,
            Counted.VALUES,
        )
        request = replace(request, min_df=request.min_df or (1 if counts_terms else None))
        ranking = pipeline.score(counted(request), request, sizes[-1], only_k=True)
        best = ranking.keep(SelectionRule(), default=sizes[-1])
        yield from (np.sort(best[:size]) for size in sizes)
