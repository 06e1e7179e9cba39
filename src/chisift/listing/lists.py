"""For each class, the features that mark it; and named features in every class."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.checks import one_of, whole_number
from chisift.counting.table import Levels, Table, names_at, shown_names
from chisift.errors import UsageError, warn
from chisift.listing.contrast import Basis, Contrast, ContrastGiven
from chisift.listing.effects import EFFECTS, effects
from chisift.listing.phrases import longest_of_each
from chisift.measures.conditional import class_tests
from chisift.runtime.resources import run, steps, thread_count
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.method import methods_where
from chisift.scoring.ranking import best_first
from chisift.scoring.registry import MEASURES, TWO_BY_TWO, Counted, Measure
from chisift.scoring.task import Task
from chisift.significance.chi_squared import statistic_of
from chisift.significance.fisher import is_testable
from chisift.strings import Strings, Vocabulary

Result = TypeVar("Result")

#: Numbers that are held at a time, of many classes and features.
_BLOCK = 1 << 24
DIRECTIONS = ("present", "absent", "both")
#: For one level against all the others, each categorical measure is one of these.
_FOR_LEVELS = {"chi2_categorical": "chi2_docs", "info_gain_categorical": "info_gain"}


@dataclass(frozen=True)
class Listing:
    """Which lists are wanted: the arguments of `Counts.top`."""

    n: int = 10
    classes: object = None
    against: object = None
    direction: str = "present"
    details: bool = False
    distinct: bool = False

    def __post_init__(self) -> None:
        whole_number("n", self.n, least=1)
        one_of("direction", self.direction, DIRECTIONS)
        if isinstance(self.classes, Iterable) and not isinstance(self.classes, str | bytes):
            object.__setattr__(self, "classes", list(dict.fromkeys(self.classes)))


@dataclass(frozen=True)
class Lists:
    """The lists of all the classes, as one table."""

    method: str
    columns: dict[str, Array]
    #: For each class, what ``in_class`` and ``outside`` are out of.
    margins: dict[object, tuple[float, float]]
    #: For each row: whether the feature's absence marks the class, and whether p is only rough.
    absent: Flags
    rough: Flags
    #: Each row's column in the table as it was tested.
    at: Array
    warnings: Sequence[str] = ()
    #: Whether the tests allow for covariates, so that the order follows p.
    is_given: bool = False

    @property
    def lengths(self) -> Floats:
        """What bars show: the scores or, given covariates, those that the p-values bear out."""
        return statistic_of(self.columns["log10_p"]) if self.is_given else self.columns["score"]


def class_lists(task: Task, listing: Listing) -> Lists:
    """List the best features of each class."""
    table = task.table
    if listing.distinct and table.kind != "text":
        raise UsageError("{distinct:True} folds n-grams, and these are no texts. Leave it out.")

    def best(contrast: Contrast) -> Array:
        columns, merit = contrast.candidates(
            listing.direction, None if listing.distinct else listing.n
        )
        if listing.distinct:
            return _distinct(table, contrast, columns, merit, listing.n)
        return columns[best_first(merit, listing.n, columns)]

    return _lists(task, listing, best)


def in_every_class(task: Task, listing: Listing, wanted: Sequence[object]) -> Lists:
    """List some features, or all the levels of some columns, each in every class in turn."""
    features, names = _found(task.table, wanted)
    levels, columns = task.table.levels, features
    if levels is not None:
        present = Crosstab.of(task.table, Counted.DOC_FREQ).totals > 0
        present &= ~levels.is_missing | (task.missing == "level")
        columns = np.concatenate([_levels_of(levels, j, present) for j in features.tolist()])
        names = column_names(task.table, columns)
    lists = _lists(task, listing, lambda contrast: columns, names)
    order = np.argsort(lists.columns.pop("rank"), kind="stable")
    inside, outside = lists.columns["in_class"], lists.columns["outside"]
    with np.errstate(invalid="ignore"):
        found = lists.columns | {"class_rate": inside / (inside + outside)}
    found = {name: column[order] for name, column in found.items()}
    return replace(
        lists,
        columns=found,
        absent=lists.absent[order],
        rough=lists.rough[order],
        at=lists.at[order],
    )


def marked_classes(task: Task, features: Array, details: bool) -> dict[str, Array]:
    """Return, for some features, the class that each marks most, and perhaps its effect there."""

    def marking(contrast: Contrast) -> Floats:
        pull = contrast.pull(features)
        return np.array([pull, *(effects(contrast.shown(features)).values() if details else ())])

    classes, marked = task.table.classes.tolist(), np.full(len(features), -1)
    best = np.array(
        [np.zeros(len(features)), *(np.full(len(features), np.nan) for _ in EFFECTS if details)]
    )
    for some in steps(len(classes), max(2, _BLOCK // max(best.size, 1))):
        numbers = list(range(some.start, some.stop))
        for c, found in zip(numbers, _for_each(task, numbers, None, False, marking), strict=True):
            wins = found[0] > best[0]
            best[:, wins], marked[wins] = found[:, wins], c
    marks = np.fromiter([*classes, None], object)[marked]
    return {"marks": marks} | dict(zip(EFFECTS, best[1:], strict=False))


def has_top(method: str) -> bool:
    """Return whether a method gives a score for one class."""
    return MEASURES[_FOR_LEVELS.get(method, method)].counts in (*TWO_BY_TWO, Counted.VALUES)


def column_names(table: Table, columns: Array) -> Array:
    """Return the names of some of a table's columns: features, or ``feature = level``."""
    if table.levels is None:
        return shown_names(table, columns)
    features = names_at(table.names, table.levels.feature_indices[columns])
    levels = table.levels.values.take(columns).to_pylist()
    shown = ("(missing)" if level is None else level for level in levels)
    return np.array(
        [f"{name} = {level}" for name, level in zip(features, shown, strict=True)], object
    )


