"""Grids of cells, whose header has to be found among titles and padding; workbooks."""

import io
import json
import os
import subprocess
import sys
import zipfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from chisift.arrays import Array
from chisift.display import counted
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import end_to_end, flags_of, strings_of, to_arrow
from chisift.files.readers.dataset import ReadOptions, Style
from chisift.files.readers.sources import InputFile, Source, check_unpacked_size, folded

SAMPLE_ROWS = 200
_CELLS_A_ROW = 500


def first_rows(rows: Iterable[list[str]], most: int = SAMPLE_ROWS) -> list[list[str]]:
    """Up to ``most`` rows: fewer if they are very wide."""
    sample, cells = [], 0
    for row in islice(rows, most):
        sample.append(row)
        cells += len(row)
        if cells > most * _CELLS_A_ROW and len(sample) >= 8:
            break
    return sample


def parse_csv(content: memoryview, width: int, layout: pyarrow.csv.ParseOptions) -> pa.Table:
    """Rows of ``width`` cells as columns of strings."""
    names = [str(place) for place in range(width)]
    size = len(content) + 1
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, block_size=size, use_threads=False),
        layout,
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


class GridSource(Source):
    """A source whose cells are all text and whose header has to be found."""

    def find_header(self, file: InputFile, sample: list[list[str]], options: ReadOptions) -> int:
        """Name the columns from the first rows; return how many rows come before the data."""
        header = options.header
        rows = [(index, row) for index, row in enumerate(sample) if any(map(str.strip, row))]
        if not rows:
            raise file.empty()
        usual = mode(_filled(row) for _, row in reversed(rows))
        if header and _lacks_row_names(rows[0][1], [row for _, row in rows[1:]]):
            rows[0] = rows[0][0], ["", *rows[0][1]]
        titles = next(n for n, (_, row) in enumerate(rows) if not _is_title(row, usual, header))
        if titles:
            self.note("title", "skipped {n} above the table.", n=counted(titles, "title line"))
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
        unnamed = header and used > 2 and self._header[0] in ("", "Unnamed: 0")
        if unnamed and _are_numbered(body[1 + options.skip_rows :]):
            self.aside = (self.columns[0],)
        return start + header

    @abstractmethod
    def grids(self) -> Iterator[pa.Table]:
        """Read the rows below the header as tables of ``width`` string columns."""

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        spilled = repeats = 0
        places = {name: place for place, name in enumerate(self.columns)}
        named = {place: name for place, name in enumerate(self._header) if name}
        surplus = dict.fromkeys(range(len(self.columns), self.width), "")
        for grid in self.grids():
            blank = _rows_with(grid, dict.fromkeys(range(self.width), ""))
            # Joining files end to end leaves copies of the header.
            headers = _rows_with(grid, named) if named else blank[:0]
            repeats += len(headers)
            spilled += len(grid) - len(_rows_with(grid, surplus))
            table = grid.select([places[name] for name in columns]).rename_columns(list(columns))
            if len(blank) or len(headers):
                table = table.take(to_arrow(np.delete(np.arange(len(grid)), np.r_[blank, headers])))
            yield table
        if repeats:
            self.note("repeats", "skipped {n} of the header.", n=counted(repeats, "repeat"))
        if spilled:
            said = "{n} spilled into unnamed columns; those cells are ignored."
            self.note("spilled", said, n=counted(spilled, "row"))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_title(row: list[str], usual: int, header: bool) -> bool:
    if not header:
        return len(row) == 1 < usual
    return len(row) < usual or _filled(row) * 2 <= usual


def _are_numbered(rows: list[list[str]]) -> bool:
    """Whether the first cells are distinct whole numbers, as R and pandas write them."""
    numbers = {row[0].strip() for row in rows}
    return len(numbers) == len(rows) > 1 and all(map(str.isdecimal, numbers))


def _lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """Whether the header has no cell above the row numbers, as from R's ``write.table``."""
    one_short = all(len(row) == len(header) + 1 for row in rows) and any(
        r[-1].strip() for r in rows
    )
    return len(header) > 1 and one_short and _are_numbered(rows)


def _rows_with(grid: pa.Table, wanted: dict[int, str]) -> Array:
    """The rows that have these cells at these places, outer spaces aside.

    One column rules out most rows, so columns are looked at in ever larger groups.
    """
    rows, places, size = np.arange(len(grid)), list(wanted), 1
    while len(rows) and places:
        group, places, size = places[:size], places[size:], size * 4
        cells = end_to_end([grid.column(place) for place in group])
        if len(rows) < len(grid):
            cells = cells.take(to_arrow(np.arange(len(group))[:, None] * len(grid) + rows))
        cells = pc.utf8_trim_whitespace(pc.utf8_ltrim(cells, "\ufeff"))
        owners = to_arrow(np.arange(len(group)).repeat(len(rows)))
        same = pc.equal(cells, strings_of([wanted[place] for place in group]).take(owners))
        rows = rows[flags_of(same).reshape(len(group), -1).all(axis=0)]
    return rows


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


class ExcelSource(GridSource):
    """One sheet of a workbook."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        super().__init__(file.name)
        cells, _, last = _convert(file, options.sheet).rpartition(b"\n")
        about = json.loads(last)
        if "name" not in about and options.sheet is not None:
            raise UsageError(
                "{name} has no sheet {wanted!r}. {sheet} takes {names}.",
                name=self.name,
                wanted=options.sheet,
                names=", ".join(map(repr, about["names"])),
            )
        if not cells:
            raise file.empty()
        if options.sheet is None and len(about["names"]) > 1:
            said = "read sheet {name!r} of {n} ({sheet})."
            self.note("sheet", said, name=about["name"], n=len(about["names"]))
        layout = pyarrow.csv.ParseOptions(newlines_in_values=True)
        grid = parse_csv(memoryview(cells), len(about["types"]), layout)
        top = grid[: max(8, min(SAMPLE_ROWS, SAMPLE_ROWS * _CELLS_A_ROW // grid.num_columns))]
        sample = [list(row) for row in zip(*top.to_pydict().values(), strict=True)]
        self._grid = grid[self.find_header(file, sample, options) + options.skip_rows :]
        types = zip(self.columns, about["types"], strict=False)
        plain = {name: kinds for name, kinds in types if {"bool", "str"}.issuperset(kinds)}
        stored = {name: bool if "bool" in kinds else str for name, kinds in plain.items()}
        self.style = Style("excel", typed=False, header=options.header, stored=stored)

    def grids(self) -> Iterator[pa.Table]:
        yield self._grid


def _convert(file: InputFile, sheet: str | None) -> bytes:
    """Return what the program in `workbook` writes."""
    from chisift.files.readers import workbook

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
    request = json.dumps([limits.MAX_SHEET_CELLS, None if sheet is None else folded(sheet)])
    done = subprocess.run(
        [sys.executable, "-P", workbook.__file__, request],
        input=content,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode == 0:
        return done.stdout
    if done.returncode == workbook.DAMAGED:
        raise file.damaged("a workbook")
    raise ValueError(
        f"{file.name} is too large: a sheet may span {limits.MAX_SHEET_CELLS:,} cells, which is "
        "the limit. Delete any stray cell far from the table, or save the sheet as CSV."
    )
