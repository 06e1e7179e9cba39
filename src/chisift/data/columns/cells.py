"""Reading text as numbers, dates and times, and writing those back as text.

Each cell is read by itself. Where that leaves a doubt, as in ``1.402`` and ``5/6/2023``, its kind
says so, and `types` settles it from the rest of the table. Units are left to `notation`.
"""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Bytes, Flags, Floats


class Kind(IntEnum):
    """What a cell holds. Files store these numbers.

    Dates count microseconds since 1970, and times and durations count microseconds.
    """

    NUMBER = 0
    #: Numbers whose spelling shows the decimal mark: ``2.5`` or ``1,234.5``; ``2,5``.
    DECIMAL_POINT = 1
    DECIMAL_COMMA = 2
    #: ``1.402`` and ``1,402``, held as they would be read with a decimal point.
    POINT_IN_DOUBT = 3
    COMMA_IN_DOUBT = 4
    BOOLEAN = 5
    DATE = 6
    #: A date with a time zone, held in UTC.
    INSTANT = 7
    #: Dates whose spelling shows which comes first: ``28/5/2023``; ``5/28/2023``.
    DAY_FIRST = 8
    MONTH_FIRST = 9
    #: ``5/6/2023``, held as the sixth of May.
    DAY_IN_DOUBT = 10
    TIME = 11
    DURATION = 12
    #: Digits that are no quantity: ``01``, or more than a float can hold.
    CODE = 13
    #: What stands for a missing value among numbers, such as ``NA`` and ``#DIV/0!``.
    PLACEHOLDER = 14
    TEXT = 15
    #: All the cells of a column whose values are not kept. The number says why: see `Unranked`.
    WITHHELD = 16
    MISSING = 17


#: A unit is written with this sign for the digits, as in ``$#`` and ``#kg``. Alone, it is no unit.
BARE = "#"
#: What stands in a unit's place for ``5E2``, ``28-May-23`` and ``Dec-81``.
BARE_EXPONENT, SHORT_YEAR, MONTH_AND_SHORT_YEAR = "#E#", "yy", "mmm-yy"
#: A two-digit year is first put in the hundred years from this one, as POSIX does.
FIRST_YEAR = 1969


class Meanings(NamedTuple):
    """What some texts mean. Cell i has the unit ``unit_names[units[i]]``; the first is `BARE`."""

    kinds: Bytes
    numbers: Floats
    units: Array
    unit_names: Sequence[str] = (BARE,)

    @property
    def is_number(self) -> Flags:
        return self.kinds <= np.uint8(Kind.COMMA_IN_DOUBT)

    @property
    def is_date(self) -> Flags:
        return (self.kinds >= np.uint8(Kind.DATE)) & (self.kinds <= np.uint8(Kind.DAY_IN_DOUBT))

    def written(self, *units: str) -> Flags:
        """Return which cells have one of some units."""
        return np.array([name in units for name in self.unit_names]).take(self.units)

    def with_mark(self, is_comma: Flags | bool) -> Floats:
        """Return the numbers, given where the decimal mark is a comma."""
        numbers, at = self.numbers.copy(), is_comma & (self.kinds == Kind.POINT_IN_DOUBT)
        numbers[at] = np.round(numbers[at] * 1000)
        numbers[is_comma & (self.kinds == Kind.COMMA_IN_DOUBT)] /= 1000
        return numbers


DAY = 86_400e6
#: Whole numbers up to this size are exact as floats.
MOST_EXACT = 2**53

_PLAIN_NUMBER = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$|^(?i)[-+]?inf(inity)?$"
_PLACEHOLDER = (
    r"(?i)^(#?n[/.]?a\.?|<na>|nan|nat|null|none|nil|\\N|\?+|[-–—]+|\.+|#[a-z/0]+[!?]|#+)$"
)
_FORMATTED_NUMBER = (
    r"^(?P<open>\(?)(?P<sign>[-+−]?)(?P<prefix>[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|)\pZ?"
    r"(?P<inner_sign>[-−]?)(?P<digits>[\d.,'’\pZ]*\d)(?P<exponent>[eE][-+]?\d+|)\pZ?"
    r"(?P<suffix>[%‰\p{Sc}]|°[CF]?|\pL+[²³]?(?:/\pL+[²³]?)?|)(?P<close>\)?)$"
)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_CLOCK = (
    r"(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT)?(?:(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\." + _YEAR,
    r"(?P<one>\d\d?)[-/](?P<other>\d\d?)[-/]" + _YEAR,
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<name>{_MONTH})[.,]?[-/ ]?{_YEAR}",
    rf"(?P<name>{_MONTH})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}",
    rf"(?P<name>{_MONTH})[- ](?P<year>\d{{4}})",
)
_DATES_AND_TIMES = (
    *(rf"{_WEEKDAY}{date}(?:(?:T|,? ){_CLOCK})?" for date in _DATES),
    rf"(?P<name>{_MONTH})(?:-| ?['’])(?P<year>\d\d)",
    # ISO 8601 without separators; and as Unix and Twitter write it, with the year last.
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)T"
    + _CLOCK.replace(r"\d{1,4}):", r"\d\d)").replace("(?::", "(?:"),
    rf"{_WEEKDAY}(?P<name>{_MONTH}) +(?P<day>\d\d?) {_CLOCK} (?P<year>\d{{4}})",
)


