"""CSV and TSV: Arrow parses while the file is regular, and the ``csv`` module from there on.

Arrow accepts misplaced quote marks and would merge rows at them, so each block's quoting is
checked before Arrow sees it.
"""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from chisift.display import counted
from chisift.errors import Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import table_of
from chisift.files.readers.dataset import ReadOptions, Style
from chisift.files.readers.grid import SAMPLE_ROWS, GridSource
from chisift.files.readers.sources import InputFile


@dataclass(frozen=True)
class Dialect:
    """A delimiter and a quote mark; without the latter, quote marks are plain text."""

    delimiter: str
    quote: str | None

    def rows(self, file: InputFile, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row after the number of the line it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
        reader = csv.reader(
            file.lines(),
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error:
            raise StrayQuoteError(
                "{name}, line {line}: a quote mark opens a cell and does not close it. Mend "
                "that row, or pass {quote:none} if quote marks are plain text.",
                name=file.name,
                line=line,
            ) from None

    def sample(self, file: InputFile, strict: bool = True) -> list[list[str]]:
        """The first rows."""
        return [row for _, row in islice(self.rows(file, strict), SAMPLE_ROWS)]


class StrayQuoteError(UsageError):
    """A quote mark that would merge rows or cells."""


def find_dialect(file: InputFile, options: ReadOptions, usual: str) -> Dialect:
    """Take what the options say, and for the rest whatever gives the most even rows."""
    plain = options.quote is not None and options.quote.lower() == "none"
    quote = None if plain else _character(options.quote or '"', Option("quote"))
    if options.delimiter is None:
        candidates = [Dialect(each, quote) for each in dict.fromkeys(f"\t{usual};|,")]
        dialect = max(candidates, key=lambda each: _evenness(each.sample(file, strict=False)))
    else:
        spelt = options.delimiter.lower() in ("tab", "\\t")
        dialect = Dialect(
            "\t" if spelt else _character(options.delimiter, Option("delimiter")), quote
        )
    if dialect.delimiter == quote:
        raise UsageError("{delimiter} and {quote} are the same character. Change one of them.")
    if options.quote is None and _quotes_are_text(file, dialect):
        return Dialect(dialect.delimiter, None)
    return dialect


def _character(value: str, flag: Option) -> str:
    if len(value) != 1 or not value.isascii() or value in "\r\n\0":
        word = "none" if flag.name == "quote" else "tab"
        raise UsageError(
            "{flag} takes one ASCII character or the word {word}, not {value!r}.",
            flag=flag,
            word=word,
            value=value,
        )
    return value


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest width above one."""
    widths = Counter(len(row) for row in rows if row)
    return max((n / widths.total() for width, n in widths.items() if width > 1), default=0.0)


def _quotes_are_text(file: InputFile, dialect: Dialect) -> bool:
    """Whether quoting fails early on, while each line read without it is a whole row."""
    # Tab-separated files often leave quote marks unescaped, so look further into them.
    reach = SAMPLE_ROWS * (25 if dialect.delimiter == "\t" else 1)
    try:
        for _ in islice(dialect.rows(file), reach):
            pass
    except StrayQuoteError:
        lines = islice(Dialect(dialect.delimiter, None).rows(file), reach)
        rows = [row for _, row in lines if row]
        quoted = sum(any(cell.startswith('"') for cell in row) for row in rows)
        return _evenness(rows) == 1 and (dialect.delimiter == "\t" or quoted * 2 < len(rows))
    return False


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
            raise UsageError(
                "{name} has no rows below its header. If it has no header, pass {header:False}.",
                name=file.name,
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
                raise UsageError(
                    "{name}, line {line}: {row} cells where {width} are expected. Put quote marks"
                    " around cells that hold {its_delimiter!r}, or check {delimiter} and {quote}.",
                    name=self.name,
                    line=line,
                    row=len(row),
                    width=self.width,
                    its_delimiter=self._dialect.delimiter,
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
