"""The search for pairs, on levels that have been pooled."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Flags, Floats, Offsets, offsets_of, read_only
from chisift.data.privacy import LEAST_ROWS, gives_away
from chisift.errors import DataError, Message, whole_number
from chisift.kernels.pairs import MOST_LEVELS, count_levels, fit
from chisift.kernels.runtime.resources import run, thread_count
from chisift.selection.pairs.additive import AdditiveModel, Expectations, Sample
from chisift.selection.pairs.found import Pair
from chisift.selection.pairs.screening import best_tests, pack
from chisift.stats.significance.tails import log10_qvalues

# Pooling a column's rare levels, so that the table of a pair has few small counts.
#
# Only the sizes of the levels and of the classes are used. Neither says how a column is linked to
# the class, so pooling cannot chase noise.

#: Cochran's least expected count, here of a typical class in a level or in an average cell.
_LEAST_EXPECTED = 5
#: A column keeps two levels, however rare, if each has this many rows. Words need that.
_LEAST_ROWS = 5


def level_limits(class_sizes: Offsets) -> tuple[float, int]:
    """Return the fewest rows that a level should have, and the most levels that a column may."""
    # The lower median is the smaller of two classes, but not a stray label among many.
    typical = int(np.sort(class_sizes)[(len(class_sizes) - 1) // 2])
    most = min(max(math.isqrt(typical // _LEAST_EXPECTED), 2), MOST_LEVELS)
    return _LEAST_EXPECTED * int(class_sizes.sum()) / typical, most


def pool_levels(
    sizes: Offsets, least: float, most: int, *, ordered: bool, missing_last: bool
) -> Offsets:
    """Return each level's pooled level, numbered from 0; or -1 for a level that has no rows.

    Parameters
    ----------
    sizes
        The rows in each level.
    least, most
        The limits from `level_limits`.
    ordered
        Whether only neighbours may be pooled.
    missing_last
        Whether the last of the ordered levels is the missing value, which has no neighbours.
    """
    pooled, seen = np.full(len(sizes), -1), sizes > 0
    has_missing, sizes = missing_last and seen[-1], sizes[seen]
    if len(sizes) == 1 or (len(sizes) <= most and sizes.min() >= least):
        pooled[seen] = np.arange(len(sizes))
        return pooled
    if not ordered:
        groups = _pool_rarest(sizes, least, most)
    elif has_missing:
        groups = _pool_beside_missing(sizes, least, most)
    else:
        groups = _pool_neighbours(sizes, least, most)
    pooled[seen] = groups if np.bincount(groups, sizes).min() >= _LEAST_ROWS else 0
    return pooled


def _pool_rarest(sizes: Offsets, least: float, most: int) -> Offsets:
    """Keep the commonest levels in their order, and make one last level of the rest."""
    order = np.argsort(-sizes, kind="stable")
    n_kept = min(max(int((sizes >= least).sum()), 1), most - 1)
    if n_kept > 1 and sizes[order[n_kept:]].sum() < least:
        n_kept -= 1
    groups = np.full(len(sizes), n_kept)
    groups[np.sort(order[:n_kept])] = np.arange(n_kept)
    return groups


def _pool_neighbours(sizes: Offsets, least: float, most: int) -> Offsets:
    """Join the smallest level to its smaller neighbour, again and again."""
    sizes, starts = sizes.copy(), np.arange(len(sizes))
    levels = starts
    while len(sizes) > most or (len(sizes) > 2 and sizes.min() < least):
        left = int(sizes.argmin())
        if left == len(sizes) - 1 or (left > 0 and sizes[left - 1] <= sizes[left + 1]):
            left -= 1
        sizes[left] += sizes[left + 1]
        sizes, starts = np.delete(sizes, left + 1), np.delete(starts, left + 1)
    return np.searchsorted(starts, levels, side="right") - 1


def _pool_beside_missing(sizes: Offsets, least: float, most: int) -> Offsets:
    """Keep the missing value apart or, if it is rare, put it where it changes least."""
    known, stays_apart = sizes[:-1], sizes[-1] >= least
    groups = _pool_neighbours(known, least, max(most - stays_apart, 2))
    totals = np.bincount(groups, known)
    if totals.min() < _LEAST_ROWS or len(totals) == 1:
        return np.append(np.zeros_like(groups), 1)
    return np.append(groups, len(totals) if stays_apart else totals.argmax())


# Finding the pairs of columns in which one's link to the class depends on the other.

#: These make five billion pairs.
MOST_COLUMNS = 100_000
#: Beyond this total, counts are no longer exact as floats.
_MOST_ROWS = 2**53
#: What is added to both variances of a cell before their ratio is taken, so that small counts,
#: whose tails are long, are not magnified.
_STEADYING = 2


@dataclass(frozen=True, eq=False)
class Interactions:
    """What `find_pairs` found."""

    #: The best pairs, in order of their p-values.
    pairs: list[Pair]
    #: For each column, the pooled level of each of its levels; -1 for one that has no rows.
    pooled: list[Offsets]
    #: The pairs that q allows for: all those of columns that have two or more pooled levels.
    n_tests: int
    #: The columns whose separate effects the tests allow for, and whether yet more have one.
    modelled: list[int]
    is_model_full: bool


def check_width(n_columns: int) -> None:
    """Refuse a table that has too many columns for all their pairs to be tested."""
    if n_columns > MOST_COLUMNS:
        raise ValueError(
            f"{n_columns:,} columns make {math.comb(n_columns, 2):,} pairs, and the limit is "
            f"{MOST_COLUMNS:,} columns. Choose some of the columns first."
        )


def find_pairs(
    codes: Array,
    n_levels: Array,
    labels: Array,
    n: int = 20,
    *,
    ordered: Flags | None = None,
    missing_last: Flags | None = None,
    ranks: Callable[[int], Array | None] = lambda _: None,
    weights: Array | None = None,
    n_threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Interactions:
    """Test every pair of columns for an interaction, and return the best.

    The score is G² of the levels × levels × classes table against the log-linear model with all
    three two-way margins [1]_. That is the likelihood-ratio test of the interaction in a logistic
    regression on both columns. Pairs that have no degrees of freedom are left out.

    Parameters
    ----------
    codes : array of shape (n_rows, n_columns)
        Each column's levels as integers from 0, in either memory order. It is not copied.
    n_levels : array of shape (n_columns,)
        How many levels each column has. A missing value is one of them.
    labels : array of shape (n_rows,)
        Each row's class, as an integer from 0.
    n : int
        How many pairs to keep.
    ordered : array of shape (n_columns,), optional
        Which columns have levels that may be pooled only with their neighbours.
    missing_last : array of shape (n_columns,), optional
        Which of the ordered columns have the missing value as their last level.
    ranks : callable, optional
        From a column whose levels are bins, to the order of the rows' values as integers from 0.
        From any other column, to None.
    weights : array of shape (n_rows,), optional
        How many rows each row stands for. They must be whole numbers.
    n_threads : int, optional
        The most threads to use. The result does not depend on it.
    progress : callable, optional
        Called, by one thread at a time, with the share of all pairs that has just been tested.

    Notes
    -----
    Tables are counted from bitsets and screened by an upper bound on G², as in BOOST [2]_.

    The score sees only the pair, in which two stand-ins for a third column interact. So the table
    is fitted again, with the counts that an `AdditiveModel` expects as an offset. The p-value is
    the larger of the two fits' chi-squared tails.

    Where small counts remain after pooling, as they do between correlated columns, G² is too
    large on average. It is then first divided by an estimate of its mean over df, which is a
    Bartlett correction [3]_.

    q is Benjamini and Hochberg's, with the pairs that are not kept counted as p = 1. Keeping
    more pairs can therefore lower it, but never raise it.

    References
    ----------
    .. [1] Bishop, Fienberg and Holland (1975). Discrete Multivariate Analysis, chapters 3 and 5.
    .. [2] Wan and others (2010). BOOST: a fast approach to detecting gene-gene interactions in
       genome-wide case-control studies. American Journal of Human Genetics 87, 325-340.
    .. [3] Williams (1976). Improved likelihood ratio tests for complete contingency tables.
       Biometrika 63, 33-37.
    """
    n_rows, n_columns = codes.shape
    check_width(n_columns)
    n = whole_number("n", n, least=1)
    if n_columns < 2:
        raise ValueError(f"A pair needs two columns, and the data has {n_columns}.")
    if len(labels) != n_rows or len(n_levels) != n_columns:
        raise ValueError("There must be a label for each row, and a level count for each column.")
    if codes.dtype.kind not in "biu" or labels.dtype.kind not in "biu":
        raise TypeError("Levels and classes must be numbered by integers.")
    labels = labels.astype(np.int64, copy=False)
    codes, frequencies = read_only(codes), _frequencies(weights, n_rows)
    class_sizes = np.bincount(labels, frequencies).astype(np.int64)
    is_seen = class_sizes > 0
    if is_seen.sum() < 2:
        raise ValueError("Testing pairs needs rows of at least two classes.")

    counts, starts = _level_counts(codes, n_levels, labels, frequencies)
    least, most = level_limits(class_sizes[is_seen])
    neither = np.zeros(n_columns, bool)
    pooled = [
        pool_levels(sizes, least, most, ordered=is_ordered, missing_last=has_missing)
        for sizes, is_ordered, has_missing in zip(
            np.split(counts.sum(axis=0), starts[1:-1]),
            neither if ordered is None else ordered,
            neither if missing_last is None else missing_last,
            strict=True,
        )
    ]

    def model_of(is_kept: Flags) -> AdditiveModel:
        """Fit the additive model to the rows of some classes."""
        rows = np.flatnonzero(is_kept[labels] & (frequencies > 0))
        of_rows = (np.cumsum(is_kept) - 1)[labels[rows]], frequencies[rows].astype(np.float64)
        sample = Sample(codes, rows, *of_rows, starts, counts[is_kept].T, ranks)
        return AdditiveModel(sample, n_threads)

    threads = thread_count(n_threads, n_columns**2 * (n_rows / 16 + 100))
    seen_labels = (np.cumsum(is_seen) - 1)[labels]
    bitsets = pack(codes, pooled, seen_labels, frequencies, class_sizes[is_seen], threads)
    model = model_of(is_seen)
    moments = Expectations(model, pooled)

    def second_test(first: int, second: int, df: int) -> float:
        return _adjusted(bitsets.table(first, second), moments.of(first, second), df)

    # A model without columns expects nothing that a pair's own margins do not.
    tests = best_tests(bitsets, n, second_test if model.columns else None, threads, progress)
    log10_q = log10_qvalues(tests["log10_p"], bitsets.n_pairs).tolist()
    is_shown = _shown_classes(labels, frequencies)
    reduced = None if is_shown is None else Expectations(model_of(is_shown), pooled)

    def pair(at: int) -> Pair:
        log10_p, first, second, score, df = tests[at].tolist()
        tables = _fitted(bitsets.table(first, second), moments.of(first, second)[0], df, is_seen)
        kept = None if reduced is None else reduced.of(first, second)
        return Pair(first, second, score, df, log10_p, log10_q[at], *tables, kept)

    pairs = run(pair, range(len(tests)), threads)
    return Interactions(pairs, pooled, bitsets.n_pairs, model.columns, model.is_full)


def _frequencies(weights: Array | None, n_rows: int) -> Offsets:
    if weights is None:
        return np.ones(n_rows, np.int64)
    if len(weights) != n_rows:
        raise ValueError(f"There are {len(weights):,} weights for {n_rows:,} rows.")
    values = np.asarray(weights, np.float64)
    is_whole = np.isfinite(values) & (values >= 0) & (values == np.floor(values))
    if not is_whole.all():
        row = int(is_whole.argmin())
        remedy = Message(
            "Testing pairs needs weights that count rows. Use whole numbers, or leave out "
            "{sample_weight}."
        )
        raise DataError(f"The weight is {values[row]}", remedy, row)
    if values.sum() > _MOST_ROWS:
        raise ValueError(f"The weights stand for more than {_MOST_ROWS:,} rows. Use smaller ones.")
    return values.astype(np.int64)


def _level_counts(
    codes: Array, n_levels: Array, labels: Offsets, weights: Offsets
) -> tuple[Offsets, Offsets]:
    """Return the rows of each class in each level, and where each column's levels start."""
    starts = offsets_of(n_levels)
    counts = np.zeros((labels.max() + 1, starts[-1]), np.int64)
    if (column := count_levels(codes, read_only(labels), weights, starts, counts)) >= 0:
        problem = f"has a code outside 0 to {int(n_levels[column]) - 1}"
        raise DataError(problem, "Number its levels from 0.", None, column)
    return counts, starts


