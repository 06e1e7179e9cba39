"""Counting the tables of pairs of columns from bitsets, and fitting a log-linear model to them.

The columns of a tile all have L levels. What a tile holds for level j of its column c lies at
``j * width + c`` of the last axis, so the innermost loops run over columns, and vectorise.
"""

import math

import numpy as np

from chisift.arrays import Array, Floats, Offsets
from chisift.kernels.runtime.instructions import count_ones, trailing_zeros
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.runtime.lanes import widened

#: The rows of a block, which is four words of a bitset. They share a class and a weight.
BLOCK = 256
#: With no more levels than this, one word has a bit for each level of both columns.
MOST_LEVELS = 32
#: Fitting ends when a cycle lowers G² by less than this share of 1 + G².
_TOLERANCE = 1e-13
_MOST_CYCLES = 100_000
#: By how many standard deviations the mean of G² may exceed its df before G² is corrected.
_HARMLESS_BIAS = 0.05
#: The mean of G² for each df where that is about its largest: with one row in each cell.
_WORST_FACTOR = 2 * math.log(2)


@kernel
def count_levels(
    codes: Array, labels: Offsets, weights: Offsets, starts: Offsets, counts: Offsets
) -> int:
    """Add each row's weight to ``counts[label, starts[column] + code]``.

    Return a column that has a code out of range, or else -1.
    """
    for first in range(0, codes.shape[1], 64):  # few enough for the cache in either memory order
        for row in range(codes.shape[0]):
            sizes = counts[labels[row]]
            for column in range(first, min(first + 64, codes.shape[1])):
                code = np.int64(codes[row, column])
                if not 0 <= code < starts[column + 1] - starts[column]:
                    return column
                sizes[starts[column] + code] += weights[row]
    return -1


