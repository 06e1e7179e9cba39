"""Writing the data of ``chisift select`` with only the features that were kept."""

from pathlib import Path

import pyarrow as pa
from scipy import sparse

from chisift.arrays import Array
from chisift.cli import messages
from chisift.counting.plan import Pass
from chisift.counting.table import names_at
from chisift.files.batches import with_columns
from chisift.files.readers import Dataset
from chisift.files.readers.cells import Doubts, typed_table
from chisift.files.writers import check_rows, table_format, write_matrix, write_table
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.strings import Strings
from chisift.text.matrix import Terms


class Reduction:
    """Some features of a pass over files, in the data's own order."""

    def __init__(self, counted: Pass, kept: Array, options: Options) -> None:
        self._counted, self._kept, self._options = counted, kept, options
        self._names: list[str] = list(names_at(counted.table.names, kept))

    def write(self, path: Path, dataset: Dataset, seen: list[Rows]) -> None:
        """Write the rows that were counted."""
        matrix_of, kept = self._counted.matrix_of, self._kept
        if dataset.kind == "table":
            self._write_table(path, dataset)
        else:
            matrix = matrix_of(kept).to_scipy() if matrix_of else seen[0].X[:, kept]
            self._write_matrix(path, matrix, seen)

    def write_other(self, path: Path, other: Dataset) -> None:
        """Write all the rows of another file, with or without labels."""
        if other.kind == "table":
            self._write_table(path, other)
            return
        options, parts = self._options, []
        terms = options.terms and Terms.of(Strings.of(self._names), options.terms)
        for batch in other.batches(keep_unlabelled=True):
            if terms:
                matrix = terms.matrix(batch.data, options.request.n_threads).to_scipy()
            else:
                matrix = with_columns(
                    Rows(batch.data, feature_names=other.feature_columns), self._names
                ).X
            parts.append(Rows(matrix, batch.labels))
        messages.hold(other.notes, other.warnings)
        self._write_matrix(path, sparse.vstack([part.X for part in parts], "csr"), parts)

    def _write_matrix(self, path: Path, matrix: sparse.csr_array, parts: list[Rows]) -> None:
        labels = [label for part in parts for label in part.y.to_pylist()]
        classes = self._counted.table.classes.tolist()
        write_matrix(path, matrix, self._names, labels, classes=classes)

    def _write_table(self, path: Path, dataset: Dataset) -> None:
        """Keep the chosen columns, and the label and weight, in the file's own order."""
        table, roles = dataset.whole_table(), dataset.roles
        own = {name.strip().casefold(): name for name in table.column_names}
        own |= {name: name for name in table.column_names}
        found = {name: own.get(name, own.get(name.strip().casefold())) for name in self._names}
        if lacking := [name for name, column in found.items() if column is None]:
            raise ValueError(
                f"The file of --apply-to lacks the kept column {lacking[0]!r}. Add it."
            )
        wanted = {*found.values(), roles.label, roles.weight}
        table = table.select([name for name in table.column_names if name in wanted])
        check_rows(path, dataset.style, len(table))
        format = table_format(path, dataset.style)
        if not (dataset.style.typed or format in ("csv", "tsv")):
            table = _with_types(table, dataset, dates=format != "jsonl")
        messages.hold(write_table(path, [table], dataset.style, self._options.request.n_threads))


def _with_types(table: pa.Table, dataset: Dataset, dates: bool) -> pa.Table:
    """Type what was read as text, but for the label, a workbook's own text, and codes."""
    doubts, stored, roles = Doubts(), dataset.style.stored, dataset.roles
    typed = typed_table(
        table, doubts, keep=[roles.label or "", *roles.nominal, *stored], dates=dates
    )
    for place, name in enumerate(table.column_names):
        if name in doubts.merged or name == roles.label:
            typed = typed.set_column(place, name, table[name])
        elif stored.get(name) is bool and {"true", "false", None} >= set(typed[name].to_pylist()):
            typed = typed.set_column(place, name, typed[name].cast("bool"))
    return typed
