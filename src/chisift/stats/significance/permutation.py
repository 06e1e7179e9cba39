"""P-values for a class's sum of values, which hold when the labels are shuffled.

The sum's cumulants under shuffling follow from the feature's `Moments`. Its tail is taken from the
scaled binomial with the same variance, skew and greatest possible value, and no less kurtosis. That
is nearly exact for rare 0/1 features, Poisson for heavy tails in a small class, and normal for
large samples. It does not depend on the values' units or origin.

``chi2`` and ``chi2_trend`` are `best_class` of the class sums and `moments_of` the matrix.

References
----------
Pitman (1937), Significance tests which may be applied to samples from any populations II,
Supplement to the Journal of the Royal Statistical Society 4, 225–232.

Bentkus (2004), On Hoeffding's inequalities, Annals of Probability 32, 1650–1673.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chisift.arrays import Array, Floats, divide, own
from chisift.counting.cells import Sums
from chisift.counting.moments import Moments
from chisift.kernels.permutation import (
    FACTORS,
    NULL_FIELDS,
    best_classes,
    fill_factors,
    fill_nulls,
    log_student,
    log_tails,
    lower_tails,
)
from chisift.kernels.runtime.resources import run, shares, thread_count
from chisift.stats.significance.tails import statistic_of

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: Tails that a thread remembers.
_REMEMBERED = 4093
#: The log₁₀ p between which a closer approximation could change what is kept.
_IN_DOUBT = (-12, -2)
#: The gap between a sum's values, in standard deviations, below which it would change little.
_COARSE = 0.1
#: With more degrees of freedom, Student's tail is as good as normal, and slower to work out.
_MANY_DF = 1e7


class BestClass(NamedTuple):
    """Each feature's test of its best class against the rest."""

    #: Two-sided, and multiplied by the number of classes that were tried.
    log10_p: Floats
    #: The variance that the test gives to the difference of that class's mean and the rest's.
    variance: Floats


def best_class(
    sums: Sums,
    sizes: Floats,
    moments: Moments,
    *,
    multilabel: bool = False,
    inflation: Callable[[Array], Floats] | None = None,
    n_threads: int | None = None,
) -> BestClass:
    """Test each feature's sum in each class against the class's share of the rows.

    Parameters
    ----------
    sums
        Each class's sum of each feature. Rows past the classes are not read.
    sizes
        The rows in each class, counted with frequency weights.
    moments
        Those of all rows.
    multilabel
        Whether a row may have several classes, so that two classes make two tests.
    inflation
        From each feature's class, a factor on its cumulants, as sampling weights need.
    """
    n_tests = count_tests(int(np.count_nonzero(sizes)), multilabel)
    excess, size, chosen = choose_classes(sums, sizes, moments, n_tests, n_threads)
    factors = np.ones(len(size)) if inflation is None else inflation(chosen.astype(np.intp))
    balance = divide(size * (moments.n - size), moments.n)
    return tested(excess, nulls_of(moments, size, factors, n_threads), balance, n_tests, n_threads)


def tested(
    excess: Floats, nulls: Floats, balance: Floats, n_tests: int, n_threads: int | None
) -> BestClass:
    """Test each U, which is a difference of means times ``balance``."""
    log10_p = log10_tails(excess, nulls, n_threads) + math.log10(n_tests)
    return BestClass(np.minimum(log10_p, 0.0), divide(nulls[:, 0], balance**2))


def choose_classes(
    sums: Sums, sizes: Floats, moments: Moments, n_tests: int, n_threads: int | None = None
) -> Floats:
    """Return the U, size and number of the class to test, as three rows.

    Any choice leaves the p-value valid, since that allows for all the classes.
    """
    tried = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][-n_tests:]
    known = *sums.owned(), own(sizes), tried, own(moments.fields)
    out = np.empty((3, len(moments.n)))

    def choose(part: slice) -> None:
        best = np.empty((part.stop - part.start, 8))
        best_classes(*known, part.start, np.empty(len(best), np.uint32), best)
        out[:, part] = best.T[1:4]

    threads = thread_count(n_threads, 5 * len(moments.n))
    run(choose, shares(len(moments.n), threads), threads)
    return out


def count_tests(n_classes: int, multilabel: bool = False) -> int:
    """Return how many tests the classes make, each against the rest: two classes make one."""
    return 1 if n_classes == 2 and not multilabel else max(n_classes, 1)


