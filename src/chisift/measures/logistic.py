"""Rao's score test: (O - E)² / V, with E from a logistic model of what is known already."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, read_only
from chisift.inputs.covariates import Design
from chisift.kernels.conditional import ROUNDING, TILE_ROWS, dense_sums
from chisift.runtime.lanes import LANES
from chisift.runtime.resources import run, shares, steps, thread_count

#: A chance this near to a row's label is as good as certain.
_CERTAIN = 1e-8
_TILE_COLUMNS = 256


def products(
    vectors: Floats, values: Array, origins: Floats | None, n_threads: int | None = 1
) -> Floats:
    """Return ``vectors @ x``, as `dense_sums` defines it, the same on any number of threads."""
    padded = np.zeros((len(vectors), len(values) + TILE_ROWS))
    padded[:, : len(values)] = vectors
    out, values = np.zeros((len(vectors), values.shape[1])), read_only(values)

    def add(part: slice) -> None:
        tile = np.empty((TILE_ROWS, _TILE_COLUMNS))
        dense_sums(values, origins, padded, tile, part.start, part.stop, out)

    width, threads = values.shape[1], thread_count(n_threads, values.size * len(vectors) / 8)
    by_row = values.flags.c_contiguous
    run(add, shares(width, threads) if by_row else steps(width, _TILE_COLUMNS), threads)
    return out


def in_lanes(n_rows: int, width: int) -> Floats:
    """Return zeros, in rows that are widened to a whole number of vectors of the processor."""
    return np.zeros((n_rows, -(-width // LANES) * LANES))


def _across_strata(terms: Design, weights: Floats) -> Floats:
    """Return orthonormal rows that span the strata that have weight. The first is constant there.

    Householder's reflection turns the strata's own rows so that the first is their sum.
    """
    totals = terms.by_stratum(weights)
    if not (live := np.flatnonzero(totals > 0)).size:
        return np.zeros((1, len(weights)))
    mirror, turned = np.sqrt(totals[live] / totals.sum()), np.zeros((len(live), len(totals)))
    mirror[0] += 1
    reflection = np.outer(mirror, mirror / mirror[0]) - np.eye(len(live))
    turned[:, live] = reflection / np.sqrt(totals[live])
    return turned.take(terms.strata, axis=1)


def _within_strata(terms: Design, others: Floats, weights: Floats) -> Floats:
    """Return orthonormal rows for what some other terms add to the strata; none if collinear."""
    if not len(others):
        return others
    sizes = np.einsum("ti,ti,i->t", others, others, weights)
    rest = np.array([x - _stratum_ratios(terms, x * weights, weights) for x in others])
    rest /= np.sqrt(np.where(sizes > 0, sizes, np.inf))[:, None]
    spreads, axes = np.linalg.eigh((rest * weights) @ rest.T)
    kept = spreads > ROUNDING / 1000
    rows: Floats = (axes[:, kept] / np.sqrt(spreads[kept])).T @ rest
    return rows


def _stratum_ratios(terms: Design, values: Floats, weights: Floats) -> Floats:
    """Return, for each row, the sum of its stratum's values over that of its weights, or 0."""
    totals = terms.by_stratum(weights)
    return (terms.by_stratum(values) / np.where(totals > 0, totals, np.inf)).take(terms.strata)


