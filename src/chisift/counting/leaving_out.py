"""Counts as they would be if the rows of some small classes had no weight."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts
from chisift.counting.second_pass import SecondPass
from chisift.counting.table import CountTable
from chisift.counting.value_table import ValueTable
from chisift.significance.moments import Moments


def without_classes(counts: ClassCounts, classes: Array, n_rows: int) -> ClassCounts:
    """Return counts, of one label a row, in which some classes of ``n_rows`` in all are empty."""
    is_kept = ~np.isin(np.arange(len(counts.table.classes)), classes)

    def reduced(table: CountTable) -> CountTable:
        units, stays = table.units, is_kept[table.units.classes]
        sizes = {plane: each * stays for plane, each in units.sizes.items()}
        table = replace(
            table,
            units=replace(units, sizes=sizes, n_rows=units.n_rows - n_rows),
            cells=table.cells.where(np.repeat(stays, np.diff(table.cells.starts))),
            second_pass=table.second_pass and SecondPass(_moments_without(table, classes)),
        )
        return _without_unused_values(table) if isinstance(table, ValueTable) else table

    if (data := counts.data) is not None:
        weights = is_kept[data.labels.codes].astype(np.float64)
        weights *= 1.0 if data.labels.weights is None else data.labels.weights
        data = replace(data, labels=replace(data.labels, weights=weights))
    return replace(counts, tables=tuple(map(reduced, counts.tables)), data=data)


def _without_unused_values(table: ValueTable) -> ValueTable:
    """Forget the values that no row has now, which might otherwise be the edges of bins."""
    is_used = table.doc_freq() > 0
    is_used |= False if table.implied is None else table.implied
    implied = None if table.implied is None else table.implied[is_used]
    cells = table.cells.without(~is_used).renumbered(np.cumsum(is_used) - 1)
    return replace(table, cells=cells, values=table.values[is_used], implied=implied)


def _moments_without(table: CountTable, classes: Array) -> Moments:
    """Take each class's rows out at their mean, which is exact for a class of one row."""
    found, table = table.moments(), table.by_class()
    if table.cells.sums is None:  # a trend reads only the bounds, which stay
        return found
    for c in classes[table.sizes[classes] > 0].tolist():
        size, lengths, products = float(table.sizes[c]), found.lengths, found.products
        means = table.cells.rows(c, c + 1).totals(Plane.SUMS, table.n_features) / size
        if lengths is not None and products is not None:
            products = np.maximum(products - size * means * means.sum(), 0)
            lengths = lengths.without(size, means.sum(keepdims=True))
        found = Moments(found.without(size, means).fields, lengths, products)
    return found
