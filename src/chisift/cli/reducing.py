"""What ``chisift select`` keeps, and how it writes the data with only that.

A table that is written as a table keeps whole columns. Anything that is written as a matrix keeps
terms, the columns of a matrix, or the indicators of a table's levels, bins and words.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from chisift import pipeline
from chisift.cli import messages
from chisift.cli.inputs import Inputs
from chisift.counting.column_types import column_types
from chisift.counting.counts import ClassCounts
from chisift.counting.table import names_at
from chisift.counting.value_table import ValueTable
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import (
    EncodedTable,
    plain_copies,
    typed_table,
    with_columns_replaced,
)
from chisift.data.columns.types import ColumnTypes
from chisift.data.rows import Rows
from chisift.errors import UsageError
from chisift.files.batches import with_columns
from chisift.files.readers import Reader
from chisift.files.readers.cells import stacked
from chisift.files.readers.sources import matched
from chisift.files.writers import check_rows, table_format, write_matrix, write_table
from chisift.files.writers.tables import arff_levels
from chisift.pipeline.choosing import Chosen, choose
from chisift.plan import Plan, Purpose

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Selection(ABC):
    """The features of some files that pass a rule. Making one counts the files and chooses."""

    #: What was counted, and the name of the method that scored it.
    counts: ClassCounts
    title: str
    #: The names of what is kept, in the order in which it is written; and what one is called.
    names: list[str]
    noun: str

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.noun = inputs, inputs.noun

    @abstractmethod
    def write(self, path: Path) -> None:
        """Write the files that were counted."""

    @abstractmethod
    def write_other(self, path: Path, other: Reader) -> None:
        """Write every row of another file, with or without labels."""

    def _choose(self, counts: ClassCounts, plan: Plan) -> Chosen:
        chosen = choose(counts, plan)
        if not len(chosen.best):
            raise ValueError("No feature passes the rule, so there is nothing to write. Loosen it.")
        messages.hold(chosen.notes)
        self.counts, self.title = counts, chosen.ranking.title
        return chosen


class KeptColumns(Selection):
    """Columns of a table, which are copied from the file with its label, weights and groups."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        #: The type that each kept column was given, once the training rows have been written.
        self._stored: dict[str | None, pa.DataType] = {}
        #: The levels that were declared for them in ARFF, which Weka wants to be alike in both.
        self._levels: dict[str, str | list[str]] = {}
        self._plan = plan = inputs.plan(Purpose.SELECT)
        kept = self._choose(inputs.count(plan), plan).kept
        table, *texts = self.counts.tables
        # The words of each column of free text are numbered after the table's own columns.
        ends = np.cumsum([each.n_features for each in self.counts.tables])
        blocks = np.searchsorted(ends, kept, side="right")
        of_text = [texts[block - 1].settings["column"] for block in np.unique(blocks) if block]
        self.names, self.noun = [*names_at(table.names, kept[blocks == 0]), *of_text], "column"
        if of_text:
            note = f"Column {of_text[0]!r} is kept whole, since some of its words were chosen."
            messages.hold([f"{note} To get the words as features, end --output in .npz."])

    def write(self, path: Path) -> None:
        check_rows(path, self._inputs.reader.style, self.counts.table.n_rows)
        self._copy(path, self._inputs.reader)

    def write_other(self, path: Path, other: Reader) -> None:
        self._copy(path, other)
        messages.hold(other.notes, other.warnings)

    def _copy(self, path: Path, reader: Reader) -> None:
        flags, style, names = self._inputs.flags, reader.style, self._columns_in(reader)
        tables: Iterable[pa.Table] = reader.tables(list(names))
        format = table_format(path, style)
        has_one_schema = style.format == "parquet" and len(flags.files) == 1
        if format == "arff" or not (format in ("csv", "tsv") or has_one_schema):
            # These formats store one type for a column, which its last row may yet change.
            table = stacked(list(tables))
            if style.format == "csv":
                table = self._with_types(table, list(names.values()), reader, format)
            if format == "arff":
                style = replace(style, declared={**style.declared, **self._levels})
                if reader is self._inputs.reader:
                    self._levels = arff_levels(table, style)
            tables = [table]
        messages.hold(write_table(path, tables, style, flags.n_threads, flags.formula_guard))

    def _columns_in(self, reader: Reader) -> dict[str, str | None]:
        """Return the columns to write, in the file's own order, each with its name in training."""
        found = dict(zip(self.names, matched(self.names, reader.columns), strict=True))
        if lacking := [name for name, column in found.items() if column is None]:
            raise ValueError(
                f"The file of --apply-to lacks the kept column {lacking[0]!r}. Add it."
            )
        roles = reader.roles
        wanted = dict.fromkeys([roles.label, roles.weight, roles.groups])
        wanted |= {column: name for name, column in found.items()}
        return {name: wanted[name] for name in reader.columns if name in wanted}

    def _with_types(
        self, table: pa.Table, features: list[str | None], reader: Reader, format: str
    ) -> pa.Table:
        """Give a type to the columns of text that are plainly numbers or dates, as in training."""
        at = [j for j, name in enumerate(features) if name is not None]
        places = {name: j for j, name in enumerate(self._inputs.reader.feature_columns)}
        types = self._types.of_columns(np.array([places[str(features[j])] for j in at]))
        copies = {at[i]: copy for i, copy in plain_copies(table.select(at), types).items()}
        if format == "jsonl":  # which has no dates
            copies = {j: copy for j, copy in copies.items() if not pa.types.is_temporal(copy.type)}
        if reader is self._inputs.reader:
            self._stored = {features[j]: copies.get(j, table[j]).type for j in at}
        for j in [j for j in copies if features[j] in self._stored]:
            stored = self._stored[features[j]]
            if stored == table[j].type:
                del copies[j]
            elif stored in (pa.float64(), pa.timestamp("us")):  # even if these cells are whole
                copies[j] = copies[j].cast(stored)
        if (weight := reader.roles.weight) is not None:
            options = ColumnOptions(decimal=self._inputs.flags.decimal)
            weights = typed_table(table.select([weight]), options).table[0]
            copies[table.column_names.index(weight)] = weights
        return with_columns_replaced(table, copies)

    @cached_property
    def _types(self) -> ColumnTypes:
        """How the columns were read in training."""
        if isinstance(table := self.counts.table, ValueTable):
            return column_types(table)
        X = self._inputs.whole().X
        return EncodedTable.of(X, X.column_names, self._plan.columns).types()


