"""The types of columns, and the levels that their spellings make."""

import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Bytes, Flags, Floats, Plain, own
from chisift.data.columns import notation
from chisift.data.columns.cells import (
    FIRST_YEAR,
    MOST_EXACT,
    Kind,
    in_century,
    matches,
    narrowed,
    read_cells,
    spell,
    swap_day_and_month,
)
from chisift.data.columns.options import Declarations, Declared
from chisift.data.columns.unranked import (
    FEW_ROWS_EACH,
    FEWEST_ROWS,
    Unranked,
    Wording,
    has_identifier_name,
    most_recurring,
    numbers_the_rows,
)
from chisift.data.columns.values import MOST_VALUES, Values
from chisift.data.strings import Strings
from chisift.errors import DataError, Message

# Which spellings are one level: ``Yes``, ``yes`` and `` yes.``, but not ``AA`` and ``Aa``.

#: Genotypes; letters that are no abbreviation of yes, no, true, false, male or female; and short
#: codes, such as ``aB3``, that nobody would type by a slip.
_CASE_MATTERS = r"^((?i:({})+|[^yntfm\PL])|[a-z][A-Z]\w?|\w[a-z][A-Z])$".format(
    "|".join(f"{letter}/?{letter}" for letter in string.ascii_lowercase)
)


def case_matters(texts: pa.Array) -> Flags:
    """Return which texts show that capitals tell their column's levels apart."""
    return matches(pc.utf8_trim_whitespace(texts), _CASE_MATTERS)


def level_keys(texts: pa.Array, keep_case: bool) -> pa.Array:
    """Return texts without what seldom tells levels apart: spacing, case and a final stop."""
    keys = pc.utf8_trim_whitespace(pc.utf8_normalize(narrowed(texts), "NFC"))
    keys = pc.replace_substring_regex(keys, r"[\s\pZ]+", " ")
    if matches(keys, "[.,;]$").any():  # all the letters take a millisecond to compile
        keys = pc.replace_substring_regex(keys, r"(\pL)[.,;]$", r"\1")
    return keys if keep_case else pc.utf8_lower(keys)


def respelt_labels(counts: Mapping[str, int]) -> dict[str, str | None]:
    """Return the labels of a file that stand for another label, or among numbers for none.

    >>> respelt_labels({"0": 9, "1": 9, "1.0": 2, "NA": 1})
    {'1.0': '1', 'NA': None}
    >>> respelt_labels({"yes": 2, "Yes": 9, "NA": 5})
    {'yes': 'Yes'}
    """
    labels = sorted(counts, key=lambda label: (-counts[label], len(label), label))
    texts = pa.array(labels, pa.large_string())
    cells = read_cells(texts)
    is_number = np.isin(cells.kinds, [Kind.NUMBER, Kind.DECIMAL_POINT]) & (cells.units == 0)
    keys: list[str | None] = level_keys(texts, bool(case_matters(texts).any())).to_pylist()
    if is_number.any() and (is_number | (cells.kinds == Kind.PLACEHOLDER)).all():
        # Only whole numbers are joined, since 1.1 and 1.10 may be different sections.
        keys = [
            None if not is_known else spell(Kind.NUMBER, number) if number % 1 == 0 else key
            for key, number, is_known in zip(keys, cells.numbers.tolist(), is_number, strict=True)
        ]
    chosen: dict[str | None, str | None] = {None: None}
    for label, key in zip(labels, keys, strict=True):
        if key not in chosen or (label == key and label.lstrip("-").isdecimal()):
            chosen[key] = label
    pairs = zip(labels, keys, strict=True)
    return {label: chosen[key] for label, key in pairs if chosen[key] != label}


# Deciding what each column is: a measurement, levels, free text or an identifier.

