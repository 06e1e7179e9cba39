"""Reading new cells as a column's were read in training: whole columns, or a few cells quickly."""

import datetime
import operator
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from hashlib import blake2s
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from chisift.data.columns.cells import BARE, MOST_EXACT, Kind
from chisift.data.columns.encoding import arrow_columns, as_arrow
from chisift.data.columns.notation import PLAIN
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import Column, EncodedTable
from chisift.data.columns.records import warn_of_nested
from chisift.data.columns.types import ColumnTypes
from chisift.data.columns.values import Values
from chisift.errors import Message, noting_warnings, warn

#: What a cell means: a number, a level as `ColumnTypes.read` spells it, or nothing.
Reading: TypeAlias = float | str | None

_NOUNS = {Kind.NUMBER: "number", Kind.TIME: "time", Kind.DURATION: "duration"}
_MONTH_FIRST = Message("was read with the month first. If the day is, fit with {dayfirst:True}")
_OTHER_ORDER = "has day and month in another order than training's, by which 5/6/2023 is still read"
_OTHER_MARK = "has another decimal mark than training's, by which 1.234 is still read"
# Spellings that mean just what they say, in any column of their type.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII).fullmatch
_PLAIN_LEVEL = re.compile(r"[!-~]+( [!-~]+)*(?<![.,;])").fullmatch
_PLAIN_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d(?:\.\d{1,6})?)(?: ?(Z|[-+]\d\d:?\d\d))?)?", re.ASCII
).fullmatch
_EPOCHS = datetime.datetime(1970, 1, 1), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
#: The most readings of other cells that a column remembers.
_REMEMBERED = 10_000


