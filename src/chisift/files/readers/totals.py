"""Finding the rows of a table that hold the sums or the means of other rows.

A word such as "Total" proves nothing, since it may be a level or a name. It only says which rows
are worth the arithmetic, so that a clean file is read without any.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Floats
from chisift.data.columns.cells import read_cells
from chisift.files.readers.cells import Affixes
from chisift.files.readers.header import Header, Row, is_quantity

_WORDS = (
    *("total", "totals", "subtotal", "sub-total", "sub total", "grand total", "overall", "sum"),
    *("average", "avg", "mean", "summe", "zwischensumme", "gesamtsumme", "gesamt", "insgesamt"),
    *("ergebnis", "gesamtergebnis", "sous-total", "total général", "total general", "total geral"),
    *("somme", "suma", "totale", "totaal", "итого", "всего"),
    *("合计", "合計", "总计", "總計", "総計", "小计", "小計", "합계"),
)
_NAMES = "|".join(_WORDS)
_SPELLINGS = [spell(word) for word in _WORDS for spell in (str.lower, str.title, str.upper)]
_AFFIXES = Affixes(_SPELLINGS, [*_SPELLINGS, ":"])
# Spreadsheets write "North Total" and "Total North"; sums made by hand may have no name at all.
_NAME = rf"(?i)^\s*(({_NAMES})([ :(].*)?|.* ({_NAMES}):?)?\s*$"
_LONGEST_NAME = 48
_DECIMALS = re.compile(r"(?s).*?(?:[.,](\d+)\D*)?$")

#: Names are sought in the first few columns, and sums in a few more, so that width costs nothing.
_NAME_COLUMNS, _SUM_COLUMNS = 3, 24
#: The rows above that a total without a name must outweigh, before all the rows are added up.
_NEAR = 1000
#: The most earlier totals that a sum may start from, beside the top of the table.
_MOST_STARTS = 1000
#: Rows are totals if rows of data would agree so well with less than this chance.
_MOST_CHANCE = 1e-3
#: What that chance is multiplied by for a row with no name, and for each number that disagrees.
_UNNAMED, _MISS = 100, 10
#: The share of a whole number that its rounding may be.
_MOST_ROUNDING = 0.025
#: What stands for the name of the row that closes the table. Like a blank, it is no name.
_CLOSING = "\n"

#: The rows that may be totals, under the place and the text of their name.
_Suspects: TypeAlias = dict[tuple[int, str], Array]


class TotalFinder:
    """Finds the totals in the batches of one table, which must be given in order.

    ``read_again`` yields the same batches. They are added up only when a row may be their total.
    """

    def __init__(self, header: Header, read_again: Callable[[], Iterator[pa.Table]]) -> None:
        self._width, self._first = min(len(header.columns), _SUM_COLUMNS), int(header.numbers_rows)
        self._read_again, self._again = read_again, enumerate(read_again())
        #: The names, with their places, that a row of data has had. No such row is a total.
        self._levels: defaultdict[int, set[str]] = defaultdict(set)
        self._n_seen = self._n_added = 0
        #: What `_added` gives for the rows of data so far; and for those above each total.
        self._so_far = np.zeros((4, 2, self._width))
        self._starts = [self._so_far]

    def find(self, grid: pa.Table, is_last: bool) -> Array:
        """Return the indices of the totals among the next rows, none of which is blank."""
        self._n_seen += 1
        grid, numbers = grid.select(range(self._width)), None
        suspects = self._suspects(grid, is_last)
        while suspects := self._worth_adding_up(grid, suspects):
            numbers = self._catch_up(grid) if numbers is None else numbers
            if (totals := self._proven(grid, numbers, suspects)) is not None:
                self._n_added = self._n_seen
                return np.array(totals, np.int64)
        return np.arange(0)

    def _suspects(self, grid: pa.Table, is_last: bool) -> _Suspects:
        """Return the rows that have each name like a total's, and the row that closes the table."""
        found: _Suspects = {}
        for place, column in enumerate(grid.columns[:_NAME_COLUMNS]):
            names = [name for name in _matching(column) if name.strip() or not place]
            if names := [name for name in names if name not in self._levels[place]]:
                codes = pc.index_in(column.cast(pa.string()), pa.array(names)).fill_null(-1)
                order = np.argsort(codes := codes.to_numpy(), kind="stable")
                runs = np.split(order, np.searchsorted(codes[order], np.arange(len(names))))
                found |= {(place, n): rows for n, rows in zip(names, runs[1:], strict=True)}
        last = len(grid) - 1
        if is_last and last > 0 and not any(last in rows[-1:] for rows in found.values()):
            # Sums that close a table may have a name in any language, or begin in the first column.
            cells = _cells(grid, last)[:_NAME_COLUMNS]
            worded = [place for place, cell in enumerate(cells) if cell and not is_quantity(cell)]
            found[max([self._first - 1, *worded]), _CLOSING] = np.array([last])
        return found

    def _worth_adding_up(self, grid: pa.Table, suspects: _Suspects) -> _Suspects:
        """Rule out the names whose first row is plainly data."""
        kept, every = {}, np.sort(np.concatenate([[-1], *suspects.values()]))
        for (place, name), rows in suspects.items():
            if not len(rows) or name in self._levels[place]:
                continue
            row = int(rows[0])
            cells = enumerate(_cells(grid, row))
            sums = [column for column, cell in cells if column > place and is_quantity(cell)]
            top = max(int(every[np.searchsorted(every, row) - 1]) + 1, row - _NEAR)
            if sums and (name.strip() or _outweighs(grid[top : row + 1].select(sums))):
                kept[place, name] = rows
            else:
                self._levels[place].add(name)
        return kept

    def _catch_up(self, grid: pa.Table) -> Floats:
        """Add up the earlier batches that had no suspect, and return this one's numbers."""
        while self._n_added < self._n_seen - 1:
            index, earlier = next(self._again)
            if index == self._n_added:
                self._so_far = self._so_far + _added(_numbers(earlier.select(range(self._width))))
                self._n_added += 1
        return _numbers(grid)

    def _proven(self, grid: pa.Table, numbers: Floats, suspects: _Suspects) -> list[int] | None:
        """Return the suspects if all are totals. Otherwise rule out a name, and return ``None``."""
        so_far, starts, totals = self._so_far, list(self._starts), list[int]()
        chance, done = float(len(starts) == 1), 0
        by_row = {int(row): key for key, rows in suspects.items() for row in rows}
        for row, (place, name) in sorted(by_row.items()):
            so_far, done = so_far + _added(numbers[done:row]), row + 1
            others = so_far - np.array([starts[0], *starts[1:][-_MOST_STARTS:]])
            if self._n_seen == 1 and not row and name.strip() and len(suspects[place, name]) == 1:
                others = self._below_the_first(numbers)[None]
            after = np.s_[..., place + 1 :]
            cells = _cells(grid, row)[place + 1 :]
            found = _chance(cells, numbers[row][after], bool(name.strip()), others[after])
            if found is None:
                self._levels[place].add(name)
                return None
            chance *= found
            starts.append(so_far)
            totals.append(row)
        if chance > _MOST_CHANCE:
            for place, name in suspects:
                self._levels[place].add(name)
            return None
        self._so_far, self._starts = so_far + _added(numbers[done:]), starts
        return totals

    def _below_the_first(self, numbers: Floats) -> Floats:
        """Add up all the other rows, for a total that heads the table."""
        later = (grid.select(range(self._width)) for grid in islice(self._read_again(), 1, None))
        return sum((_added(_numbers(grid)) for grid in later), _added(numbers[1:]))