@kernel
def set_bits(
    codes: Array,
    columns: Offsets,
    starts: Offsets,
    pooled: Offsets,
    rows: Offsets,
    positions: Offsets,
    bits: Array,
) -> None:
    """Set each row's position in the bitset of its pooled level."""
    for at in range(len(rows)):
        row, words = codes[rows[at]], bits[positions[at] // 64]
        bit = np.uint64(1) << np.uint64(positions[at] % 64)
        for c in range(len(columns)):
            column = np.uint64(columns[c])  # an unsigned index is not checked for wrapping round
            level = pooled[np.uint64(starts[column]) + np.uint64(row[column])]
            words[np.uint64(level * len(columns) + c)] |= bit


@kernel
def count_margins(bits: Array, classes: Offsets, shifts: Offsets, margins: Offsets) -> None:
    """Add the rows in each bitset to ``margins``, by class. A block's rows weigh 2 ** shift."""
    for w in range(len(bits)):
        words, out, shift = bits[w], margins[classes[w // 4]], shifts[w // 4]
        for v in range(len(words)):
            out[v] += count_ones(words[v]) << shift


def _cross_tabulate(
    first_bits: Array,
    first_margins: Offsets,
    column: int,
    bits: Array,
    margins: Offsets,
    classes: Offsets,
    shifts: Offsets,
    tables: Offsets,
) -> None:
    """Fill ``tables[class, level of the column, v]`` for one column and each column of a tile."""
    n_classes, last, size = tables.shape[0], tables.shape[1] - 1, tables.shape[2]
    first_width, stored = first_bits.shape[1] // last, bits.shape[1]
    _clear(tables)
    for block in range(len(classes)):
        w, shift = 4 * block, shifts[block]
        b0, b1, b2, b3 = bits[w], bits[w + 1], bits[w + 2], bits[w + 3]
        for i in range(last):
            a, out = first_bits[w:, i * first_width + column], tables[classes[block], i]
            a0, a1, a2, a3 = a[0], a[1], a[2], a[3]
            if not a0 | a1 | a2 | a3:
                continue
            for v in range(stored):
                # A carry-save adder sums three words with two population counts.
                x, y, z = a0 & b0[v], a1 & b1[v], a2 & b2[v]
                ones, twos = x ^ y ^ z, (x & y) | ((x ^ y) & z)
                out[v] += (
                    count_ones(ones) + 2 * count_ones(twos) + count_ones(a3 & b3[v])
                ) << shift
    for k in range(n_classes):  # the last level of each column has what the margins leave
        bottom, margin = tables[k, last], margins[k]
        for v in range(size):
            bottom[v] = margin[v]
        for i in range(last):
            row, rest = tables[k, i], tables[k, i, stored:]
            rest[:] = first_margins[k, i * first_width + column]
            for start in range(0, stored, len(rest)):
                _subtract(rest, row[start:])
            _subtract(bottom, row)


# Both Python and `score_tiles` need this loop, and a kernel cannot call a kernel.
tabulate, _tabulate = kernel(_cross_tabulate), inlined(_cross_tabulate)


@inlined
def _clear(array: Array) -> None:
    """Do ``array[:] = 0``, which Numba does not vectorise in more than one dimension."""
    for at in range(array.size):
        array.flat[at] = 0


@inlined
def _subtract(out: Offsets, values: Offsets) -> None:
    for v in range(len(out)):
        out[v] -= values[v]


@inlined
def _bound(tables: Offsets, first_margins: Offsets, shares: Floats, lanes: Floats) -> None:
    """Put an upper bound on G² in ``lanes[0]``, and the cells in empty margins in ``lanes[1]``.

    Each is still to be summed over the levels of the tile's column.

    Naive Bayes fits counts m that have no three-way term, so their deviance is at least G², which
    is that of the best such fit. Each cell's x log(x / m) - x + m is at most
    (x - m)² / (m + min(x, m)), which needs no logarithm.
    """
    bound, zeros, scale, total = lanes[0], lanes[1], lanes[2], lanes[3]
    _clear(lanes[:2])
    for i in range(tables.shape[1]):
        _clear(lanes[2:])
        for k in range(len(tables)):
            counts, share, size = tables[k, i], shares[k], float(first_margins[k, i])
            for v in range(len(counts)):
                scale[v] += widened(counts[v], lanes)
                total[v] += size * share[v]
        for v in range(len(scale)):
            scale[v] /= total[v] + 1e-300
        for k in range(len(tables)):
            counts, share, size = tables[k, i], shares[k], float(first_margins[k, i])
            for v in range(len(counts)):
                x, m = widened(counts[v], lanes), size * share[v] * scale[v]
                bound[v] += 2 * (x - m) ** 2 / (m + (x if x < m else m) + 1e-300)
                zeros[v] += 1.0 if m == 0 else 0.0


@inlined
def _sum(values: Floats) -> float:
    total = 0.0
    for at in range(len(values)):
        total += values[at]
    return total


@inlined
def _degrees_of_freedom(table: Floats, basis: Array) -> int:
    """Return the number of cells in no empty margin, less the rank of the design on them.

    Counting the margins that are not empty gives too few where one column nests in the other. So
    this is Gaussian elimination, modulo 2. A cell's row of the design has, in its first word, a
    bit for each of its two levels in its class, and in the other words a bit for the two together.
    """
    n_classes, n_first, n_second = table.shape
    row, df = basis[-1, : 2 + (n_first * n_second - 1) // 64], 0
    for pivot in range(n_first * n_second):  # its own word is 0 until a pivot is taken
        basis[64 + pivot, 1 + pivot // 64] = 0
    for k in range(n_classes):
        basis[:64, 0] = 0
        for i in range(n_first):
            for j in range(n_second):
                if table[k, i, j] or (
                    _sum(table[k, i]) and _sum(table[k, :, j]) and _sum(table[:, i, j])
                ):
                    word, bit = divmod(i * n_second + j, 64)
                    row[:] = 0
                    row[0], row[1 + word] = 1 << i | 1 << (MOST_LEVELS + j), 1 << bit
                    df += _is_dependent(row, basis)
    return df


@inlined
def _is_dependent(row: Array, basis: Array) -> bool:
    """Reduce a row by those that ``basis`` holds by lowest bit, and add to them what is left."""
    for word in range(len(row)):
        while row[word]:
            pivot = basis[64 * word + trailing_zeros(row[word])]
            if not pivot[word]:
                for w in range(word, len(row)):
                    pivot[w] = row[w]
                return False
            for w in range(word, len(row)):
                row[w] ^= pivot[w]
    return True


@inlined
def _scale(table: Floats, fitted: Floats, length: int, stride: int) -> None:
    """Give ``fitted`` the table's sums over the axis that has this length and stride."""
    for outer in range(0, table.size, length * stride):
        for start in range(outer, outer + stride):
            observed = current = 0.0
            for at in range(length):
                observed += table.flat[start + at * stride]
                current += fitted.flat[start + at * stride]
            factor = observed / current if observed else 0.0
            for at in range(length):
                fitted.flat[start + at * stride] *= factor


@inlined
def _cycle(table: Floats, fitted: Floats) -> float:
    """Scale ``fitted`` to each two-way margin in turn, and return G²."""
    stride = 1
    for length in table.shape[::-1]:
        _scale(table, fitted, length, stride)
        stride *= length
    half = 0.0
    for cell in range(table.size):
        count, mean = table.flat[cell], fitted.flat[cell]
        half += count * math.log1p((count - mean) / mean) - (count - mean) if count else mean
    return 2 * half


@inlined
def _fit(table: Floats, fitted: Floats, previous: Floats, needed: float) -> float:
    """Return G², by iterative proportional fitting; or give up once it is below ``needed``.

    ``fitted`` comes in with the model's offset, as counts: all ones, if it has none.

    Plain cycles crawl where the columns are nearly the same, or fitted counts tend to zero. So
    each cycle first repeats the last one's change, for as long as that helps.
    """
    score, has_momentum = math.inf, False
    for _ in range(_MOST_CYCLES):
        if score < needed:
            break
        for cell in range(table.size):
            mean = fitted.flat[cell]
            if has_momentum and mean > 1e-100:
                fitted.flat[cell] = mean * (mean / previous.flat[cell])
            previous.flat[cell] = mean
        lower = _cycle(table, fitted)
        if lower + _TOLERANCE * (1 + lower) < score:
            score, has_momentum = lower, score < math.inf
        elif has_momentum:
            has_momentum = False
            for cell in range(table.size):
                fitted.flat[cell] = previous.flat[cell]
        else:
            return max(lower, 0.0)
    return max(score, 0.0)


@inlined
def _mean_deviance(n: float, mean: float) -> float:
    """Return the expectation of 2 X log(X / mean), for X binomial in n trials."""
    p = mean / n
    if mean > 10 or p > 1 - 1e-9:
        return (1 - p) * (1 + (1 + p) / (6 * mean))
    chance, total = math.exp(n * math.log1p(-p)), 0.0
    for x in range(1, min(round(n), int(3 * mean) + 10) + 1):
        chance *= (n - x + 1) / x * p / (1 - p)
        total += chance * x * math.log(x / mean)
    return 2 * total


@inlined
def _bartlett_factor(table: Floats, fitted: Floats, df: int) -> float:
    """Return how many times too large small counts make G² on average, or 1 if it is harmless."""
    bias = 0.0
    for i in range(table.shape[1]):
        for j in range(table.shape[2]):
            n, excess = _sum(table[:, i, j]), 1.0  # a mean of 1 is due for all classes but one
            for k in range(len(table)):
                if fitted[k, i, j] > 1e-6:
                    excess += _mean_deviance(n, fitted[k, i, j]) - 1
            bias += max(excess, 0.0) if n else 0.0
    return min(max(1 + bias / df - _HARMLESS_BIAS * math.sqrt(2 / df), 1.0), _WORST_FACTOR)


@kernel
def fit(table: Floats, fitted: Floats, previous: Floats, df: int) -> float:
    """Give ``fitted`` the margins of ``table[class, first, second]``; return the corrected G²."""
    return _fit(table, fitted, previous, 0.0) / _bartlett_factor(table, fitted, df)


@kernel
def score_tiles(
    first_bits: Array,
    first_margins: Offsets,
    bits: Array,
    margins: Offsets,
    shares: Floats,
    is_same_tile: bool,
    classes: Offsets,
    shifts: Offsets,
    critical: Floats,
    tables: Offsets,
    lanes: Floats,
    cells: Floats,
    basis: Array,
    found: Floats,
) -> int:
    """Test each column of one tile with each of another, and return how many pairs are found.

    A pair is found if its corrected G² reaches ``critical[df]``, which must grow with df. Its row
    of ``found`` has the two columns' places in their tiles, G², df and the corrected G².
    ``shares`` are the ``margins`` over the class sizes. The four arrays before ``found`` are
    scratch.
    """
    table, fitted, previous = cells[0], cells[1], cells[2]
    n_classes, n_first, n_second = table.shape
    first_width, width = first_margins.shape[1] // n_first, margins.shape[1] // n_second
    full_df, n_found = (n_classes - 1) * (n_first - 1) * (n_second - 1), 0
    for first in range(first_width):
        _tabulate(first_bits, first_margins, first, bits, margins, classes, shifts, tables)
        _bound(tables, first_margins[:, first::first_width], shares, lanes)
        for second in range(first + 1 if is_same_tile else 0, width):
            bound = zeros = 0.0
            for j in range(n_second):
                v = np.uint64(j * width + second)
                bound, zeros = bound + lanes[0, v], zeros + lanes[1, v]
            if bound < critical[max(1, full_df - int(zeros))]:  # a zero takes at most one df
                continue
            for k in range(n_classes):
                for i in range(n_first):
                    for j in range(n_second):
                        table[k, i, j] = tables[k, i, j * width + second]
            df = _degrees_of_freedom(table, basis) if zeros else full_df
            if df == 0 or bound < critical[df]:
                continue
            fitted[:] = 1.0
            score = _fit(table, fitted, previous, critical[df])
            if score < critical[df]:
                continue
            corrected = score / _bartlett_factor(table, fitted, df)
            if corrected >= critical[df]:
                out = found[n_found]
                out[0], out[1], out[2], out[3], out[4] = first, second, score, df, corrected
                n_found += 1
    return n_found
