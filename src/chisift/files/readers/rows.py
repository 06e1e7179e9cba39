"""Sources with rows and columns, read as labelled text or as a labelled table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Floats
from chisift.display import counted
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.arff import NUMERIC
from chisift.files.readers.cells import Doubts, as_floats, flags_of, joined, stacked, typed_table
from chisift.files.readers.columns import (
    MOST_HEADER_ROWS,
    LabelCounts,
    clean_labels,
    complete_roles,
    listed,
    require_column,
    resolve_roles,
    unassigned,
)
from chisift.files.readers.dataset import Batch, Dataset, Roles
from chisift.files.readers.sources import Source, folded


class RowDataset(Dataset):
    """Sources that share their columns, in any order. The first decides the roles."""

    def __init__(
        self, sources: Sequence[Source], roles: Roles, need_label: bool, skipped: int
    ) -> None:
        first = sources[0]
        self._sources, self._skipped, self.style = sources, skipped, first.style
        self.roles = resolve_roles(first, roles, need_label)
        if need_label:
            self.roles = complete_roles(first, self.roles)
        self.kind = "text" if self.roles.text else "table"
        self._features = [] if self.roles.text else unassigned(first, self.roles)
        if not (self.roles.text or self._features):
            raise UsageError(
                "{name} has no column to rank beside the label. Check {what}.",
                name=first.name,
                what=Message("{exclude}" if roles.exclude else "the file and {delimiter}"),
            )
        used = (self.roles.label, self.roles.weight, *self.roles.given, *self.roles.exclude)
        if self._features and not first.style.typed and set(first.aside).difference(used):
            first.note("index", "left out the first column, which only numbers the rows.")
        self.names_columns = not first.text_columns
        kinds = [(name, first.style.declared.get(name)) for name in self._features]
        self.declared_numeric = tuple(name for name, kind in kinds if kind in NUMERIC)
        self._label_is_named = folded(roles.label) == folded(self.roles.label)
        self._start_messages()

    @property
    def feature_columns(self) -> list[str]:
        return self._features

    def batches(self, keep_unlabelled: bool = False) -> Iterator[Batch]:
        self._start_messages()
        label_counts, doubts = LabelCounts(self.roles), Doubts()
        if self.kind == "text":
            yield from self._labelled(label_counts, keep_unlabelled)
            self._finish_messages(label_counts, doubts)
            return
        parts = list(self._labelled(label_counts, keep_unlabelled))
        table = self._typed(stacked([part.data for part in parts]), doubts)
        given = self._typed(stacked([p.given for p in parts]), doubts) if self.roles.given else None
        weights = [part.weights for part in parts if part.weights is not None]
        labels = pa.concat_arrays(_alike([part.labels for part in parts]))
        self._finish_messages(label_counts, doubts)
        yield Batch(table, labels, np.concatenate(weights) if weights else None, given)

    def whole_table(self) -> pa.Table:
        names = self._sources[0].columns
        return stacked([table for each in self._sources for table in self._tables(each, names)])

    def _tables(self, source: Source, names: list[str]) -> Iterator[pa.Table]:
        """Read columns under the names that the first source gives them."""
        own = [require_column(source, name, "reading it with the first file") for name in names]
        tables = (table for table in source.tables(own) if len(table))
        return tables if own == names else (table.rename_columns(names) for table in tables)

    def _typed(self, table: pa.Table, doubts: Doubts) -> pa.Table:
        styles = [source.style for source in self._sources]
        numbers = not all(style.typed for style in styles)
        dates = numbers or any(style.format == "jsonl" for style in styles)
        keep = [*self.roles.nominal, *(() if numbers else self.style.declared)]
        typed = typed_table(table, doubts, keep=keep, numbers=numbers, dates=dates)
        if codes := [name for name in doubts.merged if self.style.stored.get(name) is str]:
            doubts.merged = {n: pair for n, pair in doubts.merged.items() if n not in codes}
            return typed_table(table, keep=[*keep, *codes])
        return typed

    def _labelled(self, label_counts: LabelCounts, keep_unlabelled: bool) -> Iterator[Batch]:
        roles = self.roles
        others = [name for name in (roles.label, roles.weight) if name is not None]
        names = [*roles.text, *self._features, *roles.given, *others]
        label_types = set()
        for source in self._sources:
            rows = unlabelled = 0
            for table in self._tables(source, names):
                labels = self._labels(table, source, label_counts)
                if labels.null_count < len(labels):
                    label_types.add(labels.type)
                if len(label_types) > 1:
                    raise ValueError(
                        f"{source.name}: some labels are lists and some are not. Make them alike."
                    )
                weights = self._weights(table, labels, source, rows)
                self._warn_of_merged_rows(table, source, label_counts, rows)
                rows += len(table)
                if labels.null_count and not keep_unlabelled:
                    unlabelled += labels.null_count
                    keep = labels.is_valid()
                    table, labels = table.filter(keep), labels.filter(keep)
                    weights = None if weights is None else weights[flags_of(keep)]
                if len(table):
                    given = table.select(roles.given) if roles.given else None
                    yield Batch(self._data(table, source), labels, weights, given)
            if not rows:
                raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
            source.notes.pop("unlabelled", None)
            if unlabelled:
                source.note(
                    "unlabelled", "left out {n} without a label.", n=counted(unlabelled, "row")
                )
        if not (label_counts.seen or keep_unlabelled):
            raise UsageError(
                "{name}: no row has a label in column {column!r}. Choose another with {label}.",
                name=self._sources[0].name,
                column=roles.label,
            )

    def _data(self, table: pa.Table, source: Source) -> pa.ChunkedArray | pa.Table:
        if self.kind == "table":
            table = table.select(range(len(self._features)))
            for name, kind in zip(self._features, table.schema.types, strict=True):
                if pa.types.is_nested(kind):
                    raise UsageError(
                        "{name}: column {column!r} holds lists or records, which cannot be "
                        "ranked. Leave it out with {exclude}.",
                        name=source.name,
                        column=name,
                    )
            return table
        with _as_text(source, "text"):
            texts = joined([table[name] for name in self.roles.text])
        if (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_ROW_BYTES:
            raise limits.row_too_long(source.name)
        return texts

    def _labels(self, table: pa.Table, source: Source, label_counts: LabelCounts) -> pa.Array:
        name = self.roles.label
        if name is None:
            return pa.nulls(len(table), pa.string())
        with _as_text(source, "label"):
            labels = clean_labels(table[name], self.roles.label_separator)
        label_counts.add(labels, source.name)
        is_guessed = not (source.style.typed or self._label_is_named or source.label_column)
        if source.style.header and is_guessed and name in label_counts.classes:
            raise UsageError(
                "{name}: the first row looks like data, since {column!r} is also a label below "
                "it. Pass {header:False}, or {named} if that row is a header.",
                name=source.name,
                column=name,
                named=Option("label", name),
            )
        return labels

    def _weights(
        self, table: pa.Table, labels: pa.Array, source: Source, before: int
    ) -> Floats | None:
        if self.roles.weight is None:
            return None
        column = table[self.roles.weight]
        with _as_text(source, "weight"):
            weights = as_floats(column)
        bad = ~(np.isfinite(weights) & (weights >= 0))
        if rows := np.flatnonzero(bad & flags_of(labels.is_valid()))[:1].tolist():
            raise UsageError(
                "{name}, data row {row}: the weight {cell!r} is not a number from 0 up. "
                "Mend it, or choose another column with {weight}.",
                name=source.name,
                row=before + rows[0] + 1,
                cell=column[rows[0]].as_py() or "",
            )
        weights[bad] = 0
        return weights

    def _warn_of_merged_rows(
        self, table: pa.Table, source: Source, label_counts: LabelCounts, before: int
    ) -> None:
        """Two stray quote marks can pair up legally; the labels caught between give them away."""
        if (
            not (source.style.delimiter and label_counts.classes and self.roles.text)
            or self.warnings
        ):
            return
        if len(source.columns) > 100 or source.label_column:
            return
        gap = re.escape(source.style.delimiter)
        label = "|".join(re.escape(name[:100]) for name in sorted(label_counts.classes)[:200])
        names = [folded(name) for name in source.columns]
        cells = [f"({label})" if n == folded(self.roles.label) else f"[^{gap}\n]*" for n in names]
        for name in self.roles.text:
            at = source.columns.index(require_column(source, name, Option("text")))
            row_end = "".join(gap + cell for cell in cells[at + 1 :])
            row_start = "".join(cell + gap for cell in cells[:at])
            merged = pc.match_substring_regex(table[name], f"^[^\n]*{row_end}\r?\n{row_start}")
            if pc.any(merged).as_py():
                said = Message(
                    "{name}, data row {row}: a quoted text holds what look like further rows. "
                    "If quote marks are plain text in this file, pass {quote:none}.",
                    name=source.name,
                    row=before + merged.to_pylist().index(True) + 1,
                )
                self.warnings.append(said)

    def _start_messages(self) -> None:
        self.notes = [note for source in self._sources for note in source.notes.values()]
        self.warnings = [warning for source in self._sources for warning in source.warnings]

    def _finish_messages(self, label_counts: LabelCounts, doubts: Doubts) -> None:
        self.notes = [note for source in self._sources for note in source.notes.values()]
        self.warnings += [*label_counts.warnings(), *_worded(doubts)]
        depths = [rows for _, rows in doubts.strays.values() if rows <= MOST_HEADER_ROWS]
        if not self.style.typed and (extra := max([label_counts.header_rows(), *depths])):
            said = Message(
                "{name}: the data start with {n} unlike the rest. If the header goes on there, "
                "pass {skip}.",
                name=self._sources[0].name,
                n=counted(extra, "row"),
                skip=Option("skip_rows", self._skipped + extra),
            )
            self.warnings.append(said)


def _alike(labels: list[pa.Array]) -> list[pa.Array]:
    """Give batches without any label the type of the others, which may be lists."""
    kind = min(labels, key=lambda each: each.null_count == len(each)).type
    return [each if each.type == kind else pa.nulls(len(each), kind) for each in labels]


def _worded(doubts: Doubts) -> Iterator[str]:
    def pairs(found: dict[str, tuple[str, str]]) -> str:
        said = (f"{a[:40]!r} and {b[:40]!r} in {name!r}" for name, (a, b) in found.items())
        return listed(said, gap="; ")

    def first(found: dict[str, str]) -> str:
        return listed((f"{cell[:40]!r} in {name!r}" for name, cell in found.items()), gap="; ")

    strays = [(name, cell) for name, (cell, _) in doubts.strays.items()]
    for name, cell in strays[:3]:
        yield f"Column {name!r} is read as categories, since {cell[:40]!r} is not a number."
    if strays[3:]:
        others = listed(repr(name) for name, _ in strays[3:])
        yield f"Words among numbers also make categories of {others}."
    if doubts.merged:
        yield Message(
            "These are read as one number: {pairs}. Name a column of codes with {nominal}.",
            pairs=pairs(doubts.merged),
        )
    if doubts.alike:
        yield (
            "Values that differ only in case, spacing, accent form or a final stop are separate "
            f"levels: {pairs(doubts.alike)}."
        )
    if doubts.formatted:
        yield (
            f"Values such as {first(doubts.formatted)} are read as categories. "
            "Write numbers as 1234.5 and dates as 2024-12-31."
        )
    if doubts.points and doubts.has_commas:
        yield (
            f"The point is read as a decimal mark ({first(doubts.points)}), though other cells "
            "have decimal commas. If it separates thousands, save the file without it."
        )


@contextmanager
def _as_text(source: Source, option: str) -> Iterator[None]:
    """Refuse a column whose cells cannot be spelt out."""
    try:
        yield
    except pa.ArrowException:
        said = "{name}: the column for {option} holds binary data. Choose another."
        raise UsageError(said, name=source.name, option=Option(option)) from None
