"""The measures of a feature's levels against the classes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from chisift.arrays import Array, Floats
from chisift.measures import corrections
from chisift.measures.contingency import Contingency, LevelTables, ratio
from chisift.measures.level_tests import log10_exact
from chisift.measures.pvalues import rao_scott
from chisift.scoring.ranking import Ranking, Test
from chisift.scoring.registry import Counted, combiner, measure
from chisift.scoring.task import Task

_OF_LEVELS = {"counts": Counted.LEVELS, "combine": "joint"}


@measure("chi2_categorical", **_OF_LEVELS, is_test=True, takes_given=True)
def chi2_categorical(table: Contingency) -> Floats:
    """Pearson's statistic."""
    return table.pearson


@measure("info_gain_categorical", **_OF_LEVELS, corrected=corrections.information)
def info_gain_categorical(table: Contingency) -> Floats:
    """H(class) - H(class given level) in bits."""
    return ratio(table.g2, 2 * math.log(2) * table.n)


@measure("cramers_v", **_OF_LEVELS, corrected=corrections.cramers_v)
def cramers_v(table: Contingency) -> Floats:
    """√(χ² / (N · min(levels - 1, classes - 1)))."""
    return np.sqrt(
        ratio(table.pearson, table.n * (np.minimum(table.n_levels, table.n_classes) - 1))
    )


@measure("gain_ratio", **_OF_LEVELS, corrected=corrections.information)
def gain_ratio(table: Contingency) -> Floats:
    """Information gain / H(level)."""
    return ratio(info_gain_categorical(table), table.level_entropy)


@measure("symmetrical_uncertainty", **_OF_LEVELS, corrected=corrections.information)
def symmetrical_uncertainty(table: Contingency) -> Floats:
    """2 · information gain / (H(level) + H(class))."""
    return ratio(2 * info_gain_categorical(table), table.level_entropy + table.class_entropy)


@measure(
    "information_value",
    counts=Counted.LEVELS,
    combine="max",
    corrected=corrections.information_value,
)
def information_value(table: Contingency) -> Floats:
    """Σ (P(level | class) - P(level | rest)) · weight of evidence, for the best class."""
    return table.information_value()


@combiner("joint", reads=(Counted.LEVELS,))
def joint(task: Task) -> Ranking:
    """One test of all the classes."""
    tables = LevelTables(task.table, task.missing)
    whole = tables.joint()
    test = Test(
        whole.df, whole.least_expected, tables.levels.n_tests, partial(_exact, task, True), True
    )
    found = Ranking(task.measure.formula(whole), test, tested=whole.df > 0)
    return _with_correction(
        found, task, tables, lambda: iter([(task.table.class_sizes, whole)]), np.maximum
    )


@combiner("max", reads=(Counted.LEVELS,))
def best_class(task: Task) -> Ranking:
    """The score of the best class against the rest."""
    tables = LevelTables(task.table, task.missing)
    score, least = best_against_the_rest(tables, task.measure.formula)
    df, n_tests = np.maximum(tables.n_levels - 1, 0), task.n_tests * tables.levels.n_tests
    found = Ranking(
        score, Test(df, least, n_tests, partial(_exact, task, False), True), tested=df > 0
    )
    return _with_correction(found, task, tables, partial(_each_class, tables), np.maximum)


@combiner("avg", reads=(Counted.LEVELS,))
def mean_of_classes(task: Task) -> Ranking:
    """The mean of the classes' scores, weighted by their rows."""
    tables, score = LevelTables(task.table, task.missing), np.zeros(task.table.n_features)
    for sizes, each in _each_class(tables):
        score += task.measure.formula(each) * (sizes[0] / task.table.class_sizes.sum())
    found = Ranking(score, tested=tables.n_levels > 1)
    return _with_correction(found, task, tables, partial(_each_class, tables), np.add)


def _each_class(tables: LevelTables) -> Iterator[tuple[Floats, Contingency]]:
    """Yield the sizes of each class and its rest, with their tables."""
    table = tables.table
    for c, cells in tables.against_the_rest():
        yield np.array([table.sizes[c], table.weight - table.sizes[c]]), tables.contingency([cells])


def best_against_the_rest(
    tables: LevelTables, formula: Callable[[Contingency], Floats]
) -> tuple[Floats, Floats]:
    """Return the best class's score, and the least expected count of any."""
    score, least = np.zeros(len(tables.n_levels)), np.full(len(tables.n_levels), np.inf)
    for _, each in _each_class(tables):
        score, least = np.maximum(score, formula(each)), np.minimum(least, each.least_expected)
    return score, least


def _with_correction(
    found: Ranking,
    task: Task,
    tables: LevelTables,
    parts: Callable[[], Iterator[tuple[Floats, Contingency]]],
    combined: np.ufunc,
) -> Ranking:
    """Add each column's corrected strength, and let that order the measures that are no tests."""
    table, measure = task.table, task.measure
    # Sampling weights stand for the rows that were counted, whatever their scale.
    scale = table.n_rows / table.weight if task.has_sampling_weights else 1.0

    @cache
    def corrected() -> Array:
        values = list[Array]()
        for sizes, each in parts():
            margins = corrections.Margins(tables.totals, tables.feature_indices, sizes, scale)
            share = sizes[0] / table.class_sizes.sum() if combined is np.add else 1.0
            if measure.corrected is None:
                values.append(np.array([corrections.bergsma(each, margins)] * 2))
            else:
                values.append(share * np.array(measure.corrected(measure.formula, each, margins)))
        return np.asarray(combined.reduce(values))

    is_ordering = measure.corrected is not None and task.method.exact
    return replace(
        found, corrected=lambda: corrected()[0], merit=corrected()[1] if is_ordering else None
    )


def _exact(task: Task, is_joint: bool) -> Floats:
    """Return log₁₀ of valid p-values. Spread rows are no evidence, so those are left out."""
    table = task.table
    tables = LevelTables(table, "drop" if task.missing == "spread" else task.missing)
    if task.has_sampling_weights:
        features = tables.feature_indices.astype(np.int64)
        if tables.is_left_out.any():  # each as a feature of its own, whose result is not read
            features[tables.is_left_out] = table.n_features + np.arange(tables.is_left_out.sum())
        logs = rao_scott(task, features)
        least, n_tests = np.pad(logs, (0, table.n_features))[: table.n_features], 1
    elif is_joint:
        least, n_tests = log10_exact(tables, tables.joint(), tables.every_class()), 1
    else:
        least, n_tests = np.zeros(table.n_features), task.n_tests
        for _, cells in tables.against_the_rest():
            least = np.minimum(least, log10_exact(tables, tables.contingency([cells]), [cells]))
    return np.minimum(least + np.log10(n_tests * tables.levels.n_tests), 0.0)
