"""How several covariates are taken together: crossed into strata, or side by side in a model.

Crossing assumes nothing and needs only counts, but each stratum costs the test one row's worth of
information. Where that is too much, each covariate gets terms of its own in a logistic model.

References
----------
Commenges and others (1994), Test of homogeneity of binary data with explanatory variables,
Biometrics 50, 613–620, for the test of whether the classes follow a curve in some numbers,
or differ from one to the next as they do between codes.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.assumptions import SEVERAL_COVARIATES, SMALL_STRATA, STRATA
from chisift.counting.cells import Plane
from chisift.counting.table import CountTable
from chisift.data.classes import Covariates, EncodedLabels, Factor, design
from chisift.data.columns.covariates import Covariate, combinations, crossed, recur_as_strata
from chisift.errors import Message, UsageError
from chisift.stats.measures.logistic import Model

#: So many strata are always kept, so that coarse covariates serve in small batches too; and more
#: must keep this share of the information.
_FEW_STRATA, _KEPT = 64, 0.8
#: The same for groups, which are fewer than rows, and have no model to turn to.
_FEW_STRATA_OF_GROUPS, _KEPT_OF_GROUPS = 16, 0.5
#: Whole numbers with at most so many values are often codes.
_FEW_VALUES = 10
#: The 5% point of chi-squared for the three bends that make a line into a curve.
_BENT = 7.81
#: The rows that each indicator needs, and the most indicators, as the time goes with their square.
_ROWS_A_LEVEL, _MOST_INDICATORS = 10, 200
#: More indicators than this, and than rows outside the largest class, make p-values too small.
_FEW_INDICATORS = 60
#: Crossing that makes at most so many times the levels of one covariate adds little to it.
_NESTED = 1.1


class Arrangement(NamedTuple):
    """What the covariates of some rows come to."""

    strata: Factor | None
    given: Covariates
    #: The keys of `chisift.counting.assumptions` that apply.
    assumptions: frozenset[str]


def arrange(
    covariates: Sequence[Covariate], labels: EncodedLabels, is_sampled: bool, has_all_rows: bool
) -> Arrangement:
    """Return the strata and the other terms of a model.

    A part of the rows is always crossed, and so are rows with groups: see `check_crossing`.
    """
    weights = np.ones(labels.n_rows) if labels.weights is None else labels.weights
    weights = (weights > 0) / 1 if is_sampled else weights
    factors = [each for each in covariates if not each.is_measured]
    terms = [each.column.numbers[None] for each in covariates if each.is_measured]
    assumptions, note = {STRATA for each in factors if each.is_in_doubt}, None
    if len(factors) > 1:
        assumptions.add(SEVERAL_COVARIATES)
        if has_all_rows and labels.groups is None:
            if are_too_fine(factors, weights):
                factors, more, note = _side_by_side(covariates, labels, weights)
                terms += more
            if len(factors) > 1 and _lose_too_much(_sizes(factors, weights)):
                assumptions.add(SMALL_STRATA)
    strata = crossed([each.column for each in factors]) if factors else None
    codes = strata.codes if strata else np.zeros(labels.n_rows, np.int64)
    given = Covariates(codes, np.concatenate([np.empty((0, labels.n_rows)), *terms]), note)
    return Arrangement(strata, given, frozenset(assumptions))


# Whether crossing loses too much.


def are_too_fine(factors: Sequence[Covariate], weights: Floats) -> bool:
    """Return whether crossing loses much that the finest covariate alone would keep.

    It loses nothing where the covariates are nested, as patients are in sites.
    """
    if len(factors) < 2:
        return False
    sizes, n_levels = _sizes(factors, weights), (len(_sizes([each], weights)) for each in factors)
    return _lose_too_much(sizes) and len(sizes) > _NESTED * max(n_levels)


def check_crossing(table: CountTable) -> None:
    """Raise if counts have strata that are too fine, as no model can now take their place."""
    units = table.units
    if units.strata is None:
        return
    if units.groups is not None:  # whose rows in one class and stratum count once
        is_counted = (table.sizes > 0) & (units.classes < len(table.classes))
        sizes = np.bincount(units.strata.codes, is_counted)
        remedy = Message("With {groups} they cannot enter a model side by side. Give fewer")
    else:
        rows = units.sizes.get(Plane.ROWS) if table.has_sampling_weights else None
        rows = table.sizes if rows is None else rows
        sizes = np.bincount(units.strata.codes[units.whole], rows[units.whole])
        remedy = Message(
            "To enter a model side by side they need all the rows at once. Give all the rows "
            "together, or fewer"
        )
    if _lose_too_much(sizes[sizes > 0], of_groups=units.groups is not None):
        raise UsageError(
            "Crossed, the covariates in {given} make {n:,} strata, which are too small for the "
            "test. {remedy} or coarser covariates; to keep these strata, join them in one column "
            "of text.",
            n=np.count_nonzero(sizes),
            remedy=remedy,
        )


def check_recurrence(table: CountTable) -> None:
    """Raise if whole numbers that batches took for strata prove to be a measurement."""
    units = table.units
    assert units.strata is not None
    n_rows = units.sizes.get(Plane.ROWS, table.sizes)
    if not recur_as_strata(np.bincount(units.strata.codes[units.whole], n_rows[units.whole])):
        raise UsageError(
            "Whole numbers in {given} seldom recur, so they are a measurement, which needs all the "
            "rows at once. Give all the rows together; or, if they are strata, name them in "
            "{nominal}."
        )


def _sizes(factors: Sequence[Covariate], weights: Floats) -> Array:
    """Return the rows in each stratum that has any."""
    sizes = np.bincount(combinations([each.column for each in factors]), weights)
    return sizes[sizes > 0]


def _lose_too_much(sizes: Array, of_groups: bool = False) -> bool:
    """Of n rows in s strata, a test has the information of n - s, unless they were matched."""
    few, kept = (_FEW_STRATA_OF_GROUPS, _KEPT_OF_GROUPS) if of_groups else (_FEW_STRATA, _KEPT)
    is_much = len(sizes) > max(few, (1 - kept) * sizes.sum())
    return bool(is_much and not _are_matched_sets(sizes))


def _are_matched_sets(sizes: Array) -> bool:
    """Return whether strata are more alike in size than chance makes them, with few rows alone."""
    return bool(sizes.var() < sizes.mean() / 2 and (sizes == 1).sum() <= sizes.sum() / 10)


# The covariates side by side.


def _side_by_side(
    covariates: Sequence[Covariate], labels: EncodedLabels, weights: Floats
) -> tuple[list[Covariate], list[Array], str | None]:
    """Return the covariates that stay strata, the others' terms, and a note if there are any.

    Of those that are no measurements, the one with the most levels makes the strata, and the others
    get indicators. If those would be too many for the rows, they are all crossed.
    """
    categories, terms = list[Covariate](), list[Array]()
    factors = [each for each in covariates if not each.is_measured]
    ways = [f"{each.name!r} as a line" for each in covariates if each.is_measured]
    room = weights.sum() / _ROWS_A_LEVEL
    for each in sorted(factors, key=lambda each: -len(each.column.values)):
        n_terms = len(each.column.values) - 1
        is_codes = n_terms <= room and _may_be_codes(each)
        if not is_codes and (shape := _as_measurement(each, labels, weights)):
            ways.append(f"{each.name!r} as {shape[0]}")
            terms.append(shape[1][:, each.column.codes])
            continue
        if categories:
            room -= n_terms
        else:
            room = min(room - n_terms / _ROWS_A_LEVEL, _MOST_INDICATORS)
        categories.append(each)
    n_cases = weights.sum() - replace(labels, weights=weights).sizes[: len(labels.classes)].max()
    n_indicators = sum(len(each.column.values) - 1 for each in categories[1:])
    is_overfitted = room < 0 or n_indicators > max(n_cases, _FEW_INDICATORS)
    strata = categories if is_overfitted else categories[:1]
    ways += [f"{each.name!r} as strata" for each in strata]
    for each in categories[len(strata) :]:
        ways.append(f"{each.name!r} as levels")
        terms.append(each.column.codes == np.arange(1, len(each.column.values))[:, None])
    note = Message(
        "Crossed, the covariates would make strata too small for the test, so they enter a "
        "logistic model side by side: {ways}. Name a column of numbers in {nominal} if it holds "
        "codes, or in {numeric} for a line.",
        ways=", ".join(ways),
    )
    return strata, terms, note if sum(map(len, terms)) else None


def _may_be_codes(covariate: Covariate) -> bool:
    """Return whether some numbers are few, or count up from 0 or 1 with hardly a gap."""
    values = covariate.column.values
    x = values.numbers[values.is_quantity]
    return len(x) <= _FEW_VALUES or bool(x.min() in (0, 1) and x.max() <= 1.1 * len(x))


def _as_measurement(
    covariate: Covariate, labels: EncodedLabels, weights: Floats
) -> tuple[str, Floats] | None:
    """Return the terms of a line or a curve at each value, or ``None`` if neither will do."""
    codes, values = covariate.column.codes, covariate.column.values
    sizes, is_known = np.bincount(codes, weights), values.is_quantity
    if not (covariate.may_be_measured and is_known.any()) or _are_matched_sets(sizes[sizes > 0]):
        return None
    x = values.numbers[is_known]
    below = np.cumsum(sizes[is_known][order := np.argsort(x)])
    knots = x[order[below.searchsorted(below[-1] * np.arange(1, 4) / 4)]]
    # The terms are the number, a missing value as a level of its own, and a bend at each quartile.
    curve = np.zeros((5, len(values)))
    curve[0, is_known], curve[1] = x, ~is_known
    curve[2:, is_known] = np.maximum(x - knots[:, None], 0)
    # The models have a row for the class at each value, and one for the rest.
    y = np.repeat([1.0, 0.0], len(values))
    of_line, of_curve = (
        design(Covariates(np.zeros(len(y), np.int64), np.tile(terms, 2)), len(y))
        for terms in (curve[:2], curve)
    )
    (starts, rows), is_bent = labels.grouped, False
    # The limit rises with the classes, as the greatest of so many normal deviates does.
    limit = 1.5 + math.sqrt(2 * math.log(len(labels.classes) + 1))
    for c in range(len(labels.classes)):
        own = rows[starts[c] : starts[c + 1]]
        inside = np.bincount(codes[own], weights[own], len(values))
        line = Model.fit(of_line, y, np.append(inside, sizes - inside))
        is_bent |= replace(line, terms=of_curve).shortfall > _BENT
        chances = Model.fit(of_curve, y, line.weights).mean[: len(values)]
        variances = sizes * chances * (1 - chances)
        excess = ((inside - sizes * chances) ** 2 - variances).sum()
        if excess > limit * math.sqrt((2 * variances**2 + variances).sum()):
            return None
    terms = curve if is_bent else curve[:2]
    return "a curve" if is_bent else "a line", terms[terms.any(axis=1)]
