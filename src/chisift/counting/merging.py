"""Adding tables: classes, features and levels are matched by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Bytes, Plain, offsets_of
from chisift.counting.cells import Cells
from chisift.counting.editions import joint_rules
from chisift.counting.forms import added_forms
from chisift.counting.table import KINDS, Levels, Scale, Table, names_at
from chisift.errors import Message, Option
from chisift.inputs.labels import all_classes
from chisift.strings import Strings, Vocabulary, in_order

if TYPE_CHECKING:
    import pyarrow as pa


def merge(tables: Sequence[Table], warned: bool = False) -> Table:
    """Return the table that one pass over all the tables' rows would have given.

    ``warned`` says that `check_addable` has seen them.
    """
    if len(tables) == 1:
        return tables[0]
    settings = _joint_settings(tables, warned)
    names, n_features, moves = _match_features(tables)
    forms = added_forms([table.forms for table in tables], moves)
    levels = None
    if tables[0].levels is not None:
        levels, moves = _match_levels(tables, moves)
    moved = [
        table.cells if move is None else table.cells.renumbered(move)
        for table, move in zip(tables, moves, strict=True)
    ]
    total = add_aligned(
        [
            replace(table, cells=cells, names=names, n_features=n_features, levels=levels)
            for table, cells in zip(tables, moved, strict=True)
        ]
    )
    total = replace(total, settings=settings, forms=forms)
    if levels is None or levels.implied is None:
        return total
    kept = np.flatnonzero(~levels.implied[total.cells.columns])
    return replace(total, cells=total.cells.pick(kept, np.searchsorted(kept, total.cells.starts)))


def check_addable(one: Table, other: Table) -> None:
    """Raise or warn as merging two tables would, without the work of matching terms or levels."""
    _joint_settings([one, other], warned=False)
    all_classes([one.classes, other.classes])
    if one.kind != "text":
        _, _, moves = _match_features([one, other])
        if one.levels is not None:
            _match_columns([one, other], moves)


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


def side_by_side(tables: Sequence[Table]) -> Table:
    """Join tables of the same rows and different, unnamed features."""
    if not all(table.levels and table.levels.implied is not None for table in tables):
        tables = [table.in_full() for table in tables]
    first = tables[0]
    columns = offsets_of(np.array([table.n_columns for table in tables]))
    features = offsets_of(np.array([table.n_features for table in tables])).tolist()
    parts = [
        replace(table.cells, columns=table.cells.columns + np.uint32(start))
        for table, start in zip(tables, columns[:-1], strict=True)
    ]
    n_subsets = first.cells.n_rows
    cells = Cells.stack(parts).added(
        np.tile(np.arange(n_subsets), len(tables)), n_subsets, columns[-1]
    )
    placed = [(t.levels, at) for t, at in zip(tables, features, strict=False) if t.levels]
    if not placed:
        return replace(first, cells=cells, n_features=features[-1])
    implied = [each.implied for each, _ in placed if each.implied is not None]
    levels = Levels(
        np.concatenate([each.feature_indices + np.uint32(at) for each, at in placed]),
        _joined([each.values for each, _ in placed]),
        {at + j: edges for each, at in placed for j, edges in each.edges.items()},
        np.concatenate([each.scales for each, _ in placed]),
        np.concatenate(implied) if implied else None,
    )
    return replace(first, cells=cells, n_features=features[-1], levels=levels)


def _refusal(difference: str, remedy: str = "Count both in the same way.") -> ValueError:
    return ValueError(Message.of(["These counts cannot be added: ", difference, ". ", remedy]))


def _joint_settings(tables: Sequence[Table], warned: bool) -> Plain:
    """Return the settings of the sum, or raise if the tables were not counted alike."""
    rules: Plain = {}
    if all("edition" in table.settings for table in tables):
        rules = joint_rules([table.settings for table in tables], warned)
    for other in tables[1:]:
        _check_alike(tables[0], other, rules)
    return tables[0].settings | rules


def _check_alike(one: Table, other: Table, settled: Plain) -> None:
    if one.kind != other.kind:
        raise _refusal(f"one is of {KINDS[one.kind]} and the other of {KINDS[other.kind]}")
    if one.labelled != other.labelled:
        raise _refusal("one has labels and the other has none")
    if one.labelled and _are_cut_apart(one.classes, other.classes):
        remedy = Message("{label_bins} needs all the rows at once: count them together.")
        raise _refusal("their labels were cut into classes at different edges", remedy)
    for name, value in one.settings.items():
        others = value if name in settled else other.settings.get(name)
        if value != others or isinstance(value, Integral) != isinstance(others, Integral):
            template = "{option} is {ours!r:.60} in one and {theirs!r:.60} in the other"
            raise _refusal(Message(template, option=Option(name), ours=value, theirs=others))
    if (one.names is None) != (other.names is None):
        raise _refusal("one has feature names and the other has none")
    if one.names is None and one.n_features != other.n_features:
        raise _refusal(f"one has {one.n_features} features and the other {other.n_features}")


def _are_cut_apart(*classes: Array) -> bool:
    """Return whether lists of classes are bins, of which two start alike and end differently."""
    if any(each.dtype.kind not in "OU" for each in classes):
        return False
    names = [list(map(str, each.tolist())) for each in classes]
    if not all(any(name.endswith(", inf)") for name in each) for each in names):
        return False
    bins = {name for each in names for name in each if name.startswith("(")}
    return len({name.partition(", ")[0] for name in bins}) < len(bins)


def _joined(arrays: Sequence["pa.Array"]) -> "pa.Array":
    import pyarrow as pa

    return pa.concat_arrays(arrays)


def _match_features(tables: Sequence[Table]) -> tuple[Strings | None, int, Sequence[Array | None]]:
    """Return all the names, their number, and where each table's features stand among them."""
    first, lists = tables[0], [table.names for table in tables if table.names is not None]
    if all(names == first.names for names in lists):
        return first.names, first.n_features, [None] * len(tables)
    vocabulary = Vocabulary()
    moves = [vocabulary.number(each.spans()) for each in lists]
    names = vocabulary.strings()
    if first.kind == "text":
        names, places = in_order(names, np.arange(len(names)))
        return names, len(names), [places[move] for move in moves]
    for move in moves:
        if len(np.unique(move)) < len(move):
            remedy = "Make the names unique."
            raise _refusal("their features differ and a name occurs twice", remedy)
        if first.kind == "categories" and len(move) < len(names):
            lacking = names.to_list(np.setdiff1d(np.arange(len(names)), move))
            raise _refusal(f"only one has the column {lacking[0]!r}")
    return names, len(names), moves


