"""The one path under every front end: count, score, select.

::

    counts = count(source, features, method)
    ranking = score(counts, method)
    kept = rule.apply(ranking)
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np

from chisift.arrays import Array
from chisift.columns.options import listed_columns
from chisift.counting.cells import Needs
from chisift.counting.counts import ClassCounts, add_counts, count_batches
from chisift.counting.table import CountTable, TermTable, names_at
from chisift.defaults import resolve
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
from chisift.options import Tokenizer
from chisift.preparation import prepare
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking
from chisift.scoring.task import CHOSEN, Task
from chisift.selection.rules import SelectionRule
from chisift.significance.fisher import log10_adjusted
from chisift.sources import Features, encode, encode_parts, with_text_found
from chisift.text.analyzer import Analyzer
from chisift.text.counting import check_size, require_terms
from chisift.text.reading import term_of
from chisift.text.upgrading import under_common_rules

if TYPE_CHECKING:
    from chisift.counting.value_table import ValueTable


@runtime_checkable
class Remote(Protocol):
    """Rows that are counted where they lie, as on a cluster."""

    def count(self, features: Features, method: Method, needs: Needs) -> ClassCounts: ...

    def rank(self, task: Task, features: Features) -> Ranking:
        """Rank for a method that reads the rows again, on as many of them as memory allows."""


#: All the rows at once; batches of them, which can be read again; or rows that lie elsewhere.
Source: TypeAlias = Rows | Iterable[Rows] | Remote


@dataclass(frozen=True)
class RemoteCounts(ClassCounts):
    """Counts whose rows stayed where they lie, for a method that will need a sample of them."""

    source: Remote = field(kw_only=True)
    features: Features = field(kw_only=True)


@dataclass(frozen=True)
class Analysis:
    """What a result was found in, and how: all that its details and its report need."""

    counts: ClassCounts
    method: Method
    listing: Listing = field(default_factory=Listing)
    #: The user's own function for text, of which the counts have only the name.
    tokenizer: Tokenizer | None = None


def count(
    source: Source, features: Features, method: Method, needs: Needs | None = None
) -> ClassCounts:
    """Count the rows, for what the method needs unless ``needs`` asks for other counts.

    They are read once, or twice if the first guess at a table's free text proves wrong.
    """
    needs = method.needs if needs is None else needs
    if isinstance(source, Rows) and features.text is None:
        source = drawn(source)
    with noting_warnings() as heard:
        counts = _count(source, features, method, needs)
    if found := with_text_found(features, counts.table):
        _require_second_reading(source, found, counts.table)
        del counts
        return count(source, found, method, needs)
    require_terms(counts.table)
    return replace(counts, warnings=heard)


def _require_second_reading(source: Source, features: Features, table: CountTable) -> None:
    if isinstance(source, Rows) and is_read_once(source.X):
        texts = names_at(table.names, np.array(features.text, np.int64)).tolist()
        raise UsageError(
            "Its later rows show other columns of free text than its first, and this stream can be "
            "read only once. Make it again, and pass {it}.",
            it=Option("text", texts),
        )


def count_more(
    earlier: ClassCounts | None, rows: Rows, features: Features, method: Method
) -> ClassCounts:
    """Return the counts of one more batch and those before it, whose columns it has."""
    parts = arrow_batches(rows.X) if is_stream(rows.X) else [rows.X]
    source = rows if is_dask(rows.X) else (replace(rows, X=X) for X in parts)
    counts = _count(source, features, method, replace(method.needs, rows=False)).detached()
    if earlier is not None:
        first, *texts = counts.tables
        if not isinstance(first, TermTable):  # an array may follow a frame
            first = first.each(lambda table: replace(table, names=earlier.table.names))
        counts = add([earlier, ClassCounts((first, *texts))], method.memory_limit)
    require_terms(counts.table)
    return counts


def _count(source: Source, features: Features, method: Method, needs: Needs) -> ClassCounts:
    if features.kind == "text" and method.is_trend:  # the vocabulary is the terms that have counts
        needs = replace(needs, doc_freq=True)
    if isinstance(source, Rows) and is_dask(source.X):
        from chisift.distributed.counting import Collection

        source = Collection(with_named_columns(source))
    elif isinstance(source, Rows) and is_stream(source.X):
        source = _streamed(source, features, method, needs)
    if not isinstance(source, Rows):
        return _count_parts(source, features, method, needs)
    # Only the rows can test sums under sampling weights, or allow for covariates there.
    is_weighted = source.sample_weight is not None and needs.pvalues and needs != Needs()
    if is_weighted and (needs.sums or method.conditional):
        needs = replace(needs, rows=True)
    return count_batches(encode(source, features, method), needs)


def _count_parts(
    source: Iterable[Rows] | Remote, features: Features, method: Method, needs: Needs
) -> ClassCounts:
    needs = replace(needs, values=True)
    if method.is_trend and features.kind == "matrix":
        # The counts of each column's values add, and hold all that a trend needs.
        features = replace(features, kind="categories")
        needs = replace(needs, rows=method.reads_rows)
    if not isinstance(source, Remote):
        needs = replace(needs, rows=needs.rows and features.kind == "text")
        return count_batches(encode_parts(source, features, method), needs)
    needs = replace(needs, rows=False)
    tables = source.count(features, method, needs).tables
    if cleared := _wrongly_unranked(source, features, method, tables[0]):
        numeric = [*listed_columns(features.columns.numeric), *cleared]
        features = replace(features, columns=replace(features.columns, numeric=numeric))
        tables = source.count(features, method, needs).tables
    if method.reads_rows:
        return RemoteCounts(tables, source=source, features=features)
    return ClassCounts(tables)


def _wrongly_unranked(
    source: Remote, features: Features, method: Method, table: CountTable
) -> list[int]:
    """Return the columns of numbers that some part took for identifiers, and the whole does not."""
    if features.kind != "matrix" or not table.excluded:
        return []
    from chisift.counting.column_types import column_types

    needs = Needs(sums=False, pvalues=False, values=True)
    values = source.count(replace(features, kind="categories"), method, needs).table
    types = column_types(cast("ValueTable", values))
    cleared = [j for j in table.excluded if j not in types.excluded]
    if texts := [j for j in cleared if not types.is_measured[j]]:
        raise not_numbers(names_at(table.names, np.array(texts)).tolist()[0], "text")
    return cleared


def needs_all_rows(first: Rows, features: Features, method: Method, needs: Needs) -> bool:
    """Return whether data that comes in batches, of which this is the first, must be read whole."""
    if features.label_bins is not None:
        return True
    if first.given is not None:
        from chisift.columns.conversion import read_covariates

        measured = read_covariates(first.given, len(first.y), features.columns, is_part=False)[1]
        if len(measured) or method.reads_rows or first.sample_weight is not None:
            return True
    if features.kind == "text":
        return method.is_adjusted and needs.rows
    # Which columns are numbers, and which are identifiers, is known only from all the rows.
    return method.reads_rows or (not method.is_trend and (needs.rows or features.kind == "matrix"))


def _streamed(
    rows: Rows, features: Features, method: Method, needs: Needs
) -> Rows | Iterator[Rows]:
    """Return a lazy table's batches, or all its rows if nothing less will do."""
    import pyarrow as pa

    tables = arrow_batches(rows.X)
    tables = itertools.chain([first := next(tables)], tables)
    head = with_named_columns(replace(rows, X=first))
    # Values that are given apart from the table are paired with all its rows at once.
    are_named = all(
        getattr(rows, role) is None or getattr(head, role) is not getattr(rows, role)
        for role in ROLES
    )
    if not are_named or rows.y is None or needs_all_rows(head, features, method, needs):
        return replace(rows, X=pa.concat_tables(tables, promote_options="permissive"))
    return (replace(rows, X=table) for table in tables)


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
            ranking = counts.source.rank(task, counts.features)
        else:
            ranking = task.ranking()
        if method.merge:
            ranking = _after_merging(ranking, prepare(counts, method).ranking())
    return replace(ranking, warnings=heard)