def nulls_of(
    moments: Moments, sizes: Floats, inflation: Floats, n_threads: int | None = None
) -> Floats:
    """Return each feature's null distribution, as `chisift.kernels.permutation` lays it out."""
    nulls, fields = np.empty((len(sizes), NULL_FIELDS)), own(moments.fields)

    def fill(part: slice) -> None:
        fill_nulls(fields, part.start, own(sizes[part]), own(inflation[part]), nulls[part])

    threads = thread_count(n_threads, 10 * len(sizes))
    run(fill, shares(len(sizes), threads), threads)
    return nulls


def log10_tails(excess: Floats, nulls: Floats, n_threads: int | None = None) -> Floats:
    """Return log₁₀ of the chance of a sum at least this far from its expectation, either way."""
    logs, excess = np.empty(len(excess)), own(excess)
    threads = thread_count(n_threads, 50 * len(logs))

    def fill(part: slice) -> None:
        memo = np.zeros((min(len(logs), _REMEMBERED), NULL_FIELDS + 2))
        log_tails(excess[part], nulls[part], memo, logs[part])

    # Features that are hard to test often lie together, so each thread takes several parts.
    run(fill, shares(len(logs), 1 if threads == 1 else 4 * threads), threads)
    return logs / math.log(10) + 0.0  # no negative zero


def factors_of(*scores: Floats) -> Floats:
    """Return a row of `chisift.kernels.permutation.factors_of` for each set of scores."""
    factors = np.empty((len(scores[0]), FACTORS))
    fill_factors(np.array(scores, np.float64), factors)
    return factors


def log10_student(
    statistic: Floats, df: Floats, if_known: Floats | None = None, n_threads: int | None = None
) -> Floats:
    """Return log₁₀ of Student's two tails, for a U² / V whose V is estimated.

    Where the tail ``if_known`` is the longer, it takes the place of the normal one.
    """
    if if_known is not None:
        statistic = np.minimum(statistic, statistic_of(if_known))
    logs, threads = np.empty(len(df)), thread_count(n_threads, 100 * len(df))
    known = own(statistic), np.minimum(df, _MANY_DF), logs
    run(
        lambda part: log_student(*(each[part] for each in known)), shares(len(df), threads), threads
    )
    return logs / math.log(10)


def in_doubt(log10_p: Floats, nulls: Floats) -> Array:
    """Return the columns whose p-values are worth `sharpened`."""
    is_coarse = nulls[:, 5] > _COARSE * nulls[:, 0] ** 1.5
    return np.flatnonzero(is_coarse & (log10_p > _IN_DOUBT[0]) & (log10_p < _IN_DOUBT[1]))


def sharpened(
    log10_p: Floats,
    excess: Floats,
    means: "csc_array[np.float64]",
    n_groups: int,
    share: float,
    inflation: float,
    has_origins: bool,
) -> Floats:
    """Return p-values lowered by a saddlepoint approximation on the groups' own means.

    A tail from cumulants errs on the safe side, by a factor that matters when groups are few.
    If the values are taken about origins, 0 is a value like any other, and must not show.
    """
    if has_origins:
        full = means.toarray().T
        rows = np.tile(np.arange(full.shape[1]), len(full))
        means = type(means)(
            (full.ravel(), rows, np.arange(len(full) + 1) * full.shape[1]), means.shape
        )
    else:
        means.eliminate_zeros()
    order = np.lexsort((means.data, np.repeat(np.arange(len(excess)), np.diff(means.indptr))))
    logs, starts = log10_p * math.log(10), means.indptr.astype(np.int64)
    lower_tails(starts, means.data[order], float(n_groups), share, inflation, excess, logs)
    return logs / math.log(10)


def unequal_variances(own_mean: Floats, rest_mean: Floats, share: Floats) -> Floats:
    """Return the factor on a sum's cumulants when a class's rows vary more than the others'.

    Shuffling pools the two mean variances by their shares of the rows, whereas a difference of
    means takes most of its variance from the smaller side. The factor is never under 1.
    """
    pooled = share * own_mean + (1 - share) * rest_mean
    return np.maximum(divide((1 - share) * own_mean + share * rest_mean, pooled), 1.0)
