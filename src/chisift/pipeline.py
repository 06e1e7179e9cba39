"""The one path under every front end: count, score, choose. It settles every default."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from chisift.arrays import Array
from chisift.counting.cells import Wanted
from chisift.counting.merging import merge
from chisift.counting.plan import LevelOptions, Pass, Plan
from chisift.counting.table import Table, names_at
from chisift.errors import Option, UsageError, noting_warnings, warn
from chisift.inputs.frames import is_dask
from chisift.inputs.rows import Rows, warn_of_indexes
from chisift.listing.lists import (
    Listing,
    Lists,
    class_lists,
    has_top,
    in_every_class,
    marked_classes,
    term_numbers,
)
from chisift.scoring.cautions import warn_of_data, warn_of_sums
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking, SelectionRule
from chisift.scoring.readings import as_read
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task
from chisift.selection.shortlist import shortlist, spread
from chisift.significance.fisher import log10_adjusted
from chisift.text.analyzer import Analyzer
from chisift.text.counting import TextPlan, require_terms
from chisift.text.matrix import Terms
from chisift.text.reading import term_of

if TYPE_CHECKING:
    from chisift.distributed.sampling import Cut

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
    "chi2_docs:forward",
)
RIVALS_FOR_CATEGORIES = (
    "chi2_categorical",
    "info_gain_categorical",
    "cramers_v",
    "chi2_categorical:forward",
)
#: How many are kept where no rule is given, and how many a combiner orders with care.
FEATURES_KEPT, TERMS_KEPT, ORDERED = 10, 1000, 1000


@dataclass(frozen=True)
class Options:
    """What is asked of some rows. ``terms`` is ``None`` unless they are texts."""

    request: Method
    terms: Analyzer | None = None
    levels: LevelOptions = LevelOptions()  # noqa: RUF009 - it is frozen
    label_bins: int | None = None
    #: Lists by class show each feature's rows, whatever the method reads.
    for_lists: bool = False
    #: As in scikit-learn, nothing is said of values that look like measurements.
    is_silent: bool = False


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

    def sampled(self, cut: "Cut") -> Rows: ...


@dataclass(frozen=True, kw_only=True)
class RemotePass(Pass):
    """A pass whose rows stayed where they lie, for a combiner that will need a sample of them."""

    source: Remote
    options: Options


def settle(
    request: Method, kind: str, rule: SelectionRule | None = None, lacking_rows: str | None = None
) -> Method:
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


def rivals(categorical: bool, conditional: bool) -> tuple[str, ...]:
    """Return the methods that `compare` tries; with covariates, those that allow for them."""
    method = METHODS["categories" if categorical else "text"]
    if conditional:
        return method, f"{method}:forward"
    return RIVALS_FOR_CATEGORIES if categorical else RIVALS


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
    with noting_warnings() as heard:
        return replace(_counted(source, options, everything, keep_terms, earlier), warnings=heard)


def score(
    counted: Pass,
    request: Method,
    k: int = ORDERED,
    more_to_come: bool = False,
    only_k: bool = False,
) -> Ranking:
    """Score every feature for someone who keeps ``k`` at most; with ``only_k``, sees no others."""
    with noting_warnings() as heard:
        found = replace(evidence(counted, request, k, more_to_come), only_k=only_k)
        if not more_to_come:
            warn_of_data(found)
        ranking = (
            _on_a_sample(counted, found) if isinstance(counted, RemotePass) else found.ranking()
        )
        return replace(ranking, warnings=heard)


def choose(
    counted: Pass, request: Method, rule: SelectionRule, more_to_come: bool = False
) -> Selection:
    """Keep the features that pass a rule. Of terms, only those kept are sure to be ranked."""
    n_features, are_terms = counted.table.n_features, counted.table.kind == "text"
    default = TERMS_KEPT if are_terms else FEATURES_KEPT
    k = rule.how_many(n_features, default)
    keeps_all = k == n_features  # whatever their order
    ordered = min(k, ORDERED) if keeps_all else k
    ranking = score(counted, request, ordered, more_to_come, are_terms and not keeps_all)
    return Selection(ranking, ranking.keep(rule, default))


def kind_of_lists(table: Table) -> str:
    """Return the kind whose default method lists go by: for a matrix too, that of presence."""
    return "categories" if table.kind == "categories" else "text"


def top(counted: Pass, request: Method, listing: Listing) -> Lists:
    """List the features that mark each class."""
    with noting_warnings() as heard:
        found = evidence(counted, settle(request, kind_of_lists(counted.table)))
        warn_of_data(found)
        return replace(class_lists(found, listing), warnings=heard)


def lookup(counted: Pass, request: Method, wanted: object, listing: Listing) -> Lists:
    """List one feature or several, by name or number, in every class."""
    several = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    if not (named := list(dict.fromkeys(several))):
        raise ValueError("There is nothing to look up. Name at least one feature.")
    table = counted.table
    if table.kind == "text":  # each by the rules that made the terms, or else as typed
        options = Analyzer.of_settings(table.settings, counted.tokenizer)
        terms = [term_of(str(each), options) for each in named]
        occurs = term_numbers(table, terms) < table.n_features
        named = list(dict.fromkeys(np.where(occurs, terms, list(map(str, named))).tolist()))
    found = evidence(counted, settle(request, kind_of_lists(table)))
    return in_every_class(found, listing, named)


def details(
    counted: Pass, request: Method, ranking: Ranking, features: Array, briefly: bool = False
) -> dict[str, Array]:
    """Return how some columns were read, or which class features mark; then effects and q."""
    columns: dict[str, Array] = {}
    if ranking.readings is not None:
        columns["read_as"] = np.array(ranking.readings, object)[features]
    elif has_top(ranking.method) and counted.table.levels is None:
        columns = marked_classes(Task(counted.table, request, counted.rows), features, not briefly)
    if not briefly:
        has_q = ranking.test is not None and not ranking.test.is_fitted
        tested = ranking.tested & ranking.eligible & has_q
        log10_p = ranking.log10_valid if has_q else ranking.score
        columns["log10_q"] = log10_adjusted(log10_p, tested)[features]
    return columns


def evidence(counted: Pass, request: Method, k: int = 0, more_to_come: bool = False) -> Task:
    """Check that a pass can answer a request. One class is no surprise if more rows will come."""
    table = counted.table
    request.check_against(table)
    has_one_class = table.labelled and not table.multilabel and np.count_nonzero(table.sizes) == 1
    if has_one_class and request.measure.needs_labels and not more_to_come:
        warn("{y} has only one class, so no feature tells classes apart: all score 0, with p = 1.")
    if table.levels:  # without k, it is the levels that will be listed
        counted = as_read(counted, request, in_full=not k)
    return Task(counted.table, request, counted.rows, k)


def _counted(
    source: Rows | Iterable[Rows] | Remote,
    options: Options,
    everything: bool,
    keep_terms: bool,
    earlier: Table | None,
) -> Pass:
    request, plan = options.request, _plan(options, everything, keep_terms, earlier)
    if isinstance(source, Rows) and not everything:
        request.require_labels(source.y is not None)
        source = source if request.measure.needs_labels else replace(source, y=None)
    if isinstance(source, Rows):
        warn_of_indexes(source)
    if options.label_bins is not None and request.measure.needs_labels:
        source = with_binned_labels(source, options.label_bins)
    if isinstance(source, Rows) and is_dask(source.X):
        from chisift.distributed.counting import Collection

        source = Collection(source)
    if isinstance(source, Remote):
        request.refuse_if_rows_needed("a cluster", can_sample=True)
        table = source.counted_by(replace(plan, holds_rows=False))
        counted = (
            RemotePass(table, source=source, options=options) if request.needs_rows else Pass(table)
        )
    else:
        counted = plan.count([source] if isinstance(source, Rows) else source)
    table = counted.table
    adds_values = table.kind == "matrix" and request.measure.counts is Counted.SUMS
    if adds_values and isinstance(source, Rows) and not (everything or options.is_silent):
        warn_of_sums(source.X, request.measure.name)
    if earlier is not None and isinstance(plan, TextPlan):
        table = plan.within_budget(merge([earlier, table]))
    elif earlier is not None:
        table = merge([earlier, replace(table, names=earlier.names)])
    return replace(counted, table=require_terms(table, counted.ready_made))


def _on_a_sample(counted: RemotePass, whole: Task) -> Ranking:
    """Shortlist from the counts of all the rows, and choose on as many as the budget holds."""
    from chisift.distributed.sampling import Cut

    table, request, options = whole.table, whole.method, counted.options
    alone, features, share = shortlist(whole)
    terms = options.terms and table.names and Terms.of(table.names.take(features), options.terms)
    rows = counted.source.sampled(
        Cut(
            features,
            names_at(table.names, features).tolist(),
            share,
            request.random_state,
            terms or None,
            request.categorical,
        )
    )
    if share < 1:
        warn(
            "{how} chose among the best {features:,} features on a sample of {n:,} of the {all:,} "
            "rows ({seed}), which {memory_limit} sets.",
            how=Option("combine", request.combine),
            features=len(features),
            n=rows.y.n_rows,
            all=table.n_rows,
            seed=Option("random_state", request.random_state),
        )
    request = replace(request, min_df=None, max_df=None)
    levels = replace(options.levels, numeric=None, nominal=None)
    sample = count(rows, Options(request, None, levels, is_silent=True))
    return spread(score(sample, request, min(whole.k, len(features)), True), features, alone)


def with_binned_labels(source: Rows | Iterable[Rows] | Remote, n_bins: int) -> Rows:
    """Return rows, which must come all at once, with their labels cut into classes."""
    from chisift.counting.bins import binned_labels

    rows = source if isinstance(source, Rows | Remote) else next(iter(source))
    if isinstance(rows, Remote) or is_dask(rows.y):
        raise UsageError(
            "{label_bins} needs all the labels at once, which a cluster does not have. "
            "Cut them into classes first, at edges of your choice."
        )
    return replace(rows, y=binned_labels(rows.y, rows.sample_weight, n_bins))


def _plan(
    options: Options, everything: bool, keep_terms: bool, earlier: Table | None
) -> Plan | TextPlan:
    """Return the least counting that will do."""
    request = options.request
    wanted, holds = Wanted() if everything else request.wanted, request.needs_rows
    wanted = replace(wanted, doc_freq=True) if options.for_lists or holds else wanted
    if options.terms is None:
        levels = options.levels if request.categorical else None
        if levels is None and options.levels.names_columns:
            raise UsageError(
                "{numeric} and {nominal} have no meaning for {it!r}. Leave them out, or use "
                "{method:chi2_categorical}.",
                it=request.method,
            )
        is_real = request.measure.counts is Counted.VALUES
        edges = earlier.levels.edges if earlier and earlier.levels else None
        return Plan(wanted, levels, edges, request.n_threads, holds, is_real)
    plan = TextPlan(
        options.terms, wanted, request.memory_limit, request.n_threads, holds, keep_terms
    )
    return replace(plan, min_df=request.min_df, max_df=request.max_df) if everything else plan