def _shown_classes(labels: Offsets, weights: Offsets) -> Flags | None:
    """Return the classes that a page tests the pairs on, if it would test them again."""
    n_rows = np.bincount(labels, weights > 0)
    is_shown = n_rows >= LEAST_ROWS
    return is_shown if gives_away(n_rows, is_shown) and is_shown.sum() > 1 else None


def tested_again(pair: Pair, is_kept: Flags) -> Pair | None:
    """Return a pair as a page's classes show it, if they leave a test. It has no q yet."""
    table = pair.table * is_kept
    sizes = table.sum(axis=(0, 1))
    if np.count_nonzero(is_seen := sizes > 0) < 2:
        return None
    first, second, labels = cells = np.nonzero(table)
    codes = read_only(np.column_stack([first, second]).astype(np.uint32))
    levels = [np.arange(n) for n in table.shape[:2]]
    bitsets = pack(codes, levels, (np.cumsum(is_seen) - 1)[labels], table[cells], sizes[is_seen], 1)
    counts, moments = bitsets.table(0, 1), pair.reduced_moments
    if moments is None:  # from a release that saw only the pair, as equal chances do
        moments = np.ones((2, *counts.shape))
    tests = best_tests(bitsets, 1, lambda _, __, df: _adjusted(counts, moments, df), 1, None)
    if not len(tests):
        return None
    log10_p, _, _, score, df = tests[0].tolist()
    tables = _fitted(counts, moments[0], df, is_seen)
    return Pair(pair.first, pair.second, score, df, log10_p, 0.0, *tables)


