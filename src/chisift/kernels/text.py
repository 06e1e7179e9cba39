"""From the bytes of documents to the places of their chunks, and from numbers to terms."""

import numpy as np

from chisift.arrays import Array, Bytes, Codes, Offsets
from chisift.kernels.hashing import ABSENT
from chisift.runtime.instructions import count_ones, nonspace_bits, trailing_zeros
from chisift.runtime.jit import inlined, kernel

#: Numbers of words are below this.
SEVERAL = 2**31
_SPACE = np.uint8(ord(" "))
_ONE = np.uint64(1)


@inlined
def _within(byte: np.uint8, first: int, count: int) -> bool:
    return bool(np.uint8(byte - first) < np.uint8(count))


@kernel
def fold(data: Bytes, offsets: Offsets, lowercase: bool, keep_symbols: bool, out: Bytes) -> None:
    """Copy the documents, each followed by a space, with a space for each ASCII separator.

    Separators are all but letters, digits and ``_`` or, with ``keep_symbols``, only white space.
    """
    case = np.uint8(32 * lowercase)
    for row in range(len(offsets) - 1):
        source = data[offsets[row] : offsets[row + 1]]
        target = out[offsets[row] - offsets[0] + row :]
        for i in range(len(source)):
            byte = source[i]
            is_upper = _within(byte, 65, 26)
            is_word = is_upper | _within(byte, 97, 26) | _within(byte, 48, 10) | (byte == 95)
            is_white = _within(byte, 9, 5) | _within(byte, 28, 5)
            kept = is_word | (byte >= 128) | (keep_symbols & ~is_white)
            folded = np.uint8(byte | case) if is_upper else byte
            target[i] = folded if kept else _SPACE
        target[len(source)] = _SPACE


@kernel
def find_edges(text: Bytes, edges: Offsets) -> int:
    """List where each run of non-spaces starts and ends, and return the length of the list.

    The text is in whole blocks of 64 bytes, and ``edges`` has eight places to spare.
    """
    n_edges, inside = 0, np.uint64(0)
    for block in range(0, len(text), 64):
        bits = nonspace_bits(text, block)
        flips = bits ^ ((bits << _ONE) | inside)
        inside, at = bits >> np.uint64(63), n_edges
        n_edges += count_ones(flips)
        while flips:
            for k in range(8):  # writing too many costs less than deciding when to stop
                edges[np.uint64(at + k)] = block + trailing_zeros(flips)
                flips &= flips - _ONE
            at += 8
    return n_edges


@kernel
def look_up(table: Codes, numbers: Codes) -> None:
    """Do ``numbers[:] = table[numbers]``, without NumPy's widening of the indices."""
    for i in range(len(numbers)):
        numbers[i] = table[numbers[i]]


@kernel
def expand(indptr: Offsets, heads: Codes, pool: Codes, ends: Offsets, out: Codes) -> None:
    """Replace the head of each chunk with its words, and note where each row ends.

    A head is the chunk's one word; or `ABSENT` if it has none; or `SEVERAL` plus the place in
    ``pool`` of how many it has, after which they follow. ``out`` is whole only if it is longer than
    the last end.
    """
    n, last = 0, np.uint64(len(out) - 1)
    for row in range(len(ends)):
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            out[min(np.uint64(n), last)] = head = heads[i]
            n += head < SEVERAL
            if np.uint32(head - SEVERAL) < np.uint32(ABSENT - SEVERAL):
                words = pool[head - SEVERAL :]
                for k in range(words[0]):
                    out[min(np.uint64(n), last)] = words[k + 1]
                    n += 1
        ends[row] = n


@kernel
def bound_ngrams(
    indptr: Offsets, places: Offsets, shortest: int, longest: int, ends: Offsets, bounds: Offsets
) -> None:
    """List the bounds of each row's n-grams, in a text of words that begin at ``places``."""
    at = 0
    for row in range(len(ends)):
        words = places[indptr[row] : indptr[row + 1] + 1]
        for n in range(shortest, min(longest, len(words) - 1) + 1):
            following, mine = words[n:], bounds[at:]
            for i in range(len(following)):
                mine[i, 0], mine[i, 1] = words[i], following[i] - 1
            at += len(following)
        ends[row] = at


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
