"""P-values under sampling weights, for the null of no association in the weighted population.

Scaling a class's weights leaves that null as it is, so each class's are scaled to a mean of 1. A
feature is then replaced by its linearised value, x̄ + weight · (x - x̄), whose variance is the one
in Rao and Scott's correction, and is tested by shuffling. Weights that only balance the classes
thus give the unweighted test.

Document frequencies and levels are tested from counts, by `best_class_of_counts`, and so are the
trends of a table, by `best_class_of_counted_values`. A matrix's sums need the rows, and
`best_class_of_values`. Every row must have exactly one class, and rows of weight 0 are left out.

References
----------
Rao and Scott (1981), The analysis of categorical data from complex sample surveys, Journal of the
American Statistical Association 76, 221–230.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import Sums
from chisift.counting.moments import Moments, moments_of, moments_of_powers
from chisift.data.classes import EncodedLabels
from chisift.data.devices import DeviceArray
from chisift.data.matrices import Compressed
from chisift.kernels.moments import FIELDS, merge_powers
from chisift.kernels.runtime.resources import steps
from chisift.stats.significance.levels import Covariance, is_common, together
from chisift.stats.significance.permutation import (
    BestClass,
    best_class,
    count_tests,
    log10_tails,
    nulls_of,
    unequal_variances,
)

#: Values of a dense matrix that are weighted at a time.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class ClassWeights:
    """Row k of ``powers`` is each class's Σ weightᵏ, for k from 0 to 4. Batches' ``powers`` add."""

    powers: Floats

    @classmethod
    def of(cls, classes: Array, weights: Floats, n_classes: int) -> "ClassWeights":
        """Sum the weights of rows with these classes."""
        sums = [np.bincount(classes, (weights > 0) * weights**k, n_classes) for k in range(5)]
        return cls(np.array(sums))

    @property
    def sizes(self) -> Floats:
        return self.powers[0, :]

    @property
    def scales(self) -> Floats:
        """The factors that give each class's weights a mean of 1."""
        return divide(self.sizes, self.powers[1])

    def inflation(self, chosen: Array, own: Floats, whole: Floats, moments: Moments) -> Floats:
        """Return the factor on each feature's cumulants for the test of its ``chosen`` class.

        Shuffling pools the classes, but a class may have a design effect of its own. That is its
        Σ w² (x - x̄)² over its Σ w (x - x̄)², which are the rows of ``own``; ``whole`` has the same
        for all classes. The factor is at least what the unevenness of the class's weights implies.
        """
        squares, n = self.powers[2] * self.scales**2, self.sizes.sum()
        rest = divide(squares.sum() - squares, n - self.sizes)
        overall = unequal_variances(divide(squares, self.sizes), rest, self.sizes / n)
        share = self.sizes[chosen] / n
        effect = (1 - share) * divide(*own) + share * divide(*(whole - own))
        return np.maximum(divide(effect * whole[1], moments.fields[2]), overall[chosen])

    @property
    def uneven_squares(self) -> float:
        """The part of Σ weight² that is owed to some classes' weights being the more uneven.

        Such weights skew a difference of means, and a feature that misses the heaviest rows then
        looks both low and precise. So this part is taken to fall on every feature alike.
        """
        squares, has_rows = self.powers[2] * self.scales**2, self.sizes > 0
        evenest = (squares[has_rows] / self.sizes[has_rows]).min()
        return float(squares.sum() - evenest * self.sizes.sum())

    def scaled(self, sums: Sums, power: int = 1) -> Sums:
        """Return the classes' rows of a table as if it were counted with the scaled weights."""
        starts = sums.starts[: len(self.sizes) + 1]
        factors = np.repeat(self.scales**power, np.diff(starts))
        return Sums(starts, sums.columns[: starts[-1]], sums.values[: starts[-1]] * factors)


