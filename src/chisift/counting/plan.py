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
from chisift.errors import DataError, UsageError
from chisift.inputs.covariates import as_measurements
from chisift.inputs.frames import feature_names, is_frame
from chisift.inputs.labels import encode_labels
from chisift.inputs.matrices import Compressed, as_container, as_matrix, checked_names
from chisift.inputs.rows import HeldRows, Rows

#: The value of ``bins`` that fits them to the labels.
MDL = "mdl"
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
        if isinstance(self.bins, str) and self.bins != MDL:
            template = "{bins} must be a whole number of at least 2, or 'mdl', not {given!r}."
            raise UsageError(template, given=self.bins)
        if self.bins != MDL:
            whole_number("bins", self.bins, least=2)

    @property
    def names_columns(self) -> bool:
        return any(np.size(each) for each in (self.numeric, self.nominal) if each is not None)


@dataclass(frozen=True)
class Pass:
    """What one pass over the rows leaves: the table, and as much of them as was asked for."""

    table: Table
    rows: HeldRows | None = None
    #: For text: the matrix of some of the table's terms in the same documents.
    matrix_of: Callable[[Array], Compressed] | None = None
    #: For text: the user's own function, of which the table has only the name.
    tokenizer: Callable[[str], Iterable[str]] | str | None = None
    #: For text: whether the documents came as lists of tokens.
    ready_made: bool = False
    #: What the user was warned of meanwhile.
    warnings: Sequence[str] = ()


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
        labelling = encode_labels(rows.y, matrix.shape[0], rows.sample_weight)
        if self.is_real:
            cells = Cells.blank(labelling.n_subsets, 0, Wanted())
            table = Table.of(labelling, cells, matrix.shape[1]).named(matrix.names)
        else:
            table = count_matrix(matrix, labelling, self.wanted, self.n_threads)
        if not self.holds_rows:
            return Pass(table)
        values = matrix.values
        values = values.checked() if isinstance(values, Compressed) else np.asarray(values[:, :])
        return Pass(table, HeldRows(values, labelling, rows.given))

    def _count_levels(self, rows: Rows, levels: LevelOptions) -> Pass:
        from chisift.counting.categories import Job, count_categories
        from chisift.counting.columns import stated_scales

        X, mask = rows.X, None
        if np.ma.isMaskedArray(X) and X.dtype.kind in "biuf" and np.ma.is_masked(X):
            X, mask = (
                np.ma.getdata(X),
                np.ma.getmaskarray(X),
            )  # filling it with NaN would take longer than counting it
        X = as_container(X, objects=True)
        labelling = encode_labels(rows.y, X.shape[0], rows.sample_weight)
        names = feature_names(X) if is_frame(X) else None
        if rows.feature_names is not None:
            names = checked_names(rows.feature_names, X.shape[1])
        stated = stated_scales(levels.numeric, levels.nominal, names, X.shape[1])
        bins = None if levels.bins == MDL else int(levels.bins)
        job = Job(labelling, bins, self.edges, stated, self.holds_rows, self.n_threads)
        try:
            table, codes = count_categories(X, mask, job)
        except DataError as error:
            raise error.named(names) from None
        table = replace(
            table.named(names), settings={"bins": bins or MDL, "missing": levels.missing}
        )
        return Pass(table, None if codes is None else HeldRows(codes, labelling, rows.given))
