"""Ordering features, and the rules that say how many of them to keep."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.checks import number_between, one_of, whole_number


def best_first(values: Floats, n: int | None = None, columns: Array | None = None) -> Array:
    """Return the positions of the ``n`` largest values, or of all, best first.

    ``columns`` settles ties where the positions are not themselves the columns.
    """
    candidates = np.arange(len(values))
    if n is not None and 0 < n < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -n)[-n])
    if columns is not None:
        candidates = candidates[np.argsort(columns[candidates])]
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]


CONTROLS = ("fpr", "fdr", "fwe")
#: How many are kept where no rule is given.
FEATURES_KEPT, TERMS_KEPT = 10, 1000


@dataclass(frozen=True)
class Rule:
    """At most one of ``k``, ``percentile``, ``threshold`` and ``alpha``; ``default_k`` if none."""

    k: int | str | None = None
    percentile: float | None = None
    threshold: float | None = None
    alpha: float | None = None
    control: str = "fdr"
    default_k: int = FEATURES_KEPT

    def __post_init__(self) -> None:
        names = ("k", "percentile", "threshold", "alpha")
        if len(given := [name for name in names if getattr(self, name) is not None]) > 1:
            raise ValueError(
                f"Give one of k, percentile, threshold and alpha, not {' and '.join(given)}."
            )
        if self.k is not None and self.k != "all":
            whole_number("k, unless it is 'all',", self.k, least=0)
        for name, high in (("percentile", 100), ("alpha", 1), ("threshold", math.inf)):
            if name in given:
                number_between(name, getattr(self, name), -high if high == math.inf else 0, high)
        one_of("control", self.control, CONTROLS)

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

    def significant(self, log10_p: Floats, tested: Flags) -> Flags:
        """Return the tests that pass at ``alpha``, after the correction that ``control`` names."""
        n_tests = np.count_nonzero(tested)
        if not n_tests or not self.alpha:
            return np.zeros_like(tested)
        limit = math.log10(self.alpha / (1 if self.control == "fpr" else n_tests))
        if self.control != "fdr":
            return tested & (log10_p < limit)
        ordered = np.sort(log10_p[tested])  # Benjamini and Hochberg's step-up
        passing = ordered[ordered <= limit + np.log10(np.arange(1, n_tests + 1))]
        passed: Flags = tested & (log10_p <= passing.max(initial=-np.inf))
        return passed


def combine_for_terms(rule: Rule, has_rows: bool) -> str | None:
    """Return the best ``combine`` that can apply, for choosing terms when no method is named."""
    if not rule.by_rank:
        return None
    return "cover" if has_rows else "round_robin"
