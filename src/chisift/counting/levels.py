"""The levels and bins that a table's columns are tested in, and putting rows into them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Plain
from chisift.counting.cells import Cells
from chisift.counting.table import CountTable, names_at, shown_names, term_prefix
from chisift.data.columns.bins import bin_names, short_edges
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import EncodedColumns, Strip
from chisift.data.columns.types import ColumnTypes
from chisift.data.columns.values import Values, outermost
from chisift.data.strings import Strings
from chisift.kernels.runtime.resources import run
from chisift.kernels.strings import ABSENT

MISSING_NAME = "(missing)"


@dataclass(frozen=True)
class Levels:
    """What the columns of a `LevelTable` stand for. Each feature's are together, and in order."""

    #: Each level's value as `ColumnTypes.read` gives it. A bin, or a rounded number, has the
    #: greatest that it stands for.
    keys: Values
    #: Each level's commonest spelling.
    spellings: Values
    types: ColumnTypes
    #: For each feature: whether its numbers are in bins, whether its levels have an order, and
    #: whether both bins and levels were tried.
    is_binned: Flags
    is_ordered: Flags
    was_tried_twice: Flags
    #: For each level of a binned feature, whether it is a bin of one value that fills several.
    is_single: Flags
    #: The levels without cells, at most one a feature: see `Cells.filled`.
    implied: Flags | None = None
    #: For each feature in which spellings were joined, an example.
    joined: Mapping[int, str] = field(default_factory=dict)
    #: How many of the last features are terms of free text, with the levels absent and present.
    n_terms: int = 0
    #: Once some levels have been merged: their names, and the one that each earlier level is in.
    titles: Mapping[int, str] = field(default_factory=dict)
    merged_into: Array | None = None
    #: Each level's least value, from `discretise`; NaN under declared edges or if few values recur.
    bottoms: Floats | None = None
    #: The least value above each level's, or NaN if that is not known.
    nexts: Floats | None = None

    @property
    def feature_indices(self) -> Codes:
        """Each level's feature."""
        return self.keys.features

    @cached_property
    def starts(self) -> Array:
        """Where each feature's levels begin, followed by where the last one's end."""
        return np.searchsorted(self.feature_indices, np.arange(len(self.is_binned) + 1))

    @cached_property
    def is_missing(self) -> Flags:
        """Which levels are the missing value."""
        return self.keys.is_a(Kind.MISSING)

    @cached_property
    def is_bin(self) -> Flags:
        """Which levels are ranges of a measurement. A word among its numbers is not."""
        return self.is_binned[self.feature_indices] & self.keys.is_quantity

    @cached_property
    def is_term(self) -> Flags:
        """Which levels are those of a term."""
        return self.feature_indices >= len(self.is_binned) - self.n_terms

    @property
    def is_absent_term(self) -> Flags:
        return self.is_term & np.equal(self.keys.numbers, 0)

    @property
    def n_tests(self) -> int | Array:
        """How many ways of reading each feature were tested."""
        return 1 + self.was_tried_twice if self.was_tried_twice.any() else 1

    def names(self, levels: Array) -> list[str]:
        """Return the names of some levels, such as ``basic`` and ``(12, 24]``."""
        if self.titles:
            return [self.titles[level] for level in levels.tolist()]
        spelt = self.spellings[levels].spelt().to_pylist()
        names = [MISSING_NAME if name is None else name for name in spelt]
        of_bins: dict[int, str] = {}
        for j in np.unique(self.feature_indices[levels[self.is_bin[levels]]]).tolist():
            bins = self.bins_of(j)
            tops, kind = self.edges[bins].tolist(), self.types.quantities[j]
            of_bins |= zip(bins.tolist(), bin_names(kind, tops, self.is_single[bins]), strict=True)
        return list(map(of_bins.get, levels.tolist(), names))

    @cached_property
    def edges(self) -> Floats:
        """Each bin's upper edge, with no more digits than it takes to part the same rows."""
        nexts = np.full(len(self.keys), np.nan) if self.nexts is None else self.nexts
        tops = np.where(self.is_bin, self.keys.numbers, np.nan)
        return short_edges(tops, np.where(self.is_single, np.nan, nexts))

    def bins_of(self, feature: int) -> Array:
        """Return the levels that are a feature's bins."""
        first, stop = self.starts[feature : feature + 2]
        return np.flatnonzero(self.is_bin[first:stop]) + int(first)

    def descriptions(self, features: Array) -> list[str]:
        """Say how some features were read, such as ``10 bins + missing``."""
        count = self.keys.count
        n_bins, n_missing = (
            count(each, len(self.is_binned)) for each in (self.is_bin, self.is_missing)
        )
        n_levels = np.diff(self.starts) - n_bins - n_missing
        traits = np.array([n_bins, n_levels, n_missing, self.was_tried_twice])[:, features]
        distinct, kinds = np.unique(traits, axis=1, return_inverse=True)
        words = np.array(list(itertools.starmap(_description, distinct.T.tolist())), object)
        excluded = self.types.excluded
        pairs = zip(features.tolist(), words[kinds.ravel()].tolist(), strict=True)
        first_term = len(self.is_binned) - self.n_terms
        return [
            "term"
            if j >= first_term
            else said
            if j not in excluded
            else "not ranked"
            if excluded[j]
            else "free text"
            for j, said in pairs
        ]

    def assign(self, values: Values) -> Codes:
        """Return the level of each value as it was encoded, or `ABSENT` for one that has none.

        A number past the range that was counted falls in the outer level.
        """
        values = self.types.read_ranked(values)
        first, stop = self.starts[[values.features.min(), values.features.max() + 1]]
        keys, is_top = self.keys[first:stop], self.keys.is_quantity[first:stop]
        is_last = is_top & ~np.append(is_top[1:] & (np.diff(keys.features) == 0), False)
        keys = replace(keys, numbers=np.where(is_last, np.inf, keys.numbers))
        both, moves = Values.stack([keys, values]).distinct()
        # In the order of both, a number's level is the first top at or after it.
        level_at = np.full(len(both), ABSENT, np.uint32)
        level_at[moves[: len(keys)]] = np.arange(first, stop)
        next_top = np.minimum.accumulate(np.where(both.is_quantity, level_at, ABSENT)[::-1])[::-1]
        return np.where(both.is_quantity, next_top, level_at).astype(np.uint32)[moves[len(keys) :]]

    def encode(
        self, strips: Sequence[Strip], n_rows: int, threads: int, as_columns: bool = False
    ) -> Array:
        """Return each row's level within each feature, in as few bytes as will hold it.

        With ``as_columns`` the levels are numbered as the table's columns are, across features.
        """
        starts = self.starts
        dtype = np.uint32 if as_columns else np.min_scalar_type(np.diff(starts).max())
        codes = np.empty((len(starts) - 1, n_rows), dtype)

        def fill(strip: Strip) -> None:
            encoded = strip()
            encoded = encoded.refined(partial(self._is_divided, encoded))
            found, features = self.assign(encoded.values), encoded.values.features
            # A value that only rows without weight have is in no level, and any will do for them.
            levels = np.minimum(found, starts[features + 1] - 1)
            levels -= 0 if as_columns else starts[features]
            places = encoded.codes + encoded.starts[:-1, None].astype(np.uint32)
            codes[encoded.features] = levels.astype(codes.dtype).take(places)

        run(fill, strips, threads)
        return codes.T

    def _is_divided(self, encoded: EncodedColumns, j: int, run: slice) -> Flags:
        """Return which of a column's rounded values stand for numbers of several levels."""
        own = self.keys[slice(*self.starts[encoded.features[j] + np.arange(2)])]
        edges, numbers = own.numbers[own.is_quantity][:-1], encoded.values.numbers[run]
        others = outermost(numbers, encoded.dropped_bits[j])
        return np.not_equal(edges.searchsorted(numbers), edges.searchsorted(others))

    @cached_property
    def scores(self) -> Floats:
        """Each level's place on a line, for a test of trend; NaN for one that has none."""
        ranks = np.arange(len(self.keys)) - self.starts[self.feature_indices]
        is_measured = self.types.is_measured[self.feature_indices]
        has_place = np.where(is_measured, self.keys.is_quantity, ~self.is_missing)
        return np.where(has_place, np.where(is_measured, self.keys.numbers, ranks), np.nan)