def _adjusted(counts: Offsets, moments: Floats, df: int) -> float:
    """Return G² of a pair's table, with the counts that the additive model expects as an offset.

    G² takes the rows of a cell to have the same chances. They differ, so the counts vary less, and
    G² is too small. Of two classes, each cell's shortfall is one number, which is divided out as
    in a quasi-likelihood. Of more, it is left, which errs on the safe side.
    """
    expected, variances = moments
    dispersion = 1.0
    if len(counts) == 2:
        binomial = expected[0] * expected[1] / (expected[0] + expected[1])
        dispersion = np.minimum((variances[0] + _STEADYING) / (binomial + _STEADYING), 1)
    table, fitted, scratch = np.empty((3, *counts.shape))
    table[:], fitted[:] = counts / dispersion, expected / dispersion
    return fit(table, fitted, scratch, df)


def _fitted(counts: Offsets, offset: Floats, df: int, is_seen: Flags) -> tuple[Offsets, Floats]:
    """Return a table and its fitted counts with the classes last, the empty ones included."""
    table, expected, scratch = np.zeros((3, len(is_seen), *counts.shape[1:]))
    table[is_seen], expected[is_seen] = counts, offset
    fit(table, expected, scratch, df)
    return np.moveaxis(table, 0, 2).astype(np.int64), np.moveaxis(expected, 0, 2).copy()