@dataclass(frozen=True)
class Model:
    """One class against the rest, as some terms explain it."""

    terms: Design
    #: 1 for a row of the class, and 0 for any other.
    y: Floats
    weights: Floats
    log_odds: Floats
    is_fitted: bool = False

    @classmethod
    def fit(
        cls,
        terms: Design,
        y: Floats,
        weights: Floats,
        start: Floats | None = None,
        last_step: float = 1e-5,
    ) -> "Model":
        """Maximise the likelihood by Newton's method, adding multiples of the terms to ``start``.

        Where the terms separate some rows from the other class, their odds grow until they are as
        good as certain, and then they have no part in any test.
        """
        inside, outside = terms.by_stratum(weights * y), terms.by_stratum(weights * (1 - y))
        is_mixed = (inside > 0) & (outside > 0)
        if start is None:  # the answer, if there are only strata
            odds = np.log(np.where(is_mixed, inside, 1)) - np.log(np.where(is_mixed, outside, 1))
            odds = np.where(is_mixed, odds, np.where(inside > 0, np.inf, -np.inf))
            start = np.clip(odds, -50, 50).take(terms.strata)
        model, may_move = cls(terms, y, weights, start), is_mixed.take(terms.strata)
        for _ in range(200):
            step = model.step * may_move
            in_doubt = (weights > 0) & (np.abs(y - model.mean) >= _CERTAIN)
            reach = np.abs(step[in_doubt]).max(initial=0)
            if reach < 1e-9:
                break
            moved = cls(terms, y, weights, model.log_odds + step)
            # A long step can throw even a certain row to the wrong side.
            while np.abs(step).max() > 1 and moved.loss > model.loss + ROUNDING * model.loss:
                step = step / 2
                moved = cls(terms, y, weights, model.log_odds + step)
            model = moved
            if reach < last_step:  # the next would be about its square
                break
        return replace(model, is_fitted=True)

    @cached_property
    def mean(self) -> Floats:
        """Each row's chance of being in the class."""
        mean = 1 / (1 + np.exp(-np.clip(self.log_odds, -700, 700)))
        return np.where(np.abs(self.y - mean) < _CERTAIN, self.y, mean) if self.is_fitted else mean

    @cached_property
    def loss(self) -> float:
        return float((self.weights * np.logaddexp(0, (1 - 2 * self.y) * self.log_odds)).sum())

    @cached_property
    def variances(self) -> Floats:
        return self.weights * self.mean * (1 - self.mean)

    @property
    def residuals(self) -> Floats:
        return self.weights * (self.y - self.mean)

    @cached_property
    def _others(self) -> Floats:
        return _within_strata(self.terms, self.terms.others, self.variances)

    @cached_property
    def step(self) -> Floats:
        """Newton's change in the log odds, at a cost that does not grow with the strata."""
        residuals, rows = self.residuals, self._others
        step = _stratum_ratios(self.terms, residuals, self.variances)
        if len(rows):
            step += np.einsum("t,ti->i", np.einsum("ti,i->t", rows, residuals), rows)
        return step

    @property
    def shortfall(self) -> float:
        """The score statistic of the model's own terms, which is 0 at the likelihood's maximum."""
        return float((self.residuals * self.step).sum())

    @cached_property
    def basis(self) -> Floats:
        """Rows that span the terms. Under the variances, their squares sum to 1, products to 0."""
        # Nearly collinear terms need a second pass, or their rounding would count as variance.
        others = _within_strata(self.terms, self._others, self.variances)
        return np.concatenate([_across_strata(self.terms, self.variances), others])

    @property
    def vectors(self) -> Floats:
        """What a column is multiplied by to be tested: see `Sums.of`.

        What the terms could still explain is taken from the residuals, in case the fit fell short.
        """
        residuals = self.residuals - self.variances * self.step
        return np.concatenate([residuals[None], self.basis * self.variances])


@dataclass(frozen=True)
class Sums:
    """What the test needs of some columns x, under a model with variances W."""

    #: O - E.
    excess: Floats
    #: x′Wx.
    squares: Floats
    #: x′W times each row of the model's basis; a column for each x.
    projections: Floats

    @classmethod
    def of(cls, model: Model, sums: Floats, squares: Floats | None) -> "Sums":
        """Take ``model.vectors @ x``, and x′Wx unless every x is 0 or 1."""
        if squares is None:
            squares = sums[1] * np.sqrt(model.variances.sum())
        return cls(sums[0], squares, sums[1:])

    @cached_property
    def variance(self) -> Floats:
        """V, which is 0 for a column that the model's terms explain."""
        variance: Floats = self.squares - np.einsum(
            "t...,t...->...", self.projections, self.projections
        )
        return np.where(variance > ROUNDING * self.squares, variance, 0.0)

    def statistic(self) -> Floats:
        """Return (O - E)² / V for each column."""
        return self.excess**2 / np.where(self.variance > 0, self.variance, np.inf)

    def together(self, groups: Array, n_subsets: int, used: Array) -> tuple[Floats, Array]:
        """Return U′V⁻U and the rank of V for each group of ``used`` columns, which share no row.

        V is diagonal but for the projections, so Woodbury's identity spares inverting it.
        """
        columns = np.flatnonzero(used & (self.squares > 0))
        columns = columns[np.argsort(groups[columns], kind="stable")]
        counts = np.bincount(groups[columns], minlength=n_subsets)
        statistic, df, ends = np.zeros(n_subsets), counts.copy(), np.cumsum(counts)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            at = columns[ends[alike, None] - np.arange(count, 0, -1)]
            scales = np.sqrt(self.squares[at])
            u, projections = self.excess[at] / scales, self.projections.T[at] / scales[..., None]
            axes, cosines, _ = np.linalg.svd(projections, full_matrices=False)
            left, along = 1 - cosines**2, np.einsum("glt,gl->gt", axes, u)
            gains = 1 / np.where(left > ROUNDING, left, np.inf) - 1
            statistic[alike] = (u**2).sum(axis=1) + (gains * along**2).sum(axis=1)
            df[alike] -= (left <= ROUNDING).sum(axis=1)
        return np.where(df > 0, np.maximum(statistic, 0), 0.0), df