def flags_of(marks: pa.Array) -> Flags:
    """Return Arrow's Booleans as NumPy's, with false for null."""
    return np.asarray(marks.fill_null(False).to_numpy(zero_copy_only=False), np.bool_)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Return which texts hold a regular expression."""
    return flags_of(pc.match_substring_regex(texts, pattern))


def narrowed(texts: pa.Array) -> pa.Array:
    """Return texts with their full-width digits and letters as the plain ones."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    # Normalising every text would also join signs that differ, such as ² and 2.
    is_wide = pc.match_substring_regex(texts, "[！-ﾟ]")
    return pc.if_else(is_wide, pc.utf8_normalize(texts, "NFKC"), texts)


def read_cells(texts: pa.Array) -> Meanings:
    """Read each text as a number, a date or a time, if it is one.

    >>> read_cells(pa.array(["$39,737", "(120)", "2.272,06", "06:07", "n/a"])).numbers.tolist()
    [39737.0, -120.0, 2272.06, 22020000000.0, 0.0]
    """
    texts, n = pc.utf8_trim_whitespace(narrowed(texts)), len(texts)
    cells = Meanings(np.full(n, Kind.TEXT, np.uint8), np.zeros(n), np.zeros(n, np.int64))
    cells.kinds[flags_of(pc.equal(texts, ""))] = Kind.MISSING
    unit_names = {BARE: 0}
    # Each reader sees only what those before it left, and the commonest spellings come first.
    may_fit: Flags | bool = True
    for reader in (_plain_numbers, _words, _iso_dates, _dates, _times, _formatted_numbers):
        if reader is _iso_dates:  # compiling the patterns that follow takes milliseconds
            may_fit = matches(texts, r"\d")
        if len(left := np.flatnonzero((cells.kinds == Kind.TEXT) & may_fit)):
            at, found = reader(texts if len(left) == n else texts.take(left))
            units = [unit_names.setdefault(name, len(unit_names)) for name in found.unit_names]
            at = left[at]
            cells.kinds[at], cells.numbers[at] = found.kinds, found.numbers
            cells.units[at] = np.take(units, found.units)
    return cells._replace(unit_names=list(unit_names))


def _found(texts: pa.Array, pattern: str) -> tuple[Array, pa.Array]:
    at = np.flatnonzero(matches(texts, pattern))
    return at, texts if len(at) == len(texts) else texts.take(at)


def _parts(texts: pa.Array, pattern: str) -> tuple[Array, dict[str, pa.Array]]:
    """Return the places of the texts that match, and each named group of theirs."""
    at, found = _found(texts, pattern)  # matching is far quicker than capturing
    parts = pc.extract_regex(found, pattern)
    return at, dict(zip((each.name for each in parts.type), parts.flatten(), strict=True))


def _floats(texts: pa.Array) -> Floats:
    """Return digits as numbers, with 0 for an empty text."""
    digits = pc.if_else(pc.equal(texts, ""), "0", pc.ascii_ltrim(texts, "+"))
    return np.array(digits.cast(pa.float64()).to_numpy(), np.float64)


def _cells(
    kinds: Array | int, numbers: Floats, units: Array | int = 0, names: Sequence[str] = (BARE,)
) -> Meanings:
    return Meanings(np.asarray(kinds, np.uint8), numbers, np.asarray(units, np.int64), names)


def _plain_numbers(texts: pa.Array) -> tuple[Array, Meanings]:
    at, found = _found(texts, _PLAIN_NUMBER)
    numbers, point = _floats(found), pc.find_substring(found, ".").to_numpy()
    kinds = np.where(point >= 0, Kind.DECIMAL_POINT, Kind.NUMBER)
    has_three_decimals = (point > 0) & (pc.binary_length(found).to_numpy() - point == 4)
    size, has_exponent = np.abs(numbers), flags_of(pc.match_substring(found, "e", ignore_case=True))
    kinds[has_three_decimals & (size >= 1) & (size < 1000) & ~has_exponent] = Kind.POINT_IN_DOUBT
    kinds[(point < 0) & (size >= MOST_EXACT) & (size < np.inf) & ~has_exponent] = Kind.CODE
    may_be_code = has_exponent & (point < 0)
    if may_be_code.any():
        may_be_code &= matches(found, r"^\d+[eE]\d+$")
    return at, _cells(kinds, numbers, may_be_code, (BARE, BARE_EXPONENT))


