"""Sums and differences that keep their accuracy when the totals are huge."""

from chisift.arrays import Array, Codes, Floats
from chisift.kernels.runtime.instructions import multiply_add
from chisift.kernels.runtime.jit import inlined, kernel


@inlined
def cross_difference(a: float, b: float, c: float, d: float) -> float:
    """Return ``a * d - b * c`` to within two roundings, however closely the products cancel."""
    product = b * c
    return float(multiply_add(a, d, -product) + multiply_add(-b, c, product))


@inlined
def accumulate(totals: Floats, carries: Floats | None, at: int, value: float) -> None:
    """Do ``totals[at] += value``; with ``carries``, by Kahan's compensated summation."""
    if carries is None:
        totals[at] += value
    else:
        value += carries[at]
        total = totals[at] + value
        carries[at] = value - (total - totals[at])
        totals[at] = total


@inlined
def flush(partial: Array, totals: Floats) -> None:
    """Move ``partial`` into ``totals``, leaving behind only what rounding would have lost."""
    for j in range(len(totals)):
        total = totals[j] + partial[j]
        partial[j] -= total - totals[j]
        totals[j] = total


@inlined
def weight_of(weights: Floats | None, row: int) -> float:
    """Return a row's weight. The default is an integer, so that integer sums stay integers."""
    if weights is None:
        return 1
    return weights[row]  # type: ignore[no-any-return]


@inlined
def value_at(data: Array | None, k: int) -> float:
    """Return an entry of a sparse matrix; without ``data`` every entry is 1."""
    if data is None:
        return 1.0
    return float(data[k])


@kernel
def add_at(totals: Floats, carries: Floats | None, codes: Codes, values: Floats | None) -> None:
    """Do ``np.add.at(totals, codes, values)``, where the values are ones if not given."""
    for i in range(len(codes)):
        accumulate(totals, carries, codes[i], weight_of(values, i))
