"""What any test of one class gives, if it allows for covariates or groups or is of a trend."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Floats

RATIO = ("log_ratio", "log_ratio_low", "log_ratio_high")
ODDS_RATIO = ("log_odds_ratio", "log_odds_ratio_low", "log_odds_ratio_high")
DIFFERENCE = ("difference", "difference_low", "difference_high")
SLOPE = ("slope", "slope_low", "slope_high")
#: The means, in the class and outside it, that a ratio or a difference comes from.
MEANS = ("mean_in", "mean_out")
#: The columns of each effect size and its 95% limits. Of those that a result has, the first leads.
EFFECT_SIZES = (RATIO, ODDS_RATIO, DIFFERENCE, SLOPE)


def effect_size_in(names: Collection[str]) -> tuple[str, str, str] | None:
    """Return the leading effect size among some columns, if they have any."""
    return next((each for each in EFFECT_SIZES if each[0] in names), None)


@dataclass(frozen=True)
class AdjustedTest:
    """One class against the rest, for each column: a feature, or a level of one."""

    #: U², over its variance V, and U itself, which is positive where a column marks the class.
    statistic: Floats
    score_vector: Floats
    #: Each feature's statistic and degrees of freedom, with all its levels together.
    by_feature: tuple[Floats, Array]
    #: Gives log₁₀ p of some columns; and lowers each feature's least log₁₀ p to this class's.
    log10_p: Callable[[Array], Floats]
    lower: Callable[[Floats], None]
    #: Gives some columns' effect sizes, which have the sign of U.
    effects: Callable[[Array], dict[str, Array]]
    #: No p-value can be smaller, as there are only so many ways to shuffle the labels.
    least_log10_p: float = -math.inf


def lower_to(log10_p: Callable[[Array], Floats], least: Floats) -> None:
    """Do `AdjustedTest.lower` for a test that has one column for each feature."""
    np.minimum(least, log10_p(np.arange(len(least))), out=least)
