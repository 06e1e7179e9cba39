"""Loops for choosing features one after another: columns of a CSC matrix, or a table's levels.

Hot loops count in unsigned integers, since a check for negative indices stops them vectorising.
"""

import math

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Offsets
from chisift.kernels.arithmetic import value_at
from chisift.kernels.conditional import ROUNDING
from chisift.kernels.runtime.instructions import multiply_add, prefetch
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.runtime.lanes import LANES, add_scaled, load, plus_scaled

#: How many entries ahead of its use a row is fetched, and how many stay in the cache together.
_AHEAD, _RUN = 12, 64


@kernel
def column_means(
    indptr: Offsets, rows: Codes, x: Floats | None, shares: Floats, means: Floats
) -> None:
    """Fill ``means`` with those of ``X != 0``, ``X``, its square and its size, by rows' shares."""
    for j in range(len(indptr) - 1):
        fill = first = second = size = 0.0
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            share, value = shares[rows[k]], value_at(x, k)
            fill, first = fill + share, first + share * value
            second, size = second + share * value**2, size + share * abs(value)
        means[0, j], means[1, j], means[2, j], means[3, j] = fill, first, second, size


@kernel
def standardise(indptr: Offsets, x: Floats, origins: Floats, factors: Floats) -> None:
    """Replace each entry of a column by ``(x - origin) * factor``."""
    for j in range(len(indptr) - 1):
        values, origin, factor = x[indptr[j] : indptr[j + 1]], origins[j], factors[j]
        for k in range(np.uint64(len(values))):
            values[k] = (values[k] - origin) * factor


@kernel
def score_columns(
    indptr: Offsets,
    rows: Codes,
    x: Floats | None,
    columns: Offsets,
    vectors: Floats,
    totals: Floats,
    n_measurements: int,
    strata: Offsets | None,
    novelty: Floats,
    ridges: Floats,
    parts: Floats | None,
    scratch: Floats,
    scores: Floats,
) -> None:
    """Fill in some columns' ``scores``, and leave the last one's statistics in ``scratch[0]``.

    ``vectors`` and ``totals`` are those of `Residuals`. A score is the sum of the classes'
    statistics times ``parts``. Without those it is their Euclidean norm, which lies between the
    best and the sum, and among several classes only those count that the column marks.
    """
    n_classes = totals.shape[1]
    statistic, sums, residuals, squares, between = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for j in columns:
        start, stop = indptr[j], indptr[j + 1]
        for c in range(np.uint64(len(sums))):
            sums[c] = residuals[c] = squares[c] = 0.0
        for first in range(start, stop, _RUN):
            for c in range(0, n_classes, LANES):
                _add_run(first, min(first + _RUN, stop), rows, x, vectors, n_classes, c, scratch)
        if strata is None:
            for c in range(np.uint64(n_classes)):
                between[c] = sums[c] * sums[c] * totals[1, c]
        else:
            _between_strata(start, stop, rows, x, vectors, totals, strata, statistic, between)
        for t in range(2 * n_classes, (2 + n_measurements) * n_classes, n_classes):
            statistic[:] = 0.0
            for k in range(start, stop):
                _add_row(vectors[rows[k]], t, n_classes, value_at(x, k), statistic)
            for c in range(n_classes):
                between[c] += statistic[c] ** 2
        share, ridge = novelty[j], ridges[j]
        for c in range(np.uint64(n_classes)):
            score, variance = residuals[c] - sums[c] * totals[0, c], squares[c] - between[c]
            signed = share * score * abs(score) / (variance + ridge)
            statistic[c] = signed if variance > ROUNDING * squares[c] else 0.0
        scores[j] = _combined(statistic[:n_classes], parts)


