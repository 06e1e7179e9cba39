"""From counts to a ranking."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from chisift.arrays import Floats
from chisift.counting.counts import ClassCounts
from chisift.errors import noting_warnings
from chisift.pipeline.counting import RemoteCounts
from chisift.pipeline.preparation import prepare
from chisift.stats.method import Method
from chisift.stats.rank import rank
from chisift.stats.ranking import Ranking
from chisift.stats.task import CHOSEN


def score(
    counts: ClassCounts, method: Method, k: int = CHOSEN, n_ranked: int | None = None
) -> Ranking:
    """Score every feature.

    ``cover`` and ``forward`` choose ``k`` of them, and at least ``n_ranked`` are put in order.
    """
    with noting_warnings() as heard:
        task = replace(prepare(counts, replace(method, merge=False)), k=k, n_ranked=n_ranked)
        if isinstance(counts, RemoteCounts):
            ranking = counts.source.rank(task, counts.plan)
        else:
            ranking = rank(task)
        if method.merge:
            ranking = _after_merging(ranking, rank(prepare(counts, method)))
    if (test := ranking.test) and (exact := test.exact) and task.rows is counts.data is not None:
        ranking = replace(
            ranking, test=replace(test, exact=partial(_from_the_same_rows, counts, exact))
        )
    return replace(ranking, warnings=heard)


def _from_the_same_rows(counts: ClassCounts, log10_p: Callable[[], Floats]) -> Floats:
    """P-values are worked out when they are read, which may be long after the rows were counted."""
    counts.check_rows()
    return log10_p()


def _after_merging(before: Ranking, after: Ranking) -> Ranking:
    """Return the merged columns' scores, with the p-values and order from before the merging."""
    test = after.test and before.test and replace(after.test, exact=lambda: before.log10_p)
    return replace(after, test=test, merit=before.merit, corrected=before.corrected)