#: The quantity that each kind of cell measures; for the other kinds it is `Kind.TEXT`.
_QUANTITY = np.full(len(Kind), Kind.TEXT, np.uint8)
_QUANTITY[: Kind.DATE], _QUANTITY[Kind.DATE : Kind.TIME] = Kind.NUMBER, Kind.DATE
_QUANTITY[[Kind.TIME, Kind.DURATION]] = Kind.TIME, Kind.DURATION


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
    #: Whether anything showed the decimal mark, and whether the day or the month comes first.
    knows_decimal_mark: Flags
    knows_day_order: Flags
    #: Where the hundred years begin in which two-digit years lie.
    first_years: Array
    #: The units of the measurements that have any. With ``None``, every unit is ignored.
    scales: Mapping[int, notation.Scales] | None
    #: The columns that are not ranked, each with the reason.
    excluded: Mapping[int, str]
    #: The same reasons as data, for those columns whose values gave them.
    unranked: Mapping[int, Unranked]

    ARRAYS = (
        *("quantities", "may_be_codes", "has_decimal_comma", "has_day_first", "keeps_case"),
        *("keeps_spelling", "knows_decimal_mark", "knows_day_order", "first_years"),
    )

    @classmethod
    def of_plain(cls, plain: Plain) -> "ColumnTypes":
        """Undo `as_plain`. What format 3 lacks is as that format's release read it."""
        n = len(plain["quantities"])
        earlier = {"knows_decimal_mark": [True] * n, "knows_day_order": [True] * n}
        plain = earlier | {"first_years": [FIRST_YEAR] * n, "scales": None} | plain
        arrays: Plain = {name: own(np.array(plain[name])) for name in cls.ARRAYS}
        arrays["quantities"] = arrays["quantities"].astype(np.uint8)
        if (scales := plain["scales"]) is not None:
            scales = {int(j): {unit: float(x) for unit, x in each} for j, each in scales}
        return cls(**arrays, scales=scales, excluded={}, unranked={})

    def as_plain(self) -> Plain:
        """Return how cells are read as JSON's values. The names in `ARRAYS` are in the format."""
        plain = {name: getattr(self, name).tolist() for name in self.ARRAYS}
        if self.scales is None:
            return plain
        return plain | {"scales": [[j, list(map(list, s.items()))] for j, s in self.scales.items()]}

    def of_columns(self, columns: Array) -> "ColumnTypes":
        """Return how to read a table that has only some of the columns."""
        arrays: Plain = {name: getattr(self, name)[columns] for name in self.ARRAYS}
        scales = self.scales and {
            i: self.scales[j] for i, j in enumerate(columns.tolist()) if j in self.scales
        }
        return ColumnTypes(**arrays, scales=scales, excluded={}, unranked={})

    @property
    def is_measured(self) -> Flags:
        """Which columns hold numbers, dates, times or durations."""
        measured: Flags = self.quantities != np.uint8(Kind.TEXT)
        return measured

    def read_ranked(self, values: Values) -> Values:
        """Do `read`, and make missing every value of a column that is not ranked."""
        values = self.read(values)
        if not self.excluded:
            return values
        is_out = np.isin(values.features, list(self.excluded))
        kinds = np.where(is_out, np.uint8(Kind.MISSING), values.kinds)
        return replace(values, kinds=kinds, numbers=np.where(is_out, 0.0, values.numbers))

    @property
    def times(self) -> dict[int, int]:
        """The columns of dates, times and durations, each with its kind."""
        at = np.flatnonzero(self.is_measured & (self.quantities >= Kind.DATE))
        return dict(zip(at.tolist(), self.quantities[at].tolist(), strict=True))

    @property
    def in_doubt(self) -> list[int]:
        """The columns that are not ranked as their numbers or dates can be read in two ways."""
        doubts = Unranked.POINT_IN_DOUBT, Unranked.DAY_IN_DOUBT
        return [j for j, why in self.unranked.items() if why in doubts]

    def are_unsettled(self, values: Values) -> Flags:
        """Return which values can be read in two ways, and nothing has shown which is meant."""
        kinds, features = values.cells.kinds, values.features
        points = (kinds == Kind.POINT_IN_DOUBT) & ~self.knows_decimal_mark[features]
        found: Flags = points | (kinds == Kind.DAY_IN_DOUBT) & ~self.knows_day_order[features]
        return found

    def are_contrary(self, values: Values) -> Flags:
        """Return which values go against the known decimal mark, or order of day and month."""
        kinds, at = values.cells.kinds, values.features
        marks = np.where(self.has_decimal_comma, Kind.DECIMAL_POINT, Kind.DECIMAL_COMMA)
        orders = np.where(self.has_day_first, Kind.MONTH_FIRST, Kind.DAY_FIRST)
        of_marks = (kinds == marks[at]) & self.knows_decimal_mark[at]
        found: Flags = of_marks | (kinds == orders[at]) & self.knows_day_order[at]
        return found

    def factors(self, values: Values) -> Floats | None:
        """Return what their units multiply the values by, or NaN for a unit that does not fit."""
        if self.scales is None or not (self.scales or values.cells.units.any()):
            return None
        return notation.factors_of(values.cells, values.features, self.scales)

    def read(self, values: Values) -> Values:
        """Return what each value means in its column. Values that mean the same come out equal.

        In a measurement, a placeholder is missing and any other word stays a level of its own.
        """
        cells, features, factors = values.cells, values.features, self.factors(values)
        kinds = self.quantities[features]
        is_measured = kinds != np.uint8(Kind.TEXT)
        fits = is_measured & (_QUANTITY[cells.kinds] == _QUANTITY[kinds])
        if factors is not None:
            fits &= ~np.isnan(factors)
        if fits.all() and not len(values.texts) and cells.kinds.max(initial=0) == Kind.NUMBER:
            return values
        fits |= (cells.kinds == Kind.CODE) & (kinds == Kind.NUMBER)
        if self.scales is not None:  # selectors of release 0.3 take 3:00:00 for a word there
            fits |= (cells.kinds == Kind.TIME) & (kinds == Kind.DURATION)
        numbers = cells.with_mark(self.has_decimal_comma[features])
        at = self.has_day_first[features] & (cells.kinds == Kind.DAY_IN_DOUBT)
        numbers[at] = swap_day_and_month(numbers[at])
        if cells.units.any():
            at = notation.has_short_year(cells)
            numbers[at] = in_century(numbers[at], self.first_years[features[at]])
        if factors is not None:  # 1.1 × 1,000 is not quite 1,100 in floats
            numbers[factors > 1] = np.round(numbers[factors > 1] * factors[factors > 1], 3)

        is_missing = (cells.kinds >= Kind.WITHHELD) | (
            is_measured & (cells.kinds == Kind.PLACEHOLDER)
        )
        kinds[~fits], words = Kind.TEXT, np.flatnonzero(~fits & ~is_missing)
        kinds[is_missing], numbers[is_missing] = Kind.MISSING, 0.0
        texts = values[words].spelt().dictionary_encode()
        spellings = texts.dictionary
        variants = [pc.utf8_lower(cased := level_keys(spellings, True)), cased, spellings]
        variant = np.where(self.keeps_spelling, 2, self.keeps_case)[features[words]]
        numbers[words] = texts.indices.to_numpy() + len(spellings) * variant
        return Values(features, kinds, numbers + 0.0, pa.concat_arrays(variants))

    def declared_places(self, values: Values, listed: Mapping[int, list[str]]) -> Array:
        """Return the place of values that were `read` among all the levels that are listed."""
        features = np.repeat(list(listed), list(map(len, listed.values())))
        texts = pa.array([each for levels in listed.values() for each in levels], pa.large_string())
        declared = self.read(Values.of_texts(features, texts, np.arange(len(texts))))
        both, moves = Values.stack([values, declared]).distinct()
        places = np.full(len(both), len(texts))
        np.minimum.at(places, moves[len(values) :], np.arange(len(texts)))
        return places[moves[: len(values)]]


