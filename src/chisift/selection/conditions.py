"""Statements about one column of a row, such as ``plan = basic`` and ``tenure <= 6``."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Codes, Plain
from chisift.counting.table import CountTable, names_at, shown_names
from chisift.data.classes import group
from chisift.data.columns.bins import edge_names
from chisift.data.columns.cells import Kind, spell
from chisift.data.columns.reading import Column
from chisift.data.columns.types import ColumnTypes

_NO_NUMBERS = (math.inf, -math.inf)
_BOOLEANS = ("true", "True", "1", "1.0"), ("false", "False", "0", "0.0")


@dataclass(frozen=True)
class Condition:
    """A cell is in a range of numbers or among some levels; or a text has a term."""

    column: int
    #: How it reads in a sentence, and on an axis that already names the column.
    name: str
    short_name: str
    #: The least and the greatest number.
    bounds: tuple[float, float] = _NO_NUMBERS
    #: Levels as `ColumnTypes.read` spells them, with ``None`` for the missing value.
    levels: tuple[str | None, ...] = ()
    term: str | None = None
    is_negated: bool = False

    @classmethod
    def of_plain(cls, plain: Plain) -> "Condition":
        """Undo `as_plain`."""
        return cls(
            plain["column"],
            plain["name"],
            plain["short_name"],
            (float(plain["low"]), float(plain["high"])),
            tuple(plain["levels"]),
            plain["term"],
            plain["negated"],
        )

    def as_plain(self) -> Plain:
        """Return the condition as JSON's values. Bounds are text, since JSON has no infinity."""
        return {
            "column": self.column,
            "name": self.name,
            "short_name": self.short_name,
            "low": repr(self.bounds[0]),
            "high": repr(self.bounds[1]),
            "levels": list(self.levels),
            "term": self.term,
            "negated": self.is_negated,
        }

    def twins(self, quantity: int) -> tuple[float, float]:
        """Return a number outside the bounds that meets it, and one inside that does not; or NaN.

        A number is the same one whether it was stored in 32 bits or in 64.
        """
        low, high = self.bounds
        if quantity != Kind.NUMBER or low > high:
            return math.nan, math.nan
        return _twin(high), math.nan if low == high else _twin(math.nextafter(low, -math.inf))

    def as_rule(self, name: str | int, types: ColumnTypes) -> Plain:
        """Return the condition as `TableSelector.rules_` gives it, for a column of this name."""
        j, (low, high) = self.column, self.bounds
        if self.term is not None:
            return {"column": name, "type": "text", "term": self.term, "negated": self.is_negated}
        quantity = Kind(types.quantities[j])
        levels = (
            "exact level"
            if types.keeps_spelling[j]
            else "cased level"
            if types.keeps_case[j]
            else "level"
        )

        def written(number: float) -> float | str:
            if quantity in (Kind.DATE, Kind.INSTANT):
                return str(np.datetime64(math.floor(number), "us"))
            finite = min(max(number, -sys.float_info.max), sys.float_info.max)
            return finite if quantity == Kind.NUMBER else finite / 1e6

        values, span = list[float | str | None](self.levels), None
        if low == high and math.isfinite(low):
            values.insert(0, written(low))
        elif low <= high:
            above = None if low == -math.inf else written(math.nextafter(low, -math.inf))
            span = {"above": above, "at_most": None if high == math.inf else written(high)}
        kind = {Kind.TEXT: levels, Kind.INSTANT: "date"}.get(quantity, quantity.name.lower())
        return {
            "column": name,
            "type": kind,
            "range": span,
            "values": values,
            "negated": self.is_negated,
        }

    def absent(self) -> "Condition":
        """Return the opposite of a term's presence."""
        return replace(self, name=f"not {self.name}", short_name="absent", is_negated=True)


def term_conditions(table: CountTable, features: Array, column: int) -> list[Condition]:
    """Return the presence of some terms. Those of a table's column are named ``body: refund``."""
    lead = f"{table.settings['column']}: " if "column" in table.settings else ""
    lead += "x" * (table.names is None)
    terms, shown = names_at(table.names, features).tolist(), shown_names(table, features).tolist()
    return [
        Condition(column, f"{lead}{name}", "present", term=str(term))
        for term, name in zip(terms, shown, strict=True)
    ]


