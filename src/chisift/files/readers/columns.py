"""What each column is for, and what is wrong with a label column."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import as_strings, only_where, trimmed
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source

# Thai to Myanmar, Khmer, kana and Han: scripts without spaces, where two letters count as a word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|(?<!\S)\W?[^\W\d_]")


def find_column(source: Source, wanted: str) -> str | None:
    """The column with that name, or else that number; None if there is none."""
    if wanted in source.columns:
        return wanted
    key = wanted.strip().casefold()
    alike = [name for name in source.columns if name.strip().casefold() == key]
    if len(alike) > 1:
        raise _refusal(source, f"{wanted!r} fits several columns. Give the number of one")
    if alike:
        return alike[0]
    if key.isdecimal() and 1 <= int(key) <= len(source.columns):
        return source.columns[int(key) - 1]
    return None


def require_column(source: Source, wanted: str, flag: str | Option) -> str:
    """Like ``find_column``, with an error that lists the columns."""
    if (name := find_column(source, wanted)) is None:
        raise _refusal(
            source, Message("there is no column {wanted!r} for {flag}", wanted=wanted, flag=flag)
        )
    return name


def resolve_roles(source: Source, roles: Roles, need_label: bool) -> Roles:
    """Put real column names in place of what the user typed."""

    def resolve(wanted: str | None, flag: str | Option) -> str | None:
        if wanted is None:
            return None
        return require_column(source, wanted, flag) if need_label else find_column(source, wanted)

    roles = replace(
        roles,
        text=tuple(
            dict.fromkeys(require_column(source, name, Option("text")) for name in roles.text)
        ),
        given=tuple(filter(None, (resolve(name, Option("given")) for name in roles.given))),
        label=resolve(roles.label, Option("label")),
        weight=resolve(roles.weight, Option("weight")),
        exclude=tuple(filter(None, (resolve(name, Option("exclude")) for name in roles.exclude))),
    )
    used = [
        name for name in (*roles.text, *roles.given, roles.label, roles.weight) if name is not None
    ]
    for name in used:
        if used.count(name) > 1 or name in roles.exclude:
            raise UsageError(
                "{name}: column {name_!r} has two roles. Give it to only one of {text}, "
                "{label}, {weight}, {given} and {exclude}.",
                name=source.name,
                name_=name,
            )
    return roles


def unassigned(source: Source, roles: Roles) -> list[str]:
    """The columns that have no role."""
    taken = {*roles.text, *roles.given, roles.label, roles.weight, *roles.exclude}
    return [name for name in source.columns if name not in taken]


def complete_roles(source: Source, roles: Roles) -> Roles:
    """Choose the text and the label where they were left out and only one choice is plausible."""
    if source.text_columns:
        return replace(roles, text=source.text_columns, label=source.label_column)
    if roles.label is None and source.label_column in unassigned(source, roles):
        roles = replace(roles, label=source.label_column)
        source.note(
            "label",
            Message(
                "took the last attribute, {its_label!r}, as the label ({label}).",
                its_label=roles.label,
            ),
        )
    if roles.text and roles.label is not None:
        return roles
    free = unassigned(source, roles)
    tables = (table for table in source.tables(source.columns) if len(table))
    sample = next(tables, None)
    if sample is None:
        raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
    declared = source.style.declared
    prose = [
        name
        for name in free
        if declared.get(name, "STRING") == "STRING" and _is_prose(sample[name], len(free) <= 2)
    ]
    if not roles.text and len(prose) > 1:
        raise _refusal(
            source, Message("several columns hold text. Choose with {text}, or {exclude} them")
        )
    if not roles.text and prose:
        roles = replace(roles, text=tuple(prose))
        source.note("text", Message("took column {prose!r} as the text ({text}).", prose=prose[0]))
    if roles.label is None:
        labels = [name for name in free if name not in prose]
        if len(labels) > 1:
            labels = [name for name in labels if _has_repeats(sample[name])]
        if len(labels) > 1 and next(tables, None) is None:  # a sorted file starts with one class
            labels = [name for name in labels if _n_distinct(sample[name]) > 1]
        if len(labels) != 1:
            raise _refusal(
                source, Message("cannot tell which column is the label. Choose with {label}")
            )
        roles = replace(roles, label=labels[0])
        source.note(
            "label", Message("took column {labels!r} as the label ({label}).", labels=labels[0])
        )
    return roles


def _is_prose(column: pa.ChunkedArray, few_columns: bool) -> bool:
    """Whether cells are long, or else several words that seldom recur, unlike categories."""
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return False
    cells = [cell[:200] for cell in column[:500].to_pylist() if cell and not cell.isspace()]
    if not cells:
        return False
    words = sum(len(_WORD.findall(cell)) for cell in cells[:100]) / len(cells[:100])
    varied = len(set(cells)) * 2 > len(cells)
    if few_columns:
        return words >= (1.5 if varied else 4)
    return words >= (2.5 if varied else 6)


def _has_repeats(column: pa.ChunkedArray) -> bool:
    return 0 < _n_distinct(column) <= 0.75 * len(column)


def _n_distinct(column: pa.ChunkedArray) -> int:
    try:
        return int(pc.count_distinct(trimmed(as_strings(column).cast(pa.string()))).as_py())
    except pa.ArrowException:  # binary data
        return 0


def _refusal(source: Source, problem: str) -> ValueError:
    names = [f"{number} {name[:40]!r}" for number, name in enumerate(source.columns[:50], 1)]
    more = f" and {len(source.columns) - 50:,} more" if len(source.columns) > 50 else ""
    hint = ""
    if source.style.delimiter and len(source.columns) == 1:
        hint = Message(" If there should be more, pass {delimiter}.")
    elif source.style.header and not source.style.typed:
        hint = Message(" If those are data, pass {header:False}.")
    return UsageError(
        "{name}: {problem}. The columns are {names}.{hint}",
        name=source.name,
        problem=problem,
        names=", ".join(names) + more,
        hint=hint,
    )


_ROWS_TO_TELL_AN_IDENTIFIER = 2000


def clean_labels(column: pa.ChunkedArray, separator: str | None) -> pa.Array:
    """Trimmed strings, or lists of them, with null for a row that has no label."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _clean_lists(column.combine_chunks())
    strings = as_strings(column).cast(pa.string()).combine_chunks()
    return _clean_lists(pc.split_pattern(strings, separator)) if separator else trimmed(strings)


