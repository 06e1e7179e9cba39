"""Which delimiter and quote mark a file uses, judged from its first rows."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from chisift.files.readers import limits
from chisift.files.readers.files import InputFile
from chisift.files.readers.grid import SAMPLE_ROWS
from chisift.files.readers.options import ReadOptions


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
                f"{file.name}, line {line}: a quote mark opens a cell and does not close it. "
                "Mend that row, or pass --quote none if quote marks are plain text."
            ) from None

    def sample(self, file: InputFile, strict: bool = True) -> list[list[str]]:
        """The first rows."""
        return [row for _, row in islice(self.rows(file, strict), SAMPLE_ROWS)]


class StrayQuoteError(ValueError):
    """A quote mark that would merge rows or cells."""


def find_dialect(file: InputFile, options: ReadOptions, usual: str) -> Dialect:
    """Take what the options say, and for the rest whatever gives the most even rows."""
    plain = options.quote is not None and options.quote.lower() == "none"
    quote = None if plain else _character(options.quote or '"', "--quote")
    if options.delimiter is None:
        candidates = [Dialect(each, quote) for each in dict.fromkeys(f"\t{usual};|,")]
        dialect = max(candidates, key=lambda each: _evenness(each.sample(file, strict=False)))
    else:
        spelt = options.delimiter.lower() in ("tab", "\\t")
        dialect = Dialect("\t" if spelt else _character(options.delimiter, "--delimiter"), quote)
    if dialect.delimiter == quote:
        raise ValueError("--delimiter and --quote are the same character. Change one of them.")
    if options.quote is None and _quotes_are_text(file, dialect):
        return Dialect(dialect.delimiter, None)
    return dialect


def _character(value: str, flag: str) -> str:
    if len(value) != 1 or not value.isascii() or value in "\r\n\0":
        word = "none" if flag == "--quote" else "tab"
        raise ValueError(f"{flag} takes one ASCII character or the word {word}, not {value!r}.")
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
