"""Each feature's table of levels × classes, summed without visiting its empty cells."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from chisift.arrays import Array, Flags, Floats, divide
from chisift.counting.cells import Cells, Plane, remainder
from chisift.counting.table import CountTable
from chisift.stats.measures.terms import o_log_ratio
from chisift.stats.significance.bias import information_value_parts

#: Cells that are worked on at a time.
_BLOCK = 1 << 17


@dataclass(frozen=True)
class Contingency:
    """What the measures need of each feature's table. Entropies are in bits."""

    pearson: Floats
    g2: Floats
    n: Floats
    n_levels: Array
    n_classes: Array
    least_expected: Floats
    level_entropy: Floats
    class_entropy: Floats
    #: The size of the smallest class, and the sum of 1 / size over the classes.
    smallest_class: Floats
    class_reciprocals: Floats
    #: For one class against the rest: works out the information value.
    information_value: Callable[[], Floats]

    @property
    def df(self) -> Array:
        df: Array = np.maximum(self.n_levels - 1, 0) * np.maximum(self.n_classes - 1, 0)
        return df


@dataclass(frozen=True)
class Slices:
    """The cells of some classes. A *slice* is one class's part of one feature's table."""

    #: Each slice's feature.
    features: Array
    #: Each cell's slice, level and count.
    slices: Array
    levels: Array
    counts: Floats

    def sums(self, values: Array) -> Floats:
        """Add up a value of each cell within the slices."""
        return np.bincount(self.slices, values, len(self.features)).astype(np.float64)


