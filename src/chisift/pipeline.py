"""The one path under every front end.

::

    plan = Plan.of(options, rows, purpose)
    counts = count(rows, plan)
    ranking = score(counts, plan.method)
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np

from chisift.arrays import Array, Floats
from chisift.columns.options import listed_columns
from chisift.counting.assumptions import STRATA
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts, add_counts, count_batches
from chisift.counting.table import CountTable, TermTable, names_at
from chisift.errors import Option, UsageError, noting_warnings
from chisift.inputs.frames import is_dask, not_numbers
from chisift.inputs.rows import ROLES, Rows, drawn, with_named_columns
from chisift.inputs.streams import arrow_batches, is_read_once, is_stream
from chisift.listing.lists import (
    Listing,
    Lists,
    class_lists,
    find_features,
    has_top,
    in_every_class,
    marked_classes,
    telling_levels,
    term_numbers,
)
from chisift.measures.rank import rank
from chisift.options import Tokenizer
from chisift.plan import Plan, Purpose
from chisift.preparation import prepare
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking
from chisift.scoring.task import CHOSEN, Task
from chisift.significance.fisher import log10_adjusted
from chisift.sources import encode, encode_parts, with_text_found
from chisift.text.analyzer import Analyzer
from chisift.text.counting import check_size, require_terms
from chisift.text.reading import term_of
from chisift.text.upgrading import under_common_rules

if TYPE_CHECKING:
    from chisift.counting.value_table import ValueTable


@runtime_checkable
class Remote(Protocol):
    """Rows that are counted where they lie, as on a cluster."""

    def count(self, plan: Plan) -> ClassCounts: ...

    def rank(self, task: Task, plan: Plan) -> Ranking:
        """Rank for a method that reads the rows again, on as many of them as memory allows."""


#: All the rows at once; batches of them, which can be read again; or rows that lie elsewhere.
Source: TypeAlias = Rows | Iterable[Rows] | Remote


@dataclass(frozen=True)
class RemoteCounts(ClassCounts):
    """Counts whose rows stayed where they lie, for a method that will need a sample of them."""

    source: Remote = field(kw_only=True)
    plan: Plan = field(kw_only=True)


@dataclass(frozen=True)
class Analysis:
    """What a result was found in, and how: all that its details and its report need."""

    counts: ClassCounts
    method: Method
    listing: Listing = field(default_factory=Listing)
    #: The user's own function for text, of which the counts have only the name.
    tokenizer: Tokenizer | None = None


def count(source: Source, plan: Plan) -> ClassCounts:
    """Count the rows: once, or twice if the first guess at a table's free text proves wrong."""
    if isinstance(source, Rows) and plan.text is None and plan.kind == "categories":
        source = drawn(source)
    with noting_warnings() as heard:
        counts = _count(source, plan)
    if found := with_text_found(plan, counts.table):
        _require_second_reading(source, found, counts.table)
        del counts
        return count(source, found)
    require_terms(counts.table)
    return replace(_with_strata_borne_out(counts), warnings=heard)


def _with_strata_borne_out(counts: ClassCounts) -> ClassCounts:
    """Raise if batches took whole numbers for strata, and all their rows show a measurement."""
    units, assumptions = counts.table.units, counts.table.assumptions
    if STRATA not in assumptions or units.strata is None:
        return counts
    from chisift.columns.conversion import recur_as_strata

    n_rows = units.sizes.get(Plane.ROWS, counts.table.sizes)
    if not recur_as_strata(np.bincount(units.strata.codes[units.whole], n_rows[units.whole])):
        raise UsageError(
            "Whole numbers in {given} seldom recur, so they are a measurement, which needs all the "
            "rows at once. Give all the rows together; or, if they name strata, give them as text."
        )
    tables = (replace(table, assumptions=table.assumptions - {STRATA}) for table in counts.tables)
    return replace(counts, tables=tuple(tables))


