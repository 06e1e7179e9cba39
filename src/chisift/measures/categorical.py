"""The measures of a feature's levels against the classes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.table import names_at
from chisift.errors import warn
from chisift.measures.contingency import Contingency, LevelTables, ratio
from chisift.measures.level_tests import is_whole, log10_valid
from chisift.scoring.ranking import Combined, Test
from chisift.scoring.registry import Counted, combiner, measure
from chisift.scoring.task import Task


@measure("chi2_categorical", counts=Counted.LEVELS, combine="joint", is_test=True, takes_given=True)
def chi2_categorical(table: Contingency) -> Floats:
    """Pearson's statistic."""
    return table.pearson


@measure("info_gain_categorical", counts=Counted.LEVELS, combine="joint")
def info_gain_categorical(table: Contingency) -> Floats:
    """H(class) - H(class given level) in bits."""
    return ratio(table.g2, 2 * math.log(2) * table.n)


@measure("cramers_v", counts=Counted.LEVELS, combine="joint")
def cramers_v(table: Contingency) -> Floats:
    """√(χ² / (N · min(levels - 1, classes - 1)))."""
    return np.sqrt(
        ratio(table.pearson, table.n * (np.minimum(table.n_levels, table.n_classes) - 1))
    )


@measure("gain_ratio", counts=Counted.LEVELS, combine="joint")
def gain_ratio(table: Contingency) -> Floats:
    """Information gain / H(level)."""
    return ratio(info_gain_categorical(table), table.level_entropy)


@measure("symmetrical_uncertainty", counts=Counted.LEVELS, combine="joint")
def symmetrical_uncertainty(table: Contingency) -> Floats:
    """2 · information gain / (H(level) + H(class))."""
    return ratio(2 * info_gain_categorical(table), table.level_entropy + table.class_entropy)


@combiner("joint", reads=(Counted.LEVELS,), gives_pvalues=True)
def joint(task: Task) -> Combined:
    """One test of all the classes."""
    tables = _tables(task)
    whole = tables.joint()
    valid = partial(_log10_valid, tables, whole, tables.levels.n_tests)
    test = Test(whole.df, whole.least_expected, tables.levels.n_tests, valid)
    return Combined(task.measure.formula(whole), test, tested=whole.df > 0)


@combiner("max", reads=(Counted.LEVELS,), gives_pvalues=True)
def best_class(task: Task) -> Combined:
    """The score of the best class against the rest."""
    tables = _tables(task)
    score, least = best_against_the_rest(tables, task.measure.formula)
    df, n_tests = np.maximum(tables.n_levels - 1, 0), task.n_tests * tables.levels.n_tests
    valid = partial(_log10_valid, tables, None, n_tests)
    return Combined(score, Test(df, least, n_tests, valid), tested=df > 0)


@combiner("avg", reads=(Counted.LEVELS,))
def mean_of_classes(task: Task) -> Combined:
    """The mean of the classes' scores, weighted by their rows."""
    tables, sizes = _tables(task), task.table.class_sizes
    score = np.zeros(task.table.n_features)
    for c, cells in tables.against_the_rest():
        score += task.measure.formula(tables.contingency([cells])) * (sizes[c] / sizes.sum())
    return Combined(score, tested=tables.n_levels > 1)


def best_against_the_rest(
    tables: LevelTables, formula: Callable[[Contingency], Floats]
) -> tuple[Floats, Floats]:
    """Return the best class's score, and the least expected count of any."""
    score, least = np.zeros(len(tables.n_levels)), np.full(len(tables.n_levels), np.inf)
    for _, cells in tables.against_the_rest():
        each = tables.contingency([cells])
        score, least = np.maximum(score, formula(each)), np.minimum(least, each.least_expected)
    return score, least


def _log10_valid(tables: LevelTables, whole: Contingency | None, n_tests: int | Array) -> Floats:
    """Return p-values for ``alpha``: of the ``whole`` tables, or else of the best class's."""
    is_counted = is_whole(tables)
    if not is_counted[tables.n_levels > 1].all():
        warn(
            "With fractional {sample_weight} or {missing:spread} the counts are not whole, so "
            "there is no exact test, and the textbook p-values are too small for rare levels."
        )
    if whole is not None:
        least = log10_valid(tables, whole, tables.every_class(), is_counted)
    else:
        least = np.zeros(len(is_counted))
        for _, cells in tables.against_the_rest():
            each = log10_valid(tables, tables.contingency([cells]), [cells], is_counted)
            least = np.minimum(least, each)
    return np.minimum(least + np.log10(n_tests), 0.0)


def _tables(task: Task) -> LevelTables:
    tables = LevelTables(task.table, task.missing)
    if suspects := tables.levels.identifiers:
        names = names_at(task.table.names, np.array(suspects[:5])).tolist()
        warn(
            "Column {names}{more}: a new level in most rows, like an identifier. Such a column "
            "scores high and predicts nothing; drop it or, if it is a measurement, name it in "
            "{numeric}.",
            names=", ".join(map(repr, names)),
            more=" and others" if len(suspects) > 5 else "",
        )
    return tables
