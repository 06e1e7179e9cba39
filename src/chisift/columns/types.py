"""Deciding what each column is: a measurement, levels, free text or an identifier."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from chisift.arrays import Array, Bytes, Flags, Floats, Plain, own
from chisift.columns.cells import MOST_EXACT, Kind, swap_day_and_month
from chisift.columns.options import Declarations, Declared
from chisift.columns.prose import is_free_text
from chisift.columns.spellings import case_matters, level_keys
from chisift.columns.values import MOST_VALUES, Values
from chisift.errors import DataError, Message
from chisift.strings import Strings

#: The quantity that each kind of cell measures; for the other kinds it is `Kind.TEXT`.
_QUANTITY = np.full(len(Kind), Kind.TEXT, np.uint8)
_QUANTITY[: Kind.DATE], _QUANTITY[Kind.DATE : Kind.TIME] = Kind.NUMBER, Kind.DATE
_QUANTITY[[Kind.TIME, Kind.DURATION]] = Kind.TIME, Kind.DURATION

#: Fewer rows cannot show that a column is an identifier.
_FEWEST_ROWS = 20
#: A name such as ``store_id`` makes an identifier only if a value has fewer rows on average.
_FEW_ROWS_EACH = 10
#: From this length on, a run of whole numbers counts the rows wherever it starts.
_LONG_RUN = 200
_OWNERS = "account|case|client|cust|customer|member|order|passenger|patient|person|row|subject|user"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|ssn|key|no|nr|number|#)|id .*|index|idx|row|({_OWNERS})(id|no)"
)


@dataclass(frozen=True)
class ColumnTypes:
    """How each column's cells are read. Every array has an entry for each column."""

    #: `Kind.NUMBER`, a kind of date or time, or `Kind.TEXT` for levels without a size.
    quantities: Bytes
    #: Whole numbers that nobody declared, which may be codes as well as measurements.
    may_be_codes: Flags
    has_decimal_comma: Flags
    has_day_first: Flags
    keeps_case: Flags
    keeps_spelling: Flags
    #: The columns that are not ranked, each with the reason.
    excluded: Mapping[int, str]
    #: Those of them whose numbers or dates can be read in two ways.
    in_doubt: frozenset[int] = frozenset()

    ARRAYS = (
        *("quantities", "may_be_codes", "has_decimal_comma"),
        *("has_day_first", "keeps_case", "keeps_spelling"),
    )

    @classmethod
    def of_plain(cls, plain: Plain) -> "ColumnTypes":
        """Undo `as_plain`."""
        arrays: Plain = {name: own(np.array(plain[name])) for name in cls.ARRAYS}
        arrays["quantities"] = arrays["quantities"].astype(np.uint8)
        return cls(**arrays, excluded={int(j): why for j, why in plain["excluded"].items()})

    def as_plain(self) -> Plain:
        """Return the types as JSON's values. The names in `ARRAYS` are part of the format."""
        excluded = {str(j): str(why) for j, why in self.excluded.items()}
        return {name: getattr(self, name).tolist() for name in self.ARRAYS} | {"excluded": excluded}

    @property
    def is_measured(self) -> Flags:
        """Which columns hold numbers, dates, times or durations."""
        measured: Flags = self.quantities != np.uint8(Kind.TEXT)
        return measured

    def read(self, values: Values) -> Values:
        """Return what each value means in its column. Values that mean the same come out equal.

        In a measurement, a placeholder is missing and any other word stays a level of its own.
        """
        cells, features = values.cells, values.features
        kinds, numbers = self.quantities[features], cells.numbers
        is_measured = kinds != np.uint8(Kind.TEXT)
        fits = is_measured & (_QUANTITY[cells.kinds] == _QUANTITY[kinds])
        if fits.all() and not len(values.texts) and cells.kinds.max(initial=0) == Kind.NUMBER:
            return values
        fits |= (cells.kinds == Kind.CODE) & (kinds == Kind.NUMBER)
        numbers, has_comma = numbers.copy(), self.has_decimal_comma[features]
        at = has_comma & (cells.kinds == Kind.POINT_IN_DOUBT)
        numbers[at] = np.round(numbers[at] * 1000)
        numbers[has_comma & (cells.kinds == Kind.COMMA_IN_DOUBT)] /= 1000
        at = self.has_day_first[features] & (cells.kinds == Kind.DAY_IN_DOUBT)
        numbers[at] = swap_day_and_month(numbers[at])

        is_missing = (cells.kinds >= Kind.MANY_TEXTS) | (
            is_measured & (cells.kinds == Kind.PLACEHOLDER)
        )
        kinds[~fits], words = Kind.TEXT, np.flatnonzero(~fits & ~is_missing)
        kinds[is_missing], numbers[is_missing] = Kind.MISSING, 0.0
        texts = values[words].spelt().dictionary_encode()
        spellings = texts.dictionary
        variants = [level_keys(spellings, False), level_keys(spellings, True), spellings]
        variant = np.where(self.keeps_spelling, 2, self.keeps_case)[features[words]]
        numbers[words] = texts.indices.to_numpy() + len(spellings) * variant
        return Values(features, kinds, numbers + 0.0, pa.concat_arrays(variants))


