"""Telling a delimited file's delimiter and quoting from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from chisift.errors import Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import unguarded_row
from chisift.files.readers.dataset import ReadOptions
from chisift.files.readers.header import SAMPLE_ROWS, Row, first_rows
from chisift.files.readers.sources import InputFile

_WORDS = {
    "delimiter": {"tab": "\t", "\\t": "\t"},
    "quote": {"none": "", "single": "'", "double": '"'},
}
_NUMBER = re.compile(r"\s*[-+]?[\d.]+(,\d+)?\s*")
#: What follows a backslash in a quoted cell, and what the pair is in ordinary quoting. Spark quotes
#: with double marks, and Weka with single ones.
_ESCAPES = {
    '"': {'"': '""', "\\": "\\"},
    "'": {"'": "''", '"': '"', "\\": "\\", "%": "%", "n": "\n", "r": "\r", "t": "\t"},
}


@dataclass(frozen=True)
class Dialect:
    """A delimiter and a quote mark; without the latter, quote marks are plain text."""

    file: InputFile
    delimiter: str
    quote: str
    #: Whether a quote mark within a cell comes after a backslash, instead of being doubled.
    escapes: bool = False

    def unescaped(self, text: str) -> str:
        """Turn backslash escapes into ordinary quoting."""
        meanings = _ESCAPES.get(self.quote) or {self.quote: self.quote * 2, "\\": "\\"}
        return re.sub(r"\\(.)", lambda found: meanings.get(found[1], found[0]), text)

    @cached_property
    def line_end(self) -> str:
        """A line feed if the first line ends in one, or else "" for any of the usual ends.

        Python's ``csv`` module, and so pandas, may leave a carriage return in a text unquoted.
        """
        return "\n" if next(self.file.lines(), "").endswith("\n") else ""

    def lines(self) -> Iterator[str]:
        """The file's lines, with their ends."""
        return self.file.lines(self.line_end)

    def rows(self, strict: bool = False) -> Iterator[tuple[int, Row]]:
        """Yield each row that is not an empty line, after the number of the line it starts on.

        This is slow, and only for sampling the first rows and finding the line of a bad one.
        """
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
        lines = (line.removesuffix("\x1a") for line in self.lines())
        if self.line_end:
            lines = (line.rstrip("\r\n").replace("\r", " ") + "\n" for line in lines)
        reader = csv.reader(
            map(self.unescaped, lines) if self.escapes else lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for row in reader:
                if row:
                    yield line, row
                line = reader.line_num + 1
        except csv.Error:
            raise self.stray_quote(line) from None

    def sample(self, most: int = SAMPLE_ROWS, strict: bool = False) -> list[Row]:
        """The first rows."""
        return first_rows((unguarded_row(row) for _, row in self.rows(strict)), most)

    def pairs_up(self, most: int = SAMPLE_ROWS) -> bool:
        """Whether every quoted cell in the first rows is closed."""
        with suppress(StrayQuoteError):
            self.sample(most, strict=True)
            return True
        return False

    def stray_quote(self, line: int) -> "StrayQuoteError":
        """The error for a quoted cell that does not end where a cell does."""
        return StrayQuoteError(
            "{name}, line {line}: a quote mark opens a cell and does not close it. "
            "Mend that row, or pass {quote:none} if quote marks are plain text.",
            name=self.file.name,
            line=line,
        )


class StrayQuoteError(UsageError):
    """A quote mark that would merge rows or cells."""


def find_dialect(file: InputFile, options: ReadOptions, usual: str) -> Dialect:
    """Take what the options say, and for the rest whatever gives the most even rows.

    ``usual`` is the delimiter that the file's format suggests.
    """
    lines = [line[: 1 << 14] for line in islice(file.lines(), SAMPLE_ROWS)]
    if lines and "\0" in lines[0]:
        raise file.not_text()
    start = "".join(lines)
    quote = _character(options.quote or '"', "quote")
    if options.delimiter is None:
        marks = [each for each in dict.fromkeys(f"\t{usual};|,") if each in start] or ["\t"]
    else:
        marks = [_character(options.delimiter, "delimiter")]
    if marks == [quote]:
        raise UsageError("{delimiter} and {quote} are the same character. Change one of them.")
    dialects = [_with_escapes(Dialect(file, mark, quote), start) for mark in marks if mark != quote]
    if options.quote is None:
        singles = [mark for mark in marks if _is_mostly_quoted_singly(lines, mark)]
        found = (_with_escapes(Dialect(file, mark, "'"), start) for mark in singles)
        dialects = [*filter(Dialect.pairs_up, found), *dialects]
    dialect = dialects[0]
    if len(dialects) > 1:
        samples = {each: each.sample() for each in dialects}
        best = max(map(_evenness, samples.values()))
        dialects = [each for each in dialects if _evenness(samples[each]) == best]
        # Decimal commas cut rows as evenly as the semicolons between the numbers do.
        dialect = max(dialects, key=lambda each: _share_of_numbers(samples[each][:20]))
    if options.quote is None and _quotes_are_text(dialect):
        return replace(dialect, quote="", escapes=False)
    return dialect


def _with_escapes(dialect: Dialect, start: str) -> Dialect:
    """Take backslashes for escapes only if they must be, since a path may end in one."""
    if not dialect.quote or f"\\{dialect.quote}" not in start:
        return dialect
    escaped = replace(dialect, escapes=True)
    if not escaped.pairs_up():
        return dialect
    is_better = not dialect.pairs_up() or _evenness(escaped.sample()) > _evenness(dialect.sample())
    return escaped if is_better else dialect


def _is_mostly_quoted_singly(lines: list[str], delimiter: str) -> bool:
    quoted = [is_quoted_singly(line, delimiter) for line in lines]
    has_double = any(f'{delimiter}"' in delimiter + line for line in lines)
    return any(quoted) and not has_double and (quoted[0] or sum(quoted) * 4 > len(lines))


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


def _evenness(rows: list[Row]) -> float:
    """The share of rows that have the commonest width above one."""
    widths = Counter(len(row) for row in rows)
    return max((n / widths.total() for width, n in widths.items() if width > 1), default=0.0)


def _share_of_numbers(rows: list[Row]) -> float:
    cells = [cell for row in rows for cell in row]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def _quotes_are_text(dialect: Dialect) -> bool:
    """Whether quoting fails early on, while each line read without it is a whole row."""
    # Tab-separated files often leave quote marks unescaped, so look further into them.
    reach = SAMPLE_ROWS * (25 if dialect.delimiter == "\t" else 1)
    if dialect.pairs_up(reach):
        return False
    rows = replace(dialect, quote="", escapes=False).sample(reach)
    quoted = sum(any(cell.startswith('"') for cell in row) for row in rows)
    return _evenness(rows) == 1 and (dialect.delimiter == "\t" or quoted * 2 < len(rows))


def is_quoted_singly(line: str, delimiter: str) -> bool:
    """Whether a line without double quotes has a whole cell between single ones."""
    gap = re.escape(delimiter)
    cell = rf"(^|{gap}) ?'([^'\\]|\\.|'')*+'({gap}|\s*$)"
    return "'" in line and f'{delimiter}"' not in delimiter + line and bool(re.search(cell, line))