def best_class_of_counts(
    powers: Sequence[Sums],
    n_columns: int,
    weights: ClassWeights,
    features: Array | None = None,
    n_threads: int | None = None,
) -> BestClass:
    """Test each 0/1 or categorical feature's best class. Levels together have no one variance.

    Parameters
    ----------
    powers
        Four tables of classes × columns, of document frequencies or counts of levels, counted with
        the weights, their squares, their cubes and their fourth powers.
    features
        For levels, each column's feature.
    """
    tables = [weights.scaled(each, k) for k, each in enumerate(powers, 1)]
    present = [np.bincount(each.columns, each.values, n_columns) for each in tables]
    whole = [weights.powers[k] @ weights.scales**k for k in range(1, 5)]
    n, sizes = weights.sizes.sum(), weights.sizes
    mean = np.where(present[0] < n * (1 - 1e-12), present[0] / n, 1.0)
    central = [
        (1 - mean) ** k * present[k - 1]
        + (-mean) ** k * np.maximum(whole[k - 1] - present[k - 1], 0)
        for k in (2, 3, 4)
    ]
    squares = np.maximum(present[1], mean * weights.uneven_squares)
    others = np.maximum(whole[1] - present[1], (1 - mean) * weights.uneven_squares)
    if features is not None:
        others = np.bincount(features, squares)[features] - squares
    # Σ w⁴ / Σ w³ stands in for the greatest weight, which does not add over batches.
    heavy = whole[3] / whole[2]
    high = mean + (1 - mean) * np.maximum(divide(present[3], present[2]), heavy)
    moments = Moments(np.array([np.full(n_columns, n), mean, *central, mean * (1 - heavy), high]))
    moments = _widened(moments, (1 - mean) ** 2 * squares + mean**2 * others)
    by_class = [each.to_scipy(n_columns).sorted_indices() for each in tables[:2]]

    def inflation(chosen: Array) -> Floats:
        def about_mean(having: Array, everyone: Array) -> Floats:
            return np.asarray((1 - mean) ** 2 * having + mean**2 * (everyone - having))

        own = [
            about_mean(
                np.asarray(by_class[k - 1][chosen, np.arange(n_columns)]),
                (weights.powers[k] * weights.scales**k)[chosen],
            )
            for k in (2, 1)
        ]
        pooled = [about_mean(present[k], whole[k]) for k in (1, 0)]
        return weights.inflation(chosen, np.array(own), np.array(pooled), moments)

    if features is None:
        return best_class(tables[0], sizes, moments, inflation=inflation, n_threads=n_threads)

    from scipy.sparse import csr_array

    root = np.sqrt(squares + others)
    terms = csr_array(np.array([divide(squares, root), divide(squares, root) - mean * root]))
    covariance = Covariance.of(features, squares, [(terms, np.array([-1.0, 1.0]))])
    classes = np.flatnonzero(sizes)
    n_tests, least = count_tests(len(classes)), np.zeros(int(features.max()) + 1)
    for c in classes[-n_tests:] if len(classes) > 1 else []:
        excess = by_class[0][[c]].toarray()[0] - sizes[c] * mean
        factors = inflation(np.full(n_columns, c))
        nulls = nulls_of(moments, np.full(n_columns, sizes[c]), factors, n_threads)
        # Levels that are tested together all get the greatest of their factors.
        greatest, joint = np.ones(len(least)), is_common(nulls)
        np.maximum.at(greatest, features[joint], factors[joint])
        scale = greatest[features] * sizes[c] * (n - sizes[c]) / (n * (n - 1))
        scaled = covariance.scaled(scale)
        singly = log10_tails(excess, nulls, n_threads)
        least = np.minimum(least, together(scaled, excess, nulls, singly)[2])
    return BestClass(np.minimum(least + math.log10(n_tests), 0.0), np.full(len(least), np.nan))


