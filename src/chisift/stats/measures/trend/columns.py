"""The columns of a table as a trend reads them, and the test of each from those of its levels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from chisift.arrays import Array, Floats, Plain, divide
from chisift.counting.cells import Plane
from chisift.counting.levels import Levels
from chisift.counting.powers import OF_VALUES
from chisift.errors import UsageError
from chisift.stats.measures.values import scores_of_levels
from chisift.stats.significance.levels import Covariance, together
from chisift.stats.significance.sparse_sums import Sparse, column_sums
from chisift.stats.significance.trend.sample import Joint, Trend, summing
from chisift.stats.task import Task


class Features(NamedTuple):
    """Each feature's test, and the column that gives its direction."""

    score: Floats
    df: int | Array
    log10_p: Callable[[], Floats]
    lead: Array


class Columns:
    """A table as the test reads it: a column that has an order by its values, and others by level.

    A term of free text is read by its presence.
    """

    def __init__(self, task: Task, levels: Levels) -> None:
        table, features, self._levels = task.by_unit, levels.feature_indices, levels
        is_term = np.arange(table.n_features) >= table.n_features - levels.n_terms
        self._is_whole = levels.is_ordered | is_term | task.method.reads_values
        self._is_ranked = ~np.isin(np.arange(table.n_features), list(table.excluded))
        has_own_column = ~self._is_whole[features]
        has_gaps = (levels.is_missing & has_own_column & self._is_ranked[features]).any()
        if has_gaps and task.missing != "level":
            raise UsageError(
                "With {combine:trend}, a missing category can only be a level of its own. Use "
                "{missing:level}, or drop those rows."
            )
        if levels.implied is not None:  # a term's absence adds nothing, and so needs no cells
            table = replace(table, levels=replace(levels, implied=levels.implied & ~levels.is_term))
            table = table.in_full()
        x = np.where(has_own_column, 1.0, scores_of_levels(table, self._is_whole & ~is_term)[0])
        x = np.where(levels.is_term, levels.keys.numbers, x)
        is_first = np.append(True, features[1:] != features[:-1]) | has_own_column
        #: Each column's first level.
        self._firsts, columns = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        bounds, rows = np.zeros((2, len(self._firsts))), table.cells.plane(Plane.PRESENCE)
        np.fmin.at(bounds[0], columns, x)
        np.fmax.at(bounds[1], columns, x)
        places, shape = (columns, np.arange(len(x) + 1)), (len(x), len(self._firsts))
        powers = [np.isnan(x) / 1, *(np.nan_to_num(x) ** k for k in range(1, 5))]
        terms = {
            p: csr_array((each, *places), shape) for p, each in zip(OF_VALUES, powers, strict=True)
        }
        of_levels = summing({Plane.VALUES_1: rows.to_scipy(len(x))})

        def sums(pools: Array, factors: Floats, planes: Sequence[Plane]) -> list[Sparse]:
            (weights,) = of_levels(pools, factors, [Plane.VALUES_1])
            return [weights @ terms[plane] for plane in planes]

        #: The fields of a `Sample`.
        self.fields: Plain = {"sums": sums, "bounds": bounds}

    def by_feature(self, found: Trend) -> Features:
        """Test each feature's levels together or, between groups, by the best of them."""
        features, logs = self._levels.feature_indices[self._firsts], found.log10_p()
        # Of two levels, which make one test, the one that rises is named.
        order = np.lexsort((-found.excess, -found.statistic.round(9), logs.round(9), features))
        lead = order[np.diff(features[order].astype(np.int64), prepend=-1) > 0]
        n_tested = np.bincount(features, found.variance > 0)
        score, df = found.statistic[lead], np.minimum(n_tested, 1).astype(np.int64)
        least = np.minimum(logs[lead] + np.log10(np.where(n_tested > 2, n_tested, 1)), 0.0)
        if found.joint and len(at := np.flatnonzero((n_tested > 2)[features])):
            several, owners = np.unique(features[at], return_inverse=True)
            covariance = _covariance(found.joint, at, owners)
            tested = found.excess[at], found.joint.nulls[at], logs[at]
            statistic, df[several], least[several] = together(covariance, *tested)
            # A score may have another divisor than the test's variance, as N r² has.
            ratios = divide(found.statistic * found.variance, found.excess**2)
            score[several] = statistic * ratios[lead[several]]
        return Features(score, df, least.copy, lead)

    def levels_among(self, lead: Array) -> dict[str, Array]:
        """Name the leading level of each feature that is read by level, if any is."""
        names, at = np.full(len(lead), None), np.flatnonzero(~self._is_whole & self._is_ranked)
        at = at[at < len(lead) - self._levels.n_terms]  # a term's level is its presence
        names[at] = self._levels.names(self._firsts[lead[at]])
        return {"level": names} if len(at) else {}

    def describe(self, features: Array) -> list[str]:
        """Say how some features were read."""
        by_value = (self._levels.types.is_measured & self._is_ranked)[features]
        return list(np.where(by_value, "values", self._levels.descriptions(features)).tolist())


def _covariance(joint: Joint, at: Array, features: Array) -> Covariance:
    """Return the covariance of some levels, each feature's as wide as its widest level needs."""
    parts = [(terms[:, at], factors) for terms, factors in joint.parts]
    usual = joint.diagonal[at] + np.sum([column_sums(t * t, f) for t, f in parts], axis=0)
    widest = np.zeros(features.max() + 1)
    np.maximum.at(widest, features, divide(joint.nulls[at, 0], usual))
    return Covariance.of(features, joint.diagonal[at], parts).scaled(widest[features])
