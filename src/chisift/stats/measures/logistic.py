"""Rao's score test: (O - E)² / V, with E from a logistic model of what is known already.

Fitting a constant for each stratum of m rows would inflate the slopes and the statistic by about
m / (m - 1), so the model is conditioned on each stratum's number of cases. For matched pairs that
is exactly conditional logistic regression, and with strata alone it is Mantel and Haenszel's test.

References
----------
Breslow and Day (1980), Statistical Methods in Cancer Research, volume 1, chapter 7.

Hájek (1964), Asymptotic theory of rejective sampling with varying probabilities from a finite
population, Annals of Mathematical Statistics 35, 1491–1523, for the covariance within a stratum.

Rao, Scott and Skinner (1998), Quasi-score tests with survey data, Statistica Sinica 8, 1059–1070.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.data.classes import DesignMatrix
from chisift.kernels.conditional import EXACT_SIZE, ROUNDING, condition_on_totals
from chisift.stats.significance.levels import Covariance

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A row for each stratum: dense if they are few.
Table: TypeAlias = "Floats | csr_array[np.float64]"
#: A chance this near to a row's label is as good as certain.
_CERTAIN = 1e-8
#: Up to so many strata, a feature's levels are tested without iterating.
FEW_STRATA = 16
#: The most Newton steps on the exact conditional likelihood, and the longest that is safe to take.
_REFINEMENTS, _LONGEST_REFINEMENT = 6, 3


def column_products(a: Table, b: Table) -> Floats:
    """Return the dot product of each column of one table with the same column of another."""
    return np.asarray(np.ones(a.shape[0]) @ (a * b))


def _logistic(log_odds: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))
    return chances


def within_strata(terms: DesignMatrix, measurements: Floats, weights: Floats) -> Floats:
    """Return orthonormal rows for what some measurements add to the strata; none if collinear."""
    if not len(measurements):
        return measurements
    sizes = np.einsum("ti,ti,i->t", measurements, measurements, weights)
    rest = np.array([x - terms.ratios(x * weights, weights) for x in measurements])
    rest /= np.sqrt(np.where(sizes > 0, sizes, np.inf))[:, None]
    # With `@`, the threads of BLAS would spin long afterwards, on the cores that the tests need.
    spreads, axes = np.linalg.eigh(np.einsum("ti,ui->tu", rest * weights, rest))
    kept = spreads > ROUNDING / 1000
    rows: Floats = np.einsum("tu,ti->ui", axes[:, kept] / np.sqrt(spreads[kept]), rest)
    return rows


def _inflation(terms: DesignMatrix, counts: Floats, variances: Floats | float) -> Floats | float:
    """Return Hájek's factor for each row's stratum: m / (m - 1), if its m variances are equal."""
    if terms.n_strata == 1:
        return 1.0
    totals, squares = terms.totals(counts * variances), terms.totals(counts * variances**2)
    share = np.minimum(squares / np.maximum(totals**2, 1e-300), 0.5)
    factors: Floats = 1 / (1 - share)
    return factors.take(terms.strata)


@dataclass(frozen=True)
class Model:
    """One class against the rest, as some terms explain it."""

    terms: DesignMatrix
    #: 1 for a row of the class, and 0 for any other.
    y: Floats
    weights: Floats
    log_odds: Floats
    #: Whether the weights are sampling weights, and not frequencies.
    is_sampled: bool = False
    #: If so, how many observed rows each row stands for.
    repeats: Floats | float = 1.0
    is_fitted: bool = False

    @classmethod
    def fit(
        cls,
        terms: DesignMatrix,
        y: Floats,
        weights: Floats,
        is_sampled: bool = False,
        start: Floats | None = None,
        last_step: float = 1e-5,
        repeats: Floats | float = 1.0,
    ) -> "Model":
        """Maximise the likelihood by Newton's method, adding multiples of the terms to ``start``.

        Where the terms separate some rows from the other class, their odds grow until they are as
        good as certain, and then they have no part in any test.
        """
        inside, outside = terms.totals(weights * y), terms.totals(weights * (1 - y))
        is_mixed = (inside > 0) & (outside > 0)
        if start is None:  # the answer, if there are only strata
            odds = np.log(np.where(is_mixed, inside, 1)) - np.log(np.where(is_mixed, outside, 1))
            odds = np.where(is_mixed, odds, np.where(inside > 0, np.inf, -np.inf))
            start = np.clip(odds, -50, 50).take(terms.strata)
        model = cls(terms, y, weights, start, is_sampled, repeats)
        may_move = is_mixed.take(terms.strata)
        for _ in range(200):
            step = model.step * model.inflation * may_move
            in_doubt = (weights > 0) & (np.abs(y - model.mean) >= _CERTAIN)
            reach = np.abs(step[in_doubt]).max(initial=0)
            if reach < 1e-9:
                break
            moved = replace(model, log_odds=model.log_odds + step)
            # A long step can throw even a certain row to the wrong side.
            while np.abs(step).max() > 1 and moved.loss > model.loss + ROUNDING * model.loss:
                step = step / 2
                moved = replace(model, log_odds=model.log_odds + step)
            model = moved
            if reach < last_step:  # the next would be about its square
                break
        return model

    def settled(self) -> "Model":
        """Return the model with Hájek's variances, less the rows that are as good as certain."""
        return replace(self, is_fitted=True)

    def conditioned(self) -> "Model":
        """Return the model that columns are tested under, once it is fitted.

        `inflation` only approximates the chances in a small stratum of more than two rows, and over
        thousands of strata the error would show. So those are found exactly, and the slopes follow.
        """
        model, log_odds = self.settled(), self.log_odds
        if self.terms.n_strata == 1 or self.is_sampled or not len(self.terms.measurements):
            return model
        counts, table = self.weights * (model.variances > 0), np.empty((EXACT_SIZE + 2,) * 2)
        for _ in range(_REFINEMENTS):
            chances, exact = _logistic(log_odds / self.inflation), np.full(len(counts), np.nan)
            condition_on_totals(*self.terms.members, counts, self.y, chances, table, exact)
            with np.errstate(divide="ignore"):
                exact = np.where(np.isnan(exact), log_odds, np.log(exact / (1 - exact)))
            model = replace(model, log_odds=exact)
            if not 1e-6 < np.abs(step := model.step * (counts > 0)).max() < _LONGEST_REFINEMENT:
                break
            log_odds = log_odds + step * self.inflation
        return model

    @property
    def _counts(self) -> Floats:
        return np.where(self.weights > 0, self.repeats, 0.0) if self.is_sampled else self.weights

    @cached_property
    def mean(self) -> Floats:
        """Each row's chance of being in the class."""
        mean = _logistic(self.log_odds)
        return np.where(np.abs(self.y - mean) < _CERTAIN, self.y, mean) if self.is_fitted else mean

    @cached_property
    def inflation(self) -> Floats | float:
        """What conditioning on the strata multiplies each row's slopes and variance by."""
        spreads = self.mean * (1 - self.mean) if self.is_fitted else 1.0
        return _inflation(self.terms, self._counts, spreads)

    @cached_property
    def loss(self) -> float:
        losses = np.logaddexp(0, (1 - 2 * self.y) * self.log_odds)
        return float((self.weights / self.inflation * losses).sum())

    @cached_property
    def variances(self) -> Floats:
        return self.weights * self.inflation * self.mean * (1 - self.mean)

    @property
    def residuals(self) -> Floats:
        return self.weights * (self.y - self.mean)

    @cached_property
    def _measurements(self) -> Floats:
        return within_strata(self.terms, self.terms.measurements, self.variances)

    @cached_property
    def step(self) -> Floats:
        """Newton's change in the log odds, before `inflation`."""
        residuals, rows = self.residuals, self._measurements
        step = self.terms.ratios(residuals, self.variances)
        if len(rows):
            step += np.einsum("t,ti->i", np.einsum("ti,i->t", rows, residuals), rows)
        return step

    @property
    def shortfall(self) -> float:
        """The score statistic of the model's own terms, which is 0 at the likelihood's maximum."""
        return float((self.residuals * self.step).sum())

    @cached_property
    def basis(self) -> Floats:
        """Rows that span what the measurements add to the strata, orthonormal under `variances`."""
        # Nearly collinear terms need a second pass, or their rounding would count as variance.
        return within_strata(self.terms, self._measurements, self.variances)

    @property
    def vectors(self) -> Floats:
        """What a column is multiplied by to be tested: W, the residuals, and W times the basis.

        What the terms could still explain is taken from the residuals, in case the fit fell short.
        """
        residuals = self.residuals - self.variances * self.step
        return np.concatenate([[self.variances, residuals], self.basis * self.variances])

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of its stratum's variance."""
        totals = self.terms.totals(self.variances)
        return self.variances / np.where(totals > 0, totals, np.inf).take(self.terms.strata)

    @cached_property
    def trials(self) -> Floats:
        """The rows as independent Bernoulli trials, whose sum has the score's variance.

        For each row: its mean, its number of trials, the factor on its value, and its `shares`.
        """
        factors = np.broadcast_to(self.inflation, len(self.y))
        if self.is_sampled:  # fitting its stratum's constant shrinks a residual by its leverage
            counts = np.where(self.weights > 0, self.repeats, 1)
            factors = np.where(self.weights > 0, self.weights, 1) / counts
            factors /= np.maximum(1 - self.shares / counts, 0.01)
        return np.array([self.mean, self.weights / factors, factors, self.shares])

    @property
    def sandwich_fillings(self) -> tuple[Floats, Floats]:
        """Two estimates of the variance of each row's residual, under sampling weights.

        The model's fails if the weights depend on the class, and the observed one if a feature is
        rare, so a test takes whichever gives it the greater variance.
        """
        scales = self.weights * self.trials[2]
        return scales * self.mean * (1 - self.mean), scales * (self.y - self.mean) ** 2


