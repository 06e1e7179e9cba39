"""Reading workbooks."""

from __future__ import annotations

import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from chisift.arrays import Array
from chisift.data.columns.cells import flags_of
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import trimmed
from chisift.files.readers.dataset import ReadOptions, Roles, Style
from chisift.files.readers.grid import GridSource
from chisift.files.readers.header import sample_size
from chisift.files.readers.sources import InputFile, check_unpacked_size, folded, named_columns

# Turning one sheet of a workbook into an Arrow table of strings.

#: How a cell is stored. Each column of strings comes with a column of these.
TEXT, NUMBER, BOOLEAN, DATE = range(4)
_STORED = {int: NUMBER, float: NUMBER, bool: BOOLEAN, date: DATE, datetime: DATE}
_ROWS_TO_SEARCH = 200
_CELLS_A_BATCH = 1 << 20


def _spelt(cell: object) -> str:
    """Text from which the cell's value can be had exactly.

    >>> _spelt(3.0), _spelt(time(6, 7)), _spelt(timedelta(hours=26, minutes=7))
    ('3', '06:07:00', '26:07:00')
    """
    if isinstance(cell, float):
        return str(int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours:02}:{str(rest).partition(':')[2]}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _rows(sheet: CalamineSheet) -> Iterable[Sequence[object]]:
    return sheet.iter_rows() if sheet.height else ()


def _with_merged_cells(sheet: CalamineSheet) -> Iterator[Sequence[object]]:
    """Yield the rows, with a cell that is merged down several of them in each."""
    tops: dict[int, list[tuple[int, int]]] = {}
    with suppress(CalamineError):  # OpenDocument
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            place = left - (sheet.start or (0, 0))[1]
            if bottom > top and 0 <= place < sheet.width:
                tops.setdefault(top, []).append((place, bottom))
    merged: list[tuple[int, int, object]] = []
    for number, row in enumerate(_rows(sheet)):
        # A title that is merged down several rows leaves nothing else in the later ones.
        if (merged := [each for each in merged if each[1] >= number]) and row.count("") < len(row):
            row = list(row)
            for place, _, cell in merged:
                row[place] = cell
        merged += [(place, bottom, row[place]) for place, bottom in tops.get(number, ())]
        yield row


