"""Measures of association less what a categorical feature's levels earn by chance.

These values order the features. They may be negative, but for Cramér's V. The corrections based on
degrees of freedom fail when many levels are rare, so the chance values here come from each cell's
hypergeometric distribution, which needs the table's margins alone. Margins are numbers of rows, and
are rounded.

References
----------
Bergsma (2013), A bias-correction for Cramér's V and Tschuprow's T, Journal of the Korean
Statistical Society 42, 323–328.

Vinh, Epps and Bailey (2010), Information theoretic measures for clusterings comparison, Journal of
Machine Learning Research 11, 2837–2854.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Floats, divide

#: The counts on each side of a distribution's mean that are summed over.
_REACH = 16
#: A cell's part in a measure, from its count, its level's total, its class's size and all rows.
Part = Callable[[Floats, Floats, Floats, Floats], Floats]


def corrected_cramers_v(pearson: Floats, n: Floats, n_levels: Array, n_classes: Array) -> Floats:
    """Return Bergsma's V, from each table's χ², rows, and levels and classes that have rows."""
    rows, columns = n_levels - 1.0, n_classes - 1.0
    phi_squared = np.maximum(divide(pearson, n) - divide(rows * columns, n - 1), 0.0)
    smaller = np.minimum(rows - divide(rows**2, n - 1), columns - divide(columns**2, n - 1))
    return np.sqrt(divide(phi_squared, smaller))


class Chance(NamedTuple):
    """The mean and standard deviation of each feature's measure when the labels are shuffled."""

    mean: Floats
    deviation: Floats

    @property
    def allowance(self) -> Floats:
        """What to subtract from the measure.

        The mean alone would not do: chance also varies more with more levels, so the luckiest of
        several such features would still come first.
        """
        return self.mean + 3 * self.deviation

    @property
    def limit(self) -> Floats:
        """What a measure must pass if nothing is subtracted: more, since it then keeps its luck."""
        return self.mean + 4 * self.deviation


def chance_information(totals: Floats, features: Array, sizes: Floats) -> Chance:
    """Return what chance gives to the information gain, in bits.

    Subtract its allowance from the gain, and divide the rest as the gain ratio and the symmetrical
    uncertainty divide the gain.

    Parameters
    ----------
    totals, features
        Each level's rows, 0 for one that is left out, and its feature.
    sizes
        Each class's rows; for one class against the rest, those two. Where a feature leaves rows
        out, the classes are taken to lose equal shares.
    """

    def cell(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
        return count / n * np.log2(np.where(count > 0, divide(count * n, total * size), 1.0))

    return _over_classes(cell, totals, features, sizes)


def chance_pearson(totals: Floats, features: Array, sizes: Floats) -> Chance:
    """Return what chance gives to Pearson's statistic, from what `chance_information` takes.

    Bergsma's V removes only the mean, so with many rare levels and a small class it still puts
    noise first. Features whose statistic is within the ``limit`` should come after the others.
    """

    def cell(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
        return (count - total * size / n) ** 2 * n / (total * size)

    return _over_classes(cell, totals, features, sizes)


def chance_information_value(totals: Floats, features: Array, share: float) -> Chance:
    """Return what chance gives to the information value of a class with this share of the rows.

    The other arguments are those of `chance_information`.
    """
    mean, variance = _Margins(totals, features).moments(information_value_parts, share)
    return Chance(mean, np.sqrt(variance))


def information_value_parts(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
    """Return (P(level | class) - P(level | rest)) · woe, from the level's rows in the class.

    The weight of evidence adds a half to both of a level's counts where one is 0.
    """
    others, rest = total - count, n - size
    half = 0.5 * ((count <= 0) | (others <= 0))
    odds = divide((count + half) * rest, (others + half) * size)
    return (divide(count, size) - divide(others, rest)) * np.log(np.where(odds > 0, odds, 1.0))


def _over_classes(cell: Part, totals: Floats, features: Array, sizes: Floats) -> Chance:
    """Sum over the classes. Of K classes against the rest, K - 1 are taken to vary freely."""

    def against_rest(count: Floats, total: Floats, size: Floats, n: Floats) -> Floats:
        return cell(count, total, size, n) + cell(total - count, total, n - size, n)

    margins, sizes = _Margins(totals, features), sizes[sizes > 0]
    mean, variance = np.zeros((2, int(features.max()) + 1 if len(features) else 0))
    for share, repeats in zip(*np.unique(sizes / sizes.sum(), return_counts=True), strict=True):
        mean += repeats * margins.moments(cell, share)[0]
        variance += repeats * margins.moments(against_rest, share)[1] * (1 - 1 / len(sizes))
    return Chance(mean, np.sqrt(variance))


class _Margins:
    """The distinct pairs of a level's rows and its feature's, which are far fewer than levels."""

    def __init__(self, totals: Floats, features: Array) -> None:
        totals = np.rint(totals)
        pairs = totals + 1j * np.bincount(features, totals)[features]
        distinct, self._places = np.unique(pairs, return_inverse=True)
        self._total, self._n, self._features = distinct.real, distinct.imag, features

    def moments(self, part: Part, share: float) -> tuple[Floats, Floats]:
        """Return each feature's sums of the mean and the variance of its levels' parts."""
        total, n, size = self._total, self._n, np.rint(share * self._n)
        at = (total > 0) & (total < n) & (size > 0) & (size < n)
        margins = total[at, None], size[at, None], n[at, None]
        counts, chances = _hypergeometric(*margins)
        parts, (means, variances) = part(counts, *margins), np.zeros((2, len(n)))
        means[at] = (chances * parts).sum(axis=1)
        variances[at] = (chances * (parts - means[at, None]) ** 2).sum(axis=1)
        return self._by_feature(means), self._by_feature(variances)

    def _by_feature(self, values: Floats) -> Floats:
        return np.bincount(self._features, values[self._places]).astype(np.float64)


def _hypergeometric(total: Floats, size: Floats, n: Floats) -> tuple[Floats, Floats]:
    """Return evenly spaced counts that span each distribution, and their chances."""
    from scipy.special import betaln

    mean = total * size / n
    deviation = np.sqrt(mean * (1 - size / n) * (n - total) / (n - 1))
    window = np.rint(mean) + np.ceil(deviation / 2) * np.arange(-_REACH, _REACH + 1)
    counts = np.clip(window, np.maximum(total + size - n, 0), np.minimum(total, size))
    logs = -betaln(counts + 1, size - counts + 1)
    logs -= betaln(total - counts + 1, n - size - total + counts + 1)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True)) * (counts == window)
    return counts.astype(np.float64), chances / chances.sum(axis=1, keepdims=True)