@dataclass(frozen=True)
class Evidence:
    """All that the types of a table's columns rest on."""

    #: The `Values.distinct` values, and the weight of the rows that have each.
    values: Values
    weights: Floats
    #: The rows, and the observations that they stand for: their weight, if it is of frequencies.
    n_rows: int
    n_observed: float
    #: For each column, the rows whose number is one more than that of the row above.
    n_steps: Array
    dropped_bits: Bytes
    names: Strings | None
    declared: Declarations

    @property
    def n_columns(self) -> int:
        return len(self.dropped_bits)

    @cached_property
    def starts(self) -> Array:
        """Where each column's values begin, followed by where the last one's end."""
        return np.searchsorted(self.values.features, np.arange(self.n_columns + 1))


def infer_types(evidence: Evidence, settings: Plain) -> ColumnTypes:
    """Decide each column's type. ``settings`` are those of `ColumnOptions`."""
    if not (has_weight := evidence.weights > 0).all():  # rows without weight have no say
        evidence = replace(
            evidence, values=evidence.values[has_weight], weights=evidence.weights[has_weight]
        )
    values, declared, n_features = evidence.values, evidence.declared.types, evidence.n_columns
    cells, kinds, scales, first_years = values.cells, *_with_notation(evidence)
    count = partial(values.count, n_features=n_features)
    occurs = np.bincount(kinds, minlength=len(Kind)) > 0
    none = np.zeros(n_features, np.int64)
    n = {kind: count(kinds == np.uint8(kind)) if occurs[kind] else none for kind in Kind}

    quantities = _quantities(evidence, kinds, n)
    is_number = quantities == Kind.NUMBER
    # Thousands that are set off by commas are so much commoner than three decimals after a comma
    # that only a point can be in doubt.
    has_comma, knows_mark = _convention(
        n[Kind.DECIMAL_COMMA],
        n[Kind.DECIMAL_POINT],
        None if settings["decimal"] is None else settings["decimal"] == ",",
    )
    day_first, knows_order = _convention(
        n[Kind.DAY_FIRST], n[Kind.MONTH_FIRST], settings["dayfirst"]
    )
    numbers = cells.with_mark(has_comma[values.features]) if has_comma.any() else cells.numbers
    is_fraction = (numbers != np.floor(numbers)) | (np.abs(numbers) >= MOST_EXACT)
    is_whole = is_number & (count(is_fraction) == 0) & (declared == Declared.NOTHING)

    keeps_case = np.zeros(n_features, np.bool_)
    if len(values.texts):
        texts = values[values.is_text]
        telling = case_matters(values.texts)[texts.numbers.astype(np.int64)]
        keeps_case[texts.features[telling]] = True

    n_values = np.diff(evidence.starts) - n[Kind.MISSING]
    unranked = dict(_identifiers(evidence, n_values, is_whole, quantities == Kind.TEXT))
    # With this few values each is a level, whichever way it is read.
    has_bins = n_values > (settings["bins"] if isinstance(settings["bins"], int) else 1)
    is_mixed = (n[Kind.POINT_IN_DOUBT] > 0) & (n[Kind.NUMBER] > 0)  # else only the unit is in doubt
    has_doubtful_days = (quantities == Kind.DATE) & (n[Kind.DAY_IN_DOUBT] > 0)
    for why, is_doubtful in (
        (Unranked.POINT_IN_DOUBT, is_number & is_mixed & ~knows_mark),
        (Unranked.DAY_IN_DOUBT, has_doubtful_days & ~knows_order),
    ):
        unranked |= dict.fromkeys(np.flatnonzero(is_doubtful & has_bins).tolist(), why)
    lost = values[values.is_a(Kind.WITHHELD)]
    causes = map(Unranked, lost.numbers.astype(np.int64).tolist())
    withheld = dict(zip(lost.features.tolist(), causes, strict=True))
    unranked = dict(sorted((unranked | withheld).items()))
    return ColumnTypes(
        quantities=quantities,
        may_be_codes=is_whole & (evidence.dropped_bits == 0),
        has_decimal_comma=has_comma,
        has_day_first=day_first,
        keeps_case=keeps_case,
        keeps_spelling=declared == Declared.NOMINAL,
        knows_decimal_mark=knows_mark,
        knows_day_order=knows_order,
        first_years=first_years,
        scales={j: each for j, each in scales.items() if is_number[j] and j not in unranked},
        excluded={j: why.reason(j in withheld) for j, why in unranked.items()},
        unranked=unranked,
    )


