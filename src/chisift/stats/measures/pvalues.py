"""Which test gives a method its valid p-values, what that test needs, and why there may be none.

A test takes a task and gives each column the p-value of its best class. One class is tested by
handing it `Task.one_against`, so rankings, lists and reports cannot disagree.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import VALUE_POWERS, WEIGHT_POWERS, Plane, Sums
from chisift.counting.moments import row_totals
from chisift.counting.table import CountTable, has_one_row_a_class
from chisift.data.matrices import Compressed
from chisift.errors import Message
from chisift.options import MDL
from chisift.stats.method import Method
from chisift.stats.registry import Counted
from chisift.stats.significance import permutation
from chisift.stats.significance.permutation import BestClass
from chisift.stats.significance.sampling import (
    ClassWeights,
    best_class_of_counted_values,
    best_class_of_counts,
    best_class_of_values,
)
from chisift.stats.significance.tails import log10_least_fisher
from chisift.stats.significance.tokens import best_class_of_tokens
from chisift.stats.task import Task


def fisher(task: Task) -> BestClass:
    """Fisher's exact test of the rows with and without a feature, which needs no variance."""
    crosstab = task.crosstab
    logs = log10_least_fisher(
        crosstab.sums, crosstab.totals, crosstab.sizes, crosstab.n, crosstab.n_threads
    )
    unknown = np.broadcast_to(np.nan, len(logs))
    return BestClass(np.minimum(logs + math.log10(task.n_tests), 0.0), unknown)


def shuffled_sums(task: Task) -> BestClass:
    """Test a feature's sums by the spread that shuffling its own values would give them."""
    table = task.table
    known = task.crosstab.sums, table.class_sizes, table.moments()
    return permutation.best_class(
        *known, multilabel=table.multilabel, n_threads=task.method.n_threads
    )


def shuffled_tokens(task: Task) -> BestClass:
    """Test a feature's share of the tokens likewise."""
    table, crosstab = task.table, task.crosstab
    known = crosstab.sums, table.class_sizes, crosstab.sizes, table.moments()
    return best_class_of_tokens(
        *known, multilabel=table.multilabel, n_threads=task.method.n_threads
    )


def rao_scott(task: Task, features: Array | None = None) -> BestClass:
    """Test document frequencies under sampling weights; with ``features``, levels together."""
    powers, weights = _by_powers_of_weights(task.table)
    return best_class_of_counts(
        powers, task.table.n_columns, weights, features, task.method.n_threads
    )


def linearised_sums(task: Task) -> BestClass:
    """Test sums, or shares of the tokens, under sampling weights."""
    values, labels = task.data.values, task.data.labels
    assert labels.weights is not None
    lengths = row_totals(values) if task.measure.counts is Counted.TOKENS else None
    return best_class_of_values(
        values, labels.codes, labels.weights, lengths, task.method.n_threads
    )


def linearised_trend(task: Task) -> BestClass:
    """Test a trend under sampling weights, from the counts of each feature's distinct values."""
    table = task.table if task.table.levels is not None else _counts_of_values(task)
    assert table.levels is not None
    known = table.levels.feature_indices, table.levels.scores, table.n_features
    powers, weights = _by_powers_of_weights(table)
    return best_class_of_counted_values(powers, weights, *known, task.method.n_threads)


def _counts_of_values(task: Task) -> CountTable:
    """Count the rows of a matrix as batches of it are counted, so that both get the same test."""
    from chisift.counting.categories import CategoricalBlock
    from chisift.counting.column_types import as_levels
    from chisift.data.columns.options import ColumnOptions

    values = task.data.values
    X = values.to_scipy() if isinstance(values, Compressed) else np.asarray(values)
    options = ColumnOptions(numeric=range(X.shape[1]))
    block = CategoricalBlock.of(X / 1, None, options, task.method.n_threads)
    return as_levels(block.count(task.data.labels, frozenset(WEIGHT_POWERS)))


def _by_powers_of_weights(table: CountTable) -> tuple[list[Sums], ClassWeights]:
    table = table.in_full()
    weights = ClassWeights(np.array([table.units.sizes[plane] for plane in WEIGHT_POWERS]))
    return list(map(table.cells.plane, WEIGHT_POWERS[1:])), weights


class Procedure(NamedTuple):
    """A test, and what it needs beyond what the score does."""

    #: ``None`` where the test comes with the score: see `categorical` and `adjusted`.
    test: Callable[[Task], BestClass] | None = None
    planes: tuple[Plane, ...] = ()
    reads_rows: bool = False


