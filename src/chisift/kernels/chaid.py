"""Comparing two levels of a column at a time."""

from chisift.arrays import Floats, Offsets
from chisift.runtime.jit import kernel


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
