"""Grids of text cells, as CSV files and workbooks hold them, without the rows that are no data."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array
from chisift.display import counted
from chisift.errors import UsageError
from chisift.files.readers.cells import Affixes
from chisift.files.readers.dataset import ReadOptions, Roles
from chisift.files.readers.header import Row, find_header, is_quantity
from chisift.files.readers.numbering import Numbering
from chisift.files.readers.sources import InputFile, Source, folded, named_columns
from chisift.files.readers.totals import TotalFinder

#: A column is free text if its cells have this many words on average.
_WORDS_OF_TEXT = 3
#: With more columns than this a batch has too few rows for dictionaries to pay.
_MOST_ENCODED = 1000
#: The cells of a row of questions or units that are looked for in the rest of the file.
_MOST_COMPARED = 100


class GridSource(Source):
    """A source whose cells are all text, and whose header is found in a ``sample`` of its rows."""

    def __init__(
        self, file: InputFile, sample: list[Row], options: ReadOptions, roles: Roles
    ) -> None:
        super().__init__(file.name)
        self._texts, self._keeps_every_row = roles.text, bool(options.applying)
        for may_have_extra in (not options.applying or options.applying.has_extra_rows, False):
            header = find_header(sample, options, named_columns(roles), may_have_extra)
            if header is None:
                raise file.empty()
            self.header, self.width, self.columns = header, len(header.cells), header.columns
            if not (header.extra and self._recur(header.extra)):
                break
        #: The indices in `grids` of the rows that are no data, as far as they have been read.
        self._left_out: set[int] = set()
        is_typed = self._is_among(0, roles.numeric + roles.nominal)
        is_moot = bool(roles.text) or options.keeps_numbers or is_typed
        #: Whether only a whole reading can show if the first column numbers the rows.
        self._is_open = self.header.is_first_unnamed and not is_moot
        if self._is_open and self.header.numbers_rows:
            self.aside = (self.columns[0],)
        if n_titles := self.header.n_titles:
            self.note("title", "skipped {n} above the table.", n=counted(n_titles, "title line"))
        if self.header.extra:
            said = "left out {n} of questions, types or units below the header."
            self.note("extra", said, n=counted(len(self.header.extra), "row"))

    @abstractmethod
    def grids(self, encoded: Sequence[int]) -> Iterator[tuple[pa.Table, bool]]:
        """Yield the rows of data as tables of ``width`` columns, each with whether it is the last.

        The columns hold strings, which may be dictionary-encoded at the ``encoded`` places.
        """

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where the user finds the row with that index in `grids`, such as "line 7"."""

    def where(self, row: int) -> str:
        for index in sorted(self._left_out):
            row += index <= row
        return self.locate(row)

    def settle(self) -> None:
        if not self._is_open:
            return
        for _ in self.encoded_tables(self.columns[:1]):
            if not self._is_open:
                break

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._tables(columns, ())

    def encoded_tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        sample = self.header.sample
        places = range(len(self.columns) if self.width <= _MOST_ENCODED else 0)
        recurring = [j for j in places if len({row[j] for row in sample}) < 0.9 * len(sample)]
        return self._tables(columns, recurring)

    def _tables(self, columns: Sequence[str], encoded: Sequence[int]) -> Iterator[pa.Table]:
        places, counts = {name: place for place, name in enumerate(self.columns)}, Counter[str]()
        finder = TotalFinder(
            self.header, lambda: (grid for grid, _, _ in self._rows(encoded, Counter()))
        )
        numbering = Numbering()
        for grid, indices, is_last in self._rows(encoded, counts):
            totals = indices[:0] if self._keeps_every_row else finder.find(grid, is_last)
            self._left_out.update(indices[totals].tolist())
            counts.update(totals=len(totals))
            if self._is_open:
                numbering.add(_without(grid.select([0]), totals)[0])
                if numbering.has_many_words:
                    self.aside, self._is_open = (), False
            table = grid.select([places[name] for name in columns]).rename_columns(list(columns))
            yield _without(table, totals)
        if self._is_open:
            self.aside = (self.columns[0],) if numbering.numbers_the_rows() else ()
            self._is_open = False
        for topic, said, noun in (
            ("repeats", "skipped {n} of the header.", "repeat"),
            ("totals", "left out {n} of totals.", "row"),
            ("remarks", "left out {n} with only a heading or a footnote.", "row"),
            ("joined", "joined the text of {n} that spilled into unnamed columns.", "row"),
        ):
            if counts[topic]:
                self.note(topic, said, n=counted(counts[topic], noun))

    def _rows(
        self, encoded: Sequence[int], counts: Counter[str]
    ) -> Iterator[tuple[pa.Table, Array, bool]]:
        """Yield the rows that are data or totals, with their indices in `grids`."""
        (names, empty), n_rows = self._repeat_and_blank, 0
        for grid, is_last in self.grids(encoded):
            lone = np.arange(0) if self._keeps_every_row else _rows_with(grid, empty)
            blank, remarks = self._blanks_and_remarks(grid, lone)
            # Joining files end to end leaves copies of the header. One cell cannot prove a copy.
            repeats = _rows_with(grid, names) if len(names) > 1 else blank[:0]
            others = np.r_[blank, remarks, repeats]
            grid, n_joined = self._with_texts_joined(grid, others, n_rows)
            indices = np.arange(n_rows, n_rows := n_rows + len(grid))
            self._left_out.update(indices[others].tolist())
            counts.update(remarks=len(remarks), repeats=len(repeats), joined=n_joined)
            indices = np.delete(indices, others) if len(others) else indices
            yield _without(grid, others), indices, is_last

    def _recur(self, rows: list[Row]) -> bool:
        """Whether any row of the data has a cell of these, which are then data too."""
        for grid, _ in self.grids(()):
            for row in rows:
                filled = [(place, cell) for place, cell in enumerate(row[: self.width]) if cell]
                found = [_rows_with(grid, dict([each])) for each in filled[:_MOST_COMPARED]]
                n_same = np.bincount(np.concatenate([np.arange(0), *found]))
                # Files that are joined end to end repeat the whole row.
                if ((n_same > 0) & (2 * n_same <= len(found))).any():
                    return True
        return False

    @cached_property
    def _repeat_and_blank(self) -> tuple[dict[int, str], dict[int, str]]:
        """The cells, by place, of a repeated header and of a row with at most a first cell."""
        # A column of short cells that is seldom empty rules out rows soonest, so it comes first.
        lengths = [len(cell) or np.inf for cell in self.header.sample[0]]
        order = sorted(range(self.width), key=lengths.__getitem__)
        names = {place: name for place in order if (name := self.header.cells[place])}
        return names, {place: "" for place in order if place}

    def _blanks_and_remarks(self, grid: pa.Table, rows: Array) -> tuple[Array, Array]:
        """Of rows with at most a first cell: the empty ones, and those with a stray phrase."""
        if not len(rows):
            return rows, rows
        cells = _trimmed(grid.column(0).take(rows))
        is_blank = pc.equal(cells, "").to_numpy()
        if self._words_in_first_column is None:
            return rows[is_blank], rows[:0]
        n_words = _n_words(cells)
        is_remark = n_words > self._words_in_first_column
        if is_remark.any():
            is_remark = n_words > self._words_in_any_first_cell
        return rows[is_blank], rows[is_remark]

    @cached_property
    def _words_in_any_first_cell(self) -> int:
        """The most that any row of data has. Only a file with remarks is read for this."""
        most, (names, empty) = 1, self._repeat_and_blank
        for grid, _ in self.grids(()):
            others = np.r_[_rows_with(grid, empty), _rows_with(grid, names) if names else []]
            cells = _trimmed(_without(grid.select([0]), others.astype(np.int64))[0])
            most = int(_n_words(cells).max(initial=most))
        return most

    @cached_property
    def _words_in_first_column(self) -> int | None:
        """The most in the first rows, or None if a lone cell there may be unlabelled text."""
        rows = [row for row in self.header.sample if any(row[1:])]
        if len(rows) * 2 <= len(self.header.sample) or self._is_among(0, self._texts):
            return None
        most = max(len(row[0].split()) for row in rows)
        return max(most, 1) if most <= _WORDS_OF_TEXT else None

    def _is_among(self, place: int, named: Sequence[str]) -> bool:
        """Whether a column is one of some that the user gave, by name or by number."""
        return not {folded(self.columns[place]), str(place + 1)}.isdisjoint(map(folded, named))

    def _with_texts_joined(self, grid: pa.Table, skip: Array, before: int) -> tuple[pa.Table, int]:
        """Mend the rows that reach past the named columns, and say how many they are."""
        used = len(self.columns)
        if used == self.width:
            return grid, 0
        is_whole = np.zeros(len(grid), bool)
        is_whole[np.r_[skip, _rows_with(grid, dict.fromkeys(range(used, self.width), ""))]] = True
        if is_whole.all():
            return grid, 0
        spilled, whole = np.flatnonzero(~is_whole), grid.filter(is_whole)
        text = self.text_column
        after = range(used if text is None else text + 1, used)
        known = [set(whole.column(place).unique().to_pylist()) for place in after]
        mended = []
        for index, cells in zip(spilled.tolist(), grid.take(spilled).to_pylist(), strict=True):
            row = None if text is None else self._joined(list(cells.values()), text, known)
            if row is None:
                raise UsageError(
                    "{name}, {where}: there are cells past the last named column, {last!r}. "
                    "Name their column in the header or, if a text spilled there, put it back in "
                    "one cell.",
                    name=self.name,
                    where=self.locate(before + index),
                    last=self.columns[-1],
                )
            mended.append(row)
        patch = pa.table(list(map(list, zip(*mended, strict=True))), schema=grid.schema)
        order = np.argsort(np.r_[np.flatnonzero(is_whole), spilled])
        return pa.concat_tables([whole, patch]).take(order), len(spilled)

    @cached_property
    def text_column(self) -> int | None:
        """The place of the only column of free text."""
        places, sample = range(len(self.columns)), self.header.sample
        texts = [place for place in places if self._is_among(place, self._texts)] or [
            place
            for place in places
            if sum(len(row[place].split()) for row in sample) >= _WORDS_OF_TEXT * len(sample)
        ]
        return texts[0] if len(texts) == 1 else None

    def _joined(self, row: Row, text: int, known: list[set[str]]) -> Row | None:
        """Undo the cutting of a text at its commas, if the later cells then fit their columns."""

        def fit(cells: Row) -> bool:
            pairs = enumerate(zip(cells, known, strict=False), text + 1)
            return all(
                cell in values or (is_quantity(cell) and is_quantity(self.header.sample[0][place]))
                for place, (cell, values) in pairs
            )

        end = max(place for place, cell in enumerate(row, 1) if cell.strip())
        cut = end - len(known)
        if known and (fit(row[text + 1 :]) or not fit(row[cut:end])):
            return None
        row = [*row[:text], (self.style.delimiter or ",").join(row[text:cut]), *row[cut:end]]
        return row + [""] * (self.width - len(row))


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    # A byte-order mark is left before each header when files are joined end to end.
    return pc.utf8_trim_whitespace(pc.utf8_ltrim(cells.cast(pa.string()), "\ufeff"))


