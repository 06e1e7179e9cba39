"""Valid p-values for the measures of a term against classes."""

import math

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.cells import WEIGHT_POWERS
from chisift.counting.second_pass import row_totals
from chisift.counting.table import CountTable
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task
from chisift.significance import permutation
from chisift.significance.fisher import log10_least_fisher
from chisift.significance.permutation import Sums
from chisift.significance.sampling import (
    ClassWeights,
    log10_of_counted_values,
    log10_of_counts,
    log10_of_values,
)


def log10_of_best_class(task: Task) -> Floats:
    """Return log₁₀ of the least p-value of any class against the rest, times the classes tried."""
    table, counts = task.table, task.measure.counts
    if counts is not Counted.DOC_FREQ:
        return log10_of_sums(task, table)
    if task.has_sampling_weights:
        return log10_under_sampling(table, None, task.method.n_threads)
    crosstab = task.crosstab
    cells = Sums(crosstab.starts, crosstab.features, crosstab.values)
    logs = log10_least_fisher(
        cells, crosstab.totals, crosstab.sizes, crosstab.n, crosstab.n_threads
    )
    return np.minimum(logs + math.log10(task.n_tests), 0.0)


def log10_of_one_class(task: Task, c: int, rival: int | None) -> Floats:
    """Return log₁₀ p for every column, of one class against a rival or the rest.

    Fisher's test serves whole numbers of rows, so this is for sums and for sampling weights.
    """
    table = task.table.one_against(c, rival)
    if task.measure.counts not in (Counted.SUMS, Counted.TOKENS):
        return log10_under_sampling(table, None, task.method.n_threads)
    if task.has_sampling_weights:
        return log10_of_rows(task, c, rival)
    return log10_of_sums(task, table)


def log10_of_sums(task: Task, table: CountTable) -> Floats:
    """Test each feature's sums by the spread that shuffling its own values would give them."""
    if task.has_sampling_weights:
        return log10_of_rows(task)
    crosstab, found = Crosstab.of(table, task.measure.counts), table.moments()
    sums, sizes = Sums(crosstab.starts, crosstab.features, crosstab.values), table.class_sizes
    multilabel, n_threads = table.multilabel, task.method.n_threads
    if task.measure.counts is Counted.SUMS:
        return permutation.best_class(
            sums, sizes, found, multilabel=multilabel, n_threads=n_threads
        ).log10_p
    assert found.lengths is not None
    assert found.products is not None
    known = sums, sizes, crosstab.sizes, found, found.lengths, found.products
    return permutation.best_class_of_tokens(*known, multilabel=multilabel, n_threads=n_threads)


def log10_of_rows(task: Task, c: int | None = None, rival: int | None = None) -> Floats:
    """Test sums under sampling weights: of the best class, or of ``c`` against a rival or all."""
    values, labels = task.data.values, task.data.labels
    classes, weights = labels.codes, labels.weights
    assert weights is not None
    if c is not None:
        weights = weights if rival is None else weights * np.isin(classes, (c, rival))
        classes = (classes == c).astype(np.uint32)
    lengths = row_totals(values) if task.measure.counts is Counted.TOKENS else None
    return log10_of_values(values, classes, weights, lengths, task.method.n_threads)


def log10_under_sampling(
    table: CountTable, features: Array | None, n_threads: int | None
) -> Floats:
    """Test document frequencies, or with ``features`` their levels, by Rao and Scott's variance."""
    powers, weights = _by_powers_of_weights(table)
    return log10_of_counts(powers, table.n_columns, weights, features, n_threads)


def log10_of_scored_levels(task: Task, c: int, rival: int | None) -> Floats:
    """Test the trend of a table's columns under sampling weights, from the counts of values."""
    table, levels = task.table.in_full().one_against(c, rival), task.table.levels
    assert levels is not None
    known = levels.feature_indices, levels.scores, table.n_features, task.method.n_threads
    powers, weights = _by_powers_of_weights(table)
    return log10_of_counted_values(powers, weights, *known)


def _by_powers_of_weights(table: CountTable) -> tuple[list[Sums], ClassWeights]:
    table = table.in_full()
    weights = ClassWeights(np.array([table.units.sizes[plane] for plane in WEIGHT_POWERS]))
    return list(map(table.cells.plane, WEIGHT_POWERS[1:])), weights
