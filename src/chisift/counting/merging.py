"""Adding tables: classes, features and values are matched by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeVar

import numpy as np

from chisift.arrays import Array, Plain, offsets_of
from chisift.counting.cells import Cells
from chisift.counting.dispersion import added_dispersion
from chisift.counting.editions import joint_rules
from chisift.counting.forms import added_forms
from chisift.counting.table import CountTable, TermTable
from chisift.counting.units import UNITS, Units
from chisift.errors import Message, Option, cannot_add
from chisift.inputs.labels import all_classes
from chisift.strings import Strings, Vocabulary, in_order

Table = TypeVar("Table", bound=CountTable)

#: Cells that may wait in a `TableSum` in any case. Past that, they wait until they outweigh the
#: first table's, which keeps the total cost linear.
_WAITING = 1 << 19


def merge(tables: Sequence[Table]) -> Table:
    """Return the table that one pass over all the tables' rows would have given."""
    if len(tables) == 1:
        return tables[0]
    settings, first = _joint_settings(tables), tables[0]
    names, n_features, moves = _match_features(tables)
    total = add_aligned(
        [replace(each, names=names, n_features=n_features) for each in first.aligned(tables, moves)]
    )
    dispersion = None
    if len(parts := [table.dispersion() for table in tables if table.dispersion]) == len(tables):
        dispersion = added_dispersion(parts, moves, n_features, total.weight).known
    auxiliary = {
        name: merge([table.auxiliary[name] for table in tables])
        for name in first.auxiliary
        if all(name in table.auxiliary for table in tables)
    }
    return replace(
        total,
        settings=settings,
        dispersion=dispersion,
        auxiliary=auxiliary,
        # What one part did not count of a column, the sum lacks too.
        excluded={
            j if move is None else int(move[j]): why
            for table, move in reversed(list(zip(tables, moves, strict=True)))
            for j, why in table.excluded.items()
        },
        assumptions=frozenset().union(*(table.assumptions for table in tables)),
        forms=added_forms([table.forms for table in tables], moves),
    ).tidied()


@dataclass(frozen=True)
class TableSum:
    """Tables that are known to add, and are added late, so that many take linear time."""

    tables: tuple[CountTable, ...]
    #: The classes of them all, and the number of their cells.
    classes: Array
    n_cells: int

    @classmethod
    def of(cls, table: CountTable) -> "TableSum":
        """Begin a sum."""
        return cls((table,), table.classes, len(table.cells.columns))

    def __add__(self, other: "TableSum") -> "TableSum":
        firsts = [self.tables[0], other.tables[0]]
        _joint_settings([replace(firsts[0], classes=self.classes), firsts[1]])
        if not isinstance(firsts[0], TermTable):  # whose terms always match
            firsts[0].check_alike(firsts, _match_features(firsts)[2])
        # A table that waits must not hold on to its batch of rows.
        ours = self.tables if len(self.tables) > 1 else (firsts[0].detached(),)
        tables = (*ours, *(table.detached() for table in other.tables))
        classes = all_classes([self.classes, other.classes])[0]
        both = TableSum(tables, classes, self.n_cells + other.n_cells)
        is_due = both.n_cells > max(_WAITING, 2 * len(firsts[0].cells.columns))
        return TableSum.of(both.table()) if is_due else both

    def table(self) -> CountTable:
        """Add the tables."""
        return merge(self.tables)


def add_aligned(tables: Sequence[Table]) -> Table:
    """Add tables whose columns mean the same; the last has all the columns."""
    classes, places = all_classes([table.classes for table in tables])
    multilabel = any(table.multilabel for table in tables)
    parts, sizes, targets = [], [], []
    for table, place in zip(tables, places, strict=True):
        parts.append(table.cells)
        sizes.append(table.sizes)
        targets += place.tolist()
        if table.multilabel:
            targets.append(len(classes))
        elif multilabel:  # these classes add up to their share of the whole
            parts.append(table.cells)
            sizes.append(table.sizes)
            targets += [len(classes)] * len(table.classes)
    rows, n_subsets = np.array(targets, np.int64), len(classes) + multilabel
    return replace(
        tables[-1],
        classes=classes,
        multilabel=multilabel,
        sizes=np.bincount(rows, np.concatenate(sizes), n_subsets).astype(np.float64),
        n_rows=sum(table.n_rows for table in tables),
        cells=Cells.stack(parts).added(rows, n_subsets, tables[-1].n_columns),
    )


