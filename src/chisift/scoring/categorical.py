"""The measures of a feature's levels against the classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.table import Levels, names_at
from chisift.errors import warn
from chisift.scoring.evidence import Evidence
from chisift.scoring.ranking import Combined, Test
from chisift.scoring.registry import Counted, combiner, measure
from chisift.scoring.tally import Tally
from chisift.scoring.terms import o_log_ratio

#: A column with more levels than this share of at least so many rows looks like an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.5, 20
#: The levels that a class has, and their counts.
ClassRow = tuple[Array, Floats]


@dataclass(frozen=True)
class Contingency:
    """What the measures need of each feature's levels × classes table."""

    pearson: Floats
    g2: Floats
    n: Floats
    n_levels: Array
    n_classes: Array
    least_expected: Floats

    @property
    def df(self) -> Array:
        df: Array = np.maximum(self.n_levels - 1, 0) * np.maximum(self.n_classes - 1, 0)
        return df


@measure("chi2_categorical", counts=Counted.LEVELS, combine="joint", is_test=True, takes_given=True)
def chi2_categorical(table: Contingency) -> Floats:
    """Pearson's statistic."""
    return table.pearson


@measure("info_gain_categorical", counts=Counted.LEVELS, combine="joint")
def info_gain_categorical(table: Contingency) -> Floats:
    """H(class) - H(class given level) in bits."""
    return _ratio(table.g2, 2 * math.log(2) * table.n)


@measure("cramers_v", counts=Counted.LEVELS, combine="joint")
def cramers_v(table: Contingency) -> Floats:
    """√(χ² / (N · min(levels - 1, classes - 1)))."""
    return np.sqrt(
        _ratio(table.pearson, table.n * (np.minimum(table.n_levels, table.n_classes) - 1))
    )


@combiner("joint", reads=(Counted.LEVELS,), gives_pvalues=True)
def joint(evidence: Evidence) -> Combined:
    """One test of all the classes."""
    whole = _tables(evidence).joint()
    test = Test(whole.df, whole.least_expected)
    return Combined(evidence.measure.formula(whole), test, tested=whole.df > 0)


@combiner("max", reads=(Counted.LEVELS,), gives_pvalues=True)
def best_class(evidence: Evidence) -> Combined:
    """The score of the best class against the rest."""
    tables, n_features = _tables(evidence), evidence.table.n_features
    score, least = np.zeros(n_features), np.full(n_features, np.inf)
    for _, each in tables.against_the_rest():
        least = np.minimum(least, each.least_expected)
        score = np.maximum(score, evidence.measure.formula(each))
    df = np.maximum(tables.n_levels - 1, 0)
    return Combined(score, Test(df, least, evidence.tries), tested=df > 0)


@combiner("avg", reads=(Counted.LEVELS,))
def mean_of_classes(evidence: Evidence) -> Combined:
    """The mean of the classes' scores, weighted by their rows."""
    tables, shares = _tables(evidence), evidence.tally.rows / evidence.tally.rows.sum()
    score = np.zeros(evidence.table.n_features)
    for c, each in tables.against_the_rest():
        score += evidence.measure.formula(each) * shares[c]
    return Combined(score, tested=tables.n_levels > 1)


def _tables(evidence: Evidence) -> "LevelTables":
    table = evidence.table
    assert table.levels is not None
    tables = LevelTables(evidence.tally, table.levels, table.n_features, evidence.missing)
    suspects = np.flatnonzero(tables.n_levels > _IDENTIFIER_SHARE * table.n_rows)
    if len(suspects) and table.n_rows >= _IDENTIFIER_ROWS:
        warn(
            "Column {names}{more}: a new level in most rows, like an identifier. Such a column "
            "scores high and predicts nothing; drop it.",
            names=", ".join(map(repr, names_at(table.names, suspects[:5]).tolist())),
            more=" and others" if len(suspects) > 5 else "",
        )
    return tables


class LevelTables:
    """The contingency tables of all features, under one rule for missing values."""

    def __init__(self, tally: Tally, levels: Levels, n_features: int, missing: str) -> None:
        self._tally, self._owners, self._rule = tally, levels.owners, missing
        self._n_features = n_features
        is_null = levels.values.is_null().to_numpy(zero_copy_only=False)
        self._is_missing = is_null & (missing != "level")
        totals = np.where(self._is_missing, 0.0, tally.totals)
        self._totals, self._known = totals, self._by_feature(slice(None), totals)
        self._shares = _ratio(totals, self._known[self._owners])
        self.n_levels = self._by_feature(slice(None), totals > 0).astype(np.int64)
        self._rarest = np.ones(n_features)
        np.minimum.at(self._rarest, self._owners[totals > 0], self._shares[totals > 0])

    def joint(self) -> Contingency:
        """Return the tables over all classes."""
        return self._contingency([self._row(c) for c in self._tally.classes])

    def against_the_rest(self) -> Iterator[tuple[int, Contingency]]:
        """Yield each class with its tables against all other rows."""
        tally = self._tally
        for c in tally.classes:
            levels, counts = self._row(c)
            rest = tally.totals.copy()
            rest[levels] -= counts
            held = np.flatnonzero(rest > 1e-14 * tally.totals)
            yield c, self._contingency([(levels, counts), (held, rest[held])])

    def _row(self, c: int) -> ClassRow:
        cells = self._tally.cells_of(c)
        return self._tally.features[cells], self._tally.values[cells]

    def _by_feature(self, levels: Array | slice, values: Array) -> Floats:
        return np.bincount(self._owners[levels], values, self._n_features).astype(np.float64)

    def _contingency(self, rows: Sequence[ClassRow]) -> Contingency:
        """Sum over the classes. The levels that a class lacks act as one, and are not visited."""
        pearson, g2, n, n_classes = np.zeros((4, self._n_features))
        smallest = np.full(self._n_features, np.inf)
        for levels, counts in rows:
            missing = self._is_missing[levels]
            spread = self._by_feature(levels[missing], counts[missing]) * (self._rule == "spread")
            levels, counts = levels[~missing & (counts > 0)], counts[~missing & (counts > 0)]
            owners, shares = self._owners[levels], self._shares[levels]
            margin = self._by_feature(levels, counts) + spread
            lacks_some = self._by_feature(levels, shares > 0) < self.n_levels
            # Totals are subtracted, not shares, as that is exact for whole counts.
            unseen = self._known - self._by_feature(levels, self._totals[levels])
            lacking = _ratio(np.maximum(unseen, 0), self._known) * lacks_some
            stored = _parts(counts + spread[owners] * shares, margin[owners] * shares)
            pooled = _parts(spread * lacking, margin * lacking)
            pearson += self._by_feature(levels, stored[0]) + pooled[0]
            g2 += self._by_feature(levels, stored[1]) + pooled[1]
            n += margin
            n_classes += margin > 0
            np.minimum(smallest, margin, out=smallest, where=margin > 0)
        is_table = (self.n_levels > 1) & (n_classes > 1)
        statistics = (pearson * is_table, np.maximum(g2, 0) * is_table)
        classes = n_classes.astype(np.int64)
        return Contingency(*statistics, n, self.n_levels, classes, smallest * self._rarest)


def _parts(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Return cells' parts in χ² and G². The O - E in the latter sums to 0, and absorbs rounding."""
    difference = observed - expected
    excess = _ratio(difference, expected)
    return difference * excess, 2 * (o_log_ratio(observed, excess) - difference)


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
    return ratio
