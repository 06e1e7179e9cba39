"""Choosing the label and the text of a file, where the user has named none."""

import functools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from chisift.columns.cells import Kind
from chisift.columns.options import ColumnOptions
from chisift.columns.reading import free_text_columns, wording_of
from chisift.columns.unranked import Unranked, has_identifier_name
from chisift.counting.categories import CategoricalBlock
from chisift.counting.cells import Needs
from chisift.counting.column_types import column_types
from chisift.counting.counts import count_batches
from chisift.counting.dataset import Dataset
from chisift.counting.value_table import ValueTable
from chisift.errors import Option
from chisift.files.readers.cells import as_strings, trimmed
from chisift.files.readers.columns import column_error, listed, require_column, unassigned
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded
from chisift.inputs.labels import encode_labels

#: With more columns than this beside its text, a file is a table whatever they hold.
_MOST_BOOKKEEPING = 5
#: The cells from which the free text of a table is first guessed.
_CELLS_TO_GUESS = 20_000
#: The first rows in which a column beside the text may show itself to be a feature.
_ROWS_TO_GUESS = 2000
#: How published corpora mark their training and test rows.
_SPLIT_COLUMNS = ("split", "set", "subset", "partition")
_SPLIT = re.compile(r"(?i)(train|test|dev|val)(ing|id|idation)?\b")


def complete_roles(source: Source, roles: Roles) -> tuple[Roles, list[str]]:
    """Choose the label and the text where they were left out and only one choice is plausible.

    If the file is a table, also return which of its features begin as free text.
    """
    if source.text_columns:
        return replace(roles, text=source.text_columns, label=source.label_column), []
    if roles.label is None and source.label_column in unassigned(source, roles):
        roles = replace(roles, label=source.label_column)
        _explain_attribute(source)
    if roles.text and roles.label is not None:
        return roles, []
    free = unassigned(source, roles)
    tables = (table for table in source.tables(source.columns) if len(table))
    if (sample := next(tables, None)) is None:
        raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
    if roles.label is None:
        # Of two columns, one is the label, so the other stands alone.
        groups = [[name] for name in free] if len(free) == 2 else [free]
        prose = {name for names in groups for name in free_text(source, sample, names, roles)}
        label = _only_label(source, sample, [name for name in free if name not in prose], tables)
        roles, free = replace(roles, label=label), [name for name in free if name != label]
        source.note("label", "took column {name!r} as the label ({label}).", name=label)
    if roles.text:
        return roles, []
    texts = free_text(source, sample, free, roles)
    is_open = roles.prefer == "text" and len(free) > 1 and (texts or not roles.is_held_whole)
    if is_open and next(tables, None) is not None:
        texts = all_free_text([source], free, roles)
    if len(texts) == 1 and roles.prefer != "table":
        others = [name for name in free if name != texts[0]]
        if roles.prefer == "text" or (
            set(others).isdisjoint(roles.nominal)
            and _are_bookkeeping(source, sample.select(others))
        ):
            source.note("text", "took column {name!r} as the text ({text}).", name=texts[0])
            if others:
                source.note(
                    "others",
                    "left out {others}. To rank such columns instead, pass {instead}.",
                    others=listed(map(repr, others)),
                    instead=Option("exclude", texts[0]),
                )
            return replace(roles, text=tuple(texts)), []
    return replace(roles, prefer="table"), texts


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


def _only_label(
    source: Source, sample: pa.Table, names: list[str], rest: Iterator[pa.Table]
) -> str:
    def recurring(fewest: int, among: list[str] = names) -> list[str]:
        found = (n for n in among if fewest <= _n_distinct(sample[n]) <= 0.75 * len(sample))
        return list(islice(found, 2))

    named = [name for name in names if name.strip().casefold() in ("label", "labels")]
    labels = recurring(1, named) or recurring(1) if len(names) > 1 else names
    if len(labels) > 1 and next(rest, None) is None:  # a sorted file starts with one class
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


def free_text(source: Source, sample: pa.Table, names: Sequence[str], roles: Roles) -> list[str]:
    """Those of some columns that begin as free text, and are not declared to be levels."""
    if roles.prefer != "text" and len(names) > _MOST_BOOKKEEPING + 1:  # then it is only a guess
        sample = sample[: _CELLS_TO_GUESS // len(names) + 1]
    return _not_levels(source, (names[j] for j in free_text_columns(sample.select(names))), roles)


def all_free_text(sources: Sequence[Source], names: Sequence[str], roles: Roles) -> list[str]:
    """Like `free_text`, by all the rows."""
    wordings = (
        wording_of(table)
        for source in sources
        for table in source.encoded_tables([require_column(source, n, "text") for n in names])
        if len(table)
    )
    is_text = functools.reduce(operator.add, wordings).is_free_text(stands_alone=len(names) == 1)
    return _not_levels(sources[0], compress(names, is_text), roles)


def _not_levels(source: Source, names: Iterable[str], roles: Roles) -> list[str]:
    declared = source.style.declared
    return [n for n in names if n not in roles.nominal and declared.get(n, "STRING") == "STRING"]


def _are_bookkeeping(source: Source, sample: pa.Table) -> bool:
    """Whether columns only hold records, identify rows, assign them to splits, or never vary."""
    names = [field.name for field in sample.schema if not pa.types.is_nested(field.type)]
    if not 0 < len(names) <= _MOST_BOOKKEEPING:
        return not names
    # The first rows can show that a column is a feature, but only all of them that it is none.
    every = (table for table in source.encoded_tables(names) if len(table))
    return _tell_nothing([sample.select(names)[:_ROWS_TO_GUESS]], names) and _tell_nothing(
        every, names
    )


def _tell_nothing(tables: Iterable[pa.Table], names: list[str]) -> bool:
    blocks = (CategoricalBlock.of(table, names, ColumnOptions()) for table in tables)
    datasets = (Dataset((block,), encode_labels(None, len(block.X))) for block in blocks)
    counts = cast(ValueTable, count_batches(datasets, Needs(sums=False)).table)
    types = column_types(counts)
    for j, name in enumerate(names):
        if j in types.unranked and j not in types.in_doubt:
            if types.unranked[j] is Unranked.FREE_TEXT:
                return False
            continue
        values = counts.values[(counts.values.features == j) & ~counts.values.is_a(Kind.MISSING)]
        cells = set(map(str.strip, values.spelt().to_pylist())) - {""}
        # A file may be too short for its values alone to tell an identifier.
        is_identifier = has_identifier_name(name) and len(cells) == counts.n_rows
        is_split = folded(name) in _SPLIT_COLUMNS and any(map(_SPLIT.match, cells))
        if len(cells) > 1 and not (is_identifier or is_split):
            return False
    return True


def _n_distinct(column: pa.ChunkedArray) -> int:
    try:
        return int(pc.count_distinct(trimmed(as_strings(column).cast(pa.string()))).as_py())
    except pa.ArrowException:  # binary data
        return 0
