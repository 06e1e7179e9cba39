"""Lists by class: the features that mark each, and named features in all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.table import CountTable, TermTable, names_at, shown_names
from chisift.data.strings import Strings, Vocabulary
from chisift.errors import UsageError, one_of, warn, whole_number
from chisift.kernels.runtime.resources import run, steps, thread_count
from chisift.stats.contrast import FOR_LEVELS, AdjustedContrast, Contrast, Contrasts
from chisift.stats.measures.adjusted import adjusted_tests
from chisift.stats.measures.pvalues import too_few
from chisift.stats.method import methods_where
from chisift.stats.rank import notes_of
from chisift.stats.ranking import best_first
from chisift.stats.registry import MEASURES, TWO_BY_TWO, Counted
from chisift.stats.task import Task

# Folding the pieces of one repeated phrase into its longest.

#: Two tables are nearly the same if they differ by at most this share of the larger's rows.
_NEARLY = 0.15


def longest_of_each(
    terms: Sequence[Sequence[str]], inside: Sequence[float], outside: Sequence[float]
) -> list[int]:
    """Return, for each group of terms in the order of its first, the position of its longest.

    A term is its words or its characters. Two are of one group if they overlap and have nearly the
    same counts, or if a chain of such terms joins them.

    >>> terms = [term.split() for term in ("new", "new york", "york city", "new car")]
    >>> longest_of_each(terms, [9, 9, 9, 2], [1, 1, 0, 0])
    [1, 3]
    """
    beginning, group = defaultdict(list), list(range(len(terms)))
    for i, term in enumerate(terms):
        beginning[term[0]].append(i)

    def first(i: int) -> int:
        while group[i] != i:
            group[i] = group[group[i]]
            i = group[i]
        return i

    for i, term in enumerate(terms):
        for start, unit in enumerate(term):
            for j in beginning[unit]:
                apart = abs(inside[i] - inside[j]) + abs(outside[i] - outside[j])
                larger = max(inside[i] + outside[i], inside[j] + outside[j])
                shared = min(len(term) - start, len(terms[j]))
                if apart <= _NEARLY * larger and term[start : start + shared] == terms[j][:shared]:
                    earlier, later = sorted((first(i), first(j)))
                    group[later] = earlier
    longest: dict[int, int] = {}
    for i, term in enumerate(terms):
        if len(term) > len(terms[longest.setdefault(first(i), i)]):
            longest[first(i)] = i
    return list(longest.values())


# For each class, the features that mark it; and named features in every class.

Result = TypeVar("Result")

#: Numbers that are held at a time, of many classes and features.
_BLOCK = 1 << 24
DIRECTIONS = ("present", "absent", "both")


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
    #: For each row, whether the feature's absence marks the class.
    absent: Flags
    #: Each row's column in the table as it was tested.
    at: Array
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: Whether the tests allow for covariates or groups, so that the order follows p.
    is_by_p: bool = False


def class_lists(task: Task, listing: Listing) -> Lists:
    """List the best features of each class."""
    table = task.table
    if listing.distinct and not isinstance(table, TermTable):
        raise UsageError("{distinct:True} folds n-grams, and these are no texts. Leave it out.")

    def best(contrast: Contrast) -> Array:
        columns, merit = contrast.candidates(
            listing.direction, None if listing.distinct else listing.n
        )
        if listing.distinct:
            return _distinct(table, contrast, columns, merit, listing.n)
        return columns[best_first(merit, listing.n, columns)]

    return _lists(task, listing, best)


def in_every_class(task: Task, listing: Listing, features: Array, names: Array) -> Lists:
    """List some features, or all the levels of some columns, each in every class in turn."""
    levels, columns = task.table.levels, features
    if levels is not None and task.method.categorical:
        is_listed = (task.table.doc_freq() > 0) & ~levels.is_absent_term
        is_listed &= ~levels.is_missing | (task.missing == "level")
        columns = np.concatenate([np.arange(*levels.starts[j : j + 2]) for j in features.tolist()])
        columns = columns[is_listed[columns]]
        names = column_names(task.table, columns)
    lists = _lists(task, listing, lambda contrast: columns, names, features)
    order = np.argsort(lists.columns.pop("rank"), kind="stable")
    inside, outside = lists.columns["in_class"], lists.columns["outside"]
    with np.errstate(invalid="ignore"):
        found = lists.columns | {"class_rate": inside / (inside + outside)}
    found = {name: column[order] for name, column in found.items()}
    return replace(lists, columns=found, absent=lists.absent[order], at=lists.at[order])


def marked_classes(task: Task, features: Array, details: bool) -> dict[str, Array]:
    """Return, for some features, the class that each marks most, and perhaps its effect there."""

    def marking(contrast: Contrast) -> dict[str, Array]:
        return {"residual": contrast.residuals(features)} | (
            contrast.shares(features) | contrast.effects(features) if details else {}
        )

    classes, marked = task.table.classes.tolist(), np.full(len(features), -1)
    shared, best = Contrasts(task, None), {"residual": np.zeros(len(features))}
    for some in steps(len(classes), max(2, _BLOCK // max(8 * len(features), 1))):
        numbers = list(range(some.start, some.stop))
        for c, found in zip(numbers, _for_each(shared, numbers, marking), strict=True):
            wins = found["residual"] > best["residual"]
            marked[wins] = c
            for name, values in found.items():
                is_any = wins | (name == "groups")  # which is the same in every class
                best[name] = np.where(is_any, values, best.get(name, np.nan))
    del best["residual"]
    best |= {"groups": best["groups"].astype(np.int64)} if "groups" in best else {}
    return {"marks": np.fromiter([*classes, None], object)[marked]} | best


def telling_levels(task: Task, features: Array) -> dict[str, Array]:
    """Return, for some columns, the level that marks a class most, with its rows, rate and lift."""
    task = replace(task, is_full=True)
    levels, shared = task.table.levels, Contrasts(task, None)
    assert levels is not None
    at = np.flatnonzero(np.isin(levels.feature_indices, features) & shared.allowed)
    # Of two classes an analyst asks after the rarer, whose rates say all about the other's.
    sizes, classes = task.table.class_sizes, task.table.classes
    listed = [int(sizes.argmin())] if task.n_tests == 1 else list(range(len(sizes)))
    best, marked = np.zeros(len(at)), np.zeros(len(at), np.int64)
    found: dict[str, Array] = {
        name: np.full(len(at), np.nan) for name in ("rows", "class_rate", "rest_rate", "lift")
    }

    def marking(contrast: Contrast) -> tuple[Floats, dict[str, Array]]:
        return contrast.residuals(at), contrast.segments(at)

    for c, (residuals, segments) in zip(listed, _for_each(shared, listed, marking), strict=True):
        wins = residuals > best
        best[wins], marked[wins] = residuals[wins], c
        for name in found.keys() & segments.keys():
            found[name][wins] = segments[name][wins]
    order = np.lexsort((-best, levels.feature_indices[at]))
    order = order[best[order] > 0]
    owners, firsts = np.unique(levels.feature_indices[at[order]], return_index=True)
    place = np.full(task.table.n_features, -1)
    place[owners], order = np.arange(len(owners)), order[firsts]
    named = {"level": levels.names(at[order]), "marks": classes[marked[order]].tolist()}
    columns = {name: np.fromiter([*cells, None], object) for name, cells in named.items()}
    columns |= {name: np.append(values[order], np.nan) for name, values in found.items()}
    return {name: column[place[features]] for name, column in columns.items()}


def has_top(method: str) -> bool:
    """Return whether a method gives a score for one class."""
    return MEASURES[FOR_LEVELS.get(method, method)].counts in (*TWO_BY_TWO, Counted.VALUES)


def column_names(table: CountTable, columns: Array) -> Array:
    """Return the names of some of a table's columns: features, or ``feature = level``."""
    if table.levels is None:
        return shown_names(table, columns)
    levels = table.levels
    features = names_at(table.names, levels.feature_indices[columns]).tolist()
    parts = zip(features, levels.names(columns), levels.is_term[columns].tolist(), strict=True)
    return np.array(
        [name if is_term else f"{name} = {level}" for name, level, is_term in parts], object
    )