def _after_merging(before: Ranking, after: Ranking) -> Ranking:
    """Return the merged columns' scores, with the p-values and order from before the merging."""
    test = after.test and before.test and replace(after.test, exact=lambda: before.log10_p)
    return replace(after, test=test, merit=before.merit, corrected=before.corrected)


def select(counts: ClassCounts, method: Method, rule: SelectionRule) -> tuple[Ranking, Array]:
    """Return a ranking, and the features that pass a rule, best first.

    Of terms, only those that are kept are sure to be in order.
    """
    n_features = sum(table.n_features for table in counts.tables)
    k = rule.how_many(n_features)
    if k == n_features:  # all are kept, whatever their order
        ranking = score(counts, method, min(k, CHOSEN))
    else:
        ranking = score(counts, method, k, k if isinstance(counts.table, TermTable) else None)
    return ranking, rule.apply(ranking)


def for_lists(counts: ClassCounts, method: Method) -> Method:
    """Resolve the method of lists by class, which for a matrix too go by document frequency."""
    table = counts.table
    # With one document a class, document frequencies would all tie.
    is_one_each = isinstance(table, TermTable) and 1 < table.n_rows == len(table.classes)
    has_tokens = table.cells.sums is not None and not (table.multilabel or method.is_adjusted)
    if method.name is None and is_one_each and has_tokens:
        return replace(method, name="chi2_tokens")
    return resolve(method, "categories" if table.kind == "categories" else "text")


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

        task = replace(task, table=with_merged_levels(table, features, task.missing))
    return _with_column_pvalues(
        in_every_class(task, analysis.listing, features, names), task, analysis
    )


def _in_full(task: Task) -> Task:
    return replace(task, table=task.table.in_full())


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
