"""``combine="trend"``: each feature against a label that is a number, a date or ordered."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from chisift.arrays import Array, Floats, Plain, divide, ranks_of
from chisift.counting.cells import VALUE_POWERS, Plane, Planes, Sums
from chisift.counting.levels import Levels
from chisift.counting.matrices import MatrixBlock
from chisift.counting.powers import OF_VALUES
from chisift.counting.table import CountTable
from chisift.counting.units import Units
from chisift.data.classes import EncodedLabels, design
from chisift.data.columns.ordered_labels import one_label_needed, places_of
from chisift.errors import Message, UsageError
from chisift.stats.crosstab import quantity
from chisift.stats.measures.logistic import within_strata as orthonormal
from chisift.stats.measures.pvalues import too_few, why_no_pvalues
from chisift.stats.measures.values import bounds_of, scores_of_levels, with_powers
from chisift.stats.ranking import Ranking, Test
from chisift.stats.registry import Counted
from chisift.stats.significance.comparison import Sparse
from chisift.stats.significance.intervals import difference
from chisift.stats.significance.levels import Covariance, together
from chisift.stats.significance.permutation import column_sums
from chisift.stats.significance.trend.groups import between_groups
from chisift.stats.significance.trend.rows import given_measurements, within_strata
from chisift.stats.significance.trend.sample import Joint, Sample, Trend, summing
from chisift.stats.task import Task

SLOPE = ("slope", "slope_low", "slope_high")
#: A sum of squares of the scaled label that is only rounding error.
_NO_SPREAD = 1e-20
_FIXES_THE_LABEL = Message(
    "{given} alone gives the label, so no feature can add to it. If it names a speaker, a patient "
    "or another source of several rows, pass it as {groups}; otherwise leave it out."
)


def trend_ranking(task: Task) -> Ranking:
    """Test every feature, and say which way it goes."""
    table, method = task.by_unit, task.method
    if table.multilabel:
        raise one_label_needed()
    columns = None if table.levels is None else _Columns(task, table.levels)
    sample, groups, span = _sample(task, columns)
    found = _test(task, sample, groups)
    if method.conditional and sample.label.any() and not (found.squares > _NO_SPREAD).any():
        raise UsageError(_FIXES_THE_LABEL)
    each_alone = _Features(found.statistic, 1, found.log10_p, np.arange(len(found.excess)))
    score, df, log10_p, lead = columns.by_feature(found) if columns else each_alone
    signs = np.sign(found.excess * (found.statistic > 0))[lead].astype(np.int64)
    effects = {"direction": np.array([None, "rises", "falls"], object)[signs]}
    effects |= columns.levels_among(lead) if columns else {}
    slopes = difference(found.excess, found.squares * span, found.variance, found.df)
    effects |= {name: each[lead] for name, each in zip(SLOPE, slopes, strict=True)}
    if why_no_pvalues(task):
        effects |= dict.fromkeys(SLOPE[1:], np.full(len(lead), np.nan))
    tested, least = found.variance[lead] > 0, found.least_log10_p
    expected, is_by_p = np.full(len(score), np.inf), method.is_adjusted or bool(columns)
    test = Test(df, expected, 1, lambda: np.maximum(log10_p(), least), is_by_p, least)
    notes = [*too_few(task, least, int(tested.sum())), *_note_of_order(task)]
    describe = columns.describe if columns else None
    return Ranking(score, test, tested=tested, notes=notes, effects=effects, describe=describe)


def _note_of_order(task: Task) -> list[str]:
    """Say which way a label of two names goes."""
    classes = task.by_unit.classes if task.rows is None else task.rows.labels.classes
    if len(classes) != 2 or classes.dtype.kind in "biuf":
        return []
    first, last = classes[np.argsort(_places(task, classes))].tolist()
    return [Message("The label goes from {first!r} to {last!r}.", first=first, last=last)]


def _test(task: Task, sample: Sample, groups: Array | None) -> Trend:
    method, is_sampled, scale = task.method, task.has_sampling_weights, 1.0
    if is_sampled:  # whose scale means nothing
        n_rows = np.count_nonzero(sample.sizes) if task.needs_model else task.by_unit.n_rows
        sample = sample.weighted(scale := n_rows / sample.sizes.sum())
    if groups is not None:
        return between_groups(sample, groups)
    plain = cache(lambda: within_strata(sample, method.conditional))
    if task.needs_model:
        terms = design(task.data.given, len(sample.label))
        weights = sample.sizes if sample.tokens is None else sample.tokens
        # Nearly collinear terms need a second pass, or their rounding would count as variance.
        basis = orthonormal(terms, orthonormal(terms, terms.measurements, weights), weights)
        found = given_measurements(sample, terms, basis, is_sampled)
    else:
        found = plain()
    return found if method.conditional else found._replace(statistic=plain().statistic / scale)


def _sample(task: Task, columns: "_Columns | None") -> tuple[Sample, Array | None, float]:
    """Return what is tested, with the label scaled from 0 to 1; each unit's group; and the span."""
    table = task.by_unit
    if not (task.reads_rows_for_trend and isinstance(task.data.blocks[0], MatrixBlock)):
        known: Units | EncodedLabels = table.units
        label, sizes = _places(task, table.classes)[table.units.classes], table.sizes
        fields = columns.fields if columns else _of_table(task)
    else:
        known = labels = task.data.labels
        sizes = np.ones(labels.n_rows) if labels.weights is None else labels.weights
        label, fields = _places(task, labels.classes)[labels.codes], _of_rows(task, sizes)
    # Halving first keeps the differences of huge values finite.
    label = (label / 2 - label[sizes > 0].min() / 2) * (sizes > 0)
    half = float(label.max()) or 1.0
    strata = ranks_of(known.strata.codes) if known.strata else np.zeros(len(label), np.int64)
    if not task.method.conditional:
        strata[:] = 0
    sample = Sample(label / half, sizes, strata, n_threads=task.method.n_threads, **fields)
    return sample, known.groups.codes if known.groups and task.method.grouped else None, 2 * half