def _description(n_bins: int, n_levels: int, n_missing: int, was_tried_twice: int) -> str:
    sizes = [(n_bins, "bin"), (n_levels, "level")]
    parts = [f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in sizes if n] + ["missing"] * n_missing
    return (
        " + ".join(parts) + f" (tried {'as levels' if n_bins else 'in bins'} too)" * was_tried_twice
    )


# The terms of a table's free text as further columns, each with two levels: absent and present.


def term_names(table: CountTable) -> list[str]:
    """Return the names of a text column's terms among a table's features: ``body: refund``."""
    terms = shown_names(table, np.arange(table.n_features)).tolist()
    prefix = term_prefix(table)
    return [prefix + term for term in terms]


def with_terms(table: CountTable, texts: Sequence[CountTable]) -> CountTable:
    """Return a table of levels, followed by the terms of the same rows' columns of text."""
    assert table.levels is not None
    own = names_at(table.names, np.arange(table.n_features)).tolist()
    names = Strings.of([*map(str, own), *(name for text in texts for name in term_names(text))])
    levels = _extended(table.levels, len(names) - table.n_features)
    firsts = table.n_columns + 2 * np.cumsum([0, *(text.n_features for text in texts)])

    parts = [table.cells]
    for text, first in zip(texts, firsts, strict=False):
        parts.append(
            replace(text.cells, columns=(first + 2 * text.cells.columns + 1).astype(np.uint32))
        )
    cells = Cells.overlaid(parts, firsts[-1])
    return replace(table, cells=cells, n_features=len(names), names=names, levels=levels)


def _extended(levels: Levels, n_terms: int) -> Levels:
    n_features, types = len(levels.is_binned), levels.types
    is_present = np.tile([0.0, 1.0], n_terms)
    more = Values.of_numbers(n_features + np.arange(2 * n_terms) // 2, Kind.BOOLEAN, is_present)
    implied = np.zeros(len(levels.keys), np.bool_) if levels.implied is None else levels.implied
    arrays: Plain = {name: np.pad(getattr(types, name), (0, n_terms)) for name in types.ARRAYS}
    arrays["quantities"][n_features:] = Kind.TEXT
    return Levels(
        Values.stack([levels.keys, more]),
        Values.stack([levels.spellings, more]),
        replace(types, **arrays),
        is_binned=np.pad(levels.is_binned, (0, n_terms)),
        is_ordered=np.pad(levels.is_ordered, (0, n_terms)),
        was_tried_twice=np.pad(levels.was_tried_twice, (0, n_terms)),
        is_single=np.pad(levels.is_single, (0, 2 * n_terms)),
        implied=np.append(implied, is_present == 0),
        joined=levels.joined,
        n_terms=n_terms,
        nexts=None if levels.nexts is None else np.pad(levels.nexts, (0, 2 * n_terms)),
    )
