"""Labels and weights handed out in step with a stream of rows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chisift.arrays import offsets_of
from chisift.errors import DataError
from chisift.inputs.classes import EncodedLabels, Factor
from chisift.inputs.labels import (
    all_classes,
    encode_labels,
    in_form,
    list_form,
    mismatch,
    read_labels,
    read_weights,
)

_WEIGHTS = "weights in sample_weight"


class LabelFeed:
    """Labels and weights at hand are checked at once; iterators are read only as rows come."""

    def __init__(self, y: Any, sample_weight: Any, n_rows: int | None) -> None:
        self._y = y if y is None or isinstance(y, Iterator) else read_labels(y)
        self._weights = sample_weight
        if not (sample_weight is None or isinstance(sample_weight, Iterator)):
            self._weights = read_weights(sample_weight)
        self._done = 0
        self._form: int | None = None
        if n_rows is not None:
            self._check_lengths(n_rows)

    def take(self, n_rows: int) -> EncodedLabels:
        """Return the labelling of the next rows."""
        rows = slice(self._done, self._done + n_rows)
        try:
            labelling = replace(self._next_labels(rows), weights=self._next_weights(rows))
        except DataError as error:
            raise error.shifted(self._done) from None
        self._done += n_rows
        return labelling

    def finish(self) -> int:
        """Return the number of rows, or raise if any labels or weights are left over."""
        self._check_lengths(self._done)
        for what, source in (("labels", self._y), (_WEIGHTS, self._weights)):
            if isinstance(source, Iterator) and list(itertools.islice(source, 1)):
                raise mismatch(self._done, "more", what)
        return self._done

    def _check_lengths(self, n_rows: int) -> None:
        if isinstance(self._y, EncodedLabels) and self._y.n_rows != n_rows:
            raise mismatch(n_rows, self._y.n_rows, "labels")
        if isinstance(self._weights, np.ndarray) and self._weights.shape not in ((), (n_rows,)):
            raise mismatch(n_rows, len(self._weights), _WEIGHTS)

    def _next_labels(self, rows: slice) -> EncodedLabels:
        if self._y is None:
            return encode_labels(None, rows.stop - rows.start)
        if isinstance(self._y, EncodedLabels):
            _require(self._y.n_rows, rows, "labels")
            return self._y[rows]
        drawn = _drawn(self._y, rows, "labels")
        self._form = list_form(drawn) if self._form is None else self._form
        return read_labels(in_form(drawn, self._form))

    def _next_weights(self, rows: slice) -> Any:
        if self._weights is None:
            return None
        if isinstance(self._weights, Iterator):
            return read_weights(_drawn(self._weights, rows, _WEIGHTS))
        if self._weights.ndim == 0:
            return np.full(rows.stop - rows.start, self._weights)
        _require(len(self._weights), rows, _WEIGHTS)
        return self._weights[rows]


def _drawn(source: Iterator[Any], rows: slice, what: str) -> list[Any]:
    drawn = list(itertools.islice(source, rows.stop - rows.start))
    _require(rows.start + len(drawn), rows, what)
    return drawn


def _require(available: int, rows: slice, what: str) -> None:
    if available < rows.stop:
        raise mismatch(f"at least {rows.stop}", available, what)


def stacked(parts: Sequence[EncodedLabels]) -> EncodedLabels:
    """Return the labelling of several runs of rows, whose classes may differ."""
    classes, places = all_classes([part.classes for part in parts])
    codes = [place[part.codes] for part, place in zip(parts, places, strict=True)]
    lengths = [
        np.ones(p.n_rows, np.int64) if p.indptr is None else np.diff(p.indptr) for p in parts
    ]
    weights = [part.weights for part in parts if part.weights is not None]
    return EncodedLabels(
        classes,
        np.concatenate(codes),
        offsets_of(np.concatenate(lengths)) if any(part.multilabel for part in parts) else None,
        np.concatenate(weights) if weights else None,
        stacked_factors([part.strata for part in parts]),
        stacked_factors([part.groups for part in parts]),
    )


def stacked_factors(parts: Sequence[Factor | None]) -> Factor | None:
    """Return the strata or the groups of several runs of rows, if they have any."""
    return parts[0] and Factor.stacked([part for part in parts if part is not None])
