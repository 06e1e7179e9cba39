"""Each feature against each class, given the user's covariates; and the test for a trend."""

from collections.abc import Iterator

import numpy as np

from chisift.arrays import Floats
from chisift.measures.conditional import ClassTest, Columns, Labels
from chisift.measures.logistic import Sums
from chisift.scoring.ranking import Combined, Test
from chisift.scoring.registry import Counted, combiner, measure
from chisift.scoring.task import Task
from chisift.significance.chi_squared import log10_pvalues


@measure("chi2_trend", counts=Counted.VALUES, combine="max", is_test=True, takes_given=True)
def chi2_trend(sums: Sums) -> Floats:
    """Cochran and Armitage's test for a trend: N r²."""
    return sums.statistic()


@combiner(
    "max",
    reads=(Counted.DOC_FREQ, Counted.LEVELS, Counted.VALUES),
    needs_rows=True,
    takes_given=True,
    gives_pvalues=True,
)
def best_class(task: Task) -> Combined:
    """The score of the best class against the rest."""
    columns, labels = Columns(task), Labels(task)
    n_features, classes = task.table.n_features, labels.modelled

    def tests() -> Iterator[ClassTest]:
        return (ClassTest(columns, model) for model in labels.models(classes))

    only = list(tests()) if len(classes) == 1 else None
    score, df = np.zeros(n_features), np.zeros(n_features, np.int64)
    for test in only or tests():
        new, new_df = test.of_features
        better = new > score
        if (differ := np.flatnonzero((df != new_df) & (df > 0))).size:
            so_far = log10_pvalues(score[differ], df[differ])
            better[differ] = log10_pvalues(new[differ], new_df[differ]) < so_far
        better |= df == 0
        score, df = np.where(better, new, score), np.where(better, new_df, df)

    levels = task.table.levels
    n_tests = max(len(classes), 1) * (levels.n_tests if levels else 1)

    def log10_valid() -> Floats:
        least = np.zeros(n_features)
        for test in only or tests():
            test.lower(least)
        return np.minimum(least + np.log10(n_tests), 0.0)

    is_given, sizes = task.method.conditional, task.table.class_sizes[classes]
    least = np.full(n_features, np.inf)  # given covariates, the p-values allow for small counts
    if not is_given and classes:
        least = columns.fill * min(sizes.min(), task.table.weight - sizes.max())
    degrees = 1 if task.table.levels is None else df
    test_of_all = Test(
        degrees, least, max(len(classes), 1), log10_valid, calibrated=is_given, sets_order=is_given
    )
    return Combined(score, test_of_all, tested=df > 0)