def _sheet_named(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows_above_names(sheet: CalamineSheet, named: list[str]) -> tuple[int, int]:
    """How many names the sheet's likeliest header lacks, and how many rows as full are above it.

    A sheet that describes the columns holds their names too, but in the rows of its own table.
    """
    found, sizes = [(len(named), 0)], list[int]()
    for row in islice(_rows(sheet), min(_ROWS_TO_SEARCH, sheet.end[0] if sheet.end else 0)):
        size = len(row) - row.count("")
        lacking = set(named).difference(folded(_spelt(cell)) for cell in row)
        found.append((len(lacking), sum(each >= size for each in sizes)))
        if not lacking:
            break
        sizes.append(size)
    return min(found)


def _choose(book: CalamineWorkbook, names: list[str], named: list[str]) -> CalamineSheet:
    """The first of those sheets that holds a table with the named columns, or else the nearest."""
    best: tuple[tuple[int, int, bool], CalamineSheet] | None = None
    for sheet in (_sheet_named(book, name) for name in names):
        is_table = sheet.height > 1 and sheet.width > 1
        faults = (*(_rows_above_names(sheet, named) if named else (0, 0)), not is_table)
        if best is None or faults < best[0]:
            best = faults, sheet
        if not any(faults):
            break
    assert best is not None
    return best[1]


def _table(sheet: CalamineSheet) -> pa.Table:
    """The rows that are not empty: their numbers, and each column's cells and their types."""
    numbered = enumerate(_with_merged_cells(sheet), 1)
    rows, batches = ((*row, n) for n, row in numbered if row.count("") < len(row)), []
    while batch := list(islice(rows, 1 + _CELLS_A_BATCH // (1 + sheet.width))):
        *columns, numbers = zip(*batch, strict=True)
        arrays = {"row": pa.array(numbers, pa.int32())}
        for place, cells in enumerate(columns):
            texts = [cell if type(cell) is str else _spelt(cell) for cell in cells]
            stored = pa.py_buffer(bytes(map(_STORED.get, map(type, cells), repeat(TEXT))))
            arrays[str(place)] = pa.array(texts, pa.string())
            arrays[f"stored {place}"] = pa.Array.from_buffers(
                pa.uint8(), len(cells), [None, stored]
            )
        batches.append(pa.table(arrays))
    return pa.concat_tables(batches) if batches else pa.table({})


def _opened(content: bytes) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError:
        # Only when it is told the format does calamine say that a workbook has a password.
        with tempfile.TemporaryDirectory() as folder:
            for path in (Path(folder, f"book.{ending}") for ending in ("xlsx", "xls", "ods")):
                path.write_bytes(content)
                try:
                    CalamineWorkbook.from_path(path).close()
                except PasswordError:
                    raise
                except CalamineError:
                    continue
        raise


def read_sheet(
    content: bytes, wanted: str | None, named: list[str]
) -> tuple[pa.Table, str | None, list[str]]:
    """Read the ``wanted`` sheet, by its name or number, or else choose among the visible ones.

    Return its cells, its name unless there is no such sheet, and the names of all.
    """
    book = _opened(content)
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if wanted is None:
        found = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
    else:
        found = [name for name in names if folded(name) == folded(wanted)]
        found = (found + [name for n, name in enumerate(names, 1) if str(n) == folded(wanted)])[:1]
    if not found:
        return pa.table({}), None, names
    sheet = _choose(book, found, named)
    if sheet.height * sheet.width > limits.MAX_SHEET_CELLS:
        raise MemoryError
    return _table(sheet), sheet.name, names


# One sheet of a workbook, as a source of rows.


class ExcelSource(GridSource):
    """The sheet that the user named, or else the one that holds the columns they named."""

    def __init__(self, file: InputFile, options: ReadOptions, roles: Roles) -> None:
        sheet, name, names = _read_sheet(file, options.sheet, sorted(named_columns(roles)))
        if name is None and options.sheet is not None:
            raise UsageError(
                "{name} has no sheet {wanted!r}. {sheet} takes {names}.",
                name=file.name,
                wanted=options.sheet,
                names=", ".join(map(repr, names)),
            )
        if not len(sheet):
            raise file.empty()
        self._numbers, places = sheet["row"], range(1, sheet.num_columns, 2)
        self._grid = sheet.select(places)
        self._stored = [sheet.column(place + 1) for place in places]
        #: The columns that have been given their types, for the next reading.
        self._typed: dict[str, pa.ChunkedArray] = {}
        top = zip(*self._grid[: sample_size(len(places))].to_pydict().values(), strict=True)
        super().__init__(file, list(map(list, top)), options, roles)
        if options.sheet is None and len(names) > 1:
            said = "read sheet {name!r} of {n} ({sheet})."
            self.note("sheet", said, name=name, n=len(names))
        self.style = Style("excel", False, options.header, None, bool(self.header.extra))
        columns = zip(self.columns, self._grid.columns, self._stored, strict=False)
        self.categoricals = frozenset(
            name
            for name, cells, stored in columns
            if not pc.any(stored[self.header.start :].cast(pa.bool_())).as_py()
            and _are_codes(cells)
        )

    def grids(self, encoded: Sequence[int]) -> Iterator[tuple[pa.Table, bool]]:
        yield self._grid[self.header.start :], True

    def locate(self, row: int) -> str:
        return f"row {self._numbers[self.header.start + row]}"

    def _tables(self, columns: Sequence[str], encoded: Sequence[int]) -> Iterator[pa.Table]:
        stored, typed = dict(zip(self.columns, self._stored, strict=False)), self._typed
        for table in super()._tables(columns, encoded):
            rows = np.delete(np.arange(self.header.start, len(self._grid)), list(self._left_out))
            for cells, name in zip(table.columns, columns, strict=True):
                if name not in typed:
                    typed[name] = _as_stored(cells, stored[name].to_numpy()[rows])
            yield pa.table([typed[name] for name in columns], table.column_names)


def _as_stored(cells: pa.ChunkedArray, stored: Array) -> pa.ChunkedArray:
    """Give a column the type that its cells are stored in, so that no spelling is in doubt."""
    if not stored.any():  # all text
        return cells
    filled = trimmed(cells)
    kinds = np.unique(stored[flags_of(filled.is_valid())]).tolist()
    choices = {
        NUMBER: (pa.int64(), pa.float64()),
        BOOLEAN: (pa.bool_(),),
        DATE: (pa.date32(), pa.timestamp("s"), pa.timestamp("us")),
    }
    for kind in choices.get(kinds[0], ()) if len(kinds) == 1 else ():
        with suppress(pa.ArrowInvalid):
            return filled.cast(kind)
    if NUMBER not in kinds:
        return cells
    # Among text, a fourth decimal shows that the point in 1.125 does not mark thousands.
    plain = pc.replace_substring_regex(cells, r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\10")
    return pc.if_else(stored == NUMBER, plain, cells)


def _are_codes(texts: pa.ChunkedArray) -> bool:
    """Whether cells that are stored as text hold the like of both 1.1 and 1.10."""
    padded = texts.filter(pc.match_substring_regex(texts, r"^\d+\.\d*[1-9]0+$")).unique()
    return bool(len(padded) and pc.any(pc.is_in(texts, pc.ascii_rtrim(padded, "0"))).as_py())


def _read_sheet(
    file: InputFile, sheet: str | None, named: list[str]
) -> tuple[pa.Table, str | None, list[str]]:
    with file.open_bytes() as stream:
        content: bytes = stream.read()
    if not content:
        raise file.empty()
    if content.startswith(b"PK"):
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise file.damaged("a workbook") from None
        check_unpacked_size(file.name, archive, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV.")
    try:
        return read_sheet(content, sheet, named)
    except PasswordError:
        raise ValueError(
            f"{file.name} has a password. Save a copy without one, or as CSV."
        ) from None
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in calamine is no `Exception`
        if not (isinstance(error, MemoryError) or "limit" in str(error)):
            raise file.damaged("a workbook") from None
    raise ValueError(
        f"{file.name} is too large: a sheet may span {limits.MAX_SHEET_CELLS:,} cells, which is "
        "the limit. Delete any stray cell far from the table, or save the sheet as CSV."
    )
