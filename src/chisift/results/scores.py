"""One score for each feature."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.table import names_at
from chisift.errors import warn
from chisift.results.tabular import Tabular
from chisift.scoring.rules import Rule, best_first
from chisift.scoring.tails import log10_pvalues, pvalues
from chisift.strings import Strings

#: The usual least expected count for the chi-squared distribution to be trusted.
LEAST_EXPECTED = 5


@dataclass(frozen=True)
class Test:
    """How scores become p-values."""

    df: int | Array
    least_expected: Floats
    #: The number of tests that the score is the best of.
    tries: int = 1

    def df_of(self, features: Array | slice) -> int | Array:
        return self.df if isinstance(self.df, int) else self.df[features]


class Scores(Tabular):
    """The score of every feature, in the order of the columns. Made by `chisift.score`.

    Printed or converted, it is a table of the features best first.

    Attributes:
        method: The measure's name.
        combine: How the classes were combined; ``None`` if the measure needs no labels.
        score: Shape ``(n_features,)``, like all the arrays here.
        eligible: Which features passed ``min_df`` and ``max_df``. The others score 0, rank last,
            are never selected and are left out of tables.
    """

    _shown = 20

    def __init__(
        self,
        method: str,
        combine: str | None,
        score: Floats,
        names: Strings | None,
        occurs: Flags,
        eligible: Flags | None = None,
        test: Test | None = None,
        turns: Array | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.method, self.combine = method, combine
        self.score = score if eligible is None else np.where(eligible, score, 0.0)
        self.eligible = np.ones(len(score), np.bool_) if eligible is None else eligible
        self._names, self._occurs, self._test = names, occurs, test
        self._turns, self._n_threads = turns, n_threads

    @cached_property
    def features(self) -> Array:
        """The features' names, or their column numbers if they have none."""
        return names_at(self._names, np.arange(len(self.score)))

    @cached_property
    def pvalue(self) -> Floats | None:
        """P-values; 0 below about 1e-308, and ``None`` where there is no test."""
        return self._pvalues(slice(None))

    @cached_property
    def log10_pvalue(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows; ``None`` where there is no test."""
        return None if self._test is None else self._log10_p(slice(None))

    @cached_property
    def df(self) -> Array | None:
        """Degrees of freedom; ``None`` where there is no test."""
        return None if self._test is None else np.full(len(self.score), self._test.df, np.int64)

    @cached_property
    def low_expected(self) -> Flags | None:
        """Which features have an expected count under 5, too few to trust their p-values."""
        if self._test is None:
            return None
        return self._test.least_expected < LEAST_EXPECTED * (1 - 1e-12)

    @cached_property
    def ranking(self) -> Array:
        """Column numbers, best first. Ties go to the earlier column."""
        return best_first(self._merit)

    def select(
        self,
        k: int | str | None = None,
        *,
        percentile: float | None = None,
        threshold: float | None = None,
        alpha: float | None = None,
        control: str = "fdr",
    ) -> Array:
        """Return the column numbers that one rule keeps, best first. See `chisift.Selector`."""
        return self._kept(Rule(k, percentile, threshold, alpha, control))

    def plot(self, n: int = 20) -> Any:
        """Return a Matplotlib figure with a bar for each of the best ``n`` features."""
        from chisift.report.plots import bar_charts

        best = self._columns(n)
        return bar_charts({self._title(): (best["feature"], best["score"])}, self.method)

    def _kept(self, rule: Rule) -> Array:
        if rule.by_rank:
            if rule.k not in (None, "all") and int(rule.k or 0) > len(self):
                warn(
                    "k={k} is more than the {n:,} features, so all are kept.", k=rule.k, n=len(self)
                )
            return best_first(self._merit, rule.how_many(len(self)))
        if rule.threshold is not None and self._turns is None:
            passing = self.score >= rule.threshold
        elif rule.alpha is not None and self.log10_pvalue is not None:
            passing = rule.significant(self.log10_pvalue, self._occurs & self.eligible)
        else:
            raise ValueError(
                f"{self._title()} has no p-values, so alpha has no meaning. Use k or percentile; "
                "or a chi2 or g2 method with combine='joint' or 'max'."
                if rule.alpha is not None
                else f"combine={self.combine!r} gives an order, so threshold has no meaning. "
                "Use k or percentile."
            )
        kept = np.flatnonzero(passing & self.eligible)
        return kept[best_first(self._merit[kept])]

    @property
    def _merit(self) -> Floats:
        """What the ranking goes by: the turn taken, log p if df differs, or else the score."""
        merit = self.score
        if self._turns is not None:
            merit = np.zeros(len(merit))
            merit[self._turns] = np.arange(len(self._turns), 0, -1)
        elif self._test is not None and np.ptp(self._test.df) > 0:
            merit = -log10_pvalues(self.score, self._test.df, self._n_threads)
        return merit if self.eligible.all() else np.where(self.eligible, merit, -np.inf)

    def _pvalues(self, features: Array | slice) -> Floats | None:
        if self._test is None:
            return None
        p = pvalues(self.score[features], self._test.df_of(features), self._n_threads)
        return p if self._test.tries == 1 else np.minimum(p * self._test.tries, 1.0)

    def _log10_p(self, features: Array | slice) -> Floats:
        score = self.score[features]
        if self._test is None:
            return np.full(len(score), np.nan)
        logs = log10_pvalues(score, self._test.df_of(features), self._n_threads)
        return np.minimum(logs + math.log10(self._test.tries), 0.0)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.eligible))

    def _title(self) -> str:
        return self.method if self.combine is None else f"{self.method} ({self.combine})"

    def _columns(self, n_rows: int | None = None) -> dict[str, Array]:
        best = best_first(self._merit, len(self) if n_rows is None else min(n_rows, len(self)))
        columns = {
            "rank": np.arange(1, len(best) + 1),
            "feature": names_at(self._names, best),
            "score": self.score[best],
            "log10_p": self._log10_p(best),
        }
        if self.df is not None and self.low_expected is not None:
            columns |= {"df": self.df[best], "low_expected": self.low_expected[best]}
        return columns
