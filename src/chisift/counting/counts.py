"""One pass over the data: batches of encoded rows, and the counts that they add up to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, offsets_of, read_only
from chisift.counting.cells import Plane, Planes
from chisift.counting.merging import TableSum, joint_weight_type, merge
from chisift.counting.moments import require_unchanged
from chisift.counting.table import CountTable
from chisift.data.classes import Covariates, EncodedLabels
from chisift.data.labels import stacked
from chisift.data.matrices import Compressed
from chisift.errors import Message, UsageError

# One batch of data, encoded: blocks of features, and what is known of each row.


class Block(ABC):
    """Features of one kind in a batch of rows: counts, categories or text."""

    #: Whether it reads the user's own container, which may be changed after it is counted.
    is_borrowed: bool = False

    @abstractmethod
    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        """Return the counts of this batch alone."""

    def counter(self, planes: Planes, keeps_rows: bool) -> "Counter":
        """Return what adds up this batch and those that follow it."""
        return Counter(planes)

    @property
    def values(self) -> Compressed | Array:
        """The rows as a matrix whose columns are those of the counts."""
        raise TypeError(f"A {type(self).__name__} must be encoded before its rows are read.")

    @property
    def occurrences(self) -> Compressed | Array:
        """A matrix that is positive where `values` is, and may have a further, unused column."""
        return self.values

    def matrix_of(self, features: Array) -> Compressed:
        """Return the CSR matrix of some features."""
        from scipy.sparse import csr_array

        values = self.values
        matrix = values.to_scipy() if isinstance(values, Compressed) else values
        chosen = csr_array(matrix[:, features])
        chosen.sort_indices()
        return Compressed.of(chosen)


class Counter:
    """Adds up the batches of one block, each of which is counted by itself."""

    def __init__(self, planes: Planes) -> None:
        self._planes = planes
        self._total: TableSum | None = None
        self._last: Block | None = None

    def add(self, block: Block, labels: EncodedLabels) -> None:
        """Count one more batch."""
        more = TableSum.of(block.count(labels, self._planes))
        self._total, self._last = more if self._total is None else self._total + more, block

    def finish(self) -> tuple[CountTable, Block]:
        """Return the counts, and the rows. Rows that are to be read again come in one batch."""
        assert self._total is not None
        assert self._last is not None
        return self._total.table(), self._last


@dataclass(frozen=True)
class Dataset:
    """Some rows. Every source of data yields these."""

    blocks: tuple[Block, ...]
    labels: EncodedLabels
    #: What is counted of them, and whether they are then kept, to be read again.
    planes: Planes = frozenset([Plane.PRESENCE])
    is_kept: bool = False
    given: Covariates | None = None
    #: As `CountTable.weight_type`.
    weight_type: str | None = None
    covariate_names: tuple[str, ...] = ()
    group_name: str | None = None
    assumptions: frozenset[str] = frozenset()

    @property
    def values(self) -> Compressed | Array:
        """The one block's matrix. For categories, it holds each row's level of each feature."""
        (block,) = self.blocks
        return block.values

    @cached_property
    def by_row(self) -> Compressed:
        """The values in CSR form, which may be a copy."""
        values = self.values
        if isinstance(values, Compressed):
            return values.as_rows()
        is_stored = np.ascontiguousarray(values != 0)
        columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.uint32), values.shape)
        indices, data = columns[is_stored], values[is_stored].astype(np.float64, copy=False)
        indptr, (n_rows, n_columns) = offsets_of(is_stored.sum(axis=1)), values.shape
        return Compressed(indptr, read_only(indices), read_only(data), (n_rows, n_columns))


# One pass over the data.


@dataclass(frozen=True)
class ClassCounts:
    """A table for each block of features. `chisift.Counts` is its public face.

    A matrix and a column of texts have one block. So has a table, but for its columns of free
    text, each of which is a further block.
    """

    tables: tuple[CountTable, ...]
    #: The rows, if a method needs them or they cost nothing to keep.
    data: Dataset | None = None
    #: What the user was warned of meanwhile.
    warnings: Sequence[str] = ()
    #: What the columns of the covariates and of the groups were called, for a page.
    covariate_names: tuple[str, ...] = ()
    group_name: str | None = None
    #: For a page: the rare levels of a table, each with the level whose rows its own are added to.
    pooled: Mapping[int, int] = field(default_factory=dict)

    @property
    def table(self) -> CountTable:
        """The first table. All have the same classes and rows."""
        return self.tables[0]

    @property
    def has_measured_covariates(self) -> bool:
        return bool(self.data and self.data.given and len(self.data.given.measurements))

    @property
    def has_covariates_side_by_side(self) -> bool:
        return bool(self.data and self.data.given and self.data.given.note)

    @property
    def why_rows_are_needed(self) -> str | None:
        """Why the scores rest on the rows that are kept, so that the counts alone would not do."""
        if self.has_covariates_side_by_side:
            return Message("The covariates in {given} are too fine to cross, and enter a model")
        if self.has_measured_covariates:
            return Message("A covariate in {given} is a measurement")
        if self.data and self.data.given and self.has_sampling_weights and not self.has_groups:
            return Message("{given} is allowed for under sampling weights")
        return None

    def require_counts_alone(self, what: str) -> None:
        """Raise if the counts cannot be added, saved or pickled without their rows."""
        if why := self.why_rows_are_needed:
            remedy = "Give whole weights"
            if self.has_covariates_side_by_side:
                remedy = "Give fewer or coarser ones, join them in one column of text"
            elif self.has_measured_covariates:
                remedy = Message("Cut it into strata, name it in {nominal}")
            raise UsageError(
                "{why}, so these counts rest on all their rows at once and cannot be {what}. "
                "{remedy}, or score all the rows together.",
                why=why,
                what=what,
                remedy=remedy,
            )

    @property
    def has_covariates(self) -> bool:
        return self.has_measured_covariates or self.table.units.strata is not None

    @property
    def has_groups(self) -> bool:
        return self.table.units.groups is not None

    @property
    def has_sampling_weights(self) -> bool:
        return self.table.has_sampling_weights

    def check_rows(self) -> None:
        """Raise `ChangedError` if the rows are the user's own, and no longer give these counts."""
        if (
            self.data is None
            or not self.data.planes
            or not (block := self.data.blocks[0]).is_borrowed
        ):
            return
        planes = self.data.planes & {Plane.PRESENCE, Plane.SUMS} or self.data.planes
        held = planes & self.table.cells.planes.keys()
        plane = next(each for each in (Plane.SUMS, Plane.PRESENCE, Plane.VALUES_1) if each in held)

        def checksums(table: CountTable) -> Floats:
            units = np.repeat(np.arange(1, len(table.units) + 1), np.diff(table.cells.starts))
            sums = np.bincount(table.cells.columns, table.cells.planes[plane] * units)
            return sums.astype(np.float64)

        require_unchanged(checksums(block.count(self.data.labels, planes)), checksums(self.table))

    def detached(self) -> "ClassCounts":
        """Return the counts alone, without any hold on the rows."""
        return replace(self, tables=tuple(table.detached() for table in self.tables), data=None)


