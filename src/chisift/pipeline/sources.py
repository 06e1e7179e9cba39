"""From the rows that a user gives to encoded batches."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from chisift.arrays import Floats
from chisift.counting.assumptions import FREQUENCIES
from chisift.counting.backed import BackedBlock
from chisift.counting.counts import Block, Dataset
from chisift.counting.device import DeviceBlock
from chisift.counting.matrices import MatrixBlock
from chisift.counting.table import CountTable
from chisift.counting.terms import TextBlock
from chisift.data.classes import EncodedLabels
from chisift.data.columns.options import ColumnOptions, listed_columns, positions
from chisift.data.devices import DeviceArray
from chisift.data.documents import as_documents, batches, known_length
from chisift.data.frames import feature_names, is_frame
from chisift.data.labels import ContinuousLabelError, LabelFeed, encode_labels
from chisift.data.matrices import as_container, as_matrix, checked_names, is_backed, take_rows
from chisift.data.rows import Rows, check_indexes, drawn, with_named_columns
from chisift.errors import DataError, Message, Option, UsageError
from chisift.options import Columns
from chisift.plan import Plan, Purpose
from chisift.stats.method import Method

if TYPE_CHECKING:
    import pyarrow as pa

    from chisift.counting.value_table import ValueTable

#: The most rows, and the most cells, that the first guess at the columns of free text reads.
_ROWS_TO_GUESS, _CELLS_TO_GUESS = 500, 20_000


def encode_parts(parts: Iterable[Rows], plan: Plan) -> Iterator[Dataset]:
    """Encode batches of rows, all with the columns of free text that the first suggests."""
    n_done = 0
    for rows in parts:
        try:
            rows = with_named_columns(rows)
            plan = with_text_guessed(plan, rows.X)
            for dataset in encode(rows, plan):
                yield dataset
                n_done += dataset.labels.n_rows
        except DataError as error:
            raise error.shifted(n_done) from None


def encode(rows: Rows, plan: Plan) -> Iterator[Dataset]:
    """Encode some rows. Only a generator of texts gives more than one batch."""
    rows = with_named_columns(rows)
    if plan.kind != "text" and not plan.method.measure.needs_labels:
        rows = replace(rows, y=None)  # which may be anything, as in a pipeline for regression
    check_indexes(rows)
    plan = with_text_guessed(plan, rows.X)
    rows = with_labels_placed(rows, plan)
    if plan.kind != "text":
        n_rows, blocks = _table_blocks(rows, plan)
    elif known_length(documents := as_documents(rows.X)) is None and not plan.method.is_adjusted:
        yield from _generated_texts(documents, rows, plan)
        return
    else:
        documents = documents if known_length(documents) is not None else list(documents)
        n_rows, blocks = len(documents), (_text_block(documents, plan),)
    if n_rows or plan.kind != "text":
        rows = drawn(rows)
        yield _with_design(blocks, _labels(rows, n_rows, plan), rows, plan)


def _labels(rows: Rows, n_rows: int, plan: Plan) -> EncodedLabels:
    try:
        return encode_labels(rows.y, n_rows, rows.sample_weight)
    except ContinuousLabelError:
        if plan.purpose is not Purpose.COUNT:  # whose result may yet be scored for a trend
            raise
    from chisift.data.columns.ordered_labels import ordered_labels

    return encode_labels(ordered_labels(rows.y, False, {}), n_rows, rows.sample_weight)


def with_labels_placed(rows: Rows, plan: Plan) -> Rows:
    """Return the rows with labels that are measurements cut into bins, or read for a trend."""
    if rows.y is None or not (plan.method.is_trend or plan.label_bins is not None):
        return rows
    from chisift.data.columns.ordered_labels import as_positions, binned_labels, ordered_labels

    if plan.label_bins is None:
        y = list(rows.y) if isinstance(rows.y, Iterator) else rows.y
        return replace(rows, y=ordered_labels(y, plan.is_in_parts, plan.method.notation()))
    labels = binned_labels(rows.y, rows.sample_weight, plan.label_bins, plan.method.notation())
    return replace(rows, y=as_positions(labels) if plan.method.is_trend else labels)


def _generated_texts(documents: Any, rows: Rows, plan: Plan) -> Iterator[Dataset]:
    """Read texts, labels and weights in step, and only as far as each batch needs."""
    feed, block = LabelFeed(rows.y, rows.sample_weight), _text_block(documents, plan)
    plan = replace(plan, is_in_parts=True)
    for pieces in block.batches():
        one = replace(block, batches=partial(itertools.repeat, pieces, 1))
        yield _dataset((one,), feed.take(sum(map(len, pieces))), plan)
    feed.finish()


def _text_block(documents: Any, plan: Plan, **settings: object) -> TextBlock:
    analyzer, method = plan.analyzer, plan.method
    read = partial(batches, documents, analyzer.n_grams_a_word)
    # The limits that `count_text` was given are kept with its counts, and applied in scoring.
    kept = method if plan.purpose is Purpose.COUNT else Method()
    settings = {"min_df": kept.min_df, "max_df": kept.max_df} | settings
    return TextBlock(read, analyzer, settings, method.memory_limit, method.n_threads)


def _table_blocks(rows: Rows, plan: Plan) -> tuple[int, tuple[Block, ...]]:
    if rows.given is not None and (plan.columns.numeric or plan.columns.nominal):
        from chisift.data.columns.covariates import named_columns

        plan = replace(plan, columns=plan.columns.without(named_columns(rows.given)))
    X, options = rows.X, plan.columns
    if not np.ma.isMaskedArray(X) or plan.kind == "matrix":
        X = as_container(X, objects=plan.kind == "categories")
    names = feature_names(X) if is_frame(X) else None
    if rows.feature_names is not None:
        names = checked_names(rows.feature_names, X.shape[1])
    if plan.kind == "matrix":
        return X.shape[0], (_matrix_block(X, names, plan),)

    from chisift.counting.categories import CategoricalBlock

    columns = {}
    if found := text_columns(X, plan.text, options):
        X, cells = _without_text(X, found)
        columns = dict(zip(found, cells, strict=True))
    texts = [
        _text_block(column, plan, column=names[j] if names else f"x{j}")
        for j, column in columns.items()
    ]
    block = replace(
        CategoricalBlock.of(X, names, options, plan.method.n_threads),
        text_columns=columns,
        is_surveyed=plan.is_text_guessed,
        keeps_values=plan.keeps_values(X.shape),
    )
    return X.shape[0], (block, *texts)


def _matrix_block(X: Any, names: list[str] | None, plan: Plan) -> MatrixBlock:
    options, method = plan.columns, plan.method
    served = ["numeric"] * is_frame(X)
    served += ["decimal", "dayfirst"] * bool(is_frame(X) or method.is_trend or plan.label_bins)
    if idle := [name for name in options.changed if name not in served]:
        raise UsageError(
            "{option} has no meaning for {it!r}. Leave it out, or use {method:chi2_categorical}.",
            option=Option(idle[0]),
            it=method.name,
        )
    if isinstance(X, DeviceArray) and (method.reads_rows or plan.purpose is Purpose.ROWS):
        X.refuse()
    if plan.purpose is Purpose.CHI2 or not is_frame(X):
        kind = (
            BackedBlock
            if is_backed(X)
            else DeviceBlock
            if isinstance(X, DeviceArray)
            else MatrixBlock
        )
        return kind(as_matrix(X).named(names), method.n_threads, is_borrowed=True)
    from chisift.data.columns.conversion import numeric_matrix

    matrix, excluded, times = numeric_matrix(X, names, options, method.reads_values)
    return MatrixBlock(matrix, method.n_threads, excluded, times, is_borrowed=True)


def text_columns(X: Any, text: Columns, options: ColumnOptions) -> list[int]:
    """Return the positions of a table's columns of free text: those named, or else those found."""
    if text is not None and not listed_columns(text):
        return []
    if not is_frame(X):
        if text is None:
            return []
        raise UsageError("{text} names columns of a data frame, and X is none. Leave it out.")
    names = feature_names(X)
    if text is not None:
        return sorted(set(positions("text", text, names, X.shape[1]).tolist()))
    from chisift.data.columns.reading import free_text_columns

    return _unstated(free_text_columns(X), names, X.shape[1], options)


