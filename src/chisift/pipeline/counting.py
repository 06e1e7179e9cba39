"""Counting rows by a plan, from memory, a stream or a cluster; and adding counts."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np

from chisift.counting.assumptions import SEVERAL_COVARIATES, SMALL_STRATA, STRATA
from chisift.counting.counts import ClassCounts, add_counts, count_batches
from chisift.counting.table import CountTable, TermTable, names_at
from chisift.counting.terms import check_size, require_terms
from chisift.counting.upgrading import under_common_rules
from chisift.data.annotated import pointing_to_layers
from chisift.data.columns.options import listed_columns
from chisift.data.frames import is_dask, not_numbers
from chisift.data.rows import ROLES, Rows, drawn, with_named_columns
from chisift.data.streams import arrow_batches, is_read_once, is_stream
from chisift.errors import Option, UsageError, noting_warnings
from chisift.pipeline.sources import encode, encode_parts, with_labels_placed, with_text_found
from chisift.plan import Plan, Purpose
from chisift.stats.ranking import Ranking
from chisift.stats.task import Task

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


def count(source: Source, plan: Plan) -> ClassCounts:
    """Count the rows: once, or twice if the first guess at a table's free text proves wrong."""
    if isinstance(source, Rows) and plan.text is None and plan.kind == "categories":
        source = drawn(source)
    with noting_warnings() as heard, pointing_to_layers(source):
        counts = _count(source, plan)
    if found := with_text_found(plan, counts.table):
        _require_second_reading(source, found, counts.table)
        del counts
        return count(source, found)
    require_terms(counts.table)
    if SMALL_STRATA not in counts.table.assumptions:
        check_strata(counts)
    return _with_strata_borne_out(replace(counts, warnings=heard) if heard else counts)


def check_strata(counts: ClassCounts) -> None:
    """Raise if counts have crossed covariates that should stand side by side in a model."""
    if SEVERAL_COVARIATES in counts.table.assumptions:
        from chisift.pipeline.covariates import check_crossing

        check_crossing(counts.table)


def _with_strata_borne_out(counts: ClassCounts) -> ClassCounts:
    """Raise if batches took whole numbers for strata, and all their rows show a measurement."""
    units, assumptions = counts.table.units, counts.table.assumptions
    if STRATA not in assumptions or units.strata is None:
        return counts
    from chisift.pipeline.covariates import check_recurrence

    check_recurrence(counts.table)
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
    plan = replace(plan, purpose=Purpose.PARTIAL_FIT)
    source: Source = _streamed(rows, plan) if is_stream(rows.X) else rows
    if isinstance(source, Rows) and not is_dask(source.X):  # which is then read as a part
        source = [source]
    counts = _count(source, plan).detached()
    if earlier is None:
        check_strata(counts)
    elif SEVERAL_COVARIATES in earlier.table.assumptions and earlier.table.units.strata is None:
        raise UsageError(
            "fit took {given} in a model of all its rows at once, so partial_fit cannot add to it. "
            "Fit all the rows together."
        )
    else:
        first, *texts = counts.tables
        if not isinstance(first, TermTable):  # an array may follow a frame
            first = replace(first, names=earlier.table.names)
        counts = add([earlier, ClassCounts((first, *texts))], plan.method.memory_limit)
    require_terms(counts.table)
    return _with_strata_borne_out(counts)


def _count(source: Source, plan: Plan) -> ClassCounts:
    if isinstance(source, Rows) and is_dask(source.X):
        from chisift.pipeline.distributed.collections import Collection

        source = with_named_columns(source)
        if plan.method.is_trend and not is_dask(source.y):
            source = with_labels_placed(source, plan.in_parts())
        source = Collection(source)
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

    from chisift.data.columns.covariates import read_covariates
    from chisift.pipeline.covariates import are_too_fine

    tables = arrow_batches(rows.X)
    tables = itertools.chain([first := next(tables)], tables)
    head = with_named_columns(replace(rows, X=first))
    # Values that are given apart from the table are paired with all its rows at once.
    if rows.y is not None and all(
        getattr(rows, role) is None or getattr(head, role) is not getattr(rows, role)
        for role in ROLES
    ):
        has_measurements = False
        if head.given is not None:
            given = read_covariates(head.given, len(first), plan.columns, is_part=False)
            has_measurements = any(each.is_measured for each in given)
            has_measurements |= are_too_fine(given, np.ones(len(first)))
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
    if len(parts) > 1:
        check_strata(total)
    return total
