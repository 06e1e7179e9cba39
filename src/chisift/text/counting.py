"""Counting terms by class, a batch at a time, in memory that follows the vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chisift.arrays import Array, Codes
from chisift.counting.cells import Wanted
from chisift.counting.merging import add_aligned
from chisift.counting.plan import Pass
from chisift.counting.sparse import count_subsets
from chisift.counting.table import Table
from chisift.errors import Message, UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.documents import as_documents, known_length
from chisift.inputs.feed import LabelFeed, stacked
from chisift.inputs.matrices import Compressed
from chisift.inputs.rows import HeldRows, Rows
from chisift.kernels.hashing import ABSENT
from chisift.runtime.resources import budget, thread_count
from chisift.strings import Strings, Vocabulary, in_order
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import Encoded, Stack
from chisift.text.encoder import Encoder
from chisift.text.languages import advise_on_chinese, advise_on_stop_words
from chisift.text.matrix import count_matrix

#: Bytes at the peak, while tables are merged and terms sorted: for a term, for each of its own
#: bytes, and for a cell of the table.
_TERM_COST, _BYTE_COST, _CELL_COST = 150, 4, 60
#: Bytes for a row that waits to be counted, apart from its terms.
_ROW_COST = 32


@dataclass(frozen=True)
class TextPlan:
    """What to count in documents."""

    analyzer: Analyzer
    wanted: Wanted = Wanted()  # noqa: RUF009 - it is frozen
    memory_limit: int | str | None = None
    n_threads: int | None = None
    #: Whether the rows will be read again, and whether a matrix of some terms will be asked for.
    holds_rows: bool = False
    keeps_terms: bool = False
    #: Kept with the counts, to be applied when they are scored.
    min_df: float | None = None
    max_df: float | None = None

    def count(self, batches: Iterable[Rows]) -> Pass:
        """Count documents that are at hand or come from a stream."""
        counter, given = TextCounter(self, self.holds_rows or self.keeps_terms), None
        for rows in batches:
            counter.add(rows.X, rows.y, rows.sample_weight)
            given = rows.given  # covariates come only with all the rows in one batch
        ready_made, table = counter.ready_made, counter.finish()
        held = HeldRows(counter.matrix(), counter.labelling(), given) if self.holds_rows else None
        matrix_of = counter.matrix if self.keeps_terms else None
        return Pass(table, held, matrix_of, self.analyzer.tokenizer, ready_made=ready_made)

    def within_budget(self, table: Table) -> Table:
        """Return a table that merging has grown, or raise if it is too large."""
        assert table.names is not None
        lists = [table.names, table.forms.names] if table.forms else [table.names]
        n_bytes = sum(len(names.content) for names in lists)
        self.check_memory(sum(map(len, lists)), n_bytes, len(table.cells.columns))
        return table

    def check_memory(self, n_terms: int, n_bytes: int, n_cells: int) -> None:
        """Raise if a table of this size would pass the memory budget."""
        limit = budget(self.memory_limit)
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


class TextCounter:
    """A table of terms in the making. With ``keep_rows`` it can give their matrix afterwards."""

    def __init__(self, plan: TextPlan, keep_rows: bool = False) -> None:
        budget(plan.memory_limit)
        self._plan, self._keep_rows = plan, keep_rows
        self._tables: list[Table] = []
        self._rows: list[Encoded] = []
        self._labellings: list[EncodedLabels] = []
        #: The rows that are not yet in a table, and their labels.
        self._stack, self._waiting = Stack(), list[EncodedLabels]()
        self._whole: Compressed | None = None
        self._places: Codes = np.empty(0, np.uint32)
        # The guards hold these and not `self`, which would make a cycle that outlives its use.
        tables, sizes = self._tables, np.zeros((2, 2), np.int64)

        def guard(which: int, n: int, n_bytes: int) -> None:
            sizes[which] = n, n_bytes
            n, n_bytes = sizes.sum(axis=0).tolist()
            plan.check_memory(n, n_bytes, _n_cells(tables))

        self._terms = Vocabulary(partial(guard, 0))
        self._encoder = Encoder(
            plan.analyzer, self._terms.number, plan.n_threads, plan.memory_limit, partial(guard, 1)
        )

    @property
    def ready_made(self) -> bool:
        """Whether any documents came as lists of tokens."""
        return self._encoder.ready_made

    def add(self, texts: object, y: object, sample_weight: object) -> int:
        """Count more documents, and return how many they were."""
        documents = as_documents(texts)
        feed = LabelFeed(y, sample_weight, known_length(documents))
        for pieces in self._encoder.batches(documents):
            self._waiting.append(labelling := feed.take(sum(map(len, pieces))))
            for done, rows in enumerate(self._encoder.encode(pieces, labelling.weights), 1):
                self._stack.add(rows, len(pieces) - done)
            # Where most terms are rare, rows take less room than their cells would.
            n_rows = sum(each.n_rows for each in self._waiting)
            if self._stack.nbytes + _ROW_COST * n_rows > self._terms.nbytes:
                self._count(self._terms.strings())
        return feed.finish()

    def finish(self) -> Table:
        """Return the table of the terms that were counted, in code-point order."""
        if not (self._tables or self._waiting):
            raise ValueError("There are no texts. Give at least one; a generator works only once.")
        plan, terms, stems = self._plan, self._terms.strings(), self._encoder.stems
        del self._terms, self._encoder
        if self._waiting:
            self._count(terms)
        table = add_aligned(self._tables) if len(self._tables) > 1 else self._tables[0]
        self._tables.clear()
        occurs = np.zeros(len(terms), np.bool_)
        occurs[table.cells.columns] = True
        threads = thread_count(plan.n_threads, 20 * len(terms))
        names, self._places = in_order(terms, np.flatnonzero(occurs), threads)
        cells = table.cells.renumbered(self._places)
        return replace(
            table,
            cells=replace(cells, sums=cells.doc_freq) if plan.analyzer.binary else cells,
            n_features=len(names),
            names=names,
            forms=stems.counted(self._places) if stems else None,
            kind="text",
            settings=plan.analyzer.settings | {"min_df": plan.min_df, "max_df": plan.max_df},
        )

    def labelling(self) -> EncodedLabels:
        """Return the labels of all the rows that were kept."""
        return stacked(self._labellings)

    def matrix(self, features: Array | None = None) -> Compressed:
        """Return the rows that were kept, with all or some of the finished table's features."""
        column_of, known = self._places, self._places != ABSENT
        n_columns = int(np.count_nonzero(known))
        if features is not None and not np.array_equal(features, np.arange(n_columns)):
            chosen = np.full(n_columns + 1, ABSENT, np.uint32)
            chosen[features] = np.arange(len(features))
            return self._tallied(chosen.take(np.minimum(column_of, n_columns)), len(features))
        self._whole = self._whole or self._tallied(column_of, n_columns)
        return self._whole

    def _tallied(self, column_of: Codes, n_columns: int) -> Compressed:
        threads = thread_count(self._plan.n_threads, sum(len(part.numbers) for part in self._rows))
        return count_matrix(self._rows, column_of, n_columns, self._plan.analyzer.binary, threads)

    def _count(self, terms: Strings) -> None:
        plan, tables, rows = self._plan, self._tables, self._stack.whole()
        labelling = stacked(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        if self._keep_rows:
            self._rows += self._stack.parts()
            self._labellings.append(labelling)
        self._stack, self._waiting = Stack(), []
        wanted = Wanted(sums=False) if plan.analyzer.binary else plan.wanted
        # Each thread has 20 bytes of scratch for every term, which only many entries repay.
        threads = thread_count(plan.n_threads, len(rows.numbers))
        threads = max(1, min(threads, len(rows.numbers) // (5 * len(terms) + 1)))
        matrix = rows.as_matrix(len(terms))
        cells = count_subsets(matrix, *labelling.grouped, labelling.weights, wanted, threads)
        assert cells is not None, "every term has a column"
        tables.append(Table.of(labelling, cells, len(terms)))
        # Merging only when the new tables outweigh the first keeps the total cost linear.
        if len(tables) > 2 and _n_cells(tables[1:]) >= _n_cells(tables[:1]):
            tables[:] = [add_aligned(tables)]
        plan.check_memory(len(terms), len(terms.content), _n_cells(tables))


def _n_cells(tables: list[Table]) -> int:
    return sum(len(table.cells.columns) for table in tables)


def require_terms(table: Table, ready_made: bool = False) -> Table:
    """Raise if no document had a term, and say if other options would find better ones."""
    if not table.n_features and table.weight:
        raise UsageError(
            "Empty vocabulary: no text has a term. By default a term has two or more letters or "
            "digits; check the texts, {stop_words} and {ngram_range}."
        )
    if table.kind == "text" and table.names is not None and not ready_made:
        rules = [table.settings[name] for name in ("analyzer", "tokenizer", "token_pattern")]
        if rules == ["word", None, None] and table.settings["edition"] > 1:
            advise_on_chinese(table.names)
        advise_on_stop_words(table.settings["stop_words"])
    return table
