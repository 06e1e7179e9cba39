"""The one path under every front end: count, score, choose. It settles every default."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Wanted
from chisift.counting.merging import merge
from chisift.counting.plan import LevelOptions, Pass, Plan
from chisift.counting.table import Table
from chisift.errors import warn
from chisift.inputs.frames import is_dask
from chisift.inputs.rows import Rows
from chisift.scoring.evidence import Evidence
from chisift.scoring.lists import Listing, Lists, class_lists
from chisift.scoring.ranking import Ranking, Rule
from chisift.scoring.readings import as_read
from chisift.scoring.registry import Counted
from chisift.scoring.request import Request
from chisift.text.counting import TextPlan, require_terms
from chisift.text.options import TermOptions

#: The method for each kind of data, and the one that `compare` and `TextSelector` choose terms by.
METHODS = {"matrix": "chi2", "text": "chi2_docs", "categories": "chi2_categorical"}
FOR_CHOOSING_TERMS = "info_gain", "cover"
#: What `compare` tries.
RIVALS = (
    "chi2",
    "chi2_docs",
    "chi2_docs:cover",
    "chi2_tf",
    "info_gain",
    ":".join(FOR_CHOOSING_TERMS),
)
RIVALS_FOR_CATEGORIES = ("chi2_categorical", "info_gain_categorical", "cramers_v")
#: How many are kept where no rule is given, and how many a combiner orders with care.
FEATURES_KEPT, TERMS_KEPT, ORDERED = 10, 1000, 1000


@dataclass(frozen=True)
class Options:
    """What is asked of some rows. ``terms`` is ``None`` unless they are texts."""

    request: Request
    terms: TermOptions | None = None
    levels: LevelOptions = LevelOptions()  # noqa: RUF009 - it is frozen
    label_bins: int | None = None
    #: Lists by class show each feature's rows, whatever the method reads.
    for_lists: bool = False


@dataclass(frozen=True)
class Selection:
    """The features that a rule kept, best first, and the ranking that it went by."""

    ranking: Ranking
    best: Array

    @property
    def columns(self) -> Array:
        """The same features, in the order of the data."""
        return np.sort(self.best)


@runtime_checkable
class Remote(Protocol):
    """Rows that are counted where they lie."""

    def counted_by(self, plan: Plan | TextPlan) -> Table: ...


def settle(
    request: Request, kind: str, rule: Rule | None = None, lacking_rows: str | None = None
) -> Request:
    """Return a request with its method, for someone who has a ``rule`` to choose by or none.

    ``lacking_rows`` names what stands in for the rows, if they cannot be read again.
    """
    if request.method is None:
        method, combine = METHODS[kind], request.combine
        if kind == "matrix" and request.conditional:
            method = METHODS["text"]
        if (
            kind == "text"
            and rule
            and rule.by_rank
            and not (combine or request.yates or request.exact or request.conditional)
        ):
            method, combine = FOR_CHOOSING_TERMS
            combine = "round_robin" if lacking_rows else combine
        request = replace(request, method=method, combine=combine)
    if lacking_rows:
        request.refuse_if_rows_needed(lacking_rows)
    return request


def count(
    source: Rows | Iterable[Rows] | Remote,
    options: Options,
    *,
    everything: bool = False,
    keep_terms: bool = False,
    earlier: Table | None = None,
) -> Pass:
    """Read rows once, for what the request needs or for ``everything`` of its kind.

    With ``keep_terms`` the pass can give the matrix of its texts. The rows add to ``earlier``.
    """
    request, plan = options.request, _plan(options, everything, keep_terms, earlier)
    if isinstance(source, Rows) and not everything:
        request.require_labels(source.y is not None)
        source = source if request.measure.needs_labels else replace(source, y=None)
    if isinstance(source, Rows) and is_dask(source.X):
        from chisift.distributed.counting import Collection

        source = Collection(source)
    if isinstance(source, Remote):
        request.refuse_if_rows_needed("a Dask collection")
        counted = Pass(source.counted_by(plan))
    else:
        counted = plan.count([source] if isinstance(source, Rows) else source)
    table = counted.table
    if earlier is not None and isinstance(plan, TextPlan):
        table = plan.within_budget(merge([earlier, table]))
    elif earlier is not None:
        table = merge([earlier, replace(table, names=earlier.names)])
    return replace(counted, table=require_terms(table))


def score(counted: Pass, request: Request, k: int = ORDERED, more_to_come: bool = False) -> Ranking:
    """Score every feature, for someone who will keep at most ``k``."""
    return evidence(counted, request, k, more_to_come).ranking()


def choose(counted: Pass, request: Request, rule: Rule, more_to_come: bool = False) -> Selection:
    """Keep the features that pass a rule. Of terms, only those kept are sure to be ranked."""
    n_features, are_terms = counted.table.n_features, counted.table.kind == "text"
    default = TERMS_KEPT if are_terms else FEATURES_KEPT
    k = rule.how_many(n_features, default)
    if k == n_features:  # all are kept, whatever their order
        ranking = score(counted, request, min(k, ORDERED), more_to_come)
    else:
        ranking = replace(evidence(counted, request, k, more_to_come), only_k=are_terms).ranking()
    return Selection(ranking, ranking.keep(rule, default))


def top(counted: Pass, request: Request, listing: Listing) -> Lists:
    """List the features that mark each class. Unless named, the method is one of presence."""
    kind = "categories" if counted.table.kind == "categories" else "text"
    return class_lists(evidence(counted, settle(request, kind)), listing)


def evidence(counted: Pass, request: Request, k: int = 0, more_to_come: bool = False) -> Evidence:
    """Check that a pass can answer a request. One class is no surprise if more rows will come."""
    table = counted.table
    request.check_against(table)
    has_one_class = table.labelled and not table.multilabel and np.count_nonzero(table.sizes) == 1
    if has_one_class and request.measure.needs_labels and not more_to_come:
        warn("{y} has only one class, so no feature tells classes apart: all score 0, with p = 1.")
    counted = as_read(counted, request) if table.levels else counted
    return Evidence(counted.table, request, counted.rows, k)


def _plan(
    options: Options, everything: bool, keep_terms: bool, earlier: Table | None
) -> Plan | TextPlan:
    """Return the least counting that will do."""
    request = options.request
    wanted, holds = Wanted() if everything else request.wanted, request.needs_rows
    wanted = replace(wanted, presence=True) if options.for_lists else wanted
    if options.terms is None:
        levels = options.levels if request.categorical else None
        is_real = request.measure.counts is Counted.VALUES
        edges = earlier.levels.edges if earlier and earlier.levels else None
        return Plan(wanted, levels, edges, request.n_threads, holds, is_real)
    plan = TextPlan(
        options.terms, wanted, request.memory_limit, request.n_threads, holds, keep_terms
    )
    return replace(plan, min_df=request.min_df, max_df=request.max_df) if everything else plan
