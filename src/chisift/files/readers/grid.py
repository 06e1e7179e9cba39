"""Grids of cells, whose header has to be found among titles and padding; workbooks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc

from chisift.display import counted
from chisift.errors import Message, UsageError
from chisift.files.readers.cells import is_filled
from chisift.files.readers.dataset import ReadOptions, Style
from chisift.files.readers.sources import InputFile, Source

SAMPLE_ROWS = 200


class GridSource(Source):
    """A source whose cells are all text and whose header has to be found."""

    def find_header(self, sample: list[list[str]], header: bool) -> int:
        """Name the columns from the first rows; return how many rows come before the data."""
        rows = [(index, row) for index, row in enumerate(sample) if _filled(row)]
        if not rows:
            raise ValueError(f"{self.name} is empty. Give a file with rows in it.")
        usual = mode(_filled(row) for _, row in reversed(rows))
        titles = next(n for n, (_, row) in enumerate(rows) if not _is_title(row, usual, header))
        if titles:
            self.note("title", f"skipped {counted(titles, 'title line')} above the table.")
        start, first = rows[titles]
        body = [row for _, row in rows[titles:]]
        self.width = len(first) if header else max(map(len, body))
        self._header = [cell.strip() for cell in first] if header else [""] * self.width
        used = self.width
        while used > 1 and not self._header[used - 1]:
            filled = sum(_filled(row[used - 1 : used]) for row in body)
            if filled > (len(body) // 2 if header else 0):
                break
            used -= 1
        self.columns = _distinct_names(self._header[:used])
        return start + header

    @abstractmethod
    def grids(self) -> Iterator[pa.Table]:
        """Read the rows below the header as tables of ``width`` string columns."""

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        spilled = repeats = 0
        for grid in self.grids():
            if (blank := _blank_rows(grid.columns)) is not None:
                grid = grid.filter(pc.invert(blank))
            if (headers := self._header_rows(grid)) is not None:
                repeats += pc.sum(headers).as_py()
                grid = grid.filter(pc.invert(headers))
            if surplus := grid.columns[len(self.columns) :]:
                blank = _blank_rows(surplus)
                spilled += len(grid) - (0 if blank is None else pc.sum(blank).as_py())
            named = grid.select(range(len(self.columns))).rename_columns(self.columns)
            yield named.select(columns)
        if repeats:
            self.note("repeats", f"skipped {counted(repeats, 'repeat')} of the header.")
        if spilled:
            self.note(
                "spilled",
                f"{counted(spilled, 'row')} spilled into unnamed columns; those cells are ignored.",
            )

    def _header_rows(self, grid: pa.Table) -> pa.ChunkedArray | None:
        """Mark copies of the header, which joining files end to end leaves; None if none."""
        same = None
        for name, column in zip(self._header, grid.columns, strict=True):
            if name:
                found = pc.match_substring_regex(column, rf"^\x{{feff}}?\s*\Q{name}\E\s*$")
                found = pc.and_kleene(found, column.is_valid())
                same = found if same is None else pc.and_(same, found)
                if not pc.any(same).as_py():
                    return None
        return same


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_title(row: list[str], usual: int, header: bool) -> bool:
    if not header:
        return len(row) == 1 < usual
    return len(row) < usual or _filled(row) * 2 <= usual


def _blank_rows(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """Mark the rows that are blank in all these columns; None if there are none."""
    blank = None
    for column in columns:
        empty = pc.invert(is_filled(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


class ExcelSource(GridSource):
    """The sheet that the options name, or else the first that holds a table."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        import fastexcel

        super().__init__(file.name)
        self.style = Style("excel", typed=False, header=options.header)
        with file.open_bytes() as stream:
            content = stream.read()
        try:
            book = fastexcel.read_excel(content)
            for name in self._candidates(book.sheet_names, options.sheet):
                sheet = book.load_sheet(name, header_row=None, dtypes="string")
                if sheet.height > 1 and sheet.width > 1:
                    break
            else:
                name = self._candidates(book.sheet_names, options.sheet)[0]
                sheet = book.load_sheet(name, header_row=None, dtypes="string")
            grid = pa.table(sheet.to_arrow())
        except fastexcel.FastExcelError as error:
            raise file.damaged("an Excel workbook") from error
        if options.sheet is None and len(book.sheet_names) > 1:
            self.note(
                "sheet",
                Message(
                    "read sheet {name!r} of {sheet_names} ({sheet}).",
                    name=name,
                    sheet_names=len(book.sheet_names),
                ),
            )
        sample = [[cell or "" for cell in row.values()] for row in grid[:SAMPLE_ROWS].to_pylist()]
        self._grid = grid[self.find_header(sample, options.header) :]

    def _candidates(self, names: list[str], wanted: str | None) -> list[str]:
        if wanted is None:
            return names
        key = wanted.strip().casefold()
        found = [name for name in names if name.strip().casefold() == key]
        found += [name for number, name in enumerate(names, 1) if str(number) == key]
        if not found:
            listed = ", ".join(map(repr, names))
            raise UsageError(
                "{name} has no sheet {wanted!r}. {sheet} takes {listed}.",
                name=self.name,
                wanted=wanted,
                listed=listed,
            )
        return found[:1]

    def grids(self) -> Iterator[pa.Table]:
        yield self._grid