def _chance(cells: Row, values: Floats, is_named: bool, others: Floats) -> float | None:
    """Return the chance that data would come so near the sums or means of a run of ``others``.

    ``None`` is for a row that is no total. One that agrees in every number may be a total though
    its chance is high, as with the sum of a single row, if the table has others.
    """
    sums, squares, n, n_terms = np.moveaxis(others, 1, 0)
    digits = np.array([len(_DECIMALS.sub(r"\1", cell)) for cell in cells])
    unit = np.where((digits == 3) & (values % 1 == 0), 1.0, 10.0**-digits)
    # Round numbers, such as doses of 500 and 1,000, agree more often than their digits say.
    grain = unit * np.gcd((np.nan_to_num(values) / unit % 1000).round().astype(int), 1000)

    def agreement(expected: Floats, slack: Floats, variance: Floats) -> Floats:
        """Return the chance of a normal value this near, or NaN if rounding cannot explain it."""
        slack = np.where((unit < 1) | (_MOST_ROUNDING * np.abs(values) > slack), slack, 0)
        gap = np.abs(values - expected)
        near = np.maximum(2 * gap, grain) / np.sqrt(2 * np.pi * np.maximum(variance, 1e-200))
        agrees = (gap <= slack + 1e-9 * np.abs(values)) & (n > 0)
        return np.where(agrees, np.minimum(near, 1), np.nan)

    # Each term was rounded when it was written, and such errors add as a random walk.
    chances = agreement(sums, unit * np.sqrt(n), squares * (n_terms > 1))
    # A row of data is seldom as large as many others together.
    chances *= np.exp(np.minimum(1 - sums**2 / np.maximum(squares, 1e-200), 0))
    if is_named:
        means = sums / np.maximum(n, 1)
        variance = squares / np.maximum(n, 1) - means**2 * (1 + 1e-9)
        chances = np.fmin(chances, agreement(means, 0.51 * unit, variance))
    chances = np.fmin.reduce(chances, axis=1)[:, ~np.isnan(values[0])]
    n_misses = np.isnan(chances).sum(axis=1)
    by_run = np.nanprod(chances, axis=1) * float(_MISS) ** n_misses * len(others)
    is_total = (n_misses == 0) | (is_named & (by_run <= _MOST_CHANCE))
    if not (chances.size and is_total.any()):
        return None
    return min(1.0, float(by_run[is_total].min()) * (1 if is_named else _UNNAMED))


