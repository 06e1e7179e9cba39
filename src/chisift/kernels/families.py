"""Families of words. In a sorted vocabulary each is a run of terms, and the runs nest."""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets
from chisift.kernels.hashing import ABSENT
from chisift.runtime.jit import inlined, kernel


@kernel
def shared_letters(data: Bytes, offsets: Offsets, words: Codes, most: int, out: Bytes) -> None:
    """Set ``out[i]`` to how many characters words i - 1 and i begin with alike, up to ``most``."""
    for i in range(1, len(words)):
        one, other = offsets[words[i - 1]], offsets[words[i]]
        length = min(offsets[words[i - 1] + 1] - one, offsets[words[i] + 1] - other)
        n = 0
        for at in range(length):
            is_first_byte = data[one + at] & 0xC0 != 0x80
            if data[one + at] != data[other + at]:
                n -= not is_first_byte  # the character that was last counted differs after all
                break
            n += is_first_byte
            if n > most:
                break
        out[i] = min(n, most)


@inlined
def _chi2(in_class: float, in_all: float, size: float, total: float) -> float:
    """Return Pearson's statistic of a two-by-two table, or 0 unless the class has an excess."""
    # A family's document frequency is a sum over its members, so it may pass the class's size.
    inside, outside = min(in_class, size), min(in_all - in_class, total - size)
    present = inside + outside
    excess, spread = inside * total - present * size, present * (total - present)
    if excess <= 0 or spread <= 0:
        return 0.0
    return excess / spread * excess / size * total / (total - size)


@kernel
def score_families(
    columns: Codes,
    doc_freq: Floats,
    size: float,
    total: float,
    word_totals: Floats,
    family_totals: Floats,
    innermost: Codes,
    parents: Codes,
    sums: Floats,
    best_member: Floats,
    met: Codes,
    gains: Floats,
) -> None:
    """Raise ``gains`` to how far each family's chi-squared for one class passes its best word's.

    A term's families are ``innermost[term]`` and its ``parents``. ``sums`` and ``best_member`` are
    scratch that comes and goes as zeros, and ``met`` is scratch too.
    """
    n_met = 0
    for cell in range(len(columns)):
        family = innermost[columns[cell]]
        if family == ABSENT or doc_freq[cell] <= 0:
            continue
        score = _chi2(doc_freq[cell], word_totals[columns[cell]], size, total)
        while family != ABSENT:
            met[n_met] = family
            n_met += sums[family] == 0
            sums[family] += doc_freq[cell]
            best_member[family] = max(best_member[family], score)
            family = parents[family]
    for family in met[:n_met]:
        score = _chi2(sums[family], family_totals[family], size, total)
        gains[family] = max(gains[family], score - best_member[family])
        sums[family] = best_member[family] = 0


@kernel
def append_families(
    indptr: Offsets,
    indices: Array,
    data: Array,
    starts: Offsets,
    families: Codes,
    places: Offsets,
    ends: Offsets,
    out_indices: Codes,
    out_data: Array,
) -> None:
    """Do ``hstack([X, X @ M])``, where row t of M has ``families[starts[t] : starts[t + 1]]``.

    Families are numbered as they begin, so sorted rows stay sorted. ``places`` comes as -1, and
    remembers where each family was last written.
    """
    n, n_terms = 0, len(starts) - 1
    for row in range(len(ends)):
        first, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for i in range(first, stop):
            out_indices[np.uint64(n)], out_data[np.uint64(n)] = indices[i], data[i]
            n += 1
        row_start = n
        for i in range(first, stop):
            term = np.uint64(indices[i])
            for k in range(np.uint64(starts[term]), np.uint64(starts[term + np.uint64(1)])):
                family = families[k]
                if places[family] < row_start:
                    places[family] = n
                    out_indices[np.uint64(n)], out_data[np.uint64(n)] = n_terms + family, 0
                    n += 1
                out_data[np.uint64(places[family])] += data[i]
        ends[row] = n
