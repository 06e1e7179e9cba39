"""Choosing among a shortlist, for a combiner that needs rows where they do not all fit."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array
from chisift.measures.rank import rank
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
    table, method = task.table, task.method
    is_table = table.kind == "categories"
    way = "max" if is_table or method.is_adjusted else "round_robin"
    name = method.name
    if method.is_adjusted and not method.measure.takes_given:  # only its combiner allows for them
        name = "chi2_categorical" if is_table else "chi2_docs"
    alone = rank(replace(task, method=replace(method, name=name, combine=way), n_ranked=None))
    features = np.sort(alone.best(max(_CANDIDATES * task.k, _FEWEST)))
    entries = float(len(features))
    if not is_table:
        entries = Crosstab.of(table, Counted.DOC_FREQ).totals[features].sum() / table.weight
    n_bytes = table.n_rows * (_ENTRY_COST * entries + _CLASS_COST * len(table.classes))
    return alone, features, min(budget(method.memory_limit) / n_bytes, 1.0)


def spread(chosen: Ranking, features: Array, alone: Ranking) -> Ranking:
    """Return a ranking of a shortlist as one of all the features; the others follow, at 0."""
    score, first = np.zeros(len(alone.score)), features[chosen.best()]
    score[features] = chosen.score
    rest = alone.best()
    order = np.concatenate([first, rest[~np.isin(rest, first)]])
    return replace(
        alone,
        method=chosen.method,
        combine=chosen.combine,
        score=score,
        order=order,
        test=None,
        merit=None,
        why_no_pvalues=None,
    )
