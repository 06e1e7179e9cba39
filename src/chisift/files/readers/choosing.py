"""Choosing the label and the text of a file by its cells, where the user has named none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress, islice
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from chisift.counting.categories import CategoricalBlock
from chisift.counting.column_types import column_types, found_free_text
from chisift.counting.counts import Dataset, count_batches
from chisift.counting.value_table import ValueTable
from chisift.data.columns.cells import Kind
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import free_text_columns, wording_of
from chisift.data.columns.unranked import has_identifier_name
from chisift.data.labels import encode_labels
from chisift.display import listed
from chisift.errors import Option
from chisift.files.readers.cells import as_strings, trimmed
from chisift.files.readers.columns import column_error, find_column, settle_aside, unassigned
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded

# What the cells of some files show: which columns are free text, and which only keep books.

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


# Choosing the label and the text of a file, where the user has named none.


def complete_roles(sources: Sequence[Source], roles: Roles) -> tuple[Roles, list[str]]:
    """Choose the label and the text where they were left out and only one choice is plausible.

    If the files are a table, also return which of its features begin as free text.
    """
    source = sources[0]
    if source.text_columns:
        return replace(roles, text=source.text_columns, label=source.label_column), []
    if roles.label is None and source.label_column in unassigned(source, roles):
        roles = replace(roles, label=source.label_column)
        _explain_attribute(source)
    if roles.text and roles.label is not None:
        return roles, []
    if not source.aside:
        source.settle()
    survey, free = Survey(sources, roles), unassigned(source, roles)
    if roles.label is None:
        label = _only_label(survey, free)
        roles, free = replace(roles, label=label), [name for name in free if name != label]
        source.note("label", "took column {name!r} as the label ({label}).", name=label)
    if roles.text:
        return roles, []
    if roles.prefer == "text":
        is_open = len(free) == 1 or not roles.is_held_whole or survey.first_free_text(free)
        texts = survey.free_text(free, len(free) == 1) if is_open else []
        return _with_text(source, roles, texts[0]) if len(texts) == 1 else (_as_table(roles), texts)
    name = None if roles.prefer == "table" else survey.only_feature(free)
    if name is not None and survey.free_text([name], len(free) == 1):
        settle_aside(sources)
        if unassigned(source, roles) != free:
            return complete_roles(sources, roles)
        return _with_text(source, roles, name)
    return _as_table(roles), survey.first_free_text(free)


def _as_table(roles: Roles) -> Roles:
    return replace(roles, prefer="table")


def _with_text(source: Source, roles: Roles, name: str) -> tuple[Roles, list[str]]:
    roles = replace(roles, text=(name,))
    source.note("text", "took column {name!r} as the text ({text}).", name=name)
    if others := unassigned(source, roles):
        source.note(
            "others",
            "left out {others}. To rank such columns instead, pass {instead}.",
            others=listed(map(repr, others)),
            instead=Option("exclude", name),
        )
    return roles, []


def _explain_attribute(source: Source) -> None:
    name, attributes = source.label_column, list(source.style.declared)
    if attributes[-1:] == [name]:
        source.note(
            "label", "took the last attribute, {name!r}, as the label ({label}).", name=name
        )
    elif name in attributes:
        source.warn(
            "took {name!r}, the only nominal attribute, as the label, since the last one, "
            "{last!r}, is a number. Choose with {label}.",
            name=name,
            last=attributes[-1],
        )


def _only_label(survey: Survey, free: list[str]) -> str:
    source, sample = survey.source, survey.first
    # Of two columns, one is the label, so the other stands alone.
    groups = [[name] for name in free] if len(free) == 2 else [free]
    prose = {name for names in groups for name in survey.first_free_text(names)}
    names = [name for name in free if name not in prose]

    def recurring(fewest: int, among: list[str] = names) -> list[str]:
        found = (n for n in among if fewest <= _n_distinct(sample[n]) <= 0.75 * len(sample))
        return list(islice(found, 2))

    named = [name for name in names if folded(name) in ("label", "labels")]
    labels = recurring(1, named) or recurring(1) if len(names) > 1 else names
    if len(labels) > 1 and not survey.has_second_batch:  # a sorted file starts with one class
        labels = recurring(2)
    if len(labels) != 1:
        if len(source.columns) == 1 and source.style.delimiter:
            raise column_error(
                source,
                "there is no label. If each file is a class of texts, pass "
                "{label_from:file} {lines:True}",
            )
        raise column_error(source, "cannot tell which column is the label. Choose with {label}")
    return labels[0]


def _n_distinct(column: pa.ChunkedArray) -> int:
    try:
        return int(pc.count_distinct(trimmed(as_strings(column).cast(pa.string()))).as_py())
    except pa.ArrowException:  # binary data
        return 0
