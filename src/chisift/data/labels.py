"""Reading labels and weights in all the forms that people keep them, at once or as rows come."""

import datetime
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift.arrays import Array, Codes, offsets_of, read_only
from chisift.data.classes import EncodedLabels, Factor, as_one_class
from chisift.data.devices import on_host
from chisift.data.frames import (
    UNCONVERTIBLE,
    arrow_column,
    check_same_order,
    column_names,
    columns_of,
    dates_as_datetimes,
    in_one_piece,
    is_a,
    is_column,
    is_frame,
    is_missing,
    is_sparse,
    missing_as_nan,
)
from chisift.data.matrices import Compressed, native_type, without_bool
from chisift.errors import DataError, Message, UsageError
from chisift.kernels.codes import number_labels

if TYPE_CHECKING:
    import pyarrow as pa

_SEQUENCES = (list, tuple, np.ndarray)
_COLLECTIONS = (*_SEQUENCES, set, frozenset)
#: Products of four counts must stay within the range of a float.
_MAX_WEIGHT = 1e30
_OF_AMOUNTS = Message(
    "Score a steady rise or fall with {combine:trend}, cut it into classes with {label_bins}, or "
    "pass its values as strings."
)


class ContinuousLabelError(DataError):
    """A label that is a measurement, where classes are needed."""


def encode_labels(y: object, n_rows: int, sample_weight: object = None) -> EncodedLabels:
    """Return the labels and weights of ``n_rows`` rows. Without ``y``, all are in one class."""
    labels = as_one_class(n_rows) if y is None else read_labels(y)
    if labels.n_rows != n_rows:
        raise mismatch(n_rows, labels.n_rows, "labels")
    if sample_weight is None:
        return labels
    weights = read_weights(sample_weight)
    if weights.shape not in ((), (n_rows,)):
        raise mismatch(n_rows, len(weights), "weights in sample_weight")
    return replace(labels, weights=weights if weights.ndim else np.full(n_rows, weights))


def mismatch(n_rows: int | str, found: int | str, what: str) -> ValueError:
    """Return the error for labels or weights of the wrong length."""
    return ValueError(
        f"Inconsistent lengths: there are {n_rows} rows but {found} {what}. Give one for each row."
    )


def class_array(labels: Iterable[object]) -> Array:
    """Return Python labels as an array: of their own type if they are numbers, else of objects."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if plain and all(isinstance(label, int | float) and abs(label) < 2**63 for label in plain):
        return np.array(plain)
    return np.fromiter(plain, object, len(plain))


def all_classes(parts: Sequence[Array]) -> tuple[Array, list[Codes]]:
    """Return the classes in any of several lists of them, and where each list's stand in those.

    Files give labels as text, so beside numbers, the text of a number is that number.
    """
    lists = [classes.tolist() for classes in parts]
    if all(labels == lists[0] for labels in lists):
        return parts[0], [np.arange(len(lists[0]), dtype=np.uint32)] * len(lists)
    if any(classes.dtype.kind in "biuf" for classes in parts):
        lists = [_as_numbers(labels) for labels in lists]
    # One part may have only dates where another has datetimes.
    comparable = iter(dates_as_datetimes(list(itertools.chain.from_iterable(lists))))
    lists = [list(itertools.islice(comparable, len(labels))) for labels in lists]
    known = _sorted_classes({label for labels in lists for label in labels})
    code_of = {label: code for code, label in enumerate(known)}
    return class_array(known), [np.array([code_of[c] for c in each], np.uint32) for each in lists]


def _as_numbers(labels: list[object]) -> list[object]:
    """Return strings as the numbers that they plainly spell, if all do and no two are one."""
    numbers: list[object] = []
    for label in labels:
        if isinstance(label, str) and re.fullmatch(r"[-+]?(0|[1-9][0-9]*)(\.0+)?", label):
            numbers.append(int(label.partition(".")[0]))
        elif isinstance(label, str) and label.lower() in ("true", "false"):
            numbers.append(label.lower() == "true")
        else:
            return labels
    return numbers if len(set(numbers)) == len(labels) else labels


def _sorted_classes(labels: Iterable[Any]) -> list[Any]:
    """Sort distinct labels, or raise if they are of types that do not compare."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: the labels mix {kinds}. Convert them all to one type."
        ) from None


