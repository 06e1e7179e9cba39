"""Columns of any type as numbers: the covariates of ``given``, and what ``chi2_trend`` tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets
from chisift.errors import DataError, Message, UsageError, warn
from chisift.inputs.classes import group
from chisift.inputs.frames import (
    UNCONVERTIBLE,
    arrow_column,
    column_names,
    columns_of,
    feature_names,
    is_a,
    is_column,
    is_frame,
    is_missing,
    is_sparse,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array

#: Whole numbers are levels if there are this few, or up to the second number with enough rows each.
_FEW_LEVELS, _MOST_LEVELS, _ROWS_FOR_A_LEVEL = 10, 30, 10


class Covariates(NamedTuple):
    """The covariates of ``given``, read and checked."""

    #: Each row's code, from 0, in the cross-classification of all the categorical covariates.
    strata: Array
    #: Finite numbers, of shape ``(n_measurements, n_rows)``.
    measurements: Floats


@dataclass(frozen=True)
class Design:
    """The terms of a logistic model: a constant for each stratum, and the measurements."""

    strata: Offsets
    n_strata: int
    #: A row for each measurement, scaled to lie between -1 and 1.
    measurements: Floats

    @property
    def is_constant(self) -> bool:
        """Whether the model has no term but one constant."""
        return self.n_strata == 1 and not len(self.measurements)

    @cached_property
    def members(self) -> tuple[Offsets, Codes]:
        """``starts, rows`` such that stratum s has ``rows[starts[s] : starts[s + 1]]``."""
        return group(self.strata.astype(np.uint32), self.n_strata)

    def totals(self, values: Floats) -> Floats:
        """Return the sum of the rows' values in each stratum."""
        if self.n_strata == 1:
            return np.array([values.sum()])
        return np.asarray(np.bincount(self.strata, values), np.float64)

    def ratios(self, values: Floats, weights: Floats) -> Floats:
        """Return, for each row, its stratum's total value over its total weight, or 0."""
        totals = self.totals(weights)
        return (self.totals(values) / np.where(totals > 0, totals, np.inf)).take(self.strata)

    def summing(self, weights: Floats) -> "csr_array[np.float64]":
        """Return the matrix whose product with X holds the weighted sums of X in each stratum."""
        from scipy.sparse import csr_array

        starts, rows = self.members
        return csr_array((weights[rows], rows, starts), (self.n_strata, len(rows)))


def design(given: Covariates | None, n_rows: int) -> Design:
    """Return the terms for some covariates, or for none."""
    if given is None:
        return Design(np.zeros(n_rows, np.int64), 1, np.empty((0, n_rows)))
    if not isinstance(given, Covariates):
        given = _read(given, n_rows)
    # Halving first keeps the differences of huge values finite.
    centred = given.measurements / 2 - np.median(given.measurements / 2, axis=1, keepdims=True)
    sizes = np.abs(centred).max(axis=1, keepdims=True)
    strata = given.strata.astype(np.int64)
    return Design(strata, int(strata.max()) + 1, centred / np.where(sizes > 0, sizes, 1))


