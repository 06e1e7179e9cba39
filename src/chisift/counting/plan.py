"""How a matrix or table is to be counted: one description for memory, batches and clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from chisift.checks import whole_number
from chisift.counting.cells import Wanted
from chisift.counting.matrices import count_matrix
from chisift.counting.table import Table
from chisift.inputs.labelling import Labelling
from chisift.inputs.labels import as_labelling
from chisift.inputs.matrices import as_container, as_matrix


@dataclass(frozen=True)
class Plan:
    """What to count in rows of numbers or categories."""

    wanted: Wanted = Wanted()  # noqa: RUF009 - it is frozen
    categorical: bool = False
    bins: int = 10
    missing: str = "level"
    #: The edges at which earlier rows' float columns were cut.
    edges: Mapping[int, list[float]] | None = None
    n_threads: int | None = None

    def __post_init__(self) -> None:
        whole_number("bins", self.bins, least=2)

    def count(self, X: Any, y: Any, sample_weight: Any) -> Table:
        """Return the table of rows that are at hand."""
        data = self.read(X)
        return self.count_read(data, as_labelling(y, data.shape[0], sample_weight))

    def read(self, X: Any) -> Any:
        """Check the shape and types of ``X``, and return it in the form that is counted."""
        return as_container(X, objects=True) if self.categorical else as_matrix(X)

    def count_read(self, data: Any, labelling: Labelling) -> Table:
        """Return the table of what `read` returned."""
        if not self.categorical:
            return count_matrix(data, labelling, self.wanted, self.n_threads)
        from chisift.counting.categories import count_categories

        table = count_categories(data, labelling, self.bins, self.n_threads, self.edges)
        return replace(table, settings={"bins": int(self.bins), "missing": self.missing})