def _lists(
    task: Task,
    listing: Listing,
    pick: Callable[[Contrast], Array],
    names: Array | None = None,
) -> Lists:
    table = task.table
    chosen = _class_numbers(table, listing.classes)
    rival = None if listing.against is None else _rival(table, listing.against, chosen)
    chosen = [c for c in chosen if c != rival]

    def listed(contrast: Contrast) -> tuple[dict[str, Array], tuple[float, float]]:
        columns = pick(contrast)
        lines = {"rank": np.arange(1, len(columns) + 1), "feature": columns}
        return lines | contrast.lines(columns, listing.details), contrast.margins

    done = _for_each(task, chosen or [0], rival, listing.details, listed)
    parts, margins = zip(*done, strict=True)
    lengths = [len(part["rank"]) for part in parts[: len(chosen)]]
    found = {
        name: np.concatenate([part[name] for part in parts])[: sum(lengths)] for name in parts[0]
    }
    at = found["feature"]
    found["feature"] = column_names(table, at) if names is None else np.tile(names, len(chosen))
    counts = np.concatenate([found["in_class"], found["outside"]])
    if (counts % 1 == 0).all() and (counts < 2**53).all():
        found |= {name: found[name].astype(np.int64) for name in ("in_class", "outside")}
    absent, rough, labels = found.pop("absent"), found.pop("rough"), table.classes[chosen]
    columns = {"class": np.repeat(labels, lengths)} | found
    return Lists(
        task.measure.name,
        columns,
        dict(zip(labels.tolist(), margins, strict=False)),
        absent,
        rough,
        at,
        is_given=task.method.conditional,
    )


def _for_each(
    task: Task,
    classes: list[int],
    rival: int | None,
    adjusts: bool,
    work: Callable[[Contrast], Result],
) -> list[Result]:
    """Do some work on each class's contrast. If it ``adjusts`` p-values, they must be valid."""
    table, request = task.table, task.method
    measure, allowed = _per_class_measure(table, task.measure.name), task.eligible
    holes = None
    if (levels := table.levels) is not None and task.missing != "level":
        allowed, of_feature = ~levels.is_missing, np.full(table.n_features, table.n_columns)
        of_feature[levels.feature_indices[levels.is_missing]] = np.flatnonzero(levels.is_missing)
        holes = of_feature[levels.feature_indices]

    def crosstabs(part: Table) -> tuple[Crosstab, Crosstab]:
        scored = Crosstab.of(part, measure.counts, request.yates)
        beside = Counted.TOKENS if part.cells.doc_freq is None else Counted.DOC_FREQ
        return scored, Crosstab.of(part, beside) if measure.counts is Counted.SUMS else scored

    def row(c: int) -> tuple[tuple[Crosstab, Crosstab], int]:
        return (whole, c) if rival is None else (crosstabs(table.pair(c, rival)), 0)

    whole = crosstabs(table)
    is_whole = (adjusts if request.exact is None else request.exact) and not request.tests_rows
    is_whole = is_whole and measure.has_exact_test and is_testable(whole[0], request.exact)
    allowed = np.ones(table.n_columns, np.bool_) if allowed is None else allowed
    basis = Basis(measure, allowed, bool(request.exact), is_whole, holes)
    if request.tests_rows:
        tests = zip(class_tests(task, classes, rival), classes, strict=True)
        return [work(ContrastGiven(basis, *row(c), test)) for test, c in tests]
    threads = thread_count(request.n_threads, 4 * len(table.cells.columns))
    return run(lambda c: work(Contrast(basis, *row(c))), classes, threads)