def _outweighs(rows: pa.Table) -> bool:
    """Whether the last of some rows is as large as their sum would be."""
    numbers = _numbers(rows)
    terms, values = np.nan_to_num(numbers[:-1]), numbers[-1]
    falls_short = (terms >= 0).all(axis=0) & (values < 0.9 * terms.sum(axis=0))
    exceeds = (values**2 >= (terms**2).sum(axis=0)) & (values != 0)
    return bool(exceeds.any() and not falls_short.all(axis=0).any())


def _cells(grid: pa.Table, row: int) -> Row:
    return [column[row].as_py().strip() for column in grid.columns]


def _matching(column: pa.ChunkedArray) -> list[str]:
    """The cells of a column that are like a total's name."""
    cells = _AFFIXES.candidates(column)
    cells = cells.filter(pc.less_equal(pc.binary_length(cells), _LONGEST_NAME)).unique()
    return list(cells.filter(pc.match_substring_regex(cells, _NAME)).to_pylist()) if cells else []


def _numbers(grid: pa.Table) -> Floats:
    """The cells as numbers or NaN: by row, decimal mark and column, since either mark may hold."""
    chunks = [chunk.cast(pa.large_string()) for column in grid.columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, pa.large_string()).combine_chunks().dictionary_encode()
    cells, places = read_cells(encoded.dictionary), encoded.indices.to_numpy()
    readings = np.array([cells.with_mark(is_comma) for is_comma in (False, True)])
    readings = np.where(cells.is_number, np.clip(readings, -1e100, 1e100), np.nan)
    return np.moveaxis(readings[:, places.reshape(grid.num_columns, -1)], 2, 0)


def _added(numbers: Floats) -> Floats:
    """Return the sums of some rows, those of their squares, their count, and how many are not 0."""
    terms = np.nan_to_num(numbers)
    return np.array(
        [each.sum(axis=0) for each in (terms, terms**2, ~np.isnan(numbers), terms != 0)]
    )
