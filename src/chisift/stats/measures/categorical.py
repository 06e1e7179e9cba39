"""The measures of a table's columns, with their p-values and their corrections for chance."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide
from chisift.stats.measures.contingency import Contingency, LevelTables, Slices
from chisift.stats.measures.pvalues import rao_scott
from chisift.stats.ranking import Ranking, Test, has_low_expected
from chisift.stats.registry import Counted, combiner, measure
from chisift.stats.significance import bias
from chisift.stats.significance.tails import log10_fisher, log10_pvalues
from chisift.stats.task import Task

# P-values for tables of levels × classes that hold however small the counts.
#
# A 2×2 table gets Fisher's test. A larger one gets the larger p-value of Pearson's statistic and of
# G², whose tail stays true much further out. If it has a small expected count, it also gets
# Fisher's test of each level against each class, and the two ways share the error rate.

#: No cell, whatever it expects, has a mean G² above this for each degree of freedom.
_MOST_INFLATION = 1.2
#: The part of the error rate that levels share equally; the rest goes by their rows.
_EQUAL_PART = 0.05


def log10_exact(tables: LevelTables, whole: Contingency, parts: Iterable[Slices]) -> Floats:
    """Test the tables of whole counts that ``whole`` sums up and ``parts`` hold."""
    textbook = log10_pvalues(whole.pearson, whole.df)
    smooth = np.maximum(textbook, log10_pvalues(whole.g2 / _inflation(tables, whole), whole.df))
    is_small = (whole.df > 0) & ((whole.df == 1) | has_low_expected(whole.least_expected))
    if not is_small.any():
        return smooth
    exact = _least_fisher(tables, whole, parts, is_small)
    either = np.minimum(np.minimum(smooth, exact) + np.log10(2), 0.0)
    return np.where(is_small, np.where(_is_two_by_two(tables, whole), exact, either), smooth)


def _inflation(tables: LevelTables, whole: Contingency) -> Floats:
    """Return Williams's estimate of the mean of G² for each degree of freedom."""
    levels = tables.by_feature(
        tables.feature_indices, divide(np.ones(len(tables.shares)), tables.shares)
    )
    excess = divide((levels - 1) * (whole.n * whole.class_reciprocals - 1), 6 * whole.n * whole.df)
    return np.clip(1 + excess, 1, _MOST_INFLATION)


def _is_two_by_two(tables: LevelTables, whole: Contingency) -> Flags:
    """Return which tables have two classes and, but for a few rows, two levels."""
    order = np.lexsort((-tables.shares, tables.feature_indices))
    feature_indices = tables.feature_indices[order]
    is_minor = np.arange(len(order)) >= np.searchsorted(feature_indices, feature_indices) + 2
    minor = tables.by_feature(feature_indices, tables.shares[order] * is_minor)
    commonest = np.zeros(len(minor))
    np.maximum.at(commonest, tables.feature_indices, tables.shares)
    is_few = has_low_expected(minor * np.where(whole.n_classes == 2, whole.smallest_class, 0))
    is_few &= minor <= (1 - commonest) / 5
    is_few &= whole.n_classes == 2
    return is_few


def _least_fisher(
    tables: LevelTables, whole: Contingency, parts: Iterable[Slices], is_wanted: Flags
) -> Floats:
    """Return the least p-value of a level against a class, each over its share of the error rate.

    Common levels get most of it: where the others are rare, the commonest tests them pooled.
    """
    n_levels, n_classes = (
        whole.n_levels[tables.feature_indices],
        whole.n_classes[tables.feature_indices],
    )
    shares = (1 - _EQUAL_PART) * tables.shares + _EQUAL_PART / np.maximum(n_levels, 1)
    shares = np.where(n_levels == 2, 1, shares) / np.where(n_classes > 2, n_classes, 1)
    least = np.zeros(len(is_wanted))
    for part in parts:
        counts = part.counts * ~tables.is_left_out[part.levels]
        features, sizes = tables.feature_indices[part.levels], part.sums(counts)[part.slices]
        totals, n = tables.totals[part.levels], whole.n[features]
        at = np.flatnonzero(is_wanted[features] & (counts * n > totals * sizes))
        a, b, c = counts[at], totals[at] - counts[at], sizes[at] - counts[at]
        logs = log10_fisher(a, b, c, n[at] - a - b - c) - np.log10(shares[part.levels[at]])
        np.minimum.at(least, features[at], logs)
    return least


# The measures of levels, less what so many levels earn by chance.
#
# Each correction takes the measure's formula, the tables and their margins. It gives the corrected
# value that is shown, and the value that orders the columns.

