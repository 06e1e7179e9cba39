"""What each column is for, and what is wrong with a label column."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import (
    are_numbers,
    as_strings,
    end_to_end,
    flags_of,
    lists_of,
    loosely,
    only_where,
    strings_of,
    trimmed,
)
from chisift.files.readers.dataset import Roles
from chisift.files.readers.sources import Source, folded

# Thai to Myanmar, Khmer, kana and Han: scripts without spaces, where two letters count as a word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|(?<!\S)\W?[^\W\d_]")
_ROWS_TO_TELL_AN_IDENTIFIER = 2000
MOST_HEADER_ROWS = 3


def listed(items: Iterable[str], most: int = 5, gap: str = ", ") -> str:
    """The first few, and how many more there are."""
    items = list(items)
    return gap.join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def find_column(source: Source, wanted: str) -> str | None:
    """The column with that name, or else that number; None if there is none."""
    key = folded(wanted)
    alike = source.spellings.get(key, [])
    if wanted in alike:
        return wanted
    if len(alike) > 1:
        raise _refusal(source, "{name!r} fits several columns. Give the number of one", name=wanted)
    if alike:
        return alike[0]
    if key.isdecimal() and len(key) < 10 and 1 <= int(key) <= len(source.columns):
        return source.columns[int(key) - 1]
    return None


def require_column(source: Source, wanted: str, purpose: str | Option) -> str:
    """Like ``find_column``, with an error that lists the columns."""
    if (name := find_column(source, wanted)) is None:
        near = "".join(
            f" (is it {each!r}?)"
            for each in difflib.get_close_matches(wanted, source.columns[:1000], 1)
        )
        raise _refusal(
            source, "there is no column {name!r} for {it}{near}", name=wanted, it=purpose, near=near
        )
    return name


def resolve_roles(source: Source, roles: Roles, need_label: bool) -> Roles:
    """Put real column names in place of what the user typed."""

    def resolve(wanted: Iterable[str | None], option: str, needed: bool) -> tuple[str, ...]:
        names = (
            require_column(source, name, Option(option)) if needed else find_column(source, name)
            for name in wanted
            if name is not None
        )
        return tuple(dict.fromkeys(name for name in names if name is not None))

    roles = replace(
        roles,
        text=resolve(roles.text, "text", True),
        label=next(iter(resolve([roles.label], "label", need_label)), None),
        weight=next(iter(resolve([roles.weight], "weight", need_label)), source.style.weights),
        given=resolve(roles.given, "given", need_label),
        exclude=resolve(roles.exclude, "exclude", need_label),
        nominal=resolve(roles.nominal, "nominal", False),
    )
    if roles.weight == source.style.weights and roles.weight in roles.exclude:
        roles = replace(roles, weight=None)
    uses = Counter((*roles.text, *roles.given, *roles.exclude, roles.label, roles.weight))
    if twice := [name for name, n in uses.items() if name is not None and n > 1]:
        raise UsageError(
            "{name}: column {column!r} has two roles. "
            "Give it to only one of {text}, {label}, {weight}, {given} and {exclude}.",
            name=source.name,
            column=twice[0],
        )
    return roles


def unassigned(source: Source, roles: Roles) -> list[str]:
    """The columns that have no role."""
    taken = {*roles.text, *roles.given, *roles.exclude, roles.label, roles.weight, *source.aside}
    return [name for name in source.columns if name not in taken]


def complete_roles(source: Source, roles: Roles) -> Roles:
    """Choose the text and the label where they were left out and only one choice is plausible."""
    if source.text_columns:
        return replace(roles, text=source.text_columns, label=source.label_column)
    if roles.label is None and source.label_column in unassigned(source, roles):
        roles = replace(roles, label=source.label_column)
        _explain_attribute(source)
    if roles.text and roles.label is not None:
        return roles
    free = unassigned(source, roles)
    tables = (table for table in source.tables(source.columns) if len(table))
    if (sample := next(tables, None)) is None:
        raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
    declared = source.style.declared
    strings = [name for name in free if declared.get(name, "STRING") == "STRING"]
    prose = list(_prose_columns(sample.select(strings), few_columns=len(free) <= 2))
    if not roles.text and len(prose) > 1:
        raise _refusal(source, "several columns hold text. Choose with {text}, or {exclude} them")
    if roles.label is None:
        label = _only_label(source, sample, [name for name in free if name not in prose], tables)
        roles = replace(roles, label=label)
        source.note("label", "took column {name!r} as the label ({label}).", name=label)
    if not roles.text and prose:
        roles = replace(roles, text=tuple(prose))
        source.note("text", "took column {name!r} as the text ({text}).", name=prose[0])
        if others := unassigned(source, roles):
            source.note(
                "others",
                "left out {others}. To rank such columns instead, pass {instead}.",
                others=listed(map(repr, others)),
                instead=Option("exclude", prose[0]),
            )
    return roles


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
            raise _refusal(
                source,
                "there is no label. If each file is a class of texts, pass "
                "{label_from:file} {lines:True}",
            )
        raise _refusal(source, "cannot tell which column is the label. Choose with {label}")
    return labels[0]


def _prose_columns(table: pa.Table, few_columns: bool) -> Iterator[str]:
    """Those whose cells are long, or else several words that seldom recur, unlike categories."""
    table = table[:500]
    for kind in (pa.string(), pa.large_string()):
        part = table.select([j for j, each in enumerate(table.schema.types) if each == kind])
        if not part.num_columns:
            continue
        # One look at the bytes rules out the many columns that have neither a space nor a script.
        _, offsets, content = end_to_end(part.columns).buffers()
        starts = np.frombuffer(offsets, np.int32 if kind == pa.string() else np.int64)
        starts = starts[: len(part) * part.num_columns + 1 : len(part)].astype(np.int64)
        runs = pa.LargeStringArray.from_buffers(part.num_columns, pa.py_buffer(starts), content)
        for place in np.flatnonzero(flags_of(pc.match_substring_regex(runs, "[^!-~]"))).tolist():
            if _is_prose(part.column(place), few_columns):
                yield part.field(place).name


def _is_prose(column: pa.ChunkedArray, few_columns: bool) -> bool:
    cells = [cell[:200] for cell in column.to_pylist() if cell and not cell.isspace()]
    if not cells:
        return False
    words = sum(len(_WORD.findall(cell)) for cell in cells[:100]) / len(cells[:100])
    varied = len(set(cells)) * 2 > len(cells)
    if few_columns:
        return words >= (1.5 if varied else 4)
    return words >= (2.5 if varied else 6)


def _n_distinct(column: pa.ChunkedArray) -> int:
    try:
        return int(pc.count_distinct(trimmed(as_strings(column).cast(pa.string()))).as_py())
    except pa.ArrowException:  # binary data
        return 0


def _refusal(source: Source, template: str, /, **values: object) -> ValueError:
    names = (f"{number} {name[:40]!r}" for number, name in enumerate(source.columns, 1))
    return UsageError(
        "{name}: {problem}. The columns are {names}.{advice}",
        name=source.name,
        problem=Message(template, **values),
        names=listed(names, 50),
        advice=source.advice and Message.of([" ", source.advice]),
    )


def clean_labels(column: pa.ChunkedArray, separator: str | None) -> pa.Array:
    """Trimmed strings, or lists of them, with null for a row that has no label."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _clean_lists(column.combine_chunks())
    strings = as_strings(column).cast(pa.string()).combine_chunks()
    return _clean_lists(pc.split_pattern(strings, separator)) if separator else trimmed(strings)


