"""P-values for tables of levels × classes that hold however small the counts.

A 2×2 table gets Fisher's test. A larger one gets the larger p-value of Pearson's statistic and of
G², whose tail stays true much further out. If it has a small expected count, it also gets Fisher's
test of each level against each class, and the two ways share the error rate.
"""

from collections.abc import Iterable

import numpy as np

from chisift.arrays import Flags, Floats
from chisift.measures.contingency import Contingency, LevelTables, Slices, ratio
from chisift.scoring.ranking import has_low_expected
from chisift.significance.chi_squared import log10_pvalues
from chisift.significance.fisher import log10_fisher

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
        tables.feature_indices, ratio(np.ones(len(tables.shares)), tables.shares)
    )
    excess = ratio((levels - 1) * (whole.n * whole.class_reciprocals - 1), 6 * whole.n * whole.df)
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
