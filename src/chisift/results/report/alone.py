"""What features score without the covariates or groups, to be set beside their own scores."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from chisift import pipeline
from chisift.arrays import Array
from chisift.pipeline.analysis import Analysis
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking, best_first

#: A feature has faded if it keeps less than this share of the score that it has alone.
_KEPT = 0.5
#: A score that chance would give more than one time in twenty shows no clear link.
_LOG10_ALPHA = np.log10(0.05)


class Explained(IntEnum):
    """How much of a feature's association the covariates explain. ``details.js`` words each."""

    LITTLE = 0
    MOST = 1
    REVERSED = 2
    NOTHING_TO_EXPLAIN = 3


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
    plain = unadjusted(analysis)
    method = replace(plain.method, combine=ranking.combine)
    return replace(ranking, alone=pipeline.score(plain.counts, method).score)


def faded(ranking: Ranking, shown: Array) -> Array:
    """Return the features that would be among those shown if they stood alone, but have faded."""
    if ranking.alone is None:
        return shown[:0]
    rivals: Array = np.setdiff1d(best_first(ranking.alone * ranking.eligible, len(shown)), shown)
    rivals = rivals[ranking.eligible[rivals] & (ranking.score < _KEPT * ranking.alone)[rivals]]
    return rivals.take(best_first(ranking.alone[rivals]))


def beside(given: Lists, plain: Lists) -> dict[str, Array]:
    """Return what a page says of the covariates, from the same rows with them and without."""
    alone, is_clear = plain.columns["score"], ~(given.columns["log10_p"] > _LOG10_ALPHA)
    cases = {
        Explained.NOTHING_TO_EXPLAIN: plain.columns["log10_p"] > _LOG10_ALPHA,
        Explained.REVERSED: is_clear & (given.absent != plain.absent),
        Explained.MOST: given.columns["score"] < _KEPT * alone,
    }
    explained = np.select([*cases.values()], [*cases], Explained.LITTLE)
    return {"alone": alone, "absent_alone": plain.absent, "explained": explained, "clear": is_clear}
