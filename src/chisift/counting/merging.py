"""Which tables add, and their sum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from chisift.arrays import Array, Plain, offsets_of
from chisift.counting.cells import Cells, Plane
from chisift.counting.moments import Moments, SecondPass, added_moments
from chisift.counting.table import CountTable, Table, TermTable
from chisift.counting.units import Units
from chisift.data.labels import all_classes
from chisift.data.strings import Strings, Vocabulary, in_order
from chisift.errors import Message, Option, UsageError, cannot_add
from chisift.text.forms import added_forms

# Whether counts of text were made by the same rules, beyond what their options say.


def same_rules(one: Plain, other: Plain) -> bool:
    """Return whether two settings have one edition of the rules and one release of the stemmer."""
    return all(one.get(name) == other.get(name) for name in ("edition", "stemmer"))


def joint_rules(settings: Sequence[Plain]) -> Plain:
    """Return the tokenizer's digest for a sum of counts with these settings, or raise.

    Counts by other rules must first go through `chisift.counting.upgrading.under_common_rules`.
    """
    first = settings[0]
    # Where the languages differ, the caller's comparison of the options says so more clearly.
    if not all(same_rules(first, each) or each["stem"] != first["stem"] for each in settings):
        raise UsageError(
            "These counts cannot be added: they were made by different releases of chisift or "
            "PyStemmer. Count the older texts again."
        )
    digests = {each["digest"] for each in settings} - {None}
    # A digest without a scheme was made in another way, so it compares only with its like.
    schemes = {digest.rpartition(":")[0] for digest in digests}
    if len(digests) > len(schemes):
        raise UsageError(
            "These counts cannot be added: {tokenizer} is not the same function in both. "
            "Count both in the same way."
        )
    digest = max(digests, key=lambda each: ":" in each, default=None)
    return {"edition": first["edition"], "stemmer": first["stemmer"], "digest": digest}


# Adding tables: classes, features and values are matched by name.

#: Cells that may wait in a `TableSum` in any case. Past that, they wait until they outweigh the
#: first table's, which keeps the total cost linear.
_WAITING = 1 << 19


def merge(tables: Sequence[Table]) -> Table:
    """Return the table that one pass over all the tables' rows would have given."""
    if len(tables) == 1:
        return tables[0]
    settings, first = _joint_settings(tables), tables[0]
    names, n_features, moves = _match_features(tables)
    if any(table.origins is not None for table in tables):
        # Only where every cell is stored can the powers be taken about anything but 0.
        are_dense = all(t.origins is not None for t in tables) and all(m is None for m in moves)
        tables = [table.about(first.origins if are_dense else None) for table in tables]
    total = add_aligned(
        [replace(each, names=names, n_features=n_features) for each in first.aligned(tables, moves)]
    )
    second_pass = None
    if all(table.second_pass for table in tables):
        parts = [table.moments() for table in tables]
        second_pass = SecondPass(added_moments(parts, moves, n_features, total.weight))
    return replace(
        total,
        settings=settings,
        weight_type=joint_weight_type(*(table.weight_type for table in tables)),
        second_pass=second_pass,
        origins=total.origins if Plane.VALUES_1 in total.cells.planes else None,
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
    #: The classes of them all, what their weights are, and the number of their cells.
    classes: Array
    weight_type: str | None
    n_cells: int

    @classmethod
    def of(cls, table: CountTable) -> "TableSum":
        """Begin a sum."""
        return cls((table,), table.classes, table.weight_type, len(table.cells.columns))

    def __add__(self, other: "TableSum") -> "TableSum":
        firsts = [self.tables[0], other.tables[0]]
        so_far = firsts[0]
        if len(self.classes) > len(so_far.classes):
            so_far = replace(so_far, units=replace(so_far.units, labels=self.classes))
        _joint_settings([so_far, firsts[1]])
        weight_type = joint_weight_type(self.weight_type, other.weight_type)
        if not isinstance(firsts[0], TermTable):  # whose terms always match
            firsts[0].check_alike(firsts, _match_features(firsts)[2])
        # A table that waits must not hold on to its batch of rows.
        ours = self.tables if len(self.tables) > 1 else (firsts[0].detached(),)
        tables = (*ours, *(table.detached() for table in other.tables))
        classes = all_classes([self.classes, other.classes])[0]
        both = TableSum(tables, classes, weight_type, self.n_cells + other.n_cells)
        is_due = both.n_cells > max(_WAITING, 2 * len(firsts[0].cells.columns))
        return TableSum.of(both.table()) if is_due else both

    def table(self) -> CountTable:
        """Add the tables."""
        return merge(self.tables)


def add_aligned(tables: Sequence[Table], threads: int = 1) -> Table:
    """Add tables whose columns mean the same; the last has all the columns."""
    multilabel, parts, cells = any(t.multilabel for t in tables), list[Units](), list[Cells]()
    has_rows = any(Plane.ROWS in table.cells.planes for table in tables)
    for table in map(_with_rows, tables) if has_rows else tables:
        # The classes of a table with one label a row add up to its part of the whole.
        is_twice = multilabel and not table.multilabel
        parts.append(table.units.as_multilabel() if is_twice else table.units)
        cells += [table.cells] * (1 + is_twice)
    units, targets = Units.joined(parts)
    total = Cells.sum_of(cells, targets, len(units), tables[-1].n_columns, threads)
    return replace(tables[-1], units=units, cells=total)


def _with_rows(table: Table) -> Table:
    """Return a table that has no weights with its rows as a plane, as one with weights has."""
    planes, sizes = table.cells.planes, table.units.sizes
    if table.plane_of_rows is not Plane.PRESENCE or Plane.PRESENCE not in planes:
        return table
    units = replace(table.units, sizes={**sizes, Plane.ROWS: table.sizes})
    cells = replace(table.cells, planes={**planes, Plane.ROWS: planes[Plane.PRESENCE]})
    return replace(table, units=units, cells=cells)


def joint_weight_type(*types: str | None) -> str | None:
    """Return what the weights of several parts are together."""
    if len(known := set(filter(None, types))) > 1:
        remedy = Message("Count both with the same {weight_type}.")
        raise cannot_add("one has frequency weights and the other sampling weights", remedy)
    return next(iter(known), None)


def side_by_side(tables: Sequence[CountTable], have_whole_lengths: bool = False) -> CountTable:
    """Join tables of the same rows and different, unnamed features.

    A run of columns knows only its own part of each row's length, unless it was told the whole.
    """
    from chisift.counting.value_table import ValueTable, values_side_by_side

    first = tables[0]
    columns = offsets_of(np.array([table.n_columns for table in tables]))
    parts = [
        replace(table.cells, columns=table.cells.columns + np.uint32(start))
        for table, start in zip(tables, columns[:-1], strict=True)
    ]
    cells, n_features, second_pass = Cells.overlaid(parts, columns[-1]), int(columns[-1]), None
    if of_values := [table for table in tables if isinstance(table, ValueTable)]:
        return values_side_by_side(of_values, cells)
    if first.second_pass is not None:
        moments = [table.moments() for table in tables]
        whole = Moments(np.hstack([each.fields for each in moments]))
        if have_whole_lengths and first.second_pass.has_lengths:
            products = np.hstack([np.asarray(each.products) for each in moments])
            whole = Moments(whole.fields, moments[0].lengths, products)
        second_pass = SecondPass(whole)
    origins = [np.zeros(t.n_features) if t.origins is None else t.origins for t in tables]
    return replace(
        first,
        cells=cells,
        n_features=n_features,
        second_pass=second_pass,
        origins=None if all(t.origins is None for t in tables) else np.concatenate(origins),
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
    if len({(t.units.strata is None, t.units.groups is None) for t in (one, other)}) > 1:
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