def _words(texts: pa.Array) -> tuple[Array, Meanings]:
    at, found = _found(texts, rf"{_PLACEHOLDER}|^(true|false)$")
    is_true, is_false = matches(found, "(?i)^true$"), matches(found, "(?i)^false$")
    return at, _cells(np.where(is_true | is_false, Kind.BOOLEAN, Kind.PLACEHOLDER), is_true / 1)


def _formatted_numbers(texts: pa.Array) -> tuple[Array, Meanings]:
    at, parts = _parts(texts, _FORMATTED_NUMBER)
    digits = parts["digits"]
    is_spaced = matches(digits, r"^\d{1,3}(['’\pZ]\d{3})+([.,]\d+)?$")
    digits = pc.if_else(is_spaced, pc.replace_substring_regex(digits, r"['’\pZ]", ""), digits)
    spellings = {
        Kind.CODE: r"^0\d+$",
        Kind.NUMBER: r"^\d+$",
        Kind.POINT_IN_DOUBT: r"^[1-9]\d{0,2}\.\d{3}$",
        Kind.COMMA_IN_DOUBT: r"^[1-9]\d{0,2},\d{3}$",
        Kind.DECIMAL_POINT: r"^([1-9]\d{0,2}(,\d{2,3})*,\d{3}|[1-9]\d*|0?)(\.\d+)?$",
        Kind.DECIMAL_COMMA: r"^([1-9]\d{0,2}(\.\d{3})+|[1-9]\d*|0?)(,\d+)?$",
    }
    fits = [matches(digits, pattern) for pattern in spellings.values()]
    kinds = np.select(fits, list(spellings), Kind.TEXT)
    is_doubtful = (kinds == Kind.POINT_IN_DOUBT) | (kinds == Kind.COMMA_IN_DOUBT)
    kinds[is_doubtful & matches(parts["prefix"], r"^[$£]$")] = Kind.DECIMAL_POINT
    in_brackets = matches(parts["open"], r"\(")
    kinds[in_brackets != matches(parts["close"], r"\)")] = Kind.TEXT

    with_point = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    plain = pc.if_else(
        kinds == Kind.DECIMAL_COMMA, with_point, pc.replace_substring(digits, ",", "")
    )
    nothing = pa.scalar("", texts.type)
    plain = pc.binary_join_element_wise(plain, parts["exponent"], nothing)
    numbers = _floats(pc.if_else(kinds == Kind.TEXT, nothing, plain))
    numbers[in_brackets | matches(parts["sign"], "[-−]") | matches(parts["inner_sign"], ".")] *= -1
    # Without a final s, "1 year" and "2 years" have one unit.
    suffix = pc.replace_substring_regex(parts["suffix"], r"(\pL\pL)s$", r"\1")
    units = pc.binary_join_element_wise(parts["prefix"], suffix, pa.scalar(BARE, texts.type))
    units = units.dictionary_encode()
    return at, _cells(kinds, numbers, units.indices.to_numpy(), units.dictionary.to_pylist())


