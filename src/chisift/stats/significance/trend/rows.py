"""The tests of a trend in which the rows are the replicates."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import VALUE_POWERS, Plane
from chisift.data.classes import DesignMatrix
from chisift.stats.significance.sparse_sums import Sparse, adding, column_sums
from chisift.stats.significance.tokens import Residuals
from chisift.stats.significance.trend.sample import (
    ROUNDING,
    Covariances,
    Joint,
    Sample,
    Trend,
    centred,
    least_log10_p,
    totals,
    with_variance,
)

#: No row's fitted variance is under this share of its stratum's.
_LEAST_VARIANCE = 0.1


def within_strata(sample: Sample, is_conditional: bool) -> Trend:
    """Test by shuffling the rows of each stratum. Unless that is conditional, U² / V is N r²."""
    if sample.tokens is not None:
        return _of_tokens(sample, is_conditional)
    cells = Covariances.of(sample, sample.strata)
    excess, nulls = cells.by_column(cells.excess), cells.nulls()
    products = cells.x.fields[2] * cells.y.fields[2]
    variance = nulls[:, 0] if is_conditional else cells.by_column(divide(products, cells.x.n))
    squares = cells.squares.sum() + cells.by_column(cells.y.fields[2] - cells.squares[cells.pools])
    sizes, sums = totals(sample.strata, sample.sizes), cells.as_table(cells.x.n * cells.x.mean)
    factors = divide(cells.squares, sizes - 1)  # which turn each Sxx into a variance
    joint = Joint(nulls, column_sums(sums, factors), [(sums, -divide(factors, sizes))])
    least = least_log10_p(sample.label, sample.sizes, sample.strata)
    log10_p = partial(cells.log10_p, excess, nulls, sample.n_threads)
    statistic = divide(excess**2, variance)
    return Trend(excess, statistic, squares, nulls[:, 0], log10_p, least, joint=joint)


def _of_tokens(sample: Sample, is_conditional: bool) -> Trend:
    """The statistic is that of independent tokens, and p is never smaller than theirs."""
    found = within_strata(sample.of_tokens(), is_conditional)
    cells, nulls = _nulls_of_residuals(sample)
    variance = np.maximum(found.variance, nulls[:, 0]) * (found.variance > 0)

    def log10_p() -> Floats:
        logs = cells.log10_p(found.excess, nulls, sample.n_threads)
        return np.maximum(np.where(nulls[:, 0] > 0, logs, -np.inf), found.log10_p())

    return found._replace(
        statistic=divide(found.excess**2, variance) if is_conditional else found.statistic,
        variance=variance,
        log10_p=log10_p,
        least_log10_p=least_log10_p(sample.label, sample.sizes, sample.strata),
    )


def _nulls_of_residuals(sample: Sample) -> tuple[Covariances, Floats]:
    """Shuffle each row's count less what its length would give: see `tokens`."""
    assert sample.tokens is not None
    strata, cells = sample.strata, Covariances.of(sample, sample.strata)
    if sample.moments:
        residuals = Residuals.of(cells.x)
    else:
        tokens = totals(strata, sample.tokens)[cells.pools]
        residuals = Residuals.in_strata(cells.x, cells.pools, tokens)
    # Counts vary more in long rows, which matters if those lie at the ends of the label.
    y, sizes = centred(sample.label, sample.tokens, strata), totals(strata, sample.sizes)
    inflation = np.ones(len(sizes))
    for noise in (sample.tokens, divide(sample.tokens**2, sample.sizes)):
        pooled = cells.squares * divide(totals(strata, noise), sizes)
        inflation = np.maximum(inflation, divide(totals(strata, noise * y**2), pooled))
    cells = replace(cells, x=residuals.moments)
    return cells, cells.nulls(inflation=inflation)


