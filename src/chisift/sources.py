"""From the rows that a user gives to encoded batches."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from chisift.columns.options import ColumnOptions, Columns, listed_columns, positions
from chisift.counting.dataset import Block, Dataset
from chisift.counting.matrices import MatrixBlock
from chisift.counting.units import unit_labels
from chisift.errors import DataError, Message, Option, UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.covariates import Covariates
from chisift.inputs.documents import as_documents, batches, known_length
from chisift.inputs.feed import LabelFeed
from chisift.inputs.frames import feature_names, is_frame
from chisift.inputs.labels import encode_labels
from chisift.inputs.matrices import as_container, as_matrix, checked_names
from chisift.inputs.rows import Rows, check_indexes, with_named_columns
from chisift.scoring.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.counting import TextBlock

if TYPE_CHECKING:
    import pyarrow as pa

Kind: TypeAlias = Literal["matrix", "text", "categories"]


@dataclass(frozen=True)
class Features:
    """What the features of some rows are: counts, terms, or the levels of a table's columns."""

    kind: Kind
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    analyzer: Analyzer | None = None
    #: A table's columns of free text. ``None`` has them found.
    text: Columns = ()
    label_bins: int | None = None
    #: The limits on document frequency that are kept with the counts of text.
    min_df: float | None = None
    max_df: float | None = None


def encode(rows: Rows, features: Features, method: Method) -> Iterator[Dataset]:
    """Encode all the rows of the data. Only a generator of texts gives more than one batch."""
    return _encode(rows, features, method, is_part=False)


def encode_parts(parts: Iterable[Rows], features: Features, method: Method) -> Iterator[Dataset]:
    """Encode batches of rows, all as the first: it decides which columns are free text."""
    if features.label_bins is not None:
        raise UsageError(
            "{label_bins} needs all the labels at once, which batches and clusters do not have. "
            "Cut them into classes first, at edges of your choice."
        )
    n_done = 0
    for rows in parts:
        try:
            rows = with_named_columns(rows)
            if features.kind == "categories" and features.text is None:
                features = replace(features, text=text_columns(rows.X, None, features.columns))
            for dataset in _encode(rows, features, method, is_part=True):
                yield dataset
                n_done += dataset.labels.n_rows
        except DataError as error:
            raise error.shifted(n_done) from None


def _encode(rows: Rows, features: Features, method: Method, is_part: bool) -> Iterator[Dataset]:
    rows = with_named_columns(rows)
    check_indexes(rows)
    if features.label_bins is not None and rows.y is not None:
        from chisift.columns.conversion import binned_labels

        rows = replace(rows, y=binned_labels(rows.y, rows.sample_weight, features.label_bins))
    if features.kind != "text":
        n_rows, blocks = _table_blocks(rows, features, method)
    elif known_length(documents := as_documents(rows.X)) is None and not method.is_adjusted:
        yield from _generated_texts(documents, rows, features, method)
        return
    else:
        documents = documents if known_length(documents) is not None else list(documents)
        n_rows, blocks = len(documents), (_text_block(documents, features, method),)
    if n_rows or features.kind != "text":
        labels = encode_labels(rows.y, n_rows, _drawn(rows.sample_weight))
        yield _with_design(_weighted(Dataset(blocks, labels), method), rows, features, is_part)


def _drawn(weights: object) -> object:
    return list(weights) if isinstance(weights, Iterator) else weights


def _generated_texts(
    documents: Any, rows: Rows, features: Features, method: Method
) -> Iterator[Dataset]:
    """Read texts, labels and weights in step, and only as far as each batch needs."""
    feed, block = (
        LabelFeed(rows.y, rows.sample_weight, None),
        _text_block(documents, features, method),
    )
    for pieces in block.batches():
        one = replace(block, batches=partial(itertools.repeat, pieces, 1))
        yield _weighted(Dataset((one,), feed.take(sum(map(len, pieces)))), method)
    feed.finish()


def _text_block(
    documents: Any, features: Features, method: Method, **settings: object
) -> TextBlock:
    analyzer = features.analyzer or Analyzer()
    read = partial(batches, documents, analyzer.n_grams_a_word)
    settings = {"min_df": features.min_df, "max_df": features.max_df} | settings
    return TextBlock(read, analyzer, settings, method.memory_limit, method.n_threads)


