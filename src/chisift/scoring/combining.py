"""From a value for each class to one for each feature.

Most classes lack most terms, and those cells are not stored. Each way of combining has its own
means of accounting for them without visiting them one by one.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chisift.arrays import Floats
from chisift.kernels.arithmetic import add_at
from chisift.kernels.scoring import first_absent, goodness_of_fit, maximum_at
from chisift.scoring.evidence import Evidence
from chisift.scoring.exact import is_testable, log10_least_fisher
from chisift.scoring.ranking import Combined, Test, is_rough
from chisift.scoring.registry import MEASURES, Counted, combiner
from chisift.scoring.tails import log10_pvalues
from chisift.scoring.tally import Formula, Tally


@combiner("joint", needs_joint_form=True, gives_pvalues=True)
def joint(evidence: Evidence) -> Combined:
    """One test of all the classes."""
    tally, formula = evidence.tally, evidence.measure.joint
    assert formula is not None
    test = Test(max(len(tally.classes) - 1, 0), least_expected(tally, joint=True))
    score = formula(tally)
    return Combined(score, _with_exact(test, score, evidence, MEASURES["g2"].joint))


@combiner("max", gives_pvalues=True)
def best_class(evidence: Evidence) -> Combined:
    """The score of the best class against the rest."""
    tally, measure = evidence.tally, evidence.measure
    test = Test(1, least_expected(tally, joint=False), evidence.tries)
    score = maximum(tally, measure.formula, measure.is_signed)
    return Combined(score, _with_exact(test, score, evidence))


@combiner("avg")
def mean_of_classes(evidence: Evidence) -> Combined:
    """The mean of the classes' scores, weighted by their rows."""
    return Combined(average(evidence.tally, evidence.measure.formula))


def _with_exact(
    test: Test, score: Floats, evidence: Evidence, joint_g2: Callable[[Tally], Floats] | None = None
) -> Test:
    """Give a test of rows its valid p-values: the least of Fisher's, times the classes tried.

    A joint test with no small expected count keeps its tail instead, or that of G² if larger,
    since Pearson's alone is too small far out.
    """
    tally, exact, tries = evidence.tally, evidence.request.exact, evidence.tries
    if not evidence.measure.has_exact_test:
        return test
    if exact:
        is_testable(tally, exact)

    def log10_valid() -> Floats:
        if not is_testable(tally, exact):
            return np.minimum(log10_pvalues(score, test.df) + np.log10(test.tries), 0.0)
        logs = np.minimum(log10_least_fisher(tally) + math.log10(tries), 0.0)
        if joint_g2 is None or tries == 1:
            return logs
        tail = log10_pvalues(np.minimum(score, joint_g2(tally)), test.df)
        return np.where(is_rough(test.least_expected), logs, tail)

    return replace(test, log10_valid=log10_valid, calibrated=bool(exact))


def least_expected(tally: Tally, joint: bool) -> Floats:
    """Return the smallest expected count in any of each feature's tables."""
    if not len(tally.classes):
        return np.zeros(len(tally.totals))
    sizes = tally.sizes[tally.classes]
    share: float = (sizes.min() if joint else min(sizes.min(), tally.n - sizes.max())) / tally.n
    if tally.counts is Counted.SUMS:
        return tally.totals * share
    return np.minimum(tally.totals, tally.n - tally.totals) * share


def maximum(tally: Tally, formula: Formula, is_signed: bool) -> Floats:
    """Return the best class's value.

    Of the classes that lack a feature only one can be the best: the largest or, if the measure is
    signed, perhaps the smallest.
    """
    best = np.full(len(tally.totals), -np.inf)
    values = tally.on_cells(formula)
    for c in np.flatnonzero(tally.sizes == 0).tolist():  # a dense table has their cells too
        values[tally.cells_of(c)] = -np.inf
    maximum_at(best, tally.features, values)
    by_size = tally.classes[np.argsort(tally.sizes[tally.classes], kind="stable")]
    for classes in (by_size[::-1].copy(), by_size)[: 1 + is_signed]:
        streaks = np.zeros(len(best), np.uint32)
        first_absent(tally.starts, tally.features, classes, streaks)
        sizes = np.append(tally.sizes[classes], 0.0).take(streaks)
        absent = tally.on_absent(formula, tally.totals, sizes)
        np.maximum(best, absent, out=best, where=sizes > 0)
    best[best == -np.inf] = 0.0  # no class was left in
    return best


def average(tally: Tally, formula: Formula) -> Floats:
    """Return the mean over classes, weighted by their rows; a class left out adds 0.

    Classes of one size that lack features of one total share a table, evaluated once.
    """
    mean = np.zeros(len(tally.totals))
    if not len(tally.classes):
        return mean
    shares = tally.rows / tally.rows.sum()
    values = _finite(tally.on_cells(formula))
    add_at(mean, None, tally.features, values * np.repeat(shares, np.diff(tally.starts)))
    totals, inverse = np.unique(tally.totals, return_inverse=True)
    for size in np.unique(tally.sizes[tally.classes]):
        holding, everyone = np.zeros(len(mean)), 0.0
        for c in np.flatnonzero(tally.sizes == size).tolist():
            holding[tally.features[tally.cells_of(c)]] += shares[c]
            everyone += shares[c]
        absent = _finite(tally.on_absent(formula, totals, np.full(len(totals), size)))
        mean += (everyone - holding) * absent[inverse]
    return mean


def summed(tally: Tally, part: Formula) -> Floats:
    """Return the sum over classes of each one's part in a statistic of the 2 × K table.

    Pooling the classes that lack a feature changes neither Pearson's statistic nor G².
    """
    total, held = np.zeros(len(tally.totals)), np.zeros(len(tally.totals))
    add_at(total, None, tally.features, tally.on_cells(part))
    add_at(held, None, tally.features, np.repeat(tally.sizes, np.diff(tally.starts)))
    # Both are summed in one order, so this is exactly 0 where it should be.
    lacking = np.cumsum(tally.sizes)[-1] - held
    return np.maximum(total + tally.on_absent(part, tally.totals, lacking), 0.0)


def fit(tally: Tally) -> Floats:
    """Return Σ (O - E)² / E over the classes, where E follows their sizes."""
    statistic, covered = np.zeros(len(tally.totals)), np.zeros(len(tally.totals))
    cells = (tally.starts, tally.features, tally.values)
    if tally.n > 0:
        goodness_of_fit(*cells, tally.totals, tally.sizes, tally.n, covered, statistic)
    return statistic


def _finite(values: Floats) -> Floats:
    values[values == -np.inf] = 0.0
    return values