class LevelTables:
    """The contingency tables of all features, under one rule for missing values."""

    def __init__(self, table: CountTable, missing: str) -> None:
        assert table.levels is not None
        self.table, self.levels, self.feature_indices = (
            table,
            table.levels,
            table.levels.feature_indices,
        )
        self.spreads = missing == "spread"
        #: The levels that are not part of the tables.
        self.is_left_out: Flags = self.levels.is_missing & (missing != "level")
        whole = table.whole
        self._all = np.bincount(whole.columns, whole.doc_freq, table.n_columns).astype(np.float64)
        if (implied := self.levels.implied) is not None:
            left = remainder(table.weight, self.by_feature(self.feature_indices, self._all))
            self._all[implied] = left[self.feature_indices[implied]]
        self.totals = np.where(self.is_left_out, 0.0, self._all)
        self._known = self.by_feature(self.feature_indices, self.totals)
        self.shares = divide(self.totals, self._known[self.feature_indices])
        self.n_levels = self.by_feature(self.feature_indices, self.totals > 0).astype(np.int64)
        # A share's logarithm comes from the other levels' total, which is exact where it is tiny.
        odds = divide(np.maximum(self._known[self.feature_indices] - self.totals, 0), self.totals)
        self._entropy = self.by_feature(
            self.feature_indices, self.shares * np.log1p(odds)
        ) / np.log(2)
        self._rarest = np.ones(table.n_features)
        np.minimum.at(
            self._rarest, self.feature_indices[self.totals > 0], self.shares[self.totals > 0]
        )

    def by_feature(self, features: Array, values: Array) -> Floats:
        """Add up values by their features."""
        return np.bincount(features, values, self.table.n_features).astype(np.float64)

    def joint(self) -> Contingency:
        """Return the tables over all classes."""
        if self.levels.implied is None:
            return self.contingency(self.every_class())
        return self._joint_with_implied(np.flatnonzero(self.levels.implied))

    def every_class(self) -> Iterator[Slices]:
        """Yield all the cells, a few classes at a time."""
        for first, stop in self._runs(self.table.n_features):
            yield self._sliced(self._cells(first, stop))

    def against_the_rest(self) -> Iterator[tuple[int, Slices]]:
        """Yield each class that has rows, with its cells and those of all other rows."""
        for c in np.flatnonzero(self.table.class_sizes).tolist():
            own, rest = self._cells(c, c + 1), self._all.copy()
            assert own.doc_freq is not None
            rest[own.columns] -= own.doc_freq
            held = np.flatnonzero(rest > 1e-14 * self._all).astype(np.uint32)
            others = Cells(np.array([0, len(held)]), held, {Plane.PRESENCE: rest[held]})
            yield c, self._sliced(Cells.stack([own, others]))

    def contingency(self, parts: Iterable[Slices], unseen: Floats | None = None) -> Contingency:
        """Sum over the classes. The levels that a class lacks act as one, and are not visited.

        ``unseen`` corrects the `_of_sizes` of slices that stand for several classes, once read.
        """
        sums, smallest = np.zeros((6, self.table.n_features)), np.full(len(self._known), np.inf)
        for part in parts:
            is_out, known = self.is_left_out[part.levels], self._known[part.features]
            spread, counts = part.sums(part.counts * is_out) * self.spreads, part.counts * ~is_out
            shares = self.shares[part.levels] * (counts > 0)
            margin = part.sums(counts) + spread
            lacks_some = part.sums(shares > 0) < self.n_levels[part.features]
            # Totals are subtracted, not shares, as that is exact for whole counts.
            lacked = known - part.sums(self.totals[part.levels] * (counts > 0))
            lacking = divide(np.maximum(lacked, 0), known) * lacks_some
            stored = _parts(counts + spread[part.slices] * shares, margin[part.slices] * shares)
            pooled = _parts(spread * lacking, margin * lacking)
            statistics = [part.sums(one) + other for one, other in zip(stored, pooled, strict=True)]
            for total, values in zip(sums, [*statistics, *_of_sizes(margin)], strict=True):
                total += self.by_feature(part.features, values)
            np.minimum.at(smallest, part.features, np.where(margin > 0, margin, np.inf))
        if unseen is not None:
            sums[2:] += unseen
            sizes = self.table.class_sizes
            smallest = np.minimum(smallest, np.where(unseen[1] > 0, sizes[sizes > 0].min(), np.inf))
        pearson, g2, n, n_classes, n_log_n, reciprocals = sums
        is_table = (self.n_levels > 1) & (n_classes > 1)
        return Contingency(
            pearson * is_table,
            np.maximum(g2, 0) * is_table,
            n,
            self.n_levels,
            n_classes.astype(np.int64),
            smallest * self._rarest,
            self._entropy,
            divide(np.maximum(_n_log_n(n) - n_log_n, 0), n),
            smallest,
            reciprocals,
            partial(self._information_value, parts),
        )

    def _information_value(self, parts: Iterable[Slices]) -> Floats:
        """Sum over the levels, given one part whose first slices are those of the class."""
        (part,), features = parts, self.feature_indices
        is_own = part.slices < self.table.n_features
        counts = np.bincount(part.levels[is_own], part.counts[is_own], len(features)) / 1
        totals = self.totals
        if self.spreads:
            counts += self.by_feature(features, counts * self.is_left_out)[features] * self.shares
            totals = self.shares * self.by_feature(features, self._all)[features]
        counts *= ~self.is_left_out
        size, n = (self.by_feature(features, each)[features] for each in (counts, totals))
        return self.by_feature(
            features, information_value_parts(counts, totals, size, n) * (totals > 0)
        )

    def _joint_with_implied(self, implied: Array) -> Contingency:
        """The classes whose rows are all at a feature's implied level act as one."""
        table, features = self.table, self.feature_indices[implied]
        level_of = np.full(table.n_features, -1)
        level_of[features] = implied
        unseen = np.outer(_of_sizes(table.class_sizes).sum(axis=1), level_of >= 0)

        def parts() -> Iterator[Slices]:
            for first, stop in self._runs(0):
                part = self._sliced(table.cells.rows(first, stop), only_stored=True)
                classes, feature_indices = np.divmod(part.features, table.n_features)
                at = np.flatnonzero(level_of[feature_indices] >= 0)
                sizes = table.class_sizes[first + classes[at]]
                for total, values in zip(unseen, _of_sizes(sizes), strict=True):
                    total -= self.by_feature(feature_indices[at], values)
                yield Slices(
                    feature_indices,
                    np.append(part.slices, at),
                    np.append(part.levels, level_of[feature_indices[at]]),
                    np.append(part.counts, remainder(sizes, part.sums(part.counts)[at])),
                )
            unseen[0] = np.maximum(unseen[0], 0) * (unseen[1] > 0)
            yield Slices(features, np.arange(len(features)), implied, unseen[0, features])
            unseen[:] -= _of_sizes(unseen[0])

        return self.contingency(parts(), unseen)

    def _runs(self, more_cells: int) -> Iterable[tuple[int, int]]:
        """Cut the classes into runs, given the room that each takes beside its stored cells."""
        n_classes = len(self.table.classes)
        room = self.table.cells.starts[:n_classes] + more_cells * np.arange(n_classes)
        firsts = np.unique(room // max(_BLOCK, self.table.n_features), return_index=True)[1]
        return itertools.pairwise([*firsts.tolist(), n_classes])

    def _cells(self, first: int, stop: int) -> Cells:
        cells = self.table.cells.rows(first, stop)
        sizes = {plane: each[first:stop] for plane, each in self.table.units.sizes.items()}
        return cells.filled(sizes, self.feature_indices, self.levels.implied)

    def _sliced(self, cells: Cells, only_stored: bool = False) -> Slices:
        """With ``only_stored``, a slice's feature is offset by its row × the number of features."""
        assert cells.doc_freq is not None
        n_features = self.table.n_features
        slices = np.repeat(np.arange(cells.n_rows) * n_features, np.diff(cells.starts))
        slices += self.feature_indices[cells.columns]
        if only_stored:
            features, slices = np.unique(slices, return_inverse=True)
        else:
            features = np.tile(np.arange(n_features), cells.n_rows)
        return Slices(features, slices, cells.columns, cells.doc_freq)


def _of_sizes(sizes: Floats) -> Floats:
    """Return what is summed over the classes: n, 1, n log₂ n and 1 / n."""
    return np.array([sizes, sizes > 0, _n_log_n(sizes), divide(np.ones(len(sizes)), sizes)])


def _n_log_n(values: Floats) -> Floats:
    return values * np.log2(np.where(values > 0, values, 1))


def _parts(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Return cells' parts in χ² and G². The O - E in the latter sums to 0, and absorbs rounding."""
    difference = observed - expected
    excess = divide(difference, expected)
    return difference * excess, 2 * (o_log_ratio(observed, excess) - difference)
