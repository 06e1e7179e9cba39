"""Cutting text into chunks, and making rows of terms and families of them."""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Floats, Offsets
from chisift.kernels.runtime.instructions import (
    STRIDE,
    bits_unlike,
    count_ones,
    store_widened,
    store_word,
    trailing_zeros,
)
from chisift.kernels.runtime.jit import inlined, kernel
from chisift.kernels.strings import ABSENT, WORD

#: Numbers of words are below this.
SEVERAL = 2**31
#: What of ASCII a chunk may hold: letters, digits and ``_``; also ``#*``; all but white space.
LETTERS, SIGNS, SYMBOLS = range(3)
_SPACE = np.uint8(ord(" "))
_ONE = np.uint64(1)


#: For each byte, the places of its set bits, one to a byte.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_PLACES = np.argsort(1 - _BITS, kind="stable").astype(np.uint8).view(np.uint64).ravel()


@inlined
def _fold(source: Bytes, lowercase: bool, what: int, target: Bytes) -> None:
    """Copy a document with a space for each ASCII separator, and `STRIDE` spaces after it."""
    case, signs, symbols = np.uint8(32 * lowercase), what == SIGNS, what == SYMBOLS
    for i in range(np.uint64(len(source))):
        byte = source[i]
        is_upper = np.uint8(byte - 65) < 26
        is_word = is_upper | (np.uint8(byte - 97) < 26) | (np.uint8(byte - 48) < 10)
        is_white = (np.uint8(byte - 9) < 5) | (np.uint8(byte - 28) < 5)
        kept = is_word | (byte == 95) | (byte >= 128) | (symbols & ~is_white)
        kept |= signs & ((byte == 35) | (byte == 42))
        folded = np.uint8(byte | case) if is_upper else byte
        target[i] = folded if kept else _SPACE
    for i in range(0, STRIDE, WORD):
        store_word(target, len(source) + i, np.uint64(0x2020202020202020))


@kernel
def cut_chunks(
    data: Bytes,
    offsets: Offsets,
    lowercase: bool,
    what: int,
    text: Bytes,
    edges: Offsets,
    indptr: Offsets,
) -> None:
    """Put the documents in ``text`` with spaces between, and list where chunks start and end.

    ``edges`` needs eight places to spare.
    """
    at, n_edges = np.int64(1), np.int64(0)
    text[0] = _SPACE
    for row in range(len(offsets) - 1):
        source, inside = data[offsets[row] : offsets[row + 1]], np.uint64(0)
        _fold(source, lowercase, what, text[at:])
        for block in range(at, at + len(source) + 1, STRIDE):
            bits = bits_unlike(text, block, _SPACE)
            flips, inside = bits ^ ((bits << _ONE) | inside), bits >> np.uint64(63)
            for k in range(0, STRIDE, 8):  # writing too many costs less than deciding when to stop
                byte = (flips >> np.uint64(k)) & np.uint64(255)
                store_widened(edges, n_edges, _PLACES[byte], block + k)
                n_edges += count_ones(byte)
        at += len(source) + 1
        indptr[row + 1] = n_edges >> 1


@kernel
def store_words(
    chunks: Offsets, indptr: Offsets, words: Codes, heads: Codes, pool: Codes, used: int
) -> int:
    """Write some chunks' heads, pool the words of those with several, and return the pool's size.

    A head is the chunk's one word; or `ABSENT` if it has none; or `SEVERAL` plus the place in
    ``pool`` of how many it has, after which they follow.
    """
    for i, chunk in enumerate(chunks):
        start, n = indptr[i], indptr[i + 1] - indptr[i]
        if n < 2:
            heads[chunk] = words[start] if n else ABSENT
        else:
            heads[chunk], pool[used] = SEVERAL + used, n
            for k in range(n):
                pool[np.uint64(used + 1 + k)] = words[np.uint64(start + k)]
            used += n + 1
    return used