def digest_of(word: str) -> str:
    """Return what a word is known by, so that a selector need not hold the word itself."""
    return blake2s(word.encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Training:
    """How some columns were read in training."""

    names: Sequence[str | int]
    types: ColumnTypes
    #: The digests of the words among each measurement's numbers. Release 0.3 has ``None``.
    words: Sequence[Set[str]] | None

    def of_column(self, j: int) -> "Training":
        """Return what is known of one column."""
        words = None if self.words is None else [self.words[j]]
        return Training([self.names[j]], self.types.of_columns(np.array([j])), words)

    def read(self, X: Any) -> list[Column]:
        """Read a table of these columns. A cell that cannot be read is missing, with a warning."""
        X = _with_decimals_of_0_3(X) if self.words is None else X
        table = EncodedTable.of(X, None, ColumnOptions())
        for values in (part.values for part in table.parts):
            for j in values.features[values.is_a(Kind.WITHHELD)].tolist():
                warn_of_nested(self.names[j])
            if len(values.texts):
                self._warn_of_doubts(values)
        columns = table.columns(self.types)
        if self.words is None:
            return columns
        return [self._without_new_words(table, j, each) for j, each in enumerate(columns)]

    def _without_new_words(self, table: EncodedTable, j: int, column: Column) -> Column:
        values = column.values
        if column.quantity == Kind.TEXT or not len(at := np.flatnonzero(values.is_text)):
            return column
        assert self.words is not None
        at = at[[digest_of(word) not in self.words[j] for word in values[at].spelt().to_pylist()]]
        if not len(at):
            return column
        rows = np.flatnonzero(np.isin(column.codes, at))
        warn(
            "In column {name!r}, {cell!r:.40} at row {row} is not a {noun} like those of training, "
            "and is taken as missing.{more}",
            name=self.names[j],
            cell=table.cell(int(rows[0]), j),
            row=rows[0],
            noun=_NOUNS.get(Kind(column.quantity), "date"),
            more=f" So are {len(rows) - 1:,} more." * (len(rows) > 1),
        )
        kinds, numbers = values.kinds.copy(), values.numbers.copy()
        kinds[at], numbers[at] = Kind.MISSING, 0.0
        values, moves = Values(values.features, kinds, numbers, values.texts).distinct()
        return Column(values, moves.astype(np.uint32)[column.codes], column.quantity)

    def _warn_of_doubts(self, values: Values) -> None:
        """Name a cell which shows that some of its column's may be misread."""
        types, cells = self.types, values.cells
        quantities = types.quantities[values.features]
        is_date = cells.is_date & np.isin(quantities, [Kind.DATE, Kind.INSTANT])
        is_contrary = types.are_contrary(values)
        for is_odd, said in (
            (is_date & types.are_unsettled(values), _MONTH_FIRST),
            (is_date & is_contrary, _OTHER_ORDER),
            (cells.is_number & (quantities == Kind.NUMBER) & is_contrary, _OTHER_MARK),
        ):
            odd = values[np.flatnonzero(is_odd)]
            for i in np.unique(odd.features, return_index=True)[1].tolist():
                name, cell = self.names[odd.features[i]], odd[i : i + 1].spelt()[0].as_py()
                template = "In column {name!r}, a cell such as {cell!r:.40} {said}."
                warn(template, name=name, cell=cell, said=said)


def _with_decimals_of_0_3(X: Any) -> Any:
    """Round decimals by Arrow's own cast, as they were when that release's bounds were found."""

    def rounded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        stored = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        has_fraction = pa.types.is_decimal(stored) and stored.scale
        return cells.cast(stored).cast(pa.float64()) if has_fraction else cells

    columns = list(map(rounded, given := arrow_columns(X)))
    if all(map(operator.is_, columns, given)):
        return X
    return pa.table(columns, list(map(str, range(len(columns)))))


class CellReader:
    """Reads a few cells of one column as `Training.read` does, which takes milliseconds.

    A plain cell is its own reading. Any other goes to `Training.read`, and is then remembered.
    """

    def __init__(self, training: Training) -> None:
        self._training, types = training, training.types
        self._quantity, self._known = int(types.quantities[0]), dict[tuple[type, Any], Reading]()
        self._is_number = self._quantity == Kind.NUMBER and BARE in (types.scales or {}).get(
            0, PLAIN
        )
        self._has_point = not types.has_decimal_comma[0]
        self._is_date = self._quantity in (Kind.DATE, Kind.INSTANT)
        self._is_level = self._quantity == Kind.TEXT
        self._keeps_case = bool(types.keeps_case[0] or types.keeps_spelling[0])

    def read(self, cells: Sequence[Any]) -> Sequence[Reading]:
        """Return what each cell means."""
        try:
            return [self._plainly(cell) for cell in cells]
        except (KeyError, TypeError):  # it is not remembered, or cannot be
            return self._in_full(cells)

    def _plainly(self, cell: Any) -> Reading:
        kind = type(cell)
        if kind is str:
            if self._is_level and _PLAIN_LEVEL(cell):
                return str(cell if self._keeps_case else cell.lower())
            if self._is_number and self._has_point and _PLAIN_NUMBER(cell):
                return float(cell)
        elif cell is None or (isinstance(cell, float) and cell != cell):
            return None
        elif self._is_number and (isinstance(cell, float | np.float32) or _is_exact(cell)):
            return None if cell != cell else float(cell)
        if self._is_date and (microseconds := _plain_date(cell)) is not None:
            return microseconds
        return self._known[kind, cell]

    def _in_full(self, cells: Sequence[Any]) -> list[Reading]:
        # Cells of different types are read apart, or Arrow would take them all for text.
        rows: Mapping[type, list[int]] = defaultdict(list)
        for i, cell in enumerate(cells):
            rows[type(cell)].append(i)
        readings: list[Reading] = [None] * len(cells)
        for kind, at in rows.items():
            own = [cell if type(cell) is kind else None for cell in cells]
            with noting_warnings() as heard:
                (column,) = self._training.read(pa.table([as_arrow(own)], ["cells"]))
            values = column.values
            words = values[values.is_quantity.sum() :].spelt().to_pylist()
            meanings = [*values.numbers[values.is_quantity].tolist(), *words]
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            for i in at:
                readings[i] = meanings[column.codes[i]]
                if not heard and _may_be_remembered(cells[i]):
                    self._known[kind, cells[i]] = readings[i]
        return readings


def _is_exact(cell: object) -> bool:
    return (type(cell) is int or isinstance(cell, np.integer)) and abs(int(cell)) < MOST_EXACT


def _may_be_remembered(cell: object) -> bool:
    """Equal dates may be spelt in different zones, and a long text would hold much memory."""
    if isinstance(cell, str):
        return len(cell) < 200
    is_missing = type(cell).__name__ in ("NAType", "NaTType")
    return is_missing or isinstance(cell, int | float | np.number | np.bool_)


def _plain_date(cell: object) -> float | None:
    """Return the microseconds since 1970 of a date, or of its spelling in ISO 8601."""
    if type(cell) is str and (found := _PLAIN_DATE(cell)):
        day, clock, zone = found.groups("")
        try:
            cell = datetime.datetime.fromisoformat(f"{day}T{clock or '00:00'}{zone}")
        except ValueError:
            return None
    if type(cell) is datetime.date:
        cell = datetime.datetime.combine(cell, datetime.time())
    if not isinstance(cell, datetime.datetime) or getattr(cell, "nanosecond", 0) != 0:
        return None
    cell = cell.to_pydatetime() if hasattr(cell, "to_pydatetime") else cell
    return float((cell - _EPOCHS[cell.tzinfo is not None]) // _MICROSECOND)
