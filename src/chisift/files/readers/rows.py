"""Sources with rows and columns, read as labelled text or as a labelled table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Flags, Floats
from chisift.data.columns.cells import flags_of
from chisift.data.columns.encoding import NUMERIC_FIELD, TEXT_FIELD, categorical_field
from chisift.data.columns.types import respelt_labels
from chisift.data.rows import Rows
from chisift.display import counted, listed
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.arff import NUMERIC
from chisift.files.readers.cells import as_strings, joined, trimmed
from chisift.files.readers.choosing import Survey, complete_roles
from chisift.files.readers.columns import (
    find_column,
    require_column,
    resolve_roles,
    settle_aside,
    unassigned,
)
from chisift.files.readers.dataset import Reader, Roles
from chisift.files.readers.labels import (
    LabelCounts,
    WeightReader,
    clean_labels,
    respell,
    without_placeholders,
)
from chisift.files.readers.sources import Source, folded


class RowReader(Reader):
    """Sources that share their columns, in any order. The first decides the roles."""

    def __init__(
        self, sources: Sequence[Source], roles: Roles, need_label: bool, decimal: str | None
    ) -> None:
        first = sources[0]
        self._sources, self._decimal = sources, decimal
        self.style, self.columns = first.style, first.columns
        self.roles = resolve_roles(first, roles, need_label)
        if need_label:
            self.roles, self.free_text = complete_roles(sources, self.roles)
        self.kind = "text" if self.roles.text else "table"
        self._features = [] if self.roles.text else unassigned(first, self.roles)
        if not (self.roles.text or self._features):
            raise UsageError(
                "{name} has no column to rank beside the label. Check {what}.",
                name=first.name,
                what=Message("{exclude}" if roles.exclude else "the file and {delimiter}"),
            )
        if self._features:
            self._mention_columns_left_out()
        self.names_columns = not first.text_columns
        self._label_is_named = folded(roles.label) == folded(self.roles.label)
        self.classes = Counter()
        self._gather_messages()

    @property
    def feature_columns(self) -> list[str]:
        return self._features

    def batches(self, keep_unlabelled: bool = False, encoded: bool = False) -> Iterator[Rows]:
        label_counts, label_types, has_rows = LabelCounts(self.roles), set(), False
        for source in self._sources:
            for rows in self._labelled(source, label_counts, keep_unlabelled, encoded):
                if rows.y.null_count < len(rows.y):
                    label_types.add(pa.types.is_list(rows.y.type))
                if len(label_types) > 1:
                    raise ValueError(
                        f"{source.name}: some labels are lists and some are not. Make them alike."
                    )
                has_rows = True
                yield rows
        if not has_rows:
            raise UsageError(
                "{name}: no row has a label in column {column!r}. Choose another with {label}.",
                name=self._sources[0].name,
                column=self.roles.label,
            )
        self.classes = label_counts.classes
        self._gather_messages()

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for source in self._sources:
            yield from _tables(source, list(columns))
        self._gather_messages()

    def all_free_text(self) -> list[str]:
        return Survey(self._sources, self.roles).free_text(self._features, len(self._features) == 1)

    def revise(self) -> bool:
        before = self._features, self.respelt
        if self.kind == "table":
            settle_aside(self._sources)
            self._features = unassigned(self._sources[0], self.roles)
        self._join_labels()
        self._gather_messages()
        return (self._features, self.respelt) != before

    def _join_labels(self) -> None:
        # A format that gives the labels itself, as ARFF and folders do, also says what they are.
        if self._sources[0].label_column == self.roles.label or not self.classes:
            return
        if self.roles.label in self.roles.nominal:
            return
        counts = self.classes.copy()
        if model := self.spelt_like:  # its classes are given a lead that no spelling here can beat
            counts.update(dict.fromkeys(model.classes.keys() - model.respelt, counts.total()))
        self.respelt = {a: b for a, b in respelt_labels(counts).items() if a in self.classes}

    def _labelled(
        self, source: Source, label_counts: LabelCounts, keep_unlabelled: bool, encoded: bool
    ) -> Iterator[Rows]:
        roles = self.roles
        single = [name for name in (roles.label, roles.weight, roles.groups) if name is not None]
        names = [*roles.text, *self._features, *roles.given, *single]
        weigher = WeightReader(
            lambda: (table[0] for table in _tables(source, [roles.weight or ""])), self._decimal
        )
        n_rows = n_unlabelled = 0
        for table in _tables(source, names, encoded and self.kind == "table"):
            labels = self._labels(table, source, label_counts)
            is_labelled = flags_of(labels.is_valid())
            weights = self._weights(table, is_labelled, source, n_rows, weigher)
            self._check_groups(table, is_labelled, source, n_rows)
            n_rows += len(table)
            if labels.null_count and not keep_unlabelled:
                n_unlabelled += labels.null_count
                table, labels = table.filter(is_labelled), labels.drop_null()
                weights = None if weights is None else weights[is_labelled]
            if not len(table):
                continue
            yield Rows(
                self._texts(table, source) if roles.text else self._table(table, source),
                labels if encoded or pa.types.is_list(labels.type) else labels.cast(pa.string()),
                weights,
                _with_declarations(table.select(roles.given), source) if roles.given else None,
                self._features or None,
                groups=None if roles.groups is None else as_strings(table[roles.groups]),
            )
        if not n_rows:
            raise ValueError(f"{source.name} has no rows. Give a file with rows in it.")
        source.notes.pop("unlabelled", None)
        if n_unlabelled:
            said = "left out {n} without a label."
            source.note("unlabelled", said, n=counted(n_unlabelled, "row"))

    def _table(self, table: pa.Table, source: Source) -> pa.Table:
        return _with_declarations(table.select(range(len(self._features))), source)

    def _texts(self, table: pa.Table, source: Source) -> pa.ChunkedArray:
        with _as_text(source, "text"):
            texts = joined([table[name] for name in self.roles.text])
        if (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_ROW_BYTES:
            raise limits.row_too_long(source.name)
        return texts

    def _labels(self, table: pa.Table, source: Source, label_counts: LabelCounts) -> pa.Array:
        name = self.roles.label
        if name is None:
            return pa.nulls(len(table), pa.string())
        column = table[name]
        if self.roles.label_is_measured and getattr(column.type, "ordered", False):
            from chisift.data.columns.ordered_labels import positions_of

            known = self.label_levels or (self.spelt_like or self).label_levels
            column, self.label_levels = positions_of(column, known)
        with _as_text(source, "label"):
            labels = clean_labels(column, self.roles.label_separator)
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
        if self.roles.label_is_measured:
            return without_placeholders(labels)
        return respell(labels, self.respelt) if self.respelt else labels

    def _weights(
        self, table: pa.Table, is_labelled: Flags, source: Source, first: int, reader: WeightReader
    ) -> Floats | None:
        if (name := self.roles.weight) is None:
            return None
        with _as_text(source, "weight"):
            weights = reader.read(table[name])
        is_bad = ~(np.isfinite(weights) & (weights >= 0))
        for row in np.flatnonzero(is_bad & is_labelled)[:1].tolist():
            cell = table[name][row].as_py() or ""
            mark = ", give its decimal mark with {decimal}" if "," in str(cell) else ""
            raise UsageError(
                "{name}, {where}: the weight {cell!r:.60} in column {column!r} is not a number "
                "from 0 up. Mend it{mark}, or choose another column with {weight}.",
                name=source.name,
                where=source.where(first + row),
                cell=cell,
                column=name,
                mark=Message(mark),
            )
        weights[is_bad] = 0
        return weights

    def _check_groups(
        self, table: pa.Table, is_labelled: Flags, source: Source, first: int
    ) -> None:
        if (name := self.roles.groups) is None:
            return
        with _as_text(source, "groups"):
            is_empty = flags_of(trimmed(as_strings(table[name])).is_null())
        for row in np.flatnonzero(is_empty & is_labelled)[:1].tolist():
            raise UsageError(
                "{name}, {where}: column {column!r}, for {groups}, is empty. Name that row's "
                "group; a row that shares its source with no other is a group by itself.",
                name=source.name,
                where=source.where(first + row),
                column=name,
            )

    def _mention_columns_left_out(self) -> None:
        first, *others = self._sources
        for source in others:
            known = {find_column(source, name) for name in first.columns}.union(source.aside)
            if extra := [name for name in source.columns if name not in known]:
                source.warn(
                    "left out {extra}, which {first} lacks. To rank such a column, add it to "
                    "every file; its cells may be empty.",
                    extra=listed(map(repr, extra)),
                    first=first.name,
                )

    def _gather_messages(self) -> None:
        first = self._sources[0]
        first.notes.pop("index", None)
        if self._features and not first.style.typed and set(first.aside) - {*self.roles.assigned}:
            said = "left out the first column, which only numbers the rows."
            first.note("index", f"{said} To rank it, give it a name in the header.")
        self.notes = [note for source in self._sources for note in source.notes.values()]
        self.warnings = [warning for source in self._sources for warning in source.warnings]
        if respelt := {a: b for a, b in self.respelt.items() if a in self.classes}:
            pairs = (f"{a!r} as {'missing' if b is None else repr(b)}" for a, b in respelt.items())
            said = Message(
                "Read the {labels} {pairs}. To keep labels as they are typed, pass {remedy}.",
                labels="label" if len(respelt) == 1 else "labels",
                pairs=listed(pairs),
                remedy=Option("nominal", self.roles.label),
            )
            self.notes.append(said)
        if "?" in self.classes and "?" not in self.respelt:
            self.warnings.append(
                "The label '?' is counted as a class. If it means unknown, empty those cells."
            )


def _tables(source: Source, names: list[str], encoded: bool = False) -> Iterator[pa.Table]:
    """Read columns under the names that the first source gives them."""
    own = [require_column(source, name, "reading it with the first file") for name in names]
    tables = filter(len, source.encoded_tables(own) if encoded else source.tables(own))
    return tables if own == names else (table.rename_columns(names) for table in tables)


def _with_declarations(table: pa.Table, source: Source) -> pa.Table:
    """Mark each column with what its file declares, so that the table carries it along."""
    declared, schema = source.style.declared, table.schema
    if not (declared or source.categoricals or any(map(pa.types.is_dictionary, schema.types))):
        return table
    fields = []
    for field in schema:
        own = find_column(source, field.name) or ""
        if isinstance(kind := declared.get(own), list):
            field = field.with_metadata(categorical_field(kind))
        elif kind in NUMERIC:
            field = field.with_metadata(NUMERIC_FIELD)
        elif pa.types.is_dictionary(field.type):
            field = field if own in source.categoricals else field.with_metadata(TEXT_FIELD)
        elif own in source.categoricals:
            field = field.with_metadata(categorical_field([]))
        fields.append(field)
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


@contextmanager
def _as_text(source: Source, option: str) -> Iterator[None]:
    """Refuse a column whose cells cannot be spelt out."""
    try:
        yield
    except pa.ArrowException:
        said = "{name}: the column for {option} holds binary data. Choose another."
        raise UsageError(said, name=source.name, option=Option(option)) from None
