"""Loops that score the cells of a table.

A table comes class by class: class c has the cells from ``starts[c]`` to ``starts[c + 1]``, each
with a feature and a value. A cell that is not stored is zero.
"""

import numpy as np

from chisift.arrays import Codes, Floats, Offsets
from chisift.kernels.arithmetic import cross_difference
from chisift.kernels.runtime.jit import inlined, kernel


@kernel
def goodness_of_fit(
    starts: Offsets,
    features: Codes,
    observed: Floats,
    totals: Floats,
    sizes: Floats,
    n: float,
    covered: Floats,
    statistic: Floats,
) -> None:
    """Do ``statistic[:] = ((O - E)**2 / E).sum(0)`` for ``E = np.outer(sizes / n, totals)``."""
    all_sizes, per_row = 0.0, 1 / n
    for c in range(len(sizes)):
        size = sizes[c]
        if size == 0:
            continue
        all_sizes += size
        for k in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
            j = features[k]
            excess = cross_difference(observed[k], totals[j], size, n) * per_row
            statistic[j] += excess * (excess / (totals[j] * (size * per_row)))
            covered[j] += size
    for j in range(len(totals)):  # a cell that is not stored adds its E
        absent = totals[j] * ((all_sizes - covered[j]) * per_row)
        statistic[j] = statistic[j] + absent if totals[j] > 0 else 0.0


@inlined
def _noise(total: float) -> float:
    """Return how much of a difference from this sum may be rounding; never an exact count of 1."""
    return 2e-15 * total if total > 2.0**53 else min(2e-15 * total, 0.5)


@inlined
def _put_table(
    tables: Floats, i: int, a: float, total: float, size: float, n: float, complement: bool
) -> None:
    b, c, d = total - a, size, n - size
    b = b if b > _noise(total) else 0.0
    if complement:
        c, d = c - a, d - b
    c = c if c > _noise(size) else 0.0
    d = d if d > _noise(n) else 0.0
    tables[0, i], tables[1, i], tables[2, i], tables[3, i] = a, b, c, d
    tables[4, i] = cross_difference(a, b, c, d)
    tables[5, i] = (a + b) * (c + d) * (a + c) * (b + d) if complement else (a + b) * c * d


@kernel
def two_by_two(
    values: Floats, totals: Floats, sizes: Floats, n: Floats, complement: bool, tables: Floats
) -> None:
    """Fill the rows A, B, C, D, Δ and M of ``tables``, given each table's A and margins.

    Without ``complement``, C and D are the sizes of the class and the rest, and M is (A + B)CD.
    """
    for i in range(len(values)):
        _put_table(tables, i, values[i], totals[i], sizes[i], n[i], complement)


@kernel
def margins_of_cells(
    starts: Offsets, features: Codes, totals: Floats, sizes: Floats, first: int, margins: Floats
) -> None:
    """Put the feature's total and the class's size of each cell from ``first`` in ``margins``."""
    last = first + margins.shape[1]
    for c in range(len(sizes)):
        low, high = max(starts[c], first), min(starts[c + 1], last)
        if low < high:
            columns, of_feature = features[low:high], margins[0, low - first :]
            for i in range(len(columns)):
                of_feature[i] = totals[columns[i]]
            margins[1, low - first : high - first] = sizes[c]


@kernel
def first_absent(starts: Offsets, features: Codes, classes: Offsets, streaks: Codes) -> None:
    """Count, for each feature, how many of ``classes`` in a row have a cell for it."""
    for turn in range(len(classes)):
        found = 0
        for j in features[starts[classes[turn]] : starts[classes[turn] + 1]]:
            unbroken = streaks[j] == turn
            streaks[j] += unbroken
            found += unbroken
        if not found:
            return


@kernel
def maximum_at(best: Floats, features: Codes, values: Floats) -> None:
    """Do ``np.maximum.at(best, features, values)``."""
    for k in range(len(features)):
        best[features[k]] = max(best[features[k]], values[k])


# Comparing two levels of a column at a time.


@kernel
def compare_levels(
    counts: Floats, first: Offsets, second: Offsets, statistic: Floats, df: Offsets
) -> None:
    """Fill in Pearson's statistic and df for the rows ``first[i]`` and ``second[i]`` of counts.

    Classes that neither level has take no part. Levels that cannot differ get 0 on 1 df.
    """
    for i in range(len(first)):
        a, b = counts[first[i]], counts[second[i]]
        n_a = n_b = total = 0.0
        for k in range(len(a)):
            n_a, n_b = n_a + a[k], n_b + b[k]
        n_classes = 0
        for k in range(len(a)):
            both = a[k] + b[k]
            total += (a[k] * n_b - b[k] * n_a) ** 2 / (both if both else 1.0)
            n_classes += both > 0
        statistic[i], df[i] = total / (n_a * n_b) if total else 0.0, max(n_classes - 1, 1)
