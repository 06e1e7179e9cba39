"""A whole table's cells as what they mean, for those who need rows and not counts."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Codes, Flags, Floats, Plain
from chisift.data.columns.cells import BARE, DAY, MOST_EXACT, Kind, matches
from chisift.data.columns.encoding import EncodedColumns, take_apart
from chisift.data.columns.options import ColumnOptions, Declarations
from chisift.data.columns.types import ColumnTypes, Evidence, infer_types
from chisift.data.columns.unranked import Wording
from chisift.data.columns.values import Values
from chisift.data.frames import is_a
from chisift.data.matrices import take_columns
from chisift.data.strings import Strings
from chisift.errors import Option, UsageError

_ARROW_TYPES = {
    Kind.DATE: pa.timestamp("us"),
    Kind.INSTANT: pa.timestamp("us", "UTC"),
    Kind.TIME: pa.duration("us"),
    Kind.DURATION: pa.duration("us"),
}
#: What a type cannot hold: a telephone number's plus, brackets, a month alone, and nanoseconds.
_LOST_IN_A_TYPE = r"^\+\d{7,}$|^\(|^\d{4}-\d\d$|^\pL+[- ]\d{4}$|:\d\d\.\d{6}0*[1-9]"


@dataclass(frozen=True)
class Column:
    """Row i holds ``values[codes[i]]``. The values are distinct, in order, and read by the type."""

    values: Values
    codes: Codes
    #: `Kind.NUMBER`, a kind of date or time, or `Kind.TEXT`.
    quantity: int

    @property
    def numbers(self) -> Floats:
        """Each row's number, or NaN where it has none."""
        return np.where(self.values.is_quantity, self.values.numbers, np.nan)[self.codes]

    @property
    def is_whole(self) -> bool:
        numbers = self.values.numbers[self.values.is_quantity]
        return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) < MOST_EXACT)).all())

    def to_arrow(self, stored: pa.DataType) -> pa.Array:
        """Return a measurement in one of the types that `arrow_type` gives."""
        numbers = pa.array(self.numbers, from_pandas=True)
        if pa.types.is_floating(stored):
            return numbers
        whole = numbers.cast(pa.int64(), safe=False)
        return (whole.cast(pa.timestamp("us")) if stored == pa.date32() else whole).cast(stored)


def arrow_type(quantity: int, values: Values) -> pa.DataType | None:
    """Return the type that holds all that a column means, or ``None`` if only text can."""
    numbers = values.numbers[values.is_quantity]
    if quantity == Kind.TEXT or values.is_text.any():
        return None
    if quantity == Kind.NUMBER:
        is_whole = ((numbers == np.floor(numbers)) & (np.abs(numbers) < MOST_EXACT)).all()
        return pa.int64() if is_whole else pa.float64()
    is_day = quantity == Kind.DATE and not (numbers % DAY).any()
    return pa.date32() if is_day else _ARROW_TYPES[Kind(quantity)]


@dataclass(frozen=True)
class EncodedTable:
    """A table whose rows are all at hand, with no value rounded."""

    parts: list[EncodedColumns]
    declared: Declarations
    names: Sequence[str] | None
    options: ColumnOptions
    n_rows: int

    @classmethod
    def of(cls, X: Any, names: Sequence[str] | None, options: ColumnOptions) -> "EncodedTable":
        """Encode a frame or a dense array."""
        stated, exactly = options.declarations(names, X.shape[1]), np.zeros(X.shape[1], np.bool_)
        matrices, strips, declared = take_apart(X, None, stated, exactly)
        strips += [s for m in matrices for s in m.strips(np.arange(len(m.features)), exactly)]
        return cls([strip() for strip in strips], declared, names, options, X.shape[0])

    @functools.cached_property
    def _occurrences(self) -> list[Array]:
        """For each part, the rows that have each of its values."""
        return [
            np.bincount((part.codes + part.starts[:-1, None]).ravel(), minlength=len(part.values))
            for part in self.parts
        ]

    def _counted_parts(self) -> Iterator[tuple[EncodedColumns, Array]]:
        return zip(self.parts, self._occurrences, strict=True)

    @functools.cached_property
    def _counted_values(self) -> tuple[Values, Floats]:
        """The distinct values of all the columns, and the rows that have each."""
        values, moves = Values.stack([part.values for part in self.parts]).distinct()
        return values, np.bincount(moves, np.concatenate(self._occurrences)) / 1

    def types(self) -> ColumnTypes:
        """Decide what each column is, just as from its counts."""
        values, weights = self._counted_values
        names = None if self.names is None else Strings.of(self.names)
        unrounded = np.zeros_like(self.declared.types)
        n_steps = np.zeros(len(unrounded), np.int64)
        for part in self.parts:
            n_steps[part.features] = part.n_steps
        rows = self.n_rows, self.n_rows, n_steps
        evidence = Evidence(values, weights, *rows, unrounded, names, self.declared)
        return infer_types(evidence, self.options.settings)

    def have(self, test: Callable[[Values], Flags]) -> Flags:
        """Return which columns have a cell whose value passes a test."""
        found = np.zeros(len(self.declared.types), np.bool_)
        values, n_rows = self._counted_values
        found[values.features[test(values) & (n_rows > 0)]] = True
        return found

    def cell(self, row: int, j: int) -> str | None:
        """Return one cell as it was given."""
        part = next(part for part in self.parts if j in part.features)
        i = int(np.argmax(part.features == j))
        at = part.starts[i] + part.codes[i, row]
        spelling: str | None = part.values[at : at + 1].spelt()[0].as_py()
        return spelling

    def wording(self) -> Wording:
        """Sum up how each column is worded."""
        n_columns = len(self.declared.types)
        parts = (Wording.of(p.values, n / 1, n_columns) for p, n in self._counted_parts())
        return functools.reduce(operator.add, parts)

    def columns(self, types: ColumnTypes) -> list[Column]:
        """Return each column as its type reads it."""
        found = dict(pair for part, n in self._counted_parts() for pair in _columns(part, n, types))
        return [found[j] for j in range(len(found))]


