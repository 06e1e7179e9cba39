"""Sources with rows and columns, read as labelled text or as a labelled table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chisift.display import counted
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import as_floats, joined, odd_one_out, stacked, typed_table
from chisift.files.readers.columns import (
    Census,
    clean_labels,
    complete_roles,
    require_column,
    resolve_roles,
    unassigned,
)
from chisift.files.readers.dataset import Batch, Dataset, Roles
from chisift.files.readers.sources import Source


class RowDataset(Dataset):
    """Sources that share their columns, in any order. The first decides the roles."""

    def __init__(self, sources: Sequence[Source], roles: Roles, need_label: bool) -> None:
        first = sources[0]
        self.roles = resolve_roles(first, roles, need_label)
        if need_label:
            self.roles = complete_roles(first, self.roles)
        self.kind = "text" if self.roles.text else "table"
        self.style = first.style
        self._sources = sources
        self._features = [] if self.roles.text else unassigned(first, self.roles)
        if not (self.roles.text or self._features):
            flag = Message("{exclude}" if roles.exclude else "the file and {delimiter}")
            raise UsageError(
                "{name} has no column to rank beside the label. Check {flag}.",
                name=first.name,
                flag=flag,
            )
        self.names_columns = not first.text_columns
        kinds = {name: first.style.declared.get(name) for name in self._features}
        self.declared_nominal = tuple(n for n, kind in kinds.items() if isinstance(kind, list))
        self.declared_numeric = tuple(
            n for n, kind in kinds.items() if kind in ("NUMERIC", "REAL", "INTEGER")
        )
        self._label_is_named = _folded(roles.label) == _folded(self.roles.label)
        self.warnings = []
        self._gather_notes()

    @property
    def feature_columns(self) -> list[str]:
        return self._features

    def batches(self, keep_unlabelled: bool = False) -> Iterator[Batch]:
        batches = self._labelled(keep_unlabelled)
        if self.kind == "text":
            yield from batches
            return
        parts = list(batches)
        table = stacked([part.data for part in parts])
        if not all(source.style.typed for source in self._sources):
            table = typed_table(table)
        for name in self._features:
            if (cell := odd_one_out(table[name])) and name not in self.style.declared:
                self.warnings.append(
                    f"Column {name!r} is read as categories, since {cell[:40]!r} is not a number."
                )
        weights = [part.weights for part in parts if part.weights is not None]
        labels = pa.concat_arrays([part.labels for part in parts])
        given = typed_table(stacked([part.given for part in parts])) if self.roles.given else None
        yield Batch(table, labels, np.concatenate(weights) if weights else None, given)

    def whole_table(self) -> pa.Table:
        names = self._sources[0].columns
        return stacked([table for each in self._sources for table in self._tables(each, names)])

    def _tables(self, source: Source, names: list[str]) -> Iterator[pa.Table]:
        """Read columns under the names that the first source gives them."""
        own = [require_column(source, name, "reading it with the first file") for name in names]
        return (table.rename_columns(names) for table in source.tables(own) if len(table))

    def _labelled(self, keep_unlabelled: bool) -> Iterator[Batch]:
        roles = self.roles
        names = [
            *roles.text,
            *self._features,
            *roles.given,
            *filter(None, (roles.label, roles.weight)),
        ]
        census = Census(roles.label)
        self.warnings.clear()
        label_types = set()
        for source in self._sources:
            rows = unlabelled = 0
            for table in self._tables(source, names):
                labels = self._labels(table, source, census)
                if labels.null_count < len(labels):
                    label_types.add(labels.type)
                if len(label_types) > 1:
                    raise ValueError(
                        f"{source.name}: some labels are lists and some are not. Make them alike."
                    )
                weights = self._weights(table, labels, source, rows)
                self._warn_of_merged_rows(table, source, census, rows)
                rows += len(table)
                if labels.null_count and not keep_unlabelled:
                    unlabelled += labels.null_count
                    keep = labels.is_valid()
                    table, labels = table.filter(keep), labels.filter(keep)
                    if weights is not None:
                        weights = weights[np.from_dlpack(keep.cast(pa.uint8())).view(bool)]
                if len(table):
                    given = table.select(roles.given) if roles.given else None
                    yield Batch(self._data(table, source), labels, weights, given)
            if not rows:
                raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
            source.notes.pop("unlabelled", None)
            if unlabelled:
                source.note("unlabelled", f"left out {counted(unlabelled, 'row')} without a label.")
        if not (census.classes or keep_unlabelled):
            raise UsageError(
                "{name}: no row has a label in column {its_label!r}. Choose another with {label}.",
                name=self._sources[0].name,
                its_label=roles.label,
            )
        self.warnings += census.warnings()
        self._gather_notes()

    def _data(self, table: pa.Table, source: Source) -> pa.ChunkedArray | pa.Table:
        if self.kind == "table":
            for name in self._features:
                if pa.types.is_nested(table[name].type):
                    raise UsageError(
                        "{name}: column {name_!r} holds lists or records, which cannot be ranked. "
                        "Leave it out with {exclude}.",
                        name=source.name,
                        name_=name,
                    )
            return table.select(self._features)
        with _as_text(source, Option("text")):
            texts = joined([table[name] for name in self.roles.text])
        if (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_ROW_BYTES:
            raise limits.row_too_long(source.name)
        return texts

    def _labels(self, table: pa.Table, source: Source, census: Census) -> pa.Array:
        name = self.roles.label
        if name is None:
            return pa.nulls(len(table), pa.string())
        with _as_text(source, Option("label")):
            labels = clean_labels(table[name], self.roles.label_separator)
        census.add(labels, source.name)
        guessed_header = source.style.header and not (source.style.typed or self._label_is_named)
        if guessed_header and name in census.classes:
            raise UsageError(
                "{name}: the first row looks like data, since {name_!r} is also a label below"
                " it. Pass {header:False}, or {label} {name_!r} if that row is a header.",
                name=source.name,
                name_=name,
            )
        return labels

    def _weights(
        self, table: pa.Table, labels: pa.Array, source: Source, rows_before: int
    ) -> NDArray[np.float64] | None:
        if self.roles.weight is None:
            return None
        column = table[self.roles.weight]
        with _as_text(source, Option("weight")):
            weights = as_floats(column)
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0))).tolist():
            if labels[row].is_valid:
                raise UsageError(
                    "{name}, data row {row}: the weight {cell!r} is not a number from 0 up. Mend "
                    "it, or choose another column with {weight}.",
                    name=source.name,
                    row=rows_before + row + 1,
                    cell=column[row].as_py() or "",
                )
            weights[row] = 0
        return weights

    def _warn_of_merged_rows(
        self, table: pa.Table, source: Source, census: Census, rows_before: int
    ) -> None:
        """Two stray quote marks can pair up legally; the labels caught between give them away."""
        if source.style.delimiter is None or not census.classes or self.warnings:
            return
        gap = re.escape(source.style.delimiter)
        label = "|".join(re.escape(name[:100]) for name in sorted(census.classes)[:200])
        names = [_folded(name) for name in source.columns]
        cells = [f"({label})" if n == _folded(self.roles.label) else f"[^{gap}\n]*" for n in names]
        for name in self.roles.text:
            at = names.index(_folded(name))
            row_end = "".join(gap + cell for cell in cells[at + 1 :])
            row_start = "".join(cell + gap for cell in cells[:at])
            merged = pc.match_substring_regex(table[name], f"^[^\n]*{row_end}\r?\n{row_start}")
            if pc.any(merged).as_py():
                row = rows_before + merged.to_pylist().index(True) + 1
                self.warnings.append(
                    Message(
                        "{name}, data row {row}: a quoted text holds what look like "
                        "further rows. If "
                        "quote marks are plain text in this file, pass {quote:none}.",
                        name=source.name,
                        row=row,
                    )
                )

    def _gather_notes(self) -> None:
        self.notes = [note for source in self._sources for note in source.notes.values()]


@contextmanager
def _as_text(source: Source, flag: Option) -> Iterator[None]:
    """Refuse a column whose cells cannot be spelt out."""
    try:
        yield
    except pa.ArrowException:
        raise UsageError(
            "{name}: the column for {flag} holds binary data. Choose another.",
            name=source.name,
            flag=flag,
        ) from None


def _folded(name: str | None) -> str:
    return (name or "").strip().casefold()