def infer_types(
    values: Values,
    weights: Floats,
    n_rows: int,
    names: Strings | None,
    declared: Declarations,
    dropped_bits: Bytes,
    settings: Plain,
) -> ColumnTypes:
    """Decide each column's type from its `Values.distinct` values and the weight of each.

    ``settings`` are those of `ColumnOptions`.
    """
    if not weights.all():  # rows without weight have no say
        values, weights = values[weights > 0], weights[weights > 0]
    n_features, cells = len(declared.types), values.cells
    count = partial(values.count, n_features=n_features)
    occurs = np.bincount(cells.kinds, minlength=len(Kind)) > 0
    none = np.zeros(n_features, np.int64)
    n = {kind: count(cells.kinds == np.uint8(kind)) if occurs[kind] else none for kind in Kind}

    quantities = _quantities(values, n, declared, names)
    is_number = quantities == Kind.NUMBER
    is_fraction = (cells.numbers != np.floor(cells.numbers)) | (np.abs(cells.numbers) >= MOST_EXACT)
    # Thousands that are set off by commas are so much commoner than three decimals after a comma
    # that only a point can be in doubt.
    has_comma, is_told = _convention(
        n[Kind.DECIMAL_COMMA],
        n[Kind.DECIMAL_POINT],
        None if settings["decimal"] is None else settings["decimal"] == ",",
    )
    day_first, is_day_told = _convention(
        n[Kind.DAY_FIRST], n[Kind.MONTH_FIRST], settings["dayfirst"]
    )
    if occurs[Kind.POINT_IN_DOUBT] or occurs[Kind.COMMA_IN_DOUBT]:
        in_comma_column = has_comma[values.features]
        is_fraction &= ~(in_comma_column & (cells.kinds == Kind.POINT_IN_DOUBT))
        is_fraction |= in_comma_column & (cells.kinds == Kind.COMMA_IN_DOUBT)
    is_whole = is_number & (count(is_fraction) == 0) & (declared.types == Declared.NOTHING)

    keeps_case = np.zeros(n_features, np.bool_)
    if len(values.texts):
        texts = values[values.is_text]
        keeps_case[texts.features[case_matters(values.texts)[texts.numbers.astype(np.int64)]]] = (
            True
        )

    starts = np.searchsorted(values.features, np.arange(n_features + 1))
    n_values = np.diff(starts) - n[Kind.MISSING]
    excluded = dict[int, str]()
    # With this few values each is a level, whichever way it is read.
    has_bins = n_values > (settings["bins"] if isinstance(settings["bins"], int) else 1)
    is_mixed = (n[Kind.POINT_IN_DOUBT] > 0) & (n[Kind.NUMBER] > 0)  # else only the unit is in doubt
    for is_doubtful, kind, template in (
        (
            is_number & is_mixed & ~is_told,
            Kind.POINT_IN_DOUBT,
            "nothing shows whether the point in {cell!r} marks decimals or thousands; "
            "say which with {decimal:.} or {decimal:,}",
        ),
        (
            (quantities == Kind.DATE) & (n[Kind.DAY_IN_DOUBT] > 0) & ~is_day_told,
            Kind.DAY_IN_DOUBT,
            "nothing shows whether the day or the month comes first in {cell!r}; "
            "say which with {dayfirst:True} or {dayfirst:False}",
        ),
    ):
        for j in np.flatnonzero(is_doubtful & has_bins).tolist():
            excluded[j] = Message(template, cell=_example(values, j, cells.kinds == kind))

    in_doubt, is_missing = frozenset(excluded), cells.kinds == Kind.MISSING
    missing = np.bincount(values.features[is_missing], weights[is_missing], n_features)
    total = np.bincount(values.features, weights, n_features)
    known_rows = n_rows * (1 - missing / np.maximum(total, 1e-300))
    has_few_rows = (n_values * _FEW_ROWS_EACH > known_rows) | (dropped_bits > 0)
    is_free = (declared.types != Declared.NOMINAL) & (declared.types != Declared.NUMERIC)
    is_free[list(in_doubt)] = False
    is_suspect = is_free & has_few_rows & (is_whole | (quantities == Kind.TEXT))
    for j in np.flatnonzero(is_suspect & (known_rows >= _FEWEST_ROWS)).tolist():
        run, name = slice(starts[j], starts[j + 1]), names.to_list(slice(j, j + 1)) if names else []
        if dropped_bits[j] and not is_whole[j]:
            template = "it has over {n:,} different values; to rank it anyway, name it in {nominal}"
            excluded[j] = Message(template, n=MOST_VALUES)
        elif is_whole[j] and _counts_rows(cells.numbers[run], known_rows[j], bool(dropped_bits[j])):
            excluded[j] = Message("it numbers the rows; to rank it anyway, name it in {numeric}")
        elif not is_whole[j] and 2 * n_values[j] > known_rows[j]:
            excluded[j] = _new_in_most_rows(values[run])
        elif name and n_values[j] > _FEW_ROWS_EACH and has_identifier_name(name[0]):
            # Once rounded, the values cannot be counted, but there were more than `MOST_VALUES`.
            has_few = not dropped_bits[j] or n_rows < _FEW_ROWS_EACH * MOST_VALUES
            if has_few:
                excluded[j] = _named_identifier(known_rows[j] / n_values[j], bool(dropped_bits[j]))

    keeps_spelling, may_be_codes = (
        declared.types == Declared.NOMINAL,
        is_whole & (dropped_bits == 0),
    )
    conventions = has_comma, day_first, keeps_case, keeps_spelling
    return ColumnTypes(
        quantities, may_be_codes, *conventions, dict(sorted(excluded.items())), in_doubt
    )