def _n_words(cells: pa.ChunkedArray) -> Array:
    return np.asarray(pc.list_value_length(pc.utf8_split_whitespace(cells)).to_numpy())


def _without(table: pa.Table, rows: Array) -> pa.Table:
    if not len(rows):
        return table
    keep = np.ones(len(table), bool)
    keep[rows] = False
    return table.filter(keep)


def _rows_with(grid: pa.Table, wanted: dict[int, str]) -> Array:
    """The rows that have these cells at these places, outer spaces aside.

    One column rules out most rows, so columns are looked at in ever larger groups.
    """
    places, size = list(wanted), 1
    if places and not _may_hold(grid.column(places[0]), wanted[places[0]]):
        return np.arange(0)
    rows = np.arange(len(grid))
    while len(rows) and places:
        group, places, size = places[:size], places[size:], size * 4
        part = grid.select(group) if len(rows) == len(grid) else grid.select(group).take(rows)
        chunks = [chunk.cast(pa.string()) for column in part.columns for chunk in column.chunks]
        expected = pa.array([wanted[j] for j in group]).take(
            np.arange(len(group)).repeat(len(rows))
        )
        same = pc.equal(_trimmed(pa.chunked_array(chunks)), expected).to_numpy()
        rows = rows[same.reshape(len(group), -1).all(axis=0)]
    return rows


def _may_hold(column: pa.ChunkedArray, cell: str) -> bool:
    candidates = Affixes([cell]).candidates(column)
    return bool(pc.any(pc.equal(_trimmed(candidates), cell)).as_py())