def _clean_lists(lists: pa.Array) -> pa.Array:
    values = trimmed(as_strings(lists.flatten()).cast(pa.string()))
    rows = pc.list_parent_indices(lists).filter(values.is_valid())
    offsets = np.searchsorted(np.from_dlpack(rows), np.arange(len(lists) + 1)).astype(np.int32)
    cleaned = pa.ListArray.from_buffers(
        pa.list_(pa.string()),
        len(lists),
        [None, pa.py_buffer(offsets)],
        children=[values.drop_null()],
    )
    return only_where(pc.list_value_length(cleaned).cast(pa.bool_()), cleaned)


class Census:
    """The distinct labels of a column so far; refuses one that cannot be a label column."""

    def __init__(self, column: str | None) -> None:
        self.classes: set[str] = set()
        self._column = "the label column" if column is None else f"the label column {column!r}"
        self._seen = 0

    def add(self, labels: pa.Array, file: str) -> None:
        """Take in a batch of clean labels."""
        values = labels.flatten() if pa.types.is_list(labels.type) else labels.drop_null()
        self._seen += len(values)
        self.classes.update(values.unique()[: limits.MAX_CLASSES + 1].to_pylist())
        if len(self.classes) > limits.MAX_CLASSES:
            cause = f"has more than {limits.MAX_CLASSES:,} classes, which is the limit"
        elif self._seen >= _ROWS_TO_TELL_AN_IDENTIFIER and len(self.classes) > 0.9 * self._seen:
            cause = f"has {len(self.classes):,} classes in {self._seen:,} rows"
        else:
            return
        raise UsageError(
            "{file}: {column} {cause}. It looks like an identifier or a measurement; "
            "choose a column of classes with {label}.",
            file=file,
            column=self._column,
            cause=cause,
        )

    def warnings(self) -> list[str]:
        """Name labels that are counted apart but probably mean the same."""
        spellings = defaultdict(list)
        for label in sorted(self.classes):
            words = unicodedata.normalize("NFKC", label).casefold().split()
            spellings[" ".join(words).rstrip(".,;")].append(repr(label))
        alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
        if not alike:
            return []
        listed = "; ".join(alike[:5]) + ("; and more" if len(alike) > 5 else "")
        return [
            "Labels that differ only in case, spacing, accent form or a final stop are "
            f"separate classes: {listed}."
        ]