def side_by_side(tables: Sequence[CountTable]) -> CountTable:
    """Join tables of the same rows and different, unnamed features."""
    from chisift.counting.value_table import ValueTable, values_side_by_side

    first, n_subsets = tables[0], tables[0].cells.n_rows
    columns = offsets_of(np.array([table.n_columns for table in tables]))
    parts = [
        replace(table.cells, columns=table.cells.columns + np.uint32(start))
        for table, start in zip(tables, columns[:-1], strict=True)
    ]
    cells = Cells.stack(parts).added(
        np.tile(np.arange(n_subsets), len(tables)), n_subsets, columns[-1]
    )
    auxiliary = {
        name: side_by_side([t.auxiliary[name] for t in tables]) for name in first.auxiliary
    }
    if of_values := [table for table in tables if isinstance(table, ValueTable)]:
        return replace(values_side_by_side(of_values, cells), auxiliary=auxiliary)  # type: ignore[arg-type]
    dispersion = None
    if first.dispersion is not None:
        # A run of columns knows only its own part of each row's length.
        found = [replace(t.dispersion(), lengths=None) for t in tables if t.dispersion]
        moves = list(map(np.arange, columns[:-1], columns[1:]))
        dispersion = added_dispersion(found, moves, columns[-1], first.weight).known
    n_features = int(columns[-1])
    return replace(
        first, cells=cells, n_features=n_features, dispersion=dispersion, auxiliary=auxiliary
    )


def _joint_settings(tables: Sequence[CountTable]) -> Plain:
    """Return the settings of the sum, or raise if the tables were not counted alike."""
    rules: Plain = {}
    if all(isinstance(table, TermTable) for table in tables):
        rules = joint_rules([table.settings for table in tables])
    for other in tables[1:]:
        _check_alike(tables[0], other, rules)
    return tables[0].settings | rules


def _check_alike(one: CountTable, other: CountTable, settled: Plain) -> None:
    if type(one) is not type(other):
        kinds = (table.kind.replace("matrix", "a matrix") for table in (one, other))
        remedy = "Count both in the same way: for arrays, say which with categorical."
        raise cannot_add("one is of {} and the other of {}".format(*kinds), remedy)
    if one.labelled != other.labelled:
        raise cannot_add("one has labels and the other has none")
    if _design(one) != _design(other):
        raise cannot_add(Message("they do not have the same {given} and {groups}"))
    if one.labelled and _are_cut_apart(one.classes, other.classes):
        remedy = Message("{label_bins} needs all the rows at once: count them together.")
        raise cannot_add("their labels were cut into classes at different edges", remedy)
    for name, value in one.settings.items():
        others = value if name in settled else other.settings.get(name)
        if value != others or isinstance(value, Integral) != isinstance(others, Integral):
            template = "{option} is {ours!r:.60} in one and {theirs!r:.60} in the other"
            raise cannot_add(Message(template, option=Option(name), ours=value, theirs=others))
    if (one.names is None) != (other.names is None):
        raise cannot_add("one has feature names and the other has none")
    if one.names is None and one.n_features != other.n_features:
        raise cannot_add(f"one has {one.n_features} features and the other {other.n_features}")


def _design(table: CountTable) -> tuple[bool, bool]:
    units = table.auxiliary.get(UNITS)
    return (Units.has_strata(units), Units.has_groups(units)) if units else (False, False)


def _are_cut_apart(*classes: Array) -> bool:
    """Return whether lists of classes are bins, of which two start alike and end differently."""
    if any(each.dtype.kind not in "OU" for each in classes):
        return False
    names = [list(map(str, each.tolist())) for each in classes]
    if not all(any(name.endswith(", inf)") for name in each) for each in names):
        return False
    bins = {name for each in names for name in each if name.startswith("(")}
    return len({name.partition(", ")[0] for name in bins}) < len(bins)


def _match_features(
    tables: Sequence[CountTable],
) -> tuple[Strings | None, int, Sequence[Array | None]]:
    """Return all the names, their number, and where each table's features stand among them."""
    first, lists = tables[0], [table.names for table in tables if table.names is not None]
    if all(names == first.names for names in lists):
        return first.names, first.n_features, [None] * len(tables)
    vocabulary = Vocabulary()
    moves = [vocabulary.number(each.spans()) for each in lists]
    names = vocabulary.strings()
    if isinstance(first, TermTable):
        names, places = in_order(names, np.arange(len(names)))
        return names, len(names), [places[move] for move in moves]
    for move in moves:
        if len(np.unique(move)) < len(move):
            raise cannot_add("their features differ and a name occurs twice", "Make names unique.")
        # An absent count is 0, but nothing says which level an absent column would have.
        if type(first) is not CountTable and len(move) < len(names):
            lacking = names.to_list(np.setdiff1d(np.arange(len(names)), move))
            raise cannot_add(f"only one has the column {lacking[0]!r}")
    return names, len(names), moves
