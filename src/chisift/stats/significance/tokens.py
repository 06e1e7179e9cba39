"""The test of a term's share of the tokens, in which rows and not tokens are the replicates.

For a term that has a share θ of the tokens, each row's value is its residual x - θ · length. The
class's sum of those is tested by shuffling the rows.

References
----------
Cochran (1977), Sampling Techniques, third edition, chapter 6, for the variance of a ratio.

Lijffijt, Nevalainen, Säily, Papapetrou, Puolamäki and Mannila (2016), Significance testing of word
frequencies in corpora, Digital Scholarship in the Humanities 31, 374–397.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Floats, divide
from chisift.counting.cells import Sums
from chisift.counting.moments import Moments, about_mean
from chisift.stats.significance.comparison import Comparison, UnitTable
from chisift.stats.significance.permutation import (
    BestClass,
    choose_classes,
    count_tests,
    log10_tails,
    nulls_of,
    tested,
)
from chisift.stats.significance.sparse_sums import adding
from chisift.stats.significance.strata import Strata


def best_class_of_tokens(
    sums: Sums,
    sizes: Floats,
    tokens: Floats,
    moments: Moments,
    *,
    multilabel: bool = False,
    n_threads: int | None = None,
) -> BestClass:
    """Test each term's sum in its best class against the class's share of tokens.

    Parameters
    ----------
    sums, sizes, moments, multilabel
        As for `permutation.best_class`. The moments have their ``lengths`` and ``products``.
    tokens
        The tokens in each class.
    """
    assert moments.lengths is not None
    mean_length = float(moments.lengths.mean[0]) or 1.0
    # The class is chosen as if each had rows of average length, and tested with its real rows.
    n_tests = count_tests(int(np.count_nonzero(sizes)), multilabel)
    excess, _, chosen = choose_classes(sums, tokens / mean_length, moments, n_tests, n_threads)
    at, everyone = chosen.astype(np.intp), mean_length * float(moments.lengths.n[0])
    balance = tokens[at] * (1 - tokens[at] / everyone)
    inflation = _unequal_lengths(sizes / moments.lengths.n, tokens / everyone)[at]
    nulls = Residuals.of(moments).nulls(sizes[at], inflation, n_threads)
    return tested(excess, nulls, balance, n_tests, n_threads)


class TokenStrata:
    """The same test within strata, each of which has its own θ.

    A small stratum tells θ only roughly, which shrinks its residuals. So neither the variance nor p
    is ever less than Cochran, Mantel and Haenszel's test gives for independent tokens.
    """

    def __init__(self, table: UnitTable, lengths: Moments) -> None:
        """Take sums of x to x⁴ and of x · length, and the moments of all the rows' lengths."""
        self._table, self._rows = table, Strata(table)
        self._independent, cells = Strata(table.of_tokens()), self._rows.cells
        self._strata = at = np.repeat(np.arange(len(cells.starts) - 1), np.diff(cells.starts))
        self._by_column = adding(cells.columns, np.ones(len(at)), table.n_columns)
        *powers, products = cells.values
        n, tokens = self._rows.totals[at], self._independent.totals[at]
        fields = np.array([n, *about_mean(n, *powers), *table.rows[:, cells.columns]])
        self._residuals = Residuals.in_strata(Moments(fields, lengths, products), at, tokens)

    def compare(self, c: int) -> Comparison:
        """Compare class ``c`` with the rest."""
        table, found = self._table, self._independent.compare(c)
        shares = (divide(each.sizes_of(c), each.totals) for each in (self._rows, self._independent))
        sizes, inflation = self._rows.sizes_of(c), _unequal_lengths(*shares)
        by_cell = self._residuals.nulls(sizes[self._strata], inflation[self._strata])
        nulls = np.asarray(self._by_column @ by_cell)
        least = self._rows.least_log10_p(c)

        def log10_p(at: Array) -> Floats:
            logs = log10_tails(found.excess[at], nulls[at], table.n_threads)
            logs = np.where(nulls[at, 0] > 0, logs, -np.inf)
            return np.maximum(np.maximum(logs, found.log10_p(at)), least)

        variance = np.maximum(found.variance, nulls[:, 0]) * (found.variance > 0)
        return replace(found, variance=variance, log10_p=log10_p, least_log10_p=least)


class Residuals(NamedTuple):
    """The moments of each term's residuals, and the gap between the values of their sum."""

    moments: Moments
    gaps: Floats

    @classmethod
    def of(cls, moments: Moments) -> "Residuals":
        """The variance is exact; the shape is taken as if count and length were independent."""
        lengths, products = moments.lengths, moments.products
        assert lengths is not None
        assert products is not None
        n, mean, m2, m3, m4, low, high = moments.fields
        _, mean_length, l2, l3, l4, shortest, longest = lengths.fields
        share = divide(mean, mean_length + np.zeros(len(n)))
        apart = m2 + share**2 * l2
        variance = apart - 2 * share * (products - n * mean * mean_length)
        variance *= variance > 1e-10 * apart
        kept = divide(variance, apart)
        third = (m3 - share**3 * l3) * kept
        fourth = (m4 + share**4 * l4 + divide(6 * share**2 * m2 * l2, n)) * kept
        bounds = low - share * longest, high - share * shortest
        residuals = Moments(np.array([n, np.zeros(len(n)), variance, third, fourth, *bounds]))
        # Counts move in steps, which the lengths blur too little to matter for a rare term.
        return cls(residuals, divide(m2 * kept, n * (mean - low)))

    @classmethod
    def in_strata(cls, moments: Moments, strata: Array, tokens: Floats) -> "Residuals":
        """Take the moments of some terms in some strata, which have so many tokens.

        A stratum's lengths have a spread of their own, and the shape of all the rows' lengths.
        """
        assert moments.lengths is not None
        squares = np.bincount(strata, moments.products)[strata]
        spread, fields = (
            squares - tokens**2 / moments.n,
            np.tile(moments.lengths.fields, len(strata)),
        )
        fields[2:5] *= divide(np.maximum(spread, 0), fields[2])
        fields[:2] = moments.n, tokens / moments.n
        return cls.of(replace(moments, lengths=Moments(fields)))

    def nulls(self, sizes: Floats, inflation: Floats, n_threads: int | None = 1) -> Floats:
        """Return the null of their sum in a class of so many rows."""
        nulls = nulls_of(self.moments, sizes, inflation, n_threads)
        nulls[:, 5] = np.maximum(nulls[:, 5], nulls[:, 0] * self.gaps)
        return nulls


def _unequal_lengths(of_rows: Floats, of_tokens: Floats) -> Floats:
    """Return the factor on the cumulants for a class that has these shares of the rows and tokens.

    Shuffling takes every residual to vary alike. A count's variance grows with its row's length or,
    if rows have habits, with the square of that. The worst of the three is taken.
    """
    linear = divide(of_tokens * (1 - of_tokens), of_rows * (1 - of_rows))
    squares = divide(of_tokens**2, of_rows) + divide((1 - of_tokens) ** 2, 1 - of_rows)
    return np.maximum(np.maximum(linear, divide(linear**2, squares)), 1.0)