Formula: TypeAlias = Callable[[Contingency], Floats]


class Margins(NamedTuple):
    """Each level's weight and feature, each class's weight, and the rows in a unit of weight."""

    totals: Floats
    features: Array
    sizes: Floats
    scale: float

    @property
    def in_rows(self) -> tuple[Floats, Array, Floats]:
        return self.totals * self.scale, self.features, self.sizes * self.scale


def bergsma(table: Contingency, margins: Margins) -> Floats:
    """Return Bergsma's (2013) bias-corrected V."""
    pearson, n = table.pearson * margins.scale, table.n * margins.scale
    return bias.corrected_cramers_v(pearson, n, table.n_levels, table.n_classes)


def corrected_v(_: Formula, table: Contingency, margins: Margins) -> tuple[Floats, Floats]:
    """Order by Bergsma's V, but put last the columns whose χ² or G² is no more than chance gives.

    V removes only the mean of chance, so with many rare levels it would still put noise first.
    """
    corrected, bits = bergsma(table, margins), divide(table.g2, 2 * np.log(2) * table.n)
    is_chance = table.pearson * margins.scale <= bias.chance_pearson(*margins.in_rows).limit
    is_chance |= bits <= bias.chance_information(*margins.in_rows).limit
    return corrected, corrected - is_chance


def corrected_information(
    formula: Formula, table: Contingency, margins: Margins
) -> tuple[Floats, Floats]:
    """Take from the information gain what chance would give."""
    allowance = bias.chance_information(*margins.in_rows).allowance
    corrected = formula(replace(table, g2=table.g2 - 2 * np.log(2) * table.n * allowance))
    return np.maximum(corrected, 0), corrected


def corrected_information_value(
    formula: Formula, table: Contingency, margins: Margins
) -> tuple[Floats, Floats]:
    """Take from the information value what chance would give."""
    totals, features, sizes = margins.in_rows
    chance = bias.chance_information_value(totals, features, sizes[0] / sizes.sum())
    corrected = formula(table) - chance.allowance
    return np.maximum(corrected, 0), corrected


# The measures of a feature's levels against the classes.

_OF_LEVELS = {"counts": Counted.LEVELS, "combine": "joint"}


@measure("chi2_categorical", **_OF_LEVELS, is_test=True)
def chi2_categorical(table: Contingency) -> Floats:
    """Pearson's statistic."""
    return table.pearson


@measure("info_gain_categorical", **_OF_LEVELS, corrected=corrected_information)
def info_gain_categorical(table: Contingency) -> Floats:
    """H(class) - H(class given level) in bits."""
    return divide(table.g2, 2 * math.log(2) * table.n)


@measure("cramers_v", **_OF_LEVELS, corrected=corrected_v)
def cramers_v(table: Contingency) -> Floats:
    """√(χ² / (N · min(levels - 1, classes - 1)))."""
    return np.sqrt(
        divide(table.pearson, table.n * (np.minimum(table.n_levels, table.n_classes) - 1))
    )


@measure("gain_ratio", **_OF_LEVELS, corrected=corrected_information)
def gain_ratio(table: Contingency) -> Floats:
    """Information gain / H(level)."""
    return divide(info_gain_categorical(table), table.level_entropy)


@measure("symmetrical_uncertainty", **_OF_LEVELS, corrected=corrected_information)
def symmetrical_uncertainty(table: Contingency) -> Floats:
    """2 · information gain / (H(level) + H(class))."""
    return divide(2 * info_gain_categorical(table), table.level_entropy + table.class_entropy)


@measure(
    "information_value",
    counts=Counted.LEVELS,
    combine="max",
    corrected=corrected_information_value,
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
    scale = 1 / table.row_weight

    @cache
    def corrected() -> Array:
        values = list[Array]()
        for sizes, each in parts():
            margins = Margins(tables.totals, tables.feature_indices, sizes, scale)
            share = sizes[0] / table.class_sizes.sum() if combined is np.add else 1.0
            if measure.corrected is None:
                values.append(np.array([bergsma(each, margins)] * 2))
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
        logs = rao_scott(task, features).log10_p
        least, n_tests = np.pad(logs, (0, table.n_features))[: table.n_features], 1
    elif is_joint:
        least, n_tests = log10_exact(tables, tables.joint(), tables.every_class()), 1
    else:
        least, n_tests = np.zeros(table.n_features), task.n_tests
        for _, cells in tables.against_the_rest():
            least = np.minimum(least, log10_exact(tables, tables.contingency([cells]), [cells]))
    return np.minimum(least + np.log10(n_tests * tables.levels.n_tests), 0.0)