@dataclass(frozen=True)
class ModelSums:
    """What the test needs of some columns x, under a model with variances W."""

    #: The score vector U, which is O - E.
    score_vector: Floats
    #: x′Wx.
    squares: Floats
    #: x′W times each row of the model's basis; a column for each x.
    projections: Floats
    #: What the model's terms leave of x′Wx; 0 for a column that they explain.
    information: Floats
    #: The variance of U: the information or, under sampling weights, a sandwich estimate.
    variance: Floats
    #: For levels, x′W in each stratum, over the root of the stratum's total W.
    by_stratum: "Table | None"

    @classmethod
    def of(
        cls,
        score_vector: Floats,
        squares: Floats,
        projections: Floats,
        between: Floats,
        by_stratum: "Table | None" = None,
    ) -> "ModelSums":
        """Take the sums, where ``between`` is the part of x′Wx that the strata explain."""
        left = squares - between - np.einsum("tj,tj->j", projections, projections)
        left = np.where(left > ROUNDING * squares, left, 0.0)
        return cls(score_vector, squares, projections, left, left, by_stratum)

    def statistic(self) -> Floats:
        """Return U² / V for each column."""
        return self.score_vector**2 / np.where(self.variance > 0, self.variance, np.inf)

    def together(self, features: Array, n_features: int, used: Flags) -> tuple[Floats, Array]:
        """Return U′V⁻U and the rank of V for each feature, over those of its levels ``used``."""
        assert self.by_stratum is not None
        table, used = self.by_stratum, used & (self.squares > 0)
        if isinstance(table, np.ndarray) or table.shape[0] <= FEW_STRATA:
            dense = table if isinstance(table, np.ndarray) else table.toarray()
            statistic, df = self._by_woodbury(dense, features, n_features, used)
        else:
            statistic, df = self._by_iterating(table, features, n_features, used)
        if self.variance is not self.information:  # Rao and Scott's mean design effect
            model, sandwich = (
                np.bincount(features[used], each[used] / self.squares[used], n_features)
                for each in (self.information, self.variance)
            )
            statistic = statistic * model / np.where(sandwich > 0, sandwich, np.inf)
        return np.where(df > 0, np.maximum(statistic, 0), 0.0), df

    def _by_woodbury(
        self, by_stratum: Floats, features: Array, n_features: int, used: Flags
    ) -> tuple[Floats, Array]:
        """V is diagonal but for a few projections, so Woodbury's identity spares inverting it."""
        columns, terms = np.flatnonzero(used), np.concatenate([by_stratum, self.projections]).T
        columns = columns[np.argsort(features[columns], kind="stable")]
        counts = np.bincount(features[columns], minlength=n_features)
        statistic, df, ends = np.zeros(n_features), counts.copy(), np.cumsum(counts)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            at = columns[ends[alike, None] - np.arange(count, 0, -1)]
            scales = np.sqrt(self.squares[at])
            u, projections = self.score_vector[at] / scales, terms[at] / scales[..., None]
            axes, cosines, _ = np.linalg.svd(projections, full_matrices=False)
            left, along = 1 - cosines**2, np.einsum("glt,gl->gt", axes, u)
            gains = 1 / np.where(left > ROUNDING, left, np.inf) - 1
            statistic[alike] = (u**2).sum(axis=1) + (gains * along**2).sum(axis=1)
            df[alike] -= (left <= ROUNDING).sum(axis=1)
        return statistic, df

    def _by_iterating(
        self, by_stratum: "csr_array[np.float64]", features: Array, n_features: int, used: Flags
    ) -> tuple[Floats, Array]:
        """The rank is that given the strata alone, which can only err on the safe side."""
        from scipy.sparse import csr_array

        tables = by_stratum, csr_array(self.projections)
        parts = [(table, np.full(table.shape[0], -1.0)) for table in tables]
        whole, of_strata = (Covariance.of(features, self.squares, p) for p in (parts, parts[:1]))
        statistic = whole.statistic(self.score_vector, self.information, used)
        df, lacking = of_strata.df(self.information, used), (0, n_features - len(statistic))
        return np.pad(statistic, lacking), np.pad(df, lacking)
