"""Counting the higher planes: the powers of values, and those of weights in a sparse matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Floats, read_only
from chisift.counting.cells import VALUE_POWERS, Cells, Plane, Planes, weightings
from chisift.counting.moments import Moments, moments_of_sums
from chisift.data.classes import EncodedLabels
from chisift.data.matrices import Compressed, without_bool
from chisift.kernels.moments import SCRATCH, add_powers, add_sparse_powers
from chisift.kernels.runtime.resources import run, shares, thread_count

#: Beyond this, a sum of fourth powers would overflow.
LARGEST = 1e70
#: What the kernels sum of the values, in their order.
OF_VALUES = (Plane.GAPS, *VALUE_POWERS)


def typical_values(values: Array) -> Floats:
    """Return each column's median among a few rows, or 0 if that lies as near to them.

    Sums about it keep the digits of values such as timestamps.
    """
    some = np.sort(values[:: -(-len(values) // 15)].astype(np.float64), axis=0)  # NaN comes last
    middle = np.minimum(np.isfinite(some).sum(axis=0, keepdims=True) // 2, len(some) - 1)
    typical: Floats = np.take_along_axis(some, middle, 0)[0]
    for j in np.flatnonzero(np.isnan(typical)).tolist():  # which those rows all lack
        typical[j] = some[0, j] = values[np.isnan(values[:, j]).argmin(), j]
    typical = np.nan_to_num(typical, posinf=0, neginf=0)
    return np.where(np.abs(typical) <= 10 * np.abs(typical - some[0]), 0.0, typical)


def dense_powers(
    values: Array, labels: EncodedLabels, origins: Floats, n_threads: int | None, n: int = 5
) -> tuple[Floats, Floats]:
    """Return the last ``n`` tables of `OF_VALUES`, and the bounds of the values less origins."""
    n_columns, values = values.shape[1], read_only(without_bool(values))
    sums, bounds = np.empty((n, labels.n_subsets, n_columns)), np.empty((2, n_columns))
    units = *labels.grouped, labels.weights

    def add(part: slice) -> None:
        add_powers(values, part.start, origins[part], *units, np.zeros(SCRATCH), sums, bounds)

    threads = thread_count(n_threads, values.size)
    run(add, shares(n_columns, threads), threads)
    return sums, np.where(bounds[0] <= bounds[1], bounds - origins, 0.0)


def with_sparse_powers(
    cells: Cells, matrix: Compressed, labels: EncodedLabels, planes: Planes, threads: int
) -> Cells:
    """Return the cells of a matrix with the higher planes that are wanted, from one pass."""
    weights = weightings(labels.weights, planes if Plane.PRESENCE in planes else frozenset())
    of_weights = list(weights) if len(weights) > 1 else []
    of_values = [*VALUE_POWERS, Plane.GAPS] if Plane.VALUES_1 in planes else []
    if not (of_weights or of_values):
        return cells
    matrix, (starts, rows), n_cells = matrix.as_rows(), labels.grouped, len(cells.columns)
    by_row = np.column_stack([np.ones(labels.n_rows) if w is None else w for w in weights.values()])
    # The powers lie plane by plane, since with groups they are too large to copy.
    sums = np.zeros((n_cells, len(of_weights))), np.zeros((len(of_values), n_cells))

    def add(part: slice) -> None:
        units, width = slice(part.start, part.stop + 1), matrix.shape[1]
        add_sparse_powers(
            *(matrix.indptr, matrix.indices, matrix.data, starts[units], rows, by_row),
            *(cells.starts[units], cells.columns, np.full(width, -1), np.zeros(width), *sums),
        )

    run(add, shares(cells.n_rows, threads), threads)
    found = {
        plane: np.ascontiguousarray(each)
        for plane, each in zip([*of_weights, *of_values], [*sums[0].T, *sums[1]], strict=True)
        if plane in planes and plane not in cells.planes
    }
    return replace(cells, planes={**cells.planes, **found})


def by_length(labels: EncodedLabels, lengths: Floats) -> EncodedLabels:
    """Return the rows weighted by their lengths too, under which a sum is `Plane.BY_LENGTH`."""
    return replace(labels, weights=lengths * (1 if labels.weights is None else labels.weights))


def with_sparse_lengths(
    cells: Cells, matrix: Compressed, weighted: EncodedLabels, threads: int
) -> Cells:
    """Return the cells of a matrix with `Plane.BY_LENGTH`, given its rows `by_length`."""
    bare, wanted = replace(cells, planes={}), frozenset([Plane.VALUES_1])
    sums = with_sparse_powers(bare, matrix, weighted, wanted, threads)
    return replace(cells, planes={**cells.planes, Plane.BY_LENGTH: sums.planes[Plane.VALUES_1]})


def shifted(cells: Cells, sizes: Floats, gaps: Floats) -> Cells:
    """Return the cells of a dense table once ``gaps`` are added to its values."""
    gap = gaps[cells.columns]
    known = np.repeat(sizes, np.diff(cells.starts)) - cells.planes.get(Plane.GAPS, 0.0)
    sums = [known, *(cells.planes[plane].copy() for plane in VALUE_POWERS)]
    for lowest in range(1, 5):  # Horner's rule
        for k in range(4, lowest - 1, -1):
            sums[k] += gap * sums[k - 1]
    return replace(cells, planes={**cells.planes, **dict(zip(VALUE_POWERS, sums[1:], strict=True))})


def moments_of_cells(parts: Sequence[Cells], weight: float, bounds: Floats) -> Moments:
    """Return the moments of some rows that have this weight, with the mean less its origin."""

    def total(plane: Plane) -> Floats:
        found = (each.totals(plane, bounds.shape[1]) for each in parts if plane in each.planes)
        return sum(found, np.zeros(bounds.shape[1]))

    return moments_of_sums(map(total, OF_VALUES), bounds, weight)
