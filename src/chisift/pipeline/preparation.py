"""From counts to the table that a method scores: checked, with its columns read and binned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from chisift.arrays import Codes
from chisift.counting.assumptions import may_be_measurement
from chisift.counting.cells import Plane
from chisift.counting.counts import ClassCounts, Dataset
from chisift.counting.matrices import MatrixBlock
from chisift.counting.table import CountTable
from chisift.data.classes import as_one_class
from chisift.data.labels import require_classes
from chisift.data.matrices import Matrix
from chisift.errors import Option, UsageError, warn
from chisift.kernels.runtime.resources import thread_count
from chisift.plan import has_one_text_a_class
from chisift.stats.measures.pvalues import procedure
from chisift.stats.method import Method
from chisift.stats.registry import Counted
from chisift.stats.task import Task

if TYPE_CHECKING:
    from chisift.counting.value_table import ValueTable

#: Many numbers as classes are worth a warning, and not only a note, with fewer rows each.
_ROWS_EACH = 40
#: The fewest rows from which a matrix is taken for measurements.
_FEW_ROWS = 20
#: What a table knows that its rows alone do not.
_KEPT_WHEN_RECOUNTED = ("names", "settings", "forms", "weight_type", "assumptions", "excluded")


def prepare(counts: ClassCounts, method: Method) -> Task:
    """Return what the method is to score, or raise if the counts cannot answer it."""
    table, data = counts.table, counts.data
    method.require_labels(table.labelled)
    if table.weight == 0:
        raise UsageError("Every {sample_weight} is zero. Give some row a positive weight.")
    method.check_kind(table.kind)
    if method.needs_classes:
        require_classes(table.classes)
    if ranks_indicators(counts, method):
        return _of_indicators(counts, method)
    if method.is_trend:
        return _for_trend(counts, method)
    if table.kind == "categories":
        table, data = _in_levels(counts, method)
    return Task(table, method, data)


def _for_trend(counts: ClassCounts, method: Method) -> Task:
    """Return the task of a trend. A model, or a label of many values, gets a unit for each row."""
    tables, data = counts.tables, counts.data
    task = Task(tables[0], method, data)
    if data is not None and task.reads_rows_for_trend:
        tables = _by_row(tables, data, method)
    if tables[0].kind != "categories":
        return replace(task, by_unit=tables[0])
    from chisift.counting.column_types import as_levels
    from chisift.counting.levels import with_terms

    levels = as_levels(cast("ValueTable", tables[0]))
    return replace(task, by_unit=with_terms(levels, tables[1:]) if tables[1:] else levels)


def _by_row(tables: Sequence[CountTable], data: Dataset, method: Method) -> tuple[CountTable, ...]:
    """Count again with each row as a class; or as one, if the test can sum the rows themselves."""
    labels = data.labels
    if labels.multilabel:
        return tuple(tables)
    if isinstance(data.blocks[0], MatrixBlock):
        labels = as_one_class(labels.n_rows, labels.weights)
        planes = method.planes | {*procedure(method, data.weight_type == "sampling").planes}
    else:
        rows = np.arange(labels.n_rows, dtype=np.uint32)
        labels = replace(labels, classes=labels.classes[labels.codes], codes=rows)
        planes = method.planes | {*procedure(method, is_sampled=True).planes}
        if tables[0].kind == "categories" or not method.reads_values:
            planes |= data.planes & {Plane.PRESENCE, Plane.ROWS}
    found = (each.count(labels, planes) for each in data.blocks)
    return tuple(
        replace(new, **{name: getattr(old, name) for name in _KEPT_WHEN_RECOUNTED})
        for old, new in zip(tables, found, strict=True)
    )


def ranks_indicators(counts: ClassCounts, method: Method) -> bool:
    """Return whether the features are a table's levels, thresholds and terms, not its columns."""
    return len(counts.tables) > 1 and method.combine == "forward" and method.categorical


def _of_indicators(counts: ClassCounts, method: Method) -> Task:
    """Return the task of choosing among a table's terms and levels, as `TableSelector` does."""

    from chisift.selection.candidates import candidates

    if method.merge or (method.missing or counts.table.settings["missing"]) != "level":
        raise UsageError(
            "Beside free text, {combine:forward} takes one level at a time, so {it} has no "
            "meaning. Leave it out.",
            it=Option("merge" if method.merge else "missing"),
        )
    method = replace(method, name="chi2_docs")
    offered = candidates(counts, method)
    return Task(offered.counts.table, method, offered.counts.data, notes=offered.notes)


