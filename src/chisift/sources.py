"""From the rows that a user gives to encoded batches."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import numpy as np

from chisift.columns.options import ColumnOptions, listed_columns, positions
from chisift.counting.assumptions import FREQUENCIES
from chisift.counting.dataset import Block, Dataset
from chisift.counting.matrices import MatrixBlock
from chisift.counting.table import CountTable
from chisift.counting.units import unit_labels
from chisift.errors import DataError, Message, Option, UsageError
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.covariates import Covariates
from chisift.inputs.documents import as_documents, batches, known_length
from chisift.inputs.feed import LabelFeed
from chisift.inputs.frames import feature_names, is_frame
from chisift.inputs.labels import encode_labels
from chisift.inputs.matrices import as_container, as_matrix, checked_names, take_rows
from chisift.inputs.rows import Rows, check_indexes, drawn, with_named_columns
from chisift.options import Columns
from chisift.scoring.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.counting import TextBlock

if TYPE_CHECKING:
    import pyarrow as pa

    from chisift.counting.value_table import ValueTable

Kind: TypeAlias = Literal["matrix", "text", "categories"]
#: The most rows, and the most cells, that the first guess at the columns of free text reads.
_ROWS_TO_GUESS, _CELLS_TO_GUESS = 500, 20_000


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
    #: Whether ``text`` is only a first guess, which the counts of all the rows will test.
    is_text_guessed: bool = False
    #: Whether every column of a matrix is taken as it is, even one that numbers the rows.
    is_plain: bool = False
    #: The keys of `assumptions.NOTES` that ``kind`` rests on.
    assumptions: frozenset[str] = frozenset()


def encode(rows: Rows, features: Features, method: Method) -> Iterator[Dataset]:
    """Encode all the rows of the data. Only a generator of texts gives more than one batch."""
    return _encode(rows, features, method, is_part=False)


def encode_parts(parts: Iterable[Rows], features: Features, method: Method) -> Iterator[Dataset]:
    """Encode batches of rows, all with the columns of free text that the first suggests."""
    if features.label_bins is not None:
        raise UsageError(
            "{label_bins} needs all the labels at once, which batches and clusters do not have. "
            "Cut them into classes first, at edges of your choice."
        )
    n_done = 0
    for rows in parts:
        try:
            rows = with_named_columns(rows)
            features = with_text_guessed(features, rows.X)
            for dataset in _encode(rows, features, method, is_part=True):
                yield dataset
                n_done += dataset.labels.n_rows
        except DataError as error:
            raise error.shifted(n_done) from None


def _encode(rows: Rows, features: Features, method: Method, is_part: bool) -> Iterator[Dataset]:
    rows = with_named_columns(rows)
    check_indexes(rows)
    features = with_text_guessed(features, rows.X)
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
        rows = drawn(rows)
        labels = encode_labels(rows.y, n_rows, rows.sample_weight)
        dataset = Dataset(blocks, labels, assumptions=features.assumptions)
        yield _with_design(_weighted(dataset, method), rows, features, is_part)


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
        return X.shape[0], (_matrix_block(X, names, replace(features, columns=options), method),)

    from chisift.counting.categories import CategoricalBlock

    columns = {}
    if found := text_columns(X, features.text, options):
        X, cells = _without_text(X, found)
        columns = dict(zip(found, cells, strict=True))
    texts = [
        _text_block(column, features, method, column=names[j] if names else f"x{j}")
        for j, column in columns.items()
    ]
    block = CategoricalBlock.of(X, names, options, method.n_threads)
    block = replace(block, text_columns=columns, is_surveyed=features.is_text_guessed)
    return X.shape[0], (block, *texts)


def _matrix_block(
    X: Any, names: list[str] | None, features: Features, method: Method
) -> MatrixBlock:
    options = features.columns
    served = ("numeric", "decimal", "dayfirst") if is_frame(X) else ()
    if idle := [name for name in options.changed if name not in served]:
        raise UsageError(
            "{option} has no meaning for {it!r}. Leave it out, or use {method:chi2_categorical}.",
            option=Option(idle[0]),
            it=method.name,
        )
    if features.is_plain or not is_frame(X):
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
    from chisift.columns.reading import free_text_columns

    return _unstated(free_text_columns(X), names, X.shape[1], options)


def _unstated(
    columns: list[int], names: list[str] | None, n_columns: int, options: ColumnOptions
) -> list[int]:
    """Return those of some columns that no option gives a type."""
    named = {name for name in options.named if isinstance(name, str)}
    stated = options.without(named - set(names or ())).declarations(names, n_columns)
    return [j for j in columns if not stated.types[j]]


def with_text_guessed(features: Features, X: Any) -> Features:
    """Guess from a few rows which columns are free text, if that is open. See `with_text_found`."""
    if features.kind != "categories" or features.text is not None:
        return features
    if not is_frame(X):
        return replace(features, text=())
    n_rows = min(X.shape[0], _ROWS_TO_GUESS, _CELLS_TO_GUESS // max(X.shape[1], 1))
    some = take_rows(X, np.linspace(0, X.shape[0] - 1, n_rows).astype(np.int64))
    return replace(features, text=text_columns(some, None, features.columns), is_text_guessed=True)


def with_text_found(features: Features, table: CountTable) -> Features | None:
    """Return what to count instead, if all the rows show other columns of free text than some did.

    A guess is nearly always right, so counting again where it was not costs less than reading
    every table twice.
    """
    if getattr(table, "wording", None) is None or not table.weight:
        return None
    from chisift.counting.column_types import found_free_text

    names = None if table.names is None else table.names.to_list()
    found = found_free_text(cast("ValueTable", table), stands_alone=table.n_features == 1)
    found = _unstated(found, names, table.n_features, features.columns)
    return None if found == sorted(table.excluded) else replace(features, text=found)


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
    if method.weight_type == "sampling" or not is_whole.all():
        return replace(dataset, has_sampling_weights=True)
    if method.weight_type is None and weights.max(initial=0) > 1:
        return replace(dataset, assumptions=dataset.assumptions | {FREQUENCIES})
    return dataset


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
