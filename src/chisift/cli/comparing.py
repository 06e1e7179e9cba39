"""The work of ``chisift compare``: whole files, handed to `chisift.compare`."""

from typing import Any

import pyarrow as pa

from chisift.cli import messages
from chisift.cli.inputs import Inputs
from chisift.cli.plans import term_options
from chisift.cli.reducing import columns_named
from chisift.evaluation.compare import compare
from chisift.files.readers import Dataset
from chisift.results.comparison import Comparison

_FOR_COLUMNS = ["chi2_categorical", "info_gain_categorical", "cramers_v"]


def compared(inputs: Inputs) -> tuple[Comparison, int]:
    """Return the comparison that the flags ask for, and the number of rows to learn from."""
    flags, (X, y) = inputs.flags, _whole(inputs.dataset)
    methods = [name for names in flags["methods"] for name in names]
    options: dict[str, Any] = {
        "methods": methods or (_FOR_COLUMNS if inputs.kind == "categories" else None),
        "k": [size for sizes in flags["k"] for size in sizes],
        "cv": flags["folds"],
        "test": flags["test"] and _test_set(inputs, X),
        "metric": flags["metric"],
        "min_df": flags["min_df"],
        "n_jobs": flags["threads"],
    }
    options = {name: value for name, value in options.items() if value}
    if inputs.kind == "text":
        options |= term_options(flags) | {"memory_limit": flags["memory_limit"]}
    return compare(X, y, random_state=flags["seed"], **options), len(y)


def _test_set(inputs: Inputs, like: Any) -> tuple[Any, Any]:
    """Return the rows of ``--test``, with the columns of the other rows, and their labels."""
    other = inputs.open_alike(inputs.flags["test"], need_label=True)
    X, y = _whole(other)
    if inputs.kind == "matrix":
        X = columns_named(X, other.feature_columns, inputs.dataset.feature_columns)
    elif inputs.kind == "categories":
        if sorted(X.column_names) != sorted(like.column_names):
            raise ValueError("The file of --test has other columns. Give it the same.")
        X = X.select(like.column_names)
    return X, y


def _whole(dataset: Dataset) -> tuple[Any, Any]:
    """Return all the rows, and their labels."""
    batches = list(dataset.batches())
    messages.hold(dataset.notes, dataset.warnings)
    labels = pa.concat_arrays([batch.labels for batch in batches])
    if dataset.kind == "text":
        columns = [pa.chunked_array(batch.data).cast(pa.large_string()) for batch in batches]
        return pa.chunked_array([chunk for column in columns for chunk in column.chunks]), labels
    return batches[0].data, labels
