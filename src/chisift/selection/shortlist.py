"""Choosing among a shortlist, for a combiner that needs rows where they do not all fit."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array
from chisift.runtime.resources import budget
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task

#: Features on the shortlist for each that is to be chosen, and the fewest.
_CANDIDATES, _FEWEST = 10, 2000
#: Bytes at the peak of gathering and choosing: for an entry, and for a row in a class.
_ENTRY_COST, _CLASS_COST = 100, 80


def shortlist(task: Task) -> tuple[Ranking, Array, float]:
    """Return a ranking from the counts alone, its best features, and the share of rows that fit."""
    table, request = task.table, task.method
    way = "max" if request.categorical else "round_robin"
    alone = replace(task, method=replace(request, combine=way), n_ranked=None).ranking()
    features = np.sort(alone.best(max(_CANDIDATES * task.k, _FEWEST)))
    entries = float(len(features))
    if not request.categorical:
        entries = Crosstab.of(table, Counted.DOC_FREQ).totals[features].sum() / table.weight
    n_bytes = table.n_rows * (_ENTRY_COST * entries + _CLASS_COST * len(table.classes))
    return alone, features, min(budget(request.memory_limit) / n_bytes, 1.0)


def spread(chosen: Ranking, features: Array, alone: Ranking) -> Ranking:
    """Return a ranking of a shortlist as one of all the features; the others follow, at 0."""
    score, first = np.zeros(len(alone.score)), features[chosen.best()]
    score[features] = chosen.score
    rest = alone.best()
    order = np.concatenate([first, rest[~np.isin(rest, first)]])
    return replace(alone, combine=chosen.combine, score=score, test=None, order=order)
