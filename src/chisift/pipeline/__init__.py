"""The one path under every front end.

::

    plan = Plan.of(options, rows, purpose)
    counts = count(rows, plan)
    ranking = score(counts, plan.method)      # or: top(analysis), or choose(counts, plan)
"""

from chisift.pipeline.analysis import detail_columns, lookup, summary_columns, top
from chisift.pipeline.counting import add, check_strata, count, count_more
from chisift.pipeline.scoring import score

__all__ = [
    "add",
    "check_strata",
    "count",
    "count_more",
    "detail_columns",
    "lookup",
    "score",
    "summary_columns",
    "top",
]
