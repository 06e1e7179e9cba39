"""Finding a table's header among its first rows, which may start with titles and go on with units.

Everything here looks at a sample of rows, as lists of strings.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from chisift.files.readers.dataset import ReadOptions
from chisift.files.readers.numbering import are_row_numbers

SAMPLE_ROWS = 200
_CELLS_A_ROW = 500
#: Qualtrics and Orange write two rows below the names, and a codebook may add a third.
_MOST_EXTRA_ROWS = 3
#: Fewer rows than this do not show what a column usually holds.
_FEWEST_ROWS = 5

_WORD = re.compile(r"[^\W\d_]{4}")
_DIGIT = re.compile(r"\d")
_NO_VALUE = re.compile(r"(?i)|#.*|n/?[ad]|nan|null|none|[-+]?inf(inity)?|[-.?]|unknown|missing")
_TYPE_NAME = re.compile(r"(?i)string|str|text|nominal|discrete|categor(y|ical)|factor|<\w+>|--+")

Row = list[str]


@dataclass(frozen=True)
class Header:
    """Where a table starts and what its columns are called."""

    #: The trimmed cells of the header row, one for each cell of a whole row.
    cells: Row
    #: Distinct names. There are fewer than cells if rows end in unused separators.
    columns: list[str]
    #: How many rows of titles are above it; and the rows of questions, types or units below.
    n_titles: int
    extra: list[Row]
    #: The index of the first row of data.
    start: int
    #: The first rows of data, trimmed and padded to the width of ``cells``.
    sample: list[Row]
    #: Whether the first of several columns has no name, as for the row numbers of R and pandas.
    is_first_unnamed: bool

    @property
    def numbers_rows(self) -> bool:
        """Whether that column begins as row numbers."""
        return self.is_first_unnamed and are_row_numbers(self.sample)


def first_rows(rows: Iterable[Row], most: int = SAMPLE_ROWS) -> list[Row]:
    """Up to ``most`` rows: fewer if they are very wide."""
    sample, cells = [], 0
    for row in islice(rows, most):
        sample.append(row)
        cells += len(row)
        if cells > most * _CELLS_A_ROW and len(sample) >= 8:
            break
    return sample


def sample_size(width: int) -> int:
    """How many rows `first_rows` takes if they all have that many cells."""
    return max(8, min(SAMPLE_ROWS, SAMPLE_ROWS * _CELLS_A_ROW // width))


def is_quantity(cell: str) -> bool:
    """Whether a cell looks like a number or a date, however it is formatted.

    >>> [is_quantity(cell) for cell in ("$1,200", "28-May-23", "1. Your age?", "kg")]
    [True, True, False, False]
    """
    return bool(_DIGIT.search(cell)) and not _WORD.search(cell)


def find_header(
    rows: list[Row], options: ReadOptions, named: Collection[str], may_have_extra: bool
) -> Header | None:
    """Find the header among a file's first rows, or return None if all of them are blank.

    ``named`` holds the folded names of the columns that the user asked for.
    """
    rows = [list(map(str.strip, row)) for row in rows]
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        return None
    table = [rows[index] for index in filled]
    if options.header and _lacks_row_names(table[0], table[1:]):
        table[0] = ["", *table[0]]
    n_titles = _count_titles(table, named) if options.header else _count_lone_cells(table)
    start = filled[n_titles] + options.header + options.skip_rows
    below = [index for index in filled if index >= start]
    body = [rows[index] for index in below]
    extra = body[: _count_extra_rows(body) if options.header and may_have_extra else 0]
    if n_extra := len(extra):
        start, body = below[n_extra], body[n_extra:]
    if options.header:
        cells = table[n_titles]
        if body and not any(any(row[len(cells) :]) for row in body):
            cells = _padded(cells, mode(map(len, body)))
    else:
        cells = [""] * max(map(len, table[n_titles:]))
    body = [_padded(row, len(cells))[: len(cells)] for row in body or table[n_titles:]]
    used = len(cells)
    while used > 1 and not cells[used - 1]:
        # An unnamed column that few rows reach holds what spilled from the named ones.
        if sum(bool(row[used - 1]) for row in body) > (len(body) // 2 if options.header else 0):
            break
        used -= 1
    unnamed = (
        options.header and used + bool(options.label_from) > 2 and cells[0] in ("", "Unnamed: 0")
    )
    columns = _distinct_names(cells[:used])
    return Header(cells, columns, n_titles, extra, start, body, unnamed)


def _padded(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _usual_size(table: list[Row]) -> int:
    return mode(map(_n_filled, reversed(table)))


def _count_lone_cells(table: list[Row]) -> int:
    usual = _usual_size(table)
    return next(index for index, row in enumerate(table) if not len(row) == 1 < usual)


def _count_titles(table: list[Row], named: Collection[str]) -> int:
    """Guess from the rows' shapes, unless another row holds more of the named columns."""
    usual = _usual_size(table)
    if usual == len(table[0]) == 2 and not table[0][0] and _begin_with_numbers(table[1:]):
        return 0  # one column beside its row numbers
    guess = next(n for n, row in enumerate(table) if _n_filled(row) * 2 > usual <= len(row))
    comments = next((n for n, row in enumerate(table) if not row[0].startswith("#")), 0)
    below = table[comments]
    if comments > guess and not (any(map(_is_number, below)) or _is_data(below, table[comments:])):
        return comments + _count_titles(table[comments:], named)
    if guess and _n_filled(above := table[guess - 1]) > 1 and len(above) >= usual:
        # A header with many blank cells has the shape of a title, but data come right below it.
        guess -= _is_data(table[guess], table)
    elif _numbers_the_columns(table[guess]):
        guess += _count_extra_rows(table[guess + 1 :]) > 0

    def n_named(row: Row) -> int:
        return len(set(map(str.casefold, row)).intersection(named))

    best, most = guess, n_named(table[guess])
    for index, row in enumerate(table[:-1] if most < len(named) else ()):
        # A name that is really a cell of the data must not make its row the header.
        if n_named(row) > most and len(row) >= usual and not _is_data(row, table):
            best, most = index, n_named(row)
    return best


