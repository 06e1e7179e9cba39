"""Counting terms by class, a batch at a time, in memory that follows the vocabulary."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Codes, Floats
from chisift.counting.cells import VALUE_POWERS, Plane, Planes
from chisift.counting.counts import Block, Counter
from chisift.counting.matrices import MatrixBlock
from chisift.counting.merging import add_aligned
from chisift.counting.moments import Moments, SecondPass, added_moments, moments_of_counts
from chisift.counting.powers import with_sparse_lengths, with_sparse_powers
from chisift.counting.sparse import count_subsets
from chisift.counting.table import CountTable, TermTable
from chisift.counting.units import Units
from chisift.data.classes import EncodedLabels
from chisift.data.documents import Piece
from chisift.data.labels import stacked
from chisift.data.matrices import Compressed, Matrix
from chisift.data.strings import Strings, Vocabulary, in_order
from chisift.errors import Message, UsageError
from chisift.kernels.runtime.resources import budget, thread_count
from chisift.kernels.strings import ABSENT
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import EncodedTexts, Stack
from chisift.text.encoder import Encoder
from chisift.text.languages import advise_on_chinese, advise_on_stop_words
from chisift.text.matrix import count_matrix

#: Bytes at the peak, while tables are merged and terms sorted: for a term, for each of its own
#: bytes, and for a cell of the table.
_TERM_COST, _BYTE_COST, _CELL_COST = 150, 4, 60
#: Bytes for a row that waits to be counted, apart from its terms.
_ROW_COST = 32
#: Up to so many words wait for someone to read a p-value of sums, which few ever do. They take
#: 128 MB, which is what the moments of a million terms would take while they were worked out.
_WAITING_WORDS = 1 << 25


@dataclass(frozen=True)
class TextBlock(Block):
    """Documents, and the rules that find their terms."""

    #: Gives the documents afresh, in the batches that are held in memory together.
    batches: Callable[[], Iterable[list[Piece]]]
    analyzer: Analyzer
    #: The settings that are kept with the counts beside the analyzer's: ``min_df`` and ``max_df``,
    #: and in a table the name of the ``column``.
    settings: dict[str, object]
    memory_limit: int | str | None = None
    n_threads: int | None = None

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        counter = self.counter(planes, keeps_rows=False)
        counter.add(self, labels)
        return counter.finish()[0]

    def counter(self, planes: Planes, keeps_rows: bool) -> "TermCounter":
        return TermCounter(self, planes, keeps_rows)


@dataclass(frozen=True)
class TermRows(Block):
    """Documents as the numbers of their terms. Term t is the feature ``places[t]``, if any."""

    parts: list[EncodedTexts]
    places: Codes
    n_features: int
    binary: bool
    n_threads: int | None

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        return MatrixBlock(Matrix(self.values), self.n_threads).count(labels, planes)

    @functools.cached_property
    def values(self) -> Compressed:
        return self._matrix(self.places, self.n_features)

    def matrix_of(self, features: Array) -> Compressed:
        if np.array_equal(features, np.arange(self.n_features)):
            return self.values
        chosen = np.full(self.n_features + 1, ABSENT, np.uint32)
        chosen[features] = np.arange(len(features))
        return self._matrix(chosen.take(np.minimum(self.places, self.n_features)), len(features))

    def _matrix(self, column_of: Codes, n_columns: int) -> Compressed:
        threads = thread_count(self.n_threads, sum(len(part.numbers) for part in self.parts))
        return count_matrix(self.parts, column_of, n_columns, self.binary, threads)


class TermCounter(Counter):
    """Adds up batches of text over one growing vocabulary, so that no word is looked up twice."""

    def __init__(self, first: TextBlock, planes: Planes, keeps_rows: bool) -> None:
        super().__init__(planes)
        self._keeps_rows = keeps_rows
        self._analyzer, self._settings = first.analyzer, first.settings
        self._limit, self._n_threads = budget(first.memory_limit), first.n_threads
        self._tables: list[CountTable] = []
        self._rows: list[EncodedTexts] = []
        #: The rows that are not yet in a table, and their labels.
        self._stack, self._waiting = Stack(), list[EncodedLabels]()
        self._moments = _TermMoments(
            first.analyzer.binary, Plane.LENGTHS in planes, first.n_threads
        )
        # The guards hold these and not `self`, which would make a cycle that outlives its use.
        tables, sizes, limit = self._tables, np.zeros((2, 2), np.int64), self._limit

        def guard(which: int, n: int, n_bytes: int) -> None:
            sizes[which] = n, n_bytes
            n, n_bytes = sizes.sum(axis=0).tolist()
            _check_memory(limit, n, n_bytes, _n_cells(tables))

        self._terms = Vocabulary(functools.partial(guard, 0))
        self._encoder = Encoder(
            first.analyzer, self._terms.number, first.n_threads, limit, functools.partial(guard, 1)
        )

    def add(self, block: Block, labels: EncodedLabels) -> None:
        assert isinstance(block, TextBlock)
        n_done = 0
        for pieces in block.batches():
            self._waiting.append(own := labels[n_done : (n_done := n_done + sum(map(len, pieces)))])
            for done, rows in enumerate(self._encoder.encode(pieces, own.weights), 1):
                self._stack.add(rows, len(pieces) - done)
            # Where most terms are rare, rows take less room than their cells would.
            n_rows = sum(each.n_rows for each in self._waiting)
            if self._stack.nbytes + _ROW_COST * n_rows > self._terms.nbytes:
                self._count(self._terms.strings())

    def finish(self) -> tuple[TermTable, TermRows]:
        analyzer, terms, stems = self._analyzer, self._terms.strings(), self._encoder.stems
        has_own_tokens = self._encoder.ready_made or analyzer.tokenizer or analyzer.token_pattern
        del self._terms, self._encoder
        if self._waiting:
            self._count(terms)
        total = add_aligned(self._tables) if len(self._tables) > 1 else self._tables[0]
        self._tables.clear()
        occurs = np.zeros(len(terms), np.bool_)
        occurs[total.cells.columns] = True
        threads = thread_count(self._n_threads, 20 * len(terms))
        names, places = in_order(terms, np.flatnonzero(occurs), threads)
        if analyzer.analyzer == "word" and analyzer.edition > 1 and not has_own_tokens:
            advise_on_chinese(names)
        advise_on_stop_words(set(analyzer.stop_words or ()))
        cells = total.cells.renumbered(places)
        if analyzer.binary:  # every power of a 1 is 1
            alike = self._planes & {Plane.SUMS, *VALUE_POWERS} | {Plane.SUMS}
            ones = dict.fromkeys(alike, cells.planes[Plane.PRESENCE])
            cells = replace(cells, planes={**cells.planes, **ones})
        later = functools.partial(self._moments.of_features, places, total.weight)
        second_pass = SecondPass(later, Plane.LENGTHS in self._planes)
        table = TermTable(
            total.units,
            cells,
            len(names),
            names,
            analyzer.settings | self._settings,
            second_pass=second_pass if Plane.MOMENTS in self._planes else None,
            forms=stems.counted(places) if stems else None,
        )
        return table, TermRows(self._rows, places, len(names), analyzer.binary, self._n_threads)

    def _count(self, terms: Strings) -> None:
        tables, rows, planes = self._tables, self._stack.whole(), self._planes
        labels = stacked(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._rows += self._stack.parts() if self._keeps_rows else []
        self._stack, self._waiting = Stack(), []
        if Plane.MOMENTS in planes:
            self._moments.add(rows, labels.weights, len(terms))
        if self._analyzer.binary:
            planes = planes - {Plane.SUMS, *VALUE_POWERS} | {Plane.PRESENCE}
        # Each thread has 20 bytes of scratch for every term, which only many entries repay.
        threads = thread_count(self._n_threads, len(rows.numbers))
        threads = max(1, min(threads, len(rows.numbers) // (5 * len(terms) + 1)))
        matrix, (units, by_unit) = rows.as_matrix(len(terms)), Units.of(labels, planes)
        cells = count_subsets(matrix, *by_unit.grouped, labels.weights, planes, threads)
        assert cells is not None, "every term has a column"
        cells = with_sparse_powers(cells, matrix, by_unit, planes, threads)
        if Plane.BY_LENGTH in planes:
            matrix = _as_values(rows, len(terms), self._analyzer.binary)
            cells = with_sparse_lengths(cells, matrix, by_unit, threads)
        tables.append(CountTable.of(units, cells, len(terms)))
        # Merging only when the new tables outweigh the first keeps the total cost linear.
        if len(tables) > 2 and _n_cells(tables[1:]) >= _n_cells(tables[:1]):
            tables[:] = [add_aligned(tables)]
        _check_memory(self._limit, len(terms), len(terms.content), _n_cells(tables))


class _TermMoments:
    """The moments of terms by their numbers, worked out as late as memory allows."""

    def __init__(self, binary: bool, with_lengths: bool, n_threads: int | None) -> None:
        self._binary, self._with_lengths, self._n_threads = binary, with_lengths, n_threads
        self._waiting: list[tuple[EncodedTexts, Floats | None]] = []
        self._done: list[Moments] = []

    def add(self, rows: EncodedTexts, weights: Floats | None, n_terms: int) -> None:
        self._waiting.append((rows, weights))
        if sum(len(each.numbers) for each, _ in self._waiting) > _WAITING_WORDS:
            self._catch_up(n_terms, 0.0)

    def of_features(self, places: Codes, weight: float) -> Moments:
        """Return the moments once term t has become the feature ``places[t]``, if any."""
        self._catch_up(len(places), weight)
        known = np.flatnonzero(places != ABSENT)
        whole, terms = self._done.pop(), known[np.argsort(places[known])]
        products = None if whole.products is None else whole.products[terms]
        return Moments(whole.fields.take(terms, axis=1), whole.lengths, products)

    def _catch_up(self, n_terms: int, weight: float) -> None:
        for rows, weights in self._waiting:
            matrix = _as_values(rows, n_terms, self._binary)
            self._done.append(
                moments_of_counts(matrix, weights, self._with_lengths, self._n_threads)
            )
        self._done = [added_moments(self._done, [None] * len(self._done), n_terms, weight)]
        self._waiting = []


def _as_values(rows: EncodedTexts, n_terms: int, binary: bool) -> Compressed:
    """Return a matrix whose entries add up to the values, which are 0 or 1 if ``binary``."""
    if binary:
        return count_matrix([rows], np.arange(n_terms, dtype=np.uint32), n_terms, True, 1)
    return rows.as_matrix(n_terms)


def _n_cells(tables: list[CountTable]) -> int:
    return sum(len(table.cells.columns) for table in tables)


def check_size(table: CountTable, memory_limit: int | str | None) -> None:
    """Raise if the vocabulary of a sum of tables has grown past the memory budget."""
    if isinstance(table, TermTable) and table.names is not None:
        lists = [table.names, table.forms.names] if table.forms else [table.names]
        n_bytes = sum(len(names.content) for names in lists)
        _check_memory(budget(memory_limit), sum(map(len, lists)), n_bytes, len(table.cells.columns))


def _check_memory(limit: int, n_terms: int, n_bytes: int, n_cells: int) -> None:
    if _TERM_COST * n_terms + _BYTE_COST * n_bytes + _CELL_COST * n_cells > limit:
        raise MemoryError(
            Message(
                "The vocabulary has reached {n:,} terms and would pass the memory budget "
                "of {mb:,.6g} MB. Raise {memory_limit}, or count fewer terms: narrow "
                "{ngram_range}, or use {stop_words}.",
                n=n_terms,
                mb=limit / 1e6,
            )
        )


def require_terms(table: CountTable) -> None:
    """Raise if no document had a term."""
    if not table.n_features and table.weight:
        raise UsageError(
            "Empty vocabulary: no text has a term. By default a term has two or more letters or "
            "digits; check the texts, {stop_words} and {ngram_range}."
        )