def _table_blocks(rows: Rows, features: Features, method: Method) -> tuple[int, tuple[Block, ...]]:
    X, options = rows.X, features.columns
    if rows.given is not None and (options.numeric or options.nominal):
        from chisift.columns.conversion import named_columns

        options = options.without(named_columns(rows.given))
    if not np.ma.isMaskedArray(X) or features.kind == "matrix":
        X = as_container(X, objects=features.kind == "categories")
    names = feature_names(X) if is_frame(X) else None
    if rows.feature_names is not None:
        names = checked_names(rows.feature_names, X.shape[1])
    if features.kind == "matrix":
        return X.shape[0], (_matrix_block(X, names, options, method),)

    from chisift.counting.categories import CategoricalBlock

    texts = []
    if found := text_columns(X, features.text, options):
        X, columns = _without_text(X, found)
        for j, column in zip(found, columns, strict=True):
            texts.append(
                _text_block(column, features, method, column=names[j] if names else f"x{j}")
            )
    block = CategoricalBlock.of(X, names, options, method.n_threads)
    return X.shape[0], (replace(block, text_columns=found), *texts)


def _matrix_block(
    X: Any, names: list[str] | None, options: ColumnOptions, method: Method
) -> MatrixBlock:
    served = ("numeric", "decimal", "dayfirst") if is_frame(X) else ()
    if idle := [name for name in options.changed if name not in served]:
        raise UsageError(
            "{option} has no meaning for {it!r}. Leave it out, or use {method:chi2_categorical}.",
            option=Option(idle[0]),
            it=method.name,
        )
    if not is_frame(X):
        return MatrixBlock(as_matrix(X).named(names), method.n_threads)
    from chisift.columns.conversion import numeric_matrix

    matrix, excluded = numeric_matrix(X, names, options, method.is_trend)
    return MatrixBlock(matrix, method.n_threads, excluded)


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
    from chisift.columns.prose import free_text_columns

    stated = options.without(set(options.named) - set(names or ())).declarations(names, X.shape[1])
    return [j for j in free_text_columns(X) if not stated.types[j]]


def _without_text(X: Any, found: list[int]) -> tuple["pa.Table", list["pa.ChunkedArray"]]:
    """Return a table whose columns of free text are empty, and those columns."""
    import pyarrow as pa

    from chisift.columns.encoding import arrow_table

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


def _weighted(dataset: Dataset, method: Method) -> Dataset:
    """Settle what the weights are: frequencies if they are whole, unless the user has said."""
    weights = dataset.labels.weights
    if weights is None:
        if method.weight_type is not None:
            raise UsageError("{weight_type} has no meaning without {sample_weight}. Leave it out.")
        return dataset
    is_whole = weights == np.floor(weights)
    if method.weight_type == "frequency" and not is_whole.all():
        remedy = Message("Frequencies are whole. Round them, or use {weight_type:sampling}.")
        raise DataError(
            f"sample_weight is {weights[is_whole.argmin()]}", remedy, int(is_whole.argmin())
        )
    return replace(
        dataset, has_sampling_weights=method.weight_type == "sampling" or not is_whole.all()
    )


def _with_design(dataset: Dataset, rows: Rows, features: Features, is_part: bool) -> Dataset:
    """Add the rows' covariates and groups."""
    if rows.given is None and rows.groups is None:
        return dataset
    from chisift.columns.conversion import named_columns, read_covariates, read_groups
    from chisift.inputs.shuffles import check_same_order

    check_same_order(rows.given, None, "covariates")
    check_same_order(rows.groups, None, "groups")
    labels: EncodedLabels = dataset.labels
    strata, given = None, None
    groups = None if rows.groups is None else read_groups(rows.groups, labels.n_rows)
    if rows.given is not None:
        names = tuple(name for name in named_columns(rows.given) if isinstance(name, str))
        dataset = replace(dataset, covariate_names=names)
        strata, measurements = read_covariates(rows.given, labels.n_rows, features.columns, is_part)
        given = Covariates(
            strata.codes if strata else np.zeros(labels.n_rows, np.int64), measurements
        )
        if len(measurements) and groups:
            raise UsageError(
                "With {groups}, each covariate in {given} must be strata. Cut the measurements "
                "into a few bins first."
            )
        if len(measurements):
            return replace(dataset, given=given)
    return replace(dataset, given=given, units=unit_labels(labels, strata, groups))
