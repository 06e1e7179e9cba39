"""What the cells of some files show: which columns are free text, and which only keep books."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress
from typing import cast

import pyarrow as pa

from chisift.columns.cells import Kind
from chisift.columns.options import ColumnOptions
from chisift.columns.reading import free_text_columns, wording_of
from chisift.columns.unranked import has_identifier_name
from chisift.counting.categories import CategoricalBlock
from chisift.counting.column_types import column_types, found_free_text
from chisift.counting.counts import count_batches
from chisift.counting.dataset import Dataset
from chisift.counting.value_table import ValueTable
from chisift.files.readers.columns import find_column
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded
from chisift.inputs.labels import encode_labels

#: With more columns than this beside its text, a file is a table whatever they hold.
_MOST_BOOKKEEPING = 5
#: The cells from which the free text of a table is first guessed.
_CELLS_TO_GUESS = 20_000
#: The first rows, which nearly always show at once that a column is a feature, or is free text.
_FIRST_ROWS = 10_000
#: How published corpora mark their training and test rows.
_SPLIT_COLUMNS = ("split", "set", "subset", "partition")
_SPLIT = re.compile(r"(?i)(train|test|dev|val)(ing|id|idation)?\b")


class Survey:
    """Answers by all the rows of all the files, but reads no more once the rest cannot matter."""

    def __init__(self, sources: Sequence[Source], roles: Roles) -> None:
        self.source, self._sources, self._roles = sources[0], sources, roles
        self._later = filter(len, self.source.tables(self.source.columns))
        if (first := next(self._later, None)) is None:
            raise ValueError(f"{self.source.name} has no rows. Give a file with rows in it.")
        #: The first batch of the first file.
        self.first: pa.Table = first

    @cached_property
    def has_second_batch(self) -> bool:
        return next(self._later, None) is not None

    def first_free_text(self, names: Sequence[str]) -> list[str]:
        """Return those of some columns that begin as free text, which is only a guess."""
        rows = self.first.select(names)[: _CELLS_TO_GUESS // max(len(names), 1) + 1]
        return self._not_levels(names[j] for j in free_text_columns(rows))

    def free_text(self, names: Sequence[str], stands_alone: bool) -> list[str]:
        """Return those of some columns that are free text."""
        if not (names := self._not_levels(names)):
            return []
        for wording in accumulate(map(wording_of, self._tables(names))):
            if wording.has_many_sentences.all():
                break
        return list(compress(names, wording.is_free_text(stands_alone)))

    def only_feature(self, names: Sequence[str]) -> str | None:
        """Return the one column that could be ranked, if the others only keep books."""
        if len(names) == 1:
            return names[0]
        names = [name for name in names if not pa.types.is_nested(self.first[name].type)]
        if not 0 < len(names) <= _MOST_BOOKKEEPING + 1:
            return None
        # The first rows can show that a column is a feature, but only all of them that it is none.
        found = self._features([self.first.select(names)[:_FIRST_ROWS]], names)
        if len(found) < 2 and (others := [name for name in names if name not in found]):
            found += self._features(self._tables(others), others)
        return found[0] if len(found) == 1 else None

    def _tables(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yield every row of some columns, but for those of a later file that lacks one."""
        n_done = min(len(self.first), _FIRST_ROWS)
        yield self.first.select(names)[:n_done]
        for source in self._sources:
            own = [found for name in names if (found := find_column(source, name))]
            if source is self.source and not self.has_second_batch:
                tables: Iterable[pa.Table] = [self.first.select(names)]
            else:
                tables = source.encoded_tables(own) if len(own) == len(names) else ()
            for table in tables:
                if len(table) > n_done:
                    yield table[n_done:].rename_columns(list(names))
                n_done = max(n_done - len(table), 0)

    def _not_levels(self, names: Iterable[str]) -> list[str]:
        declared, nominal = self.source.style.declared, self._roles.nominal
        return [n for n in names if n not in nominal and declared.get(n, "STRING") == "STRING"]

    def _features(self, tables: Iterable[pa.Table], names: list[str]) -> list[str]:
        """Return the columns that do more than identify rows, mark splits, or never vary."""
        blocks = (CategoricalBlock.of(table, names, ColumnOptions()) for table in tables)
        datasets = (
            Dataset((replace(block, is_surveyed=True),), encode_labels(None, len(block.X)))
            for block in blocks
        )
        counts = cast(ValueTable, count_batches(datasets).table)
        types, texts = column_types(counts), found_free_text(counts, stands_alone=False)
        typed = self._roles.numeric + self._roles.nominal

        def is_feature(j: int) -> bool:
            if j in texts or j in types.in_doubt or names[j] in typed:
                return True
            return j not in types.unranked and not _keeps_books(counts, j, names[j])

        return [name for j, name in enumerate(names) if is_feature(j)]


def _keeps_books(counts: ValueTable, j: int, name: str) -> bool:
    values = counts.values[(counts.values.features == j) & ~counts.values.is_a(Kind.MISSING)]
    cells = set(map(str.strip, values.spelt().to_pylist())) - {""}
    # A file may be too short for its values alone to tell an identifier.
    is_identifier = has_identifier_name(name) and len(cells) == counts.n_rows
    is_split = folded(name) in _SPLIT_COLUMNS and any(map(_SPLIT.match, cells))
    return len(cells) <= 1 or is_identifier or is_split