def _with_notation(evidence: Evidence) -> tuple[Bytes, dict[int, notation.Scales], Array]:
    """Return the kinds of the values, where an odd unit makes a word; the scales; the centuries."""
    cells, features = evidence.values.cells, evidence.values.features
    if not cells.units.any():
        return cells.kinds, {}, np.full(evidence.n_columns, FIRST_YEAR)
    is_proven = (evidence.declared.types == Declared.NUMERIC) | (evidence.dropped_bits > 0)
    scales = notation.find_scales(cells, features, is_proven)
    is_word = np.isnan(notation.factors_of(cells, features, scales))
    is_word |= notation.may_lack_years(cells, features) & ~is_proven[features]
    kinds = np.where(is_word, np.uint8(Kind.TEXT), cells.kinds)
    return kinds, scales, notation.first_years(cells, features, evidence.n_columns)


def _quantities(evidence: Evidence, kinds: Bytes, n: Mapping[Kind, Array]) -> Bytes:
    """Return what each column measures, given how many of its values are of each kind."""
    declared, names = evidence.declared.types, evidence.names
    is_stated = (declared == Declared.NUMERIC) & (n[Kind.WITHHELD] == 0)
    choices = np.array([Kind.NUMBER, Kind.DATE, Kind.TIME, Kind.DURATION], np.uint8)
    sizes = np.array([sum(n[kind] for kind in Kind if _QUANTITY[kind] == each) for each in choices])
    sizes[0] += n[Kind.CODE] * is_stated
    quantities, n_fitting = choices[sizes.argmax(axis=0)], sizes.max(axis=0)
    n_words = sum(n.values()) - n_fitting - n[Kind.PLACEHOLDER] - n[Kind.MISSING]
    for j in np.flatnonzero(is_stated & (n_words > 0))[:1].tolist():
        is_odd = (_QUANTITY[kinds] != quantities[j]) & (evidence.values.features == j)
        is_odd &= ~np.isin(kinds, [Kind.PLACEHOLDER, Kind.CODE, Kind.MISSING])
        (cell,) = evidence.values[np.flatnonzero(is_odd)[:1]].spelt().to_pylist()
        raise DataError(
            f"holds {cell[:60]!r}, which is not a {Kind(quantities[j]).name.lower()} like its "
            "other cells",
            Message("Correct that cell or empty it, or leave the column out of {numeric}."),
            None,
            names.to_list(slice(j, j + 1))[0] if names else j,
        )
    # A few words, such as "<5" or "not asked", do not make a measurement into categories.
    is_measured = (n_words == 0) | (n_fitting >= 5 * np.maximum(n_words, 2))
    is_measured &= (n_fitting > n[Kind.BOOLEAN]) & (n[Kind.CODE] + n[Kind.WITHHELD] == 0)
    is_measured = is_stated | (is_measured & (declared == Declared.NOTHING))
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