def read_labels(y: Any) -> EncodedLabels:
    """Encode a label for each row, a collection of labels for each row, or an indicator matrix."""
    y = on_host(y, "y")
    check_same_order(y, None, "labels")
    if isinstance(y, EncodedLabels):
        return y
    if is_sparse(y):
        y = Compressed.of(y if y.ndim == 2 else y.reshape(-1, 1)).to_scipy().copy()
        y.check_format()
        return _from_indicator(y) if y.shape[1] > 1 else read_labels(y.toarray())
    if is_frame(y):
        columns = columns_of(y)
        if len(columns) == 1:
            return read_labels(columns[0])
        if is_a(y, "polars", "DataFrame"):  # NumPy cannot take all of Polars' types.
            columns = list(map(arrow_column, columns))
        return replace(read_labels(np.column_stack(columns)), classes=class_array(column_names(y)))
    if is_a(y, "pandas", "Series", "Index") and isinstance(y.dtype, np.dtype):
        y = y.to_numpy()
    if is_a(y, "polars", "Series") and str(y.dtype) == "Object":
        return _from_objects(y.to_list())
    if is_column(y):
        try:
            column = arrow_column(y)
        except UNCONVERTIBLE:
            return _from_objects(_as_list(y))
        return _from_arrow(column)
    if isinstance(y, str | bytes | dict | set) or not (
        isinstance(y, Iterable) or hasattr(y, "__array__")
    ):
        raise ValueError(f"y must hold one label for each row, not be a {type(y).__name__}.")
    if not hasattr(y, "__array__"):
        return _from_objects(list(y))
    if np.ma.isMaskedArray(y) and np.ma.is_masked(y):
        return _from_objects(y.tolist())
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return _from_indicator(y)
    if y.ndim == 0 or y.size != len(y):
        raise ValueError(f"y must have one or two dimensions, but its shape is {y.shape}.")
    if y.dtype.kind in "Mm":
        return _from_times(y.ravel())
    return _from_numbers(y.ravel()) if y.dtype.kind in "biuf" else _from_objects(y.ravel().tolist())


def _from_numbers(y: Array) -> EncodedLabels:
    y = y.astype(native_type(y.dtype), copy=False)
    if y.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            broken = np.flatnonzero(~np.isfinite(y) | (y != np.floor(y)))
        if len(broken):
            raise _bad_label(y[broken[0]].item(), int(broken[0]))
    low, high = (int(y.min()), int(y.max())) if len(y) else (0, 0)
    # Labels in a narrow range are numbered through a lookup table, which needs no sort.
    if high - low > max(len(y), 1024) or max(-low, high) >= 2**53:
        classes, inverse = np.unique(y, return_inverse=True)
        return EncodedLabels(classes, inverse.astype(np.uint32))
    numbers, codes = np.zeros(high - low + 1, np.uint32), np.empty(len(y), np.uint32)
    native = without_bool(np.require(y, requirements=["C", "A"]))
    number_labels(read_only(native), low, numbers, codes)
    return EncodedLabels((np.flatnonzero(numbers) + low).astype(y.dtype), codes)


def _from_times(y: Array) -> EncodedLabels:
    """NumPy would give nanoseconds as integers. What Python's types cannot hold becomes text."""
    if len(missing := np.flatnonzero(np.isnat(y))):
        raise _bad_label(None, int(missing[0]))
    classes, codes = np.unique(y, return_inverse=True)
    labels = classes.tolist()
    if labels and isinstance(labels[0], int):
        coarse = classes.astype(f"{y.dtype.kind}8[us]")
        labels = coarse.tolist() if (coarse == classes).all() else classes.astype(str).tolist()
    return EncodedLabels(class_array(labels), codes.astype(np.uint32))


