"""Choosing the label and the text of a file, where the user has named none."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import Option
from chisift.files.readers.cells import as_strings, trimmed
from chisift.files.readers.columns import column_error, listed, settle_aside, unassigned
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded
from chisift.files.readers.survey import Survey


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
