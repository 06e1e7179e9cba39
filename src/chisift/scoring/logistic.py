"""Rao's score test: (O - E)² / V, with E from a logistic model of what is known already."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, read_only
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


def orthonormal(terms: Floats, weights: Floats) -> Floats:
    """Return rows that span the terms, whose weighted squares sum to 1 and products to 0.

    The first term is the constant, and so is the first row. Collinear terms add no row.
    """
    total = weights.sum()
    if not total > 0:
        return np.zeros((1, len(weights)))
    constant = np.full((1, len(weights)), total**-0.5)
    if len(terms) == 1:
        return constant
    rest, sizes = terms[1:], np.einsum("ti,ti,i->t", terms[1:], terms[1:], weights)
    rest = rest - np.einsum("ti,i->t", rest, weights)[:, None] / total
    rest /= np.sqrt(np.where(sizes > 0, sizes, np.inf))[:, None]
    spreads, axes = np.linalg.eigh((rest * weights) @ rest.T)
    kept = spreads > ROUNDING / 1000
    return np.concatenate([constant, (axes[:, kept] / np.sqrt(spreads[kept])).T @ rest])


@dataclass(frozen=True)
class Model:
    """One class against the rest, as some terms explain it."""

    terms: Floats
    #: 1 for a row of the class, and 0 for any other.
    y: Floats
    weights: Floats
    log_odds: Floats
    is_fitted: bool = False

    @classmethod
    def fit(
        cls,
        terms: Floats,
        y: Floats,
        weights: Floats,
        start: Floats | None = None,
        last_step: float = 1e-5,
    ) -> "Model":
        """Maximise the likelihood by Newton's method, adding multiples of the terms to ``start``.

        Where the terms separate some rows from the other class, their odds grow until they are as
        good as certain, and then they have no part in any test.
        """
        if start is None:
            inside, outside = (weights * y).sum(), (weights * (1 - y)).sum()
            with np.errstate(divide="ignore"):
                start = np.full(len(y), np.clip(np.log(inside) - np.log(outside), -50, 50))
        model = cls(terms, y, weights, start)
        for _ in range(200):
            step = np.einsum("t,ti->i", model.slopes, model.basis)
            in_doubt = (weights > 0) & (np.abs(y - model.mean) >= _CERTAIN)
            reach = np.abs(step[in_doubt]).max(initial=0)
            if reach < 1e-9:
                break
            moved = cls(terms, y, weights, model.log_odds + step)
            while reach > 1 and moved.loss > model.loss + ROUNDING * model.loss:
                step, reach = step / 2, reach / 2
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

    @cached_property
    def basis(self) -> Floats:
        return orthonormal(self.terms, self.variances)

    @cached_property
    def slopes(self) -> Floats:
        """O - E of each row of the basis, which is 0 once the model is fitted."""
        slopes: Floats = np.einsum("ti,i->t", self.basis, self.weights * (self.y - self.mean))
        return slopes

    @property
    def vectors(self) -> Floats:
        """What a column is multiplied by to be tested: see `Sums.of`."""
        residuals = self.weights * (self.y - self.mean)
        return np.concatenate([residuals[None], self.basis * self.variances])


@dataclass(frozen=True)
class Sums:
    """What the test needs of some columns x, under a model with variances W."""

    #: O - E.
    excess: Floats
    #: x′Wx.
    squares: Floats
    #: x′W times each row of the model's basis; a column for each x.
    shadows: Floats

    @classmethod
    def of(cls, model: Model, sums: Floats, squares: Floats | None) -> "Sums":
        """Take ``model.vectors @ x``, and x′Wx unless every x is 0 or 1."""
        if squares is None:
            squares = sums[1] * np.sqrt(model.variances.sum())
        return cls(sums[0], squares, sums[1:])

    @cached_property
    def variance(self) -> Floats:
        """V, which is 0 for a column that the model's terms explain."""
        variance: Floats = self.squares - np.einsum("t...,t...->...", self.shadows, self.shadows)
        return np.where(variance > ROUNDING * self.squares, variance, 0.0)

    def statistic(self) -> Floats:
        """Return (O - E)² / V for each column."""
        return self.excess**2 / np.where(self.variance > 0, self.variance, np.inf)

    def together(self, groups: Array, n_groups: int, used: Array) -> tuple[Floats, Array]:
        """Return U′V⁻U and the rank of V for each group of ``used`` columns, which share no row.

        V is diagonal but for the shadows, so Woodbury's identity spares inverting it.
        """
        columns = np.flatnonzero(used & (self.squares > 0))
        columns = columns[np.argsort(groups[columns], kind="stable")]
        counts = np.bincount(groups[columns], minlength=n_groups)
        statistic, df, ends = np.zeros(n_groups), counts.copy(), np.cumsum(counts)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            at = columns[ends[alike, None] - np.arange(count, 0, -1)]
            scales = np.sqrt(self.squares[at])
            u, shadows = self.excess[at] / scales, self.shadows.T[at] / scales[..., None]
            axes, cosines, _ = np.linalg.svd(shadows, full_matrices=False)
            left, along = 1 - cosines**2, np.einsum("glt,gl->gt", axes, u)
            gains = 1 / np.where(left > ROUNDING, left, np.inf) - 1
            statistic[alike] = (u**2).sum(axis=1) + (gains * along**2).sum(axis=1)
            df[alike] -= (left <= ROUNDING).sum(axis=1)
        return np.where(df > 0, np.maximum(statistic, 0), 0.0), df