def count_batches(datasets: Iterable[Dataset]) -> ClassCounts:
    """Count each block of each batch, and add the batches up."""
    counters, kept, last = list[Counter](), list[EncodedLabels](), None
    weight_type, assumptions = None, frozenset[str]()
    for last in datasets:
        counters = counters or [block.counter(last.planes, last.is_kept) for block in last.blocks]
        for counter, block in zip(counters, last.blocks, strict=True):
            counter.add(block, last.labels)
        kept += [last.labels] * last.is_kept
        weight_type = joint_weight_type(weight_type, last.weight_type)
        assumptions |= last.assumptions
    if last is None:
        raise ValueError("There are no texts. Give at least one; a generator works only once.")
    tables, blocks = zip(*(counter.finish() for counter in counters), strict=True)
    if weight_type or assumptions:
        tables = tuple(replace(t, weight_type=weight_type, assumptions=assumptions) for t in tables)
    counts = ClassCounts(tables, covariate_names=last.covariate_names, group_name=last.group_name)
    if not last.is_kept:
        return counts
    labels = stacked(kept) if kept[1:] else last.labels
    return replace(
        counts, data=replace(last, blocks=blocks, labels=labels, weight_type=weight_type)
    )


def add_counts(parts: Sequence[ClassCounts]) -> ClassCounts:
    """Return the counts that one pass over all the parts' rows would have given."""
    if len({len(part.tables) for part in parts}) > 1:
        raise ValueError(
            "These counts cannot be added: they have different columns of free text. "
            "Name the same columns in text for all of them."
        )
    return ClassCounts(tuple(map(merge, zip(*(part.tables for part in parts), strict=True))))