def _identifiers(
    evidence: Evidence, n_values: Array, is_whole: Flags, is_text: Flags
) -> Iterator[tuple[int, Unranked]]:
    """Yield the columns of whole numbers or of text that only tell the rows apart."""
    values, weights, names = evidence.values, evidence.weights, evidence.names
    is_missing = values.cells.kinds == Kind.MISSING
    missing = np.bincount(values.features[is_missing], weights[is_missing], evidence.n_columns)
    known = 1 - missing / np.maximum(np.bincount(values.features, weights, len(missing)), 1e-300)
    n_rows, is_rounded = evidence.n_rows * known, evidence.dropped_bits > 0
    is_suspect = ((n_values * FEW_ROWS_EACH > n_rows) | is_rounded) & (n_rows >= FEWEST_ROWS)
    is_suspect &= ~np.isin(evidence.declared.types, [Declared.NOMINAL, Declared.NUMERIC])
    is_new = n_values > most_recurring(evidence.n_rows, evidence.n_observed) * known
    # Once rounded, the values cannot be counted, but there were more than `MOST_VALUES`.
    has_few_rows = ~is_rounded | (evidence.n_rows < FEW_ROWS_EACH * MOST_VALUES)
    for j in np.flatnonzero(is_suspect & (is_whole | is_text)).tolist():
        run = slice(*evidence.starts[j : j + 2])
        name = names.to_list(slice(j, j + 1))[0] if names else ""
        if is_text[j] and is_rounded[j]:
            yield j, Unranked.TOO_MANY_VALUES
        elif is_text[j] and is_new[j]:
            yield j, _why_new(values, weights, run)
        elif is_whole[j] and numbers_the_rows(
            values.cells.numbers[run][~is_missing[run]],
            evidence.n_steps[j],
            n_rows[j],
            is_rounded[j],
        ):
            yield j, Unranked.ROW_NUMBERS
        elif has_few_rows[j] and n_values[j] > FEW_ROWS_EACH and has_identifier_name(name):
            recurs = not is_rounded[j] and n_rows[j] >= 1.05 * n_values[j]
            yield j, Unranked.RECURRING_IDENTIFIER if recurs else Unranked.IDENTIFIER


def _why_new(values: Values, weights: Floats, run: slice) -> Unranked:
    """Return what a column of text is whose values, a ``run`` of all, are new in most rows."""
    is_number = values.cells.is_number[run]
    units = np.unique(values.cells.units[run][is_number])
    if len(units) == 2 and not units[0] and is_number.mean() > 0.5:
        return Unranked.UNIT_IN_DOUBT
    texts = values[run].spelt()
    own = Values.of_texts(np.zeros(len(texts)), texts, np.arange(len(texts)))
    is_prose = Wording.of(own, np.sign(weights[run]), 1).is_free_text()[0]
    return Unranked.FREE_TEXT if is_prose else Unranked.NEW_IN_MOST_ROWS
