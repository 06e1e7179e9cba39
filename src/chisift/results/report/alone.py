"""What features score without the covariates or groups, to be set beside their own scores."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Flags, Floats
from chisift.pipeline.analysis import Analysis
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking, best_first

#: A link is weaker if it keeps less than this share of the score that it has alone.
_KEPT = 0.5
#: A score that chance would give more than one time in twenty shows no clear link.
_LOG10_ALPHA = np.log10(0.05)


class Explained(IntEnum):
    """What allowing for covariates or groups does to a link. ``details.js`` words each.

    The link is clear in the first four, and only there does a page give it a direction.
    """

    REMAINS = 0
    WEAKER = 1
    REVERSED = 2
    REVEALED = 3
    GONE = 4
    NEVER_THERE = 5


def explained(
    given: tuple[Floats, Floats], alone: tuple[Floats, Floats], is_turned: Flags | np.bool_
) -> Array:
    """Judge features by their scores and log₁₀ p, allowing for the design and alone."""
    is_clear, was_clear = (~(log10_p > _LOG10_ALPHA) for _, log10_p in (given, alone))
    cases = {
        Explained.NEVER_THERE: ~is_clear & ~was_clear,
        Explained.GONE: ~is_clear,
        Explained.REVEALED: ~was_clear,
        Explained.REVERSED: is_turned,
        Explained.WEAKER: given[0] < _KEPT * alone[0],
    }
    return np.select([*cases.values()], [*cases], Explained.REMAINS)


def unadjusted(analysis: Analysis) -> Analysis:
    """Return the analysis by the same method when it allows for no covariates and no groups."""
    counts = analysis.counts
    counts = replace(counts, data=counts.data and replace(counts.data, given=None))
    method = replace(analysis.method, conditional=False, grouped=False)
    return replace(analysis, counts=counts, method=method)


def with_alone(analysis: Analysis, ranking: Ranking) -> Ranking:
    """Return a ranking that has the scores standing alone, if it allows for anything."""
    if ranking.alone is not None or not analysis.method.is_adjusted:
        return ranking
    bare = unadjusted(analysis)
    plain = pipeline.score(bare.counts, replace(bare.method, combine=ranking.combine))
    found = explained((ranking.score, ranking.log10_p), (plain.score, plain.log10_p), np.False_)
    return replace(ranking, alone=plain.score, explained=found)


def faded(ranking: Ranking, shown: Array) -> Array:
    """Return the features that would be among those shown if they stood alone, but have faded."""
    if ranking.alone is None:
        return shown[:0]
    has_faded = ranking.score < _KEPT * ranking.alone
    if ranking.explained is not None:
        has_faded = ranking.explained == Explained.GONE
    rivals: Array = np.setdiff1d(best_first(ranking.alone * ranking.eligible, len(shown)), shown)
    rivals = rivals[ranking.eligible[rivals] & has_faded[rivals]]
    return rivals.take(best_first(ranking.alone[rivals]))


def beside(given: Lists, plain: Lists) -> dict[str, Array]:
    """Return what a page says of the covariates, from the same rows with them and without."""
    ours, theirs = ((each.columns["score"], each.columns["log10_p"]) for each in (given, plain))
    found = explained(ours, theirs, given.absent != plain.absent)
    return {"alone": plain.columns["score"], "absent_alone": plain.absent, "explained": found}
