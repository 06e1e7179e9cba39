"""Reading a table of values: what its columns are, and which levels their cells stand for."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Bytes, Flags
from chisift.counting.levels import Levels
from chisift.counting.table import LevelTable, names_at
from chisift.counting.value_table import ValueTable
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import may_round
from chisift.data.columns.options import Declarations, Declared
from chisift.data.columns.types import ColumnTypes, Evidence, infer_types
from chisift.data.columns.unranked import most_recurring
from chisift.data.columns.values import Values, as_scored, condensed


def column_types(table: ValueTable) -> ColumnTypes:
    """Decide what each column is."""
    rows = table.value_weights(), *table.observed_rows, table.n_steps
    evidence = Evidence(table.values, *rows, table.dropped_bits, table.names, table.declared)
    types = infer_types(evidence, table.settings)
    return replace(types, excluded={**types.excluded, **table.excluded})


def found_free_text(table: ValueTable, stands_alone: bool) -> list[int]:
    """Return the columns that are free text, in a table that was counted to show them."""
    assert table.wording is not None
    recurring = most_recurring(*table.observed_rows) / table.weight
    is_text = table.wording.is_free_text(stands_alone, recurring)
    found: list[int] = np.flatnonzero(is_text).tolist()
    return found


def without_unranked_values(table: ValueTable) -> ValueTable:
    """Return the table with one value for each column that is not ranked, which says why.

    An identifier's values, counted by class, are a list of individuals with their labels. The one
    value adds like any other, so the column stays unranked in every sum that it is part of.
    """
    if not (unranked := column_types(table).unranked):
        return table
    causes, declared = np.full(table.n_features, -1.0), table.declared
    causes[list(unranked)] = list(unranked.values())
    is_kept = causes < 0
    declared = Declarations(
        np.where(is_kept, declared.types, np.uint8(Declared.NOTHING)),
        {j: levels for j, levels in declared.categories.items() if is_kept[j]},
        {j: edges for j, edges in declared.edges.items() if is_kept[j]},
    )

    values = table.values
    kinds = np.where(is_kept[values.features], values.kinds, np.uint8(Kind.WITHHELD))
    numbers = np.where(is_kept[values.features], values.numbers, causes[values.features])
    table = replace(table, declared=declared, dropped_bits=table.dropped_bits * is_kept)
    return table.with_values(replace(values, kinds=kinds, numbers=numbers))


def as_levels(table: ValueTable) -> LevelTable:
    """Return the table with a level for each different thing that a column's cells mean."""
    types, raw = column_types(table), table.values
    values = types.read_ranked(raw)  # so that no value of an identifier can reach a result
    keys, moves = (values, np.arange(len(values))) if values is raw else values.distinct()
    may = may_round(table.declared) & types.is_measured
    dropped_bits = table.dropped_bits * types.is_measured
    fewer, dropped_bits = condensed(
        keys, lambda: np.bincount(moves, table.value_weights()) / 1, dropped_bits, may, as_scored
    )
    if fewer is not keys:
        keys, further = fewer.distinct()
        moves = further[moves]
    spellings, joined = keys, dict[int, str]()
    if len(raw.texts):
        spellings, joined = _spellings(table, keys, moves, dropped_bits)
    if table.declared.categories:
        places = types.declared_places(keys, table.declared.categories)
        order = np.lexsort((places, keys.is_a(Kind.MISSING), keys.features))
        keys, spellings, moves = keys[order], spellings[order], np.argsort(order)[moves]

    def zeros(n: int) -> Flags:
        return np.zeros(n, np.bool_)

    implied = table.implied
    if implied is not None:
        implied = np.bincount(moves[implied], minlength=len(keys)) > 0
    is_ordered = types.is_measured | (table.declared.types == Declared.ORDERED)
    traits = zeros(table.n_features), is_ordered, zeros(table.n_features), zeros(len(keys))
    has_next = np.append(np.diff(keys.features) == 0, False) & np.roll(keys.is_quantity, -1)
    nexts = np.where(
        has_next & (dropped_bits == 0)[keys.features], np.roll(keys.numbers, -1), np.nan
    )
    levels = Levels(keys, spellings, types, *traits, implied, joined, nexts=nexts)

    cells = table.cells
    if values is not raw or keys is not raw:
        cells = cells.regrouped(moves, len(keys))
    return LevelTable(
        table.units,
        cells if implied is None else cells.without(implied),
        *(table.n_features, table.names, table.settings, table.weight_type),
        levels=levels,
        excluded=types.excluded,
        assumptions=table.assumptions,
    )


def _spellings(
    table: ValueTable, keys: Values, moves: Array, dropped_bits: Bytes
) -> tuple[Values, dict[int, str]]:
    """Return what each level is called, and for each column an example of joined spellings."""
    raw = table.values
    # 1.1 and 1.10 are one number, but they may have been meant as two codes.
    is_fraction = keys.is_a(Kind.NUMBER) & (keys.numbers != np.floor(keys.numbers))
    is_fraction &= dropped_bits[keys.features] == 0
    has_two = np.bincount(moves[raw.is_text], minlength=len(keys)) > 1
    at = np.flatnonzero((keys.is_text | (is_fraction & has_two))[moves])
    at = at[np.lexsort((-table.value_weights()[at].astype(np.float32), moves[at]))]
    is_first = np.diff(moves[at], prepend=-1) > 0
    sources = np.arange(len(keys))
    sources[moves[at[is_first]]] = len(keys) + np.arange(np.count_nonzero(is_first))
    spellings = Values.stack([keys, raw[at[is_first]]])[sources]
    others = at[~is_first]
    features, firsts = np.unique(raw.features[others], return_index=True)
    examples = zip(
        features.tolist(),
        names_at(table.names, features).tolist(),
        raw[others[firsts]].spelt().to_pylist(),
        spellings[moves[others[firsts]]].spelt().to_pylist(),
        strict=True,
    )
    return spellings, {
        j: f"{one!r:.40} with {other!r:.40} in {name!r}"
        for j, name, one, other in examples
        if one != other
    }
