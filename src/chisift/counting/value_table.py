"""The counts of a table's distinct values, before anyone has decided what its columns are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chisift.arrays import Array, Bytes, Flags, Floats
from chisift.counting.cells import Cells, remainder
from chisift.counting.table import CountTable, names_at
from chisift.data.columns.encoding import may_round
from chisift.data.columns.options import Declarations, Declared
from chisift.data.columns.unranked import Wording
from chisift.data.columns.values import Values, condensed
from chisift.errors import Message, cannot_add


@dataclass(frozen=True, kw_only=True)
class ValueTable(CountTable):
    """The columns of ``cells`` are the ``values``, in the order that `Values.distinct` gives."""

    kind = "categories"
    noun = "column"

    values: Values
    declared: Declarations
    #: The most bits that each column's numbers have lost, to bound their number.
    dropped_bits: Bytes
    #: For each column, the rows whose number is one more than that of the row above.
    n_steps: Array
    #: How the columns are worded, while it is still open which of them are free text.
    wording: Wording | None = None
    #: The values without cells, at most one a column: see `Cells.filled`.
    implied: Flags | None = None

    @property
    def n_columns(self) -> int:
        return len(self.values)

    def in_full(self) -> Self:
        cells = self.cells.filled(self.units.sizes, self.values.features, self.implied)
        return self if self.implied is None else replace(self, cells=cells, implied=None)

    def value_weights(self) -> Floats:
        """Return the weight of the rows that have each value."""
        weights, features = self.doc_freq(), self.values.features
        if self.implied is not None:
            stored = np.bincount(features, weights, self.n_features)
            weights[self.implied] = remainder(self.weight, stored)[features[self.implied]]
        return weights

    def tidied(self) -> Self:
        """Return the table with its values distinct, in order, and bounded in number."""
        table = self.with_values(self.values)
        may = may_round(self.declared)
        values, dropped_bits = condensed(table.values, table.value_weights, table.dropped_bits, may)
        if values is table.values:
            return table
        return replace(table.with_values(values), dropped_bits=dropped_bits)

    def with_values(self, values: Values) -> Self:
        """Return the table with each of its values replaced. Those that become equal are joined."""
        values, moves = values.distinct()
        cells, implied = self.cells.regrouped(moves, len(values)), None
        if self.implied is not None:
            implied = np.bincount(moves[self.implied], minlength=len(values)) > 0
            cells = cells.without(implied)
        return replace(self, cells=cells, values=values, implied=implied)

    def aligned(self, tables: Sequence[Self], moves: Sequence[Array | None]) -> list[Self]:
        """Return tables that are to be added with all their values, end to end, as their columns.

        Column j of each table is column ``move[j]`` of the sum.
        """
        pairs = _with_places(tables, moves)
        values = Values.stack(
            [replace(t.values, features=at[t.values.features].astype(np.uint32)) for t, at in pairs]
        )
        declared, dropped_bits = self._agreed(pairs)
        n_steps = np.sum([table.n_steps[np.argsort(at)] for table, at in pairs], axis=0)
        wordings = [table.wording for table in tables if table.wording]
        is_surveyed = len(wordings) == len(tables) and all(move is None for move in moves)
        wording = sum(wordings[1:], wordings[0]) if is_surveyed else None
        implied = np.concatenate([_implied(table) for table in tables])
        firsts = np.cumsum([0, *(len(table.values) for table in tables)]).astype(np.uint32)
        return [
            replace(
                table,
                cells=replace(table.cells, columns=table.cells.columns + first),
                values=values,
                declared=declared,
                dropped_bits=dropped_bits,
                n_steps=n_steps,
                wording=wording,
                implied=implied if implied.any() else None,
            )
            for table, first in zip(tables, firsts, strict=False)
        ]

    def check_alike(self, tables: Sequence[Self], moves: Sequence[Array | None]) -> None:
        if any(table.declared.types.any() or table.declared.edges for table in tables):
            self._agreed(_with_places(tables, moves))

    def _agreed(self, pairs: Sequence[tuple["ValueTable", Array]]) -> tuple[Declarations, Bytes]:
        """Return what is declared of the sum's columns, and how far they are rounded."""
        parts = [table.declared.moved(at) for table, at in pairs]
        dropped_bits = np.max([table.dropped_bits[np.argsort(at)] for table, at in pairs], axis=0)

        def refusal(template: str, j: int, remedy: str) -> ValueError:
            (name,) = names_at(self.names, np.array([j])).tolist()
            return cannot_add(Message(template, name=name), remedy)

        types = np.array([part.types for part in parts])
        is_measured = (types == Declared.NUMERIC).any(axis=0) | (dropped_bits > 0)
        for j in np.flatnonzero(is_measured & (types > Declared.NUMERIC).any(axis=0)).tolist():
            remedy = Message("Give it one type in both, and the same {numeric} and {nominal}.")
            raise refusal("column {name!r} is not read in the same way", j, remedy)
        edges, categories = dict[int, list[float]](), dict[int, list[str]]()
        for part in parts:
            for j, cuts in part.edges.items():
                if edges.setdefault(j, cuts) != cuts:
                    remedy = Message("Count both again, with the same {bins}.")
                    raise refusal("the bins of column {name!r} differ", j, remedy)
            for j, levels in part.categories.items():
                categories[j] = list(dict.fromkeys([*categories.get(j, ()), *levels]))
        return Declarations(types.max(axis=0), categories, edges), dropped_bits


def _with_places(
    tables: Sequence[ValueTable], moves: Sequence[Array | None]
) -> list[tuple[ValueTable, Array]]:
    pairs = zip(tables, moves, strict=True)
    return [(table, np.arange(table.n_features) if at is None else at) for table, at in pairs]


def _implied(table: ValueTable) -> Flags:
    return np.zeros(len(table.values), np.bool_) if table.implied is None else table.implied


def values_side_by_side(tables: Sequence[ValueTable], cells: Cells) -> ValueTable:
    """Join the tables of runs of columns of the same rows, whose cells are joined already."""
    firsts = np.cumsum([0, *(table.n_features for table in tables)]).tolist()
    pairs = list(zip(tables, firsts, strict=False))
    values = [replace(t.values, features=t.values.features + np.uint32(at)) for t, at in pairs]
    declared = Declarations(
        np.concatenate([table.declared.types for table in tables]),
        {at + j: levels for t, at in pairs for j, levels in t.declared.categories.items()},
        {at + j: edges for t, at in pairs for j, edges in t.declared.edges.items()},
    )
    implied = np.concatenate(list(map(_implied, tables)))
    return replace(
        tables[0],
        cells=cells,
        n_features=firsts[-1],
        values=Values.stack(values),
        declared=declared,
        dropped_bits=np.concatenate([table.dropped_bits for table in tables]),
        n_steps=np.concatenate([table.n_steps for table in tables]),
        implied=implied if implied.any() else None,
    ).tidied()
