"""Reading the columns of ``given`` and ``groups``."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, one_of_each, ranks_of
from chisift.data.classes import Factor
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import as_arrow
from chisift.data.columns.options import ColumnOptions, Declared
from chisift.data.columns.reading import Column, EncodedTable
from chisift.data.columns.unranked import has_identifier_name
from chisift.data.devices import on_host
from chisift.data.frames import (
    column_names,
    columns_of,
    is_column,
    is_frame,
    is_sparse,
)
from chisift.errors import DataError, Message, Option, UsageError

#: Whole numbers with fewer rows each, on average, are a measurement and not strata.
_ROWS_IN_A_STRATUM = 3


def named_columns(values: Any) -> dict[object, object]:
    """Return each column of covariates or groups under its name; a lone one may have none."""
    if is_frame(values):
        return dict(zip(column_names(values), columns_of(values), strict=True))
    if isinstance(values, Mapping):
        return {name: on_host(column, str(name)) for name, column in values.items()}
    if is_column(values):
        return {getattr(values, "name", None): values}
    values = on_host(values, "A column")
    values = values.toarray() if is_sparse(values) else values
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asanyarray(values)
    array = array.view(np.ndarray) if isinstance(array, np.matrix) else array
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    return {None: array} if array.ndim == 1 else dict(enumerate(array.T)) if array.ndim == 2 else {}


def _read(
    option: str, values: Any, n_rows: int, options: ColumnOptions | None
) -> list[tuple[object, Message, Column, int]]:
    """Return each column of an argument with its name, what a message calls it, and its type.

    Without ``options``, cells stay as they are typed.
    """
    if not (columns := named_columns(values)):
        template = "{it} must hold a value for each row, such as frame['site'], not {values!r:.60}."
        raise UsageError(template, it=Option(option), values=values)
    found = []
    for name, cells in columns.items():
        what = Message(
            "{it}" if name is None else "Column {name!r} of {it}", it=Option(option), name=name
        )
        column = as_arrow(cells)
        if len(column) != n_rows:
            template = "{what} has {n:,} values for {n_rows:,} rows. Give one for each row."
            raise UsageError(template, what=what, n=len(column), n_rows=n_rows)
        if pa.types.is_nested(column.type):
            raise UsageError("{what} holds lists or records. Give numbers or text.", what=what)
        own = ColumnOptions(nominal=0) if options is None else options.for_name(name)
        fields = values.schema if isinstance(values, pa.Table) else None
        table = values.select([name]) if fields else pa.table([column], [str(name)])
        encoded = EncodedTable.of(table, table.column_names, own)
        types, declared = encoded.types(), int(encoded.declared.types[0])
        if types.in_doubt:
            raise UsageError("{what} cannot be read: {why}.", what=what, why=types.excluded[0])
        if not declared and isinstance(name, str) and has_identifier_name(name):
            declared = Declared.CATEGORICAL
        found.append((name, what, encoded.columns(types)[0], declared))
    return found


def combinations(columns: Sequence[Column]) -> Array:
    """Return each row's number among the combinations of some columns' levels that occur."""
    codes = columns[0].codes.astype(np.int64)
    for column in columns[1:]:
        codes = ranks_of(codes * len(column.values) + column.codes)
    return codes


def crossed(columns: Sequence[Column]) -> Factor:
    """Return the `combinations` with their names."""
    codes = combinations(columns)
    examples = one_of_each(codes)
    parts = [each.values[each.codes[examples]].spelt().to_pylist() for each in columns]
    return Factor.of(codes, map(repr, zip(*parts, strict=True)))


class Covariate(NamedTuple):
    """One column of ``given``, as it is read by itself."""

    name: object
    column: Column
    #: Whether it is a measurement, and not levels.
    is_measured: bool
    #: Whether its levels are whole numbers that nothing declares to be codes.
    may_be_measured: bool

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is taken for levels only because the rows are a part of the data."""
        return self.may_be_measured and not recur_as_strata(np.bincount(self.column.codes))


def read_covariates(
    given: object, n_rows: int, options: ColumnOptions, is_part: bool
) -> list[Covariate]:
    """Read and check each covariate. In a part of the data, whole numbers are taken for levels."""
    found = []
    for name, what, column, declared in _read("given", given, n_rows, options):
        rows_each = n_rows / len(column.values)
        is_whole = column.quantity == Kind.NUMBER and column.is_whole
        recurs = recur_as_strata(np.bincount(column.codes))
        are_codes = is_whole and declared != Declared.NUMERIC and (declared or is_part or recurs)
        if column.quantity == Kind.TEXT or are_codes:
            if rows_each < 1.5 and n_rows > 10 and not is_part:
                raise UsageError(
                    "{what} has a new level in most rows, like an identifier, so nothing is left "
                    "to test. Leave it out or, if it is a measurement, name it in {numeric}.",
                    what=what,
                )
            found.append(Covariate(name, column, False, is_whole and not declared))
            continue
        if is_part:
            raise UsageError(
                "{what} is a measurement, which needs all the rows at once. Cut it into strata "
                "first, or give all the rows together.",
                what=what,
            )
        if not np.isfinite(numbers := column.numbers).all():
            problem = Message("{what} has a missing or infinite value", what=what)
            raise DataError(
                problem, "Fill it in, or drop the row.", int(np.isfinite(numbers).argmin())
            )
        found.append(Covariate(name, column, True, False))
    return found


def recur_as_strata(n_rows: Array) -> bool:
    """Return whether whole numbers that have so many rows each are strata, and no measurement."""
    # Matched pairs have few rows each. Unlike measurements they leave few rows alone, if some have
    # lost a member, and their sizes are more alike than chance makes them.
    are_matched = 3 * (n_rows == 1).sum() <= n_rows.sum() and 3 * n_rows.var() < n_rows.mean()
    return bool(n_rows.mean() >= _ROWS_IN_A_STRATUM or n_rows.min() > 1 or are_matched)


def read_groups(groups: object, n_rows: int) -> Factor:
    """Return which rows share a source. Names are kept exactly, as ``ab`` and ``AB`` may differ."""
    found = _read("groups", groups, n_rows, None)
    if len(found) > 1:
        raise UsageError(
            "{groups} has {n} columns. Give one, which names each row's group.", n=len(found)
        )
    ((_, _, column, _),) = found
    if (is_missing := column.values.is_a(Kind.MISSING)[column.codes]).any():
        remedy = "Name that row's group; a row that is related to no other is a group by itself."
        raise DataError(Message("{groups} has a missing value"), remedy, int(is_missing.argmax()))
    return crossed([column])
