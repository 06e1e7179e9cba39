"""Measures of association less what a categorical feature's levels earn by chance.

These values order the features. They may be negative, but for Cramér's V. The corrections based on
degrees of freedom fail when many levels are rare, so the chance values here are exact expectations
under shuffled labels, from the table's margins alone. Margins are numbers of rows, and are rounded.

References
----------
Bergsma (2013), A bias-correction for Cramér's V and Tschuprow's T, Journal of the Korean
Statistical Society 42, 323–328.

Vinh, Epps and Bailey (2010), Information theoretic measures for clusterings comparison, Journal of
Machine Learning Research 11, 2837–2854.
"""

import math
from collections.abc import Callable

import numpy as np

from chisift.arrays import Array, Floats
from chisift.significance.permutation import divide

#: A count's variance above which two points stand for its distribution.
_WIDE = 25
#: The values on each side of a narrower count's mean that are summed over.
_REACH = 35
#: A cell's part in a measure, from its count, its level's total, its class's size and all rows.
Part = Callable[[Floats, Floats, Floats, Floats], Floats]


def corrected_cramers_v(pearson: Floats, n: Floats, n_levels: Array, n_classes: Array) -> Floats:
    """Return Bergsma's V, from each table's χ², rows, and levels and classes that have rows."""
    rows, columns = n_levels - 1.0, n_classes - 1.0
    phi_squared = np.maximum(divide(pearson, n) - divide(rows * columns, n - 1), 0.0)
    smaller = np.minimum(rows - divide(rows**2, n - 1), columns - divide(columns**2, n - 1))
    return np.sqrt(divide(phi_squared, smaller))


def chance_information(totals: Floats, features: Array, sizes: Floats) -> Floats:
    """Return each feature's expected information gain in bits, when the labels are shuffled.

    Subtract it from the gain, and divide the rest as the gain ratio and the symmetrical uncertainty
    divide the gain.

    Parameters
    ----------
    totals, features
        Each level's rows, 0 for one that is left out, and its feature.
    sizes
        Each class's rows; for one class against the rest, those two. Where a feature leaves rows
        out, the classes are taken to lose equal shares.
    """

    def part(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
        return count / n * np.log2(np.where(count > 0, divide(count * n, total * size), 1.0))

    shares, repeats = np.unique(sizes[sizes > 0] / sizes.sum(), return_counts=True)
    return _expected(part, totals, features, shares, repeats)


def chance_information_value(totals: Floats, features: Array, share: float) -> Floats:
    """Return each feature's expected information value, for a class with this share of the rows.

    Subtract it from the class's value. The other arguments are those of `chance_information`.
    """
    return _expected(information_value_parts, totals, features, np.array([share]), np.ones(1))


def information_value_parts(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
    """Return (P(level | class) - P(level | rest)) · woe, from the level's rows in the class.

    The weight of evidence adds a half to both of a level's counts where one is 0.
    """
    others, rest = total - count, n - size
    half = 0.5 * ((count <= 0) | (others <= 0))
    odds = divide((count + half) * rest, (others + half) * size)
    return (divide(count, size) - divide(others, rest)) * np.log(np.where(odds > 0, odds, 1.0))


def _expected(
    part: Part, totals: Floats, features: Array, shares: Floats, repeats: Array
) -> Floats:
    """Sum a part's expectation over levels and classes, once for each distinct pair of margins."""
    totals = np.rint(totals)
    margins = totals + 1j * np.bincount(features, totals)[features]
    distinct, places = np.unique(margins, return_inverse=True)
    total, n, means = distinct.real, distinct.imag, np.zeros(len(distinct))
    for share, times in zip(shares, repeats, strict=True):
        size = np.rint(share * n)
        at = (total > 0) & (total < n) & (size > 0) & (size < n)
        means[at] += times * _hypergeometric_mean(part, total[at], size[at], n[at])
    return np.bincount(features, means[places]).astype(np.float64)


def _hypergeometric_mean(part: Part, total: Floats, size: Floats, n: Floats) -> Floats:
    from scipy.special import betaln

    mean = total * size / n
    deviation = np.sqrt(mean * (1 - size / n) * (n - total) / (n - 1))
    means = (part(mean - deviation, total, size, n) + part(mean + deviation, total, size, n)) / 2
    at = deviation < math.sqrt(_WIDE)
    total, size, n = total[at, None], size[at, None], n[at, None]
    window = np.rint(mean[at, None]) + np.arange(-_REACH, _REACH + 1)
    counts = np.clip(window, np.maximum(total + size - n, 0), np.minimum(total, size))
    logs = -betaln(counts + 1, size - counts + 1)
    logs -= betaln(total - counts + 1, n - size - total + counts + 1)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True)) * (counts == window)
    means[at] = (chances * part(counts, total, size, n)).sum(axis=1) / chances.sum(axis=1)
    return means
