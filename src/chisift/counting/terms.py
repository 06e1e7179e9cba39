"""Counting terms by class, a batch at a time, in memory that follows the vocabulary."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Codes
from chisift.counting.cells import VALUE_POWERS, Plane, Planes
from chisift.counting.counts import Block, Counter
from chisift.counting.matrices import MatrixBlock
from chisift.counting.merging import add_aligned
from chisift.counting.moments import Moments, SecondPass, added_moments
from chisift.counting.table import CountTable, TermTable
from chisift.counting.tallies import Run, Tally, TermMoments, checked_cost
from chisift.data.classes import EncodedLabels
from chisift.data.documents import Piece
from chisift.data.matrices import Compressed, Matrix
from chisift.data.strings import Strings, Vocabulary, in_order, united
from chisift.errors import UsageError
from chisift.kernels.runtime.resources import budget, run, shares, thread_count
from chisift.kernels.strings import ABSENT
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import EncodedTexts
from chisift.text.encoder import Rules
from chisift.text.forms import added_forms
from chisift.text.languages import advise_on_chinese, advise_on_stop_words
from chisift.text.matrix import count_matrix, unsorted_matrix

#: A thread is used only if the memory budget has this much for it, for its caches and its rows.
_BYTES_A_THREAD = 200_000_000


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
    """Documents as the numbers that the tallies gave their terms."""

    #: Runs of rows in their order, each with its tally.
    parts: list[tuple[EncodedTexts, int]]
    #: A tally's term t is the feature ``places[tally][t]``, if any.
    places: list[Codes]
    n_features: int
    binary: bool
    n_threads: int | None

    def count(self, labels: EncodedLabels, planes: Planes) -> CountTable:
        return MatrixBlock(Matrix(self.values), self.n_threads).count(labels, planes)

    @functools.cached_property
    def values(self) -> Compressed:
        return self._matrix(self.places, self.n_features)

    @property
    def occurrences(self) -> Compressed:
        places = [np.minimum(each, np.uint32(self.n_features)) for each in self.places]
        return unsorted_matrix(self._with(places), self.n_features + 1, self._threads)

    def matrix_of(self, features: Array) -> Compressed:
        if np.array_equal(features, np.arange(self.n_features)):
            return self.values
        chosen = np.full(self.n_features + 1, ABSENT, np.uint32)
        chosen[features] = np.arange(len(features))
        return self._matrix([chosen.take(each, mode="clip") for each in self.places], len(features))

    def _matrix(self, columns: list[Codes], n_columns: int) -> Compressed:
        return count_matrix(self._with(columns), n_columns, self.binary, self._threads)

    def _with(self, columns: list[Codes]) -> list[tuple[EncodedTexts, Codes]]:
        return [(rows, columns[tally]) for rows, tally in self.parts]

    @property
    def _threads(self) -> int:
        return thread_count(self.n_threads, sum(len(rows.numbers) for rows, _ in self.parts))


class TermCounter(Counter):
    """Shares batches of text out among threads, each with its `Tally`, and adds those at the end.

    Runs go to the tallies in a fixed way, so that sums of weights are rounded alike every time.
    """

    def __init__(self, first: TextBlock, planes: Planes, keeps_rows: bool) -> None:
        super().__init__(planes)
        self._settings, self._n_threads, self._n_rows = first.settings, first.n_threads, 0
        self._rules = Rules(first.analyzer, first.memory_limit)
        self._new_tally = functools.partial(Tally, self._rules, planes, keeps_rows)
        self._tallies = [self._new_tally()]
        self._most_tallies = max(1, self._rules.budget // _BYTES_A_THREAD)
        #: The tallies that the first has taken in, each with where its terms stand in the first's.
        self._absorbed: list[tuple[Tally, Codes]] = []

    def add(self, block: Block, labels: EncodedLabels) -> None:
        assert isinstance(block, TextBlock)
        done = 0
        for pieces in block.batches():
            own = labels[done : (done := done + sum(map(len, pieces)))]
            self._add_batch(Run(pieces, own, self._n_rows))
            self._n_rows += len(own)

    def _add_batch(self, batch: Run) -> None:
        threads = min(self._rules.threads_for(batch.pieces, self._n_threads), self._most_tallies)
        runs = [batch.cut(part.start, part.stop) for part in shares(len(batch.pieces), threads)]
        (tallies := self._tallies).extend(self._new_tally() for _ in runs[len(tallies) :])

        def are_too_large() -> bool:
            """Joining them takes as much again. A lone tally raises if it passes the budget."""
            return len(tallies) > 1 and 2 * sum(t.cost for t in tallies) > self._rules.budget

        def count(t: int) -> Run:
            return tallies[t].add(runs[t], len(tallies), are_too_large)

        rests = run(count, range(len(runs)), threads)
        if are_too_large():  # one tally may yet fit, as it holds no term twice
            self._absorb()
            tallies[0].check_memory()
            self._most_tallies = 1
        for rest in rests:
            if rest.pieces:
                self._add_batch(rest)

    def _absorb(self, is_last: bool = False) -> Strings:
        """Leave one tally, which has the counts of all; return the terms.

        Each step first frees what it does not need, since memory is now at its peak.
        """
        first, *others = tallies = self._tallies
        for tally in (closed := tallies if is_last else others):
            tally.close()
        moves, terms = united([tally.terms for tally in tallies]), first.terms.strings()
        for tally in closed:
            tally.terms = Vocabulary()
        run(Tally.flush, tallies, len(tallies))
        total = _added([tally.tables for tally in tallies], moves, len(terms), self._n_threads)
        first.tables.append(total)
        self._absorbed += zip(others, moves[1:], strict=True)
        del tallies[1:]
        return terms

    def finish(self) -> tuple[TermTable, TermRows]:
        terms = self._absorb(is_last=True)
        first, analyzer = self._tallies.pop(), self._rules.analyzer
        total = first.tables.pop()
        occurs = np.zeros(len(terms), np.bool_)
        occurs[total.cells.columns] = True
        threads = thread_count(self._n_threads, 20 * len(terms))
        names, own_places = in_order(terms, np.flatnonzero(occurs), threads)
        tallies = [first, *(tally for tally, _ in self._absorbed)]
        places = [own_places, *(own_places.take(move) for _, move in self._absorbed)]
        self._advise(names)
        cells = total.cells.renumbered(own_places)
        if analyzer.binary:  # every power of a 1 is 1
            alike = self._planes & {Plane.SUMS, *VALUE_POWERS} | {Plane.SUMS}
            ones = dict.fromkeys(alike, cells.planes[Plane.PRESENCE])
            cells = replace(cells, planes={**cells.planes, **ones})
        moments = [tally.moments for tally in tallies]
        later = functools.partial(_moments, moments, places, len(names), total.weight)
        second_pass = SecondPass(later, Plane.LENGTHS in self._planes)
        table = TermTable(
            total.units,
            cells,
            len(names),
            names,
            analyzer.settings | self._settings,
            second_pass=second_pass if Plane.MOMENTS in self._planes else None,
            forms=added_forms([tally.forms for tally in tallies], places),
        )
        kept = sorted((at, t, rows) for t, tally in enumerate(tallies) for at, rows in tally.rows)
        parts = [(rows, t) for _, t, rows in kept]
        return table, TermRows(parts, places, len(names), analyzer.binary, self._n_threads)

    def _advise(self, names: Strings) -> None:
        rules, analyzer = self._rules, self._rules.analyzer
        rules.warn_of_long_words()
        has_own_tokens = rules.met_tokens or analyzer.tokenizer or analyzer.token_pattern
        if analyzer.analyzer == "word" and analyzer.edition > 1 and not has_own_tokens:
            advise_on_chinese(names)
        advise_on_stop_words(set(analyzer.stop_words or ()))


def _added(
    tables: list[list[CountTable]], moves: list[Codes], n_terms: int, n_threads: int | None
) -> CountTable:
    """Empty the tallies' lists of tables into one, in which term t has become ``move[t]``."""

    def moved(t: int) -> list[CountTable]:
        own, tables[t][:] = tables[t].copy(), []
        cells = (each.cells.renumbered(moves[t]) if t else each.cells for each in own)
        return [replace(a, cells=b, n_features=n_terms) for a, b in zip(own, cells, strict=True)]

    threads = thread_count(n_threads, sum(len(t.cells.columns) for own in tables for t in own))
    parts = [table for own in run(moved, range(len(tables)), threads) for table in own]
    return add_aligned(parts, threads) if parts[1:] else parts[0]


def _moments(
    parts: list[TermMoments], places: list[Codes], n_features: int, weight: float
) -> Moments:
    """Return the moments of the features, from those of each tally's terms."""
    found = run(lambda t: parts[t].whole(len(places[t])), range(len(parts)), len(parts))
    known = [
        np.flatnonzero(own[: len(each.n)] != ABSENT)
        for each, own in zip(found, places, strict=True)
    ]
    moves = list(map(np.take, places, known))
    return added_moments(list(map(Moments.at, found, known)), moves, n_features, weight)


def check_size(table: CountTable, memory_limit: int | str | None) -> None:
    """Raise if the vocabulary of a sum of tables has grown past the memory budget."""
    if isinstance(table, TermTable) and table.names is not None:
        lists = [table.names, table.forms.names] if table.forms else [table.names]
        n_bytes = sum(len(names.content) for names in lists)
        checked_cost(budget(memory_limit), sum(map(len, lists)), n_bytes, len(table.cells.columns))


def require_terms(table: CountTable) -> None:
    """Raise if no document had a term."""
    if not table.n_features and table.weight:
        raise UsageError(
            "Empty vocabulary: no text has a term. By default a term has two or more letters or "
            "digits; check the texts, {stop_words} and {ngram_range}."
        )
