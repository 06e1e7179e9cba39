"""Cochran, Mantel and Haenszel's test of a class against the rest, within strata, from counts.

The statistic is U² / V, without a correction for continuity.

References
----------
Mantel and Haenszel (1959), Statistical aspects of the analysis of data from retrospective studies
of disease, Journal of the National Cancer Institute 22, 719–748.

Landis, Heyman and Koch (1978), Average partial association in three-way contingency tables,
International Statistical Review 46, 237–254.
"""

import numpy as np

from chisift.arrays import Array, Floats, divide, own, ranks_of
from chisift.counting.cells import Sums
from chisift.kernels.permutation import NULL_FIELDS, add_strata
from chisift.stats.significance.comparison import Comparison, UnitTable, least_log10_p
from chisift.stats.significance.levels import Covariance, together
from chisift.stats.significance.permutation import log10_tails
from chisift.stats.significance.sparse_sums import adding, column_sums


class Strata:
    """A table whose units have strata, with the sums of each stratum."""

    def __init__(self, table: UnitTable) -> None:
        assert table.strata is not None
        self._table, self._stratum_of = table, ranks_of(table.strata)
        #: Each stratum's size.
        self.totals = np.bincount(self._stratum_of, table.sizes * table.is_whole) / 1
        to_strata = adding(self._stratum_of, table.is_whole, len(self.totals))
        powers = [each.to_scipy(table.n_columns) for each in table.powers]
        self._of_units, powers = powers[0], [to_strata @ each for each in powers]
        # Odd powers can cancel, so the squares say which cells there are.
        self._sums, pattern = powers[0], powers[min(1, len(powers) - 1)]
        if len(powers) > 1 and pattern.nnz:
            at = np.repeat(np.arange(len(self.totals)), np.diff(pattern.indptr)), pattern.indices
            values = np.array([each.sorted_indices()[at] for each in powers])
        else:
            values = pattern.data[None] if pattern.nnz else np.empty((len(powers), 0))
        #: Each stratum's cells, with a row of values for each of the table's powers.
        self.cells = Sums.of(pattern)._replace(values=values)

    def sizes_of(self, c: int) -> Floats:
        """Return the size of a class in each stratum."""
        sizes = self._table.sizes * (self._table.classes == c)
        return np.bincount(self._stratum_of, sizes, len(self.totals)) / 1

    def least_log10_p(self, c: int) -> float:
        """Return log₁₀ of the least p-value that so many ways to shuffle a class allow."""
        sizes = self.sizes_of(c)
        is_mixed = (sizes > 0) & (sizes < self.totals)
        return least_log10_p(self.totals[is_mixed], sizes[is_mixed])

    def compare(self, c: int) -> Comparison:
        """Compare class ``c`` with the rest."""
        table, totals, at = self._table, self.totals, self._stratum_of
        is_own, nulls = table.classes == c, np.zeros((table.n_columns, NULL_FIELDS))
        sizes = self.sizes_of(c)
        is_mixed = (sizes > 0) & (sizes < totals)
        bounds = own(table.rows) if len(table.rows) else np.outer([0, 1], np.ones(table.n_columns))
        add_strata(*self.cells, totals, sizes, *bounds, nulls)
        share = divide(sizes, totals) * is_mixed
        inside = column_sums(self._of_units, is_own * (is_mixed - share)[at])
        outside = column_sums(self._sums, share) - column_sums(self._of_units, is_own * share[at])
        variance, least = nulls[:, 0].copy(), self.least_log10_p(c)
        excess = (inside - outside) * (variance > 0)

        def log10_p(columns: Array) -> Floats:
            return np.maximum(log10_tails(excess[columns], nulls[columns], table.n_threads), least)

        balances, joint = share * (totals - sizes), None
        if table.features is not None:
            factors = divide(balances, totals - 1)  # which turn each Sxx into a variance
            terms = [(self._sums, -divide(factors, totals))]
            covariance = Covariance.of(table.features, column_sums(self._sums, factors), terms)
            statistic, df, logs = together(
                covariance, excess, nulls, log10_p(np.arange(len(nulls)))
            )
            joint = statistic, df, np.maximum(logs, least)
        weights = np.full(len(nulls), balances.sum())
        return Comparison(inside, outside, variance, weights, log10_p, least, joint)
