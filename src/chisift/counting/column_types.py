"""What the columns of a table of values are, and storing it without those that are not ranked."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Floats
from chisift.columns.cells import Kind
from chisift.columns.options import Declarations, Declared
from chisift.columns.types import ColumnTypes, Evidence, infer_types
from chisift.columns.unranked import most_recurring
from chisift.counting.cells import remainder
from chisift.counting.value_table import ValueTable


def column_types(table: ValueTable) -> ColumnTypes:
    """Decide what each column is."""
    rows = value_weights(table), table.n_rows, _n_observed(table), table.n_steps
    evidence = Evidence(table.values, *rows, table.dropped_bits, table.names, table.declared)
    types = infer_types(evidence, table.settings)
    return replace(types, excluded={**types.excluded, **table.excluded})


def found_free_text(table: ValueTable, stands_alone: bool) -> list[int]:
    """Return the columns that are free text, in a table that was counted to show them."""
    assert table.wording is not None
    recurring = most_recurring(table.n_rows, _n_observed(table)) / table.weight
    is_text = table.wording.is_free_text(stands_alone, recurring)
    found: list[int] = np.flatnonzero(is_text).tolist()
    return found


def _n_observed(table: ValueTable) -> float:
    return table.n_rows if table.has_sampling_weights else table.weight


def value_weights(table: ValueTable) -> Floats:
    """Return the weight of the rows that have each value."""
    weights, features = table.doc_freq(), table.values.features
    if table.implied is not None:
        stored = np.bincount(features, weights, table.n_features)
        weights[table.implied] = remainder(table.weight, stored)[features[table.implied]]
    return weights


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