def _require_second_reading(source: Source, plan: Plan, table: CountTable) -> None:
    if isinstance(source, Rows) and is_read_once(source.X):
        texts = names_at(table.names, np.array(plan.text, np.int64)).tolist()
        raise UsageError(
            "Its later rows show other columns of free text than its first, and this stream can be "
            "read only once. Make it again, and pass {it}.",
            it=Option("text", texts),
        )


def count_more(earlier: ClassCounts | None, rows: Rows, plan: Plan) -> ClassCounts:
    """Return the counts of one more batch and those before it, whose columns it has."""
    parts = arrow_batches(rows.X) if is_stream(rows.X) else [rows.X]
    source = rows if is_dask(rows.X) else (replace(rows, X=X) for X in parts)
    counts = _count(source, replace(plan, purpose=Purpose.PARTIAL_FIT)).detached()
    if earlier is not None:
        first, *texts = counts.tables
        if not isinstance(first, TermTable):  # an array may follow a frame
            first = replace(first, names=earlier.table.names)
        counts = add([earlier, ClassCounts((first, *texts))], plan.method.memory_limit)
    require_terms(counts.table)
    return _with_strata_borne_out(counts)


def _count(source: Source, plan: Plan) -> ClassCounts:
    if isinstance(source, Rows) and is_dask(source.X):
        from chisift.distributed.counting import Collection

        source = Collection(with_named_columns(source))
    elif isinstance(source, Rows) and is_stream(source.X):
        source = _streamed(source, plan)
    if isinstance(source, Rows):
        return count_batches(encode(source, plan))
    plan = plan.in_parts()
    if not isinstance(source, Remote):
        return count_batches(encode_parts(source, plan))
    tables = source.count(plan).tables
    if cleared := _wrongly_unranked(source, plan, tables[0]):
        numeric = [*listed_columns(plan.columns.numeric), *cleared]
        plan = replace(plan, columns=replace(plan.columns, numeric=numeric))
        tables = source.count(plan).tables
    if plan.method.reads_rows:
        return RemoteCounts(tables, source=source, plan=plan)
    return ClassCounts(tables)


def _wrongly_unranked(source: Remote, plan: Plan, table: CountTable) -> list[int]:
    """Return the columns of numbers that some part took for identifiers, and the whole does not."""
    if plan.kind != "matrix" or not table.excluded:
        return []
    from chisift.counting.column_types import column_types

    values = source.count(replace(plan, kind="categories", text=())).table
    types = column_types(cast("ValueTable", values))
    cleared = [j for j in table.excluded if j not in types.excluded]
    if texts := [j for j in cleared if not types.is_measured[j]]:
        raise not_numbers(names_at(table.names, np.array(texts)).tolist()[0], "text")
    return cleared


def _streamed(rows: Rows, plan: Plan) -> Rows | Iterator[Rows]:
    """Return a lazy table's batches, or all its rows if nothing less will do."""
    import pyarrow as pa

    from chisift.columns.conversion import read_covariates

    tables = arrow_batches(rows.X)
    tables = itertools.chain([first := next(tables)], tables)
    head = with_named_columns(replace(rows, X=first))
    # Values that are given apart from the table are paired with all its rows at once.
    if rows.y is not None and all(
        getattr(rows, role) is None or getattr(head, role) is not getattr(rows, role)
        for role in ROLES
    ):
        has_measurements = head.given is not None and bool(
            len(read_covariates(head.given, len(first), plan.columns, is_part=False)[1])
        )
        if not plan.needs_all_rows(rows.sample_weight is not None, has_measurements):
            return (replace(rows, X=table) for table in tables)
    return replace(rows, X=pa.concat_tables(tables, promote_options="permissive"))