class KeptInMatrix(Selection):
    """Features that are written as a sparse matrix, with the labels and names beside it."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        purposes = {
            "text": Purpose.TRANSFORM,
            "table": Purpose.INDICATORS,
            "matrix": Purpose.SELECT,
        }
        plan = inputs.plan(purposes[inputs.reader.kind])
        self._method = plan.method
        # Texts are counted a batch at a time, and only their terms' numbers are kept.
        self._rows = None if plan.kind == "text" else inputs.whole()
        chosen = self._choose(
            pipeline.count(self._rows, plan) if self._rows else inputs.count(plan), plan
        )
        self._recipe = chosen.offer.recipe(chosen.kept)
        if self._recipe is not None:
            self.names, self._matrix = (
                self._recipe.names,
                chosen.offer.matrix(chosen.kept).to_scipy(),
            )
        elif self._rows is not None:
            self.names = list(names_at(self.counts.table.names, chosen.kept))
            self._matrix = self._rows.X[:, chosen.kept]
        self.noun = "term" if plan.kind == "text" else "feature"

    def _transform(self, rows: Rows) -> Any:
        """Return the kept features of other rows."""
        if self._recipe is None:
            return with_columns(rows, self.names).X
        return self._recipe.matrix(rows.X, self._inputs.flags.n_threads).to_scipy()

    def write(self, path: Path) -> None:
        self._write(path, self._matrix, self._labels)

    def write_other(self, path: Path, other: Reader) -> None:
        from scipy.sparse import vstack

        matrices, labels = [], []
        for rows in other.batches(keep_unlabelled=True):
            matrices.append(self._transform(rows))
            labels += rows.y.to_pylist()
        messages.hold(other.notes, other.warnings)
        self._write(path, vstack(matrices, "csr"), labels)

    @cached_property
    def _labels(self) -> list[str | list[str] | None]:
        """The label, or the labels, of each row that was counted."""
        # Under --label-bins or a trend, these are the measurements, as --apply-to writes them.
        if self._rows or self._inputs.flags.roles.label_is_measured:
            return list((self._rows or self._inputs.whole()).y.to_pylist())
        assert self.counts.data is not None
        labels = self.counts.data.labels
        named = labels.classes[labels.codes]
        if labels.indptr is None:
            return list(named)
        return [list(each) for each in np.split(named, labels.indptr[1:-1])]

    def _write(self, path: Path, matrix: "csr_array", labels: list[str | list[str] | None]) -> None:
        classes = (
            [] if self._inputs.flags.roles.label_is_measured else self.counts.table.classes.tolist()
        )
        write_matrix(
            path, matrix, self.names, labels, classes=classes, targets=self._targets(labels)
        )

    def _targets(self, labels: list[str | list[str] | None]) -> dict[str, float] | None:
        """Return the number that each label stands for, if the labels lie on a line."""
        from chisift.data.columns.ordered_labels import places_of

        found = sorted({*map(str, filter(None, labels))})
        if not (self._inputs.flags.roles.label_is_measured and found):
            return None
        # Training's labels come along, as they may show how the others are to be read.
        known = [*dict.fromkeys([*found, *filter(None, self._labels)])]
        try:
            places = places_of(np.array(known, object), self._method.notation())
        except UsageError:
            return None
        return dict(zip(found, places.tolist(), strict=False))
