"""One way of choosing, under the three selectors, ``chisift select`` and `compare`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array
from chisift.counting.counts import ClassCounts
from chisift.counting.families import with_families
from chisift.pipeline.preparation import warn_of_labels
from chisift.pipeline.scoring import score
from chisift.plan import Plan, Purpose
from chisift.selection.offers import Offer, TermOffer
from chisift.stats.ranking import Ranking
from chisift.stats.task import CHOSEN


@dataclass(frozen=True)
class Chosen:
    """The features of an offer that pass a rule."""

    offer: Offer
    ranking: Ranking
    #: Their numbers in the offer, best first.
    best: Array

    @cached_property
    def kept(self) -> Array:
        """Their numbers in the order in which they are given out."""
        return self.offer.in_order(self.best)

    @property
    def ranks(self) -> Array:
        """Their places among those that are given out, best first."""
        return np.argsort(self.kept)[np.searchsorted(np.sort(self.kept), self.best)]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.offer.notes, *self.ranking.notes]))


def offer(counts: ClassCounts, plan: Plan) -> Offer:
    """Return the features that a plan chooses among."""
    if plan.purpose is Purpose.INDICATORS:
        from chisift.selection.candidates import candidates

        return candidates(counts, plan.method, plan.analyzer, plan.pairs)
    if plan.kind != "text":
        return Offer(counts)
    counts = with_families(counts, plan.analyzer) if plan.method.families else counts
    return TermOffer(counts, analyzer=plan.analyzer)


def choose(counts: ClassCounts, plan: Plan) -> Chosen:
    """Rank what some counts offer, and apply the plan's rule."""
    offered = offer(counts, plan)
    if plan.purpose not in (Purpose.PARTIAL_FIT, Purpose.COMPARE):  # a part may well have one class
        warn_of_labels(offered.counts, plan.method)
    n_features = sum(table.n_features for table in offered.counts.tables)
    k = plan.rule.how_many(n_features)
    if k == n_features and plan.purpose is not Purpose.COMPARE:  # all are kept, in whatever order
        ranking = score(offered.counts, plan.method, min(k, CHOSEN), rule=plan.rule)
    else:
        # `Selector` shows the order of all its columns; elsewhere only that of the best is read.
        is_shown = plan.kind != "text" and plan.purpose in (Purpose.SELECT, Purpose.PARTIAL_FIT)
        ranking = score(offered.counts, plan.method, k, None if is_shown else k, plan.rule)
    return Chosen(offered, ranking, plan.rule.apply(ranking))