def add(parts: list[ClassCounts], memory_limit: int | str | None = None) -> ClassCounts:
    """Add counts, which earlier releases may have made."""
    if len({len(part.tables) for part in parts}) == 1:  # otherwise the sum is refused
        blocks = map(under_common_rules, zip(*(part.tables for part in parts), strict=True))
        parts = [ClassCounts(tables) for tables in zip(*blocks, strict=True)]
    total = add_counts(parts)
    for table in total.tables:
        check_size(table, memory_limit)
    return total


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


def top(analysis: Analysis) -> Lists:
    """List the features that mark each class."""
    with noting_warnings() as heard:
        task = _in_full(prepare(analysis.counts, analysis.method))
        lists = _with_column_pvalues(class_lists(task, analysis.listing), task, analysis)
    return replace(lists, warnings=heard)


def lookup(analysis: Analysis, wanted: object) -> Lists:
    """List one feature or several, by name or number, in every class."""
    several = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    if not (named := list(dict.fromkeys(several))):
        raise UsageError("There is nothing to look up. Name at least one feature.")
    task = _in_full(prepare(analysis.counts, replace(analysis.method, merge=False)))
    table = task.table
    if isinstance(table, TermTable):  # each by the rules that made the terms, or else as typed
        analyzer = Analyzer.of_settings(table.settings, analysis.tokenizer)
        terms = [term_of(str(each), analyzer) for each in named]
        occurs = term_numbers(table, terms) < table.n_features
        named = list(dict.fromkeys(np.where(occurs, terms, list(map(str, named))).tolist()))
    features, names = find_features(table, named)
    if analysis.method.merge:
        from chisift.measures.merged_levels import with_merged_levels

        task = replace(task, by_unit=with_merged_levels(table, features, task.missing))
    return _with_column_pvalues(
        in_every_class(task, analysis.listing, features, names), task, analysis
    )


def _in_full(task: Task) -> Task:
    return replace(task, is_full=True)


def _with_column_pvalues(lists: Lists, task: Task, analysis: Analysis) -> Lists:
    """Give merged levels their column's p-value, as their own would be flattered by the merging."""
    if not analysis.method.merge or task.table.levels is None:
        return lists
    ranking = score(analysis.counts, replace(analysis.method, name="chi2_categorical", merge=False))
    features = task.table.levels.feature_indices[lists.at]
    columns = lists.columns | {"log10_p": ranking.log10_p[features]}
    if "log10_q" in columns:
        columns["log10_q"] = _log10_q(ranking)[features]
    note = "Each p-value is that of the level's column, before its levels were merged."
    return replace(lists, columns=columns, notes=[*lists.notes, note])


def summary_columns(analysis: Analysis, ranking: Ranking, features: Array) -> dict[str, Array]:
    """Return how some columns were read, or which class each of some features marks."""
    if ranking.describe is not None and analysis.method.categorical:
        return {"read_as": np.array(ranking.describe(features), object)}
    return _marks(analysis, ranking, features, details=False)


def detail_columns(analysis: Analysis, ranking: Ranking, features: Array) -> dict[str, Array]:
    """Return what ``details`` adds for some features: their effects, and q."""
    columns = _marks(analysis, ranking, features, details=True)
    if ranking.describe is not None and analysis.method.categorical:
        columns = summary_columns(analysis, ranking, features)
        method = replace(analysis.method, name="chi2_categorical", combine=None)
        columns |= telling_levels(prepare(analysis.counts, method), features)
    return columns | {"log10_q": _log10_q(ranking)[features]}


def _marks(
    analysis: Analysis, ranking: Ranking, features: Array, details: bool
) -> dict[str, Array]:
    method = analysis.method
    if method.categorical or not has_top(ranking.method):
        return {}
    if method.is_adjusted and not (method.measure.takes_given or method.grouped):  # as in forward
        method = replace(method, name="chi2_docs")
    return marked_classes(prepare(analysis.counts, method), features, details)


def _log10_q(ranking: Ranking) -> Array:
    tested = ranking.eligible & (ranking.test is not None)
    return log10_adjusted(
        ranking.log10_p, tested if ranking.tested is None else tested & ranking.tested
    )