def _from_objects(y: list[Any]) -> EncodedLabels:
    try:
        distinct = dict.fromkeys(y)
    except TypeError:
        return _from_lists(y)
    if any(isinstance(label, tuple | frozenset) for label in distinct):
        return _from_lists(y)
    if distinct and all(isinstance(label, np.datetime64 | np.timedelta64) for label in distinct):
        return _from_times(np.array(y))
    if any(isinstance(label, datetime.datetime) for label in distinct):
        y = dates_as_datetimes(y)
        distinct = dict.fromkeys(y)
    for label in distinct:
        if is_missing(label) or _is_fraction(label) or _is_blank(label):
            raise _bad_label(label, next(i for i, each in enumerate(y) if each is label))
    classes = _sorted_classes(distinct)
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(code_of.__getitem__, y), np.uint32, len(y))
    return EncodedLabels(class_array(classes), codes)


def _from_arrow(y: "pa.ChunkedArray") -> EncodedLabels:
    import pyarrow as pa

    if not len(y):
        return _from_objects([])
    if pa.types.is_nested(y.type):
        return _from_lists(y.to_pylist())
    if pa.types.is_dictionary(y.type):
        coded = in_one_piece(y.unify_dictionaries())
        if y.null_count or coded.dictionary.null_count or not pa.types.is_string(y.type.value_type):
            y = y.cast(y.type.value_type)
        else:
            used = _from_numbers(coded.indices.to_numpy())
            return _from_distinct(coded.dictionary.take(used.classes).to_pylist(), used.codes)
    if y.null_count:
        raise _bad_label(None, y.is_null().to_pylist().index(True))
    if pa.types.is_integer(y.type) or pa.types.is_floating(y.type):
        return _from_numbers(y.to_numpy())
    encoded = y.dictionary_encode().combine_chunks()
    return _from_distinct(encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices))


def _from_distinct(labels: list[Any], codes: Array) -> EncodedLabels:
    """Encode the labels ``labels[codes]``, reading each only once."""
    try:
        distinct = _from_objects(labels)
    except DataError as error:
        raise DataError(error.problem, error.remedy, int(np.argmax(codes == error.row))) from None
    return EncodedLabels(distinct.classes, distinct.codes.take(codes))


def _from_lists(y: list[Any]) -> EncodedLabels:
    """Read nested lists: a column, an indicator matrix if all are 0 or 1, or else label sets."""
    if all(isinstance(row, _SEQUENCES) and len(row) == 1 for row in y):
        return _from_objects([row[0] for row in y])
    return _from_indicator(np.array(y)) if list_form(y) else _from_label_sets(y)


def list_form(y: Any) -> int | None:
    """Return how lists of labels read by themselves: as an indicator matrix this wide, or as sets.

    Sets give 0. Labels that are not nested lists can be read in only one way, and give ``None``.
    """
    if is_a(y, "pandas", "Series") and isinstance(y.dtype, np.dtype):
        y = y.to_numpy()
    elif is_column(y) and _may_hold_lists(y):
        y = _as_list(y)
    if not (isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.ndim == 1)):
        return None
    if not len(y) or not all(isinstance(row, _COLLECTIONS) for row in y):
        return None
    widths = {len(row) if isinstance(row, _SEQUENCES) else 0 for row in y}
    if len(widths) > 1 or widths <= {0, 1}:
        return 0
    return widths.pop() if all(cell in (0, 1) for row in y for cell in row) else 0


def _as_list(y: Any) -> list[Any]:
    """Return a column's values as Python objects, which iterating over Arrow or Polars does not."""
    if is_a(y, "polars", "Series"):
        return list(y.to_list())
    return list(y.to_pylist() if is_a(y, "pyarrow", "Array", "ChunkedArray") else y)


def _may_hold_lists(column: Any) -> bool:
    kind = str(column.dtype if hasattr(column, "dtype") else column.type).lower()
    return any(word in kind for word in ("list", "array", "object"))


def in_form(y: Any, form: int | None) -> Any:
    """Return a later batch of labels, to be read in the `list_form` of the first."""
    own = list_form(y)
    if form is None or own is None or own == form:
        return y
    if form == 0:
        return [set(row) for row in _as_list(y)]
    raise ValueError(
        f"The first labels were lists of {form} zeros and ones, so they were read as an indicator "
        "matrix, and these are not. If they are lists of labels, give each row's as a set."
    )