def _read(given: object, n_rows: int) -> Covariates:
    strata: Array = np.zeros(n_rows, np.int64)
    measurements = [np.empty((0, n_rows))]
    for name, column in _columns(given):
        what = Message("{given}" if name is None else "Column {name!r} of {given}", name=name)
        values = _as_arrow(column, what)
        if len(values) != n_rows:
            raise UsageError(
                "{what} has {n:,} values for {n_rows:,} rows. Give one for each row.",
                what=what,
                n=len(values),
                n_rows=n_rows,
            )
        if (codes := _levels(values, what)) is None:
            measurements.append(_measurement(values, what)[None])
        elif codes.max() > max(n_rows // 2, _FEW_LEVELS):
            raise UsageError(
                "{what} has a new level in most rows, like an identifier, so nothing is left to "
                "test. Leave it out or, if it is a measurement, give it as numbers.",
                what=what,
            )
        else:
            strata = np.unique(strata * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return Covariates(strata, np.concatenate(measurements))


def _columns(given: object) -> list[tuple[object, object]]:
    """Return each covariate with its name; a lone one has none."""
    if given is None:
        return []
    if is_frame(given):
        return list(zip(column_names(given), columns_of(given), strict=True))
    if isinstance(given, Mapping):
        return list(given.items())
    if is_column(given):
        return [(None, given)]
    if is_sparse(given):
        given = given.toarray()  # type: ignore[attr-defined]
    array = np.array(given, object) if isinstance(given, list | tuple) else np.asanyarray(given)
    if array.ndim not in (1, 2):
        raise UsageError(
            "{given} must hold the covariates' values, such as frame['age'], not {it!r:.60}.",
            it=given,
        )
    array = array.view(np.ndarray) if isinstance(array, np.matrix) else array
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    return [(None, array)] if array.ndim == 1 else list(enumerate(array.T))


def _as_arrow(column: object, what: Message) -> "pa.ChunkedArray":
    import pyarrow as pa

    if isinstance(column, np.ndarray) and column.dtype.kind in "OT":
        column = [None if is_missing(value) else value for value in column.tolist()]
    try:
        values = arrow_column(column)
        if not pa.types.is_nested(values.type):
            return values
    except UNCONVERTIBLE:
        pass
    raise UsageError(
        "{what} holds values of mixed or unusable types. Give numbers or text.", what=what
    )


def _levels(values: "pa.ChunkedArray", what: Message) -> Array | None:
    """Return the number of each row's level, or ``None`` for a measurement."""
    import pyarrow as pa

    kind = values.type
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        return None
    if pa.types.is_null(kind):
        return np.zeros(len(values), np.int32)
    if pa.types.is_dictionary(kind):
        values = values.unify_dictionaries().combine_chunks().indices
    else:
        values = values.combine_chunks()
    codes: Array = values.dictionary_encode(null_encoding="encode").indices.to_numpy()
    n_levels, affordable = int(codes.max()) + 1, len(codes) // _ROWS_FOR_A_LEVEL
    if not pa.types.is_integer(kind) or n_levels <= max(_FEW_LEVELS, min(affordable, _MOST_LEVELS)):
        return codes
    if n_levels <= affordable:
        warn(
            "{what} has {n:,} different whole numbers, and is taken as a measurement. If they "
            "are codes, give them as text; if not, as floats. For a file, {nominal} and {numeric} "
            "do that.",
            what=what,
            n=n_levels,
        )
    return None


def _measurement(values: "pa.ChunkedArray", what: Message) -> Floats:
    numbers = _floats(values)
    if not np.isfinite(numbers).all():
        problem = Message("{what} has a missing or infinite value", what=what)
        raise DataError(
            problem, "Fill it in, or drop the row.", int(np.argmin(np.isfinite(numbers)))
        )
    return numbers


def _floats(values: "pa.ChunkedArray") -> Floats:
    import pyarrow as pa

    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(), np.float64)


def as_measurements(X: object) -> object:
    """Return a frame with numbers for its dates and ordered levels; anything else as it is."""
    if not is_frame(X):
        return X
    import pyarrow as pa

    names, columns = column_names(X), columns_of(X)
    numbers = list(map(_in_order, names, columns))
    if all(new is old for new, old in zip(numbers, columns, strict=True)):
        return X
    if feature_names(X) is None:
        return np.column_stack([_floats(arrow_column(each)) for each in numbers])
    return pa.table(list(map(arrow_column, numbers)), names=feature_names(X))


def _in_order(name: str | int, column: object) -> object:
    import pyarrow as pa

    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return column
    if is_a(dtype, "pandas", "CategoricalDtype") and getattr(dtype, "ordered", False):
        codes = column.cat.codes.to_numpy()  # type: ignore[attr-defined]
        return np.where(codes < 0, np.nan, codes)
    try:
        values = arrow_column(column)
    except UNCONVERTIBLE:
        values = pa.chunked_array([], pa.string())
    kind = values.type
    if pa.types.is_dictionary(kind) and kind.ordered:
        return values.unify_dictionaries().combine_chunks().indices
    if pa.types.is_temporal(kind):
        return _floats(values)
    if "string" in str(kind):
        levels = sorted(values.drop_null().unique().to_pylist())
        if len(levels) == 2 and not values.null_count:  # two levels have but one trend
            return values.cast(pa.large_string()).to_numpy() == levels[1]
        remedy = Message(
            "Give it as numbers or as an ordered categorical, or use {method:chi2_categorical}."
        )
        raise DataError("holds levels that have no order", remedy, None, name)
    return column


from typing import NamedTuple


class Covariates(NamedTuple):
    strata: Array
    measurements: Floats
