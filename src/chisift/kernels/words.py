"""Counting the words at the start of cells, to tell free text from names and codes."""

from chisift.arrays import Bytes, Codes, Offsets
from chisift.kernels.runtime.jit import kernel

#: The kinds of character. In a script that is `UNSPACED`, two letters count as a word.
OTHER, SPACE, LETTER, CAPITAL, DIGIT, UNSPACED = range(6)
#: The bytes of a cell that are read, which keeps each count within a byte.
MOST_BYTES = 256


@kernel
def count_words(data: Bytes, offsets: Offsets, kinds: Bytes, counts: Bytes, hashes: Codes) -> None:
    """Fill each string's column of ``counts``: whether it is filled; its words, capitals, numbers.

    ``kinds`` has the kind of each character up to U+FFFF. A word or a number is known by its
    first character, or by its second if a mark such as a bracket comes first.
    """
    for i in range(len(offsets) - 1):
        at, end = offsets[i], min(offsets[i + 1], offsets[i] + MOST_BYTES)
        is_filled = words = capitals = numbers = unspaced = since_space = 0
        digest = 0
        while at < end:
            point, length = int(data[at]), 1
            if point >= 0xC0:
                length = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
                point &= 0xFF >> (length + 1)
                for following in range(at + 1, min(at + length, end)):
                    point = point << 6 | data[following] & 0x3F
            at += length
            kind = kinds[point] if point < len(kinds) else OTHER
            digest = (digest ^ point) * 16777619 & 0xFFFFFFFF
            is_filled |= kind != SPACE
            unspaced += kind == UNSPACED
            if since_space < 2:
                words += LETTER <= kind <= CAPITAL
                capitals += kind == CAPITAL
                numbers += kind == DIGIT
            since_space = 0 if kind == SPACE else since_space + 1 if kind == OTHER else 2
        counts[0, i], counts[1, i] = is_filled, words + unspaced // 2
        counts[2, i], counts[3, i], hashes[i] = capitals, numbers, digest