def given_measurements(
    sample: Sample, terms: DesignMatrix, basis: Floats, is_sampled: bool
) -> Trend:
    """Test what a linear model leaves of the label, in a sample whose units are rows.

    ``basis`` has orthonormal rows for what the measurements add to the strata. The statistic is
    the partial r² times the degrees of freedom that are left. The p-value allows for residuals that
    vary more at some covariates, and under sampling weights it rests on a sandwich variance.
    """
    model, sizes = _LinearModel(sample, terms, basis), sample.sizes
    residuals, counts = model.residuals, (sizes > 0) / 1 if is_sampled else sizes
    n, scales = terms.totals(counts), sizes if is_sampled else np.ones(len(sizes))
    unbiased = divide(n, (n - 1) * (1 - len(basis) / counts.sum()))
    squared = residuals**2 * unbiased[terms.strata]
    usual = terms.ratios(counts * squared, counts)
    fitted = np.maximum(usual + model.explained(squared), _LEAST_VARIANCE * usual)
    fillings = [usual, fitted] + [squared] * is_sampled
    variances = [model.squares_left(scales * each) for each in fillings]
    variance = np.max(variances, axis=0) * (variances[0] > 0)

    shuffled = replace(sample, label=residuals * scales, strata=model.everyone)
    cells, nulls = _nulls(shuffled)
    nulls = with_variance(nulls, variance)
    excess = model.total(residuals) * (nulls[:, 0] > 0)
    statistic = divide(excess**2, variance if is_sampled else variances[0])
    squares = np.full(len(excess), model.exposure @ residuals**2)
    parts = [(model.fitted, np.full(model.fitted.shape[0], -1.0))]
    joint = Joint(nulls, model.total(np.ones(len(sizes))), parts)
    log10_p = partial(cells.log10_p, excess, nulls, sample.n_threads)
    return Trend(excess, statistic, squares, variance, log10_p, joint=joint)


def _nulls(sample: Sample) -> tuple[Covariances, Floats]:
    if sample.tokens is None:
        cells = Covariances.of(sample, sample.strata)
        return cells, cells.nulls()
    return _nulls_of_residuals(sample)


class _LinearModel:
    """Least squares on the strata and the measurements. With tokens, it is each token that counts.

    A missing value is taken as its column's mean.
    """

    def __init__(self, sample: Sample, terms: DesignMatrix, basis: Floats) -> None:
        self._sample, self._strata, self._basis = sample, terms.strata, basis
        self.everyone = np.zeros(len(sample.label), np.int64)
        self.exposure = exposure = sample.sizes if sample.tokens is None else sample.tokens
        self._lengths, ones = divide(exposure, sample.sizes), np.ones(len(exposure))
        gaps, sums = sample.sums(self.everyone, ones, [Plane.GAPS, Plane.VALUES_1])
        self._means = divide(sums.toarray()[0], sample.sizes.sum() - gaps.toarray()[0])
        self._of_strata = divide(ones, np.sqrt(terms.totals(exposure))[terms.strata])
        indicators = adding(terms.strata, self._of_strata, terms.n_strata)
        self._terms = vstack([indicators, csr_array(basis)], format="csr")
        #: Each column's coefficient on each of the orthonormal terms.
        self.fitted = self._projected(ones)
        y = centred(sample.label, exposure, terms.strata)
        left = y - self.explained(y)
        self.residuals = left * (exposure @ left**2 > ROUNDING * (exposure @ y**2))

    def explained(self, values: Floats) -> Floats:
        """Return the part of the rows' values that the measurements explain."""
        return (self._basis @ (self.exposure * values)) @ self._basis

    def total(self, factors: Floats, power: int = 1) -> Floats:
        """Return the sum of each column's values or squares, with a factor for each row."""
        return np.ravel(self._sums(self.everyone, factors, power).toarray())

    def _sums(self, pools: Array, factors: Floats, power: int) -> Sparse:
        gaps, sums = self._sample.sums(pools, factors, [Plane.GAPS, VALUE_POWERS[power - 1]])
        return sums + csr_array(gaps @ diags_array(self._means**power))

    def squares_left(self, factors: Floats) -> Floats:
        """Return the sum of each column's squared residuals, with a factor for each row."""
        squares, terms = self.total(factors, power=2), self._terms
        gram = terms @ diags_array(factors * self.exposure * self._lengths) @ terms.T
        across = self.fitted * (gram @ self.fitted - 2 * self._projected(factors * self._lengths))
        left = squares + np.asarray(across.sum(axis=0))
        return np.where(left > ROUNDING * squares, left, 0.0)

    def _projected(self, factors: Floats) -> Sparse:
        parts = [self._sums(self._strata, self._of_strata * factors, power=1)]
        parts += [csr_array(self.total(row * factors)[None]) for row in self._basis]
        return vstack(parts, format="csr")
