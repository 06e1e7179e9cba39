"""A sum of tables that is worked out late, so that adding many, one by one, takes linear time."""

from dataclasses import dataclass, replace

from chisift.counting.merging import check_addable, merge
from chisift.counting.table import Table
from chisift.inputs.labels import all_classes

#: Cells that may wait in any case. Past that, they wait until they outweigh the first table's.
_WAITING = 1 << 22


@dataclass(frozen=True)
class Sum:
    """Tables that are known to add. ``head`` is the first, but with all their classes."""

    tables: tuple[Table, ...]
    head: Table
    n_cells: int

    @classmethod
    def of(cls, table: Table) -> "Sum":
        """Begin a sum."""
        return cls((table,), table, len(table.cells.columns))

    def __add__(self, other: "Sum") -> "Sum":
        check_addable(self.head, other.head)
        head = replace(self.head, classes=all_classes([self.head.classes, other.head.classes])[0])
        both = Sum(self.tables + other.tables, head, self.n_cells + other.n_cells)
        is_due = both.n_cells > max(_WAITING, 2 * len(head.cells.columns))
        return Sum.of(both.total()) if is_due else both

    def total(self) -> Table:
        """Add the tables."""
        return merge(self.tables, warned=True)
