"""``chisift compare``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from chisift.cli import flags as shared
from chisift.cli.flags import choice, option
from chisift.display import counted

if TYPE_CHECKING:
    from chisift.readers import Dataset


def _words(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text)


def _sizes(text: str) -> list[int]:
    if not all(word.isdecimal() and int(word) for word in _words(text)):
        raise ValueError(f"{text!r} is not a list of numbers such as 100,1000.")
    return list(map(int, _words(text)))


@click.command()
@shared.reading
@option("--methods LIST", "Such as chi2,chi2_docs:cover,info_gain.", type=_words, multiple=True)
@option("-k LIST", "The numbers of features to try: 100,1000.", type=_sizes, multiple=True)
@option("--folds N", "By default 5.", type=click.IntRange(min=2), default=5)
@option("--test FILE", "Score on this file, in place of folds.")
@choice("--metric", ("macro_f1", "micro_f1"), "What to recommend by; by default macro_f1.")
@option("--seed N", "The seed of the folds.", type=click.IntRange(0, 2**32 - 1), default=0)
@shared.min_df
@shared.terms
@shared.results
@shared.resources
def compare(**flags: Any) -> None:
    """Find which method, and how many features, serve a classifier best.

    It cross-validates a linear classifier, choosing the features inside each fold.

    \b
    Examples:
      chisift compare reviews.csv --text review --label stars
      chisift compare train.csv --test test.csv --methods chi2,chi2_docs:cover -k 100,1000
    """
    from chisift.cli.inputs import Inputs
    from chisift.cli.reducing import columns_named
    from chisift.cli.results import check_outputs, deliver
    from chisift.cli.terminal import comparison_table
    from chisift.evaluation.compare import compare

    check_outputs(flags, flags["output"], flags["report"])
    inputs = Inputs(flags, needs_rows="compare")
    (X, y), test = _whole(inputs.dataset), None
    if flags["test"]:
        other = inputs.open_alike(flags["test"], need_label=True)
        test_X, test_y = _whole(other)
        if inputs.kind == "matrix":
            test_X = columns_named(test_X, other.feature_columns, inputs.dataset.feature_columns)
        elif inputs.kind == "categories":
            if sorted(test_X.column_names) != sorted(X.column_names):
                raise ValueError("The file of --test has other columns. Give it the same.")
            test_X = test_X.select(X.column_names)
        test = (test_X, test_y)
    options = {
        "methods": [name for names in flags["methods"] for name in names],
        "k": [size for sizes in flags["k"] for size in sizes],
        "metric": flags["metric"],
        "min_df": flags["min_df"],
        "n_jobs": flags["threads"],
    }
    options = {name: value for name, value in options.items() if value}
    if inputs.kind == "text":
        options |= inputs.term_options() | {"memory_limit": flags["memory_limit"]}
    result = compare(X, y, cv=flags["folds"], test=test, random_state=flags["seed"], **options)
    summary = [inputs.source(), f"{counted(len(y), 'row')}. {result._title()}."]
    if flags["report"]:
        from chisift.cli.reporting import write_comparison_report

        write_comparison_report(flags, summary, result)
    rows = [row | {"recommended": row == result.recommended} for row in result]
    deliver(flags, summary, comparison_table(result), rows, list(rows[0]))


def _whole(dataset: Dataset) -> tuple[Any, Any]:
    """Return all the rows, and their labels."""
    import pyarrow as pa

    from chisift.cli.inputs import tell_of

    batches = list(dataset.batches())
    tell_of(dataset.notes, dataset.warnings)
    labels = pa.concat_arrays([batch.labels for batch in batches])
    if dataset.kind != "text":
        return batches[0].data, labels
    columns = [pa.chunked_array(batch.data).cast(pa.large_string()) for batch in batches]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks]), labels