def _clock(parts: dict[str, pa.Array]) -> Floats:
    """Return the microseconds from midnight, in UTC where there is a zone."""
    hour, minute, second, zone_hour, zone_minute = (
        _floats(parts[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    hour = np.where(matches(parts["half"], "."), hour % 12, hour)
    hour += 12 * matches(parts["half"], "(?i)p")
    offset = (60 * zone_hour + zone_minute) * np.where(matches(parts["zone_sign"], "-"), -1, 1)
    return np.round(1e6 * (60 * (60 * hour + minute - offset) + second))


def _times(texts: pa.Array) -> tuple[Array, Meanings]:
    at, parts = _parts(texts, rf"(?i)^(?P<minus>-?)(?:(?P<days>\d+) days?,? \+?)?{_CLOCK}$")
    sign, has_days = np.where(matches(parts["minus"], "-"), -1, 1), matches(parts["days"], ".")
    # In "-1 days +23:00:00" the sign belongs to the days alone.
    numbers = sign * DAY * _floats(parts["days"]) + np.where(has_days, 1, sign) * _clock(parts)
    return at, _cells(np.where(has_days, Kind.DURATION, Kind.TIME), numbers)


def _iso_dates(texts: pa.Array) -> tuple[Array, Meanings]:
    """Let Arrow read the usual spelling, many times faster than `_dates` would."""
    at, found = _found(texts, r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?$")
    with suppress(pa.ArrowInvalid):  # one of them is no real date
        numbers = found.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        return at, _cells(Kind.DATE, numbers.astype(np.float64))
    return at[:0], _cells(Kind.DATE, np.empty(0))


def _dates(texts: pa.Array) -> tuple[Array, Meanings]:
    places, candidates = _found(texts, r"\d\d")
    kinds, numbers = np.full(len(places), Kind.TEXT, np.uint8), np.zeros(len(places))
    units = np.zeros(len(places), np.int64)
    for pattern in _DATES_AND_TIMES if len(places) else ():
        at, parts = _parts(candidates, rf"(?i)^{pattern}$")
        if len(at):
            kinds[at], numbers[at] = _read_dates(parts)
            has_day = "day" in parts or "one" in parts
            units[at] = (pc.binary_length(parts["year"]).to_numpy() == 2) * (1 if has_day else 2)
    return places, _cells(kinds, numbers, units, (BARE, SHORT_YEAR, MONTH_AND_SHORT_YEAR))


def _read_dates(parts: dict[str, pa.Array]) -> tuple[Array, Floats]:
    year = _floats(parts["year"])
    year = np.where(year < 100, (year - FIRST_YEAR) % 100 + FIRST_YEAR, year)
    kinds, clock = np.full(len(year), Kind.DATE), np.zeros(len(year))
    if "hour" in parts:
        kinds[matches(parts["zone"], ".") | matches(parts["zone_sign"], ".")] = Kind.INSTANT
        clock = _clock(parts)
    if "one" in parts:
        one, other = _floats(parts["one"]), _floats(parts["other"])
        month, day = np.where(one > 12, other, one), np.where(one > 12, one, other)
        ways = [Kind.DAY_FIRST, Kind.MONTH_FIRST, Kind.DAY_IN_DOUBT]
        kinds = np.select([one > 12, other > 12, one != other], ways, kinds)
    else:
        day = _floats(parts["day"]) if "day" in parts else np.ones(len(year))
        if "name" in parts:
            names = pc.utf8_lower(pc.utf8_slice_codeunits(parts["name"], 0, 3))
            month = pc.index_in(names, pa.array(_MONTHS, names.type)).to_numpy() + 1.0
        else:
            month = _floats(parts["month"])
    start, end = _midnight(year, month, day), _midnight(year, month + 1, np.ones(len(year)))
    is_real = (month >= 1) & (month <= 12) & (day >= 1) & (start < end)
    return np.where(is_real, kinds, Kind.TEXT), start + clock


def _midnight(year: Array, month: Array, day: Array) -> Floats:
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    microseconds: Floats = (months.astype("M8[D]").astype(np.int64) + day - 1) * DAY
    return microseconds


def _calendar(dates: Floats) -> tuple[Array, Array, Array]:
    """Return the year, the month and the day of each date."""
    days = (dates // DAY).astype(np.int64).astype("M8[D]")
    months = days.astype("M8[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    return year + 1970, month + 1, (days - months).astype(np.int64) + 1


def years_of(dates: Floats) -> Array:
    """Return the year of each date."""
    return _calendar(dates)[0]


def swap_day_and_month(dates: Floats) -> Floats:
    """Return `Kind.DAY_IN_DOUBT` dates as they read with the day first."""
    year, month, day = _calendar(dates)
    return _midnight(year, day, month) + dates % DAY


def in_century(dates: Floats, first_years: Array) -> Floats:
    """Move each date by whole centuries, into the hundred years that begin with its first year."""
    year, month, day = _calendar(dates)
    return _midnight((year - first_years) % 100 + first_years, month, day) + dates % DAY


def spell(kind: int, number: float) -> str:
    """Write a value that is not text, so that equal values read the same.

    >>> spell(Kind.NUMBER, 101.0), spell(Kind.DATE, DAY), spell(Kind.DURATION, 19 * DAY)
    ('101', '1970-01-02', '19 days')
    """
    if kind == Kind.BOOLEAN:
        return "true" if number else "false"
    if kind < Kind.BOOLEAN:
        return str(int(number)) if number % 1 == 0 and abs(number) < MOST_EXACT else repr(number)
    if kind < Kind.TIME:
        text = str(np.datetime64(int(number), "us")).replace("T", " ").rstrip("0").rstrip(".")
        return text + "Z" if kind == Kind.INSTANT else text.removesuffix(" 00:00:00")
    sign, (minutes, microseconds) = "-" * (number < 0), divmod(abs(int(number)), 60_000_000)
    if kind == Kind.TIME:
        seconds = f"{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".")
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds}"
    if not 1 <= minutes < 1e11:
        return f"{number / 1e6:.12g} s"
    span = datetime.timedelta(minutes=minutes, microseconds=microseconds)
    return sign + str(span).removesuffix(", 0:00:00").replace(",", "")
