"""For each class, the features that mark it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.checks import one_of, whole_number
from chisift.counting.table import Table, names_at
from chisift.errors import UsageError
from chisift.runtime.resources import run, thread_count
from chisift.scoring.evidence import Evidence
from chisift.scoring.ranking import best_first
from chisift.scoring.registry import MEASURES, Counted, Measure
from chisift.scoring.request import methods_where
from chisift.scoring.tails import log10_pvalues
from chisift.scoring.tally import Tally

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


def class_lists(evidence: Evidence, listing: Listing) -> Lists:
    """List the best features of each class, against the rest or against one other class."""
    table, request = evidence.table, evidence.request
    n, against, direction = listing.n, listing.against, listing.direction
    measure = _per_class_measure(table, request.measure.name)
    eligible, chosen = evidence.eligible, _class_numbers(table, listing.classes)
    if table.levels is not None and evidence.missing != "level":
        eligible = table.levels.values.is_valid().to_numpy(zero_copy_only=False)
    if against is not None:
        other = _rival(table, against, chosen)
        chosen = [c for c in chosen if c != other]

    def tallies(part: Table) -> tuple[Tally, Tally]:
        """Return what is scored, and what is shown beside the score."""
        scored = Tally.of(part, measure.counts, request.yates)
        shown = Tally.of(part, Counted.PRESENCE) if measure.counts is Counted.SUMS else scored
        return scored, shown

    def best_of(c: int) -> tuple[Array, ...]:
        (scored, shown), row = (whole, c) if whole else (tallies(table.pair(c, other)), 0)
        columns, score = _best_of_class(scored, row, measure, n, eligible, direction)
        inside = _values_at(shown, row, columns)
        margins[c] = (float(shown.sizes[row]), float(shown.n - shown.sizes[row]))
        return columns, score, inside, np.maximum(shown.totals[columns] - inside, 0)

    margins: dict[int, tuple[float, float]] = {}
    whole = tallies(table) if against is None else ()
    found = run(best_of, chosen, thread_count(request.n_threads, 4 * len(table.cells.columns)))
    lengths = [len(part[0]) for part in found]
    columns, score, inside, outside = (
        np.concatenate([np.empty(0), *(part[i] for part in found)]) for i in range(4)
    )
    if all((side % 1 == 0).all() and (side < 2**53).all() for side in (inside, outside)):
        inside, outside = inside.astype(np.int64), outside.astype(np.int64)
    data = {
        "class": np.repeat(table.classes[chosen], lengths),
        "rank": np.array([rank + 1 for length in lengths for rank in range(length)], np.int64),
        "feature": _column_names(table, columns.astype(np.int64)),
        "score": score,
        "log10_p": log10_pvalues(score, 1) if measure.is_test else np.full(len(score), np.nan),
        "in_class": inside,
        "outside": outside,
    }
    labels = table.classes.tolist()
    return Lists(request.measure.name, data, {labels[c]: margins[c] for c in chosen})


def has_top(method: str) -> bool:
    """Return whether a method gives a score for one class."""
    return "round_robin" in MEASURES[_FOR_LEVELS.get(method, method)].combines


def _per_class_measure(table: Table, method: str) -> Measure:
    if not has_top(method):
        per_class = methods_where(lambda each: "round_robin" in each.combines)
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
    wanted = labels if isinstance(labels, list) else [labels]
    for label in wanted:
        one_of("class", label, known)
    return [known.index(label) for label in wanted]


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


def _best_of_class(
    tally: Tally, c: int, measure: Measure, n: int, eligible: Flags | None, direction: str
) -> tuple[Array, Floats]:
    """Return the columns and scores of a class's best features."""
    if direction != "present":
        tally, c = _with_every_cell(tally, c), 0
    cells = tally.cells_of(c)
    columns, tables = tally.features[cells], tally.tables_of(cells)
    score = tables.evaluate(measure.formula)
    listed = tables.flipped.marks if direction == "absent" else tables.marks
    if direction == "both":
        listed |= tables.flipped.marks
    listed &= (tables.m > 0) & (score > -np.inf)
    at = np.flatnonzero(listed if eligible is None else listed & eligible[columns])
    merit = score[at]
    if measure.is_signed and direction != "present":
        merit = np.where(tables.delta[at] < 0, -merit, merit)
    at = at[best_first(merit, n, columns[at])]
    return columns[at], score[at]


def _values_at(tally: Tally, c: int, columns: Array) -> Floats:
    """Return a class's values for a few columns."""
    cells, order, values = tally.cells_of(c), np.argsort(columns), np.zeros(len(columns))
    stored = np.flatnonzero(np.isin(tally.features[cells], columns)) + cells.start
    values[order[np.searchsorted(columns[order], tally.features[stored])]] = tally.values[stored]
    return values


def _with_every_cell(tally: Tally, c: int) -> Tally:
    """Return the tally of one class, with a cell for each feature that it lacks too."""
    cells, n_features = tally.cells_of(c), len(tally.totals)
    values, occurrences = np.zeros((2, n_features))
    values[tally.features[cells]] = tally.values[cells]
    occurrences[tally.features[cells]] = tally.occurrences[cells]
    return replace(
        tally,
        starts=np.array([0, n_features]),
        features=np.arange(n_features, dtype=np.uint32),
        values=values,
        occurrences=occurrences,
        sizes=tally.sizes[c : c + 1],
    )


def _column_names(table: Table, columns: Array) -> Array:
    if table.levels is None:
        return names_at(table.names, columns)
    features = names_at(table.names, table.levels.owners[columns])
    levels = table.levels.values.take(columns).to_pylist()
    shown = ("(missing)" if level is None else level for level in levels)
    return np.array(
        [f"{name} = {level}" for name, level in zip(features, shown, strict=True)], object
    )