def _unstated(
    columns: list[int], names: list[str] | None, n_columns: int, options: ColumnOptions
) -> list[int]:
    """Return those of some columns that no option gives a type."""
    if not columns:
        return []
    named = {name for name in options.named if isinstance(name, str)}
    stated = options.without(named - set(names or ())).declarations(names, n_columns)
    return [j for j in columns if not stated.types[j]]


def with_text_guessed(plan: Plan, X: Any) -> Plan:
    """Guess from a few rows which columns are free text, if that is open. See `with_text_found`."""
    if plan.kind != "categories" or plan.text is not None:
        return plan
    if not is_frame(X):
        return replace(plan, text=())
    n_rows = min(X.shape[0], _ROWS_TO_GUESS, _CELLS_TO_GUESS // max(X.shape[1], 1))
    some = take_rows(X, np.linspace(0, X.shape[0] - 1, n_rows).astype(np.int64))
    return replace(plan, text=text_columns(some, None, plan.columns), is_text_guessed=True)


def with_text_found(plan: Plan, table: CountTable) -> Plan | None:
    """Return what to count instead, if all the rows show other columns of free text than some did.

    A guess is nearly always right, so counting again where it was not costs less than reading
    every table twice.
    """
    if getattr(table, "wording", None) is None or not table.weight:
        return None
    from chisift.counting.column_types import found_free_text

    names = None if table.names is None else table.names.to_list()
    found = found_free_text(cast("ValueTable", table), stands_alone=table.n_features == 1)
    found = _unstated(found, names, table.n_features, plan.columns)
    return None if found == sorted(table.excluded) else replace(plan, text=found)


def _without_text(X: Any, found: list[int]) -> tuple["pa.Table", list["pa.ChunkedArray"]]:
    """Return a table whose columns of free text are empty, and those columns."""
    import pyarrow as pa

    from chisift.data.columns.encoding import arrow_table

    table = arrow_table(X)
    texts = [table.column(j) for j in found]
    for j in found:
        table = table.set_column(j, table.field(j).name, pa.nulls(len(table)))
    is_text = [
        "string" in str(column.type) and not pa.types.is_dictionary(column.type) for column in texts
    ]
    return table, [
        c if plain else c.cast(pa.large_string()) for c, plain in zip(texts, is_text, strict=True)
    ]


def _dataset(blocks: tuple[Block, ...], labels: EncodedLabels, plan: Plan) -> Dataset:
    """Return encoded rows, with what the plan wants of them now that their weights are known."""
    weights, assumptions = labels.weights, plan.assumptions
    weight_type = _weight_type(weights, plan.method.weight_type)
    plan.check_part(weight_type)
    if weight_type is None and weights is not None and weights.max(initial=0) > 1:
        assumptions |= {FREQUENCIES}
    planes, is_kept = (
        plan.planes(labels, weight_type),
        plan.keeps_rows(weights is not None, weight_type),
    )
    return Dataset(
        blocks,
        labels,
        planes,
        is_kept or not planes,
        weight_type=weight_type,
        assumptions=assumptions,
    )


def _weight_type(weights: Floats | None, stated: str | None) -> str | None:
    """Return what the user says that the weights are, or else what a fraction among them proves."""
    if weights is None:
        if stated is not None:
            raise UsageError("{weight_type} has no meaning without {sample_weight}. Leave it out.")
        return None
    if (is_whole := weights == np.floor(weights)).all():
        return stated
    if stated == "frequency":
        remedy = Message("Frequencies are whole. Round them, or use {weight_type:sampling}.")
        row = int(is_whole.argmin())
        raise DataError(f"sample_weight is {weights[row]}", remedy, row)
    return "sampling"


def _with_design(
    blocks: tuple[Block, ...], labels: EncodedLabels, rows: Rows, plan: Plan
) -> Dataset:
    """Return encoded rows with their covariates and groups."""
    if rows.given is None and rows.groups is None:
        return _dataset(blocks, labels, plan)
    from chisift.data.columns.covariates import read_covariates, read_groups
    from chisift.data.frames import check_same_order
    from chisift.pipeline.covariates import arrange

    check_same_order(rows.given, None, "covariates")
    check_same_order(rows.groups, None, "groups")
    group_name = None
    if rows.groups is not None:
        labels = replace(labels, groups=read_groups(rows.groups, labels.n_rows))
        group_name = name if isinstance(name := getattr(rows.groups, "name", None), str) else None
    if rows.given is None:
        return replace(_dataset(blocks, labels, plan), group_name=group_name)
    covariates = read_covariates(rows.given, labels.n_rows, plan.columns, plan.is_in_parts)
    is_sampled = _weight_type(labels.weights, plan.method.weight_type) == "sampling"
    strata, given, assumptions = arrange(covariates, labels, is_sampled, not plan.is_in_parts)
    measurements = given.measurements
    if len(measurements) and labels.groups:
        raise UsageError(
            "With {groups}, each covariate in {given} must be strata. Cut the measurements "
            "into a few bins first."
        )
    # Beside a measurement the test is a model of the rows, which has no use for counts by stratum.
    dataset = _dataset(
        blocks, labels if len(measurements) else replace(labels, strata=strata), plan
    )
    return replace(
        dataset,
        assumptions=dataset.assumptions | assumptions,
        is_kept=dataset.is_kept or bool(len(measurements)),
        given=given,
        group_name=group_name,
        covariate_names=tuple(each.name for each in covariates if isinstance(each.name, str)),
    )
