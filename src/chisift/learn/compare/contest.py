"""`compare`: which methods are tried, and how they are cross-validated."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator

from chisift.arrays import Array, Floats
from chisift.data.annotated import AnnotatedRows, unpacked
from chisift.data.annotations import ColumnLike, CovariatesLike, LabelsLike, TableLike, TextsLike
from chisift.data.columns.encoding import arrow_columns
from chisift.data.columns.options import ColumnOptions
from chisift.data.frames import column_names, is_dask, is_frame
from chisift.data.matrices import as_container, take_columns
from chisift.data.rows import Rows, check_indexes, role_columns, with_named_columns
from chisift.data.streams import is_stream
from chisift.display import progress_bar
from chisift.errors import (
    Message,
    UsageError,
    noting_warnings,
    one_of,
    one_or_several,
    public,
    whole_number,
)
from chisift.kernels.runtime.resources import thread_count
from chisift.learn.compare.data import Data, FoldFeatures, read_data, way_of_counting
from chisift.learn.compare.trials import (
    Fold,
    Targets,
    check_classifier,
    default_classifier,
    folds_of,
    for_several_labels,
    labels_of,
    run_trial,
)
from chisift.options import METRICS, Bins, Columns, Options, TermOptions, picked
from chisift.pipeline.choosing import choose
from chisift.pipeline.sources import text_columns
from chisift.plan import FOR_CHOOSING_TERMS, METHODS, Kind, Plan, Purpose, asked_for, kind_of
from chisift.results.comparison import Comparison
from chisift.selection.rules import SelectionRule
from chisift.stats.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.families import check_families

# The methods that are compared: those that the user names, or else the usual rivals.

#: What follows a method's name to offer it families of words.
WITH_FAMILIES = "+families"

RIVALS = (
    "chi2",
    "chi2_docs",
    "chi2_docs:cover",
    "chi2_tf",
    "info_gain",
    ":".join(FOR_CHOOSING_TERMS),
    "chi2_docs:forward",
)
RIVALS_FOR_CATEGORIES = (
    "chi2_categorical",
    "info_gain_categorical",
    "cramers_v",
    "chi2_categorical:forward",
)


def rivals(are_levels: bool, analyzer: Analyzer | None, shared: Method) -> list[str]:
    """Return the default methods. ``analyzer`` is ``None`` unless there is text."""
    names = list(RIVALS_FOR_CATEGORIES if are_levels else RIVALS)
    if shared.conditional:  # only these allow for covariates
        name = METHODS["categories" if are_levels else "text"]
        names = [name, f"{name}:forward"]
    if analyzer is None or shared.families:
        return names
    try:
        check_families(analyzer)
    except UsageError:
        return names
    return [*names, names[-1] + WITH_FAMILIES]


def named_methods(names: Iterable[str], shared: Method) -> dict[str, Method]:
    """Return the method that each name stands for, with the options that they all share."""
    methods = {}
    for name in one_or_several(names):
        plain = str(name).removesuffix(WITH_FAMILIES)
        measure, _, combine = plain.partition(":")
        families = shared.families or plain != str(name)
        method = replace(
            shared, name=measure, combine=combine or None, families=families, grouped=False
        )
        if method.is_trend:
            raise UsageError(
                "{name!r} ranks for a label that is a number, and compare judges by a classifier. "
                "Cross-validate a Pipeline of a selector and a regressor instead.",
                name=name,
            )
        if families and (method.categorical or method.reads_values):
            template = "{families} has no meaning for {it!r}. Use {method:chi2_docs}."
            raise UsageError(template, it=measure)
        methods[plain + WITH_FAMILIES * families] = (
            _with_groups(method) if shared.grouped else method
        )
    if not methods:
        raise ValueError("methods is empty. Give at least one method.")
    return methods


def _with_groups(method: Method) -> Method:
    """Give a method the groups if it can allow for them. The folds judge it fairly either way."""
    try:
        return replace(method, grouped=True)
    except UsageError:
        return method


# Cross-validating a classifier over methods and numbers of features.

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


@public
def compare(
    X: TextsLike | TableLike,
    y: LabelsLike | str,
    methods: Iterable[str] | None = None,
    k: Iterable[int] | int | None = None,
    *,
    cv: object = Contest.cv,
    test: tuple[TextsLike | TableLike, LabelsLike | str] | None = None,
    classifier: BaseEstimator | None = None,
    metric: str = Contest.metric,
    given: CovariatesLike | str | None = None,
    groups: ColumnLike | str | None = None,
    layer: str | None = None,
    families: bool = False,
    min_df: float | None = None,
    bins: Bins = ColumnOptions.bins,
    missing: str = ColumnOptions.missing,
    numeric: Columns = None,
    nominal: Columns = None,
    text: Columns = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    label_bins: int | None = None,
    random_state: int = 0,
    progress: bool | None = None,
    n_jobs: int | None = None,
    **text_options: Any,
) -> Comparison:
    """Find which method, and how many features, serve a classifier best.

    Features are chosen inside each fold, from its training rows alone. Identifiers are not used.

    Parameters
    ----------
    X : texts, or array-like or table of shape (n_rows, n_features)
        All in memory. A table with free text is compared whole: its features are then terms,
        levels and thresholds, as for `TableSelector`.
    y : array-like or str
        A label, or several, for each row. Like ``given`` and ``groups``, it may name a column.
    methods : list of str, optional
        Measures, each perhaps with a ``combine``, as in ``"chi2_docs:cover"``, and with families
        of words, as in ``"chi2_docs:forward+families"``. By default eight where there is text,
        seven for counts, and four categorical ones for any other table.
    k : int or list of int, optional
        The numbers of features to try; by default six, up to 5,000.
    cv : int, splitter or iterable, default=5
        The number of folds, or a scikit-learn splitter, or pairs of row numbers.
    test : (X_test, y_test), optional
        A fixed test set, to be used in place of folds.
    classifier : scikit-learn classifier, optional
        It gets the chosen columns unscaled, and dense if it must. By default ``LinearSVC``: after
        sublinear TF-IDF for text and sparse counts, one-hot encoding for a table with levels or
        missing values, and else scaling.
    metric : {"macro_f1", "micro_f1", "roc_auc"}, default="macro_f1"
        What the recommendation goes by. ROC AUC is each class's against the rest, averaged.
        Macro-F1 leaves out a class that no test row has and that is never predicted.
    given : array-like, table or column names, optional
        Covariates of the rows of ``X``, for choosing. The classifier does not see them.
    groups : array-like or str, optional
        Which rows share a speaker, a patient or a customer. A group stays on one side of each
        fold, and the methods that can allow for groups do so.
    families : bool, default=False
        Offer families of words to every method.
    min_df : int or float, optional
        Set aside features in fewer training rows than this. A float is a share of them.
    layer, bins, missing, numeric, nominal, text, decimal, dayfirst, label_bins
        As for `chisift.score`.
    random_state : int, default=0
        The seed of the folds and of the default classifier.
    progress : bool, optional
        Whether to show a progress bar; by default, on a terminal or in a notebook.
    n_jobs : int, optional
        Classifiers to fit at once; by default one a core, unless the problem is small.
    **text_options
        The options for terms of `count_text`, such as ``ngram_range`` and ``strip_markup``.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> texts, labels = ["a late goal", "the late vote"] * 5, ["sport", "news"] * 5
    >>> compare(texts, labels, methods=["chi2"], k=[2, 3]).advice
    'Recommended: chi2 with 2 features (macro-F1 1.000: the best score).'
    """
    arguments = locals() | text_options | {"n_threads": n_jobs}
    if n_jobs not in (None, -1):
        whole_number(Message("{n_jobs}, unless it is -1,"), n_jobs, least=1)
    for name in text_options:
        one_of("option", name, [*(each.name for each in fields(TermOptions)), "memory_limit"])
    options, columns = picked(Options, arguments), picked(ColumnOptions, arguments)
    shared = asked_for(options, given is not None, groups is not None)
    parts = _parts(Rows(X, y, given=given, groups=groups), test, layer)
    named = {} if methods is None else named_methods(methods, shared)
    kind = "categories" if text else _kind(parts[0], list(named.values()), options)
    for_texts = [name for name in text_options if name != "memory_limit"]
    if for_texts and kind != "text" and not text_columns(parts[0].X, text, columns):
        raise ValueError(f"{for_texts[0]} is for texts, and X holds none. Leave it out.")
    contest = Contest(list(named) or None, k, cv, classifier, metric, progress)
    return run_contest(parts, contest, Plan.of(options, parts[0], Purpose.COMPARE, kind))


def _parts(rows: Rows, test: object, layer: str | None) -> list[Rows]:
    """Return the training set and any test set, without the columns that have other roles."""
    parts = [rows]
    if test is not None:
        if not (isinstance(test, tuple | list) and len(test) == 2):
            raise ValueError("test must be a pair. Give it as (X_test, y_test).")
        parts.append(Rows(*test))
    parts = [unpacked(part, layer) for part in parts]
    if parts[1:] and parts[1].feature_names not in (None, parts[0].feature_names):
        raise ValueError(
            "X and the test set have different var_names. Give both the same, in one order."
        )
    if any(is_dask(part.X) for part in parts):
        raise ValueError("compare needs all the rows at once. Give it a sample, computed.")
    if any(part.y is None for part in parts):
        raise ValueError("compare needs labels for all the rows. Give y.")
    named = role_columns(rows, column_names(rows.X)) if is_frame(rows.X) else {}
    parts = list(map(with_named_columns, parts))
    for part in parts:
        check_indexes(part)
    if named and test is not None and is_frame(X := parts[1].X):
        used = {name for names in named.values() for name in names}
        others = np.flatnonzero([name not in used for name in column_names(X)])
        parts[1] = replace(parts[1], X=take_columns(X, others))
    return parts


def _kind(rows: Rows, methods: Sequence[Method], options: Options) -> Kind:
    """Tell texts by their shape or, for lists, by whether they hold strings."""
    if isinstance(rows, AnnotatedRows):
        return "matrix"
    X, are_levels = rows.X, bool(methods) and all(method.categorical for method in methods)
    if is_frame(X) or len(getattr(X, "shape", ())) > 1:
        is_one_column = X.shape[1] == 1 and (is_frame(X) or isinstance(X, np.ndarray))
        if is_one_column and not are_levels and "string" in str(arrow_columns(X)[0].type):
            return "text"
    elif isinstance(X, list | tuple):
        filled = (row for row in X if isinstance(row, list | tuple | np.ndarray) and len(row))
        first = next(filled, None)
        if first is None or (not are_levels and all(isinstance(each, str) for each in first)):
            return "text"
    elif not is_stream(X):
        return "text"
    return kind_of(as_container(X, objects=True), replace(options, min_df=None))[0]


def run_contest(parts: list[Rows], contest: Contest, plan: Plan) -> Comparison:
    """Compare methods, with the options of a plan, on a training set and any test set."""
    one_of("metric", contest.metric, METRICS)
    if contest.classifier is not None:
        check_classifier(contest.classifier)
    names, kind, shared = contest.methods, plan.kind, replace(plan.method, name=None)
    if names is None:
        has_text = kind == "text" or bool(text_columns(parts[0].X, plan.text, plan.columns))
        analyzer = plan.analyzer if has_text else None
        names = rivals(kind == "categories" and not has_text, analyzer, shared)
    methods = named_methods(names, shared)
    if kind != "text" and contest.methods is not None:
        has_levels = any(method.categorical for method in methods.values())
        plan = replace(plan, kind="categories" if has_levels else "matrix")
    with noting_warnings() as heard:
        labels = labels_of([part.y for part in parts], plan.label_bins, plan.method.notation())
        if kind == "text" and not all(each.n_rows for each in labels):
            raise ValueError("The training or the test set has no texts. Give each at least one.")
        targets = Targets.of(labels)
        values = np.split(targets.values, [labels[0].n_rows])
        parts = [replace(part, y=own) for part, own in zip(parts, values, strict=False)]
        data = read_data(parts, replace(plan, label_bins=None), list(methods.values()))
        settings, scores = _cross_validate(data, targets, methods, contest, shared)
    return Comparison.of(settings, scores, contest.metric, heard, data.notes)


def _cross_validate(
    data: Data, targets: Targets, methods: dict[str, Method], contest: Contest, shared: Method
) -> tuple[list[tuple[str, int]], Floats]:
    """Return each method and size that was tried, and the scores that `Comparison.of` takes."""
    rows, seed, y = data.rows, shared.random_state, targets.values
    sizes = _sizes(contest.k, max(data.n_features, 1))
    folds = folds_of(rows.X, y, len(rows.y), rows.groups, contest.cv, seed)
    classes = None if contest.classifier is None else targets.plain_classes
    how = classes, seed if len(folds) == 1 else None, contest.metric == "roc_auc"
    n_kept: list[int] = []

    def trials() -> Iterator[object]:
        for fold in folds:
            for offer, columns in _choices(data, fold, list(methods.values()), sizes):
                classifier = contest.classifier
                if classifier is None:
                    classifier = default_classifier(offer.train, seed)
                if y.ndim == 2:
                    classifier = for_several_labels(classifier)
                n_kept.append(len(columns))
                train = offer.train[:, columns], y[fold.train]
                test = offer.test[:, columns], y[fold.test]
                yield delayed(run_trial)(classifier, train, test, *how)

    settings = [("all", 0)] + [(name, size) for name in methods for size in sizes]
    n_trials = len(settings) * len(folds)
    # Starting processes costs a second or two, which small problems would not repay.
    work = data.n_cells * n_trials / 100 if shared.n_threads is None else sys.maxsize
    jobs = min(thread_count(shared.n_threads, work), n_trials)
    with progress_bar("Comparing", n_trials, contest.progress) as advance:
        results = []
        for result in Parallel(jobs, return_as="generator", max_nbytes=None)(trials()):
            results.append(result)
            advance(1, f"fold {(len(results) - 1) // len(settings) + 1} of {len(folds)}")
    settings[0] = ("all", max(n_kept[:: len(settings)]))
    return settings, np.array(results).reshape(len(folds), len(settings), -1, results[0].shape[1])


def _sizes(k: Iterable[int] | int | None, n_features: int) -> list[int]:
    if k is None:
        return [size for size in _SIZES if size < n_features][-_GRID:] or [1]
    given = one_or_several(k)
    sizes = {min(whole_number(Message("Each {k}"), size, least=1), n_features) for size in given}
    if not sizes:
        raise ValueError("k is empty. Give at least one number of features.")
    return sorted(sizes)


def _choices(
    data: Data, fold: Fold, methods: Sequence[Method], sizes: Sequence[int]
) -> Iterator[tuple[FoldFeatures, Array]]:
    """Yield all of a fold's features, then those of each method and size. Methods share counts."""
    offers: dict[object, FoldFeatures] = {}

    def offer_to(method: Method) -> FoldFeatures:
        if (way := way_of_counting(method)) not in offers:
            offers[way] = data.offer(fold, replace(method, min_df=None))
        return offers[way]

    plain = offer_to(replace(methods[0], families=False))
    yield plain, np.arange(plain.train.shape[1])
    for method in methods:
        offer = offer_to(method)
        # A fold's features are counted as a matrix, and each size takes the first of the most.
        plan = Plan(Purpose.COMPARE, "matrix", method, rule=SelectionRule(default_k=sizes[-1]))
        best = choose(offer.counts, plan).best
        if not len(best):
            raise UsageError("No feature is left in a fold's training rows. Lower {min_df}.")
        yield from ((offer, np.sort(best[:size])) for size in sizes)
