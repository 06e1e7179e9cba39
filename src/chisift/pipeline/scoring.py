"""From counts to a ranking."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from chisift.arrays import Floats
from chisift.counting.counts import ClassCounts
from chisift.errors import noting_warnings
from chisift.pipeline.counting import RemoteCounts
from chisift.pipeline.preparation import prepare
from chisift.selection.rules import SelectionRule
from chisift.stats.method import Method
from chisift.stats.rank import rank
from chisift.stats.ranking import Ranking
from chisift.stats.task import CHOSEN


def score(
    counts: ClassCounts,
    method: Method,
    k: int = CHOSEN,
    n_ranked: int | None = None,
    rule: SelectionRule | None = None,
) -> Ranking:
    """Score every feature.

    ``cover`` and ``forward`` choose ``k`` of them, and at least ``n_ranked`` are put in order.
    ``rule`` is the one that the caller is about to apply, if any.
    """
    with noting_warnings() as heard:
        unmerged = replace(method, merge=False) if method.merge else method
        task = replace(prepare(counts, unmerged), k=k, n_ranked=n_ranked)
        if isinstance(counts, RemoteCounts):
            ranking = counts.source.rank(task, counts.plan)
        else:
            ranking = rank(task)
        if method.merge:
            ranking = _after_merging(ranking, rank(prepare(counts, method)))
    ranking = replace(ranking, warnings=heard)
    if rule is not None and (rule.alpha is not None or ranking.is_by_p):
        # The rule needs them now, so the rows need not be read again to see that they are the same.
        ranking.log10_p  # noqa: B018
    elif (test := ranking.test) and (exact := test.exact) and task.rows is counts.data is not None:
        checked = partial(_from_the_same_rows, counts, exact)
        ranking = replace(ranking, test=replace(test, exact=checked))
    return ranking


def _from_the_same_rows(counts: ClassCounts, log10_p: Callable[[], Floats]) -> Floats:
    """P-values are worked out when they are read, which may be long after the rows were counted."""
    counts.check_rows()
    return log10_p()


def _after_merging(before: Ranking, after: Ranking) -> Ranking:
    """Return the merged columns' scores, with the p-values and order from before the merging."""
    test = after.test and before.test and replace(after.test, exact=lambda: before.log10_p)
    return replace(after, test=test, merit=before.merit, corrected=before.corrected)