@kernel
def expand(
    indptr: Offsets, chunks: Codes, heads: Codes, pool: Codes, ends: Offsets, out: Codes
) -> None:
    """Replace each chunk with its words, and note where each row ends.

    ``out`` is whole only if it is longer than the last end.
    """
    n, last = np.uint64(0), np.uint64(len(out) - 1)
    for row in range(len(ends)):
        some, end, seen = chunks[indptr[row] : indptr[row + 1]], n, np.uint32(SEVERAL)
        if n + np.uint64(len(some)) <= last:  # in most rows no chunk has several words
            seen = np.uint32(0)
            for i in range(np.uint64(len(some))):
                out[end] = head = heads[some[i]]
                end += np.uint64(head < SEVERAL)
                seen |= np.uint32(head + np.uint32(1))
        ends[row] = n = end if seen < SEVERAL else _expand_any(some, heads, pool, out, n)


@inlined
def _expand_any(chunks: Codes, heads: Codes, pool: Codes, out: Codes, n: np.uint64) -> np.uint64:
    last = np.uint64(len(out) - 1)
    for chunk in chunks:
        out[n if n < last else last] = head = heads[chunk]
        n += np.uint64(head < SEVERAL)
        if SEVERAL <= head < ABSENT:
            first = np.uint64(head - SEVERAL)
            count = np.uint64(pool[first])
            if n + count <= last:
                for k in range(count):
                    out[n + k] = pool[first + k + _ONE]
            n += count
    return n


@kernel
def bound_ngrams(
    runs: Offsets, row: int, places: Offsets, gap: int, bounds: Offsets
) -> tuple[int, int]:
    """List as many n-grams as fit, from a row on; return their number and the row to go on from.

    A run is its first unit, its number of units, and the least and the greatest n that are yet to
    be listed. Units begin at ``places``, with ``gap`` bytes between them.
    """
    at = 0
    while row < len(runs):
        first, n = runs[row, 0], runs[row, 2]
        count = runs[row, 1] - n + 1
        if n > runs[row, 3]:
            row += 1
            continue
        if at + count > len(bounds):
            break
        for i in range(count):
            bounds[np.uint64(at + i), 0] = places[np.uint64(first + i)]
            bounds[np.uint64(at + i), 1] = places[np.uint64(first + i + n)] - gap
        at += count
        runs[row, 2] = n + 1
    return at, row


@kernel
def tally_forms(
    indptr: Offsets, numbers: Codes, weights: Floats, stems: Codes, counts: Floats
) -> None:
    """Add each row's weight to the counts of its forms, and do ``numbers[:] = stems[numbers]``."""
    for row in range(len(weights)):
        weight = weights[row]
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            form = numbers[i]
            counts[form] += weight
            numbers[i] = stems[form]


@kernel
def tally_rows(
    indptr: Offsets,
    terms: Codes,
    column_of: Codes,
    counts: Array,
    marks: Array,
    summary: Array,
    ends: Offsets,
    indices: Array,
    data: Array,
) -> None:
    """Turn rows of terms into the sorted rows of a CSR matrix; a term's column may be `ABSENT`.

    ``marks`` has a bit for each column met in the row, and ``summary`` a bit for each of its words.
    """
    n = 0
    for row in range(len(ends)):
        end = n
        for term in terms[indptr[row] : indptr[row + 1]]:
            column = column_of[term]
            indices[np.uint64(end)] = column
            end += column != ABSENT
        for column in indices[n:end]:
            j = np.uint64(column)
            counts[j] += 1
            marks[j >> np.uint64(6)] |= _ONE << (j & np.uint64(63))
            summary[j >> np.uint64(12)] |= _ONE << ((j >> np.uint64(6)) & np.uint64(63))
        for group in range(len(summary)):
            words, summary[group] = summary[group], 0
            while words:
                word = np.uint64(64 * group + trailing_zeros(words))
                bits, marks[word] = marks[word], 0
                while bits:
                    j = np.uint64(64) * word + np.uint64(trailing_zeros(bits))
                    indices[np.uint64(n)], data[np.uint64(n)], counts[j] = j, counts[j], 0
                    n += 1
                    bits &= bits - _ONE
                words &= words - _ONE
        ends[row] = n


# Families of words. In a sorted vocabulary each is a run of terms, and the runs nest.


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
