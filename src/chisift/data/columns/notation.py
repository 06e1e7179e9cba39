"""What only a whole column can settle about its cells: their unit, and the century of their years.

``4S`` is a number among other cells that end in S, and a code among plain numbers. ``1.2M`` is a
million beside ``203k``. ``07/18/66`` is in the 1960s beside births of the 1970s.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.data.columns.cells import (
    BARE,
    BARE_EXPONENT,
    FIRST_YEAR,
    MONTH_AND_SHORT_YEAR,
    SHORT_YEAR,
    Meanings,
    years_of,
)

#: The units in which a column's cells are numbers, each with what it multiplies them by.
Scales: TypeAlias = Mapping[str, float]

PLAIN: Scales = {BARE: 1.0}
#: The power of 1,000 that each of these letters stands for.
_MAGNITUDES = {"": 0, "k": 1, "K": 1, "M": 2, "m": 2, "B": 3, "G": 3, "bn": 3}
#: Where nothing else shows the century, a column's latest year is within 50 years of this one.
_USUAL_YEAR = 2000
#: Numbers after a month's name that are this far apart, and all under 32, may be its days.
_SPAN_OF_DAYS = 24


def find_scales(cells: Meanings, features: Array, is_proven: Flags) -> dict[int, Scales]:
    """Return the scales of each column that has some unit.

    ``is_proven`` marks the columns that are known to be measurements, where a cell may lack the
    unit of the others.
    """
    has_unit = cells.is_number & ~cells.written(BARE)
    at = np.flatnonzero(cells.is_number & np.isin(features, features[has_unit]))
    units: dict[int, Counter[str]] = defaultdict(Counter)
    for (j, unit), n in zip(*_pairs(cells, features, at, return_counts=True), strict=True):
        units[j][unit] = int(n)
    return {j: _scales(found, bool(is_proven[j])) for j, found in units.items()}


def _scales(units: Counter[str], is_proven: bool) -> Scales:
    """Return a column's scales, given how many of its different numbers have each unit.

    >>> _scales(Counter({"#": 4, "#S": 1}), False), _scales(Counter({"#kg": 40}), False)
    ({'#': 1.0}, {'#kg': 1.0, '#': 1.0})
    """
    if units.keys() == {BARE_EXPONENT} and not is_proven:  # wells and seats, such as 5E2
        return {}
    n_bare = units.pop(BARE, 0) + units.pop(BARE_EXPONENT, 0)
    if not units:
        return PLAIN
    prefixes, _, suffixes = map(set, zip(*(unit.partition(BARE) for unit in units), strict=True))
    if len(prefixes) == 1 and suffixes <= _MAGNITUDES.keys():
        powers = {_MAGNITUDES[suffix] for suffix in suffixes} | ({0} if n_bare else set())
        if 1 < len(powers) == max(powers) - min(powers) + 1:
            (prefix,) = prefixes
            return {f"{prefix}{BARE}{s}": 1e3**power for s, power in _MAGNITUDES.items()} | {
                **PLAIN
            }
    unit = max(sorted(units), key=units.__getitem__)
    if is_proven and len(units) > 1:
        return {}
    if n_bare and unit[-1].isalpha() and not is_proven:
        return PLAIN if n_bare >= units[unit] else {unit: 1.0}
    return {unit: 1.0, **PLAIN}


def factors_of(cells: Meanings, features: Array, scales: Mapping[int, Scales]) -> Floats:
    """Return what each cell is multiplied by; NaN for a number in a unit that its column lacks."""
    factors = np.ones(len(features))
    at = np.flatnonzero(cells.is_number & (~cells.written(BARE) | np.isin(features, list(scales))))
    pairs, places = _pairs(cells, features, at, return_inverse=True)
    found = [
        scales.get(j, PLAIN).get(BARE if unit == BARE_EXPONENT else unit, np.nan)
        for j, unit in pairs
    ]
    factors[at] = np.array(found)[places]
    return factors


def has_magnitude(cells: Meanings) -> Flags:
    """Return which cells end in a letter that may stand for thousands or millions."""
    endings = tuple(BARE + suffix for suffix in _MAGNITUDES if suffix)
    return cells.written(*(unit for unit in cells.unit_names if unit.endswith(endings)))


def _pairs(
    cells: Meanings, features: Array, at: Array, **also: bool
) -> tuple[list[tuple[int, str]], Array]:
    """Return the distinct pairs of a column and a unit, and what else `numpy.unique` is asked."""
    names = cells.unit_names
    keys, more = np.unique(features[at].astype(np.int64) * len(names) + cells.units[at], **also)  # type: ignore[call-overload]
    return [(key // len(names), names[key % len(names)]) for key in keys.tolist()], more


def first_years(cells: Meanings, features: Array, n_columns: int) -> Array:
    """Return the first of the hundred years that each column's two-digit years lie in.

    The hundred years end in the widest gap between the column's years, so these keep their order.
    """
    firsts, is_short = np.full(n_columns, FIRST_YEAR), has_short_year(cells)
    for j in np.unique(features[is_short]).tolist():
        run = slice(*np.searchsorted(features, [j, j + 1]))
        is_date = cells.is_date[run]
        years, is_full = years_of(cells.numbers[run][is_date]), ~is_short[run][is_date]
        usual = int(years[is_full].max()) if is_full.any() else _USUAL_YEAR
        ends = np.unique((years - usual + 50) % 100) + usual - 50
        gaps = np.diff(ends, append=ends[0] + 100)
        last = np.lexsort((np.abs(ends - usual - 25), -gaps))[0]
        firsts[j] = ends[last] + gaps[last] // 2 - 99
    return firsts


def has_short_year(cells: Meanings) -> Flags:
    """Return which cells are dates whose year has two digits."""
    return cells.is_date & cells.written(SHORT_YEAR, MONTH_AND_SHORT_YEAR)


def may_lack_years(cells: Meanings, features: Array) -> Flags:
    """Return the cells such as ``Dec-25`` whose column may hold days of the month, not years."""
    found = cells.is_date & cells.written(MONTH_AND_SHORT_YEAR)
    for j in np.unique(features[found]).tolist():
        run = slice(*np.searchsorted(features, [j, j + 1]))
        numbers = years_of(cells.numbers[run][found[run]]) % 100
        found[run] &= (
            numbers.min() >= 1 and numbers.max() <= 31 and np.ptp(numbers) >= _SPAN_OF_DAYS
        )
    return found