@inlined
def _add_run(
    start: int,
    stop: int,
    rows: Codes,
    x: Floats | None,
    vectors: Floats,
    n_classes: int,
    c: int,
    scratch: Floats,
) -> None:
    """Add some entries to x′W, to x′ times the residuals and to x′Wx, in eight classes from c."""
    sums = residuals = squares = load(scratch[0], 0, 0)
    for k in range(np.uint64(start), np.uint64(stop)):
        row, value = vectors[rows[k]], value_at(x, k)
        coming = vectors[rows[min(k + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]]
        prefetch(coming, c)
        prefetch(coming, n_classes + c + LANES - 1)
        variances = load(row, c, LANES)
        sums = plus_scaled(sums, variances, value)
        squares = plus_scaled(squares, variances, value * value)
        residuals = plus_scaled(residuals, load(row, n_classes + c, n_classes - c), value)
    add_scaled(scratch[1], c, sums, 1.0)
    add_scaled(scratch[2], c, residuals, 1.0)
    add_scaled(scratch[3], c, squares, 1.0)


@inlined
def _add_row(row: Floats, first: int, length: int, weight: float, sums: Floats) -> None:
    for t in range(0, length, LANES):
        add_scaled(sums, t, load(row, first + t, length - t), weight)


@inlined
def _between_strata(
    start: int,
    stop: int,
    rows: Codes,
    x: Floats | None,
    vectors: Floats,
    totals: Floats,
    strata: Offsets,
    sums: Floats,
    between: Floats,
) -> None:
    """Find the part of x′Wx that the strata explain. A stratum's entries lie side by side."""
    for c in range(totals.shape[1]):
        sums[c] = between[c] = 0.0
    for k in range(start, stop):
        _add_row(vectors[rows[k]], 0, totals.shape[1], value_at(x, k), sums)
        if k + 1 == stop or strata[rows[k + 1]] != strata[rows[k]]:
            inverses = totals[1 + strata[rows[k]]]
            for c in range(len(inverses)):
                between[c] += sums[c] * sums[c] * inverses[c]
                sums[c] = 0.0


@inlined
def _combined(statistic: Floats, parts: Floats | None) -> float:
    total = 0.0
    for c in range(np.uint64(len(statistic))):
        is_directed = parts is None and len(statistic) > 1
        statistic[c] = max(statistic[c], 0.0) if is_directed else abs(statistic[c])
        total += statistic[c] * (statistic[c] if parts is None else parts[c])
    return math.sqrt(total) if parts is None else total


@kernel
def sum_levels(
    codes: Array, starts: Offsets, features: Offsets, vectors: Floats, out: Floats
) -> None:
    """Add up ``vectors`` by the levels of some features, into successive rows of ``out``."""
    first = 0
    for j in features:
        levels, sums = codes[j], out[first:]
        for i in range(np.uint64(len(levels))):
            for t in range(0, vectors.shape[1], LANES):
                add_scaled(sums[levels[i]], t, load(vectors[i], t, LANES), 1.0)
        first += starts[j + 1] - starts[j]


@inlined
def _chance(log_odds: float) -> float:
    """Return the logistic function to within 1e-14, in a form that vectorises as `exp` does not.

    eˣ is the 32nd power of Padé's [5/5] approximant at x / 32, which is ``above / below``.
    """
    t = min(max(log_odds, -40.0), 40.0) / 32
    square = t * t
    even = multiply_add(square, multiply_add(square, 1 / 1008, 1 / 9), 1.0)
    odd = t * multiply_add(square, multiply_add(square, 1 / 30240, 1 / 72), 0.5)
    above, below = even + odd, even - odd
    for _ in range(5):
        above, below = above * above, below * below
    return float(above / (above + below))


@inlined
def _find_chances(log_odds: Floats, chances: Floats) -> None:
    for i in range(np.uint64(len(log_odds))):
        chances[i] = _chance(log_odds[i])


@inlined
def _gather_chances(log_odds: Floats, rows: Codes, chances: Floats) -> None:
    for k in range(np.uint64(len(rows))):
        chances[k] = log_odds[rows[k]]
    for k in range(np.uint64(len(rows))):
        chances[k] = _chance(chances[k])


@inlined
def _totals(y: Bytes, weights: Floats, log_odds: Floats, chances: Floats) -> tuple[float, float]:
    """Fill in every row's chance; return the sums of the variances and of the residuals."""
    _find_chances(log_odds, chances)
    mass = residual = 0.0
    for i in range(np.uint64(len(y))):
        mass += weights[i] * chances[i] * (1 - chances[i])
        residual += weights[i] * (y[i] - chances[i])
    return mass, residual


@kernel
def constant_step(y: Bytes, weights: Floats, log_odds: Floats, chances: Floats) -> float:
    """Return Newton's change in the constant of a logistic model. ``chances`` is scratch."""
    mass, residual = _totals(y, weights, log_odds, chances)
    return residual / mass


@inlined
def _slope_step(score: float, squares: float, mass: float, slope: float, ridge: float) -> float:
    """Return Newton's step under a ridge penalty, damped so that it never overshoots far."""
    if not squares > 0:
        return 0.0
    step, size = (score - ridge * slope) / (squares + ridge), math.sqrt(squares / mass)
    return math.copysign(math.log1p(abs(step) * size), step) / size


@kernel
def descend_columns(
    indptr: Offsets,
    rows: Codes,
    x: Floats | None,
    is_common: Flags,
    columns: Offsets,
    slopes: Floats,
    ridge: float,
    sweeps: int,
    y: Bytes,
    weights: Floats,
    log_odds: Floats,
    chances: Floats,
) -> None:
    """Improve the ``slopes`` of some columns in a logistic model, by one Newton step each a sweep.

    A common column moves about its mean, as the constant would hold it back.
    """
    for turn in range(sweeps * len(columns)):
        at = turn % len(columns)
        start, stop = np.uint64(indptr[columns[at]]), np.uint64(indptr[columns[at] + 1])
        score = squares = first = mass = centre = whole = residual = 0.0
        is_centred = is_common[columns[at]]
        if is_centred:
            whole, residual = _totals(y, weights, log_odds, chances)
        else:
            _gather_chances(log_odds, rows[start:stop], chances)
        for k in range(start, stop):
            i, value = rows[k], value_at(x, k)
            mean = chances[np.uint64(i) if is_centred else np.uint64(k) - start]
            variance = weights[i] * mean * (1 - mean)
            score, mass = score + weights[i] * (y[i] - mean) * value, mass + variance
            first, squares = first + variance * value, squares + variance * value**2
        if is_centred:
            mass, centre = whole, first / whole
            score, squares = score - centre * residual, squares - centre * first
        step = _slope_step(score, squares, mass, slopes[at], ridge)
        slopes[at] += step
        for k in range(start, stop):
            log_odds[rows[k]] += step * value_at(x, k)
        if is_centred and step != 0:
            for i in range(np.uint64(len(y))):
                log_odds[i] -= step * centre


@kernel
def descend_levels(
    codes: Array,
    is_common: Flags,
    slopes: Floats,
    ridge: float,
    y: Bytes,
    weights: Floats,
    log_odds: Floats,
    chances: Floats,
    scratch: Floats,
) -> None:
    """Make one sweep of `descend_columns` over the levels of a feature.

    Levels share no row, so the rows need reading again only around a common level, whose step moves
    them all. ``scratch`` has each level's variance, residual and step that is still to be applied.
    """
    masses, scores, pending = scratch[0], scratch[1], scratch[2]
    whole = residual = 0.0
    for level in range(len(slopes)):
        if level == 0 or is_common[level] or is_common[level - 1]:
            if level:
                _apply_steps(codes, pending, log_odds)
            _find_chances(log_odds, chances)
            scratch[:] = 0.0
            for i in range(np.uint64(len(codes))):
                masses[codes[i]] += weights[i] * chances[i] * (1 - chances[i])
                scores[codes[i]] += weights[i] * (y[i] - chances[i])
            whole, residual = masses.sum(), scores.sum()
        mass, score, centre = masses[level], scores[level], masses[level] / whole
        if is_common[level]:
            squares = mass - centre * mass
            step = _slope_step(score - centre * residual, squares, whole, slopes[level], ridge)
            for other in range(len(slopes)):
                pending[other] -= step * centre
        else:
            step = _slope_step(score, mass, mass, slopes[level], ridge)
        slopes[level] += step
        pending[level] += step
    _apply_steps(codes, pending, log_odds)


@inlined
def _apply_steps(codes: Array, steps: Floats, log_odds: Floats) -> None:
    for i in range(np.uint64(len(codes))):
        log_odds[i] += steps[codes[i]]


@kernel
def restate(
    rows: Codes,
    classes: Offsets,
    y: Bytes,
    weights: Floats,
    log_odds: Floats,
    chances: Floats,
    vectors: Floats,
    sums: Floats,
    totals: Floats,
) -> None:
    """Bring some classes' variances and residuals up to date in some rows, as `Residuals` has them.

    The rows are taken ``len(chances)`` at a time, so that their vectors stay in the cache.
    """
    for first in range(0, len(rows), len(chances)):
        some = rows[first : first + len(chances)]
        for c in classes:
            _gather_chances(log_odds[c], some, chances)
            mass, whole, labels = sums[0, c], sums[1, c], y[c]
            own, other = np.uint64(c), np.uint64(len(y) + c)
            for k in range(np.uint64(len(some))):
                i, mean = some[k], chances[k]
                variance, residual = weights[i] * mean * (1 - mean), weights[i] * (labels[i] - mean)
                mass += variance - vectors[i, own]
                whole += residual - vectors[i, other]
                vectors[i, own], vectors[i, other] = variance, residual
            sums[0, c], sums[1, c] = mass, whole
            totals[0, c], totals[1, c] = whole / mass, 1 / mass


@inlined
def _lower_novelty(novelty: Floats, j: int, correlation: float) -> None:
    left = 1 - correlation**2
    novelty[j] = min(novelty[j], left if left > ROUNDING else 0.0)


@kernel
def append_column(
    rows: Codes, x: Floats | None, number: int, ends: Offsets, numbers: Codes, values: Floats
) -> None:
    """Add a column to a CSR matrix whose rows have room past their ``ends``."""
    for k in range(np.uint64(len(rows))):
        coming = ends[rows[min(k + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]]
        prefetch(numbers, coming)
        prefetch(values, coming)
        end = ends[rows[k]]
        numbers[end], values[end], ends[rows[k]] = number, value_at(x, k), end + 1


@kernel
def compare_by_rows(
    indptr: Offsets,
    rows: Codes,
    x: Floats | None,
    shares: Floats,
    moments: Floats,
    j: int,
    taken: Offsets,
    starts: Offsets,
    ends: Offsets,
    numbers: Codes,
    values: Floats,
    sums: Floats,
    novelty: Floats,
) -> None:
    """Lower column j's ``novelty`` to 1 - r² with the most alike of the columns ``taken``.

    Those are read from the matrix of `append_column`. A row of ``moments`` has a column's mean and
    the inverse of its standard deviation.
    """
    for number in range(len(taken)):
        sums[number] = -moments[taken[number], 0] * moments[j, 0]
    for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
        coming = starts[rows[min(k + np.uint64(_AHEAD // 3), np.uint64(len(rows) - 1))]]
        prefetch(numbers, coming)
        prefetch(values, coming)
        weighted = value_at(x, k) * shares[rows[k]]
        for at in range(np.uint64(starts[rows[k]]), np.uint64(ends[rows[k]])):
            sums[numbers[at]] += weighted * values[at]
    nearest = 0.0
    for number in range(len(taken)):
        nearest = max(nearest, abs(sums[number] * moments[taken[number], 1]))
    _lower_novelty(novelty, j, nearest * moments[j, 1])


@kernel
def compare_by_columns(
    indptr: Offsets,
    rows: Codes,
    x: Floats | None,
    shares: Floats,
    moments: Floats,
    j: int,
    taken: Offsets,
    spread: Floats,
    novelty: Floats,
) -> None:
    """Do as `compare_by_rows` does, for columns so full that j is best spread over all the rows."""
    spread[:] = 0.0
    for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
        spread[rows[k]] = value_at(x, k) * shares[rows[k]]
    for other in taken:
        start, stop, even, odd = indptr[other], indptr[other + 1], 0.0, 0.0
        for pair in range(start, stop - 1, 2):  # two sums, so that neither waits for the other
            even += spread[rows[np.uint64(pair)]] * value_at(x, np.uint64(pair))
            odd += spread[rows[np.uint64(pair + 1)]] * value_at(x, np.uint64(pair + 1))
        if (stop - start) % 2:
            even += spread[rows[stop - 1]] * value_at(x, stop - 1)
        covariance = even + odd - moments[other, 0] * moments[j, 0]
        _lower_novelty(novelty, j, covariance * moments[other, 1] * moments[j, 1])


@kernel
def compare_levels(
    codes: Array,
    starts: Offsets,
    shares: Floats,
    moments: Floats,
    j: int,
    taken: Offsets,
    table: Floats,
    novelty: Floats,
) -> None:
    """Do as `compare_by_rows` does for each level of feature j, and the features ``taken``.

    Two features are cross-tabulated in ``table``, in as many strips as it takes.
    """
    ours, n_levels = codes[j], starts[j + 1] - starts[j]
    for other in taken:
        theirs, width = codes[other], starts[other + 1] - starts[other]
        for top in range(0, n_levels, len(table) // width):
            height = min(len(table) // width, n_levels - top)
            table[: height * width] = 0.0
            for i in range(np.uint64(len(ours))):
                cell = np.uint64((ours[i] - top) * width + theirs[i])
                if cell < np.uint64(height * width):
                    table[cell] += shares[i]
            for a in range(height):
                level, nearest = starts[j] + top + a, 0.0
                for b in range(width):
                    mean, scale = moments[starts[other] + b, 0], moments[starts[other] + b, 1]
                    covariance = table[a * width + b] - mean * moments[level, 0]
                    nearest = max(nearest, abs(covariance * scale))
                _lower_novelty(novelty, level, nearest * moments[level, 1])