def _from_label_sets(y: list[Any]) -> EncodedLabels:
    for row, labels in enumerate(y):
        if is_missing(labels):
            raise _bad_label(None, row)
        if not isinstance(labels, _COLLECTIONS) or any(
            isinstance(label, (*_COLLECTIONS, dict)) for label in labels
        ):
            remedy = "Give every row one label, or every row a flat list of labels."
            raise DataError(f"Unknown label type: {labels!r}", remedy, row)
    sets = [dict.fromkeys(labels) for labels in y]
    indptr = offsets_of(np.array([len(labels) for labels in sets], np.int64))
    try:
        flat = _from_objects(list(itertools.chain.from_iterable(sets)))
    except DataError as error:
        row = int(np.searchsorted(indptr, error.row or 0, side="right")) - 1
        raise DataError(error.problem, error.remedy, row) from None
    return replace(flat, indptr=indptr)


def _from_indicator(y: Any) -> EncodedLabels:
    if is_sparse(y):
        y.sum_duplicates()
        entries = y.tocsr().tocoo()
        rows, columns, values = (a[entries.data != 0] for a in (*entries.coords, entries.data))
    elif y.dtype.kind in "UST":
        return _from_label_sets(y.tolist())
    else:
        y = missing_as_nan(y) if y.dtype == object else y
        rows, columns = np.nonzero(y != 0)
        values = y[rows, columns]
    if len(wrong := np.flatnonzero(values != 1)):
        if is_missing(values[wrong[0]]):
            raise _bad_label(None, int(rows[wrong[0]]))
        raise DataError(
            f"Unknown label type: the indicator matrix y holds {values[wrong[0]]}",
            "A y with several columns must hold only 0 and 1, a column for each label.",
            int(rows[wrong[0]]),
        )
    indptr = offsets_of(np.bincount(rows, minlength=y.shape[0]))
    return EncodedLabels(np.arange(y.shape[1]), columns.astype(np.uint32), indptr)


def _is_blank(label: object) -> bool:
    return isinstance(label, str) and not label.strip()


def _bad_label(label: object, row: int) -> DataError:
    if _is_blank(label):
        remedy = "Label that row or drop it. If empty labels are a class, give it a name."
        return DataError("Missing label (empty text) in y", remedy, row)
    if is_missing(label):
        return DataError("Missing label (None or NaN) in y", "Label that row or drop it.", row)
    return ContinuousLabelError(
        f"Unknown label type: y is continuous, with {label}", _OF_AMOUNTS, row
    )


def require_classes(classes: Array) -> None:
    """Refuse counts whose label was a measurement, which only a trend can score."""
    if classes.dtype.kind in "fO" and any(map(_is_fraction, classes.tolist())):
        raise UsageError("The label of these counts is continuous. {remedy}", remedy=_OF_AMOUNTS)


def _is_fraction(label: object) -> bool:
    return isinstance(label, float | np.floating) and bool(label % 1 != 0)


def read_weights(sample_weight: object) -> Array:
    """Return a weight for each row, or a single weight for them all."""
    sample_weight = on_host(sample_weight, "sample_weight")
    check_same_order(sample_weight, None, "weights")
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}.") from None
    if weights.ndim > 1:
        raise ValueError(f"sample_weight has the shape {weights.shape}. Give one number a row.")
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights <= _MAX_WEIGHT)))):
        remedy = f"Weights must be non-negative, finite and at most {_MAX_WEIGHT:g}."
        raise DataError(f"sample_weight is {weights.flat[wrong[0]]}", remedy, int(wrong[0]))
    return weights


# Labels and weights handed out in step with a stream of rows.

_WEIGHTS = "weights in sample_weight"


class LabelFeed:
    """Labels and weights for rows that come in batches. Iterators are read only as rows come."""

    def __init__(self, y: Any, sample_weight: Any) -> None:
        self._y = y if y is None or isinstance(y, Iterator) else read_labels(y)
        self._weights = sample_weight
        if not (sample_weight is None or isinstance(sample_weight, Iterator)):
            self._weights = read_weights(sample_weight)
        self._done = 0
        self._form: int | None = None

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