def _clean_lists(lists: pa.Array) -> pa.Array:
    values = trimmed(
        end_to_end([as_strings(pa.chunked_array([lists.flatten()])).cast(pa.string())])
    )
    rows = np.from_dlpack(pc.list_parent_indices(lists).filter(values.is_valid()))
    cleaned = lists_of(values.drop_null(), np.searchsorted(rows, np.arange(len(lists) + 1)))
    return only_where(pc.list_value_length(cleaned).cast(pa.bool_()), cleaned)


class LabelCounts:
    """The classes of a label column so far; refuses one that cannot be a label column."""

    def __init__(self, roles: Roles) -> None:
        self.classes: Counter[str] = Counter()
        self._column = "the label column" + ("" if roles.label is None else f" {roles.label!r}")
        self._is_measured = roles.label_is_measured
        self._first: list[str] = []
        self.seen = 0

    def add(self, labels: pa.Array, file: str) -> None:
        """Take in a batch of clean labels."""
        values = labels.flatten() if pa.types.is_list(labels.type) else labels.drop_null()
        self.seen += len(values)
        if self._is_measured:
            return
        self._first += values[: MOST_HEADER_ROWS - len(self._first)].to_pylist()
        found, counts = values.value_counts()[: limits.MAX_CLASSES + 1].flatten()
        self.classes.update(dict(zip(found.to_pylist(), counts.to_pylist(), strict=True)))
        if len(self.classes) > limits.MAX_CLASSES:
            cause = f"has more than {limits.MAX_CLASSES:,} classes, which is the limit"
        elif self.seen >= _ROWS_TO_TELL_AN_IDENTIFIER and len(self.classes) > 0.9 * self.seen:
            cause = f"has {len(self.classes):,} classes in {self.seen:,} rows"
        else:
            return
        bins = ", or cut a measurement into classes with {label_bins}"
        raise UsageError(
            "{file}: {column} {cause}. It looks like an identifier or a measurement; "
            "choose a column of classes with {label}{bins}.",
            file=file,
            column=self._column,
            cause=cause,
            bins=Message(bins) if are_numbers(list(self.classes)) else "",
        )

    def header_rows(self) -> int:
        """How many rows at the top have a class to themselves, if the other classes are large."""
        alone = [self.classes[label] == 1 for label in self._first]
        n = [*alone, False].index(False)
        small = sum(count < 4 for count in self.classes.values())
        return n if small == n < len(self.classes) - 1 else 0

    def warnings(self) -> Iterator[str]:
        """Name labels that probably mean the same as another, or nothing."""
        spellings, labels = defaultdict(list), sorted(self.classes)
        for label, key in zip(labels, loosely(strings_of(labels)).to_pylist(), strict=True):
            spellings[key.casefold()].append(repr(label))
        if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
            yield (
                "Labels that differ only in case, spacing, accent form or a final stop are "
                f"separate classes: {listed(alike, gap='; ')}."
            )
        if "?" in self.classes:
            yield "The label '?' is counted as a class. If it means unknown, empty those cells."
