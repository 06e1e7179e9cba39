"""Finding the rows of a table that are totals or subtotals of the rows above them.

A word such as "Total" is not enough, since it may be a level, a name or a text. The row must also
hold the sums of the rows above, leave empty what every other row fills, or close the table.
"""

import re
from collections import defaultdict
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Flags, Floats
from chisift.files.readers.affixes import Affixes
from chisift.files.readers.header import Header, Row, is_quantity

_WORDS = (
    *("total", "totals", "subtotal", "sub-total", "sub total", "grand total", "overall", "sum"),
    *("average", "mean", "median", "summe", "zwischensumme", "gesamtsumme", "gesamt", "insgesamt"),
    *("ergebnis", "gesamtergebnis", "sous-total", "total général", "total general", "total geral"),
    *(
        "somme",
        "suma",
        "totale",
        "totaal",
        "итого",
        "всего",
        "合计",
        "合計",
        "总计",
        "總計",
        "総計",
    ),
    *("小计", "小計", "합계"),
)
_NAMES = "|".join(_WORDS)
_SPELLINGS = [spell(word) for word in _WORDS for spell in (str.lower, str.title, str.upper)]
_AFFIXES = Affixes(_SPELLINGS, [*_SPELLINGS, ":"])
_BARE_NAME = re.compile(rf"({_NAMES})\W*", re.IGNORECASE)
# Spreadsheets write "North Total" and "Total North"; sums made by hand may have no name at all.
_NAME = rf"(?i)^\s*(({_NAMES})([ :(].*)?|.* ({_NAMES}):?)?\s*$"
_LONGEST_NAME = 48
_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

#: Names are sought in the first few columns, and sums in a few more, so that width costs nothing.
_NAME_COLUMNS, _SUM_COLUMNS = 3, 24
#: How far up the rows are added. A number that passes the sum of so many is no ordinary cell.
_REACH = 1000
#: A total may be followed by an average and the like.
_CLOSING_ROWS = 3


class TotalFinder:
    """Finds the totals in the batches of one table, which must be given in order."""

    def __init__(self, header: Header) -> None:
        width = min(len(header.columns), _SUM_COLUMNS)
        self._places, self._first_sum = range(width), int(header.numbers_rows)
        self._sample = header.sample
        #: Cells that are like a total's name, but that an ordinary row has had in that column.
        self._levels: defaultdict[int, set[str]] = defaultdict(set)
        self._above: pa.Table | None = None
        self._totals_above: Flags = np.zeros(0, bool)
        self._has_whole_table = True

    def find(self, grid: pa.Table, is_last: bool) -> Array:
        """Return the indices of the totals among the next rows, none of which is blank."""
        rows, start = grid.select(self._places), len(self._totals_above)
        names = self._named_rows(rows, start)
        if self._above is not None:
            rows = pa.concat_tables([self._above, rows])
        is_total = np.r_[self._totals_above, np.zeros(len(grid), bool)]
        if names:
            is_total[self._confirmed(rows, names, is_total, is_last)] = True
        if is_last and len(grid) and not is_total[-1]:
            # Sums that close a table need no name, or may have one in any language.
            last = len(rows) - 1
            window, top = self._window(rows, is_total, last, last)
            is_total[last] = self._holds_only_sums(window, last - top, closes=True)
        self._has_whole_table &= len(rows) <= _REACH
        self._above, self._totals_above = rows[-_REACH:], is_total[-_REACH:]
        return np.flatnonzero(is_total[start:])

    def _named_rows(self, rows: pa.Table, start: int) -> dict[int, tuple[int, str]]:
        """The rows with a cell like a total's name, each with that cell's place and text."""
        names = {}
        for place in self._places[:_NAME_COLUMNS]:
            column = rows.column(place)
            new = set(_matching(column)) - self._levels[place]
            if found := [cell for cell in new if cell.strip() or not place]:
                indices = pc.indices_nonzero(pc.is_in(column, pa.array(found)))
                for row, cell in zip(
                    indices.tolist(), column.take(indices).to_pylist(), strict=True
                ):
                    names[start + row] = place, cell
        return names

    def _confirmed(
        self, rows: pa.Table, names: dict[int, tuple[int, str]], is_total: Flags, is_last: bool
    ) -> list[int]:
        """Those of the named rows that are totals. One ordinary row clears all of its name."""
        window, top = self._window(rows, is_total, min(names), max(names))
        totals = []
        for row, (place, name) in sorted(names.items()):
            if name in self._levels[place]:
                continue
            closes = is_last and row >= len(rows) - _CLOSING_ROWS
            if self._is_total(window, row - top, place, name.strip(), closes):
                window.is_total[row - top] = True
                totals.append(row)
            else:
                self._levels[place].add(name)
        return [row for row in totals if names[row][1] not in self._levels[names[row][0]]]

    def _window(
        self, rows: pa.Table, is_total: Flags, first: int, last: int
    ) -> tuple["_Window", int]:
        """The rows from within reach of ``first`` to ``last``, and the index of the top one."""
        top = max(0, first - _REACH)
        part = slice(top, last + 1)
        has_first_row = self._has_whole_table and not top
        return _Window(rows[part], is_total[part].copy(), self._first_sum, has_first_row), top

    @cached_property
    def _worded(self) -> list[int]:
        """The columns that most rows fill with words."""
        columns = islice(zip(*self._sample, strict=True), len(self._places))
        shares = (np.mean([bool(c) and not is_quantity(c) for c in cells]) for cells in columns)
        return [place for place, share in enumerate(shares) if share > 0.7]

    def _lacks_words(self, cells: Row) -> bool:
        return not all(cells[place] for place in self._worded)

    def _holds_only_sums(self, window: "_Window", row: int, closes: bool) -> bool:
        n_sums, n_others = window.count_sums(row, fewest_terms=3, only_sums=True)
        if n_others or n_sums != 1:
            return n_sums > 1 and not n_others
        return closes and self._lacks_words(window.cells(row))

    def _is_total(self, window: "_Window", row: int, place: int, name: str, closes: bool) -> bool:
        cells = window.cells(row)
        values = [cell for cell in cells[place + 1 :] if cell.strip("-–— ")]
        if not (values and all(map(is_quantity, values))):
            return False
        if not name:
            return self._holds_only_sums(window, row, closes)
        # "North Total" comes below rows of "North", whereas "Total Recall" is a film.
        group = window.cells(row - 1)[place] if row else ""
        rest = name.removeprefix(group).removesuffix(group).strip()
        is_plain = any(map(_BARE_NAME.fullmatch, (name, rest)))
        if is_plain and self._lacks_words(cells):
            return True
        if is_plain and closes and window.has_new_value(row, place + 1):
            return True
        fewest_terms = 1 if window.is_total.any() or rest != name else 2
        n_sums, n_others = window.count_sums(row, fewest_terms)
        return n_sums >= max(n_others, 1 if is_plain or self._lacks_words(cells) else 2)