def _numbers_the_columns(row: Row) -> bool:
    return all(cell.isdecimal() for cell in row if cell)


def _recurs(place: int, cell: str, rows: Sequence[Row]) -> bool:
    return bool(cell) and any(row[place : place + 1] == [cell] for row in rows)


def _is_number(cell: str) -> bool:
    return is_quantity(cell) and not cell[0].isalpha()


def _is_data(row: Row, table: list[Row]) -> bool:
    """Whether a word of the row, or half of its cells, come again in their columns."""
    # Files joined end to end repeat their header.
    others = [each for each in table if each != row]
    again = [cell for place, cell in enumerate(row) if _recurs(place, cell, others)]
    return len(again) * 2 >= len(row) or not all(map(is_quantity, again))


def _count_extra_rows(body: list[Row]) -> int:
    """How many rows at the top describe the columns, with questions, types or units."""
    for n in range(min(_MOST_EXTRA_ROWS, len(body) - _FEWEST_ROWS), 0, -1):
        top, data = body[:n], body[n:]
        if all(_is_unlike(row, data) for row in top) and any(_describes(r, data) for r in top):
            return n
    return 0


def _is_unlike(row: Row, data: list[Row]) -> bool:
    """Whether no cell of the row is a number or comes again in its column."""
    return not any(_is_number(cell) or _recurs(place, cell, data) for place, cell in enumerate(row))


def _describes(row: Row, data: list[Row]) -> bool:
    """Whether a row whose cells are all new says more than a row of rare values would."""
    n_new_levels = 0
    for place, cell in enumerate(row):
        values = [each[place] for each in data if place < len(each)]
        values = [value for value in values if not _NO_VALUE.fullmatch(value)]
        if _NO_VALUE.fullmatch(cell) or len(values) < _FEWEST_ROWS:
            continue
        if all(map(is_quantity, values)) and not is_quantity(cell):
            return True
        if len(set(values)) * 3 <= len(values):
            n_new_levels += 1
            is_sentence = len(cell.split()) > max(len(value.split()) for value in values) + 2
            if n_new_levels == 3 or is_sentence or cell[-1] == "?" or _TYPE_NAME.fullmatch(cell):
                return True
    return False


def _lacks_row_names(header: Row, rows: list[Row]) -> bool:
    """Whether the header has no cell above the names of the rows, as from R's ``write.table``."""
    one_short = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    if not (len(header) > 1 and len(rows) > 1 and one_short):
        return False
    # Below a title, the next row would be a header, none of whose cells comes again.
    are_distinct = len({row[0] for row in rows}) == len(rows)
    recurs = any(_recurs(place, cell, rows[1:]) for place, cell in enumerate(rows[0]))
    return _begin_with_numbers(rows) or (are_distinct and recurs)


def _begin_with_numbers(rows: list[Row]) -> bool:
    return bool(rows) and rows[0][0].isdecimal() and are_row_numbers(rows)


def _distinct_names(cells: Row) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)
