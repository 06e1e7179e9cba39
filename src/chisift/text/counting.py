"""Counting terms by class, a batch at a time, in memory that follows the vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chisift.arrays import Array, Codes
from chisift.counting.cells import Wanted
from chisift.counting.merging import add_aligned
from chisift.counting.plan import Pass
from chisift.counting.sparse import count_groups
from chisift.counting.table import Table
from chisift.errors import Message, UsageError
from chisift.inputs.documents import as_documents, known_length
from chisift.inputs.feed import LabelFeed, stacked
from chisift.inputs.labelling import Labelling
from chisift.inputs.matrices import Compressed
from chisift.inputs.rows import HeldRows, Rows
from chisift.kernels.hashing import ABSENT
from chisift.runtime.resources import budget, thread_count
from chisift.strings import Vocabulary, in_order
from chisift.text.encoded import Encoded
from chisift.text.encoder import Encoder
from chisift.text.languages import advise_on_chinese
from chisift.text.matrix import count_matrix
from chisift.text.options import TermOptions

#: Bytes at the peak, while tables are merged and terms sorted: for a term, for each of its own
#: bytes, and for a cell of the table.
_TERM_COST, _BYTE_COST, _CELL_COST = 150, 4, 60


@dataclass(frozen=True)
class TextPlan:
    """What to count in documents."""

    analysis: TermOptions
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
        table = counter.finish()
        held = HeldRows(counter.matrix(), counter.labelling(), given) if self.holds_rows else None
        matrix_of = counter.matrix if self.keeps_terms else None
        return Pass(table, held, matrix_of, self.analysis.tokenizer)

    def within_budget(self, table: Table) -> Table:
        """Return a table that merging has grown, or raise if it is too large."""
        assert table.names is not None
        self.check_memory(table.n_features, len(table.names.content), len(table.cells.columns))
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
        self._labellings: list[Labelling] = []
        self._places: Codes = np.empty(0, np.uint32)
        # The guards hold these and not `self`, which would make a cycle that outlives its use.
        tables, sizes = self._tables, np.zeros((2, 2), np.int64)

        def guard(which: int, n: int, n_bytes: int) -> None:
            sizes[which] = n, n_bytes
            n, n_bytes = sizes.sum(axis=0).tolist()
            plan.check_memory(n, n_bytes, _n_cells(tables))

        self._terms = Vocabulary(partial(guard, 0))
        self._encoder = Encoder(
            plan.analysis, self._terms.number, plan.n_threads, plan.memory_limit, partial(guard, 1)
        )

    def add(self, texts: object, y: object, sample_weight: object) -> int:
        """Count more documents, and return how many they were."""
        documents = as_documents(texts)
        feed = LabelFeed(y, sample_weight, known_length(documents))
        for pieces in self._encoder.batches(documents):
            labelling = feed.take(sum(map(len, pieces)))
            parts = self._encoder.encode(pieces, labelling.weights)
            if self._keep_rows:
                self._rows += parts
                self._labellings.append(labelling)
            rows = Encoded.stack(parts)
            del parts
            self._count(rows, labelling)
        return feed.finish()

    def finish(self) -> Table:
        """Return the table of the terms that were counted, in code-point order."""
        if not self._tables:
            raise ValueError("There are no texts. Give at least one; a generator works only once.")
        plan, terms = self._plan, self._terms.strings()
        del self._terms, self._encoder
        table = add_aligned(self._tables) if len(self._tables) > 1 else self._tables[0]
        self._tables.clear()
        occurs = np.zeros(len(terms), np.bool_)
        occurs[table.cells.columns] = True
        threads = thread_count(plan.n_threads, 20 * len(terms))
        names, self._places = in_order(terms, np.flatnonzero(occurs), threads)
        cells = table.cells.renumbered(self._places)
        return replace(
            table,
            cells=replace(cells, sums=cells.presence) if plan.analysis.binary else cells,
            n_features=len(names),
            names=names,
            kind="text",
            settings=plan.analysis.settings | {"min_df": plan.min_df, "max_df": plan.max_df},
        )

    def labelling(self) -> Labelling:
        """Return the labels of all the rows that were kept."""
        return stacked(self._labellings)

    def matrix(self, features: Array | None = None) -> Compressed:
        """Return the rows that were kept, with all or some of the finished table's features."""
        column_of, known = self._places, self._places != ABSENT
        n_columns = int(np.count_nonzero(known))
        if features is not None:
            chosen = np.full(n_columns + 1, ABSENT, np.uint32)
            chosen[features] = np.arange(len(features))
            column_of, n_columns = chosen.take(np.minimum(column_of, n_columns)), len(features)
        threads = thread_count(self._plan.n_threads, sum(len(part.numbers) for part in self._rows))
        return count_matrix(self._rows, column_of, n_columns, self._plan.analysis.binary, threads)

    def _count(self, rows: Encoded, labelling: Labelling) -> None:
        plan, tables, terms = self._plan, self._tables, self._terms.strings()
        wanted = Wanted(sums=False) if plan.analysis.binary else plan.wanted
        threads = thread_count(plan.n_threads, len(rows.numbers))
        matrix = rows.as_matrix(len(terms))
        cells = count_groups(matrix, *labelling.grouped, labelling.weights, wanted, threads)
        assert cells is not None, "every term has a column"
        tables.append(Table.of(labelling, cells, len(terms)))
        # Merging only when the new tables outweigh the first keeps the total cost linear.
        if len(tables) > 2 and _n_cells(tables[1:]) >= _n_cells(tables[:1]):
            tables[:] = [add_aligned(tables)]
        plan.check_memory(len(terms), len(terms.content), _n_cells(tables))


def _n_cells(tables: list[Table]) -> int:
    return sum(len(table.cells.columns) for table in tables)


def require_terms(table: Table, ready_made: bool = False) -> Table:
    """Raise if no document had a term, and say so if jieba would find better ones."""
    if not table.n_features and table.weight:
        raise UsageError(
            "Empty vocabulary: no text has a term. By default a term has two or more letters or "
            "digits; check the texts, {stop_words} and {ngram_range}."
        )
    if table.kind == "text" and table.names is not None and not ready_made:
        rules = [table.settings[name] for name in ("analyzer", "tokenizer", "token_pattern")]
        if rules == ["word", None, None] and table.settings["edition"] > 1:
            advise_on_chinese(table.names)
    return table