def best_class_of_values(
    values: Array | Compressed | DeviceArray,
    classes: Array,
    weights: Floats,
    lengths: Floats | None = None,
    n_threads: int | None = None,
) -> BestClass:
    """Test each feature's weighted mean in its best class, from the rows themselves.

    A NaN counts as the feature's mean. With each row's number of tokens in ``lengths``, the test is
    of the feature's share of tokens.
    """
    n_classes = int(classes.max()) + 1
    weights = weights / weights.max()
    of_classes = ClassWeights.of(classes, weights, n_classes)
    weights = weights * of_classes.scales[classes]
    lengths = np.ones(len(weights)) if lengths is None else lengths
    plain = moments_of(values, weights, n_threads)
    centres = plain.mean * (weights.sum() / (weights @ lengths))
    known = classes, n_classes, weights, lengths, centres
    if isinstance(values, np.ndarray):
        sums, moments = _dense(values, *known)
    elif isinstance(values, DeviceArray):
        sums, moments = _on_device(values, *known)
    else:
        sums, moments = _sparse(values, *known)
    found = _linearised(sums, moments, plain.fields[2], of_classes, n_threads)
    # Of two classes, shares differ by this much less than the means of the residuals do.
    rows, tokens = of_classes.sizes, np.bincount(classes, weights * lengths)
    scale = divide(rows, tokens).prod() * tokens.sum() / rows.sum() if n_classes == 2 else np.nan
    return found._replace(variance=found.variance * scale**2)


def best_class_of_counted_values(
    powers: Sequence[Sums],
    weights: ClassWeights,
    features: Array,
    values: Floats,
    n_features: int,
    n_threads: int | None = None,
) -> BestClass:
    """Do as `best_class_of_values` does, from tables like those of `best_class_of_counts`.

    Each of their columns is one of the ``values`` of one of the ``features``.
    """

    def by_feature(table: Floats) -> Floats:
        return np.array([np.bincount(features, row, n_features) for row in table])

    scaled = (weights.scaled(each, k) for k, each in enumerate(powers, 1))
    tables = [each.to_scipy(len(values)).toarray() for each in scaled]
    whole, is_known = np.sum(tables, axis=1), ~np.isnan(values)
    centres = divide(*by_feature(whole[0] * np.array([np.nan_to_num(values), is_known])))
    x = np.where(is_known, values - centres[features], 0.0)
    sums = np.array([by_feature(tables[k] * x**power) for k, power in ((0, 1), (1, 2), (0, 2))])
    # Σ w⁴ / Σ w³ stands in for the greatest weight, which does not add over batches.
    heavy = np.maximum(divide(whole[3], whole[2]), whole[3].sum() / whole[2].sum())
    fields = np.zeros((7, n_features))
    fields[0], fields[2:5] = weights.sizes.sum(), by_feature(whole[1:] * x ** np.c_[2:5])
    np.minimum.at(fields[5], features, x * heavy * (whole[0] > 0))
    np.maximum.at(fields[6], features, x * heavy * (whole[0] > 0))
    return _linearised(sums, Moments(fields), sums[2].sum(axis=0), weights, n_threads)


def _linearised(
    sums: Floats, moments: Moments, squares: Floats, of_classes: ClassWeights, n_threads: int | None
) -> BestClass:
    """Test what `_dense` returns, given each feature's Σ weight · (x - x̄)²."""
    n_classes = len(of_classes.sizes)
    moments = _widened(moments, squares / of_classes.sizes.sum() * of_classes.uneven_squares)
    columns = np.arange(len(squares), dtype=np.uint32)
    starts = np.arange(n_classes + 1) * len(columns)
    cells = Sums(starts, np.tile(columns, n_classes), sums[0].ravel())

    def inflation(chosen: Array) -> Floats:
        return of_classes.inflation(chosen, sums[1:, chosen, columns], sums[1:].sum(1), moments)

    sizes = of_classes.sizes
    return best_class(cells, sizes, moments, inflation=inflation, n_threads=n_threads)


def _widened(moments: Moments, least: Floats) -> Moments:
    """Raise the sums of squares to at least ``least``, and the higher powers in proportion."""
    fields = moments.fields.copy()
    fields[2:5] *= np.maximum(divide(least, fields[2]), 1.0)
    return Moments(fields)


