"""Reading the cells of a file's labels and weights."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Floats
from chisift.data.columns.cells import BARE, BARE_EXPONENT, Kind, Meanings, flags_of, read_cells
from chisift.errors import Message, UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import as_strings, distinct_strings, only_where
from chisift.files.readers.dataset import Roles

_ROWS_TO_TELL_AN_IDENTIFIER = 2000


def clean_labels(column: pa.ChunkedArray, separator: str | None) -> pa.Array:
    """Return trimmed strings, dictionary-encoded or in lists, with null for a row without any."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lists = column.combine_chunks()
    elif separator:
        lists = pc.split_pattern(as_strings(column).cast(pa.string()).combine_chunks(), separator)
    else:
        return _with_null_rows(distinct_strings(column))
    return _with_items(lists, distinct_strings(pa.chunked_array([lists.flatten()])))


def without_placeholders(labels: pa.Array) -> pa.Array:
    """Return labels that are measurements with null for ``NA`` and the like."""
    if pa.types.is_list(labels.type):
        return labels
    words = labels.dictionary
    holes = words.filter(read_cells(words.fill_null("")).kinds == Kind.PLACEHOLDER).to_pylist()
    return respell(labels, dict.fromkeys(holes)) if holes else labels


def respell(labels: pa.Array, respelt: Mapping[str, str | None]) -> pa.Array:
    """Replace some of the labels that `clean_labels` gave, each by another or by none."""
    is_list = pa.types.is_list(labels.type)
    items = labels.flatten().dictionary_encode() if is_list else labels
    words = pa.array([respelt.get(w, w) for w in items.dictionary.to_pylist()], pa.string())
    items = pa.DictionaryArray.from_arrays(items.indices, words)
    return _with_items(labels, items) if is_list else _with_null_rows(items)


def _with_null_rows(labels: pa.DictionaryArray) -> pa.DictionaryArray:
    """Move the dictionary's nulls to the rows, where Arrow counts them."""
    if not labels.dictionary.null_count:
        return labels
    words = labels.dictionary.dictionary_encode()
    return pa.DictionaryArray.from_arrays(words.indices.take(labels.indices), words.dictionary)


def _with_items(lists: pa.Array, items: pa.DictionaryArray) -> pa.Array:
    """Fill lists with other items. Null items are left out, and an empty list is null."""
    values = items.cast(pa.string())
    rows = pc.list_parent_indices(lists).to_numpy()[flags_of(values.is_valid())]
    offsets = np.searchsorted(rows, np.arange(len(lists) + 1)).astype(np.int32)
    filled = pa.ListArray.from_arrays(offsets, values.drop_null())
    return only_where(pc.list_value_length(filled).cast(pa.bool_()), filled)


class LabelCounts:
    """The classes of a label column so far; refuses one that cannot be a label column."""

    def __init__(self, roles: Roles) -> None:
        self.classes: Counter[str] = Counter()
        self._column = "the label column" + ("" if roles.label is None else f" {roles.label!r}")
        self._is_measured = roles.label_is_measured

    def add(self, labels: pa.Array, file: str) -> None:
        """Take in a batch of clean labels."""
        if self._is_measured:
            return
        values = labels.flatten() if pa.types.is_list(labels.type) else labels.drop_null()
        values = values.dictionary_encode()
        counts = np.bincount(values.indices.to_numpy())
        used = np.flatnonzero(counts)[: 2 * limits.MAX_CLASSES]
        words = values.dictionary.take(used).to_pylist()
        for word, count in zip(words, counts[used].tolist(), strict=True):
            self.classes[word] += count
        n_classes, n_rows = len(self.classes), self.classes.total()
        if n_classes > limits.MAX_CLASSES:
            cause = f"has more than {limits.MAX_CLASSES:,} classes, which is the limit"
        elif n_rows >= _ROWS_TO_TELL_AN_IDENTIFIER and n_classes > 0.9 * n_rows:
            cause = f"has {n_classes:,} classes in {n_rows:,} rows"
        else:
            return
        is_measurement = (read_cells(pa.array(self.classes)).kinds <= Kind.DURATION).mean() >= 0.9
        bins = ", rank a measurement with {combine:trend}, or cut it into classes with {label_bins}"
        raise UsageError(
            "{file}: {column} {cause}. It looks like an identifier or a measurement; "
            "choose a column of classes with {label}{bins}.",
            file=file,
            column=self._column,
            cause=cause,
            bins=Message(bins) if is_measurement else "",
        )


# A file's weights as numbers, which unlike features must be known as each batch is counted.


class WeightReader:
    """Reads batches of one column. ``column`` reads all of it, if only that can settle a doubt."""

    def __init__(
        self, column: Callable[[], Iterable[pa.ChunkedArray]], decimal: str | None
    ) -> None:
        self._column, self._decimal = column, decimal

    def read(self, column: pa.ChunkedArray) -> Floats:
        """Return the cells as numbers, with NaN for any that is not plainly one."""
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return np.array(column.cast(pa.float64(), safe=False).to_numpy())
        encoded = distinct_strings(column)
        cells = _cells(encoded)
        commas, mark = cells.kinds == Kind.COMMA_IN_DOUBT, self._decimal
        if commas.any() or (cells.kinds == Kind.POINT_IN_DOUBT).any():
            mark = mark or _decimal_mark(cells) or self._mark_in_any_row
        is_number = (
            cells.is_number & cells.written(BARE, BARE_EXPONENT) & ~(commas & (mark is None))
        )
        numbers = np.where(is_number, cells.with_mark(mark == ","), np.nan)
        weights: Floats = numbers[encoded.indices.to_numpy()]
        return weights

    @cached_property
    def _mark_in_any_row(self) -> str | None:
        marks = (_decimal_mark(_cells(distinct_strings(batch))) for batch in self._column())
        return next(filter(None, marks), None)


def _cells(encoded: pa.DictionaryArray) -> Meanings:
    return read_cells(encoded.dictionary.fill_null(""))


def _decimal_mark(cells: Meanings) -> str | None:
    if (cells.kinds == Kind.DECIMAL_COMMA).any():
        return ","
    return "." if (cells.kinds == Kind.DECIMAL_POINT).any() else None