def _lists(
    task: Task,
    listing: Listing,
    pick: Callable[[Contrast], Array],
    names: Array | None = None,
    looked_up: Array | None = None,
) -> Lists:
    """List the columns that ``pick`` gives each class. Those of a lookup come with their names."""
    table, method = task.table, task.method
    _require_class_scores(table, task.measure.name)
    chosen = _class_numbers(table, listing.classes)
    rival = None if listing.against is None else _rival(table, listing.against, chosen)
    chosen, shared = [c for c in chosen if c != rival], Contrasts(task, rival)

    def listed(contrast: Contrast) -> tuple[dict[str, Array], tuple[float, float], float]:
        columns = pick(contrast)
        lines = {"rank": np.arange(1, len(columns) + 1), "feature": columns}
        lines |= contrast.lines(columns, listing.details)
        return lines, contrast.margins, contrast.least_log10_p

    parts, margins, least = zip(*_for_each(shared, chosen or [0], listed), strict=True)
    lengths = [len(part["rank"]) for part in parts[: len(chosen)]]
    found = {
        name: np.concatenate([part[name] for part in parts])[: sum(lengths)] for name in parts[0]
    }
    at = found["feature"]
    if names is not None:
        found["feature"] = np.tile(names, len(chosen))
    else:
        found["feature"] = column_names(table, at) if shared.has_levels else shown_names(table, at)
    counts = np.concatenate([found["in_class"], found["outside"]])
    if (counts % 1 == 0).all() and (counts < 2**53).all():
        found |= {
            name: found[name].astype(np.int64)
            for name in ("in_class", "outside", "rows")
            if name in found
        }
    absent, labels = found.pop("absent"), table.classes[chosen]
    n_tests = int(np.count_nonzero(shared.allowed))
    notes = [*notes_of(task, shared.why_no_pvalues, looked_up), *too_few(task, min(least), n_tests)]
    return Lists(
        task.measure.name,
        {"class": np.repeat(labels, lengths)} | found,
        dict(zip(labels.tolist(), margins, strict=False)),
        absent,
        at,
        list(dict.fromkeys(notes)),
        is_by_p=method.is_adjusted and method.exact and not shared.why_no_pvalues,
    )