def _in_levels(counts: ClassCounts, method: Method) -> tuple[CountTable, Dataset | None]:
    from chisift.counting.categories import CategoricalBlock
    from chisift.counting.column_types import as_levels
    from chisift.counting.levels import with_terms
    from chisift.counting.value_table import ValueTable
    from chisift.stats.measures.discretisation import discretise
    from chisift.stats.measures.merged_levels import with_merged_levels
    from chisift.stats.measures.values import powers_of_levels

    values, *texts = counts.tables
    assert isinstance(values, ValueTable)
    missing, data = method.missing or values.settings["missing"], counts.data
    combine = None if counts.pooled else method.combine  # as when those levels were numbered
    table: CountTable = (
        as_levels(values) if method.reads_values else discretise(values, missing, combine)
    )
    moves = np.arange(table.n_columns, dtype=np.uint32)
    if counts.pooled:
        moves[list(counts.pooled)] = list(counts.pooled.values())
        table = _with_cells_moved(moves, table.in_full())
    if method.merge:
        table = with_merged_levels(table, np.arange(table.n_features), missing)
    if texts:
        if counts.has_covariates_side_by_side:
            raise UsageError(
                "{why}, which cannot rank free text beside columns. Use TableSelector, give fewer "
                "covariates, or name the text in {nominal} or leave it out.",
                why=counts.why_rows_are_needed,
            )
        if method.reads_rows or counts.why_rows_are_needed or method.reads_values:
            raise UsageError(
                "This method cannot rank free text beside columns. Use TableSelector, or name the "
                "text in {nominal} or leave it out."
            )
        return with_terms(table, texts), None
    if data is None or not (
        method.reads_rows or counts.has_measured_covariates or counts.has_sampling_weights
    ):
        return table, None
    table, (block,) = table.in_full(), data.blocks
    assert isinstance(block, CategoricalBlock)
    assert table.levels is not None
    n_rows = data.labels.n_rows
    threads = thread_count(method.n_threads, n_rows * table.n_features)
    strips = block.strips() if method.reads_values else block.binned_strips(data.labels)
    codes = table.levels.encode(strips, n_rows, threads, as_columns=True)
    if method.reads_values:
        numbers = table.levels.scores[codes]
        return powers_of_levels(table), replace(data, blocks=(MatrixBlock(Matrix(numbers)),))
    codes = moves[codes] if counts.pooled else codes
    return table, replace(data, blocks=(MatrixBlock(Matrix(codes)),))


def _with_cells_moved(moves: Codes, table: CountTable) -> CountTable:
    cells, n_subsets = table.cells.renumbered(moves), table.cells.n_rows
    return replace(table, cells=cells.added(np.arange(n_subsets), n_subsets, len(moves)))


def warn_of_labels(counts: ClassCounts, method: Method) -> None:
    """Warn of data on which the method that the user named can say little.

    This is for finished data: a batch may well have one class.
    """
    table, measure = counts.table, method.measure
    if not (measure.needs_labels and table.labelled) or table.multilabel:
        return
    warn_of_one_class(table)
    if method.needs_classes and _has_measured_labels(table):
        warn(
            "The labels are numbers, and make {classes:,} classes of {rows:,} rows. If they are a "
            "measurement, test for a steady rise or fall with {combine:trend}, or cut them into a "
            "few classes with {label_bins}.",
            classes=len(table.classes),
            rows=table.n_rows,
        )
    if measure.counts not in (Counted.DOC_FREQ, Counted.DOC_AND_TERM_FREQ):
        return
    if method.needs_classes and has_one_text_a_class(counts):
        warn(
            "Each class has one document, so {it} cannot tell its terms apart: they tie. Count "
            "occurrences with {method:chi2_tokens}, or make each line a document with "
            "{lines:True}.",
            it=measure.name,
        )
    elif table.kind == "matrix" and table.n_rows >= _FEW_ROWS and table.cells.planes:
        is_everywhere = table.doc_freq() >= table.weight * (1 - 1e-12)
        if 2 * np.count_nonzero(is_everywhere) > table.n_features:
            warn(
                "Most columns are above 0 in every row, like measurements, and {it} sees only "
                "whether a value is above 0. Use {method:chi2_categorical} or {method:chi2_trend}.",
                it=Option("method", measure.name),
            )


def warn_of_one_class(table: CountTable) -> None:
    """Say why every score is 0."""
    if np.count_nonzero(table.class_sizes) == 1 and not table.multilabel:
        warn("{y} has only one class, so no feature tells classes apart: all score 0, with p = 1.")


def _has_measured_labels(table: CountTable) -> bool:
    if not may_be_measurement(table):
        return False
    are_whole = not (table.classes.astype(np.float64) % 1).any()
    return table.n_rows < _ROWS_EACH * len(table.classes) or not are_whole
