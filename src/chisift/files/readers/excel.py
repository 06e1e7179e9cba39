"""One sheet of a workbook."""

from collections.abc import Iterator

import fastexcel
import pyarrow as pa

from chisift.files.readers.files import InputFile
from chisift.files.readers.grid import SAMPLE_ROWS, GridSource
from chisift.files.readers.options import ReadOptions
from chisift.files.readers.source import Source, Style


class ExcelSource(GridSource):
    """The sheet that ``--sheet`` names, or else the first that holds a table."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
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
            self.note("sheet", f"read sheet {name!r} of {len(book.sheet_names)} (--sheet).")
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
            raise ValueError(f"{self.name} has no sheet {wanted!r}. --sheet takes {listed}.")
        return found[:1]

    def grids(self) -> Iterator[pa.Table]:
        yield self._grid


def read(file: InputFile, options: ReadOptions) -> Source:
    """Open a workbook."""
    return ExcelSource(file, options)