def _for_each(
    shared: Contrasts, classes: list[int], work: Callable[[Contrast], Result]
) -> list[Result]:
    """Do some work on each class's contrast."""
    task = shared.task
    if task.method.is_adjusted or task.method.reads_values:
        tests = zip(adjusted_tests(task, classes, shared.rival), classes, strict=True)
        return [work(AdjustedContrast(shared, c, test)) for test, c in tests]
    threads = thread_count(task.method.n_threads, 4 * len(task.table.cells.columns))
    return run(lambda c: work(Contrast(shared, c)), classes, threads)


def _distinct(table: CountTable, contrast: Contrast, columns: Array, merit: Array, n: int) -> Array:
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


def find_features(table: CountTable, wanted: Sequence[object]) -> tuple[Array, Array]:
    """Return the numbers and names of features. A term that never occurs is past the last."""
    if table.names is not None and isinstance(table, TermTable):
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
                "No text has {unseen} as a term. Words that are read apart, as in a phrase or at "
                "a hyphen, make one term only within {ngram_range}.",
                unseen=unseen,
            )
        return numbers, names
    names = names_at(table.names, np.arange(table.n_features)).tolist()
    known: dict[object, list[int]] = {}
    for j, name in enumerate(names):
        known.setdefault(name, []).append(j)
    known = {j: [j] for j in range(len(names))} | known
    for each in wanted:
        if each not in known:
            one_of("feature", each, names)
    numbers = np.array([j for each in wanted for j in known[each]])
    for j in numbers.tolist():
        if table.excluded.get(j):
            template = "{name!r} is not ranked, since {why}."
            raise UsageError(template, name=names[j], why=table.excluded[j])
    return numbers, names_at(table.names, numbers)


def term_numbers(table: CountTable, terms: Sequence[object]) -> Array:
    """Return the numbers of terms; one that never occurs is past the last."""
    assert table.names is not None
    found = Vocabulary.of(table.names).find(Strings.of(list(map(str, terms))).spans())
    return np.minimum(found.astype(np.int64), table.n_features)


def _require_class_scores(table: CountTable, method: str) -> None:
    if not has_top(method):
        per_class = methods_where(lambda each: each.counts in TWO_BY_TWO)
        possible = per_class if table.levels is None else ", ".join(FOR_LEVELS)
        raise ValueError(
            f"{method!r} gives no score for one class, so it has no top features by "
            f"class. Rank with it overall, or choose from: {possible}."
        )


def _class_numbers(table: CountTable, labels: object) -> list[int]:
    known = table.classes.tolist()
    if labels is None:
        return list(range(len(known)))
    wanted: Sequence[object] = labels if isinstance(labels, list) else [labels]
    numbers = {label: c for c, label in reversed(list(enumerate(known)))}
    for label in wanted:
        if label not in numbers:
            one_of("class", label, known)
    return [numbers[label] for label in wanted]


def _rival(table: CountTable, against: object, chosen: list[int]) -> int:
    (other,) = _class_numbers(table, [against])
    if table.multilabel:
        raise UsageError(
            "With several labels a row, a row may be in both classes, so {against} has no "
            "meaning. Leave it out to test each label against the rest."
        )
    if chosen == [other]:
        raise ValueError(f"Cannot compare the class {against!r} with itself. Name another.")
    return other
