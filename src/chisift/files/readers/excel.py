"""One sheet of a workbook, as a source of rows."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import PasswordError

from chisift.arrays import Array
from chisift.columns.cells import flags_of
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import trimmed
from chisift.files.readers.dataset import ReadOptions, Roles, Style
from chisift.files.readers.grid import GridSource
from chisift.files.readers.header import sample_size
from chisift.files.readers.sources import InputFile, check_unpacked_size, named_columns
from chisift.files.readers.workbook import BOOLEAN, DATE, NUMBER, read_sheet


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