def _match_columns(
    tables: Sequence[Table], moves: Sequence[Array | None]
) -> tuple[list[Array], dict[int, list[float]], Bytes]:
    """Return where each table's features stand, and the edges and scales that they agree on."""

    def refusal(template: str, j: int, remedy: str) -> ValueError:
        (name,) = names_at(tables[0].names, np.array([j])).tolist()
        return _refusal(Message(template, name=name), remedy)

    parts = [table.levels for table in tables if table.levels is not None]
    places = [np.arange(tables[0].n_features) if move is None else move for move in moves]
    edges, scales = dict(parts[0].edges), parts[0].scales
    for part, place in zip(parts[1:], places[1:], strict=True):
        others = {int(place[j]): cut for j, cut in part.edges.items()}
        for j in edges | others if others != edges else ():
            if set(edges.get(j, ())) != set(others.get(j, ())):
                remedy = "Cut it into bins yourself before counting, or count all its rows at once."
                raise refusal("the bins of column {name!r} differ", j, remedy)
            # A tied value keeps a bin of its own only if it has one in both.
            edges[j] = sorted((Counter(edges[j]) & Counter(others[j])).elements())
        theirs = part.scales[np.argsort(place)]
        lower, scales = np.minimum(scales, theirs), np.maximum(scales, theirs)
        clash = (lower > Scale.EMPTY) & (lower < scales) & (scales > Scale.FLOAT)
        if len(wrong := np.flatnonzero(clash & (scales != Scale.LEVELS))):
            remedy = Message("Give it one type and unit in both, and the same {nominal}.")
            raise refusal("column {name!r} is not read in the same way", wrong[0], remedy)
    return places, edges, scales