class ColumnLevels:
    """One column of a table of levels, which makes conditions of sets of its levels.

    Levels are numbered from 0 within the column. The first ``n_ordered`` of them lie on a line.
    """

    def __init__(self, table: CountTable, column: int) -> None:
        levels = table.levels
        assert levels is not None
        own = np.arange(*levels.starts[column : column + 2])
        (name,) = names_at(table.names, np.array([column])).tolist()
        keys = levels.keys[own]
        self._column, self._name = column, f"x{name}" if table.names is None else name
        self._is_measured = bool(levels.types.is_measured[column])
        on_line = keys.is_quantity if self._is_measured else ~levels.is_missing[own]
        self.n_ordered = int(on_line.sum()) if levels.is_ordered[column] else 0
        #: Which levels are a single value, and not a range.
        self.is_value = ~levels.is_bin[own] | levels.is_single[own]
        self.tops = keys.numbers[: self.n_ordered]
        self._keys = keys.spelt().to_pylist()
        self._spellings = levels.spellings[own].spelt().to_pylist()
        self._edges = self._spellings.copy()
        quantity = int(levels.types.quantities[column])
        assert levels.bottoms is not None
        below, above = self.tops[:-1], levels.bottoms[own[1 : self.n_ordered]]
        is_wide = (above > below + 2) & np.isfinite([below, above]).all(axis=0)
        is_wide &= quantity == Kind.NUMBER
        #: Which ordered levels are recurring numbers, other than 0, with a wide gap on either side.
        self.stands_apart = self.tops != 0
        self.stands_apart &= np.append(is_wide, False) | np.append(False, is_wide)
        # A wide gap is divided in the middle, so that a new number goes with the nearer known one.
        # The one above 0 is not, since that threshold tells none from some.
        moved, self._cuts = np.flatnonzero(is_wide & (below != 0)), below.copy()
        self._cuts[moved] = np.floor(below[moved] / 2 + above[moved] / 2)
        if levels.is_binned[column]:
            shown = np.where(self._cuts == below, levels.edges[own[: len(below)]], self._cuts)
            self._edges = edge_names(quantity, shown.tolist())
        else:
            for level in moved.tolist():
                self._edges[level] = spell(quantity, float(self._cuts[level]))

    def one(self, level: int) -> Condition:
        """Return the condition of one level or bin."""
        if level < self.n_ordered and not self.is_value[level]:
            return self.between(level, level)
        spelling = self._spellings[level]
        phrase = "is missing" if spelling is None else f"= {spelling}"
        if level < self.n_ordered and self._is_measured:
            return self._made(phrase, bounds=(float(self.tops[level]),) * 2)
        return self._made(phrase, levels=self._cells_of([level]))

    def between(self, first: int, last: int) -> Condition:
        """Return the condition of a run of ordered levels. One at either end is open there."""
        has_low, has_high = first > 0, last < self.n_ordered - 1
        if has_low and has_high:
            phrase = f"in ({self._edges[first - 1]}, {self._edges[last]}]"
        elif has_low or has_high:
            phrase = f"> {self._edges[first - 1]}" if has_low else f"<= {self._edges[last]}"
        else:
            phrase = "is known"
        if not self._is_measured:
            return self._made(phrase, levels=self._cells_of(range(first, last + 1)))
        low = math.nextafter(self._cuts[first - 1], math.inf) if has_low else -math.inf
        return self._made(phrase, bounds=(low, float(self._cuts[last]) if has_high else math.inf))

    def pooled(self, members: list[int]) -> Condition:
        """Return the condition of levels that `pairs.search` has made one."""
        if len(members) == 1:
            return self.one(members[0])
        if not self.n_ordered:  # the rare levels, which new ones join
            kept = sorted(set(range(len(self._keys))) - set(members))
            only = self._spellings[kept[0]]
            phrase = "is known" if only is None else f"!= {only}"
            levels = self._cells_of(kept)
            return self._made(phrase if len(kept) == 1 else "= (other)", _NO_NUMBERS, levels, True)
        run = [level for level in members if level < self.n_ordered]
        parts = [self.between(run[0], run[-1]) if len(run) > 1 else self.one(run[0])] if run else []
        parts += [self.one(level) for level in members[len(run) :]]
        more = f" (or {', '.join(part.short_name for part in parts[1:])})" * (len(parts) > 1)
        levels = tuple(level for part in parts for level in part.levels)
        name, short_name = parts[0].name + more, parts[0].short_name + more
        return replace(parts[0], name=name, short_name=short_name, levels=levels)

    def _cells_of(self, levels: Iterable[int]) -> tuple[str | None, ...]:
        """Return some levels' keys, and such other spellings as are no level of their own."""
        keys = [self._keys[level] for level in levels]
        others = () if self._is_measured else (each for key in keys for each in _respelt(key))
        return (*keys, *(each for each in dict.fromkeys(others) if each not in self._known))

    @cached_property
    def _known(self) -> set[str | None]:
        """The keys, and the spellings that two of them would share."""
        spellings = Counter(each for key in self._keys for each in _respelt(key))
        return {*self._keys, *(each for each, n in spellings.items() if n > 1)}

    def _made(
        self,
        phrase: str,
        bounds: tuple[float, float] = _NO_NUMBERS,
        levels: tuple[str | None, ...] = (),
        is_negated: bool = False,
    ) -> Condition:
        lead, _, rest = phrase.partition(" ")
        short = rest if lead in ("=", "is", "in") else phrase
        name = f"{self._name} {phrase}"
        return Condition(self._column, name, short, bounds, levels, None, is_negated)


