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
from chisift.counting.plan import Pass
from chisift.display import progress_bar
from chisift.errors import Message, UsageError
from chisift.evaluation.data import Data, folds_of, is_text
from chisift.evaluation.trials import (
    check_classifier,
    default_classifier,
    for_several_labels,
    run_trial,
)
from chisift.inputs.labels import as_labelling
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.report.findings import METRICS
from chisift.results.comparison import Comparison
from chisift.runtime.resources import thread_count
from chisift.scoring.ranking import Rule
from chisift.scoring.request import Request
from chisift.text.options import TermOptions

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
    X: Any,
    y: Any,
    methods: Iterable[str] | None = None,
    k: Iterable[int] | int | None = None,
    *,
    cv: object = Contest.cv,
    test: tuple[Any, Any] | None = None,
    classifier: BaseEstimator | None = None,
    metric: str = Contest.metric,
    min_df: float | None = None,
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
            default five for texts and counts, or the categorical ones for a table with strings.
        k: The numbers of features to try; by default six, up to 5,000.
        cv: The number of folds, or a scikit-learn splitter, or pairs of row numbers.
        test: ``(X_test, y_test)``, to be used in place of folds.
        classifier: Any scikit-learn classifier; it gets the chosen columns unscaled, and dense if
            it must. By default ``LinearSVC``: after sublinear TF-IDF for texts and sparse counts,
            one-hot encoding for a table with strings or missing values, and else scaling.
        metric: ``"macro_f1"`` or ``"micro_f1"``: what the recommendation goes by. Macro-F1 leaves
            out a class that no test row has and that is never predicted.
        min_df: Set aside features in fewer training rows than this; a float is a share of them.
        random_state: The seed of the folds and of the default classifier.
        progress: Whether to show a progress bar; by default, on a terminal or in a notebook.
        n_jobs: Classifiers to fit at once; by default one a core, unless the problem is small.
        text_options: The options for terms of `count_text`, such as ``ngram_range``.

    >>> texts, labels = ["a late goal", "the late vote"] * 5, ["sport", "news"] * 5
    >>> compare(texts, labels, methods=["chi2"], k=[2, 3]).advice
    'Recommended: chi2 with 2 features (macro-F1 1.000: the best score).'
    """
    if n_jobs not in (None, -1):
        whole_number(Message("{n_jobs}, unless it is -1,"), n_jobs, least=1)
    for name in text_options:
        one_of("option", name, [*TermOptions().settings, "memory_limit"])
    if text_options and not is_text(X, None):
        raise ValueError(
            f"{next(iter(text_options))} is for texts, and X is a matrix. Leave it out."
        )
    if not (test is None or (isinstance(test, tuple | list) and len(test) == 2)):
        raise ValueError("test must be a pair. Give it as (X_test, y_test).")
    limit = text_options.pop("memory_limit", None)
    request = Request(
        min_df=min_df, random_state=random_state, memory_limit=limit, n_threads=n_jobs
    )
    parts = [Rows(X, y), *([Rows(test[0], test[1])] if test else [])]
    contest = Contest(methods, k, cv, classifier, metric, progress)
    return run_contest(parts, contest, Options(request, TermOptions(**text_options)))


def run_contest(parts: list[Rows], contest: Contest, options: Options) -> Comparison:
    """Compare methods on a training set and any test set. They share the request's options."""
    shared, classifier, metric = options.request, contest.classifier, contest.metric
    random_state, n_jobs, methods = shared.random_state, shared.n_threads, contest.methods
    one_of("metric", metric, METRICS)
    if classifier is not None:
        check_classifier(classifier)
    if methods is None and contest.kind == "categories":
        methods = pipeline.RIVALS_FOR_CATEGORIES
    named = None if methods is None else _requests(methods, shared)
    categorical = None if named is None else all(each.categorical for each in named.values())
    data = Data.of(parts, options, categorical)
    rivals = pipeline.RIVALS_FOR_CATEGORIES if data.holds_categories else pipeline.RIVALS
    named = named or _requests(rivals, shared)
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
            for columns in _choices(*parts[0], requests, sizes, data.is_text):
                if not len(columns):
                    remedy = Message("Lower {min_df}.") if shared.min_df else "Give them more text."
                    raise UsageError(
                        "No feature is left in a fold's training rows. {remedy}", remedy=remedy
                    )
                n_kept.append(len(columns))
                reduced = [(matrix[:, columns], targets) for matrix, targets in parts]
                yield delayed(run_trial)(classifier, *reduced, classes, seed)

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
    scores = np.array(results).reshape(len(folds), len(settings), -1, len(METRICS))
    return Comparison.of(settings, scores, metric)


def _requests(names: Iterable[str], shared: Request) -> dict[str, Request]:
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
    X: Any, y: Array, requests: Sequence[Request], sizes: Sequence[int], are_terms: bool
) -> Iterator[Array]:
    """Yield all of a fold's columns, then those of each method and size, counting it only once.

    A term that only the test rows have is not among them.
    """
    rows, passes = Rows(X, as_labelling(y, len(y))), dict[bool, Pass]()
    for request in sorted(requests, key=lambda each: not each.needs_rows):
        if request.categorical not in passes:
            options = Options(replace(request, min_df=None))
            passes[request.categorical] = pipeline.count(rows, options, everything=True)
    yield np.flatnonzero(X.sum(axis=0)) if are_terms else np.arange(X.shape[1])
    for request in requests:
        least = request.min_df or (1 if are_terms and not request.categorical else None)
        counted, request = passes[request.categorical], replace(request, min_df=least)
        ranking = pipeline.score(counted, request, sizes[-1], only_k=True)
        best = ranking.keep(Rule(), default=sizes[-1])
        yield from (np.sort(best[:size]) for size in sizes)
