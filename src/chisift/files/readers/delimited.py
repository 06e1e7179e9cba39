"""CSV and TSV: Arrow parses while the file is regular, and the ``csv`` module from there on.

Arrow accepts misplaced quote marks and would merge rows at them, so each block's quoting is
checked before Arrow sees it.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from chisift.display import counted
from chisift.files.readers import limits
from chisift.files.readers.cells import table_of
from chisift.files.readers.dialect import Dialect, find_dialect
from chisift.files.readers.files import InputFile
from chisift.files.readers.grid import SAMPLE_ROWS, GridSource
from chisift.files.readers.options import ReadOptions
from chisift.files.readers.source import Style


class _IrregularError(Exception):
    """A block has to be read row by row."""


class DelimitedSource(GridSource):
    """A file of delimited text; ``usual`` is the delimiter that its format suggests."""

    def __init__(self, file: InputFile, options: ReadOptions, usual: str) -> None:
        super().__init__(file.name)
        if "\0" in next(file.lines(), ""):
            raise file.wrong_encoding()
        self._file = file
        self._dialect = find_dialect(file, options, usual)
        if self._dialect.quote is None and options.quote is None:
            self.note("quote", "its quote marks do not pair up, so they are read as plain text.")
        self.style = Style("csv", False, options.header, self._dialect.delimiter)
        lines = list(islice(self._dialect.rows(file), SAMPLE_ROWS))
        self._rows_above = self.find_header([row for _, row in lines], options.header)
        if self._rows_above == len(lines):
            raise ValueError(
                f"{file.name} has no rows below its header. If it has no header, pass --no-header."
            )
        self._lines_above = lines[self._rows_above][0] - 1
        self._names = [str(index) for index in range(self.width)]

    def grids(self) -> Iterator[pa.Table]:
        done = 0
        try:
            for grid in self._parse_blocks():
                done += len(grid)
                yield grid
        except _IrregularError:
            yield from self._parse_rows(skip=done)

    def _parse_blocks(self) -> Iterator[pa.Table]:
        above = "".join(islice(self._file.lines(), self._lines_above))
        with self._file.open_utf8() as stream:
            stream.read(len(above.encode()))
            block = bytearray(limits.BATCH_BYTES)
            kept = 0
            while size := kept + stream.readinto(memoryview(block)[kept:]):
                end = _end_of_rows(block, size, self._dialect)
                yield self._parse_block(memoryview(block)[:end])
                kept = size - end
                block[:kept] = block[end:size]

    def _parse_block(self, block: memoryview) -> pa.Table:
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=self._names, block_size=len(block) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.delimiter, quote_char=self._dialect.quote or False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self._names, pa.string())),
            )
        except pa.ArrowInvalid:
            raise _IrregularError from None

    def _parse_rows(self, skip: int) -> Iterator[pa.Table]:
        below = islice(self._dialect.rows(self._file), self._rows_above, None)
        rows: list[list[str]] = []
        size = short = 0
        for line, row in islice((pair for pair in below if pair[1]), skip, None):
            if "".join(row[self.width :]).strip():
                raise ValueError(
                    f"{self.name}, line {line}: {len(row)} cells where {self.width} are expected. "
                    f"Put quote marks around cells that hold {self._dialect.delimiter!r}, "
                    "or check --delimiter and --quote."
                )
            if len(row) < len(self.columns) and "".join(row).strip():
                short += 1
            rows.append(row[: self.width] + [""] * (self.width - len(row)))
            size += sum(map(len, row)) + 32 * self.width
            if size >= limits.BATCH_BYTES:
                yield table_of(rows, self._names)
                rows, size = [], 0
        if rows:
            yield table_of(rows, self._names)
        if short:
            self.note("short", f"{counted(short, 'row')} had too few cells; the rest are empty.")


def _end_of_rows(block: bytearray, size: int, dialect: Dialect) -> int:
    """Where the last whole row in ``block[:size]`` ends, given that its quoting is regular.

    In regular quoting the marks alternate: one opens just after a cell's edge, and the next
    closes just before one. A doubled mark closes and opens again, so it counts as an edge.
    """
    data = np.frombuffer(block, np.uint8, size)
    quotes = np.flatnonzero(data == ord(dialect.quote)) if dialect.quote else np.empty(0, np.intp)
    is_edge = np.zeros(256, bool)
    is_edge[list(f"\r\n{dialect.delimiter}{dialect.quote or ''}".encode())] = True
    neighbours = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    if not is_edge[data.take(neighbours, mode="clip")].all():
        raise _IrregularError
    if size < len(block):
        if len(quotes) % 2:
            raise _IrregularError
        return size
    newline = b"\n" if b"\n" in block else b"\r"
    end = size
    while (end := block.rfind(newline, 0, end)) >= 0:
        before = int(np.searchsorted(quotes, end))
        if before % 2 == 0:
            return end + 1
        end = int(quotes[before - 1])
    raise _IrregularError
