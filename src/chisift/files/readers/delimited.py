"""CSV and TSV: Arrow parses while the file is regular, and the ``csv`` module from there on.

Arrow accepts misplaced quote marks and would merge rows at them, so each block's quoting is
checked before Arrow sees it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from chisift.display import counted
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import table_of
from chisift.files.readers.dataset import ReadOptions, Style
from chisift.files.readers.grid import SAMPLE_ROWS, GridSource, first_rows, parse_csv
from chisift.files.readers.sources import InputFile

_WORDS = {"delimiter": {"tab": "\t", "\\t": "\t"}, "quote": {"none": "", "single": "'"}}
_ESCAPES = {"'": "''", "n": "\n", "r": "\r", "t": "\t"}
_SINGLE = Message("Its cells seem to be quoted with '. If so, pass {quote:single}.")


class _StrayQuoteError(UsageError):
    """A quote mark that would merge rows or cells."""


class _IrregularError(Exception):
    """A block has to be read row by row."""


@dataclass(frozen=True)
class _Dialect:
    """A delimiter and a quote mark; without the latter, quote marks are plain text."""

    file: InputFile
    delimiter: str
    quote: str
    #: Whether backslashes escape, as in the files that Weka quotes with '.
    escapes: bool = False

    def rows(self, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row after the number of the line it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
        reader = csv.reader(
            map(_unescaped, self.file.lines()) if self.escapes else self.file.lines(),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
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
            raise _StrayQuoteError(
                "{name}, line {line}: a quote mark opens a cell and does not close it. "
                "Mend that row, or pass {quote:none} if quote marks are plain text.",
                name=self.file.name,
                line=line,
            ) from None

    def sample(self, most: int = SAMPLE_ROWS, strict: bool = True) -> list[list[str]]:
        """The first rows."""
        return first_rows((row for _, row in self.rows(strict)), most)

    def pairs_up(self, most: int = SAMPLE_ROWS) -> bool:
        """Whether every quoted cell in the first rows is closed."""
        with suppress(_StrayQuoteError):
            self.sample(most)
            return True
        return False


def _unescaped(line: str) -> str:
    return re.sub(r"""\\(['"nrt%\\])""", lambda found: _ESCAPES.get(found[1], found[1]), line)


def _find_dialect(file: InputFile, options: ReadOptions, usual: str, start: str) -> _Dialect:
    """Take what the options say, and for the rest whatever gives the most even rows."""
    quote = _character(options.quote or '"', "quote")
    if options.delimiter is None:
        marks = [each for each in dict.fromkeys(f"\t{usual};|,") if each in start] or ["\t"]
    else:
        marks = [_character(options.delimiter, "delimiter")]
    if marks == [quote]:
        raise UsageError("{delimiter} and {quote} are the same character. Change one of them.")
    dialects = [_Dialect(file, mark, quote) for mark in marks if mark != quote]
    if quote == "'" and "\\'" in start:
        dialects = [replace(each, escapes=not each.pairs_up()) for each in dialects]
    dialect = dialects[0]
    if len(dialects) > 1:
        dialect = max(dialects, key=lambda each: _evenness(each.sample(strict=False)))
    if options.quote is None and _quotes_are_text(dialect):
        return replace(dialect, quote="")
    return dialect


def _character(value: str, option: str) -> str:
    if value.lower() in _WORDS[option]:
        return _WORDS[option][value.lower()]
    if len(value) != 1 or not value.isascii() or value in "\r\n\0":
        raise UsageError(
            "{option} takes one ASCII character or the word {words}, not {value!r}.",
            option=Option(option),
            words=" or ".join(filter(str.isalpha, _WORDS[option])),
            value=value,
        )
    return value


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest width above one."""
    widths = Counter(len(row) for row in rows if row)
    return max((n / widths.total() for width, n in widths.items() if width > 1), default=0.0)


def _quotes_are_text(dialect: _Dialect) -> bool:
    """Whether quoting fails early on, while each line read without it is a whole row."""
    # Tab-separated files often leave quote marks unescaped, so look further into them.
    reach = SAMPLE_ROWS * (25 if dialect.delimiter == "\t" else 1)
    if dialect.pairs_up(reach):
        return False
    rows = [row for row in replace(dialect, quote="").sample(reach) if row]
    quoted = sum(any(cell.startswith('"') for cell in row) for row in rows)
    return _evenness(rows) == 1 and (dialect.delimiter == "\t" or quoted * 2 < len(rows))


def _is_quoted_singly(line: str, delimiter: str) -> bool:
    """Whether a line without double quotes has a whole cell between single ones."""
    gap = re.escape(delimiter)
    cell = rf"(^|{gap}) ?'([^'\\]|\\.|'')*+'({gap}|\s*$)"
    return "'" in line and f'{delimiter}"' not in delimiter + line and bool(re.search(cell, line))


class DelimitedSource(GridSource):
    """A file of delimited text; ``usual`` is the delimiter that its format suggests."""

    def __init__(self, file: InputFile, options: ReadOptions, usual: str) -> None:
        super().__init__(file.name)
        lines = [line[: 1 << 14] for line in islice(file.lines(), SAMPLE_ROWS)]
        if lines and "\0" in lines[0]:
            raise file.not_text()
        self._file = file
        self._dialect = dialect = _find_dialect(file, options, usual, "".join(lines))
        self.style = Style("csv", False, options.header, dialect.delimiter)
        self._rows_above = self.find_header(file, dialect.sample(), options)
        self._quote_is_named = options.quote is not None
        self._advise(lines, options)
        below = enumerate(islice(dialect.rows(), self._rows_above, None), self._rows_above)
        data = islice(((n, line) for n, (line, row) in below if row), options.skip_rows, None)
        if (first := next(data, None)) is None:
            if options.skip_rows:
                raise UsageError("{name} has no rows left. Lower {skip_rows}.", name=file.name)
            raise UsageError(
                "{name} has no rows below its header. If it has no header, pass {header:False}.",
                name=file.name,
            )
        self._rows_above, self._lines_above = first[0], first[1] - 1
        self._first: pa.Table | None = None

    def _advise(self, lines: list[str], options: ReadOptions) -> None:
        if len(self.columns) == 1:
            self.advice = Message("If there should be more, pass {delimiter}.")
        elif options.header:
            self.advice = Message("If those are data, pass {header:False}.")
        if self._quote_is_named:
            return
        if not self._dialect.quote:
            self.note("quote", "its quote marks do not pair up, so they are read as plain text.")
        quoted = [_is_quoted_singly(line, self._dialect.delimiter) for line in lines]
        if quoted[0] or sum(quoted) * 4 > len(lines):
            self.advice = _SINGLE
            self.warn("single quote marks are read as plain text. {advice}", advice=_SINGLE)

    def grids(self) -> Iterator[pa.Table]:
        done = 0
        try:
            for grid in self._parse_blocks():
                done += len(grid)
                yield grid
        except _IrregularError:
            yield from self._parse_rows(skip=done)

    def _parse_blocks(self) -> Iterator[pa.Table]:
        if self._dialect.escapes:
            raise _IrregularError
        above = "".join(islice(self._file.lines(), self._lines_above))
        layout = pyarrow.csv.ParseOptions(
            delimiter=self._dialect.delimiter, quote_char=self._dialect.quote or False
        )
        with self._file.open_utf8() as stream:
            stream.read(len(above.encode()))
            block = bytearray(limits.BATCH_BYTES)
            kept, is_first = 0, True
            while size := kept + stream.readinto(memoryview(block)[kept:]):
                end = _end_of_rows(block, size, self._dialect)
                # A reading that stops at the first block, to choose columns, leaves it to the next.
                if (grid := self._first if is_first else None) is None:
                    try:
                        grid = parse_csv(memoryview(block)[:end], self.width, layout)
                    except pa.ArrowInvalid:
                        raise _IrregularError from None
                self._first = grid if is_first else None
                yield grid
                self._first, kept, is_first = None, size - end, False
                block[:kept] = block[end:size]

    def _parse_rows(self, skip: int) -> Iterator[pa.Table]:
        below = islice(self._dialect.rows(), self._rows_above, None)
        names = [str(place) for place in range(self.width)]
        rows: list[list[str]] = []
        size = short = 0
        for line, row in islice((pair for pair in below if pair[1]), skip, None):
            if "".join(row[self.width :]).strip():
                raise self._too_many_cells(line, row)
            if len(row) < len(self.columns) and "".join(row).strip():
                short += 1
            rows.append(row[: self.width] + [""] * (self.width - len(row)))
            size += sum(map(len, row)) + 8 * self.width + 64
            if size >= limits.BATCH_BYTES:
                yield table_of(rows, names)
                rows, size = [], 0
        if rows:
            yield table_of(rows, names)
        if short:
            self.note(
                "short", "{n} had too few cells; the rest are empty.", n=counted(short, "row")
            )

    def _too_many_cells(self, line: int, row: list[str]) -> ValueError:
        mark = self._dialect.delimiter
        advice = Message(
            "Put quote marks around cells that hold {mark!r}, or check {delimiter} and {quote}.",
            mark=mark,
        )
        singly = self.advice is _SINGLE or _is_quoted_singly(mark.join(row)[: 1 << 14], mark)
        return UsageError(
            "{name}, line {line}: {n} cells where {width} are expected. {advice}",
            name=self.name,
            line=line,
            n=len(row),
            width=self.width,
            advice=_SINGLE if singly and not self._quote_is_named else advice,
        )


def _end_of_rows(block: bytearray, size: int, dialect: _Dialect) -> int:
    """Where the last whole row in ``block[:size]`` ends, given that its quoting is regular.

    In regular quoting the marks alternate: one opens just after a cell's edge, and the next
    closes just before one. A doubled mark closes and opens again, so it counts as an edge.
    """
    data = np.frombuffer(block, np.uint8, size)
    quotes = np.flatnonzero(data == ord(dialect.quote)) if dialect.quote else np.empty(0, np.intp)
    is_edge = np.zeros(256, bool)
    is_edge[list(f"\r\n{dialect.delimiter}{dialect.quote}".encode())] = True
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
