"""The rules that say which features to keep."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.errors import Message, Option, UsageError, number_between, one_of, warn, whole_number
from chisift.options import CONTROLS, RuleOptions
from chisift.stats.ranking import Ranking, Test, best_first


@dataclass(kw_only=True)
class SelectionRule(RuleOptions):
    """One of ``k``, ``percentile``, ``threshold`` and ``alpha``; else the best ``default_k``."""

    default_k: int = 10

    def __post_init__(self) -> None:
        names = ("k", "percentile", "threshold", "alpha")
        if len(given := [name for name in names if getattr(self, name) is not None]) > 1:
            raise UsageError(
                "Give one of the rules: only one of {k}, {percentile}, {threshold} and {alpha} "
                "can apply, not {one} and {two}.",
                one=Option(given[0]),
                two=Option(given[1]),
            )
        if self.k is not None and self.k != "all":
            whole_number(Message("{k}, unless it is 'all',"), self.k, least=0)
        for name, high in (("percentile", 100), ("alpha", 1), ("threshold", math.inf)):
            if name in given:
                number_between(name, getattr(self, name), -high if high == math.inf else 0, high)
        one_of("control", self.control, CONTROLS)
        if self.control != SelectionRule.control and self.alpha is None:
            raise UsageError("{control} needs a level. Give it with {alpha}.")

    @property
    def by_rank(self) -> bool:
        """Whether the rule needs only the order of the features."""
        return self.threshold is None and self.alpha is None

    def how_many(self, n_features: int) -> int:
        """Return the number to keep, for a rule that goes by rank."""
        if self.percentile is not None:  # as many as SelectPercentile keeps of distinct scores
            share = Fraction(str(self.percentile)) / 100
            return max(math.ceil((n_features - 1) * share), math.floor(n_features * share))
        if self.k == "all":
            return n_features
        return min(n_features, self.default_k if self.k is None else int(self.k))

    def apply(self, ranking: Ranking) -> Array:
        """Return the features that pass, best first."""
        if self.by_rank:
            if self.k not in (None, "all") and int(self.k or 0) > len(ranking):
                template = "{k} is more than the {n:,} features, so all are kept."
                warn(template, k=Option("k", self.k), n=len(ranking))
            return ranking.best(self.how_many(len(ranking)))
        if self.threshold is not None and ranking.order is None:
            passing = ranking.for_threshold >= self.threshold
        elif self.threshold is not None:
            raise UsageError(
                "{how} gives an order, so {threshold} has no meaning. Use {k} or {percentile}.",
                how=Option("combine", ranking.combine),
            )
        elif ranking.test is not None:
            tested = (
                ranking.eligible if ranking.tested is None else ranking.tested & ranking.eligible
            )
            passing = self._significant(ranking.log10_p, tested)
            if not passing.any():
                self._warn_if_out_of_reach(ranking.test, int(np.count_nonzero(tested)))
        elif ranking.why_no_pvalues:
            raise UsageError("{alpha} has no meaning here. {why}", why=ranking.why_no_pvalues)
        else:
            raise UsageError(
                "{title} has no p-values, so {alpha} has no meaning. Use {k} or {percentile}; "
                "or a chi2 or g2 method with {combine:joint} or {combine:max}.",
                title=ranking.title,
            )
        kept = np.flatnonzero(passing & ranking.eligible)
        return kept[best_first(ranking.sort_key[kept])]

    def _level(self, n_tests: int) -> float:
        """Return the p-value that a feature needs if it is the only one to pass."""
        return (self.alpha or 0) / (1 if self.control == "fpr" else max(n_tests, 1))

    def _warn_if_out_of_reach(self, test: Test, n_tests: int) -> None:
        if test.exact and self.alpha and 10**test.least_log10_p > self._level(n_tests):
            warn(
                "Nothing is kept, and there are too few groups or matched rows for a feature to "
                "pass by itself: no p-value can be under {least:.2g}, and {alpha} asks for "
                "{level:.2g} here. Add more of them, or choose by {k}.",
                least=min(10**test.least_log10_p, 1),
                alpha=Option("alpha", self.alpha),
                level=self._level(n_tests),
            )

    def _significant(self, log10_p: Floats, tested: Flags) -> Flags:
        """Return the tests that pass at ``alpha``, after the correction that ``control`` names."""
        n_tests = np.count_nonzero(tested)
        if not n_tests or not self.alpha:
            return np.zeros_like(tested)
        limit = math.log10(self._level(int(n_tests)))
        if self.control != "fdr":
            return tested & (log10_p < limit)
        ordered = np.sort(log10_p[tested & (log10_p <= math.log10(self.alpha) + 1e-9)])
        steps = np.log10(np.arange(1, len(ordered) + 1))  # Benjamini and Hochberg's step-up
        passing = ordered[ordered <= limit + steps]
        passed: Flags = tested & (log10_p <= passing.max(initial=-np.inf))
        return passed
