"""How a matrix or table is to be counted: one description for memory, batches and clusters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array
from chisift.checks import whole_number
from chisift.counting.cells import Cells, Wanted
from chisift.counting.matrices import count_matrix
from chisift.counting.table import Table
from chisift.inputs.covariates import as_measurements
from chisift.inputs.labels import as_labelling
from chisift.inputs.matrices import Compressed, as_container, as_matrix
from chisift.inputs.rows import HeldRows, Rows

#: One column or several, each by its name or its number.
Columns: TypeAlias = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class LevelOptions:
    """How the columns of a table become levels."""

    bins: int | str = 10
    missing: str = "level"
    #: Columns, by name or number, that are measurements; and those that are codes.
    numeric: Columns = None
    nominal: Columns = None

    def __post_init__(self) -> None:
        whole_number("bins", self.bins, least=2)


@dataclass(frozen=True)
class Pass:
    """What one pass over the rows leaves: the table, and as much of them as was asked for."""

    table: Table
    rows: HeldRows | None = None
    #: For text: the matrix of some of the table's terms in the same documents.
    matrix_of: Callable[[Array], Compressed] | None = None
    #: For text: the user's own function, of which the table has only the name.
    tokenizer: Callable[[str], Iterable[str]] | str | None = None


@dataclass(frozen=True)
class Plan:
    """What to count in rows of numbers or, with ``levels``, of categories."""

    wanted: Wanted = Wanted()  # noqa: RUF009 - it is frozen
    levels: LevelOptions | None = None
    #: The edges at which earlier rows' float columns were cut.
    edges: Mapping[int, list[float]] | None = None
    n_threads: int | None = None
    #: Whether the rows will be read again.
    holds_rows: bool = False
    #: Whether they may hold any real numbers, which are then held and not counted.
    is_real: bool = False

    def count(self, batches: Iterable[Rows]) -> Pass:
        """Count rows that are at hand, which come in one batch."""
        (rows,) = batches
        if self.levels is not None:
            return self._count_levels(rows, self.levels)
        matrix = as_matrix(as_measurements(rows.X) if self.is_real else rows.X).named(
            rows.feature_names
        )
        labelling = as_labelling(rows.y, matrix.shape[0], rows.sample_weight)
        if self.is_real:
            cells = Cells.blank(labelling.n_groups, 0, Wanted())
            table = Table.of(labelling, cells, matrix.shape[1]).named(matrix.names)
        else:
            table = count_matrix(matrix, labelling, self.wanted, self.n_threads)
        if not self.holds_rows:
            return Pass(table)
        values = matrix.values
        values = values.checked() if isinstance(values, Compressed) else np.asarray(values[:, :])
        return Pass(table, HeldRows(values, labelling, rows.given))

    def _count_levels(self, rows: Rows, levels: LevelOptions) -> Pass:
        from chisift.counting.categories import count_categories

        X = as_container(rows.X, objects=True)
        labelling = as_labelling(rows.y, X.shape[0], rows.sample_weight)
        table, codes = count_categories(
            X, labelling, int(levels.bins), self.n_threads, self.edges, self.holds_rows
        )
        settings = {"bins": int(levels.bins), "missing": levels.missing}
        table = replace(table.named(rows.feature_names), settings=settings)
        return Pass(table, None if codes is None else HeldRows(codes, labelling, rows.given))
