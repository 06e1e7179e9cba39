"""The sums that a trend reads of a matrix or a text: from its table, or from its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from chisift.arrays import Array, Floats, Plain
from chisift.counting.cells import VALUE_POWERS, Plane, Planes, Sums
from chisift.counting.matrices import MatrixBlock
from chisift.counting.powers import OF_VALUES
from chisift.counting.table import CountTable
from chisift.data.classes import EncodedLabels
from chisift.stats.crosstab import quantity
from chisift.stats.measures.values import bounds_of, with_powers
from chisift.stats.registry import Counted
from chisift.stats.significance.sparse_sums import Sparse
from chisift.stats.significance.trend.sample import summing
from chisift.stats.task import Task


def of_table(task: Task) -> Plain:
    """Return the fields of a `Sample` that hold a matrix's or a text's counts."""
    reading = _Reading(task)
    return reading.fields | {"sums": summing(reading.tables(reading.table, reading.planes))}


def of_rows(task: Task, weights: Floats) -> Plain:
    """Do the same for a matrix that has been counted as one class, and is read for each new sum."""
    reading, (block,) = _Reading(task), task.data.blocks
    assert isinstance(block, MatrixBlock)

    def sums(pools: Array, factors: Floats, planes: Sequence[Plane]) -> list[Sparse]:
        wanted, n_pools = reading.planes.intersection(planes), int(pools.max()) + 1
        if not wanted:
            return [csr_array((n_pools, reading.table.n_features))] * len(planes)
        if n_pools == 1 and (factors == 1).all():
            return summing(reading.tables(reading.table, wanted))(pools[:1], factors[:1], planes)
        # Weights cannot be negative, so such rows are counted apart, and then taken away.
        units, codes = np.arange(2 * n_pools), (2 * pools + (factors < 0)).astype(np.uint32)
        labels = EncodedLabels(units, codes, weights=weights * np.abs(factors))
        table = block.count(labels, reading.counted_for(wanted)).about(reading.table.origins)
        signs = np.tile([1.0, -1.0], n_pools)
        return summing(reading.tables(table, wanted))(units // 2, signs, planes)

    tokens = {"tokens": weights * block.row_totals()} if "tokens" in reading.fields else {}
    return reading.fields | tokens | {"sums": sums}


class _Reading:
    """Which sums of a matrix or a text the test reads, and the other fields of its `Sample`."""

    def __init__(self, task: Task) -> None:
        table, method, self._counts = task.by_unit, task.method, task.measure.counts
        is_of_tokens, later = self._counts is Counted.TOKENS, table.second_pass
        is_plain = not (method.is_adjusted or task.needs_model)
        has_moments = table.cells.sums is not None and later and later.has_lengths >= is_of_tokens
        self.fields: Plain = {}
        self.planes = frozenset([Plane.VALUES_1])
        if is_of_tokens:
            tokens = quantity(table.cells, self._counts)
            self.fields["tokens"] = _as_sparse(table, tokens).sum(axis=1)
        if self._counts is Counted.DOC_FREQ:
            self.planes = frozenset(VALUE_POWERS)
        elif is_plain and has_moments:
            self.fields["moments"] = table.moments()
        elif not (is_of_tokens and method.grouped):
            table = with_powers(task, table, *[Plane.BY_LENGTH] * is_of_tokens)
            table = table.about(None) if is_of_tokens else table
            self.fields |= {"bounds": bounds_of(table), "lengths": table.moments().lengths}
            self.planes = frozenset([*OF_VALUES, Plane.BY_LENGTH]).intersection(table.cells.planes)
            if is_plain and not is_of_tokens:  # whose moments stand for the higher powers
                self.fields["moments"] = table.moments()
                self.planes &= {Plane.GAPS, Plane.VALUES_1}
        self.table = table if "bounds" in self.fields else replace(table, origins=None)

    def counted_for(self, planes: Planes) -> Planes:
        """Return what must be counted of other rows, for their `tables`."""
        if self._counts is Counted.VALUES:
            return frozenset(OF_VALUES)
        has_origins = self.table.origins is not None and self.table.origins.any()
        if self._counts is Counted.DOC_FREQ or (planes <= {Plane.VALUES_1} and not has_origins):
            return self._counts.planes
        return planes | {Plane.SUMS, *VALUE_POWERS}

    def tables(self, table: CountTable, planes: Planes) -> dict[Plane, Sparse]:
        """Return some planes. Every power of a presence is the same."""
        cells, planes = table.cells, planes | {Plane.VALUES_1}
        if "bounds" in self.fields and Plane.VALUES_1 in cells.planes:
            return {plane: _as_sparse(table, cells.planes[plane]) for plane in planes}
        summed = self._counts if self._counts is Counted.DOC_FREQ else Counted.SUMS
        return dict.fromkeys(planes, _as_sparse(table, quantity(cells, summed)))


def _as_sparse(table: CountTable, values: Floats) -> Sparse:
    return Sums(table.cells.starts, table.cells.columns, values).to_scipy(table.n_features)