def _columns(
    part: EncodedColumns, n_rows: Array, types: ColumnTypes
) -> Iterator[tuple[int, Column]]:
    occurs = n_rows > 0  # a dictionary may list more
    values, moves = types.read(part.values[occurs]).distinct()
    moves = moves[np.maximum(np.cumsum(occurs) - 1, 0)]
    firsts, stops = (
        np.searchsorted(values.features, part.features, side) for side in ("left", "right")
    )
    for i, j in enumerate(part.features.tolist()):
        own = (moves[part.starts[i] : part.starts[i + 1]] - firsts[i]).astype(np.uint32)
        yield (
            j,
            Column(values[firsts[i] : stops[i]], own.take(part.codes[i]), int(types.quantities[j])),
        )


def wording_of(frame: Any) -> Wording:
    """Sum up how each column of a frame is worded."""
    return EncodedTable.of(frame, None, ColumnOptions()).wording()


def free_text_columns(frame: Any) -> list[int]:
    """Return the positions of a frame's columns that hold free text."""
    at = np.arange(frame.shape[1] if frame.shape[0] else 0)
    if len(at) and is_a(frame, "pandas", "DataFrame"):
        at = np.flatnonzero([dtype.kind in "OUT" for dtype in frame.dtypes])
    if not len(at):
        return []
    is_text = wording_of(take_columns(frame, at)).is_free_text(stands_alone=frame.shape[1] == 1)
    found: list[int] = at[is_text].tolist()
    return found


def read_measured_label(cells: pa.ChunkedArray, notation: Plain) -> Column:
    """Read a label of numbers or dates. ``notation`` has any ``decimal`` and ``dayfirst``."""
    table = EncodedTable.of(pa.table([cells], ["y"]), ["y"], ColumnOptions(numeric=0, **notation))
    types, (part,) = table.types(), table.parts
    values = part.values
    is_open = types.are_unsettled(values)
    is_open &= values.cells.is_date | (values.cells.kinds == Kind.NUMBER).any()
    if is_open.any():
        is_date = values.cells.is_date.any()
        raise UsageError(
            "The label {cell!r} can be read in two ways. Say which with {option}, or write {how}.",
            cell=values[np.flatnonzero(is_open)[:1]].spelt()[0].as_py(),
            option=Option("dayfirst" if is_date else "decimal"),
            how="dates as 2020-12-31" if is_date else "numbers without separators",
        )
    return table.columns(types)[0]


class TypedTable(NamedTuple):
    """A table with numbers and dates, and the names of its columns of free text."""

    table: pa.Table
    free_text: list[str]


def typed_table(table: pa.Table, options: ColumnOptions, keep: Iterable[str] = ()) -> TypedTable:
    """Return a table whose text has become numbers and dates where that is what it means.

    The columns in ``keep`` stay as they are. The result ranks as the table does.
    """
    kept = set(keep)
    at = [j for j, f in enumerate(table.schema) if "string" in str(f.type) and f.name not in kept]
    if not (at and len(table)):
        return TypedTable(table, [])
    part = table.select(at)
    own = options.for_part(table.column_names, table.num_columns, np.array(at))
    encoded = EncodedTable.of(part, part.column_names, own)
    types, typed = encoded.types(), {}
    # Which date is meant is never guessed. A point that nothing explains is a decimal point.
    is_open = encoded.have(lambda values: types.are_unsettled(values) & values.cells.is_date)
    is_open[types.in_doubt] = True
    for i, column in enumerate(encoded.columns(types)):
        if not is_open[i] and (stored := arrow_type(column.quantity, column.values)):
            typed[at[i]] = column.to_arrow(stored)
    texts = compress(part.column_names, encoded.wording().is_free_text())
    return TypedTable(with_columns_replaced(table, typed), list(texts))


def plain_copies(table: pa.Table, types: ColumnTypes) -> dict[int, pa.Array]:
    """Return as numbers or dates those columns of text that lose nothing by it, by position.

    A unit, a zone or a word would be lost, and so would the difference between the codes 1.1 and
    1.10. A cell that can be read in two ways, or that lacks its century, would gain a meaning.
    """

    def has_more(values: Values) -> Flags:
        cells = values.cells
        is_other = np.isin(cells.kinds, [Kind.BOOLEAN, Kind.INSTANT, Kind.CODE])
        return is_other | ~cells.written(BARE) | types.are_unsettled(values)

    encoded, copies = EncodedTable.of(table, None, ColumnOptions()), {}
    is_plain = np.isin(types.quantities, [Kind.NUMBER, Kind.DATE]) & ~encoded.have(has_more)
    for j, column in enumerate(encoded.columns(types)):
        if is_plain[j] and (stored := arrow_type(column.quantity, column.values)):
            copy = column.to_arrow(stored)
            spellings = pc.utf8_trim_whitespace(table[j].filter(copy.is_valid())).unique()
            is_distinct = len(spellings) == np.count_nonzero(column.values.is_quantity)
            if is_distinct and not matches(spellings, _LOST_IN_A_TYPE).any():
                copies[j] = copy
    return copies


def with_columns_replaced(table: pa.Table, new: Mapping[int, pa.Array]) -> pa.Table:
    """Return a table with other cells in some columns, which keep their names and metadata."""
    columns = [new.get(j, column) for j, column in enumerate(table.columns)]
    fields = [field.with_type(c.type) for field, c in zip(table.schema, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))
