"""What the user, or a file, says about the columns of a table."""

import difflib
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from numbers import Integral, Real

import numpy as np

from chisift.arrays import Array, Bytes, Plain
from chisift.errors import Option, UsageError, one_of, one_or_several, whole_number
from chisift.options import MDL, MISSING_RULES, Columns, LevelOptions


class Declared(IntEnum):
    """A column's type as it was stated. Files store these numbers; a sum takes the highest."""

    NOTHING = 0
    #: Named in ``numeric``, or declared so by its file.
    NUMERIC = 1
    #: Stored as a categorical, so its levels are never read as numbers.
    CATEGORICAL = 2
    #: A categorical whose levels have an order.
    ORDERED = 3
    #: Named in ``nominal``, so its cells stay exactly as they are typed.
    NOMINAL = 4


@dataclass(frozen=True)
class Declarations:
    """What is known of each column apart from its values. Columns go by position."""

    types: Bytes
    #: The levels of categoricals, in their declared order.
    categories: Mapping[int, list[str]] = field(default_factory=dict)
    #: The inner edges of bins that are not to be chosen from the data.
    edges: Mapping[int, list[float]] = field(default_factory=dict)

    def with_edges(self, edges: Mapping[int, list[float]]) -> "Declarations":
        """Return these, with some more columns declared as measurements that have such edges."""
        types = self.types.copy()
        types[list(edges)] = Declared.NUMERIC
        return Declarations(types, self.categories, {**self.edges, **edges})

    def moved(self, places: Array) -> "Declarations":
        """Return the declarations once column j has moved to ``places[j]``."""
        return Declarations(
            self.types[np.argsort(places)],
            {int(places[j]): levels for j, levels in self.categories.items()},
            {int(places[j]): edges for j, edges in self.edges.items()},
        )


@dataclass(kw_only=True)
class ColumnOptions(LevelOptions):
    """The options that say how columns become levels, checked and in one form."""

    missing: str = MISSING_RULES[0]

    def __post_init__(self) -> None:
        self.missing = self.missing or ColumnOptions.missing
        one_of("missing", self.missing, MISSING_RULES)
        one_of("decimal", self.decimal, (None, ".", ","))
        one_of("dayfirst", self.dayfirst, (None, True, False))
        self.numeric = listed_columns(self.numeric) or None
        self.nominal = listed_columns(self.nominal) or None
        if isinstance(self.bins, Mapping):
            for column, edges in self.bins.items():
                _check_edges(column, edges)
        elif isinstance(self.bins, str) and self.bins != MDL:
            template = "{bins} must be a whole number of at least 2, or 'mdl', not {given!r}."
            raise UsageError(template, given=self.bins)
        elif self.bins != MDL:
            whole_number("bins", self.bins, least=2)

    @property
    def settings(self) -> Plain:
        """The options that are kept with counts, and applied when those are scored."""
        bins = ColumnOptions.bins if isinstance(self.bins, Mapping) else self.bins
        conventions = {"decimal": self.decimal, "dayfirst": self.dayfirst}
        return {"bins": bins, "missing": self.missing} | conventions

    @property
    def changed(self) -> list[str]:
        """The names of the options that are not at their defaults."""
        return [each.name for each in fields(self) if getattr(self, each.name) != each.default]

    def declarations(self, names: Sequence[str] | None, n_columns: int) -> Declarations:
        """Return what the options say of each of a table's columns."""
        edges = {
            int(j): list(map(float, cuts))
            for column, cuts in (self.bins.items() if isinstance(self.bins, Mapping) else ())
            for j in positions("bins", column, names, n_columns)
        }
        types = np.zeros(n_columns, np.uint8)
        types[positions("numeric", self.numeric, names, n_columns)] = Declared.NUMERIC
        types[list(edges)] = Declared.NUMERIC
        nominal = positions("nominal", self.nominal, names, n_columns)
        if both := nominal[types[nominal] != Declared.NOTHING].tolist():
            raise UsageError(
                "Column {name!r} is in both {other} and {nominal}. Take it out of one.",
                name=names[both[0]] if names else both[0],
                other=Option("bins" if both[0] in edges else "numeric"),
            )
        types[nominal] = Declared.NOMINAL
        return Declarations(types, edges=edges)

    def for_part(self, names: Sequence[str] | None, n_columns: int, part: Array) -> "ColumnOptions":
        """Return the options for a table that has only some of the columns."""
        whole = self.declarations(names, n_columns)
        edges = {i: whole.edges[j] for i, j in enumerate(part.tolist()) if j in whole.edges}
        numeric, nominal = (
            np.flatnonzero(whole.types[part] == each).tolist()
            for each in (Declared.NUMERIC, Declared.NOMINAL)
        )
        bins = edges if isinstance(self.bins, Mapping) else self.bins
        return replace(self, bins=bins, numeric=numeric, nominal=nominal)

    @property
    def named(self) -> list[str | int]:
        """The columns that ``numeric`` and ``nominal`` give."""
        return listed_columns(self.numeric) + listed_columns(self.nominal)

    def for_name(self, name: object) -> "ColumnOptions":
        """Return the options for a table of one column, such as a covariate, that has this name."""
        numeric, nominal = (
            0 if isinstance(name, str) and name in listed_columns(each) else None
            for each in (self.numeric, self.nominal)
        )
        return replace(self, bins=ColumnOptions.bins, numeric=numeric, nominal=nominal)

    def without(self, names: Iterable[object]) -> "ColumnOptions":
        """Return the options with no mention of some columns, which are not features."""
        others = {name for name in names if isinstance(name, str)}
        numeric, nominal = (
            [column for column in listed_columns(each) if column not in others]
            for each in (self.numeric, self.nominal)
        )
        return replace(self, numeric=numeric, nominal=nominal)


