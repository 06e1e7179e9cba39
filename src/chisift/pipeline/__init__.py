"""The one path under every front end.

::

    plan = Plan.of(options, rows, purpose)
    counts = count(rows, plan)
    ranking = score(counts, plan.method)      # or: top(analysis), or choose(counts, plan)
"""

from chisift.pipeline.analysis import feature_columns, lookup, top
from chisift.pipeline.counting import add, check_strata, count, count_more
from chisift.pipeline.scoring import score

__all__ = [
    "add",
    "check_strata",
    "count",
    "count_more",
    "feature_columns",
    "lookup",
    "score",
    "top",
]