def _quantities(
    values: Values, n: Mapping[Kind, Array], declared: Declarations, names: Strings | None
) -> Bytes:
    """Return what each column measures, given how many of its values are of each kind."""
    cells, is_stated = values.cells, declared.types == Declared.NUMERIC
    choices = np.array([Kind.NUMBER, Kind.DATE, Kind.TIME, Kind.DURATION], np.uint8)
    sizes = np.array([sum(n[kind] for kind in Kind if _QUANTITY[kind] == each) for each in choices])
    sizes[0] += n[Kind.CODE] * is_stated
    quantities, n_fitting = choices[sizes.argmax(axis=0)], sizes.max(axis=0)
    n_words = sum(n.values()) - n_fitting - n[Kind.PLACEHOLDER] - n[Kind.MISSING]
    for j in np.flatnonzero(is_stated & (n_words > 0))[:1].tolist():
        is_odd = (_QUANTITY[cells.kinds] != quantities[j]) & (cells.kinds != Kind.PLACEHOLDER)
        raise DataError(
            f"holds {_example(values, j, is_odd & (cells.kinds != Kind.CODE))!r}, which is not a "
            f"{Kind(quantities[j]).name.lower()} like its other cells",
            Message("Correct that cell or empty it, or leave the column out of {numeric}."),
            None,
            names.to_list(slice(j, j + 1))[0] if names else j,
        )
    # A few words, such as "<5" or "not asked", do not make a measurement into categories.
    is_measured = (n_words == 0) | (n_fitting >= 5 * np.maximum(n_words, 2))
    is_measured &= (n_fitting > n[Kind.BOOLEAN]) & (n[Kind.CODE] + n[Kind.MANY_TEXTS] == 0)
    if cells.units.any():
        has_unit = cells.units > 0
        pairs = np.unique(np.c_[values.features[has_unit], cells.units[has_unit]], axis=0)
        is_measured &= np.bincount(pairs[:, 0], minlength=len(is_stated)) <= 1
    is_measured = is_stated | (is_measured & (declared.types == Declared.NOTHING))
    quantities[(quantities == Kind.DATE) & (n[Kind.INSTANT] == n_fitting)] = Kind.INSTANT
    return np.where(is_measured, quantities, np.uint8(Kind.TEXT))


def _convention(n_for: Array, n_against: Array, stated: bool | None) -> tuple[Flags, Flags]:
    """Return which columns follow a convention, and for which that is known.

    A column's own cells decide, or else the rest of the table if it is of one mind.
    """
    if stated is not None:
        return np.full(len(n_for), stated), np.ones(len(n_for), np.bool_)
    is_silent = n_for + n_against == 0
    is_for = np.where(is_silent, n_for.any(), n_for > 0)
    is_against = np.where(is_silent, n_against.any(), n_against > 0)
    return is_for & ~is_against, is_for != is_against


def _example(values: Values, feature: int, which: Flags) -> str:
    first = values[np.flatnonzero(which & (values.features == feature))[:1]]
    return str(first.spelt()[0].as_py() or "text")[:60]


def _counts_rows(numbers: Floats, n_rows: float, are_rounded: bool) -> bool:
    """Return whether whole numbers count the rows, a few of which may have been left out."""
    if not (are_rounded or len(numbers) >= n_rows - 0.5):
        return False
    span = float(np.ptp(numbers)) + 1
    return 0.99 * n_rows <= span <= 1.2 * n_rows and (0 <= numbers.min() <= 2 or span >= _LONG_RUN)


def has_identifier_name(name: str) -> bool:
    """Return whether a column is named as identifiers are.

    >>> [has_identifier_name(name) for name in ("customerID", "Case No.", "acid", "no of rooms")]
    [True, True, False, False]
    """
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_IDENTIFIER_NAME.fullmatch(" ".join(words).lower()))


def _new_in_most_rows(column: Values) -> str:
    if is_free_text(column[:: len(column) // 100 + 1].spelt().to_pylist()):
        return Message("it is free text; to rank its words, use TableSelector or {text}")
    return Message(
        "it is new in most rows, like an identifier; to rank it anyway, name it in {nominal}"
    )


def _named_identifier(rows_each: float, are_rounded: bool) -> str:
    if are_rounded or rows_each < 1.05:
        return Message("it is an identifier; to rank it anyway, name it in {nominal} or {numeric}")
    return Message(
        "it is an identifier with {n:.2g} rows a value; if those rows are related, name it in "
        "{groups}, or to rank it anyway, in {nominal}",
        n=rows_each,
    )