def _distinct(table: Table, contrast: Contrast, columns: Array, merit: Array, n: int) -> Array:
    """Return the best terms, one for each phrase. Enough are read that few pieces lie beyond."""
    by_word, reach = table.settings["analyzer"] == "word", 20 * n
    while True:
        pool = best_first(merit, reach, columns)
        terms, tables = names_at(table.names, columns[pool]).tolist(), contrast.shown(columns[pool])
        units = [term.split(" ") if by_word else term for term in terms]
        longest = longest_of_each(units, tables.a.tolist(), tables.b.tolist())
        if len(longest) >= 4 * n or len(pool) == len(columns):
            return columns[pool[sorted(longest[:n])]]
        reach *= 4


def _found(table: Table, wanted: Sequence[object]) -> tuple[Array, Array]:
    """Return the numbers and names of features. A term that never occurs is past the last."""
    if table.names is not None and table.kind == "text":
        numbers = term_numbers(table, wanted)
        names, occurs = np.array(list(map(str, wanted)), object), numbers < table.n_features
        names[occurs] = shown_names(table, numbers[occurs])
        listed = {*table.settings["stop_words"]}
        spelt = str.lower if table.settings["lowercase"] else str
        is_stop = np.array([spelt(str(each)) in listed for each in wanted])
        if stops := ", ".join(repr(wanted[i]) for i in np.flatnonzero(is_stop).tolist()):
            others = (
                " What is shown is of other words with that stem." * (is_stop & occurs).any().item()
            )
            warn(
                "{stop_words} left {stops} out of these counts.{others}", stops=stops, others=others
            )
        if not (occurs | is_stop).all():
            unseen = ", ".join(map(repr, names[~occurs & ~is_stop]))
            warn(
                "No text has {unseen}. A phrase is a term only within {ngram_range}.", unseen=unseen
            )
        return numbers, names
    names = names_at(table.names, np.arange(table.n_features)).tolist()
    known: dict[object, int] = {j: j for j in range(len(names))} | {
        name: j for j, name in enumerate(names)
    }
    for each in wanted:
        if each not in known:
            one_of("feature", each, names)
    numbers = np.array([known[each] for each in wanted])
    return numbers, names_at(table.names, numbers)


def _levels_of(levels: Levels, feature: int, present: Flags) -> Array:
    """Return a feature's bins in their order, or its levels by value; the missing one is last."""
    columns = np.flatnonzero((levels.feature_indices == feature) & present)
    if feature in levels.binned:
        return columns
    names = levels.values.take(columns).to_pylist()
    try:
        keys = [math.inf if name is None else float(name) for name in names]
        return columns[np.argsort(keys)]
    except ValueError:
        return columns[sorted(range(len(names)), key=lambda i: (names[i] is None, names[i]))]


def term_numbers(table: Table, terms: Sequence[object]) -> Array:
    """Return the numbers of terms; one that never occurs is past the last."""
    assert table.names is not None
    found = Vocabulary.of(table.names).find(Strings.of(list(map(str, terms))).spans())
    return np.minimum(found.astype(np.int64), table.n_features)


def _per_class_measure(table: Table, method: str) -> Measure:
    if not has_top(method):
        per_class = methods_where(lambda each: each.counts in TWO_BY_TWO)
        possible = per_class if table.levels is None else ", ".join(_FOR_LEVELS)
        raise ValueError(
            f"{method!r} gives no score for one class, so it has no top features by "
            f"class. Rank with it overall, or choose from: {possible}."
        )
    return MEASURES[_FOR_LEVELS.get(method, method)]


def _class_numbers(table: Table, labels: object) -> list[int]:
    known = table.classes.tolist()
    if labels is None:
        return list(range(len(known)))
    wanted: Sequence[object] = labels if isinstance(labels, list) else [labels]
    numbers = {label: c for c, label in reversed(list(enumerate(known)))}
    for label in wanted:
        if label not in numbers:
            one_of("class", label, known)
    return [numbers[label] for label in wanted]


def _rival(table: Table, against: object, chosen: list[int]) -> int:
    (other,) = _class_numbers(table, [against])
    if table.multilabel:
        raise UsageError(
            "With several labels a row, a row may be in both classes, so {against} has no "
            "meaning. Leave it out to test each label against the rest."
        )
    if chosen == [other]:
        raise ValueError(f"Cannot compare the class {against!r} with itself. Name another.")
    return other