#: The test for what a measure reads and what the weights are, if the rows are independent.
TESTS = {
    (Counted.DOC_FREQ, "frequency"): Procedure(fisher),
    (Counted.DOC_FREQ, "sampling"): Procedure(rao_scott, WEIGHT_POWERS),
    (Counted.LEVELS, "frequency"): Procedure(),
    (Counted.LEVELS, "sampling"): Procedure(planes=WEIGHT_POWERS),
    (Counted.SUMS, "frequency"): Procedure(shuffled_sums, (Plane.MOMENTS,)),
    (Counted.SUMS, "sampling"): Procedure(linearised_sums, reads_rows=True),
    (Counted.TOKENS, "frequency"): Procedure(shuffled_tokens, (Plane.MOMENTS, Plane.LENGTHS)),
    (Counted.TOKENS, "sampling"): Procedure(linearised_sums, reads_rows=True),
    (Counted.VALUES, "frequency"): Procedure(),
    (Counted.VALUES, "sampling"): Procedure(linearised_trend, reads_rows=True),
}
_OF_TOKENS_IN_STRATA = (*VALUE_POWERS, Plane.BY_LENGTH, Plane.MOMENTS, Plane.LENGTHS)


def procedure(method: Method, is_sampled: bool) -> Procedure:
    """Return the test of a method. With covariates or groups, the score rests on it too."""
    counts = method.measure.counts
    of_values = (*VALUE_POWERS, Plane.MOMENTS) if counts is Counted.SUMS else ()
    if method.grouped:
        return Procedure(planes=of_values)
    if method.conditional or (method.is_trend and is_sampled):
        # Under sampling weights, a model of the rows takes the place of strata.
        planes = _OF_TOKENS_IN_STRATA if counts is Counted.TOKENS else of_values
        return Procedure(planes=planes, reads_rows=is_sampled)
    if method.is_trend or not (method.measure.is_test and method.exact):
        return Procedure()
    return TESTS[counts, "sampling" if is_sampled else "frequency"]


def best_class_test(task: Task) -> BestClass:
    """Test each column in the class that gives the least p-value against the rest."""
    test = TESTS[task.measure.counts, task.table.weight_type or "frequency"].test
    assert test is not None
    return test(task)


def why_no_pvalues(task: Task, rival: int | None = None) -> str | None:
    """Return why no valid p-value can be had, if that is so and one was asked for."""
    if not (task.method.exact and task.measure.is_test and (reason := _obstacle(task, rival))):
        return None
    textbook = Message("{exact:False} gives the textbook values, which are too small.")
    return Message.of(["There are no p-values, since ", Message(reason), ". ", textbook])


def _obstacle(task: Task, rival: int | None) -> str | None:
    table, method = task.by_unit, task.method
    test = procedure(method, table.has_sampling_weights)
    if method.reads_values and table.levels is not None and test.test is linearised_trend:
        test = Procedure(planes=WEIGHT_POWERS)  # the counts of the values stand for the rows
    is_binned = table.levels is not None and not (method.reads_values or method.is_trend)
    if is_binned and table.settings.get("bins") == MDL:
        return "{bins:mdl} fits the bins to the labels; give {bins} a number"
    is_of_sums = Plane.PRESENCE not in task.measure.counts.planes
    if is_of_sums and not method.is_trend and has_one_row_a_class(table):
        return "each class is one document; split them into several, as {lines:True} does"
    if table.has_sampling_weights and (table.multilabel or method.grouped):
        return "sampling weights need one label a row, and no {groups}; give whole weights"
    if test.reads_rows and task.rows is None:
        return "with sampling weights this test needs the rows; score them all at once"
    if Plane.WEIGHTS_2 in test.planes and Plane.WEIGHTS_2 not in table.cells.planes:
        return "the weights are not whole; count every batch with {weight_type:sampling}"
    if Plane.MOMENTS not in test.planes or method.is_adjusted or method.is_trend:
        return None
    later = table.second_pass
    if later is None or (Plane.LENGTHS in test.planes and not later.has_lengths):
        return "these counts lack the features' variances; count the rows again"
    if rival is not None and np.count_nonzero(table.class_sizes) > 2:
        return (
            "the counts keep the features' variances over all the classes together; to test two "
            "classes, count their rows alone"
        )
    return None


def too_few(task: Task, least_log10_p: float, n_tests: int) -> list[str]:
    """Return a note if the design keeps every p-value from the usual level, once corrected."""
    least = 10 ** min(least_log10_p, 0)
    if not (task.method.is_adjusted and task.method.exact) or least * n_tests <= 0.05:
        return []
    noun = "groups" if task.method.grouped else "rows that share a stratum with another class"
    if least > 0.05:
        return [f"There are too few {noun} to show anything: no p-value can be under {least:.2g}."]
    return [
        f"There are too few {noun} for one feature to stand out among {n_tests:,}: no p-value can "
        f"be under {least:.2g}, and a level of 0.05 would ask for {0.05 / n_tests:.2g}."
    ]