def _dense(
    values: Array, classes: Array, n_classes: int, weights: Floats, lengths: Floats, centres: Floats
) -> tuple[Floats, Moments]:
    """Return the class sums of z, z² and z² / weight, for z = weight · (x - centre · length), and
    the moments of z.
    """
    sums, moments = np.zeros((3, n_classes, len(centres))), Moments.empty(len(centres))
    inverses = divide(np.ones(len(weights)), weights)
    for rows in steps(len(values), max(_BLOCK // max(len(centres), 1), 1)):
        block = (values[rows] - np.outer(lengths[rows], centres)) * weights[rows, None]
        block[np.isnan(block)] = 0.0
        moments += moments_of(block, (weights[rows] > 0).astype(np.float64), n_threads=1)
        for c in np.unique(classes[rows]):
            z, inverse = block[classes[rows] == c], inverses[rows][classes[rows] == c]
            sums[:, c] += z.sum(axis=0), (z * z).sum(axis=0), np.einsum("i,ij,ij->j", inverse, z, z)
    return sums, moments


def _on_device(
    values: DeviceArray,
    classes: Array,
    n_classes: int,
    weights: Floats,
    lengths: Floats,
    centres: Floats,
) -> tuple[Floats, Moments]:
    """Do as `_dense` does, where the values lie."""
    (sums, bounds), (over_weights, _) = (
        values.powers(
            EncodedLabels(np.arange(n_classes), classes, weights=each), centres, lengths, weights
        )
        for each in ((weights > 0) / 1, divide(np.ones(len(weights)), weights))
    )
    moments = moments_of_powers(sums, bounds, float(np.sum(weights > 0)), np.zeros(len(centres)))
    return np.array([sums[1], sums[2], over_weights[2]]), moments


def _sparse(
    values: Compressed,
    classes: Array,
    n_classes: int,
    weights: Floats,
    lengths: Floats,
    centres: Floats,
) -> tuple[Floats, Moments]:
    """Do as `_dense` does: take every value as 0, and then correct for the stored ones."""
    matrix = values.to_scipy().astype(np.float64)  # a copy
    matrix.sum_duplicates()
    entries, width, exposure = matrix.tocoo(), len(centres), weights * lengths
    rows, columns = entries.coords
    if_zero = -exposure[rows] * centres[columns]
    stored = np.nan_to_num(weights[rows] * entries.data + if_zero)

    powers = np.zeros((width, FIELDS))
    powers[:, 0] = np.count_nonzero(weights)
    for k in range(1, 5):
        powers[:, k] = (exposure**k).sum() * (-centres) ** k
        powers[:, k] += np.bincount(columns, stored**k - if_zero**k, width)
    of_zeros = -_greatest_where_zero(exposure, matrix) * centres
    powers[:, 5], powers[:, 6] = np.sort([np.zeros(width), of_zeros], axis=0)
    np.minimum.at(powers[:, 5], columns, stored)
    np.maximum.at(powers[:, 6], columns, stored)
    moments = Moments.empty(width)
    merge_powers(powers, np.zeros(len(powers)), 0, moments.fields)
    sums, inverses = np.empty((3, n_classes, width)), divide(np.ones(len(weights)), weights)
    ones = np.ones(len(weights))
    for table, k, factors in zip(sums, (1, 2, 2), (ones, ones, inverses), strict=True):
        table[:] = np.outer(np.bincount(classes, factors * exposure**k, n_classes), (-centres) ** k)
        np.add.at(table, (classes[rows], columns), factors[rows] * (stored**k - if_zero**k))
    return sums, moments


def _greatest_where_zero(of_rows: Floats, matrix: Any) -> Floats:
    """Return, for each column, the greatest of some values among the rows that have no entry."""
    order = np.argsort(-of_rows, kind="stable")
    ranked = matrix.tocsr()[order].tocsc()
    ranked.sort_indices()
    columns = np.repeat(np.arange(matrix.shape[1]), np.diff(ranked.indptr))
    # The rows that a column has from the top on, without a break, come before its first zero.
    is_unbroken = ranked.indices == np.arange(ranked.nnz) - ranked.indptr[columns]
    firsts = np.bincount(columns[is_unbroken], minlength=matrix.shape[1])
    return np.append(of_rows[order], 0.0)[firsts]
