"""Choosing the engine for the input: in memory, or Dask."""

from typing import TYPE_CHECKING, Any

from chisift.counting.matrices import as_rows
from chisift.counting.plan import Plan
from chisift.counting.table import Table
from chisift.inputs.foreign import is_dask
from chisift.inputs.labels import as_labelling
from chisift.results.scores import Scores
from chisift.scoring.request import Request
from chisift.scoring.scoring import score_table, warn_of_one_class

if TYPE_CHECKING:
    from chisift.text.counting import TextPlan


def plan_for(request: Request, bins: int) -> Plan:
    """Return the least counting that answers a request."""
    missing = request.missing or "level"
    return Plan(request.wanted, request.categorical, bins, missing, n_threads=request.n_threads)


def count_rows(plan: "Plan | TextPlan", X: Any, y: Any, sample_weight: Any) -> Table:
    """Count a matrix, a table or texts, wherever they live."""
    if is_dask(X):
        from chisift.distributed.counting import count_collection

        return count_collection(plan, X, y, sample_weight)
    return plan.count(X, y, sample_weight)


def score_rows(
    request: Request, plan: Plan, X: Any, y: Any, sample_weight: Any, names: Any = None
) -> tuple[Table, Scores]:
    """Count and score a matrix or a table."""
    request.require_labels(y is not None)
    y, rows = y if request.measure.needs_labels else None, None
    if is_dask(X):
        request.refuse_if_rows_needed("a Dask collection")
    if request.needs_rows:
        matrix = plan.read(X)
        labelling = as_labelling(y, matrix.shape[0], sample_weight)
        table = plan.count_read(matrix, labelling)
        rows = (as_rows(matrix), labelling)
    else:
        table = count_rows(plan, X, y, sample_weight)
    table = table.named(names)
    warn_of_one_class(table, request)
    return table, score_table(table, request, rows)
