"""The work of ``chisift select``: choosing features, and writing data with only those."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from chisift.cli import messages
from chisift.cli.inputs import Inputs
from chisift.cli.plans import request_for, text_plan
from chisift.counting.table import names_at
from chisift.files.readers import Dataset
from chisift.files.writers import Outputs, write_matrix, write_table
from chisift.scoring.rules import FEATURES_KEPT, TERMS_KEPT, Rule, combine_for_terms
from chisift.scoring.scoring import score_table, warn_of_one_class
from chisift.strings import Strings, Vocabulary
from chisift.text.matrix import Terms


class Reduction:
    """The features that the flags' rule keeps; ``names`` has them in the data's own order."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, flags, is_text = inputs, inputs.flags, inputs.kind == "text"
        limits = {name: flags[name] for name in ("k", "percentile", "threshold", "alpha")}
        default_k = TERMS_KEPT if is_text else FEATURES_KEPT
        rule = Rule(**limits, control=flags["control"] or "fdr", default_k=default_k)
        combine = flags["combine"]
        if is_text and not (flags["method"] or combine):
            combine = combine_for_terms(rule, True)
        request = request_for(flags, inputs.kind, combine=combine)
        self._data = inputs.count(request, keep_rows=True)
        self.table = table = self._data.table
        warn_of_one_class(table, request)
        scores = score_table(
            table, request.keeping(rule.how_many(table.n_features)), self._data.rows
        )
        self.method, self._kept = scores._title(), np.sort(scores._kept(rule))
        self.names: list[str] = list(names_at(table.names, self._kept))
        if not self.names:
            raise ValueError("No feature passes the rule, so there is nothing to write. Loosen it.")

    def write(self, outputs: Outputs, path: Path) -> None:
        """Write the rows that were counted."""
        data, kept = self._data, self._kept
        if self._inputs.kind == "categories":
            self._write_table(outputs, path, self._inputs.dataset)
        else:
            matrix = data.counter.matrix(kept).to_scipy() if data.counter else data.matrix[:, kept]
            self._write_matrix(outputs, path, matrix, data.labels)

    def write_other(self, outputs: Outputs, path: Path, other: Dataset) -> None:
        """Write all the rows of another file, with or without labels."""
        flags, parts, labels = self._inputs.flags, [], []
        if other.kind == "table":
            self._write_table(outputs, path, other)
            return
        terms = Terms(Vocabulary.of(Strings.of(self.names)), text_plan(flags).analysis)
        for batch in other.batches(keep_unlabelled=True):
            labels.append(batch.labels)
            if other.kind == "text":
                parts.append(terms.matrix(batch.data, flags["threads"]).to_scipy())
            else:
                parts.append(columns_named(batch.data, other.feature_columns, self.names))
        messages.hold(other.notes, other.warnings)
        self._write_matrix(outputs, path, sparse.vstack(parts, "csr"), labels)

    def _write_matrix(self, outputs: Outputs, path: Path, matrix: Any, labels: list[Any]) -> None:
        cells = [label for part in labels for label in part.to_pylist()]
        write_matrix(outputs, path, matrix, self.names, cells, classes=self.table.classes.tolist())

    def _write_table(self, outputs: Outputs, path: Path, dataset: Dataset) -> None:
        """Keep the chosen columns, and the label and weight, in the file's own order."""
        table, roles = dataset.whole_table(), dataset.roles
        own = {name.strip().casefold(): name for name in table.column_names}
        own |= {name: name for name in table.column_names}
        found = {name: own.get(name, own.get(name.strip().casefold())) for name in self.names}
        if lacking := [name for name, column in found.items() if column is None]:
            raise ValueError(
                f"The file of --apply-to lacks the kept column {lacking[0]!r}. Add it."
            )
        wanted = {*found.values(), roles.label, roles.weight}
        table = table.select([name for name in table.column_names if name in wanted])
        write_table(outputs, path, table, like=dataset)


def columns_named(matrix: Any, columns: list[str], names: list[str]) -> Any:
    """Return the named columns of a sparse matrix; one that it lacks is empty."""
    place = {name: j for j, name in enumerate(columns)}
    padded = sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], 1))], "csr")
    return padded[:, np.array([place.get(name, len(columns)) for name in names], np.int32)]