def _names_at_edges(edges: dict[int, list[float]], levels: Levels, place: Array) -> "pa.Array":
    """Return the names of a table's levels, with its bins widened to the edges of the sum."""
    import pyarrow as pa

    from chisift.counting.bins import widened

    own = levels.edges.items()
    new = {j: widened(cut, edges[place[j]]) for j, cut in own if cut != edges[place[j]]}
    if not new:
        return levels.values
    pairs = zip(levels.feature_indices.tolist(), levels.values.to_pylist(), strict=True)
    return pa.array([new.get(j, {}).get(name, name) for j, name in pairs], pa.large_string())


def _respelt(
    values: "pa.Array", feature_indices: Array, parts: list[Levels], names: Strings | None
) -> "pa.Array":
    """Return the levels of all the parts, with each feature's dates or truths in one spelling."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from chisift.counting.scales import TRUTHS, spelt_alike

    known = np.concatenate([~part.is_missing for part in parts])
    scales = np.concatenate([part.scales[part.feature_indices] for part in parts])
    sources = np.repeat(np.arange(len(parts)), [len(part.feature_indices) for part in parts])
    is_truth = pc.is_in(values, pa.array(TRUTHS, values.type)).to_numpy(zero_copy_only=False)
    are_mixed = np.intersect1d(
        feature_indices[is_truth], feature_indices[known & (scales <= Scale.FLOAT)]
    )
    for j in np.union1d(are_mixed, feature_indices[scales == Scale.DATE]).tolist():
        at = np.flatnonzero(is_own := known & (feature_indices == j))
        runs = np.split(at, np.flatnonzero(np.diff(sources[at])) + 1)
        alike = spelt_alike(list(map(values.take, runs)), [scales[run[0]] for run in runs])
        if alike is None:
            (name,) = names_at(names, np.array([j])).tolist()
            difference = f"column {name!r} has a day or a time zone in only one"
            raise _refusal(difference, "Give it one type in both.")
        values = pc.replace_with_mask(values, is_own, _joined(alike))
    return values


def _numbered(values: "pa.Array") -> Array:
    """Number distinct values as they first appear."""
    return np.asarray(values.dictionary_encode(null_encoding="encode").indices)


def _match_levels(
    tables: Sequence[Table], moves: Sequence[Array | None]
) -> tuple[Levels, Sequence[Array | None]]:
    """Return all the levels, each feature's as they first appear, and where each table's stand."""
    import pyarrow as pa

    parts = [table.levels for table in tables if table.levels is not None]
    places, edges, scales = _match_columns(tables, moves)
    feature_indices = np.concatenate(
        [place[part.feature_indices] for part, place in zip(parts, places, strict=True)]
    )
    values = _joined(list(map(partial(_names_at_edges, edges), parts, places)))
    values = _respelt(values, feature_indices, parts, tables[0].names)
    keys = feature_indices.astype(np.int64) * len(values) + _numbered(values)
    inverse = _numbered(pa.array(keys))
    examples = np.flatnonzero(np.diff(np.maximum.accumulate(inverse), prepend=-1))
    order = np.argsort(feature_indices[examples], kind="stable")
    examples, ends = examples[order], np.cumsum([len(part.feature_indices) for part in parts])
    moved, implied = np.split(np.argsort(order)[inverse], ends[:-1]), np.zeros(len(order), np.bool_)
    for part, move in zip(parts, moved, strict=True):
        if part.implied is not None:
            implied[move[part.implied]] = True
    feature_indices, values = feature_indices[examples].astype(np.uint32), values.take(examples)
    return Levels(feature_indices, values, edges, scales, implied if implied.any() else None), moved