def _respelt(key: str | None) -> tuple[str, ...]:
    """Return how a whole number or a Boolean is spelt once a file or a frame changes its type.

    >>> _respelt("10"), _respelt("010"), _respelt("false")
    (('10', '10.0'), (), ('false', 'False', '0', '0.0'))
    """
    if whole := re.fullmatch(r"(0|-?[1-9]\d{0,14})(\.0)?", key or "", re.ASCII):
        return whole[1], f"{whole[1]}.0"
    return next((each for each in _BOOLEANS if key in each[:2]), ())


def _twin(number: float) -> float:
    """Return the float64 that prints as a float32 does, or the reverse; NaN if there is no other.

    >>> _twin(0.1), _twin(0.10000000149011612), _twin(0.5), _twin(0.123456789012)
    (0.10000000149011612, 0.1, nan, nan)
    """
    if not abs(number) < 2**24:
        return math.nan
    narrow, printed = float(np.float32(number)), float(str(np.float32(number)))
    return (
        math.nan if narrow == printed else {narrow: printed, printed: narrow}.get(number, math.nan)
    )


def rows_meeting(conditions: Iterable[Condition], column: Column) -> Iterator[Codes]:
    """Yield the rows that meet each of some conditions on one column, in no order."""
    values = column.values
    numbers = values.numbers[values.is_quantity]
    words = values[len(numbers) :].spelt().to_pylist()
    place_of = {word: place for place, word in enumerate(words, len(numbers))}
    starts, order = group(column.codes, len(values))

    def rows_of(low: float, high: float) -> Codes:
        return order[
            starts[numbers.searchsorted(low)] : starts[numbers.searchsorted(high, "right")]
        ]

    for condition in conditions:
        (low, high), (also, but_not) = condition.bounds, condition.twins(column.quantity)
        runs = [rows_of(low, high)]
        if low <= but_not <= high:
            runs = [
                rows_of(low, math.nextafter(but_not, -np.inf)),
                rows_of(math.nextafter(but_not, np.inf), high),
            ]
        if also < low or also > high:
            runs.append(rows_of(also, also))
        places = (place_of[level] for level in condition.levels if level in place_of)
        rows = np.concatenate([*runs, *(order[starts[at] : starts[at + 1]] for at in places)])
        yield np.setdiff1d(order, rows, assume_unique=True) if condition.is_negated else rows
