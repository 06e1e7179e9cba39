"""One thread's count of terms, in a vocabulary of its own."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Codes, Floats
from chisift.counting.cells import VALUE_POWERS, Plane, Planes
from chisift.counting.merging import add_aligned
from chisift.counting.moments import Moments, added_moments, moments_of_counts, row_totals
from chisift.counting.powers import by_length, with_sparse_lengths, with_sparse_powers
from chisift.counting.sparse import count_subsets
from chisift.counting.table import CountTable
from chisift.counting.units import Units
from chisift.data.classes import EncodedLabels
from chisift.data.documents import Piece
from chisift.data.labels import stacked
from chisift.data.matrices import Compressed
from chisift.data.strings import Vocabulary
from chisift.errors import Message
from chisift.text.encoded import EncodedTexts, Stack
from chisift.text.encoder import Encoder, Rules
from chisift.text.forms import Forms
from chisift.text.matrix import count_matrix

#: Bytes at the peak, while tables are merged and terms sorted: for a term, for each of its own
#: bytes, and for a cell of the table.
_TERM_COST, _BYTE_COST, _CELL_COST = 150, 4, 60
#: A row that waits to be counted takes the room of so many words, apart from its own.
_ROW_COST = 8
#: Up to so many words, in all the tallies, wait for someone to read a p-value of sums, which few
#: ever do. They take 128 MB, as the moments of a million terms would while they were worked out.
_WAITING_WORDS = 32_000_000


@dataclass(frozen=True)
class Run:
    """Documents that follow one another, and the place of the first among all the rows."""

    pieces: list[Piece]
    labels: EncodedLabels
    first_row: int

    def cut(self, start: int, stop: int) -> "Run":
        """Return the run of some of the pieces."""
        before, some = sum(map(len, self.pieces[:start])), self.pieces[start:stop]
        labels = self.labels[before : before + sum(map(len, some))]
        return Run(some, labels, self.first_row + before)


class Tally:
    """Counts runs of documents. It shares nothing with the tallies of other threads."""

    def __init__(self, rules: Rules, planes: Planes, keeps_rows: bool) -> None:
        self._planes, self._keeps_rows, self._binary = planes, keeps_rows, rules.analyzer.binary
        self.tables: list[CountTable] = []
        #: The rows that are kept, each run of them with the number of its first.
        self.rows: list[tuple[int, EncodedTexts]] = []
        self.moments = TermMoments(self._binary, Plane.LENGTHS in planes)
        self._memory = memory = _Memory(rules.budget, self.tables)
        self.terms = Vocabulary(functools.partial(memory.note, "terms"))
        self._encoder = Encoder(rules, self.terms.number, functools.partial(memory.note, "forms"))
        self.forms: Forms | None = None
        #: The rows that are not yet in a table, and the runs that they are of.
        self._stack, self._waiting, self._n_tallies = Stack(), list[Run](), 1
        self._n_terms = 0

    @property
    def cost(self) -> int:
        """The bytes of the caches, and those of the vocabulary and its counts at their peak."""
        return self._memory.cost + self._encoder.nbytes

    def add(self, run: Run, n_tallies: int, must_stop: Callable[[], bool]) -> Run:
        """Count a run as one of so many tallies, and return what is left of it if told to stop."""
        self._n_tallies, n_pieces, first, done = n_tallies, len(run.pieces), 0, 0
        usual = min(_WAITING_WORDS // max(n_tallies, 4), self._memory.limit // 16)
        for rows in self._encoder.encode(run.pieces, run.labels.weights):
            # Where most terms are rare, rows take less room than their cells would.
            most = max(usual, self.terms.nbytes // 4)
            if self._stack.n_words + len(rows.numbers) + _ROW_COST * self._stack.n_rows > most:
                self._waiting += [run.cut(first, done)] if first < done else []
                self.flush()
                self.check_memory()
                first = done
            self._stack.add(rows, min(most, len(rows.numbers) * (n_pieces - done) * 3 // 2))
            done, self._n_terms = done + 1, len(self.terms)
            if must_stop():
                break
        self._waiting.append(replace(run.cut(first, done), pieces=[]))
        return run.cut(done, n_pieces)

    def close(self) -> None:
        """Keep any stems' forms, and free the encoder."""
        self.forms = self._encoder.stems.counted() if self._encoder.stems else None
        del self._encoder

    def check_memory(self) -> None:
        """Raise if the tally has no room to go on."""
        self._memory.check()

    def flush(self) -> None:
        """Count the rows that wait, which needs the vocabulary no more."""
        if not self._waiting:
            return
        rows, planes, n_terms = self._stack.whole(), self._planes, self._n_terms
        runs, self._stack, self._waiting, at = self._waiting, Stack(), [], 0
        labels = stacked([run.labels for run in runs]) if runs[1:] else runs[0].labels
        for run in runs if self._keeps_rows else ():
            self.rows.append((run.first_row, rows[at : (at := at + len(run.labels))]))
        if Plane.MOMENTS in planes:
            self.moments.add(rows, labels.weights, n_terms, _WAITING_WORDS // self._n_tallies)
        if self._binary:
            planes = planes - {Plane.SUMS, *VALUE_POWERS} | {Plane.PRESENCE}
        matrix, (units, by_unit) = rows.as_matrix(n_terms), Units.of(labels, planes)
        cells = count_subsets(matrix, *by_unit.grouped, labels.weights, planes, threads=1)
        assert cells is not None, "every term has a column"
        cells = with_sparse_powers(cells, matrix, by_unit, planes, threads=1)
        if Plane.BY_LENGTH in planes:
            matrix = _as_values(rows, n_terms, self._binary)
            cells = with_sparse_lengths(cells, matrix, by_length(by_unit, row_totals(matrix)), 1)
        (tables := self.tables).append(CountTable.of(units, cells, n_terms))
        # Merging only when the new tables outweigh the first keeps the total cost linear.
        if len(tables) > 2 and _n_cells(tables[1:]) >= _n_cells(tables[:1]):
            tables[:] = [add_aligned(tables)]


class TermMoments:
    """The moments of terms by their numbers, worked out as late as memory allows."""

    def __init__(self, binary: bool, with_lengths: bool) -> None:
        self._binary, self._with_lengths = binary, with_lengths
        self._waiting: list[tuple[EncodedTexts, Floats | None]] = []
        self._done: list[Moments] = []

    def add(self, rows: EncodedTexts, weights: Floats | None, n_terms: int, most: int) -> None:
        """Take in some rows, which wait unless that would make more than ``most`` words."""
        if sum(len(each.numbers) for each, _ in self._waiting) + len(rows.numbers) > most:
            self._read(rows, weights, n_terms)
        else:
            self._waiting.append((rows, weights))

    def whole(self, n_terms: int) -> Moments:
        """Return the moments over all the rows."""
        while self._waiting:
            self._read(*self._waiting[-1], n_terms)
            self._waiting.pop()
        return self._done[0]

    def _read(self, rows: EncodedTexts, weights: Floats | None, n_terms: int) -> None:
        matrix = _as_values(rows, n_terms, self._binary)
        lengths = row_totals(matrix) if self._with_lengths else None
        parts = [*self._done, moments_of_counts(matrix, weights, lengths, n_threads=1)]
        self._done = [added_moments(parts, [None] * 2, n_terms, 0)] if self._done else parts


def _as_values(rows: EncodedTexts, n_terms: int, binary: bool) -> Compressed:
    """Return a matrix whose entries add up to the values, which are 0 or 1 if ``binary``."""
    if binary:
        columns: Codes = np.arange(n_terms, dtype=np.uint32)
        return count_matrix([(rows, columns)], n_terms, binary, threads=1)
    return rows.as_matrix(n_terms)


# The memory that a vocabulary takes with its counts.


class _Memory:
    """The size of a tally. Its vocabularies hold this and not it, which would make a cycle."""

    def __init__(self, limit: int, tables: list[CountTable]) -> None:
        self.limit, self.cost, self._tables = limit, 0, tables
        self._sizes = {"terms": (0, 0)}

    def note(self, vocabulary: str, n_strings: int, n_bytes: int) -> None:
        self._sizes[vocabulary] = n_strings, n_bytes
        self.check()

    def check(self) -> None:
        n_strings, n_bytes = map(sum, zip(*self._sizes.values(), strict=True))
        self.cost = checked_cost(self.limit, n_strings, n_bytes, _n_cells(self._tables))


def _n_cells(tables: list[CountTable]) -> int:
    return sum(len(table.cells.columns) for table in tables)


def checked_cost(limit: int, n_terms: int, n_bytes: int, n_cells: int) -> int:
    """Return the bytes that a vocabulary takes with its counts, or raise if they pass a limit."""
    if (cost := _TERM_COST * n_terms + _BYTE_COST * n_bytes + _CELL_COST * n_cells) > limit:
        raise MemoryError(
            Message(
                "The vocabulary has reached {n:,} terms and would pass the memory budget "
                "of {mb:,.6g} MB. Raise {memory_limit}, or count fewer terms: narrow "
                "{ngram_range}, or use {stop_words}.",
                n=n_terms,
                mb=limit / 1e6,
            )
        )
    return cost