def _check_edges(column: object, edges: object) -> None:
    listed = list(edges) if isinstance(edges, Iterable) else []
    are_numbers = all(isinstance(edge, Real) and math.isfinite(edge) for edge in listed)
    if not (listed and are_numbers and all(a < b for a, b in itertools.pairwise(listed))):
        raise UsageError(
            "{bins} has {edges!r:.60} for column {column!r}. Give the inner edges as finite "
            "numbers in rising order, such as [12, 24, 48].",
            edges=edges,
            column=column,
        )


def listed_columns(columns: Columns) -> list[str | int]:
    """Return one column, several or none as a list."""
    return [] if columns is None else one_or_several(columns)


def positions(option: str, columns: Columns, names: Sequence[str] | None, n_columns: int) -> Array:
    """Return the positions of the columns that an option gives by name or position."""
    wanted, places, found = listed_columns(columns), defaultdict(list), []
    for j, name in enumerate(names if names and wanted else ()):
        places[name].append(j)
    for column in wanted:
        if isinstance(column, str) and column in places:
            found += places[column]
        elif isinstance(column, Integral) and not isinstance(column, bool):
            if not -n_columns <= int(column) < n_columns:
                template = "{it} has the column {j}, but the columns are numbered from 0 to {last}."
                raise UsageError(template, it=Option(option), j=column, last=n_columns - 1)
            found.append(int(column) % n_columns)
        elif isinstance(column, str) and names:
            near = difflib.get_close_matches(column, names, 1)
            raise UsageError(
                "{it} names {column!r}, which is not a feature. {hint}",
                it=Option(option),
                column=str(column),
                hint=f"Did you mean {near[0]!r}?" if near else f"They begin: {list(names[:10])}.",
            )
        else:
            raise UsageError(
                "{it} has {column!r:.60}. Give columns by {how}.",
                it=Option(option),
                column=column,
                how="name or number" if names else "number, as these have no names",
            )
    return np.array(found, np.int64)
