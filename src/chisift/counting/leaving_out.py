"""Counts as they would be if the rows of some small classes had no weight."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Flags
from chisift.counting.counts import ClassCounts
from chisift.counting.dispersion import Dispersion
from chisift.counting.table import CountTable
from chisift.counting.units import UNITS, Units
from chisift.counting.value_table import ValueTable


def without_classes(counts: ClassCounts, classes: Array, n_rows: int) -> ClassCounts:
    """Return counts, of one label a row, in which some classes of ``n_rows`` in all are empty."""
    is_kept = ~np.isin(np.arange(len(counts.table.classes)), classes)

    def emptied(table: CountTable, is_kept: Flags) -> CountTable:
        at = np.flatnonzero(np.repeat(is_kept, np.diff(table.cells.starts)))
        cells = table.cells.pick(at, np.searchsorted(at, table.cells.starts))
        return replace(
            table, cells=cells, sizes=table.sizes * is_kept, n_rows=table.n_rows - n_rows
        )

    def reduced(table: CountTable) -> CountTable:
        auxiliary = {
            name: emptied(each, is_kept[Units.of(each, table.classes).classes])
            if name == UNITS
            else emptied(each, is_kept)
            for name, each in table.auxiliary.items()
        }
        dispersion = table.dispersion and _dispersion_without(table, classes).known
        table = replace(emptied(table, is_kept), auxiliary=auxiliary, dispersion=dispersion)
        return _without_unused_values(table) if isinstance(table, ValueTable) else table

    if (data := counts.data) is not None:
        weights = is_kept[data.labels.codes].astype(np.float64)
        weights *= 1.0 if data.labels.weights is None else data.labels.weights
        units = data.units and replace(data.units, weights=weights)
        data = replace(data, labels=replace(data.labels, weights=weights), units=units)
    return replace(counts, tables=tuple(map(reduced, counts.tables)), data=data)


def _without_unused_values(table: ValueTable) -> ValueTable:
    """Forget the values that no row has now, which might otherwise be the edges of bins."""
    is_used = table.doc_freq() > 0
    is_used |= False if table.implied is None else table.implied

    def kept(each: ValueTable) -> ValueTable:
        implied = None if each.implied is None else each.implied[is_used]
        cells = each.cells.without(~is_used).renumbered(np.cumsum(is_used) - 1)
        return replace(each, cells=cells, values=each.values[is_used], implied=implied)

    return table.each(kept)


def _dispersion_without(table: CountTable, classes: Array) -> Dispersion:
    """Take each class's rows out at their mean, which is exact for a class of one row."""
    assert table.dispersion is not None
    found = table.dispersion()
    for c in classes[table.sizes[classes] > 0].tolist():
        cells, size = table.cells.rows(c, c + 1), float(table.sizes[c])
        means = np.bincount(cells.columns, cells.sums, table.n_features) / size
        found = replace(found, moments=found.moments.without(size, means))
        if found.lengths is not None and found.products is not None:
            products = np.maximum(found.products - size * means * means.sum(), 0)
            lengths = found.lengths.without(size, means.sum(keepdims=True))
            found = replace(found, lengths=lengths, products=products)
    return found
