"""Cleaning labels, and noticing what is wrong with a label column."""

import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.files.readers import limits
from chisift.files.readers.cells import as_strings, only_where, trimmed

_ROWS_TO_TELL_AN_IDENTIFIER = 2000


def clean_labels(column: pa.ChunkedArray, separator: str | None) -> pa.Array:
    """Trimmed strings, or lists of them, with null for a row that has no label."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _clean_lists(column.combine_chunks())
    strings = as_strings(column).cast(pa.string()).combine_chunks()
    return _clean_lists(pc.split_pattern(strings, separator)) if separator else trimmed(strings)


def _clean_lists(lists: pa.Array) -> pa.Array:
    values = trimmed(as_strings(lists.flatten()).cast(pa.string()))
    rows = pc.list_parent_indices(lists).filter(values.is_valid())
    offsets = np.searchsorted(np.from_dlpack(rows), np.arange(len(lists) + 1)).astype(np.int32)
    cleaned = pa.ListArray.from_buffers(
        pa.list_(pa.string()),
        len(lists),
        [None, pa.py_buffer(offsets)],
        children=[values.drop_null()],
    )
    return only_where(pc.list_value_length(cleaned).cast(pa.bool_()), cleaned)


class Census:
    """The distinct labels of a column so far; refuses one that cannot be a label column."""

    def __init__(self, column: str | None) -> None:
        self.classes: set[str] = set()
        self._column = "the label column" if column is None else f"the label column {column!r}"
        self._seen = 0

    def add(self, labels: pa.Array, file: str) -> None:
        """Take in a batch of clean labels."""
        values = labels.flatten() if pa.types.is_list(labels.type) else labels.drop_null()
        self._seen += len(values)
        self.classes.update(values.unique()[: limits.MAX_CLASSES + 1].to_pylist())
        if len(self.classes) > limits.MAX_CLASSES:
            cause = f"has more than {limits.MAX_CLASSES:,} classes, which is the limit"
        elif self._seen >= _ROWS_TO_TELL_AN_IDENTIFIER and len(self.classes) > 0.9 * self._seen:
            cause = f"has {len(self.classes):,} classes in {self._seen:,} rows"
        else:
            return
        raise ValueError(
            f"{file}: {self._column} {cause}. It looks like an identifier or a measurement; "
            "choose a column of classes with --label."
        )

    def warnings(self) -> list[str]:
        """Name labels that are counted apart but probably mean the same."""
        spellings = defaultdict(list)
        for label in sorted(self.classes):
            words = unicodedata.normalize("NFKC", label).casefold().split()
            spellings[" ".join(words).rstrip(".,;")].append(repr(label))
        alike = [" and ".join(group) for group in spellings.values() if len(group) > 1]
        if not alike:
            return []
        listed = "; ".join(alike[:5]) + ("; and more" if len(alike) > 5 else "")
        return [
            "Labels that differ only in case, spacing, accent form or a final stop are "
            f"separate classes: {listed}."
        ]
