"""From a value for each class to one for each feature.

Most classes lack most terms, and those cells are not stored. Each way of combining has its own
means of accounting for them without visiting them one by one.
"""

import numpy as np

from chisift.arrays import Floats
from chisift.kernels.arithmetic import add_at
from chisift.kernels.scoring import first_absent, goodness_of_fit, maximum_at
from chisift.stats.crosstab import Crosstab, Formula
from chisift.stats.measures.pvalues import best_class_test
from chisift.stats.ranking import Ranking, Test, has_low_expected
from chisift.stats.registry import MEASURES, Counted, combiner
from chisift.stats.significance.tails import log10_pvalues
from chisift.stats.task import Task


@combiner("joint")
def joint(task: Task) -> Ranking:
    """One test of all the classes."""
    crosstab, formula = task.crosstab, task.measure.joint
    assert formula is not None
    score, df = formula(crosstab), max(len(crosstab.classes) - 1, 0)
    least = least_expected(crosstab, joint=True)

    def exact() -> Floats:
        """Go by the best class, unless the chi-squared approximation holds for the whole table.

        Then it is that of Pearson's statistic or of G², whichever is smaller, since Pearson's
        alone gives too small a p-value far into the tail.
        """
        logs, joint_g2 = best_class_test(task).log10_p, MEASURES["g2"].joint
        if crosstab.counts is not Counted.DOC_FREQ or task.has_sampling_weights or df < 2:
            return logs
        assert joint_g2 is not None
        approximate = log10_pvalues(np.minimum(score, joint_g2(crosstab)), df)
        return np.where(has_low_expected(least), logs, approximate)

    return Ranking(score, Test(df, least, exact=exact))


@combiner("max")
def best_class(task: Task) -> Ranking:
    """The score of the best class against the rest."""
    crosstab, measure = task.crosstab, task.measure
    least = least_expected(crosstab, joint=False)
    test = Test(1, least, task.n_tests, lambda: best_class_test(task).log10_p)
    return Ranking(maximum(crosstab, measure.formula, measure.is_signed), test)


@combiner("avg")
def mean_of_classes(task: Task) -> Ranking:
    """The mean of the classes' scores, weighted by their rows."""
    return Ranking(average(task.crosstab, task.measure.formula))


def least_expected(crosstab: Crosstab, joint: bool) -> Floats:
    """Return the smallest expected count in any of each feature's tables."""
    if not len(crosstab.classes):
        return np.zeros(len(crosstab.totals))
    sizes = crosstab.sizes[crosstab.classes]
    share: float = (
        sizes.min() if joint else min(sizes.min(), crosstab.n - sizes.max())
    ) / crosstab.n
    if crosstab.counts is Counted.SUMS:
        return crosstab.totals * share
    return np.minimum(crosstab.totals, crosstab.n - crosstab.totals) * share


def maximum(crosstab: Crosstab, formula: Formula, is_signed: bool) -> Floats:
    """Return the best class's value.

    Of the classes that lack a feature only one can be the best: the largest or, if the measure is
    signed, perhaps the smallest.
    """
    best = np.full(len(crosstab.totals), -np.inf)
    values = crosstab.on_cells(formula)
    for c in np.flatnonzero(crosstab.sizes == 0).tolist():  # a dense table has their cells too
        values[crosstab.cells_of(c)] = -np.inf
    maximum_at(best, crosstab.features, values)
    by_size = crosstab.classes[np.argsort(crosstab.sizes[crosstab.classes], kind="stable")]
    for classes in (by_size[::-1].copy(), by_size)[: 1 + is_signed]:
        streaks = np.zeros(len(best), np.uint32)
        first_absent(crosstab.starts, crosstab.features, classes, streaks)
        sizes = np.append(crosstab.sizes[classes], 0.0).take(streaks)
        absent = crosstab.on_absent(formula, crosstab.totals, sizes)
        np.maximum(best, absent, out=best, where=sizes > 0)
    best[best == -np.inf] = 0.0  # no class was left in
    return best


def average(crosstab: Crosstab, formula: Formula) -> Floats:
    """Return the mean over classes, weighted by their rows; a class left out adds 0.

    Classes of one size that lack features of one total share a table, evaluated once.
    """
    mean = np.zeros(len(crosstab.totals))
    if not len(crosstab.classes):
        return mean
    shares = crosstab.rows / crosstab.rows.sum()
    values = _finite(crosstab.on_cells(formula))
    add_at(mean, None, crosstab.features, values * np.repeat(shares, np.diff(crosstab.starts)))
    totals, inverse = np.unique(crosstab.totals, return_inverse=True)
    for size in np.unique(crosstab.sizes[crosstab.classes]):
        holding, everyone = np.zeros(len(mean)), 0.0
        for c in np.flatnonzero(crosstab.sizes == size).tolist():
            holding[crosstab.features[crosstab.cells_of(c)]] += shares[c]
            everyone += shares[c]
        absent = _finite(crosstab.on_absent(formula, totals, np.full(len(totals), size)))
        mean += (everyone - holding) * absent[inverse]
    return mean


def summed(crosstab: Crosstab, part: Formula) -> Floats:
    """Return the sum over classes of each one's part in a statistic of the 2 × K table.

    Pooling the classes that lack a feature changes neither Pearson's statistic nor G².
    """
    total, held = np.zeros(len(crosstab.totals)), np.zeros(len(crosstab.totals))
    add_at(total, None, crosstab.features, crosstab.on_cells(part))
    add_at(held, None, crosstab.features, np.repeat(crosstab.sizes, np.diff(crosstab.starts)))
    # Both are summed in one order, so this is exactly 0 where it should be.
    lacking = np.cumsum(crosstab.sizes)[-1] - held
    return np.maximum(total + crosstab.on_absent(part, crosstab.totals, lacking), 0.0)


def fit(crosstab: Crosstab) -> Floats:
    """Return Σ (O - E)² / E over the classes, where E follows their sizes."""
    statistic, covered = np.zeros(len(crosstab.totals)), np.zeros(len(crosstab.totals))
    cells = (crosstab.starts, crosstab.features, crosstab.values)
    if crosstab.n > 0:
        goodness_of_fit(*cells, crosstab.totals, crosstab.sizes, crosstab.n, covered, statistic)
    return statistic


def _finite(values: Floats) -> Floats:
    values[values == -np.inf] = 0.0
    return values