def _places(task: Task, classes: Array) -> Floats:
    return places_of(classes, task.method.notation(task.by_unit.settings))


def _of_table(task: Task) -> Plain:
    """Return the fields of a `Sample` that hold a matrix's or a text's counts."""
    reading = _Reading(task)
    return reading.fields | {"sums": summing(reading.tables(reading.table, reading.planes))}


def _of_rows(task: Task, weights: Floats) -> Plain:
    """Do the same for a matrix that has been counted as one class, and is read for each new sum."""
    reading, (block,) = _Reading(task), task.data.blocks
    assert isinstance(block, MatrixBlock)

    def sums(pools: Array, factors: Floats, planes: Sequence[Plane]) -> list[Sparse]:
        wanted, n_pools = reading.planes.intersection(planes), int(pools.max()) + 1
        if not wanted:
            return [csr_array((n_pools, reading.table.n_features))] * len(planes)
        if n_pools == 1 and (factors == 1).all():
            return summing(reading.tables(reading.table, wanted))(pools[:1], factors[:1], planes)
        # Weights cannot be negative, so such rows are counted apart, and then taken away.
        units, codes = np.arange(2 * n_pools), (2 * pools + (factors < 0)).astype(np.uint32)
        labels = EncodedLabels(units, codes, weights=weights * np.abs(factors))
        table = block.count(labels, reading.counted_for(wanted)).about(reading.table.origins)
        signs = np.tile([1.0, -1.0], n_pools)
        return summing(reading.tables(table, wanted))(units // 2, signs, planes)

    tokens = {"tokens": weights * block.row_totals()} if "tokens" in reading.fields else {}
    return reading.fields | tokens | {"sums": sums}


class _Reading:
    """Which sums of a matrix or a text the test reads, and the other fields of its `Sample`."""

    def __init__(self, task: Task) -> None:
        table, method, self._counts = task.by_unit, task.method, task.measure.counts
        is_of_tokens, later = self._counts is Counted.TOKENS, table.second_pass
        is_plain = not (method.is_adjusted or task.needs_model)
        has_moments = table.cells.sums is not None and later and later.has_lengths >= is_of_tokens
        self.fields: Plain = {}
        self.planes = frozenset([Plane.VALUES_1])
        if is_of_tokens:
            tokens = quantity(table.cells, self._counts)
            self.fields["tokens"] = _as_sparse(table, tokens).sum(axis=1)
        if self._counts is Counted.DOC_FREQ:
            self.planes = frozenset(VALUE_POWERS)
        elif is_plain and has_moments:
            self.fields["moments"] = table.moments()
        elif not (is_of_tokens and method.grouped):
            table = with_powers(task, table, *[Plane.BY_LENGTH] * is_of_tokens)
            table = table.about(None) if is_of_tokens else table
            self.fields |= {"bounds": bounds_of(table), "lengths": table.moments().lengths}
            self.planes = frozenset([*OF_VALUES, Plane.BY_LENGTH]).intersection(table.cells.planes)
            if is_plain and not is_of_tokens:  # whose moments stand for the higher powers
                self.fields["moments"] = table.moments()
                self.planes &= {Plane.GAPS, Plane.VALUES_1}
        self.table = table if "bounds" in self.fields else replace(table, origins=None)

    def counted_for(self, planes: Planes) -> Planes:
        """Return what must be counted of other rows, for their `tables`."""
        if self._counts is Counted.VALUES:
            return frozenset(OF_VALUES)
        has_origins = self.table.origins is not None and self.table.origins.any()
        if self._counts is Counted.DOC_FREQ or (planes <= {Plane.VALUES_1} and not has_origins):
            return self._counts.planes
        return planes | {Plane.SUMS, *VALUE_POWERS}

    def tables(self, table: CountTable, planes: Planes) -> dict[Plane, Sparse]:
        """Return some planes. Every power of a presence is the same."""
        cells, planes = table.cells, planes | {Plane.VALUES_1}
        if "bounds" in self.fields and Plane.VALUES_1 in cells.planes:
            return {plane: _as_sparse(table, cells.planes[plane]) for plane in planes}
        summed = self._counts if self._counts is Counted.DOC_FREQ else Counted.SUMS
        return dict.fromkeys(planes, _as_sparse(table, quantity(cells, summed)))


def _as_sparse(table: CountTable, values: Floats) -> Sparse:
    return Sums(table.cells.starts, table.cells.columns, values).to_scipy(table.n_features)


class _Features(NamedTuple):
    """Each feature's test, and the column that gives its direction."""

    score: Floats
    df: int | Array
    log10_p: Callable[[], Floats]
    lead: Array


class _Columns:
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

    def by_feature(self, found: Trend) -> _Features:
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
        return _Features(score, df, least.copy, lead)

    def levels_among(self, lead: Array) -> dict[str, Array]:
        """Name the leading level of each feature that is read by level, if any is."""
        names, at = np.full(len(lead), None), np.flatnonzero(~self._is_whole & self._is_ranked)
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