class _Window:
    """Some consecutive rows, whose numbers are read only if they are needed."""

    def __init__(
        self, rows: pa.Table, is_total: Flags, first_sum: int, has_first_row: bool
    ) -> None:
        self.is_total, self._columns = is_total, rows.columns
        self._first_sum, self._has_first_row = first_sum, has_first_row
        self._numbers: dict[int, Floats] = {}

    def cells(self, row: int) -> Row:
        return [column[row].as_py().strip() for column in self._columns]

    def has_new_value(self, row: int, first_place: int) -> bool:
        """Whether a cell of the row, from that place on, is in none of the rows above."""
        columns = self._columns[first_place:]
        return row > 1 and any(each[row].as_py() not in each[:row].to_pylist() for each in columns)

    def count_sums(self, row: int, fewest_terms: int, only_sums: bool = False) -> tuple[int, int]:
        """How many of a row's numbers are sums of the rows above, and how many are not.

        A sum of fewer terms other than zero may be chance, and counts as neither. With
        ``only_sums``, counting stops at the first number that is no sum.
        """
        top = max(0, row - _REACH)
        is_total = self.is_total[top:row][::-1]
        # A sum runs up to an earlier total or to the table's first row.
        is_cut_short = top > 0 or not self._has_first_row
        stops = np.r_[is_total[1:], not is_cut_short][: len(is_total)]
        n_sums = n_others = 0
        for place, cell in list(enumerate(self.cells(row)))[self._first_sum :]:
            if not is_quantity(cell):
                continue
            if place not in self._numbers:
                self._numbers[place] = _numbers(self._columns[place])
            numbers = self._numbers[place]
            value, terms = numbers[row], np.where(is_total, 0, numbers[top:row][::-1])
            sums = np.cumsum(terms)
            # Each term was rounded when it was written, and such errors add as a random walk.
            unit = 10.0 ** -len(cell.partition(".")[2]) if "." in cell else 0
            slack = unit * np.sqrt(np.arange(1, len(sums) + 1)) / 2 + 1e-9 * abs(value)
            fits = stops & (np.abs(sums - value) <= slack)
            if is_cut_short and row - top == _REACH and not fits.any():
                if terms.min() < 0 or not sums[-1]:
                    continue
                fits[-1] = value >= sums[-1] - slack[-1]
            n_sums += bool((fits & (np.cumsum(terms != 0) >= fewest_terms)).any())
            n_others += not fits.any()
            if only_sums and n_others:
                break
        return n_sums, n_others


def _matching(column: pa.ChunkedArray) -> list[str]:
    """The cells of a column that are like a total's name."""
    cells = _AFFIXES.candidates(column)
    cells = cells.filter(pc.less_equal(pc.binary_length(cells), _LONGEST_NAME)).unique()
    return list(cells.filter(pc.match_substring_regex(cells, _NAME)).to_pylist()) if cells else []


def _numbers(column: pa.ChunkedArray) -> Floats:
    """The cells as numbers, whatever currency and separators they have, and else as zero."""
    encoded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    cells = pc.replace_substring_regex(encoded.dictionary, r"[\s\pZ\p{Sc}'%]", "")
    if pc.any(pc.match_substring_regex(cells, r",(\d\d?|\d{4,})$")).as_py():
        cells = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    cells = pc.replace_substring(cells, ",", "")
    cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "0")
    numbers: Floats = np.clip(cells.cast(pa.float64()).to_numpy(), -1e300, 1e300)
    return np.asarray(numbers[encoded.indices.to_numpy()])
